"""The metadata of a saved model, such as its classes. Model files store it under the key `card`."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mdcnn_tf.diagnosis.signatures import Signature
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.bend_fingerprint import BendFingerprint
from mdcnn_tf.signals.fingerprint import CodeSequence, Fingerprint, compute_fingerprint
from mdcnn_tf.signals.recording import Recording

FORMAT_VERSION = 4

# A checksum and a fingerprint. A model first saved in format 1 or 2 keeps its bend fingerprints.
RecordingHashes = tuple[str, Fingerprint | BendFingerprint]


@dataclass(frozen=True)
class ModelMetadata:
    """What a model file stores beside the weights. The field names are its JSON keys.

    Args:
        model: The name of the architecture.
        classes: The class names, in the order of the probabilities.
        rate: The sample rate in Hz.
        window: The number of samples in a window.
        data: A description of the training data.
        trained_on: The hashes of each channel of each training recording.
        signatures: The spectral signature of each class, channel after channel, if it has them.
        ignores_gain: Whether the outputs are invariant to the signal's gain.
        hiss_is_a_class: Whether some class, such as "switched off", is an idle signal.
        channels: The channels' names, in the order of a window's last axis. A single channel may
            have no name.
        format: The version of the file format.
    """

    model: str
    classes: list[str]
    rate: float
    window: int
    data: str
    trained_on: list[RecordingHashes] = field(repr=False)
    signatures: list[Signature] = field(default_factory=list, repr=False)
    ignores_gain: bool = False
    hiss_is_a_class: bool = False
    channels: list[str] = field(default_factory=list)
    format: int = FORMAT_VERSION

    @property
    def healthy_only(self) -> bool:
        """Whether the model is an anomaly detector, trained on a single class."""
        return len(self.classes) == 1

    @property
    def channel_count(self) -> int:
        """The number of channels in a window."""
        return max(1, len(self.channels))

    @property
    def window_shape(self) -> tuple[int, ...]:
        """The shape of one window: (window,), or (window, channels) if there are several."""
        return (self.window, self.channel_count) if self.channel_count > 1 else (self.window,)

    def get_signatures(self, channel_index: int) -> list[Signature]:
        """Return the signature of each class in one channel."""
        start = channel_index * len(self.classes)
        return self.signatures[start : start + len(self.classes)]

    def prefix_channel(self, channel_index: int, message: str) -> str:
        """Return `message`, preceded by the channel's name if the model has several channels."""
        if self.channel_count == 1:
            return message
        return f"channel {self.channels[channel_index]}: {message}"

    def serialize(self) -> dict[str, Any]:
        """Return a JSON-compatible dictionary in the current format."""
        return vars(self) | {
            "trained_on": [
                [checksum, _encode_fingerprint(fingerprint)]
                for checksum, fingerprint in self.trained_on
            ],
            "signatures": [
                signature._asdict()
                | {"spectra": [_encode_array(row, "<f4") for row in signature.spectra]}
                for signature in self.signatures
            ],
            "format": FORMAT_VERSION,
        }


def hash_recordings(recordings: Sequence[Recording]) -> list[RecordingHashes]:
    """Return the checksum and fingerprint of each recording's channels, which identify copies."""
    return [
        (channel.checksum, compute_fingerprint(channel))
        for recording in recordings
        for channel in recording.split_channels()
    ]


def deserialize_metadata(stored: dict[str, Any], path: Path) -> ModelMetadata:
    """Restore the metadata of this or an earlier file format.

    Args:
        stored: The result of `ModelMetadata.serialize`.
        path: The model's file, for error messages.

    Returns:
        The metadata.

    Raises:
        InputError: If the format is newer than `FORMAT_VERSION`.
    """
    if stored["format"] > FORMAT_VERSION:
        raise InputError(
            f"{path}: saved in format {stored['format']} by a newer mdcnn-tf; "
            f"this one reads up to format {FORMAT_VERSION}"
        )
    fields: dict[str, Any] = dict(
        stored, classes=list(stored["classes"]), channels=list(stored.get("channels", []))
    )
    if stored["format"] == 1:
        fields |= {"signatures": [], "ignores_gain": stored["model"] == "robust"}
    fields["trained_on"] = [
        (checksum, _decode_fingerprint(encoded, stored["format"]))
        for checksum, encoded in stored["trained_on"]
    ]
    fields["signatures"] = [
        Signature(**entry)._replace(
            spectra=np.array([_decode_array(row, "<f4") for row in entry["spectra"]])
        )
        for entry in fields["signatures"]
    ]
    return ModelMetadata(**fields)


def _encode_fingerprint(fingerprint: Fingerprint | BendFingerprint) -> str | list[str]:
    if not isinstance(fingerprint, Fingerprint):
        return _encode_array(fingerprint, "<u8")
    return [
        text
        for codes, whitening_filter in fingerprint
        for text in (_encode_array(codes, "<u4"), _encode_array(whitening_filter, "<f4"))
    ]


def _decode_fingerprint(encoded: str | list, format_version: int) -> Fingerprint | BendFingerprint:
    if format_version == 1:  # nested lists of integers
        return np.array(encoded, "<u8").reshape(-1, 2)
    if isinstance(encoded, str):
        return _decode_array(encoded, "<u8").reshape(-1, 2)
    coarse_codes, coarse_filter, fine_codes, fine_filter = encoded
    return Fingerprint(
        CodeSequence(_decode_array(coarse_codes, "<u4"), _decode_array(coarse_filter, "<f4")),
        CodeSequence(_decode_array(fine_codes, "<u4"), _decode_array(fine_filter, "<f4")),
    )


def _encode_array(array: np.ndarray, dtype: str) -> str:
    # Keras is slow to load long lists of numbers.
    return base64.b64encode(np.array(array, dtype).tobytes()).decode()


def _decode_array(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), dtype)
