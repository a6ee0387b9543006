"""Gathers a scene's lights, its sky's peaks and its glowing objects into one table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import warp as wp
from msgspec.structs import replace
from numpy.typing import NDArray

from tarnlight.compute.tables import Tables, records
from tarnlight.formats.finishes import EMISSION, Finish
from tarnlight.optics import spectrum
from tarnlight.optics.clusters import Clusters, Shining
from tarnlight.optics.glows import Facets
from tarnlight.optics.lights import BEAM, ELLIPSOID, MOST_WEIGHED, PEAKS, POINT, SUN, TRIANGLES, Facet, Light, Lights
from tarnlight.optics.sky import SkyPicture, own_sun
from tarnlight.scene import types

Array = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Glow:
    """A glowing object: its `facets`, or else the unit sphere, mapped by `axes` about `centre`."""

    number: int
    radiance: types.Spectrum
    centre: Array
    axes: Array
    facets: Facets | None
    symmetric: bool = False
    worn: Sequence[Finish] = ()  # by a mesh, whose facets have a tree
    parts: int = 0  # the row of the first of those


@dataclass
class Source:
    """`Light` on the host, field for field."""

    kind: int
    color: Array
    strength: float
    position: Array = field(default_factory=lambda: np.zeros(3))
    direction: Array = field(default_factory=lambda: np.array([0.0, -1.0, 0.0]))
    cap: float = 2.0
    full_cap: float = 2.0
    is_square: bool = False
    radius: float = 0.0
    band: int = -1
    axes: Array = field(default_factory=lambda: np.eye(3))
    first: int = 0
    count: int = 0
    tree: int = -1
    parts: int = 0
    area: float = 0.0
    symmetric: int = 0
    object: int = -1  # that glows
    number: int = -1  # among the scene's lights; the device has no need of it

    @property
    def row(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())[:-1]


class LightTable:
    """`lamps` are the scene's lights and those of its models."""

    def __init__(
        self,
        tables: Tables,
        lamps: Sequence[types.Light],
        sky: types.Sky | None,
        picture: SkyPicture,
        glows: Sequence[Glow],
        objects: int,
    ) -> None:
        self._lamps = lamps
        own = [*lamps, *own_sun(sky)]
        sources = [_source(light, number) for number, light in enumerate(own)]
        sources.append(Source(PEAKS, np.ones(3), float(np.linalg.norm(picture.arrivals, axis=1).sum())))
        sources += [_glowing(glow) for glow in glows]
        distant, nearby, beams = (
            sorted((it for it in sources if it.strength > 0 and it.kind in kinds), key=lambda it: it.kind)
            for kinds in ((SUN, PEAKS), (POINT, TRIANGLES, ELLIPSOID), (BEAM,))
        )
        self.sources, self.lights = [*distant, *nearby, *beams], Lights()
        glowing, self._first = dict(zip(glows, sources[len(own) + 1 :], strict=True)), len(distant)
        trees = {glow.number: glow.facets.tree for glow in glows if glow.facets and glow.worn}
        is_crowded = len(nearby) > MOST_WEIGHED or sum(it.object in trees for it in nearby) > 1
        shining = (
            Shining(it.position, it.axes, it.radius, it.strength, trees.get(it.object), it.count) for it in nearby
        )
        self._clusters = Clusters(list(shining)) if is_crowded else None
        self._leaves = {it.object: number for number, it in enumerate(nearby)}
        self._is_stale = False
        self._send_facets(tables, glowing)
        members = self._clusters.members if self._clusters else np.zeros((0, 2), int)
        self.lights.clusters = tables.put("light clusters", np.add(members, (self._first, 0)), wp.vec2i)
        total, nominal = sum(it.strength for it in nearby), np.zeros(objects + 1)
        self.lights.strength = tables.put("nearby strength", np.array([total]), float)
        chanced = [np.max(it.facets.radiances * it.radiance) for it in glows if it.facets and it.worn and is_crowded]
        self.by_chance = float(max(chanced, default=0))
        """The brightest radiance that is largely left to the paths' own rays."""
        for source in self.sources:
            if source.object >= 0:
                # A mesh among many is seldom chosen, so a glossy surface does better to find it by its own ray.
                share = source.strength / total if is_crowded and source.object in trees else 1
                nominal[source.object] = share * (1 + source.symmetric) / source.area
        self.lights.all = tables.put("lights", records(Light, [source.row for source in self.sources]), Light)
        self.lights.distant = tables.put("distant lights", np.cumsum([len(distant), len(nearby)]), int)
        self.lights.nominal = tables.put("glowing densities", nominal, float)

    def move_lamps(self, lamps: Sequence[types.Light]) -> bool:
        """For lamps that differ in nothing but their places and directions. Gives whether any does."""
        has_moved = lamps != self._lamps
        for row, source in enumerate(self.sources):
            if 0 <= source.number < len(lamps) and self._lamps[source.number] != lamps[source.number]:
                self.sources[row] = _source(lamps[source.number], source.number)
                self.lights.all[row : row + 1].assign(records(Light, [self.sources[row].row]))
                if self._clusters and self.sources[row].kind == POINT:
                    self._clusters.positions[row - self._first], self._is_stale = self.sources[row].position, True
        self._lamps = lamps
        return has_moved

    def follow(self, poses: Iterable[tuple[int, Array, Array]]) -> None:
        """Brings the tree of nearby lights up to the lamps, and to the centres and axes of objects that have moved."""
        if clusters := self._clusters:
            for number, centre, axes in poses:
                if number in self._leaves:
                    leaf, self._is_stale = self._leaves[number], True
                    clusters.positions[leaf], clusters.axes[leaf] = centre, axes
            if self._is_stale:
                tree, self._is_stale = clusters.tree(), False
                self.lights.trees[: len(tree)].assign(tree)

    def _send_facets(self, tables: Tables, glowing: dict[Glow, Source]) -> None:
        """Objects of one shape share theirs."""
        rows, cumulative, trees = (
            [records(Facet, [])],
            [np.zeros(0)],
            [self._clusters.tree() if self._clusters else np.zeros((0, 4))],
        )
        starts: dict[Facets, tuple[int, int]] = {}
        for glow, source in glowing.items():
            if facets := glow.facets:
                if facets not in starts:
                    starts[facets] = sum(map(len, rows)), sum(map(len, trees)) if glow.worn else -1
                    rows.append(_facet_rows(facets, glow.worn))
                    cumulative += [np.zeros(1), np.cumsum(facets.powers) / facets.powers.sum()]
                    trees += [facets.tree] if glow.worn else []
                source.first, source.tree = starts[facets]
        self.lights.facets = tables.put("glowing facets", np.concatenate(rows, dtype=rows[0].dtype), Facet)
        self.lights.cumulative = tables.put("glowing shares", np.concatenate(cumulative), float)
        self.has_trees = any(map(len, trees))
        self.lights.trees = tables.put("light trees", np.concatenate(trees), wp.vec4)


def _glowing(glow: Glow) -> Source:
    source = Source(ELLIPSOID, np.array(glow.radiance), 0.0, glow.centre, axes=glow.axes, symmetric=glow.symmetric)
    source.object, source.parts = glow.number, glow.parts
    if glow.facets is None:
        radii = np.linalg.norm(glow.axes, axis=0)
        source.radius, source.area = radii.max(), 4 * np.pi * (radii @ np.roll(radii, 1)) / 3
        bright = source.area
    else:
        areas = np.linalg.norm(glow.facets.normals @ np.linalg.inv(glow.axes), axis=1) * np.linalg.det(glow.axes)
        source.kind, source.count, source.area, bright = (
            TRIANGLES,
            len(areas),
            areas.sum(),
            areas @ glow.facets.strengths,
        )
        source.radius = np.linalg.norm(glow.facets.corners.reshape(-1, 3) @ glow.axes.T, axis=1).max()
    source.strength = source.color @ spectrum.LUMINANCE * bright / 4
    return source


def _facet_rows(facets: Facets, worn: Sequence[Finish]) -> NDArray[Any]:
    rows = np.zeros(len(facets.corners) + 1, records(Facet, []).dtype)
    lookups = np.array([sorted(it.maps).index(EMISSION) if EMISSION in it.maps else -1 for it in worn or [Finish()]])
    values = facets.corners, facets.radiances, lookups[facets.parts], facets.parts, *facets.uvs.transpose(2, 0, 1)
    for name, column in zip(rows.dtype.names or (), values, strict=True):
        rows[name][:-1] = column
    return rows


def unplaced(light: types.Light) -> types.Light:
    """All of a light that `move_lamps` cannot change."""
    if isinstance(light, types.Sun):
        return light
    light = replace(light, position=(0.0, 0.0, 0.0))
    return light if isinstance(light, types.Point) else replace(light, direction=(0.0, -1.0, 0.0))


def _cap(degrees_across: float) -> float:
    return 2 * np.sin(np.radians(degrees_across) / 4) ** 2


def _source(light: types.Light, number: int) -> Source:
    color = np.array(light.intensity if isinstance(light, types.Point | types.Spot) else light.irradiance, float)
    source = Source(POINT, color, color @ spectrum.LUMINANCE, number=number)
    if not isinstance(light, types.Sun):
        source.position = np.array(light.position, float)
    if not isinstance(light, types.Point):
        source.direction = np.array(light.direction) / np.linalg.norm(light.direction)
    match light:
        case types.Sun():
            source.kind, source.cap = SUN, _cap(light.angle)
        case types.Spot():
            source.cap, source.full_cap = _cap(light.angle), _cap(light.angle * (1 - max(light.softness, 1e-4)))
            source.is_square = light.fading == "square"
        case types.Beam():
            source.kind, source.radius = BEAM, light.radius
            if light.wavelength is not None:
                source.color = source.strength * spectrum.laser_color(light.wavelength)
                source.band = spectrum.band_of(light.wavelength)
    return source
