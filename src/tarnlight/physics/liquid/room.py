"""What each cell sees, and the room that it has."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.boundary import (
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
    neighbour,
    open_site,
    step_to,
)
from tarnlight.physics.liquid.grid import Grid, centre_of, spline, spline_weights, unit, within_grid
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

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
        at = place_at(tiles, n)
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
        boundary.sees[cell_at(grid, tiles, n)] = sees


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
def _marks(grid: Grid, boundary: Boundary, at: wp.vec3i, cell: int) -> int:
    marks = int(0)
    for axis in range(3):
        for side in range(2):
            face = 3 * (cell + side * grid.stride[axis]) + axis
            owner = boundary.owners[face]
            if owner >= 0:
                marks |= TOUCHED | wp.where(owner < boundary.solids.movers and boundary.covers[face] > 0.0, PUSHED, 0)
            elif boundary.openings[face] == 0.0:
                marks |= WALLED
    return marks


@wp.kernel
def measure_room(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        centre, sees = centre_of(at), boundary.sees[cell]
        to_walls = wp.min(wp.min(centre - grid.lower, grid.upper - centre))
        marks = wp.where(boundary.clearance[cell] < REACH, NEAR_SOLID, 0)
        layers, halves = Layers(), wp.vec2()
        if to_walls >= 1.5 and boundary.clearance[cell] >= REACH:
            layers = OPEN_LAYERS
            halves = wp.vec2(0.5)
        elif sees != 0 and wp.max(wp.abs(at - within_grid(grid, at))) < 2:
            for number in range(27):
                other = at + step_to(number)
                for k in range(8):
                    home = int(boundary.homes[8 * wp.dot(other, grid.stride) + k])
                    if home == NOWHERE:
                        continue
                    towards = step_to(number) + step_to(home)
                    if wp.max(wp.abs(towards)) < 2 and is_seen(sees, towards):
                        site = open_site(grid, boundary, 2 * other + corner_of(k))
                        x = at_home(normal_of(site), at + towards) - centre
                        weight = spline(x[0]) * spline(x[1]) * spline(x[2])
                        layer = 2 * (other[1] - at[1] + 1) + corner_of(k)[1]
                        if neighbour(towards) == HERE:
                            halves[layer // 3] += SITE_VOLUME * site[3]
                            if sees != SEES_ALL:
                                weight += unseen_weight(sees, x)
                        layers[layer] += SITE_VOLUME * site[3] * weight
            marks |= _marks(grid, boundary, at, cell)
            if sees != SEES_ALL or wp.max(wp.abs(layers - OPEN_LAYERS)) > 1.0e-6:
                marks |= CUT
        room = wp.dot(layers, Layers(1.0))
        boundary.layers[cell] = layers
        boundary.room[cell] = wp.where(room < LEAST_ROOM, 0.0, room)
        boundary.halves[cell] = halves
        boundary.marks[cell] = marks
