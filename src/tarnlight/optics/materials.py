"""What each object is made of, and what fills it."""

import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.packing import pack_shares, unpack_direction, unpack_halves, unpack_shares
from tarnlight.compute.random import combine, uniform
from tarnlight.optics.covers import Cover, covered
from tarnlight.optics.opaque import Paint
from tarnlight.optics.textures import Lookup, Textures

AIR, WATER = 0, 1  # the first two media
FOAM = 2  # the liquid's row of materials follows the objects'; then come the motes', and this far on the foam's
FOAM_REFLECTS, FOAM_TRANSMITS = 0.82, 0.18  # both diffusely
MIRROR_ROUGHNESS = 0.045  # a metal smoother than this is a mirror, and casts its light by photons
# A material's traits.
COMPENSATED = 1  # for light that meets several facets
DRESSED = 2  # a mesh's hits on it have looks
VARIES = 4  # and those hold its roughness, its metal and its transmission
PAINTED = 8  # by its vertices' colours
NO_BACK, GLOWS_BEHIND, UNLIT = 16, 32, 64  # see `Finish`
UNSAMPLED = 128  # no shadow ray or photon carries its glow
HOLED, MASKED = 256, 512  # it has an opacity; and its first map is of its colour
SEEN_THROUGH = 1024
FROTHY = 2048  # the foam of voxel water, whose specks are new in every other tick


@wp.struct
class Material:
    color: wp.vec3
    alpha: float
    emission: wp.vec3
    metallic: float
    specular: float
    ior: float
    clear: float  # the share of light that meets a dielectric boundary
    mirror: float  # and that which meets a perfect mirror; the rest meets an opaque surface
    medium: int  # AIR for what is opaque, and for a sheet of glass
    pattern: int  # or -1; for an object with parts, the first of theirs
    cover: int  # the first, or -1
    parts: int  # the row before that of its first part
    traits: int
    tint: wp.vec3  # of the dielectric finish
    layers: wp.vec2i  # see `Paint`
    coat_normal: wp.vec3  # zero for that of the surface
    subsurface: float
    depths: wp.vec3  # the mean, under the surface; zero for cloth, which the light goes straight through
    given: wp.vec3  # its roughness, metal and transmission, before its maps
    maps: wp.vec2i  # the first of its lookups, and their end
    opacity: float
    cutoff: float
    facet: float  # the side of a square as large as the triangle that was hit, where that glows


@wp.struct
class Medium:
    absorption: wp.vec3  # per metre
    pure_water: float  # 1 where water's own spectrum absorbs instead
    ior: float
    spread: float  # see `spectrum.bend`


@wp.struct
class Pattern:
    to_tiles: wp.mat33  # turns the world's axes into the object's, and metres into tiles
    origin: wp.vec3
    size: float
    grout: float  # as a share of a tile
    grout_color: wp.vec3
    variation: float
    object: int


@wp.struct
class Materials:
    by_object: wp.array[Material]
    media: wp.array[Medium]
    patterns: wp.array[Pattern]
    covers: wp.array[Cover]
    lookups: wp.array[Lookup]
    textures: Textures
    albedo: wp.array[wp.vec2]  # see `albedos`


@wp.func
def row_of(materials: Materials, number: int, part: int) -> int:
    """In `by_object`, of an object's `part`; that is 0 for an object of one material."""
    if part == 0:
        return number
    return materials.by_object[number].parts + part


@wp.func
def dressed(plain: Material, look: wp.vec4i, more: wp.vec4i) -> Material:
    """With what `dress` found at a hit."""
    m, sizes = plain, unpack_halves(more[3])
    m.color = wp.cw_mul(m.color, unpack_shares(look[0]))
    m.emission = wp.cw_mul(m.emission, unpack_shares(look[1]))
    m.tint = wp.cw_mul(m.tint, unpack_shares(look[2]))
    if (m.traits & VARIES) != 0:
        given = unpack_shares(look[3])
        m.alpha = wp.where(given[0] < MIRROR_ROUGHNESS, 0.0, given[0] * given[0])
        m.clear = given[2] * (1.0 - given[1])
        m.metallic = wp.min(given[1] / wp.max(1.0 - m.clear, 1.0e-6), 1.0)
    m.layers = wp.vec2i(more[0], more[1])
    m.coat_normal = unpack_direction(more[2])
    m.specular *= sizes[0]
    m.facet = sizes[1]
    return m


@wp.func
def paint_of(material: Material, color: wp.vec3, normal: wp.vec3, outer_ior: float) -> Paint:
    """Under water the dielectric finish all but vanishes, and a clear coat with it."""
    r, paint = (material.ior - outer_ior) / (material.ior + outer_ior), Paint()
    paint.color = color
    paint.metallic = material.metallic
    paint.facing = material.specular * wp.min(r * r * material.tint, wp.vec3(1.0))
    paint.edge = material.specular * wp.min(50.0 * r * r, 1.0)
    paint.alpha = material.alpha
    paint.compensates = (material.traits & COMPENSATED) != 0
    paint.subsurface = wp.where(is_rich(), material.subsurface, 0.0)
    paint.layers = material.layers
    if is_rich() and material.layers[1] != 0:
        fading = 5.0 * (1.5 - outer_ior) / (1.5 + outer_ior)
        paint.layers[1] = pack_shares(wp.cw_mul(unpack_shares(material.layers[1]), wp.vec3(fading * fading, 1.0, 1.0)))
        facing = wp.dot(material.coat_normal, normal)
        paint.coat_normal = wp.where(facing == 0.0, normal, material.coat_normal * wp.sign(facing))
    return paint


@wp.func
def _joint_cover(x: float, grout: float, width: float) -> float:
    """The share of the span `width` around `x` that lies in joints, which are centred on the integers."""
    a, b = x + 0.5 * (grout - width), x + 0.5 * (grout + width)
    within = wp.min(b - wp.floor(b), grout) - wp.min(a - wp.floor(a), grout)
    return wp.clamp(((wp.floor(b) - wp.floor(a)) * grout + within) / width, 0.0, 1.0)


@wp.func
def color_at(materials: Materials, material: Material, point: wp.vec3, normal: wp.vec3, blur: wp.vec3) -> wp.vec3:
    """The base colour, averaged over a footprint that spans `blur` metres along the world's axes."""
    if material.pattern < 0:
        return material.color
    pattern = materials.patterns[material.pattern]
    if wp.min(blur) > 1.5 * pattern.size:
        tiled = (1.0 - pattern.grout) * (1.0 - pattern.grout)
        return wp.lerp(pattern.grout_color, material.color * (1.0 - 0.5 * pattern.variation), tiled)
    p = pattern.to_tiles * (point - pattern.origin)
    across = int(wp.argmax(wp.abs(pattern.to_tiles * normal)))
    key = wp.uint32(across)
    face, sharpness = float(1.0), float(1.0)
    for lower in range(2):
        is_past = lower >= across  # the two axes along the face, in order
        row = wp.where(is_past, pattern.to_tiles[lower + 1], pattern.to_tiles[lower])
        x, width = wp.where(is_past, p[lower + 1], p[lower]), wp.max(wp.length(wp.cw_mul(row, blur)), 1.0e-3)
        face *= 1.0 - _joint_cover(x, pattern.grout, width)
        sharpness *= wp.clamp(1.5 - width, 0.0, 1.0)
        key = combine(key, int(wp.floor(x)))
    shade = 1.0 - pattern.variation * wp.lerp(0.5, uniform(key, 0), sharpness)
    return wp.lerp(pattern.grout_color, material.color * shade, face)


@wp.func
def finish_at(
    materials: Materials, material: Material, point: wp.vec3, normal: wp.vec3, shading: wp.vec3, blur: wp.vec3
) -> wp.vec3:
    """`color_at` under the covers, which only what is opaque has."""
    color = color_at(materials, material, point, normal, blur)
    return covered(materials.covers, material.cover, color, point, shading, wp.min(blur))
