"""A liquid with waves as a kind of geometry: heights, and bricks in the columns where it is solved in three dimensions.

The two are one surface, since the bricks at the edge of those columns hold the very heights that the next cell does.
"""

import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.geometry import liquid
from tarnlight.geometry.liquid_walk import Crossing, LiquidSurface, first_crossing
from tarnlight.geometry.ripples import resolved_ripples, ripple_variance
from tarnlight.geometry.sea_field import (
    cell_under,
    drift_at,
    height_of,
    is_bricked,
    patch_under,
    slope_of,
    tilt_of,
    wrap,
)
from tarnlight.geometry.sea_walk import MISSED, first_wave, wavy_box
from tarnlight.geometry.surface import BLURRED, TRACKED, Ray, Surface

ON_WAVES = 0x7FFFFFFF  # a crossing's node
GLITTER = 1.6  # a cone's growth on reflection, over twice the RMS slope that its footprint hides


@wp.func
def _in_cells(water: LiquidSurface, point: wp.vec3) -> wp.vec3:
    return (point - water.field.origin) / water.field.spacing


@wp.func
def _is_flat(water: LiquidSurface, p: wp.vec3) -> bool:
    lower, upper = wavy_box(water.sea, _in_cells(water, water.clock[0].eye), water.clock[0].pitch)
    return water.sea.is_open and wp.min(wp.min(p - lower, upper - p)) < 0.0


@wp.func
def _is_wet(water: LiquidSurface, point: wp.vec3) -> bool:
    p, sea = _in_cells(water, point), water.sea
    if is_bricked(sea, wrap(sea, cell_under(p))):
        return liquid.is_wet(water, point)
    if _is_flat(water, p):
        return p[1] < sea.extremes[2]
    return p[1] < height_of(sea, patch_under(sea, p))


@wp.func
def _first_crossing(
    water: LiquidSurface, o: wp.vec3, d: wp.vec3, length: float, wet: bool, tolerance: float
) -> Crossing:
    wave = first_wave(water.sea, _in_cells(water, water.clock[0].eye), water.clock[0].pitch, o, d, length, wet)
    crossing = first_crossing(water, o, d, least(wave, length), wet, tolerance)
    if crossing.node < 0 and wave < MISSED:
        crossing.node = ON_WAVES
        crossing.start = wave
    return crossing


@wp.func
def _waves_surface(water: LiquidSurface, ray: Ray, distance: float) -> Surface:
    p, surface = _in_cells(water, ray.origin + distance * ray.direction), Surface()
    patch = patch_under(water.sea, p)
    surface.distance = distance
    surface.normal = wp.where(_is_flat(water, p), wp.vec3(0.0, 1.0, 0.0), wp.normalize(tilt_of(water.sea, patch)))
    surface.shading = surface.normal
    if (ray.flags & BLURRED) == 0:
        slope = slope_of(water.sea, patch)
        surface.shading = wp.normalize(wp.vec3(-slope[0], 1.0, -slope[1]))
        surface.curvature = -0.5 * slope[2] / water.field.spacing
    return surface


@wp.func
def _as_seen(normal: wp.vec3, direction: wp.vec3, side: float, variance: float) -> wp.vec3:
    """Ripples that face a ray hide those that face away, so it meets the first more often. This shifts their slopes
    along the ray to about that law (Smith 1967); `variance` is theirs along one axis."""
    along = wp.vec3(direction[0], 0.0, direction[2])
    run = most(wp.length(along), 1.0e-3)
    facing = -side * wp.dot(normal, direction) / (run * normal[1])
    return normal - along * (side * normal[1] * 0.5 * (wp.sqrt(facing * facing + 4.0 * variance) - facing) / run)


@wp.func
def _free_surface(water: LiquidSurface, ray: Ray, entry: float, crossing: Crossing) -> Surface:
    surface = Surface()
    if crossing.node == ON_WAVES:
        surface = _waves_surface(water, ray, entry + crossing.start * water.field.spacing)
    else:
        surface = liquid.smooth_surface(water, ray, entry, crossing)
    if (ray.flags & BLURRED) != 0:
        return surface
    point, n = ray.origin + surface.distance * ray.direction, wp.vec3(surface.shading)
    drift, level = drift_at(water.sea.drifts, point[0], point[2]), liquid.levelness(n)
    if (ray.flags & TRACKED) != 0 and crossing.node == ON_WAVES:
        surface.shift = wp.vec3(0.0, drift[2] * water.clock[0].elapsed, 0.0)
    view = point - water.clock[0].eye
    width, facing = water.clock[0].blur * wp.length(view), most(wp.abs(wp.dot(wp.normalize(view), n)), 0.02)
    ripple = level * resolved_ripples(water.waves, point[0] - drift[0], point[2] - drift[1], width / wp.sqrt(facing))
    tilted = n - wp.vec3(ripple[0], 0.0, ripple[1])
    if level > 0.0 and water.waves.shape[0] > 0:
        # Whichever way the ripples tilt it, the ray's side is that of the smooth surface.
        side = wp.copysign(1.0, -wp.dot(surface.normal, ray.direction))
        tilted = _as_seen(tilted, ray.direction, side, 0.5 * level * ripple_variance(water.waves))
    surface.shading = wp.normalize(tilted)
    surface.curvature += ripple[2]
    if ripple[3] > 0.0:
        surface.curvature += wp.copysign(GLITTER * wp.sqrt(ripple[3] * facing) / width, surface.curvature)
    return surface


closest, blocks = liquid.between_walls(_is_wet, _first_crossing, _free_surface)
