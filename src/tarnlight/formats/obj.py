"""Wavefront OBJ files. trimesh's reader misplaces relative indices, and cuts polygons of mixed lengths into fans."""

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
from tarnlight.formats.reading import text_of
from tarnlight.formats.soups import Listed, model_of, texture_places
from tarnlight.formats.surfaces import Indices
from tarnlight.scene import types

Bytes = NDArray[np.uint8]
SPACE, NEWLINE, SLASH = b" \n/"


class _Lines:
    """A file's lines, which it sorts and reads with no Python between them."""

    def __init__(self, data: bytes) -> None:
        data = b"\n" + data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") + b"\n  "
        data = data.translate(bytes.maketrans(b"\t\r", b" \n")).replace(b"\\\n", b" ")
        self.data = re.sub(rb"\n +", b"\n", data) + b"  " if data.find(b"\n ", 0, -3) >= 0 else data
        self._bytes = np.frombuffer(self.data, np.uint8)
        self.starts = np.flatnonzero(self._bytes == NEWLINE) + 1

    def numbers(self, keyword: bytes) -> Indices:
        """Of the lines that start with it."""
        found = np.arange(len(self.starts) - 1)
        for place, letter in enumerate(keyword + b" "):
            found = found[self._bytes[self.starts[found] + place] == letter]
        return found

    def text(self, keyword: bytes, numbers: Indices) -> bytes:
        """What follows the keyword in each of those lines, less comments."""
        breaks = np.flatnonzero(np.diff(numbers, prepend=-2, append=-2) != 1)
        runs = zip(self.starts[numbers[breaks[:-1]]].tolist(), self.starts[numbers[breaks[1:] - 1] + 1], strict=True)
        text = b"".join([b"\n", *(self.data[start:end] for start, end in runs)]).replace(b"\n" + keyword, b"\n")
        return re.sub(rb" #[^\n]*" if len(keyword) > 2 else rb"#[^\n]*", b"", text) if b"#" in text else text

    def words(self, keyword: bytes) -> list[str]:
        return [text_of(line).strip() for line in self.text(keyword, self.numbers(keyword)).split(b"\n")[1:-1]]

    def table(self, keyword: bytes, width: int) -> tuple[Floats, Indices]:
        """The first `width` numbers of each such line, padded with zeros, and how many it has."""
        text = self.text(keyword, self.numbers(keyword))
        lengths = _words_by_line(np.frombuffer(text, np.uint8))[1]
        return _rows(np.fromstring(text, sep=" ") if lengths.any() else np.zeros(0), lengths, width), lengths


def read_obj(data: bytes, companions: Companions) -> Asset:
    lines = _Lines(data)
    faces = lines.numbers(b"f")
    corners, lengths = _corners(lines.text(b"f", faces))

    def listed(keyword: bytes, values: Floats) -> Listed | None:
        """An index that is left out stands for zeros, and a negative one counts back from its line."""
        written = corners[:, (b"v", b"vt", b"vn").index(keyword)]
        if keyword != b"v" and not (len(values) and written.any()):
            return None
        if written.min(initial=0) < 0:
            before = np.repeat(np.searchsorted(lines.numbers(keyword), faces), lengths)
            written = np.where(written < 0, np.where(before + written < 0, -1, before + written + 1), written)
        if keyword == b"v":
            return Listed(values, written - 1)
        if len(values) == len(rows) and points and np.array_equal(written - 1, points.indices):
            return Listed(values, points.indices)
        return Listed(np.concatenate([np.zeros_like(values[:1]), values]), written)

    rows, widths = lines.table(b"v", 6)
    points = listed(b"v", rows[:, :3])
    assert points
    uvs, normals = listed(b"vt", texture_places(lines.table(b"vt", 2)[0])), listed(b"vn", lines.table(b"vn", 3)[0])
    colors = None
    if (widths >= 6).any():
        shades = np.where(widths[:, None] >= 6, rows[:, 3:] / (255 if rows[:, 3:].max() > 1.5 else 1), 1)
        colors = Listed(np.column_stack([from_srgb(shades.clip(0, 1)), np.ones(len(rows))]), points.indices)
    names, library = ["", *lines.words(b"usemtl")], read_libraries(lines.words(b"mtllib"), companions)
    plain = Finish(types.Material(color=(1.0, 1.0, 1.0))) if colors else Finish()
    used = np.searchsorted(lines.numbers(b"usemtl"), faces)
    wanted = {number: library.get(names[number], plain) for number in np.unique(used).tolist()}
    finishes, parts = {finish: part for part, finish in enumerate(dict.fromkeys(wanted.values()))}, None
    if len(finishes) > 1:
        part_of = np.array([finishes[wanted[number]] if number in wanted else 0 for number in range(len(names))])
        parts = Listed(np.arange(len(finishes)), np.repeat(part_of[used], lengths))
    is_plain = not colors and list(finishes) == [plain]
    return model_of(
        lengths, [] if is_plain else [*finishes], points, uvs=uvs, normals=normals, colors=colors, parts=parts
    )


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
    widths = 1 + np.diff(np.searchsorted(np.flatnonzero(letters == SLASH), starts), append=text.count(b"/"))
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
