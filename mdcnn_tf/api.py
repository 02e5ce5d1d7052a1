"""The operations of the `mdcnn` command, on paths or NumPy arrays. Keras is imported on demand."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mdcnn_tf import backend
from mdcnn_tf.datasets import inputs
from mdcnn_tf.datasets.inputs import Channels, LabeledData, Signal
from mdcnn_tf.diagnosis.evaluation import Scores, evaluate_model
from mdcnn_tf.diagnosis.prediction import Diagnosis, diagnose_recording
from mdcnn_tf.diagnosis.quantization import QuantizationReport
from mdcnn_tf.diagnosis.saved_model import SavedModel, check_output_path
from mdcnn_tf.diagnosis.train import train_model
from mdcnn_tf.errors import InputError
from mdcnn_tf.files import check_plot_path
from mdcnn_tf.signals.resampling import resample

if TYPE_CHECKING:
    import keras

    from mdcnn_tf.diagnosis.explanation import Explanation
    from mdcnn_tf.diagnosis.keras_model import KerasModel

File = str | PathLike


def train(
    data: LabeledData,
    out: File,
    *,
    model: str | None = None,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
    window: int | None = None,
    epochs: int | None = None,
    seed: int = 0,
    unlabelled: Sequence[Signal] = (),
    overwrite: bool = False,
) -> Scores:
    """Train a classifier, or an anomaly detector if there is only one (healthy) class.

    Args:
        data: A data set's name, a directory, a manifest, or {label: a recording or a list of them}.
        out: The .keras file to write. A classifier's two training plots are saved beside it.
        model: The classifier's architecture. By default, `robust`.
        rate: The sample rate in Hz, if the recordings do not give it.
        channel: The name or number of the channel to read. Several are a list, a string such as
            "DE,FE", or "all". An array of shape (samples, channels) needs none.
        encoding: The encoding of text files that are not Unicode.
        window: The number of samples in a window. By default, the model's own.
        epochs: The maximum number of epochs. By default, the model's own.
        seed: The seed of the split and of the training.
        unlabelled: Files or arrays from another load or speed, of nearly all the classes. The
            network is adapted to them with MMD.
        overwrite: Whether `out` may be replaced.

    Returns:
        The scores on held-out labelled data.

    Raises:
        InputError: If the data or the options are invalid.
    """
    check_output_path(Path(out), overwrite, ".keras")
    reader_options = {"rate": rate, "channel": channel, "encoding": encoding}
    scores, history, title = train_model(
        data, Path(out), model, window, epochs, seed, unlabelled, **reader_options
    )
    if history:
        from mdcnn_tf.reporting.diagnosis_plots import save_training_plots

        save_training_plots(scores, history, title, Path(out))
    return scores


def open_model(model: File | SavedModel) -> SavedModel:
    """Open a model file once, to pass to `predict` or `evaluate` many times.

    Args:
        model: A .keras or .tflite file. An open model is returned unchanged.

    Returns:
        A callable with the model's metadata in `card`. For a Keras model, use `load_model`.

    Raises:
        InputError: If the file is missing, corrupt or not from `train`.
    """
    if not isinstance(model, File):
        return model
    if Path(model).suffix.lower() == ".tflite":  # it must run without TensorFlow
        from mdcnn_tf.diagnosis.lite_model import LiteModel

        return LiteModel(Path(model))
    return _open_keras_model(model)


def _open_keras_model(path: File) -> "KerasModel":
    backend.initialize_keras()
    from mdcnn_tf.diagnosis.keras_model import KerasModel

    return KerasModel(Path(path))


def load_model(path: File, *, custom_objects: dict[str, Any] | None = None) -> "keras.Model":
    """Load the plain Keras model in a .keras file.

    Args:
        path: A file from `train` or from a paper script's run.
        custom_objects: Maps the names of your own layers and functions to them, as in Keras.

    Returns:
        A model from raw windows to probabilities. It neither validates nor resamples its input, so
        use `predict` to diagnose recordings.

    Raises:
        InputError: If the file is missing or corrupt, or needs code that is not available.
    """
    backend.initialize_keras()
    from mdcnn_tf.diagnosis import keras_model

    return keras_model.load_model(Path(path), custom_objects)


def predict(
    model: File | SavedModel,
    recording: Signal,
    *,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
) -> Diagnosis:
    """Diagnose one recording.

    Args:
        model: A .keras or .tflite file, or the result of `open_model`.
        recording: A file, or an array of shape (samples,) or (samples, channels).
        rate: As for `train`.
        channel: As for `train`. By default, the channels with the model's names.
        encoding: As for `train`.

    Returns:
        The diagnosis. If its `label` is None, its `reason` says why.

    Raises:
        InputError: If the model or the recording cannot be read.
    """
    saved_model = open_model(model)
    loaded_recording = inputs.load_recording(
        recording, rate, channel, encoding=encoding, expected_channels=saved_model.card.channels
    )
    return diagnose_recording(saved_model, loaded_recording)


def evaluate(
    model: File | SavedModel,
    data: LabeledData,
    *,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
) -> Scores:
    """Score a model on every window of some labelled recordings.

    Args:
        model: A .keras or .tflite file, or the result of `open_model`.
        data: As for `train`.
        rate: As for `train`.
        channel: As for `train`.
        encoding: As for `train`.

    Returns:
        The scores.

    Raises:
        InputError: If a recording is invalid, has an unknown label, or was used in training.
    """
    saved_model = open_model(model)
    recordings, title = inputs.load_labeled_recordings(
        data, rate, channel, encoding, saved_model.card.channels
    )
    return evaluate_model(saved_model, recordings, title)


def explain(
    model: "File | keras.Model",
    recording: Signal,
    *,
    plot: File | None = None,
    custom_objects: dict[str, Any] | None = None,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
) -> "Explanation":
    """Explain a model's prediction for the window around a recording's peak.

    Args:
        model: Any .keras file or Keras model that maps windows of a signal to class scores.
        recording: A file, or an array of shape (samples,) or (samples, channels).
        plot: An image file in which to draw the explanation.
        custom_objects: As for `load_model`.
        rate: As for `train`.
        channel: As for `train`.
        encoding: As for `train`.

    Returns:
        The saliency over the signal and over any scalogram, and the first layer's filters.

    Raises:
        InputError: If the model is unsuitable, or the recording is shorter than a window.
    """
    check_plot_path(Path(plot) if plot else None)
    network = load_model(model, custom_objects=custom_objects) if isinstance(model, File) else model
    from mdcnn_tf.diagnosis import explanation, keras_model
    from mdcnn_tf.reporting import explanation_plot, output

    model_path = Path(model if isinstance(model, File) else network.name)
    metadata = keras_model.read_metadata(network, model_path)
    expected_channels = metadata.channels if metadata else ()
    loaded_recording = inputs.load_recording(
        recording, rate, channel, encoding=encoding, expected_channels=expected_channels
    )
    if metadata:
        loaded_recording = resample(loaded_recording, metadata.rate)
    result = explanation.explain_prediction(
        network, loaded_recording, metadata.classes if metadata else None
    )
    if plot:
        figure = explanation_plot.plot_explanation(result, Path(loaded_recording.name).name)
        output.save_figure(figure, Path(plot))
    return result


def adapt(
    model: File,
    recordings: Sequence[Signal],
    out: File,
    *,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> None:
    """Save a copy of a model that is adapted by AdaBN to another load or speed.

    Args:
        model: A .keras file from `train`.
        recordings: Unlabelled files or arrays, of nearly all the model's classes.
        out: The .keras file to write.
        rate: As for `train`.
        channel: As for `train`.
        encoding: As for `train`.
        overwrite: Whether `out` may be replaced.

    Raises:
        InputError: If a recording is invalid, or the recordings cover too few classes.
    """
    check_output_path(Path(out), overwrite, ".keras")
    saved_model = _open_keras_model(model)
    from mdcnn_tf.diagnosis import adaptation, keras_model, pseudo_labels

    unlabeled = pseudo_labels.load_unlabeled(
        recordings, saved_model.card.channels, rate=rate, channel=channel, encoding=encoding
    )
    keras_model.save_model(adaptation.adapt_model(saved_model, Path(model), unlabeled), Path(out))


def export(
    model: File,
    out: File,
    *,
    int8: LabeledData | None = None,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> QuantizationReport | None:
    """Convert a model to LiteRT or ONNX, from raw windows to `probabilities` and `distance`.

    Args:
        model: A .keras file from `train`.
        out: The .tflite or .onnx file to write.
        int8: Labelled recordings of every class, as for `train`. If given, the network is quantised
            to int8. Some of their windows calibrate it, and the others measure its accuracy.
        rate: As for `train`, for the recordings of `int8`.
        channel: As for `predict`, for the recordings of `int8`.
        encoding: As for `train`, for the recordings of `int8`.
        overwrite: Whether `out` may be replaced.

    Returns:
        With `int8`, the accuracy before and after quantisation. Otherwise None.

    Raises:
        InputError: If the model cannot be opened, `out` cannot be written, or quantisation loses
            more than one point of accuracy. Nothing is written then.
    """
    suffixes = (".tflite", ".onnx") if int8 is None else (".tflite",)
    check_output_path(Path(out), overwrite, *suffixes)
    if int8 is None and (rate, channel, encoding) != (None, None, None):
        raise InputError("--rate, --channel and --encoding describe the recordings of --int8")
    saved_model = _open_keras_model(model)
    from mdcnn_tf.diagnosis.export import export_int8_model, export_model

    if int8 is None:
        export_model(saved_model, Path(out))
        return None
    if saved_model.card.healthy_only:
        raise InputError(f"{model}: a healthy-only model has no network to quantise. Omit --int8.")
    recordings, title = inputs.load_labeled_recordings(
        int8, rate, channel, encoding, saved_model.card.channels
    )
    return export_int8_model(saved_model, Path(out), recordings, title)
