"""The forces that a simulated bearing produces, whether it is damaged or healthy.

Each `simulate_*_fault` takes a machine and its bearing's fault orders, and returns the force at
each sample. Angles are in turns of the shaft.
"""

import numpy as np

from mdcnn_tf.fault_naming.machine import MachineSimulator
from mdcnn_tf.signals.bearing import FaultOrders


def simulate_inner_fault(machine: MachineSimulator, orders: FaultOrders) -> np.ndarray:
    """Simulate a pit in the inner race, which rotates through the load zone."""
    angles = _sample_race_angles(machine, orders.inner)
    amplitudes = _sample_ball_loads(machine, orders, angles) * sample_load_zone(machine, angles)
    return _make_impacts(machine, angles, amplitudes, orders.inner)


def simulate_outer_fault(machine: MachineSimulator, orders: FaultOrders) -> np.ndarray:
    """Simulate a stationary pit in the outer race. Imbalance or a loose fit rotates the load."""
    angles = _sample_race_angles(machine, orders.outer)
    amplitudes = _sample_ball_loads(machine, orders, angles)
    if not machine.is_ideal and machine.sample_bool(0.45):
        load_order = 2 if machine.sample_bool(0.15) else 1
        amplitudes *= sample_load_zone(machine, angles * load_order, min_extent=0.4)
    return _make_impacts(machine, angles, amplitudes, orders.outer)


def simulate_ball_fault(machine: MachineSimulator, orders: FaultOrders) -> np.ndarray:
    """Simulate a pit in a ball or roller, which strikes the two races alternately.

    The cage carries it through the load zone. A ball's spin axis also precesses, so its pit strikes
    in bursts, while it lies on the rolling track. The result has a row for each race if their
    impacts reach the sensor by different paths.
    """
    rng = machine.rng
    angles = _sample_event_angles(machine, orders.ball, slip=machine.sample_scale(0.001, 0.08))
    amplitudes = sample_load_zone(machine, angles * orders.cage)
    is_inner_race = np.arange(len(angles)) % 2 == 0
    if machine.sample_bool(0.6):
        amplitudes[is_inner_race] *= rng.random()
    if machine.is_ideal:
        return machine.make_impulses(angles, amplitudes)

    if machine.sample_bool(0.35):  # an unloaded ball skids, and re-enters the zone at another phase
        cage_turns = np.maximum(angles * orders.cage + rng.random(), 0).astype(int)
        skids = rng.normal(0, machine.sample_scale(0.03, 0.5), cage_turns.max() + 1)
        angles = angles + np.cumsum(skids)[cage_turns] / orders.ball
    if machine.sample_bool(0.65):  # a roller's axis is fixed, so its pit always strikes
        latitude = machine.sample_smooth_noise(angles, machine.sample_scale(0.7, 25))
        overlap = 1 - ((latitude - rng.uniform(0, 1.5)) / machine.sample_scale(0.25, 1.5)) ** 2
        overlap -= min(np.quantile(overlap, 0.95) - 0.3, 0)  # at least one burst is recorded
        burst_indices = np.cumsum(np.diff(overlap > 0, prepend=False))
        burst_count = burst_indices[-1] + 1
        burst_levels = rng.lognormal(0, rng.uniform(0, 0.9), burst_count)
        amplitudes *= np.maximum(overlap, 0) * burst_levels[burst_indices] + rng.random() ** 3 / 5
        angles = angles + rng.random(burst_count)[burst_indices] / orders.ball

    if machine.sample_bool(0.3):
        force = np.array(
            [
                _make_impacts(machine, angles[mask], amplitudes[mask], orders.ball)
                for mask in (~is_inner_race, is_inner_race)
            ]
        )
    else:
        force = _make_impacts(machine, angles, amplitudes, orders.ball)[None]
    if machine.sample_bool(0.35):  # a rough ball also strikes at random, within the same bursts
        stray_angles = angles + rng.random(len(angles)) / orders.ball
        stray_amplitudes = amplitudes * machine.sample_scale(0.2, 1.5)
        force[0] += _make_impacts(machine, stray_angles, stray_amplitudes, orders.ball)
    if machine.sample_bool(0.15):  # the damaged ball collides with its pocket in the cage
        collisions = simulate_cage_fault(machine, orders)
        force[0] += collisions * (force.std() / (collisions.std() or 1) * rng.uniform(0.3, 1.5))
    return force


def simulate_cage_fault(machine: MachineSimulator, orders: FaultOrders) -> np.ndarray:
    """Simulate a broken cage, which strikes or rubs once or twice in each of its turns."""
    rng = machine.rng
    angles = _sample_event_angles(machine, orders.cage, slip=machine.sample_scale(0.0005, 0.01))
    amplitudes = rng.lognormal(0, machine.sample_scale(0.05, 0.6), len(angles))
    duration = machine.sample_scale(0.02, 0.6) if machine.sample_bool(0.45) else 0
    force = machine.make_impulses(angles, amplitudes, duration)
    if machine.sample_bool(0.25):
        second_angles = angles + rng.random() / orders.cage
        force += machine.make_impulses(second_angles, amplitudes * rng.random())
    return force


FAULT_SIMULATORS = {
    "inner": simulate_inner_fault,
    "outer": simulate_outer_fault,
    "ball": simulate_ball_fault,
    "cage": simulate_cage_fault,
}


def add_healthy_lines(machine: MachineSimulator, orders: FaultOrders, max_level_db: float) -> None:
    """Add the shallow lines of an undamaged bearing, from roughness, waviness and the load.

    Args:
        machine: The machine to add them to.
        orders: The bearing's fault orders.
        max_level_db: The highest level of impacts that are too weak to count as damage.
    """
    rng = machine.rng
    for fault, probability, offset_db in (("outer", 0.4, 0), ("inner", 0.3, 0), ("ball", 0.04, -7)):
        if machine.sample_bool(probability):
            force = FAULT_SIMULATORS[fault](machine, orders)
            machine.add_force(force, max_level_db + offset_db - rng.uniform(0, 7))
    if machine.sample_bool(0.25):  # wavy races give tones at sums of shaft and cage harmonics
        count = round(machine.sample_scale(30, 600))
        cage_terms = rng.integers(0, 6, count) * rng.choice([orders.cage, orders.outer], count)
        shaft_terms = rng.integers(1, int(rng.uniform(0.3, 1) * machine.nyquist_order), count)
        machine.add_tones(shaft_terms + cage_terms, rng.uniform(5, 35, count))
    if machine.sample_bool(0.2):  # balls of unequal size
        _add_rolling_noise(machine, orders.cage, 1, rng.uniform(-12, 2))
    if machine.sample_bool(0.45):
        _add_heavy_load(machine, orders)


def sample_load_zone(
    machine: MachineSimulator, cycles: np.ndarray, min_extent: float = 0.15
) -> np.ndarray:
    """Return Stribeck's load distribution at these positions, given in turns round the bearing.

    The zone's random extent is at least `min_extent`; at 0.5, half of the bearing is loaded.
    """
    extent = machine.sample_scale(min_extent, 4)
    distance = 1 - np.cos(2 * np.pi * (cycles + machine.rng.random()))
    return np.maximum(1 - distance / (2 * extent), 0) ** 1.5 + machine.sample_scale(0.01, 0.2)


def _add_heavy_load(machine: MachineSimulator, orders: FaultOrders) -> None:
    """Modulate the rolling noise smoothly, as each ball passes under the load.

    A fixed load is passed at the outer race's order. Imbalance or a bent shaft makes a load that
    rotates with the inner race: it is passed at that race's order, and adds shaft sidebands.
    """
    rng = machine.rng
    gain: np.ndarray | float = 1
    order = orders.outer
    if machine.sample_bool(0.65):
        wave = machine.make_periodic_wave(np.array([1, rng.random() ** 2]), machine.angle)
        machine.add_wave(wave, rng.uniform(0, 25))
        gain = np.exp(np.float32(rng.uniform(0, 0.45)) * wave)
        order = orders.inner if machine.sample_bool(0.5) else order
    _add_rolling_noise(machine, order, gain, rng.uniform(-6, 8))


def _add_rolling_noise(
    machine: MachineSimulator, order: float, gain: np.ndarray | float, level_db: float
) -> None:
    amplitudes = np.array([1, 0.6, 0.3, 0.15]) * machine.rng.random(4)
    wave = machine.make_periodic_wave(amplitudes, order * machine.angle)
    modulation = 1 + np.float32(machine.rng.uniform(0.06, 0.24)) * wave
    machine.add_force(machine.sample_noise(machine.sample_count) * modulation * gain, level_db)


def _sample_event_angles(machine: MachineSimulator, order: float, slip: float) -> np.ndarray:
    """Return the angles of `order` events a turn, whose intervals vary by the fraction `slip`."""
    rng = machine.rng
    count = int(order * machine.turn_count * 1.05) + 3
    if machine.is_ideal:
        return (np.arange(count) - rng.random()) / order
    intervals = 1 + slip * rng.standard_normal(count)
    jitter = machine.sample_scale(0.001, 0.04) * min(order, 1) * rng.standard_normal(count)
    return (np.cumsum(intervals) + jitter - 1 - rng.random()) / order


def _sample_race_angles(machine: MachineSimulator, order: float) -> np.ndarray:
    # A rotating load can lock an order that is close to an integer onto that integer.
    if abs(round(order) / order - 1) < 0.025 and machine.sample_bool(0.15):
        return _sample_event_angles(machine, round(order), machine.sample_scale(0.0001, 0.003))
    return _sample_event_angles(machine, order, machine.sample_scale(0.0005, 0.02))


def _sample_ball_loads(
    machine: MachineSimulator, orders: FaultOrders, angles: np.ndarray
) -> np.ndarray:
    """Return the load on the ball that passes at each angle. The balls differ slightly in size."""
    if machine.is_ideal:
        return np.ones(len(angles))
    ball_count = round(orders.inner + orders.outer)
    loads = machine.rng.lognormal(0, machine.sample_scale(0.02, 0.4), ball_count)
    loads = np.resize(loads, len(angles))
    if machine.sample_bool(0.25):
        fluctuation = machine.sample_smooth_noise(angles, machine.sample_scale(2, 40))
        loads *= np.exp(machine.rng.uniform(0, 0.8) * fluctuation)
    return loads


def _make_impacts(
    machine: MachineSimulator, angles: np.ndarray, amplitudes: np.ndarray, order: float
) -> np.ndarray:
    if machine.is_ideal:
        return machine.make_impulses(angles, amplitudes)
    amplitudes = amplitudes * machine.rng.lognormal(0, machine.sample_scale(0.05, 0.8), len(angles))
    if machine.sample_bool(0.3):  # a second impact on leaving a wide pit, or a second pit
        angles = np.append(angles, angles + machine.sample_scale(0.03, 0.5) / order)
        amplitudes = np.append(amplitudes, amplitudes * machine.rng.uniform(-1, 1))
    duration = machine.sample_scale(0.03, 0.7) / order if machine.sample_bool(0.35) else 0
    return machine.make_impulses(angles, amplitudes, duration)
