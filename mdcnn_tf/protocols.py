"""Splits recordings into training, validation and test windows. Every split is made here.

Held-out data are excluded from training, so that the model can be tested on them.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

import numpy as np

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Segment, Windows, cut, whole

TRAIN, VALIDATION, TEST = range(3)
BEARING_FOLDS = 3

Partition = list[list[Segment]]  # the segments of TRAIN, VALIDATION and TEST


class TooFewWindowsError(InputError):
    """Raised if a class cannot supply the training windows that a `Sampling` asks for."""


@dataclass(frozen=True)
class Sampling:
    """How windows are extracted.

    Args:
        length: The number of samples in a window.
        per_class: The number of windows of each class, in all three subsets together.
        ratio: The relative sizes of the training, validation and test subsets.
        train_per_class: If given, the number of training windows of each class. The validation and
            test windows do not depend on it.
        imbalance: Divides the number of training windows of each class but the `healthy_classes`.
        healthy_classes: The labels to which `imbalance` does not apply.
    """

    length: int = 2048
    per_class: int = 685
    ratio: tuple[int, int, int] = (7, 1, 2)
    train_per_class: int | None = None
    imbalance: float = 1.0
    healthy_classes: tuple[str, ...] = ()

    @property
    def is_limited(self) -> bool:
        """Whether training uses other windows than `per_class` and `ratio` give."""
        return self.train_per_class is not None or self.imbalance != 1

    def remove_limits(self) -> "Sampling":
        """Return this sampling without its `train_per_class` and `imbalance`."""
        return Sampling(self.length, self.per_class, self.ratio)

    def count_windows(self, subset: int) -> int:
        """Return the number of windows per class in `subset`: TRAIN, VALIDATION or TEST."""
        edges = np.round(np.cumsum((0, *self.ratio)) * self.per_class / sum(self.ratio))
        return int(edges[subset + 1] - edges[subset])


class Split(NamedTuple):
    """The windows of the three subsets. A window's label is an index into `classes`."""

    train: Windows
    validation: Windows
    test: Windows
    classes: list[str]


def class_names(recordings: Sequence[Recording]) -> list[str]:
    """Return the distinct labels of the recordings, sorted."""
    return sorted({recording.label for recording in recordings})


def published(recordings: Sequence[Recording], sampling: Sampling, seed: int) -> Split:
    """Split as both papers did: extract overlapping windows, then assign them at random.

    This split leaks: nearly every test window shares most of its samples with a training window.

    Args:
        recordings: The labelled recordings.
        sampling: The length and number of the windows.
        seed: The seed of the assignment.

    Returns:
        The training, validation and test windows.
    """
    classes = class_names(recordings)
    windows = cut(whole(recordings), sampling.length, sampling.per_class, classes)
    rng = np.random.default_rng(seed)
    class_assignments = np.repeat(range(3), [sampling.count_windows(subset) for subset in range(3)])
    assignments = np.empty(len(windows), int)
    for label in range(len(classes)):
        assignments[windows.labels == label] = rng.permutation(class_assignments)
    train, validation, test = (windows[assignments == subset] for subset in range(3))
    if sampling.is_limited:
        train = _select_training_windows(train, classes, sampling, seed, "training windows")
    return Split(train, validation, test, classes)


def strict(recordings: Sequence[Recording], sampling: Sampling, seed: int) -> Split:
    """Split every recording in time, so that no test window overlaps a training window.

    Args:
        recordings: The labelled recordings.
        sampling: The length and number of the windows.
        seed: Sets the position of the validation and test segments in the recordings.

    Returns:
        The training, validation and test windows.
    """
    partition = _partition_by_time(recordings, sampling.ratio, rotation=seed)
    return _extract_split(partition, sampling, recordings, seed)


def unseen_bearings(recordings: Sequence[Recording], sampling: Sampling, seed: int) -> Split:
    """Split so that a third of each class's bearings are used only for testing.

    A class with fewer than three bearings, such as CWRU's healthy class, is split by operating
    condition instead.

    Args:
        recordings: The labelled recordings, whose `group` names the bearing.
        sampling: The length and number of the windows.
        seed: Selects the fold. Together, seeds 0, 1 and 2 test every bearing once.

    Returns:
        The training, validation and test windows.
    """
    held_out: list[Recording] = []
    for members in _group_by_label(recordings).values():
        units = [recording.group for recording in members]
        if len(set(units)) < BEARING_FOLDS:
            units = [recording.condition for recording in members]
        fold = sorted(set(units))[seed % BEARING_FOLDS :: BEARING_FOLDS]
        held_out += [member for member, unit in zip(members, units, strict=True) if unit in fold]
    partition = _partition_by_recording(recordings, held_out, sampling)
    return _extract_split(partition, sampling, recordings, seed)


def split_user_data(
    recordings: Sequence[Recording], sampling: Sampling, seed: int
) -> tuple[Split, dict[str, str]]:
    """Split a user's recordings, with the most demanding test that each class allows.

    Args:
        recordings: The labelled recordings.
        sampling: The length and number of the windows.
        seed: Selects the held-out groups or recordings.

    Returns:
        The split, and the level at which each class was split. In order of preference, the levels
        are "groups", "recordings" and "time".
    """
    partition, split_levels = _partition_user_data(recordings, sampling, seed)
    return _extract_split(partition, sampling, recordings, seed), split_levels


def find_shortest_segment(
    recordings: Sequence[Recording], window_length: int, seed: int
) -> Segment:
    """Return the shortest segment from which `split_user_data` would extract windows.

    Args:
        recordings: The labelled recordings.
        window_length: The number of samples in a window, on which the split depends.
        seed: The seed of the split.
    """
    partition, _ = _partition_user_data(recordings, Sampling(window_length), seed)
    return min(chain(*partition), key=lambda segment: segment.stop - segment.start)


def select_held_out(
    recordings: Sequence[Recording],
    units: Sequence[str],
    min_unit_count: int,
    seed: int,
    training_units: Collection[str] = (),
) -> list[Recording]:
    """Select about a fifth of each class to hold out.

    Args:
        recordings: The labelled recordings.
        units: The name of each recording's group or file. A unit is held out as a whole, even if it
            contains several classes.
        min_unit_count: The number of units that every class must have.
        seed: The seed of the selection.
        training_units: Units that are never held out.

    Returns:
        The held-out recordings. The list is empty unless every class has both held-out units and
        units that remain for training.
    """
    unit_order = list(dict.fromkeys(units))
    units_by_label: dict[str, set[str]] = {}
    for recording, unit in zip(recordings, units, strict=True):
        units_by_label.setdefault(recording.label, set()).add(unit)
    unit_sets = sorted(units_by_label.values(), key=len)
    if len(unit_sets[0]) < min_unit_count:
        return []
    # Every class starts at the same relative position. If the files are named consistently, every
    # class then holds out the same speed or load, so the condition does not reveal the class.
    position = np.random.default_rng(seed).random()
    held_out: set[str] = set()
    for class_units in unit_sets:
        target_count = max(1, round(len(class_units) / 5))
        candidates = sorted(class_units, key=unit_order.index)
        for unit in np.roll(candidates, -int(position * len(candidates))).tolist():
            is_needed = unit not in training_units and len(class_units & held_out) < target_count
            if is_needed and all(unit_set - held_out - {unit} for unit_set in unit_sets):
                held_out.add(unit)
    if not all(unit_set & held_out for unit_set in unit_sets):
        return []
    return [member for member, unit in zip(recordings, units, strict=True) if unit in held_out]


def _partition_user_data(
    recordings: Sequence[Recording], sampling: Sampling, seed: int
) -> tuple[Partition, dict[str, str]]:
    held_out = _hold_out_groups(recordings, seed)
    split_levels = {recording.label: "groups" for recording in held_out}
    for label, members in _group_by_label(recordings).items():
        if label not in split_levels:
            test_members = select_held_out(members, [member.name for member in members], 3, seed)
            split_levels[label] = "recordings" if test_members else "time"
            held_out += test_members
    partition: Partition = [[], [], []]
    if unsplit := [member for member in recordings if split_levels[member.label] != "time"]:
        partition = _partition_by_recording(unsplit, held_out, sampling)
    if time_split := [member for member in recordings if split_levels[member.label] == "time"]:
        ratio = (2, 1, 1) if _has_short_recording(time_split, sampling) else sampling.ratio
        for subset, segments in enumerate(_partition_by_time(time_split, ratio)):
            partition[subset] += segments
    return partition, dict(sorted(split_levels.items()))


def _hold_out_groups(recordings: Sequence[Recording], seed: int) -> list[Recording]:
    """Select whole groups to hold out, from every class that has at least two groups."""

    def get_groups(members: Sequence[Recording]) -> list[str]:
        return [member.group or member.name for member in members]

    grouped_classes = [
        members
        for members in _group_by_label(recordings).values()
        if any(member.group for member in members) and len(set(get_groups(members))) > 1
    ]
    if not grouped_classes:
        return []
    candidates = list(chain(*grouped_classes))
    training_groups = {recording.group for recording in set(recordings) - set(candidates)}
    # If shared groups cannot be held out for all classes at once, each class selects separately.
    return select_held_out(candidates, get_groups(candidates), 2, seed, training_groups) or [
        recording
        for members in grouped_classes
        for recording in select_held_out(members, get_groups(members), 2, seed)
    ]


def _partition_by_recording(
    recordings: Sequence[Recording], held_out: Sequence[Recording], sampling: Sampling
) -> Partition:
    """Test on `held_out`, and validate on the end of every other recording.

    If the recordings are too short for that, whole ones are used for validation where possible.
    """
    remaining = [recording for recording in recordings if recording not in held_out]
    names = [recording.name for recording in remaining]
    is_short = _has_short_recording(remaining, sampling)
    if is_short and (validation_recordings := select_held_out(remaining, names, 2, seed=0)):
        train = whole([member for member in remaining if member not in validation_recordings])
        return [train, whole(validation_recordings), whole(held_out)]
    train, validation, _ = _partition_by_time(remaining, (3, 1, 0) if is_short else (9, 1, 0))
    return [train, validation, whole(held_out)]


def _partition_by_time(
    recordings: Sequence[Recording], ratio: tuple[int, int, int], rotation: int = 0
) -> Partition:
    """Divide each recording into `sum(ratio)` equal blocks, and assign them to the subsets.

    The order is training, validation, test, shifted cyclically by `rotation` blocks.
    """
    assignments = np.roll(np.repeat(range(3), ratio), rotation)
    partition: Partition = [[], [], []]
    for recording in recordings:
        edges = np.linspace(0, len(recording.signal), len(assignments) + 1).astype(int).tolist()
        start_block = 0
        for subset, run in groupby(assignments):
            stop_block = start_block + len(list(run))
            partition[subset].append(Segment(recording, edges[start_block], edges[stop_block]))
            start_block = stop_block
    return partition


def _extract_split(
    partition: Partition, sampling: Sampling, recordings: Sequence[Recording], seed: int
) -> Split:
    classes = class_names(recordings)
    train, validation, test = (
        cut(segments, sampling.length, sampling.count_windows(subset), classes)
        for subset, segments in enumerate(partition)
    )
    description = "training windows"
    if sampling.train_per_class:
        train = _extract_disjoint_windows(partition[TRAIN], sampling.length, classes)
        description = f"training windows of {sampling.length} samples that do not overlap"
    if sampling.is_limited:
        train = _select_training_windows(train, classes, sampling, seed, description)
    return Split(train, validation, test, classes)


def _extract_disjoint_windows(segments: list[Segment], length: int, classes: list[str]) -> Windows:
    """Return as many windows as fit end to end into the segments."""
    rows = [
        (index, start, classes.index(segment.recording.label))
        for index, segment in enumerate(segments)
        for start in range(segment.start, segment.stop - length + 1, length)
    ]
    return Windows(tuple(segments), length, *np.array(rows, int).reshape(-1, 3).T)


def _select_training_windows(
    candidates: Windows, classes: list[str], sampling: Sampling, seed: int, description: str
) -> Windows:
    """Draw each class's training windows, evenly from its recordings.

    With the same seed, a smaller selection is part of every larger one. Each window becomes a
    segment of its own, because augmentation crops from anywhere in a window's segment.
    """
    rng = np.random.default_rng([seed, 1])  # independent of the split's own random numbers
    recordings = [candidates.segments[index].recording for index in candidates.segment_indices]
    selected: list[int] = []
    for label, name in enumerate(classes):
        count = sampling.train_per_class or sampling.count_windows(TRAIN)
        if name not in sampling.healthy_classes:
            count = round(count / sampling.imbalance)
        indices = rng.permutation(np.flatnonzero(candidates.labels == label)).tolist()
        if count > len(indices):
            raise TooFewWindowsError(
                f"train_per_class {sampling.train_per_class}: class {name} has only "
                f"{len(indices)} {description}"
            )
        if not count:
            raise TooFewWindowsError(
                f"imbalance {sampling.imbalance:g}: leaves class {name} no training window"
            )
        indices_by_recording: dict[Recording, list[int]] = {}
        for index in indices:
            indices_by_recording.setdefault(recordings[index], []).append(index)
        interleaved = chain(*zip_longest(*indices_by_recording.values()))
        selected += sorted([index for index in interleaved if index is not None][:count])
    windows = candidates[np.array(selected)]
    segments = tuple(
        Segment(recordings[index], start, start + windows.length)
        for index, start in zip(selected, windows.starts.tolist(), strict=True)
    )
    return replace(windows, segments=segments, segment_indices=np.arange(len(windows)))


def _group_by_label(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    return {
        label: [recording for recording in recordings if recording.label == label]
        for label in class_names(recordings)
    }


def _has_short_recording(recordings: Sequence[Recording], sampling: Sampling) -> bool:
    """Return whether a tenth of some recording is shorter than a window."""
    return min(len(recording.signal) for recording in recordings) < 10 * sampling.length


PROTOCOLS: dict[str, Callable[[Sequence[Recording], Sampling, int], Split]] = {
    "published": published,
    "strict": strict,
    "unseen-bearings": unseen_bearings,
}
