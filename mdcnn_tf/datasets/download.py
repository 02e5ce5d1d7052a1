"""Finds a data set's official files in a user's directory or the cache, or downloads them."""

import csv
import hashlib
import logging
import os
import shutil
import tempfile
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from mdcnn_tf import files
from mdcnn_tf.errors import InputError

RETRY_COUNT = 2
TIMEOUT_SECONDS = 15  # without data from the server
CORRUPT_MESSAGE = "corrupt (truncated or modified: its SHA-256 is not the official file's)"

logger = logging.getLogger(__name__)


class TransientDownloadError(ValueError):
    """A failure that a retry may avoid. pooch retries after a `ValueError`."""


class PermanentDownloadError(Exception):
    """A failure that a retry would repeat, such as HTTP 404."""


class DownloadError(InputError):
    """Every URL of a file failed. Its `args` are the reason and the cache directory."""

    def __str__(self) -> str:
        reason, cache_directory = self.args
        return (
            f"{reason} Put the official files in {cache_directory}, pass their directory as "
            "--data DIR, or use --data simulated."
        )


class OfficialFile(NamedTuple):
    """A file of a public data set, and where to download it."""

    dataset: str
    name: str  # its path relative to the data set's directory in the cache
    sha256: str
    urls: tuple[str, ...]


def read_file_index(dataset: str) -> list[dict[str, str]]:
    """Return the rows of the packaged CSV that lists a data set's files and their checksums."""
    text = resources.files(__package__).joinpath(f"{dataset}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def get_cache_directory(dataset: str) -> Path:
    """Return a data set's directory in the cache, which `MDCNN_DATA` overrides."""
    import pooch

    return Path(os.environ.get("MDCNN_DATA") or pooch.os_cache("mdcnn-tf"), dataset).expanduser()


def get_local_directory(dataset: str) -> Path:
    """Return the cache directory of a data set that users download themselves, if it exists."""
    directory = get_cache_directory(dataset)
    if not directory.is_dir():
        raise InputError(
            f"{dataset} is not downloaded automatically. Put its files in {directory}, "
            "or pass their directory as --data DIR."
        )
    return directory


def list_files(directory: Path) -> list[Path]:
    """List files recursively. Hidden directories, which hold incomplete writes, are skipped."""
    if not directory.is_dir():
        raise InputError(f"{directory}: not a directory")
    return sorted(
        path
        for path in directory.rglob("*")
        if path.is_file() and not any(part[0] == "." for part in path.relative_to(directory).parts)
    )


def find_copies(directory: Path, dataset: str, file_name: str) -> list[Path]:
    """Return the files named `file_name`, ignoring case, or raise an `InputError` if none is."""
    if paths := [path for path in list_files(directory) if path.name.lower() == file_name.lower()]:
        return paths
    raise InputError(f"{directory}: {dataset} file {file_name} is in none of its subdirectories")


def fetch_file(file: OfficialFile, directory: Path | None = None) -> Path:
    """Return the path of a copy of an official file whose checksum has been verified.

    Args:
        file: The file to find.
        directory: A directory to search recursively. By default the cache is used, and a file
            that is missing or corrupt there is downloaded.

    Raises:
        InputError: If `directory` has no intact copy, or if the download fails.
    """
    if directory is None:
        path = get_cache_directory(file.dataset) / file.name
        if not (path.is_file() and _has_checksum(path, file.sha256)):
            _download_file(file, path)
        return path
    copies = find_copies(directory, file.dataset, Path(file.name).name)
    for path in copies:
        if _has_checksum(path, file.sha256):
            return path
    raise InputError(f"{copies[0]}: {CORRUPT_MESSAGE}")


def _has_checksum(path: Path, sha256: str) -> bool:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == sha256


def _download_file(file: OfficialFile, path: Path) -> None:
    urls = file.urls
    if mirror_url := os.environ.get("MDCNN_MIRROR", "").rstrip("/"):
        # A mirror may serve a whole cache or one data set's directory.
        urls = (f"{mirror_url}/{file.dataset}/{file.name}", f"{mirror_url}/{file.name}")
    files.check_writable(path)
    logger.info("downloading %s/%s", file.dataset, file.name)
    failures = []
    for url in urls:
        try:
            return _download_with_retries(url, path, file.sha256)
        except PermanentDownloadError as error:
            failures.append(f"{url}: {error}")
    prefix = f"{path}: {CORRUPT_MESSAGE}, and " if path.is_file() else ""
    raise DownloadError(
        f"{prefix}could not download {file.dataset}/{file.name} ({'; '.join(failures)}).",
        get_cache_directory(file.dataset),
    )


def _download_with_retries(url: str, path: Path, sha256: str) -> None:
    """Download and verify a file with pooch, or raise a `PermanentDownloadError`."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    with tempfile.TemporaryDirectory() as directory:
        registry = pooch.Pooch(directory, "", {"file": sha256}, {"file": url}, RETRY_COUNT)
        try:
            downloaded_path = registry.fetch("file", downloader=_download_once)
        except ValueError as error:
            reason = error if isinstance(error, TransientDownloadError) else "wrong SHA-256"
            raise PermanentDownloadError(reason) from error
        # Only its owner can read pooch's file. A copy gets the permissions of the umask.
        with files.write_atomically(path) as temporary_path:
            shutil.copyfile(downloaded_path, temporary_path)


def _download_once(url: str, output_path: str, registry: object) -> None:
    """Make one attempt, and log a failure immediately, so that a stalled server is visible."""
    import pooch
    import requests

    headers = {"User-Agent": "Mozilla/5.0 (compatible; mdcnn-tf)"}  # CWRU rejects the default
    downloader = pooch.HTTPDownloader(chunk_size=1 << 16, timeout=TIMEOUT_SECONDS, headers=headers)
    try:
        downloader(url, output_path, registry)
    except requests.RequestException as error:
        response = error.response
        reason = type(error).__name__ if response is None else f"HTTP {response.status_code}"
        logger.warning("%s: %s", url, reason)
        is_permanent = reason.startswith("HTTP 4") or isinstance(error, ValueError)
        raise (PermanentDownloadError if is_permanent else TransientDownloadError)(
            reason
        ) from error
