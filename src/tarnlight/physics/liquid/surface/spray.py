"""Sheets, threads and drops too thin for the grid: anisotropic kernels (Yu and Turk 2013) on the particles in them.

Each kernel is an ellipsoid shaped by the covariance of its neighbours, so a sheet is flat and a lone drop is round.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.bricks import ROW, SIDE, brick_number
from tarnlight.geometry.lattice import lattice_sample
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.boundary import SITE_VOLUME
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, first_in, particle_count
from tarnlight.physics.liquid.surface.body import Body, wetness_at
from tarnlight.physics.liquid.surface.pool import (
    SPRAY_ONE,
    Pool,
    apron_index,
    bricks_holding,
    node_position,
    nodes_within,
    want_bricks,
)

kernel_module(__name__)

# Lengths are in cells of the grid.
PROBE = 0.9  # a particle is part of the body if that lies within this distance
REACH = 1.5  # of the neighbourhood
DROP = 0.8  # the support of a lone particle's kernel, which draws it at about its true volume
SHEET = 0.45  # the least support across a sheet, which keeps it from falling between nodes
STRETCH = 4.5  # squared support for each unit of the neighbours' variance
CENTRING = 0.6  # how far a kernel moves towards its neighbours' mean


@wp.struct
class Blob:
    """Adds `strength (1 - r . metric r)^3` to the wetness at `r` from its centre."""

    centre: wp.vec3
    extent: wp.vec3
    metric: wp.mat33
    strength: float


@wp.func
def _bump(squared: float) -> float:
    rest = wp.max(1.0 - squared, 0.0)
    return rest * rest * rest


@wp.func
def _exposure(grid: Grid, body: Body, position: wp.vec3) -> float:
    """From 0 for a particle that the body of the water accounts for, to 1."""
    sample = lattice_sample(body.wetness, 0, grid.size, position - wp.vec3(0.5))
    if sample[3] > 0.7:
        return 0.0
    inward = wp.normalize(normal_of(sample))
    wettest = wetness_at(grid, body, position + PROBE * inward)
    if wettest < 0.62:
        wettest = wp.max(wettest, wetness_at(grid, body, position + 0.4 * PROBE * inward))
    return 1.0 - wp.smoothstep(0.52, 0.62, wettest)


@wp.func
def _neighbours(grid: Grid, bins: Bins, position: wp.vec3, metric: wp.mat33) -> tuple[float, wp.vec3, wp.mat33]:
    """The volume under a kernel at `position`, and its first and second moments."""
    low = wp.vec3i(position - wp.vec3(REACH))
    high = wp.vec3i(position + wp.vec3(REACH))
    total = float(0.0)
    first = wp.vec3()
    second = wp.mat33()
    for x in range(low[0], high[0] + 1):
        for y in range(low[1], high[1] + 1):
            row = x * grid.stride[0] + y * grid.stride[1]
            for j in range(first_in(bins, row + low[2]), first_in(bins, row + high[2] + 1)):
                r = bins.particles[j].position - position
                weight = bins.particles[j].volume * _bump(wp.dot(r, metric * r))
                total += weight
                first += weight * r
                second += wp.outer(weight * r, r)
    return total, first, second


@wp.kernel
def shape_blobs(
    first: int, grid: Grid, bins: Bins, body: Body, blobs: wp.array[Blob], pool: Pool, bricks: wp.vec3i
) -> None:
    i = first + wp.tid()
    blobs[i].strength = 0.0
    if i >= particle_count(bins):
        return
    position = bins.particles[i].position
    exposure = _exposure(grid, body, position)
    if exposure == 0.0:
        return
    volume = bins.particles[i].volume
    identity = wp.identity(3, dtype=float)
    total, moment, second = _neighbours(grid, bins, position, identity / (REACH * REACH))
    mean = moment / total
    covariance = second / total - wp.outer(mean, mean)
    support = wp.lerp(DROP, SHEET, wp.smoothstep(0.02, 0.2, wp.trace(covariance)))
    shape = STRETCH * covariance + identity * (support * support)
    blob = Blob()
    blob.centre = position + CENTRING * mean
    blob.extent = wp.vec3(wp.sqrt(shape[0, 0]), wp.sqrt(shape[1, 1]), wp.sqrt(shape[2, 2]))
    blob.metric = wp.inverse(shape)
    # Dividing by the volume under the kernel itself makes the sum about one along any sheet, however sparse.
    crowd, _first, _second = _neighbours(grid, bins, position, blob.metric)
    blob.strength = exposure * volume / wp.max(crowd, 0.5 * SITE_VOLUME)
    blobs[i] = blob
    want_bricks(pool, bricks, blob.centre - blob.extent, blob.centre + blob.extent)


@wp.kernel
def splat_blobs(blobs: wp.array[Blob], pool: Pool, bricks: wp.vec3i, layers: int) -> None:
    """A blob's nodes are shared by `layers` threads, each taking every so many layers."""
    i = wp.tid() // layers
    if blobs[i].strength == 0.0:
        return
    blob = blobs[i]
    first, last = nodes_within(blob.centre - blob.extent, blob.centre + blob.extent)
    begin, end = bricks_holding(bricks, first, last, 1)
    span = wp.max(end - begin, wp.vec3i())
    for n in range(span[0] * span[1] * span[2]):
        brick = begin + wp.vec3i(n % span[0], (n // span[0]) % span[1], n // (span[0] * span[1]))
        number = brick_number(bricks, brick)
        slot = pool.slots[number]
        if pool.slots[number + 1] == slot or slot >= pool.capacity:
            continue
        pool.sprayed[slot] = 1
        low = wp.max(first - SIDE * brick, wp.vec3i(-1))
        high = wp.min(last - SIDE * brick, wp.vec3i(ROW))
        for y in range(low[1] + wp.tid() % layers, high[1] + 1, layers):
            for z in range(low[2], high[2] + 1):
                for x in range(low[0], high[0] + 1):
                    r = node_position(SIDE * brick + wp.vec3i(x, y, z)) - blob.centre
                    amount = int(SPRAY_ONE * blob.strength * _bump(wp.dot(r, blob.metric * r)))
                    if amount > 0:
                        wp.atomic_add(pool.spray, apron_index(slot, x, y, z), amount)
