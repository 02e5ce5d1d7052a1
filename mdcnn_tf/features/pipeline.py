"""The tf.data pipeline that maps windows to a network's inputs."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import keras
import numpy as np

from mdcnn_tf.signals.windows import Windows

if TYPE_CHECKING:
    import tensorflow as tf

MAX_CACHE_BYTES = 400 * 10**6  # for each worker; enough for all of Table 5
CHUNK_SIZE = 64  # windows whose features are computed together for the cache


def fits_in_memory(feature_model: keras.Model, window_count: int) -> bool:
    """Return whether the features of `window_count` windows are small enough to cache."""
    value_count = sum(math.prod(output.shape[1:]) for output in feature_model.outputs)
    return 4 * value_count * window_count <= MAX_CACHE_BYTES


def make_dataset(
    windows: Windows,
    feature_model: keras.Model,
    batch_size: int = 32,
    shuffle: bool = True,
    seed: int = 0,
) -> "tf.data.Dataset":
    """Return batches of features and labels, for a network's `fit`, `evaluate` or `predict`.

    Features that fit in memory are computed once. Others are computed anew in every epoch.

    Args:
        windows: Labelled windows.
        feature_model: The "features" of a model from `models.build`.
        batch_size: The number of windows in a batch.
        shuffle: Whether each epoch has a new random order. Otherwise it is that of `windows`.
        seed: The seed of those orders.

    Returns:
        A dataset of `(features, labels)`, in which a label is the index of a class.
    """
    import tensorflow as tf  # here, because the feature layers also run on JAX

    rng = np.random.default_rng(seed)
    is_cached = fits_in_memory(feature_model, len(windows))

    def generate_chunks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        is_permuted = shuffle and not is_cached
        order = rng.permutation(len(windows)) if is_permuted else np.arange(len(windows))
        # Large chunks, because each call from TensorFlow into Python is slow.
        for indices in np.array_split(order, math.ceil(len(order) / (8 * CHUNK_SIZE))):
            yield windows[indices].samples(), windows.labels[indices].astype(np.int32)

    signature = (tf.TensorSpec(feature_model.input_shape), tf.TensorSpec([None], tf.int32))
    dataset = tf.data.Dataset.from_generator(generate_chunks, output_signature=signature)
    dataset = dataset.prefetch(1).rebatch(CHUNK_SIZE if is_cached else batch_size)
    dataset = dataset.map(lambda samples, labels: (feature_model(samples), labels))
    if is_cached and shuffle:
        dataset = dataset.cache().unbatch().shuffle(len(windows), seed).batch(batch_size)
    elif is_cached:
        dataset = dataset.cache().rebatch(batch_size)
    batch_count = math.ceil(len(windows) / batch_size)  # which Keras needs to know
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(batch_count))

    if tf.config.get_visible_devices("GPU"):
        return dataset.prefetch(tf.data.AUTOTUNE)  # so that the GPU never waits for features
    if not is_cached and tf.config.threading.get_inter_op_parallelism_threads() != 1:
        dataset = dataset.prefetch(8)  # uses the core that training leaves idle
    options = tf.data.Options()
    options.autotune.enabled = False
    options.threading.private_threadpool_size = 1
    return dataset.with_options(options)
