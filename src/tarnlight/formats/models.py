"""Models from files."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats import finishes
from tarnlight.formats.assets import Asset
from tarnlight.formats.companions import Companions
from tarnlight.formats.finishes import Finish, Map
from tarnlight.formats.gltf.scenes import read_gltf
from tarnlight.formats.images import from_srgb
from tarnlight.formats.obj import read_obj
from tarnlight.formats.reading import reading, text_of
from tarnlight.formats.soups import NO_AREA, NO_FACES, Listed, model_of, texture_places
from tarnlight.formats.surfaces import Indices, distinct_rows
from tarnlight.formats.tangents import with_tangents
from tarnlight.scene import types
from tarnlight.scene.checks import GLTF_SUFFIXES, MODEL_SUFFIXES
from tarnlight.scene.errors import InputError

MOST_KEPT = 4
UV_NAMES = ("texture_u", "texture_v"), ("u", "v"), ("s", "t")
STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


_kept: dict[object, tuple[object, Asset]] = {}


def read_model(path: Path, outside: bool = False, animation: bool | int | str = True, keep: bool = False) -> Asset:
    """In the file's own units. For `outside` and `animation`, see `Model`. With `keep`, the next call that asks
    the same has it at once, unless its files have changed."""
    key = str(path.absolute()), outside, repr(animation)
    stamps, asset = _kept.pop(key, (None, None))
    if asset is None or stamps != stamps_of(path, *asset.files):
        asset = _read(path, outside, animation)
    if keep:
        while len(_kept) >= MOST_KEPT:
            del _kept[next(iter(_kept))]
        _kept[key] = stamps_of(path, *asset.files), asset
    return asset


def stamps_of(*names: Path | str) -> object:
    """They change when the files do."""
    found = (os.stat(name) for name in names if os.path.exists(name))
    return [(it.st_mtime_ns, it.st_ctime_ns, it.st_size) for it in found]


def _read(path: Path, outside: bool, animation: bool | int | str) -> Asset:
    companions, suffix = Companions(path, outside), path.suffix.lower()
    with reading(path, MODEL_SUFFIXES) as data:
        if suffix in GLTF_SUFFIXES:
            asset = read_gltf(data, companions, animation, path.name)
        elif not isinstance(animation, bool):
            raise InputError("has no animations; remove animation")
        else:
            asset = {".obj": read_obj, ".ply": _read_ply, ".stl": _read_stl}[suffix](data, companions)
        asset.meshes = [with_tangents(mesh, asset.finishes) for mesh in asset.meshes]
        if not np.ptp(asset.bounds, axis=0).any():
            raise InputError(NO_AREA)
        if len(asset.finishes) > finishes.MOST_FINISHES:
            raise InputError(
                f"has {len(asset.finishes):,} materials; merge them into {finishes.MOST_FINISHES:,} or fewer"
            )
    asset.files, asset.name = companions.files, str(path)
    return asset


def _read_stl(data: bytes, companions: Companions) -> Asset:
    """Its normals are those of its faces, and so say nothing."""
    count = int.from_bytes(data[80:84], "little")  # text there would count over 150 million
    if len(data) >= 84 + STL_FACE.itemsize * count:
        corners = np.frombuffer(data, STL_FACE, count, 84)["corners"].reshape(-1, 3)
    elif b"\0" in data[80:4096]:
        raise InputError("is damaged, or ends before its last face; copy or export it again")
    else:
        words = re.findall(rb"vertex\s+(\S+)\s+(\S+)\s+(\S+)", data, re.IGNORECASE)
        corners = np.array(words, float).reshape(-1, 3)
        if len(corners) % 3 or (len(corners) and not re.search(rb"(?i)endsolid|endfacet\s*$", data[-4096:])):
            raise InputError("ends before its last face; copy or export it again")
    first, vertices = distinct_rows(corners.view(np.int32))
    return model_of(np.full(len(corners) // 3, 3, np.int8), [], Listed(corners[first], vertices))


def _read_ply(data: bytes, companions: Companions) -> Asset:
    from trimesh.exchange.ply import load_ply

    try:
        elements = load_ply(io.BytesIO(data), skip_materials=True, fix_texture=False)["metadata"]["_ply_raw"]
    except ValueError as error:
        raise InputError("is damaged, or is binary with faces of several lengths; export it as triangles") from error
    if not all(elements.get(name, {}).get("length") for name in ("vertex", "face")):
        raise InputError(NO_FACES)
    vertex, face = elements["vertex"], elements["face"]
    indices, lengths = _lists(face["data"][next(name for name in face["properties"] if name.startswith("vertex_ind"))])
    if len(lengths) < face["length"]:  # trimesh reads text as far as it goes
        raise InputError("ends before its last face; copy or export it again")

    def columns(element: dict[str, Any], names: tuple[str, ...]) -> Listed | None:
        if not set(names) <= element["properties"].keys():
            return None
        owners = indices if element is vertex else np.repeat(np.arange(len(lengths)), lengths)
        return Listed(np.column_stack([element["data"][name] for name in names]), owners)

    points, maps = columns(vertex, ("x", "y", "z")), {}
    assert points
    uvs = next(filter(None, (columns(vertex, names) for names in UV_NAMES)), None)
    if "texcoord" in face["properties"]:
        places = _lists(face["data"]["texcoord"])[0].astype(np.float32).reshape(-1, 2)
        first, which = distinct_rows(places.view(np.int32))
        uvs = Listed(places[first], which) if len(places) == len(indices) else uvs
    colors = columns(vertex, ("red", "green", "blue")) or columns(face, ("red", "green", "blue"))
    if uvs and (named := re.search(rb"(?i)comment TextureFile +([^\r\n]*)", data[: data.find(b"end_header")])):
        # Beside a texture, colours are a coarse copy of it.
        maps[finishes.COLOR], colors = Map(companions.picture(text_of(named[1]).strip())), None
    if colors:
        shades = colors.values / (np.iinfo(colors.values.dtype).max if colors.values.dtype.kind == "u" else 1)
        shades = from_srgb(np.clip(shades / (255 if shades.max() > 1.5 else 1), 0, 1).astype(np.float32))
        colors = Listed(np.column_stack([shades, np.ones(len(shades), np.float32)]), colors.indices)
    own = [Finish(types.Material(color=(1.0, 1.0, 1.0)), maps)] if maps or colors else []
    uvs = Listed(texture_places(uvs.values), uvs.indices) if uvs and maps else None
    return model_of(lengths, own, points, normals=columns(vertex, ("nx", "ny", "nz")), uvs=uvs, colors=colors)


def _lists(column: Any) -> tuple[NDArray[Any], Indices]:
    """A property of lists, end to end, and their lengths."""
    rows = column["f1"] if getattr(column, "dtype", np.dtype(object)).names else np.asarray(column)
    if rows.dtype == object:
        return np.concatenate(rows), np.array([len(row) for row in rows])
    rows = np.atleast_2d(rows)
    return rows.reshape(-1), np.full(len(rows), rows.shape[1], np.int32)
