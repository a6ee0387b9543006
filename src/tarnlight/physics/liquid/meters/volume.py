"""Volume and bounds of the water that rays hit: within the walls and outside solids."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, least, lowest, on_cuda, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.bricks import SIDE, BrickField, brick_number, unpack_corner
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.fields import Fields, is_given
from tarnlight.physics.liquid.grid import PAD, REFINE, Grid
from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.solids.boundary import Boundary, corner_of, distance_at
from tarnlight.physics.liquid.surface.boxes import Corners, box_shares_under, corners_of
from tarnlight.physics.liquid.surface.pool import value_at
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__, hasty=True)

NOWHERE = 1.0e30
GPU_TALLIES = 64


@wp.struct
class Extent:
    lower: wp.vec3
    upper: wp.vec3


@wp.func
def _include(extent: Extent, low: wp.vec3, high: wp.vec3) -> Extent:
    grown = Extent()
    grown.lower = wp.min(extent.lower, low)
    grown.upper = wp.max(extent.upper, high)
    return grown


@wp.func
def _corner(low: wp.vec3, high: wp.vec3, n: int) -> wp.vec3:
    return low + wp.cw_mul(high - low, wp.vec3(corner_of(n)))


@wp.func
def _corners(field: BrickField, cell: wp.vec3i, low: wp.vec3, high: wp.vec3) -> Corners:
    """Of a cell of the field, or of the part of it that a wall leaves."""
    values = corners_of(field, cell)
    shares = (high - low) * float(REFINE)
    if lowest(shares) < 0.999:
        for n in range(24):
            bit = 4 >> (n >> 3)
            if (n & bit) != 0:
                values[n & 7] = wp.lerp(values[(n & 7) ^ bit], values[n & 7], least(shares[n >> 3], 1.0))
    return values


@wp.func
def _open_box(extent: Extent, values: Corners, low: wp.vec3, high: wp.vec3) -> tuple[float, Extent]:
    if wp.max(values) < 0.0:
        return 1.0, _include(extent, low, high)
    grown = _include(extent, extent.lower, extent.upper)
    for n in range(8):
        if values[n] < 0.0:
            point = _corner(low, high, n)
            for axis in range(3):
                other = n ^ (1 << axis)
                edge = wp.lerp(point, _corner(low, high, other), _wet_share(values[n], values[other]))
                grown = _include(grown, wp.min(point, edge), wp.max(point, edge))
    return box_shares_under(wp.vec3(), values)[0], grown


@wp.func
def _wet_share(a: float, b: float) -> float:
    """Of a line between two values."""
    return -(wp.min(a, 0.0) + wp.min(b, 0.0)) / wp.max(wp.abs(a) + wp.abs(b), 1.0e-30)


@wp.func
def _cut_box(
    extent: Extent, boundary: Boundary, field: BrickField, low: wp.vec3, high: wp.vec3
) -> tuple[float, Extent]:
    """In eighths, which are thinner than any wall. Each reads the field along a vertical through its open part."""
    grown, total, half = _include(extent, extent.lower, extent.upper), float(0.0), 0.25 * (high - low)
    for n in range(8):
        middle = _corner(low + half, high - half, n)
        sample = distance_at(boundary, middle)
        depth = wp.max(wp.length(wp.cw_mul(normal_of(sample), half)), 1.0e-6)
        if sample[3] < 0.0 and sample[3] > -2.0 * depth:  # a distance is rounded off in the middle of a thin wall
            sample[3] = wp.min(distance_at(boundary, middle + depth * normal_of(sample))[3] - depth, sample[3])
        share = wp.clamp(0.5 + 0.5 * sample[3] / depth, 0.0, 1.0)
        if share > 0.0:
            middle += normal_of(sample) * (depth * (1.0 - share))
            reach = half - wp.abs(normal_of(sample)) * (depth * (1.0 - share))
            up = wp.vec3(0.0, 0.998 * wp.max(reach[1], 0.0), 0.0)
            below, above = value_at(field, middle - up), value_at(field, middle + up)
            wet = _wet_share(below, above)
            total += 0.125 * share * wet
            if share * wet > 0.01:
                dry = 2.0 * (1.0 - wet) * up
                grown = _include(
                    grown, middle - reach + dry * float(below >= 0.0), middle + reach - dry * float(above >= 0.0)
                )
    return total, grown


@wp.func
def _is_crossed(field: BrickField, first: wp.vec3i) -> bool:
    """Whether the surface may cross a cell of the grid, which is given as its first cell of the field."""
    kinds = int(0)
    for n in range(8):
        brick = (first + (REFINE - 1) * corner_of(n)) / SIDE
        entry, local = field.table[brick_number(field.bricks, brick)], first - SIDE * brick
        apart = wp.max(unpack_corner(entry[1]) - local - wp.vec3i(REFINE), local - unpack_corner(entry[1] >> 12))
        kinds |= wp.where(entry[0] >= 0, wp.where(wp.max(apart) < 0, 3, 0), -entry[0])
    return kinds == 3


@wp.func
def _volume(low: wp.vec3, high: wp.vec3) -> float:
    return (high[0] - low[0]) * (high[1] - low[1]) * (high[2] - low[2])


@wp.kernel
def tally_volume(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    field: BrickField,
    grains: wp.array[wp.int64],
    corners: wp.array[wp.vec3],
) -> None:
    """Each of the CPU's workers has a tally of its own. `corners` holds a lower and a negated upper one for each."""
    extent, total = Extent(), wp.int64(0)
    extent.lower = wp.vec3(NOWHERE)
    extent.upper = wp.vec3(-NOWHERE)
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for item in range(start, end, step):
        at, clearance = place_at(tiles, item), boundary.clearance[cell_at(grid, tiles, item)]
        if wp.min(wp.min(at - wp.vec3i(PAD), grid.last - at)) < 0 or clearance < -0.9:
            continue
        if is_given(fields, cell_at(grid, tiles, item)):  # the waves count it
            continue
        cell = REFINE * (at - wp.vec3i(PAD)) + wp.vec3i(1)
        parts = wp.where(clearance < 0.9 or _is_crossed(field, cell), REFINE, 1)
        for n in range(parts * parts * parts):
            part = wp.vec3i(n // 9, (n // 3) % 3, n % 3)
            low = wp.vec3(at) + wp.vec3(part) / float(REFINE)
            high = wp.min(low + wp.vec3(1.0 / float(parts)), grid.upper)
            if wp.min(high - low) < 1.0e-4:
                continue
            values, share = _corners(field, cell + part, low, high), float(0.0)
            if wp.min(values) < 0.0:
                distance = float(1.0)
                if clearance < 0.9:
                    distance = distance_at(boundary, 0.5 * (low + high))[3]
                if distance > 0.29:
                    share, extent = _open_box(extent, values, low, high)
                elif distance > -0.29:
                    share, extent = _cut_box(extent, boundary, field, low, high)
            total += wp.int64(wp.rint(share * _volume(low, high) * GRAINS))
    tally = wp.where(on_cuda(), (wp.tid() >> 5) % GPU_TALLIES, first + wp.tid())
    if wp.min(extent.lower - corners[2 * tally]) < 0.0 or wp.max(extent.upper + corners[2 * tally + 1]) > 0.0:
        wp.atomic_min(corners, 2 * tally, extent.lower)
        wp.atomic_min(corners, 2 * tally + 1, -extent.upper)
    total = warp_total(total)
    if leads_warp():
        wp.atomic_add(grains, tally, total)
