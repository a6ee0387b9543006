"""Faces to particles, and the particles' motion: carried by the grid in the liquid, and in free flight outside it."""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry.solids import lattice_sample
from tarnlight.physics.liquid.boundary import (
    SKIN,
    Boundary,
    direction_of,
    distance_at,
    is_floored,
    rough_distance,
    within_walls,
)
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, Layout, plain, spline_weights
from tarnlight.physics.liquid.particles import Bins, Particle
from tarnlight.physics.liquid.status import Status
from tarnlight.scene.constants import GRAVITY

kernel_module(__name__)

# Heights above the surface, in cells, between which the grid lets go of a particle.
CARRIED, FLYING = 0.4, 0.75
RESTING = 0.01  # cells a second
ESCAPE_SPEED = 15.0  # cells a second at which water leaves a solid that was put on it
# Stress on a wall over density times squared speed: of a turbulent boundary layer, and under a loose drop or film.
SKIN_FRICTION, FILM_FRICTION = 0.003, 0.01

Sample: Any = wp.types.vector(5, float)


@wp.func
def _interpolate(grid: Grid, flow: wp.array[wp.vec2], position: wp.vec3, axis: int) -> Sample:
    """One component's affine row, velocity and shift."""
    point = position
    point[axis] += 0.5
    nearest = wp.vec3i(point)
    x = point - wp.vec3(nearest) - wp.vec3(0.5)
    wx = spline_weights(x[0])
    wy = spline_weights(x[1])
    wz = spline_weights(x[2])
    corner = 3 * wp.dot(nearest - wp.vec3i(1), grid.stride) + axis
    total = wp.vec4()  # the velocity, the shift, and the velocity's moments along y and z
    moment_x = float(0.0)
    for i in range(3):
        sheet = wp.vec4()
        for j in range(3):
            face = plain(corner + 3 * (i * grid.stride[0] + j * grid.stride[1]))
            low = wz[0] * flow[face]
            high = wz[2] * flow[face + 6]
            line = low + wz[1] * flow[face + 3] + high
            sheet += wy[j] * wp.vec4(line[0], line[1], float(j - 1) * line[0], high[0] - low[0])
        total += wx[i] * sheet
        moment_x += float(i - 1) * wx[i] * sheet[0]
    row = 4.0 * (wp.vec3(moment_x, total[2], total[3]) - total[0] * x)  # the B-spline's variance is a quarter
    return Sample(row[0], row[1], row[2], total[0], total[1])


@wp.func
def _rests_in_film(grid: Grid, boundary: Boundary, fields: Fields, particle: Particle) -> bool:
    """Still water that covers no cell's centre has no pressure to hold it up, so the solid under it does."""
    if wp.length(particle.velocity) > RESTING:
        return False
    at = wp.vec3i(particle.position)
    cell = wp.dot(at, grid.stride)
    height = particle.position[1] - (float(at[1]) + 0.5 + fields.readings[cell][1])
    return height < 0.5 and is_floored(boundary.layers[cell])  # seeding keeps within a site of the surface


@wp.func
def _is_blocked(grid: Grid, boundary: Boundary, point: wp.vec3) -> bool:
    reachable = within_walls(grid, point)
    return wp.length(point - reachable) > 0.2 or distance_at(boundary, reachable)[3] < 0.0


@wp.func
def _escape(grid: Grid, boundary: Boundary, position: wp.vec3, sample: wp.vec4, dt: float) -> wp.vec3:
    """A step out of a solid by the nearest way, or upwards where a wall or another solid blocks that."""
    way = direction_of(sample)
    if _is_blocked(grid, boundary, position + way * (0.3 - sample[3])):
        way = wp.normalize(wp.vec3(way[0], 1.0, way[2]))
    return within_walls(grid, position + way * (ESCAPE_SPEED * dt))


@wp.func
def _collide(grid: Grid, boundary: Boundary, particle: Particle, step: wp.vec3, loose: float, dt: float) -> Particle:
    start = particle.position
    position = within_walls(grid, start + step)
    velocity = particle.velocity
    for axis in range(3):
        if (start[axis] + step[axis] - position[axis]) * velocity[axis] > 0.0:
            velocity[axis] = 0.0
    clearance = wp.min(wp.min(position - grid.lower, grid.upper - position))
    if rough_distance(boundary, position) < 1.5:
        sample = distance_at(boundary, position)
        clearance = wp.min(clearance, sample[3])
        if sample[3] < SKIN:
            before = distance_at(boundary, start)
            # Past the middle of a thin solid the gradient points out of its far side.
            normal = direction_of(wp.where(wp.dot(direction_of(sample), direction_of(before)) < 0.0, before, sample))
            position = within_walls(grid, position + normal * (SKIN - sample[3]))
            velocity -= normal * wp.min(wp.dot(velocity, normal), 0.0)
            if before[3] < -0.1 or (before[3] < 0.0 and _is_blocked(grid, boundary, start + 0.3 * normal)):
                position = _escape(grid, boundary, start, before, dt)
                velocity = wp.vec3()
    if clearance < 1.0:
        friction = wp.lerp(SKIN_FRICTION, FILM_FRICTION, loose) * 2.0 * (1.0 - wp.max(clearance, 0.0))
        velocity /= 1.0 + friction * wp.length(velocity) * dt
    particle.position = position
    particle.velocity = velocity
    return particle


@wp.kernel
def carry_particles(
    first: int, grid: Grid, boundary: Boundary, fields: Fields, bins: Bins, gravity: float, status: wp.array[Status]
) -> None:
    i = first + wp.tid()
    if i >= status[0].particles:
        return
    dt = status[0].dt
    particle = bins.particles[i]
    height = -lattice_sample(fields.grip, 0, grid.size, particle.position - wp.vec3(0.5))[3]
    loose = wp.smoothstep(CARRIED, FLYING, height)
    velocity = loose * particle.velocity
    if loose > 0.0 and not _rests_in_film(grid, boundary, fields, particle):
        velocity[1] -= loose * gravity * dt
    affine = wp.mat33()
    shift = wp.vec3()
    if loose < 1.0:
        for axis in range(3):
            sample = (1.0 - loose) * _interpolate(grid, fields.flow, particle.position, axis)
            affine[axis] = wp.vec3(sample[0], sample[1], sample[2])
            velocity[axis] += sample[3]
            shift[axis] = sample[4]
    particle.velocity = velocity
    particle.affine = affine
    shift /= wp.max(wp.length(shift) * 4.0, 1.0)  # at most a quarter of a cell
    midpoint_velocity = velocity + affine * velocity * (0.5 * dt)
    bins.moved[i] = _collide(grid, boundary, particle, midpoint_velocity * dt + shift, loose, dt)


def to_particles(
    program: Program, layout: Layout, boundary: Boundary, fields: Fields, bins: Bins, status: wp.array
) -> None:
    program.spread(carry_particles, len(bins.moved), layout.grid, boundary, fields, bins, GRAVITY / layout.cell, status)
