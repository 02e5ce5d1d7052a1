# %% [markdown]
# # Lab 1: Bearing vibration
#
# A damaged bearing strikes a few hundred times a second, and each strike makes the machine ring
# like a bell. This lab finds those strikes with signal processing alone.
#
# **You will learn to**
# - work out from a bearing's dimensions how often each kind of fault strikes;
# - explain why a spectrum hides that rate and an envelope spectrum shows it;
# - compute the two wavelet transforms that the networks of labs 2 and 3 read.
#
# Run the cells in order. Each exercise is a function to fill in, and the cell after it checks
# your answer. The rest of the lab runs even if you leave one blank. Where you see **Predict**,
# write down your guess before you run the next cell.

# %%
# These come first, because they start TensorFlow with fast settings and without log noise.
from mdcnn_tf.teaching import pictures
from mdcnn_tf.teaching.checks import check
from mdcnn_tf.teaching.data import load

SOURCE = "official"  # or "simulated", which needs no download, or a directory of CWRU's files

# %%
import matplotlib.pyplot as plt
import numpy as np
import pywt
from scipy import signal as dsp

from mdcnn_tf import datasets
from mdcnn_tf.features.inputs import scalogram_image
from mdcnn_tf.signals.bearing import BEARINGS, fault_orders
from mdcnn_tf.signals.envelope import analyse, envelope_spectrum

DATA_TITLE = datasets.describe("cwru", SOURCE)
plt.rcParams["figure.constrained_layout.use"] = True

# %% [markdown]
# ## What a fault does
#
# A bearing has two rings, called races, with balls between them. Each time that a ball rolls over
# a pit, it strikes like a small hammer, and the machine rings for a millisecond or two.
#
# The location of the pit decides two things. It decides **how often** the strikes come. It also
# decides whether they are **all equally hard**, because the weight of the shaft presses on the
# bottom of the bearing, and only some pits stay there.

# %%
pictures.bearing()

# %% [markdown]
# ## Four real bearings
#
# Case Western Reserve University (CWRU) recorded a motor whose bearing had a pit of 0.007 inch on
# the inner race, the outer race or a ball. Here is a tenth of a second of each: three shaft turns.

# %%
by_label = {recording.label: recording for recording in load("cwru", ["0"], SOURCE)}
LABELS = {"normal": "Normal", "inner": "IR7", "outer": "OR7", "ball": "Ball7"}
recordings = {fault: by_label[label] for fault, label in LABELS.items()}
RATE = recordings["inner"].rate
RPM = recordings["inner"].rpm


def make_subplots(title, xlabel, ylabel):
    figure, rows = plt.subplots(4, figsize=(9, 6), sharex=True)
    figure.suptitle(f"{title}. Data: {DATA_TITLE}")
    figure.supylabel(ylabel)
    rows[-1].set_xlabel(xlabel)
    for axes, fault in zip(rows, recordings, strict=True):
        axes.set_title(fault, loc="left")
    return zip(rows, recordings.values(), strict=True)


for axes, recording in make_subplots("Waveforms", "Time (ms)", "Acceleration"):
    axes.plot(1000 * np.arange(1200) / RATE, recording.signal[:1200], linewidth=0.6)
plt.show()

# %% [markdown]
# A mechanic hears a fault before any instrument shows it. Turn your volume down, and listen to the
# recordings. They play four times slower than they were recorded, so that you can hear the strikes.
#
# **Predict:** which fault will sound most like a steady drum roll?

# %%
for fault, recording in recordings.items():
    pictures.sound(f"{fault} ({DATA_TITLE})", recording, slower=4)

# %% [markdown]
# ## Exercise 1: fault frequencies
#
# Take $n$ balls of diameter $d$ on a circle of diameter $D$, a fixed outer race, and a shaft that
# turns $f$ times a second. The cage carries the balls round at $f_c = \frac{f}{2}(1 - d/D)$.
#
# - A pit on the **outer** race stands still. Every ball hits it once in each turn of the cage.
# - A pit on the **inner** race turns with the shaft, so it overtakes the cage at $f - f_c$.
# - A **ball** spins at $f_c (D + d) / d$, and its pit strikes both races in each spin.
#
# Return the three rates in Hz.


# %%
def compute_fault_frequencies(ball_count, ball_diameter, pitch_diameter, rpm):
    """A dictionary with the keys "inner", "outer" and "ball"."""
    # BEGIN SOLUTION
    shaft_hz = rpm / 60
    cage_hz = shaft_hz / 2 * (1 - ball_diameter / pitch_diameter)
    spin_hz = cage_hz * (pitch_diameter + ball_diameter) / ball_diameter
    return {
        "inner": ball_count * (shaft_hz - cage_hz),
        "outer": ball_count * cage_hz,
        "ball": 2 * spin_hz,
    }
    # END SOLUTION


# %%
with check(1, compute_fault_frequencies) as your_function:
    for dimensions, rpm in [((9, 0.3126, 1.537), RPM), ((8, 6.75, 29.05), 900)]:
        actual = your_function(*dimensions, rpm)
        for fault, order in vars(fault_orders(*dimensions)).items():
            assert fault in actual, f"The dictionary lacks {fault!r}."
            assert np.isclose(actual[fault], order * rpm / 60, rtol=1e-3), (
                f"At {rpm:g} rpm, {fault} should be {order * rpm / 60:.1f} Hz, "
                f"not {actual[fault]:.1f}."
            )

# %% [markdown]
# ## Exercise 2: the spectrum
#
# A spectrum shows how much of each frequency a signal holds, as a prism does for light.
#
# Use `np.fft.rfft` and `np.fft.rfftfreq`. Scale the result so that a sine of amplitude 3 gives a
# peak of height 3, however long the signal is.


# %%
def compute_spectrum(signal, rate):
    """Frequencies in Hz, and the amplitude at each."""
    # BEGIN SOLUTION
    return np.fft.rfftfreq(len(signal), 1 / rate), 2 * np.abs(np.fft.rfft(signal)) / len(signal)
    # END SOLUTION


# %%
with check(2, compute_spectrum) as your_function:
    for sample_count, rate in [(2000, 1000), (600, 3000)]:
        tone = 3 * np.sin(2 * np.pi * 50 * np.arange(sample_count) / rate)
        frequencies, amplitudes = your_function(tone, rate)
        assert not np.iscomplexobj(amplitudes), "An amplitude is the magnitude of a coefficient."
        peak = frequencies[amplitudes.argmax()]
        assert np.isclose(peak, 50), f"A sine at 50 Hz peaks at {peak:g} Hz."
        assert np.isclose(amplitudes.max(), 3), f"A sine of 3 peaks at {amplitudes.max():g}."

# %% [markdown]
# The faults strike 100 to 170 times a second.
#
# **Predict:** at which frequencies will their spectra be highest?

# %%
BAND = (2000, 4500)  # Hz
for axes, recording in make_subplots("Spectra, with BAND shaded", "Frequency (Hz)", "Amplitude"):
    frequencies, power = dsp.welch(recording.signal, RATE, nperseg=4096, scaling="spectrum")
    axes.plot(frequencies, np.sqrt(2 * power), linewidth=0.6)
    axes.axvspan(*BAND, color="grey", alpha=0.15)
plt.show()

# %% [markdown]
# ## Exercise 3: the envelope
#
# The spectrum shows the pitch of the bell, and we want to know how often it is struck. So keep the
# band that rings, and follow its amplitude:
#
# 1. Design a band-pass filter of order 4 with `dsp.butter(..., fs=rate, output="sos")`.
# 2. Apply it with `dsp.sosfiltfilt`, which adds no delay.
# 3. Take the magnitude of the analytic signal, `dsp.hilbert`.


# %%
def compute_envelope(signal, rate, band):
    """The amplitude within `band` (low and high edge in Hz) at every sample."""
    # BEGIN SOLUTION
    band_pass = dsp.butter(4, band, "bandpass", fs=rate, output="sos")
    return np.abs(dsp.hilbert(dsp.sosfiltfilt(band_pass, signal)))
    # END SOLUTION


# %%
with check(3, compute_envelope) as your_function:
    time = np.arange(RATE) / RATE
    amplitude = 1 + 0.5 * np.cos(2 * np.pi * 100 * time)
    modulated_tone = amplitude * np.sin(2 * np.pi * 3000 * time)
    mains_tone = 5 * np.sin(2 * np.pi * 60 * time)
    interior = slice(1000, -1000)  # a filter needs time to settle
    assert np.allclose(
        your_function(modulated_tone, RATE, BAND)[interior], amplitude[interior], atol=0.02
    ), "The envelope of a modulated tone should be its amplitude, with no delay."
    assert np.allclose(
        your_function(modulated_tone + mains_tone, RATE, BAND)[interior],
        amplitude[interior],
        atol=0.02,
    ), "A 60 Hz tone passes through. Filter before you compute the envelope."
    outer = recordings["outer"].signal
    plt.figure(figsize=(9, 2.5))
    plt.plot(1000 * time[:600], outer[:600], linewidth=0.5, label="signal")
    plt.plot(1000 * time[:600], your_function(outer, RATE, BAND)[:600], label="your envelope")
    plt.gca().set(
        title=f"Outer race. Data: {DATA_TITLE}", xlabel="Time (ms)", ylabel="Acceleration"
    )
    plt.legend(loc="upper left", bbox_to_anchor=(1, 1))
    plt.show()

# %% [markdown]
# The spectrum of the envelope has lines at the rate of the strikes and its multiples. The package
# searches many bands for those lines, and its verdict is above each plot on the right.
#
# **Predict:** will it name all three faults?

# %%
for axes, recording in make_subplots("Envelope spectra", "Frequency (Hz)", "Amplitude"):
    frequencies, amplitudes = envelope_spectrum(recording.signal, RATE, BAND)
    axes.plot(frequencies[frequencies < 400], amplitudes[frequencies < 400], linewidth=0.8)
    for index, (fault, order) in enumerate(vars(BEARINGS["6205"]).items(), start=1):
        axes.axvline(order * RPM / 60, color=f"C{index}", linestyle=":", label=fault, zorder=0)
    axes.set_title(f"verdict: {analyse(recording, RPM, BEARINGS['6205']).verdict}", loc="right")
axes.legend(title="Calculated", loc="lower left", bbox_to_anchor=(1, 0))
plt.show()

# %% [markdown]
# ## Exercise 4: the discrete wavelet transform
#
# MDCNN (lab 2) reads a window together with its one-level DWT. The *approximation* is the window
# through a low-pass filter, and the *detail* is the window through a high-pass filter. Each holds
# half of the band, so each needs only every second sample.
#
# Use `np.convolve` in its default mode, and keep samples 1, 3, 5 and so on.


# %%
def compute_dwt(window, low_pass, high_pass):
    """The approximation and the detail."""
    # BEGIN SOLUTION
    return np.convolve(window, low_pass)[1::2], np.convolve(window, high_pass)[1::2]
    # END SOLUTION


# %%
with check(4, compute_dwt) as your_function:
    window = recordings["inner"].signal[:2048]
    db2 = pywt.Wavelet("db2")
    bands = your_function(window, db2.dec_lo, db2.dec_hi)
    for actual, expected in zip(bands, pywt.dwt(window, db2, mode="zero"), strict=True):
        assert len(actual) == len(expected), f"Expected {len(expected)} values, got {len(actual)}."
        assert np.allclose(actual, expected, atol=1e-5), (
            "The values differ from PyWavelets'. Is the approximation first? Did you start at 1?"
        )

# %%
window = recordings["inner"].signal[:2048]
approximation, detail = pywt.dwt(window, "db2")
parts = {"window": window, "approximation, 0-3 kHz": approximation, "detail, 3-6 kHz": detail}
figure, rows = plt.subplots(3, figsize=(9, 4.5), sharex=True, sharey=True)
for axes, (name, part) in zip(rows, parts.items(), strict=True):
    axes.plot(np.linspace(0, 1000 * len(window) / RATE, len(part)), part, linewidth=0.6)
    axes.set_title(name, loc="left")
rows[-1].set_xlabel("Time (ms)")
figure.suptitle(f"The db2 DWT of an inner-race fault. Data: {DATA_TITLE}")
plt.show()

# %% [markdown]
# ## Exercise 5: the scalogram
#
# A spectrum says which frequencies a signal holds, but not when. A *scalogram* says both, as a
# page of music does. It slides a short wave, the *wavelet*, along the signal, and notes how well
# the two match at each moment. It repeats that with the wavelet stretched to many widths, or
# *scales*. A narrow wavelet matches high frequencies, and a wide one matches low frequencies.
#
# MLKDCE-PBiLSTM (lab 3) reads such an image of 100 samples. Call `pywt.cwt` with the Morlet
# wavelet, `"morl"`, at the given scales. Return the coefficients with time along the first axis,
# rescaled so that the lowest is -1 and the highest is 1.

# %%
# 100 frequencies in even steps, up to half the sample rate.
SCALES = pywt.frequency2scale("morl", np.arange(1, 101) / 200)


def compute_scalogram(window):
    """A (time, frequency) image."""
    # BEGIN SOLUTION
    image = pywt.cwt(window, SCALES, "morl")[0].T
    return 2 * (image - image.min()) / np.ptp(image) - 1
    # END SOLUTION


# %%
# Each window starts 30 samples before a peak, so that it holds a strike if there is any.
windows = np.stack(
    [
        recording.signal[np.abs(recording.signal[30:2000]).argmax() :][:100]
        for recording in recordings.values()
    ]
)
images = scalogram_image(100).predict_on_batch(windows)[..., 0]

# %%
with check(5, compute_scalogram) as your_function:
    actual = your_function(windows[1])
    assert actual.shape == (100, 100), f"Expected the shape (100, 100), got {actual.shape}."
    assert np.allclose([actual.min(), actual.max()], [-1, 1]), "Rescale it to -1 to 1."
    assert np.allclose(actual, images[1], atol=1e-2), "Is time the first axis? Did you use SCALES?"

# %% [markdown]
# **Predict:** where in the image will a strike appear? Look back at the spectra for its height.

# %%
images_by_fault = dict(zip(recordings, images, strict=True))
pictures.scalograms(
    images_by_fault, RATE, f"Red is above zero, and blue is below. Data: {DATA_TITLE}"
)

# %% [markdown]
# ## Questions to discuss
#
# 1. In the inner race's envelope spectrum, the main line has neighbours on each side, 30 or 60 Hz
#    away. Where do they come from?
# 2. Which fault is hardest to see in the envelope spectrum, and why might that be?
# 3. How many strikes of the outer-race fault fit in 2048 samples, and how many in 100? What can a
#    network that sees 100 samples recognise, if not their rate?
# 4. On CWRU, the healthy bearing's envelope spectrum has a tall line too. Why is it no fault? Find
#    its cause in the plain spectrum, and choose a `BAND` that avoids it.
#
# BEGIN SOLUTION
# 1. The pit turns with the shaft, in and out of the load zone, so the strikes swell and fade once
#    a turn. Modulation at 30 Hz gives sidebands at multiples of 30 Hz.
# 2. The ball. It can spin about any axis, so its pit often misses both races.
# 3. About 18, and about one. It can only recognise how this bearing rings in this housing.
# 4. At 120 Hz it matches no fault frequency. Steady tones just above 4 kHz lie that far apart and
#    beat against each other, so end the band below them.
# END SOLUTION
