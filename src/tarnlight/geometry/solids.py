"""Signed distance to a scene's objects, negative inside, in the units that they were packed in.

It is exact for boxes, prisms and round spheres. For a stretched sphere it is right to first order at the surface.
"""

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.geometry.lattice import lattice_sample
from tarnlight.geometry.placement import MESH, PRISM, SPHERE

CROWD = 15  # movers that a bin lists; one with more tries them all


@wp.struct
class Solid:
    """A shape in its own frame, which is turned and moved but not stretched."""

    kind: int
    middle: wp.vec3  # and half the size of the box that holds it in that frame
    half: wp.vec3
    bite: float  # a point no deeper than this is surely nearest to the side that it came from
    padding: float  # how far its surface was moved out, to make it thick enough
    nodes: wp.vec3i  # a mesh's distance grid spans its box, and starts at `start` in the samples
    start: int
    is_terrain: int
    morphs: int  # its samples change, though it may stand still


@record
class Pose:
    to_frame: wp.mat33
    origin: wp.vec3


@wp.struct
class Move:
    before: Pose
    now: Pose


@wp.struct
class Solids:
    """The first `movers` may move. Each bin of a coarse grid lists the solids within reach of it."""

    movers: int
    bins: wp.vec3i
    bin_size: wp.vec3i
    starts: wp.array[int]  # by bin, in `members`: the fixed solids
    members: wp.array[int]
    visitors: wp.array[int]  # by bin: the number of movers, then up to CROWD of them
    items: wp.array[Solid]
    poses: wp.array[Pose]  # of the fixed solids
    moves: wp.array[Move]  # of the movers
    samples: wp.array[float]


@wp.func
def _intersection(beyond: wp.vec3) -> float:
    """Distance to the common part of three perpendicular slabs, from the distance to each."""
    return wp.length(wp.max(beyond, wp.vec3())) + wp.min(wp.max(beyond), 0.0)


@wp.func
def _sample(direction: wp.vec3, distance: float) -> wp.vec4:
    normal = wp.normalize(direction)
    return wp.vec4(normal[0], normal[1], normal[2], distance)


@wp.func
def normal_of(sample: wp.vec4) -> wp.vec3:
    return wp.vec3(sample[0], sample[1], sample[2])


@wp.func
def _box(p: wp.vec3, half: wp.vec3) -> wp.vec4:
    beyond = wp.abs(p) - half
    away = wp.max(beyond - wp.vec3(wp.min(wp.max(beyond) - 1.0e-4, 0.0)), wp.vec3())
    return _sample(wp.cw_mul(away, wp.sign(p)), _intersection(beyond))


@wp.func
def _ellipsoid(p: wp.vec3, half: wp.vec3) -> wp.vec4:
    unit = wp.cw_div(p, half)
    radius = wp.length(unit)
    if radius < 1.0e-6:
        return wp.vec4(0.0, 1.0, 0.0, -wp.min(half))
    slope = wp.cw_div(unit, half)
    return _sample(slope, wp.max((radius - 1.0) * radius / wp.length(slope), _intersection(wp.abs(p) - half)))


@wp.func
def _prism(p: wp.vec3, half: wp.vec3) -> wp.vec4:
    q = wp.vec2(wp.abs(p[0]), p[2] + half[2])  # from the edge, on the right of the mirror plane
    side = wp.vec2(half[0], 2.0 * half[2])
    from_side = q - side * wp.clamp(wp.dot(q, side) / wp.dot(side, side), 0.0, 1.0)
    from_base = q - wp.vec2(wp.min(q[0], side[0]), side[1])
    nearest = wp.where(wp.length_sq(from_side) < wp.length_sq(from_base), from_side, from_base)
    sign = wp.where(q[1] < side[1] and q[0] * side[1] < q[1] * side[0], -1.0, 1.0)
    beyond = wp.vec3(sign * wp.length(nearest), wp.abs(p[1]) - half[1], -1.0e30)
    away = wp.max(beyond - wp.vec3(wp.min(wp.max(beyond) - 1.0e-4, 0.0)), wp.vec3())
    across = wp.normalize(nearest) * (sign * away[0])
    return _sample(wp.vec3(across[0] * wp.sign(p[0]), away[1] * wp.sign(p[1]), across[1]), _intersection(beyond))


@wp.func
def _sampled(p: wp.vec3, solid: Solid, samples: wp.array[float]) -> wp.vec4:
    within = wp.min(wp.max(p, -solid.half), solid.half)
    node = (within + solid.half) * (float(solid.nodes[0] - 1) / (2.0 * solid.half[0]))
    sample = lattice_sample(samples, solid.start, solid.nodes, node)
    away = wp.normalize(normal_of(sample)) * sample[3] + (p - within)
    if wp.length_sq(p - within) > 0.0:
        return _sample(away, wp.max(wp.length(away), wp.length(p - within)))
    return _sample(normal_of(sample), sample[3])


@wp.func(inline=False)
def _shape(kind: int, x: float, y: float, z: float, a: float, b: float, c: float) -> wp.vec4:
    """Kernels sample solids in many places, and copies of this would double their time to compile."""
    p, half = wp.vec3(x, y, z), wp.vec3(a, b, c)
    if kind == SPHERE:
        return _ellipsoid(p, half)
    if kind == PRISM:
        return _prism(p, half)
    return _box(p, half)


@wp.func
def to_frame(pose: Pose, point: wp.vec3) -> wp.vec3:
    return pose.to_frame * (point - pose.origin)


@wp.func
def is_round(solids: Solids, k: int) -> bool:
    return solids.items[k].kind == SPHERE and solids.items[k].half == wp.vec3(solids.items[k].half[0])


@wp.func
def has_moved(move: Move) -> bool:
    return not (move.now.origin == move.before.origin and move.now.to_frame == move.before.to_frame)


@wp.func
def pose_of(solids: Solids, k: int) -> Pose:
    if k < solids.movers:
        return solids.moves[k].now
    return solids.poses[k]


@wp.func
def sample_solid(solids: Solids, k: int, point: wp.vec3, ago: float, limit: float) -> wp.vec4:
    """The outward normal and the distance of one solid, a share `ago` of its last move back. Past `limit` the
    distance is only a lower bound, and there is no normal."""
    pose = pose_of(solids, k)
    p = to_frame(pose, point)
    if k < solids.movers and ago > 0.0:
        p = wp.lerp(p, to_frame(solids.moves[k].before, point), ago)
    p -= solids.items[k].middle
    half = solids.items[k].half
    if wp.max(wp.abs(p) - half) >= limit:
        return wp.vec4(0.0, 0.0, 0.0, limit)
    kind, sample = solids.items[k].kind, wp.vec4()
    if kind == MESH:
        sample = _sampled(p, solids.items[k], solids.samples)
    else:
        sample = _shape(kind, p[0], p[1], p[2], half[0], half[1], half[2])
    normal = normal_of(sample) * pose.to_frame
    return wp.vec4(normal[0], normal[1], normal[2], sample[3])


@wp.func
def shift_of(solids: Solids, k: int, point: wp.vec3) -> wp.vec3:
    """How far its last move carried the point of a solid that was here."""
    if k < 0 or k >= solids.movers:
        return wp.vec3()
    move = solids.moves[k]
    return (to_frame(move.before, point) - to_frame(move.now, point)) * move.now.to_frame


@wp.func
def bin_of(solids: Solids, point: wp.vec3) -> int:
    at = wp.vec3i(wp.cw_div(point, wp.vec3(solids.bin_size)))
    at = wp.min(wp.max(at, wp.vec3i()), solids.bins - wp.vec3i(1))
    return (at[0] * solids.bins[1] + at[1]) * solids.bins[2] + at[2]


@wp.func
def count_near(solids: Solids, place: int) -> int:
    """The solids within reach of a bin, for `solid_near`."""
    visitors = solids.visitors[place * (CROWD + 1)]
    return solids.starts[place + 1] - solids.starts[place] + wp.where(visitors > CROWD, solids.movers, visitors)


@wp.func
def has_visitors(solids: Solids, point: wp.vec3) -> bool:
    """Whether a mover is within reach."""
    return solids.visitors[bin_of(solids, point) * (CROWD + 1)] > 0


@wp.func
def solid_near(solids: Solids, place: int, n: int) -> int:
    start = solids.starts[place]
    visitor = n - (solids.starts[place + 1] - start)
    if visitor < 0:
        return solids.members[start + n]
    if solids.visitors[place * (CROWD + 1)] > CROWD:
        return visitor
    return solids.visitors[place * (CROWD + 1) + 1 + visitor]


@wp.func
def is_only_terrain(solids: Solids, point: wp.vec3) -> bool:
    """Whether that is all there is within reach, so that no wall has another side."""
    place = bin_of(solids, point)
    return count_near(solids, place) == 1 and solids.items[solid_near(solids, place, 0)].is_terrain != 0


@wp.func
def nearest_solid(solids: Solids, point: wp.vec3, ago: float, limit: float) -> tuple[int, wp.vec4]:
    """The solid nearest to a point and its sample, or -1 and `limit`, which is within the bins' reach."""
    place = bin_of(solids, point)
    nearest, best = int(-1), wp.vec4(0.0, 0.0, 0.0, limit)
    for n in range(count_near(solids, place)):
        k = solid_near(solids, place, n)
        sample = sample_solid(solids, k, point, ago, wp.max(best[3], 0.0))
        if sample[3] < best[3]:
            nearest = k
            best = sample
    return nearest, best
