"""Trees that are grown from a seed: closed, lumpy boughs with colours at their vertices."""

from functools import lru_cache

import numpy as np

from tarnlight.formats.assets import Asset
from tarnlight.formats.finishes import Finish
from tarnlight.formats.meshes import Floats, Mesh, joined, unit
from tarnlight.geometry.corals import CORALS
from tarnlight.geometry.tubes import GOLDEN_ANGLE, UP, bearings, mottle, tubes
from tarnlight.scene import types

BARK = np.array([0.09, 0.06, 0.04])
LEAVES = {"conifer": (0.045, 0.11, 0.04), "broadleaf": (0.11, 0.2, 0.03)}
FINISHES = (Finish(types.Material(color=(1.0, 1.0, 1.0), specular=0)),)
ROOT = 0.04  # of the height: so much lies under the ground, which may slope


@lru_cache(32)
def grow_tree(kind: str, color: types.Color | None, seed: int) -> Asset:
    """One unit high. A tree has over 10,000 triangles."""
    if kind in CORALS:
        grow, usual = CORALS[kind]
        return Asset([joined(grow(np.random.default_rng(seed), np.array(color or usual)))], FINISHES)
    random, leaves = np.random.default_rng(seed), np.array(color or LEAVES[kind])
    return Asset([joined(_conifer(random, leaves) if kind == "conifer" else _broadleaf(random, leaves))], FINISHES)


def _conifer(random: np.random.Generator, leaves: Floats) -> list[Mesh]:
    count, t = 250, np.linspace(0, 1, 9)
    rise = 1 - (1 - (np.arange(count) + random.random(count)) / count) ** 0.8
    outward = bearings(GOLDEN_ANGLE * np.arange(count) + random.normal(0, 0.25, count))
    lengths = (random.uniform(0.17, 0.21) * (1 - rise) ** 0.9 + 0.012) * random.uniform(0.7, 1.1, count)
    droop = (0.75 - 1.3 * rise**2 + random.normal(0, 0.1, count))[:, None] * (0.55 * t**2.5 - t)
    spines = (0.13 + 0.85 * rise)[:, None, None] * UP
    spines = spines + lengths[:, None, None] * (t[:, None] * outward[:, None] + droop[..., None] * UP)
    teeth = np.where(np.arange(len(t)) % 2, 1.0, 0.4) * random.uniform(0.7, 1.3, (count, len(t)))
    widths = (0.22 * lengths[:, None] + 0.004) * np.sin(np.pi * t**0.9) ** 0.6 * teeth
    shades = leaves * (0.55 + 0.8 * t[:, None] ** 2) * mottle(random, count)
    stem = np.linspace(-ROOT, 1, 10)
    return [_limbs(stem[None, :, None] * UP, 0.014 * (1.02 - stem[None])), tubes(spines, widths, 0.55, 3, shades)]


def _broadleaf(random: np.random.Generator, leaves: Floats) -> list[Mesh]:
    boughs, sprays, t = 22, 15, np.linspace(0, 1, 6)[:, None]
    rise = (np.arange(boughs) + 0.5) / boughs
    outward = bearings(GOLDEN_ANGLE * np.arange(boughs) + random.normal(0, 0.3, boughs))
    reach = 0.26 * np.sqrt(1 - (1.45 * rise - 0.45) ** 2) * random.uniform(0.7, 1.1, boughs)
    ends, forks = reach[:, None] * outward + (0.38 + 0.52 * rise[:, None]) * UP, (0.2 + 0.35 * rise[:, None]) * UP
    limbs = forks[:, None] + (ends - forks)[:, None] * np.where(UP, t**1.4, t)
    count, s = boughs * sprays, np.linspace(0, 1, 6)
    ways = unit(random.normal(size=(count, 3)) + np.repeat(outward, sprays, axis=0) * 0.6 + 0.4 * UP) * (1, 0.7, 1)
    starts = np.repeat(ends, sprays, axis=0) + ways * random.uniform(0, 0.05, (count, 1))
    spines = starts[:, None] + 0.085 * (s[:, None] * ways[:, None] - 0.25 * s[:, None] ** 2 * UP)
    widths = 0.026 * np.sin(np.pi * s) ** 0.5 * random.uniform(0.5, 1.4, (count, len(s)))
    shades = leaves * (0.7 + 0.5 * s[:, None]) * mottle(random, count) * np.repeat(mottle(random, boughs), sprays, 0)
    stem = np.linspace(-ROOT, 0.7, 8)
    trunk = _limbs(stem[None, :, None] * UP, 0.028 * (0.8 - stem[None]))
    return [trunk, _limbs(limbs, np.tile(0.008 * (1.2 - t.T), (boughs, 1))), tubes(spines, widths, 0.6, 4, shades)]


def _limbs(spines: Floats, radii: Floats) -> Mesh:
    return tubes(spines, radii, 1, 6, np.broadcast_to(BARK, spines.shape))
