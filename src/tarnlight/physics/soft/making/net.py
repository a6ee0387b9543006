"""A soft object's nodes and elements at rest, in its own axes and in metres from its position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import Floats, face_areas, unit
from tarnlight.physics.soft.nodes import CLOTH, ROPE, SOLID
from tarnlight.scene.errors import InputError

Indices = NDArray[np.int32]
MOST_NODES = 1 << 22
OUTWARD = np.array([(1, 2, 3), (0, 3, 2), (0, 1, 3), (0, 2, 1)])  # the faces of a tetrahedron


@dataclass(frozen=True, eq=False)
class Net:
    points: Floats  # [n, 3]
    elements: Indices  # segments, triangles or tetrahedra

    @property
    def kind(self) -> int:
        return int(self.elements.shape[1])

    @cached_property
    def sizes(self) -> Floats:
        """Each element's length, area or volume."""
        return sizes_of(self.points, self.elements)

    @cached_property
    def shares(self) -> Floats:
        """The same by node."""
        return self.gathered(self.elements, self.sizes)

    @cached_property
    def spacing(self) -> float:
        """Of a square or cubic lattice with elements of its mean size."""
        return float(self.sizes.mean() * {ROPE: 1, CLOTH: 2, SOLID: 6}[self.kind]) ** (1 / (self.kind - 1))

    @cached_property
    def faces(self) -> Indices:
        """What other things touch: [m, 3]. A segment repeats its second node."""
        if self.kind == SOLID:
            return outer_faces(self.elements)
        return self.elements[:, (0, 1, self.kind - 1)]

    @cached_property
    def edges(self) -> Indices:
        """[k, 2]: of a rope or a cloth."""
        if self.kind != CLOTH:
            return self.elements[: len(self.elements) * (self.kind == ROPE), :2]
        ends = np.sort(self.elements[:, [(0, 1), (1, 2), (2, 0)]].reshape(-1, 2), axis=1).astype(np.int64)
        return np.column_stack(np.divmod(np.unique(ends @ (len(self.points), 1)), len(self.points))).astype(np.int32)

    @cached_property
    def areas(self) -> Floats:
        """Of the faces, by node."""
        return self.gathered(self.faces, sizes_of(self.points, self.faces))

    @cached_property
    def rings(self) -> Indices:
        """[n, 4]: two pairs of a node's neighbours, or of itself. The lines between them span its tangent plane, or
        the first is a rope's tangent."""
        own = np.arange(len(self.points), dtype=np.int32)
        if self.kind == ROPE:
            return np.column_stack([np.maximum(own - 1, 0), np.minimum(own + 1, own[-1]), own, own])
        areas, normals = face_areas(self.points, self.faces), np.zeros(self.points.shape)
        for corner in self.faces.T:
            normals[corner] = 1e-3 * areas  # in case its faces cancel
        normals += np.column_stack([3 * self.gathered(self.faces, column) for column in areas.T])
        across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
        starts = np.concatenate([own, self.faces.repeat(2, axis=1).ravel()])
        ends = np.concatenate([own, self.faces[:, (1, 2, 0, 2, 0, 1)].ravel()])
        ways, rings = self.points[ends] - self.points[starts], np.tile(own, (4, 1))
        for row, axis in enumerate((across, np.cross(unit(normals), across))):
            along = np.vecdot(ways, axis[starts])
            scores = along * np.abs(along) / (np.linalg.norm(ways, axis=1) + 1e-30)
            for end, sign in enumerate((-1, 1)):
                best = np.zeros(len(own))
                np.maximum.at(best, starts, sign * scores)
                is_best = (sign * scores == best[starts]) & (sign * scores > 0)
                rings[2 * row + end, starts[is_best]] = ends[is_best]
        return rings.T

    def gathered(self, elements: Indices, values: Floats) -> Floats:
        """Shares each element's value among its nodes."""
        corners = elements.shape[1]
        return np.bincount(elements.ravel(), values.repeat(corners) / corners, len(self.points)).astype(float)


def sizes_of(points: Floats, elements: Indices) -> Floats:
    """A tetrahedron that is inside out has a negative volume."""
    edges = points[elements[:, 1:]] - points[elements[:, :1]]
    if elements.shape[1] == ROPE:
        return np.linalg.norm(edges[:, 0], axis=1)
    normals = np.cross(edges[:, 0], edges[:, 1])
    return np.linalg.norm(normals, axis=1) / 2 if elements.shape[1] == CLOTH else np.vecdot(normals, edges[:, 2]) / 6


def outer_faces(tetrahedra: Indices) -> Indices:
    faces = tetrahedra[:, OUTWARD].reshape(-1, 3)
    keys = np.sort(faces, axis=1)
    order = np.lexsort(keys.T)
    is_pair = (keys[order[1:]] == keys[order[:-1]]).all(axis=1)
    return faces[np.sort(order[~(np.append(is_pair, False) | np.append(False, is_pair))])]


def trimmed(points: Floats, elements: Indices) -> Net:
    """Without the nodes that no element has, and in the precision that a checkpoint and the device keep."""
    used, renumbered = np.unique(elements, return_inverse=True)
    return Net(points[used].astype(np.float32).astype(float), renumbered.reshape(elements.shape).astype(np.int32))


def require_few(nodes: float) -> None:
    if nodes > MOST_NODES:
        raise InputError(f"cell: gives about {nodes:,.0f} nodes, and {MOST_NODES:,} is the most; use a larger cell")
