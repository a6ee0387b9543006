"""Volume, bounds and gauge heights of the water that rays hit: within the walls and outside solids."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.geometry.bricks import AIR, SIDE, BrickField, brick_number, field_value
from tarnlight.physics.liquid.boundary import Boundary, distance_at, rough_distance
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.surface.pool import CORNER, REFINE, node_position
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

NOWHERE = 1.0e30
Corners: Any = wp.types.vector(8, float)


@dataclass(frozen=True)
class Measurement:
    """`volume` in m^3, `bounds` [2, 3] (a point at the lower corner when dry), and the fastest particle's m/s."""

    volume: float
    bounds: NDArray[np.float64]
    max_speed: float


@wp.struct
class Tally:
    volume: float
    lower: wp.vec3
    upper: wp.vec3


@wp.func
def _value(field: BrickField, point: wp.vec3) -> float:
    return field_value(field, (point - wp.vec3(CORNER)) * float(REFINE))


@wp.func
def _corner(low: wp.vec3, high: wp.vec3, n: int) -> wp.vec3:
    return low + wp.cw_mul(high - low, wp.vec3(float(n & 1), float((n >> 1) & 1), float(n >> 2)))


@wp.func
def _share_below_zero(values: Corners) -> float:
    """Exact for a plane along the axes, and unbiased for any other."""
    spread = wp.max(values) - wp.min(values)
    return wp.clamp(0.5 - wp.dot(values, Corners(0.125)) / wp.max(spread, 1.0e-20), 0.0, 1.0)


@wp.func
def _include(tally: Tally, boundary: Boundary, point: wp.vec3) -> Tally:
    if distance_at(boundary, point)[3] > -1.0e-3:
        tally.lower = wp.min(tally.lower, point)
        tally.upper = wp.max(tally.upper, point)
    return tally


@wp.func
def _add_cell(tally: Tally, grid: Grid, boundary: Boundary, field: BrickField, low: wp.vec3, high: wp.vec3) -> Tally:
    # A point on a cell's face must not read the uncrossed brick beyond it, which holds only a sign.
    inner_low = wp.lerp(low, high, 1.0e-3)
    inner_high = wp.lerp(high, low, 1.0e-3)
    values = Corners()
    for n in range(8):
        values[n] = _value(field, _corner(inner_low, inner_high, n))
    if wp.min(values) >= 0.0:
        return tally
    sides = high - low
    wet = _share_below_zero(values)
    near_solid = rough_distance(grid, boundary, low) < 1.5
    if near_solid:
        distances = Corners()
        for n in range(8):
            distances[n] = distance_at(boundary, _corner(low, high, n))[3]
        wet *= 1.0 - _share_below_zero(distances)
    if wet <= 1.0e-3:
        return tally
    tally.volume += wet * sides[0] * sides[1] * sides[2]
    if wp.max(values) < 0.0 and not near_solid:
        tally.lower = wp.min(tally.lower, low)
        tally.upper = wp.max(tally.upper, high)
        return tally
    for n in range(8):
        if values[n] < 0.0:
            point = _corner(low, high, n)
            tally = _include(tally, boundary, point)
            for axis in range(3):
                other = n ^ (1 << axis)
                if values[other] >= 0.0:
                    along = values[n] / (values[n] - values[other])
                    tally = _include(tally, boundary, wp.lerp(point, _corner(low, high, other), along))
    return tally


@wp.kernel
def tally_columns(first: int, grid: Grid, boundary: Boundary, field: BrickField, tallies: wp.array[Tally]) -> None:
    column = first + wp.tid()
    tally = Tally()
    tally.lower = wp.vec3(NOWHERE)
    tally.upper = wp.vec3(-NOWHERE)
    for layer in range(field.bricks[1]):
        foot = wp.vec3i(column % (SIDE * field.bricks[0]), SIDE * layer, column // (SIDE * field.bricks[0]))
        if field.table[brick_number(field.bricks, foot / SIDE)][0] != AIR:
            for y in range(SIDE):
                low = wp.max(node_position(foot + wp.vec3i(0, y, 0)), grid.lower)
                high = wp.min(node_position(foot + wp.vec3i(1, y + 1, 1)), grid.upper)
                if wp.min(high - low) > 1.0e-4:
                    tally = _add_cell(tally, grid, boundary, field, low, high)
    tallies[column] = tally


@wp.func
def _share_before_zero(ends: wp.vec2) -> float:
    """Of a line that starts below zero."""
    return ends[0] / (ends[0] - wp.max(ends[1], 0.0))


@wp.kernel
def read_gauges(
    boundary: Boundary, field: BrickField, feet: wp.array[wp.vec3], top: float, heights: wp.array[float]
) -> None:
    """Climbs from the floor, through any solid, to the first air. Lengths are in metres."""
    foot = feet[wp.tid()]
    step = 0.5 * field.spacing
    height = foot[1]
    on_bottom = bool(True)
    for n in range(int(wp.ceil((top - foot[1]) / step))):
        y = foot[1] + float(n) * step
        clearance = wp.vec2()
        values = wp.vec2()
        for end in range(2):
            point = wp.vec3(foot[0], y + step * (0.001 + 0.998 * float(end)), foot[2])
            clearance[end] = distance_at(
                boundary, node_position(wp.vec3i()) + (point - field.origin) / (field.spacing * float(REFINE))
            )[3]
            values[end] = field_value(field, (point - field.origin) / field.spacing)
        if on_bottom and clearance[0] < 0.0:
            height = y + step * _share_before_zero(clearance)
        on_bottom = on_bottom and clearance[1] < 0.0
        if not on_bottom:
            if values[0] < 0.0:
                height = wp.max(height, y + step * _share_before_zero(values))
            if values[1] >= 0.0 and clearance[1] >= 0.0:
                break
    heights[wp.tid()] = wp.min(height, top)


class Meter:
    def __init__(self, water: Water) -> None:
        self._machine, self._layout, self._water = water.machine, water.layout, water

    @staticmethod
    def kernels() -> list[wp.Kernel]:
        return [tally_columns, read_gauges]

    def volume_and_bounds(self, field: BrickField) -> tuple[float, NDArray[np.float64]]:
        layout = self._layout
        tallies = self._machine.zeros(SIDE * SIDE * field.bricks[0] * field.bricks[2], Tally)
        program = Program(self._machine, "measure")
        program.spread(tally_columns, len(tallies), layout.grid, self._water.boundary, field, tallies, grain=1024)
        program.run()
        columns = tallies.numpy()
        corners = np.array([columns["lower"].min(axis=0), columns["upper"].max(axis=0)], dtype=float)
        if corners[0, 0] > corners[1, 0]:
            return 0.0, layout.bounds[[0, 0]]
        volume = float(columns["volume"].sum(dtype=float)) * layout.cell**3
        return volume, np.clip(layout.origin + corners * layout.cell, *layout.bounds)

    def heights(self, field: BrickField, points_xz: NDArray[np.float64]) -> NDArray[np.float64]:
        if len(points_xz) == 0:
            return np.zeros(0)
        machine, (lower, upper) = self._machine, self._layout.bounds
        feet = machine.array(np.clip(np.insert(points_xz, 1, lower[1], axis=1), lower, upper), wp.vec3)
        heights = machine.zeros(len(feet), float)
        program = Program(machine, "gauges")
        program.launch(read_gauges, len(feet), self._water.boundary, field, feet, upper[1], heights)
        program.run()
        return heights.numpy().astype(float)
