"""Trains runs in worker processes on this machine. Each process uses a single thread."""

import os
import pickle
import queue
import signal
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pooch
from loky.backend.context import LokyContext

from mdcnn_tf import arguments, backend, user_code
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data
from mdcnn_tf.gpus import Gpu, get_free_bytes

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job
    from mdcnn_tf.experiments.stacking import Stack

# These networks are too small to saturate a GPU, and workers compile at the same time. But each
# worker needs memory.
WORKERS_PER_GPU = 6
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
CACHE_VARIABLE = "JAX_COMPILATION_CACHE_DIR"
MAX_ATTEMPTS = 3  # for a job whose worker dies; each attempt resumes from the last epoch
MAX_JOBS_PER_PROCESS = 25  # TensorFlow never frees all of a finished run's memory

Outcomes = Generator[tuple["Stack", Any], None, None]  # what `run_jobs` returned, or an exception


class Worker:
    """One worker process, which is restarted if it dies. It sees only `gpu`.

    The process exits when its pipe to the main process closes. It therefore also exits if the main
    process is killed, on every operating system and without help from another program.
    """

    def __init__(self, gpu: Gpu | None = None) -> None:
        self.gpu = gpu
        self.is_stopped = False
        self._start_process()

    def _start_process(self) -> None:
        context = LokyContext()  # it does not run the user's script again in the child
        self.pipe, child_pipe = context.Pipe()
        self.process = context.Process(
            target=_serve_requests,
            args=(child_pipe, self.gpu and self.gpu.memory_limit_mb),
            env=_create_environment(self.gpu),
            daemon=True,
        )
        self.process.start()
        child_pipe.close()
        self.job_count = 0

    def call(self, function: Callable, *args: Any) -> Any:
        """Return `function(*args)`, called in the process. Its errors become `InputError`."""
        for _ in range(MAX_ATTEMPTS):
            if self.job_count >= MAX_JOBS_PER_PROCESS:
                self._terminate_process()
                self._start_process()
            self.job_count += 1
            try:
                self.pipe.send((function, args))
                succeeded, value = self.pipe.recv()
            except (EOFError, OSError):
                if self.is_stopped:
                    break
                self.job_count = MAX_JOBS_PER_PROCESS  # forces a restart
                continue
            if succeeded:
                return value
            raise InputError(value)
        raise InputError(f"its worker died {MAX_ATTEMPTS} times, perhaps for lack of memory")

    def _terminate_process(self) -> None:
        self.process.terminate()
        self.process.join()

    def close(self) -> None:
        """Terminate the process permanently."""
        self.is_stopped = True
        self._terminate_process()


def _create_environment(gpu: Gpu | None) -> dict[str, str]:
    environment = SINGLE_THREAD_ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": gpu.name if gpu else "-1"}
    if not gpu:
        return environment | {"JAX_PLATFORMS": "cpu"}
    cache_directory = str(pooch.os_cache("mdcnn-tf") / "compiled")
    return environment | {CACHE_VARIABLE: os.environ.get(CACHE_VARIABLE, cache_directory)}


def _serve_requests(pipe: Connection, memory_limit_mb: float | None) -> None:
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive_requests() -> None:
        try:
            while True:
                requests.put(pipe.recv_bytes())
        finally:
            os._exit(1)

    threading.Thread(target=receive_requests, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process handles Ctrl-C
    arguments.configure_logging()
    # Always use one thread, because another thread count gives slightly different weights.
    backend.initialize_keras(1, memory_limit_mb)
    while True:
        request = requests.get()
        try:
            function, args = pickle.loads(request)
            pipe.send((True, function(*args)))
        except Exception as error:
            message = (
                str(error) if isinstance(error, InputError) else user_code.describe_error(error)
            )
            pipe.send((False, message))


def get_default_worker_count(gpus: list[Gpu]) -> int:
    """Return how many workers to start. A GPU with a memory limit gets one, to respect it."""
    has_limit = any(gpu.memory_limit_mb for gpu in gpus)
    gpu_worker_count = len(gpus) * (1 if has_limit else WORKERS_PER_GPU)
    return min(backend.get_core_count(), gpu_worker_count or backend.get_core_count())


def select_gpu(gpus: list[Gpu], worker_index: int) -> Gpu | None:
    """Return a worker's GPU, in round-robin order."""
    return gpus[worker_index % len(gpus)] if gpus else None


class LocalExecutor:
    """Trains in `worker_count` processes on this machine, by default one for each core."""

    def __init__(self, worker_count: int | None) -> None:
        self.gpus = backend.reserve_gpus_for_workers()
        self.worker_count = worker_count or get_default_worker_count(self.gpus)
        self.name = backend.get_device_name()
        self.workers: list[Worker] = []

    def close(self) -> None:
        for worker in self.workers:
            worker.close()

    def get_platform(self) -> str:
        """Return the backend and the device type, such as "tensorflow on CPU"."""
        return backend.get_platform()

    def get_free_bytes(self) -> int:
        """Return the GPU memory that each worker may use, or 0 without a GPU."""
        return sum(map(get_free_bytes, self.gpus)) // self.worker_count

    def run_stacks(
        self, stacks: list["Stack"], get_checkpoint_path: Callable[["Job"], Path]
    ) -> Outcomes:
        """Train the stacks, and yield each with its outcome when it finishes."""
        from mdcnn_tf.experiments.job import run_jobs

        if not self.gpus:
            backend.warn_about_unused_gpu()
        for index in range(len(self.workers), min(self.worker_count, len(stacks))):
            self.workers.append(Worker(select_gpu(self.gpus, index)))
        idle_workers: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self.workers:
            idle_workers.put(worker)

        def dispatch_stack(stack: "Stack") -> Any:
            worker = idle_workers.get()
            try:
                recording_sets = [data.load_run_recordings(job.run) for job in stack]
                checkpoints = list(map(get_checkpoint_path, stack))
                return worker.call(run_jobs, stack, recording_sets, checkpoints)
            finally:
                idle_workers.put(worker)

        thread_pool = ThreadPoolExecutor(len(self.workers))
        try:
            futures = {thread_pool.submit(dispatch_stack, stack): stack for stack in stacks}
            for future in as_completed(futures):
                yield futures.pop(future), future.exception() or future.result()
        finally:
            thread_pool.shutdown(wait=False, cancel_futures=True)
