"""Where soft objects start, and how fast."""

from collections.abc import Sequence

import numpy as np

from tarnlight.geometry.placement import Placed, rotation_matrix
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft.making.pieces import Piece
from tarnlight.physics.soft.making.ropes import interpolated
from tarnlight.scene import types
from tarnlight.scene.soft_checks import supple_of


def posed(piece: Piece, item: types.Object) -> Floats:
    return piece.net.points @ rotation_matrix(item.rotation).T + item.position


def stirred(piece: Piece, points: Floats, velocities: Floats, change: Floats) -> Floats:
    """With that much more velocity and spin."""
    return velocities + change[:3] + np.cross(change[3:], points - np.average(points, 0, piece.masses))


def is_rewound(piece: Piece, earlier: Piece) -> bool:
    """Whether it is the same rope but for its length, its radius or its cell."""
    new, old = piece.item.shape, earlier.item.shape
    return isinstance(new, types.Rope) and isinstance(old, types.Rope) and new.points == old.points


def rewound(piece: Piece, points: Floats, velocities: Floats) -> tuple[Floats, Floats]:
    """A rope's nodes, evenly along those that it had."""
    shares, marks = np.linspace(0, 1, len(points)), np.linspace(0, 1, len(piece.masses))
    return interpolated(marks, shares, points), interpolated(marks, shares, velocities)


class Launcher:
    def __init__(self, scene: types.Scene, placed: Sequence[Placed]) -> None:
        self._scene = scene
        self._slabs = [
            shape
            for item, shape in zip(scene.objects, placed, strict=False)
            if isinstance(item.shape, types.Rectangle | types.Box) and not (supple_of(item) or item.scatter)
        ]
        self._bounds = np.array([slab.bounds for slab in self._slabs]).reshape(-1, 2, 3)

    def launched(self, piece: Piece) -> tuple[Floats, Floats]:
        """Its nodes and their velocities, as the scene has them."""
        item = self._scene.objects[piece.number]
        points = posed(piece, item)
        if item.elastic and not item.elastic.pins:
            is_near = (self._bounds[:, 0] <= points.max(axis=0)) & (self._bounds[:, 1] >= points.min(axis=0))
            for k in np.flatnonzero(is_near.all(axis=1)):
                points = points + _way_out(piece, points, self._slabs[k])
        return points, stirred(piece, points, 0 * points, np.append(item.velocity, np.radians(item.spin)))

    def all_launched(self, pieces: Sequence[Piece]) -> tuple[Floats, Floats]:
        points, velocities = zip(*map(self.launched, pieces), strict=True)
        return np.concatenate(points), np.concatenate(velocities)


def _way_out(piece: Piece, points: Floats, slab: Placed) -> Floats:
    """Of a floor or a wall that cuts a body in two, whose contacts would keep each part on its own side."""
    local, half = (points - slab.offset) @ slab.rotation - slab.stretch * slab.centre, slab.stretch * slab.extent
    axis = int(half.argmin())
    heights, is_over = local[:, axis], np.delete(np.abs(local) - half, axis, axis=1).max(axis=1) <= 0
    corners = heights[piece.net.elements[is_over[piece.net.elements].all(axis=1)]]
    cut = corners[corners.min(axis=1) * corners.max(axis=1) <= 0]
    if is_over.mean() < 0.5 or min(-cut.min(initial=0), cut.max(initial=0)) < piece.radius:
        return np.zeros(3)
    normal = slab.rotation[:, axis]
    side = np.copysign(1, np.average(heights, 0, piece.masses) + 0.01 * piece.size * normal[1])
    return side * normal * (half[axis] + piece.radius - (side * heights[is_over]).min())
