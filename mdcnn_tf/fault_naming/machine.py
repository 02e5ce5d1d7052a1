"""A simulated machine's shaft, housing and sensor, to which sources of vibration are added.

Time is in turns of the shaft at its mean speed, and frequency is in orders of that speed.
"""

import numpy as np
from scipy import fft

WAVETABLE_LENGTH = 2**14
LEVEL_BAND_COUNT = 8
BLOCKS_PER_BAND = 8


class MachineSimulator:
    """A machine that starts with background noise only. Add sources, then call `record_signal`.

    Args:
        rng: The source of all random numbers.
        sample_count: The length of the recording.
        turn_count: The recording's duration in turns of the shaft.
        is_ideal: Whether there is no drift, no slip and no variation between impacts.
    """

    def __init__(
        self, rng: np.random.Generator, sample_count: int, turn_count: float, is_ideal: bool
    ) -> None:
        self.rng = rng
        self.sample_count = sample_count
        self.turn_count = turn_count
        self.is_ideal = is_ideal
        self.nyquist_order = sample_count / turn_count / 2
        self.time = np.linspace(0, turn_count, sample_count, endpoint=False)
        self.knot_times = np.linspace(0, turn_count, 257)
        speed = self._sample_speed()
        self.knot_angles = np.append(0, np.cumsum(speed / speed.mean())) * turn_count / len(speed)
        self.angle = np.interp(self.time, self.knot_times, self.knot_angles)  # in turns

        frequency = np.linspace(0, 1, sample_count // 2 + 1, dtype=np.float32)
        min_centre = min(max(15 / self.nyquist_order, 0.03), 0.3)
        self.modes = np.array(
            [
                _compute_resonance(
                    frequency, self.sample_scale(min_centre, 1), self.sample_scale(0.01, 0.15)
                )
                for _ in range(5)
            ]
        )
        self.background = (
            np.abs(self.sample_path())
            + self.sample_scale(0.02, 0.5)
            + self.sample_scale(1e-4, 0.02) / (frequency + 0.003)
        )
        self.spectrum = self.sample_noise(2 * len(frequency)).view(np.complex64) * self.background
        self.tones = np.zeros(sample_count, np.float32)
        # Levels are relative to this power in each block of bins, a multiple of the background's.
        self.reference_power = np.ones(LEVEL_BAND_COUNT * BLOCKS_PER_BAND)

    def sample_bool(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.rng.random() < probability

    def sample_scale(self, low: float, high: float) -> float:
        """Return a log-uniform random number from `low` to `high`."""
        return float(low * (high / low) ** self.rng.random())

    def sample_noise(self, count: int) -> np.ndarray:
        """Return `count` samples of white noise with power 1. Uniform noise is the fastest."""
        return (self.rng.random(count, np.float32) - 0.5) * 12**0.5

    def sample_smooth_noise(self, angles: np.ndarray, correlation_turns: float) -> np.ndarray:
        """Return a random process with a variance near 1, at these angles."""
        start = -self.rng.random() * correlation_turns
        knots = np.arange(start, self.turn_count + 2 * correlation_turns, correlation_turns)
        return np.interp(angles, knots, self.rng.standard_normal(len(knots)))

    def sample_path(self) -> np.ndarray:
        """Return a transfer function from a source to the sensor: a mix of the resonances."""
        weights = self.rng.standard_normal(len(self.modes)) ** 3
        return (weights / np.abs(weights).max()).astype(np.complex64) @ self.modes

    def make_periodic_wave(self, amplitudes: np.ndarray, cycles: np.ndarray) -> np.ndarray:
        """Return a wave of power 1 whose harmonics have these amplitudes and random phases.

        `cycles` is the number of periods that have elapsed at each sample.
        """
        phases = np.exp(2j * np.pi * self.rng.random(len(amplitudes)))
        table = fft.irfft(np.append(0, amplitudes * phases).astype(np.complex64), WAVETABLE_LENGTH)
        indices = (cycles * WAVETABLE_LENGTH).astype(int) & (WAVETABLE_LENGTH - 1)
        return (table / table.std())[indices]

    def make_impulses(
        self, angles: np.ndarray, amplitudes: np.ndarray, duration: float = 0
    ) -> np.ndarray:
        """Return the force over time from impacts at `angles`, each lasting `duration` turns."""
        if duration:
            angles = (angles[:, None] + duration * self.rng.random((len(angles), 8))).ravel()
            amplitudes = np.repeat(amplitudes, 8) * self.sample_noise(len(angles))
        in_range = (angles > 0) & (angles < self.turn_count)
        times = np.interp(angles[in_range], self.knot_angles, self.knot_times)
        indices = (times / self.turn_count * (self.sample_count - 1)).astype(int)
        return np.bincount(indices, amplitudes[in_range], self.sample_count).astype(np.float32)

    def add_force(self, force: np.ndarray, level_db: float, path: np.ndarray | None = None) -> None:
        """Add the housing's response to a force.

        Args:
            force: The force at each sample. Further rows reach the sensor by paths of their own.
            level_db: The response's power over `reference_power`, in the band where it is highest.
            path: The transfer function of the first row. By default it is random.
        """
        first, *others = fft.rfft(np.atleast_2d(force).astype(np.float32, copy=False))
        response = first * (self.sample_path() if path is None else path)
        for spectrum in others:
            response += spectrum * self.sample_path()
        ratios = self._measure_block_power(response) / self.reference_power
        max_ratio = ratios.reshape(LEVEL_BAND_COUNT, -1).mean(axis=1).max()
        if max_ratio > 0:
            self.spectrum += response * np.float32(10 ** (level_db / 20) / np.sqrt(max_ratio))

    def update_reference_power(self) -> None:
        """Make later levels relative to all the broadband vibration that has been added."""
        self.reference_power = self._measure_block_power(self.spectrum)

    def add_tones(self, orders: np.ndarray, levels_db: np.ndarray) -> None:
        """Add pure tones at these orders, each `levels_db` above the noise at its order."""
        bins = np.rint(orders * self.turn_count).astype(int) % len(self.spectrum)
        self.spectrum[bins] *= 10 ** (levels_db / 20)

    def add_wave(self, wave: np.ndarray, level_db: float) -> None:
        """Add a wave of power 1, scaled to `level_db` above the background's total power."""
        background_rms = np.sqrt(2 * np.mean(self.background**2))
        self.tones += wave * np.float32(10 ** (level_db / 20) * background_rms)

    def record_signal(self) -> np.ndarray:
        """Return the sum of all the sources, with a recorder's filter, noise and clipping."""
        if self.sample_bool(0.3):  # an anti-aliasing filter
            self.spectrum[int(len(self.spectrum) * self.rng.uniform(0.4, 0.95)) :] *= 0.003
        signal = fft.irfft(self.spectrum, self.sample_count, norm="ortho") + self.tones
        signal += self.sample_noise(self.sample_count) * np.float32(self.sample_scale(0.003, 0.1))
        if self.sample_bool(0.05):
            limit = self.rng.uniform(2.5, 6) * signal.std()
            signal = np.clip(signal, -limit, limit)
        return signal

    def _measure_block_power(self, spectrum: np.ndarray) -> np.ndarray:
        ratios = (np.abs(spectrum[1:]) / self.background[1:]) ** 2 / 2
        block_count = len(self.reference_power)
        blocks = ratios[: len(ratios) // block_count * block_count].reshape(block_count, -1)
        return blocks.mean(axis=1)

    def _sample_speed(self) -> np.ndarray:
        times = self.knot_times[1:]
        if self.is_ideal:
            return np.ones(len(times))
        drift = self.sample_scale(*((0.002, 0.03) if self.sample_bool(0.25) else (1e-4, 0.002)))
        ramp = self.rng.uniform(-1, 1) * np.linspace(-1, 1, len(times))
        fluctuation = self.sample_smooth_noise(times, self.sample_scale(30, 200))
        return 1 + drift * (ramp + self.rng.uniform(0, 0.7) * fluctuation)


def _compute_resonance(frequency: np.ndarray, centre: float, damping: float) -> np.ndarray:
    ratio = frequency / centre
    real = 1 - ratio**2
    imaginary = 2 * damping * ratio
    return (real - 1j * imaginary) * (imaginary / (real**2 + imaginary**2))
