"""Validates and deduplicates a user's recordings, and chooses their sample rate and window."""

import logging
from collections.abc import Sequence
from statistics import median

from mdcnn_tf.errors import InputError
from mdcnn_tf.protocols import class_names, find_shortest_segment
from mdcnn_tf.signals import screening
from mdcnn_tf.signals.fingerprint import compute_fingerprint
from mdcnn_tf.signals.fingerprint_index import FingerprintIndex
from mdcnn_tf.signals.recording import Recording
from mdcnn_tf.signals.resampling import resample

MAX_CLASSES = 200
MIN_WINDOW = 64  # samples; one frame of the spectrum that every saved model computes
MIN_LENGTH_RATIO = 0.25  # of its class's median; a shorter recording does not set the window

log = logging.getLogger(__name__)


def validate_recordings(recordings: Sequence[Recording], source: str) -> list[str]:
    """Screen each labelled recording once.

    Args:
        recordings: The labelled recordings.
        source: The name of the data set in error messages.

    Returns:
        The idle classes, such as "switched off": those with only noise or mains interference in
        some channel.

    Raises:
        InputError: If there are too many classes, a recording has a signal defect, or an idle
            recording is not part of an idle class beside other classes.
    """
    classes = class_names(recordings)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{source}: {len(classes)} classes, but the limit is {MAX_CLASSES}")
    idle_classes = set()
    for channel_index in range(recordings[0].channel_count):
        channels = [recording.extract_channel(channel_index) for recording in recordings]
        for label in _validate_channel(channels):
            idle_classes.add(label)
            is_single = recordings[0].channel_count == 1
            location = "" if is_single else f" in channel {channels[0].channels[0]}"
            log.warning(
                f"Class {label!r} holds only hiss or hum{location}, "
                "so that is what it will stand for."
            )
    return [label for label in classes if label in idle_classes]


def _validate_channel(recordings: Sequence[Recording]) -> list[str]:
    """Screen the same channel of each recording, and return the classes in which it is idle."""
    idle_messages = {}
    for recording in recordings:
        if defect := screening.find_signal_defect(recording):
            raise InputError(f"{recording.name}: {defect}")
        idle_messages[recording] = screening.detect_idle_signal(recording)
    active_classes = {recording.label for recording in recordings if not idle_messages[recording]}
    for recording, message in idle_messages.items():
        if message and (recording.label in active_classes or not active_classes):
            raise InputError(f"{recording.name}: {message}")
    return [label for label in class_names(recordings) if label not in active_classes]


def require_channel_count(recording: Recording, expected_count: int) -> None:
    """Raise an InputError unless `recording` has the `expected_count` channels of a model."""
    if recording.channel_count != expected_count:
        noun = "channel" if expected_count == 1 else "channels"
        raise InputError(
            f"{recording.name}: the model takes {expected_count} {noun}, but received "
            f"{recording.channel_count}, in a signal of shape {recording.signal.shape}"
        )


def deduplicate_recordings(recordings: Sequence[Recording]) -> list[Recording]:
    """Resample to the lowest sample rate, and keep only the longest of those that share samples.

    A duplicate, even of one channel, could put the same samples in the training and the test set.

    Args:
        recordings: The labelled recordings.

    Returns:
        The unique recordings, in their original order.

    Raises:
        InputError: If two recordings share samples but have different labels.
    """
    # At a higher rate, the model could identify a class by the frequencies that its files lack.
    rate = min(recording.rate for recording in recordings)
    if any(recording.rate > 1.01 * rate for recording in recordings):
        log.warning(f"The recordings' rates differ, so all are resampled to {rate:g} Hz.")
    resampled = [resample(recording, rate) for recording in recordings]
    channel_count = recordings[0].channel_count
    fingerprints = [
        compute_fingerprint(channel)
        for recording in resampled
        for channel in recording.split_channels()
    ]
    fingerprint_index = FingerprintIndex(fingerprints, rate)
    unique: dict[int, Recording] = {}
    position_by_checksum: dict[str, int] = {}  # in `fingerprints`

    def find_copied_channel(channels: list[Recording]) -> tuple[Recording, Recording] | None:
        """Return one of `channels`, and the channel of a unique recording that it repeats."""
        for channel in channels:
            positions = fingerprint_index.find_matches(channel)
            if channel.checksum in position_by_checksum:
                positions.add(position_by_checksum[channel.checksum])
            for index, channel_index in (divmod(p, channel_count) for p in sorted(positions)):
                if index in unique:
                    return channel, unique[index].extract_channel(channel_index)
        return None

    for index, recording in sorted(enumerate(resampled), key=lambda pair: -len(pair[1].signal)):
        channels = recording.split_channels()
        if not (match := find_copied_channel(channels)):
            unique[index] = recording
            for position, channel in enumerate(channels, index * channel_count):
                position_by_checksum[channel.checksum] = position
            continue
        copy, original = match
        if original.label != copy.label:
            raise InputError(
                f"{copy.name}: holds the same signal as {original.name}, "
                f"but one is labelled {copy.label!r} and the other {original.label!r}"
            )
        log.warning(f"{copy.name}: left out, as it repeats samples of {original.name}")
    return [unique[index] for index in sorted(unique)]


def choose_window_length(
    recordings: Sequence[Recording], requested: int | None, default: int, seed: int
) -> int:
    """Return the window length, in samples, with which to train on the recordings.

    Args:
        recordings: The result of `deduplicate_recordings`.
        requested: The user's window length, which is never changed, or None.
        default: The model's window length. If the recordings are too short for it, the longest
            power of two that fits is returned.
        seed: The seed of the split.

    Raises:
        InputError: If `requested` is below `MIN_WINDOW`, or no window fits a recording.
    """
    if requested:
        if requested < MIN_WINDOW:
            raise InputError(f"--window {requested}: the shortest window is {MIN_WINDOW} samples")
        return requested
    window_length = default
    while True:
        recording, start, stop = find_shortest_segment(recordings, window_length, seed)
        if stop - start >= window_length:
            return window_length
        length = len(recording.signal)
        prefix = f"{recording.name}: too short, with {length} samples at {recording.rate:g} Hz"
        if window_length <= MIN_WINDOW:
            raise InputError(
                f"{prefix}. The shortest window is {MIN_WINDOW} samples, so a class needs three "
                f"recordings of {MIN_WINDOW} samples, or one of {4 * MIN_WINDOW}."
            )
        # One truncated file must not shorten the window, and so weaken the model, for all others.
        median_length = median(
            len(member.signal) for member in recordings if member.label == recording.label
        )
        if length < MIN_LENGTH_RATIO * median_length:
            raise InputError(
                f"{prefix}, where the median of its class is {median_length:.0f}. "
                "Leave it out, or choose a shorter window with --window."
            )
        window_length = 2 ** ((window_length - 1).bit_length() - 1)
