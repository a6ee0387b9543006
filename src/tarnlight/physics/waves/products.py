"""By point: the nonlinear terms of Zakharov's equations, and whatever else acts in one place.

They come from the Hamiltonian cut off at the second or third order, so they conserve it. With V = G0 p and W = G0(h V):

    Nh = -grad h . grad p - h lap p - G0(h V)  +  G0(h W + h^2 lap p / 2) + lap(h^2 V) / 2
    Np = (V^2 - |grad p|^2) / 2                -  V (W + h lap p)
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch, leads_warp, saturate, warp_most, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import add_shared, my_part, raise_shared
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.waves.columns import Columns, forcing_at
from tarnlight.physics.waves.sampling import place_of
from tarnlight.physics.waves.state import (
    AMBIENT_HEIGHT,
    AMBIENT_POTENTIAL,
    BEND,
    FASTEST,
    HEIGHT,
    ONE,
    POTENTIAL,
    RISE,
    STEEPEST,
    Sea,
    Tick,
)

kernel_module(__name__)

BREAKING, BROKEN = 0.45, 0.9  # slopes: from the first a wave loses energy, and by the second its nonlinear terms
BEACH = 0.7  # the rate at which land stills waves, over that of a fall through half a cell
FOAM_LIFE, FOAMING = 3.5, 5.0  # seconds; and the thickness that a breaking crest leaves in a second
DIFFERENCE = wp.constant(wp.vec4(1.0, -27.0, 27.0, -1.0) / 24.0)


@wp.func
def gaps_to_edges(grid: Grid, place: wp.vec2) -> wp.vec2:
    return wp.min(place - wp.vec2(grid.lower[0], grid.lower[2]), wp.vec2(grid.upper[0], grid.upper[2]) - place)


@wp.func
def _outwardness(sea: Sea, grid: Grid, place: wp.vec2) -> float:
    """From 1 at open edges to 0 past the zones that absorb."""
    shares = wp.cw_div(gaps_to_edges(grid, place), sea.margins)
    return wp.where(sea.flow.sheet.is_periodic, 1.0 - saturate(shares[0]) * saturate(shares[1]), 0.0)


@wp.func
def _with_slopes(sea: Sea, plane: int, point: int) -> wp.vec3:
    at, count = plane * sea.waves.shape[0] + point, sea.waves.shape[0]
    return wp.vec3(fetch(sea.planes, at), fetch(sea.planes, at + count), fetch(sea.planes, at + 2 * count))


@wp.kernel
def multiply_rise(first: int, sea: Sea) -> None:
    """h V, on its way to W."""
    point, count = first + wp.tid(), sea.waves.shape[0]
    sea.inner[point] = sea.planes[HEIGHT * count + point] * sea.planes[RISE * count + point]


@wp.func
def _breaking(tick: Tick, steepness: float, rise: float) -> float:
    return wp.where(rise > 0.0, wp.smoothstep(tick.whitecap, 1.25 * tick.whitecap, steepness), 0.0)


@wp.func
def _ambient_breaking(sea: Sea, point: int) -> float:
    """Its slopes are differences of the fourth order, and its potential stands for its rise."""
    sheet, count, slope = sea.flow.sheet, sea.waves.shape[0], wp.vec2()
    if not sheet.is_periodic or sea.planes[AMBIENT_POTENTIAL * count + point] <= 0.0:
        return 0.0
    row, file = point & ~(sheet.size[1] - 1), point & (sheet.size[1] - 1)
    for k in range(4):
        along_x, along_z = (point + (k - 1) * sheet.size[1]) & (count - 1), row + ((file + k - 1) & (sheet.size[1] - 1))
        at = AMBIENT_HEIGHT * count
        slope += DIFFERENCE[k] * wp.vec2(fetch(sea.planes, at + along_x), fetch(sea.planes, at + along_z))
    return _breaking(sea.tick[0], wp.length(wp.cw_div(slope, sheet.spacing)), 1.0)


@wp.kernel
def multiply(first: int, sea: Sea, grid: Grid, columns: Columns, workers: int) -> None:
    """Leaves four planes: a part of Nh, those that -G0 and the Laplacian turn into the rest, and Np."""
    tick, sheet, count = sea.tick[0], sea.flow.sheet, sea.waves.shape[0]
    steepest, fastest, surplus = float(0.0), float(0.0), wp.int64(0)
    start, end, step = my_part(count, first + wp.tid(), workers)
    for point in range(start, end, step):
        place, h, p = place_of(sheet, point), _with_slopes(sea, HEIGHT, point), _with_slopes(sea, POTENTIAL, point)
        rise, bend = fetch(sea.planes, RISE * count + point), fetch(sea.planes, BEND * count + point)
        steepness, forcing = wp.length(wp.vec2(h[1], h[2])), forcing_at(grid, columns, place)
        e = (1.0 - forcing.solved) * (1.0 - wp.smoothstep(BREAKING, BROKEN, steepness))
        lift = forcing.source - e * (h[1] * p[1] + h[2] * p[2] + h[0] * bend)
        push, spread = 0.5 * e * (rise * rise - p[1] * p[1] - p[2] * p[2]), e * h[0] * rise
        if sea.inner.shape[0] > 0:
            inner = fetch(sea.inner, point)
            spread -= e * e * h[0] * (inner + 0.5 * h[0] * bend)
            push -= e * e * rise * (inner + h[0] * bend)
            sea.products[3 * count + point] = 0.5 * e * e * h[0] * h[0] * rise
        push += tick.eddies * wp.smoothstep(BREAKING, BROKEN, steepness) * bend
        edge = _outwardness(sea, grid, place)
        land = wp.min(BEACH * wp.sqrt(tick.gravity), 0.4 / tick.dt) * forcing.land
        damping = -land * wp.vec2(h[0], p[0])
        if edge > 0.0:
            ambient = wp.vec2(sea.planes[AMBIENT_HEIGHT * count + point], sea.planes[AMBIENT_POTENTIAL * count + point])
            damping += wp.min(tick.absorption, 0.4 / tick.dt) * edge * edge * (ambient - wp.vec2(h[0], p[0]))
        sea.products[point] = lift + damping[0]
        sea.products[count + point] = spread
        sea.products[2 * count + point] = push + damping[1]
        own = _breaking(tick, steepness * (1.0 - forcing.land), rise) + forcing.stir
        fresh = wp.vec2(_ambient_breaking(sea, point), own) * (FOAMING * tick.whiteness * tick.dt)
        sea.foam[point] = sea.foam[point] * (1.0 - tick.dt / FOAM_LIFE) + fresh
        steepest = wp.max(steepest, wp.where(wp.isfinite(steepness + rise), steepness, 1.0e30))
        fastest = wp.max(fastest, e * wp.abs(rise))
        if tick.energy > 0.0:
            energy = 0.5 * (p[0] * rise + tick.gravity * h[0] * h[0]) / tick.energy
            surplus += wp.int64(ONE * (1.0 - forcing.land) * wp.min(energy - 1.0, 1.0e3))
    peaks = wp.vec2i(warp_most(wp.cast(steepest, wp.int32)), warp_most(wp.cast(fastest, wp.int32)))
    surplus = warp_total(surplus)
    if leads_warp():
        raise_shared(sea.peaks, STEEPEST, peaks[0])
        raise_shared(sea.peaks, FASTEST, peaks[1])
        add_shared(sea.surplus, 0, surplus)
