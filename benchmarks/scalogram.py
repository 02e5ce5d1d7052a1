"""Times `pywt.cwt` and the scalogram layers. Prints microseconds per window."""

import json
from functools import partial

import numpy as np
import pywt

from mdcnn_tf.experiments.inspection import measure_median_seconds
from mdcnn_tf.features.inputs import scalogram_image
from mdcnn_tf.features.scalogram import compute_scales

BATCH_SIZE = 128


def time_scalograms(window: int) -> list[float]:
    windows = np.random.default_rng(0).standard_normal((BATCH_SIZE, window), np.float32)
    call_pywavelets = partial(
        pywt.cwt, windows[0], compute_scales("morl", 100, "frequency"), "morl"
    )
    call_layers = partial(scalogram_image(window).predict_on_batch, windows)
    return [
        1e6 * measure_median_seconds(call_pywavelets, 2),
        1e6 * measure_median_seconds(call_layers, 2) / BATCH_SIZE,
    ]


if __name__ == "__main__":
    print(
        json.dumps(
            {f"Scalogram of {window} samples": time_scalograms(window) for window in (100, 1000)}
        )
    )
