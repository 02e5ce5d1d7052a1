"""Traces: the numbers that a miniature of a run produces. Equal traces mean equal computation."""

import io
import json
import tempfile
import zipfile
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mdcnn_tf.experiments.run import Run, Trial
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.training.recipes import Recipe

if TYPE_CHECKING:
    from mdcnn_tf.experiments.job import Job

Trace = dict[str, list[float]]

# For each configuration, the source checksums that `make revalidate` found to be equivalent.
VALIDATED_PATH = Path(__file__).with_name("validated.json")
# Adam amplifies the rounding errors of weights with no true gradient, which training losses ignore.
LOSS_TOLERANCE = 1e-5
TOLERANCE = 2e-4


def describe_configuration(run: Run) -> str:
    """Return a name for the settings that select which code a run executes."""
    recipe = run.recipe
    flags = {
        "early stopping": recipe.patience,
        "fixed steps": recipe.steps,
        "schedule": recipe.anneal,
        "augmentation": recipe.augment,
        "last epochs": run.mean_of_last,
        "training noise": run.train_snr_db is not None,
        "test noise": any(trial.is_perturbed for trial in run.trials),
    }
    options: dict = {"window": run.sampling.length, "batch": recipe.batch_size}
    options |= {"rate": recipe.learning_rate, **run.feature_options, **run.network_options}
    for name in ("optimizer", "loss"):
        if getattr(recipe, name) != getattr(Recipe, name):
            options[name] = getattr(recipe, name)
    parts = [run.model, run.protocol, run.adapt, json.dumps(options).replace('"', "")]
    return " ".join([*parts, ", ".join(name for name in flags if flags[name])]).strip()


@cache
def _read_validated_checksums() -> dict[str, list[str]]:
    return json.loads(VALIDATED_PATH.read_bytes())


def are_sources_equivalent(configuration: str, stored: str, current: str) -> bool:
    """Return whether results of `configuration` from the `stored` source checksum are valid."""
    validated = _read_validated_checksums().get(configuration, [])
    return stored == current or (stored in validated and current in validated)


def create_miniature(
    run: Run, class_count: int, channel_count: int = 1
) -> tuple[Run, dict[str, list[Recording]]]:
    """Return a run of a few steps with the configuration of `run`, and its synthetic recordings."""
    recipe = replace(
        run.recipe, epochs=3, steps=run.recipe.steps and (7 if run.recipe.anneal else 2)
    )
    if recipe.patience:
        recipe = replace(recipe, epochs=30, patience=2)
    target = Trial(("target",), 4, held_out=run.protocol != "published")
    if any(trial.is_perturbed for trial in run.trials):
        target = replace(target, snr_db=-4.0, gain=2.0, offset=0.5)
    trials = (target,) if run.adapt != "none" else (target, Trial(), Trial(validation=True))
    sampling = replace(
        run.sampling, per_class=20, ratio=(7, 1, 2), train_per_class=None, imbalance=1
    )
    miniature = replace(run, conditions=("source",), sampling=sampling, recipe=recipe, seed=1)
    noise = None if run.train_snr_db is None else 2.0
    miniature = replace(miniature, trials=trials, train_snr_db=noise)

    rng = np.random.default_rng(0)
    time = np.arange(12 * sampling.length)
    recordings = defaultdict(list)
    for condition, label, group in np.ndindex(2, class_count, 3):
        # Pairs of classes share a tone, so that validation plateaus below 100%.
        tone = np.sin(time * (0.3 + 0.1 * condition) * (1 + label // 2))
        channels = tone + rng.standard_normal((channel_count, len(time)))
        signal = np.ascontiguousarray(channels.T.squeeze(), np.float32)
        name = ("source", "target")[condition]
        recordings[name].append(Recording(signal, 12_000, "", f"{label:03}", name, str(group)))
    return replace(miniature, mean_of_last=min(run.mean_of_last, 2)), recordings


def compute_trace(
    job: "Job",
    class_count: int = 4,
    include_optimizer: bool = False,
    always_compile: bool = False,
    channel_count: int = 1,
) -> Trace:
    """Train a miniature of `job` through the worker's entry point, and return its trace.

    Adam's updates hide a gradient's scale. `include_optimizer` adds the moments, which show it.
    `always_compile` uses XLA where a long run would, although the miniature is short.
    """
    import h5py

    from mdcnn_tf.experiments.job import run_jobs
    from mdcnn_tf.training.checkpoints import load_state

    run, recordings = create_miniature(job.run, class_count, channel_count)
    with tempfile.TemporaryDirectory() as directory:
        checkpoint = Path(directory, "checkpoint.npz")
        miniature = replace(job, run=run)
        ((record, model_bytes),) = run_jobs([miniature], [recordings], [checkpoint], always_compile)
        state = load_state(checkpoint)
    arrays = [*state.best_weights, *state.variable_values]
    norms = [np.linalg.norm(array) for array in arrays if array.dtype.kind == "f"]
    trace: Trace = defaultdict(list, record["history"])
    for trial in record["trials"]:
        trace["test loss"].append(trial.get("loss", 0))
        trace["scores"] += [trial["accuracy"], trial["overlap"], *trial["curve"]]
        trace["confusion"] += np.ravel(trial["confusion"]).tolist()
    trace["sizes"] = [record["epochs"], record["train_windows"], record["parameters"] or 0]
    trace["optimizer"] = np.log(np.add(norms, 1e-4)).tolist() if include_optimizer else []

    def add_weight(_: str, node: object) -> None:
        # Summed by shape, so that layers' names and order do not matter.
        if isinstance(node, h5py.Dataset) and node.dtype.kind == "f":
            values = np.ravel(node).astype(float)
            summary = [np.abs(values).mean(), (values * np.sin(np.arange(len(values)))).mean()]
            name = f"weights {node.shape}"
            trace[name] = np.add(trace[name] or 0, summary).tolist()

    if model_bytes:  # a scikit-learn estimator has none
        with h5py.File(
            zipfile.ZipFile(io.BytesIO(model_bytes)).open("model.weights.h5")
        ) as weights:
            weights.visititems(add_weight)
    return {name: [float(f"{value:.8g}") for value in trace[name]] for name in sorted(trace)}


def find_differences(expected: Trace, actual: Trace) -> list[str]:
    """Return the names of the entries that differ between two traces by more than rounding."""

    def is_close(name: str) -> bool:
        tolerance = LOSS_TOLERANCE if name == "loss" else TOLERANCE
        is_same_length = len(expected.get(name, [])) == len(actual.get(name, []))
        return is_same_length and np.allclose(
            expected.get(name, []), actual.get(name, []), tolerance, tolerance
        )

    return [name for name in sorted(expected.keys() | actual.keys()) if not is_close(name)]
