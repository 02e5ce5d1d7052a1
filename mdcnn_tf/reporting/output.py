"""Writes an experiment's tables and figures, each with a note of its provenance."""

import logging
import re
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mdcnn_tf.files import write_atomically, write_text
from mdcnn_tf.reporting import style, tables, terminal
from mdcnn_tf.reporting.paper_results import matches_dataset
from mdcnn_tf.reporting.provenance import describe_caveats, describe_provenance

METRIC_NAMES = {"accuracy": "accuracy", "macro_f1": "macro F1"}
CELL_NOTES = {  # by the pattern of the cells that each explains
    " minus ": " A difference is paired: it is taken for each seed that both models ran.",
    "±": " ± gives the 95% confidence interval over seeds.",
    r"\d to -?\d+\.\d\d\)": " Brackets give a 95% confidence interval that is clipped at 0 or 100.",
}

log = logging.getLogger(__name__)


def save_figure(figure: Figure, path: Path) -> None:
    """Save `figure` atomically, in the format that the suffix of `path` names."""
    # Without a creation date, the same figure always gives the same PDF.
    metadata = {"CreationDate": None} if path.suffix == ".pdf" else None
    with write_atomically(path) as temporary_path:
        figure.savefig(
            temporary_path,
            dpi=200 if figure.get_figwidth() <= style.PAGE else 150,
            metadata=metadata,
        )


@dataclass(frozen=True)
class Output:
    """The destination and presentation of an experiment's files.

    Args:
        directory: The output directory.
        name: The stem of the files.
        metric: What the `accuracy` column of the results holds: "accuracy" or "macro_f1".
        captions: False for figures without title and footer.
    """

    directory: Path
    name: str
    metric: str = "accuracy"
    captions: bool = True

    @property
    def metric_name(self) -> str:
        """The metric's name inside a sentence."""
        return METRIC_NAMES[self.metric]

    @property
    def metric_title(self) -> str:
        """The metric's name at the start of a title or label."""
        return self.metric_name[0].upper() + self.metric_name[1:]

    def shows_printed(self, results: pd.DataFrame, paper: dict) -> bool:
        """Return whether the accuracies that `paper` prints are comparable with `results`."""
        return self.metric == "accuracy" and matches_dataset(results, paper)

    def get_path(self, suffix: str) -> Path:
        return self.directory / (self.name + suffix)

    def table(self, table: pd.DataFrame, title: str, results: pd.DataFrame, note: str = "") -> None:
        """Write a table as Markdown and LaTeX, and print it.

        Args:
            table: The cells, with the header as column names.
            title: The text above the table.
            results: The results that the table summarises, which give its provenance.
            note: The text that follows the provenance, below the table.
        """
        note = self._compose_note(results, note)
        rows = tables.format_cells(table)
        for pattern, explanation in CELL_NOTES.items() if "seed" in results else ():
            note += explanation * any(re.search(pattern, cell) for row in rows for cell in row)
        write_text(self.get_path(".md"), tables.format_markdown(table, title, note))
        write_text(self.get_path(".tex"), tables.format_latex(table, title, note))
        terminal.print_table(rows, title, note)
        log.info(f"wrote {self.get_path('.md')} and .tex")

    def figure(self, figure: Figure, title: str, results: pd.DataFrame, note: str = "") -> None:
        """Write a figure as PNG and as vector PDF.

        Without `captions`, the title and the note go to NAME_caption.tex, and the figure shows only
        whether its results are simulated, shortened or from changed settings.

        Args:
            figure: The figure, to which this adds the title and the note.
            title: The text above the figure.
            results: The results that the figure shows, which give its provenance.
            note: The text that follows the provenance, below the figure.
        """
        note = self._compose_note(results, note)
        if self.captions:
            _add_title_and_footer(figure, title, note)
        else:
            _add_title_and_footer(figure, "", describe_caveats(results))
            is_wide = figure.get_figwidth() > style.COLUMN
            latex = tables.format_latex_figure(f"{self.name}.pdf", title, note, is_wide)
            write_text(self.get_path("_caption.tex"), latex)
        for suffix in (".png", ".pdf"):
            save_figure(figure, self.get_path(suffix))
        encoding = sys.stdout.encoding or "utf-8"  # may not cover a user's class names
        print(f"{title}\n{note}".encode(encoding, "backslashreplace").decode(encoding))
        log.info(f"wrote {self.get_path('.png')} and .pdf")

    def _compose_note(self, results: pd.DataFrame, note: str) -> str:
        # A user's report may not name the metric in its title, so every note does.
        metric_note = f"Scores are {self.metric_name}." * (self.metric != "accuracy")
        return " ".join(f"{describe_provenance(results)} {metric_note} {note}".split())


def _add_title_and_footer(figure: Figure, title: str, footer: str) -> None:
    width = figure.get_figwidth()
    title_size, footer_size = (8.5, 6) if width <= style.PAGE else (13, 9)
    if title:
        figure.suptitle(textwrap.fill(title, int(120 * width / title_size)), fontsize=title_size)
    if footer:
        footer = textwrap.fill(footer, int(125 * width / footer_size))
        figure.supxlabel(footer, fontsize=footer_size, color="#555555")
