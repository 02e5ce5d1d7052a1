"""The limits on input files, and the conversion of read failures to InputError."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mdcnn_tf.errors import InputError

MAX_SAMPLES = 500_000_000  # 11 hours at 12 kHz
MAX_FILE_BYTES = 16 * 10**9
MAX_UNPACKED_BYTES = 4 * 10**9
MAX_JSON_BYTES = 10**9
MAX_MANIFEST_BYTES = 50 * 10**6
MAX_LINE_CHARACTERS = 10**9
MAX_CHANNELS = 1024
HEAD_LENGTH = 4096  # the number of rows that are inspected to classify a column
BLOCK_LENGTH = 2**16  # samples processed at once, so that temporary arrays stay small
CHANNELS_HINT = "channels. If they are windows of one channel, join them into one vector"
RECORD_CELL_MESSAGE = "each row holds a record in one cell: save one sample in each row"
UNSUPPORTED_FORMAT_MESSAGE = (
    "its format is not supported. Export it as a text table (CSV), JSON, xlsx, xls, Parquet, MAT, "
    "HDF5, NPY, NPZ, WAV, FLAC, TDMS or UFF 58"
)


class NoSignalError(InputError):
    """A valid JSON file holds only metadata."""


def check_limit(count: int, limit: int, unit: str) -> None:
    """Raise an InputError if `count` exceeds `limit`. `unit` names what is counted."""
    if count > limit:
        raise InputError(f"has more than the limit of {limit:,} {unit}")


def check_complete(size: int, declared_size: int) -> None:
    """Raise an InputError if a file's `size` is less than the `declared_size` in its header."""
    if size < declared_size:
        raise InputError(f"cut off: it has {size:,} of at least {declared_size:,} bytes")


def open_checked(path: Path, max_bytes: int) -> BinaryIO:
    """Open `path` in binary mode. Raise an InputError if it is missing, empty or too large."""
    if not path.is_file():
        raise InputError(
            "is a directory or device, not a file" if path.exists() else "no such file"
        )
    if (size := path.stat().st_size) == 0:
        raise InputError("the file is empty")
    check_limit(size, max_bytes, "bytes")
    return path.open("rb")


def list_zip_members(stream: BinaryIO) -> list[str]:
    """Return the member names of a zip archive. Raise an InputError if it unpacks too large."""
    members = zipfile.ZipFile(stream).infolist()
    stream.seek(0)
    unpacked_size = sum(member.file_size for member in members)
    check_limit(unpacked_size, MAX_UNPACKED_BYTES, "bytes when unpacked")
    return [member.filename for member in members]


@contextmanager
def wrap_read_errors(source: object) -> Iterator[None]:
    """Convert any exception in the `with` block to an InputError that starts with `source`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from error
    except PermissionError as error:
        raise InputError(f"{source}: no permission to read it") from error
    except ModuleNotFoundError as error:
        raise InputError(f"{source}: reading it needs `pip install {error.name}`") from error
    except MemoryError as error:
        raise InputError(f"{source}: does not fit in memory") from error
    except Exception as error:  # on corrupt input, the formats' libraries raise nearly every type
        message = getattr(error, "error_string", str(error))  # soundfile's, without a stream's repr
        detail = " ".join(message.split())[:200] or type(error).__name__
        raise InputError(f"{source}: damaged, cut off or in another format ({detail})") from error
