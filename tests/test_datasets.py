"""The data set registry, and the MFPT and FEMTO loaders."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat, savemat

from mdcnn_tf import datasets
from mdcnn_tf.datasets import inputs
from mdcnn_tf.datasets.readers import read_channels
from mdcnn_tf.errors import InputError

DATA_DIRECTORY = Path(os.environ.get("MDCNN_DATA", "absent"))
SIGNAL = np.random.default_rng(0).normal(size=400).round(3)


def test_registry_discovers_every_module():
    names = ["cwru", "cwru-10", "cwru-bearings", "femto", "mfpt", "paderborn", "uestc"]
    assert list(datasets.DATASETS)[:7] == names


def test_unknown_condition_error_lists_valid_conditions():
    with pytest.raises(InputError, match=r"no condition '900'\. Expected one of N15_M07_F10, "):
        datasets.load("paderborn", ["900"], "simulated")


def test_mfpt_loads_from_directory(tmp_path):
    struct = {"rate": 25, "load": "25", "gs": SIGNAL, "sr": 48_828}
    savemat(tmp_path / "OuterRaceFault_vload_1.mat", {"bearing": struct})
    (recording,) = datasets.load("mfpt", ["25"], str(tmp_path))
    assert (recording.label, recording.condition) == ("outer", "25")
    assert (recording.rate, recording.rpm) == (48_828, 1500)
    with pytest.raises(InputError, match=r"baseline_1\.mat is in none of its subdirectories"):
        datasets.load("mfpt", source=str(tmp_path))


def test_femto_loads_from_cache_in_chronological_order(tmp_path, monkeypatch):
    monkeypatch.setenv("MDCNN_DATA", str(tmp_path))
    (directory := tmp_path / "femto/Learning_set/Bearing2_1").mkdir(parents=True)
    for name, gain in [("acc_00010", 2), ("acc_00009", 1), ("temp_00001", 0)]:
        rows = [f"9,39,39,{n * 39.0625:.0f},{gain * x},{-x}" for n, x in enumerate(SIGNAL)]
        (directory / f"{name}.csv").write_text("\n".join(rows))
    recordings, _ = inputs.load_labeled_recordings("femto:bearing2_1", None, None)
    np.testing.assert_array_equal(
        [recording.signal for recording in recordings], np.float32([SIGNAL, 2 * SIGNAL])
    )
    assert {(recording.condition, recording.rate, recording.rpm) for recording in recordings} == {
        ("Bearing2_1", 25_600, 1650)
    }


@pytest.mark.parametrize("name", ["mfpt", "femto"])
def test_missing_dataset_error_names_cache_directory(tmp_path, monkeypatch, name):
    monkeypatch.setenv("MDCNN_DATA", str(tmp_path))
    with pytest.raises(InputError, match=f"Put its files in .*{name}"):
        datasets.download_dataset(name)
    with pytest.raises(InputError, match="does not support"):
        datasets.load(name, source="simulated")


def test_download_uses_custom_download_function(monkeypatch, tmp_path):
    dataset = datasets.Dataset("large", 1, ("a",), load=None, download=lambda: tmp_path)
    monkeypatch.setitem(datasets.DATASETS, "large", dataset)
    assert datasets.download_dataset("large") == tmp_path


@pytest.mark.skipif(not (DATA_DIRECTORY / "mfpt").is_dir(), reason="needs the MFPT recordings")
def test_real_mfpt_files_match_scipy():
    recordings = datasets.load("mfpt")
    assert Counter(recording.label for recording in recordings) == {
        "normal": 3,
        "outer": 10,
        "inner": 7,
    }
    for recording in recordings:
        struct = loadmat(recording.name, simplify_cells=True)["bearing"]
        assert (recording.rate, recording.condition) == (struct["sr"], str(struct["load"]))
        np.testing.assert_array_equal(recording.signal, np.float32(struct["gs"]))


@pytest.mark.skipif(not (DATA_DIRECTORY / "femto").is_dir(), reason="needs the FEMTO recordings")
def test_real_femto_files_match_numpy():
    for path in sorted((DATA_DIRECTORY / "femto").rglob("acc_*.csv"))[::10]:
        recordings = read_channels(path, channel="all")
        columns = np.loadtxt(path, delimiter=",").T
        assert [recording.rate for recording in recordings] == [25_600] * 2
        np.testing.assert_array_equal(
            [recording.signal for recording in recordings], np.float32(columns[4:])
        )
