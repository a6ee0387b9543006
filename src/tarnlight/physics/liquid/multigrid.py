"""A multigrid V-cycle for the pressure equation, as a preconditioner.

Eight cells merge into one with Galerkin's rule, so solids and surfaces need no coarse geometry. Each level takes one
damped Jacobi sweep on the way down and one on the way up, folded into the transfers: two launches a level. Vectors hold
two right-hand sides, which share the matrix.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.tiles import Tiles, tile_count

kernel_module(__name__)

DAMPING = 0.9
BOOST = 1.6  # piecewise-constant transfers make a coarse level too stiff (Braess 1995)


@wp.struct
class Row:
    """A cell's links to its lower and upper neighbours, and to air, where the pressure is zero."""

    low: wp.vec3
    high: wp.vec3
    air: float


@wp.struct
class Level:
    """Its cells are 2^`number` of the grid's across, and the first is at `offset` in the arrays."""

    number: int
    stride: wp.vec3i
    offset: int


@wp.struct
class Hierarchy:
    levels: wp.array[Level]
    rows: wp.array[Row]
    relax: wp.array[float]  # the damping over the diagonal; zero for a cell with no unknown
    share: wp.array[float]  # of its parent's correction; a cell that air holds near zero takes little
    right: wp.array[wp.vec2]
    smoothed: wp.array[wp.vec2]  # after the sweep on the way down
    result: wp.array[wp.vec2]
    live: wp.array[int]  # by small level: its unknowns


@wp.func
def set_row(h: Hierarchy, i: int, row: Row) -> None:
    links = wp.dot(row.low + row.high, wp.vec3(1.0))
    inverse = wp.where(links + row.air > 1.0e-9, 1.0 / wp.max(links + row.air, 1.0e-9), 0.0)
    h.rows[i] = row
    h.relax[i] = DAMPING * inverse
    h.share[i] = links * inverse


@wp.func
def set_right(h: Hierarchy, i: int, value: wp.vec2) -> None:
    h.right[i] = value
    h.smoothed[i] = h.relax[i] * value


@wp.func
def multiply(row: Row, stride: wp.vec3i, x: wp.array[wp.vec2], i: int) -> wp.vec2:
    here = x[i]
    total = row.air * here
    for axis in range(3):
        total += row.low[axis] * (here - x[i - stride[axis]]) + row.high[axis] * (here - x[i + stride[axis]])
    return total


@wp.func
def index_in(level: Level, at: wp.vec3i) -> int:
    return level.offset + wp.dot(at, level.stride)


@wp.func
def _merge(merged: Row, h: Hierarchy, fine: Level, i: int, corner: wp.vec3i) -> Row:
    """Adds a child's row to its parent's. Links between children cancel."""
    share = h.share[i]
    row = h.rows[i]
    merged.air += share * share * row.air
    for axis in range(3):
        below = h.share[i - fine.stride[axis]]
        above = h.share[i + fine.stride[axis]]
        merged.air += share * (row.low[axis] * (share - below) + row.high[axis] * (share - above))
        merged.low[axis] += float(1 - corner[axis]) * share * below * row.low[axis]
        merged.high[axis] += float(corner[axis]) * share * above * row.high[axis]
    return merged


@wp.func
def coarsen(h: Hierarchy, fine: Level, coarse: Level, at: wp.vec3i) -> None:
    shares = float(0.0)
    for x in range(2):
        for y in range(2):
            i = index_in(fine, 2 * at + wp.vec3i(x, y, 0))
            shares += h.share[i] + h.share[i + 1]
    merged = Row()
    if shares > 0.0:
        for x in range(2):
            for y in range(2):
                for z in range(2):
                    merged = _merge(merged, h, fine, index_in(fine, 2 * at + wp.vec3i(x, y, z)), wp.vec3i(x, y, z))
        merged.air = wp.max(merged.air, 0.0)
    set_row(h, index_in(coarse, at), merged)


@wp.func
def descend(h: Hierarchy, fine: Level, coarse: Level, at: wp.vec3i) -> None:
    """Gathers the residual of a coarse cell's children."""
    parent = index_in(coarse, at)
    if h.relax[parent] == 0.0:
        return
    total = wp.vec2()
    for x in range(2):
        for y in range(2):
            for z in range(2):
                i = index_in(fine, 2 * at + wp.vec3i(x, y, z))
                total += h.share[i] * (h.right[i] - multiply(h.rows[i], fine.stride, h.smoothed, i))
    set_right(h, parent, total)


@wp.func
def _corrected(h: Hierarchy, i: int, parent: int, boost: float) -> wp.vec2:
    return h.smoothed[i] + (boost * h.share[i]) * h.result[parent]


@wp.func
def ascend(h: Hierarchy, fine: Level, coarse: Level, at: wp.vec3i) -> None:
    """Adds the coarse correction to a cell and its neighbours, and sweeps. The last level is its own `coarse`."""
    i = index_in(fine, at)
    if h.relax[i] == 0.0:
        h.result[i] = wp.vec2()
        return
    boost = wp.where(fine.offset == coarse.offset, 0.0, BOOST)
    parent = index_in(coarse, at / 2)
    row = h.rows[i]
    here = _corrected(h, i, parent, boost)
    residual = h.right[i] - row.air * here
    for axis in range(3):
        odd = at[axis] & 1
        below = _corrected(h, i - fine.stride[axis], parent - (1 - odd) * coarse.stride[axis], boost)
        above = _corrected(h, i + fine.stride[axis], parent + odd * coarse.stride[axis], boost)
        residual -= row.low[axis] * (here - below) + row.high[axis] * (here - above)
    h.result[i] = here + h.relax[i] * residual


@wp.func
def box_on(tiles: Tiles, level: Level) -> tuple[wp.vec3i, wp.vec3i]:
    """The first of a level's cells that the listed tiles reach, and the size of the box of them."""
    side = 1 << level.number
    first = tiles.box[0] / side
    return first, wp.max((tiles.box[1] + wp.vec3i(side - 1)) / side - first, wp.vec3i())


@wp.func
def _count_on(tiles: Tiles, level: Level) -> int:
    """The cells to visit: those in the listed tiles, or in their box once a cell is larger than a tile."""
    if level.number <= 2:
        return tile_count(tiles) << (7 - 3 * level.number)
    _first, size = box_on(tiles, level)
    return size[0] * size[1] * size[2]


@wp.func
def _place_on(tiles: Tiles, level: Level, n: int) -> wp.vec3i:
    if level.number == 1:
        corner = tiles.corners[n >> 4]
        return wp.vec3i(corner[0], corner[1], corner[2]) / 2 + wp.vec3i((n >> 3) & 1, (n >> 2) & 1, n & 3)
    if level.number == 2:
        corner = tiles.corners[n >> 1]
        return wp.vec3i(corner[0], corner[1], corner[2]) / 4 + wp.vec3i(0, 0, n & 1)
    first, size = box_on(tiles, level)
    return first + coordinates(size, n)


@wp.kernel
def coarsen_level(first: int, workers: int, tiles: Tiles, h: Hierarchy, fine: Level, coarse: Level) -> None:
    start, end, step = my_part(_count_on(tiles, coarse), first + wp.tid(), workers)
    for n in range(start, end, step):
        coarsen(h, fine, coarse, _place_on(tiles, coarse, n))


@wp.kernel
def descend_level(first: int, workers: int, tiles: Tiles, h: Hierarchy, fine: Level, coarse: Level) -> None:
    start, end, step = my_part(_count_on(tiles, coarse), first + wp.tid(), workers)
    for n in range(start, end, step):
        descend(h, fine, coarse, _place_on(tiles, coarse, n))


@wp.kernel
def ascend_level(first: int, workers: int, tiles: Tiles, h: Hierarchy, fine: Level, coarse: Level) -> None:
    start, end, step = my_part(_count_on(tiles, fine), first + wp.tid(), workers)
    for n in range(start, end, step):
        ascend(h, fine, coarse, _place_on(tiles, fine, n))
