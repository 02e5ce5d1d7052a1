"""Trains the runs that are not stored yet."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from mdcnn_tf import backend
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments.cluster import DaskExecutor
from mdcnn_tf.experiments.eta import DurationEstimator
from mdcnn_tf.experiments.run import Record, Run
from mdcnn_tf.experiments.store import Store
from mdcnn_tf.experiments.workers import LocalExecutor
from mdcnn_tf.files import check_writable
from mdcnn_tf.progress import format_duration

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job
    from mdcnn_tf.experiments.stacking import Stack

log = logging.getLogger(__name__)


def create_jobs(runs: list[Run], platform: str | None = None) -> list["Job"]:
    """Start Keras, and return the runs' jobs for `platform`, by default that of this process."""
    backend.reserve_gpus_for_workers()
    from mdcnn_tf.experiments import planning

    return planning.create_jobs(runs, platform or backend.get_platform())


def train_missing_runs(
    runs: list[Run],
    store: Store,
    worker_count: int | None = None,
    scheduler: str | None = None,
    needs_model: Callable[["Job", Record], bool] | None = None,
    stack_size: int | None = None,
) -> list["Job"]:
    """Train and store the missing runs.

    Args:
        runs: The runs. Equal ones are trained once.
        store: Where their records and models are kept.
        worker_count: The number of local worker processes. By default, one for each core.
        scheduler: The address of a Dask scheduler to train on instead.
        needs_model: Returns whether a stored run is trained again if its .keras file is missing.
        stack_size: The most runs that train as one computation. By default, what suits the device.

    Returns:
        A job for every run.

    Raises:
        InputError: If a run fails. The other runs are stored first.
    """
    with closing(DaskExecutor(scheduler) if scheduler else LocalExecutor(worker_count)) as executor:
        jobs = create_jobs(runs, executor.get_platform())
        if stack_size and stack_size > 1 and not executor.get_platform().startswith("jax"):
            raise InputError(f"--stack {stack_size}: needs JAX. Set KERAS_BACKEND=jax.")
        unique_jobs: dict[str, Job] = {}
        for job in jobs:
            unique_jobs.setdefault(job.file_id, job)
        missing_jobs = []
        estimator = DurationEstimator()
        for job in unique_jobs.values():
            record = store.get(job)
            # A duration from another platform would bias the estimate.
            if record and store.find_record_path(job, job.key.platform):
                estimator.update(job, record["seconds"])
            is_model_needed = record and needs_model and needs_model(job, record)
            if not record or (is_model_needed and not store.get_model_path(job).is_file()):
                missing_jobs.append(job)
        log.info(f"{len(missing_jobs)} of {len(unique_jobs)} runs remain")
        if missing_jobs:
            check_writable(store.get_record_path(missing_jobs[0]))
            _train_stacks(
                _create_stacks(missing_jobs, executor, stack_size), executor, store, estimator
            )
    return jobs


def _create_stacks(
    jobs: list["Job"], executor: DaskExecutor | LocalExecutor, stack_size: int | None
) -> list["Stack"]:
    from mdcnn_tf.experiments import stacking

    if not jobs[0].key.platform.startswith("jax"):
        return [(job,) for job in jobs]
    return stacking.create_stacks(jobs, stack_size, executor.get_free_bytes())


def _train_stacks(
    stacks: list["Stack"],
    executor: DaskExecutor | LocalExecutor,
    store: Store,
    estimator: DurationEstimator,
) -> None:
    # The longest go first, so that the workers finish at about the same time.
    stacks = sorted(stacks, key=lambda stack: estimator.estimate_seconds(stack[0]), reverse=True)
    pending_jobs = {job.file_id: job for stack in stacks for job in stack}
    job_count = len(pending_jobs)
    worker_count = min(executor.worker_count, len(stacks))

    def describe_remaining_time() -> str:
        durations = list(map(estimator.estimate_seconds, pending_jobs.values()))
        return f"about {format_duration(max(sum(durations) / worker_count, *durations, 0))} left"

    log.info(f"training on {executor.name} with {worker_count} worker{'s' * (worker_count > 1)}")
    if estimator.totals or stacks[0][0].key.platform.endswith("CPU"):  # the guess is for a CPU
        log.info(describe_remaining_time() + ", at a first guess" * (not estimator.totals))
    failures = []
    for job, outcome in _generate_outcomes(stacks, executor, store):
        del pending_jobs[job.file_id]
        progress = f"{job_count - len(pending_jobs)}/{job_count} {job.run}"
        if settings := job.run.columns.get("settings"):  # a sweep's runs differ only in these
            progress += f" with {settings}"
        if isinstance(outcome, BaseException):
            failures.append(f"{job.run}: {outcome}")
            log.info(f"{progress} failed")
            continue
        store.put(job, *outcome)
        estimator.update(job, outcome[0]["seconds"])
        log.info(f"{progress}; {describe_remaining_time()}")
    if failures:
        raise InputError(
            f"{len(failures)} of {job_count} runs failed, and the rest are stored in "
            f"{store.directory}. The first was {failures[0]}"
        )


def _generate_outcomes(
    stacks: list["Stack"], executor: DaskExecutor | LocalExecutor, store: Store
) -> Iterator[tuple["Job", Any]]:
    """Yield each job with its record and model, or with its exception."""
    single_jobs: list[Stack] = []
    with closing(executor.run_stacks(stacks, store.get_checkpoint_path)) as outcomes:
        for stack, outcome in outcomes:
            if not isinstance(outcome, BaseException):
                yield from zip(stack, outcome, strict=True)
            elif len(stack) == 1:
                yield stack[0], outcome
            else:  # one run may have caused it, so each goes on from its checkpoint
                log.warning(f"{len(stack)} stacked runs failed, and go on singly: {outcome}")
                single_jobs += [(job,) for job in stack]
    if single_jobs:
        yield from _generate_outcomes(single_jobs, executor, store)
