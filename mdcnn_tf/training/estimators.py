"""Fits and applies scikit-learn estimators, which take one window in each row.

A fitted estimator is never saved, because only pickle could store it.
"""

from functools import partial
from typing import Any

import keras
import numpy as np

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.windows import Windows

CHUNK_SIZE = 1024  # windows that are transformed or classified together


def is_estimator(model: Any) -> bool:
    """Return whether `model` is an instance with scikit-learn's interface."""
    return hasattr(model, "get_params") and hasattr(model, "fit") and not isinstance(model, type)


def prepare_estimator(name: str, estimator: Any, features: keras.Model | None) -> Any:
    """Validate a builder's estimator, and return it with any features in front of it.

    Raises:
        InputError: If the estimator is not a classifier.
    """
    from sklearn.base import is_classifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    if not is_classifier(estimator):
        raise InputError(
            f"{name}: expected a scikit-learn classifier, but {type(estimator).__name__} is not one"
        )
    if features is None:
        return estimator
    return make_pipeline(FunctionTransformer(partial(_apply_features, features)), estimator)


def _apply_features(features: keras.Model, rows: np.ndarray) -> np.ndarray:
    """Return all the outputs of a Keras feature model, flattened into one row for each window."""
    samples = rows.reshape(len(rows), *features.input_shape[:0:-1]).swapaxes(1, -1)
    outputs = keras.tree.flatten(features.predict(samples, CHUNK_SIZE, verbose=0))
    return np.hstack([output.reshape(len(rows), -1) for output in outputs])


def get_rows(windows: Windows) -> np.ndarray:
    """Return one row for each window, in which its channels follow one another."""
    return windows.samples().swapaxes(1, -1).reshape(len(windows), -1)


def fit_estimator(estimator: Any, train: Windows, seed: int) -> None:
    """Fit an estimator in place.

    Args:
        estimator: An estimator from `models.build`.
        train: The training windows.
        seed: The seed of their order, and the value of each `random_state` that is None.
    """
    estimator.set_params(
        **{
            name: seed
            for name, value in estimator.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        }
    )
    shuffled = train[np.random.default_rng(seed).permutation(len(train))]
    estimator.fit(get_rows(shuffled), shuffled.labels)


def predict_labels(estimator: Any, windows: Windows) -> np.ndarray:
    """Return the index of each window's predicted class."""
    chunks = (windows[start : start + CHUNK_SIZE] for start in range(0, len(windows), CHUNK_SIZE))
    return np.concatenate([estimator.predict(get_rows(chunk)) for chunk in chunks])
