"""A tree of voxels on the device, and its form on the host."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Protocol
from weakref import WeakSet

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.voxels.heap import BOOKS, TOP, USED
from tarnlight.geometry.voxels.journal import Journal
from tarnlight.geometry.voxels.nodes import FOAM, MOST_DEPTH, RAW_NODES, Node, holds_any, material_at
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

kernel_module(__name__)

NODE = np.dtype([("occupied", "<u8"), ("palette", "<i4"), ("link", "<i4"), ("low", "<u8"), ("high", "<u8")])
MOST_NODES, LONGEST = 2**31 - 1, 4**MOST_DEPTH
DAMAGED = "is damaged: its voxels are no whole tree; use another copy"
Counts = tuple[int, int, int]


class Holder(Protocol):
    def let_go(self) -> None: ...


class Tree:
    """`shape` voxels, empty at first. `palette` has the materials from 1 up that came with them."""

    _nodes: wp.array
    books: wp.array
    _top: int  # no block ends later

    def __init__(self, machine: Machine, shape: Counts, palette: Sequence[types.Material] = ()) -> None:
        self.machine, self.shape, self.palette, self.journal = machine, shape, palette, Journal()
        self.depth = max(((max(shape) - 1).bit_length() + 1) // 2, 1)
        self.strokes = 0
        """The water's count too, though only the journal's edits change what is solid."""
        self.holders: WeakSet[Holder] = WeakSet()
        """Told when the nodes move, so that the old ones are freed."""
        self._hold(machine.zeros(1, Node))

    @property
    def nodes(self) -> wp.array:
        if self._nodes.device != self.machine.device:
            self._nodes = self._nodes.to(self.machine.device)
        return self._nodes

    @property
    def has_water(self) -> bool:
        return self.journal.has_water

    @property
    def used_bytes(self) -> int:
        return NODE.itemsize * int(self.books.numpy()[USED])

    @property
    def solids(self) -> range:
        return range(1, FOAM if self.has_water else 256)

    def copy(self) -> "Tree":
        other = copy.copy(self)
        other._nodes, other.books = wp.clone(self._nodes, self.machine.device), wp.clone(self.books)
        other.journal, other.holders = self.journal.copy(), WeakSet()
        return other

    def park(self) -> None:
        """Frees a GPU of the nodes until they are next asked for."""
        self._nodes = self._nodes.to("cpu")

    def reserve(self, count: int) -> None:
        """Makes sure of room for `count` more nodes, and asks the device only when there may be none."""
        if self._top + count > len(self.nodes):
            self._top = int(self.books.numpy()[TOP])
        if self._top + count > len(self.nodes):
            self._resize(self._top + max(2 * count, self._top // 16))
        self._top += count

    def trim(self) -> None:
        self._top = int(self.books.numpy()[TOP])
        self._resize(self._top)

    def read(self, lower: Sequence[int], shape: Sequence[int]) -> NDArray[np.uint8]:
        return self._gather(read_voxels, lower, shape)

    def occupied(self, lower: Sequence[int], shape: Sequence[int], grain: int, materials: range) -> NDArray[np.bool_]:
        """Whether each of a box of cubes, 2^`grain` voxels across, holds any of them. It may reach out of the tree."""
        return self._gather(read_cubes, lower, shape, grain, wp.vec2i(materials.start, materials.stop)).view(bool)

    def to_words(self) -> NDArray[np.uint64]:
        """[n, 4]: level after level, then the leaves' bytes. Equal voxels give equal words, whatever made them."""
        nodes, levels, places = self.nodes.numpy().view(NODE), [], np.zeros(1, int)
        for level in reversed(range(self.depth)):
            levels.append(nodes[places])
            counts = _linked_counts(levels[-1], level)
            places = np.repeat(levels[-1]["link"] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        flat = np.concatenate([*levels, nodes[places]])
        _link(flat, self.depth)
        return flat.view(np.uint64).reshape(-1, 4)

    def from_words(self, words: NDArray[Any]) -> "Tree":
        """One of the same shape. Links are worked out afresh, so none can lead astray."""
        if words.dtype != np.uint64 or words.shape[1:] != (4,):
            raise InputError(DAMAGED)
        flat, other = words.copy().view(NODE).ravel(), copy.copy(self)
        _link(flat, self.depth)
        other.journal = self.journal.copy()
        other.journal.take_for_water()
        other._hold(self.machine.array(flat.view(Node.numpy_dtype()), Node))  # type: ignore[attr-defined]
        return other

    def _gather(
        self, kernel: wp.Kernel, lower: Sequence[int], shape: Sequence[int], *more: object
    ) -> NDArray[np.uint8]:
        count = math.prod(shape)
        if count >= 2**31:
            raise InputError(f"voxels: cannot read {count:,} at once; use boxes of under {2**31:,}")
        self.machine.require_memory(count, "voxels", "that box", "use a smaller one")
        values, program = self.machine.zeros(count, wp.uint8), Program(self.machine)
        program.spread(kernel, count, self.nodes, self.depth, wp.vec3i(*lower), wp.vec3i(*shape), values, *more)
        program.run()
        return values.numpy().reshape(shape).copy()

    def _hold(self, nodes: wp.array) -> None:
        books = np.zeros(BOOKS, np.int32)
        books[[TOP, USED]] = self._top = len(nodes)
        self._nodes, self.books = nodes, self.machine.array(books, int)

    def _resize(self, count: int) -> None:
        size = NODE.itemsize * count if count <= MOST_NODES else math.inf
        self.machine.require_memory(size, "voxels", "their tree", "use fewer or larger voxels")
        nodes = self.machine.zeros(count, Node)
        wp.copy(nodes, self.nodes, count=self._top)
        self._nodes = nodes
        for holder in self.holders:
            holder.let_go()


def checked_shape(counts: ArrayLike) -> Counts:
    x, y, z = (max(int(count), 1) for count in np.asarray(counts))
    if max(x, y, z) > LONGEST:
        raise InputError(f"would be {x:,} x {y:,} x {z:,} voxels; use larger ones, for at most {LONGEST:,} a side")
    return x, y, z


def _linked_counts(nodes: NDArray[Any], level: int) -> NDArray[np.intp]:
    counts = np.bitwise_count(nodes["low"] & nodes["high"]) if level else RAW_NODES * (nodes["link"] != 0)
    return counts.astype(int)


def _link(flat: NDArray[Any], depth: int) -> None:
    start, end = 0, 1
    for level in reversed(range(depth)):
        counts = _linked_counts(flat[start:end], level)
        flat["link"][start:end] = np.where(counts, end + np.cumsum(counts) - counts, 0)
        start, end = end, end + int(counts.sum())
    if end != len(flat):
        raise InputError(DAMAGED)


@wp.kernel
def read_voxels(
    first: int, nodes: wp.array[Node], depth: int, lower: wp.vec3i, shape: wp.vec3i, values: wp.array[wp.uint8]
) -> None:
    i = first + wp.tid()
    values[i] = wp.uint8(material_at(nodes, depth, lower + coordinates(shape, i)))


@wp.kernel
def read_cubes(
    first: int,
    nodes: wp.array[Node],
    depth: int,
    lower: wp.vec3i,
    shape: wp.vec3i,
    values: wp.array[wp.uint8],
    grain: int,
    materials: wp.vec2i,
) -> None:
    i = first + wp.tid()
    corner = (lower + coordinates(shape, i)) * (1 << grain)
    if wp.min(corner) >= 0 and wp.max(corner) < 1 << (2 * depth):
        values[i] = wp.uint8(wp.where(holds_any(nodes, depth, corner, grain, materials), 1, 0))
