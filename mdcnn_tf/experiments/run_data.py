"""The windows that a run trains and tests on, with their noise, and the model that fits them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import keras
import numpy as np

from mdcnn_tf import models
from mdcnn_tf.architectures import Architecture
from mdcnn_tf.experiments.run import RecordingsByCondition, Run, Trial
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.windows import Windows, overlap_share
from mdcnn_tf.training import adabn

# Each set of windows gets independent noise from the run's seed.
TEST_STREAM, VALIDATION_STREAM, TRAINING_STREAM, UNLABELED_STREAM = range(4)


class RunData:
    """One run's split of `recordings`, which must cover `run.all_conditions`."""

    def __init__(self, run: Run, recordings: RecordingsByCondition) -> None:
        self.run = run
        self.recordings = recordings
        self.split = run.split_recordings(recordings)

    @cached_property
    def train(self) -> Windows:
        noise = Trial(snr_db=self.run.train_snr_db)
        return perturb_windows(self.split.train, noise, self.run.seed, TRAINING_STREAM)

    @cached_property
    def validation(self) -> Windows:
        noise = Trial(snr_db=self.run.train_snr_db)
        return perturb_windows(self.split.validation, noise, self.run.seed, VALIDATION_STREAM)

    def create_test_windows(self, trial: Trial) -> Windows:
        windows = self.run.get_test_windows(self.recordings, self.split, trial)
        return perturb_windows(windows, trial, self.run.seed)

    def create_unlabeled_windows(self, trial: Trial) -> Windows:
        windows = self.run.get_unlabeled_windows(self.recordings, self.split, trial)
        return perturb_windows(windows, trial, self.run.seed, UNLABELED_STREAM)

    def compute_overlap(self, trial: Trial) -> float:
        """Return the fraction of a trial's test windows that overlap a training window."""
        windows = self.run.get_test_windows(self.recordings, self.split, trial)
        return overlap_share(windows, self.split.train)

    def build_model(self, architecture: Architecture | None, seed: int) -> Any:
        """Return the run's untrained network or estimator. Without `architecture`, look it up."""
        run, windows = self.run, self.split.train
        keras.utils.set_random_seed(seed)  # also seeds NumPy, which a user's builder may draw from
        sizes = (windows.length, len(self.split.classes))
        options = (run.feature_options, run.network_options, architecture)
        return models.build(run.model, *sizes, *options, channels=windows.channel_count)  # type: ignore[arg-type]

    @contextmanager
    def prepare_test(
        self,
        trial: Trial,
        model: keras.Model,
        adapt: Callable[[keras.Model, Windows], None] = adabn.apply_adabn,
    ) -> Iterator[Windows]:
        """Yield a trial's test windows. With AdaBN, `model` is adapted until the block ends."""
        weights = model.get_weights() if self.run.adapt == "adabn" else None
        if weights:
            adapt(model, self.create_unlabeled_windows(trial))
        yield self.create_test_windows(trial)
        if weights:
            model.set_weights(weights)


def perturb_windows(
    windows: Windows, trial: Trial, seed: int, stream: int = TEST_STREAM
) -> Windows:
    """Return the windows with the trial's noise, gain and offset applied.

    Each window gets different noise. With the same `seed`, each `stream` gives independent noise.
    """
    if not (trial.is_perturbed and len(windows)):
        return windows
    rows = windows.samples()
    if trial.snr_db is not None:
        rng = np.random.default_rng([seed, stream, 1])
        for block in np.array_split(rows.swapaxes(1, -1), len(rows) // 1024 + 1):  # views
            block[:] = add_noise(block, trial.snr_db, rng)
    rows *= trial.gain
    rows += trial.offset
    return windows.with_samples(rows)
