"""Wavefront OBJ files. trimesh's reader misplaces relative indices, and cuts polygons of mixed lengths into fans."""

import logging
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.assets import Asset
from tarnlight.formats.companions import Companions
from tarnlight.formats.finishes import Finish
from tarnlight.formats.images import from_srgb
from tarnlight.formats.meshes import Floats
from tarnlight.formats.mtl import read_libraries
from tarnlight.formats.parts import in_parts
from tarnlight.formats.reading import text_of
from tarnlight.formats.soups import Listed, model_of, texture_places
from tarnlight.formats.surfaces import Indices
from tarnlight.scene import types

log = logging.getLogger("tarnlight")

Bytes = NDArray[np.uint8]
SPACE, NEWLINE, SLASH = b" \n/"
TABLES = {b"v": 6, b"vt": 2, b"vn": 3}  # and how many numbers of each line count
BATCH = 1 << 20  # bytes whose reading stays in the cache
LINE_END = re.compile(rb"(?<!\\)(?<!\\\r)\n")


class _Lines:
    """Whole lines, which it sorts and reads with no Python between them."""

    def __init__(self, data: bytes) -> None:
        data = b"\n" + (data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data) + b"\n  "
        data = data.replace(b"\t", b" ")
        self._index(data.replace(b"\\\n", b" ") if b"\\" in data else data)
        if (self._heads[:-1] == SPACE).any():
            self._index(re.sub(rb"\n +", b"\n", self.data) + b"  ")

    def _index(self, data: bytes) -> None:
        self.data, self._bytes = data, np.frombuffer(data, np.uint8)
        self.starts = np.flatnonzero(self._bytes == NEWLINE) + 1
        self._heads = self._bytes[self.starts]

    def numbers(self, keyword: bytes) -> Indices:
        """Of the lines that start with it."""
        found = np.flatnonzero(self._heads == keyword[0])
        for place, letter in enumerate(keyword[1:] + b" ", 1):
            found = found[self._bytes[self.starts[found] + place] == letter]
        return found

    def text(self, keyword: bytes, numbers: Indices) -> bytes:
        """What follows the keyword in each of those lines, less comments."""
        breaks = np.flatnonzero(np.diff(numbers, prepend=-2, append=-2) != 1)
        runs = zip(self.starts[numbers[breaks[:-1]]].tolist(), self.starts[numbers[breaks[1:] - 1] + 1], strict=True)
        text = b"".join([b"\n", *(self.data[start:end] for start, end in runs)]).replace(b"\n" + keyword, b"\n")
        return re.sub(rb" #(?!\S)[^\n]*" if len(keyword) > 2 else rb"#[^\n]*", b"", text) if b"#" in text else text

    def words(self, keyword: bytes) -> list[str]:
        return [text_of(line).strip() for line in self.text(keyword, self.numbers(keyword)).split(b"\n")[1:-1]]

    def table(self, keyword: bytes, width: int) -> tuple[Floats, Indices]:
        """The first `width` numbers of each such line, padded with zeros, and how many it has."""
        text = self.text(keyword, self.numbers(keyword))
        lengths = _words_by_line(np.frombuffer(text, np.uint8))[1]
        return _rows(_floats(text) if lengths.any() else np.zeros(0), lengths, width), lengths


class _Batch:
    """Some of a file's lines, read."""

    def __init__(self, data: bytes) -> None:
        lines = _Lines(data)
        faces = lines.numbers(b"f")
        corners, self.lengths = _corners(lines.text(b"f", faces))
        self.tables = [lines.table(keyword, width) for keyword, width in TABLES.items()]
        self.columns = [column.clip(-(1 << 30), 1 << 30).astype(np.int32) for column in corners.T]
        self.names, self.libraries = lines.words(b"usemtl"), lines.words(b"mtllib")
        self.used = np.searchsorted(lines.numbers(b"usemtl"), faces).astype(np.int32)
        self._before = None
        if corners.min(initial=0) < 0:
            self._before = [np.searchsorted(lines.numbers(keyword), faces) for keyword in TABLES]

    def indices(self, table: int, first: int) -> NDArray[np.int32]:
        """From 1, with 0 for one that is left out. A negative one counts back from its line."""
        written = self.columns[table]
        if self._before is None:
            return written
        counted = first + np.repeat(self._before[table], self.lengths) + written + 1
        return np.where(written < 0, np.where(counted < 1, -1, counted), written).astype(np.int32)


def read_obj(data: bytes, companions: Companions) -> Asset:
    edges = [3 * data.startswith(b"\xef\xbb\xbf")]
    while end := LINE_END.search(data, edges[-1] + BATCH):
        edges.append(end.end())
    batches = in_parts(lambda part: _Batch(data[part]), [*edges, len(data)])

    def whole(table: int) -> tuple[Floats, NDArray[np.int32]]:
        parts = [batch.tables[table][0] for batch in batches]
        firsts = np.cumsum([0, *map(len, parts)])
        return np.concatenate(parts), np.concatenate(
            [it.indices(table, n) for it, n in zip(batches, firsts, strict=False)]
        )

    def listed(values: Floats, indices: NDArray[np.int32]) -> Listed | None:
        if not (len(values) and indices.any()):
            return None
        if len(values) == len(rows) and np.array_equal(indices, written):
            return Listed(values, points.indices)
        return Listed(np.concatenate([np.zeros_like(values[:1]), values]), indices)

    (rows, written), (places, of_places), lengths = whole(0), whole(1), np.concatenate([it.lengths for it in batches])
    points, colors = Listed(rows[:, :3], written - 1), None
    if (is_colored := np.concatenate([batch.tables[0][1] for batch in batches]) >= 6).any():
        shades = np.where(is_colored[:, None], rows[:, 3:] / (255 if rows[:, 3:].max() > 1.5 else 1), 1)
        colors = Listed(np.column_stack([from_srgb(shades.clip(0, 1)), np.ones(len(rows))]), points.indices)
    finishes, parts = _finishes(batches, lengths, companions, bool(colors))
    uvs = listed(texture_places(places), of_places) if any(finish.maps for finish in finishes) else None
    return model_of(lengths, finishes, points, uvs=uvs, normals=listed(*whole(2)), colors=colors, parts=parts)


def _finishes(
    batches: list[_Batch], lengths: Indices, companions: Companions, has_colors: bool
) -> tuple[list[Finish], Listed | None]:
    """Those that faces wear, if there are any; and each corner's."""
    names, firsts = (
        ["", *(name for it in batches for name in it.names)],
        np.cumsum([0, *(len(it.names) for it in batches)]),
    )
    library = read_libraries([name for batch in batches for name in batch.libraries], companions)
    plain = Finish(types.Material(color=(1.0, 1.0, 1.0))) if has_colors else Finish()
    used = np.concatenate([batch.used + np.int32(first) for batch, first in zip(batches, firsts, strict=False)])
    wanted = {number: library.get(names[number], plain) for number in np.flatnonzero(np.bincount(used)).tolist()}
    if library and (unknown := sorted({names[number] for number in wanted} - {"", *library})):
        log.warning("The model's materials lack %r, which stays grey.", unknown[0])
    numbers = {finish: part for part, finish in enumerate(dict.fromkeys(wanted.values()))}
    if len(numbers) < 2:
        return [finish for finish in numbers if has_colors or finish is not plain], None
    part_of = np.array([numbers[wanted[number]] if number in wanted else 0 for number in range(len(names))], np.int32)
    return [*numbers], Listed(np.arange(len(numbers)), np.repeat(part_of[used], lengths))


def _floats(text: bytes) -> Floats:
    """`np.fromstring` would fight the other threads for the interpreter at every number."""
    return np.loadtxt([text.replace(b"\n", b" ").decode()], comments=None, ndmin=1)


def _words_by_line(text: Bytes) -> tuple[Indices, Indices]:
    """Where each word starts, less one, and how many each line has."""
    is_blank = text <= SPACE
    starts = np.flatnonzero(is_blank[:-1] > is_blank[1:])
    return starts, np.diff(np.searchsorted(starts, np.flatnonzero(text == NEWLINE)))


def _corners(text: bytes) -> tuple[NDArray[np.int64], Indices]:
    """The three indices of each corner, zero where one is left out, and the length of each face."""
    text = text.replace(b"//", b"/0/").replace(b"/ ", b" ").replace(b"/\n", b"\n") if b"/" in text else text
    letters = np.frombuffer(text, np.uint8)
    starts, lengths = _words_by_line(letters)
    slashes = np.flatnonzero(letters == SLASH)
    widths = 1 + np.diff(np.searchsorted(slashes, starts), append=len(slashes))
    numbers = np.fromstring(text.replace(b"/", b" "), np.int64, sep=" ") if len(starts) else starts
    return _rows(numbers, widths, 3), lengths


def _rows(numbers: NDArray[np.generic], lengths: Indices, width: int) -> NDArray[Any]:
    """From rows that lie end to end."""
    if len(numbers) != lengths.sum():
        raise ValueError("a word is not a number")
    rows = np.zeros((len(lengths), width), numbers.dtype)
    if len(lengths) and lengths.min() == lengths.max():
        rows[:, : lengths[0]] = numbers.reshape(len(lengths), -1)[:, :width]
    else:
        is_given = np.arange(width) < lengths[:, None]
        rows[is_given] = numbers[((np.cumsum(lengths) - lengths)[:, None] + np.arange(width))[is_given]]
    return rows
