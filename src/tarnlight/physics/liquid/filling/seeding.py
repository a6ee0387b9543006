"""The first particles: one at each site that holds water, with the volume that it holds.

Those volumes put a still surface at its exact height, whatever its depth in cells.
"""

import math
from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.random import combine, uniform
from tarnlight.compute.scan import exclusive_scan
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.placement import Placed, Placer
from tarnlight.physics.liquid.filling.basins import Patch, reached_by, standing_in
from tarnlight.physics.liquid.filling.moulds import cast, share_sites
from tarnlight.physics.liquid.grid import PAD, Grid, Layout
from tarnlight.physics.liquid.particles import Bins, Particle, in_grains
from tarnlight.physics.liquid.solids.boundary import (
    NOWHERE,
    SITE_VOLUME,
    Boundary,
    open_site,
    rough_distance,
    site_index,
    within_walls,
)
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.movers import Floats
from tarnlight.scene import types
from tarnlight.scene.sea_state import has_waves

kernel_module(__name__)

LEAST_FILLED = 1.0e-3  # a site that holds a smaller share is left empty
JITTER = 0.1  # cells; keeps the lattice from showing in the splash of a ball or of thrown water


@wp.struct
class Region:
    """A box, or with a `radius` the ball in it. A patch limits how high it stands in some sites."""

    lower: wp.vec3
    upper: wp.vec3
    radius: float
    velocity: wp.vec3
    is_restless: bool
    is_cast: bool  # its patch holds shares of sites instead
    first: wp.vec3i  # the patch's sites, and where its values start
    size: wp.vec3i
    start: int


@wp.struct
class Fills:
    regions: wp.array[Region]
    patches: wp.array[float]
    tops: wp.array[float]  # by column, in place of the top of the first region; or empty


@wp.func
def _patched(fills: Fills, region: Region, site: wp.vec3i) -> float:
    at = site - region.first
    if wp.min(at) < 0 or wp.max(at - region.size) >= 0:
        return 1.0
    return fills.patches[region.start + (at[0] * region.size[1] + at[1]) * region.size[2] + at[2]]


@wp.func
def _volume(lower: wp.vec3, upper: wp.vec3) -> float:
    sides = wp.max(upper - lower, wp.vec3())
    return sides[0] * sides[1] * sides[2]


@wp.func
def _particle_at(grid: Grid, boundary: Boundary, fills: Fills, site: wp.vec3i, key: wp.uint32) -> Particle:
    particle = Particle(wp.vec3(), 0.0, wp.vec3(), wp.mat33())
    corner = 0.5 * wp.vec3(site)
    filled = float(0.0)
    hull_low = wp.vec3(1.0)  # holds the parts of the site, taken as a unit cube, that are filled so far
    hull_high = wp.vec3(0.0)
    restless = bool(False)
    for r in range(fills.regions.shape[0]):
        region = fills.regions[r]
        low = wp.max(2.0 * (region.lower - corner), wp.vec3())
        high = wp.min(2.0 * (region.upper - corner), wp.vec3(1.0))
        if r == 0 and fills.tops.shape[0] > 0:
            high[1] = wp.min(2.0 * (fills.tops[(site[0] >> 1) * grid.size[2] + (site[2] >> 1)] - corner[1]), 1.0)
        patch = _patched(fills, region, site)
        high[1] = wp.min(high[1], wp.where(region.is_cast, 1.0, patch))
        share = _volume(low, high)
        added = share - _volume(wp.max(low, hull_low), wp.min(high, hull_high))
        if share > 0.0 and region.radius > 0.0:
            offset = corner + wp.vec3(0.25) - 0.5 * (region.lower + region.upper)
            share = wp.min(share, wp.clamp(0.5 + 2.0 * (region.radius - wp.length(offset)), 0.0, 1.0))
            added = 0.0
        if region.is_cast:
            share = wp.min(share, patch)
            added = 0.0
        if share > 0.0:
            if share >= 0.5 * filled:
                particle.velocity = region.velocity
                restless = region.is_restless
            filled = wp.min(wp.max(filled + added, share), 1.0)
            hull_low = wp.min(hull_low, low)
            hull_high = wp.max(hull_high, high)
    if filled > LEAST_FILLED and int(boundary.homes[site_index(grid, site)]) != NOWHERE:
        opening = open_site(grid, boundary, site)
        # A region that ends on a wall or a solid is cut by it once, not twice. Its top is a free surface.
        particle.volume = in_grains(SITE_VOLUME * wp.min(opening[3] * hull_high[1], filled * wp.max(opening[3], 1.0)))
        particle.position = wp.vec3(opening[0], opening[1], opening[2])
        if restless and grid.stagger > 0.0 and rough_distance(grid, boundary, particle.position) > 1.5:
            jitter = wp.vec3(uniform(key, 0), uniform(key, 1), uniform(key, 2)) - wp.vec3(0.5)
            particle.position = within_walls(grid, particle.position + JITTER * jitter)
    return particle


@wp.kernel
def seed_cell(
    first: int,
    grid: Grid,
    boundary: Boundary,
    fills: Fills,
    key: wp.uint32,
    bins: Bins,
    starts: wp.array[int],
    status: wp.array[Status],
    write: bool,
) -> None:
    """Counts a cell's particles, or writes them once the counts have been summed."""
    i = first + wp.tid()
    at = coordinates(grid.size, i)
    count = int(0)
    for n in range(8):
        site = 2 * at + coordinates(wp.vec3i(2), n)
        particle = _particle_at(grid, boundary, fills, site, combine(combine(key, i), n))
        if particle.volume > 0.0:
            if write:
                bins.moved[starts[i] + count] = particle
            count += 1
    bins.counts[i] = wp.where(write, 0, count)
    if write and i == 0:
        status[0].kept = starts[starts.shape[0] - 1]


class Seeding:
    """`pending` is the seed of water that is yet to be poured."""

    def __init__(self, layout: Layout, scene: types.Scene, seed: int | None) -> None:
        assert scene.liquid
        self._layout, self.fills, placer = layout, scene.liquid.fill, Placer()
        self.pending = seed
        lower, upper = layout.bounds
        self._still = np.array([lower, (upper[0], lower[1] + scene.liquid.depth, upper[2])])
        self._shapes = {n: placer.place(fill) for n, fill in enumerate(self.fills) if fill.shape}
        self._casts: dict[int, Patch] = {}
        self._found: tuple[object, Fills] | None = None

    def kernels(self) -> list[wp.Kernel]:
        return [seed_cell, share_sites] if self._shapes else [seed_cell]

    def boxes(self, scene: types.Scene, placed: Sequence[Placed]) -> list[Floats]:
        return [self._box(n, scene, placed) for n in range(len(self.fills))]

    def count(self, scene: types.Scene, placed: Sequence[Placed]) -> int:
        """The most particles that the fills can make among these objects, and still water that is not left to waves."""
        assert scene.liquid
        boxes = [self._still[[0, 0]] if has_waves(scene.liquid) else self._still, *self.boxes(scene, placed)]
        corners = 2 * np.clip(self._layout.to_cells(boxes), PAD, np.add(self._layout.inner, PAD))
        margins = np.array([0, *(2 * bool(fill.shape or fill.inside) for fill in self.fills)])[:, None]
        sites = (np.ceil(corners[:, 1]) - np.floor(corners[:, 0]) + margins).prod(axis=1).sum()
        return min(int(sites), 8 * math.prod(self._layout.inner))

    def seed(self, water: Water, scene: types.Scene, placed: Sequence[Placed], tops: Floats | None = None) -> None:
        """Writes the particles to `Bins.moved`, and their number to the status. See `Fills` for `tops`."""
        assert self.pending is not None
        machine, layout, boundary, bins = water.machine, water.layout, water.boundary, water.bins
        among = scene.objects, [(*item.offset, *item.rotation.flat, item.edition) for item in placed]
        if self._found is None or self._found[0] != among:  # a reset mostly finds them as they were
            self._found = among, self._find(water, scene, placed)
        fills = self._found[1]
        if tops is not None:
            fills.tops = machine.array(tops, float)
        program, starts = Program(machine, "seed"), machine.zeros(len(bins.counts), int)
        arguments = layout.grid, boundary, fills, wp.uint32(self.pending % 2**32), bins, starts, water.status.array
        program.spread(seed_cell, layout.cells, *arguments, False)
        exclusive_scan(program, bins.counts, starts)
        program.spread(seed_cell, layout.cells, *arguments, True)
        water.status.receive(program)
        program.run()
        wp.synchronize_device(machine.device)

    def _find(self, water: Water, scene: types.Scene, placed: Sequence[Placed]) -> Fills:
        machine, layout, boundary = water.machine, water.layout, water.boundary
        is_deep = self._still[1, 1] > self._still[0, 1]
        patches = [reached_by(layout, boundary, placed, self._still[1, 1]) if is_deep else None]
        regions = [self._region(types.Fill(), self._still)]
        for n, fill in enumerate(self.fills):
            if n in self._shapes and n not in self._casts:
                self._casts[n] = cast(machine, layout, self._shapes[n])
            patches.append(self._casts.get(n))
            if fill.inside is not None:
                vessel = _vessel(fill, scene, placed)
                patches[-1] = standing_in(layout, boundary, vessel, fill.volume, f"liquid.fill.{n}")
            regions.append(self._region(fill, self._box(n, scene, placed)))
        values = [np.zeros(1)]
        for region, patch in zip(regions, patches, strict=True):
            if patch:
                region.first, region.size = wp.vec3i(*patch.first), wp.vec3i(*patch.values.shape)
                region.start = sum(map(len, values))
                values.append(patch.values.ravel())
                if region is not regions[0]:
                    region.lower, region.upper = (
                        wp.vec3(patch.first / 2),
                        wp.vec3((patch.first + patch.values.shape) / 2),
                    )
        fills = Fills()
        fills.regions, fills.patches = machine.array(regions, Region), machine.array(np.concatenate(values), float)
        return fills

    def _box(self, number: int, scene: types.Scene, placed: Sequence[Placed]) -> Floats:
        fill = self.fills[number]
        if fill.inside is not None:
            return _vessel(fill, scene, placed).bounds
        if fill.shape:
            return self._shapes[number].bounds
        radius = fill.radius or 0.0
        return np.array(fill.bounds or np.add(fill.position or (0.0, 0.0, 0.0), [[-radius], [radius]]))

    def _region(self, fill: types.Fill, box: Floats) -> Region:
        layout, region = self._layout, Region()
        lower, upper = layout.to_cells(box)
        if not fill.radius and box[1, 1] >= layout.bounds[1, 1] > box[0, 1]:
            upper[1] += 1  # water that touches the lid has no surface there
        region.lower, region.upper, region.radius = wp.vec3(lower), wp.vec3(upper), (fill.radius or 0.0) / layout.cell
        region.velocity, region.is_cast = wp.vec3(np.divide(fill.velocity, layout.cell)), bool(fill.shape)
        is_round = bool(fill.radius) or isinstance(fill.shape, types.Sphere)
        region.is_restless = is_round or (any(fill.velocity) and fill.inside is None)
        return region


def _vessel(fill: types.Fill, scene: types.Scene, placed: Sequence[Placed]) -> Placed:
    return placed[[item.name for item in scene.objects].index(fill.inside)]
