"""Bearing geometry, and the frequencies of each fault's impacts."""

import math
from dataclasses import astuple, dataclass
from numbers import Real

from mdcnn_tf.errors import InputError


@dataclass(frozen=True)
class FaultOrders:
    """The number of impacts that each fault produces in one turn of the shaft."""

    inner: float
    outer: float
    ball: float  # twice the spin rate: a damaged ball strikes both races

    @property
    def cage(self) -> float:
        """The cage's speed over the shaft's. `inner + outer` is the ball count."""
        return self.outer / (self.inner + self.outer)


def fault_orders(
    balls: int, ball_diameter: float, pitch_diameter: float, contact_angle: float = 0.0
) -> FaultOrders:
    """Return the fault orders of a bearing with these dimensions and a fixed outer race.

    Args:
        balls: The number of balls or rollers in one row.
        ball_diameter: In any unit.
        pitch_diameter: That of the circle through the centres of the balls, in the same unit.
        contact_angle: In degrees.

    Returns:
        The bearing's fault orders.
    """
    ratio = ball_diameter / pitch_diameter * math.cos(math.radians(contact_angle))
    return FaultOrders(
        inner=balls / 2 * (1 + ratio),
        outer=balls / 2 * (1 - ratio),
        ball=pitch_diameter / ball_diameter * (1 - ratio**2),
    )


# docs/envelope.md says where each geometry comes from.
BEARINGS = {
    "6205": fault_orders(9, 0.3126, 1.537),  # CWRU's drive end
    "6203": FaultOrders(inner=4.9469, outer=3.0530, ball=3.9874),  # CWRU's fan end
    "6203-paderborn": fault_orders(8, 6.75, 29.05),
    "6206": fault_orders(9, 9.525, 46.0),
    "6804": fault_orders(13, 3.5, 25.6),  # FEMTO
    "er-16k": fault_orders(9, 7.94, 38.52),  # Ottawa's variable-speed rig
    "mafaulda": FaultOrders(inner=5.002, outer=2.998, ball=2 * 1.871),
    "mfpt": fault_orders(8, 0.235, 1.245),
    "uer204": fault_orders(8, 7.92, 34.55),  # XJTU-SY
    "za-2115": fault_orders(16, 0.331, 2.815, 15.17),  # IMS
}


def get_fault_orders(bearing: object) -> FaultOrders:
    """Return the fault orders of the bearing that a user specified.

    Args:
        bearing: A key of `BEARINGS` in either case, or the fault orders themselves.

    Returns:
        The bearing's fault orders.

    Raises:
        InputError: If `bearing` is an unknown name or has any other type.
    """
    if isinstance(bearing, str):
        if bearing.lower() not in BEARINGS:
            raise InputError(
                f"{bearing}: not a bearing known by name ({', '.join(BEARINGS)}). "
                "Give its fault orders or dimensions."
            )
        return BEARINGS[bearing.lower()]
    if isinstance(bearing, FaultOrders) and all(isinstance(x, Real) for x in astuple(bearing)):
        return bearing
    raise InputError(
        'bearing: expected a name such as "6205", or three numbers as '
        f"mdcnn_tf.signals.bearing.FaultOrders(inner, outer, ball); received {bearing!r:.80}"
    )
