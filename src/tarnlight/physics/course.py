"""The solids within a box, kept true to the scene's objects, for things that fly among them."""

import math

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solid_packer import REACH, SolidPacker, Space
from tarnlight.geometry.solids import CROWD, Move, Pose, Solid, Solids
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.movers import Movers

kernel_module(__name__)

BIN = 6  # cells, at least


@wp.struct
class Obstacles:
    solids: Solids  # in cells
    origin: wp.vec3
    cell: float


class Course:
    """Keeps the `obstacles` within a `box` true to the scene's objects."""

    def __init__(self, machine: Machine, box: NDArray[np.float64], cell: float, most_bins: float = math.inf) -> None:
        self.cell, self._machine, self._most_bins = cell, machine, most_bins
        self._packer = SolidPacker(machine, self._space_for(box))
        self.cover(box)

    def cover(self, box: NDArray[np.float64]) -> None:
        """Another box. Meshes that lie in both are not sampled again."""
        self.box, self.space = box, self._space_for(box)
        self._packer.space = self.space
        self._arranged: object = None
        self._packed: object = None

    def _space_for(self, box: NDArray[np.float64]) -> Space:
        cell, sides = self.cell, (box[1] - box[0]) / self.cell + 2
        bounds = box + np.array([[-cell], [cell]])  # a floor that is flush with the box counts
        size = max(BIN, math.ceil(sides.max() / self._most_bins))
        return Space(bounds[0], cell, bounds, tuple(math.ceil(side / size) for side in sides), (size,) * 3)

    def arrange(self, bodies: Bodies, is_felt: bool) -> None:
        """`obstacles` is another object afterwards if any shape has changed, or a fixed one has moved."""
        editions = [bodies.shapes[n].edition for n in bodies.volumes]
        if self._arranged == (bodies, editions, is_felt):
            return
        placed, movers = bodies.placed if is_felt else [], bodies.numbers if is_felt else []
        self._rows = [row for row, n in enumerate(movers) if not placed[n].is_scattered]
        moving = [placed[movers[row]] for row in self._rows]
        fixed = [n for n, item in enumerate(placed) if n not in bodies.rows and self._packer.intrudes(item)]
        self.numbers = [movers[row] for row in self._rows] + fixed
        """The object that each solid stands for."""
        self._arranged = bodies, editions, is_felt
        packed = [*map(_form_of, moving), *((_form_of(placed[n]), _pose_of(placed[n])) for n in fixed)]
        if packed == self._packed:
            return
        self.obstacles = obstacles = Obstacles()
        self._packed, solids = packed, self._packer.pack([placed[n] for n in self.numbers], len(moving))
        self.moves = Mailbox(self._machine, Move, max(len(moving), 1))
        solids.moves = self.moves.array
        obstacles.solids, obstacles.origin, obstacles.cell = solids, wp.vec3(self.space.origin), self.space.cell
        self.radii = np.array([np.linalg.norm(it.stretch * (np.abs(it.centre) + it.extent)) for it in moving])

    def move(self, before: Movers, now: Movers) -> float:
        """Gives a bound on how far any point of a solid goes."""
        rows, space = self._rows, self.space
        if not rows:
            return 0.0
        poses = self.moves.rows.view(np.float32).reshape(-1, 2, 4, 3)
        for n, movers in enumerate((before, now)):
            poses[:, n, :3] = movers.rotations[rows].mT
            poses[:, n, 3] = (movers.offsets[rows] - space.origin) / space.cell
        turns = np.linalg.norm((now.rotations - before.rotations)[rows], axis=(1, 2))
        return float((np.linalg.norm((now.offsets - before.offsets)[rows], axis=1) + turns * self.radii).max())

    def add_to(self, program: Program) -> None:
        """Once `moves` has been sent."""
        if self._rows:
            program.spread(list_movers, math.prod(self.space.bins), self.obstacles.solids)


def _form_of(item: Placed) -> object:
    is_film = bool(item.model and item.model.is_film)
    return item.kind, item.triangles, item.edition, is_film, [*item.stretch, *item.centre, *item.extent]


def _pose_of(item: Placed) -> object:
    return [*item.rotation.flat, *item.offset]


@wp.func
def _box_of(solid: Solid, pose: Pose) -> tuple[wp.vec3, wp.vec3]:
    turn, middle = pose.to_frame, pose.origin + solid.middle * pose.to_frame
    half = wp.abs(turn[0]) * solid.half[0] + wp.abs(turn[1]) * solid.half[1] + wp.abs(turn[2]) * solid.half[2]
    return middle - half - wp.vec3(REACH), middle + half + wp.vec3(REACH)


@wp.kernel
def list_movers(first: int, solids: Solids) -> None:
    """The outermost bins go on without end."""
    place, count, last = first + wp.tid(), int(0), wp.vec3(solids.bins - wp.vec3i(1))
    at = wp.vec3(coordinates(solids.bins, place))
    for k in range(solids.movers):
        was_lower, was_upper = _box_of(solids.items[k], solids.moves[k].before)
        lower, upper = _box_of(solids.items[k], solids.moves[k].now)
        low = wp.min(wp.min(lower, was_lower) / float(solids.bin_size[0]), last)
        high = wp.max(wp.max(upper, was_upper) / float(solids.bin_size[0]), wp.vec3())
        if wp.max(low - at) < 1.0 and wp.min(high - at) >= 0.0:
            count += 1
            if count <= CROWD:
                solids.visitors[place * (CROWD + 1) + count] = k
    solids.visitors[place * (CROWD + 1)] = count


@wp.func
def to_cells(obstacles: Obstacles, point: wp.vec3) -> wp.vec3:
    return (point - obstacles.origin) / obstacles.cell
