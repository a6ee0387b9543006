"""NanoVDB files of major version 32, as dense arrays. The offsets are those of NanoVDB.h and PNanoVDB.h."""

import struct
import zlib
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tarnlight.scene.errors import InputError
from tarnlight.scene.samples import check_layout

FILE_HEADER = struct.Struct("<8sIHH")  # magic, version, number of grids, codec
GRID_HEADER = struct.Struct("<QQ16xII48x6i24xI36x")  # bytes in memory and on disk, type, class, box, length of name
RAW, ZIP = 0, 1
FLOAT, DOUBLE, FP4, FP8, FP16, FPN = 1, 2, 13, 14, 15, 16
LEVEL_SET = 1
MATRIX, TRANSLATION, TREE = 384, 528, 672  # within a grid
UPPER_TABLE, LOWER_MASK, LOWER_TABLE, UPPER_MASK = 8256, 544, 1088, 4128  # within a node; the masks are of children
LEAF_FLAGS, LEAF_RANGE, LEAF_CODES = 15, 80, 96
UPPER_SIDE, LOWER_SIDE = 4096, 128  # in voxels

Integers = NDArray[np.int64]


class Layout(NamedTuple):
    """What depends on the width of a value."""

    dtype: str
    background: int
    root_size: int
    tile_value: int
    leaf_table: int


NARROW, WIDE = Layout("<f4", 28, 64, 20, 96), Layout("<f8", 32, 96, 24, 128)


class Entry(NamedTuple):
    """One of a file's grids."""

    name: bytes
    kind: int
    is_level_set: bool
    shape: tuple[int, ...]
    codec: int
    size: int
    start: int
    stored: int


def read_nanovdb(path: Path) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[np.float64]]:
    """The values [i, j, k] in the box of the active voxels, a step along each index as a column of [3, 3], and the
    centre. They are those of the grid called density, or else of the first that holds real numbers."""
    with path.open("rb") as file:
        entries = [it for it in _entries(file) if it.kind in (FLOAT, DOUBLE, FP4, FP8, FP16, FPN)]
        if not entries:
            raise InputError("has no grid of real numbers; export its density as a float grid")
        entry = min(entries, key=lambda it: it.name != b"density")
        check_layout(entry.shape, np.dtype(np.float32))  # Warp lists no box, so the tree checks its own too
        tree = Tree(_unpacked(file, entry), entry.kind)
    axes = tree.numbers(MATRIX, "<f8", 9).reshape(3, 3)
    centre = axes @ (tree.first + tree.end - 1) / 2 + tree.numbers(TRANSLATION, "<f8", 3)
    values = tree.dense()
    if entry.is_level_set:  # distances, which are negative inside
        values = np.clip(0.5 - values / np.float32(np.linalg.norm(axes, axis=0).min()), 0, 1)
    return values, axes, centre


def _entries(file: BinaryIO) -> Iterator[Entry]:
    """A file is a row of segments, each of which lists its grids and then holds them."""
    while (header := file.read(FILE_HEADER.size)) or not file.tell():
        magic, version, count, codec = FILE_HEADER.unpack(header)
        if magic not in (b"NanoVDB0", b"NanoVDB2") or version >> 21 != 32:
            raise InputError("is not a NanoVDB file of version 32; write one with nanovdb_convert")
        listed: list[tuple[Any, ...]] = []
        for _ in range(count):
            *fields, name_length = GRID_HEADER.unpack(file.read(GRID_HEADER.size))
            listed.append((file.read(name_length).rstrip(b"\0"), *fields))
        for name, size, stored, kind, family, *box in listed:
            shape = tuple(last - first + 1 for first, last in zip(box[:3], box[3:], strict=True))
            if codec == ZIP:  # its length comes first, and Warp's list does not count those bytes as NanoVDB's does
                (stored,) = struct.unpack("<Q", file.read(8))
            yield Entry(name, kind, family == LEVEL_SET, shape, codec, size, file.tell(), stored)
            file.seek(stored, 1)


def _unpacked(file: BinaryIO, entry: Entry) -> bytes:
    if entry.codec not in (RAW, ZIP):
        raise InputError("is compressed with Blosc; write it with ZIP or with no compression")
    if entry.start + entry.stored > file.seek(0, 2):
        raise InputError("is cut off; export it again")
    file.seek(entry.start)
    data = file.read(entry.stored)
    return zlib.decompressobj().decompress(data, entry.size) if entry.codec == ZIP else data


class Tree:
    """A root, over upper nodes of 32 cubed entries, over lower nodes of 16 cubed, over leaves of 8 cubed voxels.

    An entry is a value that fills its cube, or the offset of a child from its parent.
    """

    def __init__(self, data: bytes, kind: int) -> None:
        self._bytes, self._kind = np.frombuffer(data, np.uint8), kind
        self._layout = WIDE if kind == DOUBLE else NARROW
        self._root = TREE + int(self.numbers(TREE + 24, "<i8")[0])
        self.first, last = self.numbers(self._root, "<i4", 6).astype(np.int64).reshape(2, 3)
        self.end = last + 1

    def numbers(self, at: int, dtype: str, count: int = 1) -> NDArray[Any]:
        return np.frombuffer(self._bytes, dtype, count, at)

    def dense(self) -> NDArray[np.float32]:
        layout, shape = self._layout, tuple((self.end - self.first).tolist())
        check_layout(shape, np.dtype(np.float32))
        values = np.full(shape, self.numbers(self._root + layout.background, layout.dtype)[0], np.float32)
        for number in range(self.numbers(self._root + 24, "<u4")[0]):
            tile = self._root + layout.root_size + 32 * number
            key, child = self.numbers(tile, "<i8", 2).tolist()
            corner = np.array([(key >> shift & 0xFFFFF) << 12 for shift in (42, 21, 0)], np.uint32).view(np.int32)
            if child:
                self._fill_upper(values, self._root + child, corner.astype(np.int64))
            else:
                self._paste(values, corner, UPPER_SIDE, self.numbers(tile + layout.tile_value, layout.dtype)[0])
        return values

    def _fill_upper(self, values: NDArray[np.float32], node: int, corner: Integers) -> None:
        is_child, children, tiles = self._table(node + UPPER_MASK, node + UPPER_TABLE, 32**3)
        firsts = np.maximum((self.first - corner) // LOWER_SIDE, 0)
        ends = np.minimum((self.end - 1 - corner) // LOWER_SIDE + 1, 32)
        for i, j, k in product(*map(range, firsts, ends)):
            n = (i * 32 + j) * 32 + k
            cube = self._lower(node + int(children[n])) if is_child[n] else tiles[n]
            self._paste(values, corner + LOWER_SIDE * np.array([i, j, k]), LOWER_SIDE, cube)

    def _lower(self, node: int) -> NDArray[np.float32]:
        is_child, children, tiles = self._table(node + LOWER_MASK, node + LOWER_TABLE, 16**3)
        cubes = np.empty((16**3, 8**3), np.float32)
        cubes[~is_child], cubes[is_child] = tiles[~is_child, None], self._leaves(node + children[is_child])
        return cubes.reshape(16, 16, 16, 8, 8, 8).transpose(0, 3, 1, 4, 2, 5).reshape((LOWER_SIDE,) * 3)

    def _table(self, mask: int, table: int, count: int) -> tuple[NDArray[np.bool_], Integers, NDArray[Any]]:
        is_child = np.unpackbits(self.numbers(mask, "u1", count // 8), bitorder="little").astype(bool)
        children = self.numbers(table, "<i8", count)
        return is_child, children, children.view(self._layout.dtype).reshape(count, -1)[:, 0]

    def _leaves(self, leaves: Integers) -> NDArray[Any]:
        """[leaf, 512]. A quantised leaf holds its least value, a step, and a code of 1 to 16 bits for each voxel."""
        if self._kind in (FLOAT, DOUBLE):
            dtype = np.dtype(self._layout.dtype)
            return self._rows(leaves + self._layout.leaf_table, 512 * dtype.itemsize).view(dtype)
        widths = 1 << (self._bytes[leaves + LEAF_FLAGS] >> 5)
        if self._kind != FPN:
            widths[:] = 4 << (self._kind - FP4)
        codes = np.empty((len(leaves), 512), np.float32)
        for width in np.unique(widths).tolist():
            words = self._rows(leaves[widths == width] + LEAF_CODES, 64 * width).view("<u2")
            shifts = np.arange(0, 16, width, dtype=np.uint16)
            codes[widths == width] = (words[..., None] >> shifts & (1 << width) - 1).reshape(-1, 512)
        least, step = self._rows(leaves + LEAF_RANGE, 8).view("<f4").T
        return codes * step[:, None] + least[:, None]

    def _rows(self, starts: Integers, length: int) -> NDArray[np.uint8]:
        return sliding_window_view(self._bytes, length)[starts]

    def _paste(self, values: NDArray[np.float32], corner: NDArray[Any], side: int, cube: NDArray[Any]) -> None:
        first, end = np.maximum(corner, self.first), np.minimum(corner.astype(np.int64) + side, self.end)
        if (first < end).all():
            part = np.broadcast_to(cube, (side,) * 3)[tuple(map(slice, first - corner, end - corner))]
            values[tuple(map(slice, first - self.first, end - self.first))] = part
