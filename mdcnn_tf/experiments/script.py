"""Defines a paper script: its options, its runs or measurement, and its table or plot."""

import logging
from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import pandas as pd

from mdcnn_tf import arguments
from mdcnn_tf.errors import InputError, exit_on_input_error
from mdcnn_tf.experiments import (
    data,
    measure_cache,
    model_lookup,
    overrides,
    replot,
    runner,
    sweep,
    traces,
)
from mdcnn_tf.experiments.options import (
    FEW_SHOT_OPTIONS,
    RECIPE_OPTIONS,
    TRAINING_OPTIONS,
    NotApplicableError,
    Options,
    parse_options,
)
from mdcnn_tf.experiments.results import (
    add_score_columns,
    map_model_titles,
    tabulate_class_scores,
    tabulate_results,
)
from mdcnn_tf.experiments.run import Record, Run
from mdcnn_tf.experiments.store import Store
from mdcnn_tf.files import check_writable
from mdcnn_tf.reporting import comparisons, tables
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.sweep_table import write_sweep_table

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job

# all.py passes these to every script, and a script that does not declare them ignores them.
SHARED_OPTIONS = {"runs", "protocol", "wavelet"}

log = logging.getLogger(__name__)


class Analysis(Protocol):
    """Results other than accuracy, which are computed from trained models and kept in records."""

    def is_missing(self, job: "Job", record: Record) -> bool: ...

    def tabulate_results(self, jobs: list["Job"], store: Store) -> pd.DataFrame: ...


@dataclass(frozen=True)
class Experiment:
    """One table or figure.

    Args:
        name: The stem of its output files.
        report: Writes the tables and figures from the results.
        plan: Returns the runs to train. Give either this or `measure`.
        measure: Computes the results without stored runs.
        options: The names of the options that it supports. By default, `TRAINING_OPTIONS` with a
            `plan`, and only "data" with a `measure`. Others are refused.
        keeps_csv: False for results that contain samples, which may not be redistributed.
        datasets: The data sets for which all.py runs it.
        analysis: Replaces each run's accuracy as the results.
        trains_on: The data sets of a `measure` that trains. Its CSV file then has a cache key.
        miniature: Returns the trace of such a `measure`, for `make revalidate`.
    """

    name: str
    report: Callable[[pd.DataFrame, Output], None]
    plan: Callable[[Options], list[Run]] | None = None
    measure: Callable[[Options], pd.DataFrame] | None = None
    options: Set[str] | None = None
    keeps_csv: bool = True
    datasets: tuple[str, ...] = ("cwru",)
    analysis: Analysis | None = None
    trains_on: tuple[str, ...] = ()
    miniature: Callable[[], traces.Trace] | None = None

    @property
    def supported_options(self) -> Set[str]:
        default = TRAINING_OPTIONS if self.plan else {"data"}
        return default if self.options is None else self.options

    @property
    def source_checksum(self) -> str:
        """The checksum of the script that defines `report`, and of the modules that it imports."""
        return measure_cache.compute_source_checksum(self.report)

    def main(self, description: str | None) -> None:
        """Run the experiment with the command line's options. --help shows `description`."""
        with exit_on_input_error():
            self.perform(parse_options(description))

    def perform(self, options: Options, standalone: bool = True) -> None:
        """Train or measure what is missing, then write the CSV file and the report.

        Args:
            options: The user's options.
            standalone: False if all.py runs it, which allows `SHARED_OPTIONS` and a cached
                `measure`.

        Raises:
            InputError: If an option, the data or a model is invalid, or a run fails.
        """
        arguments.configure_logging()
        data.clear_cache()
        model_lookup.load_architecture.cache_clear()
        if options.prune:
            raise InputError("--prune: only all.py knows what every script plans")
        options = self._validate_options(options, standalone)
        output = Output(options.out, self.name, options.metric, options.captions)
        csv_path = output.get_path(".csv")
        check_writable(csv_path)
        if (options.replot and self.keeps_csv) or (
            not standalone and self._is_cached(options, csv_path)
        ):
            self._replot(options, output)
            return
        results = self.measure(options) if self.measure else self._train(options, output)
        if self.trains_on:
            input_checksums = measure_cache.hash_inputs(self.trains_on, options)
            results["cache_key"] = " ".join([self.source_checksum, *input_checksums])
        if self.keeps_csv:
            tables.write_csv(results, csv_path)
        self._write_report(results, options, output)

    def create_runs(self, options: Options) -> list[Run]:
        """Return the planned runs, with the options applied as all.py applies them."""
        options = self._validate_options(options, standalone=False)
        return overrides.apply_overrides(self.plan, options) if self.plan else []

    def read_cache_key(self, path: Path) -> list[str]:
        """Return the source checksum and the input checksums that are stored in a CSV file."""
        return str(tables.read_csv(path).get("cache_key", ["none"])[0]).split()

    def _validate_options(self, options: Options, standalone: bool) -> Options:
        """Refuse the options that would have no effect. Under all.py, drop the shared ones."""
        ignored_options = set() if standalone else SHARED_OPTIONS
        unsupported = TRAINING_OPTIONS - self.supported_options - ignored_options
        if not options.has_manifest:
            options.reject_options("it is for a manifest given as --data", "rate", "encoding")
            if not self.plan or options.replot:
                options.reject_options("it selects the sensors of a training", "channel")
        elif "manifest" in unsupported:
            raise NotApplicableError(f"--data {options.data}: this script takes no manifest")
        reason = "this script has no such option" if self.plan else "this script trains nothing"
        for name in sorted(unsupported & {"models", "tasks"}):
            options.reject_options(f"this script has no {name} to choose from", name)
        options.reject_options(reason, *sorted(unsupported - {"data", "manifest"}))
        if options.quick and options.fraction:
            raise InputError("--fraction: --quick has its own number of windows. Give one of them.")
        if options.replot and self.plan:
            rejected = {"fraction", "set", "wavelet", *RECIPE_OPTIONS, *FEW_SHOT_OPTIONS}
            options.reject_options("--replot trains nothing", *sorted(rejected - ignored_options))
        if options.metric != "accuracy" and (self.analysis or not self.plan):
            if standalone:
                raise NotApplicableError(f"--metric {options.metric}: this script shows no scores")
            options = replace(options, metric="accuracy")
        if not standalone and options.wavelet and not self._uses_wavelet(options):
            options = replace(options, wavelet=None)
        return options

    def _uses_wavelet(self, options: Options) -> bool:
        if "wavelet" not in self.supported_options:
            return False
        if not self.plan or options.replot:
            return True
        sweep.create_grid(options)  # raises if there is no such wavelet
        models = {run.model for run in self.plan(options)}
        return any(sweep.find_target(model, "wavelet", options.wavelet) for model in models)

    def _is_cached(self, options: Options, csv_path: Path) -> bool:
        if not (self.trains_on and csv_path.is_file()):
            return False
        source_checksum, *input_checksums = self.read_cache_key(csv_path)
        is_valid = traces.are_sources_equivalent(self.name, source_checksum, self.source_checksum)
        return is_valid and set(measure_cache.hash_inputs(self.trains_on, options)) <= set(
            input_checksums
        )

    def _train(self, options: Options, output: Output) -> pd.DataFrame:
        """Train the missing runs, write their scores by class, and return the results."""
        store = Store(options.out / "runs", any_platform=options.any_platform)
        runs = overrides.apply_overrides(self.plan, options) if self.plan else []
        analysis = None if any("sweep" in run.columns for run in runs) else self.analysis
        needs_model = analysis.is_missing if analysis else None
        jobs = runner.train_missing_runs(
            runs, store, options.workers, options.scheduler, needs_model, stack_size=options.stack
        )
        results = tabulate_results(jobs, store)
        if analysis:
            results = add_score_columns(analysis.tabulate_results(jobs, store), results)
        class_scores = _select_task_rows(tabulate_class_scores(jobs, store), options)
        tables.write_csv(class_scores, output.get_path("_classes.csv"))
        return _select_task_rows(results, options)

    def _write_report(self, results: pd.DataFrame, options: Options, output: Output) -> None:
        results = results.reset_index(drop=True)
        if options.metric != "accuracy":
            results = results.assign(accuracy=results[options.metric])
        if titles := map_model_titles(results):
            results = results.replace({"model": titles})
        write_report = write_sweep_table if "sweep" in results else self.report
        write_report(results, output)
        if options.against:
            baseline = titles.get(options.against, options.against)
            comparison_output = replace(output, name=f"{self.name}_against")
            comparisons.write_paired_tests(results, comparison_output, baseline)

    def _replot(self, options: Options, output: Output) -> None:
        path = replot.find_results(self.name, options)
        log.info(f"redrawing from {path}")
        try:
            results = tables.read_csv(path)
            if options.data and "data" in self.supported_options:
                results = replot.select_data_rows(results, options, path)
            self._write_report(replot.select_rows(results, options, path), options, output)
        except InputError:
            raise
        except (ValueError, LookupError, AttributeError, TypeError) as error:
            raise InputError(f"{path}: not results that this script wrote ({error})") from error


def _select_task_rows(results: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return the rows of --tasks. One training serves several tasks, even if one is requested."""
    return (
        results[results.task.isin(options.select_tasks(results.task))] if options.tasks else results
    )
