"""Loading labelled recordings from a directory of classes, or from a manifest."""

import numpy as np
import pandas as pd
import pytest

from mdcnn_tf.datasets import inputs
from mdcnn_tf.datasets.own import load_labelled
from mdcnn_tf.errors import InputError


def write_recordings(root, *names, channels=1):
    rng = np.random.default_rng(0)
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(root / name, rng.normal(size=(50, channels)))


def summarize_recordings(recordings):
    return [(recording.label, recording.group, recording.rate) for recording in recordings]


def test_directory_gives_labels_and_groups_and_ignores_other_files(tmp_path):
    write_recordings(tmp_path, "outer/b2/day1/a.txt", "outer/b1/a", "inner/notes_1.csv")
    ignored_names = [
        "README.txt",
        "LICENSE",
        "notes.txt",
        ".DS_Store",
        "rig.JPG",
        "Thumbs.db",
        "~$a.xlsx",
    ]
    for name in [
        *(f"inner/{name}" for name in ignored_names),
        "__MACOSX/a.csv",
        ".git/HEAD",
        "list.csv",
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("words")
    assert summarize_recordings(load_labelled(tmp_path, rate=500)) == [
        ("inner", "", 500),
        ("outer", "b1", 500),
        ("outer", "b2", 500),
    ]


def test_invalid_data_file_is_not_skipped(tmp_path):
    write_recordings(tmp_path, "inner/a.csv")
    (tmp_path / "inner/b.mat").write_text("words")
    with pytest.raises(InputError, match=r"b\.mat"):
        load_labelled(tmp_path, rate=500)


def test_directory_without_classes_is_rejected(tmp_path):
    write_recordings(tmp_path, "a.csv")
    with pytest.raises(InputError, match="one subdirectory for each class"):
        load_labelled(tmp_path, rate=500)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_manifest_separators_and_encodings_are_detected(tmp_path, separator, encoding):
    write_recordings(tmp_path, "data/a 1.csv", "data/b.csv", "c.csv")
    text = """Pump tests

Remark, LABEL ,File,Rate (Hz),Group
ok,007,data\\a 1.csv,12 kHz,Lager Süd
,,,,
, NA , data/b.csv ,,
,007,c.csv,2000.0
again,007,./c.csv,2000
"""
    (tmp_path / "list.csv").write_text(text.replace(",", separator), encoding, newline="\r\n")
    assert summarize_recordings(load_labelled(tmp_path / "list.csv", rate=500)) == [
        ("007", "Lager Süd", 12_000),
        ("NA", "", 500),
        ("007", "", 2000),
    ]


@pytest.mark.parametrize(
    ("encoding", "label"),
    [("cp1252", "Außenring"), ("gbk", "外圈故障"), ("cp1251", "норма"), ("shift_jis", "外輪きず")],
)
def test_non_unicode_labels_require_an_encoding(tmp_path, encoding, label):
    write_recordings(tmp_path, "a.csv")
    (path := tmp_path / "list.csv").write_text(f"file,label\na.csv,{label}\n", encoding)
    with pytest.raises(InputError, match=r"list\.csv: .*encoding is not known.*--encoding"):
        load_labelled(path, 500)
    assert inputs.load_labeled_recordings(path, 500, None, encoding)[0][0].label == label
    path.write_text(f"file,label\na.csv,{label}\n", "utf-8")
    assert load_labelled(path, 500)[0].label == label


@pytest.mark.parametrize("header", ["path,class,fs", "File name,Label,Sample rate (Hz)"])
def test_manifest_column_synonyms_are_recognized(tmp_path, header):
    write_recordings(tmp_path, "a.csv")
    (tmp_path / "list.csv").write_text(f"{header}\na.csv,inner,50\n")
    assert summarize_recordings(load_labelled(tmp_path / "list.csv")) == [("inner", "", 50)]


def test_directory_named_healthy_is_a_single_class(tmp_path):
    write_recordings(tmp_path, "Healthy/a.csv", "Healthy/b.csv")
    assert (
        summarize_recordings(load_labelled(tmp_path / "Healthy", 500)) == [("Healthy", "", 500)] * 2
    )


def test_workbook_manifest_with_two_channels_of_one_file(tmp_path):
    write_recordings(tmp_path, "a.csv", channels=2)
    table = pd.DataFrame({"file": "a.csv", "label": ["007", 1], "rate": 500, "channel": [2, 1]})
    table.to_excel(tmp_path / "list.xlsx", startrow=2)
    recordings = load_labelled(tmp_path / "list.xlsx")
    assert summarize_recordings(recordings) == [("007", "", 500), ("1", "", 500)]
    np.testing.assert_allclose(recordings[0].signal, np.loadtxt(tmp_path / "a.csv")[:, 1], 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "file,label,channel\na.csv,x,\n./a.csv,y,1",
            r"line 3: .*a\.csv is listed with two labels",
        ),
        ("file,label,group\na.csv,x,1\na.csv,x,2", "two groups"),
        ("file,label\na.csv,inner\nb.csv,Inner", "letter case"),
        ("file,label\nabsent.csv,x", r"line 2: .*absent\.csv: no such file"),
        ("file,label\na.csv,", "line 2 has no label"),
        ("file,label,rate\na.csv,x,fast", "line 2: the rate 'fast'"),
        ("file,label,rate\na.csv,x,0", "positive"),
        ("file,label\n", "lists no files"),
        ("file,kind\na.csv,x", "'file' and 'label'"),
    ],
)
def test_invalid_manifest_is_rejected(tmp_path, text, message):
    write_recordings(tmp_path, "a.csv", "b.csv")
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(InputError, match=rf"list\.csv.*{message}"):
        load_labelled(tmp_path / "list.csv", rate=500)
