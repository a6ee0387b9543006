"""Sheets, threads and drops too thin for the grid: anisotropic kernels (Yu and Turk 2013) on the particles in them.

Each kernel is an ellipsoid shaped by the covariance of its neighbours, so a sheet is flat and a lone drop is round.
"""

import warp as wp

from tarnlight.compute.intrinsics import WARP, most, on_cuda, take_number
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.workers import my_part
from tarnlight.geometry.bricks import ROW, SIDE, brick_number
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import Grid, centre_of, unit
from tarnlight.physics.liquid.particles import Bins, first_in, particle_count
from tarnlight.physics.liquid.solids.boundary import HERE, SITE_VOLUME, Boundary, is_seen, step_to
from tarnlight.physics.liquid.surface.body import Body, kept_index
from tarnlight.physics.liquid.surface.pool import (
    BY_SOLID,
    SPRAY_ONE,
    Pool,
    apron_index,
    bricks_holding,
    corner_node,
    mark_bricks,
    node_position,
    nodes_within,
)
from tarnlight.physics.liquid.surface.sampling import wetness_near
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__)

COVERED = wp.constant(wp.vec2(0.52, 0.63))  # the body's wetness, from where it begins to stand for a particle
SUNKEN = 0.8  # a cell that is wetter holds only particles of the body
# Lengths are in cells of the grid.
PROBE = 0.9  # a particle is part of the body if that lies within this distance
REACH = 1.5  # of the neighbourhood
DROP = 0.78  # the support of a lone particle's kernel, which draws it at about its true volume
THREAD, SHEET = 0.56, 0.42  # the least supports across them, which keep them from falling between nodes
FLAT = 0.002  # neighbours whose variances span a larger area are no single file
GIRTH = 1.13  # squared support across a single file of particles, for each unit of the neighbours' volume
STRETCH = 4.5  # squared support for each unit of the neighbours' variance
CENTRING = 0.6  # how far a kernel moves towards its neighbours' mean


@wp.struct
class Blob:
    """Adds `strength (1 - r . metric r)^3` to the wetness at `r` from its centre."""

    centre: wp.vec3
    extent: wp.vec3
    metric: wp.mat33
    home: int  # the last three bits of each coordinate of its cell


@wp.struct
class Spray:
    blobs: wp.array[Blob]  # by particle, where it has any strength
    strengths: wp.array[float]
    listed: wp.array[int]  # the particles that have, in any order
    count: wp.array[int]


@wp.func
def _bump(squared: float) -> float:
    rest = most(1.0 - squared, 0.0)
    return rest * rest * rest


@wp.func
def _exposure(grid: Grid, boundary: Boundary, body: Body, home: wp.vec3i, cell: int, position: wp.vec3) -> float:
    """From 0 for a particle that the body of the water accounts for, to 1."""
    here, sees, inward, offset = body.wetness[cell], boundary.sees[cell], wp.vec3(), position - centre_of(home)
    for axis in range(3):
        low = wp.where(is_seen(sees, -unit(axis)), body.wetness[kept_index(grid, home - unit(axis))], here)
        high = wp.where(is_seen(sees, unit(axis)), body.wetness[kept_index(grid, home + unit(axis))], here)
        inward[axis] = wp.lerp(here - low, high - here, wp.clamp(0.5 + offset[axis], 0.0, 1.0))
    wettest = float(0.0)
    if here > 0.0 or wp.length_sq(inward) > 0.0:
        for n in range(2):
            if wettest < COVERED[1]:
                point = position + wp.normalize(inward) * (PROBE * (1.0 - 0.6 * float(n)))
                wettest = wp.max(wettest, wetness_near(grid, boundary, body, home, point))
    return 1.0 - wp.smoothstep(COVERED[0], COVERED[1], wettest)


@wp.func
def _neighbours(
    grid: Grid, bins: Bins, home: wp.vec3i, sees: int, position: wp.vec3, metric: wp.mat33
) -> tuple[float, wp.vec3, wp.mat33]:
    """The volume under a kernel at `position`, and its first and second moments."""
    total, first, second = float(0.0), wp.vec3(), wp.mat33()
    for n in range(9):
        row = wp.dot(home + step_to(3 * n + 1), grid.stride)
        seen = sees >> (3 * n)
        for j in range(first_in(bins, row - 1), first_in(bins, row + 2)):
            r = bins.particles[j].position - position
            weight = bins.particles[j].volume * _bump(wp.dot(r, metric * r))
            if (seen & 7) != 7 and ((seen >> (bins.homes[j] - row + 1)) & 1) == 0:
                weight = 0.0
            total += weight
            first += weight * r
            second += wp.outer(weight * r, r)
    return total, first, second


@wp.kernel
def shape_blobs(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    bins: Bins,
    body: Body,
    spray: Spray,
    pool: Pool,
    bricks: wp.vec3i,
) -> None:
    if first + wp.tid() == 0:
        spray.count[0] = 0
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        spray.strengths[i] = 0.0
        cell = bins.homes[i]
        if body.wetness[cell] > SUNKEN:
            continue
        position, home = bins.particles[i].position, coordinates(grid.size, cell)
        exposure = _exposure(grid, boundary, body, home, cell, position)
        if exposure == 0.0:
            continue
        volume, sees, identity = (
            bins.particles[i].volume,
            boundary.sees[cell] | (1 << HERE),
            wp.identity(3, dtype=float),
        )
        total, moment, second = _neighbours(grid, bins, home, sees, position, identity / (REACH * REACH))
        mean = moment / total
        covariance = second / total - wp.outer(mean, mean)
        length = wp.trace(covariance)
        area = 0.5 * (length * length - wp.ddot(covariance, covariance))
        thread = wp.clamp(wp.sqrt(GIRTH * total * wp.max(1.0 - area / FLAT, 0.0)), THREAD, DROP)
        support = wp.lerp(
            DROP, wp.lerp(thread, SHEET, wp.smoothstep(FLAT, 0.015, area)), wp.smoothstep(0.02, 0.2, length)
        )
        shape = STRETCH * covariance + identity * (support * support)
        blob = Blob()
        blob.centre = position + CENTRING * mean
        blob.extent = wp.vec3(wp.sqrt(shape[0, 0]), wp.sqrt(shape[1, 1]), wp.sqrt(shape[2, 2]))
        blob.metric = wp.inverse(shape)
        # Dividing by the volume under the kernel itself makes the sum about one along any sheet, however sparse.
        crowd, _first, _second = _neighbours(grid, bins, home, sees, position, blob.metric)
        spray.strengths[i] = exposure * volume / wp.max(crowd, 0.5 * SITE_VOLUME)
        blob.home = (home[0] & 7) | ((home[1] & 7) << 3) | ((home[2] & 7) << 6)
        spray.blobs[i] = blob
        mark_bricks(pool.wanted, bricks, blob.centre - blob.extent, blob.centre + blob.extent)


@wp.kernel
def list_blobs(first: int, grid: Grid, tiles: Tiles, bins: Bins, spray: Spray) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        if spray.strengths[i] > 0.0:
            spray.listed[take_number(spray.count, 0)] = i


@wp.func
def _splat_row(pool: Pool, slot: int, blob: Blob, strength: float, first: wp.vec3i, last: int) -> None:
    corner, by_solid = corner_node(pool, slot), pool.corners[slot][3] == BY_SOLID
    for x in range(first[0], last + 1):
        r = node_position(corner + wp.vec3i(x, first[1], first[2])) - blob.centre
        amount, node = int(strength * _bump(wp.dot(r, blob.metric * r))), apron_index(slot, x, first[1], first[2])
        if amount > 0:
            wp.atomic_add(pool.spray, node, amount)
            if by_solid:
                wp.atomic_max(pool.sources, node, (amount << 9) | blob.home)


@wp.kernel
def splat_blobs(first: int, spray: Spray, pool: Pool, bricks: wp.vec3i) -> None:
    """On a GPU a warp shares a blob's rows of nodes. Each CPU thread takes every blob, and some of the slots."""
    shares, worker = wp.where(on_cuda(), WARP, 1), first + wp.tid()
    start, step = wp.where(on_cuda(), worker, 0), wp.where(on_cuda(), pool.workers, 1)
    for item in range(start, spray.count[0] * shares, step):
        i = spray.listed[item // shares]
        blob, strength = spray.blobs[i], SPRAY_ONE * spray.strengths[i]
        lowest, highest = nodes_within(blob.centre - blob.extent, blob.centre + blob.extent)
        begin, end = bricks_holding(bricks, lowest, highest, 1)
        span = wp.max(end - begin, wp.vec3i())
        for n in range(span[0] * span[1] * span[2]):
            brick = begin + coordinates(span, n)
            slot = pool.slots[brick_number(bricks, brick)]
            is_mine = on_cuda() or slot % pool.workers == worker
            if is_mine and slot < wp.min(pool.slots[brick_number(bricks, brick) + 1], pool.capacity):
                pool.sprayed[slot] = 1
                low = wp.max(lowest - SIDE * brick, wp.vec3i(-1))
                sides = wp.max(wp.min(highest - SIDE * brick, wp.vec3i(ROW)) - low + wp.vec3i(1), wp.vec3i())
                for row in range(item % shares, sides[1] * sides[2], shares):
                    along = low + wp.vec3i(0, row // sides[2], row % sides[2])
                    _splat_row(pool, slot, blob, strength, along, low[0] + sides[0] - 1)


@wp.func
def spray_from(grid: Grid, boundary: Boundary, home: wp.vec3i, spray: wp.vec2i) -> float:
    """From a node's sum and its source. All of the sum belongs to the side that its strongest kernel is on."""
    towards = wp.vec3i()
    for axis in range(3):
        towards[axis] = wp.clamp((((spray[1] >> (3 * axis)) - home[axis] + 4) & 7) - 4, -1, 1)
    return wp.where(is_seen(boundary.sees[kept_index(grid, home)], towards), float(spray[0]) / SPRAY_ONE, 0.0)


def make_spray(machine: Machine, capacity: int) -> Spray:
    spray = Spray()
    spray.blobs, spray.strengths = machine.zeros(capacity, Blob), machine.zeros(capacity, float)
    spray.listed, spray.count = machine.zeros(capacity, int), machine.zeros(1, int)
    return spray
