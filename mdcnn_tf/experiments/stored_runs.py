"""Lists and plots stored runs. It does not need the script that planned them."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mdcnn_tf.architectures import MODELS
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data, store
from mdcnn_tf.experiments.embeddings import Embedding
from mdcnn_tf.experiments.results import generate_rows
from mdcnn_tf.reporting import run_plots
from mdcnn_tf.reporting.output import save_figure

log = logging.getLogger(__name__)


def list_runs(directory: Path) -> pd.DataFrame:
    """Return a table with one row for each trial of each run in `directory` or its runs/.

    A file that is not a record is skipped with a warning.

    Raises:
        InputError: If there is no record.
    """
    rows = []
    runs_directory = directory / "runs" if (directory / "runs").is_dir() else directory
    for path in sorted(runs_directory.glob("*.json")):
        try:
            rows += [row | {"record": path.stem} for row in generate_rows(*store.read_record(path))]
        except InputError as error:
            log.warning(error)
    if not rows:
        raise InputError(f"{directory}: contains no records of runs")
    return pd.DataFrame(rows)


def plot_run(
    path: Path, task: str | None, plot_path: Path, model: str = "", **reader_options: Any
) -> None:
    """Plot a run's confusion matrix, learning curves and t-SNE.

    Args:
        path: The run's record.
        task: The name of one of its tests. By default, the first.
        plot_path: The file to write.
        model: The builder of a model with custom layers, as the user named it.
        **reader_options: How to read a manifest's files, where the record does not say.

    Raises:
        InputError: If the record is invalid, is of format 1, or has no such task.
    """
    run, record = store.read_record(path)
    if "history" not in record:
        raise InputError(f"{path}: a record of format 1 has accuracies only. List its directory.")
    tasks = [trial.task.upper() for trial in run.trials]
    if task and task.upper() not in tasks:
        raise InputError(
            f"--task {task}: {path} has {', '.join(filter(None, tasks)) or 'no tasks'}"
        )
    embedding = Embedding(trial_index=tasks.index(task.upper()) if task else 0)
    overrides = {name: value for name, value in reader_options.items() if value is not None}
    # A record is data, so a file that it names is never imported.
    model = model or (run.model if run.model in MODELS else "")
    trusted_run = replace(run, model=model, reader_options=run.reader_options | overrides)
    try:
        points = embedding.get_points(trusted_run, path)
    except InputError as error:
        log.warning(f"{error}. The figure has no t-SNE.")
        points = None
    title = f"{run} {run.trials[embedding.trial_index].task}".strip()
    title += f". Data: {data.describe_data(run)}, {record['train_windows']} training windows."
    save_figure(run_plots.plot_run(record, embedding.trial_index, points, title), plot_path)
