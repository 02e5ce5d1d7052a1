"""Describes where results come from, and how they depart from the papers' set-up."""

import pandas as pd

from mdcnn_tf.reporting.style import get_title

ADAPTATION_METHODS = ("adabn", "mmd", "dann")


def describe_provenance(results: pd.DataFrame) -> str:
    """Return a note of the data, protocol, run count, devices and any departure from the paper."""
    clauses = [f"Data: {', '.join(_get_unique(results, 'data'))}"]
    if protocols := _get_unique(results, "protocol"):
        clauses.append(f"protocol: {' and '.join(protocols)}")
    clauses.append(_describe_run_counts(results) if "run" in results else "no training")
    return "; ".join([*clauses, _describe_devices(results), *_list_departures(results)]) + "."


def describe_caveats(results: pd.DataFrame) -> str:
    """Return the part of the provenance that a figure shows even without its caption, if any."""
    simulated_names = [name for name in _get_unique(results, "data") if "simulated" in name]
    clauses = [f"Data: {', '.join(simulated_names)}"] if simulated_names else []
    return "; ".join(clauses + _list_departures(results))


def _get_unique(results: pd.DataFrame, column: str) -> list:
    return list(results[column].dropna().unique()) if column in results else []


def _describe_run_counts(results: pd.DataFrame) -> str:
    """Return the number of runs per model, naming the models that differ from the mode."""
    counts = results.groupby("model", sort=False).run.nunique()
    common_count = counts.mode()[0]
    exceptions = ", ".join(
        f"{_format_count(count, 'run')} of {get_title(str(model))}"
        for model, count in counts[counts != common_count].items()
    )
    common = _format_count(common_count, "run")
    return f"{exceptions} and {common} of each other model" if exceptions else f"{common} each"


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * int(count > 1)}"


def _describe_devices(results: pd.DataFrame) -> str:
    devices = _get_unique(results, "device") or ["CPU"]
    if len(devices) == 1 or "record" not in results:
        return f"device: {', '.join(devices)}"
    counts = results.groupby("device", sort=False).record.nunique()
    return "devices: " + " and ".join(
        f"{device} for {_format_count(count, 'training')}" for device, count in counts.items()
    )


def _list_departures(results: pd.DataFrame) -> list[str]:
    clauses = []
    if "quick" in _get_unique(results, "scale"):
        clauses.append("QUICK TRIAL, shortened far below the paper's set-up")
    if "shortened" in _get_unique(results, "scale"):
        # Older results have no `fraction` column, and always used 0.1.
        fraction = min(map(float, _get_unique(results, "fraction")), default=0.1)
        clauses.append(f"SHORTENED to {100 * fraction:g}% of the paper's windows")
    clauses += [f"CHANGED RECIPE: {recipe}" for recipe in _get_unique(results, "recipe")]
    if "sweep" not in results:  # a sweep's table lists the settings itself
        clauses += [f"CHANGED SETTINGS: {text}" for text in _get_unique(results, "settings")]
    clauses += _describe_training_set(results)
    if _get_unique(results, "customizations"):
        clauses += [
            f"{get_title(str(row.model))} trained by its own {row.customizations}"
            for row in results.dropna(subset="customizations").drop_duplicates("model").itertuples()
        ]
    if methods := [name for name in _get_unique(results, "adapt") if name in ADAPTATION_METHODS]:
        clause = f"adapted by {', '.join(methods)} to unlabelled windows of the test condition"
        if "published" in _get_unique(results, "protocol"):
            clause += " (under published, to the very windows that are scored)"
        clauses.append(clause)
    return clauses


def _describe_training_set(results: pd.DataFrame) -> list[str]:
    """Return a clause for each of --train-per-class, --imbalance and --channel that was given."""
    window_counts = _get_unique(results, "train_per_class")
    ratios = _get_unique(results, "imbalance")
    clauses = [f"imbalance {ratio:g}:1" for ratio in ratios]
    if len(window_counts) == 1:  # several are the axis of a plot
        count = int(window_counts[0])
        clauses.insert(0, f"{_format_count(count, 'training window')} per class")
    if (window_counts or ratios) and any(counts := _get_unique(results, "validation_windows")):
        text = " to ".join(f"{count:.0f}" for count in sorted({min(counts), max(counts)}))
        clauses.append(f"{text} labelled validation windows in all")
    if channels := _get_unique(results, "channel"):
        clauses.append(f"channels: {' or '.join(channels)}")
    return clauses
