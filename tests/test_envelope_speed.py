"""The check of the stated speed, and the speed from a tachometer."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from envelope_signals import (
    ORDERS,
    RATE,
    RPM,
    make_angle,
    make_background,
    make_faulty_recording,
    make_pulses,
    make_recording,
)
from support import needs_recordings

import mdcnn_tf
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.envelope import analyse
from mdcnn_tf.signals.envelope.tachometer import find_turn_times


def get_suggested_rpm(*arguments, **options):
    with pytest.raises(InputError, match="contradicts the speed") as error:
        mdcnn_tf.envelope(*arguments, **options)
    return int(re.search(r"suggest (\d+) rpm", str(error.value))[1])


@pytest.mark.parametrize("speed_ratio", [1 / 2, 2 / 3, 1.2, 3 / 2, 2])
@pytest.mark.parametrize(("fault", "imbalance"), [("inner", 0), ("outer", 1)])
def test_wrong_speed_is_refused_with_true_speed(fault, imbalance, speed_ratio):
    signal = make_faulty_recording(fault, imbalance=imbalance).signal
    suggested_rpm = get_suggested_rpm(signal, speed_ratio * RPM, ORDERS, rate=RATE)
    assert suggested_rpm == pytest.approx(RPM, rel=0.01)


@needs_recordings
@pytest.mark.parametrize(("file_name", "stated_rpm"), [("209.mat", 1200), ("234.mat", 3600)])
def test_wrong_speed_of_cwru_recording_is_refused(file_name, stated_rpm):
    path = Path(os.environ["MDCNN_DATA"], "cwru", file_name)
    suggested_rpm = get_suggested_rpm(path, stated_rpm, "6205", rate=12_000)
    assert suggested_rpm == pytest.approx(1797, rel=0.01)


@pytest.mark.parametrize("shaft_ratio", [0.5, 0.62, 1.9])
@pytest.mark.parametrize("faults", [[], ["inner"], ["outer"]], ids=str)
def test_harmonics_of_another_shaft_do_not_cause_refusal(faults, shaft_ratio):
    other_shaft = make_background(shaft_ratio * make_angle(), imbalance=10, seed=2)
    signal = make_faulty_recording(*faults).signal + other_shaft
    assert analyse(make_recording(signal), RPM, ORDERS).faults == faults


@pytest.mark.parametrize("faults", [[], ["inner"], ["ball"], ["inner", "outer"]], ids=str)
@pytest.mark.parametrize(("start_rpm", "end_rpm"), [(600, 1800), (2400, 500)])
def test_run_up_and_coast_down_are_analysed_with_tachometer(faults, start_rpm, end_rpm):
    recording = make_faulty_recording(*faults, rpm=start_rpm, end_rpm=end_rpm, imbalance=1)
    pulses = make_recording(make_pulses(make_angle(start_rpm, end_rpm), 4))
    analysis = analyse(recording, None, ORDERS, tach=pulses, pulses_per_turn=4)
    assert sorted(analysis.faults) == faults
    assert analysis.rpm == pytest.approx((start_rpm + end_rpm) / 2, rel=0.03)
    assert analysis.rpm_range == pytest.approx(sorted([start_rpm, end_rpm]), rel=0.2)


def test_long_run_up_is_analysed_in_segments_with_tachometer_array():
    signal = make_faulty_recording("outer", rpm=1, end_rpm=3000, seconds=16).signal
    pulses = make_pulses(make_angle(1, 3000, seconds=16))
    analysis = mdcnn_tf.envelope(signal, bearing="6205", rate=RATE, tach=pulses)
    assert analysis.faults == ["outer"]
    assert analysis.fault_frequencies["outer"] == pytest.approx(3.585 * analysis.rpm / 60, 0.005)


def make_corrupt_pulses(angle):
    pulses = make_pulses(angle, duty_cycle=0.1)
    pulses[(angle > 19.5) & (angle < 20.5)] = 0
    pulses[np.searchsorted(angle, 40.3)] = 50
    return pulses


TACHOMETERS = {
    "square": (1, make_pulses),
    "narrow and negative": (1, lambda angle: 12 - make_pulses(angle, duty_cycle=0.01)),
    "AC-coupled": (1, lambda angle: np.diff(make_pulses(angle), prepend=0)),
    "magnetic pickup": (6, lambda angle: 700 * np.gradient(angle) * np.sin(12 * np.pi * angle)),
    "encoder near Nyquist": (200, lambda angle: make_pulses(angle, 200, 0.5)),
    "missing and spurious pulse": (1, make_corrupt_pulses),
}


@pytest.mark.parametrize("tachometer_type", TACHOMETERS)
def test_turn_times_are_one_turn_apart(tachometer_type):
    pulses_per_turn, make_signal = TACHOMETERS[tachometer_type]
    angle = make_angle(900, 1800)
    noise = 0.05 * np.random.default_rng(0).standard_normal(len(angle))
    times = find_turn_times(make_recording(make_signal(angle) + noise), pulses_per_turn)
    assert len(times) >= int(angle[-1]) - 1
    turn_angles = np.interp(times * RATE, np.arange(len(angle)), angle)
    np.testing.assert_allclose(np.diff(turn_angles), 1, atol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tach": np.ones(4 * RATE)}, "found 0 pulses"),
        ({"tach": np.random.default_rng(0).standard_normal(4 * RATE)}, "irregular"),
        ({"tach": make_pulses(make_angle(seconds=5))}, "pulses last 5 s"),
        ({"tach": 2, "pulses_per_turn": 50}, "at least 8 consecutive turns"),
        ({"tach": 2, "pulses_per_turn": 2}, r"suggest 1[45]\d\d rpm; received 750 rpm from"),
        ({"tach": 2, "pulses_per_turn": 0}, "positive integer"),
        ({"tach": 2, "rpm": RPM}, "received both"),
        ({"tach": 2, "channel": 2}, "vibration besides tach"),
        ({"tach": "1,2"}, "expected one channel"),
        ({"rpm": RPM, "channel": 1, "pulses_per_turn": 2}, "applies only to tach"),
    ],
)
def test_invalid_tachometer_raises_input_error(options, message):
    channels = np.column_stack([make_faulty_recording("inner").signal, make_pulses(make_angle())])
    with pytest.raises(InputError, match=message):
        mdcnn_tf.envelope(channels, bearing="6205", rate=RATE, **options)
