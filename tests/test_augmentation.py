import numpy as np
import pytest
from support import RATE

from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import Segment, cut
from mdcnn_tf.training import augmentation

LENGTH = 512


def augment(signal, start, stop):
    recording = Recording(signal.astype(np.float32), RATE, "", "a")
    windows = cut([Segment(recording, start, stop)], LENGTH, 200, ["a"])
    return augmentation.augment_windows(windows, np.random.default_rng(0))


@pytest.mark.parametrize("segment_length", [LENGTH, LENGTH + 8, 2 * LENGTH])
def test_augmentation_never_reads_outside_the_training_segment(segment_length):
    signal = np.random.default_rng(0).standard_normal(3000)
    signal[:1000] = signal[1000 + segment_length :] = np.nan
    augmented = augment(signal, 1000, 1000 + segment_length)
    assert np.isfinite(augmented).all()
    assert len(np.unique(augmented[:, 0])) == 200


def test_augmented_channels_stay_aligned(monkeypatch):
    for name in ("STRONG_NOISE_EQUALIZER_DB", "SPEED_CHANGE_EQUALIZER_DB"):
        monkeypatch.setattr(augmentation, name, 0)
    for name in ("STRONG_NOISE_SNR_DB", "SPEED_CHANGE_SNR_DB"):
        monkeypatch.setattr(augmentation, name, (200, 200))
    signal = np.random.default_rng(0).standard_normal((9000, 1)) * [1, -3]
    augmented = augment(signal, 0, 9000)
    assert augmented.shape == (200, LENGTH, 2)
    np.testing.assert_allclose(augmented[..., 1], -3 * augmented[..., 0], atol=1e-4)
