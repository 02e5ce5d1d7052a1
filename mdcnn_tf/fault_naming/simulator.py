"""Random machines, healthy and damaged, as the network's training data."""

import math
from dataclasses import astuple, dataclass

import numpy as np
from scipy import fft

from mdcnn_tf.fault_naming import disturbances
from mdcnn_tf.fault_naming.bearing_forces import FAULT_SIMULATORS, add_healthy_lines
from mdcnn_tf.fault_naming.machine import MachineSimulator
from mdcnn_tf.signals.bearing import FaultOrders, fault_orders
from mdcnn_tf.signals.envelope.spectra import get_min_bandwidth
from mdcnn_tf.signals.recording import Recording

FAULT_PROBABILITIES = {
    (): 0.36,
    ("inner",): 0.125,
    ("outer",): 0.135,
    ("ball",): 0.2,
    ("cage",): 0.04,
    ("inner", "outer"): 0.1,
    ("inner", "ball"): 0.013,
    ("outer", "ball"): 0.013,
    ("inner", "outer", "ball"): 0.014,
}
# Levels are in dB above the other vibration, in the band where that ratio is highest.
MIN_FAULT_DB = {"inner": -3, "outer": -3, "ball": -8, "cage": -3}
MAX_FAULT_DB = 22
MAX_HEALTHY_DB = -4.5
MAX_COMPOUND_DIFFERENCE_DB = 12
WRONG_SPEED_PROBABILITY = 0.08  # of a damaged machine


@dataclass(frozen=True)
class SimulatedMachine:
    """A simulated recording, with the inexact parameters that a user would state for it."""

    recording: Recording  # its rpm is the true speed
    stated_rpm: float
    stated_orders: FaultOrders
    faults: tuple[str, ...]
    has_wrong_speed: bool  # whether `stated_rpm` is far outside its tolerance
    is_ideal: bool  # whether the impacts are strictly periodic


def simulate_machine(rng: np.random.Generator, is_quiet: bool = False) -> SimulatedMachine:
    """Simulate a random machine, which may be healthy or damaged.

    Args:
        rng: The source of all random numbers.
        is_quiet: Whether disturbances are rare, as on a laboratory's test rig.

    Returns:
        The recording, its stated speed and orders, and its label.
    """
    index = rng.choice(len(FAULT_PROBABILITIES), p=list(FAULT_PROBABILITIES.values()))
    faults = list(FAULT_PROBABILITIES)[index]
    stated_orders = _sample_bearing(rng)
    orders = _apply_slip(rng, stated_orders)
    has_wrong_speed = bool(faults) and rng.random() < WRONG_SPEED_PROBABILITY
    speed_ratio = _sample_speed_ratio(rng, has_wrong_speed)
    machine = _create_machine(rng, stated_orders, speed_ratio, is_quiet and rng.random() < 0.3)
    shaft_hz = _add_disturbances(machine, stated_orders, is_quiet)

    if machine.sample_bool(0.85):  # otherwise the disturbances may mask the bearing
        machine.update_reference_power()
    # A wider band holds more noise, so the same impacts have a lower level in it.
    offset_db = -3 * math.log10(machine.nyquist_order / 200)
    if faults:
        _add_faults(machine, orders, faults, offset_db)
    if faults in (("ball",), ("cage",)) and machine.sample_bool(0.5):
        machine.update_reference_power()  # a damaged ball or cage makes the races' lines louder too
    if not machine.is_ideal:
        add_healthy_lines(machine, orders, MAX_HEALTHY_DB + offset_db)

    sample_rate = machine.sample_count / machine.turn_count * shaft_hz
    rpm = 60 * shaft_hz
    recording = Recording(machine.record_signal(), sample_rate, "simulated machine", rpm=rpm)
    return SimulatedMachine(
        recording, rpm * speed_ratio, stated_orders, faults, has_wrong_speed, machine.is_ideal
    )


def _add_faults(
    machine: MachineSimulator, orders: FaultOrders, faults: tuple[str, ...], offset_db: float
) -> None:
    rng = machine.rng
    # The parts of one bearing often reach the sensor through the same resonances.
    shared_path = machine.sample_path() if machine.sample_bool(0.5) else None
    max_level_db = rng.uniform(max(MIN_FAULT_DB[fault] for fault in faults), MAX_FAULT_DB)
    for rank, fault in enumerate(rng.permutation(faults)):
        min_level_db = max(MIN_FAULT_DB[fault], max_level_db - MAX_COMPOUND_DIFFERENCE_DB)
        level_db = rng.uniform(min_level_db, max_level_db) if rank else max_level_db
        force = FAULT_SIMULATORS[fault](machine, orders)
        machine.add_force(force, level_db + offset_db, shared_path)


def _add_disturbances(machine: MachineSimulator, orders: FaultOrders, is_quiet: bool) -> float:
    """Add a motor and a random selection of disturbances. Return the shaft's speed in Hz."""
    rng = machine.rng
    # An induction motor turns slightly slower than its supply divided by its pole pairs.
    supply_order = rng.choice([1, 2, 2, 3]) * (1 + machine.sample_scale(0.002, 0.06))
    is_on_mains = machine.sample_bool(0.3)
    mains_hz = rng.choice([50, 60])
    shaft_hz = mains_hz / supply_order if is_on_mains else machine.sample_scale(6, 65)
    supply_phase = supply_order * (machine.time if is_on_mains else machine.angle)
    mains_phase = mains_hz / shaft_hz * machine.time
    for probability, add_disturbance in (
        (0.85, disturbances.add_shaft_harmonics),
        (0.4, disturbances.add_shaft_modulation),
        (0.35, lambda machine: disturbances.add_shaft_impacts(machine, orders)),
        (0.2, disturbances.add_gears),
        (0.4, lambda machine: disturbances.add_supply_interference(machine, supply_phase)),
        (0.15, lambda machine: disturbances.add_supply_interference(machine, mains_phase)),
        (0.3, lambda machine: disturbances.add_inverter_tone(machine, supply_phase)),
        (0.25, disturbances.add_random_impacts),
        (0.15, disturbances.add_flow_noise),
        (0.25, disturbances.add_asynchronous_modulation),
        (0.08, lambda machine: _add_neighbouring_bearing(machine, orders)),
    ):
        if machine.sample_bool(probability / 5 if is_quiet else probability):
            add_disturbance(machine)
    return shaft_hz


def _add_neighbouring_bearing(machine: MachineSimulator, orders: FaultOrders) -> None:
    """Add a damaged bearing of another size, unless its order is indistinguishable from ours."""
    other_orders = _sample_bearing(machine.rng)
    fault = str(machine.rng.choice(["inner", "outer"]))
    if min(abs(getattr(other_orders, fault) / order - 1) for order in astuple(orders)) > 0.05:
        force = FAULT_SIMULATORS[fault](machine, other_orders)
        machine.add_force(force, machine.rng.uniform(-10, 10))


def _sample_bearing(rng: np.random.Generator) -> FaultOrders:
    if rng.random() < 0.25:  # many small bearings have orders close to 3, 4 and 5
        return fault_orders(8, rng.uniform(0.22, 0.255), 1)
    ball_count = int(rng.integers(7, 12) if rng.random() < 0.78 else rng.integers(12, 23))
    contact_angle = 0 if rng.random() < 0.75 else rng.uniform(10, 40)
    return fault_orders(ball_count, rng.uniform(0.45, 0.8) * math.pi / ball_count, 1, contact_angle)


def _apply_slip(rng: np.random.Generator, orders: FaultOrders) -> FaultOrders:
    """A slow cage lowers the outer order and raises the inner one equally. Balls skid more."""
    deviation = 0.004 if rng.random() < 0.7 else 0.015
    outer = orders.outer * (1 + rng.normal(0, deviation))
    ball = orders.ball * (1 + rng.normal(0, deviation) - rng.exponential(0.01))
    return FaultOrders(orders.inner + orders.outer - outer, outer, ball)


def _sample_speed_ratio(rng: np.random.Generator, is_wrong: bool) -> float:
    """Return the stated speed over the true one: measured, read from a drive, or nominal."""
    error = rng.uniform(-1, 1) * rng.choice([0.005, 0.025, 0.06], p=[0.45, 0.35, 0.2])
    if not is_wrong:
        return 1 + error
    factor = rng.choice([1.5, 2, rng.uniform(1.15, 1.9)], p=[0.55, 0.2, 0.25])
    return (1 + error) * factor ** rng.choice([-1, 1])


def _create_machine(
    rng: np.random.Generator, orders: FaultOrders, speed_ratio: float, is_ideal: bool
) -> MachineSimulator:
    turn_count = 8.5 * (320 / 8.5) ** rng.beta(1.5, 1.3) / speed_ratio
    min_samples_per_turn = max(
        2.2 * get_min_bandwidth(orders) * speed_ratio, 60 if rng.random() < 0.1 else 200
    )
    max_sample_count = 240_000 if rng.random() < 0.1 else 70_000  # long signals are slow to make
    max_factor = max(min(max_sample_count / turn_count, 4000) / min_samples_per_turn, 1)
    samples_per_turn = min_samples_per_turn * max_factor ** rng.random() ** 0.7
    sample_count = fft.next_fast_len(math.ceil(turn_count * samples_per_turn), real=True)
    return MachineSimulator(rng, sample_count, turn_count, is_ideal)
