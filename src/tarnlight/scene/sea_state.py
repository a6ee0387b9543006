"""What the keys of `liquid.waves` come to, by linear theory and the growth laws of JONSWAP (Hasselmann 1973)."""

import math
from typing import NamedTuple

from tarnlight.scene import types

HIGHEST = 0.6  # of the depth: the significant height at which a sea is surf
FEWEST_WAVES = 1.5  # of a sea's peak, across the longer side
DEVELOPED = 0.21  # a fully developed sea's significant height, over the squared speed of the wind over g


class SeaState(NamedTuple):
    height: float  # significant
    period: float  # at the spectrum's peak
    wavelength: float  # likewise


def has_waves(liquid: types.Liquid) -> bool:
    return liquid.solver in ("waves", "hybrid")


def waves_of(liquid: types.Liquid) -> types.Waves:
    return liquid.waves or types.Waves()


def is_open(liquid: types.Liquid) -> bool:
    """Whether the water runs on past its bounds."""
    return waves_of(liquid).edges == "absorbing"


def headroom(liquid: types.Liquid) -> float:
    return liquid.bounds[1][1] - liquid.bounds[0][1] - liquid.depth


def wavenumber(frequency: float, depth: float, gravity: float) -> float:
    """Of a wave of that many radians a second (Fenton and McKee 1990; within 1.5%)."""
    deep = frequency**2 / gravity
    return deep / math.tanh((deep * depth) ** 0.75) ** (2 / 3)


def sea_state(liquid: types.Liquid, wind: types.Wind, gravity: float) -> SeaState:
    """Between walls the wind's fetch is the longer side. A height that is not given also fits the bounds."""
    (x0, _, z0), (x1, _, z1) = liquid.bounds
    scale, side = wind.speed**2 / gravity, max(x1 - x0, z1 - z0)
    raised = scale * (DEVELOPED if is_open(liquid) else min(DEVELOPED, 0.0016 * math.sqrt(side / scale)))
    height = wind.height or max(min(raised, HIGHEST / 2 * liquid.depth, headroom(liquid)), 1e-9)
    sea = _grown(liquid, wind, gravity, height)
    while not (wind.height or wind.period) and FEWEST_WAVES * sea.wavelength > 0.999 * side:
        sea = _grown(liquid, wind, gravity, 0.95 * sea.height)
    return sea


def _grown(liquid: types.Liquid, wind: types.Wind, gravity: float, height: float) -> SeaState:
    # The steepness of a young sea stops at that of a fetch of 100 scales, which keeps a storm's below breaking.
    growth = min(max(height * gravity / wind.speed**2, 0.016), DEVELOPED) / 0.0016
    period = wind.period or 0.286 * growth ** (1 / 6) * math.sqrt(height / (0.0016 * gravity))
    return SeaState(height, period, 2 * math.pi / wavenumber(2 * math.pi / period, liquid.depth, gravity))
