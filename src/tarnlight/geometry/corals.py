"""Three forms of stony coral, each one unit high and paler where it grows."""

from collections.abc import Callable

import numpy as np

from tarnlight.formats.meshes import Floats, Mesh, unit
from tarnlight.geometry.tubes import GOLDEN_ANGLE, UP, bearings, mottle, tubes
from tarnlight.scene.types import Color

PALE = np.array([0.9, 0.88, 0.8])


def _fanned(count: int, lowest: float) -> Floats:
    """Directions that cover the sky evenly, down to a rise of `lowest`."""
    rise = (lowest + (1 - lowest) * (np.arange(count) + 0.5) / count)[:, None]
    return np.sqrt(1 - rise**2) * bearings(GOLDEN_ANGLE * np.arange(count)) + rise * UP


def _staghorn(random: np.random.Generator, color: Floats) -> list[Mesh]:
    t, ways, forks = np.array([0, 0.05, 0.5, 0.95, 1.0])[:, None], unit(_fanned(12, 0.15)), []
    starts = np.zeros_like(ways)
    for level, length in enumerate((0.42, 0.34, 0.24)):
        ways = unit(ways + random.normal(0, 0.15 + 0.16 * level, ways.shape) + 0.15 * UP)
        runs = length * random.uniform(0.6, 1.1, (len(ways), 1, 1)) * (t * ways[:, None] + 0.12 * t**2 * UP)
        spines, grown = starts[:, None] + runs, (level + t) / 3
        shades = color * mottle(random, len(ways)) * (0.6 + 0.6 * grown) * (1 - grown**8) + PALE * grown**8
        forks.append(tubes(spines, np.tile(0.042 - 0.026 * grown.T, (len(ways), 1)), 1, 5, shades))
        starts, ways = spines[:, [2, 3, 3]].reshape(-1, 3), np.repeat(ways, 3, axis=0)
    return forks


def _cauliflower(random: np.random.Generator, color: Floats) -> list[Mesh]:
    count, t = 170, np.array([0, 0.5, 0.85, 0.96, 1.0])[:, None]
    ways = unit(_fanned(count, -0.1) + random.normal(0, 0.04, (count, 3)))
    swell = np.cos(ways @ random.normal(0, 2.5, (3, 4)) + random.uniform(0, 6, 4)).mean(axis=1)
    spines = (0.85 + 0.15 * swell + random.normal(0, 0.025, count))[:, None, None] * t * ways[:, None] * (1.2, 1, 1.2)
    shades = color * mottle(random, count) * (0.35 + 0.8 * t**3) * (1 - 0.4 * t**16) + 0.4 * PALE * t**16
    return [tubes(spines, np.outer(random.uniform(0.85, 1.15, count), (0, 0.12, 0.105, 0.065, 0)), 1, 6, shades)]


def _plates(random: np.random.Generator, color: Floats) -> list[Mesh]:
    count, t = 30, (0.5 - 0.5 * np.cos(np.linspace(0, np.pi, 10)))[:, None]
    rise = (np.arange(count) / count)[:, None, None]
    outward = bearings(GOLDEN_ANGLE * np.arange(count) + random.normal(0, 0.2, count))[:, None]
    reach = (1.25 - 0.8 * rise) * random.uniform(0.75, 1.1, (count, 1, 1))
    spines = reach * t * outward + (0.6 * rise + 0.4 * t**0.7) * UP
    widths = 0.42 * reach[..., 0] * np.sin(np.pi * t.T**1.7) ** 0.5 * random.uniform(0.9, 1.1, (count, len(t)))
    shades = color * mottle(random, count) * (0.5 + 0.6 * t) * (1 - 0.6 * t**10) + 0.6 * PALE * t**10
    return [tubes(spines, widths, 0.07, 6, shades)]


CORALS: dict[str, tuple[Callable[[np.random.Generator, Floats], list[Mesh]], Color]] = {
    "staghorn": (_staghorn, (0.7, 0.45, 0.2)),
    "cauliflower": (_cauliflower, (0.75, 0.25, 0.35)),
    "plates": (_plates, (0.5, 0.45, 0.15)),
}
