"""Trees that are grown from a seed: closed, lumpy boughs with colours at their vertices."""

from functools import lru_cache

import numpy as np

from tarnlight.formats.assets import Asset
from tarnlight.formats.finishes import Finish
from tarnlight.formats.meshes import Floats, Mesh, face_areas, joined, unit
from tarnlight.scene import types

BARK = np.array([0.09, 0.06, 0.04])
LEAVES = {"conifer": (0.045, 0.11, 0.04), "broadleaf": (0.11, 0.2, 0.03)}
FINISHES = (Finish(types.Material(color=(1.0, 1.0, 1.0), specular=0)),)
UP, GOLDEN_ANGLE = np.array([0.0, 1.0, 0.0]), np.pi * (3 - np.sqrt(5))
ROOT = 0.04  # of the height: so much lies under the ground, which may slope


@lru_cache(32)
def grow_tree(kind: str, color: types.Color | None, seed: int) -> Asset:
    """One unit high, with over 10,000 triangles."""
    random, leaves = np.random.default_rng(seed), np.array(color or LEAVES[kind])
    return Asset([joined(_conifer(random, leaves) if kind == "conifer" else _broadleaf(random, leaves))], FINISHES)


def _conifer(random: np.random.Generator, leaves: Floats) -> list[Mesh]:
    count, t = 250, np.linspace(0, 1, 9)
    rise = 1 - (1 - (np.arange(count) + random.random(count)) / count) ** 0.8
    outward = _bearings(GOLDEN_ANGLE * np.arange(count) + random.normal(0, 0.25, count))
    lengths = (random.uniform(0.17, 0.21) * (1 - rise) ** 0.9 + 0.012) * random.uniform(0.7, 1.1, count)
    droop = (0.75 - 1.3 * rise**2 + random.normal(0, 0.1, count))[:, None] * (0.55 * t**2.5 - t)
    spines = (0.13 + 0.85 * rise)[:, None, None] * UP
    spines = spines + lengths[:, None, None] * (t[:, None] * outward[:, None] + droop[..., None] * UP)
    teeth = np.where(np.arange(len(t)) % 2, 1.0, 0.4) * random.uniform(0.7, 1.3, (count, len(t)))
    widths = (0.22 * lengths[:, None] + 0.004) * np.sin(np.pi * t**0.9) ** 0.6 * teeth
    shades = leaves * (0.55 + 0.8 * t[:, None] ** 2) * _mottle(random, count)
    stem = np.linspace(-ROOT, 1, 10)
    return [_limbs(stem[None, :, None] * UP, 0.014 * (1.02 - stem[None])), _tubes(spines, widths, 0.55, 3, shades)]


def _broadleaf(random: np.random.Generator, leaves: Floats) -> list[Mesh]:
    boughs, sprays, t = 22, 15, np.linspace(0, 1, 6)[:, None]
    rise = (np.arange(boughs) + 0.5) / boughs
    outward = _bearings(GOLDEN_ANGLE * np.arange(boughs) + random.normal(0, 0.3, boughs))
    reach = 0.26 * np.sqrt(1 - (1.45 * rise - 0.45) ** 2) * random.uniform(0.7, 1.1, boughs)
    ends, forks = reach[:, None] * outward + (0.38 + 0.52 * rise[:, None]) * UP, (0.2 + 0.35 * rise[:, None]) * UP
    limbs = forks[:, None] + (ends - forks)[:, None] * np.where(UP, t**1.4, t)
    count, s = boughs * sprays, np.linspace(0, 1, 6)
    ways = unit(random.normal(size=(count, 3)) + np.repeat(outward, sprays, axis=0) * 0.6 + 0.4 * UP) * (1, 0.7, 1)
    starts = np.repeat(ends, sprays, axis=0) + ways * random.uniform(0, 0.05, (count, 1))
    spines = starts[:, None] + 0.085 * (s[:, None] * ways[:, None] - 0.25 * s[:, None] ** 2 * UP)
    widths = 0.026 * np.sin(np.pi * s) ** 0.5 * random.uniform(0.5, 1.4, (count, len(s)))
    shades = leaves * (0.7 + 0.5 * s[:, None]) * _mottle(random, count) * np.repeat(_mottle(random, boughs), sprays, 0)
    stem = np.linspace(-ROOT, 0.7, 8)
    trunk = _limbs(stem[None, :, None] * UP, 0.028 * (0.8 - stem[None]))
    return [trunk, _limbs(limbs, np.tile(0.008 * (1.2 - t.T), (boughs, 1))), _tubes(spines, widths, 0.6, 4, shades)]


def _bearings(angles: Floats) -> Floats:
    return np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)])


def _mottle(random: np.random.Generator, count: int) -> Floats:
    return np.exp(random.normal(0, 0.13, (count, 1, 1)) + random.normal(0, 0.1, (count, 1, 1)) * (1, 0.3, 0))


def _limbs(spines: Floats, radii: Floats) -> Mesh:
    return _tubes(spines, radii, 1, 6, np.broadcast_to(BARK, spines.shape))


def _tubes(spines: Floats, widths: Floats, depth: float, sides: int, colors: Floats) -> Mesh:
    """Around `spines` [n, k, 3], closed at both ends, and `depth` times as deep as they are wide."""
    count, rings = len(spines), spines.shape[1] - 2
    along = unit(np.gradient(spines, axis=1))
    across = unit(np.cross(along[:, -1:] + along[:, :1], UP + np.array([1e-3, 0, 0])))
    angles = (2 * np.pi * np.arange(sides) / sides)[:, None]
    around = np.sin(angles) * across[:, :, None] + depth * np.cos(angles) * np.cross(across, along)[:, :, None]
    places = np.array([0, *np.repeat(np.arange(1, rings + 1), sides), rings + 1])
    points = spines[:, places]
    points[:, 1:-1] += (np.nan_to_num(widths)[..., None, None] * around)[:, 1:-1].reshape(count, -1, 3)
    a = np.vstack(
        [np.zeros(sides), 1 + np.arange(rings * sides).reshape(rings, sides), np.full(sides, len(places) - 1)]
    )
    b = np.roll(a, -1, axis=1)
    own = np.concatenate([np.stack([a[1:-1], b[1:-1], a[2:]], axis=-1), np.stack([b[:-2], b[1:-1], a[1:-1]], axis=-1)])
    faces = (own.reshape(-1, 3) + len(places) * np.arange(count)[:, None, None]).reshape(-1, 3).astype(np.int32)
    points, normals = points.reshape(-1, 3), np.zeros((count * len(places), 3))
    np.add.at(normals, faces, face_areas(points, faces)[:, None])
    shades = np.column_stack([colors[:, places].reshape(-1, 3).clip(0, 1), np.ones(len(points))]).astype(np.float32)
    return Mesh(points.astype(np.float32), unit(normals), faces, colors=shades)
