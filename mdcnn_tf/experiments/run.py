"""Describes one training run as plain data, which can be compared, stored and sent to a worker."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mdcnn_tf.protocols import PROTOCOLS, TRAIN, Sampling, Split, strict
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Windows, cut, whole
from mdcnn_tf.training.recipes import Recipe

Record = dict[str, Any]  # what a finished run measured; see `execute_stack`
RecordingsByCondition = Mapping[str, list[Recording]]


def select_recordings(
    recordings: RecordingsByCondition, conditions: Iterable[str]
) -> list[Recording]:
    """Return the recordings at all of `conditions` as one list."""
    return [recording for condition in conditions for recording in recordings[condition]]


@dataclass(frozen=True)
class Trial:
    """One test of a trained model."""

    conditions: tuple[str, ...] = ()  # other loads or speeds to test at; if empty, use the split
    per_class: int = 0  # the number of windows per class at those other conditions
    snr_db: float | None = None
    gain: float = 1.0
    offset: float = 0.0
    task: str = ""  # its name in tables
    held_out: bool = False  # test only on a segment of each recording that adaptation did not use
    validation: bool = False  # use the validation windows, to choose settings without the test

    @property
    def is_perturbed(self) -> bool:
        """Whether the test windows get noise, a gain or an offset."""
        return (self.snr_db, self.gain, self.offset) != (None, 1, 0)


@dataclass(frozen=True)
class Run:
    """One training of one model with one seed, and the trials that test it."""

    model: str
    dataset: str  # a name in `datasets.DATASETS`; for a user's manifest, its path
    source: str  # "official", "simulated" or a directory
    conditions: tuple[str, ...]  # the loads or speeds it trains on
    protocol: str
    sampling: Sampling
    recipe: Recipe
    seed: int
    trials: tuple[Trial, ...] = (Trial(),)
    train_snr_db: float | None = None
    mean_of_last: int = 0  # if not 0, report the mean accuracy of this many final epochs
    feature_options: dict[str, Any] = field(default_factory=dict)
    network_options: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)  # only copied into the table of results
    reader_options: dict[str, Any] = field(default_factory=dict)  # how to read the recordings
    overridden: tuple[str, ...] = ()  # the fields of `recipe` that the user's options set
    adapt: str = "none"  # "adabn" adapts to each trial in turn; "mmd" and "dann" allow one trial
    channel_index: int | None = None  # if given, use only this one of the recordings' channels

    @property
    def all_conditions(self) -> list[str]:
        """Every load or speed at which the run trains or tests."""
        test_conditions = (condition for trial in self.trials for condition in trial.conditions)
        return list(dict.fromkeys([*self.conditions, *test_conditions]))

    def split_recordings(self, recordings: RecordingsByCondition) -> Split:
        """Return the run's training, validation and test windows."""
        training_recordings = select_recordings(recordings, self.conditions)
        return PROTOCOLS[self.protocol](training_recordings, self.sampling, self.seed)

    def get_test_windows(
        self, recordings: RecordingsByCondition, split: Split, trial: Trial
    ) -> Windows:
        """Return the windows that a trial tests on, before any noise, gain or offset is applied."""
        if not trial.conditions:
            return split.validation if trial.validation else split.test
        candidates = select_recordings(recordings, trial.conditions)
        test_recordings = [
            recording for recording in candidates if recording.label in split.classes
        ]
        segments = whole(test_recordings)
        if trial.held_out:
            segments = list(self._split_by_time(test_recordings).test.segments)
        return cut(segments, self.sampling.length, trial.per_class, split.classes)

    def get_unlabeled_windows(
        self, recordings: RecordingsByCondition, split: Split, trial: Trial
    ) -> Windows:
        """Return the windows that adaptation uses from a trial's conditions.

        There are as many as a full training set has. The labels are removed before the windows
        are cut, so they cannot even influence how many windows each class gets.
        """
        labeled = select_recordings(recordings, trial.conditions)
        unlabeled = [replace(recording, label="") for recording in labeled]
        segments = whole(unlabeled)
        if trial.held_out:
            segments = list(self._split_by_time(unlabeled).train.segments)
        window_count = len(split.classes) * self.sampling.count_windows(TRAIN)
        return cut(segments, self.sampling.length, window_count, [""])

    def _split_by_time(self, recordings: list[Recording]) -> Split:
        return strict(recordings, self.sampling.remove_limits(), self.seed)

    def __str__(self) -> str:
        conditions = "+".join(self.conditions)
        if self.adapt != "none":
            conditions += f", {self.adapt} for {' '.join(trial.task for trial in self.trials)}"
        return f"{self.model} ({self.protocol}, {conditions}, seed {self.seed})"
