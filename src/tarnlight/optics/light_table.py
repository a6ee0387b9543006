"""Gathers a scene's lights, its sky's peaks and its glowing objects into one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import warp as wp
from msgspec.structs import replace
from numpy.typing import NDArray

from tarnlight.compute.tables import Tables, records
from tarnlight.optics import daylight, spectrum
from tarnlight.optics.lights import BEAM, ELLIPSOID, PEAKS, POINT, SUN, TRIANGLES, Light, Lights
from tarnlight.optics.sky import Sky, SkyPicture
from tarnlight.scene import types

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Glow:
    """A glowing object: `corners` [triangles, 3, 3], or else the unit sphere, mapped by `axes` about `centre`."""

    number: int
    radiance: types.Spectrum
    centre: Array
    axes: Array
    corners: Array | None
    symmetric: bool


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
    radius: float = 0.0
    band: int = -1
    axes: Array = field(default_factory=lambda: np.eye(3))
    first: int = 0
    count: int = 0
    area: float = 0.0
    symmetric: int = 0
    object: int = -1  # that glows
    number: int = -1  # among the scene's lights; the device has no need of it

    @property
    def row(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())[:-1]


def make_lights(
    tables: Tables, scene: types.Scene, picture: SkyPicture, sky: Sky, glows: Sequence[Glow]
) -> tuple[Lights, list[Source]]:
    own = [*scene.lights, *([daylight.sun_of(scene.sky)] if isinstance(scene.sky, types.Daylight) else [])]
    sources = [_source(light, number) for number, light in enumerate(own)]
    sources.append(Source(PEAKS, np.ones(3), float(np.linalg.norm(picture.arrivals, axis=1).sum())))
    corners, cumulative = [np.zeros((0, 3, 3))], [np.zeros(0)]
    nominal, first = np.zeros(len(scene.objects) + 1), 0
    for glow in glows:
        source = Source(ELLIPSOID, np.array(glow.radiance), 0.0, glow.centre, axes=glow.axes, symmetric=glow.symmetric)
        source.object = glow.number
        if glow.corners is None:
            radii = np.linalg.norm(glow.axes, axis=0)
            source.radius, source.area = radii.max(), 4 * np.pi * (radii @ np.roll(radii, 1)) / 3
        else:
            turned = glow.corners @ glow.axes.T
            edges = turned[:, 1:] - turned[:, :1]
            areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1) / 2
            source.kind, source.first, source.count, source.area = TRIANGLES, first, len(areas), areas.sum()
            source.radius = np.linalg.norm(turned, axis=2).max()
            corners += [glow.corners, np.zeros((1, 3, 3))]
            cumulative += [np.zeros(1), np.cumsum(areas) / source.area]
            first += len(areas) + 1
        source.strength = source.color @ spectrum.LUMINANCE * source.area / 4
        nominal[glow.number] = (2 if glow.symmetric else 1) / source.area
        sources.append(source)
    sources = sorted((source for source in sources if source.strength > 0), key=lambda source: source.kind)
    lights = Lights()
    lights.all = tables.put("lights", records(Light, [source.row for source in sources]), Light)
    lights.distant = tables.put("distant lights", np.array([sum(source.kind <= PEAKS for source in sources)]), int)
    lights.corners = tables.put("glowing corners", np.concatenate(corners), wp.mat33)
    lights.cumulative = tables.put("glowing shares", np.concatenate(cumulative), float)
    lights.nominal = tables.put("glowing densities", nominal, float)
    lights.sky = sky
    return lights, sources


def unplaced(light: types.Light) -> types.Light:
    """All of a light that `move_lamps` cannot change."""
    if isinstance(light, types.Sun):
        return light
    light = replace(light, position=(0.0, 0.0, 0.0))
    return light if isinstance(light, types.Point) else replace(light, direction=(0.0, -1.0, 0.0))


def move_lamps(lights: Lights, sources: list[Source], old: Sequence[types.Light], new: Sequence[types.Light]) -> None:
    for row, source in enumerate(sources):
        if 0 <= source.number < len(new) and old[source.number] != new[source.number]:
            sources[row] = _source(new[source.number], source.number)
            lights.all[row : row + 1].assign(records(Light, [sources[row].row]))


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
        case types.Beam():
            source.kind, source.radius = BEAM, light.radius
            if light.wavelength is not None:
                source.color = source.strength * spectrum.laser_color(light.wavelength)
                source.band = spectrum.band_of(light.wavelength)
    return source
