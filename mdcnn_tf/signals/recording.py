"""The vibration that one or more sensors recorded together, with its metadata."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mdcnn_tf.errors import InputError

RATE_TOLERANCE = 0.001  # rates that are measured from two columns of times differ slightly


@dataclass(frozen=True, eq=False)
class Recording:
    """One or more channels of vibration, sampled at the same instants.

    Args:
        signal: The float32 samples. The shape is (samples,) for one channel, and
            (samples, channels) for several.
        rate: The sample rate in Hz.
        name: Identifies the recording in messages. It is usually the file's path.
        label: The name of its class.
        condition: Its operating condition, such as the load or speed.
        group: Recordings of one group, such as one bearing, are held out together.
        rpm: The shaft speed, if it is known.
        channels: The name of each channel, or "col2" for an unnamed second column. It may be empty
            if there is one channel.
    """

    signal: np.ndarray
    rate: float
    name: str
    label: str = ""
    condition: str = ""
    group: str = ""
    rpm: float | None = None
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.channel_count > 1 and not self.channels:
            names = tuple(f"col{index + 1}" for index in range(self.channel_count))
            object.__setattr__(self, "channels", names)

    @property
    def channel_count(self) -> int:
        """The number of channels."""
        return self.signal.shape[1] if self.signal.ndim > 1 else 1

    @property
    def seconds(self) -> float:
        """The duration."""
        return len(self.signal) / self.rate

    @cached_property
    def checksum(self) -> str:
        """The SHA-256 of the samples. It does not depend on the file's name or format."""
        return hashlib.sha256(np.ascontiguousarray(self.signal, np.float32).data).hexdigest()

    def extract_channel(self, index: int) -> "Recording":
        """Return one channel as a Recording. If there are several, its name includes the channel.

        Args:
            index: The channel's index, counted from 0.
        """
        if self.signal.ndim == 1:
            return self
        return replace(
            self,
            signal=np.ascontiguousarray(self.signal[:, index]),
            name=f"{self.name}, channel {self.channels[index]}",
            channels=(self.channels[index],),
        )

    def split_channels(self) -> list["Recording"]:
        """Return the result of `extract_channel` for each channel."""
        return [self.extract_channel(index) for index in range(self.channel_count)]


def stack_channels(recordings: Sequence[Recording]) -> Recording:
    """Join simultaneous channels into one Recording, which has the first one's metadata.

    Args:
        recordings: Recordings of one named channel each.

    Raises:
        InputError: If they differ in sample rate or length.
    """
    first, *remaining = recordings
    for recording in remaining:
        if not math.isclose(recording.rate, first.rate, rel_tol=RATE_TOLERANCE):
            raise InputError(
                f"the channels must have the same sample rate, but {first.channels[0]} has "
                f"{first.rate:g} Hz and {recording.channels[0]} has {recording.rate:g} Hz"
            )
        if len(recording.signal) != len(first.signal):
            raise InputError(
                f"the channels must have the same length, but {first.channels[0]} has "
                f"{len(first.signal):,} samples and {recording.channels[0]} has "
                f"{len(recording.signal):,}"
            )
    if not remaining:
        return first
    return replace(
        first,
        signal=np.column_stack([recording.signal for recording in recordings]),
        channels=tuple(recording.channels[0] for recording in recordings),
    )
