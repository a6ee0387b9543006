"""The thrust of the free bodies' motors."""

import math
from collections.abc import Sequence

import numpy as np

from tarnlight.physics.movers import Floats
from tarnlight.scene import types


class Motors:
    """`rows` are those of the bodies that have a motor."""

    def __init__(self, bodies: Sequence[types.Object], anchors: Floats) -> None:
        motors = {row: item.body.motor for row, item in enumerate(bodies) if item.body and item.body.motor}
        self.rows = list(motors)
        self._arms = [motor.position - anchors[row] for row, motor in motors.items()]
        self._wrenches = list(map(_wrench, motors.values(), self._arms))

    def points(self, poses: Floats, rotations: Floats) -> Floats:
        """[motors, 3]: where they push."""
        points = [poses[row, :3] + rotations[row].dot(arm) for row, arm in zip(self.rows, self._arms, strict=True)]
        return np.array(points).reshape(-1, 3)

    def push(self, forces: Floats, rotations: Floats, bites: Floats) -> None:
        """Adds to the bodies' `forces` [n, 6]."""
        for row, wrench in zip(self.rows, self._wrenches, strict=True):
            forces[row] += wrench.dot(rotations[row].T).ravel() * bites[row]


def _wrench(motor: types.Motor, arm: Floats) -> Floats:
    """Force, then torque about the centre of mass, in the body's axes."""
    scale = motor.thrust * motor.throttle / math.hypot(*motor.direction)
    cos, sin = math.cos(math.radians(motor.steering)), math.sin(math.radians(motor.steering))
    (x, y, z), (a, b, c) = motor.direction, arm.tolist()
    x, z = cos * x + sin * z, cos * z - sin * x
    return scale * np.array([(x, y, z), (b * z - c * y, c * x - a * z, a * y - b * x)])
