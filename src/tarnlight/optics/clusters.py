"""The leaves of the tree over many nearby lights. A wide glowing mesh is cut into several, by its own tree."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.optics.light_tree import make_tree, tree_order

MOST_CUTS = 256

Array = NDArray[Any]


@dataclass(frozen=True)
class Shining:
    """A nearby light: its `tree` has `count` leaves, and `axes` map that about `position`."""

    position: Array
    axes: Array
    radius: float
    strength: float
    tree: Array | None = None
    count: int = 1


class Clusters:
    """`members` [n, 2] are the number of a light and a node of its tree, in the order of the leaves."""

    def __init__(self, lights: Sequence[Shining]) -> None:
        members = np.array(_cut(lights))
        # A node's two rows, in its light's frame.
        rows = [_rows(lights[number], node) for number, node in members]
        self._nodes, self.members = np.array(rows), members
        self.positions, self.axes = np.array([it.position for it in lights]), np.array([it.axes for it in lights])
        self._strengths = np.array([it.strength for it in lights])
        order = tree_order(self._centres())
        self._nodes, self.members = self._nodes[order], members[order]

    def tree(self) -> NDArray[np.float32]:
        """For the lights' `positions` and `axes` as they are now."""
        axes = self.axes[self.members[:, 0]]
        scales = np.cbrt(np.abs(np.linalg.det(axes)))
        normals = np.linalg.solve(axes.mT, self._nodes[:, 4:7, None])[..., 0]
        normals *= (np.linalg.norm(self._nodes[:, 4:7], axis=1) / (np.linalg.norm(normals, axis=1) + 1e-30))[:, None]
        powers = self._strengths[self.members[:, 0]] * self._nodes[:, 7]
        return make_tree(self._centres(), self._nodes[:, 3] * scales, normals, powers)

    def _centres(self) -> Array:
        owners = self.members[:, 0]
        return self.positions[owners] + np.matvec(self.axes[owners], self._nodes[:, :3])


def _rows(light: Shining, node: int) -> Array:
    if light.tree is None:
        return np.array([0, 0, 0, light.radius / np.cbrt(abs(np.linalg.det(light.axes))), 0, 0, 0, 1])
    return light.tree[2 * node : 2 * node + 2].ravel()


def _cut(lights: Sequence[Shining]) -> list[tuple[int, int]]:
    """The widest go first, with some regard to their strength."""
    scales = [float(np.cbrt(abs(np.linalg.det(light.axes)))) for light in lights]

    def entry(number: int, node: int) -> tuple[float, int, int]:
        light = lights[number]
        if light.tree is None or 2 << (node.bit_length() - 1) > light.count:
            return 0.0, number, node
        rows = _rows(light, node)
        return -float(rows[3] * scales[number] * (light.strength * rows[7]) ** 0.25), number, node

    heap = sorted(entry(number, 1) for number in range(len(lights)))
    for _ in range(MOST_CUTS):
        if heap[0][0] == 0:
            break
        _, number, node = heapq.heappop(heap)
        for child in 2 * node, 2 * node + 1:
            heapq.heappush(heap, entry(number, child))
    return [(number, node) for _, number, node in heap]
