"""`mdcnn_tf.envelope`: envelope analysis of a user's file or array."""

import numpy as np

from mdcnn_tf.datasets import inputs
from mdcnn_tf.datasets.inputs import Channels, Signal
from mdcnn_tf.errors import InputError
from mdcnn_tf.signals.bearing import FaultOrders, get_fault_orders
from mdcnn_tf.signals.envelope import EnvelopeAnalysis, analyse


def envelope(
    recording: Signal,
    rpm: float | None = None,
    bearing: str | FaultOrders | None = None,
    *,
    rate: float | None = None,
    channel: Channels = None,
    encoding: str | None = None,
    tach: str | int | np.ndarray | None = None,
    pulses_per_turn: int = 1,
) -> EnvelopeAnalysis:
    """Name the damaged parts of a bearing, with no training on this machine.

    Args:
        recording: A file or an array.
        rpm: The shaft's speed to within 5%. Give either this or `tach`.
        bearing: A name such as "6205", or the bearing's `FaultOrders`. It is required.
        rate: The sample rate in Hz, if `recording` does not state it.
        channel: A channel's name or number, a list of them, or "all". With `tach`, the default is
            all other channels.
        encoding: The encoding of a text file.
        tach: The channel of `recording` that holds a tachometer's pulses, or an array of them at
            the same sample rate. The speed may then vary, as in a run-up or a coast-down.
        pulses_per_turn: The number of pulses in `tach` for one turn of the shaft.

    Returns:
        The analysis. Its `faults` lists the damaged parts among "inner", "outer", "ball" and
        "cage", and its `verdict` is the strongest of them or "none".

    Raises:
        InputError: If an argument is invalid, the recording is unreadable, broken or too short, or
            the signal contradicts the speed.
    """
    orders = get_fault_orders(bearing)
    if tach is None:
        channels = inputs.load_channels(recording, rate, channel, encoding)
        return analyse(channels, rpm, orders, pulses_per_turn=pulses_per_turn)

    channels = inputs.load_channels(
        recording, rate, "all" if channel is None else channel, encoding
    )
    if np.ndim(tach):
        tachometer = inputs.load_recording(np.asarray(tach), channels[0].rate, None, "tach")
    else:
        tachometer, *others = inputs.load_channels(recording, rate, str(tach), encoding)
        if others:
            raise InputError(f"tach: expected one channel; {tach!r} selects {len(others) + 1}")
    channels = [x for x in channels if not np.array_equal(x.signal, tachometer.signal)]
    if not channels:
        raise InputError(f"{tachometer.name}: expected a channel of vibration besides tach")
    return analyse(channels, rpm, orders, tach=tachometer, pulses_per_turn=pulses_per_turn)
