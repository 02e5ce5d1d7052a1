"""Tables of recordings and of built models, for the scripts that train nothing."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mdcnn_tf import backend, datasets
from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments.options import NotApplicableError, Options
from mdcnn_tf.reporting.style import in_reading_order

if TYPE_CHECKING:
    import keras

NO_DATA = "none (read from the built model)"
EXAMPLE_LABEL = "IR7"  # the recording that the diagrams show, whose impulses are easy to see
EXAMPLE_CONDITION = "1"

log = logging.getLogger(__name__)


def tabulate_recordings(
    options: Options, dataset: str, conditions: tuple[str, ...] = ()
) -> pd.DataFrame:
    """Load a data set into a table.

    Args:
        options: The script's options.
        dataset: The data set's name.
        conditions: The conditions to load; by default, all.

    Returns:
        A row for each recording, with the classes in natural order.

    Raises:
        NotApplicableError: If `--data` names another data set.
    """
    options.require_dataset(*dict.fromkeys([dataset.split("-")[0], dataset]))
    recordings = datasets.load(dataset, conditions, options.source)
    return pd.DataFrame(
        {
            "label": recording.label,
            "condition": recording.condition,
            "signal": recording.signal,
            "rate": recording.rate,
            "data": datasets.describe(dataset, options.source),
        }
        for label in in_reading_order(recording.label for recording in recordings)
        for recording in recordings
        if recording.label == label
    )


def tabulate_layers(
    options: Options, model_names: tuple[str, ...], window_length: int, class_count: int
) -> pd.DataFrame:
    """Build the models, and list their networks' layers.

    Args:
        options: The script's options. `--models` and `--window` override the next two arguments.
        model_names: The models to build.
        window_length: The number of samples in a window.
        class_count: The number of outputs.

    Returns:
        A row for each layer of each model.
    """
    backend.initialize_keras()
    from mdcnn_tf.experiments.layer_table import describe_layers

    tables = []
    for name in options.select_models(model_names):
        model = _build_model(name, options.window or window_length, class_count)
        tables.append(describe_layers(model.get_layer("network"), _get_model_label(name)))
    return pd.concat(tables).assign(data=NO_DATA)


def tabulate_network(
    options: Options, model_name: str, window_length: int, class_count: int, dataset: str = ""
) -> pd.DataFrame:
    """List one model's layers for a diagram.

    Args:
        options: The script's options. `--models` and `--window` override the next two arguments.
        model_name: The paper's model.
        window_length: The number of samples in a window.
        class_count: The number of outputs.
        dataset: The data set from which one window is passed through that model's features.

    Returns:
        A row for each layer. With a `dataset`, the inputs' rows hold their values in `sample`.

    Raises:
        NotApplicableError: If `--models` names several models, or a scikit-learn estimator.
    """
    name, *other_names = options.select_models([model_name])
    if other_names:
        raise NotApplicableError(
            f"--models: a diagram shows one model, but received {1 + len(other_names)}"
        )
    recording = _load_example(options, dataset) if dataset and name == model_name else None
    backend.initialize_keras()
    from mdcnn_tf.experiments.layer_table import describe_layers

    window_length = options.window or window_length
    model = _build_model(name, window_length, class_count)
    # The paper's figure of a module starts at the network's input.
    features = model.get_layer("features") if dataset or name != model_name else None
    table = describe_layers(model.get_layer("network"), _get_model_label(name), features)
    if recording is None:
        return table.assign(data=NO_DATA)
    samples = _compute_inputs(model, extract_peak_window(recording.signal, window_length))
    note = f"The window is {1000 * window_length / recording.rate:.0f} ms of {recording.label} "
    note += f"at {recording.condition} hp."
    sample_column = pd.Series([samples.get(layer) for layer in table.layer], dtype=object)
    return table.assign(sample=sample_column, sample_note=note, data=recording.data)


def extract_peak_window(signal: np.ndarray, length: int) -> np.ndarray:
    """Return a window with the highest of the signal's early peaks at a third of its length."""
    start = np.abs(signal[length // 3 : max(2000, length)]).argmax()
    return signal[start : start + length]


def _load_example(options: Options, dataset: str) -> pd.Series:
    """Return the recording that a diagram shows, which is simulated if no download is possible."""
    try:
        recordings = tabulate_recordings(options, dataset, (EXAMPLE_CONDITION,))
    except InputError as error:
        if options.data:
            raise
        log.warning(f"drawing a simulated signal instead of a recorded one: {error}")
        return _load_example(replace(options, data=datasets.SIMULATED), dataset)
    return recordings[recordings.label == EXAMPLE_LABEL].iloc[0]


def _compute_inputs(model: "keras.Model", window: np.ndarray) -> dict[str, Any]:
    """Return `window` and the network's inputs for it, by the name of their row."""
    import keras

    from mdcnn_tf.experiments.layer_table import FEATURE_PREFIX
    from mdcnn_tf.features import statistics

    outputs = keras.tree.flatten(model.get_layer("features")(window[None]))
    inputs: dict[str, Any] = {f"{FEATURE_PREFIX}window": window}
    for tensor, values in zip(model.get_layer("network").inputs, outputs, strict=True):
        inputs[tensor.name] = keras.ops.convert_to_numpy(values).squeeze()
    if "statistics" in inputs:
        inputs["statistics"] = dict(zip(statistics.NAMES, inputs["statistics"], strict=True))
    return inputs


def _build_model(name: str, window_length: int, class_count: int) -> "keras.Model":
    from mdcnn_tf import models

    _require_network(name)
    return models.build_keras_model(name, window_length, class_count)


def _require_network(name: str) -> None:
    from mdcnn_tf import models

    if models.load_architecture(name).is_estimator:
        raise NotApplicableError(
            f"--models {name}: this script needs a Keras network, but received a scikit-learn "
            "estimator, which has no layers and no size until it is fitted"
        )


def _get_model_label(name: str) -> str:
    """Return a built-in model's name, or the title that a user's function has, if any."""
    from mdcnn_tf import models

    return name if name in models.MODELS else models.load_architecture(name).title or name


def tabulate_costs(
    options: Options,
    model_names: tuple[str, ...],
    window_length: int,
    class_count: int,
    batch_size: int,
) -> pd.DataFrame:
    """Return `inspection.measure_cost` for each model. The arguments are as `tabulate_layers`'."""
    backend.initialize_keras()
    from mdcnn_tf.experiments.inspection import measure_cost

    names = options.select_models(model_names)
    for name in names:
        _require_network(name)
    return pd.DataFrame(
        measure_cost(name, options.window or window_length, class_count, batch_size)
        | {"model": _get_model_label(name)}
        for name in names
    )
