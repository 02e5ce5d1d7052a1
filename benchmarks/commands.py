"""Times `mdcnn` commands on simulated files of several formats. Prints seconds and memory."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import nptdms
import numpy as np
import pandas as pd
import scipy.io
import soundfile
from stopwatch import measure_process

from mdcnn_tf.datasets.simulated import Fault, simulate
from mdcnn_tf.signals.bearing import BEARINGS

EXECUTABLE = str(Path(sys.executable).with_name("mdcnn"))
RATE = 12_000
LOCATIONS = ("inner", "outer", "ball")
FORMATS = ("wav", "npy", "mat", "tdms", "csv", "xlsx")

Jobs = Iterator[tuple[str, str]]  # a description, and its command line


def write_recording(
    path: Path, seconds: int, rate: int = RATE, label: int = 0, seed: int = 0
) -> Path:
    fault = Fault(LOCATIONS[label % len(LOCATIONS)], 2, str(label))
    signal = simulate(fault, BEARINGS["6205"], 1800, rate, seconds, seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".wav":
        soundfile.write(path, signal, rate, "FLOAT")
    elif path.suffix == ".npy":
        np.save(path, signal)
    elif path.suffix == ".mat":
        scipy.io.savemat(path, {"signal": signal})
    elif path.suffix == ".tdms":
        with nptdms.TdmsWriter(path) as writer:
            writer.write_segment([nptdms.ChannelObject("rig", "signal", signal)])
    else:
        table = pd.DataFrame({"time": np.arange(len(signal)) / rate, "signal": signal})
        (table.to_csv if path.suffix == ".csv" else table.to_excel)(path, index=False)
    return path


def write_dataset(
    name: str, class_count: int, file_count: int, rate: int = RATE, first_seed: int = 0
) -> str:
    for label, seed in np.ndindex(class_count, file_count):
        write_recording(Path(name, str(label), f"{seed}.wav"), 10, rate, label, first_seed + seed)
    return name


def generate_training_jobs() -> Jobs:
    training_data = write_dataset("training", class_count=4, file_count=3)
    yield "train", f"train {training_data} --out robust.keras"
    for index, (description, arguments) in enumerate(
        [
            (", 51.2 kHz", write_dataset("high-rate", class_count=4, file_count=3, rate=51_200)),
            (", MDCNN", f"{training_data} --model mdcnn"),
        ]
    ):
        yield f"train, one epoch{description}", f"train {arguments} --epochs 1 --out {index}.keras"
    yield "export MDCNN", f"export {index}.keras --out mdcnn.tflite"
    yield "export", "export robust.keras --out robust.tflite"


def generate_diagnosis_jobs() -> Jobs:
    test_data = write_dataset("test", class_count=4, file_count=30, first_seed=100)
    yield "evaluate, 120 files", f"evaluate robust.tflite {test_data}"
    for suffix in FORMATS:
        path = write_recording(Path(f"short.{suffix}"), 10)
        yield f"predict, 10 s {suffix}", f"predict robust.tflite {path} --rate {RATE}"
    high_rate_path = write_recording(Path("high-rate.wav"), 10, rate=51_200)
    yield "predict, 10 s wav at 51.2 kHz", f"predict robust.tflite {high_rate_path}"
    csv_path = write_recording(Path("long.csv"), 100)
    yield "predict, 100 s csv", f"predict robust.tflite {csv_path}"
    hour_path = write_recording(Path("hour.wav"), 3600)
    for model in ("robust.tflite", "mdcnn.tflite", "robust.keras"):
        yield f"predict, 1 h wav, {model}", f"predict {model} {hour_path}"
    for description, path in (("10 s", Path("short.wav")), ("1 h", hour_path)):
        yield f"envelope, {description} wav", f"envelope {path} --rpm 1800 --bearing 6205"
    yield "check", "check"
    yield "models", "models"
    yield "--help", "--help"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        jobs = chain(generate_training_jobs(), generate_diagnosis_jobs())
        costs = {
            description: measure_process(EXECUTABLE, *command.split())
            for description, command in jobs
        }
    print(json.dumps(costs))
