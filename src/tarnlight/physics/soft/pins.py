"""Which nodes are pinned, and where on their holders."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.tables import blank
from tarnlight.geometry.placement import Placed
from tarnlight.physics.course import Course
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft.making.net import Indices, nearest_on
from tarnlight.physics.soft.making.pieces import FREE, Piece
from tarnlight.physics.soft.meeting import Anchor
from tarnlight.physics.soft.nodes import BURIED, LOOSE, Nodes, on_course
from tarnlight.physics.soft.snags import Ground, nearest_at

kernel_module(__name__)

EMBEDDED = 0.3  # spacings


@wp.kernel
def find_depths(first: int, nodes: Nodes, ground: Ground, found: wp.array[wp.vec2]) -> None:
    """The nearest solid, and how many spacings inside it a node is."""
    i = first + wp.tid()
    solid, _normal, distance = nearest_at(ground, on_course(nodes, i))
    found[i] = wp.vec2(float(solid), -distance / nodes.stuffs[nodes.owners[i]].spacing)


class Pins:
    """`holders` go by piece and node: see `Piece.holders`. `anchors` go by the nodes that have an object: a point in
    its frame or, if it is soft, the number of one of its faces and the last two weights on that."""

    def __init__(self, pieces: Sequence[Piece], holders: Sequence[Indices]) -> None:
        self.holders = np.concatenate(holders)
        self.held = np.flatnonzero(self.holders >= 0)
        self.anchors = np.zeros((len(self.held), 3))
        self.ties = np.full(len(self.holders), LOOSE, np.int32)
        self.ties[self.held] = np.arange(len(self.held))
        self._pieces, rows = pieces, {piece.number: k for k, piece in enumerate(pieces)}
        self._starts = np.cumsum([(0, 0), *((len(it.net.points), len(it.net.faces)) for it in pieces)], axis=0)
        owners, numbers = np.searchsorted(self._starts[:, 0], self.held, "right") - 1, self.holders[self.held]
        self._rigid = {int(n): numbers == n for n in np.unique(numbers) if n not in rows}
        self._soft = {rows[n]: numbers == n for n in np.unique(numbers) if n in rows}
        pairs = {(owner, k) for k, own in self._soft.items() for owner in owners[own].tolist()}
        self.mates = np.full(len(self.holders) if pairs else 0, -1, np.int32)
        """See `Nodes`."""
        for own, k in sorted(pairs):
            piece, holder = pieces[own], pieces[k]
            pinned = KDTree(piece.net.points[holders[own] == holder.number])
            is_near = pinned.query(piece.net.points)[0] < piece.net.spacing + 2 * (piece.padding + holder.padding)
            self.mates[self._starts[own, 0] + np.flatnonzero(is_near)] = k
        groups = DisjointSet(range(len(pieces)))
        for pair in pairs:
            groups.merge(*pair)
        own_holders = [set(np.unique(own).tolist()) - {FREE} - rows.keys() for own in holders]
        self.moorings = [set[int]().union(*(own_holders[n] for n in groups.subset(k))) for k in range(len(pieces))]
        """By piece: the rigid holders of it, and of all that pins join it to."""

    @property
    def numbers(self) -> list[int]:
        """Of the rigid holders."""
        return list(self._rigid)

    def ties_of(self, k: int, number: int | None) -> tuple[Indices, Indices]:
        """The nodes of a piece that an object holds, and their rows of `anchors`."""
        own = slice(*self._starts[k : k + 2, 0])
        nodes = np.flatnonzero(self.holders[own] == number).astype(np.int32)
        return nodes, self.ties[own][nodes]

    def fasten(self, points: Floats, placed: Sequence[Placed]) -> None:
        """Where the nodes and the objects are now. A soft object takes each at its nearest point."""
        for number, own in self._rigid.items():
            self.anchors[own] = (points[self.held[own]] - placed[number].offset) @ placed[number].rotation
        for k, own in self._soft.items():
            corners = points[self._starts[k, 0] + self._pieces[k].net.faces]
            faces, weights = nearest_on(corners, points[self.held[own]])
            self.anchors[own] = np.column_stack([faces, weights[:, 1:]])

    def rows(self, riders: list[int]) -> np.ndarray:
        rows = blank(Anchor, len(self.held))
        rows["point"] = self.anchors
        for number, own in self._rigid.items():
            rows["rider"][own] = riders.index(number)
        for k, own in self._soft.items():
            faces, b, c = self.anchors[own].T
            rows["rider"][own], rows["point"][own] = -1, np.column_stack([1 - b - c, b, c])
            rows["face"][own] = np.clip(self._starts[k, 1] + faces, *(self._starts[k : k + 2, 1] - (0, 1)))
        return rows

    def bury(self, machine: Machine, nodes: Nodes, ground: Ground, course: Course) -> None:
        """Marks the nodes that lie in the same solid as a pin of their object, as a rope's do if it is tied to the
        middle of a ball. To push those out, or their neighbours, would fight the pin."""
        found = machine.zeros(len(self.holders), wp.vec2)
        course.add_to(program := Program(machine))
        program.spread(find_depths, len(found), nodes, ground, found)
        program.run()
        solids, depths = found.numpy().T
        homes = nodes.owners.numpy() * np.int64(len(ground.frictions)) + solids.astype(np.int64)
        is_in = np.isin(homes, homes[(self.holders != FREE) & (depths > -EMBEDDED)]) & (depths > EMBEDDED)
        if is_in.any():
            rests, stuffs = nodes.rests.numpy()[:, :3], nodes.stuffs.numpy()[nodes.owners.numpy()]
            keys = np.column_stack([rests / (stuffs["radius"] + stuffs["spacing"])[:, None], 2 * homes])
            is_in = KDTree(keys[is_in]).query(keys, distance_upper_bound=1)[0] < 1
        nodes.ties.assign(np.where(is_in & (self.holders == FREE), BURIED, self.ties).astype(np.int32))
