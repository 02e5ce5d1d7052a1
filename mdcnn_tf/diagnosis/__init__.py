"""Models trained on a user's recordings: training, prediction, evaluation and export."""
