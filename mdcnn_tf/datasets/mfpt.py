"""The test rig of the Society for Machinery Failure Prevention Technology (CC BY-NC-SA 4.0).

Eric Bechhoefer prepared the data. The files are not downloaded: the user puts them in a directory.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdcnn_tf.datasets.dataset import Dataset
from mdcnn_tf.datasets.download import find_copies, get_local_directory
from mdcnn_tf.datasets.readers import read_recording
from mdcnn_tf.signals.recording import Recording

SAMPLE_RATE = 48_828  # the six files at 270 lb have twice this rate
RPM = 1500.0
FILES = {  # each file's label, and its load in pounds
    **{f"baseline_{n}.mat": ("normal", "270") for n in (1, 2, 3)},
    **{f"OuterRaceFault_{n}.mat": ("outer", "270") for n in (1, 2, 3)},
    **{f"OuterRaceFault_vload_{n + 1}.mat": ("outer", str(50 * n or 25)) for n in range(7)},
    **{f"InnerRaceFault_vload_{n + 1}.mat": ("inner", str(50 * n)) for n in range(7)},
}
CONDITIONS = tuple(sorted({pounds for _, pounds in FILES.values()}, key=int))


def load(conditions: Sequence[str] = CONDITIONS, directory: Path | None = None) -> list[Recording]:
    """Load the recordings, each at its own sample rate. Those of one class form one group.

    Args:
        conditions: The loads to include.
        directory: A directory that contains the official files. By default, the cache.

    Raises:
        InputError: If a file is missing.
    """
    directory = directory or get_local_directory("mfpt")
    recordings = []
    for file_name, (label, pounds) in FILES.items():
        if pounds in conditions:
            recording = read_recording(find_copies(directory, "mfpt", file_name)[-1])
            recordings.append(
                replace(recording, label=label, condition=pounds, group=label, rpm=RPM)
            )
    return recordings


DATASETS = {"mfpt": Dataset("MFPT", SAMPLE_RATE, CONDITIONS, load)}
