"""Gathers a scene's materials into rows, with the media, patterns and pictures that they name."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tarnlight.compute.packing import packed_shares
from tarnlight.compute.tables import Tables, records
from tarnlight.formats import finishes
from tarnlight.formats.finishes import SOLID, Finish, Map
from tarnlight.optics import materials as traits
from tarnlight.optics import spectrum
from tarnlight.optics.covers import Cover, cover_rows
from tarnlight.optics.materials import (
    AIR,
    FOAM,
    FOAM_REFLECTS,
    MIRROR_ROUGHNESS,
    WATER,
    Material,
    Materials,
    Medium,
    Pattern,
)
from tarnlight.optics.textures import Atlas, Image, Lookup
from tarnlight.scene import types
from tarnlight.scene.defaults import color_of, roughness_of
from tarnlight.scene.errors import InputError

MOST_MEDIA = 256  # a path keeps its nested media in a byte each
PARTS = 255  # materials of one object's voxels
FALL = types.Material(color=(0.62, 0.8, 0.95), specular=0)  # voxel water as it falls,
LAKE = types.Material(transmission=1, ior=1.333, absorption=(0.9, 0.22, 0.2))  # and elsewhere
BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)


class Row(NamedTuple):
    """`Material` on the host, field for field."""

    color: types.Color = WHITE
    alpha: float = 0.0
    emission: types.Spectrum = BLACK
    metallic: float = 0.0
    specular: float = 1.0
    ior: float = 1.5
    clear: float = 0.0
    mirror: float = 0.0
    medium: int = AIR
    pattern: int = -1
    cover: int = -1
    parts: int = 0
    traits: int = 0
    tint: types.Spectrum = WHITE
    layers: tuple[int, int] = (0, 0)
    coat_normal: types.Vector = BLACK
    subsurface: float = 0.0
    depths: types.Vector = WHITE
    given: types.Vector = BLACK
    maps: tuple[int, int] = (0, 0)
    opacity: float = 1.0
    cutoff: float = SOLID
    facet: float = 0.0


@dataclass(frozen=True)
class Wardrobe:
    """What a mesh wears: its own `finishes`, or with none its object's material."""

    finishes: Sequence[Finish]
    unsampled: frozenset[int]  # the parts whose glow only chance finds
    is_varied: bool  # by its vertices' colours, or from copy to copy
    scale: float  # metres to a unit of its file


def palette_of(item: types.Object, own: Sequence[types.Material], solids: int) -> list[types.Material]:
    """The 255 materials of an object's voxels. The `solids` are the scene's, then their `own`, then the object's."""
    given = item.shape.palette if isinstance(item.shape, types.Voxels) else []
    entries = [*given, *own[len(given) :], *[item.material] * solids]
    return [*entries[:solids], FALL, *[LAKE] * PARTS][:PARTS]


def specular_shares(material: types.Material, varies: bool = False) -> tuple[float, float]:
    """`Material.clear` and `Material.mirror`; the most that they come to, if a texture `varies` them."""
    if varies:
        return material.transmission, 0.0
    is_bare = roughness_of(material) < MIRROR_ROUGHNESS and not (material.clearcoat or any(material.sheen))
    return material.transmission * (1 - material.metallic), material.metallic * is_bare


def images_of(wardrobes: Mapping[int, Wardrobe]) -> list[Image]:
    worn = {id(each.finishes): each.finishes for each in wardrobes.values()}.values()
    return [*dict.fromkeys(_image(*entry) for own in worn for finish in own for entry in finish.maps.items())]


class MaterialTable:
    """`sheets` have no inside; `palettes` and `wardrobes` go by object. Patterns are posed later."""

    def __init__(
        self,
        scene: types.Scene,
        sheets: Sequence[bool],
        palettes: Mapping[int, Sequence[types.Material]],
        wardrobes: Mapping[int, Wardrobe],
        atlas: Atlas,
    ) -> None:
        self._atlas, self._traits = atlas, traits.COMPENSATED * scene.quality.compensation
        self._media = [(BLACK, 0.0, 1.0, 0.0), _water(scene.liquid)]
        self._patterns: list[tuple[Any, ...]] = []
        self._covers: list[tuple[Any, ...]] = []
        self._lookups: list[tuple[Any, ...]] = []
        self._parts: list[Row] = []
        self._starts: dict[object, int] = {}
        rows, before = [], len(scene.objects) + FOAM
        for number, (item, is_sheet) in enumerate(zip(scene.objects, sheets, strict=True)):
            worn = wardrobes.get(number)
            if number in palettes:
                rows.append(self._palette(palettes[number], number, before))
            elif worn and worn.finishes:
                rows.append(self._wardrobe(worn, is_sheet, before))
            elif worn:
                rows.append(self._worn(Finish(item.material), worn, 0, is_sheet, number))
            else:
                rows.append(self._row(item.material, number, is_sheet))
        water, foam = (
            Row(ior=self._media[WATER][2], clear=1.0, medium=WATER),
            Row((FOAM_REFLECTS,) * 3, 1.0, specular=0.0),
        )
        self.rows: NDArray[Any] = records(Material, [tuple(row) for row in (*rows, water, water, foam, *self._parts)])

    def send(self, tables: Tables) -> Materials:
        materials = Materials()
        materials.by_object, materials.textures = tables.put("materials", self.rows, Material), self._atlas.textures
        materials.media = tables.put("media", records(Medium, self._media), Medium)
        materials.patterns = tables.put("patterns", records(Pattern, self._patterns), Pattern)
        materials.covers = tables.put("covers", records(Cover, self._covers), Cover)
        materials.lookups = tables.put("lookups", records(Lookup, self._lookups), Lookup)
        return materials

    def _palette(self, palette: Sequence[types.Material], number: int, before: int) -> Row:
        first_pattern, entries = len(self._patterns), {id(entry): entry for entry in palette}
        own = {key: self._row(entry, number) for key, entry in entries.items()}
        rows = tuple(own[id(entry)] for entry in palette)
        if self._starts.setdefault(rows, len(self._parts)) == len(self._parts):  # equal palettes share their rows
            self._parts += rows
        return Row(
            pattern=first_pattern if len(self._patterns) > first_pattern else -1, parts=before + self._starts[rows]
        )

    def _wardrobe(self, worn: Wardrobe, is_sheet: bool, before: int) -> Row:
        scale = worn.scale if any(any(finish.material.absorption) for finish in worn.finishes) else 1
        key = id(worn.finishes), worn.unsampled, worn.is_varied, scale
        if self._starts.setdefault(key, len(self._parts)) == len(self._parts):
            for part, finish in enumerate(worn.finishes):
                shrunk = replace(finish.material, absorption=tuple(each / scale for each in finish.material.absorption))
                self._parts.append(self._worn(dataclasses.replace(finish, material=shrunk), worn, part, is_sheet, -1))
        return Row(parts=before + self._starts[key])

    def _worn(self, finish: Finish, worn: Wardrobe, part: int, is_sheet: bool, number: int) -> Row:
        m, varies = finish.material, finish.varies
        row = self._row(m, number, is_sheet if finish.is_thin is None else finish.is_thin, varies)
        first = len(self._lookups)
        self._lookups += [self._lookup(*entry) for entry in sorted(finish.maps.items())]
        own = {
            traits.DRESSED: finish.maps or worn.is_varied or any(m.emission),
            traits.VARIES: varies,
            traits.PAINTED: worn.finishes,
            traits.NO_BACK: not finish.has_back,
            traits.GLOWS_BEHIND: finish.glows_behind,
            traits.UNLIT: finish.is_unlit,
            traits.UNSAMPLED: part in worn.unsampled or finish.is_unlit,
            traits.HOLED: finish.cutoff != SOLID,
            traits.MASKED: finishes.COLOR in finish.maps,
        }
        if finish.is_unlit:
            row = row._replace(color=BLACK, emission=row.color)
        row = row._replace(traits=row.traits | sum(trait for trait, holds in own.items() if holds))
        return row._replace(maps=(first, len(self._lookups)), opacity=finish.opacity, cutoff=finish.cutoff)

    def _lookup(self, role: int, use: Map) -> tuple[Any, ...]:
        image, role = self._atlas.firsts[_image(role, use)], finishes.NORMAL if role == finishes.BUMP else role
        return role, image, use.uv_set, use.transform[:3], use.transform[3:], use.wraps, use.is_blocky, use.scale

    def _row(self, m: types.Material, number: int, is_sheet: bool = False, varies: bool = False) -> Row:
        (clear, mirror), roughness = specular_shares(m, varies), roughness_of(m)
        medium = (m.absorption, 0.0, m.ior, spectrum.spread(m.ior, m.dispersion))
        filled = clear and not is_sheet
        if filled and medium not in self._media[2:]:
            self._media.append(medium)
            if len(self._media) > MOST_MEDIA:
                raise InputError(
                    f"objects: more than {MOST_MEDIA - 2} combinations of ior, dispersion and absorption;"
                    " let transparent objects share them"
                )
        if tiles := m.tiles:
            grout = min(tiles.grout / tiles.size, 1)
            self._patterns.append(
                (np.eye(3), np.zeros(3), tiles.size, grout, tiles.grout_color, tiles.variation, number)
            )
        cover = len(self._covers) if m.covers else -1
        self._covers += cover_rows(m.covers)
        opaque = 1 - clear - mirror  # what the mirror takes is no longer part of the opaque surface
        sizes = packed_shares((m.clearcoat, m.clearcoat_roughness, m.sheen_roughness))
        return Row(
            color=color_of(m),
            alpha=0.0 if roughness < MIRROR_ROUGHNESS else roughness**2,
            emission=m.emission,
            metallic=min((m.metallic - mirror) / opaque, 1.0) if opaque > 1e-6 else 0.0,
            specular=m.specular,
            ior=m.ior,
            clear=clear,
            mirror=mirror,
            medium=self._media.index(medium, 2) if filled else AIR,
            pattern=len(self._patterns) - 1 if m.tiles else -1,
            cover=cover,
            traits=self._traits | traits.SEEN_THROUGH * (clear > 0) | traits.FROTHY * (m is FALL),
            tint=m.specular_color,
            layers=(packed_shares(m.sheen), sizes) if m.clearcoat or any(m.sheen) else (0, 0),
            subsurface=m.subsurface * (not is_sheet or m.subsurface_radius == BLACK),
            depths=m.subsurface_radius,
            given=(roughness, m.metallic, m.transmission),
        )


def _image(role: int, use: Map) -> Image:
    return finishes.as_normals(use.picture) if role == finishes.BUMP else use.picture, role <= finishes.TINT_AND_GLOSS


def _water(liquid: types.Liquid | None) -> tuple[types.Spectrum, float, float, float]:
    ior, absorption = (liquid.ior, liquid.absorption) if liquid else (None, None)
    spread = 0.0 if ior else spectrum.spread(spectrum.WATER_IOR, spectrum.WATER_DISPERSION)
    return absorption or BLACK, float(absorption is None), ior or spectrum.WATER_IOR, spread
