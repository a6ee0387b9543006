"""Even triangles in place of a mesh's own, which may be far smaller than a cell, or slivers.

Nodes are spread over the surface no nearer than a set distance along it, so layers that lie close stay apart. Three are
joined wherever the parts of the surface that are nearest to each meet.
"""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from tarnlight.formats.meshes import Floats, unit
from tarnlight.physics.soft.making.net import Indices, Net

APART = 0.88  # cells; it gives about one node to a square cell
SHARP = 0.8  # an outline that turns by an angle of a lower cosine has a corner


def resampled(fine: Net, cell: float) -> Indices:
    """Faces on some points of a net whose edges are well under a `cell`. They keep its outline."""
    edges, count = fine.edges, len(fine.points)
    lengths = np.linalg.norm(np.diff(fine.points[edges], axis=1)[:, 0], axis=1)
    graph, distances, seeds = csr_array((lengths, edges.T), (count, count)), np.full(count, np.inf), []
    graph, reach = graph + graph.T, APART * cell
    boxes = np.floor((fine.points - fine.points.min(axis=0)) / reach).astype(np.int64)
    colours, keys = (boxes & 1) @ (1, 2, 4), np.ravel_multi_index(boxes.T, boxes.max(axis=0) + 1)
    corners, outline = _outline(fine)
    inland = np.isinf(dijkstra(graph, indices=np.flatnonzero(outline), min_only=True, limit=reach / 2))
    for allowed in corners, outline, inland:
        for colour in itertools.cycle(range(8)):  # points in two boxes of one colour are far enough apart
            free = np.flatnonzero(allowed & (distances >= reach))
            if not len(free):
                break
            free = free[colours[free] == colour]
            if len(new := free[np.unique(keys[free], return_index=True)[1]]):
                seeds.append(new)
                distances = np.minimum(distances, dijkstra(graph, indices=new, min_only=True, limit=reach))
    nodes = np.concatenate(seeds)
    owners, hems = (
        dijkstra(graph, indices=own, min_only=True, return_predecessors=True)[2]
        for own in (nodes, nodes[outline[nodes]])
    )
    owners[outline] = hems[outline]
    faces: Indices = owners[fine.elements]
    return faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _outline(net: Net) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """By point: whether it is a corner of the outline, and whether it lies on that."""
    count = len(net.points)
    ends = np.sort(net.elements[:, [(0, 1), (1, 2), (2, 0)]].reshape(-1, 2), axis=1).astype(np.int64)
    keys, uses = np.unique(ends @ (count, 1), return_counts=True)
    a, b = np.divmod(keys[uses == 1], count)
    pulls: Floats = np.zeros((count, 3))
    np.add.at(pulls, a, unit(net.points[b] - net.points[a]))
    np.add.at(pulls, b, unit(net.points[a] - net.points[b]))
    return np.square(pulls).sum(axis=1) > 2 - 2 * SHARP, np.isin(np.arange(count), [a, b])
