"""Trains runs on a Dask cluster. Its workers need this package, but none of the user's files."""

import itertools
import multiprocessing
import pickle
import threading
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdcnn_tf import backend, gpus
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data
from mdcnn_tf.experiments.workers import WORKERS_PER_GPU, Outcomes, Worker, select_gpu

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job
    from mdcnn_tf.experiments.stacking import Stack

CONNECT_TIMEOUT_SECONDS = 15

_thread_counter = itertools.count()


class DaskExecutor:
    """Trains on the Dask cluster whose scheduler is at `address`.

    Raises:
        InputError: If Dask is not installed, or the scheduler does not respond.
    """

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--scheduler needs Dask: pip install ".[cluster]"') from None
        try:
            self.client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: no Dask scheduler responds there ({error})") from None
        self.name = f"the Dask cluster at {address}"

    @property
    def worker_count(self) -> int:
        return max(1, sum(self.client.nthreads().values()))

    def close(self) -> None:
        self.client.close()

    def get_platform(self) -> str:
        """Return the workers' backend and device type, such as "tensorflow on GPU"."""
        return self.client.submit(_call_in_subprocess, backend.get_platform, pure=False).result()

    def get_free_bytes(self) -> int:
        """Return the GPU memory that each worker may use, or 0 without a GPU."""
        return self.client.submit(_get_free_bytes, pure=False).result()

    def run_stacks(
        self, stacks: list["Stack"], get_checkpoint_path: Callable[["Job"], Path]
    ) -> Outcomes:
        """Train the stacks, and yield each with its outcome when it finishes."""
        from distributed import as_completed

        @cache
        def upload_recordings(recordings: tuple) -> Any:
            # As a task, not by `scatter`, so that Dask can resend them if a worker dies.
            return self.client.submit(bytes, pickle.dumps(list(recordings)), pure=False)

        futures = {}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            for stack in stacks:
                uploads = [
                    {name: upload_recordings(tuple(recordings[name])) for name in recordings}
                    for recordings in (data.load_run_recordings(job.run) for job in stack)
                ]
                checkpoints = list(map(get_checkpoint_path, stack))
                args = (_run_pickled_jobs, pickle.dumps(stack), uploads, checkpoints)
                futures[self.client.submit(_call_in_subprocess, *args, pure=False)] = stack
        # If a worker dies, Dask itself gives the run to another worker.
        for future in as_completed(futures, loop=self.client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = error
            yield futures.pop(future), outcome


def _run_pickled_jobs(
    stack: bytes, uploads: list[dict[str, bytes]], checkpoints: list[Path]
) -> Any:
    from mdcnn_tf.experiments.job import run_jobs

    unpickle = cache(pickle.loads)  # so that the jobs share their recordings
    recording_sets = [{name: unpickle(upload[name]) for name in upload} for upload in uploads]
    return run_jobs(pickle.loads(stack), recording_sets, checkpoints)


def _get_free_bytes() -> int:
    return min(map(gpus.get_free_bytes, gpus.list_gpus()), default=0) // WORKERS_PER_GPU


def _call_in_subprocess(function: Callable, *args: Any) -> Any:
    """Call the function in a child process. In Dask's own process, results are not reproducible."""
    from distributed import Semaphore

    gpu, semaphore_name = _assign_gpu(threading.get_ident())
    if semaphore_name is None:
        return _get_thread_worker(threading.get_ident(), gpu).call(function, *args)
    # An idle process would keep its GPU memory, so this one ends with the call.
    with Semaphore(WORKERS_PER_GPU, semaphore_name), closing(Worker(gpu)) as worker:
        return worker.call(function, *args)


@cache
def _get_thread_worker(thread_id: int, gpu: gpus.Gpu | None) -> Worker:
    return Worker(gpu)


@cache
def _assign_gpu(thread_id: int) -> tuple[gpus.Gpu | None, str | None]:
    """Return a thread's GPU and, if too many threads share it, the name of their semaphore."""
    from distributed import get_client, get_worker

    multiprocessing.current_process().daemon = False  # a daemon process may not start children
    address, thread_counts = get_worker().address, get_client().nthreads()
    host = address.rpartition(":")[0]
    host_gpus = gpus.list_gpus()
    gpu = select_gpu(
        host_gpus, get_first_worker_index(address, thread_counts) + next(_thread_counter)
    )
    thread_count = sum(n for other, n in thread_counts.items() if other.rpartition(":")[0] == host)
    is_oversubscribed = thread_count > WORKERS_PER_GPU * len(host_gpus)
    return gpu, f"{host} GPU {gpu.name}" if gpu and is_oversubscribed else None


def get_first_worker_index(address: str, thread_counts: dict[str, int]) -> int:
    """Return the index of a Dask worker's first thread among all the threads of its host.

    The indices distribute a host's threads over its GPUs.

    Args:
        address: The Dask worker's address.
        thread_counts: The number of threads of every Dask worker, by address.
    """
    host = address.rpartition(":")[0]
    return sum(
        count
        for other_address, count in thread_counts.items()
        if other_address.rpartition(":")[0] == host and other_address < address
    )
