"""Writes files atomically, validates output paths, and locates the packaged scripts and labs."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

from mdcnn_tf.errors import InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Write a file so that a reader sees the old version or the new one, never a partial file.

    Args:
        path: The destination. Its parent directories are created.

    Yields:
        A path with the same name in a temporary directory. The file written there replaces `path`
        if the `with` block succeeds.

    Raises:
        InputError: If the file cannot be written.
    """
    with (
        _wrap_write_errors(path),
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".draft-") as directory,
    ):
        temporary_path = Path(directory, path.name)
        yield temporary_path
        with temporary_path.open("r+b") as stream:
            os.fsync(stream.fileno())
        temporary_path.replace(path)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with write_atomically(path) as temporary_path:
        # The text may contain a file name that is not valid Unicode. That is written with escapes.
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def check_writable(path: Path) -> None:
    """Raise `InputError` if `path` cannot be written. Call this before starting long work."""
    if path.is_dir():
        raise InputError(f"{path}: cannot be written (it is a directory)")
    with _wrap_write_errors(path):
        tempfile.TemporaryFile(dir=path.parent).close()


def check_plot_path(path: Path | None) -> None:
    """Raise `InputError` if an optional plot's path has the wrong suffix or cannot be written."""
    if path:
        if path.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise InputError(f"{path}: a plot's name must end in .png, .pdf or .svg")
        check_writable(path)


def get_resource_directory(name: str) -> Path:
    """Return the directory `labs` or `paper_experiments`.

    A wheel installs it inside the package (see `package_dir` in setup.cfg). In a checkout, which
    an editable install also uses, it is beside the package.
    """
    directory = Path(str(resources.files("mdcnn_tf") / name))
    return directory if directory.is_dir() else directory.parents[1] / name


@contextmanager
def _wrap_write_errors(path: Path) -> Iterator[None]:
    """Create the parent directory, and convert `OSError` to an `InputError` that names `path`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path}: cannot be written ({reason})") from error
