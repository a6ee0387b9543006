"""Which nodes are pinned, and where on their holders."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from scipy.spatial import KDTree

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.tables import blank
from tarnlight.geometry.placement import Placed
from tarnlight.physics.course import Course
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft.making.net import Indices
from tarnlight.physics.soft.making.pieces import FREE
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
    """`holders` go by node: see `Piece.holders`. `anchors` go by those that have an object."""

    def __init__(self, holders: Indices) -> None:
        self.holders, self.held = holders, np.flatnonzero(holders >= 0)
        self.anchors = np.zeros((len(self.held), 3))
        self.ties = np.full(len(holders), LOOSE, np.int32)
        self.ties[self.held] = np.arange(len(self.held))

    @property
    def numbers(self) -> list[int]:
        return np.unique(self.holders[self.held]).tolist()

    def fasten(self, points: Floats, placed: Sequence[Placed]) -> None:
        """Where the nodes and the objects are now."""
        for number in self.numbers:
            own = self.holders[self.held] == number
            self.anchors[own] = (points[self.held[own]] - placed[number].offset) @ placed[number].rotation

    def rows(self, riders: list[int]) -> np.ndarray:
        rows = blank(Anchor, len(self.held))
        for number in self.numbers:
            rows["rider"][self.holders[self.held] == number] = riders.index(number)
        rows["point"] = self.anchors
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
