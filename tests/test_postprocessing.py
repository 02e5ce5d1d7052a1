"""When `predict` gives a label, and the reason when it abstains."""

import json

import numpy as np
import pytest
from scipy.signal import butter, sosfilt
from support import RATE, run_cli, simulate_vibration

import mdcnn_tf
from mdcnn_tf.diagnosis import signatures
from mdcnn_tf.diagnosis.metadata import ModelMetadata
from mdcnn_tf.diagnosis.novelty import fit_prototypes
from mdcnn_tf.diagnosis.prediction import diagnose_recording
from mdcnn_tf.models.familiarity import build_spectral_shape_model
from mdcnn_tf.signals.noise import add_noise
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.windows import cut, whole

NORMAL = simulate_vibration("normal", 9, seconds=10)
INNER = simulate_vibration("inner", 9, seconds=10)


@pytest.fixture(scope="module")
def model(trained):
    return mdcnn_tf.open_model(trained[0] / "model.tflite")


class ConstantModel:
    """A model that predicts "normal" for every window, at a fixed distance."""

    def __init__(self, distance=0.5, signatures=(), window=2048):
        self.card = ModelMetadata(
            "", ["normal", "inner"], RATE, window, "", [], list(signatures), True
        )
        self.distance = distance
        self.confidence = 0.99

    def __call__(self, windows):
        probabilities = [self.confidence, 1 - self.confidence]
        return np.tile(probabilities, (len(windows), 1)), np.full(len(windows), self.distance)


def make_signature(signal):
    return signatures.fit_signature(
        [signatures.compute_spectrum(signal, RATE, signatures.MAX_BAND_COUNT)]
    )


def diagnose_signal(model, signal):
    return diagnose_recording(model, Recording(signal.astype(np.float32), RATE, "input"))


@pytest.mark.parametrize(("distance", "label"), [(0.99, "normal"), (1.01, None)])
def test_distance_threshold_is_one(distance, label):
    diagnosis = diagnose_signal(ConstantModel(distance), NORMAL)
    assert (diagnosis.label, diagnosis.familiar, diagnosis.likeliest) == (
        label,
        bool(label),
        "normal",
    )
    assert (diagnosis.reason is None) == bool(label)


def test_signature_mismatch_overrides_a_confident_network():
    constant_model = ConstantModel(
        signatures=[make_signature(simulate_vibration(label)) for label in ("normal", "outer")]
    )
    assert diagnose_signal(constant_model, NORMAL).label == "normal"
    assert (
        diagnose_signal(constant_model, add_noise(NORMAL, -4, np.random.default_rng(0))).label
        == "normal"
    )
    unknown = diagnose_signal(constant_model, INNER)
    assert (unknown.label, unknown.familiar) == (None, False)
    assert "does not match" in unknown.reason
    partial = diagnose_signal(constant_model, np.r_[NORMAL[: 7 * RATE], INNER[: 3 * RATE]])
    assert [interval["label"] for interval in partial.segments] == ["normal", None]


def test_moderate_match_is_rejected_if_another_class_is_far_closer():
    bands = np.arange(115)
    shapes = [np.sin(bands / 3) + weight * np.cos(bands) for weight in (0, 0.1, 0.9)]
    actual, near, far = (signatures.Spectrum(6 * shape, 0) for shape in shapes)
    classes = [signatures.fit_signature([spectrum]) for spectrum in (far, near)]
    assert (
        signatures.compute_relative_distance(actual, 0, classes[:1])
        < 1
        < signatures.compute_relative_distance(actual, 0, classes)
    )


def make_spectrum(*weights):
    """Return a spectrum with a resonance pattern that all share, plus weighted ones of its own."""
    bands = np.arange(115)
    patterns = [weight * np.sin(bands * (0.9 + index / 2)) for index, weight in enumerate(weights)]
    return signatures.Spectrum(8 * (np.sin(bands / 3) + sum(patterns)), 0)


@pytest.mark.parametrize(
    ("weights", "confidence", "is_labeled"),
    [
        ((0.4, 0, 0), 0.55, True),  # close and distinct
        ((0.4, 0, 0), 0.45, False),  # the same, but the network expects another class
        ((0.2, 0.2, 0), 0.9, True),  # close and confident
        ((0.7, -0.4, 0.5), 0.9, True),  # distinct and confident
        ((0.2, 0.2, 0), 0.6, False),  # only close
        ((0.7, -0.4, 0.5), 0.6, False),  # only distinct
        ((0.2, 0.2, 0.6), 1.0, False),  # only confident
    ],
)
def test_label_requires_two_of_three_conditions(weights, confidence, is_labeled):
    classes = [
        signatures.fit_signature([make_spectrum(*class_weights)])
        for class_weights in ((0.4, 0), (0, 0.4))
    ]
    spectrum = make_spectrum(*weights)
    assert signatures.compute_relative_distance(spectrum, 0, classes) < 1
    assert (signatures.compute_ambiguity(spectrum, 0, confidence, classes) <= 1) == is_labeled


def test_only_noise_permits_a_confidence_below_validation(model):
    assert all(0.5 < signature.confidence <= 1 for signature in model.card.signatures)
    clean = make_spectrum(0.4)
    noisy = signatures.Spectrum(10 * np.log10(clean.shape + 1), 0)
    classes = [signatures.fit_signature([clean])._replace(confidence=0.99)]
    assert signatures.compute_ambiguity(clean, 0, 0.65, classes) > 1
    assert signatures.compute_ambiguity(noisy, 0, 0.65, classes) < 1


def test_ambiguity_is_skipped_for_identical_spectra_and_older_formats():
    spectrum = make_spectrum(0.2, 0.2, 0.6)
    first = signatures.fit_signature([make_spectrum(0.4)])
    assert signatures.compute_ambiguity(spectrum, 0, 1.0, [first, first]) < 1
    older = [first._replace(spread=None), signatures.fit_signature([make_spectrum(0, 0.4)])]
    assert signatures.compute_ambiguity(spectrum, 0, 0.5, older) < 1


def test_moderate_match_requires_a_confident_network():
    inner = simulate_vibration("inner")
    outer = simulate_vibration("outer")
    constant_model = ConstantModel(signatures=[make_signature(inner), make_signature(outer)])
    mixture = inner + outer
    assert diagnose_signal(constant_model, mixture).label == "normal"
    constant_model.confidence = 0.55
    assert diagnose_signal(constant_model, inner).label == "normal"
    assert "single out one class" in diagnose_signal(constant_model, mixture).reason


@pytest.mark.parametrize("length", [64, 200])
def test_short_bursts_are_checked_against_their_class(length):
    band_count = signatures.choose_band_count(length)
    low_passed = np.convolve(NORMAL, np.ones(6), "same")
    bursts = [signal[: 60 * length].reshape(60, -1) for signal in (low_passed, np.diff(NORMAL))]
    classes = [
        signatures.fit_signature(
            [signatures.compute_spectrum(row, RATE, band_count) for row in rows[:20]]
        )
        for rows in bursts
    ]
    constant_model = ConstantModel(signatures=classes, window=64)
    same, other = (
        [diagnose_signal(constant_model, row).label for row in rows[20:]] for rows in bursts
    )
    assert same.count("normal") >= 38 and other.count("normal") <= 2


def test_band_limited_recording_stays_in_distribution_under_weak_noise():
    signal = sosfilt(butter(8, (0.45, 0.6), "bandpass", output="sos"), NORMAL).astype(np.float32)
    windows = cut(whole([Recording(signal, RATE, "input", "a")]), 2048, 32, ["a"])
    prototypes, radii = fit_prototypes([windows], include_noise=True, seed=0)
    for snr_db in (7, 13, 16, 20):
        noisy = add_noise(windows.samples(), snr_db, np.random.default_rng(0))
        shapes = np.asarray(build_spectral_shape_model(2048)(noisy))
        distances = np.linalg.norm(shapes - prototypes, axis=2)
        assert np.median((distances / radii).min(axis=1)) <= 1


def test_json_has_no_label_for_an_invalid_recording(trained, tmp_path, capsys):
    np.save(tmp_path / "off.npy", 1e-4 * np.random.default_rng(0).standard_normal(3 * RATE))
    run_cli("predict", trained[0] / "model.tflite", tmp_path / "off.npy", "--rate", RATE, "--json")
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["label"], row["familiar"], row["segments"]) == (None, False, [])
    assert "hiss" in row["reason"]
    assert row["likeliest"] in ("normal", "inner", "outer")


def test_table_names_no_class_for_an_out_of_distribution_signal(trained, tmp_path, capsys):
    time = np.arange(RATE) / RATE
    np.save(tmp_path / "siren.npy", np.sin(2 * np.pi * 2500 * time**2) + 0.1 * NORMAL[:RATE])
    run_cli("predict", trained[0] / "model.tflite", tmp_path / "siren.npy", "--rate", RATE)
    output = capsys.readouterr().out
    assert "unlike all of the training data" in output
    assert not any(label in output for label in ("inner", "outer", "normal"))


@pytest.mark.parametrize("gain", [1e-30, 1e-9, 1e9, 1e30])
def test_robust_ignores_any_gain(model, gain):
    original = diagnose_signal(model, INNER)
    scaled = diagnose_signal(model, gain * INNER)
    assert scaled.label == "inner"
    np.testing.assert_allclose(scaled.probabilities, original.probabilities, atol=1e-4)


def test_the_saved_network_itself_ignores_a_tiny_gain(model):
    rows = INNER[:4096].reshape(2, -1)
    np.testing.assert_allclose(model(1e-9 * rows)[0], model(rows)[0], atol=1e-4)


@pytest.mark.parametrize(("start", "end"), [(6, 10), (0, 1), (4, 4.6), (9.57, 10)])
def test_fault_in_part_of_a_recording_is_localized(model, start, end):
    seconds = np.arange(len(NORMAL)) / RATE
    diagnosis = diagnose_signal(
        model, np.where((start <= seconds) & (seconds < end), INNER, NORMAL)
    )
    assert (diagnosis.label, diagnosis.likeliest) == (None, "normal")
    (faulty,) = [interval for interval in diagnosis.segments if interval["label"] != "normal"]
    assert faulty["label"] == "inner"
    assert (faulty["start"], faulty["end"]) == pytest.approx((start, end), abs=0.2)


def test_intermittent_fault_is_detected(model):
    diagnosis = diagnose_signal(
        model, np.where(np.arange(len(NORMAL)) // 2048 % 4 == 0, INNER, NORMAL)
    )
    assert diagnosis.label is None
    assert {interval["label"] for interval in diagnosis.segments} == {"normal", "inner"}


def test_idle_interval_has_no_label(model):
    noise = 1e-4 * np.random.default_rng(0).standard_normal(3 * RATE)
    diagnosis = diagnose_signal(model, np.r_[NORMAL[: 5 * RATE], noise])
    assert [interval["label"] for interval in diagnosis.segments] == ["normal", None]
    assert diagnosis.segments[1]["start"] == pytest.approx(5, abs=0.2)


def test_transient_or_gain_step_does_not_change_the_label(model):
    with_transient = NORMAL.copy()
    with_gain_step = NORMAL.copy()
    with_transient[50_000:50_300] += 5 * INNER[:300]
    with_gain_step[80_000:] *= 5
    for signal in (with_transient, with_gain_step):
        diagnosis = diagnose_signal(model, signal)
        assert (diagnosis.label, diagnosis.segments) == ("normal", [])


def test_report_is_self_contained_and_escapes_file_names(trained, tmp_path):
    np.save(file := tmp_path / "<b>&.npy", np.r_[NORMAL[:RATE], INNER[:RATE]])
    report = tmp_path / "report.html"
    run_cli("predict", trained[0] / "model.tflite", file, "--rate", RATE, "--report", report)
    page = report.read_text("utf-8")
    assert "&lt;b&gt;&amp;.npy" in page and "<b>" not in page
    assert "inner from 1.0" in page
    assert page.count("src=") == page.count('src="data:image/png') == 1
