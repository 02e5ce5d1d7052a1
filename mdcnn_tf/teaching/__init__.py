"""Helpers for the lab notebooks: data loading, exercise checks and plots."""

from mdcnn_tf import backend

backend.initialize_keras()  # first, to filter Keras's logs and apply the fast settings
