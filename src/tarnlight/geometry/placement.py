"""A scene's objects as unit shapes or triangles, each with the map that puts it in the world."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.formats.assets import Asset, boxes_under
from tarnlight.formats.meshes import Mesh, Triangles, face_areas
from tarnlight.formats.models import read_model, stamps_of
from tarnlight.geometry.relief import Relief, height_and_slopes, make_relief
from tarnlight.geometry.scatter import spots_of
from tarnlight.geometry.trees import grow_tree
from tarnlight.geometry.vessels import Vessel, make_vessel
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.scene import types
from tarnlight.scene.checks import MODEL_SUFFIXES, Filed
from tarnlight.scene.errors import InputError

# The unit shapes each span [-1, 1] on every axis. The prism's edge is at z = -1 and its base at z = 1;
# the rectangle lies in y = 0.
BOX, SPHERE, PRISM, RECTANGLE, MESH, VOXELS, TERRAIN = range(7)
OFF_EDGES = (1.4142e-7, 0, 1.7321e-7)  # cameras and a model's edges both like its planes of symmetry


@dataclass(frozen=True, eq=False)
class Placed:
    """A local point `p` lies at `rotation @ (stretch * p) + offset`."""

    kind: int
    rotation: NDArray[np.float64]
    stretch: NDArray[np.float64]
    offset: NDArray[np.float64]
    triangles: Triangles | None
    centre: NDArray[np.float64]  # of the local bounds, and
    extent: NDArray[np.float64]  # their half sides
    pivot: NDArray[np.float64]  # the local point that lies at the object's `position`
    voxels: Tree | None = None  # local lengths are in voxels from their corner
    model: Asset | None = (
        None  # what rays meet of a MESH. Scattered copies have nothing else, so nothing else meets them
    )

    def posed(self, rotation: NDArray[np.float64], offset: NDArray[np.float64]) -> "Placed":
        """The same shape somewhere else. It keeps the two arrays, and copies neither."""
        shape = self.triangles, self.centre, self.extent, self.pivot, self.voxels, self.model
        return Placed(self.kind, rotation, self.stretch, offset, *shape)

    @cached_property
    def bounds(self) -> NDArray[np.float64]:
        """[2, 3]: the corners of a box around it, in the world."""
        to_world = self.to_world
        reach = np.linalg.norm(to_world, axis=1) if self.kind == SPHERE else np.abs(to_world) @ self.extent
        middle = self.offset + to_world @ self.centre
        return np.array([middle - reach, middle + reach])

    @property
    def sweep(self) -> NDArray[np.float64]:
        """`bounds` that hold throughout its animation."""
        if not (self.model and self.model.is_animated) or self.model.is_pliant:
            return self.bounds
        return boxes_under(np.column_stack([self.to_world, self.offset]), self.model.sweep)

    @property
    def to_world(self) -> NDArray[np.float64]:
        return self.rotation * self.stretch

    @property
    def edition(self) -> object:
        """Changes with every edit to its voxels."""
        return self.voxels and (self.voxels, self.voxels.journal.count)

    @property
    def is_scattered(self) -> bool:
        return self.kind == MESH and not self.triangles

    @property
    def is_sheet(self) -> bool:
        """Whether it has no inside."""
        triangles = self.model.single if self.model and self.is_scattered else self.triangles
        is_flat = self.kind == RECTANGLE or bool(self.model and self.model.is_film)
        return is_flat or (triangles is not None and is_open(triangles))

    def contains(self, point: tuple[float, float, float]) -> bool:
        x, y, z = p = self.to_local @ (point - self.offset)
        if self.triangles:
            return _is_under_odd(self.triangles, p + self.extent * OFF_EDGES)
        within = {BOX: np.abs(p).max() < 1, SPHERE: p @ p < 1, PRISM: max(abs(y), z, 2 * abs(x) - z) < 1}
        return bool(within.get(self.kind, False))

    def settled(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Moves points on its upward triangles to the surface that rays meet, which for terrain is curved."""
        if not isinstance(self.triangles, Relief):
            return points
        x, _, z = self.to_local @ (points - self.offset).T
        return np.column_stack([x, height_and_slopes(self.triangles, x, z)[0], z]) @ self.to_world.T + self.offset

    @cached_property
    def to_local(self) -> NDArray[np.float64]:
        return (self.rotation / self.stretch).T


def ghost_at(position: types.Vector) -> Placed:
    """Stands for a soft object among the rigid ones. Nothing meets it."""
    return Placed(MESH, np.eye(3), np.ones(3), np.array(position, float), None, *np.zeros((3, 3)))


@lru_cache(16)
def is_open(triangles: Triangles) -> bool:
    """The faces of a closed surface cancel, and those of a scan with small holes nearly do."""
    faces = face_areas(triangles.points, triangles.faces)
    return bool(np.linalg.norm(faces.sum(axis=0)) > 0.2 * np.linalg.norm(faces, axis=1).sum())


def unit_triangles(kind: int) -> NDArray[np.float64]:
    """The corners [triangles, 3, 3] of a flat-faced unit shape, anticlockwise from outside."""
    outline = [(0, -1), (-1, 1), (1, 1)] if kind == PRISM else [(-1, -1), (-1, 1), (1, 1), (1, -1)]
    top, bottom = ([(x, y, z) for x, z in outline] for y in ((0, 0) if kind == RECTANGLE else (1, -1)))
    sides = [[top[i], top[i - 1], bottom[i - 1], bottom[i]] for i in range(len(outline))]
    faces = [top] if kind == RECTANGLE else [top, bottom[::-1], *sides]
    return np.array([[face[0], face[i - 1], face[i]] for face in faces for i in range(2, len(face))], float)


@lru_cache
def unit_model(kind: int) -> Asset:
    """A unit shape in triangles."""
    if kind == SPHERE:
        from trimesh.creation import icosphere

        ball = icosphere(3)
        points = ball.vertices.astype(np.float32)
        return Asset([Mesh(points, points, ball.faces.astype(np.int32))])
    points = unit_triangles(kind).reshape(-1, 3).astype(np.float32)
    return Asset([Mesh(points, 0 * points, np.arange(len(points), dtype=np.int32).reshape(-1, 3))])


@lru_cache(64)
def _as_model(triangles: Triangles) -> Asset:
    return Asset([Mesh(triangles.points, triangles.normals, triangles.faces)])


def rotation_matrix(degrees: tuple[float, float, float]) -> NDArray[np.float64]:
    """Turns about x, then y, then z. Quarter turns are exact, so that aligned boxes stay aligned."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(degrees)).round(15), np.sin(np.radians(degrees)).round(15)
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    return about_z @ about_y @ about_x


class Placer:
    """Places objects, reading each model file once. Voxels need a `machine`."""

    def __init__(self, machine: Machine | None = None) -> None:
        self._machine = machine
        self._trees: WeakValueDictionary[str, Tree] = WeakValueDictionary()
        self._reliefs: WeakValueDictionary[str, Triangles] = WeakValueDictionary()
        self._models: dict[tuple[str, bool, str], Asset] = {}
        self._stamps: dict[str, object] = {}

    def model(self, shape: types.Model) -> Asset:
        key = shape.path, shape.outside, repr(shape.animation)
        if key not in self._models:
            asset = read_model(Path(shape.path), shape.outside, shape.animation)
            if self._stamps.setdefault(shape.path, stamp := stamps_of(Path(shape.path))) != stamp:
                raise InputError(f"{shape.path}: has changed since this world read it; load it in a new World")
            self._models[key] = asset
        return self._models[key]

    def companions(self, table: Filed) -> Mapping[str, bytes]:
        """The other files that a table's own names."""
        if isinstance(table, types.Voxels) and Path(table.path).suffix.lower() in MODEL_SUFFIXES:
            table = types.Model(path=table.path)
        return self.model(table).files if isinstance(table, types.Model) else {}

    def scatter(self, item: types.Object, seed: int, ground: Placed | None) -> Placed:
        """Each copy rests its lowest point on the ground, and a tree its foot."""
        assert item.scatter
        one, position = self.place(item), np.array(item.position)
        model, own = one.model or unit_model(one.kind), np.column_stack([one.to_world, one.offset - position])
        if not isinstance(item.shape, types.Tree):
            own[1, 3] = -(model.points @ own[1, :3]).min()
        if ground is None:
            level = types.Rectangle(size=item.scatter.size or (1.0, 1.0))
            ground = self.place(types.Object(shape=level, position=(item.position[0], 0.0, item.position[2])))
        top = ground.triangles or unit_model(ground.kind)
        corners = (top.points @ ground.to_world.T + ground.offset)[top.faces]
        copies = model.scattered(spots_of(replace(item.scatter, seed=seed), position, corners, ground.settled, own))
        return Placed(MESH, np.eye(3), np.ones(3), np.zeros(3), None, *_local_box(copies), position, None, copies)

    def place(self, item: types.Object | types.Fill) -> Placed:
        """One of it. A fill must have a `shape`."""
        triangles: Triangles | None = None
        voxels: Tree | None = None
        centre, extent = np.zeros(3), np.ones(3)
        pivot = np.zeros(3)
        match item.shape:
            case types.Box(size=size):
                kind, stretch = BOX, np.array(size) / 2
            case types.Sphere(radius=radius):
                kind, stretch = SPHERE, np.full(3, radius)
            case types.Prism(side=side, height=height, angle=angle):
                half = np.radians(angle) / 2
                kind, stretch = PRISM, np.array([side * np.sin(half), height / 2, side * np.cos(half) / 2])
            case types.Rectangle(size=(width, depth)):
                kind, stretch, extent = RECTANGLE, np.array([width / 2, 1.0, depth / 2]), np.array([1.0, 0.0, 1.0])
            case types.Cup() | types.Hull():
                kind, stretch, triangles = MESH, np.ones(3), make_vessel(item.shape)
                centre, extent = _local_box(triangles)
            case types.Tree(kind=sort, height=height, color=color, seed=seed):
                kind, stretch, triangles = MESH, np.full(3, height), grow_tree(sort, color, seed)
                centre, extent = _local_box(triangles)
            case types.Model(fit=fit):
                kind, stretch, triangles = MESH, np.ones(3), self.model(item.shape)
                (centre, extent), pivot = _local_box(triangles), -triangles.origin
                if fit is not None:
                    pivot, stretch = centre, np.full(3, fit / (2 * extent.max()))
            case types.Terrain(size=size):
                key = repr(item.shape)
                triangles = self._reliefs[key] = self._reliefs.get(key) or make_relief(item.shape)
                kind, stretch = TERRAIN, np.array(size) / 2
                centre, extent = _local_box(triangles)
            case types.Voxels(path=path, voxel=voxel, fit=fit):
                kind, voxels = VOXELS, self._grow(item.shape)
                is_cast = Path(path).suffix.lower() in MODEL_SUFFIXES
                stretch = np.full(3, fit / max(voxels.shape) if fit and not is_cast else voxel)
                centre = extent = pivot = np.divide(voxels.shape, 2)
                _check_springs(item.shape.springs, extent * stretch)
        rotation, stretch = rotation_matrix(item.rotation), stretch * item.scale
        offset = np.array(item.position or (0.0, 0.0, 0.0)) - rotation * stretch @ pivot
        model = (
            triangles
            if isinstance(triangles, Asset)
            else _as_model(triangles)
            if isinstance(triangles, Vessel)
            else None
        )
        return Placed(kind, rotation, stretch, offset, triangles, centre, extent, pivot, voxels, model)

    def _grow(self, table: types.Voxels) -> Tree:
        """Objects share a tree for as long as any has it."""
        from tarnlight.geometry.voxels.growing import grow, source_of

        assert self._machine
        source = source_of(table)
        tree = self._trees[source] = self._trees.get(source) or grow(self._machine, table)
        return tree


def _check_springs(springs: list[types.Spring], reach: NDArray[np.float64]) -> None:
    for number, spring in enumerate(springs):
        if not (np.abs(spring.position) < reach).all():
            raise InputError(
                f"springs.{number}.position: lies outside the voxels; measure it from their centre, and keep it within "
                + "{:g}, {:g} and {:g}".format(*reach)
            )


def _local_box(triangles: Triangles) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    lower, upper = triangles.bounds
    return (lower + upper) / 2, (upper - lower) / 2


def _is_under_odd(triangles: Triangles, point: NDArray[np.float64]) -> bool:
    """Whether an odd number of the triangles lie straight above the point."""
    is_beyond = (triangles.points[:, 0] > point[0])[triangles.faces]
    corners = triangles.points[triangles.faces[is_beyond.any(axis=1) & ~is_beyond.all(axis=1)]] - point
    shares = np.cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])[..., 1]
    shares *= np.sign(shares.sum(axis=1, keepdims=True))
    return bool(((shares > 0).all(axis=1) & ((shares * corners[..., 1]).sum(axis=1) > 0)).sum() % 2)
