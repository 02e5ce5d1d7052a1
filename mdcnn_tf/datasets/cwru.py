"""The Case Western Reserve University Bearing Data Center's 12 kHz recordings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mdcnn_tf.datasets.dataset import Dataset
from mdcnn_tf.datasets.download import OfficialFile, fetch_file, read_file_index
from mdcnn_tf.datasets.simulated import Fault, simulate_recording
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording, stack_channels
from mdcnn_tf.signals.resampling import resample

SAMPLE_RATE = 12_000
# The normal files are often read as 12 kHz, but the shaft harmonics in their spectra show 48 kHz.
NORMAL_SAMPLE_RATE = 48_000
CONDITIONS = ("0", "1", "2", "3")  # motor load in hp
# The accelerometers at the drive end, at the fan end and on the base. The normal files have no BA.
CHANNELS = ("DE", "FE", "BA")
LARGEST_FAULTS = ("IR28", "Ball28")  # their files have only DE
LABEL_PREFIXES = {"normal": "Normal", "inner": "IR", "ball": "Ball", "outer": "OR"}

# The numbers in the variable names of the 48 kHz drive-end fault files, which the papers do not
# use. The variables in 174.mat have the number 173.
RECORD_NUMBERS_AT_48_KHZ = {173, 217, 213, 214, 215} | {
    first_number + load
    for first_number in (109, 122, 135, 148, 161, 174, 189, 201, 226, 238, 250, 262)
    for load in range(4)
}
RATE_HINT = ". CWRU recorded at 48 kHz as well as at 12 kHz: see the page that the file came from"

Row = dict[str, str]  # of the file index, cwru.csv


def load(
    conditions: Sequence[str] = CONDITIONS,
    directory: Path | None = None,
    channels: Sequence[str] = ("DE",),
    excluded_labels: Sequence[str] = (),
) -> list[Recording]:
    """Load the papers' 12 classes: drive-end faults, with outer-race faults at 6 o'clock.

    Args:
        conditions: The motor loads to include.
        directory: A directory that contains the official files. By default, the cache.
        channels: The sensors to read, from `CHANNELS`.
        excluded_labels: The classes whose files are not read.

    Returns:
        One 12 kHz recording for each class and load.

    Raises:
        InputError: If a class lacks a channel, or a file is missing or corrupt and cannot be
            downloaded.
    """
    if "BA" in channels:
        raise InputError(
            "CWRU's normal files have no channel BA, so no data set with a healthy class has it. "
            "Use --channel DE,FE with the data set cwru-10."
        )
    if "FE" in channels and not set(LARGEST_FAULTS) <= set(excluded_labels):
        raise InputError(
            f"CWRU's 28 mil files ({', '.join(LARGEST_FAULTS)}) have only the drive-end channel "
            "DE, not FE. Use the ten-class data set cwru-10, which omits them."
        )
    return [
        stack_channels([_load_recording(row, sensor, label, directory) for sensor in channels])
        for row in select_paper_rows()
        if row["load"] in conditions and (label := get_paper_label(row)) not in excluded_labels
    ]


def load_bearings(
    conditions: Sequence[str] = CONDITIONS, directory: Path | None = None
) -> list[Recording]:
    """Load the bearings at both ends of the motor. The arguments are those of `load`.

    The label is the fault's location: normal, inner, outer or ball. Each recording comes from the
    sensor at its bearing's end of the motor.
    """
    return [
        replace(
            _load_recording(row, motor_end, row["location"], directory),
            group=_get_bearing_name(row, motor_end),
            channels=(),
        )
        for row in read_file_index("cwru")
        if row["load"] in conditions
        for motor_end in ([row["end"]] if row["end"] else ["DE", "FE"])
    ]


def load_other_faults(directory: Path | None = None) -> list[Recording]:
    """Load the files outside the papers' classes, from the drive-end sensor, labelled by part."""
    paper_rows = select_paper_rows()
    return [
        _load_recording(row, "DE", LABEL_PREFIXES[row["location"]], directory)
        for row in read_file_index("cwru")
        if row not in paper_rows
    ]


def select_paper_rows() -> list[Row]:
    """Return the rows of the 48 files that the papers use."""
    rows = read_file_index("cwru")
    return [row for row in rows if row["end"] != "FE" and row["position"] in ("", "6")]


def get_paper_label(row: Row) -> str:
    """Return the papers' name for a file's class, such as IR7."""
    return LABEL_PREFIXES[row["location"]] + row["mils"]


def find_row_by_checksum(sha256: str) -> Row | None:
    """Return the row of the official file with this checksum, or `None` if there is none."""
    return next((row for row in read_file_index("cwru") if row["sha256"] == sha256), None)


def describe_sample_rate(record_number: int, row: Row | None) -> list[str]:
    """Describe the sample rate of a CWRU variable in a user's file.

    Args:
        record_number: The number in the variable's name, such as 109 in X109_DE_time.
        row: The file's row in the file index, or `None` if it is not an official file.

    Returns:
        One line of metadata that states the sample rate, or no line if the rate is unknown.
    """
    if row and row["location"] == "normal":
        return ["CWRU's normal files: sample rate 48 kHz, often mistaken for 12 kHz"]
    if row:
        return [f"CWRU's official file {row['number']}: sample rate 12 kHz"]
    is_48_khz = record_number in RECORD_NUMBERS_AT_48_KHZ
    return [f"CWRU's record {record_number}: sample rate 48 kHz"] if is_48_khz else []


def _get_bearing_name(row: Row, motor_end: str) -> str:
    """Return a name such as DE-inner-7. We assume one bearing for all loads and positions."""
    return "-".join(filter(None, [motor_end, row["location"], row["mils"]]))


def _load_recording(row: Row, sensor: str, label: str, directory: Path | None) -> Recording:
    from scipy.io import loadmat

    file_name = f"{row['number']}.mat"
    urls = [f"https://engineering.case.edu/sites/default/files/{file_name}"]
    if row["end"] != "FE":
        urls.append(f"https://zenodo.org/records/10986655/files/{file_name}?download=1")
    path = fetch_file(OfficialFile("cwru", file_name, row["sha256"], tuple(urls)), directory)

    # The index names the variable, because 99.mat also contains the variables of file 98, and the
    # variables in files 3001 to 3008 do not have their file's number.
    variable_name = f"{row['variable']}_{sensor}_time"
    variables = loadmat(path, variable_names=[variable_name])
    if variable_name not in variables:
        raise InputError(f"{path}: has no variable {variable_name}")
    recording = Recording(
        signal=variables[variable_name].ravel().astype(np.float32),
        rate=NORMAL_SAMPLE_RATE if row["location"] == "normal" else SAMPLE_RATE,
        name=str(path),
        label=label,
        condition=row["load"],
        group=_get_bearing_name(row, "DE"),
        rpm=float(row["rpm"]),  # the nominal speed: some files state none, and 279's is wrong
        channels=(sensor,),
    )
    return resample(recording, SAMPLE_RATE)


def simulate(
    conditions: Sequence[str] = CONDITIONS, channels: Sequence[str] = ("DE",)
) -> list[Recording]:
    """Return simulated recordings with the classes and loads of `load`, and any of `CHANNELS`."""

    def simulate_sensor(row: Row, sensor: str) -> Recording:
        recording = _simulate_file(row, "DE", get_paper_label(row), CHANNELS.index(sensor))
        return replace(recording, channels=(sensor,))

    rows = [row for row in select_paper_rows() if row["load"] in conditions]
    return [stack_channels([simulate_sensor(row, sensor) for sensor in channels]) for row in rows]


def simulate_bearings(conditions: Sequence[str] = CONDITIONS) -> list[Recording]:
    """Return simulated recordings with the classes and loads that `load_bearings` returns."""
    rows = [row for row in read_file_index("cwru") if row["load"] in conditions]
    unique_rows = {(row["end"], get_paper_label(row), row["load"]): row for row in rows}
    return [
        _simulate_file(row, row["end"] or "DE", row["location"]) for row in unique_rows.values()
    ]


def _simulate_file(row: Row, motor_end: str, label: str, sensor_index: int = 0) -> Recording:
    fault = Fault(row["location"], float(row["mils"] or 0) / 7, _get_bearing_name(row, motor_end))
    bearing_type = "6203" if motor_end == "FE" else "6205"
    rpm = float(row["rpm"])
    return simulate_recording(
        fault, bearing_type, label, row["load"], rpm, SAMPLE_RATE, sensor_index
    )


PAPER_DATASET = Dataset(
    "CWRU", SAMPLE_RATE, CONDITIONS, load, simulate, channels=("DE", "FE"), extra_channels=("BA",)
)
DATASETS = {
    "cwru": PAPER_DATASET,
    "cwru-10": PAPER_DATASET._replace(
        title="10-class CWRU",
        load=partial(load, excluded_labels=LARGEST_FAULTS),
        excluded_labels=LARGEST_FAULTS,
    ),
    "cwru-bearings": Dataset(
        "all-bearing CWRU", SAMPLE_RATE, CONDITIONS, load_bearings, simulate_bearings
    ),
}
