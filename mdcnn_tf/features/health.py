"""Measures a machine's vibration level and impacts, for anomaly detection."""

import math
from typing import Any

import keras
from keras import KerasTensor as Tensor
from keras import ops

from mdcnn_tf.features.spectrogram import LogSpectrogram, limit_frame_length
from mdcnn_tf.features.statistics import EPSILON, standardize_windows

BAND_COUNT = 16
DB_PER_LOG_POWER = 10 / math.log(10)
FLOOR = 1e-7  # early damage shows in bands far weaker than the shaft's own vibration


@keras.saving.register_keras_serializable("mdcnn_tf")
class HealthMeasures(keras.layers.Layer):
    """Maps each window to 20 health indicators, all in decibels.

    In order, they are the overall level, the kurtosis of the samples, the kurtosis of their first
    differences (in which a strong low frequency cannot mask weak impacts), the peak of the envelope
    spectrum (which detects weak periodic impacts), and the level in 16 equal frequency bands.

    Args:
        window: The number of samples in a window.
    """

    def __init__(self, window: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.window = window
        # A longer window means a higher sample rate. Pooling keeps one step near a millisecond.
        pool = max(1, window // 8192)
        self.spectrogram = LogSpectrogram(4 * BAND_COUNT, 2 * BAND_COUNT, pool, FLOOR)
        # The envelope needs 15 steps, so a window under 512 samples gets shorter frames for it.
        hop = limit_frame_length(2 * BAND_COUNT, window // 16)
        self.short_spectrogram = (
            LogSpectrogram(2 * hop, hop, 1, FLOOR) if hop < 2 * BAND_COUNT else None
        )
        self.step_count = (window // hop - 1) // pool
        frame = limit_frame_length(128, self.step_count)
        self.envelope_spectrum = LogSpectrogram(
            frame, frame // 2, self.step_count // (frame // 2) - 1
        )

    def build(self, input_shape: tuple) -> None:
        self.spectrogram.build(input_shape)
        if self.short_spectrogram:
            self.short_spectrogram.build(input_shape)
        self.envelope_spectrum.build((None, self.step_count))

    def call(self, windows: Tensor) -> Tensor:
        standardized, _, std = standardize_windows(windows)
        level = 2 * ops.log(ops.maximum(std, EPSILON))
        kurtoses = [
            ops.log(ops.mean(ops.square(ops.square(values)), axis=1, keepdims=True) + EPSILON)
            for values in (
                standardized,
                standardize_windows(standardized[:, 1:] - standardized[:, :-1])[0],
            )
        ]
        power = ops.exp(self.spectrogram(standardized))  # by time and frequency
        mean_power = ops.mean(power, axis=1, keepdims=True)
        if self.short_spectrogram:
            power = ops.exp(self.short_spectrogram(standardized))
        # Every frequency has equal weight.
        envelope = ops.mean(power / ops.mean(power, axis=1, keepdims=True), axis=2) - 1
        envelope_peak = ops.max(self.envelope_spectrum(envelope), axis=2)
        bands = ops.log(ops.mean(ops.reshape(mean_power, (-1, BAND_COUNT, 2)), axis=2)) + level
        return DB_PER_LOG_POWER * ops.concatenate([level, *kurtoses, envelope_peak, bands], axis=1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"window": self.window}
