"""Applies --set and --wavelet: each combination of their values is one point of a grid."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import pywt

from mdcnn_tf.errors import InputError
from mdcnn_tf.experiments import model_lookup
from mdcnn_tf.experiments.options import RECIPE_OPTIONS, NotApplicableError, Options
from mdcnn_tf.experiments.results import RESERVED_COLUMNS
from mdcnn_tf.experiments.run import Run
from mdcnn_tf.training.recipes import LOSSES, OPTIMIZERS

Settings = dict[str, Any]  # one point of the grid
Constraint = tuple[Callable[[Any], bool], str]  # tests a value, and describes the valid ones

MAX_GRID_SIZE = 1000


def _require_integer(minimum: int, maximum: int, allow_none: bool = False) -> Constraint:
    return (
        lambda value: (
            minimum <= value <= maximum if type(value) is int else allow_none and value is None
        ),
        f"an integer from {minimum} to {maximum}{', or None' * allow_none}",
    )


def _require_name(*names: str) -> Constraint:
    return lambda value: value in names, f"one of {', '.join(names)}"


_BOOLEAN: Constraint = (lambda value: type(value) is bool, "True or False")
TRAINING_SETTINGS: dict[str, Constraint] = {  # the fields of `Recipe`
    "epochs": _require_integer(1, 10_000),
    "patience": _require_integer(1, 10_000, allow_none=True),
    "steps": _require_integer(1, 100_000, allow_none=True),
    "batch_size": _require_integer(2, 65_536),
    "learning_rate": (lambda value: type(value) in (int, float) and value > 0, "a positive number"),
    "anneal": _BOOLEAN,
    "augment": _BOOLEAN,
    "optimizer": _require_name(*OPTIMIZERS),
    "loss": _require_name(*LOSSES),
}
WINDOW_CONSTRAINT = _require_integer(16, 65_536)


def create_grid(options: Options) -> list[Settings]:
    """Return every combination of the values of --set and --wavelet. With neither, it is `[{}]`.

    Raises:
        InputError: If another option gives the same setting, or the grid is too large.
    """
    values_by_name = dict(options.set or {})
    for name in options.get_set_options("wavelet", "window", *RECIPE_OPTIONS):
        if name in values_by_name:
            raise InputError(
                f"--set {name}: --{name.replace('_', '-')} sets it too. Give one of them."
            )
    if options.wavelet:
        if not _get_wavelet_type(options.wavelet):
            raise InputError(f"--wavelet {options.wavelet}: PyWavelets has no such wavelet")
        values_by_name["wavelet"] = [options.wavelet]
    if not 0 < (size := math.prod(map(len, values_by_name.values()))) <= MAX_GRID_SIZE:
        raise InputError(f"--set: expected 1 to {MAX_GRID_SIZE} combinations, received {size}")
    for window in values_by_name.get("window", ()):
        _validate_value("window", window, WINDOW_CONSTRAINT)
    return [
        dict(zip(values_by_name, values, strict=True))
        for values in product(*values_by_name.values())
    ]


def apply_settings(runs: list[Run], settings: Settings, is_ranked: bool) -> list[Run]:
    """Return the runs with one point of the grid applied. A model gets the settings that it has.

    Args:
        runs: The runs, which were planned with the point's `window`, if it has one.
        settings: The point.
        is_ranked: Whether the grid has other points, so that every run needs a validation score.

    Raises:
        NotApplicableError: If no model has one of the settings, or the script itself varies it.
        InputError: If a training setting has an invalid value.
    """
    model_names = list(dict.fromkeys(run.model for run in runs))
    for name, value in settings.items():
        is_fixed = (
            any(run.sampling.length != value for run in runs)
            if name == "window"
            else any(name in run.feature_options | run.network_options for run in runs)
        )
        if is_fixed:
            raise NotApplicableError(f"--set {name}: this script chooses its own {name}")
        if not any(find_target(model, name, value) for model in model_names):
            raise NotApplicableError(_describe_unused_setting(model_names, name, value))
    updated_runs = [_apply_to_run(run, settings) for run in runs]
    if is_ranked:
        updated_runs = [replace(run, columns=run.columns | {"sweep": True}) for run in updated_runs]
    return [
        _hold_out_validation(run) if is_ranked or run.recipe.patience else run
        for run in updated_runs
    ]


def find_target(model: str, name: str, value: Any) -> str | None:
    """Return what a setting changes in a model's run: "window", "builder", "recipe" or None.

    A builder's own keyword takes priority over the training setting of the same name.
    """
    if name == "window":
        return "window"
    models = model_lookup.import_models()
    architecture = model_lookup.load_architecture(model)
    defaults = models.list_options(architecture)
    if name == "wavelet" and (wavelet_type := _get_wavelet_type(defaults.get(name))):
        # A DWT cannot use a scalogram's wavelet, nor the reverse.
        return "builder" if _get_wavelet_type(value) == wavelet_type else None
    if name in TRAINING_SETTINGS and name not in defaults:
        return None if architecture.is_estimator else "recipe"
    return "builder" if models.accepts_option(architecture, name) else None


def _apply_to_run(run: Run, settings: Settings) -> Run:
    targets = {name: find_target(run.model, name, value) for name, value in settings.items()}
    applied = {name: value for name, value in settings.items() if targets[name]}
    if not applied:
        return run
    recipe_changes = {name: settings[name] for name in applied if targets[name] == "recipe"}
    for name, value in recipe_changes.items():
        _validate_value(name, value, TRAINING_SETTINGS[name])
    models = model_lookup.import_models()
    architecture = model_lookup.load_architecture(run.model)
    defaults = models.list_options(architecture)
    # A default is left out, so that the stored run of the unchanged model is used.
    builder_changes = {
        name: value
        for name, value in applied.items()
        if targets[name] == "builder"
        and (name not in defaults or repr(defaults[name]) != repr(value))
    }
    feature_options, network_options = models.route_options(architecture, builder_changes)
    columns = {
        f"set_{name}" if name in {*RESERVED_COLUMNS, *run.columns} else name: (
            value if isinstance(value, int | float | str) else str(value)
        )
        for name, value in applied.items()
    }
    description = ", ".join(f"{name}={value}" for name, value in applied.items())
    return replace(
        run,
        recipe=replace(run.recipe, **recipe_changes),
        overridden=(*run.overridden, *recipe_changes),
        feature_options=run.feature_options | feature_options,
        network_options=run.network_options | network_options,
        columns=run.columns | columns | {"settings": description},
    )


def _hold_out_validation(run: Run) -> Run:
    """Give a run without validation windows some of its training windows. The test is unchanged."""
    train, validation, test = run.sampling.ratio
    if validation:
        return run
    return replace(
        run,
        sampling=replace(run.sampling, ratio=(train - 1, 1, test)),
        columns=run.columns | {"training_held_out": round(1 / train, 4)},
    )


def _validate_value(name: str, value: Any, constraint: Constraint) -> None:
    is_valid, expected = constraint
    if not is_valid(value):
        raise InputError(f"--set {name}: expected {expected}, received {value!r}")


def _get_wavelet_type(name: Any) -> str | None:
    """Return "discrete" or "continuous", or None if PyWavelets has no wavelet of that name."""
    try:
        wavelet = pywt.DiscreteContinuousWavelet(str(name))
    except (ValueError, TypeError):
        return None
    return "continuous" if isinstance(wavelet, pywt.ContinuousWavelet) else "discrete"


def _describe_unused_setting(model_names: list[str], name: str, value: Any) -> str:
    architectures = {model: model_lookup.load_architecture(model) for model in model_names}
    list_options = model_lookup.import_models().list_options
    defaults = {model: list_options(architectures[model]) for model in model_names}
    if name == "wavelet":
        examples = {"discrete": "db4 or sym5", "continuous": "morl, mexh or cmor1.5-1.0"}
        for model in model_names:
            if wavelet_type := _get_wavelet_type(defaults[model].get(name)):
                return (
                    f"wavelet {value}: not a {wavelet_type} wavelet, which {model} needs. "
                    f"Try {examples[wavelet_type]}."
                )
    names = [f"{model} has {', '.join(defaults[model]) or 'no keywords'}" for model in model_names]
    is_trained = not all(architecture.is_estimator for architecture in architectures.values())
    shared_names = ["window", *(TRAINING_SETTINGS if is_trained else ())]
    return (
        f"{name}={value}: no model here has the setting {name}. {'; '.join(names)}. "
        f"The training settings are {', '.join(shared_names)}."
    )
