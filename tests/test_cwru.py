"""The CWRU loader, on small files in the official layout, and on the real files if present."""

import io
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from test_download import compute_sha256, serve_mirror, write_file

from mdcnn_tf.datasets import cwru
from mdcnn_tf.datasets.download import read_file_index
from mdcnn_tf.errors import InputError

CWRU_DIRECTORY = Path(os.environ.get("MDCNN_DATA", "")).expanduser() / "cwru"
needs_recordings = pytest.mark.skipif(
    not (CWRU_DIRECTORY / "105.mat").exists(), reason="needs the CWRU files"
)
RAMP = np.arange(4800.0)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with serve_mirror(tmp_path / "cache", monkeypatch) as server:
        yield server


@pytest.fixture
def serve_file(server, monkeypatch):
    """Serve a stub of an official file. The file index is reduced to the rows of the stubs."""
    rows = []
    monkeypatch.setattr(cwru, "read_file_index", lambda dataset: rows)

    def serve_file(number, **variables):
        content = io.BytesIO()
        savemat(content, variables, oned_as="column")
        server.files[f"/cwru/{number}.mat"] = content.getvalue()
        (row,) = (row for row in read_file_index("cwru") if row["number"] == str(number))
        rows.append(row | {"sha256": compute_sha256(content.getvalue())})
        return content.getvalue()

    return serve_file


def make_tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * RAMP / 48_000)


def test_fault_file_is_downloaded_and_labeled(serve_file, tmp_path):
    serve_file(106, X106_FE_time=-RAMP, X106_DE_time=RAMP)
    serve_file(105, X105_DE_time=RAMP)
    (recording,) = cwru.load(["1"])
    np.testing.assert_array_equal(recording.signal, RAMP.astype(np.float32), strict=True)
    assert (recording.label, recording.condition, recording.group) == ("IR7", "1", "DE-inner-7")
    assert (recording.rate, recording.rpm) == (12_000, 1772)
    assert [path.name for path in (tmp_path / "cache/cwru").iterdir()] == ["106.mat"]


def test_file_99_ignores_variables_of_file_98(serve_file):
    serve_file(99, X098_DE_time=np.full(400, 98.0), X099_DE_time=np.full(400, 99.0))
    (recording,) = cwru.load()
    np.testing.assert_allclose(recording.signal, 99)
    assert recording.rpm == 1750


@pytest.mark.parametrize(
    ("number", "variable", "label"),
    [(3001 + load, f"X0{56 + load}_DE_time", "IR28") for load in range(4)]
    + [(3005 + load, f"X0{48 + load}_DE_time", "Ball28") for load in range(4)],
)
def test_28_mil_files_use_indexed_variable_names(serve_file, number, variable, label):
    serve_file(number, **{variable: RAMP})
    (recording,) = cwru.load()
    assert (recording.label, recording.signal[-1]) == (label, RAMP[-1])


def test_normal_files_are_filtered_and_decimated_from_48_khz(serve_file):
    serve_file(
        97, X097_DE_time=make_tone(1000) + make_tone(9000)
    )  # unfiltered, 9 kHz would alias to 3 kHz
    (recording,) = cwru.load()
    assert recording.rate == 12_000
    np.testing.assert_allclose(recording.signal[20:-20], make_tone(1000)[::4][20:-20], atol=0.01)


def test_each_bearing_uses_sensor_at_its_motor_end(serve_file):
    serve_file(97, X097_DE_time=np.full(400, 1.0), X097_FE_time=np.full(400, 2.0))
    serve_file(279, X279_DE_time=np.full(400, 3.0), X279_FE_time=np.full(400, 4.0), X279RPM=1732)
    actual = [
        (recording.group, recording.label, round(recording.signal[0]), recording.rpm)
        for recording in cwru.load_bearings()
    ]
    assert actual == [
        ("DE-normal", "normal", 1, 1797),
        ("FE-normal", "normal", 2, 1797),
        ("FE-inner-7", "inner", 4, 1772),
    ]


def test_directory_is_read_without_requests(serve_file, server, tmp_path):
    path = write_file(tmp_path / "data/12k/inner/105.mat", serve_file(105, X105_DE_time=RAMP))
    assert [recording.name for recording in cwru.load(directory=tmp_path / "data")] == [str(path)]
    assert server.requests == []


def test_missing_variable_error_names_variable(serve_file):
    serve_file(105, X105_FE_time=RAMP)
    with pytest.raises(InputError, match=r"105\.mat: has no variable X105_DE_time"):
        cwru.load()


def test_paper_rows_cover_12_classes_at_4_loads():
    file_counts = Counter(
        (cwru.get_paper_label(row), row["load"]) for row in cwru.select_paper_rows()
    )
    assert len(file_counts) == 12 * 4 and set(file_counts.values()) == {1}


@needs_recordings
def test_real_recordings_are_distinct_and_have_expected_duration():
    recordings = cwru.load(directory=CWRU_DIRECTORY)
    assert len({recording.checksum for recording in recordings}) == 48
    assert all(5 <= recording.seconds < 11 for recording in recordings)
