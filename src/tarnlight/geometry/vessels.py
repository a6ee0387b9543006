"""The built-in hollow shapes, as closed meshes. Each is made as its z >= 0 half and mirrored, so it is symmetric."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from tarnlight.formats.meshes import Floats, Triangles
from tarnlight.scene import types

MIRROR = np.array([1.0, 1.0, -1.0])
CUP_SECTORS = 48  # in each half
STAVE = 4  # sectors in a convex part
SPOUT_HEIGHT, SPOUT_ANGLE = 0.3, 0.6  # a share of the inner height; radians to either side
STATIONS = 28
STRAKES = 4
THWARTS = ((2, 5), (10, 12), (18, 20))  # between these stations
PART_STATIONS = (0, 6, 12, 17, 21, 25, STATIONS)


@dataclass(frozen=True, eq=False)
class Vessel(Triangles):
    """`parts` are clouds of points whose convex hulls make up the solid."""

    parts: tuple[Floats, ...]


def make_vessel(shape: types.Cup | types.Hull) -> Vessel:
    """Equal shapes share one mesh."""
    if isinstance(shape, types.Hull):
        return _hull(*shape.size, shape.wall)
    top, base = shape.top_radius or shape.radius, shape.base or shape.wall
    return _cup(shape.radius, top, shape.height, shape.wall, base, shape.lid, shape.spout)


@lru_cache(256)
def _cup(radius: float, top_radius: float, height: float, wall: float, base: float, lid: bool, spout: float) -> Vessel:
    angles = np.linspace(0, np.pi, CUP_SECTORS + 1)
    outward = np.column_stack([np.cos(angles), 0 * angles, np.sin(angles).round(15)])
    beak = np.cos(np.minimum(angles / SPOUT_ANGLE, 1) * np.pi / 2) ** 2
    floor, ceiling = base / height, 1 - lid * wall / height
    neck = ceiling - SPOUT_HEIGHT * (ceiling - floor)

    def rings(shares: Floats, inset: float) -> Floats:
        """[ring, sector, 3], at `shares` of the height."""
        flare = np.maximum((shares - neck) / (1 - neck), 0) ** 2
        radii = (radius + (top_radius - radius) * shares - inset)[:, None] + spout * np.outer(flare, beak)
        return radii[..., None] * outward + np.outer(shares - 0.5, (0, height, 0))[:, None]

    def disc(ring: Floats) -> Floats:
        return np.stack([ring * (0, 1, 0), ring])

    shares = np.concatenate([np.linspace(floor, neck, 3)[:-1], np.linspace(neck, ceiling, 9 if spout else 2)])
    outer, inner = rings(np.array([0, *shares, *[1] * lid]), 0), rings(shares, wall)
    top = [disc(outer[-1])[::-1], disc(inner[-1])] if lid else [np.stack([outer[-1], inner[-1]])]
    patches = [disc(outer[0]), outer, *top, inner[::-1], disc(inner[0])[::-1]]

    slabs = [outer[:2], outer[-2:]] if lid else [outer[:2]]
    parts = [np.concatenate([slab[:, ::2], slab[:, ::2] * MIRROR]) for slab in slabs]
    for first in range(0, CUP_SECTORS, STAVE):
        is_bent = spout and beak[first] > 1e-9
        for low, high in pairwise((0, 2, 6, len(shares) - 1) if is_bent else (0, len(shares) - 1)):
            sectors = slice(first, first + STAVE + 1, 2)
            stave = np.concatenate([outer[[low + 1, high + 1], sectors], inner[[low, high], sectors]])
            parts += [stave, stave * MIRROR]
    return _mirrored(patches, parts, smooth=True)


@lru_cache(256)
def _hull(length: float, height: float, beam: float, wall: float) -> Vessel:
    """A clinker-built skiff with a hard chine. `t` runs from the transom to the stem, and `up` from chine to sheer."""
    t = np.linspace(0, 1, STATIONS + 1)
    fore, aft = np.maximum(t - 0.4, 0) / 0.6, np.maximum(0.4 - t, 0) / 0.4
    breadth = 1 - 0.24 * aft**2 - fore**2.5
    sheer = height * (0.7 + 0.3 * fore**2 + 0.06 * aft**2)
    keel = height * (0.05 * aft**2 + 0.2 * fore**4)
    chine = keel + height * (0.07 + 0.1 * fore**2)
    lap = min(0.3 * wall, 0.006 * beam)

    def line(up: float | None, inset: float = 0.0, proud: float = 0.0) -> Floats:
        """[station, 3], along the keel if `up` is None."""
        bottom = keel + inset if up is None else chine + inset
        y = bottom + (up or 0) * (sheer - bottom)
        rake = 0.14 * (sheer - y) / (sheer - keel) * t**4
        x = inset + (length - 4.5 * inset) * t * (1 - rake)
        waist = 0.8 - 0.25 * fore**2
        z = (beam / 2 - 3 * lap - inset) * breadth * (0 if up is None else waist + (1 - waist) * up)
        return np.column_stack([x - length / 2, y - height / 2, z + proud * np.minimum(8 * breadth, 1)])

    rail, seat = 0.88, 0.68
    outer = [line(None), line(0)]
    for strake, (low, high) in enumerate(pairwise(np.linspace(0, rail, STRAKES + 1))):
        outer += [line(low + 0.01, proud=lap)] * (strake > 0) + [line(high)]
    outer += [line(rail + 0.01, proud=3 * lap), line(1, proud=3 * lap)]
    inner = [line(up, wall) for up in (1, seat, seat - min(wall / (0.6 * height), 0.3), 0, None)]

    def across(edge: Floats) -> Floats:
        return np.stack([edge, edge * (1, 1, 0)], axis=1)

    strips = [np.stack(pair, axis=1) for pair in pairwise(outer + inner)]
    riser = strips.pop(len(outer) + 1)  # the thwarts grow out of this strip
    transom = [across(np.stack(pair)[:, 0]) for pair in pairwise(outer + inner)]
    gaps = zip((0, *(end for _, end in THWARTS)), (*(start for start, _ in THWARTS), STATIONS), strict=True)
    patches = [*strips, *transom, *(riser[start : end + 1] for start, end in gaps)]
    spans = [np.stack(outer + inner)[:, 0]]
    for start, end in THWARTS:
        hole = riser[start : end + 1]
        patches += [across(edge) for edge in (hole[:, 0], hole[-1], hole[::-1, 1], hole[0, ::-1])]
        spans.append(hole)
    parts = [np.concatenate([span, span * MIRROR]) for span in spans]
    for start, end in pairwise(PART_STATIONS):
        for lines in (outer[:2] + inner[-2:], [outer[1], *outer[-2:], inner[0], inner[-2]]):
            plank = np.stack(lines)[:, start : end + 1]
            parts += [plank, plank * MIRROR]
    return _mirrored(patches, parts, smooth=False)


def _mirrored(patches: list[Floats], parts: list[Floats], smooth: bool) -> Vessel:
    """Each patch is a grid [row, column, 3] of points, smooth within itself. `smooth` is said of the seam at z = 0."""
    points = np.concatenate([patch.reshape(-1, 3) for patch in patches]).astype(np.float32)
    normals = np.concatenate([_normals(patch).reshape(-1, 3) for patch in patches])
    grids, first = [], 0
    for patch in patches:
        index = first + np.arange(patch.size // 3).reshape(patch.shape[:2])
        a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
        grids.append(np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3))
        first += index.size
    faces = np.concatenate(grids)
    corners = points[faces]
    is_collapsed = (corners == np.roll(corners, 1, axis=1)).all(axis=2).any(axis=1)
    faces = faces[~is_collapsed & corners[..., 2].any(axis=1)]
    if smooth:
        normals[points[:, 2] == 0, 2] = 0
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return Vessel(
        np.concatenate([points, points * MIRROR + 0]).astype(np.float32),
        np.concatenate([normals, normals * MIRROR]).astype(np.float32),
        np.concatenate([faces, faces[:, ::-1] + len(points)]).astype(np.int32),
        tuple(part.reshape(-1, 3) for part in parts),
    )


def _normals(patch: Floats) -> Floats:
    """At each point, the sum of the areas of the cells around it."""
    cells = np.cross(patch[1:, 1:] - patch[:-1, :-1], patch[:-1, 1:] - patch[1:, :-1])
    around = np.pad(cells, ((1, 1), (1, 1), (0, 0)))
    return around[1:, 1:] + around[1:, :-1] + around[:-1, 1:] + around[:-1, :-1]
