"""Reads a model's textures where rays have hit it, and leaves their values for whatever shades the hits."""

import warp as wp

from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.packing import (
    as_bits,
    pack_direction,
    pack_halves,
    pack_shares,
    unpack_direction,
    unpack_shares,
    xyz,
)
from tarnlight.compute.random import uniform
from tarnlight.formats import finishes as roles
from tarnlight.geometry.meshes import Facet, Meshes, color_of, facet_of, uvs_of
from tarnlight.geometry.models.rows import HAS_TANGENT, LEFT_HANDED
from tarnlight.geometry.surface import Ray, Surface
from tarnlight.optics.directions import FAR
from tarnlight.optics.materials import DRESSED, PAINTED, UNLIT, Material, row_of
from tarnlight.optics.textures import mapped, mean_texel
from tarnlight.render.paths import Paths, load_path
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View, real_time
from tarnlight.trace.queue import Queue, load_ray, load_surface, my_share
from tarnlight.trace.tracer import Shading

kernel_module(__name__, loose=True)

SHARPENING = 0.5  # of a cone's width: the jitter of the passes blurs too


@record
class Look:
    """The first three multiply the material's own."""

    color: wp.vec3
    emission: wp.vec3
    tint: wp.vec3
    given: wp.vec3
    sheen: wp.vec3
    sizes: wp.vec3  # see `Paint.layers`
    specular: float
    normal: wp.vec3
    coat_normal: wp.vec3


@wp.func
def _tilted(
    meshes: Meshes, facet: Facet, to_world: wp.mat33, normal: wp.vec3, to_b: wp.vec2, to_c: wp.vec2, slope: wp.vec3
) -> wp.vec3:
    """By a normal map, whose place changes by `to_b` and `to_c` along the edges. Its green points up the picture."""
    vertices, side = meshes.models[facet.model].vertices, wp.sign(to_b[0] * to_c[1] - to_b[1] * to_c[0])
    tangent = side * (to_c[1] * facet.edges[0] - to_b[1] * facet.edges[1])
    hand, flags = -side, vertices[facet.vertices[0]][1]
    if (flags & vertices[facet.vertices[1]][1] & vertices[facet.vertices[2]][1] & HAS_TANGENT) != 0:
        tangent = wp.vec3()
        for n in range(3):
            tangent += facet.weights[n] * unpack_direction(vertices[facet.vertices[n]][2])
        hand = wp.where((flags & LEFT_HANDED) != 0, -1.0, 1.0)
    along = to_world * wp.normalize(tangent)
    along = wp.normalize(along - wp.dot(along, normal) * normal)
    up = wp.cross(normal, along) * (hand * wp.sign(wp.determinant(to_world)))
    return wp.normalize(slope[0] * along + slope[1] * up + wp.max(slope[2], 1.0e-3) * normal)


@wp.func
def _with_texel(before: Look, role: int, texel: wp.vec4) -> Look:
    look, color = before, xyz(texel)
    if role == roles.COLOR:
        look.color = wp.cw_mul(look.color, color)
    elif role == roles.METAL_ROUGH or role == roles.ROUGH or role == roles.METAL:
        look.given[0] *= wp.where(role == roles.METAL, 1.0, texel[1])
        look.given[1] *= wp.where(role == roles.ROUGH, 1.0, texel[2])
    elif role == roles.EMISSION:
        look.emission = color
    elif role == roles.TINT or role == roles.TINT_AND_GLOSS:
        look.tint = color
        look.given[0] = wp.where(role == roles.TINT, look.given[0], 1.0 - (1.0 - look.given[0]) * texel[3])
    elif role == roles.SHEEN:
        look.sheen = wp.cw_mul(look.sheen, color)
    else:
        look.given[2] *= wp.where(role == roles.TRANSMISSION, texel[0], 1.0)
        look.specular *= wp.where(role == roles.SPECULAR, texel[3], 1.0)
        look.sizes[0] *= wp.where(role == roles.COAT, texel[0], 1.0)
        look.sizes[1] *= wp.where(role == roles.COAT_ROUGH, texel[1], 1.0)
        look.sizes[2] *= wp.where(role == roles.SHEEN_ROUGH, texel[3], 1.0)
    return look


@wp.func
def _own_color(meshes: Meshes, material: Material, mark: wp.vec3i, facet: Facet) -> wp.vec3:
    color, variation = wp.vec3(1.0), meshes.uses[mark[0] - 1].variation
    if (material.traits & PAINTED) != 0:
        color = xyz(color_of(meshes, facet.model, facet.vertices, facet.weights))
    if variation > 0.0:
        copy = as_bits(meshes.models[facet.model].copies[4 * mark[2] + 3][1])
        key = wp.uint32(copy // meshes.models[facet.model].pieces)
        if meshes.models[facet.model].holders.shape[0] > 0:
            key = wp.uint32(meshes.models[facet.model].holders[facet.vertices[0]][1])
        shifts = wp.vec3(uniform(key, 0), uniform(key, 1), uniform(key, 2)) + wp.vec3(uniform(key, 3))
        color = wp.cw_mul(color, wp.vec3(1.0) - 0.5 * variation * shifts)
    return color


@wp.func
def _dress(
    queue: Queue, meshes: Meshes, material: Material, slot: int, ray: Ray, surface: Surface, width: float
) -> None:
    mark = wp.vec3i(queue.looks[2 * slot][0], queue.looks[2 * slot][1], queue.looks[2 * slot][2])
    facet, white, normal = facet_of(meshes, mark, ray), wp.vec3(1.0), surface.shading
    sheen, sizes = unpack_shares(material.layers[0]), unpack_shares(material.layers[1])
    look = Look(
        _own_color(meshes, material, mark, facet), white, white, material.given, sheen, sizes, 1.0, normal, normal
    )
    to_world = wp.inverse(facet.to_copy * meshes.instances.all[mark[0] - 1].to_local)
    area = wp.length(wp.cross(to_world * facet.edges[0], to_world * facet.edges[1])) + 1.0e-30  # twice
    covered = width * width / (area * wp.max(wp.abs(wp.dot(ray.direction, surface.normal)), 0.05))
    for number in range(material.maps[0], material.maps[1]):
        lookup = meshes.materials.lookups[number]
        a, b, c = uvs_of(meshes, facet.model, facet.vertices, lookup.uv_set)
        start = mapped(lookup, a)
        to_b, to_c = mapped(lookup, b) - start, mapped(lookup, c) - start
        uv, spanned = start + facet.weights[1] * to_b + facet.weights[2] * to_c, to_b[0] * to_c[1] - to_b[1] * to_c[0]
        texel = mean_texel(meshes.materials.textures, lookup, uv, covered * wp.abs(spanned))
        if lookup.role >= roles.NORMAL:
            slope = wp.cw_mul(2.0 * xyz(texel) - white, wp.vec3(lookup.scale, lookup.scale, 1.0))
            tilted = _tilted(meshes, facet, to_world, normal, to_b, to_c, slope)
            look.normal = wp.where(lookup.role == roles.NORMAL, tilted, look.normal)
            look.coat_normal = wp.where(lookup.role == roles.NORMAL, look.coat_normal, tilted)
        else:
            look = _with_texel(look, lookup.role, texel)
    emission = wp.where((material.traits & UNLIT) != 0, look.color, look.emission)
    queue.hits[slot][2] = pack_direction(look.normal)
    queue.looks[2 * slot] = wp.vec4i(
        pack_shares(look.color), pack_shares(emission), pack_shares(look.tint), pack_shares(look.given)
    )
    last = pack_halves(look.specular, wp.max(wp.sqrt(0.5 * area), 1.0e-7))
    queue.looks[2 * slot + 1] = wp.vec4i(
        pack_shares(look.sheen), pack_shares(look.sizes), pack_direction(look.coat_normal), last
    )


@wp.kernel
def dress(queue: Queue, paths: Paths, meshes: Meshes, view: View, has_cones: bool) -> None:
    """In real time a texture is averaged over the ray's cone. Rays that are no paths have that of a pixel."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray = load_ray(queue, slot)
        if ray.reach > 0.0 and ray.reach < FAR:
            surface = load_surface(queue, slot, ray)
            material = meshes.materials.by_object[row_of(meshes.materials, surface.object, surface.part)]
            if (material.traits & DRESSED) != 0:
                width = view.now[0].lens.pitch * ray.reach
                if has_cones:
                    path = load_path(paths, slot)
                    width = wp.where(real_time(view), SHARPENING * (path.width + path.angle * ray.reach), 0.0)
                _dress(queue, meshes, material, slot, ray, surface, width)


def dressing(scenery: Scenery, paths: Paths, view: View, has_cones: bool = True) -> list[Shading]:
    """To go before any shading that reads a material."""
    return [(dress, paths, scenery.meshes, view, has_cones)] if scenery.is_dressed else []
