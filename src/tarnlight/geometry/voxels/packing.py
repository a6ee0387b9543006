"""The way up of a stroke: each node it touched is packed from its cells, and plain ones fold into their parents.

A warp takes a node, and its threads share the cells.
"""

import warp as wp

from tarnlight.compute.intrinsics import count_bits, leads_warp, warp_most, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_lane, my_part, my_warps_part
from tarnlight.geometry.voxels.heap import give_block, take_block
from tarnlight.geometry.voxels.nodes import (
    CELLS,
    NONE,
    RAW_NODES,
    SPLIT,
    Node,
    bit_of,
    child_index,
    first_cell,
    has,
    linked_count,
    plain_material,
    plain_node,
    rank_in,
    set_raw,
    split_cells,
)

kernel_module(__name__)


@wp.struct
class Job:
    """A node that a stroke touches."""

    node: Node  # as it was
    packed: Node  # and as it will be
    busy: wp.uint64  # the cells that are jobs in turn
    first: int  # of those
    corner: wp.vec3i


@wp.struct
class Work:
    nodes: wp.array[Node]
    books: wp.array[int]
    starts: wp.array[int]  # by level: its first job
    counts: wp.array[int]  # and their number
    jobs: wp.array[Job]
    cells: wp.array[wp.uint8]  # by job: the material of each cell that is neither split nor busy


@wp.func
def gathered(cells: wp.uint64) -> wp.uint64:
    """The cells of a whole warp, whose threads each have their own."""
    return wp.uint64(warp_total(wp.int64(cells)))


@wp.kernel
def start_stroke(work: Work) -> None:
    top = work.counts.shape[0] - 1
    for level in range(top + 1):
        work.counts[level] = wp.where(level == top, 1, 0)
    root = Job()
    root.node = work.nodes[0]
    work.jobs[work.starts[top]] = root


@wp.func
def _child(work: Work, job: Job, level: int, i: int) -> Node:
    cell = i % CELLS
    if has(job.busy, cell):
        return work.jobs[job.first + rank_in(job.busy, cell)].packed
    if has(split_cells(job.node, level), cell):
        return work.nodes[child_index(job.node, cell)]
    return plain_node(int(work.cells[i]))


@wp.func
def _coded(work: Work, j: int, plain: wp.uint64, codes: int) -> Node:
    """With those of the `plain` cells that have one of the first materials among them."""
    node = plain_node(0)
    lane, lanes = my_lane()
    for code in range(codes):
        left = plain & ~node.occupied
        if left == NONE:
            break
        first, material, same = first_cell(left), int(0), wp.uint64(NONE)
        if first % lanes == lane:
            material = int(work.cells[CELLS * j + first])
        material = warp_most(material)
        for cell in range(lane, CELLS, lanes):
            same |= wp.where(int(work.cells[CELLS * j + cell]) == material, bit_of(cell), NONE)
        same = gathered(same)
        node.occupied |= same
        node.low |= wp.where((code & 1) != 0, same, NONE)
        node.high |= wp.where((code & 2) != 0, same, NONE)
        node.palette |= material << (8 * code)
    return node


@wp.kernel
def pack_nodes(work: Work, level: int, workers: int) -> None:
    """A plain cell for which the palette has no room keeps a child, or has its leaf take bytes."""
    lane, lanes = my_lane()
    start, end, step = my_warps_part(work.counts[level], wp.tid(), workers)
    for j in range(work.starts[level] + start, work.starts[level] + end, step):
        job, plain, mixed = work.jobs[j], wp.uint64(NONE), wp.uint64(NONE)
        for cell in range(lane, CELLS, lanes):
            material = int(work.cells[CELLS * j + cell])
            if level > 0:
                material = plain_material(_child(work, job, level, CELLS * j + cell))
                work.cells[CELLS * j + cell] = wp.uint8(wp.max(material, 0))
            plain |= wp.where(material > 0, bit_of(cell), NONE)
            mixed |= wp.where(material < 0, bit_of(cell), NONE)
        plain, mixed = gathered(plain), gathered(mixed)
        node = _coded(work, j, plain, wp.where(level > 0, SPLIT, 4))
        rest = mixed | (plain & ~node.occupied)
        if rest != NONE:
            link = int(job.node.link)  # a block whose children stay the same is written over
            if (link == 0 or (level > 0 and rest != split_cells(job.node, level))) and leads_warp():
                link = take_block(work.nodes, work.books, wp.where(level > 0, count_bits(rest), RAW_NODES), j)
            link = warp_most(wp.where(leads_warp(), link, 0))
            node = Node(plain | mixed, node.palette, link, node.low | rest, node.high | rest)
            for cell in range(lane, CELLS, lanes):
                if level == 0:
                    set_raw(work.nodes, link, cell, int(work.cells[CELLS * j + cell]))
                elif has(rest, cell):
                    work.nodes[child_index(node, cell)] = _child(work, job, level, CELLS * j + cell)
            if level == 0:
                node = Node(plain, 0, link, NONE, NONE)
        if leads_warp():
            work.jobs[j].packed = node


@wp.kernel
def end_stroke(work: Work, workers: int) -> None:
    """Plants the new root, and gives back the blocks that nothing links to any more."""
    top, worker = work.counts.shape[0] - 1, wp.tid()
    if worker == 0:
        work.nodes[0] = work.jobs[work.starts[top]].packed
    for level in range(top + 1):
        start, end, step = my_part(work.counts[level], worker, workers)
        for j in range(work.starts[level] + start, work.starts[level] + end, step):
            node = work.jobs[j].node
            if node.link != 0 and node.link != work.jobs[j].packed.link:
                give_block(work.nodes, work.books, node.link, linked_count(node, level), j)
