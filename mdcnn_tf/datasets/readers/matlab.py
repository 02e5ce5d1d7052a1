"""Reading MAT files. CWRU's and Paderborn's get the sample rate and default channel they omit."""

import hashlib
import io
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.arrays import convert_variables
from mdcnn_tf.datasets.readers.binary import read_hdf5
from mdcnn_tf.datasets.readers.columns import Column
from mdcnn_tf.datasets.readers.rates import parse_rates

HEADER_BYTES = 128
COMPRESSED_TYPE = 15  # miCOMPRESSED in MathWorks' "MAT-File Format"
MAX_CWRU_BYTES = 10**8  # more than any official file has
CWRU_VARIABLE = re.compile(r"X(\d+)_(DE|FE|BA)_time")  # "X105_DE_time"


def read_mat(stream: BinaryIO) -> list[Column]:
    """Return the Columns of an open MAT file, of any version up to 7.3."""
    from scipy.io import loadmat, matlab

    major_version, _ = matlab.matfile_version(stream)
    if major_version == 1:
        _check_elements(stream)
    if major_version == 2:  # version 7.3
        columns = read_hdf5(stream)
    else:
        items = [(name, value) for name, value in loadmat(stream).items() if name[0] != "_"]
        columns = convert_variables(dict(leaf for item in items for leaf in _iterate_leaves(*item)))
    return _select_cwru_columns(columns, stream) or _select_paderborn_columns(columns) or columns


def _iterate_leaves(path: str, value: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the arrays inside structs and cells, with paths such as "runs{2}/accel"."""
    if type(value) is not np.ndarray:  # a function handle, an object or a sparse matrix
        return
    if not (value.dtype.names or value.dtype == object):
        yield path, value
    elif value.size != 1:
        for number, item in enumerate(value.ravel(order="F")[:, None], 1):  # as MATLAB indexes
            yield from _iterate_leaves(f"{path}{{{number}}}", item)
    elif not value.dtype.names:
        yield from _iterate_leaves(path, value.item())
    else:
        fields = dict(zip(value.dtype.names, value.item(), strict=True))
        if {"Name", "Data"} <= fields.keys() and fields["Name"].size == 1:  # dSPACE's channels
            path = f"{path.partition('{')[0]}/{fields['Name'].item()}"
            yield from _iterate_leaves(path, fields.pop("Data"))
        for field, item in fields.items():
            yield from _iterate_leaves(f"{path}/{field}", item)


def _check_elements(stream: BinaryIO) -> None:
    """Reject a file that is truncated or too large, before SciPy decompresses all of it."""
    tag = struct.Struct("<II" if stream.read(HEADER_BYTES).endswith(b"IM") else ">II")
    file_size = stream.seek(0, io.SEEK_END)
    position = HEADER_BYTES
    unpacked_size = 0
    while stream.seek(position) + tag.size <= file_size:
        element_type, size = tag.unpack(stream.read(tag.size))
        position += tag.size + size
        limits.check_complete(file_size, position)
        if element_type == COMPRESSED_TYPE:
            _, size = tag.unpack(zlib.decompressobj().decompress(stream.read(1024), tag.size))
        unpacked_size += size
    limits.check_limit(unpacked_size, limits.MAX_UNPACKED_BYTES, "bytes when unpacked")


def _select_cwru_columns(columns: list[Column], stream: BinaryIO) -> list[Column]:
    """Return the columns with CWRU's variable names, with those of the file's own record first."""
    matches = {c: match for c in columns if (match := CWRU_VARIABLE.fullmatch(c.name))}
    if not matches:
        return []
    from mdcnn_tf.datasets import cwru

    stream.seek(0)
    index_row = cwru.find_row_by_checksum(hashlib.sha256(stream.read(MAX_CWRU_BYTES)).hexdigest())
    # Some files also hold another file's variables: 99.mat starts with a copy of 98.
    record_ids = {int(match[1]) for match in matches.values()}
    ids_in_name = re.findall(r"\d+", index_row["variable"] if index_row else Path(stream.name).stem)
    primary_ids = record_ids & set(map(int, ids_in_name[-1:])) or record_ids
    for column, match in matches.items():
        column.priority = int(match[2] != "DE") if int(match[1]) in primary_ids else 2
        column.sensor_name = match[2]
        column.rate_hint = cwru.RATE_HINT
        if index_row or not parse_rates(column.metadata):
            column.metadata = [
                *column.metadata,
                *cwru.describe_sample_rate(int(match[1]), index_row),
            ]
    columns = sorted(matches, key=lambda c: (c.priority, matches[c][2] == "BA", c.name))
    for number, column in enumerate(columns, 1):
        column.number = number
    return columns


def _select_paderborn_columns(columns: list[Column]) -> list[Column]:
    """Return the channels of the struct `Y`, if `vibration_1` is among them."""
    channels = {c.name.partition("/Y/")[2]: c for c in columns if "/Y/" in c.name}
    if "vibration_1" not in channels:
        return []
    # A channel with far fewer samples has a lower sample rate, which the user must give.
    min_length = 0.9 * channels["vibration_1"].length
    return [
        replace(
            column,
            name=name,
            number=number,
            priority=0 if name == "vibration_1" else 2,
            metadata=["Paderborn's sample rate is 64 kHz"] if column.length > min_length else [],
        )
        for number, (name, column) in enumerate(channels.items(), 1)
    ]
