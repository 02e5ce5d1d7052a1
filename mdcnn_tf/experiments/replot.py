"""Finds the stored CSV file of an experiment, and selects the rows that the options request."""

from pathlib import Path
from typing import Any

import pandas as pd

from mdcnn_tf import datasets
from mdcnn_tf.experiments.options import NotApplicableError, Options

COMMITTED_DIRECTORY = Path(__file__).parents[2] / "figures"


def find_results(name: str, options: Options) -> Path:
    """Return the CSV file of the experiment `name` in --out, or else the committed one.

    Raises:
        NotApplicableError: If there is none.
    """
    directories = [options.out]
    if not (options.has_manifest or options.data == datasets.SIMULATED):
        directories += [Path("figures"), COMMITTED_DIRECTORY]
    for directory in directories:
        if (path := directory / f"{name}.csv").is_file():
            return path
    raise NotApplicableError(
        f"{options.out / name}.csv: no results to redraw. Run without --replot first."
    )


def select_rows(results: pd.DataFrame, options: Options, path: Path) -> pd.DataFrame:
    """Return the rows for --models, --tasks, --protocol and --runs.

    Raises:
        NotApplicableError: If the results from `path` lack a requested value.
    """
    if options.metric != "accuracy" and options.metric not in results:
        raise NotApplicableError(
            f"--metric {options.metric}: {path} has no such column. Run once without --replot."
        )
    if options.against and "sweep" in results:
        raise NotApplicableError(f"--against: {path} is a sweep, which is ranked by validation")
    if options.against and options.against not in set(results.model):
        raise NotApplicableError(f"--against {options.against}: {path} has no such model")
    if options.adapt and options.adapt not in set(results.get("adapt", ["none"])):
        raise NotApplicableError(f"--adapt {options.adapt}: {path} has no such results")
    requested: dict[str, Any] = {
        "model": options.models and list(filter(None, [*options.models, options.against])),
        "task": options.tasks and options.select_tasks(results.get("task", [])),
        "protocol": options.protocol and "protocol" in results and options.select_protocols(),
    }
    for column, values in requested.items():
        if values and (missing := set(values) - set(results[column])):
            raise NotApplicableError(f"{path}: has no results for the {column} {min(missing)}")
        results = results[results[column].isin(values)] if values else results
    return results[results.run <= options.runs] if options.runs and "run" in results else results


def select_data_rows(results: pd.DataFrame, options: Options, path: Path) -> pd.DataFrame:
    """Return the rows that were measured on --data.

    Raises:
        NotApplicableError: If the results from `path` have none.
    """
    if options.has_manifest:
        is_selected = results.data == Path(str(options.data)).name
    elif options.data in datasets.DATASETS:  # also its subsets, such as "10-class CWRU"
        title = datasets.DATASETS[options.data].title
        is_selected = (" " + results.data + " ").str.contains(f" {title} ", regex=False)
    else:  # the simulator, or a directory of official files
        titles = [datasets.describe(name, options.source) for name in datasets.DATASETS]
        is_selected = results.data.isin(titles)
    if not is_selected.any():
        available = ", ".join(results.data.unique())
        raise NotApplicableError(f"--data {options.data}: {path} has results for {available} only")
    return results[is_selected]
