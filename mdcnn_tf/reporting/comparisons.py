"""Reports that several scripts share.

Every `write_` function takes `results`, the table in a script's CSV file, and the `Output` that
receives its tables and figures.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mdcnn_tf.reporting import accuracy_plots, run_plots
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MDCNN, matches_dataset
from mdcnn_tf.reporting.significance import compute_paired_p_value
from mdcnn_tf.reporting.style import PAGE, create_figure, get_title
from mdcnn_tf.reporting.tables import format_mean_accuracy, format_percent

SEPARABILITY_NOTE = (
    "The matrices pool all runs. Separability is the cross-validated accuracy of five nearest "
    "neighbours fitted to the test windows' own features and labels. It can be 100% where the "
    "network errs: a class stays a distinct cluster, but at another condition it moves across "
    "the boundary that the network learnt."
)


def describe_all_conditions(results: pd.DataFrame) -> str:
    """Return a title's name for the union of the conditions, which is subset E on CWRU."""
    return "subset E" if matches_dataset(results, MDCNN) else "all conditions"


def describe_error_bars(results: pd.DataFrame) -> str:
    """Return what the error bars show, or nothing if no model has the two seeds that they need."""
    has_error_bars = results.groupby("model").seed.nunique().max() > 1
    return "Error bars are 95% confidence intervals over seeds." if has_error_bars else ""


def describe_scoring(results: pd.DataFrame, output: Output) -> str:
    """Return how a run of the MLKDCE-PBiLSTM paper is scored under the output's metric."""
    epoch_count = min(10, results.epochs.max())  # 10 is `mean_of_last` in mlkdce_paper.py
    if output.metric == "accuracy" and epoch_count > 1:
        return f"A run scores its mean test accuracy over its last {epoch_count:g} epochs."
    return "A run is scored after its last epoch."


def by_task(
    results: pd.DataFrame, rows: str = "model", pairs: Sequence[tuple[str, str]] = ()
) -> pd.DataFrame:
    """Tabulate each task's mean accuracy over the runs, with its 95% confidence interval.

    Args:
        results: The results, with `protocol`, `task` and `accuracy` columns.
        rows: The column whose values become the table's rows.
        pairs: Pairs of models. Each adds a row for the first minus the second, paired by seed.

    Returns:
        A table of text, with a row for each protocol and value of `rows`, and a column per task.
    """
    table = []
    for protocol, group in results.groupby("protocol", sort=False):
        for name, runs in group.groupby(rows, sort=False):
            title = get_title(str(name)) if rows == "model" else name
            cells = runs.groupby("task", sort=False).accuracy.apply(format_mean_accuracy)
            table.append({"Protocol": protocol, rows.capitalize(): title} | cells.to_dict())
        for pair in pairs:
            differences = {
                task: format_paired_difference(runs, *pair)
                for task, runs in group.groupby("task", sort=False)
            }
            table.append({"Protocol": protocol, "Model": format_pair(*pair)} | differences)
    return pd.DataFrame(table)


def list_pairs(results: pd.DataFrame, model: str) -> list[tuple[str, str]]:
    """Return `model` paired with each other model, or no pairs if `results` lacks it."""
    models = list(results.model.unique())
    return [(model, other) for other in models if other != model] if model in models else []


def format_pair(model: str, baseline: str) -> str:
    """Return the title of the row for the difference between two models."""
    return f"{get_title(model)} minus {get_title(baseline)}"


def format_paired_difference(results: pd.DataFrame, model: str, baseline: str) -> str:
    """Format the mean over seeds of `model` minus `baseline`, with its 95% confidence interval."""
    scores = results.pivot_table("accuracy", "seed", "model").reindex(columns=[model, baseline])
    return format_mean_accuracy((scores[model] - scores[baseline]).dropna(), minimum=-1)


def append_task_mean(results: pd.DataFrame) -> pd.DataFrame:
    """Return `results` with a task "Mean" that averages each seed's tasks, if there are several."""
    if results.task.nunique() < 2:
        return results
    means = results.groupby(["protocol", "model", "seed"], sort=False).accuracy.mean()
    return pd.concat([results, means.reset_index().assign(task="Mean")])


def write_bar_chart(
    results: pd.DataFrame, output: Output, title: str, x_label: str, note: str = ""
) -> None:
    """Write a bar chart of each model's accuracy by task, with a panel for each protocol."""
    figure, rows = accuracy_plots.create_panels(results, PAGE, 2.5, 1, output.metric_title)
    for (axes,), protocol_results in rows:
        accuracy_plots.plot_bars(axes, protocol_results)
        axes.set_xlabel(x_label)
    output.figure(figure, title, results, f"{describe_error_bars(results)} {note}")


def write_transfers(
    results: pd.DataFrame,
    output: Output,
    quantity: str,
    unit: str,
    development_dataset: str,
    development_conditions: tuple[str, ...],
) -> None:
    """Write a table and a bar chart of the transfers between conditions.

    Args:
        results: The results, with tasks such as "0->1".
        output: The destination.
        quantity: What the conditions of `development_dataset` vary, such as "load".
        unit: The unit of `quantity`.
        development_dataset: The title of the data set on which the robust recipe was developed.
        development_conditions: The training conditions of that development. Their pairs are
            reported separately.
    """
    groups = [results.assign(task="All pairs")]
    if results.data.iloc[0] == development_dataset:
        is_development = results.task.str.split("->").str[0].isin(development_conditions)
        groups[:0] = [
            results[is_development].assign(task="Development pairs"),
            results[~is_development].assign(task="Other pairs"),
        ]
        note = (
            "The recipe was developed on the pairs that train at "
            f"{' and '.join(development_conditions)}."
        )
        x_label = f"Training {quantity} → test {quantity} ({unit})"
    else:
        quantity = "condition"
        note = ""
        x_label = "Training condition → test condition"
    runs = pd.concat(groups).groupby(["protocol", "model", "task", "run"], sort=False)
    table = by_task(runs.accuracy.mean().reset_index())
    pair_means = results.groupby(["protocol", "model", "task"], sort=False).accuracy.mean()
    table["Worst pair"] = (
        pair_means.groupby(level=[0, 1], sort=False).min().map(format_percent).to_numpy()
    )
    title = f"{output.metric_title} at another {quantity}"
    output.table(table, f"{title} (%)", results, note)
    write_bar_chart(results, output, title, x_label)


def write_paired_tests(results: pd.DataFrame, output: Output, baseline: str) -> None:
    """Write a table of t-tests, paired by seed, of each model's accuracy against `baseline`."""
    group_columns = list(results.filter(["protocol", "trained", "adapt"]))
    group_columns += [
        name
        for name in results.filter(["data", "channel", "train_per_class", "reading"])
        if results[name].nunique() > 1
    ]
    headers = [name.replace("_", " ").capitalize() for name in group_columns]
    rows = []
    for group_key, group in results.groupby(group_columns, sort=False):
        # Two models' rows form a pair if they agree in these columns.
        pair_columns = list(group.filter(["seed", "task", "snr_db"]).dropna(axis="columns"))
        means = group.pivot_table("accuracy", index=pair_columns, columns="model", sort=False)
        for model in means.columns.drop(baseline) if baseline in means else ():
            pairs = means[[model, baseline]].dropna().groupby("seed").mean()
            differences = pairs[model] - pairs[baseline]
            p_value = compute_paired_p_value(differences.to_numpy())
            rows.append(
                dict(zip(headers, group_key, strict=True))
                | {"Model": get_title(model), "Seeds": len(pairs)}
                | {output.metric_title: format_mean_accuracy(pairs[model])}
                | {get_title(baseline): format_mean_accuracy(pairs[baseline])}
                | {"Difference": format_mean_accuracy(differences, minimum=-1)}
                | {"p": "needs two seeds" if np.isnan(p_value) else f"{p_value:.2g}"}
            )
    note = "A two-sided paired t-test over the seeds that both models ran, of the mean over tests."
    output.table(pd.DataFrame(rows), f"Each model against {get_title(baseline)} (%)", results, note)


def write_confusion_analysis(
    results: pd.DataFrame, output: Output, title: str, note: str = ""
) -> None:
    """Write each task's confusion matrix, t-SNE of the last hidden layer, and commonest errors."""
    groups = results.groupby(["model", "protocol", "task"], sort=False)
    figure = create_figure(PAGE, 1.2 + 2.8 * len(groups))
    grid = figure.subplots(len(groups), 2, squeeze=False)
    rows = []
    for (left, right), ((model, protocol, task), group) in zip(grid, groups, strict=True):
        counts = group.pivot_table("windows", "label", "predicted", aggfunc="sum")
        run_plots.plot_confusion_matrix(left, counts.to_numpy(), list(counts.index))
        if "x" in group and group.x.notna().any():
            run_plots.plot_embedding(right, group.dropna(subset="x"), "t-SNE of the first run")
            right.legend(loc="upper left", bbox_to_anchor=(1, 1), markerscale=2.5)
        else:  # a scikit-learn estimator has no layers to embed
            right.set_axis_off()
        errors = counts.mask(np.eye(len(counts), dtype=bool), 0)
        error_rate = errors.sum().sum() / counts.sum().sum()
        heading = f"{get_title(str(model))}, {str(task).replace('->', ' → ')}"
        heading += f", {protocol}" * (results.protocol.nunique() > 1)
        left.set_title(f"{heading}\nconfusion (%); {error_rate:.1%} of the windows are wrong")
        error_fractions = errors.sum(axis=1).nlargest(3) / max(errors.sum().sum(), 1)
        top_errors = "; ".join(
            f"{label}, mostly as {errors.loc[label].idxmax()} ({fraction:.0%})"
            for label, fraction in error_fractions[error_fractions > 0].items()
        )
        rows.append(
            {"Protocol": protocol, "Model": get_title(str(model)), "Task": task}
            | {"Wrong (%)": format_percent(error_rate)}
            | {"Classes with the most errors (share of all errors)": top_errors or None}
        )
    note += " This is our addition, and is not in the paper. It shows the finished models."
    output.figure(figure, title, results, f"{note} {SEPARABILITY_NOTE}")
    output.table(pd.DataFrame(rows), title, results, note)
