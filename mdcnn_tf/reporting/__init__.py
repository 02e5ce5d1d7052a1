"""Makes tables and plots from results. Nothing here trains a model or imports Keras."""
