"""What each cell sees, and the room that it has."""

import warp as wp

from tarnlight.compute.intrinsics import fetch_halves
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.teams import my_eighths, my_octets, octet_sum
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.grid import Grid, centre_of, face_of, spline, spline_weights, unit, within_grid
from tarnlight.physics.liquid.solids.boundary import (
    CUT,
    HERE,
    NEAR_SOLID,
    NOWHERE,
    OPEN_LAYERS,
    PUSHED,
    SEES_ALL,
    SITE_VOLUME,
    TOUCHED,
    WALLED,
    Boundary,
    Layers,
    at_home,
    corner_of,
    is_seen,
    middle_of,
    neighbour,
    step_to,
)
from tarnlight.physics.liquid.tiles import TILE_CELLS, Tiles, cell_at, my_cells, place_at, tile_count

kernel_module(__name__)

REACH = 2.7  # a cell with more clearance has no cut site or face within its stencils
LEAST_ROOM = 0.002


@wp.func
def _is_passable(grid: Grid, boundary: Boundary, at: wp.vec3i, axis: int) -> bool:
    """Whether a cell's lower face can be crossed. A cell beyond a wall is one with the nearest inside."""
    cell, below = within_grid(grid, at), within_grid(grid, at - unit(axis))
    if cell[axis] == below[axis]:
        return True
    return boundary.openings[3 * wp.dot(cell, grid.stride) + axis] > 0.0


@wp.kernel
def look_around(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    """Paths never turn back, so that two cells see each other or neither does."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        if not boundary.is_stale[cell]:
            continue
        inner = wp.dot(within_grid(grid, at), grid.stride)
        sees = int(SEES_ALL)
        if boundary.clearance[inner] < REACH:
            sees = 0
        if sees == 0 and boundary.owned[inner] != 0:
            faces = wp.vec3i()  # by axis, a bit for each neighbour whose lower face can be crossed
            for number in range(27):
                for axis in range(3):
                    if step_to(number)[axis] >= 0 and _is_passable(grid, boundary, at + step_to(number), axis):
                        faces[axis] = faces[axis] | (1 << number)
            sees = 1 << HERE
            for _ in range(3):
                for axis in range(3):
                    stride = wp.vec3i(9, 3, 1)[axis]
                    middle = sees & wp.vec3i(0x3FE00, 0xE07038, 0x2492492)[axis]
                    sees |= ((middle << stride) & faces[axis]) | ((middle & faces[axis]) >> stride)
        boundary.sees[cell] = sees


@wp.func
def unseen_weight(sees: int, offset: wp.vec3) -> float:
    """The B-spline's weight on the cells that a home does not see, for a point `offset` from its centre.

    The home reads that weight itself, as if the solid were a mirror; else water could crowd against it unnoticed.
    """
    wx, wy, wz = spline_weights(offset[0]), spline_weights(offset[1]), spline_weights(offset[2])
    total = float(0.0)
    for x in range(3):
        for y in range(3):
            for z in range(3):
                total += wp.where(((sees >> (9 * x + 3 * y + z)) & 1) == 0, wx[x] * wy[y] * wz[z], 0.0)
    return total


@wp.func
def _marks(grid: Grid, boundary: Boundary, cell: int) -> int:
    marks = int(0)
    for axis in range(3):
        for side in range(2):
            face = face_of(grid, cell, axis, side)
            owner = boundary.owners[face]
            if owner >= 0:
                marks |= TOUCHED | wp.where(owner < boundary.solids.movers and boundary.covers[face] > 0.0, PUSHED, 0)
            elif boundary.openings[face] == 0.0:
                marks |= WALLED
    return marks


@wp.func
def _site_weight(grid: Grid, boundary: Boundary, at: wp.vec3i, sees: int, step: wp.vec3i, k: int) -> wp.vec2:
    """What a cell reads from site `k` of a neighbour; then that site's volume, if the cell is its home."""
    index = 8 * wp.dot(at + step, grid.stride) + k
    home, towards = int(boundary.homes[index]), wp.vec3i(step)
    if home != HERE:
        towards += step_to(home)
    if home == NOWHERE or wp.max(wp.abs(towards)) > 1 or not is_seen(sees, towards):
        return wp.vec2()
    site = fetch_halves(boundary.sites, index)
    x = at_home(normal_of(site) + middle_of(2 * step + corner_of(k)), towards) - wp.vec3(0.5)
    weight, is_own = spline(x[0]) * spline(x[1]) * spline(x[2]), neighbour(towards) == HERE
    if is_own and sees != SEES_ALL:
        weight += unseen_weight(sees, x)
    return SITE_VOLUME * site[3] * wp.vec2(weight, wp.where(is_own, 1.0, 0.0))


@wp.kernel
def measure_room(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    """An octet takes a cell, and each of its threads one site of every neighbour."""
    start, end, step = my_octets(tile_count(tiles) * TILE_CELLS, first + wp.tid(), tiles.workers)
    eighth, eighths = my_eighths(wp.tid())
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        if not boundary.is_stale[cell]:
            continue
        centre, sees = centre_of(at), boundary.sees[cell]
        to_walls = wp.min(wp.min(centre - grid.lower, grid.upper - centre))
        marks = wp.where(boundary.clearance[cell] < REACH, NEAR_SOLID, 0)
        layers, halves = Layers(), wp.vec2()
        if to_walls >= 1.5 and boundary.clearance[cell] >= REACH:
            layers = OPEN_LAYERS
            halves = wp.vec2(0.5)
        elif sees != 0 and wp.max(wp.abs(at - within_grid(grid, at))) < 2:
            for y in range(3):
                lower, upper = wp.vec2(), wp.vec2()
                for k in range(eighth, 8, eighths):
                    total = wp.vec2()
                    for column in range(9):
                        total += _site_weight(
                            grid, boundary, at, sees, wp.vec3i(column // 3 - 1, y - 1, column % 3 - 1), k
                        )
                    lower += wp.where((k & 2) == 0, total, wp.vec2())
                    upper += wp.where((k & 2) == 0, wp.vec2(), total)
                layers[2 * y] = octet_sum(lower[0])
                layers[2 * y + 1] = octet_sum(upper[0])
                halves[2 * y // 3] += octet_sum(lower[1])
                halves[(2 * y + 1) // 3] += octet_sum(upper[1])
            marks |= _marks(grid, boundary, cell)
            if sees != SEES_ALL or wp.max(wp.abs(layers - OPEN_LAYERS)) > 1.0e-6:
                marks |= CUT
        if eighth == 0:
            room = wp.dot(layers, Layers(1.0))
            boundary.layers[cell] = layers
            boundary.room[cell] = wp.where(room < LEAST_ROOM, 0.0, room)
            boundary.halves[cell] = halves
            boundary.marks[cell] = marks
