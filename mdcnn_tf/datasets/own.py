"""A user's labelled recordings: a directory with a subdirectory for each class, or a manifest."""

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from mdcnn_tf.datasets.alignment import align_channels
from mdcnn_tf.datasets.readers import read_stacked
from mdcnn_tf.datasets.readers.limits import NoSignalError, wrap_read_errors
from mdcnn_tf.datasets.readers.manifest import Entry, normalize_name, read_manifest
from mdcnn_tf.datasets.readers.selection import Channels
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording

# A directory with one of these names may hold a single class directly.
HEALTHY_NAMES = ("healthy", "normal", "good", "ok", "baseline")
IGNORED_FILE_PATTERN = re.compile(
    r"""(\.|~\$).* | .*~ | __macosx | __pycache__ | thumbs\.db | desktop\.ini | icon\r
      | (read[ _-]?me|licen[cs]e|copying|notes?|changelog|citation)(\.\w+)?
      | (read[ _-]?me|licen[cs]e|notes)[ _.-].*\.txt | .*[ _-](readme|notes)\.txt
      | .*\.(md|rst|pdf|docx?|odt|rtf|pptx?|html?|png|jpe?g|gif|bmp|tiff?|svg|webp|heic|fig
            |ya?ml|toml|ini|py|m|ipynb|lnk|url|tdms_index)""",
    re.IGNORECASE | re.VERBOSE,
)


def load_labelled(
    source: Path,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
    expected_channels: Sequence[str] = (),
) -> list[Recording]:
    """Load the labelled recordings of a directory or a manifest.

    Args:
        source: A directory with one subdirectory for each class, or a table of files and labels.
        rate: The sample rate in Hz of every file for which a manifest gives none.
        channel: The channel or channels of every file for which a manifest gives none.
        encoding: The encoding of the manifest and of text files, if it is not Unicode.
        expected_channels: A model's channels, which are found by name.

    Returns:
        The recordings, each at its own sample rate, with their labels and groups. All have the
        same channels in the same order.

    Raises:
        InputError: If there is no recording, a file is invalid, or the manifest is inconsistent.
    """

    def read_entry(entry: Entry, expected: Sequence[str] = expected_channels) -> Recording:
        sample_rate = rate if entry.rate is None else entry.rate
        line = f"{source}, line {entry.line_number}"
        with wrap_read_errors(line) if entry.line_number else nullcontext():
            recording = read_stacked(
                entry.path, sample_rate, entry.channel or channel, encoding, expected
            )
        return replace(recording, label=entry.label, group=entry.group, condition=entry.condition)

    source = Path(source)
    if not source.exists():
        raise InputError(f"{source}: no such directory or manifest")
    if source.is_dir():
        recording_by_entry = {}
        for entry in _list_entries(source):
            with suppress(NoSignalError):  # JSON metadata beside the recordings
                recording_by_entry[entry] = read_entry(entry)
        if not recording_by_entry:
            raise InputError(
                f"{source}: no recordings in subdirectories. Expected one subdirectory for each "
                "class; to use a manifest, give the manifest's own path. Healthy recordings alone "
                "may go in a directory named healthy"
            )
    else:
        entries = read_manifest(source, encoding)
        _check_label_case(source, entries)
        recording_by_entry = {entry: read_entry(entry) for entry in entries}
    entries = list(recording_by_entry)
    recordings = align_channels(
        list(recording_by_entry.values()), lambda index, names: read_entry(entries[index], names)
    )
    return recordings if source.is_dir() else _drop_repeated_rows(source, entries, recordings)


def _drop_repeated_rows(
    manifest: Path, entries: list[Entry], recordings: list[Recording]
) -> list[Recording]:
    """Return the recordings of a manifest once each. Repeated rows must agree."""
    unique_recordings: dict[tuple[Path, str], Recording] = {}
    for entry, recording in zip(entries, recordings, strict=True):
        # Compare the samples, because a name and a number may select the same channel.
        first = unique_recordings.setdefault((entry.path.resolve(), recording.checksum), recording)
        for field in ("label", "group"):
            if (old := getattr(first, field)) != (new := getattr(entry, field)):
                raise InputError(
                    f"{manifest}, line {entry.line_number}: {entry.path} is listed with two "
                    f"{field}s: {old!r}, {new!r}"
                )
    return list(unique_recordings.values())


def _check_label_case(manifest: Path, entries: list[Entry]) -> None:
    """Reject labels such as "Inner" and "inner", which would silently become two classes."""
    first_labels: dict[str, str] = {}
    for entry in entries:
        if (first := first_labels.setdefault(entry.label.casefold(), entry.label)) != entry.label:
            raise InputError(
                f"{manifest}, line {entry.line_number}: the labels {first!r} and {entry.label!r} "
                "differ only in letter case"
            )


def _list_entries(root: Path) -> list[Entry]:
    """Return an Entry for each file below `root`, with its directories as label and group."""
    with wrap_read_errors(root):
        paths = [path.relative_to(root) for path in _iterate_data_files(root)]
    entries = [
        Entry(root / path, normalize_name(parents[0]), group=normalize_name("".join(parents[1:2])))
        for path in paths
        if (parents := path.parent.parts)  # a file outside the class directories has no label
    ]
    if not entries and (label := root.resolve().name).casefold() in HEALTHY_NAMES:
        return [Entry(root / path, label) for path in paths]
    return entries


def _iterate_data_files(directory: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    if directory.resolve() in ancestors:  # a symbolic link cycle
        return
    paths = [path for path in directory.iterdir() if not IGNORED_FILE_PATTERN.fullmatch(path.name)]
    # a.json and a.wav.json are sidecars of a.wav, even if they hold arrays.
    sidecar_names = {
        f"{name}.json" for p in paths if p.suffix != ".json" for name in (p.stem, p.name)
    }
    for path in sorted(paths, key=lambda path: path.name):
        if path.is_dir():
            yield from _iterate_data_files(path, (*ancestors, directory.resolve()))
        elif path.name not in sidecar_names:
            yield path
