import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import butter, resample_poly, sosfilt
from support import RATE, needs_recordings, simulate_vibration

from mdcnn_tf import datasets
from mdcnn_tf.signals.fingerprint import compute_fingerprint
from mdcnn_tf.signals.fingerprint_index import FingerprintIndex
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample


def make_recording(signal, rate=RATE):
    return Recording(np.asarray(signal, np.float32), rate, "")


def build_index(signals, rate=RATE):
    fingerprints = [compute_fingerprint(make_recording(signal, rate)) for signal in signals]
    return FingerprintIndex(fingerprints, rate)


def find_pairs(signals, rate):
    """Return the pairs of different signals that are reported as copies."""
    index = build_index(signals, rate)
    matches = [index.find_matches(make_recording(signal, rate)) for signal in signals]
    return {(row, other) for row, others in enumerate(matches) for other in others - {row}}


def make_tonal_signal(sample_count, harmonic_count, noise, seed):
    """Every seed has the same tones in the same phases, as after a triggered acquisition."""
    harmonics = np.arange(1, harmonic_count + 1)[:, None]
    phases = 2 * np.pi * 0.39 / harmonic_count * harmonics * np.arange(sample_count) + harmonics**2
    return np.sin(phases).sum(axis=0) + np.random.default_rng(seed).normal(0, noise, sample_count)


def quantize(signal, bit_count):
    return np.round(signal / np.ptp(signal) * 2**bit_count)


LONG_SIGNAL = simulate_vibration("outer", seconds=60)
INDEX = build_index([simulate_vibration("outer", seed=1), LONG_SIGNAL])
TRANSFORMS = {  # each returns a signal and the factor of its sample rate
    "gain and offset": lambda signal: (5 - 3 * signal, 1),
    "low-pass filter": lambda signal: (sosfilt(butter(4, 0.6, output="sos"), signal), 1),
    "moving average": lambda signal: (np.convolve(signal, np.ones(3), "same"), 1),
    "downsampling": lambda signal: (resample_poly(signal, 2, 3), 2 / 3),
    "upsampling": lambda signal: (resample_poly(signal, 147, 80), 147 / 80),
    "8 bits": lambda signal: (quantize(signal, 8), 1),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@given(start=st.integers(0, 700_000))
def test_half_a_second_of_a_transformed_copy_is_found(name, start):
    signal, factor = TRANSFORMS[name](LONG_SIGNAL[start : start + RATE // 2])
    assert INDEX.find_matches(make_recording(signal, factor * RATE)) == {1}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_transformed_copy_of_a_tonal_recording_is_found(name):
    signals = [make_tonal_signal(3000, 1, 0.03, seed) for seed in range(3)]
    signal, factor = TRANSFORMS[name](signals[1])
    assert build_index(signals, 1000).find_matches(make_recording(signal, factor * 1000)) == {1}


def test_a_long_copy_is_found_under_added_noise():
    noise = np.random.default_rng(0).normal(0, 0.05, 3 * RATE)
    assert INDEX.find_matches(make_recording(LONG_SIGNAL[7 : 7 + 3 * RATE] + noise)) == {1}


@pytest.mark.parametrize(("rate", "start"), [(48_000, 20_001), (20_000, 7_003)])
def test_an_excerpt_is_found_though_training_saw_it_resampled(rate, start):
    original = make_recording(simulate_vibration("inner", rate=rate), rate)
    index = build_index([resample(original, RATE).signal])
    excerpt = original.signal[start : start + rate // 2]
    assert index.find_matches(make_recording(excerpt, rate)) == {0}


def test_an_excerpt_is_found_inside_other_samples():
    other = simulate_vibration("outer", seed=2)
    signal = np.r_[other[:20_000], LONG_SIGNAL[5001:13_001], other[20_000:]]
    assert INDEX.find_matches(make_recording(signal)) == {1}


@pytest.mark.parametrize("sample_count", [128, 200, 1000])
def test_scaled_copies_are_found_among_bursts(sample_count):
    signals = [make_tonal_signal(sample_count, 2, 0.05, seed) for seed in range(20)]
    pairs = find_pairs([*signals, 2 * signals[3] + 1, -signals[3]], 200)
    assert pairs == {(3, 20), (3, 21), (20, 3), (20, 21), (21, 3), (21, 20)}


@pytest.mark.parametrize("noise", [0.001, 0.1])
@pytest.mark.parametrize("harmonic_count", [1, 3, 20])
@pytest.mark.parametrize(("sample_count", "rate"), [(200, 200), (3000, 1000), (12_000, RATE)])
def test_independent_tonal_recordings_are_not_copies(sample_count, rate, harmonic_count, noise):
    signals = [make_tonal_signal(sample_count, harmonic_count, noise, seed) for seed in range(6)]
    assert find_pairs(signals, rate) == set()


def test_another_recording_of_the_same_fault_is_not_a_copy():
    assert (
        INDEX.find_matches(make_recording(simulate_vibration("outer", seed=2, seconds=60))) == set()
    )


@pytest.mark.parametrize("sample_count", [1, 5, 64, 100, 5000])
def test_constant_and_very_short_signals_match_nothing(sample_count):
    assert find_pairs([np.ones(sample_count), np.zeros(sample_count)], RATE) == set()


@needs_recordings
@pytest.mark.parametrize(("rate", "sample_count"), [(20_000, 2000), (20_000, 10_000), (2000, 1000)])
def test_clips_of_a_very_repetitive_real_fault_are_not_copies(rate, sample_count):
    recording = next(entry for entry in datasets.load("uestc") if "I_1400" in entry.name)
    clips = resample(recording, rate).signal[: 24 * sample_count].reshape(24, -1)
    assert find_pairs([*clips, quantize(clips[5], 12)], rate) == {(5, 24), (24, 5)}


def test_a_fingerprint_takes_under_400_bytes_a_second():
    arrays = [array for part in compute_fingerprint(make_recording(LONG_SIGNAL)) for array in part]
    assert sum(array.nbytes for array in arrays) < 400 * 60
