"""What each object is made of, and what fills it."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.random import combine, uniform
from tarnlight.compute.tables import Tables, records
from tarnlight.optics import spectrum
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

AIR, WATER = 0, 1  # the first two media
MOST_MEDIA = 256  # a path keeps its nested media in a byte each
FOAM = 2  # the liquid's row of materials follows the objects'; then come the motes', and this far on the foam's
FOAM_REFLECTS, FOAM_TRANSMITS = 0.82, 0.18  # both diffusely
MIRROR_ROUGHNESS = 0.045  # a metal smoother than this is a mirror, and casts its light by photons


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
    pattern: int  # or -1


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


@wp.struct
class Materials:
    by_object: wp.array[Material]
    media: wp.array[Medium]
    patterns: wp.array[Pattern]
    albedo: wp.array[wp.vec2]  # see `microfacet.tabulate_albedo`


def roughness_of(material: types.Material) -> float:
    return material.roughness if material.roughness is not None else 0.0 if material.transmission else 0.5


def specular_shares(material: types.Material) -> tuple[float, float]:
    """`Material.clear` and `Material.mirror`."""
    mirror = material.metallic if roughness_of(material) < MIRROR_ROUGHNESS else 0.0
    return material.transmission * (1 - material.metallic), mirror


def make_materials(tables: Tables, scene: types.Scene, sheets: Sequence[bool]) -> tuple[Materials, list[int]]:
    """Also gives the medium inside each object; `sheets` have none. Patterns are left to be posed.

    A scene that is refused leaves the tables as they were.
    """
    media = [((0.0, 0.0, 0.0), 0.0, 1.0, 0.0), _water(scene.liquid)]
    rows, patterns, insides = [], [], []
    for item, is_sheet in zip(scene.objects, sheets, strict=True):
        m = item.material
        clear, mirror = specular_shares(m)
        medium = (m.absorption, 0.0, m.ior, spectrum.spread(m.ior, m.dispersion))
        filled = clear and not is_sheet
        if filled and medium not in media[2:]:
            media.append(medium)
            if len(media) > MOST_MEDIA:
                raise InputError(
                    f"objects: more than {MOST_MEDIA - 2} combinations of ior, dispersion and absorption;"
                    " let transparent objects share them"
                )
        if tiles := m.tiles:
            grout = min(tiles.grout / tiles.size, 1)
            patterns.append((np.eye(3), np.zeros(3), tiles.size, grout, tiles.grout_color, tiles.variation))
        color = m.color if m.color is not None else (1.0, 1.0, 1.0) if m.transmission else (0.8, 0.8, 0.8)
        alpha = 0.0 if roughness_of(m) < MIRROR_ROUGHNESS else roughness_of(m) ** 2
        # What the mirror takes is no longer part of the opaque surface.
        opaque = 1 - clear - mirror
        metallic = min((m.metallic - mirror) / opaque, 1.0) if opaque > 1e-6 else 0.0
        inside, pattern = media.index(medium, 2) if filled else AIR, len(patterns) - 1 if m.tiles else -1
        insides.append(inside)
        rows.append((color, alpha, m.emission, metallic, m.specular, m.ior, clear, mirror, inside, pattern))
    rows.append(((1.0, 1.0, 1.0), 0.0, (0.0, 0.0, 0.0), 0.0, 1.0, media[WATER][2], 1.0, 0.0, WATER, -1))
    rows += rows[-1], ((FOAM_REFLECTS,) * 3, 1.0, (0.0, 0.0, 0.0), 0.0, 0.0, 1.0, 0.0, 0.0, AIR, -1)
    materials = Materials()
    materials.by_object = tables.put("materials", records(Material, rows), Material)
    materials.media = tables.put("media", records(Medium, media), Medium)
    materials.patterns = tables.put("patterns", records(Pattern, patterns), Pattern)
    return materials, insides


def _water(liquid: types.Liquid | None) -> tuple[types.Spectrum, float, float, float]:
    ior, absorption = (liquid.ior, liquid.absorption) if liquid else (None, None)
    spread = 0.0 if ior else spectrum.spread(spectrum.WATER_IOR, spectrum.WATER_DISPERSION)
    return absorption or (0.0, 0.0, 0.0), float(absorption is None), ior or spectrum.WATER_IOR, spread


@wp.func
def coat_of(material: Material, outer_ior: float) -> wp.vec2:
    """The reflectance of the dielectric finish head on and at the edge. Under water it all but vanishes."""
    r = (material.ior - outer_ior) / (material.ior + outer_ior)
    return material.specular * wp.vec2(r * r, wp.min(50.0 * r * r, 1.0))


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
