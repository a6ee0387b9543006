"""Light from far away, as an equirectangular picture in two parts.

The *glow* is the picture cut off a little above its mean: paths find it well by chance, through glass too. The *peaks*
are the rest, such as the sun in a photograph: they are sampled as a light, and cast photons.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.packing import xyz
from tarnlight.compute.random import pick
from tarnlight.compute.tables import Tables
from tarnlight.formats.images import read_image
from tarnlight.optics import daylight, studio
from tarnlight.optics.spectrum import LUMINANCE
from tarnlight.scene import types
from tarnlight.scene.errors import naming

GLOW_LIMIT = 4.0  # times the mean luminance of the glow
MADE_ROWS = 256


@wp.struct
class Sky:
    rows: int
    columns: int
    glow: wp.array[wp.vec4]
    peaks: wp.array[wp.vec4]  # radiance, then the density of sampling over the picture; empty if there are none
    texels: wp.array[int]  # those that have a peak
    cumulative: wp.array[float]  # their chances, from 0 to 1
    turn: wp.array[float]  # about y, in turns


@dataclass(frozen=True)
class SkyPicture:
    glow: NDArray[np.float32]  # [rows, columns, 3]
    texels: NDArray[np.intp]
    peaks: NDArray[np.float32]  # [texels, 3]
    arrivals: NDArray[np.float64]  # [texels, 3]: the direction to each, as long as the luminous irradiance it gives
    turn: float


def _directions(
    row: NDArray[np.intp], column: NDArray[np.intp], shape: tuple[int, ...], turn: float
) -> NDArray[np.float64]:
    down, around = np.pi * (row + 0.5) / shape[0], 2 * np.pi * ((column + 0.5) / shape[1] - 0.5 - turn)
    return np.stack([np.sin(down) * np.sin(around), np.cos(down), -np.sin(down) * np.cos(around)], axis=-1)


def _all_directions(rows: int, columns: int) -> NDArray[np.float64]:
    row, column = np.indices((rows, columns))
    return _directions(row, column, (rows, columns), 0.0)


def own_sun(sky: types.Sky | None) -> list[types.Sun]:
    if isinstance(sky, types.Studio):
        return [studio.key_of(sky)]
    return [daylight.sun_of(sky)] if isinstance(sky, types.Daylight) else []


def picture_of(sky: types.Sky | None) -> SkyPicture:
    turn = 0.0
    match sky:
        case None:
            image = np.zeros((1, 1, 3), np.float32)
        case types.UniformSky():
            image = np.full((1, 1, 3), sky.radiance, np.float32)
        case types.ImageSky():
            with naming("sky.path"):
                image, turn = read_image(Path(sky.path)) * np.float32(sky.strength), sky.rotation / 360 % 1
        case types.Daylight():
            image = daylight.sky_radiance(sky, _all_directions(MADE_ROWS, MADE_ROWS)).astype(np.float32)
        case types.Studio():
            image = studio.room_radiance(sky, _all_directions(MADE_ROWS, 2 * MADE_ROWS)).astype(np.float32)
    brightness = image @ np.array(LUMINANCE, np.float32)
    solid_angle = -np.diff(np.cos(np.linspace(0, np.pi, len(image) + 1))) * 2 * np.pi / image.shape[1]
    limit = np.inf
    for _ in range(0 if own_sun(sky) else 3):  # a sky that has its sun apart is mild around it
        limit = GLOW_LIMIT * np.average(np.minimum(brightness, limit).mean(axis=1), weights=solid_angle)
    rows, columns = np.nonzero(brightness > limit)
    peaks = image[rows, columns] * (1 - limit / brightness[rows, columns, None]).astype(np.float32)
    image[rows, columns] = np.maximum(image[rows, columns] - peaks, 0)
    arrivals = _directions(rows, columns, image.shape, turn) * (peaks @ LUMINANCE * solid_angle[rows])[:, None]
    return SkyPicture(image, rows * image.shape[1] + columns, peaks, arrivals, turn)


def make_sky(tables: Tables, picture: SkyPicture) -> Sky:
    sky = Sky()
    sky.rows, sky.columns = picture.glow.shape[:2]
    count = sky.rows * sky.columns
    glow, peaks = np.zeros((count, 4), np.float32), np.zeros((count if len(picture.texels) else 0, 4), np.float32)
    glow[:, :3] = picture.glow.reshape(-1, 3)
    chances = np.linalg.norm(picture.arrivals, axis=1)
    cumulative = np.concatenate([[0], np.cumsum(chances / chances.sum())]).astype(np.float32)
    # A peak too faint for its chance to survive rounding is dropped, so that radiance over density stays bounded.
    density = np.diff(cumulative)[:, None] * count
    peaks[picture.texels] = np.hstack([picture.peaks * (density > 0), density])
    sky.glow = tables.put("glow", glow, wp.vec4)
    sky.peaks = tables.put("peaks", peaks, wp.vec4)
    sky.texels = tables.put("peak texels", picture.texels, int)
    sky.cumulative = tables.put("peak chances", cumulative, float)
    sky.turn = tables.put("sky turn", np.array([picture.turn]), float)
    return sky


@wp.func
def equirectangular(sky: Sky, image: wp.array[wp.vec4], first: int, direction: wp.vec3) -> wp.vec4:
    """Of the picture that starts at `first`."""
    if sky.rows * sky.columns == 1:
        return image[0]
    around = wp.atan2(direction[0], -direction[2]) / wp.TAU + 1.5 + sky.turn[0]
    down = wp.atan2(wp.length(wp.vec2(direction[0], direction[2])), direction[1]) / wp.PI
    x = wp.frac(around) * float(sky.columns) + 0.5
    y = wp.clamp(down * float(sky.rows) - 0.5, 0.0, float(sky.rows - 1))
    right = wp.where(int(x) >= sky.columns, 0, int(x))
    left = wp.where(right == 0, sky.columns, right) - 1
    top, bottom = first + int(y) * sky.columns, first + wp.min(int(y) + 1, sky.rows - 1) * sky.columns
    upper = wp.lerp(image[top + left], image[top + right], wp.frac(x))
    return wp.lerp(upper, wp.lerp(image[bottom + left], image[bottom + right], wp.frac(x)), wp.frac(y))


@wp.func
def sky_glow(sky: Sky, direction: wp.vec3) -> wp.vec3:
    return xyz(equirectangular(sky, sky.glow, 0, direction))


@wp.func
def sky_peaks(sky: Sky, direction: wp.vec3) -> wp.vec4:
    """Radiance, then the density per solid angle with which `sample_peaks` picks `direction`."""
    value = equirectangular(sky, sky.peaks, 0, direction)
    sine = wp.max(wp.length(wp.vec2(direction[0], direction[2])), 1.0e-6)
    return wp.vec4(value[0], value[1], value[2], value[3] / (2.0 * wp.PI * wp.PI * sine))


@wp.func
def _tent(u: float) -> float:
    return wp.where(u < 0.5, wp.sqrt(2.0 * u) - 1.0, 1.0 - wp.sqrt(2.0 - 2.0 * u))


@wp.func
def sample_peaks(sky: Sky, u: wp.vec2) -> wp.vec3:
    """A direction towards the sky. A tent about each texel makes the density bilinear, as the radiance is."""
    entry, rest = pick(sky.cumulative, 0, sky.texels.shape[0], u[0])
    texel = sky.texels[entry]
    down = wp.abs(float(texel // sky.columns) + 0.5 + _tent(rest)) / float(sky.rows)
    down = wp.PI * wp.min(down, 2.0 - down)
    around = (float(texel % sky.columns) + 0.5 + _tent(u[1])) / float(sky.columns) - 0.5 - sky.turn[0]
    sine = wp.sin(down)
    return wp.normalize(wp.vec3(sine * wp.sin(wp.TAU * around), wp.cos(down), -sine * wp.cos(wp.TAU * around)))
