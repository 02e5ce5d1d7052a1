"""The package outside its checkout: from a wheel, and with a user's model and manifest."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import RATE, ROOT, run_cli, run_python, simulate_vibration, split_run

from mdcnn_tf import InputError
from mdcnn_tf.experiments import data, registry, runner
from mdcnn_tf.experiments.options import Options

CONDITIONS = ("10 Nm", "高负载")


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """The extracted contents of a wheel that was built from an sdist."""
    source = tmp_path_factory.mktemp("source")
    for name in ("mdcnn_tf", "paper_experiments", "labs"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)

    def build_archive(archive_type, directory):
        program = f"from setuptools import build_meta; build_meta.build_{archive_type}('dist')"
        process = run_python("-c", program, cwd=directory)
        assert process.returncode == 0, process.stderr
        return next(directory.glob("dist/*"))

    sdist_directory = tmp_path_factory.mktemp("sdist")
    shutil.unpack_archive(build_archive("sdist", source), sdist_directory, filter="data")
    directory = tmp_path_factory.mktemp("site")
    shutil.unpack_archive(build_archive("wheel", next(sdist_directory.iterdir())), directory, "zip")
    return directory


@pytest.fixture
def wheel_environment(site_directory):
    """Environment variables with which the package is imported from the wheel."""
    return os.environ | {"PYTHONPATH": str(site_directory)}


def list_files(directory, pattern="**/*.*"):
    paths = [path for path in directory.glob(pattern) if path.is_file() and path.suffix != ".pyc"]
    return {path.relative_to(directory) for path in paths}


def test_wheel_has_one_top_level_package_with_all_files_except_solutions(site_directory):
    assert [path.name for path in site_directory.iterdir() if path.suffix != ".dist-info"] == [
        "mdcnn_tf"
    ]
    expected = list_files(ROOT / "mdcnn_tf") | list_files(ROOT, "paper_experiments/**/*.py")
    expected |= list_files(ROOT, "labs/*.ipynb") | list_files(ROOT, "labs/*.py")
    actual = list_files(site_directory / "mdcnn_tf")
    assert actual == expected, "is a package missing from setup.cfg?"
    assert {"validated.json", "network.tflite"} <= {path.name for path in actual}


@pytest.mark.parametrize("from_wheel", [False, True])
def test_listings_use_own_scripts_and_no_heavy_imports(site_directory, tmp_path, from_wheel):
    root = site_directory if from_wheel else ROOT
    program = (
        "import sys; from mdcnn_tf import cli, files; cli.create_parser().format_help();"
        "cli.main(['paper']); print(files.get_resource_directory('paper_experiments'));"
        "assert not {'numpy', 'pandas', 'matplotlib', 'keras'} & set(sys.modules)"
    )
    (tmp_path / "paper_experiments").mkdir()  # a user's directory of that name is ignored
    process = run_python("-c", program, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(root)})
    assert process.returncode == 0, process.stderr
    assert re.search(r"mlkdce/fig13 +Fig. 13", process.stdout)
    parent = root / "mdcnn_tf" if from_wheel else root
    assert process.stdout.splitlines()[-1] == str(parent / "paper_experiments")


def test_contributing_examples_run_from_wheel_with_two_workers(wheel_environment, tmp_path):
    page = (ROOT / "docs/contributing.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"```python\n# (\S+\.py)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code, encoding="utf-8")
    stderr = ""
    for command in re.findall(r"<!-- tested -->\n```sh\n(.*?)```", page, re.DOTALL):
        program, *arguments = shlex.split(f"{command} --epochs 1 --protocol strict")
        entry_point = ["-c", "from mdcnn_tf.cli import main; main()"] if program == "mdcnn" else []
        process = run_python(*entry_point, *arguments, cwd=tmp_path, env=wheel_environment)
        assert process.returncode == 0, process.stderr
        stderr += process.stderr
    assert stderr.count("with 2 workers") == 2
    table5, polarity = (
        pd.read_csv(tmp_path / f"results/{name}.csv") for name in ("table5", "polarity")
    )
    assert set(table5.model) == {"mine.py:tiny", "tcnn"}
    assert (set(polarity.model), set(polarity.data)) == ({"tiny"}, {"simulated bench"})
    assert "Tiny net" in (tmp_path / "results/polarity.md").read_text(encoding="utf-8")


def test_labs_command_copies_notebooks_from_wheel(wheel_environment, tmp_path):
    entry_point = "from mdcnn_tf.cli import main; main(['labs', 'course'])"
    assert run_python("-c", entry_point, cwd=tmp_path, env=wheel_environment).returncode == 0
    assert len(list(tmp_path.glob("course/*.ipynb"))) == 5


def test_new_file_in_models_package_is_listed(site_directory, tmp_path):
    directory = shutil.copytree(site_directory, tmp_path / "site")
    (directory / "mdcnn_tf/models/my_net.py").write_text(
        '"""Very new."""\n\ndef my_net(window, classes): ...'
    )
    command = [sys.executable, "-c", "from mdcnn_tf.cli import main; main(['models'])"]
    stdout = subprocess.check_output(command, cwd=directory, text=True)
    assert re.search(r"my-net +Very new", stdout)


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rig")
    rows = []
    for seed, condition in enumerate(CONDITIONS):
        for label in ("normal", "inner", "outer"):
            np.save(directory / f"{label}{seed}.npy", simulate_vibration(label, seed))
            rows.append({"file": f"{label}{seed}.npy", "label": label, "condition": condition})
    pd.DataFrame(rows).assign(rate=RATE).to_csv(directory / "rig.csv", index=False)
    yield directory / "rig.csv"
    data.clear_cache()


CROSS_CONDITION_SCRIPTS = (
    "fig8",
    "mlkdce/fig13",
    "beyond/loads",
    "beyond/speeds",
    "beyond/adaptation",
)


@pytest.mark.parametrize(
    "name",
    ["table5", "table6", "fig5", "fig6", "fig7", "beyond/disturbances", *CROSS_CONDITION_SCRIPTS],
)
def test_every_script_plans_strict_runs_for_manifest(manifest, name):
    runs = registry.load_script(name)["EXPERIMENT"].create_runs(Options(data=str(manifest)))
    assert {run.protocol for run in runs} == {"strict"}
    assert split_run(runs[0]).classes == ["inner", "normal", "outer"]
    pairs = {
        (run.conditions, trial.conditions)
        for run in runs
        for trial in run.trials
        if trial.conditions
    }
    assert pairs in (set(), {(CONDITIONS[:1], CONDITIONS[1:]), (CONDITIONS[1:], CONDITIONS[:1])})
    assert bool(pairs) == (name in CROSS_CONDITION_SCRIPTS)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.usefixtures("inline_workers")
def test_manifest_trains_with_adaptation_and_tsne_is_cached(manifest, tmp_path, monkeypatch):
    arguments = [
        "--data",
        manifest,
        "--quick",
        "--models",
        "tcnn",
        "--window",
        "512",
        "--set",
        "steps=10",
        "--out",
        tmp_path,
    ]
    run_cli("paper", "fig8", *arguments, "--adapt", "mmd", "--tasks", "10 nm->高负载")
    (row,) = pd.read_csv(tmp_path / "fig8.csv").itertuples()
    assert (row.task, row.adapt, row.data, row.overlap) == ("10 Nm->高负载", "mmd", "rig.csv", 0)

    run_cli("paper", "fig5", *arguments)
    first_csv = (tmp_path / "fig5.csv").read_bytes()
    assert set(pd.read_csv(tmp_path / "fig5.csv").model) == {"tcnn"}
    for weights in tmp_path.glob("runs/*.keras"):
        weights.unlink()
    monkeypatch.setattr(runner, "_train_stacks", lambda *_: pytest.fail("it trained again"))
    run_cli("paper", "fig5", *arguments)
    assert (tmp_path / "fig5.csv").read_bytes() == first_csv


def test_manifest_without_conditions_is_rejected(manifest):
    path = manifest.with_name("plain.csv")
    pd.read_csv(manifest).drop(columns="condition").to_csv(path, index=False)
    with pytest.raises(InputError, match=r"plain.csv: gives no condition"):
        Options(data=str(path)).load_dataset("cwru")
