"""Paderborn University's KAt bearing data (Lessmeier et al. 2016, CC BY-NC 4.0).

The layout of the files and their checksums come from other sources. This loader has been run on
files written in that layout, but never on the official archives.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mdcnn_tf.datasets.archives import extract_files, import_libarchive
from mdcnn_tf.datasets.dataset import Dataset
from mdcnn_tf.datasets.download import (
    OfficialFile,
    fetch_file,
    get_cache_directory,
    list_files,
    read_file_index,
)
from mdcnn_tf.datasets.readers import read_recording
from mdcnn_tf.datasets.simulated import Fault, simulate_recording
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

SAMPLE_RATE = 64_000
# Speed in hundreds of rpm, torque in tenths of a newton metre, radial force in hundreds of newtons.
CONDITIONS = ("N15_M07_F10", "N09_M07_F10", "N15_M01_F10", "N15_M07_F04")
RPM = {condition: 100.0 * int(condition[1:3]) for condition in CONDITIONS}
# The MLKDCE-PBiLSTM paper's Table 3 has 13 classes, but its Table 2 lists 14 bearings. We exclude
# KI04, whose damage Table 2 describes exactly as it does KI14's, so that every type of damage
# remains, and so does the one healthy bearing.
CLASSES = (
    "K001",
    *("KA04", "KA15", "KA16", "KA22", "KA30"),
    *("KB23", "KB27"),
    *("KI14", "KI16", "KI17", "KI18", "KI21"),
)
REPEAT_COUNT = 20  # recordings of each bearing in each condition
CHANNEL = "vibration_1"
MAX_FILE_BYTES = 64 << 20  # four seconds of all seven channels would be 14 MB even at 64 kHz


def load(conditions: Sequence[str] = CONDITIONS, directory: Path | None = None) -> list[Recording]:
    """Load the recordings, without duplicates. Each bearing is a separate class.

    Args:
        conditions: The operating conditions to include.
        directory: A directory that contains the .mat files or the archives. By default, the cache.

    Raises:
        InputError: If a bearing has no recording at a condition, or a file is corrupt.
    """
    # By checksum: some official files are copies of others, and would leak into a test set.
    recordings: dict[str, Recording] = {}
    for bearing in CLASSES:
        bearing_paths = _fetch_bearing_files(bearing, directory)
        for condition in conditions:
            file_names = list_file_names(bearing, [condition])
            paths = [path for name in file_names for path in bearing_paths if path.name == name]
            if not paths:
                raise InputError(
                    f"{bearing_paths[0].parent}: bearing {bearing} has no recording at "
                    f"{condition}, such as {file_names[0]}"
                )
            for path in paths:
                recording = _read_file(path, bearing, condition)
                recordings.setdefault(recording.checksum, recording)
    return list(recordings.values())


def download_archives() -> Path:
    """Download (2.2 GB) and extract the archives that are not cached. Return their directory."""
    for bearing in CLASSES:
        _fetch_bearing_files(bearing)
    return get_cache_directory("paderborn")


def list_file_names(bearing: str, conditions: Sequence[str] = CONDITIONS) -> list[str]:
    """Return the names of the official .mat files of a bearing at these conditions."""
    return [
        f"{condition}_{bearing}_{repeat}.mat"
        for condition in conditions
        for repeat in range(1, REPEAT_COUNT + 1)
    ]


def get_archive(bearing: str) -> OfficialFile:
    """Return the name, checksum and URLs of a bearing's archive."""
    name = f"{bearing}.rar"
    checksums = {row["bearing"]: row["sha256"] for row in read_file_index("paderborn")}
    urls = (
        f"https://groups.uni-paderborn.de/kat/BearingDataCenter/{name}",
        f"https://zenodo.org/records/15845309/files/{name}?download=1",
    )
    return OfficialFile("paderborn", name, checksums[bearing], urls)


def _fetch_bearing_files(bearing: str, directory: Path | None = None) -> list[Path]:
    """Return a bearing's .mat files. An archive is extracted into the cache, not `directory`."""
    file_names = set(list_file_names(bearing))
    archive = get_archive(bearing)
    if directory is not None:
        all_paths = list_files(directory)
        if paths := [path for path in all_paths if path.name in file_names]:
            return paths
        if not any(path.name.lower() == archive.name.lower() for path in all_paths):
            raise InputError(
                f"{directory}: none of its subdirectories contains {archive.name} "
                f"or that bearing's files, such as {min(file_names)}"
            )
    output_directory = get_cache_directory("paderborn") / bearing
    if not output_directory.is_dir():
        import_libarchive()  # report a missing library before the long download
        archive_path = fetch_file(archive, directory)
        logging.getLogger(__name__).info("extracting %s", archive_path)
        extract_files(archive_path, file_names, output_directory, MAX_FILE_BYTES)
    if paths := [path for path in list_files(output_directory) if path.name in file_names]:
        return paths
    raise InputError(f"{output_directory}: has no recordings. Delete it to extract them again.")


def _read_file(path: Path, bearing: str, condition: str) -> Recording:
    try:
        recording = read_recording(path, SAMPLE_RATE, CHANNEL)
    except InputError as error:
        raise InputError(f"{error}. Replace it, or delete it to continue without it.") from error
    return replace(recording, label=bearing, condition=condition, group=bearing, rpm=RPM[condition])


def simulate(conditions: Sequence[str] = CONDITIONS) -> list[Recording]:
    """Return one simulated recording for each bearing at each of these conditions."""
    locations = {"K0": "normal", "KA": "outer", "KI": "inner", "KB": "inner"}
    return [
        simulate_recording(
            Fault(locations[bearing[:2]], 1 + index % 3, bearing),
            "6203-paderborn",
            bearing,
            condition,
            RPM[condition],
            SAMPLE_RATE,
        )
        for index, bearing in enumerate(CLASSES)
        for condition in conditions
    ]


DATASETS = {
    "paderborn": Dataset(
        "Paderborn",
        SAMPLE_RATE,
        CONDITIONS,
        load,
        simulate,
        download=download_archives,
        healthy_labels=("K001",),
    )
}
