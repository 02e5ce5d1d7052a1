"""Estimates how long the remaining runs will take. Each finished run corrects the estimate."""

import math
from typing import TYPE_CHECKING

import numpy as np

from mdcnn_tf.experiments.run import Run
from mdcnn_tf.protocols import TRAIN

if TYPE_CHECKING:
    import keras

    from mdcnn_tf.experiments.job import Job

# Approximate costs on one core, from the committed records. Processors differ by a factor of four.
SECONDS_PER_RUN = 2.0
SECONDS_PER_FEATURE = 1.5e-8  # for computing each value of the network's input
SECONDS_PER_AUGMENTED_SAMPLE = 1e-7
SECONDS_PER_FLOP = 4e-11  # for each operation of the forward pass, with its gradients


def estimate_run_seconds(
    run: Run, model: "keras.Model", flops: int | None, class_count: int
) -> float:
    """Return an initial estimate of a run's duration. `flops` is from `inspection.count_flops`."""
    if flops is None:  # a scikit-learn estimator
        return SECONDS_PER_RUN
    recipe, length = run.recipe, run.sampling.length
    if recipe.steps:
        window_count = recipe.steps * recipe.batch_size
    else:
        window_count = class_count * run.sampling.count_windows(TRAIN)
    window_count *= 2 if run.adapt in ("mmd", "dann") else 1
    epoch_count = min(recipe.epochs, 1.5 * (recipe.patience or math.inf))
    feature_count = sum(
        math.prod(size or length for size in tensor.shape[1:])
        for tensor in model.get_layer("network").inputs
    )
    window_seconds = SECONDS_PER_FEATURE * feature_count + SECONDS_PER_FLOP * flops
    if recipe.augment:
        window_seconds += SECONDS_PER_AUGMENTED_SAMPLE * length
    return SECONDS_PER_RUN + epoch_count * window_count * window_seconds


class DurationEstimator:
    """Scales the initial estimates by the ratio of measured to estimated time, for each model."""

    def __init__(self) -> None:
        # Measured and estimated seconds, by model. The key None covers all models.
        self.totals: dict[str | None, np.ndarray] = {}

    def update(self, job: "Job", measured_seconds: float) -> None:
        """Add the measured duration of a finished job."""
        for key in (job.run.model, None):
            self.totals[key] = np.add(
                self.totals.get(key, 0), [measured_seconds, job.estimated_seconds]
            )

    def estimate_seconds(self, job: "Job") -> float:
        """Return the corrected estimate of a job's duration."""
        measured, estimated = self.totals.get(job.run.model, self.totals.get(None, np.ones(2)))
        return job.estimated_seconds * measured / estimated
