"""The UESTC bearing data set (Liu et al., doi:10.1109/JSEN.2025.3635217): one rig, four speeds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mdcnn_tf.datasets.dataset import Dataset
from mdcnn_tf.datasets.download import OfficialFile, fetch_file, read_file_index
from mdcnn_tf.datasets.simulated import Fault, simulate_recording
from mdcnn_tf.signals.recording import Recording

SAMPLE_RATE = 20_000
CONDITIONS = ("800", "1000", "1200", "1400")  # rpm
LABELS = {"N": "normal", "B": "ball", "I": "inner", "O": "outer"}
BASE_URL = (
    "https://raw.githubusercontent.com/ChangLiu2024/UESTC-Bearing-Dataset/"
    "782c6ddddcd63e0ef97019dbfeec9887e36bca1e/Data"
)


def load(conditions: Sequence[str] = CONDITIONS, directory: Path | None = None) -> list[Recording]:
    """Load two recordings of each class at each speed.

    Args:
        conditions: The speeds to include.
        directory: A directory that contains the official files. By default, the cache.

    Raises:
        InputError: If a file is missing or corrupt, and cannot be downloaded.
    """
    from scipy.io import loadmat

    recordings = []
    for row in read_file_index("uestc"):
        group = row["file"].split("/")[0]  # a directory's files are segments of one recording
        label_code, rpm = group.split("_")
        if rpm in conditions:
            file = OfficialFile("uestc", row["file"], row["sha256"], (f"{BASE_URL}/{row['file']}",))
            path = fetch_file(file, directory)
            signal = loadmat(path)["Data"].ravel().astype(np.float32)
            recordings.append(
                Recording(
                    signal, SAMPLE_RATE, str(path), LABELS[label_code], rpm, group, float(rpm)
                )
            )
    return recordings


def simulate(conditions: Sequence[str] = CONDITIONS) -> list[Recording]:
    """Return one simulated recording for each class at each of these speeds."""
    return [
        simulate_recording(Fault(label, 2, label), "6205", label, rpm, float(rpm), SAMPLE_RATE)
        for label in LABELS.values()
        for rpm in conditions
    ]


DATASETS = {"uestc": Dataset("UESTC", SAMPLE_RATE, CONDITIONS, load, simulate)}
