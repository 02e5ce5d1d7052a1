"""Loads the recordings of runs, from a named data set or a user's manifest, once for each."""

import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from mdcnn_tf import datasets
from mdcnn_tf.architectures import get_architecture, get_weights_path
from mdcnn_tf.datasets.own import load_labelled
from mdcnn_tf.diagnosis.preparation import deduplicate_recordings, validate_recordings
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments.cache_key import (
    compute_checksum,
    compute_data_checksum,
    summarize_samples,
)
from mdcnn_tf.experiments.run import RecordingsByCondition, Run, select_recordings
from mdcnn_tf.signals.recording import Recording


def is_manifest(name: str) -> bool:
    """Return whether a run's `dataset` is the path of a user's manifest."""
    return name not in datasets.DATASETS


def get_dataset(name: str, reader_options: Mapping[str, Any]) -> datasets.Dataset:
    """Return a named data set, or the one that a manifest lists.

    Args:
        name: A key of `datasets.DATASETS`, or the path of a manifest.
        reader_options: The `rate`, `channel` and `encoding` of a manifest's files.

    Raises:
        InputError: If the manifest or one of its files is invalid, or a file has no condition.
    """
    return _load_manifest(name, **reader_options) if is_manifest(name) else datasets.DATASETS[name]


def describe_data(run: Run) -> str:
    """Return the title that tables and figures give to the data of `run`."""
    if is_manifest(run.dataset):
        return Path(run.dataset).name
    title = datasets.describe(run.dataset, run.source)
    return title if run.source else f"{title} or its simulation"  # format 1 has no source


def load_run_recordings(run: Run) -> RecordingsByCondition:
    """Return the recordings at every condition at which `run` trains or tests."""
    recordings = {
        condition: _load_run_condition(run, condition) for condition in run.all_conditions
    }
    if run.channel_index is None:
        return recordings
    return {
        condition: [_extract_channel(recording, run.channel_index) for recording in members]
        for condition, members in recordings.items()
    }


def _load_run_condition(run: Run, condition: str) -> list[Recording]:
    if is_manifest(run.dataset):
        return get_dataset(run.dataset, run.reader_options).load([condition], None)
    return load_condition(run.dataset, run.source, condition, run.reader_options.get("channel"))


_extract_channel = cache(Recording.extract_channel)  # so that runs share one copy


def get_first_recording(run: Run) -> Recording:
    """Return one of the training recordings of `run`. All of them have the same channels."""
    return load_run_recordings(run)[run.conditions[0]][0]


@cache
def load_condition(
    dataset: str, source: str, condition: str, channel: str | None = None
) -> list[Recording]:
    """Return a named data set's recordings at one condition. `datasets.load` has the arguments."""
    return datasets.load(dataset, [condition], source, channel)


def compute_run_data_checksum(run: Run) -> str:
    """Return the checksum of the recordings that `run` uses, and of any packaged weights."""
    recordings = load_run_recordings(run)
    condition_sets = (run.conditions, *(trial.conditions for trial in run.trials))
    recording_sets = (tuple(select_recordings(recordings, names)) for names in condition_sets)
    checksum = _compute_cached_checksum(tuple(recording_sets), exact=is_manifest(run.dataset))
    weights = run.network_options.get("weights")
    if weights and run.model and get_architecture(run.model).weights_stem:
        weights_bytes = get_weights_path(run.model, weights).read_bytes()
        return compute_checksum([checksum, hashlib.sha256(weights_bytes).hexdigest()])
    return checksum


_compute_cached_checksum = cache(compute_data_checksum)


def clear_cache() -> None:
    """Clear the cached recordings, so that files which have changed are read again."""
    loaders = (load_condition, _load_manifest, _extract_channel)
    for function in (*loaders, _compute_cached_checksum, summarize_samples):
        function.cache_clear()


@cache
def _load_manifest(path: str, **reader_options: Any) -> datasets.Dataset:
    listed = load_labelled(Path(path), **reader_options)
    if names := [recording.name for recording in listed if not recording.condition]:
        raise InputError(
            f"{path}: gives no condition for {names[0]}. Expected a column named condition, "
            "with each recording's load or speed."
        )
    validate_recordings(listed, path)
    recordings = deduplicate_recordings(listed)
    return datasets.Dataset(
        title=Path(path).name,
        rate=round(recordings[0].rate),
        conditions=tuple(dict.fromkeys(recording.condition for recording in recordings)),
        load=lambda names, _: [
            recording for recording in recordings if recording.condition in names
        ],
    )
