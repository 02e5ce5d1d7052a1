"""Turns raw windows into a network's inputs.

The features are Keras layers, so a saved model computes them exactly as its training did.
"""

from mdcnn_tf.features.pipeline import make_dataset

__all__ = ["make_dataset"]
