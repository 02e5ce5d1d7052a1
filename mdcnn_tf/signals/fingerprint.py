"""Fingerprints, which identify a copy or an excerpt of a recording by the noise that they share.

Two recordings of one machine have the same tones and resonances, but never the same noise. So the
signal is first whitened: only the error of a linear predictor is kept. Each bit of a 32-bit code is
then the sign of a difference of log powers, across both time and frequency. Gain, offset, polarity
and a filter's response cancel in that difference. The signal cannot be rebuilt from its codes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample
from mdcnn_tf.signals.whitening import fit_whitening_filter, whiten

CODE_BITS = 32
FRAME = 80  # samples; a code compares two frames that overlap by half
FIRST_BIN = 2  # AC coupling changes the bins below it
COARSE_RATE = 6000  # Hz; the band below half of it survives most filters and resampling
COARSE_HOP = 80  # samples between stored codes
FINE_HOP = 20
MIN_COARSE_CODES = 24  # in half a second and in all; with fewer, fine codes are stored too
FRAMES_PER_BATCH = 1024  # so that the spectra stay in the processor's cache

_SPECTRA = np.fft.rfft(np.diag(np.sin(np.linspace(0, np.pi, FRAME))))  # with a sine taper
_BINS = _SPECTRA[:, FIRST_BIN : FIRST_BIN + CODE_BITS + 1]
DFT_MATRIX = np.hstack([_BINS.real, _BINS.imag]).astype(np.float32)


class CodeSequence(NamedTuple):
    """The codes of one signal, and the filter that whitened it."""

    codes: np.ndarray  # uint32
    whitening_filter: np.ndarray  # float32


class Fingerprint(NamedTuple):
    """What a model stores of one training recording."""

    coarse: CodeSequence  # of the decimated signal
    fine: CodeSequence  # of the signal itself, if it is short or slowly sampled


EMPTY_SEQUENCE = CodeSequence(np.empty(0, np.uint32), np.empty(0, np.float32))


def compute_fingerprint(recording: Recording) -> Fingerprint:
    """Return the fingerprint by which `FingerprintIndex` can identify copies of `recording`."""
    decimated = decimate(recording)
    coarse = _encode_signal(decimated.signal, COARSE_HOP)
    if min(len(decimated.signal), decimated.rate / 2) >= MIN_COARSE_CODES * COARSE_HOP:
        return Fingerprint(coarse, EMPTY_SEQUENCE)
    return Fingerprint(coarse, _encode_signal(recording.signal, FINE_HOP))


def decimate(recording: Recording) -> Recording:
    """Return the recording at about `COARSE_RATE`, and at no more than half of its own rate."""
    return resample(recording, recording.rate / max(2, round(recording.rate / COARSE_RATE)))


def _encode_signal(signal: np.ndarray, hop: int) -> CodeSequence:
    whitening_filter = fit_whitening_filter(signal)
    return CodeSequence(compute_codes(whiten(signal, whitening_filter), hop), whitening_filter)


def compute_codes(residual: np.ndarray, hop: int) -> np.ndarray:
    """Return the code that starts at every `hop`-th sample of a result of `whiten`."""
    if len(residual) < FRAME:
        return EMPTY_SEQUENCE.codes
    frame_hop = math.gcd(hop, FRAME // 2)
    lag = FRAME // 2 // frame_hop
    # Without padding, the taper would hide much of a short burst.
    frames = sliding_window_view(np.pad(residual, FRAME // 4), FRAME)[::frame_hop]
    codes = []
    for start in range(0, len(frames) - lag, FRAMES_PER_BATCH):
        squares = np.square(frames[start : start + FRAMES_PER_BATCH + lag].copy() @ DFT_MATRIX)
        power = squares[:, : CODE_BITS + 1] + squares[:, CODE_BITS + 1 :]
        earlier = power[:-lag]
        later = power[lag:]
        bits = later[:, :-1] * earlier[:, 1:] > earlier[:, :-1] * later[:, 1:]
        codes.append(np.packbits(bits.ravel(), bitorder="little").view("<u4"))
    return np.concatenate(codes)[:: hop // frame_hop]
