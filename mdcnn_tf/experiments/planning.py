"""Validates runs and turns them into jobs, before anything is trained."""

import logging
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import cloudpickle
import keras

from mdcnn_tf import backend, datasets, models, user_code
from mdcnn_tf.architectures import WEIGHTS_DATASET, Architecture
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data, eta, inspection, job, traces
from mdcnn_tf.experiments.cache_key import CacheKey, compute_checksum
from mdcnn_tf.experiments.execute_estimator import validate_estimator_run
from mdcnn_tf.experiments.job import Job
from mdcnn_tf.experiments.run import Run, select_recordings
from mdcnn_tf.models import load_architecture
from mdcnn_tf.protocols import class_names
from mdcnn_tf.training import adabn, domain_adaptation, estimators, objective

# The settings that a user's model would ignore if it customised one of these parts of training.
CONFLICTING_CUSTOMIZATIONS = {
    "learning_rate": {"optimizer"},
    "anneal": {"optimizer"},
    "optimizer": {"optimizer"},
    "loss": {"loss", "train_step", "compute_loss", "run_eagerly"},
}

log = logging.getLogger(__name__)


def create_jobs(runs: list[Run], platform: str) -> list[Job]:
    """Return a job for each run. Each distinct model is built once.

    Args:
        runs: The runs.
        platform: The workers' backend and device type, such as "tensorflow on CPU".

    Returns:
        The jobs, in the order of `runs`.

    Raises:
        InputError: If a model cannot be built or trained, or the data do not suit a run.
    """
    if (policy := keras.config.dtype_policy().name) != keras.config.floatx():
        raise InputError(
            f"workers cannot use the global policy {policy}. {models.GLOBAL_SETTING_HINT}"
        )
    _validate_classes(runs)
    _validate_lengths(runs)
    templates: dict[tuple, tuple[Job, keras.Model]] = {}
    jobs = []
    for run in runs:
        class_count = len(_get_class_names(run, run.conditions))
        channel_count = data.get_first_recording(run).channel_count
        training = (run.recipe.optimizer, run.recipe.loss, run.overridden)
        configuration = (traces.describe_configuration(run), class_count, channel_count, training)
        if configuration not in templates:
            with models.preserve_random_state():
                keras.utils.set_random_seed(0)  # a user's file may draw constants when imported
                templates[configuration] = _create_template(run, class_count, channel_count)
        template, model = templates[configuration]
        _validate_pretraining(run, model)
        key = CacheKey(
            compute_checksum(run),
            data.compute_run_data_checksum(run),
            platform,
            template.key.source_checksum,
        )
        seconds = eta.estimate_run_seconds(run, model, template.flops, class_count)
        jobs.append(replace(template, run=run, key=key, estimated_seconds=seconds))
    return jobs


def create_local_job(run: Run, architecture: Architecture) -> Job:
    """Return a job that this process can run. Its key has no settings or data checksum."""
    contents = (
        architecture,
        keras.saving.get_custom_objects(),
        job.compute_package_checksum(architecture),
    )
    try:
        with _pickle_user_code_by_value():
            pickled = cloudpickle.dumps(contents)
    except (NotImplementedError, TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"{run.model}: cannot be saved: {user_code.describe_error(error)}"
        ) from error
    source_checksum = job.compute_model_source_checksum(architecture)
    return Job(run, CacheKey("", "", backend.get_platform(), source_checksum), pickled)


def _create_template(run: Run, class_count: int, channel_count: int) -> tuple[Job, keras.Model]:
    architecture = load_architecture(run.model)
    options = (run.feature_options, run.network_options)
    model = models.build(
        run.model, run.sampling.length, class_count, *options, architecture, channels=channel_count
    )
    # What a user's function returns may depend on its options.
    architecture = replace(architecture, is_estimator=estimators.is_estimator(model))
    if architecture.is_estimator:
        validate_estimator_run(run)
    else:
        _validate_options(run, model)
    # The miniature that gives a user's model its trace has its own numbers of windows.
    template = create_local_job(replace(run, sampling=run.sampling.remove_limits()), architecture)
    template = replace(template, flops=inspection.count_flops(model))
    if job.is_built_in(architecture):
        return template, model
    try:
        with keras.device("cpu:0"):  # a GPU's rounding varies between calls
            trace = traces.compute_trace(
                template, class_count, include_optimizer=True, channel_count=channel_count
            )
    except job.DivergenceError:  # the run itself may converge on its real data
        trace = {}
    except InputError as error:
        raise InputError(f"{run.model}: {error}") from error
    except Exception as error:
        raise InputError(
            f"{run.model}: cannot be trained: {user_code.describe_error(error)}"
        ) from error
    return replace(template, trace=trace), model


@contextmanager
def _pickle_user_code_by_value() -> Iterator[None]:
    """Make cloudpickle store the user's code itself, because a worker may not have the files."""
    modules = user_code.get_user_modules().values()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _get_class_names(run: Run, conditions: tuple[str, ...]) -> set[str]:
    return set(class_names(select_recordings(data.load_run_recordings(run), conditions)))


def _validate_classes(runs: list[Run]) -> None:
    """Refuse runs with too few classes. A user's manifest may lack a class at some conditions."""
    pairs = {(run.conditions, trial.conditions): run for run in runs for trial in run.trials}
    for (source, target), run in pairs.items():
        source_classes = _get_class_names(run, source)
        target_classes = _get_class_names(run, target or source)
        source_name = ", ".join(source)
        target_name = ", ".join(target)
        if len(source_classes) < 2:
            raise InputError(
                f"{run.dataset}: has fewer than two classes to train on at {source_name}"
            )
        if not source_classes & target_classes:
            raise InputError(
                f"{run.dataset}: {source_name} and {target_name} have no class in common"
            )
        for label in sorted(target_classes - source_classes):
            log.warning(
                f"{source_name} has no class {label}, so its test at {target_name} leaves that out"
            )


def _validate_lengths(runs: list[Run]) -> None:
    """Refuse runs on a user's recordings that are too short for their windows."""
    for run in filter(lambda run: data.is_manifest(run.dataset), runs):
        block_count = 1 if run.protocol == "published" else sum(run.sampling.ratio)
        min_length = run.sampling.length * block_count
        recordings = data.load_run_recordings(run)
        if all(len(r.signal) >= min_length for r in select_recordings(recordings, recordings)):
            continue
        try:
            split = run.split_recordings(recordings)
            for trial in run.trials:
                run.get_test_windows(recordings, split, trial)
        except InputError as error:
            raise InputError(
                f"{error} For the {run.protocol} protocol, give recordings of at least "
                f"{min_length} samples, or a shorter --window."
            ) from None


def _validate_pretraining(run: Run, model: keras.Model) -> None:
    """Refuse to test packaged weights on the recordings that they were trained on."""
    is_same_dataset = run.dataset.partition("-")[0] == WEIGHTS_DATASET
    is_same_dataset &= not data.is_manifest(run.dataset)
    if is_same_dataset and run.source != datasets.SIMULATED and models.has_packaged_weights(model):
        raise InputError(
            f'{run.model}: weights="{WEIGHTS_DATASET}" were trained on these recordings, so a test '
            "on them would leak. Choose other --data."
        )


def _validate_options(run: Run, model: keras.Model) -> None:
    network = model.get_layer("network")
    custom = objective.get_custom_training(network)
    for name in run.overridden:
        if custom and (
            conflicts := CONFLICTING_CUSTOMIZATIONS.get(name, set()) & {*custom.customizations}
        ):
            option = "--learning-rate" if name == "learning_rate" else f"--set {name}"
            raise InputError(
                f"{option} does not apply to {run.model}: it has its own {min(conflicts)}. "
                "Change that instead, or remove it from the model."
            )
    try:
        if run.adapt == "adabn":
            adabn.require_batch_normalizations(model)
        elif run.adapt != "none":
            objective.validate_alignment(network)
            domain_adaptation.find_last_features(network)
    except InputError as error:
        raise InputError(f"--adapt {run.adapt} does not apply to {run.model}: {error}") from None
