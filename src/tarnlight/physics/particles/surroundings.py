"""The solids and the water that particles meet."""

import math

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry.bricks import BrickField, field_value
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.sea_field import SeaField, cell_under, height_of, is_bricked, patch_under, wrap
from tarnlight.geometry.solid_packer import REACH, SolidPacker, Space
from tarnlight.geometry.solids import CROWD, Move, Pose, Solid, Solids
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.movers import Movers
from tarnlight.physics.particles.laws import IN_BOTH, IN_WATER
from tarnlight.scene.emitters import Emitter

kernel_module(__name__)

CELLS, MOST_CELLS = 128, 512  # along the side of a cube as large as an emitter's range, and along its longest side
BIN = 6  # cells


@wp.struct
class Obstacles:
    solids: Solids  # in cells
    origin: wp.vec3
    cell: float


@wp.struct
class Waters:
    """Each part is empty where the scene lacks it."""

    field: BrickField
    sea: SeaField


def range_of(emitter: Emitter) -> NDArray[np.float64]:
    """[2, 3]: a box around all that its particles can reach unless a solid throws them. It is rounded outwards, so
    that an emitter can be moved some way before its solids are sampled again."""
    if emitter.bounds:
        return np.array(emitter.bounds, float)
    glide, push = emitter.coasting(1.5 * emitter.lifetime)
    blown = emitter.drag * (math.hypot(*emitter.wind) + 2 * emitter.turbulence) * push
    reach = max((math.hypot(*emitter.velocity) + emitter.spread) * glide + blown, 0.1)
    box = np.array(emitter.position) + np.array([[-reach], [reach]])
    box[0, 1] -= max(emitter.gravity, 0) * push
    box[1, 1] -= min(emitter.gravity, 0) * push
    grain = 2.0 ** math.floor(math.log2(reach / 2))
    return grain * np.array([np.floor(box[0] / grain), np.ceil(box[1] / grain)])


class Course:
    """Keeps the `obstacles` within a `box` true to the scene's objects."""

    def __init__(self, machine: Machine, box: NDArray[np.float64]) -> None:
        sides = box[1] - box[0]
        cell = float(max(sides.prod() ** (1 / 3) / CELLS, sides.max() / MOST_CELLS))
        bounds = box + np.array([[-cell], [cell]])  # a floor that is flush with the box counts
        bins = tuple(math.ceil((side / cell + 2) / BIN) for side in sides)
        self.box, self._machine, self._space = box, machine, Space(bounds[0], cell, bounds, bins, (BIN,) * 3)
        self._packer = SolidPacker(machine, self._space)
        self._arranged: object = None

    def arrange(self, bodies: Bodies, is_felt: bool) -> None:
        """`obstacles` is another object afterwards if any shape has changed, or a fixed one has moved."""
        editions = [bodies.shapes[n].edition for n in bodies.volumes]
        if self._arranged == (bodies, editions, is_felt):
            return
        placed, movers = bodies.placed if is_felt else [], bodies.numbers if is_felt else []
        self._rows = [row for row, n in enumerate(movers) if not placed[n].is_scattered]
        moving = [placed[movers[row]] for row in self._rows]
        fixed = [item for n, item in enumerate(placed) if n not in bodies.rows and self._packer.intrudes(item)]
        self.obstacles = obstacles = Obstacles()
        solids = self._packer.pack(moving + fixed, len(moving))
        self.moves = Mailbox(self._machine, Move, max(len(moving), 1))
        solids.moves = self.moves.array
        obstacles.solids, obstacles.origin, obstacles.cell = solids, wp.vec3(self._space.origin), self._space.cell
        self._radii = np.array([np.linalg.norm(it.stretch * (np.abs(it.centre) + it.extent)) for it in moving])
        self._arranged = bodies, editions, is_felt

    def move(self, before: Movers, now: Movers) -> float:
        """Gives a bound on how far any point of a solid goes."""
        rows, space = self._rows, self._space
        if not rows:
            return 0.0
        poses = self.moves.rows.view(np.float32).reshape(-1, 2, 4, 3)
        for n, movers in enumerate((before, now)):
            poses[:, n, :3] = movers.rotations[rows].mT
            poses[:, n, 3] = (movers.offsets[rows] - space.origin) / space.cell
        turns = np.linalg.norm((now.rotations - before.rotations)[rows], axis=(1, 2))
        return float((np.linalg.norm((now.offsets - before.offsets)[rows], axis=1) + turns * self._radii).max())

    def add_to(self, program: Program) -> None:
        """Once `moves` has been sent."""
        if self._rows:
            program.spread(list_movers, math.prod(self._space.bins), self.obstacles.solids)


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
        low = wp.min(wp.min(lower, was_lower) / float(BIN), last)
        high = wp.max(wp.max(upper, was_upper) / float(BIN), wp.vec3())
        if wp.max(low - at) < 1.0 and wp.min(high - at) >= 0.0:
            count += 1
            if count <= CROWD:
                solids.visitors[place * (CROWD + 1) + count] = k
    solids.visitors[place * (CROWD + 1)] = count


@wp.func
def to_cells(obstacles: Obstacles, point: wp.vec3) -> wp.vec3:
    return (point - obstacles.origin) / obstacles.cell


@wp.func
def _is_wet(waters: Waters, point: wp.vec3) -> bool:
    """By the surface that rays hit."""
    beyond = wp.max(waters.field.lower - point, point - waters.field.upper)
    if beyond[1] > 0.0 or (wp.max(beyond) > 0.0 and not waters.sea.is_open):
        return False
    p = (point - waters.field.origin) / waters.field.spacing
    if waters.sea.heights.shape[0] == 0:
        return field_value(waters.field, p) < 0.0
    if is_bricked(waters.sea, wrap(waters.sea, cell_under(p))):
        return field_value(waters.field, p) < 0.0
    return p[1] < height_of(waters.sea, patch_under(waters.sea, p))


@wp.func
def can_live(waters: Waters, within: int, point: wp.vec3) -> bool:
    """A scene with no liquid may stand for either side of a surface."""
    if within == IN_BOTH or waters.field.table.shape[0] == 0:
        return True
    return _is_wet(waters, point) == (within == IN_WATER)
