"""Reading a file or an array as a Recording, and validating its samples and its sample rate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from mdcnn_tf.datasets.readers import binary, limits, rates, selection, timestamps, workbook
from mdcnn_tf.datasets.readers.arrays import convert_variables
from mdcnn_tf.datasets.readers.arrow import read_parquet
from mdcnn_tf.datasets.readers.columns import Column, find_time_column
from mdcnn_tf.datasets.readers.matlab import read_mat
from mdcnn_tf.datasets.readers.selection import Channels
from mdcnn_tf.datasets.readers.text import read_text
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording, stack_channels

Reader = Callable[[BinaryIO], list[Column]]


def _read_zip(stream: BinaryIO) -> list[Column]:
    if all(name.endswith(".npy") for name in limits.list_zip_members(stream)):
        return convert_variables(dict(np.load(stream, allow_pickle=False)))
    return workbook.read_workbook(stream)


FORMATS: list[tuple[Reader, str, tuple[bytes, ...]]] = [  # reader, extensions, magic bytes
    (binary.read_audio, ".wav .flac", (b"RIFF", b"RF64", b"fLaC")),
    (binary.read_npy, ".npy", (b"\x93NUMPY",)),
    (read_mat, ".mat", (b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")),
    (binary.read_hdf5, ".h5 .hdf5", (b"\x89HDF",)),
    (binary.read_tdms, ".tdms", (b"TDSm",)),
    (binary.read_uff, ".uff .unv", (b"    -1\n    58", b"    -1\r\n    58")),
    (read_parquet, ".parquet", (b"PAR1",)),
    (_read_zip, ".xlsx .npz", workbook.MAGIC_BYTES[:1]),
    # No extension, because many .xls files are text.
    (workbook.read_workbook, "", workbook.MAGIC_BYTES[1:]),
]


def read_channels(
    path: Path, rate: float | None = None, channel: Channels = None, encoding: str | None = None
) -> list[Recording]:
    """Read one or more channels of a file.

    Args:
        path: A file in one of the formats of docs/file-formats.md.
        rate: The sample rate in Hz. Required if the file does not state it.
        channel: A name, a number counted from 1, a list of them, a string such as "2,3", or "all".
            Required if the file has several channels.
        encoding: The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        A Recording for each selected channel.

    Raises:
        InputError: If the file is unreadable, invalid or ambiguous. The message names the cause.
    """
    with _open_columns(Path(path), encoding) as columns:
        return _select_recordings(columns, rate, channel, str(Path(path)))


def read_recording(
    path: Path, rate: float | None = None, channel: Channels = None, encoding: str | None = None
) -> Recording:
    """Read one channel of a file.

    Args:
        path: A file in one of the formats of docs/file-formats.md.
        rate: The sample rate in Hz. Required if the file does not state it.
        channel: A name, or a number counted from 1. Required if the file has several channels.
        encoding: The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252.

    Returns:
        The channel's Recording.

    Raises:
        InputError: If the file is unreadable, invalid or ambiguous, or `channel` selects several.
    """
    recordings = read_channels(path, rate, channel, encoding)
    if len(recordings) > 1:
        raise InputError(f"{path}: --channel {channel} names several channels, but one is needed")
    return recordings[0]


def as_recording(signal: ArrayLike, rate: float | None, name: str = "array") -> Recording:
    """Convert an array to a Recording, with the same validation as a file's samples.

    Args:
        signal: A vector or a single column of real numbers.
        rate: The sample rate in Hz.
        name: The recording's name in messages.

    Returns:
        The Recording.

    Raises:
        InputError: If `signal` has another shape or a non-finite value, or `rate` is invalid.
    """
    with limits.wrap_read_errors(name):
        return Recording(_validate_samples(signal), rates.resolve_sample_rate([], rate), name)


def as_channels(signal: ArrayLike, rate: float | None, channel: Channels) -> list[Recording]:
    """Convert a vector, or channels of a matrix, to Recordings.

    Args:
        signal: A vector, or a matrix whose longer axis is time.
        rate: The sample rate in Hz.
        channel: The matrix's channels, as for `read_channels`.

    Returns:
        A Recording for each selected channel.

    Raises:
        InputError: If an argument is invalid.
    """
    with limits.wrap_read_errors("array"):
        if np.ndim(signal) > 1:
            columns = convert_variables({"": np.asarray(signal)})
            return _select_recordings(columns, rate, channel, "array")
    return [as_recording(signal, rate)]


def read_stacked(
    path: Path,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
    expected_channels: Sequence[str] = (),
) -> Recording:
    """Read one or more channels of a file as a single Recording.

    Args:
        path: As for `read_channels`.
        rate: As for `read_channels`.
        channel: As for `read_channels`. It is optional if the file has `expected_channels`.
        encoding: As for `read_channels`.
        expected_channels: The `channels` of a model or of another recording.

    Returns:
        The Recording. Several channels have the order and names of `expected_channels`, if any.

    Raises:
        InputError: If the file is unreadable, invalid or ambiguous, if it lacks a channel, or if
            the channels differ in length or sample rate.
    """
    with _open_columns(Path(path), encoding) as columns:
        return _stack_columns(columns, rate, channel, expected_channels, str(Path(path)))


def as_stacked(
    signal: Any,
    rate: float | None,
    channel: Channels = None,
    name: str = "array",
    expected_channels: Sequence[str] = (),
) -> Recording:
    """Convert a vector, or an array of shape (samples, channels), to a single Recording.

    Args:
        signal: The samples. A data frame or a structured array also names its channels.
        rate: The sample rate in Hz.
        channel: The columns to use, counted from 1. By default, all except times and counters.
        name: The recording's name in messages.
        expected_channels: As for `read_stacked`.

    Returns:
        The Recording.

    Raises:
        InputError: If an argument is invalid, or the number of channels is not the expected one.
    """
    with limits.wrap_read_errors(name):
        is_data_frame = len(getattr(signal, "columns", ())) > 1 and hasattr(signal, "to_records")
        values = _convert_to_array(signal.to_records(index=False) if is_data_frame else signal)
        is_matrix = values.ndim == 2 and values.shape[1] > 1
        if is_matrix and len(values) < values.shape[1] and channel is None:
            raise InputError(
                f"expected the shape (samples, channels); received {values.shape}. Transpose it "
                "or, if its rows are windows of one channel, join them into one vector"
            )
        if is_matrix or values.dtype.names:
            columns = convert_variables({"": values})
            if channel is None and not expected_channels:
                # Unlike "all", this keeps a constant column, so that a dead sensor is reported.
                signals = selection.find_signals(columns)
                selection.check_not_windows(signals)
                channel = [f"col{c.number}" for c in signals if not c.has_auxiliary_name]
            return _stack_columns(columns, rate, channel, expected_channels, name)
        requested = ",".join(selection.list_selectors(channel))
        if len(expected_channels) > 1 or "," in requested:
            raise InputError(
                "expected the shape (samples, channels) for the channels "
                f"{', '.join(expected_channels) or requested}; received {values.shape}"
            )
    return as_recording(values, rate, name)


@contextmanager
def _open_columns(path: Path, encoding: str | None) -> Iterator[list[Column]]:
    """Yield a file's columns. An error in the `with` block gets the file's name."""
    with limits.wrap_read_errors(path), limits.open_checked(path, limits.MAX_FILE_BYTES) as stream:
        header = stream.read(16)
        stream.seek(0)
        readers = [reader for reader, _, magic_bytes in FORMATS if header.startswith(magic_bytes)]
        readers += [reader for reader, names, _ in FORMATS if path.suffix.lower() in names.split()]
        yield readers[0](stream) if readers else read_text(stream, encoding)


def _select_recordings(
    columns: list[Column], rate: float | None, channel: Channels, source: str
) -> list[Recording]:
    """Return a Recording for each selected channel. One that is selected twice counts once."""
    signals = list(dict.fromkeys(selection.select_channels(columns, channel)))
    return _build_recordings(signals, columns, rate, source)


def _stack_columns(
    columns: list[Column],
    rate: float | None,
    channel: Channels,
    expected_channels: Sequence[str],
    source: str,
) -> Recording:
    if expected_channels:
        signals = selection.select_expected_channels(columns, channel, expected_channels)
    else:
        signals = selection.select_channels(columns, channel)
    recordings = _build_recordings(signals, columns, rate, source)
    if len(recordings) == 1:
        return recordings[0]
    for signal, recording in zip(signals, recordings, strict=True):
        if signals.count(signal) > 1:
            raise InputError(f"channel {recording.channels[0]} is selected more than once")
    # A logger that writes its sensors' rows in turn may stop before the last sensor's row.
    lengths = [len(recording.signal) for recording in recordings]
    if all(signal.section for signal in signals) and np.ptp(lengths) == 1:
        recordings = [replace(r, signal=r.signal[: min(lengths)]) for r in recordings]
    stacked = stack_channels(recordings)
    return replace(stacked, name=source, channels=tuple(expected_channels) or stacked.channels)


def _build_recordings(
    signals: list[Column], columns: list[Column], rate: float | None, source: str
) -> list[Recording]:
    all_signals = selection.find_signals(columns)
    recordings = []
    for signal in signals:
        name = selection.get_channel_name(signal, all_signals)
        try:
            samples = _validate_samples(signal.read(slice(None)))
            sample_rate = _determine_sample_rate(signal, columns, rate)
        except InputError as error:
            raise InputError(f"channel {name}: {error}") if signals[1:] else error from None
        suffix = f", channel {signal.full_name or signal.number}" if signals[1:] else ""
        recordings.append(Recording(samples, sample_rate, source + suffix, channels=(name,)))
    return recordings


def _determine_sample_rate(signal: Column, columns: list[Column], requested: float | None) -> float:
    """Return the sample rate of `signal`, after checking its counters and times for gaps."""
    file_rates = rates.parse_rates(signal.metadata)
    for column in (column for column in columns if column.section == signal.section):
        file_rates += rates.parse_rates(column.rate_metadata)
        if column is not signal and column.length == signal.length and column.is_counter:
            timestamps.check_counter(column.read(slice(column.length)), column.name)
    if times := find_time_column(signal, columns):
        is_optional = requested is not None and not times.unit_seconds
        if measurement := timestamps.measure_step(times.read(slice(None)), is_optional):
            step, uncertainty = measurement
            unit = times.unit_seconds or timestamps.infer_epoch_unit(times.head[0], step)
            file_rates.append(rates.convert_step(step, unit, uncertainty, rates.TIME_COLUMN_SOURCE))
    return rates.resolve_sample_rate(file_rates, requested, signal.rate_hint)


def _convert_to_array(signal: ArrayLike) -> np.ndarray:
    try:
        return np.asarray(signal)
    except (TypeError, ValueError) as error:
        raise InputError("expected one channel of numbers") from error


def _validate_samples(signal: ArrayLike) -> np.ndarray:
    """Return `signal` as a finite float32 vector, or raise an InputError."""
    values = _convert_to_array(signal)
    if values.dtype.kind not in "fiu":
        raise InputError(f"expected real numbers, got {values.dtype}")
    if values.ndim == 0 or values.shape[1:] not in [(), (1,)]:
        raise InputError(f"expected one dimension or one column, got shape {values.shape}")
    if len(values) < 2:
        raise InputError("has only one sample" if len(values) else "has no samples")
    limits.check_limit(len(values), limits.MAX_SAMPLES, "samples")
    with np.errstate(over="ignore", invalid="ignore"):
        # Requiring a writeable array copies a memory map, so no Recording keeps its file open.
        samples = np.require(values.reshape(-1), np.float32, ["C", "W", "E"])
        # The sum is much faster than testing each sample.
        if np.isfinite(samples.sum()) or np.isfinite(samples).all():
            return samples
    index = int(np.isfinite(samples).argmin())
    value = values.flat[index]
    problem = "missing or not a number" if np.isnan(value) else f"infinite or too large ({value})"
    raise InputError(f"sample {index + 1} is {problem}")
