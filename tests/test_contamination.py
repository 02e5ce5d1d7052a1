"""Healthy-only training rejects faulty recordings by name, and accepts other speeds and loads."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from support import RATE, needs_recordings, simulate_vibration

import mdcnn_tf
from mdcnn_tf import datasets
from mdcnn_tf.diagnosis.contamination import reject_faulty_recordings
from mdcnn_tf.features.health import HealthMeasures
from mdcnn_tf.signals.recording import Recording

TIME = np.arange(RATE) / RATE


def make_healthy(count, gain=1, first_seed=0):
    return [
        gain * simulate_vibration("normal", first_seed + seed, seconds=1) for seed in range(count)
    ]


def make_resonance(seed):
    """Return a fault without impacts, which only raises the noise around 3 kHz."""
    noise = np.random.default_rng(seed).standard_normal(RATE)
    return make_healthy(1, first_seed=seed)[0] + 0.1 * lfilter([1], [1, 0, 0.9], noise)


def find_rejected(signals, conditions=None, rate=RATE):
    """Return the indices of the signals that the error message names."""
    recordings = [
        Recording(np.float32(signal), rate, f"<{index}>", "healthy")
        for index, signal in enumerate(signals)
    ]
    for index, condition in (conditions or {}).items():
        recordings[index] = replace(recordings[index], condition=condition)
    try:
        reject_faulty_recordings(
            recordings,
            2048,
            lambda windows: np.asarray(HealthMeasures(windows.length)(windows.samples())),
        )
    except mdcnn_tf.InputError as error:
        return [int(index) for index in re.findall(r"<(\d+)>", str(error))]
    return []


def test_train_names_the_faulty_recording_and_saves_no_model(tmp_path):
    data = {"good": [*make_healthy(5), simulate_vibration("inner", seconds=1)]}
    with pytest.raises(mdcnn_tf.InputError, match=r"^good\[5\]: looks faulty"):
        mdcnn_tf.train(data, tmp_path / "m.keras", rate=RATE)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("healthy_count", [1, 3, 12])
def test_one_faulty_recording_is_found_in_a_set_of_any_size(healthy_count):
    assert find_rejected(
        [simulate_vibration("outer", seconds=1), *make_healthy(healthy_count)]
    ) == [0]


def test_faults_of_several_types_are_all_named():
    late_onset = np.r_[
        simulate_vibration("normal", 50, seconds=2), simulate_vibration("inner", seconds=1)
    ]
    faulty = [late_onset, make_resonance(51), 30 * make_healthy(1, first_seed=52)[0]]
    assert find_rejected([*faulty, *make_healthy(12)]) == [0, 1, 2]


@pytest.mark.parametrize("gains", [[1, 10], [1, 3, 20], [1] * 8 + [4], [1] * 6 + [10] * 3])
def test_speeds_that_change_the_level_and_move_a_tone_are_accepted(gains):
    signals = [
        gain * (signal + 0.3 * np.sin(2 * np.pi * (900 + 230 * gain) * TIME))
        for gain, signal in zip(gains, make_healthy(len(gains)), strict=True)
    ]
    assert find_rejected(signals) == []


def test_single_transient_is_not_a_fault():
    signals = make_healthy(8)
    signals[3][4090:4110] += 30 * signals[3].std() * (-1) ** np.arange(20)
    assert find_rejected(signals) == []


def test_declared_condition_may_have_a_higher_level_but_no_fault():
    signals = [make_healthy(1, gain=30, first_seed=50)[0], *make_healthy(8)]
    assert find_rejected(signals, {0: "fast"}) == []
    assert find_rejected(signals, {0: "fast", 1: "fast"}) == [0]
    assert find_rejected([simulate_vibration("inner", seconds=1), *signals[1:]], {0: "fast"}) == [0]


@needs_recordings
def test_real_faults_are_found_among_healthy_clips_at_four_speeds():
    recordings = datasets.load("uestc", (), datasets.OFFICIAL)
    clips = {label: [] for label in ("normal", "ball", "inner", "outer")}
    for recording in recordings:
        clips[recording.label] += np.split(recording.signal[:60_000], 3)
    assert find_rejected(clips["normal"], rate=20_000) == []
    for label in ("ball", "inner", "outer"):
        assert find_rejected([clips[label][0], *clips["normal"]], rate=20_000) == [0]
