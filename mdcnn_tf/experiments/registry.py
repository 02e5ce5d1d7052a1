"""Finds and loads the scripts in paper_experiments/."""

import ast
import runpy
from pathlib import Path
from typing import TYPE_CHECKING

from mdcnn_tf.errors import InputError
from mdcnn_tf.files import get_resource_directory

if TYPE_CHECKING:  # `mdcnn paper` lists the scripts without importing NumPy
    from mdcnn_tf.experiments.options import Options
    from mdcnn_tf.experiments.script import Experiment


def find_scripts() -> dict[str, Path]:
    """Return each script's path by its name, such as mlkdce/fig13, in the papers' order."""
    directory = get_resource_directory("paper_experiments")
    paths = {
        path.relative_to(directory).with_suffix("").as_posix(): path
        for path in directory.rglob("*.py")
    }
    return {name: paths[name] for name in sorted(paths, key=_get_sort_key)}


def _get_sort_key(script_name: str) -> tuple:
    subdirectory, _, stem = script_name.rpartition("/")
    prefix = stem.rstrip("0123456789")
    is_extra = prefix not in ("all", "fig", "table")
    return subdirectory == "beyond", subdirectory, is_extra, prefix, len(stem), stem


def read_summary(path: Path) -> str:
    """Return the first line of a script's docstring, without executing the script."""
    return (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]


def load_script(name: str) -> dict:
    """Execute the script `name` as a module, and return its globals, such as `EXPERIMENT`."""
    path = find_scripts().get(name.replace("\\", "/").removesuffix(".py"))
    if path is None:
        raise InputError(f"{name}: no such experiment. `mdcnn paper` lists them.")
    return runpy.run_path(str(path))


def select_experiments(options: "Options") -> list["Experiment"]:
    """Return the experiments that apply to `options.data`.

    If that is `None`, the experiments that need a large download are excluded.
    """
    from mdcnn_tf.datasets import DATASETS
    from mdcnn_tf.experiments import mdcnn_paper

    def is_applicable(experiment: "Experiment") -> bool:
        if options.data is None:
            return not DATASETS[experiment.datasets[0]].download
        if options.data in DATASETS:
            return options.data in experiment.datasets
        # A directory is assumed to contain the official files of the MDCNN paper.
        return mdcnn_paper.DATASET in experiment.datasets or not Path(options.data).is_dir()

    scripts = [script for script in map(load_script, find_scripts()) if "EXPERIMENT" in script]
    return [script["EXPERIMENT"] for script in scripts if is_applicable(script["EXPERIMENT"])]
