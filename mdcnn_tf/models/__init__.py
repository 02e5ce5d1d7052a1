"""Builds any model by name. Importing this also registers the layers that saved models need."""

import pkgutil
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import Any

import keras
import numpy as np

from mdcnn_tf import user_code
from mdcnn_tf.architectures import (
    AUGMENTATION_SUFFIX,
    MODELS,
    WEIGHTS_DATASET,
    Architecture,
    add_augmentation,
    get_architecture,
    get_weights_path,
)
from mdcnn_tf.errors import InputError
from mdcnn_tf.models._assembly import Sizes, are_probabilities, assemble_model, join
from mdcnn_tf.models._builders import BoundBuilder, get_option_defaults, split_options
from mdcnn_tf.models._pretrained import (
    WeightsInfo,
    has_packaged_weights,
    load_weights,
    read_weights_info,
)
from mdcnn_tf.training import estimators

__all__ = [
    "MODELS",
    "Architecture",
    "accepts_option",
    "are_probabilities",
    "build",
    "build_keras_model",
    "for_sklearn",
    "get_architecture",
    "get_weights_info",
    "has_packaged_weights",
    "join",
    "list_options",
    "load_architecture",
    "route_options",
]

for _module in pkgutil.iter_modules(__path__):
    if _module.name != "classical":  # it has no layers, and scikit-learn is slow to import
        import_module(f"{__name__}.{_module.name}")

BuilderOptions = Mapping[str, Any] | None

DEFAULT_SAMPLE_RATE = 12_000  # CWRU's
DEFAULT_CLASS_COUNT = 10  # for a builder that has no default of its own
KERAS_SETTINGS = ("floatx", "dtype_policy", "epsilon", "image_data_format")
GLOBAL_SETTING_HINT = 'Give your layers an argument instead, such as dtype="mixed_float16".'


def build(
    name: str,
    window: int | None = None,
    classes: int | None = None,
    feature_options: BuilderOptions = None,
    network_options: BuilderOptions = None,
    architecture: Architecture | None = None,
    *,
    channels: int = 1,
    weights: str | None = None,
    **options: Any,
) -> Any:
    """Return a new model that classifies raw windows.

    Args:
        name: A key of `MODELS`, or a user's function such as `mine.py:tiny`.
        window: The number of samples in a window. By default, that of the model's paper.
        classes: The number of classes. By default, that of the model's paper.
        feature_options: Keyword arguments for the builder of the features only.
        network_options: Keyword arguments for the builder of the network only.
        architecture: An architecture to use instead of looking `name` up.
        channels: The number of sensors or axes. With one, a batch has the shape `(batch, window)`,
            and with several, `(batch, window, channels)`.
        weights: None for random weights, or "cwru" for the trained weights of "mdcnn" or
            "mlkdce-pbilstm". The model then has the attributes `class_names` and `sample_rate`.
            With another number of `classes`, it gets a new output layer for fine-tuning instead.
        **options: Any of `list_options(name)`, such as `wavelet="db4"`.

    Returns:
        A Keras model that outputs class probabilities, and consists of two inner models named
        "features" and "network". For a classical model, an unfitted scikit-learn estimator.

    Raises:
        InputError: If the name or an option is unknown, or a builder fails or returns an
            unsuitable model.
    """
    if architecture is None:
        needs_signature = options or weights or window is None or classes is None
        architecture = load_architecture(name) if needs_signature else get_architecture(name)
    if weights is not None and not architecture.weights_stem:
        if not accepts_option(architecture, "weights"):
            get_weights_path(name, weights)  # raises, and names the models that have weights
        options["weights"], weights = weights, None
    routed = split_options(name, architecture, options) if options else ({}, {})
    feature_options = {**(feature_options or {}), **routed[0]}
    network_options = {**(network_options or {}), **routed[1]}
    if architecture.weights_stem:
        weights = network_options.pop("weights", weights)  # where a stored run has it

    if window is None:
        window = architecture.window_for(DEFAULT_SAMPLE_RATE)
    if classes is None:
        classes = _get_default_class_count(architecture)
    sizes = Sizes(window, classes, channels)
    for field, value in sizes._asdict().items():
        if not (isinstance(value, int | np.integer) and value > 0):
            raise InputError(f"{name}: expected a positive integer for {field}, got {value!r}")

    if weights is not None:
        info = get_weights_info(architecture.weights_stem, weights)
        _validate_pretrained_settings(
            architecture.weights_stem, info, sizes, feature_options | network_options
        )
    model = _build_model(name, architecture, sizes, feature_options, network_options)
    if weights is not None:
        load_weights(get_weights_path(architecture.weights_stem, weights), model)
    return model


def _build_model(name: str, architecture: Architecture, sizes: Sizes, *options: Mapping) -> Any:
    """Call `assemble_model`, and turn any error of a builder into an `InputError`."""
    window = sizes.window

    def assemble(window_length: int) -> Any:
        with preserve_keras_settings(name):
            new_sizes = sizes._replace(window=window_length)
            return assemble_model(name, architecture, new_sizes, *options)

    try:
        return assemble(window)
    except InputError:
        raise
    except Exception as error:
        message = user_code.describe_error(error)
        if isinstance(error, ValueError):
            with suppress(Exception):  # if a longer window fails too, the length is not the cause
                assemble(window * (2048 // window + 1))
                message = f"a window of {window} samples is too short for {name}. {message}"
        raise InputError(f"{name}: cannot be built: {message}") from error


def _validate_pretrained_settings(
    name: str, info: WeightsInfo, sizes: Sizes, options: Mapping[str, Any]
) -> None:
    """Refuse settings that packaged weights were not trained with, even if their shapes fit."""
    expected = list_options(name) | {"window": info.window, "channels": 1}
    for key, value in {**options, "window": sizes.window, "channels": sizes.channels}.items():
        if not np.array_equal(value, expected.get(key, value)):
            raise InputError(
                f"{name}: its trained weights need {key}={expected[key]!r}, but got {value!r}"
            )


def get_weights_info(name: str, weights: str = WEIGHTS_DATASET) -> WeightsInfo:
    """Return the class names, sample rate, window and test accuracy of a model's trained weights.

    Raises:
        InputError: If the package has no such weights.
    """
    return read_weights_info(get_weights_path(name, weights))


def build_keras_model(name: str, *args: Any, **kwargs: Any) -> keras.Model:
    """Call `build`, and raise `InputError` if the result is a scikit-learn estimator."""
    model = build(name, *args, **kwargs)
    if estimators.is_estimator(model):
        raise InputError(
            f"{name}: is a scikit-learn estimator, but this needs a Keras network. An estimator "
            f"can be trained and scored by a paper script: mdcnn paper table5 --models {name}"
        )
    return model


def load_architecture(name: str) -> Architecture:
    """Return a model's architecture. A user's file is executed now, so later edits do not apply.

    Args:
        name: The model's name, as for `build`.

    Returns:
        The architecture. If a user's function returns an `Architecture`, the result has that one's
        title, colour, window and recipe. The function's `title` attribute also sets the title.

    Raises:
        InputError: If the name is unknown, or the user's file cannot be imported.
    """
    architecture = get_architecture(name)
    if not isinstance(architecture.network, user_code.Function):
        return architecture
    if name.endswith(AUGMENTATION_SUFFIX):
        base_name = name.removesuffix(AUGMENTATION_SUFFIX)
        return add_augmentation(base_name, load_architecture(base_name))
    with preserve_keras_settings(name):
        # The function that is kept comes from a second import, which the first call cannot affect.
        with preserve_random_state():
            architecture = _inspect_result(architecture)
        function = architecture.network.load()  # type: ignore[attr-defined]
    title = getattr(function, "title", architecture.title)
    return replace(architecture, network=function, title=str(title))


def _inspect_result(architecture: Architecture) -> Architecture:
    """Call a user's function with default sizes, and return the fields that its result implies."""
    builder = BoundBuilder(architecture.network, 2)
    sizes = (architecture.window_for(DEFAULT_SAMPLE_RATE), DEFAULT_CLASS_COUNT)
    with suppress(Exception):  # `build` reports the error, if it recurs with the real sizes
        result = builder(sizes, 1, {})
        if isinstance(result, Architecture):
            result = replace(result, weights_stem="")  # its layers may differ from the trained ones
            inherited_options = tuple(get_option_defaults(result).items())
            architecture = replace(
                result,
                network=architecture.network,
                features=architecture.features,
                pretraining_loss=None,
                inherited_options=inherited_options,
            )
            result = BoundBuilder(result.network, 2)(sizes, 1, {})
        return replace(architecture, is_estimator=estimators.is_estimator(result))
    return architecture


def _get_default_class_count(architecture: Architecture) -> int:
    defaults = [size.default for size in BoundBuilder(architecture.network, 2).sizes[1:]]
    return defaults[0] if defaults and isinstance(defaults[0], int) else DEFAULT_CLASS_COUNT


def list_options(model: str | Architecture) -> dict[str, Any]:
    """Return the default of each keyword that a model's builders take, except `channels`.

    Args:
        model: A model's name, or the result of `load_architecture`.
    """
    return get_option_defaults(_resolve_architecture(model))


def route_options(
    model: str | Architecture, options: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return `options` as the `feature_options` and the `network_options` of `build`.

    Args:
        model: A model's name, or the result of `load_architecture`.
        options: Values for any of `list_options(model)`, or for a builder's `**kwargs`.

    Raises:
        InputError: If the model has no such option. The message lists those that it has.
    """
    name = model if isinstance(model, str) else model.title or "the model"
    return split_options(name, _resolve_architecture(model), options)


def accepts_option(model: str | Architecture, option: str) -> bool:
    """Return whether `route_options` accepts an option of this name."""
    architecture = _resolve_architecture(model)
    with suppress(InputError):
        return any(route_options(architecture, {option: None}))
    return False


def _resolve_architecture(model: str | Architecture) -> Architecture:
    return load_architecture(model) if isinstance(model, str) else model


@contextmanager
def preserve_random_state() -> Iterator[None]:
    """Restore Python's and NumPy's global random states, from which Keras draws its seeds."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextmanager
def preserve_keras_settings(name: str) -> Iterator[None]:
    """Reject a change to a global setting of Keras, which would affect every other model.

    Args:
        name: The model's name, for the error message.

    Raises:
        InputError: If the block changed a setting. The setting is restored first.
    """

    def get_settings() -> dict[str, Any]:
        settings = {key: getattr(keras.config, key)() for key in KERAS_SETTINGS}
        return settings | {"dtype_policy": settings["dtype_policy"].name}

    original = get_settings()
    try:
        yield
    finally:
        changed_keys = [key for key, value in get_settings().items() if value != original[key]]
        for key in changed_keys:
            getattr(keras.config, f"set_{key}")(original[key])
    if changed_keys:
        raise InputError(
            f"{name}: changes Keras's {changed_keys[0]} for every model. {GLOBAL_SETTING_HINT}"
        )


def for_sklearn(X: np.ndarray, y: np.ndarray, name: str = "mdcnn") -> keras.Model:
    """Return a compiled model for `keras.wrappers.SKLearnClassifier`.

    Args:
        X: The training samples, with one window in each row.
        y: Their one-hot labels.
        name: The model's name, as for `build`.

    Returns:
        An untrained model, compiled with Adam and cross-entropy.

    Raises:
        InputError: If the model cannot be built for windows of that length.
    """
    model = build_keras_model(name, X.shape[1], y.shape[1])
    model.compile("adam", "categorical_crossentropy")
    return model
