"""Takes the particles' grain out of the body's wetness, and puts back the curves that blurring took."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import Grid, Layout, clamped_index
from tarnlight.physics.liquid.surface.body import Body

kernel_module(__name__)

IRONING = 0.2  # a step of diffusion along the surface, which is stable up to a quarter


@wp.func
def _is_inner(grid: Grid, i: int) -> bool:
    at = coordinates(grid.size, i)
    return wp.min(wp.min(at, grid.size - at - wp.vec3i(1))) > 0


@wp.kernel
def calm(first: int, grid: Grid, source: wp.array[float], target: wp.array[float]) -> None:
    """Where the surface is near level, blurs it sideways: ripples a few cells long are only the particles' grain."""
    i = first + wp.tid()
    at = coordinates(grid.size, i)
    here = source[i]
    change = float(0.0)
    steepness = float(0.0)
    for x in range(-1, 2):
        for z in range(-1, 2):
            difference = source[clamped_index(grid, at + wp.vec3i(x, 0, z))] - here
            change += difference * (float((2 - x * x) * (2 - z * z)) / 16.0)
            steepness = wp.max(steepness, wp.abs(difference))
    target[i] = here + change * (1.0 - wp.smoothstep(0.15, 0.35, steepness + 3.0 * wp.abs(change)))


@wp.kernel
def measure_bends(first: int, grid: Grid, source: wp.array[float], bends: wp.array[wp.vec2]) -> None:
    """The Laplacian of the wetness along the surface, times a weight, and that weight."""
    i = first + wp.tid()
    here = source[i]
    bends[i] = wp.vec2()
    if here <= 0.0 or here >= 1.0 or not _is_inner(grid, i):
        return
    gradient = wp.vec3()
    hessian = wp.mat33()
    for a in range(3):
        s = grid.stride[a]
        t = grid.stride[(a + 1) % 3]
        gradient[a] = 0.5 * (source[i + s] - source[i - s])
        hessian[a, a] = source[i + s] + source[i - s] - 2.0 * here
        hessian[a, (a + 1) % 3] = 0.5 * (source[i + s + t] + source[i - s - t] - source[i + s - t] - source[i - s + t])
    normal = wp.normalize(gradient)
    bends[i] = wp.vec2(wp.trace(hessian) - wp.dot(normal, hessian * normal), 1.0) * (here * (1.0 - here))


@wp.kernel
def restore_curves(
    first: int, grid: Grid, source: wp.array[float], bends: wp.array[wp.vec2], target: wp.array[float]
) -> None:
    """Two B-splines blur the particles, which draws a surface inwards by a quarter of its curvature.

    This undoes that for bends that span several cells, and irons out those of a single cell.
    """
    i = first + wp.tid()
    wetness = source[i]
    if bends[i][1] > 0.0:
        total = wp.vec2()
        for x in range(-1, 2):
            for y in range(-1, 2):
                for z in range(-1, 2):
                    weight = float((2 - x * x) * (2 - y * y) * (2 - z * z))
                    total += weight * bends[i + x * grid.stride[0] + y * grid.stride[1] + z]
        broad = total[0] / total[1]
        wetness += IRONING * (bends[i][0] / bends[i][1] - broad) - 0.25 * broad * wp.smoothstep(
            0.01, 0.04, wp.abs(broad)
        )
    target[i] = wetness


def smooth_body(program: Program, layout: Layout, body: Body) -> None:
    program.spread(calm, layout.cells, layout.grid, body.raw, body.wetness, grain=32768)
    program.spread(calm, layout.cells, layout.grid, body.wetness, body.raw, grain=32768)
    program.spread(measure_bends, layout.cells, layout.grid, body.raw, body.spare, grain=32768)
    program.spread(restore_curves, layout.cells, layout.grid, body.raw, body.spare, body.wetness, grain=32768)
