"""Turns the records of stored runs into tables."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from mdcnn_tf.architectures import MODELS, normalize_model_name
from mdcnn_tf.experiments import data, metrics
from mdcnn_tf.experiments.run import Record, Run, Trial
from mdcnn_tf.experiments.store import Store
from mdcnn_tf.protocols import VALIDATION
from mdcnn_tf.reporting.style import get_title

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job

SCORE_COLUMNS = ("macro_f1", "validation_accuracy", "flops")
# Reports give these columns a meaning, so a setting of the same name goes to the column set_NAME.
RESERVED_COLUMNS = frozenset(
    {"model", "title", "protocol", "task", "snr_db", "seed", "data", "device", "record", "window"}
    | {"accuracy", "overlap", "curve", "epochs", "seconds", "parameters", "customizations"}
    | {"train_windows", "validation_windows", "train_per_class", "imbalance", "channel", "note"}
    | {"settings", "sweep", "recipe", "fraction", "adapt", "trained", "reading", "is_validation"}
    | {"label", "precision", "recall", "f1", "windows", *SCORE_COLUMNS}
)


def tabulate_results(jobs: list["Job"], store: Store) -> pd.DataFrame:
    """Return a table with one row for each trial of each stored job."""
    results = pd.DataFrame(
        row | {"flops": job.flops, "record": store.get_record_path(job).stem}
        for job in jobs
        for row in generate_rows(job.run, store.get(job) or {})
    )
    return results.astype({"flops": "Int64"})


def tabulate_class_scores(jobs: list["Job"], store: Store) -> pd.DataFrame:
    """Return each class's precision, recall and F1 score in each trial of each stored job."""
    rows = []
    for job in jobs:
        record = store.get(job) or {}
        run_columns = {"seed": job.run.seed, "data": data.describe_data(job.run)}
        run_columns["record"] = store.get_record_path(job).stem
        for trial, result in zip(job.run.trials, record["trials"], strict=True):
            scores = metrics.compute_class_scores(result["confusion"], record["classes"]).round(6)
            trial_columns = _describe_trial(job.run, trial)
            rows += [trial_columns | row | run_columns for row in scores.to_dict("records")]
    return pd.DataFrame(rows).dropna(axis="columns", how="all")


def add_score_columns(analysis: pd.DataFrame, results: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of an `Analysis`, each with the `SCORE_COLUMNS` of its run and task."""
    keys = ["record", "task"] if "task" in analysis and "task" in results else ["record"]
    scores = results.filter([*keys, *SCORE_COLUMNS, "validation_windows"]).drop_duplicates(keys)
    return analysis.merge(scores, "left", keys)


def map_model_titles(results: pd.DataFrame) -> dict[str, str]:
    """Return the title of each user's model that has one, unless it could mean another model."""
    models = results.drop_duplicates("model") if "title" in results else results[:0]
    titles = {
        row.model: get_title(row.model) if pd.isna(row.title) else str(row.title)
        for row in models.itertuples()
    }
    counts = Counter(map(normalize_model_name, [*titles.values(), *MODELS]))
    return {
        model: title
        for model, title in titles.items()
        if title != get_title(model) and counts[normalize_model_name(title)] == 1
    }


def generate_rows(run: Run, record: Record) -> Iterator[dict[str, Any]]:
    """Yield a row of the results table for each trial of a run, without its empty cells."""
    validation_accuracy = metrics.get_validation_accuracy(run, record)
    for trial, result in zip(run.trials, record["trials"], strict=True):
        row = _describe_trial(run, trial) | {
            "accuracy": round(result["accuracy"], 6),
            "macro_f1": _compute_macro_f1(result, record),
            "validation_accuracy": validation_accuracy and round(validation_accuracy, 6),
            "overlap": round(result["overlap"], 6),
            "epochs": record["epochs"],
            "train_windows": record["train_windows"],
            "validation_windows": _count_early_stopping_windows(run, record),
            "seconds": round(record["seconds"], 1),
            "parameters": record["parameters"],
            "seed": run.seed,
            "window": run.sampling.length,
            "data": data.describe_data(run),
            "device": record["device"],
            "customizations": ", ".join(record.get("customizations", ())) or None,
            "curve": " ".join(f"{value:.4f}" for value in result["curve"]) or None,
        }
        yield {name: value for name, value in row.items() if value is not None}


def _describe_trial(run: Run, trial: Trial) -> dict[str, Any]:
    return {
        "model": run.model,
        "protocol": run.protocol,
        **run.columns,
        "task": trial.task or None,
        "is_validation": trial.validation or None,
        "snr_db": trial.snr_db,
    }


def _compute_macro_f1(result: dict[str, Any], record: Record) -> float | None:
    if "classes" not in record:  # format 1 has no confusion matrix
        return None
    return round(metrics.compute_class_scores(result["confusion"], record["classes"]).f1.mean(), 6)


def _count_early_stopping_windows(run: Run, record: Record) -> int | None:
    """Return how many labelled windows a run with few training windows used besides those."""
    if not run.sampling.is_limited:
        return None
    is_used = bool(run.recipe.patience and record["epochs"])
    return is_used * len(record["classes"]) * run.sampling.count_windows(VALIDATION)
