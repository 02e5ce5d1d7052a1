"""FEMTO's run-to-failure recordings (PRONOSTIA; Nectoux et al., IEEE PHM 2012).

The files are not downloaded: the user puts them in a directory.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdcnn_tf.datasets.dataset import Dataset
from mdcnn_tf.datasets.download import get_local_directory, list_files
from mdcnn_tf.datasets.readers import read_stacked
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

SAMPLE_RATE = 25_600
RPM = {"Bearing1_1": 1800.0, "Bearing2_1": 1650.0, "Bearing3_1": 1500.0}
CONDITIONS = tuple(RPM)
COLUMNS = {"horizontal": 5, "vertical": 6}  # after the hour, minute, second and microsecond
LABEL = "unknown"  # the data set does not state which part failed, or when


def load(
    conditions: Sequence[str] = CONDITIONS,
    directory: Path | None = None,
    channels: Sequence[str] = ("horizontal",),
) -> list[Recording]:
    """Load the short recordings, in chronological order.

    Args:
        conditions: The bearings to include.
        directory: A directory that contains the official files. By default, the cache.
        channels: The sensors to read, from `COLUMNS`.

    Raises:
        InputError: If a bearing has no files.
    """
    directory = directory or get_local_directory("femto")
    all_paths = [path for path in list_files(directory) if path.match("acc_*.csv")]
    recordings = []
    for bearing in conditions:
        paths = {path.name: path for path in all_paths if path.parent.name == bearing}
        if not paths:
            raise InputError(f"{directory}: has no femto files such as {bearing}/acc_00001.csv")
        for name in sorted(paths):
            recording = read_stacked(paths[name], SAMPLE_RATE, [COLUMNS[key] for key in channels])
            recording = replace(recording, channels=tuple(channels))
            recordings.append(
                replace(recording, label=LABEL, condition=bearing, group=bearing, rpm=RPM[bearing])
            )
    return recordings


DATASETS = {"femto": Dataset("FEMTO", SAMPLE_RATE, CONDITIONS, load, channels=tuple(COLUMNS))}
