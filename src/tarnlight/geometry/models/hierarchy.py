"""Trees of four children a node, made by folding Warp's binary ones.

A node is four rows: its lower corner and the size of a step from it; the children's boxes in steps, a byte each; and
the children. A child is a node from 0 up, or NOTHING, or the first of a run of items: see `leaf_of`.
"""

# mypy: disable-error-code="empty-body"

import itertools
from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import as_bits, as_float, xyz
from tarnlight.compute.program import Program

kernel_module(__name__, fast_math=False)

NOTHING, FIRST_LEAF = -3, -4
TRIANGLES, COPIES = 0, 1  # what a tree's items are
HIDDEN = 15  # these bits of a node's step along x are the culling's, one for each child
SLACK = 0.03  # steps, for that and for rounding
FEW = 4096  # items, whose tree the host builds sooner than a GPU starts to
HUGE = 1.0e30


@wp.struct
class Folding:
    trees: wp.array[wp.uint64]
    firsts: wp.array[int]  # each tree's first item
    sources: wp.array[wp.vec2i]  # by node: its tree, and its node there
    count: wp.array[int]  # of nodes so far


@wp.struct
class Layout:
    """Nodes and items count from 0 here, and from `first_node` and `first_item` in the rows."""

    children: wp.array[wp.vec4i]
    order: wp.array[int]  # the items as the leaves hold them; the last of each leaf has its bits inverted
    lowers: wp.array[wp.vec3]  # by item
    uppers: wp.array[wp.vec3]
    boxes: wp.array[wp.vec3]  # two corners for each node
    first_node: int
    first_item: int
    kind: int


@wp.func_native("return ((wp::vec4*)(upper ? wp::bvh_get(tree).node_uppers : wp::bvh_get(tree).node_lowers))[node];")
def _corner(tree: wp.uint64, node: int, upper: bool) -> wp.vec4:
    """With a child in its last 31 bits, or for a leaf, which has the sign in its lower corner, an end of its items."""


@wp.func_native("return place < 0 ? *wp::bvh_get(tree).root : wp::bvh_get(tree).primitive_indices[place];")
def _item_or_root(tree: wp.uint64, place: int) -> int: ...


@wp.func
def leaf_of(item: int, kind: int) -> int:
    return FIRST_LEAF - (2 * item + kind)


@wp.func
def item_of(entry: int) -> int:
    """Of an entry of `Layout.order`."""
    return wp.max(entry, ~entry)


@wp.func
def _link(tree: wp.uint64, node: int, upper: bool) -> int:
    return as_bits(_corner(tree, node, upper)[3])


@wp.kernel
def fold_nodes(start: int, folding: Folding, children: wp.array[wp.vec4i], order: wp.array[int]) -> None:
    """Opens the largest of a node's children until it has four."""
    k = start + wp.tid()
    number = folding.sources[k][0]
    tree, first = folding.trees[number], folding.firsts[number]
    own = wp.vec4i(wp.where(start == 0, _item_or_root(tree, -1), folding.sources[k][1]), -1, -1, -1)
    for count in range(1, 4):
        widest, most = int(-1), float(-1.0)
        for n in range(count):
            if own[n] >= 0 and _link(tree, own[n], False) >= 0:
                sides = xyz(_corner(tree, own[n], True)) - xyz(_corner(tree, own[n], False))
                area = sides[0] * (sides[1] + sides[2]) + sides[1] * sides[2]
                widest = wp.where(area > most, n, widest)
                most = wp.max(area, most)
        if widest >= 0:
            own[count] = _link(tree, own[widest], True) & 0x7FFFFFFF
            own[widest] = _link(tree, own[widest], False)
    folded = wp.vec4i(NOTHING)
    for n in range(4):
        if own[n] >= 0 and _link(tree, own[n], False) >= 0:
            folded[n] = wp.atomic_add(folding.count, 0, 1)
            folding.sources[folded[n]] = wp.vec2i(number, own[n])
        elif own[n] >= 0:
            begin, end = _link(tree, own[n], False) & 0x7FFFFFFF, _link(tree, own[n], True) & 0x7FFFFFFF
            for place in range(begin, end):
                item = first + _item_or_root(tree, place)
                order[first + place] = wp.where(place + 1 == end, ~item, item)
            folded[n] = wp.where(end > begin, FIRST_LEAF - (first + begin), NOTHING)
    children[k] = folded


@wp.func
def _box(layout: Layout, child: int) -> tuple[wp.vec3, wp.vec3]:
    if child >= 0:
        return layout.boxes[2 * child], layout.boxes[2 * child + 1]
    lower, upper, place = wp.vec3(HUGE), wp.vec3(-HUGE), FIRST_LEAF - child
    while place >= 0:
        entry = layout.order[place]
        lower = wp.min(lower, layout.lowers[item_of(entry)])
        upper = wp.max(upper, layout.uppers[item_of(entry)])
        place = wp.where(entry < 0, -1, place + 1)
    return lower, upper


@wp.kernel
def fit_nodes(first: int, start: int, layout: Layout, nodes: wp.array[wp.vec4]) -> None:
    k = start + first + wp.tid()
    children, lowers, uppers = layout.children[k], wp.mat44(), wp.mat44()
    lower, upper, links = wp.vec3(HUGE), wp.vec3(-HUGE), wp.vec4()
    for n in range(4):
        low, high = _box(layout, children[n])
        lower = wp.min(lower, low)
        upper = wp.max(upper, high)
        for axis in range(3):
            lowers[axis, n] = low[axis]
            uppers[axis, n] = high[axis]
        leaf = wp.where(
            children[n] == NOTHING, NOTHING, leaf_of(layout.first_item + FIRST_LEAF - children[n], layout.kind)
        )
        links[n] = as_float(wp.where(children[n] >= 0, layout.first_node + children[n], leaf))
    layout.boxes[2 * k] = lower
    layout.boxes[2 * k + 1] = upper
    step = (
        upper - lower + 1.0e-6 * (wp.abs(lower) + wp.abs(upper)) + wp.vec3(1.0e-6 * wp.max(upper - lower) + 1.0e-20)
    ) / 254.0
    corner, lows, highs = lower - 0.5 * step, wp.vec3i(), wp.vec3i()
    for axis in range(3):
        for n in range(4):
            lows[axis] |= int(wp.clamp((lowers[axis, n] - corner[axis]) / step[axis] - SLACK, 0.0, 255.0)) << (8 * n)
            highs[axis] |= int(wp.clamp((uppers[axis, n] - corner[axis]) / step[axis] + SLACK + 1.0, 0.0, 255.0)) << (
                8 * n
            )
    row = 4 * (layout.first_node + k)
    nodes[row] = wp.vec4(corner[0], corner[1], corner[2], as_float(as_bits(step[0]) & ~HIDDEN))
    nodes[row + 1] = wp.vec4(step[1], step[2], as_float(lows[0]), as_float(highs[0]))
    nodes[row + 2] = wp.vec4(as_float(lows[1]), as_float(highs[1]), as_float(lows[2]), as_float(highs[2]))
    nodes[row + 3] = links


class Trees:
    """A tree over each run of items between `edges`. Their roots are its first nodes."""

    def __init__(
        self,
        machine: Machine,
        lowers: wp.array,
        uppers: wp.array,
        edges: Sequence[int],
        kind: int,
        firsts: tuple[int, int],
    ) -> None:
        """`firsts` are those of its nodes and of its items."""
        folding, runs = Folding(), list(itertools.pairwise(edges))
        binary = [
            wp.Bvh(lowers[a:b], uppers[a:b], "sah" if b - a < FEW else "cubql", leaf_size=1 if kind == COPIES else 3)
            for a, b in runs
        ]
        folding.trees, folding.firsts = machine.array([it.id for it in binary], wp.uint64), machine.array(edges, int)
        folding.sources, folding.count = (
            machine.zeros(len(lowers) + len(runs), wp.vec2i),
            machine.array([len(runs)], int),
        )
        folding.sources[: len(runs)].assign(np.arange(len(runs), dtype=np.int32).repeat(2).reshape(-1, 2))
        layout = self.layout = Layout()
        children, layout.order = machine.zeros(len(folding.sources), wp.vec4i), machine.zeros(len(lowers), int)
        self._levels = [0, len(runs)]
        while count := self._levels[-1] - self._levels[-2]:
            program = Program(machine)
            program.launch(fold_nodes, count, self._levels[-2], folding, children, layout.order)
            program.run()
            self._levels.append(int(folding.count.numpy()[0]))
        self.nodes = range(firsts[0], firsts[0] + self._levels.pop())
        layout.children, layout.boxes = (
            wp.clone(children[: len(self.nodes)]),
            machine.zeros(2 * len(self.nodes), wp.vec3),
        )
        layout.lowers, layout.uppers, layout.kind = lowers, uppers, kind
        layout.first_node, layout.first_item = firsts

    def add_fitting(self, program: Program, nodes: wp.array) -> None:
        """Writes its rows, around the items as they are now."""
        for start, end in reversed(list(itertools.pairwise(self._levels))):
            program.spread(fit_nodes, end - start, start, self.layout, nodes, grain=2048)
