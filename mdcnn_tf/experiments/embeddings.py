"""t-SNE embeddings and confusion matrices, computed from stored runs without training again."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mdcnn_tf import backend
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import data, traces
from mdcnn_tf.experiments import store as records
from mdcnn_tf.experiments.options import NotApplicableError
from mdcnn_tf.experiments.run import Record, Run
from mdcnn_tf.experiments.store import Store

if TYPE_CHECKING:
    import keras

    from mdcnn_tf.experiments.job import Job

MAX_POINT_COUNT = 600


def has_network(record: Record) -> bool:
    """Return False for the record of a scikit-learn estimator, which trains for no epochs."""
    return record["epochs"] > 0


@dataclass(frozen=True)
class Embedding:
    """The t-SNE of some layers' outputs in one trial. Its coordinates are cached in the record.

    Args:
        layer_names: The layers to embed, if the model has at least three of them.
        layer_count: Otherwise, how many layers to embed, evenly spaced up to the last hidden one.
        trial_index: The index of the trial whose test windows are embedded.
    """

    layer_names: tuple[str, ...] = ()
    layer_count: int = 1
    trial_index: int = 0

    @property
    def key(self) -> str:
        """The key under which a record stores the coordinates."""
        return (
            f"t-SNE of {' '.join(self.layer_names) or self.layer_count}, trial {self.trial_index}"
        )

    def is_missing(self, job: "Job", record: Record) -> bool:
        return has_network(record) and self.key not in record

    def tabulate_results(self, jobs: list["Job"], store: Store) -> pd.DataFrame:
        """Return a row for each run, layer and window."""
        return pd.concat(
            self.get_points(job.run, store.get_record_path(job)).assign(**_describe_run(job, store))
            for job in jobs
        )

    def get_points(self, run: Run, path: Path) -> pd.DataFrame:
        """Return a stored run's coordinates, computing and storing them if the record has none.

        Args:
            run: The run. If its model has custom layers, `run.model` is built, which may import a
                user's file. That name must therefore come from the user, never from a record.
            path: The run's record.

        Returns:
            A row for each layer and window.

        Raises:
            InputError: If the saved model is missing, or the data or the builder has changed.
        """
        record = records.read_record(path)[1]
        if not has_network(record):
            raise NotApplicableError(
                f"{path}: t-SNE needs a network's layers, but this is a scikit-learn estimator"
            )
        if self.key not in record:
            record[self.key] = self._compute_coordinates(run, path)
            records.update_record(path, **{self.key: record[self.key]})
        labels = np.array(record["classes"])[record[self.key]["labels"]]
        return pd.concat(
            pd.DataFrame(
                {"x": tsne["x"], "y": tsne["y"], "layer": layer, "label": labels}
                | {"separability": tsne["separability"]}
            )
            for layer, tsne in record[self.key]["layers"].items()
        )

    def _compute_coordinates(self, run: Run, path: Path) -> dict[str, Any]:
        if not path.with_suffix(".keras").is_file():
            raise InputError(f"{path.with_suffix('.keras')}: missing, and t-SNE needs this model")
        if data.compute_run_data_checksum(run) != records.read_key(path)[0].data_checksum:
            raise InputError(f"{run.dataset}: has changed since {path} was trained")
        backend.initialize_keras()
        import keras

        from mdcnn_tf.experiments.run_data import RunData

        run_data = RunData(run, data.load_run_recordings(run))
        split = run_data.split
        model = _load_model(run, path, len(split.classes), split.train.channel_count)
        network, tensors = self._select_tensors(model.get_layer("network"))
        with run_data.prepare_test(run.trials[self.trial_index], model) as windows:
            sampled_windows = windows[:: len(windows) // MAX_POINT_COUNT + 1]
            inputs = model.get_layer("features")(sampled_windows.samples())
            outputs = keras.Model(network.input, list(tensors.values()))(inputs)
        layers = {
            name: _compute_tsne(
                keras.ops.convert_to_numpy(output), sampled_windows.labels, run.seed
            )
            for name, output in zip(tensors, keras.tree.flatten(outputs), strict=True)
        }
        return {"labels": sampled_windows.labels.tolist(), "layers": layers}

    def _select_tensors(self, network: "keras.Model") -> tuple["keras.Model", dict[str, Any]]:
        from mdcnn_tf.training import layer_graph

        network, calls = layer_graph.inline_nested_models(network, training=False)
        tensors = {tensor.name: tensor for tensor in network.inputs}
        tensors |= {call.layer.name: call.output for call in calls}
        if len(names := [name for name in self.layer_names if name in tensors]) <= 2:
            output_call = layer_graph.find_output_call(calls)
            # The inside of a layer that could not be inlined is inaccessible, so use its output.
            hidden_tensor = output_call.output if output_call.is_composite else output_call.input
            names = list(tensors)
            hidden_index = next(
                (i for i, name in enumerate(names) if tensors[name] is hidden_tensor), -1
            )
            indices = (
                np.linspace(hidden_index % len(names), 0, self.layer_count).round().astype(int)
            )
            names = [names[index] for index in sorted(set(indices))]
        return network, {name: tensors[name] for name in names}


def _load_model(run: Run, path: Path, class_count: int, channel_count: int) -> "keras.Model":
    import keras

    from mdcnn_tf import models
    from mdcnn_tf.experiments import planning

    model_path = path.with_suffix(".keras")
    with suppress(TypeError, ValueError):  # a user's custom layers need the user's builder
        return keras.saving.load_model(model_path.resolve(), compile=False)
    if not run.model:
        raise InputError(
            f"{model_path}: has custom layers, and a file that a record names is never imported. "
            "Name the model's function with --model FILE.py:FUNCTION"
        )
    key, trace = records.read_key(path)
    (job,) = planning.create_jobs([run], key.platform)
    # A record of format 2 has no trace to compare.
    if trace and traces.find_differences(trace, job.trace):
        raise InputError(f"{run.model}: has changed since {path} was trained")
    model = models.build_keras_model(
        run.model,
        run.sampling.length,
        class_count,
        run.feature_options,
        run.network_options,
        channels=channel_count,
    )
    try:
        model.load_weights(model_path)
    except ValueError:
        raise InputError(f"{run.model}: has changed since {path} was trained") from None
    return model


class ConfusionAnalysis:
    """Each trial's confusion matrix in every run, and its t-SNE in the first run."""

    def _list_embeddings(self, job: "Job", record: Record) -> list[Embedding]:
        is_embedded = job.run.columns["run"] == 1 and has_network(record)
        trial_count = len(job.run.trials) if is_embedded else 0
        return [Embedding(trial_index=index) for index in range(trial_count)]

    def is_missing(self, job: "Job", record: Record) -> bool:
        return any(
            embedding.is_missing(job, record) for embedding in self._list_embeddings(job, record)
        )

    def tabulate_results(self, jobs: list["Job"], store: Store) -> pd.DataFrame:
        """Return a row for each cell of a confusion matrix, and for each point of a t-SNE."""
        frames = []
        for job in jobs:
            record = store.get(job) or {}
            run_columns = _describe_run(job, store)
            tasks = [trial.task or "test windows" for trial in job.run.trials]
            cells = pd.DataFrame(
                product(record["classes"], repeat=2), columns=["label", "predicted"]
            )
            for task, trial_result in zip(tasks, record["trials"], strict=True):
                frames.append(
                    cells.assign(
                        windows=np.ravel(trial_result["confusion"]), task=task, **run_columns
                    )
                )
            for embedding in self._list_embeddings(job, record):
                points = embedding.get_points(job.run, store.get_record_path(job))
                frames.append(points.assign(task=tasks[embedding.trial_index], **run_columns))
        return pd.concat(frames)


def _describe_run(job: "Job", store: Store) -> dict[str, Any]:
    """Return the columns that identify the run of a row."""
    return {
        "model": job.run.model,
        "protocol": job.run.protocol,
        **job.run.columns,
        "data": data.describe_data(job.run),
        "device": (store.get(job) or {})["device"],
        "record": store.get_record_path(job).stem,
    }


def _compute_tsne(values: np.ndarray, labels: np.ndarray, seed: int) -> dict[str, Any]:
    """Return the t-SNE coordinates of `values`, and their cross-validated k-NN accuracy."""
    from sklearn.manifold import TSNE
    from sklearn.model_selection import cross_val_score
    from sklearn.neighbors import KNeighborsClassifier
    from threadpoolctl import threadpool_limits

    # t-SNE needs two features, and crashes the process unless their range is finite and nonzero.
    values = np.nan_to_num(values.reshape(len(values), -1).astype(float), posinf=0, neginf=0)
    values = np.pad(values - values[0], [(0, 0), (0, int(values.shape[1] < 2))])
    scale = np.abs(values).max()
    values = (values / (scale or 1)).astype(np.float32)
    fold_count = int(np.clip(np.unique(labels, return_counts=True)[1].min(), 2, 5))
    with threadpool_limits(1):  # with so few points, more threads only add overhead
        tsne = TSNE(perplexity=min(30, len(values) / 4), random_state=seed)
        points = tsne.fit_transform(values) if scale else np.zeros((len(values), 2))
        x, y = points.astype(float).round(2).T.tolist()
        classifier = KNeighborsClassifier(min(5, len(values) // 2))
        score = cross_val_score(classifier, values, labels, cv=fold_count).mean()
    return {"x": x, "y": y, "separability": round(float(score), 4)}
