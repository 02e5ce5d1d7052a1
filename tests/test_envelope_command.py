"""The `mdcnn envelope` command."""

import json

import numpy as np
import pandas as pd
import pytest
import soundfile
from envelope_signals import RATE, RPM, make_angle, make_faulty_recording, make_pulses
from support import run_cli, run_python

OPTIONS = ("--rpm", RPM, "--bearing", "6205")


def write_wav(path, *channel_faults):
    signals = [make_faulty_recording(*faults, imbalance=1).signal for faults in channel_faults]
    soundfile.write(path, np.transpose(signals), RATE, "FLOAT")
    return path


@pytest.mark.parametrize(
    "geometry",
    [
        "--bearing 6205",
        "--orders 5.415,3.585,4.714",
        "--balls 9 --ball-diameter 7.94 --pitch-diameter 39.04",
    ],
)
def test_each_form_of_geometry_is_accepted(geometry, tmp_path, capsys):
    path = write_wav(tmp_path / "x.wav", ["outer"])
    run_cli("envelope", path, "--rpm", RPM, "--json", *geometry.split())
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], result["faults"]) == ("outer", ["outer"])
    assert result["probabilities"]["outer"] > 0.9 > result["probabilities"]["inner"]


def test_selected_channels_are_combined_in_one_verdict(tmp_path, capsys):
    path = write_wav(tmp_path / "x.wav", [], [], ["inner"])
    for channel, expected in [("all", "inner"), ("2,3", "inner"), ("1,2", "none")]:
        run_cli("envelope", path, *OPTIONS, "--json", "--channel", channel)
        assert json.loads(capsys.readouterr().out)["verdict"] == expected


def test_tach_option_selects_named_column_and_analyses_the_others(tmp_path, capsys):
    columns = {
        "vibration": make_faulty_recording("inner", rpm=900, end_rpm=1800, seconds=2).signal,
        "tacho": make_pulses(make_angle(900, 1800, seconds=2), 60),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "x.csv", index=False)
    options = f"--rate {RATE} --bearing 6205 --tach tacho --pulses-per-turn 60"
    run_cli("envelope", tmp_path / "x.csv", *options.split())
    output = capsys.readouterr().out
    assert "Verdict: inner\n" in output and "rpm on average, from 9" in output


def test_text_and_report_show_all_faults_and_escape_file_name(tmp_path, capsys):
    path = write_wav(tmp_path / "<b>$x^$&.wav", ["inner", "outer"])
    run_cli("envelope", path, *OPTIONS, "--report", tmp_path / "report.html")
    assert capsys.readouterr().out.count(" yes ") == 2
    page = (tmp_path / "report.html").read_text()
    assert "Also damaged: " in page and "of the inner race" in page and "of the outer race" in page
    assert "Evidence (dB)" in page and "data:image/png" in page
    assert "&lt;b&gt;$x^$&amp;.wav" in page and "<b>" not in page


def test_report_cannot_overwrite_recording(tmp_path):
    path = write_wav(tmp_path / "x.wav", ["ball"])
    with pytest.raises(SystemExit, match=r"must end in \.html"):
        run_cli("envelope", path, *OPTIONS, "--report", path)


def test_command_imports_no_tensorflow_and_leaves_stderr_empty(tmp_path):
    program = (
        "import sys; from mdcnn_tf import cli; cli.main(sys.argv[1:]); "
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    process = run_python(
        "-c", program, "envelope", write_wav(tmp_path / "x.wav", ["outer"]), *OPTIONS
    )
    assert (process.returncode, process.stderr) == (0, "")
    assert "Verdict: outer" in process.stdout
