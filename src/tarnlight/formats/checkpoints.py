"""Saved states: a ZIP of one JSON header, NumPy arrays and the scene's files. Nothing in one is ever run."""

import hashlib
import itertools
import json
import math
import ntpath
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.cache import cache_path, store
from tarnlight.formats.output import replacing
from tarnlight.scene.checks import files_of, suffix_of
from tarnlight.scene.documents import from_document
from tarnlight.scene.edits import spelled_out
from tarnlight.scene.errors import InputError
from tarnlight.scene.samples import Samples
from tarnlight.scene.types import Scene

KIND, VERSION = "tarnlight state", 1
HEADER = "tarnlight.json"
UNREADABLE = "is cut off, damaged, or not a saved state; use a whole file from World.save or simulate --save"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    time: float
    seed: int
    scene: Scene
    arrays: Mapping[str, NDArray[Any]]
    files: Mapping[str, bytes]  # by their paths in the scene
    companions: Mapping[str, Sequence[str]]  # by model: the paths of the files that it names


def write_checkpoint(path: Path, saved: Checkpoint) -> None:
    """Equal states give equal bytes."""
    sources = [table.path for _, table in files_of(saved.scene)]
    companions = {source: list(own) for source in sources if (own := saved.companions.get(source))}
    names = {it: _member(it, saved.files[it]) for it in itertools.chain(sources, *companions.values())}
    header = {"kind": KIND, "version": VERSION, "time": saved.time, "seed": saved.seed, "companions": companions}
    document, arrays = spelled_out(saved.scene), dict(saved.arrays)
    for index, medium in enumerate(document["media"]):
        if isinstance(medium["density"], Samples):
            arrays[f"media/{index}"], medium["density"] = medium["density"].values, 1.0
    with replacing(path) as draft, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            text = json.dumps(header | {"files": names, "scene": document}, indent=1)
            archive.writestr(zipfile.ZipInfo(HEADER), text)
            for member, source in {member: source for source, member in names.items()}.items():
                archive.writestr(zipfile.ZipInfo(member), saved.files[source])
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member_file:
                    np.lib.format.write_array(member_file, array, allow_pickle=False)
        file.flush()
        os.fsync(file.fileno())  # before the rename, so that not even a power cut leaves a hollow file


def read_checkpoint(path: Path) -> Checkpoint:
    """A file of the scene's that has moved or changed is unpacked into the cache, and the scene points there."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); correct the path") from None
    try:
        with file, zipfile.ZipFile(file) as archive:
            header = json.loads(archive.read(HEADER))
            if header["kind"] == KIND and header["version"] > VERSION:
                raise InputError(f"is a version {header['version']} state, newer than {VERSION}; upgrade Tarnlight")
            time, seed = float(header["time"]), int(header["seed"])
            if header["kind"] != KIND or header["version"] != VERSION or not 0 <= time < math.inf or seed < 0:
                raise InputError(UNREADABLE)
            packed = {source: archive.read(member) for source, member in header["files"].items()}
            arrays = {name[:-4]: _array(archive, name) for name in archive.namelist() if name.endswith(".npy")}
            scene = msgspec.convert(header["scene"], Scene)
            for index, medium in enumerate(scene.media):
                medium.density = arrays.pop(f"media/{index}", medium.density)
            groups = {it.path: [it.path, *header.get("companions", {}).get(it.path, ())] for _, it in files_of(scene)}
            contents = {source: {name: packed[name] for name in group} for source, group in groups.items()}
            layouts = {source: _layout(group) for source, group in groups.items()}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders meet damage with whatever their arithmetic raises
        raise InputError(UNREADABLE) from error
    places = {source: _unpacked(own, layouts[source]) for source, own in contents.items()}
    for _, table in files_of(scene):
        table.path = places[table.path][0]
    files = {place: data for it in places for place, data in zip(places[it], contents[it].values(), strict=True)}
    companions = {model: others for model, *others in places.values()}
    return Checkpoint(time, seed, from_document(spelled_out(scene)), arrays, files, companions)


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reaching the end is also what tests the checksum
            raise InputError(UNREADABLE)
    return array


def _member(source: str, data: bytes) -> str:
    return f"files/{hashlib.sha256(data).hexdigest()}{suffix_of(source)}"


def _layout(paths: Sequence[str]) -> list[tuple[str, ...]]:
    """Their parts below the folder that they share. They may have been written on any system."""
    parts = [PureWindowsPath(ntpath.normpath(path)).parts for path in paths]
    shared = max(n for n in range(min(map(len, parts))) if len({own[:n] for own in parts}) == 1)
    return [tuple(re.sub(r"^\.+$|[:\\/]", "_", part) for part in own[shared:]) for own in parts]


def _holds(path: Path, data: bytes) -> bool:
    with suppress(OSError):
        return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
    return False


def _unpacked(files: Mapping[str, bytes], layout: Sequence[tuple[str, ...]]) -> list[str]:
    """The paths of files that hold the same as a file and its companions, and lie as those did."""
    if all(_holds(Path(source), data) for source, data in files.items()):
        return list(files)
    members = [_member(*entry) for entry in files.items()]
    folder = cache_path(_member("", repr((members, layout)).encode()))
    spares = [folder.joinpath(*parts) for parts in layout] if len(files) > 1 else [cache_path(members[0])]
    for spare, data in zip(spares, files.values(), strict=True):
        if not _holds(spare, data):
            store(spare, data)
    return list(map(str, spares))
