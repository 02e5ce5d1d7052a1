"""Converting the named arrays and scalars of a binary file to Columns."""

import math
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.datasets.readers.rates import parse_rates
from mdcnn_tf.errors import InputError

MIN_SIGNAL_LENGTH = 256  # a shorter array is ignored as settings, if the file has a longer one
UNIT_ATTRIBUTE = re.compile(r"(?i)(.+)[/_]units?(?:_string)?=(\S+)")  # "time/units=ms", "t_unit=us"


def convert_variables(variables: Mapping[str, Any]) -> list[Column]:
    """Convert each vector, and each channel of a matrix, to a Column.

    Args:
        variables: Arrays and scalars by path, such as "run/accel". Scalars become metadata. An
            array may be a library's lazy object, which reads from the file when it is sliced.

    Returns:
        The Columns, in the order of `variables`.

    Raises:
        InputError: If there is no real vector or matrix, or a limit is exceeded.
    """
    scalars: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    for path, value in variables.items():
        if math.prod(_get_shape(value)) == 1:
            scalar = np.asarray(value).item()
            scalars[path] = scalar.decode(errors="replace") if isinstance(scalar, bytes) else scalar
        elif value.dtype.names:
            arrays |= {f"{path}/{field}".lstrip("/"): value[field] for field in value.dtype.names}
        else:
            arrays[path] = value
    sorted_shapes = {
        path: sorted(size for size in _get_shape(array) if size != 1)
        for path, array in arrays.items()
        if array.dtype.kind in "fiumM" and 0 not in _get_shape(array)
    }
    max_length = max((shape[-1] for shape in sorted_shapes.values() if len(shape) < 3), default=0)
    tensor_paths = [path for path, shape in sorted_shapes.items() if len(shape) > 2]
    if tensor_paths and max_length < MIN_SIGNAL_LENGTH:
        shape_text = " x ".join(map(str, _get_shape(arrays[tensor_paths[0]])))
        raise InputError(f"the array has three dimensions or more ({shape_text}): save one channel")
    if not max_length:
        raise InputError("holds no signal: no vector or matrix of real numbers")
    limits.check_limit(max_length, limits.MAX_SAMPLES, "samples")
    units = {
        match[1]: match[2]
        for path, value in scalars.items()
        if (match := UNIT_ATTRIBUTE.match(f"{path}={value}"))
    }
    columns = []
    channel_count = 0
    for path, (*channel_shape, length) in sorted_shapes.items():
        if len(channel_shape) > 1 or length < min(max_length, MIN_SIGNAL_LENGTH):
            continue
        metadata = collect_metadata(path, scalars, arrays)
        for index in range(math.prod(channel_shape)):
            column = Column(
                name=f"{path}[{index + 1}]" if path and channel_shape else path,
                length=length,
                read=partial(_read_channel, arrays[path], index),
                metadata=metadata,
                aliases=[units[path]] if path in units else [],
                may_be_time=bool(channel_shape),
                declared_time_unit="s" if arrays[path].dtype.kind in "mM" else "",
            )
            # A time vector gets no number, so that a matrix's channels still count from 1.
            if channel_shape or not column.is_time:
                channel_count = column.number = channel_count + 1
            limits.check_limit(channel_count, limits.MAX_CHANNELS, limits.CHANNELS_HINT)
            columns.append(column)
    return columns


def collect_metadata(path: str, scalars: Mapping[str, Any], arrays: Mapping[str, Any]) -> list[str]:
    """Collect the scalars that describe one array.

    Args:
        path: The path of the array.
        scalars: The file's scalars by path.
        arrays: The file's arrays by path.

    Returns:
        Lines such as "fs = 12000", for the scalars of the array and its parents. If those state no
        sample rate, the scalars of other groups follow.
    """
    inherited_lines: list[str] = []
    other_lines: list[str] = []
    for scalar_path, value in scalars.items():
        parent, slash, name = scalar_path.rpartition("/")
        if f"{path}/".startswith(parent + slash):
            inherited_lines.append(f"{name} = {value}")
        elif parent not in arrays:  # another channel's attribute does not apply to this one
            other_lines.append(f"{name} = {value}")
    return inherited_lines if parse_rates(inherited_lines) else inherited_lines + other_lines


def _read_channel(array: Any, channel: int, rows: slice) -> np.ndarray:
    """Read `rows` of one channel. The longest axis is time, and dates become seconds."""
    shape = _get_shape(array)
    time_axis = shape.index(max(shape))
    index = [rows if axis == time_axis else min(channel, n - 1) for axis, n in enumerate(shape)]
    values = array[tuple(index) if len(index) > 1 else rows]
    return (values - values[0]) / np.timedelta64(1, "s") if values.dtype.kind in "mM" else values


def _get_shape(value: Any) -> tuple[int, ...]:
    if hasattr(value, "shape"):
        return value.shape or ()
    return (len(value),) if hasattr(value, "dtype") else ()  # npTDMS's channels have no shape
