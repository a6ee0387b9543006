"""A mesh as a tree with four children a node, in one array of vec4 rows, and a ray's walk through it.

Warp's own query follows three pointers to each triangle and tests two boxes a step. A GPU's pass lasts as long as its
slowest ray, which spends that time waiting for memory; here a step is one fetch.
"""

import ctypes
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import fetch4, least, most
from tarnlight.compute.packing import bits_of, xyz
from tarnlight.formats.models import Triangles
from tarnlight.geometry.instances import MISS
from tarnlight.geometry.surface import reciprocal, slabs

LEAF = 2  # triangles
# A node is a lower and an upper corner for each child. The lower carries the child's first row; the upper its number
# of triangles, or INNER, or EMPTY. A triangle is three corners and their normals.
NODE_ROWS, TRIANGLE_ROWS = 8, 6
INNER, EMPTY = 0, -1
MISSED = 0x7FFFFFFF
DONE, LIST_BITS = 1, 7  # a list of children has two bits for each, nearest lowest, under a leading one

Stack: Any = wp.types.vector(32, int)  # Warp builds no deeper


class _Binary(ctypes.Structure):
    """The head of Warp's `BVH`. A corner carries a child or an end of a leaf; a lower one's sign marks a leaf."""

    _fields_ = (
        *((name, ctypes.POINTER(ctypes.c_int32)) for name in ("lowers", "uppers", "parents", "counts", "items")),
        *((name, ctypes.c_int32) for name in ("depth", "capacity", "nodes", "leaves")),
        ("root", ctypes.POINTER(ctypes.c_int32)),
    )


def _binary_tree(corners: NDArray[np.float32]) -> tuple[NDArray[np.int32], int, NDArray[np.int32]]:
    """Its nodes [node, 2, 4], its root, and the order of the triangles."""
    lowers, uppers = (wp.array(ends, wp.vec3, device="cpu") for ends in (corners.min(axis=1), corners.max(axis=1)))
    built = wp.Bvh(lowers, uppers, "sah", leaf_size=LEAF)
    tree = _Binary.from_address(built.id)
    nodes = np.stack([np.ctypeslib.as_array(ends, (tree.nodes, 4)) for ends in (tree.lowers, tree.uppers)], axis=1)
    return nodes, tree.root[0], np.ctypeslib.as_array(tree.items, (len(corners),)).copy()


def tree_rows(triangles: Triangles) -> NDArray[np.float32]:
    """Each node takes the place of its largest descendants in a binary tree."""
    binary, root, order = _binary_tree(triangles.points[triangles.faces])
    links, is_inner = binary[..., 3] & 0x7FFFFFFF, binary[:, 0, 3] >= 0
    size = np.diff(binary[..., :3].view(np.float32).astype(float), axis=1)[:, 0]
    area = np.append(np.where(is_inner, (size * np.roll(size, 1, axis=1)).sum(axis=1), -1), -1)
    levels, parents = [], np.array([root])
    while len(parents):
        children = np.pad(parents[:, None], ((0, 0), (0, 3)), constant_values=-1)
        for place in range(1, 4):
            wider = np.flatnonzero(area[children].max(axis=1) >= 0)
            largest = area[children[wider]].argmax(axis=1)
            children[wider, largest], children[wider, place] = links[children[wider, largest]].T
        levels.append(children.ravel())
        parents = children[area[children] >= 0]
    children = np.concatenate(levels)
    nodes, opens, (first, end) = binary[children], area[children] >= 0, links[children].T
    nodes[:, 0, 3] = np.where(opens, NODE_ROWS * np.cumsum(opens), 2 * len(children) + TRIANGLE_ROWS * first)
    nodes[:, 1, 3] = np.where(opens, INNER, np.where(children < 0, EMPTY, end - first))
    rows = np.zeros((2 * len(nodes) + TRIANGLE_ROWS * len(order), 4), np.float32)
    rows[: 2 * len(nodes)] = nodes.reshape(-1, 4).view(np.float32)
    leaves, faces = rows[2 * len(nodes) :].reshape(-1, 2, 3, 4), triangles.faces[order]
    leaves[:, 0, :, :3], leaves[:, 1, :, :3] = triangles.points[faces], triangles.normals[faces]
    return rows


@wp.func
def _entry(lower: wp.vec4, upper: wp.vec4, o: wp.vec3, inverse: wp.vec3, reach: float) -> int:
    """The bits of the distance at which the ray enters a child, which sort as that does, or MISSED."""
    span = slabs(xyz(lower), xyz(upper), o, inverse)
    near = most(span[0], 1.0e-30)
    return wp.where(near <= least(span[1], reach) * 1.000001 and bits_of(upper) != EMPTY, wp.cast(near, int), MISSED)


@wp.func
def _children_met(rows: wp.array[wp.vec4], node: int, o: wp.vec3, inverse: wp.vec3, reach: float) -> int:
    keys = wp.vec4i()
    for k in range(4):
        keys[k] = (_entry(fetch4(rows, node + 2 * k), fetch4(rows, node + 2 * k + 1), o, inverse, reach) & ~3) | k
    lows = wp.vec2i(wp.min(keys[0], keys[1]), wp.min(keys[2], keys[3]))
    highs = wp.vec2i(wp.max(keys[0], keys[1]), wp.max(keys[2], keys[3]))
    middles = wp.vec2i(wp.max(lows), wp.min(highs))
    farthest_first, met = wp.vec4i(wp.max(highs), wp.max(middles), wp.min(middles), wp.min(lows)), int(DONE)
    for k in range(4):
        met = wp.where(farthest_first[k] < (MISSED & ~3), (met << 2) | (farthest_first[k] & 3), met)
    return met


@wp.func
def _side(a: wp.vec3, b: wp.vec3, d: wp.vec3) -> float:
    """Of an edge on which the ray passes. The neighbour gets exactly the opposite, so no ray slips between the two."""
    return wp.dot(wp.cross(b - a, a + b), d)


@wp.func
def _meet_triangle(rows: wp.array[wp.vec4], row: int, o: wp.vec3, d: wp.vec3) -> wp.vec3:
    """The distance or MISS, then the shares of the second and third corners."""
    p, q, r = xyz(fetch4(rows, row)) - o, xyz(fetch4(rows, row + 1)) - o, xyz(fetch4(rows, row + 2)) - o
    sides, normal = wp.vec3(_side(q, r, d), _side(r, p, d), _side(p, q, d)), wp.cross(q - p, r - p)
    total, distance = sides[0] + sides[1] + sides[2], wp.dot(p, normal) / wp.dot(d, normal)
    slack = 1.0e-7 * wp.abs(total)
    within = (wp.min(sides) >= -slack or wp.max(sides) <= slack) and total != 0.0 and distance >= 0.0
    return wp.vec3(wp.where(within, distance, MISS), sides[1] / total, sides[2] / total)


@wp.func
def walk_tree(rows: wp.array[wp.vec4], o: wp.vec3, d: wp.vec3, limit: float, any_hit: bool) -> wp.vec4:
    """As `_meet_triangle` for the nearest, then the bits of its row."""
    inverse, best, reach = reciprocal(d), wp.vec4(MISS, 0.0, 0.0, 0.0), float(limit)
    stack, top, node, waiting = Stack(), int(0), int(0), int(DONE)
    row, count = int(0), int(INNER)
    while count != EMPTY:
        if count == INNER:
            if waiting != DONE:
                stack[top] = ((node // NODE_ROWS) << LIST_BITS) | waiting
                top += 1
            node = row
            waiting = _children_met(rows, node, o, inverse, reach)
        for n in range(count):
            at = row + TRIANGLE_ROWS * n
            hit = _meet_triangle(rows, at, o, d)
            if hit[0] < reach:
                reach = hit[0]
                best = wp.vec4(hit[0], hit[1], hit[2], wp.cast(at, float))
        count = EMPTY
        while count == EMPTY and (waiting != DONE or top > 0) and not (any_hit and best[0] < MISS):
            if waiting == DONE:
                top -= 1
                node = (stack[top] >> LIST_BITS) * NODE_ROWS
                waiting = stack[top] & ((1 << LIST_BITS) - 1)
            lower, upper = fetch4(rows, node + 2 * (waiting & 3)), fetch4(rows, node + 2 * (waiting & 3) + 1)
            waiting >>= 2
            row = bits_of(lower)
            count = wp.where(_entry(lower, upper, o, inverse, reach) == MISSED, EMPTY, bits_of(upper))
    return best
