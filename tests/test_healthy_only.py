"""The anomaly detector, which is trained on healthy recordings alone."""

import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from onnxruntime import InferenceSession
from support import RATE, run_cli, simulate_vibration

import mdcnn_tf
from mdcnn_tf.diagnosis.trend import sort_by_timestamp, summarize_trend
from mdcnn_tf.reporting import diagnosis_plots

HEALTHY = simulate_vibration("normal", 9)
INDICES = np.arange(len(HEALTHY))


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    model_directory = tmp_path_factory.mktemp("healthy")
    data = {"good": [simulate_vibration("normal", seed) for seed in range(3)]}
    assert mdcnn_tf.train(data, model_directory / "m.keras", rate=RATE).accuracy > 0.98
    mdcnn_tf.export(model_directory / "m.keras", model_directory / "m.tflite")
    return model_directory


@pytest.mark.parametrize("suffix", ["keras", "tflite"])
def test_reason_describes_the_anomaly(model_directory, suffix):
    model = mdcnn_tf.open_model(model_directory / f"m.{suffix}")

    def get_reason(signal):
        diagnosis = mdcnn_tf.predict(model, signal, rate=RATE)
        assert diagnosis.label == (None if diagnosis.reason else "good")
        return diagnosis.reason

    assert get_reason(HEALTHY) is None
    assert "level is higher" in get_reason(10 * HEALTHY)
    assert "level is lower" in get_reason(HEALTHY / 10)
    assert "more impacts" in get_reason(HEALTHY + 12 * HEALTHY.std() * (INDICES % 700 == 0))
    assert "regular impacts" in get_reason(
        HEALTHY * (1 + 0.6 * np.sin(2 * np.pi * 90 * INDICES / RATE))
    )
    tone_reason = get_reason(HEALTHY + HEALTHY.std() * np.sin(2 * np.pi * 5060 * INDICES / RATE))
    assert "from 4875 to 5250 Hz is louder" in tone_reason and "level is" not in tone_reason
    assert "changed from 1.9" in get_reason(
        np.where(INDICES < 2 * RATE, HEALTHY, simulate_vibration("outer"))
    )


def test_evaluate_counts_every_other_label_as_a_change(model_directory):
    data = {
        "good": HEALTHY,
        "outer": simulate_vibration("outer", 9),
        "worn": simulate_vibration("normal", 10),
    }
    scores = mdcnn_tf.evaluate(model_directory / "m.tflite", data, rate=RATE)
    assert (scores.classes, scores.confusion) == (["good", "changed"], [[17, 0], [17, 17]])


def test_the_onnx_file_gives_the_same_distances(model_directory):
    mdcnn_tf.export(model_directory / "m.keras", model_directory / "m.onnx")
    rows = simulate_vibration("outer")[:6144].reshape(3, -1)
    (distances,) = InferenceSession(model_directory / "m.onnx").run(["distance"], {"window": rows})
    expected = mdcnn_tf.open_model(model_directory / "m.tflite")(rows)[1]
    np.testing.assert_allclose(distances, expected, atol=1e-3)


def test_model_option_is_rejected_for_a_single_class(tmp_path):
    with pytest.raises(mdcnn_tf.InputError, match="only one class"):
        mdcnn_tf.train({"good": HEALTHY}, tmp_path / "m.keras", rate=RATE, model="mdcnn")


def test_trend_sorts_files_and_reports_the_first_persistent_alarm(
    model_directory, tmp_path, capsys
):
    gains = {20: 1, 21: 5, 22: 1, 23: 5, 24: 5, 25: 5}
    files = [tmp_path / f"{99 - day} {day}.01.2025.npy" for day in gains]
    for file, gain in zip(files, gains.values(), strict=True):
        np.save(file, gain * HEALTHY)
    command = ["predict", model_directory / "m.tflite", *sorted(files), "--rate", RATE]
    run_cli(*command, "--json")
    rows = json.loads(capsys.readouterr().out)
    assert [row["file"] for row in rows] == list(map(str, files))
    assert rows[1]["rms"] == pytest.approx(5 * HEALTHY.std(), rel=1e-4)
    standardized = (HEALTHY - HEALTHY.mean()) / HEALTHY.std()
    assert rows[1]["kurtosis"] == pytest.approx(np.mean(standardized**4), rel=1e-4)
    run_cli(*command, "--plot", tmp_path / "trend.png", "--report", tmp_path / "trend.html")
    for text in (capsys.readouterr().out, (tmp_path / "trend.html").read_text("utf-8")):
        assert f"first lasting alarm begins at {files[3]}" in text
    assert (tmp_path / "trend.png").stat().st_size > 0


def write_daily_files(directory, signals):
    """Save one file for each day. A signal of None gives a file that cannot be read."""
    files = [directory / f"2025-01-{day + 1:02}.npy" for day in range(len(signals))]
    for file, signal in zip(files, signals, strict=True):
        if signal is None:
            file.write_bytes(b"")
        else:
            np.save(file, signal)
    return files


def clip_signal(signal, limit):
    return signal.clip(-limit * HEALTHY.std(), limit * HEALTHY.std())


@pytest.mark.parametrize("gain", [30, 3000])
def test_clipped_recording_is_an_alarm_only_above_the_level_limit(model_directory, gain):
    model = mdcnn_tf.open_model(model_directory / "m.tflite")
    high_level = mdcnn_tf.predict(
        model, clip_signal(gain * simulate_vibration("outer"), 8), rate=RATE
    )
    assert (high_level.label, high_level.verdict) == (None, "changed")
    assert "level is higher" in high_level.reason and "clipped" in high_level.reason
    low_level = mdcnn_tf.predict(
        model, clip_signal(gain * simulate_vibration("outer"), 1), rate=RATE
    )
    assert (low_level.verdict, low_level.is_alarm) == ("unusable", False)


@pytest.mark.parametrize(
    ("last_signals", "expected"),
    [
        ([clip_signal(30 * simulate_vibration("outer"), 8)] * 3, "first lasting alarm begins at"),
        (
            [clip_signal(HEALTHY, 0.5)] * 3,
            "Condition unknown: 3 of 5 recordings could not be judged",
        ),
        ([None, 0 * HEALTHY], "Condition unknown: 2 of 4 recordings could not be judged"),
    ],
)
def test_invalid_recordings_are_never_reported_as_no_alarm(
    model_directory, tmp_path, capsys, last_signals, expected
):
    files = write_daily_files(tmp_path, [HEALTHY, HEALTHY, *last_signals])
    report = tmp_path / "report.html"
    with pytest.raises(SystemExit, match="1"):
        run_cli("predict", model_directory / "m.tflite", *files, "--rate", RATE, "--report", report)
    for text in (capsys.readouterr().out, report.read_text("utf-8")):
        assert expected in text and "No lasting alarm" not in text


def test_the_trend_shows_every_recording_and_a_change_in_the_latest(model_directory):
    model = mdcnn_tf.open_model(model_directory / "m.tflite")
    signals = [HEALTHY, 0 * HEALTHY, clip_signal(HEALTHY, 0.5), clip_signal(30 * HEALTHY, 8)]
    diagnoses = [mdcnn_tf.predict(model, signal, rate=RATE) for signal in signals]
    axes = diagnosis_plots.plot_trend(diagnoses, None).axes[0]
    assert [list(line.get_xdata()) for line in axes.lines] == [[1], [4]]
    assert [segment[0, 0] for segment in axes.collections[0].get_segments()] == [2, 3]
    assert "Alarm at" in axes.get_title("left") and "2 of 4" in axes.get_title("left")
    assert summarize_trend([diagnoses[-1], diagnoses[0]])[0].startswith("No lasting alarm")


@pytest.mark.parametrize(
    ("names", "last"),
    [
        (["b_2003.10.22.12.06.24", "a_2003.10.22.12.09.13"], datetime(2003, 10, 22, 12, 9, 13)),
        (["z20240131_2359.wav", "a20240201T000100.wav"], datetime(2024, 2, 1, 0, 1)),
        (["31-12-2023.csv", "1-1-2024.csv"], datetime(2024, 1, 1)),
        (["12-31-2023 11.00 AM.csv", "12-31-2023 1.00 PM.csv"], datetime(2023, 12, 31, 13)),
        (["9 March 2024.csv", "1Apr2024.csv"], datetime(2024, 4, 1)),
        (["2024-03-01_1500rpm_0900.wav", "2024-03-01_1200rpm_1000.wav"], datetime(2024, 3, 1, 10)),
        (["2024-03-01_ch2_0900.wav", "2024-03-01_ch1_1500.wav"], datetime(2024, 3, 1, 15)),
        (["b_2024-03-01_2950rpm.wav", "a_2024-03-02_2950rpm.wav"], datetime(2024, 3, 2)),
        (["2024-03-01 10.05_AM.wav", "2024-03-01 9.05_PM.wav"], datetime(2024, 3, 1, 21, 5)),
        (["b20240301090000.wav", "a20240301100000.wav"], datetime(2024, 3, 1, 10)),
        (["1.1.2024.csv", "2.1.2024.csv"], None),
        (["acc_9.csv", "acc_10.csv"], None),
    ],
)
def test_files_are_ordered_by_the_time_in_their_names_or_else_by_name(names, last):
    files, times = sort_by_timestamp([Path(name) for name in reversed(names)])
    assert [file.name for file in files] == names
    assert (times and times[-1]) == last


def test_ambiguous_date_order_is_rejected():
    with pytest.raises(mdcnn_tf.InputError, match="more than one way"):
        sort_by_timestamp([Path("01-02-2024.csv"), Path("02-01-2024.csv")])
