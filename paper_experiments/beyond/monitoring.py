"""Anomaly detection trained on healthy recordings alone, compared with two simpler detectors."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mdcnn_tf
from mdcnn_tf import datasets
from mdcnn_tf.diagnosis.prediction import extract_windows
from mdcnn_tf.experiments import robustness
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.experiments.traces import Trace
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample

# Healthy and damaged bearings were logged at different rates on CWRU and MFPT. These lower rates
# cut off the band in which the logger's filter would give the class away.
RATES = {"cwru": 10_000, "uestc": 20_000, "mfpt": 40_000}
CLIP_SECONDS = 2
METHODS = ("mdcnn train", "RMS threshold", "IsolationForest")


class Fold(NamedTuple):
    dataset: str
    training: list[Recording]
    healthy: list[Recording]
    damaged: list[Recording]


def split_into_clips(recordings: list[Recording]) -> list[Recording]:
    return [
        replace(recording, signal=recording.signal[start : start + length])
        for recording in recordings
        for length in [round(CLIP_SECONDS * recording.rate)]
        for start in range(0, len(recording.signal) - length + 1, length)
    ]


def iterate_condition_folds(name: str, source: str) -> Iterator[Fold]:
    """Hold out each load or speed in turn, or each file if there is only one (MFPT)."""
    recordings = [resample(recording, RATES[name]) for recording in datasets.load(name, (), source)]
    healthy = [recording for recording in recordings if recording.label.lower() == "normal"]
    damaged = [recording for recording in recordings if recording not in healthy]
    conditions = list(dict.fromkeys(recording.condition for recording in healthy))
    held_out = [
        [recording for recording in healthy if recording.condition == condition]
        for condition in conditions
    ]
    for test_recordings in (
        held_out if len(conditions) > 1 else [[recording] for recording in healthy]
    ):
        training = [recording for recording in healthy if recording not in test_recordings]
        yield Fold(
            datasets.describe(name, source),
            training,
            split_into_clips(test_recordings),
            split_into_clips(damaged),
        )


def iterate_lifetime_folds(source: str) -> Iterator[Fold]:
    """Train on the first 40% of a bearing's life. Test on the next 10%, and on the last 2%."""
    for bearing in datasets.DATASETS["femto"].conditions:
        life = datasets.load("femto", [bearing], source)
        train_stop, healthy_stop, damaged_start = (
            round(fraction * len(life)) for fraction in (0.4, 0.5, 0.98)
        )
        yield Fold(
            f"FEMTO {bearing}",
            life[:train_stop],
            life[train_stop:healthy_stop],
            life[damaged_start:],
        )


def fit_detectors(training: list[Recording]) -> Callable[[Recording], tuple[bool, ...]]:
    """Fit the three methods, and return a function that gives their alarms for a recording."""
    from sklearn.ensemble import IsolationForest

    with tempfile.TemporaryDirectory() as directory:
        data = {"healthy": [recording.signal for recording in training]}
        path = Path(directory, "model.keras")
        mdcnn_tf.train(data, path, rate=training[0].rate)
        model = mdcnn_tf.open_model(path)
        health_layer = mdcnn_tf.load_model(path).get_layer("health")

    def compute_measures(recording: Recording) -> np.ndarray:
        return np.asarray(health_layer(extract_windows(recording, model.card)))

    # The two baselines use our model's level margin and its measures.
    max_rms = max(recording.signal.std() for recording in training)
    forest = IsolationForest(contamination=0.01, random_state=0)
    forest.fit(np.concatenate([compute_measures(recording) for recording in training]))
    return lambda recording: (
        mdcnn_tf.predict(model, recording.signal, rate=recording.rate).label is None,
        bool(recording.signal.std() > 2 * max_rms),
        bool(np.median(forest.decision_function(compute_measures(recording))) < 0),
    )


def compute_results(options: Options) -> pd.DataFrame:
    source = options.source

    def load_folds(name: str) -> list[Fold]:
        return list(
            iterate_lifetime_folds(source)
            if name == "femto"
            else iterate_condition_folds(name, source)
        )

    if options.quick or source == datasets.SIMULATED:
        folds = [next(iterate_condition_folds("uestc", source))]
    else:
        folds_by_dataset = robustness.load_available_datasets([*RATES, "femto"], load_folds)
        folds = [fold for dataset_folds in folds_by_dataset.values() for fold in dataset_folds]
    rows = []
    for fold in folds:
        find_alarms = fit_detectors(fold.training)
        for state, test_recordings in (("healthy", fold.healthy), ("damaged", fold.damaged)):
            counts = np.sum([find_alarms(recording) for recording in test_recordings], axis=0)
            rows += [
                {"data": fold.dataset, "method": method, "state": state}
                | {"alarms": count, "recordings": len(test_recordings)}
                for method, count in zip(METHODS, counts, strict=True)
            ]
    totals = pd.DataFrame(rows).groupby(["data", "method", "state"], sort=False).sum()
    return totals.reset_index().assign(scale="quick" if options.quick else "full")


def write_report(results: pd.DataFrame, output: Output) -> None:
    def format_rate(row: pd.Series) -> str:
        return f"{row.alarms} of {row.recordings} ({row.alarms / row.recordings:.1%})"

    rows = [
        {"Rig": dataset, "Method": method}
        | {"Damage noticed": format_rate(group.iloc[1]), "False alarms": format_rate(group.iloc[0])}
        for (dataset, method), group in results.groupby(["data", "method"], sort=False)
    ]
    note = (
        f"Pieces of {CLIP_SECONDS} s, and on FEMTO snapshots of 0.1 s. Every damaged piece is "
        "tested against the model of each fold."
    )
    output.table(pd.DataFrame(rows), "Alarms from healthy recordings alone", results, note)


def trace_miniature() -> Trace:
    """Return each method's alarms for simulated damage of rising amplitude."""
    fold = next(iterate_condition_folds("uestc", datasets.SIMULATED))
    find_alarms = fit_detectors(fold.training)
    healthy = fold.healthy[0]
    mixtures = [
        replace(healthy, signal=healthy.signal + float(gain) * damaged.signal)
        for damaged in fold.damaged[:: len(fold.damaged) // 3]
        for gain in np.geomspace(0.1, 4, 24)
    ]
    return {"alarms": [float(alarm) for mixture in mixtures for alarm in find_alarms(mixture)]}


EXPERIMENT = Experiment(
    "beyond_monitoring",
    write_report,
    measure=compute_results,
    trains_on=("uestc", "cwru", "mfpt", "femto"),
    miniature=trace_miniature,
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
