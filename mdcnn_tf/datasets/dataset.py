"""The description of a named data set."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from mdcnn_tf.signals.recording import Recording


class Dataset(NamedTuple):
    """An entry of `DATASETS`.

    Args:
        title: The name that tables and figures show.
        rate: The sample rate in Hz.
        conditions: The names of its operating conditions, such as loads or speeds.
        load: Takes conditions and a directory (`None` for the cache), and returns the recordings.
        simulate: Takes conditions, and returns simulated recordings with the same classes.
        excluded_labels: The classes to drop from the recordings.
        download: Fills the cache and returns the directory. Only a data set that is too large to
            download by calling `load` needs it.
        channels: The names of the sensors that "all" selects, with the default first. If there are
            any, `load` and `simulate` must accept some of them as the keyword `channels`.
        extra_channels: Sensors that are selected only by name, because some files lack them.
        healthy_labels: The healthy classes whose names do not show it, as "normal" does.
    """

    title: str
    rate: int
    conditions: Sequence[str]
    load: Callable[..., list[Recording]]
    simulate: Callable[..., list[Recording]] | None = None
    excluded_labels: tuple[str, ...] = ()
    download: Callable[[], Path] | None = None
    channels: tuple[str, ...] = ()
    extra_channels: tuple[str, ...] = ()
    healthy_labels: tuple[str, ...] = ()
