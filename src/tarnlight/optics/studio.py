"""A grey room with three wide lamps and a small key light, all far away."""

import numpy as np
from numpy.typing import NDArray

from tarnlight.scene import types

Array = NDArray[np.float64]

RISES, GREYS = (-1, -0.35, 0.1, 1), (0.16, 0.26, 0.4, 0.55)  # the walls' radiance by the upward part of a direction
COOL = np.array([0.96, 1.0, 1.07])
# Each lamp's bearing and elevation, its half width and half height as slopes, and its radiance.
LAMPS = ((-42, 36, 0.42, 0.34, (3.1, 3.0, 2.8)), (78, 16, 0.2, 0.5, (1.1, 1.2, 1.35)), (170, 58, 0.8, 0.2, (2.4,) * 3))
KEY, KEY_ANGLE = np.array([1.3, 1.25, 1.15]), 0.9


def key_of(sky: types.Studio) -> types.Sun:
    towards = _frame(sky, *LAMPS[0][:2])[2]
    return types.Sun(direction=tuple(-towards), irradiance=tuple(KEY * sky.strength), angle=KEY_ANGLE)


def room_radiance(sky: types.Studio, directions: Array) -> Array:
    radiance = np.polyval(np.polyfit(RISES, GREYS, 3), directions[..., 1:2]) * COOL
    for bearing, elevation, width, height, color in LAMPS:
        x, y, z = np.moveaxis(directions @ _frame(sky, bearing, elevation).T, -1, 0)
        outside = ((x / width) ** 8 + (y / height) ** 8) ** (1 / 8) / np.maximum(z, 1e-6)
        radiance = radiance + np.clip(8 * (1 - outside), 0, 1)[..., None] * color
    return np.asarray(radiance * sky.strength)


def _frame(sky: types.Studio, bearing: float, elevation: float) -> Array:
    """Rows: across a lamp, up it, and towards it. Bearings run from +z towards +x."""
    around, up = np.radians([bearing + sky.rotation, elevation])
    across = np.array([np.cos(around), 0, -np.sin(around)])
    towards = np.array([np.sin(around) * np.cos(up), np.sin(up), np.cos(around) * np.cos(up)])
    return np.array([across, np.cross(towards, across), towards])
