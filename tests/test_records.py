"""The committed results are valid for the current source, and the docs quote them correctly."""

import json
import re
from functools import cache
from itertools import chain, islice

import pandas as pd
import pytest
from support import ROOT, needs_recordings

from mdcnn_tf.architectures import get_architecture
from mdcnn_tf.experiments import job, registry, runner, store, traces
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.results import generate_rows
from mdcnn_tf.reporting import tables

FIGURES = ROOT / "figures"
TRAINING_EXPERIMENTS = [
    experiment for experiment in registry.select_experiments(Options()) if experiment.plan
]
NUMBER_PATTERN = r"(?<![\d.])\d+\.\d+(?!\.?\d)"


@cache
def read_committed_results(name):
    return tables.read_csv(FIGURES / f"{name}.csv")


def test_every_committed_result_is_valid_for_the_current_source():
    """This needs no recordings. If it fails, run `make revalidate`."""
    paths = sorted(FIGURES.glob("runs/*.json"))
    assert {path.stem for path in paths} == set().union(
        *(read_committed_results(e.name).record for e in TRAINING_EXPERIMENTS)
    )
    compute_checksum = cache(lambda name: job.compute_model_source_checksum(get_architecture(name)))
    stored_traces = json.loads((FIGURES / "traces.json").read_bytes())
    for path in paths:
        run = store.read_record(path)[0]
        configuration = traces.describe_configuration(run)
        checksums = (store.read_key(path)[0].source_checksum, compute_checksum(run.model))
        assert traces.are_sources_equivalent(configuration, *checksums), path.name
        assert configuration in stored_traces


@pytest.mark.parametrize("name", ["screening", "monitoring"])
def test_a_committed_table_without_runs_is_valid_for_the_current_source(name):
    table = registry.load_script(f"beyond/{name}")["EXPERIMENT"]
    stored_checksum = table.read_cache_key(FIGURES / f"{table.name}.csv")[0]
    assert traces.are_sources_equivalent(table.name, stored_checksum, table.source_checksum)


@needs_recordings
def test_the_committed_runs_and_tables_are_exactly_those_that_the_scripts_plan():
    plans = {
        experiment.name: experiment.create_runs(Options()) for experiment in TRAINING_EXPERIMENTS
    }
    jobs = runner.create_jobs(list(chain(*plans.values())), "tensorflow on CPU")
    paths = map(store.Store(FIGURES / "runs", any_platform=True).get_record_path, jobs)
    planned = {name: {path.stem for path in islice(paths, len(plans[name]))} for name in plans}
    assert {name: set(read_committed_results(name).record) for name in planned} == planned


@pytest.mark.parametrize("name", [experiment.name for experiment in TRAINING_EXPERIMENTS])
def test_a_table_matches_its_records(name):
    results = read_committed_results(name)
    assert results.record.notna().all()
    for record, rows in results.groupby("record"):
        run, result = store.read_record(FIGURES / f"runs/{record}.json")
        if "accuracy" in rows:
            stored = pd.DataFrame(generate_rows(run, result))
            key_columns = [
                column for column in ("task", "snr_db", "seed", "accuracy") if column in stored
            ]
            assert len(rows[key_columns].merge(stored[key_columns])) == len(rows), record
        if "windows" in rows:
            cells = [
                cell for trial in result["trials"] for row in trial["confusion"] for cell in row
            ]
            assert rows.windows.dropna().tolist() == cells, record


def find_quoted_numbers(page):
    """Yield each number in a "Measured" column, with the tables that its row links to."""
    column = None
    for line in page.read_text(encoding="utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if "Measured" in cells or not cells:
            column = cells.index("Measured") if cells else None
        elif column is not None:
            links = re.findall(r"\]\(([^)]*figures/[^)]+\.md)\)", line)
            sources = " ".join((page.parent / link).read_text(encoding="utf-8") for link in links)
            yield from (
                (number, sources, line) for number in re.findall(NUMBER_PATTERN, cells[column])
            )


@pytest.mark.parametrize("page", ["README.md", "docs/reproduction.md"])
def test_every_measured_figure_is_in_the_table_that_its_row_links_to(page):
    quoted = list(find_quoted_numbers(ROOT / page))
    assert len(quoted) > 4
    for figure, sources, line in quoted:
        assert figure in re.findall(NUMBER_PATTERN, sources), line


def test_the_committed_figures_come_from_real_recordings():
    paths = list(FIGURES.glob("runs/*.json"))
    assert paths
    for path in paths:
        assert store.read_record(path)[0].source == "official", path.name


@pytest.mark.parametrize(
    "name", [e.name for e in TRAINING_EXPERIMENTS if (FIGURES / f"{e.name}.md").is_file()]
)
def test_a_table_names_the_device_of_each_of_its_records(name):
    text = (FIGURES / f"{name}.md").read_text(encoding="utf-8")
    for record in set(read_committed_results(name).record):
        assert store.read_record(FIGURES / f"runs/{record}.json")[1]["device"] in text, record
