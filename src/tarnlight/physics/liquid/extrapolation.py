"""Velocities on the faces that particles read but the projection does not reach: in air, and past walls."""

import warp as wp

from tarnlight.compute.intrinsics import on_cuda
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.fields import CLOSED, UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import PAD, TILE_Z, Grid, unit, within_grid
from tarnlight.physics.liquid.solids.boundary import Boundary, is_seen
from tarnlight.physics.liquid.tiles import TILE_CELLS, Tiles, cell_at, over_tiles, place_at, tile_count

kernel_module(__name__)

LAYERS = 3


@wp.func
def _run() -> int:
    """The faces that a worker takes at a time: one on a GPU, and a tile's row on the CPU."""
    return wp.where(on_cuda(), 1, 3 * TILE_Z)


@wp.func
def _extend_face(grid: Grid, boundary: Boundary, fields: Fields, face: int, age: int) -> None:
    total, count, sees = wp.vec2(), float(0.0), boundary.sees[face // 3]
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
def extend(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, age: int) -> None:
    """A waiting face takes the mean of its older neighbours. Those that this pass writes are not older."""
    start, end, step = my_part(tile_count(tiles) * (3 * TILE_CELLS // _run()), first + wp.tid(), tiles.workers)
    for item in range(start, end, step):
        n = item * _run()
        lowest = 3 * cell_at(grid, tiles, n // 3) + n % 3
        for k in range(_run()):
            face = lowest + k
            if fields.ages[face] == WAITING and boundary.openings[face] != 0.0:
                _extend_face(grid, boundary, fields, face, age)


@wp.func
def _mirror_face(grid: Grid, boundary: Boundary, fields: Fields, face: int, at: wp.vec3i, axis: int) -> wp.vec2:
    along = unit(axis)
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
    in_wall = face + (wp.clamp(x, PAD, int(wp.ceil(wall - 0.03))) - x) * 3 * wp.dot(grid.stride, along)
    if boundary.openings[mirrored] == 0.0 or (inside != x and boundary.owners[in_wall] >= 0):
        fields.ages[face] = CLOSED
    return scale * fields.faces[mirrored]


@wp.kernel
def slide(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields) -> None:
    """Free slip: a wall mirrors the flow. A face that a solid closes keeps the velocity that particles gave it."""
    start, end, step = my_part(tile_count(tiles) * (3 * TILE_CELLS // _run()), first + wp.tid(), tiles.workers)
    for item in range(start, end, step):
        n = item * _run()
        lowest = 3 * cell_at(grid, tiles, n // 3) + n % 3
        for k in range(_run()):
            face = lowest + k
            value = fields.faces[face]
            if fields.ages[face] != UNUSED and boundary.openings[face] == 0.0:
                value = _mirror_face(grid, boundary, fields, face, place_at(tiles, (n + k) // 3), (n + k) % 3)
            fields.flow[face] = value


def extrapolate(program: Program, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields) -> None:
    for age in range(1, LAYERS + 1):
        over_tiles(program, extend, grid, tiles, boundary, fields, age)
    over_tiles(program, slide, grid, tiles, boundary, fields)
