"""Confidence intervals and t-tests over runs. SciPy is slow to import, so it loads on first use."""

import numpy as np
import pandas as pd
import scipy


def compute_welch_p_value(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the p-value of Welch's two-sided t-test.

    Args:
        first: One model's accuracy in each run.
        second: The other model's accuracy in each run.

    Returns:
        The p-value, or NaN if either model has fewer than two runs.
    """
    if min(len(first), len(second)) < 2:
        return np.nan
    if np.ptp(first) == np.ptp(second) == 0:  # zero variance, as when every run scores 100%
        return float(first[0] == second[0])
    moments = [(np.mean(runs), np.std(runs, ddof=1), len(runs)) for runs in (first, second)]
    return float(scipy.stats.ttest_ind_from_stats(*moments[0], *moments[1], equal_var=False).pvalue)


def compute_paired_p_value(differences: np.ndarray) -> float:
    """Compute the p-value of a two-sided paired t-test.

    Args:
        differences: The difference between two models' accuracies for each seed.

    Returns:
        The p-value, or NaN if there are fewer than two seeds.
    """
    if len(differences) < 2:
        return np.nan
    if np.ptp(differences) < 1e-12:
        return float(abs(differences[0]) < 1e-12)
    return float(scipy.stats.ttest_1samp(differences, 0).pvalue)


def compute_margin_of_error(values: pd.Series) -> float:
    """Return the half-width of the mean's 95% confidence interval, or NaN for a single value."""
    return float(scipy.special.stdtrit(len(values) - 1, 0.975) * values.sem())
