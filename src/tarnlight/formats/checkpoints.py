"""Saved states: a ZIP of one JSON header, NumPy arrays and the scene's files. Nothing in one is ever run."""

import hashlib
import json
import math
import os
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.cache import cache_path, store
from tarnlight.formats.output import replacing
from tarnlight.scene.checks import files_of
from tarnlight.scene.documents import from_document
from tarnlight.scene.edits import spelled_out
from tarnlight.scene.errors import InputError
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


def write_checkpoint(path: Path, saved: Checkpoint) -> None:
    """Equal states give equal bytes."""
    names = {table.path: "" for _, table in files_of(saved.scene)}
    names = {source: _member(source, saved.files[source]) for source in names}
    header = {"kind": KIND, "version": VERSION, "time": saved.time, "seed": saved.seed}
    with replacing(path) as draft, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            text = json.dumps(header | {"files": names, "scene": spelled_out(saved.scene)}, indent=1)
            archive.writestr(zipfile.ZipInfo(HEADER), text)
            for member, source in {member: source for source, member in names.items()}.items():
                archive.writestr(zipfile.ZipInfo(member), saved.files[source])
            for name, array in saved.arrays.items():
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
            sources = [(table, packed[table.path]) for _, table in files_of(scene)]
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders meet damage with whatever their arithmetic raises
        raise InputError(UNREADABLE) from error
    places = {source: _unpacked(source, data) for source, data in packed.items()}
    for table, _ in sources:
        table.path = places[table.path]
    files = {table.path: data for table, data in sources}
    return Checkpoint(time, seed, from_document(spelled_out(scene)), arrays, files)


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # reaching the end is also what tests the checksum
            raise InputError(UNREADABLE)
    return array


def _member(source: str, data: bytes) -> str:
    return f"files/{hashlib.sha256(data).hexdigest()}{Path(source).suffix.lower()}"


def _unpacked(source: str, data: bytes) -> str:
    """The path of a file that holds `data`."""
    spare = cache_path(_member(source, data))
    for path in Path(source), spare:
        with suppress(OSError):
            if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
                return str(path)
    store(spare, data)
    return str(spare)
