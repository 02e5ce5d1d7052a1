"""The labs run, their checks reject incorrect answers, and the notebooks are up to date."""

import ast
import re
import runpy
from unittest.mock import Mock

import matplotlib.pyplot as plt
import nbformat
import pytest
import requests
from support import ROOT, run_cli

from mdcnn_tf.teaching import checks, data

LABS = ROOT / "labs"
SOURCES = sorted(LABS.glob("solutions/*.py"))

# For each lab's exercises in order, a likely mistake: (correct, incorrect).
MISTAKES = {
    "1_vibration": [
        ("2 * spin_hz", "spin_hz"),
        ("2 * np.abs", "np.abs"),
        ("dsp.sosfiltfilt", "dsp.sosfilt"),
        ("np.convolve(window, low_pass)", "np.correlate(window, low_pass, 'full')"),
        ("[0].T", "[0]"),
    ],
    "2_mdcnn": [
        ("np.mean(z**4)", "np.mean(z**4) - 3"),
        ("MaxPooling1D", "AveragePooling1D"),
        ("in SIGNALS", "in reversed(SIGNALS)"),
        ("np.inf", "0"),
    ],
    "3_mlkdce_pbilstm": [
        ('"swish"', '"relu"'),
        (" * spacing", ""),
        ("MaxPooling2D", "AveragePooling2D"),
        ("_, steps", "x = layers.Permute((1, 3, 2))(x); _, steps"),
    ],
    "4_why_accuracy_misleads": [
        ("< length", "<= length"),
        ("snr_db / 10", "snr_db / 20"),
        ("centered.std(axis=1, keepdims=True)", "centered.std()"),
        ("recording.group", "recording.name"),
    ],
    "5_own_recording": [
        (" | (signal == signal.min())", ""),
        ("file.parent.name", "file.name"),
        ("np.median", "np.mean"),
        ("[: len(signal) // length * length]", "[len(signal) % length :]"),
    ],
}

for_each_lab = pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(LABS / "generate.py")


def read_student_notebook(source):
    return nbformat.read(LABS / f"{source.stem}.ipynb", as_version=4)


def get_code_cells(notebook):
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


@for_each_lab
def test_notebook_matches_its_source(source, generator):
    notebook = read_student_notebook(source)
    assert notebook == generator["make_student_notebook"](source), "run `make labs`"
    assert not any("SOLUTION" in cell.source or cell.get("outputs") for cell in notebook.cells)


@for_each_lab
def test_unsolved_exercise_is_called_only_by_checks(source):
    statements = ast.parse("\n".join(get_code_cells(read_student_notebook(source)))).body
    blanks = [
        node
        for node in statements
        if isinstance(node, ast.FunctionDef) and isinstance(node.body[-1], ast.Raise)
    ]
    other_statements = [
        node for node in statements if not ast.unparse(node).startswith("with check(")
    ]
    used_names = {
        name.id
        for node in other_statements
        for name in ast.walk(node)
        if isinstance(name, ast.Name)
    }
    assert 3 <= len(blanks) <= 5
    assert not used_names & {blank.name for blank in blanks}


@for_each_lab
@pytest.mark.usefixtures("short_epochs")
def test_lab_runs_and_checks_accept_only_correct_answers(
    source, generator, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MDCNN_TINY_LABS", "1")
    monkeypatch.setenv("MDCNN_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    plt.switch_backend("agg")
    variables = {}

    def run_cells(*cells):
        with plt.rc_context():
            for cell in cells:
                exec(cell.replace('SOURCE = "official"', 'SOURCE = "simulated"'), variables)
        return capsys.readouterr().out

    solution_cells = get_code_cells(generator["make_solution_notebook"](source))
    exercises = [
        (solution, blank)
        for solution, blank in zip(
            solution_cells, get_code_cells(read_student_notebook(source)), strict=True
        )
        if "YOUR CODE HERE\n" in blank
    ]
    check_cells = [cell for cell in solution_cells if "with check(" in cell]

    feedback = re.findall(r"Exercise \d: (.*)", run_cells(*solution_cells))
    assert feedback == ["right."] * len(exercises)
    assert not (tmp_path / "cache").exists()

    for (solution, blank), check, (correct, incorrect) in zip(
        exercises, check_cells, MISTAKES[source.stem], strict=True
    ):
        assert "not yet. Fill in" in run_cells(blank, check)
        assert "not yet." in run_cells(solution.replace(correct, incorrect), check), incorrect
        assert "Is `return` missing?" in run_cells(solution.replace("return ", "_ = "), check)
        assert "not yet." in run_cells(
            solution.replace("# BEGIN SOLUTION", "return object()"), check
        )
        run_cells(solution)  # later exercises build on it


def test_check_reports_failing_line(capsys):
    def compute_mean(numbers):
        return sum(numbers) / 0

    with checks.check(1, compute_mean) as answer:
        answer([1])
    assert "not yet. This line of yours failed: return sum(numbers) / 0" in capsys.readouterr().out


def test_offline_error_has_notebook_instructions(tmp_path, monkeypatch):
    monkeypatch.setenv("MDCNN_DATA", str(tmp_path))
    monkeypatch.setattr("requests.get", Mock(side_effect=requests.ConnectionError))
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between pooch's attempts
    with pytest.raises(data.MissingRecordingsError, match='SOURCE = "simulated"') as error_info:
        data.load("cwru", ["0"], "official")
    assert f"copy them into {tmp_path / 'cwru'}." in str(error_info.value)
    assert "--data" not in str(error_info.value)


def test_labs_command_does_not_overwrite_modified_notebooks(tmp_path):
    run_cli("labs", tmp_path)
    run_cli("labs", tmp_path)
    copies = sorted(tmp_path.iterdir())
    assert [path.stem for path in copies] == [path.stem for path in SOURCES]
    copies[-1].write_text("my answers")
    with pytest.raises(SystemExit, match="already exists"):
        run_cli("labs", tmp_path)
    assert copies[-1].read_text() == "my answers"
    run_cli("labs", tmp_path, "--overwrite")
    assert copies[-1].read_bytes() == (LABS / copies[-1].name).read_bytes()


@pytest.mark.parametrize("uploaded", [False, True])
def test_first_cell_installs_only_an_uploaded_wheel(uploaded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    commands = []
    monkeypatch.setattr("importlib.util.find_spec", lambda _: None)
    monkeypatch.setattr("subprocess.run", lambda command, check: commands.append(command[-1]))
    if uploaded:
        (tmp_path / "mdcnn_tf-2.whl").touch()
    exec(get_code_cells(read_student_notebook(SOURCES[0]))[0], {})
    assert commands == ["mdcnn_tf-2.whl"] * uploaded
    assert ("Upload" in capsys.readouterr().out) != uploaded
