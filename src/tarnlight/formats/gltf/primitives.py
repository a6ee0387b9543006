"""glTF's primitives, as meshes."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.gltf.document import Document, Entry, extension
from tarnlight.formats.meshes import Flesh, Mesh, check_finite, unit
from tarnlight.scene.errors import InputError

TRIANGLES, STRIP, FAN = 4, 5, 6


def read_primitive(document: Document, primitive: Entry, part: int, place: str) -> Mesh | None:
    """None for points and lines. Its flesh counts joints within its skin, and morphs within itself."""
    attributes, mode = primitive["attributes"], primitive.get("mode", TRIANGLES)
    if mode not in (TRIANGLES, STRIP, FAN) or "POSITION" not in attributes:
        return None
    decoded = _decompressed(document, extension(primitive, "KHR_draco_mesh_compression"))
    points = document.array(attributes["POSITION"], decoded.get("POSITION"))
    count = len(points)

    def read(name: str, among: Entry = attributes) -> NDArray[Any] | None:
        if name not in among:
            return None
        values = document.array(among[name], decoded.get(name) if among is attributes else None)
        if len(values) != count:
            raise InputError(f"is damaged: {place} has {len(values):,} of {name} for {count:,} points; export it again")
        values = values[used].astype(np.float32)
        return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)

    if decoded:
        faces = decoded["indices"].reshape(-1, 3)
    else:
        indices = document.array(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(points))
        faces = _faces(indices, mode)
    if not len(faces):
        return None
    if points.shape[1] != 3 or not 0 <= faces.min() <= faces.max() < len(points):
        raise InputError(
            f"is damaged: {place} has the index {faces.max():,}, and {len(points):,} points; export it again"
        )
    # Primitives may share one long list of vertices.
    is_used = np.zeros(count, bool)
    is_used[faces] = True
    used = slice(None) if is_used.all() else np.flatnonzero(is_used)
    faces = faces if is_used.all() else (np.cumsum(is_used, dtype=np.int32) - 1)[faces]
    points = np.ascontiguousarray(points[used], np.float32)
    check_finite(points)
    normals, colors, uvs = read("NORMAL"), read("COLOR_0"), _numbered(read, "TEXCOORD")
    tangents = None if normals is None else read("TANGENT")
    if colors is not None:
        colors = np.pad(colors, ((0, 0), (0, 4 - colors.shape[1])), constant_values=1).clip(0, 1)
    return Mesh(
        points,
        np.zeros_like(points) if normals is None else unit(normals.reshape(points.shape)),
        np.ascontiguousarray(faces, np.int32),
        np.full(len(points), part, np.int32),
        np.stack(uvs, axis=1).reshape(len(points), len(uvs), 2) if uvs else None,
        None if tangents is None else tangents.reshape(len(points), 4),
        colors,
        _flesh(read, primitive.get("targets", ()), len(points), normals is not None),
    )


def _numbered(read: Callable[[str], NDArray[Any] | None], name: str) -> list[Any]:
    return list(itertools.takewhile(lambda it: it is not None, (read(f"{name}_{n}") for n in itertools.count())))


def _faces(indices: NDArray[Any], mode: int) -> NDArray[Any]:
    if mode == TRIANGLES:
        return indices[: len(indices) // 3 * 3].reshape(-1, 3)
    n = np.arange(max(len(indices) - 2, 0))
    return indices[np.column_stack([n, n + 1 + n % 2, n + 2 - n % 2] if mode == STRIP else [n + 1, n + 2, 0 * n])]


def _flesh(read: Callable[..., Any], targets: list[Entry], count: int, has_normals: bool) -> Flesh | None:
    joints, weights = (np.hstack([np.zeros((count, 0)), *_numbered(read, name)]) for name in ("JOINTS", "WEIGHTS"))
    if not (joints.size or targets):
        return None
    morphs = np.zeros((len(targets), count, 2, 3), np.float32)
    for (number, target), (column, name) in itertools.product(enumerate(targets), enumerate(["POSITION", "NORMAL"])):
        if name in target and (has_normals or not column):
            morphs[number, :, column] = read(name, target)
    weights = weights.reshape(joints.shape).clip(0, None)
    weights[:, :1] += weights.sum(axis=1, keepdims=True) == 0
    weights /= weights.sum(axis=1, keepdims=True)
    return Flesh(np.where(weights > 0, joints, 0).astype(np.int32), weights.astype(np.float32), morphs, 0)


def _decompressed(document: Document, draco: Entry) -> dict[str, NDArray[Any]]:
    if not draco:
        return {}
    import DracoPy

    mesh = DracoPy.decode(bytes(document.view(draco["bufferView"])))
    arrays = {name: mesh.get_attribute_by_unique_id(number)["data"] for name, number in draco["attributes"].items()}
    return arrays | {"indices": np.asarray(mesh.faces)}
