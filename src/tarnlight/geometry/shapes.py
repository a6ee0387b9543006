"""Boxes, spheres, prisms and rectangles, as a kind of geometry."""

import warp as wp

from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.geometry.instances import (
    ALIGNED,
    KIND,
    MISS,
    Instances,
    instance_surface,
    local_ray,
    nearest_instance,
)
from tarnlight.geometry.placement import PRISM, RECTANGLE, SPHERE
from tarnlight.geometry.surface import Ray, Surface, box_normal, no_surface, reciprocal, slabs


@wp.struct
class Shapes:
    instances: Instances


@wp.func
def _first_ahead(span: wp.vec2) -> float:
    return wp.where(span[0] > span[1] or span[1] <= 0.0, MISS, wp.where(span[0] > 0.0, span[0], span[1]))


@wp.func
def _sphere(o: wp.vec3, d: wp.vec3) -> wp.vec4:
    # Measured from the nearest point on the line, which stays exact far from the ball (Haines et al. 2019).
    inverse = 1.0 / wp.length_sq(d)
    middle = -wp.dot(o, d) * inverse
    squared = (1.0 - wp.length_sq(o + middle * d)) * inverse
    half = wp.copysign(wp.sqrt(wp.abs(squared)), squared)
    t = _first_ahead(wp.vec2(middle - half, middle + half))
    return join(o + t * d, t)


@wp.func
def _prism(o: wp.vec3, d: wp.vec3) -> wp.vec4:
    enter, leave = join(wp.vec3(), -MISS), join(wp.vec3(), MISS)
    for face in range(5):
        side = float(2 * (face & 1) - 1)
        n = wp.where(face < 2, wp.vec3(0.0, side, 0.0), wp.vec3(2.0 * side, 0.0, -1.0))
        if face == 4:
            n = wp.vec3(0.0, 0.0, 1.0)
        rate = wp.dot(n, d)
        t = (1.0 - wp.dot(n, o)) / wp.where(rate == 0.0, 1.0e-20, rate)
        if rate < 0.0 and t > enter[3]:
            enter = join(n, t)
        if rate >= 0.0 and t < leave[3]:
            leave = join(n, t)
    return join(xyz(wp.where(enter[3] > 0.0, enter, leave)), _first_ahead(wp.vec2(enter[3], leave[3])))


@wp.func
def _unit_shape(kind: int, o: wp.vec3, d: wp.vec3) -> wp.vec4:
    """The local normal, then the distance or MISS."""
    if kind == SPHERE:
        return _sphere(o, d)
    if kind == PRISM:
        return _prism(o, d)
    if kind == RECTANGLE:
        t = -o[1] / d[1]
        inside = t > 0.0 and wp.abs(o[0] + t * d[0]) <= 1.000001 and wp.abs(o[2] + t * d[2]) <= 1.000001
        return wp.vec4(0.0, 1.0, 0.0, wp.where(inside, t, MISS))
    inverse = reciprocal(d)
    span = slabs(wp.vec3(-1.0), wp.vec3(1.0), o, inverse)
    return join(box_normal(wp.vec3(-1.0), wp.vec3(1.0), o, inverse, span[0] > 0.0), _first_ahead(span))


@wp.func
def _distance_to(shapes: Shapes, i: int, tag: int, ray: Ray, span: wp.vec2) -> float:
    if (tag & ALIGNED) != 0:
        return _first_ahead(span)
    o, d = local_ray(shapes.instances, i, ray)
    return _unit_shape(tag & KIND, o, d)[3]


@wp.func
def _intersect_shape(shapes: Shapes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    return wp.vec4(_distance_to(shapes, i, tag, ray, span), 0.0, 0.0, 0.0)


_search = nearest_instance(Shapes, _intersect_shape)


@wp.func
def closest(shapes: Shapes, ray: Ray) -> Surface:
    nearest = _search(shapes, ray, False)
    i, hit = nearest.instance, nearest.hit
    if i < 0:
        return no_surface()
    kind = bits_of(shapes.instances.boxes[2 * i]) & KIND
    o, d = local_ray(shapes.instances, i, ray)
    normal = xyz(_unit_shape(kind, o, d))
    surface = instance_surface(shapes.instances, i, ray, hit[0], normal)
    if kind == SPHERE:
        surface.curvature = wp.length(normal * shapes.instances.all[i].to_local)
    return surface


@wp.func
def blocks(shapes: Shapes, ray: Ray) -> bool:
    return _search(shapes, ray, True).instance >= 0
