"""Walls and solids as particles feel them, and the impulses that they get back.

They are found anew in each substep, from the solids' distances. A free body answers within the solve: its impulses so
far are in `Coupling.trial`, in fixed point.
"""

import warp as wp

from tarnlight.compute.intrinsics import most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.geometry.solids import bin_of, count_near, normal_of, sample_solid, shift_of, solid_near
from tarnlight.physics.liquid.grid import Grid, unit
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.swarm import MOST_TOUCHES, NEAREST, WHOLE, Swarm, Touch, touch_slot
from tarnlight.physics.liquid.solids.boundary import NEAR_SOLID, Boundary, is_marked
from tarnlight.physics.liquid.solids.coupling import PRESSURE, Coupling, line_of, row_of, sum_at
from tarnlight.physics.liquid.solids.waters import ONE
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__)

REACH = 0.72  # cells: short of the second layer, which is too far from the images of the first to feel them
NARROWEST = 1.0e-3  # of the gaps that are in reach
MIRROR = 2.0  # the density that the first layer gains for each cell that a mirror comes nearer


@wp.func
def is_free(boundary: Boundary, coupling: Coupling, solid: int) -> bool:
    return solid < boundary.solids.movers and coupling.motions[solid].mobility[0, 0] > 0.0


@wp.func
def surface_velocity(boundary: Boundary, coupling: Coupling, solid: int, point: wp.vec3) -> wp.vec3:
    """Over this substep, with the impulses that the solid has had so far."""
    if solid < 0 or solid >= boundary.solids.movers:
        return wp.vec3()
    motion = coupling.motions[solid].velocity + coupling.motions[solid].mobility * sum_at(coupling.trial, 6 * solid)
    return wp.spatial_top(motion) + wp.cross(wp.spatial_bottom(motion), point - boundary.solids.moves[solid].now.origin)


@wp.func
def earlier_velocity(boundary: Boundary, swarm: Swarm, solid: int, point: wp.vec3) -> wp.vec3:
    """Over the last substep."""
    return shift_of(boundary.solids, solid, point) * swarm.pace[0].last_rate


@wp.func
def stake_of(touch: Touch) -> float:
    """A free body is shared among the particles on it by their stakes, so that together they do not overshoot."""
    return touch.weight * wp.clamp(2.5 * (0.65 - touch.distance), 0.0, 1.0) + 0.02


@wp.func
def yielding(
    boundary: Boundary, coupling: Coupling, swarm: Swarm, touch: Touch, point: wp.vec3, direction: wp.vec3
) -> float:
    """The velocity that a particle's share of a body takes from it, for each unit that the particle takes."""
    if not is_free(boundary, coupling, touch.solid):
        return 0.0
    line = line_of(boundary, touch.solid, point, direction)
    shares = float(swarm.loads[touch.solid]) / (WHOLE * stake_of(touch))
    return shares * wp.dot(line, coupling.motions[touch.solid].mobility * line)


@wp.func
def add_line(sums: wp.array[wp.int64], start: int, line: wp.spatial_vector) -> None:
    for half in range(2):
        for k in range(3):
            add_shared(sums, start + 3 * half + k, wp.int64(wp.rint(line[3 * half + k] * ONE)))


@wp.func
def give(boundary: Boundary, coupling: Coupling, swarm: Swarm, slot: int, place: wp.vec4, change: wp.vec3) -> None:
    """Books the `change` that a touch makes to the velocity of the particle at `place`."""
    solid = swarm.touches[slot].solid
    if wp.length_sq(change) > 0.0:
        swarm.touches[slot].given = swarm.touches[slot].given + change
        if is_free(boundary, coupling, solid):
            add_line(coupling.trial, 6 * solid, line_of(boundary, solid, xyz(place), -place[3] * change))


@wp.func
def gap_rates(
    boundary: Boundary, coupling: Coupling, swarm: Swarm, i: int, velocity: wp.vec3, is_felt: bool
) -> wp.vec4:
    rate = float(0.0)
    for n in range(swarm.counts[i][1]):
        touch = swarm.touches[touch_slot(swarm, i, n)]
        surface = surface_velocity(boundary, coupling, wp.where(is_felt, touch.solid, -1), xyz(swarm.places[i]))
        rate += touch.weight * wp.dot(velocity - surface, touch.normal)
    return join(velocity, rate)


@wp.func
def push_off(boundary: Boundary, coupling: Coupling, swarm: Swarm, i: int, push: wp.vec4, is_felt: bool) -> wp.vec3:
    """A `mirrored_push` as a velocity."""
    total = xyz(push)
    for n in range(swarm.counts[i][1]):
        slot = touch_slot(swarm, i, n)
        change = push[3] * swarm.touches[slot].weight * swarm.touches[slot].normal
        total += change
        if is_felt:
            give(boundary, coupling, swarm, slot, swarm.places[i], change)
    return total


@wp.func
def _stopped(closing: float, distance: float, horizon: float) -> float:
    """The part of a speed towards a solid that would bring a particle nearer its own image than any other may be."""
    return most(closing - most(distance - 0.5 * NEAREST, 0.0) / horizon, 0.0)


@wp.func
def lean_on(boundary: Boundary, coupling: Coupling, swarm: Swarm, i: int, wish: wp.vec3, is_felt: bool) -> wp.vec3:
    """A velocity, less what walls and solids stop. An image that near pushes too weakly, and were the particle stopped
    only after the solve, the water behind it would drain into it."""
    gaps, place, horizon, velocity = swarm.gaps[i], swarm.places[i], swarm.pace[0].horizon, wp.vec3(wish)
    for axis in range(3):
        if gaps[axis] != 0.0:
            side = wp.sign(gaps[axis])
            velocity[axis] += side * _stopped(-side * velocity[axis], wp.abs(gaps[axis]), horizon)
    for n in range(swarm.counts[i][1]):
        slot = touch_slot(swarm, i, n)
        touch = swarm.touches[slot]
        surface = earlier_velocity(boundary, swarm, wp.where(is_felt, touch.solid, -1), xyz(place))
        change = _stopped(wp.dot(surface - velocity, touch.normal), touch.distance, horizon) * touch.normal
        # A body that is lighter than the water on it gives way instead.
        if wp.length_sq(change) > 0.0 and yielding(boundary, coupling, swarm, touch, xyz(place), touch.normal) < 1.0:
            velocity += change
            if is_felt:
                give(boundary, coupling, swarm, slot, place, change)
    return velocity


@wp.func
def _note(swarm: Swarm, i: int, count: int, normal: wp.vec3, distance: float, solid: int) -> int:
    """A full list keeps the nearest. Returns its length."""
    if distance >= REACH:
        return count
    touch = Touch(normal, distance, solid, 1.0, wp.vec3(), wp.vec3())
    if count < MOST_TOUCHES:
        swarm.touches[touch_slot(swarm, i, count)] = touch
        return count + 1
    farthest = int(touch_slot(swarm, i, 0))
    for n in range(1, count):
        if swarm.touches[touch_slot(swarm, i, n)].distance > swarm.touches[farthest].distance:
            farthest = touch_slot(swarm, i, n)
    if distance < swarm.touches[farthest].distance:
        swarm.touches[farthest] = touch
    return count


@wp.func
def _hidden(normal: wp.vec3, nearer: wp.vec3) -> float:
    """How far a plane lies behind a nearer one, from 0 in a square corner to 1."""
    return wp.smoothstep(0.5, 0.95, wp.dot(normal, nearer))


@wp.func
def wall_gaps(grid: Grid, position: wp.vec3) -> wp.vec3:
    gaps = wp.vec3()
    for axis in range(3):
        low, high = position[axis] - grid.lower[axis], grid.upper[axis] - position[axis]
        gaps[axis] = wp.where(low < high, most(low, NARROWEST), -most(high, NARROWEST))
    return gaps


@wp.func
def _join_solids(swarm: Swarm, i: int, count: int, walls: wp.vec3) -> wp.vec4:
    """All four gaps, and the touches' weights. The gap from several solids is a smooth least of their distances, which
    in a square corner makes one mirror about as dense as two."""
    gaps, nearness = wp.vec3(walls), float(1.0 / REACH**4.0)
    for n in range(count):
        own, weight = swarm.touches[touch_slot(swarm, i, n)], float(1.0)
        for m in range(count):
            other = swarm.touches[touch_slot(swarm, i, m)]
            if other.distance < own.distance or (other.distance == own.distance and m < n):
                weight *= 1.0 - _hidden(own.normal, other.normal)
        for axis in range(3):
            inwards = wp.sign(walls[axis]) * wp.vec3(unit(axis))
            if wp.abs(walls[axis]) < own.distance + NARROWEST:
                weight *= 1.0 - _hidden(own.normal, inwards)
            else:
                gaps[axis] += wp.sign(walls[axis]) * REACH * _hidden(inwards, own.normal)
        swarm.touches[touch_slot(swarm, i, n)].weight = weight
        nearness += weight * (1.0 / own.distance**4.0 - 1.0 / REACH**4.0)
    gap = 1.0 / wp.sqrt(wp.sqrt(nearness))
    for n in range(count):
        slot = touch_slot(swarm, i, n)
        swarm.touches[slot].weight = swarm.touches[slot].weight * (gap / swarm.touches[slot].distance) ** 5.0
    return join(gaps, gap)


@wp.kernel
def find_touches(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, swarm: Swarm) -> None:
    """And copies what neighbours read of each particle."""
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        position, volume, count = wp.vec3(bins.particles[i].position), bins.particles[i].volume, int(0)
        swarm.places[i] = join(position, volume)
        swarm.starts[i] = join(bins.particles[i].velocity, bins.pressures[i])
        if is_marked(boundary, bins.homes[i], NEAR_SOLID):
            place = bin_of(boundary.solids, position)
            for n in range(count_near(boundary.solids, place)):
                solid = solid_near(boundary.solids, place, n)
                sample = sample_solid(boundary.solids, solid, position, 0.0, REACH)
                count = _note(swarm, i, count, normal_of(sample), most(sample[3], NARROWEST), solid)
        gaps = join(wall_gaps(grid, position), REACH)
        if count > 0:
            gaps = _join_solids(swarm, i, count, xyz(gaps))
        for k in range(4):
            gaps[k] = wp.where(wp.abs(gaps[k]) < REACH - NARROWEST, gaps[k], 0.0)
        swarm.gaps[i] = gaps
        swarm.counts[i] = wp.vec2i(0, count)
        side = wp.vec4()
        for n in range(count):
            touch = swarm.touches[touch_slot(swarm, i, n)]
            side = wp.where(n == 0 or touch.distance < side[3], join(touch.normal, touch.distance), side)
            if touch.solid < boundary.solids.movers:
                add_shared(swarm.loads, touch.solid, wp.int64(WHOLE * volume * stake_of(touch)))
        swarm.sides[i] = side


@wp.kernel
def tally_touches(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, coupling: Coupling, bins: Bins, swarm: Swarm
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        for n in range(swarm.counts[i][1]):
            touch, place = swarm.touches[touch_slot(swarm, i, n)], swarm.places[i]
            if wp.length_sq(touch.given) > 0.0:
                line = line_of(boundary, touch.solid, xyz(place), -place[3] * touch.given)
                add_line(coupling.tally, row_of(touch.solid) + PRESSURE, line)
