"""Looks up a model while runs are planned. A user's file is executed once for each script."""

from functools import cache
from types import ModuleType

from mdcnn_tf import backend, user_code
from mdcnn_tf.architectures import Architecture, get_architecture


def import_models() -> ModuleType:
    """Return `mdcnn_tf.models`. It imports Keras, which planning most runs does not need."""
    backend.reserve_gpus_for_workers()
    from mdcnn_tf import models

    return models


def is_user_model(name: str) -> bool:
    """Return whether `name` is a function in a user's file, such as mine.py:tiny."""
    return isinstance(get_architecture(name).network, user_code.Function)


@cache
def load_architecture(name: str) -> Architecture:
    """Return a model's architecture, with the title and recipe that a user's function gives."""
    if is_user_model(name):
        return import_models().load_architecture(name)
    return get_architecture(name)
