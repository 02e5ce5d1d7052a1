"""Derives further scores from what a record already holds, so that nothing is trained again."""

import numpy as np
import pandas as pd

from mdcnn_tf.experiments.run import Record, Run


def compute_class_scores(confusion: list[list[int]], classes: list[str]) -> pd.DataFrame:
    """Return each class's precision, recall, F1 score and number of test windows.

    As in scikit-learn, a class that neither occurs nor is predicted is left out, and a score with
    a zero denominator is 0.

    Args:
        confusion: The window counts, with a row for each true class.
        classes: The class names.
    """
    counts = np.array(confusion)
    correct, true, predicted = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    scores = {
        "label": classes,
        "precision": correct / predicted.clip(1),
        "recall": correct / true.clip(1),
        "f1": 2 * correct / (true + predicted).clip(1),
        "windows": true,
    }
    return pd.DataFrame(scores)[true + predicted > 0]


def get_validation_accuracy(run: Run, record: Record) -> float | None:
    """Return the finished model's accuracy on its validation windows, if that was measured."""
    if "validation" in record:
        return record["validation"]["accuracy"]
    # Early stopping restores the weights of the best epoch.
    if curve := record.get("history", {}).get("validation"):
        return max(curve)
    for trial, result in zip(run.trials, record["trials"], strict=True):
        if trial.validation:
            return result["curve"][-1] if result["curve"] else result["accuracy"]
    return None
