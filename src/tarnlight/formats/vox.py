"""MagicaVoxel's .vox files, whose z is up and becomes our y, and NumPy's arrays of voxels."""

import io
import itertools
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.output import replacing
from tarnlight.formats.reading import reading
from tarnlight.formats.vox_palettes import DEFAULT_COLORS, colors_of, keys_of, material_of, old_keys
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

MAGIC, VERSION = b"VOX ", 150
SIDE = 256  # of a model, at most
MOST_VOXELS, MOST_VISITS = 1 << 27, 1 << 18  # with every copy of a model counted; and of the scene graph's nodes
CUT_OFF = "is cut off, or states more than it holds; copy or export it again"
Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
Keys = dict[str, str]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Dots:
    """Voxels one by one: `places` [n, 3] within `shape`, and `materials` [n]. Of two in one place the later counts."""

    shape: Sequence[int]
    places: NDArray[np.int32]
    materials: NDArray[np.uint8]
    palette: list[types.Material]  # from material 1


class _Bytes:
    def __init__(self, data: memoryview) -> None:
        self.rest = data

    def take(self, count: int) -> memoryview:
        if not 0 <= count <= len(self.rest):
            raise InputError(CUT_OFF)
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def numbers(self, count: int) -> tuple[int, ...]:
        data = self.take(4 * count)
        return struct.unpack(f"<{count}i", data)

    def number(self) -> int:
        return self.numbers(1)[0]

    def text(self) -> str:
        return bytes(self.take(self.number())).decode(errors="replace")

    def keys(self) -> Keys:
        return {self.text(): self.text() for _ in range(self.number())}


@dataclass
class _Node:
    """Of the scene graph: a transform has one child, a group any number, and a shape a model."""

    keys: Keys
    children: Sequence[int] = ()
    layer: int = -1
    model: int = -1


class _File:
    def __init__(self, data: bytes) -> None:
        self.sizes: list[tuple[int, ...]] = []
        self.models: list[NDArray[np.uint8]] = []
        self.nodes: dict[int, _Node] = {}
        self.layers: dict[int, Keys] = {}
        self.materials: dict[int, Keys] = {}
        self.colors = DEFAULT_COLORS
        whole = _Bytes(memoryview(data))
        if whole.take(8)[:4] != MAGIC or bytes(whole.take(4)) != b"MAIN":
            raise InputError("is not a MagicaVoxel file; export it as .vox from there")
        own, children = whole.numbers(2)
        whole.take(own)
        chunks = _Bytes(whole.take(children))
        while chunks.rest:
            name, (own, children) = bytes(chunks.take(4)), chunks.numbers(2)
            self._read(name, _Bytes(chunks.take(own)))
            chunks.take(children)

    def _read(self, name: bytes, chunk: _Bytes) -> None:
        if name == b"SIZE":
            self.sizes.append(chunk.numbers(3))
        elif name == b"XYZI":
            self.models.append(np.frombuffer(chunk.take(4 * chunk.number()), np.uint8).reshape(-1, 4))
        elif name == b"RGBA":
            self.colors = np.frombuffer(chunk.take(4 * 255), np.uint8).reshape(-1, 4)[:, :3]
        elif name == b"MATT":
            number, kind = chunk.numbers(2)
            self.materials[number] = old_keys(kind, *struct.unpack("<f", chunk.take(4)))
        elif name in (b"MATL", b"LAYR", b"nTRN", b"nGRP", b"nSHP"):
            number, keys = chunk.number(), chunk.keys()
            if name == b"nTRN":
                child, _, layer, frames = chunk.numbers(4)
                self.nodes[number] = _Node(keys | (chunk.keys() if frames else {}), [child], layer)
            elif name == b"nGRP":
                self.nodes[number] = _Node(keys, chunk.numbers(chunk.number()))
            elif name == b"nSHP":
                self.nodes[number] = _Node(keys, model=chunk.numbers(2)[1])
            else:
                (self.materials if name == b"MATL" else self.layers)[number] = keys

    def shown(self) -> Iterator[tuple[int, Integers, Integers]]:
        """Each model with its rotation and the place of its centre. Of an animation, this is the first frame."""
        nodes = self.nodes or {0: _Node({}, model=0)}
        waiting = [(0, np.eye(3, dtype=int), np.zeros(3, int), 0)]
        for visits in itertools.count():
            if not waiting:
                return
            number, rotation, place, depth = waiting.pop()
            node = nodes[number]
            if depth > len(nodes) or visits + len(waiting) + len(node.children) > MOST_VISITS:
                raise InputError(f"has a scene graph that loops, or has over {MOST_VISITS:,} nodes; merge its models")
            if "1" in (node.keys.get("_hidden"), self.layers.get(node.layer, {}).get("_hidden")):
                continue
            place = place + rotation @ np.array(node.keys.get("_t", "0 0 0").split(), int)
            rotation = rotation @ _rotation(int(node.keys.get("_r", 4)))
            waiting += [(child, rotation, place, depth + 1) for child in reversed(node.children)]
            if node.model >= 0:
                yield node.model, rotation, place


def _rotation(bits: int) -> Integers:
    first, second = bits & 3, bits >> 2 & 3
    if first == second:
        raise ValueError(bits)
    return np.eye(3, dtype=int)[[first, second, 3 - first - second]] * [[1 - 2 * (bits >> n & 1)] for n in (4, 5, 6)]


def read_vox(path: Path) -> Dots:
    """The visible models, within the box around their voxels."""
    with reading(path, (".vox",)) as data:
        file = _File(data)
        shown = [each for each in file.shown() if len(file.models[each[0]])]
        if not shown:
            raise InputError("shows no voxels; unhide a layer, or name another file")
        if sum(len(file.models[model]) for model, *_ in shown) > MOST_VOXELS:
            raise InputError(f"places more than {MOST_VOXELS:,} voxels; split it into several files")
        parts = []
        for model, rotation, place in shown:
            # Twice a voxel's centre is whole, and so survives the rotation exactly.
            doubled = 2 * (file.models[model][:, :3] - np.floor_divide(file.sizes[model], 2)) + 1
            parts.append((doubled @ (Y_UP @ rotation).T + 2 * Y_UP @ place) // 2)
        places = np.concatenate(parts)
        places -= places.min(axis=0)
        materials = np.concatenate([file.models[model][:, 3] for model, *_ in shown])
        palette = [material_of(file.colors[n], file.materials.get(n + 1, {})) for n in range(materials.max())]
        return Dots((places.max(axis=0) + 1).tolist(), places.astype(np.int32), materials, palette)


def read_array(path: Path) -> NDArray[np.uint8]:
    with reading(path, (".npy",)) as data:
        return as_voxels(np.lib.format.read_array(io.BytesIO(data), allow_pickle=False))


def as_voxels(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.ndim != 3 or not values.size:
        raise InputError(f"has the shape {values.shape}; give an array indexed [x, y, z]")
    kind = values.dtype.kind
    if kind not in "biuf" or not 0 <= values.min() <= values.max() <= 255 or (kind == "f" and (values % 1).any()):
        raise InputError("holds what are not materials; give whole numbers from 0, which is empty, to 255")
    return np.ascontiguousarray(values, np.uint8)


def write_vox(
    path: Path, blocks: Iterable[tuple[Sequence[int], NDArray[np.uint8]]], palette: Sequence[types.Material]
) -> None:
    """`blocks` are corners and arrays of up to SIDE voxels a side, and `palette` has all 255 materials."""
    models: list[bytes] = []
    graph, total = [], 0
    for corner, values in blocks:
        turned = values.transpose(0, 2, 1)[:, ::-1]
        if not len(places := np.argwhere(turned)):
            continue
        if (total := total + len(places)) > MOST_VOXELS:
            raise InputError(
                f"{path}: a .vox file holds at most {MOST_VOXELS:,} voxels; save the world's state instead"
            )
        dots, model = np.column_stack([places, turned[turned != 0]]).astype(np.uint8), len(models)
        models.append(_chunk(b"SIZE", *turned.shape) + _chunk(b"XYZI", len(dots), dots.tobytes()))
        centre = np.add((corner[0], -corner[2] - values.shape[2], corner[1]), np.floor_divide(turned.shape, 2))
        graph.append(_chunk(b"nTRN", 2 + 2 * model, {}, 3 + 2 * model, -1, -1, 1, {"_t": " ".join(map(str, centre))}))
        graph.append(_chunk(b"nSHP", 3 + 2 * model, {}, 1, model, {}))
    if not models:
        raise InputError(f"{path}: there are no voxels to write; build some first")
    root = _chunk(b"nTRN", 0, {}, 1, -1, -1, 1, {}) + _chunk(b"nGRP", 1, {}, len(models), *range(2, 2 + len(graph), 2))
    looks = [_chunk(b"MATL", n, keys) for n, entry in enumerate(palette, 1) if (keys := keys_of(entry))]
    body = b"".join(itertools.chain(models, [root], graph, [_chunk(b"RGBA", colors_of(palette).tobytes())], looks))
    with replacing(path) as draft:
        draft.write_bytes(MAGIC + _packed(VERSION) + b"MAIN" + _packed(0) + _packed(len(body)) + body)


def _chunk(name: bytes, *fields: int | bytes | Keys) -> bytes:
    content = b"".join(map(_packed, fields))
    return name + _packed(len(content)) + _packed(0) + content


def _packed(field: int | bytes | Keys) -> bytes:
    if isinstance(field, dict):
        texts = (text.encode() for pair in field.items() for text in pair)
        return _packed(len(field)) + b"".join(_packed(len(text)) + text for text in texts)
    return field if isinstance(field, bytes) else struct.pack("<i", field)
