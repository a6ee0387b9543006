"""Where vessels hold water, and where they keep it out. It is found on the host, among the sites of the boundary.

A site's *spill* is the lowest that water there must rise to get away: the least, over all paths out, of the greatest
height on the path. A site under its spill lies in a basin. Heights are in sites, which are half a cell.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.relief import Relief
from tarnlight.physics.liquid.grid import PAD, Layout
from tarnlight.physics.liquid.solids.boundary import NOWHERE, SITE_VOLUME, Boundary
from tarnlight.physics.movers import Floats
from tarnlight.scene.errors import InputError

SEALED = 1.0e6  # the spill of a site with no way out
BRIM_DOUBT = 1.5  # sites by which the grid may misjudge a brim
HEAP = 1.02  # of its capacity on the grid, which thickens thin walls, a vessel may be given
MOAT = 0.1  # a vessel with less water around it, for what it holds, is the tank itself


@dataclass(frozen=True, eq=False)
class Patch:
    """A number from 0 to 1 for each of a box of sites, of which `first` is the lowest."""

    first: NDArray[np.int64]
    values: Floats


class Sites:
    """A copy of the boundary in the cells around a box of the world."""

    def __init__(self, layout: Layout, boundary: Boundary, box: Floats) -> None:
        self._layout, corners = layout, np.floor(layout.to_cells(box)).astype(int)
        first = np.clip(corners[0] - 1, PAD, np.add(layout.inner, PAD - 1))
        end = np.clip(corners[1] + 2, first + 1, np.add(layout.inner, PAD))

        def read(by_site: wp.array) -> Floats:
            cells = by_site.reshape((*layout.size, 8))[tuple(map(slice, first.tolist(), end.tolist()))].numpy()
            halves = cells.reshape(*cells.shape[:3], 2, 2, 2, -1).transpose(0, 3, 1, 4, 2, 5, 6)
            return halves.reshape(*(2 * (end - first)), -1).astype(float)

        self.first, self.is_lidded = 2 * first, end[1] == layout.inner[1] + PAD
        self.volumes = SITE_VOLUME * read(boundary.sites)[..., 3] * (read(boundary.homes)[..., 0] != NOWHERE)
        self.heights = np.broadcast_to(self.first[1] + np.arange(self.volumes.shape[1])[:, None], self.volumes.shape)
        self.links = np.moveaxis(read(boundary.links) > 0, 3, 0)

    def within(self, item: Placed, margin: float) -> NDArray[np.bool_]:
        """The sites in an object's own box, widened by `margin` cells."""
        layout, inside = self._layout, np.zeros(self.volumes.shape, bool)
        corners = 2 * layout.to_cells(item.bounds) - self.first + 4 * np.array([[-margin], [margin]])
        first, end = np.clip(np.rint(corners), 0, inside.shape).astype(int)
        span = tuple(map(slice, first, end))
        points = layout.origin + (np.moveaxis(np.mgrid[span], 0, 3) + self.first + 0.5) * layout.cell / 2
        beyond = (
            np.abs((points - item.offset) @ item.rotation - item.centre * item.stretch) - item.extent * item.stretch
        )
        inside[span] = beyond.max(axis=3, initial=-np.inf) < margin * layout.cell
        return inside

    def rims(self) -> NDArray[np.bool_]:
        """The outermost open sites of each row along x and z. The walls may cut the last site off."""
        rims, is_open = np.zeros(self.volumes.shape, bool), self.volumes.any(axis=1)
        rims[0] = rims[:, :, 0] = True
        rims[np.flatnonzero(is_open.any(axis=1))[-1:]] = rims[:, :, np.flatnonzero(is_open.any(axis=0))[-1:]] = True
        return rims


def flood(values: Floats, floors: NDArray[np.generic], links: NDArray[np.bool_]) -> Floats:
    """Lowers each value to that of a linked site, but not under its floor, until none changes."""
    values, before = values.copy(), None
    while before is None or (values != before).any():
        before = values.copy()
        for axis in range(3):
            planes, lows = np.moveaxis(values, axis, 0), np.moveaxis(floors, axis, 0)
            barriers = np.where(np.moveaxis(links[axis], axis, 0), 0, SEALED)
            ahead, back = np.maximum(barriers[:-1], lows[1:]), np.maximum(barriers[:-1], lows[:-1])
            for n in range(len(planes) - 1):
                np.minimum(planes[n + 1], np.maximum(planes[n], ahead[n]), out=planes[n + 1])
            for n in reversed(range(len(planes) - 1)):
                np.minimum(planes[n], np.maximum(planes[n + 1], back[n]), out=planes[n])
    return values


def standing_in(layout: Layout, boundary: Boundary, vessel: Placed, volume: float | None, key: str) -> Patch:
    """How high `volume` stands in each site of a vessel, or else all that it holds."""
    sites = Sites(layout, boundary, vessel.bounds)
    heights, exits = sites.heights, sites.rims()
    exits[:, -1] |= not sites.is_lidded
    exits[:, 0] |= sites.first[1] > 2 * PAD
    spills = flood(np.where(exits, heights, SEALED), heights, sites.links)
    is_held = (spills > heights) & (sites.volumes > 0)
    is_foreign = is_held & ~sites.within(vessel, 0.5)  # of a basin that reaches past the vessel
    if is_foreign.any():
        is_held &= flood(np.where(is_foreign, 0.0, SEALED), np.where(is_held, 0, SEALED), sites.links) > 0
    brims = np.zeros(spills.shape)
    for spill in np.unique(spills[is_held]):
        brims[is_held & (spills == spill)] = _true_brim(layout, vessel, spill)
    for y in range(1, heights.shape[1]):
        brims[:, y] = np.maximum(brims[:, y], brims[:, y - 1] * sites.links[1, :, y - 1])

    wet = np.nonzero(brims > heights - 1)
    tops, kinds = np.unique(brims[wet], return_inverse=True)
    tops, floors = tops[:, None], heights[0, :, 0]
    room = np.zeros((len(tops), len(floors)))  # by brim and layer
    np.add.at(room, (kinds, wet[1]), sites.volumes[wet] * layout.cell**3)

    def held(level: float) -> float:
        return float((room * np.clip(np.minimum(tops, level) - floors, 0, 1)).sum())

    capacity = held(SEALED)
    if not capacity:
        remedy = "use a hollow object that opens upwards, in liquid.bounds and a few cells across"
        raise InputError(f"{key}.inside: that object holds no water as it stands; {remedy}")
    if volume is not None:
        if volume > HEAP * capacity or (volume > capacity * 1.0001 and tops.min() == SEALED):
            raise InputError(f"{key}.volume: {volume:g} overflows that object as it stands; use at most {capacity:.3g}")
        tops = tops + (volume > capacity)
        low, high = float(floors.min()), floors.max() + 1.0
        for _ in range(24):
            level = (low + high) / 2
            low, high = (level, high) if held(level) < volume else (low, level)
        brims[wet] = np.minimum(tops[kinds, 0], high)
    return Patch(sites.first, np.clip(brims - heights, 0, 1))


def reached_by(layout: Layout, boundary: Boundary, objects: Sequence[Placed], surface: float) -> Patch | None:
    """0 in the sites that a mesh keeps from still water up to the y of `surface`, and 1 around them."""
    water = np.array([layout.bounds[0], (layout.bounds[1, 0], surface, layout.bounds[1, 2])])
    meshes = [it for it in objects if it.triangles and not isinstance(it.triangles, Relief)]
    meshes = [it for it in meshes if ((it.bounds[1] > water[0]) & (it.bounds[0] < water[1])).all()]
    if not meshes:
        return None
    corners = np.concatenate([item.bounds for item in meshes])
    sites = Sites(layout, boundary, np.clip([corners.min(axis=0), corners.max(axis=0)], *water))
    level = 2 * layout.to_cells(water[1])[1]
    exits = sites.rims() | ~np.logical_or.reduce([sites.within(item, 0.0) for item in meshes])
    exits[:, 0] = True
    spills = flood(np.where(exits, sites.heights, SEALED), sites.heights, sites.links)
    for item in meshes:  # the grid cannot tell whether a brim near the surface is under it
        is_doubtful = (np.abs(spills - level) < BRIM_DOUBT + 1) & (spills > sites.heights) & (sites.volumes > 0)
        if is_doubtful.any():
            is_doubtful &= sites.within(item, 0.0)
            for spill in np.unique(spills[is_doubtful]):
                spills[is_doubtful & (spills == spill)] = _true_brim(layout, item, spill)
    is_dry = (spills >= level) & (spills > sites.heights) & (sites.volumes > 0)
    for y in range(1, is_dry.shape[1]):
        is_dry[:, y] |= is_dry[:, y - 1] & sites.links[1, :, y - 1]
    filled = sites.volumes * np.clip(level - sites.heights, 0, 1)
    whole = np.ptp(water, axis=0).prod() / layout.cell**3
    beyond = whole * (1 - min(is_dry[:, 0].size / (4 * layout.inner[0] * layout.inner[2]), 1))
    if not is_dry.any() or filled[~is_dry].sum() + beyond < MOAT * filled[is_dry].sum():
        return None
    return Patch(sites.first, 1.0 - is_dry)


def _true_brim(layout: Layout, vessel: Placed, spill: float) -> float:
    """The grid knows a brim to a site or so. Water leaves a mesh over one of its corners, which gives it exactly."""
    if vessel.triangles is None or spill == SEALED:
        return spill
    brims = _saddles(vessel.triangles, tuple(vessel.to_world[1]))
    brims = 2 * (brims + vessel.offset[1] - layout.origin[1]) / layout.cell
    brims = brims[np.abs(brims - spill) < BRIM_DOUBT]
    return float(brims[np.abs(brims - spill).argmin()]) if len(brims) else spill


@lru_cache(16)
def _saddles(triangles: Triangles, up: tuple[float, ...]) -> Floats:
    """The heights at which the dips of a mesh overflow, by a flood along its edges from its lowest corner."""
    points, welded = np.unique(triangles.points, axis=0, return_inverse=True)
    faces = welded.ravel()[triangles.faces]
    edges = np.stack([faces, np.roll(faces, 1, axis=1)]).reshape(2, -1)
    starts, ends = np.concatenate([edges, edges[::-1]], axis=1)
    order = np.argsort(starts)
    firsts, others = np.searchsorted(starts[order], np.arange(len(points) + 1)).tolist(), ends[order].tolist()
    heights = points @ np.array(up)
    lowest, listed = int(heights.argmin()), heights.tolist()
    shore, seen, level, saddles = [(listed[lowest], lowest)], {lowest}, -np.inf, set()
    while shore:
        height, corner = heapq.heappop(shore)
        if height < level:
            saddles.add(level)
        level = max(level, height)
        for other in others[firsts[corner] : firsts[corner + 1]]:
            if other not in seen:
                seen.add(other)
                heapq.heappush(shore, (listed[other], other))
    return np.array(sorted(saddles))
