"""Gives all recordings of a data set the same channels, in the same order."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.recording import Recording


def align_channels(
    recordings: Sequence[Recording], reload: Callable[[int, tuple[str, ...]], Recording]
) -> list[Recording]:
    """Reload each recording whose channels differ from those of the one with the most channels.

    That one is the reference because "all" omits a constant channel. A sensor that is dead in some
    files is then loaded from them too, and the validation of the recordings reports it.

    Args:
        recordings: Recordings that were loaded independently.
        reload: Takes the index of a recording and the expected channels, and loads it again.

    Returns:
        Recordings with equal `channels`. These are empty if single channels have different names.

    Raises:
        InputError: If a recording lacks a channel of the reference.
    """
    if len({recording.channels for recording in recordings}) <= 1:
        return list(recordings)
    reference = max(recordings, key=lambda recording: recording.channel_count)
    if reference.channel_count == 1:
        return [replace(recording, channels=()) for recording in recordings]
    try:
        return [
            recording
            if recording.channels == reference.channels
            else reload(index, reference.channels)
            for index, recording in enumerate(recordings)
        ]
    except InputError as error:
        message = f"{error}. All recordings need the same channels as {reference.name}"
        raise InputError(message) from error
