"""Points in an order that suits a perfect binary tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def part_edges(count: int, depth: int) -> NDArray[np.intp]:
    """Where each part starts, and the last ends, when a list is halved `depth` times."""
    return (np.arange((1 << depth) + 1) * count) >> depth


def median_order(centres: NDArray[Any], depth: int) -> NDArray[np.intp]:
    """Orders points so that halving the list `depth` times splits each part across its widest axis."""
    order = np.arange(len(centres))
    for level in range(depth):
        edges, points = part_edges(len(centres), level), centres.take(order, axis=0)
        lower = np.minimum.reduceat(points, edges[:-1])
        extent = np.maximum.reduceat(points, edges[:-1]) - lower
        part = np.repeat(np.arange(1 << level), np.diff(edges))
        along = np.take_along_axis(points - lower[part], extent.argmax(axis=1)[part, None], axis=1)[:, 0]
        order = order[np.argsort(2 * part + along / (extent.max(axis=1)[part] + 1e-30), kind="stable")]
    return order
