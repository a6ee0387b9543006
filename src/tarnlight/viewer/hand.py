"""What the pointer takes hold of."""

import numpy as np

from tarnlight.geometry.placement import SPHERE
from tarnlight.handle import Handle
from tarnlight.physics.movers import Floats
from tarnlight.scene.errors import InputError
from tarnlight.viewer.rig import UP
from tarnlight.world import World

STIFFNESS = 9.0  # radians a second, of a spring that is critically damped
HARDEST = 8.0  # times its distance from the eye, a second squared
PINCHED = 0.35  # of a soft object's size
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

    @property
    def is_lost(self) -> bool:
        return not self.handle.is_free

    def pull(self, origin: Floats, direction: Floats, gravity: float, seconds: float) -> Load:
        body, rate = self.handle, min(STIFFNESS, 0.5 / seconds)
        gap = origin + self.distance * direction - self._arm - body.centre_of_mass
        pull = rate * (rate * gap - 2 * body.velocity)
        pull /= max(float(np.linalg.norm(pull)) / (HARDEST * self.distance + gravity), 1)
        body.spin = body.spin * (1 - rate * seconds / 2)
        return body.mass * (pull + gravity * UP), np.zeros(3)


class Pinch:
    """Draws the nodes around one of a soft object after the pointer, and the rest hangs from those."""

    def __init__(self, handle: Handle, node: int, point: Floats, distance: float) -> None:
        self.handle, self.distance, self._node = handle, distance, node
        self._rest, self._arm = handle.soft.rest, point - handle.soft.points[node]
        reach = PINCHED * np.ptp(self._rest, axis=0).max()
        self._holds = np.exp(-np.square((self._rest - self._rest[node]) / reach).sum(axis=1, keepdims=True))

    @classmethod
    def along(cls, world: World, origin: Floats, direction: Floats, farthest: float) -> "Pinch | None":
        found = None
        for piece in world.simulation.soft.pieces if world.simulation.soft else ():
            ways = world[piece.number].soft.points - origin
            depths = ways @ direction
            misses = np.linalg.norm(ways - depths[:, None] * direction, axis=1)
            depths[(misses > piece.radius + 0.75 * piece.net.spacing) | (depths <= 0)] = np.inf
            if (depth := float(depths.min())) < farthest:
                found, farthest = (
                    cls(world[piece.number], int(depths.argmin()), origin + depth * direction, depth),
                    depth,
                )
        return found

    @property
    def is_lost(self) -> bool:
        try:
            return self.handle.soft.rest.shape != self._rest.shape
        except InputError:  # it has been removed, or made rigid
            return True

    def pull(self, origin: Floats, direction: Floats, seconds: float) -> None:
        soft = self.handle.soft
        gap = origin + self.distance * direction - self._arm - soft.points[self._node]
        wanted = min(2 * STIFFNESS, 0.5 / seconds, self.distance / (float(np.linalg.norm(gap)) + 1e-9)) * gap
        soft.velocities = self._holds * wanted + (1 - self._holds) * soft.velocities
