"""The registry of named data sets, which load from their official files or from the simulator.

To add a data set, write a module in this package that defines `DATASETS`, as uestc.py does.
"""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from mdcnn_tf.datasets.dataset import Dataset
from mdcnn_tf.datasets.readers.selection import Channels, list_selectors
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

OFFICIAL = "official"
SIMULATED = "simulated"
DATASETS: dict[str, Dataset] = {}
for module in iter_modules(__path__, f"{__name__}."):
    DATASETS |= getattr(import_module(module.name), "DATASETS", {})


def get_dataset(name: str) -> Dataset:
    """Return the data set `name`, or raise an `InputError` that lists the registered names."""
    if name not in DATASETS:
        raise InputError(f"{name}: no such data set. Expected one of {', '.join(DATASETS)}.")
    return DATASETS[name]


def load(
    name: str,
    conditions: Sequence[str] = (),
    source: str = OFFICIAL,
    channel: Channels = None,
    expected_channels: Sequence[str] = (),
) -> list[Recording]:
    """Load the recordings of a data set.

    Args:
        name: A key of `DATASETS`, such as "cwru".
        conditions: The loads or speeds to include. By default, all of them.
        source: "official" for the files in the cache, "simulated" for the simulator, or the path
            of a directory that contains the official files.
        channel: The sensors, such as "FE", "DE,FE", [1, 2] or "all". By default, the first.
        expected_channels: A model's channels, which are then the default and set the order.

    Returns:
        The labelled recordings.

    Raises:
        InputError: If `name`, a condition or a channel is unknown, or a file is missing or corrupt.
    """
    dataset = get_dataset(name)
    for condition in conditions:
        if condition not in dataset.conditions:
            expected = ", ".join(dataset.conditions)
            raise InputError(f"{name}: no condition {condition!r}. Expected one of {expected}.")
    conditions = conditions or dataset.conditions
    channels = _select_sensors(name, channel, expected_channels)
    keywords = {"channels": channels} if channels else {}
    if source != SIMULATED:
        directory = None if source == OFFICIAL else Path(source)
        recordings = dataset.load(conditions, directory, **keywords)
    elif dataset.simulate:
        recordings = dataset.simulate(conditions, **keywords)
    else:
        raise InputError(f"{name}: the simulator does not support this data set")
    return [recording for recording in recordings if recording.label not in dataset.excluded_labels]


def _select_sensors(name: str, channel: Channels, expected: Sequence[str]) -> list[str]:
    """Return the names of the selected sensors of a data set, or [] for its default."""
    dataset = DATASETS[name]
    sensors = (*dataset.channels, *dataset.extra_channels)
    sensor_by_key = {
        key: sensor
        for number, sensor in enumerate(sensors, 1)
        for key in (sensor.casefold(), str(number))
    }
    selectors = ",".join(list_selectors(channel)).replace(",", " ").split()
    is_all = [selector.casefold() for selector in selectors] == ["all"]
    expected_sensors = [sensor_by_key.get(sensor.casefold()) for sensor in expected]
    if is_all or not selectors:
        # A model with one channel applies to any sensor.
        is_required = len(expected) > 1 or any(expected_sensors)
        selectors = list(expected if is_required else dataset.channels if is_all else ())
    for selector in selectors:
        if selector.casefold() not in sensor_by_key:
            choices = f"Choose with --channel from {', '.join(sensors)}"
            hint = choices if sensors else "It has only one channel, which needs no --channel"
            raise InputError(f"{name}: has no channel {selector!r}. {hint}.")
    selected = [sensor_by_key[selector.casefold()] for selector in selectors]
    if len(set(selected)) < len(selected):
        raise InputError(f"{name}: a channel is selected more than once in {', '.join(selected)}")
    if expected and len(expected) != max(len(selected), 1):
        raise InputError(
            f"{name}: expected the channels {', '.join(expected)}; received {', '.join(selected)}"
        )
    if set(selected) == set(expected_sensors):
        selected.sort(key=expected_sensors.index)
    return selected


def download_dataset(name: str) -> Path:
    """Download the files of the data set `name` into the cache, and return their directory."""
    if download_files := get_dataset(name).download:
        return download_files()
    return Path(os.path.commonpath([Path(recording.name).parent for recording in load(name)]))


def describe(name: str, source: str) -> str:
    """Return the title that tables and figures show for the data set `name` from `source`."""
    title = DATASETS[name].title
    return f"simulated ({title}-like)" if source == SIMULATED else title
