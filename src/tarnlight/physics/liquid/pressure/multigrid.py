"""A multigrid V-cycle for the pressure equation, as a preconditioner.

Eight cells merge into one with Galerkin's rule, so solids and surfaces need no coarse geometry. Each level takes one
damped Jacobi sweep on the way down and one on the way up, folded into the transfers: two phases a level. Vectors hold
two right-hand sides, which share the matrix.
"""

import math

import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.teams import my_eighths, my_octets, octet_sum
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.liquid.solids.boundary import corner_of
from tarnlight.physics.liquid.tiles import Tiles, tile_count

APRON = 2
TILED = 2  # the last level that follows the tiles. Every solve builds it, or tiles that go idle would leave rows behind
DAMPING = 0.9
BOOST = 1.3  # piecewise-constant transfers make a coarse level too stiff (Braess 1995)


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
    size: wp.vec3i
    stride: wp.vec3i
    offset: int


@wp.struct
class Hierarchy:
    rows: wp.array[Row]
    relax: wp.array[float]  # the damping over the diagonal; zero for a cell with no unknown
    share: wp.array[float]  # of its parent's correction; a cell that air holds near zero takes little
    right: wp.array[wp.vec2]
    smoothed: wp.array[wp.vec2]  # after the sweep on the way down
    result: wp.array[wp.vec2]


@wp.func
def set_row(h: Hierarchy, i: int, row: Row) -> bool:
    """Says whether the cell has an unknown."""
    links = wp.dot(row.low + row.high, wp.vec3(1.0))
    inverse = wp.where(links + row.air > 1.0e-9, 1.0 / wp.max(links + row.air, 1.0e-9), 0.0)
    h.rows[i] = row
    h.relax[i] = DAMPING * inverse
    h.share[i] = links * inverse
    return inverse != 0.0


@wp.func
def set_right(h: Hierarchy, i: int, value: wp.vec2) -> None:
    h.right[i] = value
    h.smoothed[i] = h.relax[i] * value


@wp.func
def multiply(row: Row, stride: wp.vec3i, x: wp.array[wp.vec2], i: int) -> wp.vec2:
    here = x[i]
    total = row.air * here
    for axis in range(3):
        total += row.low[axis] * (here - x[i - stride[axis]])
        total += row.high[axis] * (here - x[i + stride[axis]])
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
def _coarsen(h: Hierarchy, fine: Level, coarse: Level, at: wp.vec3i, thread: int) -> float:
    """Gives one if the coarse cell has an unknown and this thread wrote it."""
    merged = Row()
    start, step = my_eighths(thread)
    for child in range(start, 8, step):
        i = index_in(fine, 2 * at + corner_of(child))
        if h.share[i] > 0.0:
            merged = _merge(merged, h, fine, i, corner_of(child))
    for axis in range(3):
        merged.low[axis] = octet_sum(merged.low[axis])
        merged.high[axis] = octet_sum(merged.high[axis])
    merged.air = wp.max(octet_sum(merged.air), 0.0)
    if start != 0:
        return 0.0
    return wp.where(set_row(h, index_in(coarse, at), merged), 1.0, 0.0)


@wp.func
def _descend(h: Hierarchy, fine: Level, coarse: Level, at: wp.vec3i, thread: int) -> None:
    """Gathers the residual of a coarse cell's children."""
    parent = index_in(coarse, at)
    if h.relax[parent] == 0.0:
        return
    total = wp.vec2()
    start, step = my_eighths(thread)
    for child in range(start, 8, step):
        i = index_in(fine, 2 * at + corner_of(child))
        total += h.share[i] * (h.right[i] - multiply(h.rows[i], fine.stride, h.smoothed, i))
    total = wp.vec2(octet_sum(total[0]), octet_sum(total[1]))
    if start == 0:
        set_right(h, parent, total)


@wp.func
def _corrected(h: Hierarchy, i: int, parent: int, boost: float) -> wp.vec2:
    return h.smoothed[i] + (boost * h.share[i]) * h.result[parent]


@wp.func
def ascend(h: Hierarchy, fine: Level, coarse: Level, at: wp.vec3i, boost: float) -> None:
    """Adds the coarse correction to a cell and its neighbours, and sweeps."""
    i = index_in(fine, at)
    if h.relax[i] == 0.0:
        h.result[i] = wp.vec2()
        return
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
def _count_on(tiles: Tiles, level: Level) -> int:
    """The cells to visit: those in the listed tiles, or all once a cell is larger than a tile."""
    if level.number <= TILED:
        return tile_count(tiles) << (7 - 3 * level.number)
    return level.size[0] * level.size[1] * level.size[2]


@wp.func
def _place_on(tiles: Tiles, level: Level, n: int) -> wp.vec3i:
    if level.number == 1:
        corner = tiles.corners[n >> 4]
        return wp.vec3i(corner[0] >> 1, corner[1] >> 1, corner[2] >> 1) + wp.vec3i((n >> 3) & 1, (n >> 2) & 1, n & 3)
    if level.number == 2:
        corner = tiles.corners[n >> 1]
        return wp.vec3i(corner[0] >> 2, corner[1] >> 2, (corner[2] >> 2) + (n & 1))
    return coordinates(level.size, n)


@wp.func
def coarsen_level(tiles: Tiles, h: Hierarchy, fine: Level, coarse: Level, thread: int, threads: int) -> float:
    """Gives this thread's count of unknowns."""
    unknowns = float(0.0)
    start, end, step = my_octets(_count_on(tiles, coarse), thread, threads)
    for n in range(start, end, step):
        unknowns += _coarsen(h, fine, coarse, _place_on(tiles, coarse, n), thread)
    return unknowns


@wp.func
def descend_level(tiles: Tiles, h: Hierarchy, fine: Level, coarse: Level, thread: int, threads: int) -> None:
    start, end, step = my_octets(_count_on(tiles, coarse), thread, threads)
    for n in range(start, end, step):
        _descend(h, fine, coarse, _place_on(tiles, coarse, n), thread)


@wp.func
def ascend_level(
    tiles: Tiles, h: Hierarchy, fine: Level, coarse: Level, boost: float, thread: int, threads: int
) -> None:
    start, end, step = my_part(_count_on(tiles, fine), thread, threads)
    for n in range(start, end, step):
        ascend(h, fine, coarse, _place_on(tiles, fine, n), boost)


def make_hierarchy(machine: Machine, layout: Layout) -> tuple[Hierarchy, list[Level], list[int]]:
    """With its levels, down to a single cell, and the number of cells on each."""
    levels, counts, total = list[Level](), list[int](), 0
    while len(levels) < 2 or counts[-1] > 1:
        level = Level()
        level.number, apron = len(levels), APRON if levels else 0
        size = [-(-count // 2**level.number) for count in layout.size]
        x, y, z = (count + 2 * apron for count in size)
        level.stride, level.offset = wp.vec3i(y * z, z, 1), total + apron * (y * z + z + 1)
        level.size, total = wp.vec3i(*size), total + x * y * z
        levels.append(level)
        counts.append(math.prod(size))
    total += layout.grid.stride[0]  # the finest level has no apron, and its last cells look past it
    h = Hierarchy()
    h.rows, h.relax, h.share = (machine.zeros(total, kind) for kind in (Row, float, float))
    h.right, h.smoothed, h.result = (machine.zeros(total, wp.vec2) for _ in range(3))
    return h, levels, counts
