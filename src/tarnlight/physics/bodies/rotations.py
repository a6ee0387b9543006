"""Unit quaternions (w, x, y, z). The functions on arrays make few NumPy calls, as each substep pays for them."""

import math
from collections.abc import Sequence

import numpy as np

from tarnlight.physics.movers import Floats

Quaternion = tuple[float, float, float, float]


def product(a: Sequence[float], b: Sequence[float]) -> Quaternion:
    """The turn `b`, then the turn `a`."""
    (w, x, y, z), (s, i, j, k) = a, b
    return (
        w * s - x * i - y * j - z * k,
        w * i + x * s + y * k - z * j,
        w * j - x * k + y * s + z * i,
        w * k + x * j - y * i + z * s,
    )


_PRODUCTS = np.array([[product(a, b) for b in np.eye(4).tolist()] for a in np.eye(4).tolist()])
# q v q* is a quadratic form in q: [16, 9].
_MATRICES = np.einsum("avm,mbr,b->abrv", _PRODUCTS, _PRODUCTS, [1, -1, -1, -1])[..., 1:, 1:].reshape(16, 9)


def matrices(quaternions: Floats) -> Floats:
    """[n, 3, 3] from [n, 4]."""
    pairs = quaternions[:, :, None] * quaternions[:, None]
    return pairs.reshape(-1, 16).dot(_MATRICES).reshape(-1, 3, 3)


def from_angles(degrees: Sequence[float]) -> Quaternion:
    """Turns about x, then y, then z."""
    x, y, z = (math.radians(angle) / 2 for angle in degrees)
    about_y_and_x = product((math.cos(y), 0, math.sin(y), 0), (math.cos(x), math.sin(x), 0, 0))
    return product((math.cos(z), 0, 0, math.sin(z)), about_y_and_x)


def turned(quaternion: Sequence[float], spin: Sequence[float], seconds: float) -> Quaternion:
    """After turning for `seconds` at `spin`, in radians a second about the world's axes."""
    x, y, z = spin
    rate = math.hypot(x, y, z)
    along = math.sin(rate * seconds / 2) / (rate or 1)
    w, x, y, z = product((math.cos(rate * seconds / 2), along * x, along * y, along * z), quaternion)
    length = math.hypot(w, x, y, z)
    return w / length, x / length, y / length, z / length


def pace(start: Sequence[float], end: Sequence[float], seconds: float) -> list[float]:
    """The constant velocity and spin that lead, the short way round, between two poses: a point, then a quaternion."""
    w, x, y, z = product(end[3:], (start[3], -start[4], -start[5], -start[6]))
    sine = math.hypot(x, y, z)
    rate = math.copysign(2 * math.atan2(sine, abs(w)), w) / (seconds * (sine or 1))
    return [*((end[n] - start[n]) / seconds for n in range(3)), x * rate, y * rate, z * rate]
