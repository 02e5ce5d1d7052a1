"""Extracts expected files from an archive, without trusting the paths and sizes that it states."""

import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath
from types import ModuleType

from mdcnn_tf.errors import InputError

MANUAL_EXTRACTION_HINT = "extract the archives with another program and pass --data DIR"


def import_libarchive() -> ModuleType:
    """Return the `libarchive` module, or raise an `InputError` that says what to install."""
    try:
        import libarchive
    except (ImportError, OSError, AttributeError, TypeError) as error:
        # libarchive-c loads the shared library on import. The exception depends on the platform.
        raise InputError(
            "extracting .rar files needs the Python package libarchive-c and the libarchive "
            f"library. Install both, or {MANUAL_EXTRACTION_HINT}."
        ) from error
    return libarchive


def extract_files(
    archive: Path, file_names: Collection[str], output_directory: Path, max_file_bytes: int
) -> None:
    """Extract regular files from any directory of an archive, atomically.

    Args:
        archive: The archive's path.
        file_names: The base names of the files to extract. Other members are ignored.
        output_directory: The directory to create. It appears only when it is complete.
        max_file_bytes: The size limit of an extracted file.

    Raises:
        InputError: If the archive is corrupt, has none of `file_names`, or exceeds the limit.
    """
    libarchive = import_libarchive()
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory.parent, prefix=".draft-") as temporary:
        staging_directory = Path(temporary, output_directory.name)
        staging_directory.mkdir()
        try:
            with libarchive.file_reader(str(archive)) as members:
                for member in members:
                    name = PureWindowsPath(str(member.pathname)).name  # splits at / and at \
                    if name in file_names and member.isreg and not member.islnk:
                        blocks = member.get_blocks(1 << 16)
                        _write_blocks(blocks, staging_directory / name, max_file_bytes)
        except libarchive.ArchiveError as error:
            raise InputError(
                f"{archive}: cannot be extracted ({error.msg}). You can {MANUAL_EXTRACTION_HINT}."
            ) from error
        except InputError as error:
            raise InputError(f"{archive}: {error}") from None
        if not any(staging_directory.iterdir()):
            raise InputError(
                f"{archive}: contains none of the expected files, such as {min(file_names)}"
            )
        try:
            staging_directory.rename(output_directory)
        except OSError:
            if not output_directory.is_dir():  # if it exists, another process finished first
                raise


def _write_blocks(blocks: Iterable[bytes], path: Path, max_bytes: int) -> None:
    with path.open("wb") as stream:
        for block in blocks:
            if stream.tell() + len(block) > max_bytes:
                raise InputError(f"{path.name} extracts to more than {max_bytes:,} bytes")
            stream.write(block)
        stream.flush()
        os.fsync(stream.fileno())
