"""What the pointer takes hold of."""

import numpy as np

from tarnlight.geometry.placement import SPHERE
from tarnlight.handle import Handle
from tarnlight.physics.movers import Floats
from tarnlight.viewer.rig import UP
from tarnlight.world import World

STIFFNESS = 9.0  # radians a second, of a spring that is critically damped
HARDEST = 8.0  # times its distance from the eye, a second squared
Load = tuple[Floats, Floats]  # a force and a torque


def first_along(world: World, numbers: list[int], origin: Floats, direction: Floats) -> tuple[int, float] | None:
    """The nearest of some objects that a ray meets, each taken as its own box or ball, and the distance to it."""
    found = []
    for number in numbers:
        placed = world.simulation.bodies.placed[number]
        o, d = placed.to_local @ (origin - placed.offset) - placed.centre, placed.to_local @ direction + 1e-30
        ends = np.array([-placed.extent - o, placed.extent - o]) / d
        near, far = ends.min(axis=0).max(), ends.max(axis=0).min()
        if far > max(near, 0) and (placed.kind != SPHERE or np.linalg.norm(o - o @ d / (d @ d) * d) < 1):
            found.append((number, max(float(near), 0.0)))
    return min(found, key=lambda pair: pair[1], default=None)


class Grip:
    """Draws a body after the pointer by a spring, so it still meets the water and the walls. Let go, it flies on."""

    def __init__(self, handle: Handle, point: Floats, distance: float) -> None:
        self.handle, self.distance, self._arm = handle, distance, point - handle.centre_of_mass

    def pull(self, origin: Floats, direction: Floats, gravity: float, seconds: float) -> Load:
        body, rate = self.handle, min(STIFFNESS, 0.5 / seconds)
        gap = origin + self.distance * direction - self._arm - body.centre_of_mass
        pull = rate * (rate * gap - 2 * body.velocity)
        pull /= max(float(np.linalg.norm(pull)) / (HARDEST * self.distance + gravity), 1)
        body.spin = body.spin * (1 - rate * seconds / 2)
        return body.mass * (pull + gravity * UP), np.zeros(3)
