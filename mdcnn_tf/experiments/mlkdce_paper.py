"""The MLKDCE-PBiLSTM paper's experimental set-up (its sections 4 and 5)."""

from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd
import pywt

from mdcnn_tf.experiments import data
from mdcnn_tf.experiments.model_lookup import load_architecture
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.experiments.run import Run, Trial
from mdcnn_tf.protocols import TEST, Sampling
from mdcnn_tf.training.recipes import MLKDCE_PAPER, Recipe

PROPOSED_MODEL = "mlkdce-pbilstm"
COMPARED_MODELS = (PROPOSED_MODEL, "dcae", "bilstm", "cnn-lstm", "mscnn-2d", "lenet5")
WINDOW = 100
RATIO = (6, 0, 1)  # 4800 training and 800 test windows, and no validation
WINDOWS_PER_CLASS = 5600
QUICK_WINDOWS_PER_CLASS = 21
QUICK_EPOCHS = 2


class Task(NamedTuple):
    """A data set, and its conditions for training and for testing."""

    dataset: str
    train: tuple[str, ...]
    test: tuple[str, ...]


_SLOW = ("N09_M07_F10",)
_FAST = ("N15_M01_F10",)
TASKS = {  # Tables 3 and 5
    "A": Task("paderborn", _SLOW, _SLOW),
    "B": Task("paderborn", _FAST, _FAST),
    "C": Task("paderborn", _SLOW + _FAST, _SLOW + _FAST),
    "D": Task("paderborn", _FAST, _SLOW),
    "E": Task("paderborn", _SLOW, _FAST),
    "F": Task("cwru-10", ("1",), ("1",)),
    "G": Task("cwru-10", ("3",), ("3",)),
    "H": Task("cwru-10", ("1", "3"), ("2",)),
    "I": Task("cwru-10", ("1",), ("3",)),
    "J": Task("cwru-10", ("3",), ("1",)),
}


def create_sampling(options: Options) -> Sampling:
    """Return how to cut the windows."""
    windows_per_class = options.count_windows(WINDOWS_PER_CLASS, QUICK_WINDOWS_PER_CLASS)
    return Sampling(options.window or WINDOW, windows_per_class, RATIO)


def get_study_options(options: Options) -> Options:
    """Return the options for a study of many settings: a tenth of the windows, by default."""
    return replace(options, fraction=options.fraction or 0.1, models=None, against=None)


def _create_task_table(options: Options, letters: str) -> dict[str, Task]:
    """Return the paper's tasks named in `letters` or, on other data, every pair of conditions."""
    paper_tasks = {name: TASKS[name] for name in letters}
    dataset = options.get_dataset_name("")
    if not dataset or any(dataset in _list_dataset_names(task) for task in TASKS.values()):
        names = (name for task in paper_tasks.values() for name in _list_dataset_names(task))
        options.require_dataset(*dict.fromkeys(names))
        return paper_tasks
    conditions = options.load_dataset(dataset).conditions
    return {
        train if train == test else f"{train}->{test}": Task(dataset, (train,), (test,))
        for train, test in product(conditions, conditions)
    }


def _list_dataset_names(task: Task) -> list[str]:
    """Return the values of --data that select the task's data set, such as cwru and cwru-10."""
    return [task.dataset.partition("-")[0], task.dataset]


def create_runs(
    options: Options, models: tuple[str, ...], tasks: str, repeats: int = 1
) -> list[Run]:
    """Return the runs for some tasks. Tasks with the same training set, as F and I, share a run.

    Args:
        options: The user's options, which take priority over the other arguments.
        models: The names of the models.
        tasks: The tasks' letters.
        repeats: The number of seeds of each model.
    """
    table = _create_task_table(options, tasks)
    training_sets = dict.fromkeys(table[name][:2] for name in options.select_tasks(table))
    # All of a training's tasks are tested, so that scripts can share it.
    tested_tasks = TASKS if set(table.values()) <= set(TASKS.values()) else table
    return [
        Run(
            model,
            dataset,
            options.source,
            conditions,
            protocol,
            create_sampling(options),
            _select_recipe(options, model),
            seed=options.seed + number - 1,
            trials=_create_trials(options, tested_tasks, dataset, conditions),
            mean_of_last=10,
            reader_options=options.reader_options,
            columns={"run": number, **options.get_scale_columns()},
        )
        for protocol, model, (dataset, conditions) in product(
            options.select_protocols(), options.select_models(models), training_sets
        )
        for number in options.get_run_numbers(repeats)
    ]


def create_ablation_runs(options: Options, models: tuple[str, ...]) -> list[Run]:
    """Return the runs of section 5.3, on task H. Task C needs a 2 GB download, so it is opt-in."""
    if options.tasks:
        return create_runs(options, models, "CH", repeats=3)
    return create_runs(
        options, models, "C" if options.data == TASKS["C"].dataset else "H", repeats=3
    )


def _select_recipe(options: Options, model: str) -> Recipe:
    """Return the model's own recipe if it has one, or else the paper's. --quick shortens either."""
    recipe = load_architecture(model).get_recipe(create_sampling(options).length, MLKDCE_PAPER)
    return replace(recipe, epochs=QUICK_EPOCHS, steps=None) if options.quick else recipe


def _create_trials(
    options: Options, tasks: dict[str, Task], dataset: str, conditions: tuple[str, ...]
) -> tuple[Trial, ...]:
    per_class = create_sampling(options).count_windows(TEST)
    return tuple(
        Trial(task=name) if task.test == conditions else Trial(task.test, per_class, task=name)
        for name, task in tasks.items()
        if task[:2] == (dataset, conditions)
    )


def get_wavelet_options(wavelet: str | None) -> dict[str, Any]:
    """Return the feature options for a continuous wavelet. The default one needs none."""
    if wavelet in (None, "morl"):
        return {}
    try:
        pywt.ContinuousWavelet(wavelet)
    except ValueError:
        raise NotApplicableError(
            f"--wavelet {wavelet}: not a continuous wavelet. Try morl, mexh or cmor1.5-1.0."
        ) from None
    return {"wavelet": str(wavelet)}


def count_task_windows(options: Options, tasks: str) -> pd.DataFrame:
    """Return the rows of Tables 3 and 5, at the paper's own sample count."""
    rows = []
    for run in create_runs(
        replace(options, models=None, runs=1, quick=False), (PROPOSED_MODEL,), tasks
    ):
        recordings = data.load_run_recordings(run)
        split = run.split_recordings(recordings)
        rows += [
            {
                "protocol": run.protocol,
                "task": trial.task,
                "trained at": ", ".join(run.conditions),
                "tested at": ", ".join(trial.conditions or run.conditions),
                "classes": len(split.classes),
                "training windows": len(split.train),
                "test windows": len(run.get_test_windows(recordings, split, trial)),
                "data": data.describe_data(run),
            }
            for trial in run.trials
        ]
    table = pd.DataFrame(rows).sort_values(["protocol", "task"])
    return table[table.task.isin(options.select_tasks(table.task))]
