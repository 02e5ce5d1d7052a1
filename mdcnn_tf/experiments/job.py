"""A worker's entry point. This module and its imports are part of every run's cache key."""

import gc
import json
import pickle
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from platform import python_version

import keras
import numpy as np

import mdcnn_tf
from mdcnn_tf import backend
from mdcnn_tf.architectures import Architecture, LazyBuilder
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments.cache_key import CacheKey, compute_checksum, compute_source_checksum
from mdcnn_tf.experiments.execute import Execution, execute_stack
from mdcnn_tf.experiments.execute_estimator import execute_estimator_run
from mdcnn_tf.experiments.run import Record, RecordingsByCondition, Run, select_recordings
from mdcnn_tf.progress import ProgressLogger
from mdcnn_tf.protocols import class_names
from mdcnn_tf.training.fit import Trainer


class DivergenceError(InputError):
    """Raised when a loss or a weight becomes NaN or infinite."""


@dataclass(frozen=True)
class Job:
    """A run, together with its cache key and the code that builds its model."""

    run: Run
    key: CacheKey
    architecture: bytes  # pickled, with any code of the user's inside
    estimated_seconds: float = 0.0
    trace: dict[str, list[float]] = field(default_factory=dict)  # of a user's model only
    flops: int | None = None  # of the network, for one window

    @property
    def file_id(self) -> str:
        """The suffix of the run's file names. It also changes if a setting's default changes."""
        defaults = [asdict(self.run.recipe), asdict(self.run.sampling)]
        return compute_checksum([self.key, self.trace, defaults])[:20]


def is_built_in(architecture: Architecture) -> bool:
    """Return whether all of an architecture's code is part of this package."""
    return isinstance(architecture.network, LazyBuilder) and isinstance(
        architecture.features, LazyBuilder
    )


def compute_model_source_checksum(architecture: Architecture) -> str:
    """Return the checksum of this module, the architecture's builders and their arguments."""
    module_names = [__name__]
    descriptions = []
    for builder in (architecture.features, architecture.network, architecture.pretraining_loss):
        if builder is not None:
            bound = partial(builder.load() if isinstance(builder, LazyBuilder) else builder)
            module_names.append(bound.func.__module__)
            name = getattr(bound.func, "__name__", type(bound.func).__name__)
            descriptions.append([name, bound.args, bound.keywords])
    return compute_source_checksum(module_names, descriptions)


def compute_network_key(job: Job, recordings: RecordingsByCondition) -> str:
    """Return a checksum that is equal for jobs that can share one compiled training loop."""
    run = job.run
    selected = select_recordings(recordings, run.conditions)
    shapes = [run.sampling.length, selected[0].channel_count, len(class_names(selected))]
    options = [run.feature_options, run.network_options, asdict(run.recipe), run.adapt]
    return compute_checksum([job.key.source_checksum, job.trace, shapes, options])


def run_jobs(
    jobs: Sequence[Job],
    recording_sets: Sequence[RecordingsByCondition],
    checkpoints: Sequence[Path],
    always_compile: bool = False,
) -> list[tuple[Record, bytes]]:
    """Train one job in a worker, or a stack of jobs as one computation.

    Args:
        jobs: The jobs. Several need JAX, and must be one of `stacking.create_stacks`.
        recording_sets: For each job, the recordings at each condition of its run.
        checkpoints: For each job, the file that receives the training state after every epoch.
        always_compile: Whether TensorFlow uses XLA on a CPU even for a short training.

    Returns:
        Each run's record, and the bytes of its .keras file.

    Raises:
        InputError: If the worker's platform or code differs from the job's, or training diverges.
    """
    start_time = time.perf_counter()
    architecture = _unpickle_architecture(jobs[0])
    if architecture.is_estimator:
        record = execute_estimator_run(jobs[0].run, recording_sets[0], architecture)
        metadata = _create_metadata(start_time, 1, "CPU (scikit-learn)", ["scikit-learn"])
        return [(record | metadata, b"")]
    trainer = Trainer(always_compile)
    if is_built_in(architecture):  # a user's model may contain random constants
        trainer = _get_shared_trainer(
            compute_network_key(jobs[0], recording_sets[0]), always_compile
        )
    gc.collect()  # Keras models have reference cycles, so a worker would keep the earlier ones

    with tempfile.TemporaryDirectory() as directory:
        executions = []
        for job, recordings, checkpoint in zip(jobs, recording_sets, checkpoints, strict=True):
            if not checkpoint.parent.is_dir():  # this machine cannot access the store
                checkpoint = Path(directory, checkpoint.name)
            callbacks = [_DivergenceCheck(checkpoint), _create_progress_callback(job.run)]
            executions.append(Execution(job.run, recordings, architecture, checkpoint, callbacks))
        with backend.use_precision(architecture.allows_bfloat16) as precision:
            records = execute_stack(executions, trainer)
        packages = ["keras", keras.backend.backend()]
        metadata = _create_metadata(start_time, len(jobs), backend.get_device_name(), packages)
        metadata["precision"] = precision
        results = []
        for record, execution in zip(records, executions, strict=True):
            record |= metadata
            record["seconds"] += execution.training.seconds_before_resuming
            results.append((record, _serialize_model(execution.model, Path(directory))))
        return results


def _create_metadata(
    start_time: float, stack_size: int, device: str, packages: list[str]
) -> Record:
    versions = {"mdcnn-tf": mdcnn_tf.__version__, "python": python_version()}
    versions |= {name: version(name) for name in [*packages, "numpy", "scipy", "PyWavelets"]}
    seconds = (time.perf_counter() - start_time) / stack_size
    return {"seconds": seconds, "stack_size": stack_size, "device": device, "versions": versions}


def _unpickle_architecture(job: Job) -> Architecture:
    """Return the job's architecture, after checking that this worker can train it as planned."""
    architecture, custom_objects, package_checksum = pickle.loads(job.architecture)
    for name, custom_object in custom_objects.items():
        if ">" in name:  # to save it by its registered name
            keras.saving.register_keras_serializable(*name.rsplit(">", 1))(custom_object)
    if (platform := backend.get_platform()) != job.key.platform:
        raise InputError(f"expected a worker with {job.key.platform}, but it has {platform}")
    if compute_package_checksum(architecture) != package_checksum:
        raise InputError("its worker has a different version of mdcnn-tf's code than this script")
    return architecture


def _serialize_model(model: keras.Model, directory: Path) -> bytes:
    """Return a .keras file. Without a `get_config`, it has only what `load_weights` needs."""
    path = directory / "model.keras"
    try:
        model.save(path)
    except NotImplementedError:
        model.save_weights(weights_path := directory / "model.weights.h5")
        with zipfile.ZipFile(path, "w") as archive:
            archive.write(weights_path, weights_path.name)
            archive.writestr("config.json", json.dumps({"class_name": "UserModel", "config": {}}))
    return path.read_bytes()


def compute_package_checksum(architecture: Architecture) -> str:
    """Return the checksum of the code that a worker imports itself. A user's code is sent to it."""
    if is_built_in(architecture):
        return compute_model_source_checksum(architecture)
    return compute_source_checksum([__name__])


@lru_cache(maxsize=1)
def _get_shared_trainer(network_key: str, always_compile: bool) -> Trainer:
    """Return the same trainer until this worker gets a job with another `network_key`."""
    return Trainer(always_compile)


class _DivergenceCheck(keras.callbacks.Callback):
    """Fails a run whose loss or weights become NaN or infinite. Its accuracy would be invalid."""

    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        self.checkpoint = checkpoint

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        weights = map(keras.ops.convert_to_numpy, self.model.trainable_weights)
        if not all(np.isfinite(values).all() for values in (logs["loss"], *weights)):
            self.checkpoint.unlink(missing_ok=True)
            raise DivergenceError(
                f"training diverged in epoch {epoch + 1}: the loss or a weight is NaN or infinite. "
                "Try a lower --learning-rate, or look in the model for a log, root or division."
            )


def _create_progress_callback(run: Run) -> keras.callbacks.Callback:
    progress = ProgressLogger(str(run), run.recipe.epochs, bool(run.recipe.patience))
    return keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: progress.begin_epoch(),
        on_epoch_end=lambda epoch_index, _: progress.end_epoch(epoch_index),
    )
