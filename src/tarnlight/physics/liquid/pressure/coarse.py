"""The passes that merge cells into `blocks` before the pressure is solved, and part them after."""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.band.stores import Stores, is_retired
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, face_of
from tarnlight.physics.liquid.level import repair_of
from tarnlight.physics.liquid.pressure.blocks import child_of, is_merged, link_between
from tarnlight.physics.liquid.pressure.conjugate import Search
from tarnlight.physics.liquid.pressure.multigrid import Hierarchy, set_right, set_row
from tarnlight.physics.liquid.solids.boundary import Boundary, corner_of
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import TILE_CELLS, Tiles, tile_count

kernel_module(__name__)

Children: Any = wp.types.matrix((8, 2), float)


@wp.func
def _my_blocks(tiles: Tiles, worker: int) -> tuple[int, int, int]:
    start, end, step = my_part(tile_count(tiles) * (TILE_CELLS // 8), worker, tiles.workers)
    return start, end, step


@wp.func
def _head_at(grid: Grid, tiles: Tiles, n: int) -> int:
    return tiles.corners[n >> 4][3] + 2 * wp.dot(wp.vec3i((n >> 3) & 1, (n >> 2) & 1, n & 3), grid.stride)


@wp.kernel
def find_blocks(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    stores: Stores,
    heads: wp.array[int],
    unknowns: wp.array[int],
) -> None:
    start, end, step = _my_blocks(tiles, first + wp.tid())
    for n in range(start, end, step):
        head, merges = _head_at(grid, tiles, n), bool(True)
        for number in range(8):
            cell = child_of(grid, head, number)
            is_whole = boundary.halves[cell] == wp.vec2(0.5)
            merges = merges and is_retired(stores, cell) and is_whole and fields.level[cell] > 1.2
        for number in range(8):
            cell = child_of(grid, head, number)
            heads[cell] = wp.where(merges, head, 0)
            unknowns[cell] = wp.where(merges and number > 0, 0, fields.liquid[cell])


@wp.func
def _hydrostatic(grid: Grid, heads: wp.array[int], cell: int) -> float:
    """A cell's pressure less its block's, for a unit of gravity."""
    return wp.where(is_merged(heads, cell), 0.5 - float(coordinates(grid.size, cell)[1] & 1), 0.0)


@wp.func
def _relink(grid: Grid, heads: wp.array[int], h: Hierarchy, cell: int, fall: float) -> None:
    """Links between blocks stay as they are in the rows, which suits the V-cycle's coarser levels."""
    row = h.rows[cell]
    right = h.right[cell]
    for axis in range(3):
        gravity = wp.where(axis == 1, 1.0, 0.0)
        for upper in range(2):
            sign, other = float(2 * upper - 1), cell + (2 * upper - 1) * grid.stride[axis]
            link = link_between(heads, cell, other)
            if link != 1.0:
                drive = gravity + sign * (_hydrostatic(grid, heads, other) - _hydrostatic(grid, heads, cell))
                opening = wp.where(upper == 0, row.low[axis], row.high[axis])
                right[0] += sign * opening * fall * (link * drive - gravity)
                if link > 0.5 and upper == 0:
                    row.low[axis] = link * opening
                elif link > 0.5:
                    row.high[axis] = link * opening
    set_row(h, cell, row)
    set_right(h, cell, right)


@wp.kernel
def merge_rows(first: int, grid: Grid, tiles: Tiles, search: Search, h: Hierarchy, status: wp.array[Status]) -> None:
    start, end, step = _my_blocks(tiles, first + wp.tid())
    for n in range(start, end, step):
        head, right, guess = _head_at(grid, tiles, n), wp.vec2(), wp.vec2()
        for number in range(8):
            cell = child_of(grid, head, number)
            if h.relax[cell] != 0.0:
                _relink(grid, search.heads, h, cell, status[0].gravity * status[0].dt)
                right += h.right[cell]
                guess += 0.125 * h.result[cell]
        if is_merged(search.heads, head):
            for number in range(8):
                cell = child_of(grid, head, number)
                h.relax[cell] = 0.0
                h.result[cell] = guess
                set_right(h, cell, wp.where(number == 0, right, wp.vec2()))


@wp.kernel
def spread_pressure(first: int, grid: Grid, tiles: Tiles, search: Search, status: wp.array[Status]) -> None:
    start, end, step = _my_blocks(tiles, first + wp.tid())
    for n in range(start, end, step):
        head = _head_at(grid, tiles, n)
        if is_merged(search.heads, head):
            shared, fall = wp.vec2(search.solution[head]), status[0].gravity * status[0].dt
            for number in range(8):
                cell = child_of(grid, head, number)
                search.solution[cell] = shared + wp.vec2(fall * _hydrostatic(grid, search.heads, cell), 0.0)


@wp.kernel
def solve_inner_faces(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    heads: wp.array[int],
    status: wp.array[Status],
) -> None:
    start, end, step = _my_blocks(tiles, first + wp.tid())
    for n in range(start, end, step):
        head, pressure = _head_at(grid, tiles, n), Children()
        if not is_merged(heads, head):
            continue
        for number in range(8):
            cell = child_of(grid, head, number)
            lack = wp.vec2(0.0, repair_of(fields, cell, status[0].dt))
            for axis in range(3):
                low = 3 * cell + axis
                high = face_of(grid, cell, axis, 1)
                lack += boundary.openings[low] * fields.faces[low] - boundary.openings[high] * fields.faces[high]
            for other in range(8):
                steps = wp.dot(corner_of(number ^ other), wp.vec3i(1))
                pressure[other] += lack * (wp.vec4(29.0, 1.0, -7.0, -11.0)[steps] / 96.0)  # a cube's Green's function
        for number in range(8):
            for axis in range(3):
                if corner_of(number)[axis] == 1:
                    face = 3 * child_of(grid, head, number) + axis
                    fields.faces[face] = fields.faces[face] - pressure[number] + pressure[number ^ (4 >> axis)]
