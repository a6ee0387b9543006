"""Joins loose triangles into a surface that faces outward and has normals."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

CREASE = np.cos(np.radians(40))  # a 45-degree chamfer stays sharp, and a ten-sided cylinder turns smooth


class Surface:
    """Triangles welded where their corners coincide. Corner `3 f + i` also stands for the edge that leaves it."""

    def __init__(self, corners: NDArray[np.float32]) -> None:
        """`corners` is [m, 3, 3]. Triangles with no area are dropped."""
        loose = corners.reshape(-1, 3) + np.float32(0)  # -0 becomes 0
        first, welded = distinct_rows(loose.view(np.int32))
        faces, exact = welded.reshape(-1, 3), corners.astype(np.float64)
        areas = np.cross(exact[:, 1] - exact[:, 0], exact[:, 2] - exact[:, 0])  # along the normal; twice the area
        # Slivers count towards being closed, so this comes before they are dropped.
        inside_out = np.vdot(exact[:, 0] - exact[0, 0], areas) < 0 and _is_closed(faces, len(first))
        self._order = slice(None, None, -1 if inside_out else 1)
        self._kept = np.flatnonzero(areas.any(axis=1))
        self._areas = areas[self._kept] * self._order.step
        self.points: NDArray[np.float32] = loose[first]
        self.faces: Indices = faces[self._kept, self._order]

    def corner_normals(self, given: Floats) -> Floats:
        """Unit normals [faces, 3, 3]: those `given` at the original corners, and smooth ones where they are zero."""
        normals = np.nan_to_num(given[self._kept, self._order], posinf=0, neginf=0)
        normals[np.einsum("fcx,fx->f", normals, self._areas) < 0] *= -1
        if (missing := ~normals.any(axis=2)).any():
            normals[missing] = self._smooth_normals()[missing]
        return _unit(normals)

    def _smooth_normals(self) -> Floats:
        """At each corner, the sum over the faces that can be reached around its vertex without crossing a crease."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        start, end = _edges(self.faces)
        keys = np.minimum(start, end) * len(self.points) + np.maximum(start, end)
        order = np.argsort(keys, kind="stable")
        shared = np.flatnonzero(np.diff(keys[order]) == 0)
        one, other = order[shared], order[shared + 1]
        facing = _unit(self._areas)
        smooth = (start[one] == end[other]) & (_dot(facing[one // 3], facing[other // 3]) > CREASE)
        one, other = one[smooth], other[smooth]
        links = np.concatenate([one, _next_corner(one)]), np.concatenate([_next_corner(other), other])
        graph = coo_array((np.ones(len(links[0]), bool), links), shape=(len(start), len(start)))
        _, fans = connected_components(graph, directed=False)

        # Weighting by angle ignores how a face was cut into triangles; by area, keeps a plane flat beside a fillet.
        leaving = _unit(self.points[end].astype(np.float64) - self.points[start]).reshape(-1, 3, 3)
        angles = np.arccos(np.clip(-_dot(leaving, np.roll(leaving, 1, axis=1)), -1, 1)) + 1e-6
        weighted = (angles[:, :, None] * self._areas[:, None, :]).reshape(-1, 3)
        sums = np.column_stack([np.bincount(fans, weights) for weights in weighted.T])
        normals, flat = sums[fans].reshape(-1, 3, 3), facing[:, None]
        return np.where(_dot(normals, flat)[..., None] > 0, normals, flat)  # around a spike the sum can face backwards


def distinct_rows(rows: NDArray[np.int32]) -> tuple[Indices, Indices]:
    """Where each distinct row first occurs, and which of those each row is. Several times as fast as `np.unique`."""
    order = np.lexsort(rows.T[::-1])
    ordered = rows[order]
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    which = np.empty_like(order)
    which[order] = np.cumsum(is_new) - 1
    return order[is_new], which


def _edges(faces: Indices) -> tuple[Indices, Indices]:
    return faces.reshape(-1), np.roll(faces, -1, axis=1).reshape(-1)


def _is_closed(faces: Indices, point_count: int) -> bool:
    """Whether every edge is run as often one way as the other."""
    start, end = _edges(faces)
    return np.array_equal(np.sort(start * point_count + end), np.sort(end * point_count + start))


def _next_corner(corners: Indices) -> Indices:
    return corners - corners % 3 + (corners + 1) % 3


def _dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("...x,...x->...", a, b)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.sqrt(_dot(vectors, vectors))[..., None]
