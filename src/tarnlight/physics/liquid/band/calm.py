"""Which cells may retire."""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.physics.liquid.fields import DEEP, Fields
from tarnlight.physics.liquid.grid import Grid, centre_of, unit, within_grid
from tarnlight.physics.liquid.level import TRUSTED
from tarnlight.physics.liquid.solids.boundary import (
    SEES_ALL,
    Boundary,
)
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

# A cell retires under the first of each pair, and stays so under the second.
FILLED = wp.constant(wp.vec2(0.88, 0.72))  # the least share of the cells two steps away that is water
CALM = wp.constant(wp.vec2(0.3, 0.4))  # the greatest speed, over that of a fall through half a cell
CLEARANCE = 1.6  # cells from its centre to a solid, which moves one at most in a substep
DWELL = 0.1  # seconds

Span: Any = wp.types.matrix((2, 3), float)  # a lower corner or face, and an upper one


@wp.func
def is_deep(grid: Grid, boundary: Boundary, fields: Fields, at: wp.vec3i, cell: int, has_retired: bool) -> bool:
    if fields.level[cell] < DEEP - 0.3 or fields.liquid[cell] == 0:
        return False
    if boundary.clearance[cell] < CLEARANCE or boundary.sees[cell] != SEES_ALL or boundary.owned[cell] == 0:
        return False
    for axis in range(3):
        for side in range(2):
            other = wp.dot(within_grid(grid, at + (4 * side - 2) * unit(axis)), grid.stride)
            if fields.readings[other][0] < FILLED[int(has_retired)] and boundary.room[other] >= TRUSTED:
                return False
    return True


@wp.func
def is_reserved(reserved: wp.array[Span], at: wp.vec3i) -> bool:
    for n in range(reserved.shape[0]):
        if wp.min(wp.min(centre_of(at) - reserved[n][0], reserved[n][1] - centre_of(at))) > 0.0:
            return True
    return False


@wp.func
def is_calm(faces: Span, has_retired: bool, status: Status) -> bool:
    limit = CALM[int(has_retired)] * CALM[int(has_retired)] * status.gravity
    return status.retires != 0 and wp.max(wp.length_sq(faces[0]), wp.length_sq(faces[1])) < limit


@wp.kernel
def count_deep(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, counts: wp.array[int]) -> None:
    """The cells that could retire, and the liquid ones."""
    own = wp.vec2i()
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        own += wp.vec2i(int(is_deep(grid, boundary, fields, place_at(tiles, n), cell, False)), fields.liquid[cell])
    for k in range(2):
        total = int(warp_total(wp.int64(own[k])))
        if leads_warp():
            wp.atomic_add(counts, k, total)
