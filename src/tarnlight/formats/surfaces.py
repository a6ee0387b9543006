"""Makes loose triangles a surface that faces outward and has normals."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import Floats, Mesh, Singles, picked, unit
from tarnlight.formats.parts import in_parts

Indices = NDArray[np.intp]

CREASE = np.radians(40)  # a 45-degree chamfer stays sharp, and a ten-sided cylinder turns smooth


def finished(mesh: Mesh) -> Mesh:
    """Keeps the normals that are not zero, and makes smooth ones for the rest. Faces with no area are dropped."""
    first, welded = distinct_rows((mesh.points + np.float32(0)).view(np.int32))  # -0 becomes 0
    faces, joints = mesh.faces, mesh.faces if len(first) == len(welded) else welded.take(mesh.faces)
    given = unit(np.nan_to_num(mesh.normals, posinf=0, neginf=0))
    facing, weights, volume = _measure(mesh.points, faces)
    if volume < 0 and _is_closed(joints, len(first)):  # slivers count towards that
        faces, joints, weights, facing = faces[:, ::-1], joints[:, ::-1], weights[:, ::-1], -facing
    if not (is_kept := weights[:, 0] > 0).all():
        faces, joints, weights, facing = faces[is_kept], joints[is_kept], weights[is_kept], facing[is_kept]
    is_given, normals = _dot(given, given) > 0, given
    corners, own = np.zeros(0, np.intp), np.zeros((0, 3), np.float32)  # those that differ from their vertices
    if not is_given.all():
        smooth, corners, own = _smooth_normals(joints, facing, weights, len(first))
        normals, is_made = np.where(is_given[:, None], given, smooth[welded]), ~is_given[faces.flat[corners]]
        corners, own = corners[is_made], own[is_made]
    if is_given.any():
        backward = np.flatnonzero(sum(_dot(given.take(column, axis=0), facing) for column in faces.T) < 0)
        turned = (3 * backward[:, None] + np.arange(3))[is_given[faces[backward]]]
        corners, own = np.concatenate([corners, turned]), np.concatenate([own, -given[faces.flat[turned]]])
    return _with_normals(replace(mesh, normals=normals, faces=faces), corners, own)


def distinct_rows(rows: NDArray[np.int32]) -> tuple[Indices, NDArray[np.int32]]:
    """Where each distinct row first occurs, in order, and which of those each row is. It sorts hashes that carry their
    row's number, which is many times as fast as `np.unique`."""
    count, keys, leaders = len(rows), np.zeros(len(rows), np.uint64), np.empty(len(rows), np.int32)
    number = np.uint64((1 << count.bit_length()) - 1)  # the bits that hold it

    def hash_rows(part: slice) -> None:
        own = keys[part]
        for column in rows[part].view(np.uint32).T:
            own ^= own >> np.uint64(29)
            own += column
            own *= np.uint64(0x9E3779B97F4A7C15)
        own &= ~number
        own |= np.arange(part.start, part.stop, dtype=np.uint64)

    def lead(part: slice) -> None:
        order, hashes = (keys[part] & number).astype(np.intp), keys[part] & ~number
        starts = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1]]))
        firsts = order[starts]
        firsts[0] = keys[np.searchsorted(keys, hashes[0])] & number  # its run may start in another part
        leaders[order] = np.repeat(firsts, np.diff(starts, append=len(order)))

    def clashing(part: slice) -> Indices:
        return part.start + np.unique(np.flatnonzero(rows.take(leaders[part], axis=0) != rows[part]) // rows.shape[1])

    in_parts(hash_rows, count)
    keys.sort()
    in_parts(lead, count)
    clashes = np.concatenate([np.zeros(0, np.intp), *in_parts(clashing, count)])
    _, firsts, groups = np.unique(rows[clashes], axis=0, return_index=True, return_inverse=True)
    leaders[clashes] = clashes[firsts][groups]
    is_first = leaders == np.arange(len(rows), dtype=np.int32)
    return np.flatnonzero(is_first), (np.cumsum(is_first, dtype=np.int32) - 1).take(leaders)


def _measure(points: Singles, faces: NDArray[Any]) -> tuple[Singles, Singles, float]:
    """Each face's unit normal, the weights of its corners, and the sign of the volume. Weighting by angle ignores how a
    face was cut into triangles; by area, keeps a plane flat beside a fillet."""
    facing, weights = np.empty(faces.shape, np.float32), np.empty(faces.shape, np.float32)
    unit_area = float(np.abs(points[faces[:: len(faces) // 64 + 1]] - points[0]).max()) ** 2 or 1.0

    def measure(batch: slice) -> float:
        a, b, c = np.ascontiguousarray(points.take(faces[batch].T, axis=0).transpose(0, 2, 1), float)
        edges = np.array([b - a, c - b, a - c])
        areas = np.cross(edges[0], edges[1], axis=0)
        size = np.sqrt((areas * areas).sum(axis=0))
        facing[batch] = (areas / np.where(size > 0, size, 1)).T
        sines, cosines = (np.float32(x / unit_area) for x in (size, -(edges * edges[[2, 0, 1]]).sum(axis=1)))
        weights[batch] = np.where(size > 0, np.maximum((np.arctan2(sines, cosines) + 1e-6) * sines, 1e-36), 0).T
        return float(((a - points[0, :, None]) * areas).sum())

    return facing, weights, sum(in_parts(measure, len(faces)))


def _smooth_normals(
    faces: NDArray[Any], facing: Singles, weights: Singles, count: int
) -> tuple[Singles, Indices, Singles]:
    """The mean normal at each of `count` vertices; then the corners near a crease, and their own normals."""
    from scipy.sparse import csc_array

    starts = np.arange(0, faces.size + 1, 3, dtype=np.int32)
    means = unit((csc_array((weights.ravel(), faces.ravel(), starts), (count, len(faces))) @ facing).astype(float))
    is_sharp = np.zeros(count, bool)

    def find_creases(part: slice) -> None:
        is_sharp[faces[part][_dot(means.take(faces[part], axis=0), facing[part, None]) < np.cos(CREASE / 2)]] = True

    in_parts(find_creases, len(faces))
    corners = np.flatnonzero(is_sharp.take(faces))
    near, ranks = np.unique(corners // 3, return_inverse=True)
    return means, corners, _fan_normals(faces[near].astype(np.intp), facing[near], weights[near])[ranks, corners % 3]


def _fan_normals(faces: Indices, facing: Singles, weights: Singles) -> Singles:
    """At each corner, the sum over the faces that can be reached around its vertex without crossing a crease."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    start, end = _edges(faces)
    keys = np.minimum(start, end) << 32 | np.maximum(start, end)
    order = np.argsort(keys, kind="stable")
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    one, other = order[shared], order[shared + 1]
    smooth = (start[one] == end[other]) & (_dot(facing[one // 3], facing[other // 3]) > np.cos(CREASE))
    one, other = one[smooth], other[smooth]
    links = np.concatenate([one, _next_corner(one)]), np.concatenate([_next_corner(other), other])
    graph = coo_array((np.ones(len(links[0]), bool), links), shape=(len(start), len(start)))
    _, fans = connected_components(graph, directed=False)
    weighted = (weights[:, :, None].astype(float) * facing[:, None, :]).reshape(-1, 3)
    sums = np.column_stack([np.bincount(fans, column) for column in weighted.T])
    normals, flat = sums[fans].reshape(-1, 3, 3), facing[:, None]
    return unit(np.where(_dot(normals, flat)[..., None] > 0, normals, flat))  # around a spike the sum can face back


def _with_normals(mesh: Mesh, corners: Indices, normals: Singles) -> Mesh:
    """Gives those corners vertices of their own, and drops the vertices that no face has."""
    faces, count = np.array(mesh.faces, order="C"), len(mesh.points)
    vertices = faces.flat[corners]
    first, which = distinct_rows(np.column_stack([vertices, (normals + np.float32(0)).view(np.int32)]))
    faces.flat[corners] = count + which
    is_used = np.zeros(count + len(first), bool)
    is_used[faces] = True
    if not len(corners) and is_used.all():
        return replace(mesh, faces=faces)
    sources = np.concatenate([np.arange(count), vertices[first]])[is_used]
    whole = picked(mesh, sources, (np.cumsum(is_used, dtype=np.int32) - 1).take(faces))
    return replace(whole, normals=np.concatenate([mesh.normals, normals[first]])[is_used])


def _edges(faces: NDArray[Any]) -> tuple[Indices, Indices]:
    """Corner `3 f + i` also stands for the edge that leaves it."""
    return faces.reshape(-1).astype(np.intp), np.roll(faces, -1, axis=1).reshape(-1).astype(np.intp)


def _is_closed(faces: NDArray[Any], point_count: int) -> bool:
    """Whether every edge is run as often one way as the other."""
    start, end = _edges(faces)
    return np.array_equal(np.sort(start * point_count + end), np.sort(end * point_count + start))


def _next_corner(corners: Indices) -> Indices:
    return corners - corners % 3 + (corners + 1) % 3


def _dot(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    return np.einsum("...x,...x->...", a, b)
