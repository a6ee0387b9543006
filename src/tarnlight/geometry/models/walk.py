"""A ray's walk through one model: down the tree of its copies, and into each one's mesh, with one stack."""

# mypy: disable-error-code="empty-body"

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import fetch4, is_rich
from tarnlight.compute.kernels import record
from tarnlight.compute.lanes import BYTE_BIAS, biased_bytes, least4, most4
from tarnlight.compute.packing import as_bits, as_float, bits_of, xyz
from tarnlight.geometry.instances import MISS
from tarnlight.geometry.models.hierarchy import COPIES, FIRST_LEAF, NOTHING, item_of, leaf_of
from tarnlight.geometry.models.rows import Affine, applied, linear
from tarnlight.geometry.surface import reciprocal

DONE, LEAVE = -1, -2  # on the stack: its bottom, and the way out of a copy
DEPTH = 104  # Warp's trees are at most 32 deep, and two of their levels leave at most three entries
UNMET = 0x7F000000  # the key of a child that the ray misses

Stack: Any = wp.types.vector(DEPTH, wp.int64)


@record
class Course:
    """A ray in some frame."""

    origin: wp.vec3
    direction: wp.vec3
    inverse: wp.vec3


@record
class Errand:
    """What a ray wants of a model."""

    reach: float
    any_hit: bool
    eye: wp.vec3  # in the model's frame
    tolerance: float  # the angle that an error may span from there
    culled: int  # HIDDEN, or 0 to pass over nothing


@record
class Found:
    distance: float  # or MISS
    triangle: int
    copy: int
    passed: float  # how far off the nearest box is that was culled


@wp.func_native(f"union U {{ wp::vec_t<{DEPTH}, wp::int64> v; CUDA_CALLABLE U() {{}} }} u; return u.v;")
def _blank_stack() -> Stack:
    """With nothing written to it: to clear it would take longer than most walks."""


@wp.func
def _entry(key: int, child: int) -> wp.int64:
    return (wp.int64(key) << wp.int64(32)) | wp.int64(wp.uint32(child))


@wp.func
def _child(children: wp.vec4, key: int) -> int:
    is_odd = (key & 1) != 0
    low, high = wp.where(is_odd, children[1], children[0]), wp.where(is_odd, children[3], children[2])
    return as_bits(wp.where((key & 2) != 0, high, low))


@wp.func
def _sorted(keys: wp.vec4i) -> wp.vec4i:
    a, b, c, d = wp.min(keys[0], keys[1]), wp.max(keys[0], keys[1]), wp.min(keys[2], keys[3]), wp.max(keys[2], keys[3])
    second, third = wp.max(a, c), wp.min(b, d)
    return wp.vec4i(wp.min(a, c), wp.min(second, third), wp.max(second, third), wp.max(b, d))


@wp.func
def _keys(nodes: wp.array[wp.vec4], node: int, course: Course, reach: float) -> tuple[wp.vec4i, int]:
    """For each child the bits of the distance to its box, ending in its place; and the bits that hold the culling's."""
    a, b, c = fetch4(nodes, 4 * node), fetch4(nodes, 4 * node + 1), fetch4(nodes, 4 * node + 2)
    rate = wp.cw_mul(wp.vec3(a[3], b[0], b[1]), course.inverse)
    start = wp.cw_mul(xyz(a) - course.origin, course.inverse) - BYTE_BIAS * rate
    lows, highs, enter, leave = wp.vec3(b[2], c[0], c[2]), wp.vec3(b[3], c[1], c[3]), wp.vec4(), wp.vec4(reach)
    for axis in range(3):
        is_back = course.inverse[axis] < 0.0
        near, far = wp.where(is_back, highs[axis], lows[axis]), wp.where(is_back, lows[axis], highs[axis])
        enter = most4(biased_bytes(near) * rate[axis] + wp.vec4(start[axis]), enter)
        leave = least4(biased_bytes(far) * rate[axis] + wp.vec4(start[axis]), leave)
    keys = wp.vec4i()
    for n in range(4):
        keys[n] = wp.where(enter[n] <= leave[n] * 1.000002, (as_bits(enter[n]) & 0x7FFFFFFC) | n, UNMET)
    return keys, as_bits(a[3])


@wp.func
def crossing(a: wp.vec3, b: wp.vec3, c: wp.vec3, origin: wp.vec3, direction: wp.vec3) -> wp.vec4:
    """The weight of each corner where a line meets a triangle's plane, times a factor that is negative at its front;
    then the distance. Neighbours get the same weight from their shared edge, so no ray slips between them."""
    p, q, r = a - origin, b - origin, c - origin
    u, v = wp.dot(wp.cross(q + r, r - q), direction), wp.dot(wp.cross(r + p, p - r), direction)
    normal = wp.cross(b - a, c - a)
    return wp.vec4(u, v, wp.dot(wp.cross(p + q, q - p), direction), wp.dot(normal, p) / wp.dot(normal, direction))


@wp.func
def frame_of(copies: wp.array[wp.vec4], copy: int) -> Affine:
    return wp.matrix_from_rows(fetch4(copies, 4 * copy), fetch4(copies, 4 * copy + 1), fetch4(copies, 4 * copy + 2))


@wp.func
def _root(chains: wp.array[wp.vec4], about: wp.vec4, eye: wp.vec3, tolerance: float) -> int:
    """Of the coarsest level that will do. It depends on the eye and not on the ray, so shadow rays meet the very
    surface that they leave."""
    row = 3 * item_of(as_bits(about[0]))
    ball, errors, roots = fetch4(chains, row), fetch4(chains, row + 1), fetch4(chains, row + 2)
    allowed, root = tolerance * (wp.length(eye - xyz(ball)) - ball[3]) / about[2], roots[0]
    for level in range(1, 4):
        root = wp.where(errors[level] <= allowed, roots[level], root)
    return as_bits(root)


def make_walk(data_type: Any, context_type: Any, accepts: wp.Function) -> wp.Function:
    """The data has `models`. `accepts(data, context, copy, vertices, weights)` says whether a crossing counts."""

    @wp.func
    def walk(
        data: data_type, context: context_type, model: int, origin: wp.vec3, direction: wp.vec3, errand: Errand
    ) -> Found:
        nodes, corners = data.models[model].nodes, data.models[model].corners
        stack, course = _blank_stack(), Course(origin, direction, reciprocal(direction))
        found, rank = Found(errand.reach, -1, 0, MISS), wp.uint32(0)
        at = wp.vec3i(data.models[model].root, 1, 0)  # the child in hand, the stack's height, and the copy
        stack[0] = _entry(0, DONE)
        while at[0] != DONE:
            if at[0] >= 0:
                children = fetch4(nodes, 4 * at[0] + 3)
                keys, marks = _keys(nodes, at[0], course, found.distance)
                if is_rich() and (marks & errand.culled) != 0:
                    for n in range(4):
                        is_culled = (marks & (1 << n)) != 0 and keys[n] != UNMET
                        found.passed = wp.where(is_culled, wp.min(found.passed, as_float(keys[n] & ~3)), found.passed)
                        keys[n] = wp.where(is_culled, UNMET, keys[n])
                order = _sorted(keys)
                for n in range(3):
                    if order[3 - n] != UNMET:
                        stack[at[1]] = _entry(order[3 - n] & ~3, _child(children, order[3 - n]))
                        at[1] += 1
                at[0] = wp.where(order[0] != UNMET, _child(children, order[0]), NOTHING)
            while at[0] <= FIRST_LEAF and ((FIRST_LEAF - at[0]) & 1) != COPIES:
                triangle = (FIRST_LEAF - at[0]) >> 1
                a, b, c = (
                    fetch4(corners, 3 * triangle),
                    fetch4(corners, 3 * triangle + 1),
                    fetch4(corners, 3 * triangle + 2),
                )
                at[0] = wp.where(bits_of(a) < 0, NOTHING, at[0] - 2)
                met = crossing(xyz(a), xyz(b), xyz(c), course.origin, course.direction)
                weights = xyz(met)
                hair = 2.0e-7 * wp.abs(weights[0] + weights[1] + weights[2])
                is_inside = wp.min(weights) >= -hair or wp.max(weights) <= hair
                if is_inside and hair > 0.0 and met[3] > 0.0 and met[3] <= found.distance:
                    # A tie goes by the vertices, so that nothing depends on the order of the walk.
                    vertices = wp.vec3i(item_of(bits_of(a)), bits_of(b), bits_of(c))
                    own = wp.uint32(vertices[0] + vertices[1] + vertices[2])
                    if (met[3] < found.distance or own < rank) and accepts(data, context, at[2], vertices, weights):
                        found = Found(met[3], triangle, at[2], found.passed)
                        rank = own
                        at[0] = wp.where(errand.any_hit, DONE, at[0])
            if is_rich() and at[0] <= FIRST_LEAF:
                at[2] = (FIRST_LEAF - at[0]) >> 1
                copies = data.models[model].copies
                frame, about = frame_of(copies, at[2]), fetch4(copies, 4 * at[2] + 3)
                if as_bits(about[0]) >= 0:
                    stack[at[1]] = _entry(0, leaf_of(at[2] + 1, COPIES))
                    at[1] += 1
                stack[at[1]] = _entry(0, LEAVE)
                at[1] += 1
                heading = linear(frame) * direction
                course = Course(applied(frame, origin), heading, reciprocal(heading))
                root = _root(data.models[model].chains, about, applied(frame, errand.eye), errand.tolerance)
                at[0] = wp.where(wp.length_sq(heading) > 0.0, root, NOTHING)
            while at[0] == NOTHING:
                at[1] -= 1
                entry = stack[at[1]]
                at[0] = wp.where(as_float(int(entry >> wp.int64(32))) <= found.distance * 1.000002, int(entry), NOTHING)
                if is_rich() and at[0] == LEAVE:
                    course = Course(origin, direction, reciprocal(direction))
                    at[0] = NOTHING
        found.distance = wp.where(found.triangle < 0, MISS, found.distance)
        return found

    return walk
