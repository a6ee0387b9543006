"""The choice of one among many emitters, by a walk down a perfect binary tree (after Conty and Kulla 2018)."""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.halving import median_order, part_edges
from tarnlight.compute.intrinsics import highest_bit
from tarnlight.compute.packing import xyz

SPARE = 0.02  # of its worth, for a cluster that seems to face away or to lie behind: some part of it may not

Array = NDArray[Any]


def tree_order(centres: Array) -> NDArray[np.intp]:
    return median_order(centres, max(depth_for(len(centres)) - 1, 0))


def depth_for(count: int) -> int:
    return (count - 1).bit_length()


def make_tree(centres: Array, radii: Array, normals: Array, powers: Array) -> NDArray[np.float32]:
    """Over emitters that are in `tree_order`; one that shines all round has a normal of zero.

    Node n has the children 2n and 2n + 1, and two rows: its centre and RMS radius, and its mean normal and its share.
    """
    edges, middle = part_edges(len(centres), depth_for(len(centres))), centres.mean(axis=0)
    offsets, shares = centres - middle, powers / powers.sum()
    moments = np.column_stack([offsets, np.vecdot(offsets, offsets) + radii**2, normals, np.ones(len(powers))])
    levels = [(moments * shares[:, None])[np.minimum(edges[:-1], len(powers) - 1)] * np.diff(edges)[:, None]]
    while len(levels[-1]) > 1:
        levels.append(levels[-1][::2] + levels[-1][1::2])
    nodes = np.concatenate([np.zeros((1, 8)), *reversed(levels)])
    nodes[:, :7] /= np.maximum(nodes[:, 7:], 1e-300)
    nodes[:, 3] = np.sqrt(np.maximum(nodes[:, 3] - np.vecdot(nodes[:, :3], nodes[:, :3]), 0))
    nodes[:, :3] += middle
    return nodes.reshape(-1, 4).astype(np.float32)


@wp.func
def _worth(tree: wp.array[wp.vec4], row: int, point: wp.vec3, normal: wp.vec3) -> float:
    place, glow = tree[row], tree[row + 1]
    away = point - xyz(place)
    inverse = 1.0 / wp.sqrt(wp.length_sq(away) + 0.25 * place[3] * place[3] + 1.0e-20)
    slack = place[3] * wp.min(place[3] * inverse, 1.0)  # a far cluster is more likely flat than round
    received = wp.max((slack - wp.dot(normal, away)) * inverse, wp.where(wp.length_sq(normal) == 0.0, 1.0, 0.0))
    sent = wp.max((slack + wp.dot(xyz(glow), away)) * inverse + 1.0 - wp.length(xyz(glow)), 0.0)
    return glow[3] * (wp.min(received, 1.0) * wp.min(sent, 1.0) + SPARE) * inverse * inverse


@wp.func
def descend(
    tree: wp.array[wp.vec4], first: int, count: int, top: int, point: wp.vec3, normal: wp.vec3, u: float
) -> tuple[int, float, float]:
    """One of `count` emitters whose tree starts at the row `first`, from under the node `top`; the chance of it; and
    the irradiance that it may give, if all of them have an intensity of 1."""
    node, leaves, x, chance, worth = int(top), 1 << highest_bit(top), float(u), float(1.0), float(0.0)
    while leaves < count:
        left, right = _worth(tree, first + 4 * node, point, normal), _worth(tree, first + 4 * node + 2, point, normal)
        share = wp.where(right > 0.0, left / (left + right), 1.0)
        goes_left = x < share
        x = wp.min(wp.where(goes_left, x / share, (x - share) / (1.0 - share)), 0.9999999)
        chance *= wp.where(goes_left, share, 1.0 - share)
        worth = wp.where(goes_left, left, right)
        node = 2 * node + wp.where(goes_left, 0, 1)
        leaves *= 2
    return int((wp.int64(node - leaves) * wp.int64(count)) >> wp.int64(highest_bit(leaves))), chance, worth
