"""The set-up of our own experiments, which go beyond the papers.

By default they compare three models over three seeds, on a split in which no test window shares a
sample with a training window.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import mdcnn_paper
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.training.recipes import get_robust_window_length

DEFAULT_MODELS = ("robust", "mdcnn+aug", "mdcnn")

log = logging.getLogger(__name__)


def create_runs(
    options: Options,
    dataset: str,
    protocol: str = "strict",
    models: tuple[str, ...] = DEFAULT_MODELS,
    repeats: int = 3,
    **overrides: Any,
) -> list[Run]:
    """Return a run for each model and seed, all with the same window length.

    The arguments are those of `mdcnn_paper.runs`, but --data takes priority over `dataset`.
    """
    window = options.window or get_robust_window_length(options.load_dataset(dataset).rate)
    overrides |= {
        "protocol": protocol,
        "repeats": (repeats, 1),
        "dataset": options.get_dataset_name(dataset),
    }
    return mdcnn_paper.runs(replace(options, window=window), models, **overrides)


def create_transfer_runs(
    options: Options, dataset: str, models: tuple[str, ...] = DEFAULT_MODELS, repeats: int = 3
) -> list[Run]:
    """Return runs that train at each load or speed in turn, and test at the others."""
    names = {condition: condition for condition in options.load_dataset(dataset).conditions}
    transfer_runs = []
    for source in names:
        trials = mdcnn_paper.create_transfer_trials(options, source, names)
        transfer_runs += create_runs(
            options, dataset, models=models, repeats=repeats, conditions=(source,), trials=trials
        )
    return transfer_runs


def load_available_datasets(names: Sequence[str], load: Callable[[str], list]) -> dict[str, list]:
    """Return `load(name)` for each data set that is present. Only the first is required.

    MFPT and FEMTO cannot be downloaded, so most users do not have them.
    """
    results = {names[0]: load(names[0])}
    for name in names[1:]:
        try:
            results[name] = load(name)
        except InputError as error:
            log.warning(f"left out: {error}")
    return results
