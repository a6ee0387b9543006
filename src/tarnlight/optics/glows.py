"""The glowing triangles of a shape or a model, in its own frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats import finishes
from tarnlight.formats.assets import Asset, product
from tarnlight.formats.finishes import SOLID, Finish, Map
from tarnlight.formats.images import from_srgb
from tarnlight.formats.meshes import Floats, Mesh, unit
from tarnlight.optics.light_tree import make_tree, tree_order
from tarnlight.optics.spectrum import LUMINANCE

MOST_FACETS = 1 << 20  # of one part; more are left to chance
FAINTEST = 0.02  # of a picture's mean: the least that a triangle is taken to show of it
PROBES = np.random.default_rng(0).dirichlet((1, 1, 1), 24)  # where that is measured

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Facets:
    """`radiances` [n, 3] multiply the object's own, and `strengths` are their luminances with their pictures'."""

    corners: Floats  # [n, 3, 3]
    radiances: Floats
    strengths: Floats
    parts: Array
    uvs: Array  # [n, 3, 2], in the set that the part's picture has

    @cached_property
    def normals(self) -> Floats:
        """As long as their areas."""
        return np.cross(self.corners[:, 1] - self.corners[:, 0], self.corners[:, 2] - self.corners[:, 0]) / 2

    @cached_property
    def powers(self) -> Floats:
        return np.linalg.norm(self.normals, axis=1) * self.strengths

    @cached_property
    def tree(self) -> Array:
        centres = self.corners.mean(axis=1)
        radii = np.linalg.norm(self.corners - centres[:, None], axis=2).mean(axis=1)
        return make_tree(centres, radii, unit(self.normals), self.powers)


def plain_facets(corners: Floats) -> Facets:
    count = len(corners)
    return Facets(corners, np.ones((count, 3)), np.ones(count), np.zeros(count, int), np.zeros((count, 3, 2)))


def model_facets(asset: Asset, worn: Sequence[Finish], has_parts: bool) -> tuple[Facets | None, frozenset[int]]:
    """About the middle of its sweep, in the order of a tree; and the parts that glow but are left out of them, since
    they move, have holes or are too many. Without `has_parts`, all of it wears the first finish."""
    moves = np.array([bool(mesh.flesh) for mesh in asset.meshes])[asset.pieces.meshes] | (asset.pieces.nodes >= 0)
    matrices, found, unsampled = asset.matrices(asset.first), [], set()
    for part, finish in enumerate(worn):
        if not any(finish.material.emission):
            continue
        faces = [
            mesh.faces[mesh.parts[mesh.faces[:, 0]] == part] if has_parts and mesh.parts is not None else mesh.faces
            for mesh in asset.meshes
        ]
        counts = np.array([len(own) for own in faces])[asset.pieces.meshes]
        if finish.cutoff != SOLID or counts[moves].any() or len(asset.spots) * counts.sum() > MOST_FACETS:
            unsampled.add(part)
            continue
        for number in np.unique(asset.pieces.meshes[counts > 0]):
            frames = product(asset.spots[:, None], matrices[asset.pieces.meshes == number]).reshape(-1, 3, 4)
            found.append(_of_part(asset.meshes[number], faces[number], frames, finish, part))
    if not found:
        return None, frozenset(unsampled)
    whole = Facets(*map(np.concatenate, zip(*found, strict=True)))
    lit = np.flatnonzero(whole.powers > 0)
    order = lit[tree_order(whole.corners[lit].mean(axis=1))]
    rest = (array[order] for array in (whole.radiances, whole.strengths, whole.parts, whole.uvs))
    return Facets(whole.corners[order] - asset.sweep.mean(axis=0), *rest) if len(lit) else None, frozenset(unsampled)


def _of_part(mesh: Mesh, faces: Array, frames: Floats, finish: Finish, part: int) -> tuple[Array, ...]:
    use, uvs, shown = finish.maps.get(finishes.EMISSION), np.zeros((len(faces), 3, 2)), np.ones((len(faces), 3))
    if use:
        if mesh.uvs is not None:
            uvs = mesh.uvs[faces, min(use.uv_set, mesh.uvs.shape[1] - 1)]
        shown = _shown(use, uvs)
    corners = mesh.points[faces] @ frames[:, None, :, :3].mT + frames[:, None, None, :, 3]
    uvs, is_mirrored = np.tile(uvs, (len(frames), 1, 1, 1)), np.linalg.det(frames[..., :3]) < 0
    corners[is_mirrored], uvs[is_mirrored] = corners[is_mirrored, :, ::-1], uvs[is_mirrored, :, ::-1]
    if finish.glows_behind:
        corners, uvs = (np.concatenate([array, array[:, :, ::-1]]) for array in (corners, uvs))
    count, strengths = corners.size // 9, np.tile(shown * finish.material.emission @ LUMINANCE, len(corners))
    radiances = np.tile(finish.material.emission, (count, 1))
    return corners.reshape(-1, 3, 3), radiances, strengths, np.full(count, part), uvs.reshape(-1, 3, 2)


def _shown(use: Map, uvs: Array) -> Floats:
    """Roughly the mean colour of the picture on each triangle."""
    pixels, matrix, linear = use.picture.pixels, np.reshape(use.transform, (2, 3)), from_srgb(np.arange(256) / 255)
    total, size = np.zeros((len(uvs), 3)), np.array(pixels.shape[1::-1])
    for probe in PROBES:
        places = probe @ uvs @ matrix[:, :2].T + matrix[:, 2]
        folds = places % 1, places.clip(0, 1), 1 - abs(places % 2 - 1)
        x, y = (np.minimum(folds[wrap][:, n] * size[n], size[n] - 1).astype(int) for n, wrap in enumerate(use.wraps))
        total += linear[pixels[y, x, :3]]
    counts = np.array([np.bincount(pixels[..., channel].ravel(), minlength=256) for channel in range(3)])
    return np.asarray(total / len(PROBES) + FAINTEST * (counts @ linear) / size.prod())
