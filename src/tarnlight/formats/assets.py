"""A whole model: meshes, the places where they stand, their finishes and their motion."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.finishes import Finish
from tarnlight.formats.meshes import Floats, Mesh, Singles, Triangles, deformed, face_areas, joined, moved, picked, unit
from tarnlight.formats.rigs import Indices, Rig, Stance
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

MOST_SOLID = 1 << 25  # triangles that water and bodies can meet
MOST_STANCES = 256  # that bound a clip
SPECK = 0.1  # of its largest size


class Pieces(NamedTuple):
    """Each is a mesh that stands in the frame of a node, or with -1 in the model's own."""

    meshes: Indices
    nodes: Indices
    matrices: Floats  # [p, 3, 4]


@dataclass(frozen=True)
class Lamp:
    light: types.Light  # at the origin of its node, and shining along -z
    node: int


@dataclass(frozen=True)
class Viewpoint:
    """A camera at the origin of its node, looking along -z. One with no perspective has a `height` and no `fov`."""

    name: str | None
    node: int
    fov: float
    height: float


AT_REST = Stance(np.eye(4)[None], np.zeros((0, 3, 4)), np.zeros(0))


class Asset(Triangles):
    """As `Triangles` it is all its pieces in their first stance, which only physics needs."""

    is_pliant = is_film = False  # see `Pliant`

    def __init__(
        self,
        meshes: Sequence[Mesh],
        finishes: Sequence[Finish] = (),
        pieces: Pieces | None = None,
        rig: Rig | None = None,
    ) -> None:
        count = len(meshes)
        self.meshes, self.finishes, self.rig = meshes, finishes, rig
        self.pieces = pieces or Pieces(np.arange(count), np.full(count, -1), np.tile(np.eye(3, 4), (count, 1, 1)))
        self.spots: Floats = np.eye(3, 4)[None]
        """[k, 3, 4]: all the pieces stand once in each."""
        self.origin = np.zeros(3)
        """Where its own lies in the file, if that is too far off for single precision."""
        self.lamps: list[Lamp] = []
        self.viewpoints: list[Viewpoint] = []
        self.files: Mapping[str, bytes] = {}
        """Its companions, by path."""
        self.name = ""
        self.single: Asset | None = None
        """What it is copies of, if it is scattered."""

    def moment(self, time: float) -> float:
        """Differs whenever its stance may."""
        return time

    def scattered(self, spots: Floats) -> "Asset":
        """Copies have no lamps."""
        other = Asset(self.meshes, self.finishes, self.pieces, self.rig)
        other.spots, other.files, other.name, other.single = spots, self.files, self.name, self
        other.bounds, other.sweep = (span(boxes_under(spots, box)) for box in (self.bounds, self.sweep))
        return other

    @property
    def is_animated(self) -> bool:
        return bool(self.rig and self.rig.clip)

    def stance(self, time: float) -> Stance:
        return self.rig.stance(time) if self.rig else AT_REST

    def matrices(self, stance: Stance) -> Floats:
        """[p, 3, 4]: of the pieces."""
        if not self.is_animated:
            return self.pieces.matrices
        return product(stance.nodes[self.pieces.nodes, :3], self.pieces.matrices)

    @cached_property
    def triangle_count(self) -> int:
        return len(self.spots) * int(np.array([len(mesh.faces) for mesh in self.meshes])[self.pieces.meshes].sum())

    @cached_property
    def first_meshes(self) -> list[Mesh]:
        """In the first stance."""
        return [deformed(mesh, *self.first[1:]) for mesh in self.meshes]

    @cached_property
    def bounds(self) -> Floats:
        """Of the first stance."""
        boxes = np.array([mesh.bounds for mesh in self.first_meshes])
        return span(boxes_under(self.matrices(self.first), boxes[self.pieces.meshes]))

    @cached_property
    def sweep(self) -> Floats:
        """Bounds that hold throughout its clip."""
        if not self.is_animated:
            return self.bounds
        spans = self._spans[1]
        margin = 0.5 * np.abs(np.diff(spans, axis=0)).max(initial=0) + 0.02 * np.ptp(span(spans), axis=0).max()
        return span(spans) + np.array([[-margin], [margin]])

    @cached_property
    def _spans(self) -> tuple[Floats, Floats]:
        """Times throughout its clip, and its bounds at each."""
        assert self.rig and self.rig.clip
        clip = self.rig.clip
        keys = np.unique(clip.times)
        times = np.union1d(keys[:: len(keys) // MOST_STANCES + 1], np.linspace(0, clip.length, MOST_STANCES))
        stances = [self.stance(time) for time in times]
        reaches = [_reach(mesh, stances) for mesh in self.meshes]
        boxes = np.array(
            [
                boxes_under(self.matrices(stance), np.array([reach[n] for reach in reaches])[self.pieces.meshes])
                for n, stance in enumerate(stances)
            ]
        )
        return times, np.array([span(each) for each in boxes])

    @property
    def points(self) -> Singles:
        return self._solid.points

    @property
    def normals(self) -> Singles:
        return self._solid.normals

    @property
    def faces(self) -> NDArray[np.int32]:
        return self._solid.faces

    @cached_property
    def first(self) -> Stance:
        """That of time 0; or, if it grows from next to nothing, that in which it is largest."""
        if not self.is_animated:
            return self.stance(0)
        sizes = np.ptp(self._spans[1], axis=1).max(axis=1)
        return self.stance(self._spans[0][sizes.argmax()] if sizes[0] < SPECK * sizes.max() else 0)

    @cached_property
    def _solid(self) -> Triangles:
        if self.triangle_count > MOST_SOLID:
            raise InputError(
                f"{self.name}: has {self.triangle_count:,} triangles, and water and bodies can meet {MOST_SOLID:,}; "
                "simplify it"
            )
        bare = [Mesh(mesh.points, mesh.normals, mesh.faces) for mesh in self.first_meshes]
        whole = joined(
            [moved(bare[n], it) for n, it in zip(self.pieces.meshes, self.matrices(self.first), strict=True)]
        )
        areas, normals = face_areas(whole.points, whole.faces), copy.copy(whole.normals)
        is_flat = (np.vecdot(normals, normals) == 0)[whole.faces]
        normals[whole.faces[is_flat]] = unit(areas)[np.nonzero(is_flat)[0]]
        return Triangles(whole.points, normals, np.ascontiguousarray(whole.faces[areas.any(axis=1)]))


def gathered(assets: Sequence[Asset]) -> Asset:
    """The meshes of several that stand still, in order, with a piece for each of their copies."""
    starts, meshes, matrices = np.cumsum([0, *(len(asset.meshes) for asset in assets)]), [], []
    for asset, start in zip(assets, starts, strict=False):
        meshes.append(np.tile(asset.pieces.meshes + start, len(asset.spots)))
        matrices.append(product(asset.spots[:, None], asset.pieces.matrices).reshape(-1, 3, 4))
    pieces = Pieces(np.concatenate(meshes), np.full(sum(map(len, meshes)), -1), np.concatenate(matrices))
    return Asset([mesh for asset in assets for mesh in asset.meshes], (), pieces)


def baked(assets: Sequence[Asset]) -> tuple[Asset, NDArray[np.intp]]:
    """Several that stand still, as one mesh that holds every copy; and [vertices, 2] each one's asset and spot."""
    meshes, holders = [], []
    for number, asset in enumerate(assets):
        for which, matrix in zip(asset.pieces.meshes, asset.pieces.matrices, strict=True):
            mesh = asset.first_meshes[which]
            spots, vertices = np.divmod(np.arange(len(asset.spots) * len(mesh.points)), len(mesh.points))
            faces = mesh.faces + len(mesh.points) * np.arange(len(asset.spots))[:, None, None]
            meshes.append(moved(picked(mesh, vertices, faces.reshape(-1, 3)), product(asset.spots, matrix)[spots]))
            holders.append(np.column_stack([np.full(len(spots), number), spots]))
    return Asset([joined(meshes)]), np.concatenate(holders)


def product(outer: Floats, inner: Floats) -> Floats:
    """Of matrices [..., 3, 4]."""
    matrices = outer[..., :3] @ inner
    matrices[..., 3] += outer[..., 3]
    return matrices


def boxes_under(matrices: Floats, boxes: Floats) -> Floats:
    """[..., 2, 3]: the bounds of boxes that have been moved."""
    middle = np.matvec(matrices[..., :3], boxes.mean(axis=-2)) + matrices[..., 3]
    half = np.matvec(np.abs(matrices[..., :3]), boxes[..., 1, :] - boxes[..., 0, :]) / 2
    return np.stack([middle - half, middle + half], axis=-2)


def span(boxes: Floats) -> Floats:
    return np.array([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])


def _reach(mesh: Mesh, stances: Sequence[Stance]) -> Floats:
    """[stances, 2, 3]. A skinned vertex lies among the places that its joints would each take it to."""
    if not (flesh := mesh.flesh):
        return np.tile(mesh.bounds, (len(stances), 1, 1))
    amounts = np.array([stance.amounts[flesh.first_morph :][: len(flesh.morphs)] for stance in stances])
    ends = np.array([amounts.min(axis=0), amounts.max(axis=0)])[..., None, None] * flesh.morphs[:, :, 0]
    lower, upper = mesh.points + ends.min(axis=0).sum(axis=0), mesh.points + ends.max(axis=0).sum(axis=0)
    if not flesh.joints.size:
        return np.tile([lower.min(axis=0), upper.max(axis=0)], (len(stances), 1, 1))
    vertices, ranks = np.nonzero(flesh.weights)
    joints, owners = np.unique(flesh.joints[vertices, ranks], return_inverse=True)
    boxes = np.tile([[np.inf], [-np.inf]], (len(joints), 1, 3))
    np.minimum.at(boxes[:, 0], owners, lower[vertices])
    np.maximum.at(boxes[:, 1], owners, upper[vertices])
    return np.array([span(boxes_under(stance.palette[joints], boxes)) for stance in stances])
