"""A clear sky, from sunlight scattered by air and haze over a round Earth."""

import numpy as np
from numpy.typing import NDArray

from tarnlight.scene import types

SUN_ANGLE = 0.53  # degrees across
SUNLIGHT = 3.6  # above the air; a white surface facing a high sun then reads about 1
EARTH, TOP = 6360e3, 6440e3
# Per metre at sea level for red, green and blue, and the heights over which air and haze thin out (Bruneton 2017).
AIR, AIR_HEIGHT = np.array([5.8e-6, 13.5e-6, 33.1e-6]), 8000.0
HAZE, HAZE_HEIGHT, HAZE_FORWARD = 2.1e-5, 1200.0, 0.76
OZONE = np.array([0.65e-6, 1.88e-6, 0.085e-6]) * 15e3 / AIR_HEIGHT  # spread like the air, at its true column
GROUND = np.array([0.22, 0.21, 0.19])
STEPS = 24

Array = NDArray[np.float64]


def sun_of(sky: types.Daylight) -> types.Sun:
    irradiance = SUNLIGHT * sky.strength * _sunlight(np.zeros(1), np.sin(np.radians([sky.elevation])), sky.haze)[0]
    return types.Sun(direction=tuple(-_towards_sun(sky)), irradiance=tuple(irradiance), angle=SUN_ANGLE)


def sky_radiance(sky: types.Daylight, directions: Array) -> Array:
    """Radiance [rows, columns, 3] without the sun's disc, for equirectangular `directions` [rows, columns, 3]."""
    sun = _towards_sun(sky)
    rise = directions[:, 0, 1]
    height, length, travelled = _march(np.zeros_like(rise), np.maximum(rise, 0.0))
    air, haze = np.exp(-height / AIR_HEIGHT) * length, np.exp(-height / HAZE_HEIGHT) * length * sky.haze
    depth = _depth(air, haze)
    seen = np.exp(depth - np.cumsum(depth, axis=1)) * -np.expm1(-depth) / depth
    # The sun stands higher over distant air on its own side: light the two extremes, and blend by bearing.
    bearing = directions[..., [0, 2]] @ sun[[0, 2]]
    sides = np.array([-1.0, 0.0, 1.0])
    lit = np.stack([_sunlight(height, sun[1] + side * travelled / EARTH, sky.haze) for side in sides])
    blend = np.maximum(1 - np.abs(bearing[..., None] - sides), 0)
    from_air, from_haze = (
        np.einsum("rcs,srk->rck", blend, (lit * seen * scatter).sum(axis=2))
        for scatter in (air[..., None] * AIR, haze[..., None] * HAZE * 0.9)
    )
    cosine = (directions @ sun)[..., None]
    haze_phase = (1 - HAZE_FORWARD**2) / (1 + HAZE_FORWARD**2 - 2 * HAZE_FORWARD * cosine) ** 1.5
    once = (from_air * 0.75 * (1 + cosine**2) + from_haze * haze_phase) / (4 * np.pi)
    # Light scattered more than once is close to even: the air is taken to be lit again by the mean of the sky.
    upper = np.maximum(rise, 0) * np.sqrt(1 - rise**2)
    ground_light = _sunlight(np.zeros(1), sun[1:2], sky.haze)[0] * max(sun[1], 0) / np.pi
    mean = np.average(once.mean(axis=1), axis=0, weights=upper)
    scattering = (seen * (air[..., None] * AIR + haze[..., None] * HAZE * 0.9)).sum(axis=1)
    radiance = once + scattering[:, None] * (1.2 * mean + 0.5 * GROUND * ground_light)
    ground = GROUND * (ground_light + np.average(radiance.mean(axis=1), axis=0, weights=upper))
    mist = np.exp(np.minimum(rise, 0) * 14)[:, None, None]
    return SUNLIGHT * sky.strength * (mist * radiance + (1 - mist) * ground)


def _towards_sun(sky: types.Daylight) -> Array:
    elevation, azimuth = np.radians([sky.elevation, sky.azimuth])
    return np.array([np.cos(elevation) * np.sin(azimuth), np.sin(elevation), -np.cos(elevation) * np.cos(azimuth)])


def _march(height: Array, rise: Array) -> tuple[Array, Array, Array]:
    """Height, length and distance [..., STEPS] of the steps from a point to the top of the air."""
    radius, rise = (EARTH + height)[..., None], rise[..., None]
    reach = np.sqrt(np.maximum(radius**2 * (rise**2 - 1) + TOP**2, 0)) - radius * rise
    edges = reach * np.linspace(0, 1, STEPS + 1) ** 3
    middle = (edges[..., 1:] + edges[..., :-1]) / 2
    return np.sqrt(radius**2 + middle**2 + 2 * radius * middle * rise) - EARTH, np.diff(edges), middle


def _depth(air: Array, haze: Array) -> Array:
    return air[..., None] * (AIR + OZONE) + haze[..., None] * HAZE


def _sunlight(height: Array, rise: Array, haze: float) -> Array:
    """The share of sunlight [..., 3] that reaches a height, where the sine of the sun's elevation is `rise`."""
    heights, length, _ = _march(height, np.clip(rise, -1, 1))
    clear = heights.min(axis=-1) > -1.0
    heights = np.maximum(heights, 0)
    columns = [(np.exp(-heights / scale) * length).sum(axis=-1) for scale in (AIR_HEIGHT, HAZE_HEIGHT)]
    return np.exp(-_depth(columns[0], columns[1] * haze)) * clear[..., None]
