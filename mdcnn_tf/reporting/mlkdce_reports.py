"""The reports that several scripts of the MLKDCE-PBiLSTM paper share.

Every `write_` function takes `results`, the table in a script's CSV file, and the `Output` that
receives its tables and figures. `tasks` has the paper's tasks by letter, each with its `dataset`
and its `train` and `test` conditions.
"""

import textwrap
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from mdcnn_tf.reporting import accuracy_plots, comparisons
from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.paper_results import MLKDCE, matches_dataset
from mdcnn_tf.reporting.style import BLACK, PAGE, get_title

PROPOSED_MODEL = "mlkdce-pbilstm"
TASKS_PER_DATASET = 5


def describe_task(tasks: dict, letter: str) -> str:
    """Return text such as "1, 3 hp → 2 hp", from the training to the test conditions."""
    return " → ".join(_format_conditions(tasks[letter]))


def _format_conditions(task: tuple) -> list[str]:
    dataset, *condition_sets = task
    unit = MLKDCE["condition_units"].get(dataset, "")
    return [f"{', '.join(conditions)} {unit}".strip() for conditions in condition_sets]


def has_paper_tasks(results: pd.DataFrame, tasks: dict) -> bool:
    """Return whether the tasks are the paper's, and not a user's conditions with such names."""
    is_simulated = results.data.iloc[0].startswith("simulated")
    return (matches_dataset(results, MLKDCE) or is_simulated) and set(results.task) <= set(tasks)


def _explain_tasks(results: pd.DataFrame, tasks: dict) -> str:
    if not has_paper_tasks(results, tasks):
        return ""
    texts = [f"{letter} is {describe_task(tasks, letter)}" for letter in sorted(set(results.task))]
    return f"From training to test, task {'; '.join(texts)}."


def write_model_comparison(
    results: pd.DataFrame, output: Output, figure_number: int, tasks: dict
) -> None:
    """Write Fig. 12 or 13, and its table with the proposed model's gain over each other one."""
    title = f"MLKDCE-PBiLSTM paper, Fig. {figure_number}: {output.metric_name} on each task (%)"
    note = comparisons.describe_scoring(results, output)
    printed_scores = {}
    if output.shows_printed(results, MLKDCE):
        printed_scores = MLKDCE["tasks"] | {"Mean": MLKDCE["mean"][results.data.iloc[0]]}
    if has_paper_tasks(results, tasks):
        results = results.sort_values("task", kind="stable")
        figure = _plot_paper_tasks(results, output, tasks, printed_scores)
        figure_note = f"Each task has its own scale. {comparisons.describe_error_bars(results)}"
        output.figure(figure, title, results, f"{figure_note} {note}")
    else:  # a task for every pair of conditions, which is too many for a panel each
        comparisons.write_bar_chart(results, output, title, "Task", note)
    pairs = comparisons.list_pairs(results, PROPOSED_MODEL)
    table = comparisons.by_task(comparisons.append_task_mean(results), pairs=pairs)
    if printed_scores and PROPOSED_MODEL in set(results.model):
        cells = {task: f"{score:.2f}" for task, score in printed_scores.items()}
        if results.task.nunique() < TASKS_PER_DATASET:  # the printed mean is over all of them
            del cells["Mean"]
        row = {"Protocol": "published", "Model": "MLKDCE-PBiLSTM, printed"} | cells
        table.loc[len(table)] = pd.Series(row)
    output.table(table, title, results, f"{_explain_tasks(results, tasks)} {note}")


def _plot_paper_tasks(
    results: pd.DataFrame, output: Output, tasks: dict, printed_scores: dict[str, float]
) -> Figure:
    figure, rows = accuracy_plots.create_panels(
        results, PAGE, 2.7, results.task.nunique(), output.metric_title
    )
    for row, group in rows:
        accuracy_plots.plot_points(row, group)
        for axes, letter in zip(row, group.task.unique(), strict=True):
            train, test = _format_conditions(tasks[letter])
            lines = [*textwrap.wrap(f"Train: {train}", 16), *textwrap.wrap(f"Test: {test}", 16)]
            axes.set(title=f"Task {letter}", xlabel="\n".join(lines))
            if letter in printed_scores:
                label = f"MLKDCE-PBiLSTM, printed\n(mean of five {printed_scores['Mean']})"
                axes.axhline(printed_scores[letter], color=BLACK, linestyle=":", label=label)
        # Only some tasks have a printed accuracy, so take the legend with the most entries.
        handles = max((axes.get_legend_handles_labels()[0] for axes in row), key=len)
        row[-1].legend(handles=handles, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def write_ablation(
    results: pd.DataFrame,
    output: Output,
    tasks: dict,
    table_number: int,
    subject: str,
    pairs: Sequence[tuple[str, str]],
    model_note: str,
) -> None:
    """Write one of Tables 7 to 10, and its figure.

    Args:
        results: The results.
        output: The destination.
        tasks: The paper's tasks.
        table_number: The table's number in the paper.
        subject: The end of the title.
        pairs: The gains that the paper claims, each as a model and the model that it improves on.
        model_note: What the paper's models differ in. It is shown if `results` has a pair.
    """
    pairs = [pair for pair in pairs if set(pair) <= set(results.model)]
    note = f"{model_note * bool(pairs)} {_explain_tasks(results, tasks)} "
    note += comparisons.describe_scoring(results, output)
    table = comparisons.by_task(results, pairs=pairs)
    for task in results.task.unique() if output.shows_printed(results, MLKDCE) else ():
        table[f"{task}, printed"] = table.Model.map(_format_printed_ablations(task, pairs))
    output.table(table, f"MLKDCE-PBiLSTM paper, Table {table_number}: {subject} (%)", results, note)
    title = f"MLKDCE-PBiLSTM paper, Fig. {table_number + 7}: {subject}"
    has_curves = output.metric == "accuracy" and "curve" in results  # no other metric has curves
    if error_bars_note := comparisons.describe_error_bars(results):
        note += " A band spans a model's lowest and highest run." * has_curves
        note += f" {error_bars_note}"
    output.figure(_plot_ablation(results, output, has_curves), title, results, note)


def _format_printed_ablations(task: str, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Return the printed accuracies on `task`, and their differences, by the title of their row."""
    scores = {model: scores[task] for model, scores in MLKDCE["ablations"].items()}
    return {get_title(model): f"{score:.3f}" for model, score in scores.items()} | {
        comparisons.format_pair(model, baseline): f"{scores[model] - scores[baseline]:.3f}"
        for model, baseline in pairs
    }


def _plot_ablation(results: pd.DataFrame, output: Output, has_curves: bool) -> Figure:
    """Plot each task's learning curves, if there are any, beside the models' scores."""
    # The paper has two tasks. A user's data set has many, so the panels show their mean.
    is_pooled = results.task.nunique() > 2
    results = results.assign(task="All tasks" if is_pooled else "Task " + results.task)
    task_count = results.task.nunique()
    width_ratios = [3] * task_count * has_curves + [1] * task_count
    figure, rows = accuracy_plots.create_panels(
        results, PAGE, 2.6, len(width_ratios), output.metric_title, width_ratios
    )
    for row, group in rows:
        scores = group.groupby(["model", "task", "seed"], sort=False).accuracy.mean().reset_index()
        accuracy_plots.plot_points(row[-task_count:], scores)
        for index, (task, task_results) in enumerate(group.groupby("task", sort=False)):
            row[index - task_count].set_title(f"{task}: score")
            if has_curves:
                row[index].sharey(row[index - task_count])
                accuracy_plots.plot_learning_curves(row[index], task_results)
                row[index].set_title(f"{task}: test accuracy")
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def write_task_sizes(results: pd.DataFrame, output: Output, table_number: int) -> None:
    """Write Table 3 or 5."""
    table = results.drop(columns="data").rename(columns=str.capitalize)
    note = "The paper prints 4800 and 800, per class." if matches_dataset(results, MLKDCE) else ""
    output.table(table, f"MLKDCE-PBiLSTM paper, Table {table_number}: the tasks", results, note)
