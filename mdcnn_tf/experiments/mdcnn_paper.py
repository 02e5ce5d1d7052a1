"""The experimental set-up of the MDCNN paper (its section 4), which that paper's scripts share."""

from dataclasses import replace
from itertools import product
from typing import Any

from mdcnn_tf.experiments import data
from mdcnn_tf.experiments.model_lookup import load_architecture
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.experiments.run import Run, Trial
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.training.recipes import MDCNN_PAPER, Recipe

DATASET = "cwru"
COMPARED_MODELS = ("mdcnn", "wdcnn", "mscnn", "msffcnn")
SUBSETS = {"A": ("0",), "B": ("1",), "C": ("2",), "D": ("3",), "E": ("0", "1", "2", "3")}
WINDOW = 2048
WINDOWS_PER_RECORDING = 685
QUICK_WINDOWS_PER_CLASS = 300
QUICK_EPOCHS = 4
QUICK_STEPS = 150


def create_sampling(options: Options, conditions: tuple[str, ...]) -> Sampling:
    """Return how to cut the windows for a run that trains at `conditions`."""
    full_count = WINDOWS_PER_RECORDING * len(conditions)
    windows_per_class = options.count_windows(full_count, QUICK_WINDOWS_PER_CLASS)
    return Sampling(options.window or WINDOW, windows_per_class)


def _select_recipe(options: Options, model: str) -> Recipe:
    """Return the model's own recipe if it has one, or else the paper's. --quick shortens either."""
    recipe = load_architecture(model).get_recipe(options.window or WINDOW, MDCNN_PAPER)
    if not options.quick:
        return recipe
    if recipe.steps:
        return replace(recipe, epochs=1, steps=QUICK_STEPS)
    return replace(recipe, epochs=QUICK_EPOCHS)


def runs(
    options: Options,
    models: tuple[str, ...] = COMPARED_MODELS,
    conditions: tuple[str, ...] = (),
    protocol: str = "published",
    repeats: tuple[int, int] = (10, 1),
    dataset: str = "",
    **overrides: Any,
) -> list[Run]:
    """Return a run for each protocol, model and seed.

    Args:
        options: The user's options, which take priority over `models`, `protocol` and `repeats`.
        models: The names of the models.
        conditions: The loads or speeds to train at. By default all, which is the paper's subset E.
        protocol: "published", "strict" or "both".
        repeats: The number of seeds: normally, and with --quick.
        dataset: The data set. By default that of --data, or else CWRU.
        **overrides: Other fields of each `Run`, such as `trials`.
    """
    dataset = dataset or options.get_dataset_name(DATASET)
    conditions = conditions or tuple(data.get_dataset(dataset, options.reader_options).conditions)
    return [
        Run(
            model,
            dataset,
            options.source,
            conditions,
            protocol_name,
            create_sampling(options, conditions),
            _select_recipe(options, model),
            seed=options.seed + number - 1,
            columns={"run": number, **options.get_scale_columns()},
            reader_options=options.reader_options,
            **overrides,
        )
        for protocol_name, model, number in product(
            options.select_protocols(protocol),
            options.select_models(models),
            options.get_run_numbers(*repeats),
        )
    ]


def get_condition_names(options: Options) -> dict[str, str]:
    """Return each condition's name in tables: A to D for CWRU's loads, or else its own."""
    if options.get_dataset_name(DATASET) == DATASET:
        return {SUBSETS[subset][0]: subset for subset in "ABCD"}
    return {condition: condition for condition in options.load_dataset(DATASET).conditions}


def create_transfer_trials(
    options: Options, source: str, names: dict[str, str]
) -> tuple[Trial, ...]:
    """Return one trial for each condition other than the training condition.

    Args:
        options: The user's options.
        source: The training condition.
        names: Each condition's name in tables.

    Raises:
        NotApplicableError: If there is no other condition.
    """
    if len(names) < 2:
        raise NotApplicableError(
            f"--data {options.data}: has one condition only, and this script needs two or more"
        )
    windows_per_class = create_sampling(options, (source,)).per_class
    return tuple(
        Trial((target,), windows_per_class, task=f"{names[source]}->{names[target]}")
        for target in names
        if target != source
    )


def create_transfer_runs(options: Options) -> list[Run]:
    """Return the runs of section 4.7: train on each of subsets A to D, and test on the others."""
    names = get_condition_names(options)
    transfer_runs = []
    for source in names:
        trials = create_transfer_trials(options, source, names)
        transfer_runs += runs(options, conditions=(source,), trials=trials)
    return transfer_runs
