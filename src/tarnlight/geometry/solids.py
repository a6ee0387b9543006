"""Signed distance to a scene's objects, negative inside.

It is exact for boxes, prisms and round spheres.
For a stretched sphere it is right to first order at the surface.
"""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.formats.models import Triangles
from tarnlight.geometry.mesh_distance import DistanceGrid, distance_grid, sample_mesh
from tarnlight.geometry.placement import MESH, PRISM, RECTANGLE, SPHERE, Placed

BINS = 24  # along each side of the bounds


@wp.struct
class Solid:
    """A shape in its own frame, which is turned and moved but keeps the world's lengths."""

    kind: int
    to_frame: wp.mat33
    centre: wp.vec3
    half: wp.vec3  # of the box that holds it in that frame
    nodes: wp.vec3i  # a mesh's distance grid spans that box, and starts at `start` in the samples
    start: int


@wp.struct
class Solids:
    """A coarse grid of bins lists the solids within reach of each part of the bounds."""

    lower: wp.vec3
    bins_a_metre: wp.vec3
    starts: wp.array[int]  # by bin, in `members`
    members: wp.array[int]
    items: wp.array[Solid]
    samples: wp.array[float]


@wp.func
def lattice_sample(values: wp.array[float], start: int, size: wp.vec3i, point: wp.vec3) -> wp.vec4:
    """The gradient and then the value of a trilinear lattice with unit spacing, whose z runs fastest."""
    x = wp.clamp(int(point[0]), 0, size[0] - 2)
    y = wp.clamp(int(point[1]), 0, size[1] - 2)
    z = wp.clamp(int(point[2]), 0, size[2] - 2)
    t = point - wp.vec3(float(x), float(y), float(z))
    i = start + (x * size[1] + y) * size[2] + z
    j = i + size[1] * size[2]
    near = wp.vec4(values[i], values[i + 1], values[i + size[2]], values[i + size[2] + 1])
    across = wp.vec4(values[j], values[j + 1], values[j + size[2]], values[j + size[2] + 1]) - near
    weights = wp.vec4((1.0 - t[1]) * (1.0 - t[2]), (1.0 - t[1]) * t[2], t[1] * (1.0 - t[2]), t[1] * t[2])
    face = near + across * t[0]
    along_y = wp.lerp(face[2] - face[0], face[3] - face[1], t[2])
    along_z = wp.lerp(face[1] - face[0], face[3] - face[2], t[1])
    return wp.vec4(wp.dot(across, weights), along_y, along_z, wp.dot(face, weights))


@wp.func
def _intersection(beyond: wp.vec3) -> float:
    """Distance to the common part of three perpendicular slabs, from the distance to each."""
    return wp.length(wp.max(beyond, wp.vec3())) + wp.min(wp.max(beyond), 0.0)


@wp.func
def _ellipsoid(p: wp.vec3, half: wp.vec3) -> float:
    unit = wp.cw_div(p, half)
    radius = wp.length(unit)
    if radius < 1.0e-6:
        return -wp.min(half)
    return (radius - 1.0) * radius / wp.length(wp.cw_div(unit, half))


@wp.func
def _prism(p: wp.vec3, half: wp.vec3) -> float:
    q = wp.vec2(wp.abs(p[0]), p[2] + half[2])  # from the edge, on the right of the mirror plane
    side = wp.vec2(half[0], 2.0 * half[2])
    to_side = wp.length(q - side * wp.clamp(wp.dot(q, side) / wp.dot(side, side), 0.0, 1.0))
    to_base = wp.length(q - wp.vec2(wp.min(q[0], side[0]), side[1]))
    inside = q[1] < side[1] and q[0] * side[1] < q[1] * side[0]
    triangle = wp.min(to_side, to_base) * wp.where(inside, -1.0, 1.0)
    return _intersection(wp.vec3(triangle, wp.abs(p[1]) - half[1], -1.0e30))


@wp.func
def _sampled(p: wp.vec3, solid: Solid, samples: wp.array[float]) -> float:
    within = wp.min(wp.max(p, -solid.half), solid.half)
    node = (within + solid.half) * (float(solid.nodes[0] - 1) / (2.0 * solid.half[0]))
    distance = lattice_sample(samples, solid.start, solid.nodes, node)[3]
    outside = wp.length(p - within)
    return wp.where(outside > 0.0, wp.length(wp.vec2(distance, outside)), distance)


@wp.func
def solid_distance(solids: Solids, point: wp.vec3, limit: float) -> float:
    """In metres, and at most `limit`, which is within the packer's reach."""
    nearest = limit
    at = wp.vec3i(
        wp.min(wp.max(wp.cw_mul(point - solids.lower, solids.bins_a_metre), wp.vec3()), wp.vec3(float(BINS - 1)))
    )
    number = (at[0] * BINS + at[1]) * BINS + at[2]
    for i in range(solids.starts[number], solids.starts[number + 1]):
        solid = solids.items[solids.members[i]]
        p = solid.to_frame * (point - solid.centre)
        distance = _intersection(wp.abs(p) - solid.half)
        if distance < nearest:
            if solid.kind == SPHERE:
                distance = wp.max(distance, _ellipsoid(p, solid.half))
            elif solid.kind == PRISM:
                distance = _prism(p, solid.half)
            elif solid.kind == MESH:
                distance = _sampled(p, solid, solids.samples)
            nearest = wp.min(nearest, distance)
    return nearest


class SolidPacker:
    """Packs objects for `solid_distance` to be read within `bounds` [2, 3], up to a distance of `reach`.

    A mesh is sampled every `spacing`, and keeps its samples when it is moved unless most of it lies out of bounds.
    A rectangle becomes a slab of `thickness` behind its face.
    """

    def __init__(
        self, machine: Machine, bounds: NDArray[np.float64], spacing: float, thickness: float, reach: float
    ) -> None:
        self._reach = reach
        self._bounds = bounds
        self._machine = machine
        self._spacing = spacing
        self._thickness = thickness
        self._grids: dict[tuple[Triangles, bytes], DistanceGrid] = {}

    @staticmethod
    def kernels(objects: Sequence[Placed]) -> list[wp.Kernel]:
        return [sample_mesh] if any(item.kind == MESH for item in objects) else []

    def pack(self, objects: Sequence[Placed]) -> Solids:
        known, self._grids = self._grids, {}
        items, samples = [], [np.zeros(1, np.float32)]
        near = list(filter(self._is_near, objects))
        for item in near:
            solid, middle, half = Solid(), np.zeros(3), item.stretch.copy()
            if item.kind == RECTANGLE:
                half[1] = self._thickness / 2
                middle[1] = -half[1]
            elif item.triangles is not None:
                points = item.triangles.points * item.stretch
                box = self._sampled_box(item, points)
                key = (item.triangles, item.stretch.tobytes() + box.tobytes())
                if key not in known:
                    known[key] = distance_grid(self._machine, points, item.triangles.faces, box, self._spacing)
                grid = self._grids[key] = known[key]
                half = (np.array(grid.values.shape) - 1) * grid.spacing / 2
                middle = grid.origin + half
                solid.nodes, solid.start = wp.vec3i(*grid.values.shape), sum(map(len, samples))
                samples.append(grid.values.ravel())
            solid.kind, solid.to_frame = item.kind, wp.mat33(item.rotation.T)
            solid.centre, solid.half = wp.vec3(item.offset + item.rotation @ middle), wp.vec3(half)
            items.append(solid)
        solids = self._binned(near)
        solids.items = self._machine.array(items or [Solid()], Solid)
        solids.samples = self._machine.array(np.concatenate(samples), float)
        return solids

    def _binned(self, objects: Sequence[Placed]) -> Solids:
        lower, scale = self._bounds[0], BINS / np.ptp(self._bounds, axis=0)
        numbers, margin = np.arange(BINS**3).reshape(BINS, BINS, BINS), self._reach + self._thickness
        bins = [np.zeros(0, int)]
        for item in objects:
            first, last = np.clip((item.bounds + np.array([[-margin], [margin]]) - lower) * scale, 0, BINS - 1).astype(
                int
            )
            bins.append(numbers[tuple(map(slice, first, last + 1))].ravel())
        entries, owners = np.concatenate(bins), np.repeat(np.arange(len(objects)), [len(some) for some in bins[1:]])
        solids = Solids()
        solids.lower, solids.bins_a_metre = wp.vec3(lower), wp.vec3(scale)
        solids.starts = self._machine.array(np.cumsum(np.bincount(entries + 1, minlength=BINS**3 + 1)), int)
        solids.members = self._machine.array(owners[np.argsort(entries, kind="stable")], int)
        return solids

    def _is_near(self, item: Placed) -> bool:
        lower, upper = self._bounds
        return bool(
            (item.bounds[1] > lower - self._thickness).all() and (item.bounds[0] < upper + self._thickness).all()
        )

    def _sampled_box(self, item: Placed, points: NDArray[np.float64]) -> NDArray[np.float64]:
        whole = np.array([points.min(axis=0), points.max(axis=0)])
        middle = (self._bounds.mean(axis=0) - item.offset) @ item.rotation
        reach = np.ptp(self._bounds, axis=0) / 2 @ np.abs(item.rotation)
        part = np.clip([middle - reach, middle + reach], *whole)
        return part if 4 * np.ptp(part, axis=0).prod() < np.ptp(whole, axis=0).prod() else whole
