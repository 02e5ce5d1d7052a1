"""Recognises copies of the recordings whose hashes a model stores."""

from collections.abc import Callable, Sequence

from mdcnn_tf.diagnosis.metadata import RecordingHashes
from mdcnn_tf.signals.bend_fingerprint import BendFingerprint, BendIndex
from mdcnn_tf.signals.fingerprint import Fingerprint
from mdcnn_tf.signals.fingerprint_index import FingerprintIndex
from mdcnn_tf.signals.recording import Recording

INDEX_CLASSES: dict[type, type] = {Fingerprint: FingerprintIndex, BendFingerprint: BendIndex}


def create_copy_detector(
    hashes: Sequence[RecordingHashes], sample_rate: float
) -> Callable[[Recording], Recording | None]:
    """Return a function that returns a recording's first channel that repeats known samples.

    Args:
        hashes: The known recordings, from `metadata.hash_recordings`.
        sample_rate: Their sample rate in Hz.
    """
    checksums = {checksum for checksum, _ in hashes}
    indexes = [
        index_class(fingerprints, sample_rate)
        for cls, index_class in INDEX_CLASSES.items()
        if (fingerprints := [entry for _, entry in hashes if isinstance(entry, cls)])
    ]

    def find_copied_channel(recording: Recording) -> Recording | None:
        for channel in recording.split_channels():
            if channel.checksum in checksums or any(
                index.find_matches(channel) for index in indexes
            ):
                return channel
        return None

    return find_copied_channel
