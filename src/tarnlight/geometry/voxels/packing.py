"""The way up of a stroke: each node it touched is packed from its cells, and plain ones fold into their parents."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.voxels.heap import give_block, take_block
from tarnlight.geometry.voxels.nodes import (
    CELLS,
    NONE,
    RAW_NODES,
    SPLIT,
    Node,
    bit_of,
    child_index,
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
    is_busy: wp.array[bool]  # likewise


@wp.func
def my_cells(work: Work, level: int, worker: int, workers: int) -> tuple[int, int, int]:
    """A worker's part of the cells of a level's jobs."""
    start, end, step = my_part(CELLS * work.counts[level], worker, workers)
    return CELLS * work.starts[level] + start, CELLS * work.starts[level] + end, step


@wp.kernel
def start_stroke(work: Work) -> None:
    top = work.counts.shape[0] - 1
    for level in range(top + 1):
        work.counts[level] = wp.where(level == top, 1, 0)
    root = Job()
    root.node = work.nodes[0]
    work.jobs[work.starts[top]] = root


@wp.func
def _code_for(palette: int, material: int, codes: int) -> int:
    """The first that stands for the material or is still free; `codes` if there is none."""
    for code in range(codes):
        held = (palette >> (8 * code)) & 255
        if held == material or held == 0:
            return code
    return codes


@wp.func
def _with_cell(start: Node, cell: int, code: int, material: int) -> Node:
    node = start
    node.occupied |= bit_of(cell)
    node.low |= wp.where((code & 1) != 0, bit_of(cell), NONE)
    node.high |= wp.where((code & 2) != 0, bit_of(cell), NONE)
    node.palette |= material << (8 * code)
    return node


@wp.kernel
def pack_leaves(work: Work, workers: int) -> None:
    start, end, step = my_part(work.counts[0], wp.tid(), workers)
    for j in range(work.starts[0] + start, work.starts[0] + end, step):
        node, is_raw = plain_node(0), bool(False)
        for cell in range(CELLS):
            material = int(work.cells[CELLS * j + cell])
            if material != 0:
                code = _code_for(node.palette, material, 4)
                is_raw = is_raw or code == 4
                node = _with_cell(node, cell, code & 3, material)
        if is_raw:
            node = Node(node.occupied, 0, take_block(work.nodes, work.books, RAW_NODES), NONE, NONE)
            for cell in range(CELLS):
                set_raw(work.nodes, node.link, cell, int(work.cells[CELLS * j + cell]))
        work.jobs[j].packed = node


@wp.func
def _child(work: Work, level: int, i: int) -> Node:
    job, cell = work.jobs[i // CELLS], i % CELLS
    if has(job.busy, cell):
        return work.jobs[job.first + rank_in(job.busy, cell)].packed
    if has(split_cells(job.node, level), cell):
        return work.nodes[child_index(job.node, cell)]
    return plain_node(int(work.cells[i]))


@wp.kernel
def fold_children(work: Work, level: int, workers: int) -> None:
    """Notes the material of each plain child. Only the others stay busy."""
    start, end, step = my_cells(work, level, wp.tid(), workers)
    for i in range(start, end, step):
        material = plain_material(_child(work, level, i))
        work.cells[i] = wp.uint8(wp.max(material, 0))
        work.is_busy[i] = material < 0


@wp.kernel
def pack_nodes(work: Work, level: int, workers: int) -> None:
    """A plain cell for which the palette has no room keeps a child."""
    start, end, step = my_part(work.counts[level], wp.tid(), workers)
    for j in range(work.starts[level] + start, work.starts[level] + end, step):
        node = plain_node(0)
        for cell in range(CELLS):
            material, is_busy = int(work.cells[CELLS * j + cell]), work.is_busy[CELLS * j + cell]
            if material != 0 or is_busy:
                code = wp.where(is_busy, SPLIT, _code_for(node.palette, material, SPLIT))
                node = _with_cell(node, cell, code, wp.where(code == SPLIT, 0, material))
        if linked_count(node, level) > 0:
            node.link = take_block(work.nodes, work.books, linked_count(node, level))
        work.jobs[j].packed = node


@wp.kernel
def place_children(work: Work, level: int, workers: int) -> None:
    start, end, step = my_cells(work, level, wp.tid(), workers)
    for i in range(start, end, step):
        node = work.jobs[i // CELLS].packed
        if has(split_cells(node, level), i % CELLS):
            work.nodes[child_index(node, i % CELLS)] = _child(work, level, i)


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
            if linked_count(node, level) > 0:
                give_block(work.nodes, work.books, node.link, linked_count(node, level))
