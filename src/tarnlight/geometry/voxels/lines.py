"""A line among voxels. The one that it is in is kept in integers, and moves on by a face at a time, so it slips between
no two."""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int, kept, lowest, most
from tarnlight.compute.kernels import record
from tarnlight.geometry.surface import reciprocal


@record
class Line:
    """In voxels, and mirrored so that it runs down every axis. A mirrored voxel is the complement of the true one."""

    origin: wp.vec3
    speed: wp.vec3
    slowness: wp.vec3
    flips: wp.vec3i  # all ones where it is mirrored


@wp.struct
class Place:
    voxel: wp.vec3i  # mirrored
    distance: float
    times: wp.vec3  # at which the line crosses three planes, one of which it came here by
    steps: int


@wp.func
def make_line(origin: wp.vec3, direction: wp.vec3) -> Line:
    inverse = reciprocal(direction)
    flips = -wp.vec3i(int(inverse[0] > 0.0), int(inverse[1] > 0.0), int(inverse[2] > 0.0))
    slowness = wp.vec3(kept(wp.abs(inverse[0])), kept(wp.abs(inverse[1])), kept(wp.abs(inverse[2])))
    return Line(wp.cw_mul(origin, wp.vec3(2 * flips + wp.vec3i(1))), wp.abs(direction), slowness, flips)


@wp.func
def mirrored(line: Line, voxel: wp.vec3i) -> wp.vec3i:
    """Or back again."""
    return wp.vec3i(voxel[0] ^ line.flips[0], voxel[1] ^ line.flips[1], voxel[2] ^ line.flips[2])


@wp.func
def point_at(line: Line, distance: float) -> wp.vec3:
    """Not mirrored."""
    return wp.cw_mul(line.origin - distance * line.speed, wp.vec3(2 * line.flips + wp.vec3i(1)))


@wp.func
def span_of(line: Line, lower: wp.vec3, upper: wp.vec3) -> tuple[wp.vec3, wp.vec3]:
    """By axis: when the line enters a box that is not mirrored, and when it leaves."""
    signs = wp.vec3(2 * line.flips + wp.vec3i(1))
    a, b = wp.cw_mul(lower, signs), wp.cw_mul(upper, signs)
    return wp.cw_mul(line.origin - wp.max(a, b), line.slowness), wp.cw_mul(line.origin - wp.min(a, b), line.slowness)


@wp.func
def axis_of(place: Place) -> int:
    """Of the face that the line came by, or -1 at its start."""
    t = place.distance
    return wp.where(place.times[0] == t, 0, wp.where(place.times[1] == t, 1, wp.where(place.times[2] == t, 2, -1)))


@wp.func
def cross(line: Line, start: Place, grain: int) -> Place:
    """Out of the aligned cube that is 2^`grain` voxels across. Along the other axes it stays within that, and never
    goes back."""
    mask, voxel, place = -1 << grain, start.voxel, Place()
    near = wp.vec3i(voxel[0] & mask, voxel[1] & mask, voxel[2] & mask)
    times, now = wp.cw_mul(line.origin - wp.vec3(near), line.slowness), start.distance
    place.times = wp.vec3(most(times[0], now), most(times[1], now), most(times[2], now))
    place.distance = lowest(place.times)
    there = wp.min(wp.max(floor_to_int(line.origin - place.distance * line.speed), near), voxel)
    by_x, by_y = place.times[0] == place.distance, place.times[1] == place.distance
    place.voxel = wp.vec3i(
        wp.where(by_x, near[0] - 1, there[0]),
        wp.where(by_y and not by_x, near[1] - 1, there[1]),
        wp.where(by_x or by_y, there[2], near[2] - 1),
    )
    place.steps = start.steps + 1
    return place
