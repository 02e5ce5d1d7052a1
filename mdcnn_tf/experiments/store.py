"""Stores each finished run as a small JSON record, with its trained model in a .keras file."""

import json
import logging
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import traces
from mdcnn_tf.experiments.cache_key import CacheKey, compute_checksum
from mdcnn_tf.experiments.run import Record, Run, Trial
from mdcnn_tf.files import write_atomically, write_text
from mdcnn_tf.protocols import Sampling
from mdcnn_tf.training.recipes import Recipe

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job

FORMAT_VERSION = 3
RUN_FILE_PATTERN = re.compile(r"(?P<stem>.+-[0-9a-f]{20})\.(json|keras|checkpoint\.npz)")
PLATFORMS = [f"{name} on {device}" for name in ("tensorflow", "jax") for device in ("CPU", "GPU")]
RESULT_TYPES: dict[str, Any] = {
    "epochs": int,
    "train_windows": int,
    "parameters": int | None,
    "seconds": int | float,
    "device": str,
}

log = logging.getLogger(__name__)


class CorruptRecordError(InputError):
    """Raised for a file that cannot be read as a run's record."""


def read_record(path: Path) -> tuple[Run, Record]:
    """Return the settings and the results in the record at `path`.

    Older formats are read too, but format 1 has no confusion matrix, history or classes.

    Raises:
        CorruptRecordError: If the file is not a record.
        InputError: If its format is newer than `FORMAT_VERSION`.
    """
    try:
        contents = json.loads(path.read_bytes())
        if contents["format"] > FORMAT_VERSION:
            raise InputError(
                f"{path}: stored in format {contents['format']} by a newer mdcnn-tf; "
                f"this one reads up to format {FORMAT_VERSION}"
            )
        run = _parse_settings(contents["settings"])
        record = contents["result"]
        is_valid = all(isinstance(record[name], RESULT_TYPES[name]) for name in RESULT_TYPES)
        for _, trial in zip(run.trials, record["trials"], strict=True):
            scores = (trial["accuracy"], trial["overlap"], *trial["curve"])
            is_valid &= all(isinstance(score, int | float) for score in scores)
        if contents["format"] > 1:
            shape = (len(record["classes"]),) * 2
            is_valid &= all(np.shape(trial["confusion"]) == shape for trial in record["trials"])
            is_valid &= len(record["history"]["loss"]) == record["epochs"]
            is_valid &= bool(np.isfinite(record["history"]["loss"]).all())
        if not is_valid:
            raise ValueError("a result has the wrong type or size")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError) as error:
        raise CorruptRecordError(
            f"{path}: not the record of a run ({type(error).__name__}: {error})"
        ) from None
    return run, record


def read_key(path: Path) -> tuple[CacheKey, traces.Trace]:
    """Return the cache key of the record at `path`, and its trace if its model is a user's."""
    contents = json.loads(path.read_bytes())
    # Format 2 has two checksums for the source code, and format 1 has no usable key.
    format2_checksum = compute_checksum([contents.get("graph"), contents.get("code")])[:12]
    key = CacheKey(
        compute_checksum(_parse_settings(contents["settings"])),
        str(contents.get("data_checksum")),
        str(contents.get("platform")),
        str(contents.get("source_checksum", format2_checksum)),
    )
    return key, contents.get("trace", {})


@cache  # all.py opens the store once for each script
def _read_index_entry(path: Path, _file_version: tuple) -> tuple[str, CacheKey, traces.Trace]:
    return traces.describe_configuration(read_record(path)[0]), *read_key(path)


def _parse_settings(settings: dict[str, Any]) -> Run:
    def convert_lists(fields: dict[str, Any]) -> dict[str, Any]:
        items = dict(fields).items()
        return {name: tuple(value) if type(value) is list else value for name, value in items}

    fields: dict[str, Any] = {"source": ""} | convert_lists(settings)  # format 1 has no source
    fields["sampling"] = Sampling(**convert_lists(fields["sampling"]))
    fields["recipe"] = Recipe(**fields["recipe"])
    fields["trials"] = tuple(Trial(**convert_lists(trial)) for trial in fields["trials"])
    return Run(**fields)


def _write_record(path: Path, contents: dict[str, Any]) -> None:
    text = json.dumps(contents, indent=1)
    # Put each list of numbers on one line, so that a confusion matrix is easy to read.
    number_list = r"\[\n[-+\d\s.,eNaInfity]+\]"
    write_text(path, re.sub(number_list, lambda match: "".join(match[0].split()), text) + "\n")


def update_record(path: Path, **results: Any) -> None:
    """Add `results` that were computed later, such as t-SNE points, to the record at `path`."""
    contents = json.loads(path.read_bytes())
    contents["result"] |= results
    _write_record(path, contents)


class Store:
    """The runs that are stored in `directory`.

    With `any_platform`, a job that has no record from its own backend and device uses another's.
    """

    def __init__(self, directory: Path, any_platform: bool = False) -> None:
        self.directory = directory
        self.any_platform = any_platform
        # Records are found by content, since an earlier version's file names have other IDs.
        self._index: dict[tuple, list[tuple]] = defaultdict(list)
        for path in sorted(directory.glob("*.json")):
            with suppress(InputError):  # `get` reports it if a job needs this file
                self._add_to_index(path)

    def _add_to_index(self, path: Path) -> None:
        status = path.stat()
        file_version = (status.st_ino, status.st_mtime_ns, status.st_size)
        configuration, (*key, source_checksum), trace = _read_index_entry(path, file_version)
        self._index[tuple(key)].append((path, configuration, source_checksum, trace))

    def find_record_path(self, job: "Job", platform: str) -> Path | None:
        """Return the path of a record from `platform` that is valid for the job, if any."""
        *key, _, job_checksum = job.key
        for path, configuration, checksum, trace in self._index[*key, platform]:
            is_valid = traces.are_sources_equivalent(configuration, checksum, job_checksum)
            if is_valid and not traces.find_differences(trace, job.trace):
                return path
        return None

    def get_record_path(self, job: "Job") -> Path:
        """Return the path of a record that is valid for the job, or else the path to create."""
        for platform in [job.key.platform, *PLATFORMS * self.any_platform]:
            if path := self.find_record_path(job, platform):
                return path
        name = re.sub(r"[^\w+-]", "_", job.run.model.rpartition(":")[2])
        return self.directory / f"{name}-{job.file_id}.json"

    def get_model_path(self, job: "Job") -> Path:
        return self.get_record_path(job).with_suffix(".keras")

    def get_checkpoint_path(self, job: "Job") -> Path:
        return self.get_record_path(job).with_suffix(".checkpoint.npz").resolve()

    def get(self, job: "Job") -> Record | None:
        """Return the job's record, or None if the job still has to be trained."""
        try:
            return read_record(self.get_record_path(job))[1]
        except FileNotFoundError:
            return None
        except CorruptRecordError as error:
            log.warning(f"{error}, so the run is trained again")
            return None

    def put(self, job: "Job", record: Record, model_bytes: bytes) -> None:
        """Save a finished job's record and its .keras file, and delete its checkpoint."""
        if model_bytes:  # a scikit-learn estimator has none
            with write_atomically(self.get_model_path(job)) as temporary_path:
                temporary_path.write_bytes(model_bytes)
        settings = asdict(job.run)
        del settings["columns"], settings["overridden"]  # scripts share runs, but not these
        contents = {"format": FORMAT_VERSION, "settings": settings, **job.key._asdict()}
        del contents["settings_checksum"]  # computed on reading, with the current defaults
        _write_record(self.get_record_path(job), contents | {"trace": job.trace, "result": record})
        self._add_to_index(self.get_record_path(job))
        self.get_checkpoint_path(job).unlink(missing_ok=True)

    def prune(self, jobs: list["Job"]) -> None:
        """Move all runs other than those of `jobs` to the subdirectory `dropped`."""
        # A run is kept whichever backend and device trained it.
        kept_stems = {
            self.get_record_path(replace(job, key=job.key._replace(platform=platform))).stem
            for job in jobs
            for platform in PLATFORMS
        }
        dropped_directory = self.directory / "dropped"
        dropped_stems = set()
        for path in sorted(self.directory.glob("*")):
            if (match := RUN_FILE_PATTERN.fullmatch(path.name)) and match["stem"] not in kept_stems:
                dropped_directory.mkdir(exist_ok=True)
                path.replace(dropped_directory / path.name)
                dropped_stems.add(match["stem"])
        log.info(f"moved {len(dropped_stems)} runs that no script plans to {dropped_directory}")
