"""The table of a sweep. It ranks by validation accuracy, so no test score influences a choice."""

import pandas as pd

from mdcnn_tf.reporting.output import Output
from mdcnn_tf.reporting.style import get_title
from mdcnn_tf.reporting.tables import format_mean_accuracy

# Results that differ in one of these columns answer different questions, so each has its own ranks.
GROUP_COLUMNS = (
    "data",
    "protocol",
    "trained",
    "adapt",
    "reading",
    "channel",
    "train_per_class",
    "initialization",
)


def write_sweep_table(results: pd.DataFrame, output: Output) -> None:
    """Write a row for each model and combination of settings, with the best validation score first.

    Args:
        results: The results, with `settings` and `validation_accuracy` columns.
        output: The destination.
    """
    results = results.reindex(columns=results.columns.union(["settings", "validation_accuracy"]))
    group_columns = [
        name
        for name in results.filter(GROUP_COLUMNS)
        if name == "protocol" or results[name].nunique() > 1
    ]
    table = pd.concat(
        _rank_settings(group, dict(zip(map(_format_heading, group_columns), key, strict=True)))
        for key, group in results.groupby(group_columns, sort=False, dropna=False)
    )
    headings = {"Validation": "Validation accuracy", "Test": f"Test {output.metric_name}"}
    table = table.rename(columns=headings)
    note = (
        "The rank uses only the validation accuracy, at the training conditions, and equal scores "
        "share a rank. Do not choose by the test score, which is the mean of a seed's tests."
    )
    if "training_held_out" in results:
        note += (
            " The protocol has no validation windows, so "
            f"{results.training_held_out.max():.0%} of its training windows were held out for that."
        )
    output.table(table, "Settings ranked by validation accuracy (%)", results, note)


def _format_heading(column: str) -> str:
    return column.replace("_", " ").capitalize()


def _rank_settings(results: pd.DataFrame, labels: dict) -> pd.DataFrame:
    rows = []
    for (model, settings), group in results.groupby(
        ["model", "settings"], sort=False, dropna=False
    ):
        validation = group.drop_duplicates("record").groupby("seed").validation_accuracy.mean()
        tests = group[~group.is_validation.eq(True)] if "is_validation" in group else group
        rows.append(
            labels
            | {"Rank": round(validation.mean(skipna=False), 4), "Model": get_title(str(model))}
            | {"Settings": "unchanged" if pd.isna(settings) else settings}
            | {"Validation": format_mean_accuracy(validation) if validation.notna().all() else None}
            | {"Test": format_mean_accuracy(tests.groupby("seed").accuracy.mean())}
        )
    table = pd.DataFrame(rows)
    table["Rank"] = table.Rank.rank(method="min", ascending=False).astype("Int64")
    return table.sort_values("Rank", kind="stable")
