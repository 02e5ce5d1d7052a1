"""Readers of the binary formats that a library parses: NPY, WAV, FLAC, HDF5, TDMS and UFF."""

import array
import io
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from mdcnn_tf.datasets.readers import limits
from mdcnn_tf.datasets.readers.arrays import convert_variables
from mdcnn_tf.datasets.readers.columns import FREQUENCY_NAME, Column
from mdcnn_tf.errors import InputError

UNKNOWN_SIZE = b"\xff" * 4  # in a WAV header
UNKNOWN_FRAME_COUNT = 2**63 - 1  # libsndfile's SF_COUNT_MAX
UFF_TIME_AXES = (0, 1, 17)  # the abscissa types "unknown", "general" and "time"


def read_npy(stream: BinaryIO) -> list[Column]:
    """Return the Columns of an open NPY file."""
    try:  # unlike np.load, this cannot unpickle
        values = np.lib.format.open_memmap(stream.name, mode="r")
    except ValueError as error:
        raise InputError(f"cut off, damaged or not a plain array of numbers ({error})") from error
    return convert_variables({"": values})


def read_audio(stream: BinaryIO) -> list[Column]:
    """Return the Columns of an open WAV or FLAC file."""
    import soundfile

    class UnseekableSoundFile(soundfile.SoundFile):
        def seekable(self) -> bool:  # soundfile's seek after each read fails at an unknown end
            return False

    def read_channel(channel: int, rows: slice) -> np.ndarray:
        stream.seek(0)
        file = UnseekableSoundFile(stream)
        stop = rows.stop or file.frames
        if file.channels == 1 and file.format != "FLAC":  # its size was checked; avoid a copy
            return file.read(stop, "float32")
        samples = array.array("f")
        read_frames = partial(file.read, dtype="float32", always_2d=True)
        while len(block := read_frames(min(limits.BLOCK_LENGTH, stop - len(samples)))):
            samples.frombytes(block[:, channel].tobytes())
            limits.check_limit(len(samples), limits.MAX_SAMPLES, "samples")
        if not rows.stop and len(samples) < length:
            raise InputError(f"cut off: it has {len(samples):,} of {length:,} samples")
        return np.asarray(samples)

    stream = _check_wav_size(stream)
    header = soundfile.SoundFile(stream)
    length = header.frames % UNKNOWN_FRAME_COUNT  # 0 for a streamed FLAC file
    limits.check_limit(length, limits.MAX_SAMPLES, "samples")
    metadata = [f"sample rate {header.samplerate} Hz"]
    return [
        Column("", length, partial(read_channel, channel), metadata, channel + 1)
        for channel in range(header.channels)
    ]


def _check_wav_size(stream: BinaryIO) -> BinaryIO:
    """Reject a truncated WAV file, which libsndfile accepts, and return a stream to decode."""
    header = stream.read(4096)
    size_field = {b"RIFF": header[4:8], b"RF64": header[20:28]}.get(header[:4], b"")
    declared_size = int.from_bytes(size_field, "little")  # some programs include the first 8 bytes
    # A streaming recorder writes 0, or a placeholder near 2 or 4 GiB (SoX: 0x7ffff000).
    if min(abs(declared_size - 2**31), abs(declared_size - 2**32)) > 2**16:
        limits.check_complete(stream.seek(0, io.SEEK_END), declared_size)
    stream.seek(0)
    if header[:4] == b"RIFF" and b"data\0\0\0\0" in header:  # libsndfile would read no samples
        content = stream.read().replace(b"data\0\0\0\0", b"data" + UNKNOWN_SIZE, 1)
        return io.BytesIO(b"RIFF" + UNKNOWN_SIZE + content[8:])
    return stream


def read_hdf5(stream: BinaryIO) -> list[Column]:
    """Return the Columns of an open HDF5 or MAT v7.3 file."""
    import h5py

    def iterate_leaves(path: str, node: Any) -> Iterator[tuple[str, Any]]:
        yield from ((f"{path}/{key}", value) for key, value in node.attrs.items())
        if isinstance(node, h5py.Group):
            for key in node:
                # Skip MATLAB's internal "#" groups, and links that may lead to other files.
                is_local = key[0] != "#" and isinstance(node.get(key, getlink=True), h5py.HardLink)
                if is_local and not isinstance(child := node[key], h5py.Datatype):
                    yield from iterate_leaves(f"{path}/{key}", child)
        elif h5py.check_ref_dtype(node.dtype):
            for number, reference in enumerate(node[()].flat, 1):
                if reference:
                    yield from iterate_leaves(f"{path}{{{number}}}", node.file[reference])
        elif np.array_equal(node.attrs.get("MATLAB_class"), b"char"):
            yield path, "".join(map(chr, node[: limits.HEAD_LENGTH].flat))
        elif not (node.attrs.get("MATLAB_empty") or node.external or node.shape is None):
            yield path, node

    leaves = iterate_leaves("", h5py.File(stream, "r"))
    return convert_variables({path[1:]: value for path, value in leaves})


def read_tdms(stream: BinaryIO) -> list[Column]:
    """Return the Columns of an open TDMS file."""
    from nptdms import TdmsFile

    file = TdmsFile.open(stream)  # given a stream, it ignores a .tdms_index, which may be stale
    if file.file_status.incomplete_final_segment:
        raise InputError("cut off: its last segment is incomplete")
    variables = dict(file.properties)
    for group in file.groups():
        channels = {f"{group.name}/{channel.name}": channel for channel in group.channels()}
        for path, node in {group.name: group, **channels}.items():
            variables |= {f"{path}/{key}": value for key, value in node.properties.items()}
        variables |= channels
    return convert_variables(variables)


def read_uff(stream: BinaryIO) -> list[Column]:
    """Return the Columns of the time records in an open UFF file."""
    import pyuff

    file = pyuff.UFF(stream.name)
    variables: dict[str, Any] = {}
    for index in np.flatnonzero(file.get_set_types() == 58):
        record = file.read_sets(int(index))
        unit = record["abscissa_axis_units_lab"]
        is_time = record["func_type"] <= 1 and record["abscissa_spec_data_type"] in UFF_TIME_AXES
        if not is_time or any(map(FREQUENCY_NAME.match, (unit, record["abscissa_axis_lab"]))):
            continue
        if len(record["data"]) < record["num_pts"]:
            raise InputError(f"cut off: it has {len(record['data'])} of {record['num_pts']} values")
        name = record["id1"] + (f" {index + 1}" if record["id1"] in variables else "")
        variables[name] = record["data"][: record["num_pts"]]
        if record["abscissa_spacing"]:
            variables |= {f"{name}/dt": f"{record['abscissa_inc']:.5e}", f"{name}/x unit": unit}
        else:
            variables[f"{name}/time {unit}"] = record["x"]
    if not variables:
        raise InputError("holds no signal: expected a whole type 58 time record, not a spectrum")
    return convert_variables(variables)
