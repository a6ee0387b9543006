"""Takes the particles' grain out of the body's wetness, and puts back the curves that blurring took."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.grid import Grid, unit
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, Boundary, is_seen
from tarnlight.physics.liquid.surface.body import Body, nearest_kept
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

IRONING = 0.2  # a step of diffusion along the surface, which is stable up to a quarter
SHARP = 0.18  # a tight bend loses this much more for each unit of it, as measured on jets of one or two cells in radius


@wp.struct
class Around:
    """A cell, and the offsets of its neighbours' indices along each axis."""

    cell: int
    sees: int
    below: wp.vec3i
    above: wp.vec3i


@wp.func
def _around(grid: Grid, boundary: Boundary, at: wp.vec3i, cell: int) -> Around:
    around = Around()
    around.cell = cell
    around.sees = boundary.sees[cell]
    around.below = wp.cw_mul(nearest_kept(grid, at - wp.vec3i(1)) - at, grid.stride)
    around.above = wp.cw_mul(nearest_kept(grid, at + wp.vec3i(1)) - at, grid.stride)
    return around


@wp.func
def _beside(around: Around, step: wp.vec3i) -> int:
    """The index of a neighbour. One that is not seen is stood in for by one nearer the cell's own column."""
    way = wp.vec3i(step)
    if around.sees != SEES_ALL and not is_seen(around.sees, step):
        way = wp.vec3i(0, wp.where(is_seen(around.sees, wp.vec3i(0, step[1], 0)), step[1], 0), 0)
    offset = wp.dot(wp.max(way, wp.vec3i()), around.above) - wp.dot(wp.min(way, wp.vec3i()), around.below)
    return around.cell + offset


@wp.func
def _is_shore(wetness: float) -> bool:
    return wetness > 0.0 and wetness < 1.0


@wp.kernel
def calm(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, source: wp.array[float], target: wp.array[float]
) -> None:
    """Where the surface is near level, blurs it sideways: ripples a few cells long are only the particles' grain."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        here, change, steepness = source[i], float(0.0), float(0.0)
        if _is_shore(here) or (here > 0.0 and source[i + grid.stride[1]] < 0.75):  # or full, just under the surface
            around = _around(grid, boundary, place_at(tiles, n), i)
            for x in range(-1, 2):
                for z in range(-1, 2):
                    difference = source[_beside(around, wp.vec3i(x, 0, z))] - here
                    change += difference * (float((2 - x * x) * (2 - z * z)) / 16.0)
                    steepness = wp.max(steepness, wp.abs(difference))
            change *= 1.0 - wp.smoothstep(0.15, 0.35, steepness + 3.0 * wp.abs(change))
        target[i] = here + change


@wp.kernel
def measure_bends(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, body: Body) -> None:
    """Leaves in `spare` the Laplacian of the wetness along the surface, times a weight, and that weight."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        if not _is_shore(body.raw[i]):
            continue
        here, around = body.raw[i], _around(grid, boundary, place_at(tiles, n), i)
        gradient, hessian = wp.vec3(), wp.mat33()
        for a in range(3):
            s = unit(a)
            t = unit((a + 1) % 3)
            low = body.raw[_beside(around, -s)]
            high = body.raw[_beside(around, s)]
            gradient[a] = 0.5 * (high - low)
            hessian[a, a] = high + low - 2.0 * here
            same = body.raw[_beside(around, s + t)] + body.raw[_beside(around, -s - t)]
            hessian[a, (a + 1) % 3] = 0.5 * (same - body.raw[_beside(around, s - t)] - body.raw[_beside(around, t - s)])
        normal = wp.normalize(gradient)
        bend = wp.trace(hessian) - wp.dot(normal, hessian * normal)
        if _beside(around, unit(1)) == i or _beside(around, -unit(1)) == i:
            bend = hessian[0, 0] + hessian[2, 2]
        body.spare[i] = wp.vec2(bend, 1.0) * (
            here * (1.0 - here) * wp.max(body.levels[i][1] * body.levels[i][1], 1.0e-6)
        )


@wp.kernel
def restore_curves(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, body: Body) -> None:
    """Two B-splines blur the particles, which draws a surface inwards by a quarter of its curvature.

    This undoes that for bends that span several cells, and irons out those of a single cell.
    """
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        wetness = body.raw[i]
        if _is_shore(wetness):
            total, around = wp.vec2(), _around(grid, boundary, place_at(tiles, n), i)
            for x in range(-1, 2):
                for y in range(-1, 2):
                    for z in range(-1, 2):
                        j = _beside(around, wp.vec3i(x, y, z))
                        weight = float((2 - x * x) * (2 - y * y) * (2 - z * z))
                        total += wp.where(_is_shore(body.raw[j]), weight, 0.0) * body.spare[j]
            broad, own = total[0] / total[1], body.spare[i]
            wetness += IRONING * (own[0] / own[1] - broad) - (0.25 + SHARP * wp.abs(broad)) * broad * wp.smoothstep(
                0.01, 0.04, wp.abs(broad)
            )
        body.wetness[i] = wetness


def smooth_body(program: Program, water: Water, body: Body) -> None:
    for source, target in (body.raw, body.wetness), (body.wetness, body.raw):
        water.spread(program, calm, water.boundary, source, target)
    water.spread(program, measure_bends, water.boundary, body)
    water.spread(program, restore_curves, water.boundary, body)
