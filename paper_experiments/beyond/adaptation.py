"""Train at one load or speed, adapt to unlabelled windows of another, and test there."""

from dataclasses import replace

import pandas as pd

from mdcnn_tf.experiments import overrides, robustness
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.experiments.script import Experiment
from mdcnn_tf.reporting import style
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.tables import format_mean_accuracy, format_percent

DATASETS = ("cwru", "uestc")
# MDCNN has no batch normalisation, which AdaBN needs.
METHODS = {"mdcnn": ("mmd", "dann"), "wdcnn": ("adabn",), "robust": ("adabn", "mmd")}
DEFAULT_METHODS = ("mmd", "dann")
METHOD_TITLES = {
    "none": "None",
    "control": "None, with MMD's steps",
    "adabn": "AdaBN",
    "mmd": "MMD",
    "dann": "DANN",
}


def create_runs(options: Options) -> list[Run]:
    runs: list[Run] = []
    for dataset in dict.fromkeys(map(options.get_dataset_name, DATASETS)):
        for run in robustness.create_transfer_runs(options, dataset, tuple(METHODS)):
            # The unadapted run is scored on the same held-out segments as the adapted runs.
            trials = tuple(
                replace(trial, held_out=run.protocol != "published") for trial in run.trials
            )
            runs += create_method_runs(replace(run, trials=trials), options)
    # The robust model trains for about five times as many steps, so it gets one seed.
    robust_run_numbers = options.get_run_numbers(1)
    return [
        run for run in runs if run.model != "robust" or run.columns["run"] in robust_run_numbers
    ]


def create_method_runs(run: Run, options: Options) -> list[Run]:
    methods = [options.adapt] if options.adapt else METHODS.get(run.model, DEFAULT_METHODS)
    runs = list(overrides.create_adapted_runs(run, "none", options.quick))
    # MMD and DANN replace early stopping with a fixed recipe, which may itself change the score.
    recipe = overrides.select_alignment_recipe(run.recipe, options.quick)
    if {"mmd", "dann"} & set(methods) and recipe != run.recipe:
        runs.append(replace(run, recipe=recipe, columns=run.columns | {"adapt": "control"}))
    for method in methods:
        if method != "none":
            runs += overrides.create_adapted_runs(run, method, options.quick)
    return runs


def write_report(results: pd.DataFrame, output: Output) -> None:
    rows = []
    for key, group in results.groupby(["data", "protocol", "model"], sort=False):
        data, protocol, model = map(str, key)
        seed_means = group.pivot_table("accuracy", "seed", "adapt")
        for method, runs in group.groupby("adapt", sort=False):
            row = {"Data": data, "Protocol": protocol, "Model": style.get_title(model)}
            row["Adaptation"] = METHOD_TITLES[str(method)]
            row["Seeds"] = str(runs.seed.nunique())
            row["Mean over pairs"] = format_mean_accuracy(seed_means[method])
            gains = seed_means[method] - seed_means["none"]
            row["Gain"] = "-" if method == "none" else format_mean_accuracy(gains, minimum=-1)
            row["Worst pair"] = format_percent(runs.groupby("task").accuracy.mean().min())
            rows.append(row)
    note = (
        "No label of the test condition is used, not even to stop training. A gain is over no "
        "adaptation, and is paired by seed."
    )
    if "control" in set(results.adapt):
        note += " MMD's steps replace early stopping; a model that has none keeps its own recipe."
    output.table(pd.DataFrame(rows), "Domain adaptation between conditions (%)", results, note)


EXPERIMENT = Experiment("beyond_adaptation", write_report, create_runs, datasets=DATASETS)

if __name__ == "__main__":
    EXPERIMENT.main(__doc__)
