"""Signals for the envelope tests. They share no code with the simulator that trains the network."""

import numpy as np
from scipy.signal import lfilter

from mdcnn_tf.signals.bearing import BEARINGS
from mdcnn_tf.signals.recording import Recording

ORDERS = BEARINGS["6205"]
RATE = 16_000
RPM = 1500


def make_recording(signal, rate=RATE, name="pump.wav"):
    return Recording(signal.astype(np.float32), rate, name)


def apply_resonance(signal, relative_frequency):
    """Return the response of one mode, whose frequency is a fraction of the sample rate."""
    return lfilter([1], [1, -2 * 0.9 * np.cos(2 * np.pi * relative_frequency), 0.9**2], signal)


def make_angle(start_rpm=RPM, end_rpm=None, seconds=4, rate=RATE):
    """Return the shaft's angle in turns at each sample, for a speed that changes linearly."""
    return np.cumsum(np.linspace(start_rpm, end_rpm or start_rpm, int(seconds * rate))) / 60 / rate


def make_impacts(angle, order, load_order=0.0, slip=0.01, resonance=0.3):
    """Return the ringing, with power 1, of `order` impacts a turn under a rotating load."""
    rng = np.random.default_rng(0)
    impact_angles = np.cumsum(1 + slip * rng.standard_normal(int(1.2 * order * angle[-1]))) / order
    impact_angles = impact_angles[impact_angles < angle[-1]]
    force = np.zeros_like(angle)
    loads = 1.2 + np.cos(2 * np.pi * load_order * impact_angles)
    force[np.searchsorted(angle, impact_angles)] = loads
    response = apply_resonance(force, resonance)
    return response / response.std()


def make_background(angle, imbalance=0.0, seed=1):
    """Return noise of power 1, a far louder gear, and three harmonics of the shaft."""
    noise = np.random.default_rng(seed).standard_normal(len(angle))
    shaft = sum(np.sin(2 * np.pi * harmonic * angle) / harmonic for harmonic in (1, 2, 3))
    return noise + 20 * np.sin(2 * np.pi * 23 * angle) + imbalance * shaft


def make_faulty_recording(
    *faults, orders=ORDERS, rate=RATE, rpm=RPM, end_rpm=None, seconds=4, imbalance=0.0, **options
):
    angle = make_angle(rpm, end_rpm, seconds, rate)
    load_orders = {"inner": 1, "outer": 0, "ball": orders.cage, "cage": 0}
    impacts = sum(
        make_impacts(angle, getattr(orders, x), load_orders[x], **options) for x in faults
    )
    return make_recording(impacts + make_background(angle, imbalance), rate)


def make_pulses(angle, pulses_per_turn=1, duty_cycle=0.3):
    return 5.0 * (angle * pulses_per_turn % 1 < duty_cycle)
