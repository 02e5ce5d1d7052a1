"""JSON and JSON Lines files, and formats that are not supported."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from mdcnn_tf.datasets.own import load_labelled
from mdcnn_tf.datasets.readers import limits, read_recording
from mdcnn_tf.errors import InputError

RATE = 1000
X, Y = np.random.default_rng(0).normal(size=(2, 600)).round(4).tolist()
TIMES = [index / RATE for index in range(len(X))]
TABLE = pd.DataFrame({"time": TIMES, "y": Y, "x": X})
TIMESTAMPS = pd.date_range("2024-01-31 23:59:59.9", periods=len(X), freq="ms")
SENSORS = [{"name": "Y", "units": "g"}, {"name": "X", "units": "g"}]
ROWS = np.column_stack([Y, X]).tolist()
LONG_TABLE = pd.concat([TABLE[["time"]].assign(sensor=name, g=TABLE[name]) for name in "yx"])

# Each text holds the channel X at 1 kHz.
LAYOUTS = {
    "vector": json.dumps({"sampleRate": RATE, "gains": [1, 3, 2], "x": X}, indent=1),
    "nested": json.dumps({"meta": {"fs": "1 kHz", "who": None}, "data": {"y": Y, "x": X}}),
    "named rows": json.dumps({"payload": {"interval_ms": 1, "sensors": SENSORS, "values": ROWS}}),
    "named channels": json.dumps({"fs": RATE, "channels": ["y", "x"], "data": [Y, X]}),
    "channel objects": json.dumps(
        [{"name": "y", "fs": 500, "data": Y}, {"name": "x", "fs": RATE, "data": X}]
    ),
    "numbers as strings": json.dumps({"fs": RATE, "x": list(map(str, X))}),
    "JSON Lines": TABLE.to_json(orient="records", lines=True),
    "timestamps": TABLE.assign(time=TIMESTAMPS).to_json(orient="records", date_format="iso"),
    "long format": LONG_TABLE.to_json(orient="records"),
    "sorted keys": json.dumps(json.loads(TABLE.to_json()), sort_keys=True),
    **{
        f"pandas {orient}": TABLE.to_json(orient=orient)
        for orient in ("columns", "records", "split", "index", "table")
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("name", "encoding"), [("a.json", "utf-8"), ("a.log", "utf-16")])
def test_json_layouts_give_samples_and_rate(tmp_path, layout, name, encoding):
    (tmp_path / name).write_text(LAYOUTS[layout], encoding)
    recording = read_recording(tmp_path / name, channel="x")
    np.testing.assert_array_equal(recording.signal, np.float32(X))
    assert recording.rate == RATE


@pytest.mark.parametrize(("document", "channel"), [(X, None), (ROWS, 2), ([Y, X], 2)], ids=range(3))
def test_top_level_array_is_read(tmp_path, document, channel):
    (path := tmp_path / "a.json").write_text(json.dumps(document))
    np.testing.assert_array_equal(read_recording(path, RATE, channel).signal, np.float32(X))


def test_json_header_line_above_a_table_is_metadata(tmp_path):
    (path := tmp_path / "a.txt").write_text('{"fs": 1000}\n' + "".join(f"{x}\n" for x in X))
    recording = read_recording(path)
    assert (recording.rate, len(recording.signal)) == (RATE, len(X))


INVALID_JSON = {
    "sample 601 is missing": json.dumps([*X, None, *Y]),
    "sample 1 is missing or not a number": json.dumps(["n/a", *X]),
    "cut off.*line 1 column": json.dumps(X)[:-20],
    "differ in length": json.dumps([*ROWS, [1.5]]),
    "holds no signal": json.dumps({"operator": "me", "gains": [1, 2]}),
    "gap or jump after sample 100": TABLE.drop(range(100, 200))[["time", "x"]].to_json(),
}


@pytest.mark.parametrize("message", INVALID_JSON)
def test_invalid_json_is_rejected(tmp_path, message):
    (path := tmp_path / "a.json").write_text(INVALID_JSON[message])
    with pytest.raises(InputError, match=rf"a\.json: .*{message}"):
        read_recording(path, RATE)


def test_json_size_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_JSON_BYTES", 1000)
    (path := tmp_path / "a.json").write_text(json.dumps(X))
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_recording(path, RATE)


def test_class_directory_loads_json_recordings_and_skips_json_metadata(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/setup.json").write_text('{"rpm": 1800, "gains": [1, 2]}')
    with pytest.raises(InputError, match="no recordings"):
        load_labelled(tmp_path)
    (tmp_path / "inner/a.json").write_text(LAYOUTS["vector"])
    assert [(r.label, len(r.signal)) for r in load_labelled(tmp_path)] == [("inner", len(X))]


XML_SAMPLES = "".join(f"<sample>{x}</sample>\n" for x in X)
UNSUPPORTED_FILES = {
    "text header, binary body": b"|CF,2,1,1;\r\n" * 100 + np.float32(X * 4).tobytes(),
    "raw integers": np.int16(100 * np.array(X)).tobytes(),
    "gzip": gzip.compress(TABLE.to_csv().encode(), mtime=0),
    "XML": f"<recording>\n{XML_SAMPLES}</recording>".encode(),
    "XML with a list": f'<?xml version="1.0"?>\n<x>{" ".join(map(str, X))}</x>'.encode(),
    "HTML": TABLE.to_html().encode(),
}


@pytest.mark.parametrize("file_format", UNSUPPORTED_FILES)
def test_unsupported_format_is_reported(tmp_path, file_format):
    (path := tmp_path / "a.dat").write_bytes(UNSUPPORTED_FILES[file_format])
    with pytest.raises(InputError, match=r"format is not supported.*CSV.*WAV"):
        read_recording(path, RATE)


def test_zip_based_format_is_reported_as_unsupported(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", XML_SAMPLES)
    with pytest.raises(InputError, match="format is not supported"):
        read_recording(path, RATE)


@pytest.mark.parametrize("name", ["a.json", "a.npy.json"])
def test_json_sidecar_with_an_array_is_not_a_recording(tmp_path, name):
    (tmp_path / "inner").mkdir()
    np.save(tmp_path / "inner/a.npy", X)
    (tmp_path / "inner" / name).write_text(json.dumps({"spectrum": Y}))
    (tmp_path / "inner/index.json").write_text(json.dumps([f"{n}.wav" for n in range(99)]))
    assert [r.name for r in load_labelled(tmp_path, RATE)] == [str(tmp_path / "inner/a.npy")]
