"""Faces to particles, and the particles' motion: carried by the grid in the liquid, and in free flight outside it."""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import least, rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.lanes import Lanes, fetch_pairs, scaled, scaled_plus, splat
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.solids import nearest_solid, normal_of, shift_of
from tarnlight.physics.liquid.fields import CLOSED, Fields
from tarnlight.physics.liquid.grid import Grid, spline_weights
from tarnlight.physics.liquid.level import depth_at
from tarnlight.physics.liquid.particles import Bins, Blow, Particle
from tarnlight.physics.liquid.solids.boundary import (
    FAR,
    NEAR_SOLID,
    Boundary,
    at_home,
    is_floored,
    is_marked,
    is_seen,
)
from tarnlight.physics.liquid.solids.collisions import Flight, gap_to_walls, travel
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__)

# Heights above the surface, in cells, between which the grid lets go of a particle.
CARRIED, FLYING = 0.4, 0.75
SUNKEN = 0.5  # a cell whose centre is this deep lies wholly under the surface
FILM_HEIGHT, FILM_RISE = 0.25, 2.5  # cells, and cells a second
RESTING = 0.01  # cells a second
# Stress on a wall over density times squared speed: of a turbulent boundary layer, and under a loose drop or film.
SKIN_FRICTION, FILM_FRICTION = 0.003, 0.01
THICK = 0.3  # squared cells a second: the grid solves for a greater viscosity, and a lesser one acts only on walls

Sample: Any = wp.types.vector(5, float)  # one component's affine row, velocity and shift
Samples: Any = wp.types.matrix((3, 5), float)
Ones: Any = wp.types.matrix((3, 4), float)


@wp.func
def _along_z(weights: wp.vec3, row: Lanes, part: int) -> float:
    return weights[0] * row[part] + weights[1] * row[6 + part] + weights[2] * row[12 + part]


@wp.func
def interpolate(grid: Grid, flow: wp.array[wp.vec2], position: wp.vec3, axis: int) -> Sample:
    point = wp.vec3(position)
    point[axis] += 0.5
    nearest = wp.vec3i(point)
    x = point - wp.vec3(nearest) - wp.vec3(0.5)
    wx = spline_weights(x[0])
    wy = spline_weights(x[1])
    wz = spline_weights(x[2])
    corner = 3 * wp.dot(nearest - wp.vec3i(1), grid.stride) + axis
    total, moment_x, moment_y = splat(0.0), splat(0.0), splat(0.0)  # a row of faces along z is lanes 0, 6 and 12
    for i in range(3):
        face = corner + 3 * i * grid.stride[0]
        low, high = scaled(wy[0], fetch_pairs(flow, face)), fetch_pairs(flow, face + 6 * grid.stride[1])
        sheet = scaled_plus(wy[2], high, scaled_plus(wy[1], fetch_pairs(flow, face + 3 * grid.stride[1]), low))
        total = scaled_plus(wx[i], sheet, total)
        moment_y = scaled_plus(wx[i], scaled_plus(-wy[2], high, low), moment_y)
        if i != 1:
            moment_x = scaled_plus(float(i - 1) * wx[i], sheet, moment_x)
    velocity = _along_z(wz, total, 0)
    moments = wp.vec3(_along_z(wz, moment_x, 0), -_along_z(wz, moment_y, 0), wz[2] * total[12] - wz[0] * total[0])
    row = 4.0 * (moments - velocity * x)  # the B-spline's variance is a quarter
    return Sample(row[0], row[1], row[2], velocity, _along_z(wz, total, 1))


@wp.func
def _moments(row: wp.vec3, i: int, j: int) -> wp.vec4:
    """Of a stencil's row along z: on each axis, and then its sum."""
    total = row[0] + row[1] + row[2]
    return wp.vec4(float(i - 1) * total, float(j - 1) * total, row[2] - row[0], total)


@wp.func
def interpolate_open(
    grid: Grid, fields: Fields, sees: int, home: wp.vec3i, position: wp.vec3, axis: int
) -> tuple[Sample, wp.vec4]:
    """Over the open faces of the cells that are seen; then what a velocity of one on those faces would give."""
    point = wp.vec3(position)
    point[axis] += 0.5
    nearest = wp.vec3i(point)
    x = point - wp.vec3(nearest) - wp.vec3(0.5)
    wx, wy, wz = spline_weights(x[0]), spline_weights(x[1]), spline_weights(x[2])
    total, ones, shift = wp.vec4(), wp.vec4(), float(0.0)
    corner, away = 3 * wp.dot(nearest - wp.vec3i(1), grid.stride) + axis, nearest - home
    for i in range(3):
        for j in range(3):
            step = wp.vec3i(wp.min(away[0] + i - 1, 1), wp.min(away[1] + j - 1, 1), 0)
            weights, flows, shifts = wp.vec3(), wp.vec3(), float(0.0)
            for k in range(3):
                face = corner + 3 * (i * grid.stride[0] + j * grid.stride[1] + k)
                step[2] = wp.min(away[2] + k - 1, 1)
                weights[k] = wp.where(fields.ages[face] != CLOSED, wz[k], 0.0) * float(is_seen(sees, step))
                flow = fields.flow[face]
                flows[k] = weights[k] * flow[0]
                shifts += weights[k] * flow[1]
            total += wx[i] * wy[j] * _moments(flows, i, j)
            ones += wx[i] * wy[j] * _moments(weights, i, j)
            shift += wx[i] * wy[j] * shifts
    row, unit_row = 4.0 * (normal_of(total) - total[3] * x), 4.0 * (normal_of(ones) - ones[3] * x)
    return Sample(row[0], row[1], row[2], total[3], shift), wp.vec4(unit_row[0], unit_row[1], unit_row[2], ones[3])


@wp.func
def _interpolate_by_solid(
    grid: Grid, fields: Fields, sees: int, home: wp.vec3i, particle: Particle, normal: wp.vec3, carried: wp.vec3
) -> Samples:
    """Free slip: the other faces hold the mean of the open ones, but move with the solid along its `normal`."""
    samples, ones, mean, shift = Samples(), Ones(), wp.vec3(), wp.vec3()
    for axis in range(rolled(3)):
        sample, unit = interpolate_open(grid, fields, sees, home, at_home(particle.position, home), axis)
        samples[axis] = sample
        ones[axis] = unit
        mean[axis] = (sample[3] + 1.0e-4 * particle.velocity[axis]) / (unit[3] + 1.0e-4)
        shift[axis] = sample[4] / (unit[3] + 1.0e-4)
    mean -= normal * wp.dot(mean - carried, normal)
    shift -= normal * wp.dot(shift, normal)
    for axis in range(3):
        row, rest = -mean[axis] * ones[axis], 1.0 - ones[axis, 3]
        samples[axis] = samples[axis] + Sample(row[0], row[1], row[2], rest * mean[axis], rest * shift[axis])
    return samples


@wp.func
def _rests_in_film(boundary: Boundary, fields: Fields, particle: Particle, home: wp.vec3i, cell: int) -> bool:
    """Still water that covers no cell's centre has no pressure to hold it up, so the solid under it does."""
    if wp.length(particle.velocity) > RESTING:
        return False
    height = particle.position[1] - (float(home[1]) + 0.5 + fields.readings[cell][1])
    return height < 0.5 and is_floored(boundary.layers[cell])  # seeding keeps within a site of the surface


@wp.func
def _laminar_drag(viscosity: float, loose: float, clearance: float) -> float:
    """In 1/s: of a film half a cell deep, and of the first layer of cells."""
    rate = viscosity * wp.lerp(wp.where(viscosity < THICK, 2.0, 0.0), 12.0, loose)
    return rate * 2.0 * wp.clamp(1.0 - clearance, 0.0, 1.0)


@wp.func
def _ride(flight: Flight, floor: wp.vec4, carried: wp.vec3, dt: float) -> Flight:
    """A film slides at the height of the lowest sites. Pressed flat on the `floor`, it would read a quarter thinner."""
    normal = normal_of(floor)
    lift = least(FILM_HEIGHT - floor[3], FILM_RISE * dt) - wp.dot(flight.step - carried * dt, normal)
    if lift <= 0.0 or normal[1] < 0.3:
        return flight
    stop = least(wp.dot(flight.velocity - carried, normal), 0.0)
    return Flight(flight.position, flight.velocity - stop * normal, flight.step + lift * normal, -1)


@wp.kernel
def carry_particles(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, bins: Bins, status: wp.array[Status]
) -> None:
    dt, fall = status[0].dt, status[0].gravity * status[0].dt
    start, end, step = my_part(status[0].particles, first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        particle, cell = bins.particles[i], bins.homes[i]
        position, home = wp.vec3(particle.position), wp.vec3i(particle.position)
        solid, contact, carried = int(-1), wp.vec4(0.0, 0.0, 0.0, FAR), wp.vec3()
        is_near = is_marked(boundary, cell, NEAR_SOLID)
        if is_near:
            home = coordinates(grid.size, cell)
            solid, contact = nearest_solid(boundary.solids, position, 1.0, FAR)
            carried = shift_of(boundary.solids, solid, position) / dt

        loose = float(0.0)
        if fields.grip[cell] < SUNKEN:
            loose = wp.smoothstep(CARRIED, FLYING, -depth_at(grid, boundary, fields, home, at_home(position, home)))
        velocity, affine, shift = loose * particle.velocity, wp.mat33(), wp.vec3()
        falls = loose > 0.0 and not _rests_in_film(boundary, fields, particle, home, cell)
        if falls:
            velocity[1] -= loose * fall
        if loose < 1.0:
            samples = Samples()
            if is_near:
                sees = boundary.sees[cell]
                samples = _interpolate_by_solid(grid, fields, sees, home, particle, normal_of(contact), carried)
            else:
                for axis in range(3):
                    samples[axis] = interpolate(grid, fields.flow, position, axis)
            for axis in range(3):
                sample = (1.0 - loose) * samples[axis]
                affine[axis] = wp.vec3(sample[0], sample[1], sample[2])
                velocity[axis] += sample[3]
                shift[axis] = sample[4]

        if wp.length_sq(shift) > 0.0625:
            shift = 0.25 * wp.normalize(shift)
        # The midpoint rule, in the frame of the nearest solid: there the flow is steadier than in the grid's.
        frame = wp.vec3()
        if is_near:
            frame = carried * (1.0 - wp.smoothstep(1.0, 2.0, contact[3]))
        drift = affine * (velocity - frame) * (0.5 * dt)
        flight = Flight(position, velocity, (velocity + drift) * dt + shift, -1)
        if bins.residuals.shape[0] > 0:
            velocity += (1.0 - loose) * bins.residuals[i]
            flight.velocity = velocity
        gap = gap_to_walls(grid, position)
        if least(gap, contact[3]) < 1.0:
            drag = _laminar_drag(status[0].viscosity, loose, least(gap, contact[3])) * dt
            lag = (velocity - wp.where(contact[3] < gap, carried, wp.vec3())) * (drag / (1.0 + drag))
            flight = Flight(position, velocity - lag, flight.step - lag * dt, -1)
        if fall > 0.0 and (falls or (fields.grip[cell] < 0.5 and wp.length(particle.velocity) > RESTING)):
            flight = _ride(flight, wp.vec4(0.0, 1.0, 0.0, position[1] - grid.lower[1]), wp.vec3(), dt)
            if contact[3] < 1.0:
                flight = _ride(flight, contact, carried, dt)
        flight = travel(grid, boundary, flight, is_near, solid, contact, carried, dt)

        clearance = gap_to_walls(grid, flight.position)
        if contact[3] < least(clearance, 1.0):
            clearance = contact[3]
            flight.solid = wp.where(flight.solid < 0, solid, flight.solid)
        else:
            carried = wp.vec3()
        if clearance < 1.0:
            friction = wp.lerp(SKIN_FRICTION, FILM_FRICTION, loose) * 2.0 * (1.0 - wp.max(clearance, 0.0))
            slip = flight.velocity - carried
            flight.velocity = carried + slip / (1.0 + friction * wp.length(slip) * dt)
        bins.moved[i] = Particle(flight.position, particle.volume, flight.velocity, affine)
        if bins.blows.shape[0] > 0:
            gain = particle.volume * (velocity - particle.velocity + wp.vec3(0.0, fall, 0.0))
            bins.blows[i] = Blow(cell, gain, flight.solid, particle.volume * (velocity - flight.velocity))
