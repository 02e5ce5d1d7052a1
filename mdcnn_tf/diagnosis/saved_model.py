"""The interface and the file checks that .keras and .tflite models share."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

import numpy as np

from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import check_writable

MAX_BYTES = 2**30  # a hundred times the largest model here


class SavedModel(Protocol):
    """An open model file, which is callable. `card` is its metadata."""

    card: ModelMetadata

    def __call__(self, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the outputs that `get_output_names` lists, each with one row for each window."""


def get_output_names(metadata: ModelMetadata) -> list[str]:
    """Return the names of a model's outputs, in order."""
    names = ["probabilities", "distance"]
    if metadata.healthy_only:
        return [*names, "measures"]
    return [*names, "channel_distances"] if metadata.channel_count > 1 else names


@contextmanager
def open_model_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a model file as a zip archive, after verifying its size and checksums.

    Args:
        path: A .keras or .tflite file.

    Yields:
        The open archive.

    Raises:
        InputError: If the file is missing, too large or corrupt. Any other exception inside the
            `with` block is reported as corruption too.
    """
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    if path.suffix.lower() == ".onnx":
        raise InputError(
            f"{path}: ONNX files are for other programs. Use the .keras or .tflite one."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            uncompressed_size = sum(entry.file_size for entry in archive.infolist())
            if max(path.stat().st_size, uncompressed_size) > MAX_BYTES:
                raise InputError(f"{path}: over {MAX_BYTES >> 20} MB, too large for a model")
            if archive.testzip():
                raise ValueError("a checksum fails")
            yield archive
    except InputError:
        raise
    except Exception as error:
        detail = str(error).partition("\n")[0][:120]
        raise InputError(f"{path}: damaged, or not a model saved by mdcnn-tf ({detail})") from error


def check_output_path(path: Path, overwrite: bool, *suffixes: str) -> None:
    """Check that a file can be written, before any long computation.

    Args:
        path: The file to write.
        overwrite: Whether an existing file may be replaced.
        *suffixes: The permitted file extensions of a model. Without them, any is permitted.

    Raises:
        InputError: If `path` has another extension, exists without `overwrite`, or is not writable.
    """
    if suffixes and (path.suffix.lower() not in suffixes or path.is_dir()):
        raise InputError(f"{path}: the model's file name must end in {' or '.join(suffixes)}")
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists. Add --overwrite to replace it.")
    check_writable(path)
