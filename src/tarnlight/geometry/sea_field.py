"""The surface of waves: heights on the nodes that the liquid's field has along x and z, in cells of that field.

Where the water is open there are two tiles. The first covers the bounds, and the second repeats around it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4
from tarnlight.compute.kernels import record
from tarnlight.geometry.bricks import SIDE

SMALL, LARGE = 4, 16  # cells along the two sizes of block whose ranges let a ray skip
LEEWAY = 0.01  # above and below such a range


@wp.struct
class Drifts:
    """On the waves' own grid, by tile: how far the water has swayed along x and z, in metres; how fast it rises; and
    the thickness of its foam."""

    size: wp.vec2i
    first: wp.vec2  # the x and z of the first point
    density: wp.vec2  # points a metre
    period: wp.vec4  # of the first tile: its lower corner, and one over its sides. All zero between walls
    values: wp.array[wp.vec4]


@wp.struct
class SeaField:
    size: wp.vec2i  # cells along x and z
    is_open: bool
    heights: wp.array[float]  # by tile and node
    slopes: wp.array[wp.vec2h]
    ranges: wp.array[wp.vec2]  # of heights: by tile and small block, then by tile and large block
    first_large: int
    extremes: wp.array[float]  # the lowest height, the highest, and the mean
    bricked: wp.array[int]  # by column of bricks: whether those hold the surface there, in place of the heights
    drifts: Drifts


@record
class Patch:
    node: int  # the first corner of a cell
    row: int  # from there to the next along z
    within: wp.vec2


@dataclass(frozen=True, eq=False)
class Seaway:
    """What physics hands the renderer."""

    field: SeaField
    cell: float  # of the liquid's grid
    shortest: float  # the wavelength that the heights resolve, in metres


def lattice_size(bricks: Sequence[int]) -> tuple[int, int]:
    x, z = (-(-SIDE * count // LARGE) * LARGE for count in bricks[::2])
    return x, z


@wp.func
def wrap(sea: SeaField, cell: wp.vec2i) -> wp.vec3i:
    """A cell's place in its tile, and then that tile."""
    if cell[0] >= 0 and cell[1] >= 0 and cell[0] < sea.size[0] and cell[1] < sea.size[1]:
        return wp.vec3i(cell[0], cell[1], 0)
    if not sea.is_open:
        return wp.vec3i(wp.clamp(cell[0], 0, sea.size[0] - 1), wp.clamp(cell[1], 0, sea.size[1] - 1), 0)
    tiles = wp.cw_div(wp.vec2(cell) + wp.vec2(0.5), wp.vec2(sea.size))
    x, z = cell[0] - int(wp.floor(tiles[0])) * sea.size[0], cell[1] - int(wp.floor(tiles[1])) * sea.size[1]
    return wp.vec3i(wp.clamp(x, 0, sea.size[0] - 1), wp.clamp(z, 0, sea.size[1] - 1), 1)  # far tiles round badly


@wp.func
def node_of(sea: SeaField, at: wp.vec3i) -> int:
    return (at[2] * (sea.size[1] + 1) + at[1]) * (sea.size[0] + 1) + at[0]


@wp.func
def block_of(sea: SeaField, at: wp.vec3i, shift: int) -> int:
    """Among the blocks that are 2^`shift` cells across."""
    return (at[2] * (sea.size[1] >> shift) + (at[1] >> shift)) * (sea.size[0] >> shift) + (at[0] >> shift)


@wp.func
def is_bricked(sea: SeaField, at: wp.vec3i) -> bool:
    return at[2] == 0 and sea.bricked[block_of(sea, at, 3)] != 0


@wp.func
def cell_under(p: wp.vec3) -> wp.vec2i:
    return wp.vec2i(int(wp.floor(p[0])), int(wp.floor(p[2])))


@wp.func
def patch_under(sea: SeaField, p: wp.vec3) -> Patch:
    cell = cell_under(p)
    return Patch(node_of(sea, wrap(sea, cell)), sea.size[0] + 1, wp.vec2(p[0], p[2]) - wp.vec2(cell))


@wp.func
def corner_heights(sea: SeaField, node: int) -> wp.vec4:
    row, heights = sea.size[0] + 1, sea.heights
    return wp.vec4(
        fetch(heights, node), fetch(heights, node + 1), fetch(heights, node + row), fetch(heights, node + row + 1)
    )


@wp.func
def _weights(t: wp.vec2) -> wp.vec4:
    return wp.vec4((1.0 - t[0]) * (1.0 - t[1]), t[0] * (1.0 - t[1]), (1.0 - t[0]) * t[1], t[0] * t[1])


@wp.func
def height_of(sea: SeaField, patch: Patch) -> float:
    return wp.dot(corner_heights(sea, patch.node), _weights(patch.within))


@wp.func
def tilt_of(sea: SeaField, patch: Patch) -> wp.vec3:
    """The normal of the very surface that rays hit, at any length."""
    c, t = corner_heights(sea, patch.node), patch.within
    return wp.vec3(wp.lerp(c[0] - c[1], c[2] - c[3], t[1]), 1.0, wp.lerp(c[0] - c[2], c[1] - c[3], t[0]))


@wp.func
def slope_of(sea: SeaField, patch: Patch) -> wp.vec3:
    """Along x and z, and then its divergence times the cell's width."""
    weights, total = _weights(patch.within), wp.vec3()
    for k in range(4):
        slope = wp.vec2(sea.slopes[patch.node + (k & 1) + (k >> 1) * patch.row])
        spread = slope[0] * (float(k & 1) - 0.5) + slope[1] * (float(k >> 1) - 0.5)
        total += wp.vec3(weights[k] * slope[0], weights[k] * slope[1], spread)
    return total


@wp.func
def drift_at(drifts: Drifts, x: float, z: float) -> wp.vec4:
    """At a place in the world."""
    p = wp.cw_mul(wp.vec2(x, z) - drifts.first, drifts.density)
    tiles = wp.vec2((x - drifts.period[0]) * drifts.period[2], (z - drifts.period[1]) * drifts.period[3])
    start = wp.where(wp.min(tiles) < 0.0 or wp.max(tiles) >= 1.0, drifts.size[0] * drifts.size[1], 0)
    if drifts.period[2] == 0.0:
        p = wp.min(wp.max(p, wp.vec2()), wp.vec2(drifts.size) - wp.vec2(1.0))
    low = wp.vec2(wp.floor(p[0]), wp.floor(p[1]))
    weights, total = _weights(p - low), wp.vec4()
    for k in range(4):
        row, file = (int(low[0]) + (k & 1)) & (drifts.size[0] - 1), (int(low[1]) + (k >> 1)) & (drifts.size[1] - 1)
        total += weights[k] * fetch4(drifts.values, start + row * drifts.size[1] + file)
    return total
