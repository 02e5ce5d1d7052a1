"""Envelope analysis of impact trains with known orders, of noise, and of CWRU recordings."""

import io
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from envelope_signals import (
    ORDERS,
    RATE,
    RPM,
    apply_resonance,
    make_angle,
    make_background,
    make_faulty_recording,
    make_impacts,
    make_recording,
)
from scipy.io import loadmat
from support import needs_recordings

import mdcnn_tf
from mdcnn_tf.datasets import cwru
from mdcnn_tf.errors import InputError
from mdcnn_tf.reporting.envelope_plot import plot_envelope
from mdcnn_tf.signals.bearing import BEARINGS, FaultOrders, fault_orders
from mdcnn_tf.signals.envelope import analyse, envelope_spectrum
from mdcnn_tf.signals.envelope.candidates import FAULTS
from mdcnn_tf.signals.envelope.spectra import compute_spectra


def test_envelope_spectrum_gives_amplitude_and_frequency_of_modulation_in_band():
    time = np.arange(2 * RATE) / RATE
    in_band = (2 + 0.5 * np.cos(2 * np.pi * 37 * time)) * np.sin(2 * np.pi * 3000 * time)
    out_of_band = (9 + 5 * np.cos(2 * np.pi * 90 * time)) * np.sin(2 * np.pi * 1000 * time)
    frequencies, amplitudes = envelope_spectrum(in_band + out_of_band + 7, RATE, (2500, 3500))
    assert frequencies[amplitudes.argmax()] == 37
    assert amplitudes.max() == pytest.approx(0.5)
    assert amplitudes[abs(frequencies - 37) > 1].max() < 1e-6


@pytest.mark.parametrize("band", [(3000, 2000), (-1, 2000), (2000, RATE)])
def test_invalid_band_raises_input_error(band):
    with pytest.raises(InputError, match="0 to 8000 Hz"):
        envelope_spectrum(np.arange(100.0), RATE, band)


@pytest.mark.parametrize("faults", [*((fault,) for fault in FAULTS), ("inner", "outer")], ids=str)
@pytest.mark.parametrize(
    ("orders", "options"),
    [
        (ORDERS, {"rate": 8000, "rpm": 3600, "seconds": 2}),
        (ORDERS, {"rate": 51_200, "rpm": 600, "seconds": 2, "resonance": 0.1}),
        (ORDERS, {"rpm": RPM, "slip": 0}),
        (BEARINGS["6203"], {"rpm": 900, "resonance": 0.4}),  # all orders are close to integers
        (fault_orders(16, 8.4, 71.5, 15), {"rate": 25_600, "rpm": 2000, "seconds": 2}),
    ],
    ids=["fast shaft", "slow and short", "no slip", "6203", "16 balls"],
)
def test_exactly_the_damaged_parts_are_named(faults, orders, options):
    recording = make_faulty_recording(*faults, orders=orders, **options)
    analysis = analyse(recording, options["rpm"], orders)
    assert sorted(analysis.faults) == sorted(faults)
    assert all(analysis.probabilities[fault] > 0.66 for fault in faults)
    assert analysis.verdict == max(analysis.evidence, key=analysis.evidence.get)
    assert [fault for fault, score in analysis.scores.items() if score > 0] == [analysis.verdict]


@pytest.mark.parametrize("faults", [["inner"], ["outer"], ["inner", "outer"]], ids=str)
def test_strictly_periodic_impacts_are_named_in_long_recording(faults):
    recording = make_faulty_recording(*faults, slip=0, seconds=12, rpm=1483)
    assert sorted(analyse(recording, 1483, ORDERS).faults) == faults


def test_ball_fault_is_named_from_short_bursts_with_random_phases():
    rng = np.random.default_rng(0)
    angle = make_angle(seconds=8)
    impact_angles = rng.uniform(0, angle[-1] - 1, (60, 1)) + np.arange(4) / ORDERS.ball
    force = np.zeros_like(angle)
    force[np.searchsorted(angle, impact_angles)] = rng.lognormal(2.5, 0.5, impact_angles.shape)
    signal = apply_resonance(force, 0.3) + make_background(angle, imbalance=1)
    assert analyse(make_recording(signal), RPM, ORDERS).faults == ["ball"]


def make_modulated_noise(angle, order, index, seed=0):
    noise = apply_resonance(np.random.default_rng(seed).standard_normal(len(angle)), 0.2)
    return noise * (1 + index * np.cos(2 * np.pi * order * angle))


@pytest.mark.parametrize("seconds", [2, 12])
def test_modulation_depth_is_independent_of_duration(seconds):
    signal = make_modulated_noise(make_angle(seconds=seconds), 3.6, 0.2)
    depths = compute_spectra(signal, RATE, RPM / 60, ORDERS).measure_depths(np.array(3.6))
    assert depths[0] == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("seconds", [2, 12])
@pytest.mark.parametrize("order", [ORDERS.inner, ORDERS.outer])
def test_significant_but_shallow_line_under_imbalance_is_not_damage(order, seconds):
    angle = make_angle(seconds=seconds)
    load = 1 + 0.3 * np.cos(2 * np.pi * angle)
    signals = [make_modulated_noise(angle, order, 0.12, seed) * load for seed in range(3)]
    channels = [make_recording(signal + 30 * load) for signal in signals]
    analysis = analyse(channels, RPM, ORDERS)
    assert analysis.faults == []
    spectra = compute_spectra(channels[0].signal, RATE, RPM / 60, ORDERS)
    assert spectra.squared[0, round(100 * order)] > 30


def test_threshold_rises_with_channel_count():
    recording = make_faulty_recording("outer", seconds=1)
    single = analyse(recording, RPM, ORDERS)
    triple = analyse([recording] * 3, RPM, ORDERS)
    assert triple.evidence == single.evidence
    assert triple.threshold - single.threshold == pytest.approx(10 * math.log10(3))


@pytest.mark.parametrize("speed_ratio", [0.96, 1.025])
def test_small_speed_error_is_corrected(speed_ratio):
    analysis = analyse(make_faulty_recording("inner"), RPM * speed_ratio, ORDERS)
    true_frequency = ORDERS.inner * RPM / 60
    assert analysis.verdict == "inner"
    assert analysis.fault_frequencies["inner"] == pytest.approx(true_frequency, rel=0.003)
    assert analysis.spectrum[abs(analysis.frequencies - true_frequency) < 0.5].max() > 10
    assert analysis.rpm == pytest.approx(RPM, rel=0.003)


@pytest.mark.parametrize(
    "drift", [lambda t: 0.06 * (t - 0.5), lambda t: 0.02 * np.sin(7 * t)], ids=["ramp", "wave"]
)
def test_speed_drift_leaves_lines_sharp(drift):
    def measure_third_harmonic(signal):
        analysis = analyse(make_recording(signal), RPM, ORDERS)
        assert analysis.verdict == "outer"
        is_near = abs(analysis.frequencies / analysis.fault_frequencies["outer"] - 3) < 0.1
        return analysis.spectrum[is_near].max()

    steady = make_faulty_recording("outer", seconds=10, slip=0.001).signal
    positions = np.cumsum(1 + drift(np.linspace(0, 1, len(steady))))
    drifting = steady[np.minimum(positions.astype(int), len(steady) - 1)]
    assert measure_third_harmonic(drifting) > 0.7 * measure_third_harmonic(steady)


@pytest.mark.parametrize("resonance", [0.1, 0.4])
def test_band_contains_resonance(resonance):
    low, high = analyse(make_faulty_recording("outer", resonance=resonance), RPM, ORDERS).band
    assert low < resonance * RATE < high and high - low < RATE / 2


@pytest.mark.parametrize(("gain", "offset"), [(1e-20, 0), (1e20, 0), (-1, 5000)])
def test_scores_are_invariant_to_gain_and_offset(gain, offset):
    recording = make_faulty_recording("ball")
    scaled = analyse(make_recording(recording.signal * gain + offset), RPM, ORDERS)
    assert scaled.scores == pytest.approx(analyse(recording, RPM, ORDERS).scores, abs=0.02)


NOISE_TRANSFORMS = {
    "stationary": lambda noise: noise,
    "impulsive": lambda noise: noise**7,
    "rising level": lambda noise: noise * np.linspace(0, 1, len(noise)) ** 3,
    "strong tone": lambda noise: noise + 30 * np.sin(2 * np.pi * np.arange(len(noise)) / 12.3),
    "mains modulation": lambda noise: (
        noise * (1.2 + np.sin(2 * np.pi * 100 * np.arange(len(noise)) / RATE))
    ),
}


@pytest.mark.parametrize("seconds", [0.4, 3, 20])
@pytest.mark.parametrize("noise_type", NOISE_TRANSFORMS)
def test_noise_gives_no_fault(noise_type, seconds):
    noise = np.random.default_rng(1).standard_normal(int(seconds * RATE))
    signal = apply_resonance(NOISE_TRANSFORMS[noise_type](noise), 0.2)
    analysis = analyse(make_recording(signal), RPM, ORDERS)
    assert analysis.verdict == "none"
    assert all(-math.inf < score < 0 for score in analysis.scores.values())


@pytest.mark.parametrize("bearing", ["6203", "6205", "mafaulda"])
def test_one_impact_per_turn_gives_no_fault(bearing):
    angle = make_angle()
    recording = make_recording(make_impacts(angle, 1, slip=0) + make_background(angle))
    assert analyse(recording, RPM * 1.01, BEARINGS[bearing]).verdict == "none"


def test_peak_memory_does_not_grow_with_duration():
    def measure_peak_bytes(seconds):
        recording = make_faulty_recording("outer", seconds=seconds, imbalance=1)
        tracemalloc.start()
        assert analyse(recording, RPM, ORDERS).verdict == "outer"
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_bytes(125) < 2 * measure_peak_bytes(25)


def test_each_fault_is_found_on_its_own_channel_and_constant_channel_is_skipped(caplog):
    noise = make_recording(apply_resonance(np.random.default_rng(2).standard_normal(4 * RATE), 0.2))
    constant = make_recording(np.zeros(4 * RATE), name="loose cable")
    faulty = [replace(make_faulty_recording(fault), name=fault) for fault in ("inner", "outer")]
    analysis = analyse([noise, constant, *faulty], RPM, ORDERS)
    assert sorted(analysis.faults) == ["inner", "outer"]
    assert [analysis.spectra[fault].source for fault in analysis.faults] == analysis.faults
    assert analysis.source == analysis.verdict
    assert "loose cable" in caplog.text
    assert analyse([noise, constant], RPM, ORDERS).verdict == "none"


@pytest.mark.parametrize("name", BEARINGS)
def test_named_bearing_has_integer_ball_count(name):
    ball_count = BEARINGS[name].inner + BEARINGS[name].outer
    assert ball_count == pytest.approx(round(ball_count), abs=0.001) and name == name.lower()


@pytest.mark.parametrize(
    ("signal", "rpm", "orders", "message"),
    [
        (np.arange(1000), RPM, ORDERS, "too short: 8 turns at 1500 rpm take 0.32 s"),
        (np.arange(0), RPM, ORDERS, "too short"),
        (np.ones(RATE), RPM, ORDERS, "constant"),
        (np.append(np.arange(RATE), np.nan), RPM, ORDERS, "not finite"),
        *((np.arange(RATE), x, ORDERS, "positive") for x in (0, math.nan, math.inf, "9", None)),
        (np.arange(RATE), 90_000, ORDERS, "need a sample rate"),
        (np.arange(RATE), RPM, FaultOrders(3.6, 5.4, 4.7), "inner no less than outer"),
        (np.arange(RATE), RPM, FaultOrders(5.4, 0, 4.7), "at least 1"),
        (np.arange(RATE), RPM, FaultOrders(5.4, 3.6, math.nan), "ball nan"),
    ],
)
def test_invalid_input_error_names_file_and_cause(signal, rpm, orders, message):
    with pytest.raises(InputError, match=rf"^pump\.wav: .*{message}"):
        analyse(make_recording(signal), rpm, orders)


@pytest.mark.parametrize("bearing", [(5.4, 3.6, 4.7), 6205, None, FaultOrders("5", "3", "4")])
def test_bearing_of_wrong_type_raises_input_error(bearing):
    with pytest.raises(InputError, match=r"bearing: expected a name .* received"):
        mdcnn_tf.envelope(np.arange(RATE), RPM, bearing, rate=RATE)


def test_plot_has_panel_for_each_fault_and_draws_title_as_plain_text():
    analysis = analyse(make_faulty_recording("inner", "outer"), RPM, ORDERS)
    figure = plot_envelope(analysis, "$pump^$.wav")
    figure.savefig(io.BytesIO(), format="png")
    first, second = figure.axes
    assert f"Verdict: {analysis.verdict}" in first.get_title()
    assert analysis.faults[1] in second.get_title()
    for fault, lines in zip(FAULTS, first.collections, strict=True):
        marked = [segment[0, 0] for segment in lines.get_segments()]
        assert marked == pytest.approx(getattr(ORDERS, fault) * RPM / 60 * np.arange(1, 6), 0.005)


@needs_recordings
def test_cwru_healthy_bearing_and_small_race_faults():
    recordings = {recording.label: recording for recording in cwru.load(["0"])}
    for label, expected in {"Normal": [], "IR7": ["inner"], "OR7": ["outer"]}.items():
        assert analyse(recordings[label], recordings[label].rpm, ORDERS).faults == expected
    healthy = recordings["Normal"]
    native_signal = loadmat(healthy.name)["X097_DE_time"].ravel()
    native = replace(healthy, signal=native_signal, rate=cwru.NORMAL_SAMPLE_RATE)
    assert analyse(native, healthy.rpm, ORDERS).faults == []
