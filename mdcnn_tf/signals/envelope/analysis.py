"""Analysing one bearing, from one or more channels of any length."""

import logging
import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.bearing import FaultOrders, get_fault_orders
from mdcnn_tf.signals.envelope import speed_check
from mdcnn_tf.signals.envelope.candidates import FAULTS, get_sideband_spacing
from mdcnn_tf.signals.envelope.lite_network import LiteNetwork
from mdcnn_tf.signals.envelope.result import EnvelopeAnalysis, FaultSpectrum
from mdcnn_tf.signals.envelope.segments import ScoredSegment, score_segments
from mdcnn_tf.signals.envelope.spectra import POINTS_PER_ORDER, get_min_bandwidth
from mdcnn_tf.signals.envelope.tachometer import MIN_TURNS, find_turn_times, get_rpm_range
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.screening import require_sound

logger = logging.getLogger(__name__)

MAX_ORDER = 500
MAX_SPEED_CORRECTION = 0.12  # a nominal speed can be this inexact without being a mistake


def analyse(
    recording: Recording | Sequence[Recording],
    rpm: float | None,
    orders: FaultOrders,
    *,
    tach: Recording | None = None,
    pulses_per_turn: int = 1,
) -> EnvelopeAnalysis:
    """Name the damaged parts of a bearing.

    Args:
        recording: One channel, or several that were recorded together.
        rpm: The shaft's speed to within 5%, or None if `tach` is given.
        orders: The bearing's fault orders.
        tach: A tachometer's pulses, starting at the same time as `recording`. The speed may then
            vary, as in a run-up or a coast-down.
        pulses_per_turn: The number of pulses in `tach` for one turn of the shaft.

    Returns:
        The damaged parts, the evidence for each part, and the spectra on which it is based.

    Raises:
        InputError: If an argument is invalid, no channel holds enough valid vibration, or the
            signal contradicts the speed.
    """
    orders = get_fault_orders(orders)
    channels = recording.split_channels() if isinstance(recording, Recording) else list(recording)
    if not channels:
        raise InputError("recording: expected at least one channel of vibration; received none")
    rpm, turn_times = _resolve_speed(channels[0].name, rpm, tach, pulses_per_turn)
    _validate_orders(channels[0].name, orders)
    if error_message := _find_sampling_error(channels, rpm, orders, turn_times):
        raise InputError(error_message)
    channels = _select_valid_channels(channels)
    network = LiteNetwork()

    def analyse_at_speed(speed_rpm: float) -> tuple[EnvelopeAnalysis, list[ScoredSegment]]:
        segments = [
            list(score_segments(network, x, speed_rpm, orders, turn_times)) for x in channels
        ]
        result = _combine_segments(channels, segments, speed_rpm, orders, turn_times)
        return result, [segment for channel_segments in segments for segment in channel_segments]

    result, segments = analyse_at_speed(rpm)
    for ratio, score_gain in speed_check.find_alternatives([x.ratio_scores for x in segments]):
        if _find_sampling_error(channels, ratio * rpm, orders, turn_times):
            continue
        alternative, _ = analyse_at_speed(ratio * rpm)
        if not speed_check.explains_fault_better(alternative, result, score_gain):
            continue
        if tach is None and abs(alternative.rpm / rpm - 1) < MAX_SPEED_CORRECTION:
            return alternative
        origin = "" if tach is None else f" from tach with pulses_per_turn={pulses_per_turn}"
        raise speed_check.SpeedMismatchError(
            f"{alternative.source}: the signal contradicts the speed: its shaft harmonics and "
            f"fault lines suggest {alternative.rpm:.0f} rpm; received {rpm:.0f} rpm{origin}. "
            "Check the speed of the shaft on which the bearing is mounted"
        )
    return result


def _combine_segments(
    channels: list[Recording],
    segments: list[list[ScoredSegment]],
    rpm: float,
    orders: FaultOrders,
    turn_times: np.ndarray | None,
) -> EnvelopeAnalysis:
    # Damage shows in every segment, but it may reach only one sensor.
    channel_evidence = np.array([np.mean([x.evidence for x in row], axis=0) for row in segments])
    evidence = dict(zip(FAULTS, channel_evidence.max(axis=0).tolist(), strict=True))
    # Each channel is another opportunity for a false alarm (Bonferroni's correction).
    threshold = max(row[0].threshold for row in segments) + 10 * math.log10(len(channels))
    ranking = sorted(FAULTS, key=evidence.__getitem__, reverse=True)
    faults = [fault for fault in ranking if evidence[fault] > threshold]

    best_channels = channel_evidence.argmax(axis=0)
    best_segments = [
        segments[channel_index][np.argmax([x.evidence[index] for x in segments[channel_index]])]
        for index, channel_index in enumerate(best_channels)
    ]
    line_speeds = {
        fault: float(best_segments[index].speeds[index])
        for index, fault in enumerate(FAULTS)
        if fault in faults
    }
    measured_speed = best_segments[FAULTS.index(ranking[0])].measured_speed
    speed = (measured_speed or line_speeds.get(ranking[0], 1)) if turn_times is None else 1
    stated_hz = rpm / 60
    return EnvelopeAnalysis(
        faults=faults,
        evidence=evidence,
        threshold=threshold,
        fault_frequencies={
            fault: getattr(orders, fault) * line_speeds.get(fault, speed) * stated_hz
            for fault in FAULTS
        },
        rpm=rpm * speed,
        rpm_range=None if turn_times is None else get_rpm_range(rpm, turn_times),
        spectra={
            fault: FaultSpectrum(
                source=channels[best_channels[index]].name,
                band=segment.bands[index],
                frequencies=np.arange(segment.amplitudes.shape[1]) / POINTS_PER_ORDER * stated_hz,
                amplitudes=segment.amplitudes[index],
                sideband_spacing=get_sideband_spacing(orders, fault) * speed * stated_hz,
            )
            for index, (fault, segment) in enumerate(zip(FAULTS, best_segments, strict=True))
        },
    )


def _resolve_speed(
    name: str, rpm: float | None, tach: Recording | None, pulses_per_turn: int
) -> tuple[float, np.ndarray | None]:
    """Return the mean speed, and the time of each turn if there is a tachometer."""
    if tach is not None:
        if rpm is not None:
            raise InputError(f"{name}: expected either rpm or tach; received both")
        turn_times = find_turn_times(tach, pulses_per_turn)
        return float(60 / np.diff(turn_times).mean()), turn_times
    if pulses_per_turn != 1:
        raise InputError(f"{name}: pulses_per_turn applies only to tach, which was not given")
    if not (isinstance(rpm, Real) and 0 < float(rpm) < math.inf):
        raise InputError(f"{name}: expected a positive number as rpm, or tach; received {rpm!r}")
    return float(rpm), None


def _validate_orders(name: str, orders: FaultOrders) -> None:
    if not (1 <= orders.outer <= orders.inner <= MAX_ORDER and 1 <= orders.ball <= MAX_ORDER):
        raise InputError(
            f"{name}: expected fault orders of at least 1 and at most {MAX_ORDER}, with inner no "
            f"less than outer; received inner {orders.inner:g}, outer {orders.outer:g}, "
            f"ball {orders.ball:g}"
        )


def _find_sampling_error(
    channels: list[Recording], rpm: float, orders: FaultOrders, turn_times: np.ndarray | None
) -> str | None:
    """Return a message if a channel's sample rate or duration is insufficient at this speed."""
    max_rpm = rpm if turn_times is None else get_rpm_range(rpm, turn_times)[1]
    min_rate = 2 * get_min_bandwidth(orders) * max_rpm / 60
    for channel in channels:
        if not min_rate <= channel.rate < math.inf:
            return (
                f"{channel.name}: at {max_rpm:g} rpm these fault orders need a sample rate of at "
                f"least {min_rate:.0f} Hz; received {channel.rate:g} Hz"
                + ("" if turn_times is None else ". Check tach and pulses_per_turn")
            )
        if turn_times is not None and turn_times[-1] > channel.seconds:
            return (
                f"{channel.name}: too short: the tachometer's pulses last {turn_times[-1]:.3g} s; "
                f"received {channel.seconds:.3g} s of vibration"
            )
        seconds = channel.seconds if turn_times is None else np.ptp(turn_times)
        if round(seconds * rpm / 60, 6) < MIN_TURNS:
            return (
                f"{channel.name}: too short: {MIN_TURNS} turns at {rpm:g} rpm take "
                f"{MIN_TURNS * 60 / rpm:.3g} s; received {seconds:.3g} s"
            )
    return None


def _select_valid_channels(channels: list[Recording]) -> list[Recording]:
    """Return the channels that hold vibration. If none does, raise the first one's InputError."""
    valid_channels = []
    errors = []
    for channel in channels:
        try:
            require_sound(channel)
            valid_channels.append(channel)
        except InputError as error:
            errors.append(error)
    if not valid_channels:
        raise errors[0]
    for channel_error in errors:
        logger.warning("skipped %s", channel_error)
    return valid_channels
