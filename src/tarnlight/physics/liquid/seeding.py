"""The first particles: one at each site that holds water, with the volume that it holds.

Those volumes put a still surface at its exact height, whatever its depth in cells.
"""

import math

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.random import combine, uniform
from tarnlight.compute.scan import exclusive_scan
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.boundary import (
    NOWHERE,
    SITE_VOLUME,
    Boundary,
    open_site,
    rough_distance,
    site_index,
    within_walls,
)
from tarnlight.physics.liquid.grid import PAD, Grid, Layout
from tarnlight.physics.liquid.particles import Bins, Particle, in_grains
from tarnlight.physics.liquid.status import Status
from tarnlight.scene import types

kernel_module(__name__)

LEAST_FILLED = 1.0e-3  # a site that holds a smaller share is left empty
JITTER = 0.1  # cells; keeps the lattice from showing in the splash of a ball or of thrown water


@wp.struct
class Region:
    """A box, or with a `radius` the ball in it."""

    lower: wp.vec3
    upper: wp.vec3
    radius: float
    velocity: wp.vec3


@wp.func
def _volume(lower: wp.vec3, upper: wp.vec3) -> float:
    sides = wp.max(upper - lower, wp.vec3())
    return sides[0] * sides[1] * sides[2]


@wp.func
def _particle_at(grid: Grid, boundary: Boundary, regions: wp.array[Region], site: wp.vec3i, key: wp.uint32) -> Particle:
    particle = Particle()
    corner = 0.5 * wp.vec3(site)
    filled = float(0.0)
    hull_low = wp.vec3(1.0)  # holds the parts of the site, taken as a unit cube, that are filled so far
    hull_high = wp.vec3(0.0)
    restless = bool(False)
    for r in range(regions.shape[0]):
        region = regions[r]
        low = wp.max(2.0 * (region.lower - corner), wp.vec3())
        high = wp.min(2.0 * (region.upper - corner), wp.vec3(1.0))
        share = _volume(low, high)
        added = share - _volume(wp.max(low, hull_low), wp.min(high, hull_high))
        if share > 0.0 and region.radius > 0.0:
            offset = corner + wp.vec3(0.25) - 0.5 * (region.lower + region.upper)
            share = wp.min(share, wp.clamp(0.5 + 2.0 * (region.radius - wp.length(offset)), 0.0, 1.0))
            added = 0.0
        if share > 0.0:
            if share >= 0.5 * filled:
                particle.velocity = region.velocity
                restless = region.radius > 0.0 or wp.length(region.velocity) > 0.0
            filled = wp.min(wp.max(filled + added, share), 1.0)
            hull_low = wp.min(hull_low, low)
            hull_high = wp.max(hull_high, high)
    if filled > LEAST_FILLED and int(boundary.homes[site_index(grid, site)]) != NOWHERE:
        opening = open_site(grid, boundary, site)
        # A region that ends on a wall or a solid is cut by it once, not twice. Its top is a free surface.
        particle.volume = in_grains(SITE_VOLUME * wp.min(opening[3] * hull_high[1], filled * wp.max(opening[3], 1.0)))
        particle.position = wp.vec3(opening[0], opening[1], opening[2])
        if restless and rough_distance(grid, boundary, particle.position) > 1.5:
            jitter = wp.vec3(uniform(key, 0), uniform(key, 1), uniform(key, 2)) - wp.vec3(0.5)
            particle.position = within_walls(grid, particle.position + JITTER * jitter)
    return particle


@wp.kernel
def seed_cell(
    first: int,
    grid: Grid,
    boundary: Boundary,
    regions: wp.array[Region],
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
        particle = _particle_at(grid, boundary, regions, site, combine(combine(key, i), n))
        if particle.volume > 0.0:
            if write:
                bins.moved[starts[i] + count] = particle
            count += 1
    bins.counts[i] = wp.where(write, 0, count)
    if write and i == 0:
        status[0].kept = starts[starts.shape[0] - 1]


class Seeding:
    """`most_particles` is known before anything is allocated."""

    kernels = (seed_cell,)

    def __init__(self, layout: Layout, liquid: types.Liquid, seed: int) -> None:
        self._layout, self._key = layout, wp.uint32(seed % 2**32)
        lower, upper = liquid.bounds
        still = types.Fill(bounds=(lower, (upper[0], lower[1] + liquid.depth, upper[2])))
        self._regions = [self._region(fill) for fill in (still, *liquid.fill)]
        self.most_particles = min(sum(map(self._sites, self._regions)), 8 * math.prod(layout.inner))

    def seed(self, program: Program, boundary: Boundary, bins: Bins, status: wp.array) -> None:
        regions = program.machine.array(self._regions, Region)
        starts = program.machine.zeros(len(bins.counts), int)
        arguments = (self._layout.grid, boundary, regions, self._key, bins, starts, status)
        program.spread(seed_cell, self._layout.cells, *arguments, False)
        exclusive_scan(program, bins.counts, starts)
        program.spread(seed_cell, self._layout.cells, *arguments, True)

    def _region(self, fill: types.Fill) -> Region:
        layout, region = self._layout, Region()
        if fill.bounds is not None:
            lower, upper = layout.to_cells(fill.bounds)
            if fill.bounds[1][1] >= layout.bounds[1, 1] > fill.bounds[0][1]:
                upper[1] += 1  # water that touches the lid has no surface there
        else:
            region.radius = (fill.radius or 0.0) / layout.cell
            centre = layout.to_cells(fill.position or (0.0, 0.0, 0.0))
            lower, upper = centre - region.radius, centre + region.radius
        region.lower, region.upper = wp.vec3(lower), wp.vec3(upper)
        region.velocity = wp.vec3(np.divide(fill.velocity, layout.cell))
        return region

    def _sites(self, region: Region) -> int:
        lower, upper = np.clip([region.lower, region.upper], PAD, np.add(self._layout.inner, PAD))
        return math.prod(
            max(math.ceil(2 * high) - math.floor(2 * low), 0) for low, high in zip(lower, upper, strict=True)
        )
