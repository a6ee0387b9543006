"""A walk's loop. A step crosses a cell, the eight around it or the rest of the node, at any level."""

# mypy: disable-error-code="empty-body"

import itertools
from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import count_bits, either, highest_bit
from tarnlight.geometry.voxels.fillings import Meeting, is_partial, meet_cell
from tarnlight.geometry.voxels.lines import Line, Place, cross
from tarnlight.geometry.voxels.nodes import CELLS, NONE, Node, cells_of, fetch_node, material_in
from tarnlight.geometry.voxels.reading import Volume, nodes_of
from tarnlight.optics.materials import Material

OCTANT = -0x33FF3400  # the 2 x 2 x 2 cells at a node's last corner, in the upper half of a mask
LAST = CELLS - 1
Ancestors: Any = wp.types.vector(8, int)  # by level


@wp.struct
class March:
    """Fields are assigned in place, whereas Warp follows each branch with a choice for every variable that it set."""

    place: Place
    node: Node
    shift: int  # twice the level
    rise: int  # the left shift that makes the bit of the cell a mask's sign
    others: wp.uint64  # the cells that are not of the material being passed
    grain: int  # the log of the side of the cube to cross
    meeting: Meeting


def _cells_ahead(falling: int, cell: int) -> int:
    """Those that a line may go on to, given a bit for each axis that it runs down."""
    ats = (cell >> 2 * axis & 3 for axis in range(3))
    spans = (range(at + 1) if falling >> axis & 1 else range(at, 4) for axis, at in enumerate(ats))
    return sum(1 << x + 4 * y + 16 * z for x, y, z in itertools.product(*spans))


_AHEAD = ", ".join(f"{_cells_ahead(falling, LAST - rise)}ull" for falling in range(8) for rise in range(CELLS))


@wp.func_native(f"static const unsigned long long ahead[] = {{{_AHEAD}}}; return ahead[entry];")
def _ahead(entry: int) -> wp.uint64: ...


@wp.func_native(
    either(
        'int r; asm("lop3.b32 %0, %1, %2, %3, 0xCA;" : "=r"(r) : "r"(bits), "r"(a), "r"(b)); return r;',
        "return a & bits | b & ~bits;",
    )
)
def _blend(bits: int, a: int, b: int) -> int: ...


@wp.func_native(either('asm("shl.b64 %0, %0, %1;" : "+l"(cells) : "r"(rise)); return cells;', "return cells << rise;"))
def _raised(cells: wp.uint64, rise: int) -> wp.uint64:
    """CUDA would make a plain shift that is only compared into a longer test of one bit."""


@wp.func
def _rise(voxel: wp.vec3i, shift: int, mirror: int) -> int:
    return (_blend(15, _blend(3, voxel[0] >> shift, (voxel[1] * 4) >> shift), (voxel[2] * 16) >> shift) & LAST) ^ mirror


@wp.func
def _is_set(cells: wp.uint64, rise: int) -> bool:
    return int(_raised(cells, rise) >> wp.uint64(32)) < 0


@wp.func
def _is_wider(grain: int, width: float) -> bool:
    return wp.cast((127 + grain) * (1 << 23), wp.float32) > width


def _make_march(name: str, meets: bool) -> wp.Function:
    @wp.func(name=name)
    def march(
        volume: Volume, materials: wp.array[Material], line: Line, flags: int, start: Place, reach: float, cone: float
    ) -> March:
        nodes, falling = nodes_of(volume), line.flips + wp.vec3i(1)
        mirror, row = wp.dot(falling, wp.vec3i(3, 12, 48)), CELLS * wp.dot(falling, wp.vec3i(1, 2, 4))
        ancestors, top, m = Ancestors(), 2 * volume.depth - 2, March()
        m.place = start
        m.node = fetch_node(nodes, 0)
        m.shift = top
        while True:
            finest = 1.0 + cone * m.place.distance
            m.rise = _rise(m.place.voxel, m.shift, mirror)
            while _is_set(m.node.low & m.node.high, m.rise) and _is_wider(m.shift, finest):
                index = m.node.link + count_bits(_raised(m.node.low & m.node.high, m.rise)) - 1
                m.shift = m.shift - 2
                ancestors[(m.shift >> 1) & 7] = index
                m.node = fetch_node(nodes, index)
                m.rise = _rise(m.place.voxel, m.shift, mirror)
            m.others = m.node.occupied
            if m.meeting.passing != 0:
                m.others = ~cells_of(m.node, m.meeting.passing)
            m.grain = m.shift + wp.where(int(_raised(m.others, m.rise & 42) >> wp.uint64(32)) & OCTANT == 0, 1, 0)
            m.grain = wp.where((m.others & _ahead(row + m.rise)) == NONE, m.shift + 2, m.grain)
            if _is_set(m.others, m.rise):
                if wp.static(meets):
                    material = material_in(nodes, m.node, m.shift >> 1, LAST - m.rise)
                    if material != m.meeting.passing:
                        m.meeting = meet_cell(volume, materials, line, flags, m.place, material, m.meeting)
                    if m.meeting.material != 0:
                        break
                    m.grain = wp.where(is_partial(volume, material), 0, m.shift)
                else:
                    break
            before = wp.vec3i(m.place.voxel)
            m.place = cross(line, m.place, m.grain)
            if not m.place.distance < reach:
                break
            moved = (before[0] ^ m.place.voxel[0]) | (before[1] ^ m.place.voxel[1]) | (before[2] ^ m.place.voxel[2])
            if (moved >> m.shift) & ~3 != 0:
                m.shift = wp.min(highest_bit(moved) & 30, top)
                m.node = fetch_node(nodes, ancestors[(m.shift >> 1) & 7])
        return m

    return march


march_to_cell = _make_march("march_to_cell", meets=False)
"""To the first that is not empty. That is a split one if it is narrower than `cone` times its distance."""
march_to_meeting = _make_march("march_to_meeting", meets=True)
"""On through glass, water and foam, which is slower."""
