"""The particles' step, and what they then tell the rest of the liquid."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, least, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.geometry.solids import nearest_solid, shift_of
from tarnlight.physics.liquid.grid import Grid, unit
from tarnlight.physics.liquid.particles import Bins, Particle, particle_count
from tarnlight.physics.liquid.smoothed.forces import gradient_of
from tarnlight.physics.liquid.smoothed.swarm import NEAREST, PARTING, Solve, Swarm, touch_slot
from tarnlight.physics.liquid.smoothed.touches import add_line, wall_gaps
from tarnlight.physics.liquid.solids.boundary import FAR, NEAR_SOLID, Boundary, is_marked
from tarnlight.physics.liquid.solids.collisions import Flight, gap_to_walls, travel
from tarnlight.physics.liquid.solids.coupling import BLOWS, Coupling, line_of, row_of
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.to_particles import FILM_FRICTION, SKIN_FRICTION, THICK

kernel_module(__name__)

HARDEST = 0.15  # the most pressure that is kept, times the squared horizon; a blow's must not act twice
CRUSHED, YIELDING = wp.constant(wp.vec2(1.04, 1.12)), 0.25  # densities over which that falls to this share
MOST_SHIFT = 0.1  # cells
# Of the speed of a wave in water one cell deep. A slower particle stays where it is, unless the liquid is thick: the
# top layer of a lattice is poised on the next, and rounding would otherwise topple it.
RESTING = 1.0e-3
FINE = float(1 << 32)  # the unit of `Load`


@wp.func
def _hardest(density: float, ease: float) -> float:
    """Water that is crushed has no way out, and its pressure would only churn it."""
    return HARDEST * ease * ease * wp.lerp(1.0, YIELDING, wp.smoothstep(CRUSHED[0], CRUSHED[1], density))


@wp.func
def _grip(viscosity: float, density: float, speed: float) -> float:
    """A wall's drag on the layer next to it, in 1/s: turbulent, and laminar where the viscous step does not run."""
    friction = wp.lerp(FILM_FRICTION, SKIN_FRICTION, wp.smoothstep(0.85, 0.98, density))
    return 2.0 * friction * speed + wp.where(viscosity < THICK, 8.0 * viscosity, 0.0)


@wp.func
def _pinch(swarm: Swarm, i: int) -> float:
    """From 0 in the open to 1 in a crack, between a solid and another or a wall, that is too narrow for a particle."""
    side, gaps, pinch = swarm.sides[i], swarm.gaps[i], float(0.0)
    for n in range(wp.where(swarm.counts[i][1] > 0, -3, 0), swarm.counts[i][1]):
        normal, distance = wp.vec3(), float(0.0)
        if n >= 0:
            normal = swarm.touches[touch_slot(swarm, i, n)].normal
            distance = swarm.touches[touch_slot(swarm, i, n)].distance
        elif gaps[n + 3] != 0.0:
            normal[n + 3] = wp.sign(gaps[n + 3])
            distance = wp.abs(gaps[n + 3])
        facing = wp.smoothstep(0.3, 0.7, -wp.dot(normal, xyz(side)))
        pinch = wp.max(pinch, facing * (1.0 - wp.smoothstep(0.5, 0.9, distance + side[3])))
    return pinch


@wp.func
def _crease(swarm: Swarm, i: int, walls: wp.vec3, pace: float) -> float:
    """1 where a solid meets a wall at a blunt angle. Their mirrors fall short there, so that slow water would be
    drawn in and thrown out without end. `pace` is its speed over that of a wave in water one cell deep."""
    side, crease = swarm.sides[i], float(0.0)
    for axis in range(3):
        cosine, apart = wp.sign(walls[axis]) * side[axis], wp.abs(wp.abs(walls[axis]) - side[3])
        is_blunt = wp.smoothstep(0.1, 0.3, cosine) * (1.0 - wp.smoothstep(0.9995, 0.9999, cosine))
        sine = wp.sqrt(wp.max(1.0 - cosine * cosine, 1.0e-6))
        crease = wp.max(crease, is_blunt * (1.0 - wp.smoothstep(0.5, 1.0, apart / sine)))
    return crease * (1.0 - wp.smoothstep(0.5, 1.0, pace))


@wp.func
def _ride(flight: Flight, plane: wp.vec4, carried: wp.vec3, dt: float, share: float) -> Flight:
    """Keeps a particle as far from its own image as from any other."""
    normal, lack = xyz(plane), 0.5 * NEAREST - plane[3]
    closing = wp.min(wp.dot(flight.velocity - carried, normal), 0.0)
    if lack - closing * dt <= 0.0:
        return flight
    lift = wp.where(lack > 0.0, PARTING * share * lack, lack) - wp.dot(flight.step - carried * dt, normal)
    return Flight(flight.position, flight.velocity - closing * normal, flight.step + wp.max(lift, 0.0) * normal, -1)


@wp.kernel
def move_particles(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    coupling: Coupling,
    bins: Bins,
    swarm: Swarm,
    flow: Solve,
    shift: Solve,
    load: wp.array[wp.int64],
    status: wp.array[Status],
) -> None:
    """`load` sums the pressures, times the squared horizon, and then the squares of those."""
    dt, horizon, sums = status[0].dt, swarm.pace[0].horizon, wp.vec2l()
    resting = wp.where(status[0].viscosity < THICK, RESTING * wp.sqrt(status[0].gravity) * dt, 0.0)
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        position, volume, velocity = xyz(swarm.places[i]), swarm.places[i][3], xyz(flow.velocities[i])
        solid, contact, carried = int(-1), wp.vec4(0.0, 0.0, 0.0, FAR), wp.vec3()
        is_near = is_marked(boundary, bins.homes[i], NEAR_SOLID)
        if is_near:
            solid, contact = nearest_solid(boundary.solids, position, 1.0, FAR)
            carried = shift_of(boundary.solids, solid, position) / dt
            pace = wp.length(velocity) / (wp.sqrt(status[0].gravity) + 1.0e-6)
            crease = _crease(swarm, i, wall_gaps(grid, position), pace)
            # It would rattle between its images. What holds it back is both sides, so neither is charged.
            velocity = wp.lerp(velocity, carried, wp.max(_pinch(swarm, i), crease) * swarm.pace[0].calming)
        gap = gap_to_walls(grid, position)
        slip = velocity - wp.where(contact[3] < gap, carried, wp.vec3())
        drag = dt * _grip(status[0].viscosity, swarm.densities[i], wp.length(slip))
        drag *= wp.clamp(2.0 - 4.0 * least(gap, contact[3]), 0.0, 1.0)
        slowed = velocity - slip * (drag / (1.0 + drag))
        aside = xyz(shift.velocities[i]) * dt
        aside *= MOST_SHIFT / wp.max(wp.length(aside), MOST_SHIFT)
        way = slowed * dt + aside
        for axis in range(3):
            way[axis] = wp.where(wp.abs(way[axis]) < resting, 0.0, way[axis])
        flight = Flight(position, slowed, way, -1)
        for axis in range(3):
            if swarm.gaps[i][axis] != 0.0:
                wall = join(wp.sign(swarm.gaps[i][axis]) * wp.vec3(unit(axis)), wp.abs(swarm.gaps[i][axis]))
                flight = _ride(flight, wall, wp.vec3(), dt, swarm.pace[0].share)
        if contact[3] < 1.0:
            flight = _ride(flight, contact, carried, dt, swarm.pace[0].share)
        flight = travel(grid, boundary, flight, is_near, solid, contact, carried, dt)
        struck = wp.where(flight.solid < 0 and contact[3] < gap, solid, flight.solid)
        if struck >= 0 and wp.length_sq(flight.velocity - velocity) > 0.0:
            line = line_of(boundary, struck, flight.position, volume * (velocity - flight.velocity))
            add_line(coupling.tally, row_of(struck) + BLOWS, line)
        bins.moved[i] = Particle(flight.position, volume, flight.velocity, gradient_of(swarm, i))
        push = least(flow.totals[i] * horizon, _hardest(swarm.densities[i], swarm.pace[0].ease))
        bins.moved_pressures[i] = push / (horizon * horizon)
        sums += wp.vec2l(wp.int64(FINE * push), wp.int64(FINE * push * push))
    for k in range(2):
        total = warp_total(sums[k])
        if leads_warp():
            add_shared(load, k, total)
