"""Each particle's neighbours, from the sorted cells around its home, and what it first reads from them."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, most, on_cuda, rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, first_in, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import mirrored_stiffness
from tarnlight.physics.liquid.smoothed.relaxation import pace_of
from tarnlight.physics.liquid.smoothed.smoothing import PEAK, steepness_at, weight_at
from tarnlight.physics.liquid.smoothed.swarm import MOST_NEIGHBOURS, Solve, Swarm, neighbour_of, slot_of
from tarnlight.physics.liquid.smoothed.thawing import keep_stress
from tarnlight.physics.liquid.smoothed.touches import push_off
from tarnlight.physics.liquid.solids.boundary import Boundary, step_to
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__, loose=True)

REACH = 0.95  # cells; a neighbour beyond that weighs under a four-thousandth of the particle itself
SLACK = 0.02  # a lack of density closes freely where it is more than this, and slowly where it is less
MOST_EXCESS = 0.2  # a larger one is shifted no faster
SUCTION = 0.4  # see `forces`; in squared cells, for each unit of calming
STILL, MOVING = 0.005, 0.02  # cells over the horizon, between which it fades in: it would stir water at rest
DENSE, CRUSHED = 1.05, 1.2  # densities between which it fades out: in a crush it would overshoot
OPEN = 0.07  # the second moment of the neighbours, on each axis, in open water
RIDGE = 1.0e-3  # is added to it, to keep the fit of a gradient to a sheet or a thread
FLAT, ROUND = 0.05, 0.2  # determinants of it, against open water's: a sheet one particle thick may stretch freely


@wp.func
def _list(grid: Grid, bins: Bins, swarm: Swarm, i: int, reach: float) -> int:
    """Returns how many there are, which may be more than fit."""
    home, position, count = bins.homes[i], xyz(swarm.places[i]), int(0)
    for n in range(rolled(9)):
        row = home + wp.dot(step_to(3 * n + 1), grid.stride)
        for j in range(first_in(bins, row - 1), first_in(bins, row + 2)):
            is_near = int(wp.length_sq(xyz(fetch4(swarm.places, j)) - position) < reach * reach) & int(j != i)
            if is_near != 0 or not on_cuda():  # the CPU would mispredict the branch
                swarm.neighbours[slot_of(swarm, i, wp.min(count, MOST_NEIGHBOURS - 1), MOST_NEIGHBOURS)] = j
            count += is_near
    return count


@wp.func
def _keep_to_side(swarm: Swarm, i: int, count: int) -> int:
    """Drops those across a thin wall: each lies behind the other's nearest solid, and those face opposite ways."""
    own, kept = swarm.sides[i], int(0)
    for n in range(count):
        j = neighbour_of(swarm, i, n)
        other, way = fetch4(swarm.sides, j), xyz(fetch4(swarm.places, j) - swarm.places[i])
        is_behind = wp.dot(xyz(own), way) < -own[3] and wp.dot(xyz(other), way) > other[3]
        swarm.neighbours[slot_of(swarm, i, kept, MOST_NEIGHBOURS)] = j
        kept += wp.where(is_behind and wp.dot(xyz(own), xyz(other)) < -0.3, 0, 1)
    return kept


@wp.kernel
def list_neighbours(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm) -> None:
    """In a crush, a particle keeps its nearest."""
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        count, reach = int(MOST_NEIGHBOURS), float(REACH)
        while count >= MOST_NEIGHBOURS:
            count = _list(grid, bins, swarm, i, reach)
            reach = wp.where(reach > 0.01, 0.85 * reach, 0.0)
        if swarm.counts[i][1] > 0:
            count = _keep_to_side(swarm, i, count)
        swarm.counts[i] = wp.vec2i(count, swarm.counts[i][1])


@wp.kernel
def read_neighbours(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    shift: Solve,
) -> None:
    """The density, and the gradient that best fits the velocities. Sets up both solves: the `flow` may not add to the
    density, and the `shift` removes what there is too much of, without giving the water any energy."""
    horizon = swarm.pace[0].horizon
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place, own = swarm.places[i], swarm.starts[i]
        density, uphill, squares = float(PEAK * place[3]), wp.vec3(), float(0.0)
        spread, fabric, flows = wp.diag(wp.vec3(RIDGE)), wp.mat33(), wp.mat33()
        for n in range(swarm.counts[i][0]):
            j = neighbour_of(swarm, i, n)
            other = fetch4(swarm.places, j)
            way = xyz(other - place)
            squared = wp.length_sq(way)
            weight, steepness = other[3] * weight_at(squared), steepness_at(squared)
            density += weight
            uphill += other[3] * steepness * way
            squares += other[3] * steepness * steepness * squared
            spread += wp.outer(weight * way, way)
            fabric += wp.outer(other[3] * steepness * way, way)
            flows += wp.outer(xyz(fetch4(swarm.starts, j) - own), weight * way)
        mirrored, lean, more = mirrored_stiffness(swarm, i)
        density += mirrored
        keep_stress(swarm, i, density, fabric)
        uphill += push_off(boundary, coupling, swarm, i, lean, False)
        stiffness = (wp.length_sq(uphill) + place[3] * (squares + more)) * wp.clamp(density, 1.0, 1.5)
        pace = pace_of(boundary, coupling, swarm, i, stiffness)
        lack = most(1.0 - density, 0.0)
        swarm.densities[i] = density
        swarm.paces[i] = pace
        flow.goals[i] = lack * lack / (lack + SLACK)
        flow.totals[i] = own[3] * horizon
        flow.changes[i] = own[3] * horizon * swarm.pace[0].share
        shift.goals[i] = -wp.min(density - 1.0, MOST_EXCESS)
        shift.totals[i] = 2.0 * pace * most(-shift.goals[i], 0.0) / horizon
        gradient = flows * wp.inverse(spread)
        swelling = most(wp.trace(gradient), 0.0) * wp.smoothstep(FLAT, ROUND, wp.determinant(spread / OPEN))
        swelling *= 1.0 - wp.smoothstep(DENSE, CRUSHED, density)
        suction = (
            SUCTION * swarm.pace[0].calming * wp.smoothstep(STILL, MOVING, wp.length(xyz(own)) * horizon) * swelling
        )
        for axis in range(3):
            swarm.slopes[3 * i + axis] = join(gradient[axis], suction)
