from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, sosfilt, sosfiltfilt
from support import RATE, needs_recordings, simulate_vibration

from mdcnn_tf import InputError, datasets
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.screening import CLIPPING_MESSAGE, find_signal_defect, require_sound

SIGNAL = simulate_vibration("outer")
INDICES = np.arange(len(SIGNAL))
NOISE = np.random.default_rng(0).standard_normal(len(SIGNAL))
PINK_NOISE = np.fft.irfft(np.fft.rfft(NOISE) / np.sqrt(np.arange(len(SIGNAL) // 2 + 1) + 1))


def make_mains_signal(frequency):
    return sum(
        np.sin(2 * np.pi * harmonic * frequency * INDICES / RATE) / harmonic
        for harmonic in (1, 3, 5)
    )


def make_tone(frequency):
    return np.sin(2 * np.pi * frequency * INDICES / RATE + 0.3)


def apply_high_pass(signal, order=1, frequency=10, rate=RATE, apply=sosfilt):
    return apply(butter(order, frequency, "highpass", fs=rate, output="sos"), signal)


def validate_signal(signal):
    require_sound(Recording(np.asarray(signal, np.float32), RATE, "input.wav"))


CLIPPED = SIGNAL.clip(-SIGNAL.std() / 2, SIGNAL.std() / 2)
INVALID_SIGNALS = {
    "constant": (0 * SIGNAL + 2, "constant at 2"),
    "white noise": (NOISE, "only hiss"),
    "pink noise": (PINK_NOISE, "only hiss"),
    "50 Hz": (make_mains_signal(50), "mains hum"),
    "60 Hz with noise": (make_mains_signal(60.05) + 0.2 * NOISE, "mains hum"),
    "rectifier hum with noise": (make_tone(100) + make_tone(200) + 0.2 * NOISE, "mains hum"),
    "hum between two bins": (5 * make_tone(50.1) + NOISE, "mains hum"),
    "noise with weak hum": (0.7 * make_mains_signal(50) + NOISE, "only hiss"),
    "brown noise": (np.cumsum(NOISE), "only hiss"),
    "quantization noise": (NOISE.round().clip(-2, 2), "rounding noise"),
    "clipped": (SIGNAL.clip(-SIGNAL.std() / 3, SIGNAL.std() / 3), "clipped"),
    "clipped on one side": (SIGNAL.clip(None, SIGNAL.std() / 3), "clipped"),
    "clipped to a square wave": ((make_tone(5) + 0.01 * NOISE).clip(-0.02, 0.02), "clipped"),
    "clipped and AC-coupled": (apply_high_pass(CLIPPED), "clipped"),
    "clipped and filtered steeply": (apply_high_pass(CLIPPED, 4, 20), "clipped"),
    "clipped and filtered both ways": (apply_high_pass(CLIPPED, 2, apply=sosfiltfilt), "clipped"),
    "clipped on one side and AC-coupled": (apply_high_pass(SIGNAL.clip(None, 0.05)), "clipped"),
    "a clipped tone, AC-coupled": (
        apply_high_pass((make_tone(29) + 0.05 * NOISE).clip(-0.5, 0.5)),
        "clipped",
    ),
    "zero-filled": (SIGNAL * (INDICES % 3000 < 2800), r"dropouts: 7%.* 0\.233 s"),
    "zero-filled under an offset": ((SIGNAL + 50) * (INDICES % 3000 < 2000), "dropouts: 33%"),
    "mostly zeros": (SIGNAL * (0.04 * len(SIGNAL) > INDICES), "dropouts: 96%"),
    "scattered zeros": (SIGNAL * (INDICES % 20 > 0), "dropouts: 5%"),
    "sample and hold": (SIGNAL[np.minimum(INDICES, INDICES // 1000 * 1000 + 950)], "dropouts: 5%"),
}
VALID_SIGNALS = {
    "healthy": simulate_vibration("normal"),
    "lightly clipped": SIGNAL.clip(-2 * SIGNAL.std(), 2 * SIGNAL.std()),
    "lightly clipped at zero": (SIGNAL + 2 * SIGNAL.std()).clip(0, None),
    "in noise at -4 dB": add_noise(SIGNAL, -4, np.random.default_rng(1)),
    "with hum": SIGNAL + SIGNAL.std() * make_mains_signal(50),
    "coarse": np.round(3 * SIGNAL / SIGNAL.std()),
    "leading zeros": SIGNAL * (INDICES > 100),
    "clicks in white noise": NOISE + 8 * (INDICES % 111 == 0),
    "a shaft's tone in white noise": NOISE + np.sin(2 * np.pi * 29 * INDICES / RATE),
    "a line near a multiple of 50 Hz": NOISE + 0.6 * make_tone(199.5),
    "a line at a multiple of 60 Hz": NOISE + 0.6 * make_tone(180),
    "a two-pole motor with little slip": NOISE + 2 * make_tone(49.3),
    "a slow shaft's line": NOISE + 0.3 * make_tone(12),
    "a line near half of the rate": NOISE + 0.3 * make_tone(5500),
    "lightly clipped and AC-coupled": apply_high_pass(
        SIGNAL.clip(-2 * SIGNAL.std(), 2 * SIGNAL.std())
    ),
    "a clean tone, AC-coupled": apply_high_pass(make_tone(29) + 0.001 * NOISE),
    "a tone of eight samples": make_tone(RATE / 8) + 0.001 * NOISE,
    "a coarsely quantised tone": np.round(12 * make_tone(29) + 0.3 * NOISE),
    "a coarse tone, AC-coupled": apply_high_pass(np.round(12 * make_tone(29) + 0.4 * NOISE), 1, 1),
    "very short": SIGNAL[:100],
}


@pytest.mark.parametrize("gain", [1, 1e-9])
@pytest.mark.parametrize("name", INVALID_SIGNALS)
def test_invalid_recording_is_rejected_with_its_defect(name, gain):
    signal, message = INVALID_SIGNALS[name]
    with pytest.raises(InputError, match=rf"input\.wav: .*{message}"):
        validate_signal(gain * signal)


@pytest.mark.parametrize("name", VALID_SIGNALS)
def test_valid_recording_is_accepted(name):
    validate_signal(VALID_SIGNALS[name])


@needs_recordings
@pytest.mark.parametrize("name", ["cwru-bearings", "uestc"])
def test_real_recordings_pass_clean_and_at_minus_4_db(name):
    rng = np.random.default_rng(0)
    for recording in datasets.load(name):
        require_sound(recording)
        require_sound(replace(recording, signal=add_noise(recording.signal, -4, rng)))


@needs_recordings
def test_ac_coupled_real_recordings_are_clipped_only_after_clipping():
    for recording in datasets.load("uestc"):
        clipped = recording.signal.clip(*np.quantile(recording.signal, [0.15, 0.85]))
        require_sound(replace(recording, signal=apply_high_pass(recording.signal)))
        filtered = replace(recording, signal=apply_high_pass(clipped, 2, 5, recording.rate))
        assert find_signal_defect(filtered).startswith(CLIPPING_MESSAGE)
