"""What `mdcnn predict` returns for valid, defective, changing and unknown recordings."""

import string
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import mdcnn_tf
from mdcnn_tf import backend, datasets
from mdcnn_tf.datasets import cwru
from mdcnn_tf.diagnosis.saved_model import SavedModel
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.experiments.traces import Trace
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample
from mdcnn_tf.training import recipes

# The classes that are excluded from training together, to simulate an unknown fault.
UNSEEN_CLASSES = {"uestc": ("normal", "ball", "inner", "outer"), "cwru": ("Ball", "IR", "OR")}
NO_LABEL = "no label"
OTHER_FILES = "A fault outside the 12 classes (right label: its part)"

Case = tuple[str, np.ndarray, str]  # a description, a signal and the expected label


def train_default_model(recordings: list[Recording], quick: bool) -> SavedModel:
    """Train and open the model that `mdcnn train` makes by default."""
    data: dict[str, list[np.ndarray]] = {}
    for recording in recordings:
        data.setdefault(recording.label, []).append(recording.signal)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model.keras")
        window = 512 if quick else None
        mdcnn_tf.train(data, path, rate=recordings[0].rate, window=window, epochs=quick or None)
        return mdcnn_tf.open_model(path)


def iterate_cases(
    recording: Recording, healthy: np.ndarray, rng: np.random.Generator
) -> Iterator[Case]:
    """Yield the recording unchanged, with harmless perturbations, and with defects."""
    signal = recording.signal
    label = recording.label
    std = signal.std()
    yield "Good", signal, label
    yield "Good, one second only", signal[: int(recording.rate)], label
    yield "Good, in noise at -4 dB", add_noise(signal, -4, rng), label
    yield "Good, at a gain of 1e-9", 1e-9 * signal, label
    yield "Good, 0.2% of samples clipped", signal.clip(*np.quantile(signal, [0.001, 0.999])), label
    yield "Clipped at a third of its RMS", signal.clip(-std / 3, std / 3), NO_LABEL
    yield "A tenth zero-filled", signal * (np.arange(len(signal)) % 5000 >= 500), NO_LABEL
    noise = rng.standard_normal(len(signal))
    phase = 2 * np.pi * rng.choice([50, 60]) * np.arange(len(signal)) / recording.rate
    yield "Hiss", 1e-3 * noise, NO_LABEL
    yield "Mains hum", np.sin(phase) + 0.3 * np.sin(3 * phase) + 0.1 * noise, NO_LABEL
    yield "Last-bit noise", noise.round().clip(-1, 1) / 2**15, NO_LABEL
    for fraction in (0.1, 0.4) if label.lower() != "normal" else ():
        faulty_count = round(fraction * len(healthy))
        yield (
            f"Healthy, then faulty for {fraction:.0%}",
            np.r_[healthy[:-faulty_count], signal[:faulty_count]],
            NO_LABEL,
        )


def iterate_model_cases(name: str, options: Options) -> Iterator[tuple[SavedModel, Case]]:
    recordings = datasets.load(name, (), options.source)
    other_recordings = datasets.load("cwru" if name == "uestc" else "uestc", (), options.source)
    rng = np.random.default_rng(options.seed)
    for condition in datasets.DATASETS[name].conditions[: 1 if options.quick else None]:
        model = train_default_model(
            [recording for recording in recordings if recording.condition != condition],
            options.quick,
        )
        test_recordings = [
            recording for recording in recordings if recording.condition == condition
        ]
        healthy = next(
            recording.signal for recording in test_recordings if recording.label.lower() == "normal"
        )
        yield from (
            (model, case)
            for recording in test_recordings
            for case in iterate_cases(recording, healthy, rng)
        )
    for recording in other_recordings[:: 8 if options.quick else 1]:
        yield model, ("Another rig", resample(recording, model.card.rate).signal, NO_LABEL)
    for prefix in () if options.quick else UNSEEN_CLASSES[name]:
        model = train_default_model(
            [recording for recording in recordings if not recording.label.startswith(prefix)], False
        )
        for recording in recordings:
            if recording.label.startswith(prefix):
                yield model, ("A kind of class left out of training", recording.signal, NO_LABEL)
    if name == "cwru" and options.source != datasets.SIMULATED:
        model = train_default_model(recordings, options.quick)
        yield from ((model, case) for case in load_other_cwru_cases(options.source))


def load_other_cwru_cases(source: str) -> Iterator[Case]:
    """Yield the fan-end faults and the other outer-race positions, from the drive-end sensor."""
    directory = None if source == datasets.OFFICIAL else Path(source)
    for recording in cwru.load_other_faults(directory):
        yield OTHER_FILES, recording.signal, recording.label


def compute_results(options: Options) -> pd.DataFrame:
    rows = []
    for name in list(UNSEEN_CLASSES)[: 1 if options.quick else None]:
        for model, (case, signal, expected) in iterate_model_cases(name, options):
            label = mdcnn_tf.predict(model, signal, rate=model.card.rate).label or NO_LABEL
            if case == OTHER_FILES:
                label = label.rstrip(string.digits)  # IR14 names the part IR
            data = datasets.describe(name, options.source)
            rows.append({"data": data, "case": case, "right": expected, "answer": label})
    counts = pd.DataFrame(rows).value_counts(sort=False).reset_index(name="recordings")
    return counts.assign(
        device=backend.get_device_name(), scale="quick" if options.quick else "full"
    )


def write_report(results: pd.DataFrame, output: Output) -> None:
    rows = []
    for (data, case), group in results.groupby(["data", "case"], sort=False):
        is_wrong = (group.answer != group.right) & (group.answer != NO_LABEL)
        counts = {
            "Recordings": group.recordings,
            "Right label": group.recordings[
                (group.answer == group.right) & (group.answer != NO_LABEL)
            ],
            "No label": group.recordings[group.answer == NO_LABEL],
            "Wrong label": group.recordings[is_wrong],
            "Wrongly healthy": group.recordings[is_wrong & (group.answer.str.lower() == "normal")],
        }
        rows.append(
            {"Rig": data, "Case": case}
            | {name: str(column.sum()) for name, column in counts.items()}
        )
    note = (
        "The default model, one seed, tested at each load or speed after training at the others. "
        "A good recording should get the right label, and any other none."
    )
    output.table(
        pd.DataFrame(rows), "What predict answers", results.assign(model="robust", run=1), note
    )


class FixedAnswerModel:
    """Replaces a model's probabilities, so that the checks on a label see confident answers."""

    def __init__(self, model: SavedModel, class_index: int, confidence: float) -> None:
        self.model = model
        self.card = model.card
        class_count = len(self.card.classes)
        self.probabilities = np.full(class_count, (1 - confidence) / (class_count - 1))
        self.probabilities[class_index] = confidence

    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.tile(self.probabilities, (len(windows), 1)), self.model(windows)[1]


def trace_miniature() -> Trace:
    """Return the diagnoses of every case by a model of a few steps, on simulated recordings."""
    recordings = datasets.load("uestc", ("800", "1000"), datasets.SIMULATED)
    recordings = [replace(recording, signal=recording.signal[:60_000]) for recording in recordings]
    # Rounding errors grow with every step, so the full recipe has no reproducible trace.
    with patch.object(recipes, "ROBUST", replace(recipes.ROBUST, steps=20)):
        model = train_default_model(
            [recording for recording in recordings if recording.condition == "800"], quick=True
        )
    healthy = next(recording.signal for recording in recordings if recording.label == "normal")
    rng = np.random.default_rng(0)
    diagnoses = [
        mdcnn_tf.predict(model, signal, rate=model.card.rate)
        for recording in recordings
        for _, signal, _ in iterate_cases(recording, healthy, rng)
    ]
    diagnoses += [
        mdcnn_tf.predict(FixedAnswerModel(model, index, confidence), signal, rate=model.card.rate)
        for recording in recordings[-4:]
        for signal in (recording.signal, add_noise(recording.signal, -4, rng))
        for index in range(len(model.card.classes))
        for confidence in (0.55, 0.7, 0.95)
    ]
    return {
        name: [round(float(getattr(diagnosis, name) or 0), 6) for diagnosis in diagnoses]
        for name in ("confidence", "distance", "familiar")
    } | {"labeled": [float(diagnosis.label is not None) for diagnosis in diagnoses]}


EXPERIMENT = Experiment(
    "beyond_screening",
    write_report,
    measure=compute_results,
    trains_on=tuple(UNSEEN_CLASSES),
    miniature=trace_miniature,
)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
