"""Volume and bounds of the water that rays hit: within the walls and outside solids."""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, on_cuda, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.bricks import AIR, SIDE, WATER, BrickField, brick_number
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.boundary import Boundary, corner_of, distance_at
from tarnlight.physics.liquid.grid import PAD, Grid
from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.surface.pool import REFINE, value_at
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

NOWHERE = 1.0e30
GPU_TALLIES = 64
Corners: Any = wp.types.vector(8, float)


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
def _corners(field: BrickField, low: wp.vec3, high: wp.vec3) -> Corners:
    """A point on a cell's face must not read the uncrossed brick beyond it, which holds only a sign."""
    inner_low, inner_high = wp.lerp(low, high, 1.0e-3), wp.lerp(high, low, 1.0e-3)
    values = Corners()
    for n in range(8):
        values[n] = value_at(field, _corner(inner_low, inner_high, n))
    return values


@wp.func
def _open_box(extent: Extent, values: Corners, low: wp.vec3, high: wp.vec3) -> tuple[float, Extent]:
    """The wet share is exact for a plane along the axes, and unbiased for any other."""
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
    return wp.clamp(0.5 - wp.dot(values, Corners(0.125)) / (wp.max(values) - wp.min(values)), 0.0, 1.0), grown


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
def _kind(field: BrickField, at: wp.vec3i) -> int:
    """AIR or WATER if that is all that a cell of the grid holds."""
    node = REFINE * (at - wp.vec3i(PAD)) + wp.vec3i(1)
    kind = field.table[brick_number(field.bricks, node / SIDE)][0]
    for n in range(1, 8):
        if field.table[brick_number(field.bricks, (node + (REFINE - 1) * corner_of(n)) / SIDE)][0] != kind:
            return 0
    return kind


@wp.func
def _volume(low: wp.vec3, high: wp.vec3) -> float:
    return (high[0] - low[0]) * (high[1] - low[1]) * (high[2] - low[2])


@wp.kernel
def tally_volume(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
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
        kind = _kind(field, at)
        if kind == AIR:
            continue
        parts = wp.where(kind == WATER and clearance > 0.9, 1, REFINE)
        for n in range(parts * parts * parts):
            low = wp.vec3(at) + wp.vec3(wp.vec3i(n // 9, (n // 3) % 3, n % 3)) / float(parts)
            high = wp.min(low + wp.vec3(1.0 / float(parts)), grid.upper)
            if wp.min(high - low) < 1.0e-4:
                continue
            values, share = _corners(field, low, high), float(0.0)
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
