"""A particle's path among walls and moving solids. It goes in steps too short to cross any of them."""

import warp as wp

from tarnlight.compute.intrinsics import least, lowest, rolled
from tarnlight.compute.kernels import record
from tarnlight.geometry.solids import bin_of, count_near, normal_of, pose_of, sample_solid, shift_of, solid_near
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.solids.boundary import FAR, SKIN, Boundary, distance_at, within_walls

MOST_STEPS, MOST_PASSES = 48, 4
BURIED = 0.13  # cells; no step goes so deep into a thin wall, so a solid was put on this particle
ESCAPE_SPEED = 15.0  # cells a second at which water leaves such a solid


@record
class Flight:
    position: wp.vec3
    velocity: wp.vec3
    step: wp.vec3  # over the whole substep
    solid: int  # the last that it hit, or -1


@wp.func
def gap_to_walls(grid: Grid, point: wp.vec3) -> float:
    return least(lowest(point - grid.lower), lowest(grid.upper - point))


@wp.func
def stop_at_walls(grid: Grid, flight: Flight) -> Flight:
    stopped = flight
    stopped.position = within_walls(grid, flight.position)
    for axis in range(3):
        beyond = flight.position[axis] - stopped.position[axis]
        if beyond * flight.velocity[axis] > 0.0:
            stopped.velocity[axis] = 0.0
        if beyond * flight.step[axis] > 0.0:
            stopped.step[axis] = 0.0
    return stopped


@wp.func
def _safe_share(boundary: Boundary, flight: Flight, left: float) -> float:
    """Of the substep, with `left` of it to go."""
    solids, share = boundary.solids, float(left)
    place = bin_of(solids, flight.position)
    for n in range(count_near(solids, place)):
        k = solid_near(solids, place, n)
        travel = wp.length(flight.step - shift_of(solids, k, flight.position))
        if travel * share > solids.items[k].bite:
            distance = sample_solid(solids, k, flight.position, left, FAR)[3]
            share = wp.min(share, (wp.max(distance, 0.0) + solids.items[k].bite) / travel)
    return share


@wp.func
def _push_out(boundary: Boundary, start: wp.vec3, reached: Flight, left: float, share: float, dt: float) -> Flight:
    """Of each solid that a step from `start` has entered, by the side that it came from."""
    solids, flight = boundary.solids, Flight(reached.position, reached.velocity, reached.step, reached.solid)
    place = bin_of(solids, start)
    for n in range(count_near(solids, place)):
        k = solid_near(solids, place, n)
        sample = sample_solid(solids, k, flight.position, left - share, SKIN)
        if sample[3] < 0.9 * SKIN:
            normal, depth = normal_of(sample), SKIN - sample[3]
            shift = shift_of(solids, k, start)
            before = sample_solid(solids, k, start, left, FAR)
            crossed = SKIN - before[3] - wp.dot(normal_of(before), flight.position - start - share * shift)
            if crossed > 0.5 * SKIN and wp.dot(normal, normal_of(before)) < 0.9:
                normal = normal_of(before)
                depth = crossed
            flight.position += normal * depth
            flight.velocity -= normal * wp.min(wp.dot(flight.velocity - shift / dt, normal), 0.0)
            flight.step -= normal * wp.min(wp.dot(flight.step - shift, normal), 0.0)
            flight.solid = k
    return flight


@wp.func
def fly_among_solids(grid: Grid, boundary: Boundary, start: Flight, dt: float) -> Flight:
    flight, left = Flight(start.position, start.velocity, start.step, -1), float(1.0)
    for number in range(MOST_STEPS):
        share = wp.where(number == MOST_STEPS - 1, left, _safe_share(boundary, flight, left))
        origin = wp.vec3(flight.position)
        flight.position = origin + share * flight.step
        for _ in range(rolled(MOST_PASSES)):
            flight = stop_at_walls(grid, flight)
            unpushed = wp.vec3(flight.position)
            flight = _push_out(boundary, origin, flight, left, share, dt)
            if flight.position == unpushed:
                break
        flight = stop_at_walls(grid, flight)
        left -= share
        if left <= 0.0:
            break
    return flight


@wp.func
def _is_blocked(grid: Grid, boundary: Boundary, point: wp.vec3) -> bool:
    reachable = within_walls(grid, point)
    return wp.length(point - reachable) > 0.2 or distance_at(boundary, reachable)[3] < 0.0


@wp.func
def is_trapped(grid: Grid, boundary: Boundary, position: wp.vec3, sample: wp.vec4) -> bool:
    """Whether it lies deep in a solid, or pinched between two."""
    if sample[3] >= 0.0:
        return False
    return sample[3] < -BURIED or _is_blocked(grid, boundary, position + normal_of(sample) * (0.3 - sample[3]))


@wp.func
def escape(grid: Grid, boundary: Boundary, position: wp.vec3, sample: wp.vec4, middle: wp.vec3, dt: float) -> wp.vec3:
    """A step out by the nearest way. Where that is blocked, a pinched particle slips away from the solid's `middle`,
    and a buried one rises."""
    way = normal_of(sample)
    if _is_blocked(grid, boundary, position + way * (0.3 - sample[3])):
        if sample[3] < -BURIED:
            way = wp.normalize(wp.vec3(way[0], 1.0, way[2]))
        else:
            way = wp.normalize(position - middle - way * wp.dot(position - middle, way))
    return way * wp.min(ESCAPE_SPEED * dt, 0.125)


@wp.func
def travel(
    grid: Grid,
    boundary: Boundary,
    start: Flight,
    is_near: bool,
    solid: int,
    contact: wp.vec4,
    carried: wp.vec3,
    dt: float,
) -> Flight:
    """A particle's whole step. If it `is_near` solids, `contact` is its sample of the nearest `solid` before that
    moved, and `carried` the velocity of that."""
    if is_near and is_trapped(grid, boundary, start.position, contact):
        way = escape(grid, boundary, start.position, contact, pose_of(boundary.solids, solid).origin, dt)
        return stop_at_walls(grid, Flight(start.position + way + carried * dt, carried, wp.vec3(), solid))
    if is_near or (boundary.solids.items.shape[0] > 0 and wp.length(start.step) > 1.0):
        return fly_among_solids(grid, boundary, start, dt)
    flight = Flight(start.position + start.step, start.velocity, start.step, start.solid)
    if gap_to_walls(grid, flight.position) < SKIN:
        return stop_at_walls(grid, flight)
    return flight
