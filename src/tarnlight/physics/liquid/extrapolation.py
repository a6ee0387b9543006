"""Velocities on the faces that particles read but the projection does not reach: in air, and past walls."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.boundary import Boundary, is_seen
from tarnlight.physics.liquid.fields import CLOSED, UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import PAD, Grid, unit, within_grid
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, over_tiles, place_at

kernel_module(__name__)

LAYERS = 3


@wp.kernel
def extend(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, age: int) -> None:
    """A waiting face takes the mean of its older neighbours. Those that this pass writes are not older."""
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n // 3)
        face = 3 * cell + n % 3
        if fields.ages[face] != WAITING or boundary.openings[face] == 0.0:
            continue
        total, count, sees = wp.vec2(), float(0.0), boundary.sees[cell]
        for axis in range(3):
            for side in range(2):
                other = face + (6 * side - 3) * grid.stride[axis]
                if fields.ages[other] < age and is_seen(sees, (2 * side - 1) * unit(axis)):
                    total += fields.faces[other]
                    count += 1.0
        if count > 0.0:
            fields.faces[face] = total / count
            fields.ages[face] = age


@wp.kernel
def slide(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields) -> None:
    """Free slip: a wall mirrors the flow. A face that a solid closes keeps the velocity that particles gave it."""
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        axis = n % 3
        face = 3 * cell_at(grid, tiles, n // 3) + axis
        value = fields.faces[face]
        if fields.ages[face] != UNUSED and boundary.openings[face] == 0.0:
            at, along = place_at(tiles, n // 3), unit(axis)
            x, wall = wp.dot(at, along), wp.dot(grid.upper, wp.vec3(along))
            inside, scale = int(x), float(1.0)
            if x <= PAD:
                inside = PAD + 1
                scale = float(x - PAD)
            elif float(x) >= wall - 0.03:
                inside = int(wall - 0.5)
                scale = (wall - float(x)) / (wall - float(inside))
            source = within_grid(grid, at)
            source += (inside - wp.dot(source, along)) * along
            mirrored = 3 * wp.dot(source, grid.stride) + axis
            in_wall = face + (wp.clamp(x, PAD, int(wp.ceil(wall - 0.03))) - x) * 3 * grid.stride[axis]
            if boundary.openings[mirrored] == 0.0 or (inside != x and boundary.owners[in_wall] >= 0):
                fields.ages[face] = CLOSED
            value = scale * fields.faces[mirrored]
        fields.flow[face] = value


def extrapolate(program: Program, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields) -> None:
    for age in range(1, LAYERS + 1):
        over_tiles(program, extend, grid, tiles, boundary, fields, age)
    over_tiles(program, slide, grid, tiles, boundary, fields)
