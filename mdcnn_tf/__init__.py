"""Bearing fault diagnosis with MDCNN and MLKDCE-PBiLSTM. The functions live in `mdcnn_tf.api`."""

from importlib import import_module
from typing import Any

from mdcnn_tf.backend import set_environment
from mdcnn_tf.errors import InputError

__version__ = "3.0.0"
__all__ = [
    "InputError",
    "adapt",
    "envelope",
    "evaluate",
    "explain",
    "export",
    "load_model",
    "open_model",
    "predict",
    "train",
]

set_environment()


def __getattr__(name: str) -> Any:
    # On first use, so that `mdcnn --help` does not wait for NumPy.
    if name in __all__:
        module_name = "diagnosis.envelope" if name == "envelope" else "api"
        return getattr(import_module(f"mdcnn_tf.{module_name}"), name)
    raise AttributeError(f"module 'mdcnn_tf' has no attribute {name!r}")
