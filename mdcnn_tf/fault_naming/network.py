"""The small network that scores how likely each candidate is to come from a damaged part."""

import keras
import numpy as np
from keras import layers, ops


def build_candidate_scorer(sample_features: np.ndarray) -> keras.Model:
    """Build the untrained network.

    Args:
        sample_features: Features of shape (examples, faults, candidates, features), from which the
            normalisation is computed.

    Returns:
        A model that maps such features to a logit for each candidate of each fault.
    """
    fault_count, candidate_count, feature_count = sample_features.shape[1:]
    rows = sample_features.reshape(-1, feature_count).astype(np.float32)
    features = keras.Input((fault_count, candidate_count, feature_count), name="features")
    x = layers.Normalization(mean=rows.mean(axis=0), variance=rows.var(axis=0))(features)

    # The same layers encode every candidate of every fault.
    x = layers.GaussianNoise(0.25)(x)  # real machines differ slightly from any simulated one
    x = layers.Dense(128, activation="silu")(x)
    embeddings = layers.Dense(64, activation="silu")(x)

    # One strong fault fills the spectrum with lines, so each candidate also gets a summary of all.
    summary = layers.Flatten()(ops.max(embeddings, axis=2))
    context = layers.Reshape((1, 1, 64))(layers.Dense(64)(layers.Dropout(0.3)(summary)))
    x = layers.Activation("silu")(layers.Dense(64)(embeddings) + context)
    x = _apply_dense_per_fault(x, 32, "silu")
    logits = layers.Reshape((fault_count, candidate_count))(_apply_dense_per_fault(x, 1))
    return keras.Model(features, logits, name="candidate_scorer")


def build_training_model(scorer: keras.Model) -> keras.Model:
    """Return a multi-label classifier whose logit for each fault is its best candidate's."""
    return keras.Model(scorer.input, ops.max(scorer.output, axis=2, keepdims=True))


def _apply_dense_per_fault(
    x: keras.KerasTensor, unit_count: int, activation: str | None = None
) -> keras.KerasTensor:
    """Apply a dense layer that has separate weights for each fault."""
    return layers.EinsumDense(
        "bfci,fio->bfco",
        output_shape=(*x.shape[1:3], unit_count),
        activation=activation,
        bias_axes="fo",
        kernel_initializer=keras.initializers.RandomNormal(stddev=x.shape[-1] ** -0.5),
    )(x)
