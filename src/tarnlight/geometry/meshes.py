"""Models, as a kind of geometry. Objects that share one share its hierarchies."""

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.kernels import record
from tarnlight.compute.packing import as_bits, as_float, bits_of, xyz
from tarnlight.compute.random import combine, to_unit
from tarnlight.geometry.instances import MISS, Instances, instance_surface, local_ray, nearest_instance
from tarnlight.geometry.models.hierarchy import HIDDEN, item_of
from tarnlight.geometry.models.rows import PART, Affine, Model, applied, color_in, linear, normal_in
from tarnlight.geometry.models.walk import Errand, crossing, frame_of, make_walk
from tarnlight.geometry.surface import (
    BY_CHANCE,
    FROM_EYE,
    HALFWAY,
    MANNER,
    SEES_GLASS,
    TRACKED,
    Ray,
    Surface,
    no_surface,
)
from tarnlight.optics.materials import HOLED, MASKED, NO_BACK, PAINTED, SEEN_THROUGH, Materials
from tarnlight.optics.textures import mapped, sharp_texel

IDENTITY = Affine(*np.eye(3, 4).flat)


@wp.struct
class Use:
    """An object's use of a model."""

    model: int
    row: int  # of its material, or of its first part's
    has_parts: int
    traits: int  # of them all
    variation: float  # see `Scatter`
    skew: float  # its largest scale over its least
    is_led: int  # 1 if rays find its copies among another object's


@wp.struct
class Sight:
    """What a pass asks of every ray."""

    eye: wp.vec3
    tolerance: float  # the angle that an error of detail may span from there
    culls: int  # 1 if the trees' marks are this pass's
    sample: int  # counts the passes of the history


@wp.struct
class Meshes:
    instances: Instances
    uses: wp.array[Use]  # by instance
    models: wp.array[Model]
    materials: Materials
    sight: wp.array[Sight]
    links: wp.array[wp.vec3i]  # by object, with its instance in the middle


@record
class Sieve:
    """What decides whether a ray stops at a triangle."""

    instance: int
    traits: int  # that this ray must heed
    flags: int
    key: wp.uint32


@record
class Facet:
    """A hit's triangle, in the frame of its copy."""

    model: int
    to_copy: wp.mat33  # from the object's
    vertices: wp.vec3i
    weights: wp.vec3
    edges: wp.mat33  # from the first corner to the other two; then their cross product
    point: wp.vec3


@wp.func
def uvs_of(meshes: Meshes, model: int, vertices: wp.vec3i, uv_set: int) -> tuple[wp.vec2, wp.vec2, wp.vec2]:
    uvs, sets = meshes.models[model].uvs, meshes.models[model].uv_sets
    if sets == 0:
        return wp.vec2(), wp.vec2(), wp.vec2()
    own = wp.min(uv_set, sets - 1)
    return uvs[vertices[0] * sets + own], uvs[vertices[1] * sets + own], uvs[vertices[2] * sets + own]


@wp.func
def color_of(meshes: Meshes, model: int, vertices: wp.vec3i, weights: wp.vec3) -> wp.vec4:
    color = wp.vec4()
    for n in range(3):
        color += weights[n] * color_in(meshes.models[model].vertices[vertices[n]])
    return color


@wp.func
def _owner(meshes: Meshes, instance: int, copy: int) -> int:
    """The instance that a copy belongs to, if it was found in this one's model."""
    owner = as_bits(meshes.models[meshes.uses[instance].model].copies[4 * copy + 3][3])
    if is_rich() and owner >= 0:
        return meshes.links[owner][1]
    return instance


@wp.func
def _opacity(meshes: Meshes, model: int, row: int, vertices: wp.vec3i, weights: wp.vec3) -> float:
    traits, opacity = meshes.materials.by_object[row].traits, float(meshes.materials.by_object[row].opacity)
    if (traits & PAINTED) != 0:
        opacity *= color_of(meshes, model, vertices, weights)[3]
    if (traits & MASKED) != 0:
        lookup = meshes.materials.lookups[meshes.materials.by_object[row].maps[0]]
        a, b, c = uvs_of(meshes, model, vertices, lookup.uv_set)
        uv = mapped(lookup, weights[0] * a + weights[1] * b + weights[2] * c)
        opacity *= sharp_texel(meshes.materials.textures, lookup, uv)[3]
    return opacity * 1.000001


@wp.func
def _accepts(meshes: Meshes, sieve: Sieve, copy: int, vertices: wp.vec3i, weights: wp.vec3) -> bool:
    if not is_rich() or sieve.traits == 0:
        return True
    use, total = meshes.uses[_owner(meshes, sieve.instance, copy)], weights[0] + weights[1] + weights[2]
    row = use.row + use.has_parts * (meshes.models[use.model].vertices[vertices[0]][1] & PART)
    traits = meshes.materials.by_object[row].traits & sieve.traits
    if (traits & SEEN_THROUGH) != 0 or ((traits & NO_BACK) != 0 and total > 0.0):
        return False
    if (traits & HOLED) == 0:
        return True
    opacity, cutoff = (
        _opacity(meshes, use.model, row, vertices, weights / total),
        meshes.materials.by_object[row].cutoff,
    )
    manner = sieve.flags & (FROM_EYE | MANNER)
    if cutoff >= 0.0 or manner == (FROM_EYE | HALFWAY):
        return opacity >= wp.where(cutoff >= 0.0, cutoff, 0.5)
    number = as_bits(meshes.models[use.model].copies[4 * copy + 3][1])
    own = combine(combine(wp.uint32(sieve.instance), number), vertices[0] + 31 * vertices[1] + 977 * vertices[2])
    if (manner & FROM_EYE) == 0 or manner == (FROM_EYE | BY_CHANCE):
        return to_unit(combine(own ^ sieve.key, 0)) < opacity
    # Each eight of a pixel's passes cover the range evenly, in an order that is this triangle's own.
    turn = combine(combine(own, manner), meshes.sight[0].sample >> 3)
    return wp.frac(to_unit(turn) + float((meshes.sight[0].sample * int(turn | wp.uint32(1))) & 7) / 8.0) < opacity


_walk = make_walk(Meshes, Sieve, _accepts)


@wp.func
def _meet(meshes: Meshes, i: int, ray: Ray, any_hit: bool) -> wp.vec4:
    """The distance or MISS, then the bits of the triangle and of the copy."""
    use, sight = meshes.uses[i], meshes.sight[0]
    if use.is_led != 0:
        return wp.vec4(MISS)
    o, d = local_ray(meshes.instances, i, ray)
    heeded = (
        HOLED
        | wp.where((ray.flags & FROM_EYE) != 0, NO_BACK, 0)
        | wp.where((ray.flags & SEES_GLASS) == 0, SEEN_THROUGH, 0)
    )
    key = as_bits(d[0]) + 3 * as_bits(d[1]) + 5 * as_bits(o[0]) + 7 * as_bits(o[1]) + 11 * as_bits(o[2])
    sieve = Sieve(i, use.traits & heeded, ray.flags, wp.uint32(key))
    eye = meshes.instances.all[i].to_local * (sight.eye - meshes.instances.all[i].offset)
    is_culled = is_rich() and sight.culls != 0 and not any_hit and wp.length_sq(ray.origin - sight.eye) == 0.0
    errand, met = Errand(ray.reach, any_hit, eye, sight.tolerance / use.skew, wp.where(is_culled, HIDDEN, 0)), wp.vec4()
    while errand.culled >= 0:
        found = _walk(meshes, sieve, use.model, o, d, errand)
        met = wp.vec4(found.distance, as_float(found.triangle), as_float(found.copy), 0.0)
        # Should what was culled lie before the hit after all, the ray goes again and passes over nothing.
        errand.culled = wp.where(is_rich() and found.passed < MISS and found.passed <= found.distance * 1.000002, 0, -1)
    return met


@wp.func
def _intersect_mesh(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    return _meet(meshes, i, ray, False)


@wp.func
def _touch_mesh(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    return _meet(meshes, i, ray, True)


@wp.func
def _touch_box(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    return wp.vec4()


_search_boxes = nearest_instance(Meshes, _touch_box)
_search = nearest_instance(Meshes, _intersect_mesh)
_search_any = nearest_instance(Meshes, _touch_mesh)


@wp.func
def is_near(meshes: Meshes, ray: Ray) -> bool:
    """Whether the ray enters the bounds of any."""
    return ray.reach > 0.0 and _search_boxes(meshes, ray, True).instance >= 0


@wp.func
def facet_of(meshes: Meshes, mark: wp.vec3i, ray: Ray) -> Facet:
    """A mark is one more than the instance, then the triangle and the copy."""
    model = meshes.uses[mark[0] - 1].model
    corners = meshes.models[model].corners
    frame = wp.where(is_rich(), frame_of(meshes.models[model].copies, mark[2]), IDENTITY)
    a, b, c = corners[3 * mark[1]], corners[3 * mark[1] + 1], corners[3 * mark[1] + 2]
    o, d = local_ray(meshes.instances, mark[0] - 1, ray)
    weights = wp.abs(xyz(crossing(xyz(a), xyz(b), xyz(c), applied(frame, o), linear(frame) * d))) + wp.vec3(1.0e-30)
    weights /= weights[0] + weights[1] + weights[2]
    to_b, to_c = xyz(b) - xyz(a), xyz(c) - xyz(a)
    edges, point = wp.matrix_from_rows(to_b, to_c, wp.cross(to_b, to_c)), xyz(a) + weights[1] * to_b + weights[2] * to_c
    return Facet(model, linear(frame), wp.vec3i(item_of(bits_of(a)), bits_of(b), bits_of(c)), weights, edges, point)


@wp.func
def _own_shift(meshes: Meshes, facet: Facet, copy: int) -> wp.vec3:
    """How far its animation has moved the point since the previous frame, in the object's frame."""
    places, frames, before = meshes.models[facet.model].places, meshes.models[facet.model].frames, wp.vec3(facet.point)
    for n in range(3):
        before += facet.weights[n] * (places[2 * facet.vertices[n] + 1] - places[2 * facet.vertices[n]])
    return applied(frames[2 * copy], facet.point) - applied(frames[2 * copy + 1], before)


@wp.func
def closest(meshes: Meshes, ray: Ray) -> Surface:
    nearest = _search(meshes, ray, False)
    if nearest.instance < 0:
        return no_surface()
    i, hit = _owner(meshes, nearest.instance, as_bits(nearest.hit[2])), nearest.hit
    model = meshes.uses[i].model
    if meshes.models[model].holders.shape[0] > 0:
        vertex = item_of(bits_of(meshes.models[model].corners[3 * as_bits(hit[1])]))
        i = meshes.links[meshes.models[model].holders[vertex][0]][1]
    mark = wp.vec3i(i + 1, as_bits(hit[1]), as_bits(hit[2]))
    facet, to_local = facet_of(meshes, mark, ray), meshes.instances.all[i].to_local
    vertices, to_b, to_c = meshes.models[facet.model].vertices, facet.edges[0], facet.edges[1]
    flat = wp.cross(wp.normalize(to_b), wp.normalize(to_c)) * facet.to_copy
    surface, first = instance_surface(meshes.instances, i, ray, hit[0], flat), vertices[facet.vertices[0]]
    surface.mark = mark
    surface.part = meshes.uses[i].has_parts * ((first[1] & PART) + 1)
    at_a = normal_in(first)
    turn_b, turn_c = normal_in(vertices[facet.vertices[1]]) - at_a, normal_in(vertices[facet.vertices[2]]) - at_a
    smooth = ((at_a + facet.weights[1] * turn_b + facet.weights[2] * turn_c) * facet.to_copy) * to_local
    if wp.dot(smooth, surface.normal) != 0.0:
        surface.shading = smooth * wp.sign(wp.dot(smooth, surface.normal))
    bend = (wp.dot(turn_b, to_b) + wp.dot(turn_c, to_c)) / (wp.length_sq(to_b) + wp.length_sq(to_c))
    surface.curvature = bend * wp.length(smooth)
    if is_rich() and (ray.flags & TRACKED) != 0 and meshes.models[facet.model].frames.shape[0] > 0:
        surface.shift += wp.inverse(to_local) * _own_shift(meshes, facet, mark[2])
    return surface


@wp.func
def blocks(meshes: Meshes, ray: Ray) -> bool:
    return _search_any(meshes, ray, True).instance >= 0
