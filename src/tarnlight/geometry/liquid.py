"""The liquid as a kind of geometry. A ray does not remember whether it is in water: the field's sign says so."""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import fetch_halves, least, most
from tarnlight.compute.packing import xyz
from tarnlight.geometry import cubic
from tarnlight.geometry.bricks import ROW, field_value
from tarnlight.geometry.liquid_walk import OVERLAP, Crossing, LiquidSurface, cell_face, first_crossing, no_crossing
from tarnlight.geometry.ripples import ripple_at
from tarnlight.geometry.surface import (
    BLURRED,
    EXACTING,
    SEES_GLASS,
    SEES_LIQUID,
    TRACKED,
    WET,
    Ray,
    Surface,
    box_normal,
    no_surface,
    reciprocal,
    rounding,
    slabs,
)


@wp.func
def is_wet(liquid: LiquidSurface, point: wp.vec3) -> bool:
    """For a point between the walls."""
    return field_value(liquid.field, (point - liquid.field.origin) / liquid.field.spacing) < 0.0


@wp.func
def _blend(nodes: wp.array[wp.vec4h], node: int, p: wp.vec3) -> tuple[wp.vec3, float]:
    """A vector at `p` within a cell, and its divergence times the cell's width."""
    total, divergence = wp.vec3(), float(0.0)
    for z in range(2):
        for y in range(2):
            for x in range(2):
                v = xyz(fetch_halves(nodes, node + (z * ROW + y) * ROW + x))
                side = wp.vec3(float(2 * x - 1), float(2 * y - 1), float(2 * z - 1))
                weight = wp.vec3(0.5) + wp.cw_mul(side, p - wp.vec3(0.5))
                total += v * (weight[0] * weight[1] * weight[2])
                divergence += 0.25 * wp.dot(v, side)
    return total, divergence


@wp.func
def smooth_surface(liquid: LiquidSurface, ray: Ray, entry: float, crossing: Crossing) -> Surface:
    """Without the ripples."""
    field = liquid.field
    root = cubic.root_within(crossing.cubic, crossing.bracket)
    p = crossing.point + root * ray.direction
    low, high = cell_face(field.values, crossing.node), cell_face(field.values, crossing.node + ROW * ROW)
    surface = Surface()
    surface.distance = entry + (crossing.start + root) * field.spacing
    surface.normal = wp.normalize(
        wp.vec3(
            cubic.along_ray(low, high, p, wp.vec3(1.0, 0.0, 0.0))[1],
            cubic.along_ray(low, high, p, wp.vec3(0.0, 1.0, 0.0))[1] + 1.0e-12,
            cubic.along_ray(low, high, p, wp.vec3(0.0, 0.0, 1.0))[1],
        )
    )
    surface.shading = surface.normal
    surface.error = 1.1 * crossing.slack * field.spacing
    if (ray.flags & BLURRED) != 0:
        return surface
    gradient, divergence = _blend(field.gradients, crossing.node, p)
    surface.shading = wp.where(wp.dot(gradient, surface.normal) > 0.0, wp.normalize(gradient), surface.normal)
    surface.curvature = 0.5 * divergence / (field.spacing * wp.max(wp.length(gradient), 1.0e-6))
    if (ray.flags & TRACKED) != 0:
        velocity, _spreading = _blend(field.velocities, crossing.node, p)
        surface.shift = velocity * liquid.clock[0].elapsed
    return surface


@wp.func
def levelness(normal: wp.vec3) -> float:
    """Ripples belong to water that lies flat."""
    return wp.smoothstep(0.5, 0.9, normal[1])


@wp.func
def _rippled_surface(liquid: LiquidSurface, ray: Ray, entry: float, crossing: Crossing) -> Surface:
    surface = smooth_surface(liquid, ray, entry, crossing)
    if (ray.flags & BLURRED) == 0:
        point = ray.origin + surface.distance * ray.direction
        ripple = levelness(surface.shading) * ripple_at(liquid.waves, point[0], point[2])
        surface.shading = wp.normalize(surface.shading - wp.vec3(ripple[0], 0.0, ripple[1]))
        surface.curvature += ripple[2]
    return surface


@wp.func
def _as_hit(liquid: LiquidSurface, ray: Ray, found: Surface, flags: int) -> Surface:
    surface = found
    surface.object = liquid.object
    surface.error += rounding(ray, surface.distance, 0.0) + 2.0 * OVERLAP * liquid.field.spacing
    surface.flags = flags
    return surface


def between_walls(is_wet: Any, first_crossing: Any, free_surface: Any) -> tuple[wp.Function, wp.Function]:
    """A kind's two functions, from those of its free surface."""

    @wp.func
    def search(liquid: LiquidSurface, ray: Ray) -> tuple[wp.vec2, bool, Crossing]:
        """The ray's span between the walls, whether it starts that span in water, and its first crossing there."""
        field = liquid.field
        span = slabs(field.lower, field.upper, ray.origin, reciprocal(ray.direction))
        entry, leave = most(span[0], 0.0), least(span[1], ray.reach)
        if entry >= leave:
            return span, False, no_crossing()
        start = ray.origin + entry * ray.direction
        wet = is_wet(liquid, start)
        cells = wp.where(wet and span[0] > 0.0, 0.0, (leave - entry) / field.spacing)
        o = (start - field.origin) / field.spacing
        tolerance = wp.where((ray.flags & EXACTING) != 0, 0.0, liquid.clock[0].tolerance)
        return span, wet, first_crossing(liquid, o, ray.direction, cells, wet, tolerance)

    @wp.func
    def closest(liquid: LiquidSurface, ray: Ray) -> Surface:
        """The tracer runs this after every solid kind, so `ray.reach` is where the ray would otherwise end."""
        field = liquid.field
        surface = no_surface()
        if (ray.flags & SEES_LIQUID) == 0:
            end = ray.origin + wp.min(ray.reach, 1.0e9) * ray.direction
            between = wp.min(wp.min(end - field.lower, field.upper - end)) > 0.0
            if (ray.flags & SEES_GLASS) != 0 and between and is_wet(liquid, end):
                surface.flags = WET
            return surface
        span, wet, crossing = search(liquid, ray)
        entering = span[0] > 0.0
        flags = wp.where(wet and not entering, WET, 0)
        if crossing.node >= 0:
            return _as_hit(liquid, ray, free_surface(liquid, ray, most(span[0], 0.0), crossing), flags)
        if wet and (entering or span[1] < ray.reach):
            surface.distance = wp.where(entering, span[0], span[1])
            surface.normal = box_normal(field.lower, field.upper, ray.origin, reciprocal(ray.direction), entering)
            surface.shading = surface.normal
            return _as_hit(liquid, ray, surface, flags)
        surface.flags = flags
        return surface

    @wp.func
    def blocks(liquid: LiquidSurface, ray: Ray) -> bool:
        if (ray.flags & SEES_LIQUID) == 0:
            return False
        span, wet, crossing = search(liquid, ray)
        return crossing.node >= 0 or (wet and (span[0] > 0.0 or span[1] < ray.reach))

    return closest, blocks


closest, blocks = between_walls(is_wet, first_crossing, _rippled_surface)
