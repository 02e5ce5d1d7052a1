"""Carries stored results over a change to the code, if their miniatures give the same traces."""

import argparse
import json
import logging
import sys
import warnings
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from loky import ProcessPoolExecutor

from mdcnn_tf import backend
from mdcnn_tf.errors import exit_on_input_error
from mdcnn_tf.experiments import registry, store, traces
from mdcnn_tf.experiments.options import Options
from mdcnn_tf.experiments.workers import SINGLE_THREAD_ENVIRONMENT
from mdcnn_tf.files import write_text


def trace_configuration(name: str, record_path: Path | None) -> tuple[str, traces.Trace]:
    """Return the current source checksum and trace of a record's run, or else of table `name`."""
    backend.initialize_keras(1)
    logging.disable()  # a miniature is too short to train well, and would warn of that
    from mdcnn_tf import models
    from mdcnn_tf.experiments import planning

    if record_path is None:
        table = next(
            table for table in registry.select_experiments(Options()) if table.name == name
        )
        return table.source_checksum, table.miniature() if table.miniature else {}
    run = store.read_record(record_path)[0]
    architecture = replace(models.load_architecture(run.model), allows_bfloat16=False)
    job = planning.create_local_job(run, architecture)
    return job.key.source_checksum, traces.compute_trace(job, always_compile=True)


def revalidate(directory: Path, prefixes: tuple[str, ...] = ("",)) -> list[Path]:
    """Update validated.json for the configurations with these `prefixes`. Return invalid files."""
    checksums: dict[str, dict[Path, str]] = defaultdict(dict)
    for path in sorted(directory.glob("runs/*.json")):
        configuration = traces.describe_configuration(store.read_record(path)[0])
        checksums[configuration][path] = store.read_key(path)[0].source_checksum
    for table in registry.select_experiments(Options()):
        if table.miniature and (path := directory / f"{table.name}.csv").is_file():
            checksums[table.name][path] = table.read_cache_key(path)[0]
    validated = json.loads(traces.VALIDATED_PATH.read_bytes())
    stored_traces = json.loads((directory / "traces.json").read_bytes())
    names = [name for name in checksums if name.startswith(prefixes)]
    paths = [next((p for p in checksums[name] if p.suffix == ".json"), None) for name in names]
    environment = SINGLE_THREAD_ENVIRONMENT | {
        "KERAS_BACKEND": "tensorflow",
        "CUDA_VISIBLE_DEVICES": "-1",
    }
    invalid_paths: list[Path] = []
    with ProcessPoolExecutor(
        min(backend.get_core_count(), len(names)) or 1, env=environment
    ) as executor:
        results = executor.map(trace_configuration, names, paths)
        for name, (checksum, trace) in zip(names, results, strict=True):
            differences = traces.find_differences(stored_traces.get(name, {}), trace)
            print(
                f"{name}: {'differs in ' + ', '.join(differences[:4]) if differences else 'equal'}"
            )
            if not differences:
                validated[name] = list(dict.fromkeys([*validated.get(name, []), checksum]))
            elif checksum in checksums[name].values():  # retrained, so this trace is the reference
                validated[name] = [checksum]
                stored_traces[name] = trace
            else:
                invalid_paths += checksums[name]
                continue
            invalid_paths += [p for p, old in checksums[name].items() if old not in validated[name]]
    _write_json(traces.VALIDATED_PATH, validated)
    _write_json(directory / "traces.json", stored_traces)
    return invalid_paths


def _write_json(path: Path, entries: dict) -> None:
    lines = (f"{json.dumps(name)}: {json.dumps(entries[name])}" for name in sorted(entries))
    write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="contains runs/ and traces.json")
    parser.add_argument("prefixes", nargs="*", default=[""], help="such as wdcnn (default: all)")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "A worker was restarted")  # it frees TensorFlow's memory
    with exit_on_input_error():
        if paths := revalidate(arguments.directory, tuple(arguments.prefixes)):
            sys.exit("\n".join([f"{len(paths)} results must be trained again:", *map(str, paths)]))
