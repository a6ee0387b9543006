"""The water inside a container. It is counted from the particles and the grid's holdings, so the books balance."""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers, my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.solids import Solids, normal_of, pose_of, sample_solid, to_frame
from tarnlight.physics.liquid.band.stores import Stores
from tarnlight.physics.liquid.grid import PAD, Grid
from tarnlight.physics.liquid.particles import GRAINS, Bins, first_in
from tarnlight.physics.liquid.solids.boundary import FAR, HERE, SITE_VOLUME, Boundary, corner_of, open_site, step_to
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

VOXEL = 0.5  # cells, or less
CLEAR = 0.45  # a point this far from a wall is on the same side of it as the middle of its voxel
WATER, DEPTH, LAYERS = 0, 1, 2  # rows of the tally: grains, the depth of the lowest point, then room by layer of sites


@wp.struct
class Hollow:
    """Voxels that tile the box of a solid, in its own frame."""

    solid: int
    corner: wp.vec3
    voxel: wp.vec3
    size: wp.vec3i
    inside: wp.array[wp.uint8]


@wp.func
def _is_blocked(solids: Solids, hollow: Hollow, start: wp.vec3, way: wp.vec3) -> bool:
    pose, point = pose_of(solids, hollow.solid), wp.vec3(start)
    while wp.min(wp.min(point, wp.cw_mul(hollow.voxel, wp.vec3(hollow.size)) - point)) > 0.0:
        distance = sample_solid(solids, hollow.solid, pose.origin + (hollow.corner + point) * pose.to_frame, 0.0, FAR)
        if distance[3] < 0.0:
            return True
        point += way * (distance[3] + 0.1)
    return False


@wp.kernel
def find_hollow(first: int, solids: Solids, hollow: Hollow) -> None:
    """A point is inside if the solid, held some way up, hides all that is level with the point or below it."""
    i = first + wp.tid()
    point = wp.cw_mul(wp.vec3(coordinates(hollow.size, i)) + wp.vec3(0.5), hollow.voxel)
    ups = int(((1 << 27) - 1) ^ (1 << HERE))
    for n in range(27):
        if ups != 0 and n != HERE and not _is_blocked(solids, hollow, point, wp.normalize(wp.vec3(step_to(n)))):
            for up in range(27):
                if wp.dot(step_to(up), step_to(n)) <= 0:
                    ups &= ~(1 << up)
    hollow.inside[i] = wp.uint8(ups != 0)


@wp.func
def is_inside(solids: Solids, hollow: Hollow, point: wp.vec3) -> bool:
    pose, clear = pose_of(solids, hollow.solid), wp.vec3(point)
    at = wp.cw_div(to_frame(pose, point) - hollow.corner, hollow.voxel)
    if wp.min(wp.min(at, wp.vec3(hollow.size) - at)) < 0.0:
        return False
    for _ in range(3):
        sample = sample_solid(solids, hollow.solid, clear, 0.0, CLEAR)
        if sample[3] > 0.95 * CLEAR:
            break
        clear += normal_of(sample) * (CLEAR - sample[3])
    at = wp.cw_div(to_frame(pose, clear) - hollow.corner, hollow.voxel)
    if wp.min(wp.min(at, wp.vec3(hollow.size) - at)) <= 0.0:
        return False
    return int(hollow.inside[(int(at[0]) * hollow.size[1] + int(at[1])) * hollow.size[2] + int(at[2])]) != 0


@wp.func
def _add_room(grid: Grid, boundary: Boundary, hollow: Hollow, at: wp.vec3i, tally: wp.array[wp.int64]) -> float:
    """Gives the share of a cell's open volume that is inside."""
    shares = wp.vec2()
    for n in range(8):
        site = 2 * at + corner_of(n)
        stand = open_site(grid, boundary, site)
        shares[1] += stand[3]
        if stand[3] > 0.0 and is_inside(boundary.solids, hollow, normal_of(stand)):
            shares[0] += stand[3]
            wp.atomic_add(tally, LAYERS + site[1], wp.int64(stand[3] * (SITE_VOLUME * GRAINS)))
            foot = wp.max(2.0 * stand[1] - 0.5 * float(site[1] + 1), 0.5 * float(site[1]))
            depth = wp.int64((float(grid.size[1]) - foot) * GRAINS)
            if depth > tally[DEPTH]:
                wp.atomic_max(tally, DEPTH, depth)
    return shares[0] / wp.max(shares[1], 1.0e-6)


@wp.kernel
def tally_contents(
    grid: Grid,
    boundary: Boundary,
    stores: Stores,
    bins: Bins,
    hollow: Hollow,
    box: wp.array[wp.vec3i],
    workers: int,
    tally: wp.array[wp.int64],
) -> None:
    """Over a box of cells, given as its corner and its size."""
    start, end, step = my_part(box[1][0] * box[1][1] * box[1][2], wp.tid(), workers)
    for n in range(start, end, step):
        at = box[0] + coordinates(box[1], n)
        cell = wp.dot(at, grid.stride)
        share, grains = _add_room(grid, boundary, hollow, at, tally), wp.int64(0)
        if stores.cells.shape[0] > 0:
            grains = wp.int64(share * stores.cells[cell].volume * GRAINS)
        for p in range(first_in(bins, cell), first_in(bins, cell + 1)):
            if is_inside(boundary.solids, hollow, bins.particles[p].position):
                grains += wp.int64(bins.particles[p].volume * GRAINS)
        if grains != wp.int64(0):
            wp.atomic_add(tally, WATER, grains)


def make_hollow(water: Water, solid: int, placed: Placed) -> Hollow:
    """Of a mesh that is solid number `solid`, for `is_inside`."""
    machine, cell, packed = water.machine, water.layout.cell, water.boundary.solids.items.numpy()[solid]
    middle, half = placed.centre * placed.stretch / cell, placed.extent * placed.stretch / cell
    lower = np.maximum(middle - half, packed["middle"] - packed["half"])
    sides = np.maximum(np.minimum(middle + half, packed["middle"] + packed["half"]) - lower, 1e-3)
    size = np.ceil(sides / VOXEL).astype(int)
    hollow = Hollow()
    hollow.solid, hollow.corner = solid, wp.vec3(lower)
    hollow.voxel, hollow.size = wp.vec3(sides / size), wp.vec3i(*size)
    hollow.inside = machine.zeros(int(size.prod()), wp.uint8)
    program = Program(machine, "hollow")
    program.spread(find_hollow, len(hollow.inside), water.boundary.solids, hollow, grain=512)
    program.run()
    return hollow


class Container:
    """For one arrangement of solids."""

    def __init__(self, water: Water, solid: int, placed: Placed) -> None:
        machine, layout = water.machine, water.layout
        self._water, self._hollow = water, make_hollow(water, solid, placed)
        self._box, self._tally = Mailbox(machine, wp.vec3i, 2), Mailbox(machine, wp.int64, LAYERS + 2 * layout.size[1])
        workers = count_workers(machine, len(self._hollow.inside) // 2) if machine.is_cuda else 1
        self._program = program = Program(machine, "contents")
        self._box.send(program)
        program.call(self._tally.array.zero_)
        state = layout.grid, water.boundary, water.stores, water.bins
        program.launch(tally_contents, workers, *state, self._hollow, self._box.array, workers, self._tally.array)
        self._tally.receive(program)

    def read(self, placed: Placed) -> tuple[float, float]:
        """The volume, and the y at which it would stand at rest in this pose."""
        layout, rows = self._water.layout, self._tally.rows
        corners = np.floor(layout.to_cells(placed.bounds)) + np.array([[-1], [2]])
        self._box.rows[:] = np.clip(corners, PAD, np.add(layout.inner, PAD))
        self._box.rows[1] -= self._box.rows[0]
        self._program.run()
        self._water.machine.wait()
        layers = np.flatnonzero(rows[LAYERS:])
        if not len(layers):
            return 0.0, float(placed.bounds[0, 1])
        heights = [layout.size[1] - rows[DEPTH] / GRAINS, *(layers + 1) / 2]
        level = np.interp(rows[WATER], [0, *rows[LAYERS + layers].cumsum()], heights)
        return float(rows[WATER] / GRAINS * layout.cell**3), float(layout.origin[1] + level * layout.cell)
