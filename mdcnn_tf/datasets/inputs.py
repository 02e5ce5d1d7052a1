"""What users may pass as data: a data set's name, a directory, a manifest, files or arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mdcnn_tf import datasets
from mdcnn_tf.datasets.alignment import align_channels
from mdcnn_tf.datasets.own import load_labelled
from mdcnn_tf.datasets.readers import as_channels, as_stacked, read_channels, read_stacked
from mdcnn_tf.datasets.readers.selection import Channels
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

Signal = str | PathLike | np.ndarray
LabeledData = str | PathLike | Mapping[str, Signal | Sequence[Signal]]


def load_recording(
    signal: Signal,
    rate: float | None,
    channel: Channels,
    name: str = "array",
    encoding: str | None = None,
    expected_channels: Sequence[str] = (),
) -> Recording:
    """Load one or more channels of a file or an array as a single Recording.

    Args:
        signal: A path, a vector of samples, or an array of shape (samples, channels).
        rate: The sample rate in Hz. Required unless a file states it.
        channel: A name, a number, a list of them, a string such as "2,3", or "all". By default,
            `expected_channels`; without them, a file's only channel or all channels of an array.
        name: An array's name in messages.
        encoding: The encoding of a text file.
        expected_channels: A model's channels. They are found by name, or else by position.

    Returns:
        The Recording.

    Raises:
        InputError: If the input is unreadable, invalid or ambiguous, or lacks a channel.
    """
    if isinstance(signal, str | PathLike):
        return read_stacked(Path(signal), rate, channel, encoding, expected_channels)
    return as_stacked(signal, rate, channel, name, expected_channels)


def load_channels(
    signal: Signal, rate: float | None, channel: Channels, encoding: str | None = None
) -> list[Recording]:
    """Load one or more channels of a file or an array, which may differ in length or rate.

    Args:
        signal: A path, a vector, or a matrix whose longer axis is time.
        rate: The sample rate in Hz. Required unless a file states it.
        channel: A name, a number, a list of them, a string such as "2,3", or "all".
        encoding: The encoding of a text file.

    Returns:
        A Recording for each selected channel.

    Raises:
        InputError: If the input is unreadable, invalid or ambiguous.
    """
    if isinstance(signal, str | PathLike):
        return read_channels(Path(signal), rate, channel, encoding)
    return as_channels(signal, rate, channel)


def load_labeled_recordings(
    data: LabeledData,
    rate: float | None,
    channel: Channels,
    encoding: str | None = None,
    expected_channels: Sequence[str] = (),
) -> tuple[list[Recording], str]:
    """Load labelled recordings.

    Args:
        data: A directory, a manifest, a data set's name such as "cwru" or "cwru:0,1", or a mapping
            from each label to its files or arrays.
        rate: The sample rate in Hz, for inputs that do not state it.
        channel: The channels of each recording, as for `load_recording`.
        encoding: The encoding of text files.
        expected_channels: As for `load_recording`.

    Returns:
        The recordings, which all have the same `channels`, and their title for reports.

    Raises:
        InputError: If an input is invalid, or `rate` is given for a named data set.
    """
    if isinstance(data, Mapping):
        sources = [
            (signal, f"{label}[{index}]", str(label))
            for label, signals in data.items()
            for index, signal in enumerate(_list_signals(signals))
        ]
        if not sources:
            raise InputError("data: holds no recordings")

        def load_source(index: int, expected: Sequence[str] = expected_channels) -> Recording:
            signal, name, label = sources[index]
            recording = load_recording(signal, rate, channel, name, encoding, expected)
            return replace(recording, label=label)

        recordings = [load_source(index) for index in range(len(sources))]
        return align_channels(recordings, load_source), "own recordings"
    name, _, condition_list = str(data).lower().partition(":")
    # "cwru" means the data set. To read a directory of that name, write "./cwru".
    if not (isinstance(data, str) and name in (*datasets.DATASETS, datasets.SIMULATED)):
        recordings = load_labelled(Path(data), rate, channel, encoding, expected_channels)
        return recordings, Path(data).resolve().name
    if rate is not None:
        raise InputError(f"{data}: a named data set has its own rate")
    name, source = ("cwru", name) if name == datasets.SIMULATED else (name, datasets.OFFICIAL)
    canonical = {condition.lower(): condition for condition in datasets.DATASETS[name].conditions}
    requested = dict.fromkeys(condition_list.replace(",", " ").split())
    conditions = [canonical.get(condition, condition) for condition in requested]
    title = datasets.describe(name, source) + (f" at {', '.join(conditions)}" if conditions else "")
    return datasets.load(name, conditions, source, channel, expected_channels), title


def _list_signals(signals: Any) -> Sequence[Signal]:
    """Return one label's inputs. Iterating over a data frame would give its column names."""
    return [signals] if isinstance(signals, Signal) or hasattr(signals, "columns") else signals
