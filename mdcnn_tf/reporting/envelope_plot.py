"""Plots envelope spectra, and marks the frequencies at which each bearing fault would show."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mdcnn_tf.reporting.style import BLUE, GREEN, GREY, PINK, RED
from mdcnn_tf.signals.envelope.candidates import HARMONICS
from mdcnn_tf.signals.envelope.result import EnvelopeAnalysis, FaultSpectrum

# Each fault also has its own line style, so that the plot can be printed in grey.
STYLES = {
    "inner": ("inner race", RED, "--"),
    "outer": ("outer race", BLUE, "-."),
    "ball": ("ball", GREEN, ":"),
    "cage": ("cage", PINK, "-"),
}


def plot_envelope(analysis: EnvelopeAnalysis, title: str) -> Figure:
    """Plot the spectra on which an analysis is based.

    Args:
        analysis: The result of `analyse`.
        title: The figure's title, which is drawn as plain text.

    Returns:
        A figure with a panel for each damaged part, or a single panel if none was named.
    """
    parts = analysis.faults or [analysis.strongest_part]
    figure = Figure(figsize=(10, 1.8 + 3 * len(parts)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    legend_entries: dict[str, Artist] = {}
    for axes, part in zip(figure.subplots(len(parts), squeeze=False)[:, 0], parts, strict=True):
        _plot_spectrum(axes, analysis, part)
        handles, labels = axes.get_legend_handles_labels()
        legend_entries |= dict(zip(labels, handles, strict=True))
    figure.legend(
        legend_entries.values(), legend_entries, loc="outside lower center", ncols=3, frameon=False
    )
    return figure


def _plot_spectrum(axes: Axes, analysis: EnvelopeAnalysis, part: str) -> None:
    spectrum = analysis.spectra[part]
    axes.plot(spectrum.frequencies, spectrum.amplitudes, color="black", linewidth=0.8, zorder=3)
    y_max = 1.2 * max(spectrum.amplitudes.max(), 5)  # so that noise does not fill the plot
    for fault, (name, color, linestyle) in STYLES.items():
        frequency = analysis.fault_frequencies[fault]
        label = f"{name}: {frequency:.1f} Hz, evidence {analysis.evidence[fault]:+.1f} dB"
        lines = axes.vlines(frequency * HARMONICS, 0, y_max, colors=color, label=label)
        is_named = fault in analysis.faults
        lines.set(linestyle=linestyle, linewidth=2 if is_named else 1, alpha=1 if is_named else 0.6)
    x_max = spectrum.frequencies[-1]
    if analysis.faults:
        _mark_peaks(axes, spectrum, part, analysis.fault_frequencies[part], y_max)
        if part == "cage":  # its frequencies are too low to see on the full axis
            x_max = 15 * analysis.fault_frequencies["cage"]
    shaft = np.arange(analysis.rpm / 60, x_max, analysis.rpm / 60)
    label = f"shaft harmonics: {analysis.rpm:.0f} rpm"
    axes.plot(shaft, np.full(len(shaft), 0.985 * y_max), "|", color=GREY, label=label)
    heading = f"Verdict: {analysis.verdict}" if part == analysis.strongest_part else f"Also: {part}"
    axes.set(
        title="{}. Demodulated band: {:,.0f} to {:,.0f} Hz".format(heading, *spectrum.band),
        xlabel="Frequency at the mean speed (Hz)" if analysis.rpm_range else "Frequency (Hz)",
        ylabel="Squared envelope / noise floor",
        xlim=(0, x_max),
        ylim=(0, y_max),
    )
    axes.spines[["top", "right"]].set_visible(False)


def _mark_peaks(
    axes: Axes, spectrum: FaultSpectrum, fault: str, frequency: float, y_max: float
) -> None:
    """Mark the harmonics of a fault with circles, and their sidebands with triangles."""
    name, color, _ = STYLES[fault]
    harmonics = frequency * HARMONICS
    heights = _get_peak_heights(spectrum, harmonics)
    axes.plot(harmonics, heights, "o", color=color, fillstyle="none", markersize=9, zorder=4)
    if spacing := spectrum.sideband_spacing:
        sidebands = np.concatenate([harmonics - spacing, harmonics + spacing])
        heights = _get_peak_heights(spectrum, sidebands) + 0.03 * y_max
        label = f"{name} sidebands: ±{spacing:.1f} Hz"
        axes.plot(sidebands, heights, "v", color=color, markersize=5, label=label, zorder=4)


def _get_peak_heights(spectrum: FaultSpectrum, frequencies: np.ndarray) -> np.ndarray:
    """Return the spectrum's maximum within two points of each frequency."""
    indices = np.searchsorted(spectrum.frequencies, frequencies)[:, None] + np.arange(-2, 2)
    return spectrum.amplitudes.take(indices, mode="clip").max(axis=1)
