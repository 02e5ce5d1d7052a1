"""Simulated recordings, so that everything runs without a download.

A fault produces an impulse train at its fault frequency, with a small jitter. The impulses are
amplitude-modulated as the fault passes through the load zone, and convolved with the housing's
impulse response. Gaussian noise and harmonics of the shaft frequency are added. A further
sensor receives the same impulses, attenuated and through another impulse response, and has its own
noise.
"""

import zlib
from typing import NamedTuple

import numpy as np

from mdcnn_tf.signals.bearing import BEARINGS, FaultOrders
from mdcnn_tf.signals.recording import Recording

JITTER = 0.01  # the standard deviation of the time between impulses, relative to that time
NOISE_STD = 0.1
RESONANCES_HZ = np.array([1300.0, 2700.0, 3600.0, 4500.0])
DECAY_SECONDS = 0.001
SENSOR_ATTENUATION = 0.6  # of the impulses, from one sensor to the next


class Fault(NamedTuple):
    """The state of a simulated bearing.

    Args:
        location: "normal", "inner", "outer" or "ball".
        severity: The fault's size. 1 is about the smallest that is worth detecting.
        bearing: A name that seeds the impulse response, which is the same at every load.
    """

    location: str
    severity: float
    bearing: str


def simulate(
    fault: Fault,
    orders: FaultOrders,
    rpm: float,
    rate: float,
    seconds: float,
    seed: int = 0,
    sensor_index: int = 0,
) -> np.ndarray:
    """Simulate the vibration of a bearing. The result depends only on the arguments.

    Args:
        fault: The bearing's state.
        orders: The bearing's fault frequencies, as multiples of the shaft frequency.
        rpm: The shaft speed.
        rate: The sample rate in Hz.
        seconds: The duration.
        seed: The seed of the noise, the jitter and the gain.
        sensor_index: 0 for the sensor on the bearing's housing, and more for those further away.

    Returns:
        A one-dimensional float32 array.
    """
    from scipy.signal import oaconvolve

    rng = np.random.default_rng([seed, zlib.crc32(fault.bearing.encode()), round(rpm)])
    times = np.arange(round(seconds * rate)) / rate
    shaft_hz = rpm / 60
    signal = NOISE_STD * rng.standard_normal(len(times))
    if sensor_index:  # a child generator leaves the later draws, and so the impulses, unchanged
        signal = NOISE_STD * rng.spawn(sensor_index)[-1].standard_normal(len(times))
    for harmonic in (1, 2, 3):
        phase = 2 * np.pi * (harmonic * shaft_hz * times + rng.random())
        signal += NOISE_STD / harmonic * np.sin(phase)
    if fault.location != "normal":
        impulses = _sample_impulses(fault.location, orders, shaft_hz, rate, len(times), rng)
        amplitude = 0.9 * fault.severity**0.5 * rpm / 1800 * SENSOR_ATTENUATION**sensor_index
        impulse_response = _make_impulse_response(fault, rate, sensor_index)
        signal += amplitude * oaconvolve(impulses, impulse_response)[: len(times)]
    # The gain is random, so that the signal level alone does not identify the class.
    return (rng.uniform(0.85, 1.15) * signal).astype(np.float32)


def _sample_impulses(
    location: str,
    orders: FaultOrders,
    shaft_hz: float,
    sample_rate: float,
    sample_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    period = 1 / (getattr(orders, location) * shaft_hz)
    impulse_count = int(1.1 * sample_count / sample_rate / period) + 2
    times = np.cumsum(period * rng.normal(1, JITTER, impulse_count))
    # The outer race is stationary. A fault on another part moves in and out of the load zone.
    modulation_hz = {"outer": 0.0, "inner": shaft_hz, "ball": orders.cage * shaft_hz}[location]
    modulation = 0.65 + 0.35 * np.cos(2 * np.pi * modulation_hz * times)
    amplitudes = modulation * rng.lognormal(0, 0.2, impulse_count)
    return np.bincount((times * sample_rate).astype(int), amplitudes, sample_count)[:sample_count]


def _make_impulse_response(fault: Fault, sample_rate: float, sensor_index: int) -> np.ndarray:
    """Return the housing's impulse response. Each bearing and sensor has its own resonances."""
    rng = np.random.default_rng(zlib.crc32(fault.bearing.encode()) + sensor_index)
    times = np.arange(round(8 * DECAY_SECONDS * sample_rate)) / sample_rate
    modes = np.sin(2 * np.pi * np.outer(RESONANCES_HZ * rng.uniform(0.9, 1.1, 4), times))
    weights = rng.uniform(0.1, 1, len(modes)) ** 2
    return weights / np.linalg.norm(weights) @ modes * np.exp(-times / DECAY_SECONDS)


def simulate_recording(
    fault: Fault,
    bearing_type: str,
    label: str,
    condition: str,
    rpm: float,
    sample_rate: int,
    sensor_index: int = 0,
) -> Recording:
    """Return a `Recording` of 120,000 simulated samples. `bearing_type` is a key of `BEARINGS`."""
    seconds = 120_000 / sample_rate
    signal = simulate(fault, BEARINGS[bearing_type], rpm, sample_rate, seconds, 0, sensor_index)
    name = f"simulated {fault.bearing} at {condition}"
    return Recording(signal, sample_rate, name, label, condition, fault.bearing, rpm)
