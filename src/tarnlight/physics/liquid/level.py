"""Where the surface lies, and where the particles are too dense or too sparse.

A cell's level is the height above its centre of the flat surface that would give it the density that it reads. Pressure
and the picture both use it, so gravity flattens the very surface that is drawn, however disordered the particles are.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.boundary import LAYERS, OPEN_LAYERS, Boundary, Layers, is_roofed
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, Layout, plain

kernel_module(__name__)

DEEP = 1.5  # the reach of a cell's B-spline: a level lies between -DEEP and DEEP
SHALLOWEST = 1.0e-4  # the least level of a liquid cell, which bounds the ghost-fluid weights
TRACE = 0.04  # of a cell's room: about what one particle fills
TRUSTED = 0.2  # a cell with less room reads too few particles to speak for its neighbours


@wp.func
def density_at_level(layers: Layers, level: float) -> float:
    density = float(0.0)
    for k in range(LAYERS):
        density += layers[k] * wp.clamp(2.0 * (level + DEEP) - float(k), 0.0, 1.0)
    return density


@wp.func
def level_at_density(layers: Layers, density: float) -> float:
    level = float(-DEEP)
    left = density
    for k in range(LAYERS):
        level += 0.5 * wp.clamp(left / wp.max(layers[k], 1.0e-9), 0.0, 1.0)
        left -= layers[k]
    return level


@wp.kernel
def read_levels(first: int, boundary: Boundary, fields: Fields) -> None:
    i = first + wp.tid()
    reading = wp.vec2(0.0, -DEEP)
    density = fields.density[i]
    if density > 0.0 and boundary.room[i] > 0.0:
        filled = density / boundary.room[i]
        reading = wp.vec2(filled, wp.where(filled > 0.99999, DEEP, level_at_density(boundary.layers[i], density)))
    fields.readings[i] = reading


@wp.func
def _densities(boundary: Boundary, fields: Fields, i: int, level: float) -> wp.vec3:
    """What a cell reads, what it would read at `level`, and what it would read if full."""
    at_level = boundary.room[i]
    if level < DEEP:
        at_level = density_at_level(boundary.layers[i], level)
    return wp.vec3(fields.density[i], at_level, boundary.room[i])


@wp.func
def _excess(grid: Grid, boundary: Boundary, fields: Fields, i: int, least_level: float) -> float:
    """Density above a full cell's, or below what the driest neighbour implies. Walls reflect what lies behind them."""
    total = _densities(boundary, fields, i, least_level)
    if boundary.room[i] < 1.0:
        for axis in range(3):
            for side in range(2):
                j = i + (2 * side - 1) * grid.stride[axis]
                closed = boundary.openings[3 * wp.max(i, j) + axis] == 0.0
                if closed and boundary.room[j] > 0.0 and boundary.room[j] < TRUSTED:
                    rise = wp.where(axis == 1, float(2 * side - 1), 0.0)
                    total += _densities(boundary, fields, j, least_level - rise)
    return wp.max(total[0] - total[2], 0.0) + wp.where(least_level > 0.5, wp.min(total[0] - total[1], 0.0), 0.0)


@wp.kernel
def settle_levels(first: int, grid: Grid, boundary: Boundary, fields: Fields) -> None:
    """Checks each reading against those around it."""
    i = first + wp.tid()
    room = boundary.room[i]
    own = fields.readings[i]
    level = float(-DEEP)
    grip = float(-DEEP)
    excess = float(0.0)
    liquid = int(0)
    if own[0] > 0.0 or (room > 0.0 and room < TRUSTED):
        least = wp.vec2(1.0e9)
        deepest = wp.where(own[0] > TRACE, own[1], -DEEP)
        steepness = float(0.0)
        for x in range(-1, 2):
            for y in range(-1, 2):
                for z in range(-1, 2):
                    j = plain(i + x * grid.stride[0] + y * grid.stride[1] + z)
                    reading = fields.readings[j]
                    if boundary.room[j] >= TRUSTED:
                        least = wp.min(least, reading)
                        deepest = wp.max(deepest, wp.where(reading[0] > TRACE, reading[1], -DEEP))
                        if y == 0 and room < 1.0:
                            if_flat = density_at_level(boundary.layers[j], own[1]) / boundary.room[j]
                            steepness = wp.max(steepness, wp.abs(wp.min(reading[0], 1.0) - if_flat))
        if least[1] > DEEP:
            least = own
        # A steep surface is taken to cross the solid as it crosses the open part of the cell.
        level = wp.lerp(own[1], level_at_density(OPEN_LAYERS, own[0]), wp.smoothstep(0.2, 0.5, steepness))
        # With water all around, a slight lack must not open a gap under a solid.
        level = wp.lerp(level, DEEP, wp.smoothstep(0.72, 0.85, least[0]))
        grip = wp.where(deepest > 0.0, wp.where(room < TRUSTED, deepest, level), -DEEP)
        opening = float(0.0)
        for axis in range(3):
            opening += boundary.openings[3 * i + axis] + boundary.openings[3 * (i + grid.stride[axis]) + axis]
        if level > 0.0 and opening > 0.0 and wp.max(own[0], least[0]) > TRACE:
            liquid = 1
            level = wp.max(level, SHALLOWEST)
            under_air = least[0] < 0.75 and is_roofed(boundary.layers[i])  # a gap under a lid is no lack of water
            excess = _excess(grid, boundary, fields, i, wp.where(under_air, -DEEP, least[1] + 1.0))
    fields.level[i] = level
    fields.grip[i] = grip
    fields.excess[i] = excess
    fields.liquid[i] = liquid


def find_levels(program: Program, layout: Layout, boundary: Boundary, fields: Fields) -> None:
    program.spread(read_levels, layout.cells, boundary, fields, grain=65536)
    program.spread(settle_levels, layout.cells, layout.grid, boundary, fields, grain=32768)
