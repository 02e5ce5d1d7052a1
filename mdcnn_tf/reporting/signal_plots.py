"""Plots signals against time."""

import numpy as np
from matplotlib.axes import Axes

from mdcnn_tf.reporting.style import BLUE


def plot_waveform(
    axes: Axes, samples: np.ndarray, seconds: float, title: str, color: str = BLUE
) -> None:
    """Plot samples or wavelet coefficients that span `seconds`, on a time axis in milliseconds."""
    times = np.linspace(0, 1000 * seconds, len(samples), endpoint=False)
    axes.plot(times, samples, color=color, linewidth=0.4)
    axes.set_title(title, loc="left")
    axes.set_xlim(0, 1000 * seconds)
