import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly, welch
from support import RATE, create_noise_recording, simulate_vibration

from mdcnn_tf import datasets
from mdcnn_tf.signals.bearing import BEARINGS
from mdcnn_tf.signals.envelope import analyse
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import get_rate_ratio, resample
from mdcnn_tf.signals.spectra import compute_power_spectra


@given(st.floats(-10, 20), st.floats(0.01, 100))
def test_added_noise_has_the_stated_snr(snr_db, gain):
    clean = gain * simulate_vibration("inner").reshape(2, -1) * np.array([[1], [10]], np.float32)
    noise = add_noise(clean, snr_db, np.random.default_rng(0)) - clean
    assert 10 * np.log10(clean.var(1) / noise.var(1)) == pytest.approx([snr_db] * 2, abs=0.15)


def test_resampling_preserves_the_passband_and_removes_aliases():
    time = np.arange(20_000) / 20_000
    tones = np.sin(2 * np.pi * 1000 * time) + np.sin(2 * np.pi * 9000 * time)
    downsampled = resample(Recording(tones.astype(np.float32), 20_000, "tones"), 12_000)
    amplitudes = np.abs(np.fft.rfft(downsampled.signal)) / 6000
    assert amplitudes[1000] == pytest.approx(1, abs=0.01)
    assert amplitudes[3000] < 0.01


def test_geometry_gives_cwrus_published_orders():
    orders = BEARINGS["6205"]
    actual = [orders.inner, orders.outer, orders.ball, orders.cage]
    assert actual == pytest.approx([5.4152, 3.5848, 4.7135, 0.39828], abs=2e-4)


@pytest.mark.parametrize("location", ["inner", "outer", "ball", "normal"])
def test_simulated_impacts_have_the_fault_frequency(location):
    result = analyse(
        Recording(simulate_vibration(location), RATE, location), 1800, BEARINGS["6205"]
    )
    assert result.verdict == location.replace("normal", "none")


def test_simulated_data_are_labeled_and_not_separable_by_level():
    recordings = datasets.load("cwru", source="simulated")
    assert len(recordings) == 48
    assert all("simulated" in recording.name for recording in recordings)
    labels_by_level = [
        recording.label
        for recording in sorted(recordings, key=lambda recording: recording.signal.std())
    ]
    assert np.sum(np.array(labels_by_level[1:]) != labels_by_level[:-1]) > 22  # 11 if it did


@given(st.integers(2, 3000), st.sampled_from([750, 11_025, 20_000, 48_000, 48_828, 3_000_000]))
def test_resampling_matches_scipy(sample_count, rate):
    signal = create_noise_recording(sample_count).signal + 3
    rate_ratio = get_rate_ratio(12_000, rate)
    expected = resample_poly(signal.astype(float), *rate_ratio.as_integer_ratio(), padtype="mean")
    resampled = resample(Recording(signal, rate, "noise"), 12_000)
    np.testing.assert_allclose(resampled.signal, expected, atol=2e-6)


@pytest.mark.parametrize(
    ("gain", "offset", "tone_amplitude"),
    [(1, 0, 0), (1e25, 0, 0), (1e-22, 0, 0), (30, 2**23, 0), (1, 0, 1e6)],
)
def test_power_spectra_match_welch_at_any_scale(gain, offset, tone_amplitude):
    noise = np.random.default_rng(0).standard_normal((3, 2048))
    signals = np.float32(
        gain * noise + offset + tone_amplitude * np.sin(np.arange(2048) * np.pi / 8)
    )
    expected = welch(signals.astype(float), nperseg=256)[1][:, 1:-1] / 256
    np.testing.assert_allclose(compute_power_spectra(signals, 128)[:, :-1], expected, rtol=1e-4)
