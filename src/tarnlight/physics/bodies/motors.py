"""The thrust of the free bodies' motors."""

import math
from collections.abc import Sequence

import numpy as np

from tarnlight.geometry.placement import Placed
from tarnlight.physics.movers import Floats
from tarnlight.scene import types

FEELERS = 5


class Motors:
    """`rows` are those of the bodies that have a motor."""

    def __init__(self, bodies: Sequence[types.Object], shapes: Sequence[Placed], anchors: Floats) -> None:
        motors = {row: item.body.motor for row, item in enumerate(bodies) if item.body and item.body.motor}
        self.rows = list(motors)
        self._wrenches = [_wrench(motor, motor.position - anchors[row]) for row, motor in motors.items()]
        self._feelers = [_feelers(motor, shapes[row]) - anchors[row] for row, motor in motors.items()]

    def feelers(self, centres: Floats, rotations: Floats) -> Floats:
        """[motors * FEELERS, 3]: a motor is as wet as the wettest of its points."""
        pairs = zip(self.rows, self._feelers, strict=True)
        return np.reshape([arms.dot(rotations[row].T) + centres[row] for row, arms in pairs], (-1, 3))

    def push(self, forces: Floats, rotations: Floats, bites: Floats) -> None:
        """Adds to the bodies' `forces` [n, 6]."""
        for row, wrench in zip(self.rows, self._wrenches, strict=True):
            forces[row] += wrench.dot(rotations[row].T).ravel() * bites[row]


def _feelers(motor: types.Motor, shape: Placed) -> Floats:
    """A motor within its body's bounds may lie in the solid, so it also feels for water abreast, ahead and astern."""
    points = np.tile(motor.position, (FEELERS, 1))
    middle, reach = shape.stretch * (shape.centre - shape.pivot), 1.05 * shape.stretch * shape.extent
    if (abs(points[0] - middle) <= reach).all():
        points[1:3, 0], points[3:, 2] = middle[::2, None] + reach[::2, None] * (-1, 1)
    return points


def _wrench(motor: types.Motor, arm: Floats) -> Floats:
    """Force, then torque about the centre of mass, in the body's axes."""
    scale = motor.thrust * motor.throttle / math.hypot(*motor.direction)
    cos, sin = math.cos(math.radians(motor.steering)), math.sin(math.radians(motor.steering))
    (x, y, z), (a, b, c) = motor.direction, arm.tolist()
    x, z = cos * x + sin * z, cos * z - sin * x
    return scale * np.array([(x, y, z), (b * z - c * y, c * x - a * z, a * y - b * x)])
