"""Formats diagnoses as a table, a summary, a CSV file of windows and an HTML report."""

import csv
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

from mdcnn_tf.diagnosis.postprocessing import MAX_DISTANCE
from mdcnn_tf.diagnosis.prediction import Diagnosis
from mdcnn_tf.diagnosis.trend import is_trend, summarize_trend
from mdcnn_tf.files import write_atomically
from mdcnn_tf.reporting import html

MAX_TIMELINES = 24
COLUMNS = {  # heading: the field, and its format
    "Confidence": ("confidence", ".1%"),
    "Agreement": ("agreement", ".0%"),
    "RMS": ("rms", ".3g"),
    "Kurtosis": ("kurtosis", ".2f"),
    "Distance": ("distance", ".2f"),
    "Windows": ("windows", "d"),
}
EXPLANATION = (
    "Distance says how unlike the training data a recording is; above 1 it gets no label. "
    "A recording also gets none if the measurement is broken or if it changes over time."
)


def format_title(diagnoses: Sequence[Diagnosis]) -> str:
    """Return a line that names the model and the data that it was trained on."""
    return f"{diagnoses[0].card.model}, trained on: {diagnoses[0].card.data}"


def format_table(diagnoses: Sequence[Diagnosis]) -> list[list[str]]:
    """Return a table as rows of text: the header, and then one row for each recording."""
    healthy_only = diagnoses[0].card.healthy_only
    headings = ["RMS", "Kurtosis"] if healthy_only else ["Confidence", "Agreement"]
    headings += ["Distance", "Windows"]

    def format_cell(diagnosis: Diagnosis, heading: str) -> str:
        name, spec = COLUMNS[heading]
        value = getattr(diagnosis, name)
        # Hide the percentages of a recording with no label, so that nobody relies on them.
        is_hidden = value is None or (diagnosis.label is None and "%" in spec)
        return "-" if is_hidden else format(value, spec)

    rows = [
        [
            diagnosis.file,
            diagnosis.verdict,
            *(format_cell(diagnosis, heading) for heading in headings),
        ]
        for diagnosis in diagnoses
    ]
    return [["File", "Diagnosis", *headings], *rows]


def list_findings(diagnoses: Sequence[Diagnosis]) -> list[str]:
    """Return sentences that explain why recordings got no label.

    For a healthy-only model with several recordings, the last item is the trend's headline.
    """
    lines = [
        f"{diagnosis.file}: {diagnosis.reason}." for diagnosis in diagnoses if diagnosis.reason
    ]
    return [*lines, " ".join(summarize_trend(diagnoses))] if is_trend(diagnoses) else lines


def write_report(
    path: Path, diagnoses: Sequence[Diagnosis], times: list[datetime] | None, errors: list[str]
) -> None:
    """Write a self-contained HTML report of the diagnoses, their reasons and their plots.

    Args:
        path: The HTML file to write.
        diagnoses: One diagnosis for each recording.
        times: The timestamp of each recording, if they are known.
        errors: A message for each file that could not be read.
    """
    from mdcnn_tf.reporting import diagnosis_plots

    metadata = diagnoses[0].card
    channels = f", from {' and '.join(metadata.channels)}" if metadata.channel_count > 1 else ""
    model_description = (
        f"The model is {format_title(diagnoses)}. Its classes are {', '.join(metadata.classes)}. "
        f"It reads windows of {metadata.window} samples at {metadata.rate:g} Hz{channels}."
    )
    # Where there are too many to draw, those with no label matter most.
    plotted = diagnoses
    if not metadata.healthy_only and len(diagnoses) > MAX_TIMELINES:
        plotted = sorted(diagnoses, key=lambda diagnosis: diagnosis.label is not None)[
            :MAX_TIMELINES
        ]
    reasons = list_findings(diagnoses)
    plot = diagnosis_plots.plot_overview(plotted, times)
    summary: list = [format_table(diagnoses), *reasons]
    details: list = [plot]
    if is_trend(diagnoses):  # the headline and the plot come first, because the table is long
        details = summary[:-1]
        summary = [reasons[-1], plot]
    sections: list[tuple[str, list]] = [
        ("Verdict", summary),
        ("Evidence", [EXPLANATION, *details]),
        ("Files that could not be read", errors),
        ("The model", [model_description]),
    ]
    html.write_report(
        path, "Bearing diagnosis", [(heading, items) for heading, items in sections if items]
    )


def write_window_table(diagnoses: Sequence[Diagnosis], path: Path) -> None:
    """Write a CSV file with one row for each window of the diagnoses."""
    header = ["file", "start_s", "label", "confidence", "familiar", "distance"]
    # Without the byte order mark of "utf-8-sig", Excel misreads names that are not Latin.
    with (
        write_atomically(path) as csv_path,
        csv_path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as stream,
    ):
        writer = csv.writer(stream)
        writer.writerow(header + [f"p_{name}" for name in diagnoses[0].card.classes])
        for diagnosis in diagnoses:
            writer.writerows(_iterate_window_rows(diagnosis))


def _iterate_window_rows(diagnosis: Diagnosis) -> Iterator[list[object]]:
    for start, probabilities, distance in zip(
        diagnosis.start_seconds, diagnosis.probabilities, diagnosis.distances, strict=True
    ):
        is_familiar = diagnosis.is_valid and distance <= MAX_DISTANCE
        yield [
            _escape_formula(diagnosis.file),
            f"{start:.4f}",
            _escape_formula(diagnosis.card.classes[probabilities.argmax()]) if is_familiar else "",
            f"{probabilities.max():.4f}",
            is_familiar,
            *(f"{value:.4f}" for value in (distance, *probabilities.tolist())),
        ]


def _escape_formula(cell: str) -> str:
    """Add a leading quote where a spreadsheet would run `cell` as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
