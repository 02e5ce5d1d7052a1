"""The options that a user gives to a paper script."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from mdcnn_tf import datasets
from mdcnn_tf.architectures import get_architecture
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import command_line, data

READER_OPTIONS = ("rate", "channel", "encoding")
RECIPE_OPTIONS = ("epochs", "batch_size", "learning_rate")
FEW_SHOT_OPTIONS = ("train_per_class", "imbalance")
# What an experiment may declare. "data" means that its results depend on --data, and "manifest"
# that --data may be a manifest. Every experiment accepts the options that are not listed.
TRAINING_OPTIONS = frozenset(
    {"data", "manifest", "models", "tasks", "protocol", "runs", "adapt", "fraction", "against"}
).union(RECIPE_OPTIONS, FEW_SHOT_OPTIONS, ["set", "wavelet"])


class NotApplicableError(InputError):
    """Raised for an option that this experiment cannot use, although another experiment might."""


@dataclass(frozen=True)
class Options:
    """One field for each command-line option. None selects the experiment's default.

    `command_line.add_script_arguments` explains each option.
    """

    data: str | None = None
    quick: bool = False
    runs: int | None = None
    models: list[str] | None = None
    tasks: list[str] | None = None
    protocol: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    seed: int = 0
    window: int | None = None
    wavelet: str | None = None
    fraction: float | None = None
    replot: bool = False
    out: Path = Path("results")
    rate: float | None = None
    channel: str | None = None
    encoding: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    adapt: str | None = None
    against: str | None = None
    prune: bool = False
    stack: int | None = None
    any_platform: bool = False
    metric: str = "accuracy"
    captions: bool = True
    set: dict[str, list] | None = None
    train_per_class: int | None = None
    imbalance: float | None = None

    @property
    def has_manifest(self) -> bool:
        """Whether --data is a user's manifest."""
        is_name = self.data in (None, datasets.SIMULATED, *datasets.DATASETS)
        return not is_name and Path(str(self.data)).is_file()

    @property
    def reader_options(self) -> dict[str, Any]:
        """The options that say how to read the recordings."""
        return self.get_set_options(*READER_OPTIONS)

    @property
    def source(self) -> str:
        """Where the recordings come from: "official", "simulated" or the path of a directory."""
        if self.data is None or self.data in datasets.DATASETS or self.has_manifest:
            return datasets.OFFICIAL
        if self.data == datasets.SIMULATED:
            return datasets.SIMULATED
        if not Path(self.data).is_dir():
            raise InputError(
                f"--data {self.data}: neither a data set's name, a file nor a directory"
            )
        return str(Path(self.data).resolve())

    def get_dataset_name(self, default: str) -> str:
        """Return the name of the data set or manifest that --data gives, or else `default`."""
        if self.has_manifest:
            return str(Path(str(self.data)).resolve())
        return self.data if self.data in datasets.DATASETS else default

    def load_dataset(self, default: str) -> datasets.Dataset:
        """Return the data set or manifest that --data gives, or else the one named `default`."""
        return data.get_dataset(self.get_dataset_name(default), self.reader_options)

    def require_dataset(self, *supported_names: str) -> str:
        """Return the data set that --data names, or else the first of `supported_names`.

        Raises:
            NotApplicableError: If --data names another data set or a manifest.
        """
        if (name := self.get_dataset_name(supported_names[0])) not in supported_names:
            choices = ", ".join(supported_names)
            raise NotApplicableError(
                f"--data {self.data}: this needs {choices}, simulated or a directory"
            )
        return name

    def select_protocols(self, default: str = "published") -> list[str]:
        """Return the names of the protocols to run: those of --protocol, or else `default`.

        On a user's manifest, the default is "strict", because the papers' protocol leaks.
        """
        if self.has_manifest and default in ("published", "both"):
            default = "strict"
        name = self.protocol or default
        return ["published", "strict"] if name == "both" else [name]

    def count_windows(self, full_count: int, quick_count: int) -> int:
        """Return the windows per class: `full_count` times --fraction, or --quick's count."""
        return quick_count if self.quick else round(full_count * (self.fraction or 1))

    def get_scale_columns(self) -> dict[str, Any]:
        """Return the columns that tell a reader of the results whether a run was shortened."""
        if self.quick or self.fraction in (None, 1):
            return {"scale": "quick" if self.quick else "full"}
        return {"scale": "shortened", "fraction": self.fraction}

    def get_run_numbers(self, full_count: int, quick_count: int = 1) -> range:
        """Return 1, 2, ... up to --runs, or else up to the count for a full or a --quick run.

        With --against, the default is at least the two seeds that a paired test needs.
        """
        default_count = max(quick_count if self.quick else full_count, 2 if self.against else 1)
        return range(1, 1 + (self.runs or default_count))

    def select_models(self, default: Iterable[str]) -> list[str]:
        """Return the models of --models (or else `default`), and also the model of --against."""
        names = list(dict.fromkeys([*(self.models or default), *filter(None, [self.against])]))
        for name in names:
            get_architecture(name)  # raises for an unknown name
        return names

    def select_tasks(self, available_tasks: Iterable[str]) -> list[str]:
        """Return the `available_tasks` that --tasks names, in any letter case, or else all."""
        tasks = {task.upper(): task for task in available_tasks}
        selected = []
        parts = list(self.tasks or ())
        while parts:
            # A task's name may contain commas, so take the longest prefix that is a known name.
            for count in range(len(parts), 0, -1):
                if task := tasks.get(",".join(parts[:count]).strip().upper()):
                    break
            else:
                hint = f"choose from {', '.join(tasks.values())}" if tasks else "this has no tasks"
                raise NotApplicableError(f"--tasks {parts[0].strip()}: {hint}")
            selected.append(task)
            del parts[:count]
        return list(dict.fromkeys(selected or tasks.values()))

    def get_set_options(self, *names: str) -> dict[str, Any]:
        """Return the values of the named options, omitting those that are None."""
        return {name: vars(self)[name] for name in names if vars(self)[name] is not None}

    def reject_options(self, reason: str, *names: str) -> None:
        """Raise `NotApplicableError` with `reason` if the user set any of the named options."""
        for name in self.get_set_options(*names):
            raise NotApplicableError(f"--{name.replace('_', '-')}: {reason}")


def create_options(namespace: argparse.Namespace) -> Options:
    """Return the `Options` in a command line that argparse has parsed."""
    return Options(**{field.name: vars(namespace)[field.name] for field in fields(Options)})


def parse_options(description: str | None, argv: list[str] | None = None) -> Options:
    """Return the `Options` in `argv`, or else in the command line. --help shows `description`."""
    parser = argparse.ArgumentParser(description=description)
    command_line.add_script_arguments(parser)
    return create_options(parser.parse_args(argv))
