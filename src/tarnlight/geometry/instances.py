"""Placed objects under a top-level hierarchy, which rays walk nearest first."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.halving import median_order
from tarnlight.compute.intrinsics import fetch4, least, lowest_bit, most
from tarnlight.compute.kernels import record
from tarnlight.compute.lanes import at_most, least4, most4
from tarnlight.compute.packing import bits_of, join, join_bits, xyz
from tarnlight.compute.tables import Tables
from tarnlight.geometry.placement import BOX, RECTANGLE, Placed
from tarnlight.geometry.surface import SEES_GLASS, TRACKED, Ray, Surface, reciprocal, rounding, slabs

# The bits of an instance's tag. An aligned shape is its own bounds. Rays find what is led through another instance, so
# its box is a point: if they stopped at it, those of a warp would come to the other in different turns of their search.
KIND, CLEAR, ALIGNED, LED = 7, 8, 16, 32
FLAT, LEAF = 16, 4  # up to FLAT instances are simply tried in turn; more go into leaves of up to LEAF
CLEAR_ROW, SPAN_ROWS = 6, 7
MISS = 1.0e38


@wp.struct
class Pose:
    """An object's `Placed` now and at the previous frame. It is all floats, so that the host fills it in one go."""

    object: float
    rotation: wp.mat33
    stretch: wp.vec3
    offset: wp.vec3
    lower: wp.vec3
    upper: wp.vec3
    last_rotation: wp.mat33
    last_stretch: wp.vec3
    last_offset: wp.vec3


@wp.struct
class Instance:
    to_local: wp.mat33
    offset: wp.vec3
    object: int
    size: float
    drift: wp.mat33  # a local point p has moved by drift p + travel
    travel: wp.vec3


@wp.struct
class Instances:
    """A perfect binary tree: node n has the children 2n and 2n + 1, and the leaves share the instances evenly."""

    depth: int
    nodes: wp.array[wp.vec4]  # lower and upper corner in turn
    boxes: wp.array[wp.vec4]  # by instance, the same; the lower corner carries the tag
    # SPAN_ROWS rows for each four of a leaf: their centres' x, y and z, half sizes a hair too large, and 1 if clear.
    spans: wp.array[wp.vec4]
    all: wp.array[Instance]


@record
class Nearest:
    instance: int  # or -1
    hit: wp.vec4


def make_instances(tables: Tables, name: str, placed: Sequence[Placed]) -> tuple[Instances, NDArray[np.intp]]:
    """An empty tree that suits `placed`, and their order in it. `place_instance` and `refit` fill it."""
    instances = Instances()
    instances.depth = 0 if len(placed) <= FLAT else int(np.ceil(np.log2(len(placed) / LEAF)))
    instances.nodes = tables.room(f"{name} nodes", 4 << instances.depth, wp.vec4)
    instances.boxes = tables.room(f"{name} boxes", 2 * len(placed), wp.vec4)
    instances.spans = tables.room(f"{name} spans", SPAN_ROWS * max(1 << instances.depth, FLAT // LEAF), wp.vec4)
    instances.all = tables.room(name, len(placed), Instance)
    centres = np.array([place.sweep for place in placed]).reshape(-1, 2, 3).mean(axis=1)
    return instances, median_order(centres, instances.depth)


@wp.func
def first_in_leaf(instances: Instances, node: int) -> int:
    leaf = wp.int64(node - (1 << instances.depth))
    return int((leaf * wp.int64(instances.all.shape[0])) >> wp.int64(instances.depth))


@wp.func
def _leaf_of(instances: Instances, i: int) -> int:
    leaf = int(((wp.int64(i + 1) << wp.int64(instances.depth)) - wp.int64(1)) // wp.int64(instances.all.shape[0]))
    return (1 << instances.depth) + leaf


@wp.func
def _first_row(instances: Instances, node: int, rank: int) -> int:
    """In `spans`, for the instance of that rank in a leaf. Only a lone leaf has more than four."""
    return SPAN_ROWS * (node - (1 << instances.depth) + rank // LEAF)


@wp.func
def place_instance(instances: Instances, i: int, tag: int, pose: Pose) -> None:
    instance = Instance()
    instance.to_local = wp.diag(wp.cw_div(wp.vec3(1.0), pose.stretch)) * wp.transpose(pose.rotation)
    instance.offset = pose.offset
    instance.object = int(pose.object)
    instance.size = wp.max(wp.max(wp.abs(pose.lower - pose.offset), wp.abs(pose.upper - pose.offset)))
    turn = (pose.rotation - pose.last_rotation) * wp.diag(pose.stretch)
    instance.drift = turn + pose.last_rotation * wp.diag(pose.stretch - pose.last_stretch)
    instance.travel = pose.offset - pose.last_offset
    instances.all[i] = instance
    zeros = int(0)
    for entry in range(9):
        zeros += wp.where(pose.rotation[entry // 3, entry % 3] == 0.0, 1, 0)
    aligned = zeros == 6 and ((tag & KIND) == BOX or (tag & KIND) == RECTANGLE)
    upper = wp.where((tag & LED) != 0, pose.lower, pose.upper)
    instances.boxes[2 * i] = join_bits(pose.lower, tag | wp.where(aligned, ALIGNED, 0))
    instances.boxes[2 * i + 1] = join(upper, 0.0)
    node = _leaf_of(instances, i)
    rank, hair = i - first_in_leaf(instances, node), 1.0e-6 * (wp.abs(pose.lower) + wp.abs(pose.upper))
    row, lane = _first_row(instances, node, rank), rank % LEAF
    for axis in range(3):
        instances.spans[row + axis][lane] = 0.5 * (pose.lower[axis] + upper[axis])
        instances.spans[row + 3 + axis][lane] = 0.5 * (upper[axis] - pose.lower[axis]) + hair[axis]
    instances.spans[row + CLEAR_ROW][lane] = wp.where((tag & CLEAR) != 0, 1.0, 0.0)


@wp.func
def _unite(nodes: wp.array[wp.vec4], node: int, boxes: wp.array[wp.vec4], first: int, end: int) -> None:
    lower, upper = wp.vec3(MISS), wp.vec3(-MISS)
    for i in range(first, end):
        lower = wp.min(lower, xyz(boxes[2 * i]))
        upper = wp.max(upper, xyz(boxes[2 * i + 1]))
    nodes[2 * node] = join(lower, 0.0)
    nodes[2 * node + 1] = join(upper, 0.0)


@wp.func
def refit(instances: Instances, i: int, height: int) -> None:
    """Bounds the node that lies `height` levels over instance i's leaf. Threads that meet write the same values."""
    node = _leaf_of(instances, i) >> height
    if height == 0:
        _unite(
            instances.nodes, node, instances.boxes, first_in_leaf(instances, node), first_in_leaf(instances, node + 1)
        )
    elif node > 0:
        _unite(instances.nodes, node, instances.nodes, 2 * node, 2 * node + 2)


@wp.func
def _entry(boxes: wp.array[wp.vec4], i: int, ray: Ray, inverse: wp.vec3) -> float:
    span = slabs(xyz(fetch4(boxes, 2 * i)), xyz(fetch4(boxes, 2 * i + 1)), ray.origin, inverse)
    return wp.where(most(span[0], 0.0) <= least(span[1] * 1.000001, ray.reach), span[0], MISS)


@wp.func
def next_leaf(instances: Instances, ray: Ray, inverse: wp.vec3, start: wp.vec2i) -> wp.vec2i:
    """Walks on from `start`, which is first (0, 0), to the next leaf in reach; node 0 means that none is left.

    A walk is a node and a trail, whose bits mark the levels with a farther child still to visit.
    """
    walk = wp.vec2i(wp.max(start[0], 1), start[1])
    climbing = start[0] != 0
    while climbing or walk[0] < (1 << instances.depth):
        if climbing:
            if walk[1] == 0:
                return wp.vec2i(0, 0)
            levels = lowest_bit(walk[1])
            walk[0] = (walk[0] >> levels) ^ 1
            walk[1] = (walk[1] >> levels) ^ 1
        first = wp.where(climbing, walk[0], 2 * walk[0])
        left = _entry(instances.nodes, first, ray, inverse)
        right = wp.where(climbing, MISS, _entry(instances.nodes, first ^ 1, ray, inverse))
        if wp.min(left, right) < MISS and not climbing:
            walk[0] = first + wp.where(right < left, 1, 0)
            walk[1] = 2 * walk[1] + wp.where(wp.max(left, right) == MISS, 0, 1)
        climbing = wp.min(left, right) == MISS
    return walk


@wp.func
def _in_reach(instances: Instances, node: int, count: int, ray: Ray, inverse: wp.vec3) -> int:
    """A bit for each of a leaf's instances that the ray may meet. With no branch, a warp's rays keep in step."""
    shift, met = -wp.cw_mul(ray.origin, inverse), int(0)
    blind = wp.where((ray.flags & SEES_GLASS) == 0, MISS, 0.0)
    for first in range(0, count, LEAF):
        row = _first_row(instances, node, first)
        enter, leave = fetch4(instances.spans, row + CLEAR_ROW) * blind, wp.vec4(ray.reach)
        for axis in range(3):
            middle = fetch4(instances.spans, row + axis) * inverse[axis] + wp.vec4(shift[axis])
            half = fetch4(instances.spans, row + 3 + axis) * wp.abs(inverse[axis])
            enter = most4(enter, middle - half)
            leave = least4(leave, middle + half)
        met |= at_most(enter, leave * 1.000002) << first
    return met & ((1 << count) - 1)


def nearest_instance(data_type: object, intersect: wp.Function) -> wp.Function:
    """Makes the search of a kind whose struct has `instances`.

    `intersect(data, instance, tag, ray, span)` gives a distance or MISS, then three values of its own. With `any_hit`
    the search stops at the first instance that is hit.
    """

    @wp.func(name=f"nearest_by_{intersect.key}")
    def search(data: data_type, whole: Ray, any_hit: bool) -> Nearest:  # type: ignore[valid-type]
        instances = data.instances  # type: ignore[attr-defined]
        ray = Ray(whole.origin, whole.direction, whole.reach, whole.flags)
        inverse, walk, best = reciprocal(ray.direction), wp.vec2i(0, 0), Nearest(-1, wp.vec4())
        while walk[0] == 0 or walk[1] != 0:
            walk = next_leaf(instances, ray, inverse, walk)
            if walk[0] == 0:
                break
            first = first_in_leaf(instances, walk[0])
            met = _in_reach(instances, walk[0], first_in_leaf(instances, walk[0] + 1) - first, ray, inverse)
            while met != 0:
                i = first + lowest_bit(met)
                met &= met - 1
                lower = fetch4(instances.boxes, 2 * i)
                span = slabs(xyz(lower), xyz(fetch4(instances.boxes, 2 * i + 1)), ray.origin, inverse)
                if span[0] <= ray.reach:
                    hit = intersect(data, i, bits_of(lower), ray, span)
                    # Where glass stands on something, that wins the tie.
                    rank = hit[0] + wp.where((bits_of(lower) & CLEAR) != 0, 3.0 * rounding(ray, hit[0], 0.0), 0.0)
                    if rank < ray.reach:
                        ray.reach = rank
                        best.instance = i
                        best.hit = hit
                        if any_hit:
                            return best
        return best

    return search


@wp.func
def local_ray(instances: Instances, i: int, ray: Ray) -> tuple[wp.vec3, wp.vec3]:
    """The origin and direction in the instance's own space; distances along it stay those of the world."""
    to_local = instances.all[i].to_local
    return to_local * (ray.origin - instances.all[i].offset), to_local * ray.direction


@wp.func
def instance_surface(instances: Instances, i: int, ray: Ray, distance: float, normal: wp.vec3) -> Surface:
    """A flat surface at a hit whose local normal is `normal`."""
    instance = instances.all[i]
    surface = Surface()
    surface.object = instance.object
    surface.distance = distance
    surface.normal = normal * instance.to_local
    surface.shading = surface.normal
    surface.error = rounding(ray, distance, instance.size)
    if (ray.flags & TRACKED) != 0:
        local = instance.to_local * (ray.origin + distance * ray.direction - instance.offset)
        surface.shift = instance.drift * local + instance.travel
    return surface
