"""Where the copies of a scattered object stand."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import Floats, unit
from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.scatter_checks import legs_of

GOLDEN = (np.sqrt(5) - 1) / 2
SCALES = 0.8, 1.2  # on the ground, by default
TRIES = 12  # each lays up to four times as many points as the last


def spots_of(
    scatter: types.Scatter, position: Floats, ground: Floats, settle: Callable[[Floats], Floats], own: Floats
) -> Floats:
    """[count, 3, 4], for copies that have the matrix `own`. `ground` [n, 3, 3] is its triangles,
    and `settle` takes points from those to its true surface."""
    random = np.random.default_rng(scatter.seed)
    if scatter.along:
        return _along_lines(scatter, position, own, random)
    places = _on_ground(scatter, ground, settle, position, random) + position * (0, 1, 0)
    spots = _varied(own, scatter.count, 360 if scatter.turn is None else scatter.turn, scatter.scales or SCALES, random)
    spots[..., 3] += places
    return spots


def _varied(own: Floats, count: int, turn: float, sizes: tuple[float, float], random: np.random.Generator) -> Floats:
    angles, scales = np.radians(turn) * (random.random(count) - 0.5), random.uniform(*sizes, count)
    cosines, sines = (scales * np.cos(angles))[:, None], (scales * np.sin(angles))[:, None]
    return np.stack([cosines * own[0] + sines * own[2], scales[:, None] * own[1], cosines * own[2] - sines * own[0]], 1)


def _along_lines(scatter: types.Scatter, position: Floats, own: Floats, random: np.random.Generator) -> Floats:
    """Each leg is cut into `count` parts, and has a copy at the middle of each."""
    legs = np.array(legs_of(scatter), float)
    t = np.linspace(0, 1, scatter.count + 1)[:, None]
    cuts = (1 - t) * legs[:, :1] + t * legs[:, 1:] - 4 * t * (1 - t) * (0, scatter.sag, 0)
    places, runs = position + (cuts[:, 1:] + cuts[:, :-1]).reshape(-1, 3) / 2, np.diff(cuts, axis=1).reshape(-1, 3)
    for times, step in scatter.repeats:
        places = (np.outer(np.arange(times), step)[:, None] + places).reshape(-1, 3)
    kept = np.flatnonzero(_in_patches(scatter, places, random)) if scatter.share < 1 else np.arange(len(places))
    spots = _varied(own, len(kept), scatter.turn or 0, scatter.scales or (1, 1), random)
    if scatter.joined:
        spots[..., 3] = 0
        spots = _spanning(runs)[kept % len(runs)] @ spots
    spots[..., 3] += places[kept]
    return spots


def _spanning(runs: Floats) -> Floats:
    """[n, 3, 3] that take x to each of `runs`, and keep z level and of unit length."""
    level = np.cross(runs, (0, 1, 0))
    level[np.linalg.norm(level, axis=1) <= 1e-9 * np.abs(runs[:, 1])] = 0, 0, 1
    return np.stack([runs, unit(np.cross(level, runs)), unit(level)], axis=2)


def _spiral(random: np.random.Generator, count: int) -> Floats:
    """Even, but not so even as to show rows."""
    return (GOLDEN * np.arange(count) + random.random() + random.random(count) / np.sqrt(count)) % 1


def _on_ground(
    scatter: types.Scatter,
    corners: Floats,
    settle: Callable[[Floats], Floats],
    position: Floats,
    random: np.random.Generator,
) -> Floats:
    """Evenly as seen from above."""
    reach = np.insert(np.divide(scatter.size or (np.inf, np.inf), 2), 1, 0)
    lower, upper = position - reach, position + reach
    lower[1], upper[1] = scatter.heights
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    tilts = np.degrees(np.arctan2(np.hypot(areas[:, 0], areas[:, 2]), areas[:, 1]))
    suits = (areas[:, 1] > 0) & (tilts >= scatter.slopes[0]) & (tilts <= scatter.slopes[1])
    suits &= ((corners.max(axis=1) >= lower) & (corners.min(axis=1) <= upper)).all(axis=1)
    corners, count = _halved_into(corners[suits], lower, upper), int(1.02 * scatter.count / scatter.share) + 16
    edges = np.cumsum([0, *np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 1]])
    for _ in range(TRIES if len(corners) else 0):
        along = (np.arange(count) + random.random(count)) * (edges[-1] / count)
        under = np.minimum(np.searchsorted(edges, along, "right") - 1, len(corners) - 1)
        root, t = np.sqrt((along - edges[under]) / np.diff(edges)[under]), _spiral(random, count)
        places = settle(np.vecmat(np.column_stack([1 - root, root * (1 - t), root * t]), corners[under]))
        places = places[((places >= lower) & (places <= upper)).all(axis=1)]
        places = places[_in_patches(scatter, places, random)] if scatter.share < 1 else places
        if len(places) >= scatter.count:
            return places[np.linspace(0, len(places) - 1, scatter.count).astype(int)]
        if count * scatter.share > 16 * scatter.count + 100_000:
            break
        count = int(count * min(1.02 * scatter.count / (len(places) + 1), 4)) + 16
    raise InputError(f"next to none of {scatter.on or 'the ground'} is within its size, heights and slopes; widen them")


def _in_patches(scatter: types.Scatter, places: Floats, random: np.random.Generator) -> NDArray[np.bool_]:
    """Where a sum of waves is highest. The patches have ragged rims."""
    waves = np.random.default_rng([scatter.seed or 0, 1]).normal(size=(4, 16)) * np.pi / scatter.patch
    total = random.normal(0, 0.6, len(places)).astype(np.float32)
    x, z = places[:, ::2].astype(np.float32).T
    y = places[:, 1].astype(np.float32) if scatter.along else 0.0  # the ground's are laid out as on a map
    for along_x, phase, along_z, along_y in waves.T.tolist():
        total += np.sin(along_x * x + along_z * z + (along_y * y + phase * scatter.patch))
    return np.asarray(total >= np.quantile(total, 1 - scatter.share)) if len(total) else np.zeros(0, bool)


def _halved_into(corners: Floats, lower: Floats, upper: Floats) -> Floats:
    """Cuts triangles that are far larger than the box, and drops the halves that lie outside it."""
    width = max(min(upper[::2] - lower[::2]), 1e-3 * max(upper[::2] - lower[::2]))
    while (is_wide := np.ptp(corners[..., ::2], axis=1).max(axis=1, initial=0) > width).any():
        wide = corners[is_wide]
        longest = np.linalg.norm(np.roll(wide, -1, axis=1) - wide, axis=2).argmax(axis=1)
        a, b, c = (wide[np.arange(len(wide)), (longest + n) % 3] for n in range(3))
        corners = np.concatenate(
            [corners[~is_wide], np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)]
        )
        corners = corners[((corners.max(axis=1) >= lower) & (corners.min(axis=1) <= upper)).all(axis=1)]
    return corners
