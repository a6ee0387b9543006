"""The waves between their points: the height, and the flow under it. Lengths are in cells of the liquid's grid."""

import warp as wp

from tarnlight.compute.intrinsics import fetch, rolled
from tarnlight.compute.kernels import record
from tarnlight.physics.liquid.grid import PAD
from tarnlight.physics.waves.basis import Basis

SHOALEST = 0.5  # of the waves' depth: over a higher bed the flow quickens no more


@wp.struct
class Sheet:
    """The waves' grid."""

    size: wp.vec2i
    first: wp.vec2  # the x and z of its first point
    spacing: wp.vec2
    is_periodic: bool


@wp.struct
class Flow:
    """Its planes hold the coefficients of cubic B-splines."""

    sheet: Sheet
    depth: float  # at the start
    modes: wp.array[wp.vec2]  # of the height and of the potential at the surface; the first height is the mean's rise
    heights: wp.array[float]  # about that mean
    layers: int  # layer n lies (2^n - 1) / (2^(layers - 1) - 1) of the way down
    potentials: wp.array[float]  # two planes for each layer: the potential, and the velocity upwards


@record
class Stencil:
    rows: wp.vec4i
    files: wp.vec4i
    along_x: wp.vec4
    along_z: wp.vec4
    slope_x: wp.vec4
    slope_z: wp.vec4


def make_sheet(basis: Basis) -> Sheet:
    sheet, axes = Sheet(), (basis.x, basis.z)
    sheet.size, sheet.is_periodic = wp.vec2i(*basis.shape), basis.x.is_periodic
    sheet.first, sheet.spacing = wp.vec2(*(a.points[0] for a in axes)), wp.vec2(*(a.spacing for a in axes))
    return sheet


@wp.func
def place_of(sheet: Sheet, point: int) -> wp.vec2:
    steps = wp.vec2(float(point // sheet.size[1]), float(point & (sheet.size[1] - 1)))
    return sheet.first + wp.cw_mul(steps, sheet.spacing)


@wp.func
def _spline(sheet: Sheet, axis: int, place: float) -> tuple[wp.vec4i, wp.vec4, wp.vec4]:
    u, count, points = (place - sheet.first[axis]) / sheet.spacing[axis], sheet.size[axis], wp.vec4i()
    t = u - wp.floor(u)
    s = 1.0 - t
    for k in range(4):
        n = (int(wp.floor(u)) + k - 1) & (2 * count - 1)
        points[k] = wp.where(n < count, n, wp.where(sheet.is_periodic, n - count, 2 * count - 1 - n))
    weights = wp.vec4(s * s * s, (3.0 * t - 6.0) * t * t + 4.0, (3.0 * s - 6.0) * s * s + 4.0, t * t * t) / 6.0
    slopes = wp.vec4(-s * s, (3.0 * t - 4.0) * t, (4.0 - 3.0 * s) * s, t * t) * (0.5 / sheet.spacing[axis])
    return points, weights, slopes


@wp.func
def stencil_at(sheet: Sheet, x: float, z: float) -> Stencil:
    rows, along_x, slope_x = _spline(sheet, 0, x)
    files, along_z, slope_z = _spline(sheet, 1, z)
    return Stencil(rows * sheet.size[1], files, along_x, along_z, slope_x, slope_z)


@wp.func
def spline_value(planes: wp.array[float], start: int, s: Stencil) -> wp.vec3:
    """Of the plane that begins at `start`: its slope along x, its value, and its slope along z."""
    values, slopes = wp.vec4(), wp.vec4()
    for i in range(4):
        row = start + s.rows[i]
        line = wp.vec4(
            fetch(planes, row + s.files[0]),
            fetch(planes, row + s.files[1]),
            fetch(planes, row + s.files[2]),
            fetch(planes, row + s.files[3]),
        )
        values += s.along_x[i] * line
        slopes += s.slope_x[i] * line
    return wp.vec3(wp.dot(slopes, s.along_z), wp.dot(values, s.along_z), wp.dot(values, s.slope_z))


@wp.func
def mean_depth(flow: Flow) -> float:
    return wp.max(flow.depth + flow.modes[0][0], 0.01 * flow.depth)


@wp.func
def mean_level(flow: Flow) -> float:
    return float(PAD) + flow.depth + flow.modes[0][0]


@wp.func
def height_at(flow: Flow, x: float, z: float) -> float:
    """The y of the surface."""
    return mean_level(flow) + spline_value(flow.heights, 0, stencil_at(flow.sheet, x, z))[1]


@wp.func
def depth_of_layer(flow: Flow, layer: int) -> float:
    return mean_depth(flow) * float((1 << layer) - 1) / float((1 << (flow.layers - 1)) - 1)


@wp.func
def flow_at(flow: Flow, point: wp.vec3, surface: float, bed: float) -> wp.vec3:
    """The layers are stretched from the `surface` to the `bed` (Wheeler 1970), and carry the same flux over any bed."""
    s, count = stencil_at(flow.sheet, point[0], point[2]), flow.sheet.size[0] * flow.sheet.size[1]
    sunk = wp.clamp((surface - point[1]) / wp.max(surface - bed, 1.0e-3), 0.0, 1.0)
    upper = wp.min(int(wp.log2(1.0 + sunk * float((1 << (flow.layers - 1)) - 1))), flow.layers - 2)
    gap = depth_of_layer(flow, upper + 1) - depth_of_layer(flow, upper)
    t, velocity = (sunk * mean_depth(flow) - depth_of_layer(flow, upper)) / gap, wp.vec3()
    r = 1.0 - t
    # Hermite's cubic through the potential and its slope on two layers, and that cubic's own slope.
    weights = wp.vec4(r * r * (1.0 + 2.0 * t), -gap * t * r * r, t * t * (1.0 + 2.0 * r), gap * t * t * r)
    slopes = wp.vec4(6.0 * t * r / gap, r * (1.0 - 3.0 * t), -6.0 * t * r / gap, t * (1.0 - 3.0 * r))
    for k in range(rolled(4)):
        plane = spline_value(flow.potentials, (2 * upper + k) * count, s)
        velocity += wp.cw_mul(wp.vec3(weights[k], slopes[k], weights[k]), plane)
    quickening = 1.0 / wp.max((mean_level(flow) - bed) / mean_depth(flow), SHOALEST)
    return wp.vec3(quickening * velocity[0], velocity[1], quickening * velocity[2])
