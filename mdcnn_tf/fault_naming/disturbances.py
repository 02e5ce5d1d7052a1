"""Other sources of vibration in a simulated machine, which can resemble a damaged bearing.

Each function adds one source to `machine`, at a random level. `supply_phase` is the phase of the
electricity supply at each sample, in cycles.
"""

import numpy as np

from mdcnn_tf.fault_naming.bearing_forces import sample_load_zone
from mdcnn_tf.fault_naming.machine import MachineSimulator
from mdcnn_tf.signals.bearing import FaultOrders


def add_shaft_harmonics(machine: MachineSimulator) -> None:
    """Imbalance and misalignment give low harmonics of the shaft, and looseness gives many."""
    rng = machine.rng
    harmonics = np.arange(1, min(machine.sample_scale(3, 150), 0.8 * machine.nyquist_order))
    amplitudes = rng.lognormal(0, 1.1, len(harmonics)) / harmonics ** rng.uniform(0, 1.5)
    machine.add_wave(machine.make_periodic_wave(amplitudes, machine.angle), rng.uniform(-28, 15))


def add_shaft_modulation(machine: MachineSimulator) -> None:
    """A seal, a coupling or a bent shaft modulates the noise in each turn."""
    _add_modulated_noise(machine, machine.angle, int(machine.rng.integers(1, 13)))


def add_shaft_impacts(machine: MachineSimulator, orders: FaultOrders) -> None:
    """A rubbing or loose part strikes at fixed angles. So do vanes and a coupling's jaws."""
    rng = machine.rng
    period = 2 if machine.sample_bool(0.1) else 1  # a loose part may strike in every other turn
    if machine.sample_bool(0.55):
        phases = rng.random(rng.integers(1, 5))
        max_level_db = 18
    else:
        nearest_count = round(rng.choice([orders.inner, orders.outer, orders.ball]))
        count = nearest_count if machine.sample_bool(0.4) else rng.integers(2, 13)
        phases = (np.arange(count) + rng.normal(0, machine.sample_scale(0.003, 0.1), count)) / count
        max_level_db = 8
    starts = np.arange(-period, machine.turn_count, period) + rng.random()
    angles = (starts[:, None] + phases).ravel()
    amplitudes = np.resize(rng.lognormal(0, machine.sample_scale(0.1, 1), len(phases)), len(angles))
    amplitudes *= rng.lognormal(0, machine.sample_scale(0.05, 0.8), len(angles))
    if machine.sample_bool(0.25):
        amplitudes *= np.exp(machine.sample_smooth_noise(angles, machine.sample_scale(3, 40)))
    angles += rng.normal(0, machine.sample_scale(0.0005, 0.02), len(angles))
    duration = machine.sample_scale(0.01, 0.2) if machine.sample_bool(0.5) else 0
    force = machine.make_impulses(angles, amplitudes, duration)
    machine.add_force(force, rng.uniform(-12, max_level_db))


def add_gears(machine: MachineSimulator) -> None:
    """Meshing teeth give a high tone, with sidebands from both wheels. One tooth may strike."""
    rng = machine.rng
    tooth_count = rng.integers(11, min(70, int(0.7 * machine.nyquist_order)))
    wheel_order = tooth_count / rng.integers(11, 100)  # of the other wheel
    harmonics = np.arange(1, max(min(6, 0.9 * machine.nyquist_order / tooth_count), 2))
    amplitudes = rng.lognormal(0, 1, len(harmonics)) / harmonics
    mesh = machine.make_periodic_wave(amplitudes, tooth_count * machine.angle)
    for order in (1, wheel_order):
        modulation = machine.make_periodic_wave(rng.random(6) ** 3, order * machine.angle)
        mesh *= 1 + machine.sample_scale(0.03, 0.4) * modulation
    machine.add_wave(mesh, rng.uniform(-10, 20))
    if machine.sample_bool(0.4):
        angles = np.arange(rng.random(), machine.turn_count * wheel_order) / wheel_order
        machine.add_force(machine.make_impulses(angles, np.ones(len(angles))), rng.uniform(-12, 8))


def add_supply_interference(machine: MachineSimulator, supply_phase: np.ndarray) -> None:
    """The supply adds its harmonics, and may modulate the noise or induce spikes in the cable."""
    rng = machine.rng
    amplitudes = rng.lognormal(0, 1.2, 24) / np.arange(1, 25)
    machine.add_wave(machine.make_periodic_wave(amplitudes, supply_phase), rng.uniform(-28, 8))
    pulse_phase = rng.choice([1, 2, 2, 2, 6]) * supply_phase
    if machine.sample_bool(0.4):
        _add_modulated_noise(machine, pulse_phase, int(rng.integers(1, 6)))
    elif machine.sample_bool(0.4):  # a rectifier
        spikes = np.diff(np.floor(pulse_phase + rng.random()), prepend=0)
        spikes[0] = 0
        gain = 1 + machine.sample_scale(0.02, 0.5) * machine.sample_noise(machine.sample_count)
        machine.add_force(spikes * gain, rng.uniform(-14, 8))


def add_inverter_tone(machine: MachineSimulator, supply_phase: np.ndarray) -> None:
    """An inverter's switching, like a rotor's slots, gives a high tone with many sidebands."""
    rng = machine.rng
    phase = rng.uniform(0.1, 0.9) * machine.nyquist_order * machine.time
    if machine.sample_bool(0.5):  # spread-spectrum switching
        phase_noise = machine.sample_smooth_noise(machine.time, machine.sample_scale(0.1, 3))
        phase = phase + machine.sample_scale(0.05, 3) * phase_noise
    carrier = np.cos(2 * np.pi * (phase - np.floor(phase)).astype(np.float32))
    amplitudes = rng.random(rng.integers(2, 8)) ** 2
    modulation = machine.make_periodic_wave(amplitudes, rng.choice([1, 2, 2]) * supply_phase)
    machine.add_wave(carrier * (rng.random() + modulation), rng.uniform(-15, 15))


def add_random_impacts(machine: MachineSimulator) -> None:
    """Dirt, cavitation and nearby work give random impacts, some of which rebound."""
    rng = machine.rng
    count = 1 + rng.poisson(machine.sample_scale(0.01, 10) * machine.turn_count)
    angles = rng.uniform(0, machine.turn_count, count)
    if machine.sample_bool(0.35):
        regularity = machine.sample_scale(1, 8)  # 1 gives exponentially distributed intervals
        mean_interval = machine.sample_scale(0.03, 0.5)
        intervals = rng.gamma(regularity, mean_interval / regularity, (count, rng.integers(2, 10)))
        angles = (angles[:, None] + np.cumsum(intervals, axis=1)).ravel()
    amplitudes = rng.lognormal(0, rng.uniform(0.2, 1.2), len(angles))
    if machine.sample_bool(0.25):
        amplitudes *= sample_load_zone(machine, angles)
    machine.add_force(machine.make_impulses(angles, amplitudes), rng.uniform(-12, 12))


def add_flow_noise(machine: MachineSimulator) -> None:
    """Turbulence and a changing load modulate the noise aperiodically."""
    fluctuation = machine.sample_smooth_noise(machine.time, machine.sample_scale(0.2, 50))
    gain = np.exp(machine.rng.uniform(0.1, 0.8) * fluctuation)
    machine.add_force(machine.sample_noise(len(gain)) * gain, machine.rng.uniform(-5, 12))


def add_asynchronous_modulation(machine: MachineSimulator) -> None:
    """A belt, a fan or a nearby machine modulates the noise at a frequency of its own."""
    rng = machine.rng
    phase_noise = machine.sample_smooth_noise(machine.time, machine.sample_scale(3, 30))
    cycles = machine.sample_scale(0.2, 16) * machine.time
    cycles += machine.sample_scale(0.01, 0.5) * phase_noise
    gain: np.ndarray | float = 1
    if machine.sample_bool(0.4):  # intermodulation with the shaft gives sums and differences
        wave = machine.make_periodic_wave(rng.random(3) ** 2, machine.angle)
        gain = np.exp(wave * rng.uniform(0.2, 0.7))
    _add_modulated_noise(machine, cycles, int(rng.integers(1, 4)), gain)


def _add_modulated_noise(
    machine: MachineSimulator,
    cycles: np.ndarray,
    harmonic_count: int,
    gain: np.ndarray | float = 1,
) -> None:
    rng = machine.rng
    harmonics = np.arange(1, harmonic_count + 1)
    amplitudes = rng.lognormal(0, 1, harmonic_count) / harmonics ** rng.random()
    wave = machine.make_periodic_wave(amplitudes, cycles)
    gain = gain * np.exp(np.float32(machine.sample_scale(0.1, 0.8)) * wave)
    machine.add_force(machine.sample_noise(machine.sample_count) * gain, rng.uniform(-8, 12))
