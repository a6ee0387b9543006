"""Murk in the water that the camera looks through: daylight scattered once, evenly every way, with no shadows."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.optics.lights import SUN
from tarnlight.optics.materials import Medium
from tarnlight.optics.spectrum import LUMINANCE
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View

PURE = wp.constant(wp.vec3(0.3, 0.055, 0.012))  # what pure water absorbs in a metre of each channel, roughly
SLANT = 1.2  # the mean length of daylight's way down, over the depth
ENTERING = 0.94  # the share of it that the surface lets in


def murk_glow(scenery: Scenery) -> NDArray[np.float64]:
    """The mean radiance just under the surface."""
    sky = scenery.sky_picture
    angles = np.pi * (np.arange(len(sky.glow)) + 0.5) / len(sky.glow)
    weights = np.maximum(np.cos(angles), 0) * np.sin(angles) + 1e-12
    irradiance = np.pi * np.average(sky.glow.mean(axis=1), axis=0, weights=weights)
    irradiance += np.maximum(sky.arrivals[:, 1], 0) / (sky.peaks @ LUMINANCE) @ sky.peaks
    irradiance += sum(it.color * max(-it.direction[1], 0) for it in scenery.sources if it.kind == SUN)
    return np.asarray(ENTERING * SLANT * irradiance / (4 * np.pi))


@wp.func
def murk_light(view: View, water: Medium, start: float, end: float, distance: float) -> wp.vec3:
    """That a run through the water gains, between those two heights."""
    light, depths = wp.vec3(), wp.max(wp.vec2(view.now[0].surface) - wp.vec2(start, end), wp.vec2())
    for channel in range(3):
        absorption = water.absorption[channel] + water.pure_water * PURE[channel]
        near, far = (
            SLANT * absorption * depths[0],
            SLANT * absorption * depths[1] + (absorption + view.now[0].murk) * distance,
        )
        mean = wp.where(wp.abs(far - near) < 1.0e-3, wp.exp(-near), (wp.exp(-near) - wp.exp(-far)) / (far - near))
        light[channel] = view.now[0].murk_glow[channel] * view.now[0].murk * distance * mean
    return light
