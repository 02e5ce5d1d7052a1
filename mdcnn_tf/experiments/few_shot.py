"""Applies --train-per-class and --imbalance, which reduce the training windows and nothing else."""

import math
import re
from dataclasses import replace

from mdcnn_tf.datasets.own import HEALTHY_NAMES
from mdcnn_tf.experiments import data
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.experiments.run import Run, select_recordings
from mdcnn_tf.protocols import TRAIN, class_names

# One pass over a few windows is a single step, and early stopping would end after ten of those.
MIN_STEPS_PER_EPOCH = 100


def limit_training_windows(run: Run, options: Options) -> Run:
    """Return `run` with fewer training windows. Its validation and test windows do not change.

    Args:
        run: The run. Its script may have set `sampling.train_per_class` already.
        options: The user's options. If they and the script set no limit, `run` is returned.

    Raises:
        NotApplicableError: If there is an imbalance, but no healthy class or no fault class.
        TooFewWindowsError: If the data cannot supply the windows.
    """
    train_per_class = options.train_per_class or run.sampling.train_per_class
    imbalance = options.imbalance
    if not (train_per_class or imbalance):
        return run
    recordings = data.load_run_recordings(run)
    classes = class_names(select_recordings(recordings, run.conditions))
    sampling = replace(run.sampling, train_per_class=train_per_class)
    if imbalance and imbalance != 1:
        healthy_classes = _find_healthy_classes(run, classes)
        sampling = replace(sampling, imbalance=imbalance, healthy_classes=healthy_classes)
    columns = {"train_per_class": train_per_class, "imbalance": imbalance}
    columns = {name: value for name, value in columns.items() if value}
    run = replace(run, sampling=sampling, columns=run.columns | columns)

    window_count = len(run.split_recordings(recordings).train)
    full_count = len(classes) * sampling.count_windows(TRAIN)
    min_step_count = min(MIN_STEPS_PER_EPOCH, math.ceil(full_count / run.recipe.batch_size))
    is_epoch_short = math.ceil(window_count / run.recipe.batch_size) < min_step_count
    if is_epoch_short and not run.recipe.steps and "steps" not in run.overridden:
        return replace(run, recipe=replace(run.recipe, steps=min_step_count))
    return run


def _find_healthy_classes(run: Run, classes: list[str]) -> tuple[str, ...]:
    """Return the classes that the data set calls healthy, or whose first word says so."""
    healthy_labels = data.get_dataset(run.dataset, run.reader_options).healthy_labels
    healthy_classes = tuple(
        label
        for label in classes
        if label in healthy_labels or re.split(r"[\W\d_]", label.casefold())[0] in HEALTHY_NAMES
    )
    if not 0 < len(healthy_classes) < len(classes):
        raise NotApplicableError(
            f"--imbalance: expected fault classes and a healthy one ({', '.join(HEALTHY_NAMES)}), "
            f"but {data.describe_data(run)} has {', '.join(classes)}"
        )
    return healthy_classes
