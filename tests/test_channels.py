"""Recordings with several channels: windows, resampling, selection by name, and the checks."""

import json
import os
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy.io import savemat

from mdcnn_tf import InputError, datasets
from mdcnn_tf.datasets import cwru, inputs
from mdcnn_tf.diagnosis.preparation import deduplicate_recordings
from mdcnn_tf.signals import screening
from mdcnn_tf.signals.fingerprint import compute_fingerprint
from mdcnn_tf.signals.fingerprint_index import FingerprintIndex
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample
from mdcnn_tf.signals.windows import cut, whole

CWRU_DIRECTORY = Path(os.environ.get("MDCNN_DATA", "absent"), "cwru")
RATE = 8000
SIGNALS = np.random.default_rng(0).standard_normal((2000, 3)).round(4).astype(np.float32)
X, Y, Z = SIGNALS.T
AXES = {"x": X, "y": Y, "z": Z}
INDICES = np.arange(len(X))
PULSES = np.float32(5 * (INDICES % 150 < 9) + 0.02 * X)


def write_table(path, columns, **options):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(columns).to_csv(path, index=False, **options)
    return path


def load(signal, channel=None, expected=()):
    return inputs.load_recording(signal, RATE, channel, expected_channels=expected)


def assert_channels(recording, names, expected_signal=SIGNALS):
    assert recording.channels == tuple(names)
    np.testing.assert_array_equal(recording.signal, expected_signal)


def test_windows_and_resampling_treat_each_channel_as_they_treat_it_alone():
    recording = Recording(SIGNALS, 12_000, "rig", "inner", channels=("x", "y", "z"))

    def extract_windows(source):
        return cut(whole([resample(source, 8000)]), 256, 7, ["inner"])

    windows = extract_windows(recording)
    expected = [extract_windows(channel).samples() for channel in recording.split_channels()]
    assert windows.channel_count == 3
    np.testing.assert_array_equal(windows.samples(), np.stack(expected, axis=-1))
    doubled = 2 * windows.samples()
    np.testing.assert_array_equal(windows.with_samples(doubled)[2:5].samples(), doubled[2:5])
    assert recording.extract_channel(1).name == "rig, channel y"


def test_all_omits_the_columns_that_are_not_vibration(tmp_path):
    columns = {
        "n": INDICES,
        "Time (s)": INDICES / RATE,
        "Tacho": Z,
        "x (g)": X,
        "ai3": PULSES,
        "y [m/s^2]": Y,
        "supply": 3.3 + INDICES // 500 % 2 / 100,
        "high speed shaft": Z,
        "spare": 0,
    }
    recording = load(write_table(tmp_path / "a.csv", columns), "ALL")
    assert_channels(recording, ["x", "y", "high speed shaft"])
    assert recording.name == str(tmp_path / "a.csv")


def test_all_keeps_clipped_vibration_so_that_it_is_reported():
    recording = load(np.column_stack([X, np.clip(Y, -0.05, 0.05)]), "all")
    assert screening.find_signal_defect(recording).startswith("channel col2: the signal is clipped")


def test_names_are_found_in_any_format_order_and_letter_case(tmp_path):
    reordered = {"Z": Z, "extra": X + Y, "X": X, "Y": Y}
    write_table(tmp_path / "a.csv", {f"{name} (g)": values for name, values in reordered.items()})
    pd.DataFrame(reordered).to_parquet(tmp_path / "a.parquet")
    savemat(tmp_path / "a.mat", {"run7": reordered})
    np.savez(tmp_path / "a.npz", **reordered)
    (tmp_path / "a.json").write_text(json.dumps({k: v.tolist() for k, v in reordered.items()}))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_group("2024-05-01").update(reordered)
    for source in [*tmp_path.iterdir(), pd.DataFrame(reordered)]:
        assert_channels(load(source, "x,y,z"), "XYZ")
        for channel in (None, "all", "y,z,x"):
            assert_channels(load(source, channel, tuple("xyz")), "xyz")


def test_sensors_in_one_column_may_differ_by_the_last_row(tmp_path):
    columns = {"sensor": np.tile(list("xyz"), len(X))[:-1], "value": SIGNALS.ravel()[:-1]}
    assert_channels(load(write_table(tmp_path / "a.csv", columns), "all"), "xyz", SIGNALS[:-1])


def test_channels_without_names_are_found_by_position(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.column_stack([SIGNALS, PULSES]), RATE, "FLOAT")
    timed = write_table(tmp_path / "timed.csv", {"t": INDICES / RATE} | AXES, header=False)
    named = write_table(tmp_path / "named.csv", {"rpm": 900 + Z} | AXES)
    numbered = ("col1", "col2", "col3")
    assert_channels(load(tmp_path / "a.wav", "all"), numbered)
    assert_channels(load(SIGNALS), numbered)
    assert_channels(load(SIGNALS, None, ("col3", "col1")), ["col3", "col1"], SIGNALS[:, [2, 0]])
    for source in (SIGNALS, tmp_path / "a.wav", timed, named):
        for expected in (numbered, tuple("xyz")):
            assert_channels(load(source, None, expected), expected)


def test_one_expected_channel_is_only_a_preference(tmp_path):
    assert_channels(load(write_table(tmp_path / "a.csv", AXES), None, ["y"]), "y", Y)
    assert_channels(load(tmp_path / "a.csv", "z", ["y"]), "z", Z)
    assert_channels(load(write_table(tmp_path / "b.csv", {"z": Z}), None, ["y"]), "z", Z)


def test_a_name_may_contain_a_comma(tmp_path):
    names = ["DE, radial", "DE, axial", "FE"]
    path = write_table(tmp_path / "a.csv", dict(zip(names, SIGNALS.T, strict=True)))
    for channel in (",".join(names), "de, radial, 2 ,fe", names, "all"):
        assert_channels(load(path, channel), names)
    assert_channels(load(path, None, names), names)


@pytest.mark.parametrize(
    ("columns", "channel", "expected", "message"),
    [
        (AXES, "x,1", "", "channel x is selected more than once"),
        (AXES, None, "xyw", "has no channel 'w'"),
        (AXES, "all", "ab", "has no channel 'a'"),
        (AXES, "x,y", "xyz", "expected the channels x, y, z; received x, y"),
        (AXES, "all", "w", "expected the channels w; received x, y, z"),
        (AXES, "1,2", "xz", "expected the channels x, z; received x, y"),
        (AXES, "y,z", "xy", "expected the channels x, y; received y, z"),
        ({"x": X, "y": Y[:-1]}, "all", "", "same length, but x has 2,000 samples and y has 1,999"),
        ({"x": X, "y": np.r_[Y[:9], np.nan, Y[10:]]}, "all", "", "channel y: sample 10 is missing"),
    ],
)
def test_invalid_selection_is_rejected(tmp_path, columns, channel, expected, message):
    np.savez(tmp_path / "a.npz", **columns)
    with pytest.raises(InputError, match=f"a.npz: .*{message}"):
        load(tmp_path / "a.npz", channel, tuple(expected))


def test_other_sensors_can_be_substituted_explicitly(tmp_path):
    path = write_table(tmp_path / "a.csv", AXES)
    assert_channels(load(path, "3,1", tuple("ab")), "ab", SIGNALS[:, [2, 0]])
    assert_channels(load(path, "x,z", tuple("xw")), "xw", SIGNALS[:, [0, 2]])


def test_channels_with_different_rates_are_rejected(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for name, rate in {"x": 8000, "y": 4000}.items():
            file.create_dataset(name, data=AXES[name]).attrs["fs"] = rate
    with pytest.raises(InputError, match="same sample rate, but x has 8000 Hz and y has 4000 Hz"):
        inputs.load_recording(tmp_path / "a.h5", None, "all")


@pytest.mark.parametrize(
    ("array", "expected", "message"),
    [
        (SIGNALS.T, "", r"shape \(samples, channels\); received \(3, 2000\)"),
        (X, "xy", r"for the channels x, y; received \(2000,\)"),
        (SIGNALS, "xy", "has 3 channels, but 2 are expected"),
        (np.resize(SIGNALS, (300, 128)), "", "may be windows of one channel"),
    ],
)
def test_array_of_another_shape_is_rejected(array, expected, message):
    with pytest.raises(InputError, match=message):
        load(array, None, tuple(expected))


@pytest.mark.parametrize("channel", ["all", "1,2,3", "x,y,z"])
def test_directory_is_aligned_by_name(tmp_path, channel):
    write_table(tmp_path / "inner/a.csv", AXES)
    write_table(tmp_path / "outer/a.csv", {"Z": Z, "X": X, "Y": Y})
    recordings, _ = inputs.load_labeled_recordings(tmp_path, RATE, channel)
    assert len(recordings) == 2
    for recording in recordings:
        assert_channels(recording, "xyz")


def test_all_reports_a_channel_that_is_dead_or_missing_in_one_file(tmp_path):
    write_table(tmp_path / "inner/a.csv", AXES | {"y": 0})
    write_table(tmp_path / "outer/a.csv", AXES)
    (recording, _), _ = inputs.load_labeled_recordings(tmp_path, RATE, "all")
    with pytest.raises(InputError, match=r"a\.csv: channel y: the signal is constant"):
        screening.require_sound(recording)
    write_table(tmp_path / "inner/a.csv", {"x": X, "z": Z})
    with pytest.raises(InputError, match=r"inner.*no channel 'y'.*same channels as .*outer"):
        inputs.load_labeled_recordings(tmp_path, RATE, "all")


def test_manifest_lists_channels_with_or_without_quotes(tmp_path):
    for name in "abc":
        write_table(tmp_path / f"{name}.csv", AXES)
    manifest = tmp_path / "manifest.csv"
    manifest.write_text('file,label,channel\na.csv,a,"x,y,z"\nb.csv,b,3,1,2\nc.csv,c,\n')
    recordings, _ = inputs.load_labeled_recordings(manifest, RATE, "all")
    assert [recording.label for recording in recordings] == list("abc")
    for recording in recordings:
        assert_channels(recording, "xyz")
    manifest.write_text("file,label,channel,group\na.csv,a,x,y,bearing1\n")
    with pytest.raises(InputError, match=r"line 2 has 5 cells.*in quotes"):
        inputs.load_labeled_recordings(manifest, RATE, None)


def test_simulated_sensors_are_valid_and_are_not_copies(monkeypatch):
    rows = [row for row in cwru.select_paper_rows() if row["number"] in ("97", "105")]
    monkeypatch.setattr(cwru, "select_paper_rows", lambda: rows)
    recordings, _ = inputs.load_labeled_recordings("simulated", None, "fe,de", None, ["DE", "FE"])
    defaults = datasets.load("cwru", source="simulated")
    assert len(recordings) == 2
    for recording, default in zip(recordings, defaults, strict=True):
        screening.require_sound(recording)
        drive_end, fan_end = recording.split_channels()
        assert_channels(drive_end, ["DE"], default.signal)
        index = FingerprintIndex([compute_fingerprint(drive_end)], recording.rate)
        assert not index.find_matches(fan_end)
    noisy = replace(recording, signal=np.column_stack([default.signal[:6000], SIGNALS.ravel()]))
    assert screening.detect_idle_signal(noisy).startswith("channel FE: the signal is only hiss")


@pytest.mark.parametrize(
    ("name", "channel", "message"),
    [
        ("cwru", "DE,FE", "28 mil files.*cwru-10"),
        ("cwru-10", "DE,BA", "normal files have no channel BA"),
        ("cwru-10", "DE,1", "more than once"),
        ("cwru-10", "DE,x", "no channel 'x'.*DE, FE, BA"),
        ("uestc", "1,2", "only one channel"),
    ],
)
def test_data_set_rejects_channels_that_it_lacks(name, channel, message):
    with pytest.raises(InputError, match=message):
        datasets.load(name, channel=channel)


@pytest.mark.skipif(not CWRU_DIRECTORY.is_dir(), reason="needs the CWRU recordings")
def test_cwru_loader_and_file_reader_give_the_same_channels():
    recordings = datasets.load("cwru-10", ["0"], str(CWRU_DIRECTORY), "all")
    assert len(recordings) == 10
    recording = next(recording for recording in recordings if recording.label == "IR7")
    for channel, expected in [("DE,FE", ()), (None, recording.channels)]:
        actual = inputs.load_recording(recording.name, None, channel, expected_channels=expected)
        assert_channels(actual, ["DE", "FE"], recording.signal)


def test_copied_channel_of_another_recording_is_named():
    signals = np.random.default_rng(1).standard_normal((3, 8000)).astype(np.float32)
    original = Recording(signals[:2].T, RATE, "a", "inner", channels=("x", "y"))
    copy = Recording(-2 * signals[1:, 500:][::-1].T, RATE, "b", "outer", channels=("y", "x"))
    with pytest.raises(InputError, match="b, channel x: holds the same signal as a, channel y"):
        deduplicate_recordings([original, copy])
