"""What each object is made of, and what fills it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.random import combine, uniform
from tarnlight.compute.tables import Tables, records
from tarnlight.optics import spectrum
from tarnlight.optics.covers import Cover, cover_rows, covered
from tarnlight.scene import types
from tarnlight.scene.defaults import color_of, roughness_of
from tarnlight.scene.errors import InputError

AIR, WATER = 0, 1  # the first two media
MOST_MEDIA = 256  # a path keeps its nested media in a byte each
PARTS = 255  # materials of one object
FOAM = 2  # the liquid's row of materials follows the objects'; then come the motes', and this far on the foam's
FOAM_REFLECTS, FOAM_TRANSMITS = 0.82, 0.18  # both diffusely
FALL = types.Material(color=(0.62, 0.8, 0.95), specular=0)  # voxel water as it falls,
LAKE = types.Material(transmission=1, ior=1.333, absorption=(0.9, 0.22, 0.2))  # and elsewhere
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
    pattern: int  # or -1; for an object with parts, the first of theirs
    cover: int  # the first, or -1
    parts: int  # the row before that of its first part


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
    albedo: wp.array[wp.vec2]  # see `microfacet.tabulate_albedo`


def palette_of(item: types.Object, own: Sequence[types.Material], solids: int) -> list[types.Material]:
    """The 255 materials of an object's voxels. The `solids` are the scene's, then their `own`, then the object's."""
    given = item.shape.palette if isinstance(item.shape, types.Voxels) else []
    entries = [*given, *own[len(given) :], *[item.material] * solids]
    return [*entries[:solids], FALL, *[LAKE] * PARTS][:PARTS]


def specular_shares(material: types.Material) -> tuple[float, float]:
    """`Material.clear` and `Material.mirror`."""
    mirror = material.metallic if roughness_of(material) < MIRROR_ROUGHNESS else 0.0
    return material.transmission * (1 - material.metallic), mirror


def make_materials(
    tables: Tables, scene: types.Scene, sheets: Sequence[bool], palettes: Mapping[int, Sequence[types.Material]]
) -> tuple[Materials, NDArray[Any]]:
    """Also gives the rows. `sheets` have no inside, and `palettes` go by object. Patterns are posed later.

    A scene that is refused leaves the tables as they were.
    """
    rows, made, first_part = [], _Rows(scene.liquid), len(scene.objects) + FOAM
    parts: dict[tuple[Any, ...], int] = {}  # equal palettes share their rows
    for number, (item, is_sheet) in enumerate(zip(scene.objects, sheets, strict=True)):
        if number in palettes:
            first_pattern, entries = len(made.patterns), {id(entry): entry for entry in palettes[number]}
            own = {key: made.row(entry, number) for key, entry in entries.items()}
            start = parts.setdefault(tuple(own[id(entry)] for entry in palettes[number]), len(parts) * PARTS)
            pattern = first_pattern if len(made.patterns) > first_pattern else -1
            rows.append((*made.row(types.Material(), number)[:-3], pattern, -1, first_part + start))
        else:
            rows.append(made.row(item.material, number, is_sheet))
    water = ((1.0, 1.0, 1.0), 0.0, (0.0, 0.0, 0.0), 0.0, 1.0, made.media[WATER][2], 1.0, 0.0, WATER, -1, -1, 0)
    foam = ((FOAM_REFLECTS,) * 3, 1.0, (0.0, 0.0, 0.0), 0.0, 0.0, 1.0, 0.0, 0.0, AIR, -1, -1, 0)
    table = records(Material, [*rows, water, water, foam, *(row for palette in parts for row in palette)])
    materials = Materials()
    materials.by_object = tables.put("materials", table, Material)
    materials.media = tables.put("media", records(Medium, made.media), Medium)
    materials.patterns = tables.put("patterns", records(Pattern, made.patterns), Pattern)
    materials.covers = tables.put("covers", records(Cover, made.covers), Cover)
    return materials, table


class _Rows:
    """Makes rows of materials, and the media and patterns that they name."""

    def __init__(self, liquid: types.Liquid | None) -> None:
        self.media = [((0.0, 0.0, 0.0), 0.0, 1.0, 0.0), _water(liquid)]
        self.patterns: list[tuple[Any, ...]] = []
        self.covers: list[tuple[Any, ...]] = []

    def row(self, m: types.Material, number: int, is_sheet: bool = False) -> tuple[Any, ...]:
        clear, mirror = specular_shares(m)
        medium = (m.absorption, 0.0, m.ior, spectrum.spread(m.ior, m.dispersion))
        filled = clear and not is_sheet
        if filled and medium not in self.media[2:]:
            self.media.append(medium)
            if len(self.media) > MOST_MEDIA:
                raise InputError(
                    f"objects: more than {MOST_MEDIA - 2} combinations of ior, dispersion and absorption;"
                    " let transparent objects share them"
                )
        if tiles := m.tiles:
            grout = min(tiles.grout / tiles.size, 1)
            self.patterns.append(
                (np.eye(3), np.zeros(3), tiles.size, grout, tiles.grout_color, tiles.variation, number)
            )
        cover = len(self.covers) if m.covers else -1
        self.covers += cover_rows(m.covers)
        alpha = 0.0 if roughness_of(m) < MIRROR_ROUGHNESS else roughness_of(m) ** 2
        # What the mirror takes is no longer part of the opaque surface.
        opaque = 1 - clear - mirror
        metallic = min((m.metallic - mirror) / opaque, 1.0) if opaque > 1e-6 else 0.0
        inside, pattern = self.media.index(medium, 2) if filled else AIR, len(self.patterns) - 1 if m.tiles else -1
        return color_of(m), alpha, m.emission, metallic, m.specular, m.ior, clear, mirror, inside, pattern, cover, 0


def _water(liquid: types.Liquid | None) -> tuple[types.Spectrum, float, float, float]:
    ior, absorption = (liquid.ior, liquid.absorption) if liquid else (None, None)
    spread = 0.0 if ior else spectrum.spread(spectrum.WATER_IOR, spectrum.WATER_DISPERSION)
    return absorption or (0.0, 0.0, 0.0), float(absorption is None), ior or spectrum.WATER_IOR, spread


@wp.func
def row_of(materials: Materials, number: int, part: int) -> int:
    """In `by_object`, of an object's `part`; that is 0 for an object of one material."""
    if part == 0:
        return number
    return materials.by_object[number].parts + part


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


@wp.func
def finish_at(
    materials: Materials, material: Material, point: wp.vec3, normal: wp.vec3, shading: wp.vec3, blur: wp.vec3
) -> wp.vec3:
    """`color_at` under the covers, which only what is opaque has."""
    color = color_at(materials, material, point, normal, blur)
    return covered(materials.covers, material.cover, color, point, shading, wp.min(blur))
