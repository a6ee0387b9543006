"""Where the surface lies, and where the particles are too dense or too sparse.

A cell's level is the height above its centre of the flat surface that would give it the density that it reads. Pressure
and the picture both use it, so gravity flattens the very surface that is drawn, however disordered the particles are.
"""

import warp as wp

from tarnlight.compute import intrinsics
from tarnlight.compute.intrinsics import fetch, most, saturate
from tarnlight.compute.kernels import kernel_module
from tarnlight.physics.liquid.band.stores import Stores, is_interior
from tarnlight.physics.liquid.fields import DEEP, Fields, is_given
from tarnlight.physics.liquid.grid import Grid, face_of, unit
from tarnlight.physics.liquid.solids.boundary import (
    CUT,
    LAYERS,
    NEAR_SOLID,
    OPEN_LAYERS,
    SEES_ALL,
    Boundary,
    Layers,
    is_marked,
    is_roofed,
    is_seen,
)
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)

SHALLOWEST = 1.0e-4  # the least level of a liquid cell, which bounds the ghost-fluid weights
REPAIR_RATE = 30.0  # the share of the excess density that is removed in a second
SETTLING = 2.0  # and that of the lack in fluff
MOST_EXCESS = 1.0  # a larger excess is repaired no faster
TRACE = 0.04  # of a cell's room: about what one particle fills
TRUSTED = 0.2  # a cell with less room reads too few particles to speak for its neighbours


@wp.func
def density_at_level(layers: Layers, level: float) -> float:
    density = float(0.0)
    for k in range(LAYERS):
        density += layers[k] * saturate(2.0 * (level + DEEP) - float(k))
    return density


@wp.func
def level_at_density(layers: Layers, density: float) -> float:
    level = float(-DEEP)
    left = density
    for k in range(LAYERS):
        level += 0.5 * saturate(left / most(layers[k], 1.0e-9))
        left -= layers[k]
    return level


@wp.func
def depth_at(grid: Grid, boundary: Boundary, fields: Fields, home: wp.vec3i, point: wp.vec3) -> float:
    """How far a point of the cell `home` lies under the surface of the water that has a pressure, up to DEEP."""
    low = wp.vec3i(point - wp.vec3(0.5))
    t, corner = point - wp.vec3(low) - wp.vec3(0.5), wp.dot(low, grid.stride)
    sees, total = boundary.sees[wp.dot(home, grid.stride)], wp.vec2()
    for x in range(2):
        for y in range(2):
            for z in range(2):
                weight = wp.where(x == 0, 1.0 - t[0], t[0]) * wp.where(y == 0, 1.0 - t[1], t[1])
                weight *= wp.where(z == 0, 1.0 - t[2], t[2])
                if sees == SEES_ALL or is_seen(sees, low + wp.vec3i(x, y, z) - home):
                    total += weight * wp.vec2(fields.grip[corner + x * grid.stride[0] + y * grid.stride[1] + z], 1.0)
    return wp.where(total[1] > 0.0, total[0] / wp.max(total[1], 1.0e-9), -DEEP)


@wp.func
def read_level(boundary: Boundary, i: int, density: float) -> wp.vec2:
    if density <= 0.0 or boundary.room[i] == 0.0:
        return wp.vec2(0.0, -DEEP)
    filled = density / boundary.room[i]
    if filled > 0.99999:
        return wp.vec2(filled, DEEP)
    return wp.vec2(filled, level_at_density(boundary.layers[i], density))


@wp.func
def _densities(boundary: Boundary, fields: Fields, i: int, level: float) -> wp.vec3:
    """What a cell reads, what it would read at `level`, and what it would read if full."""
    at_level = boundary.room[i]
    if level < DEEP:
        at_level = density_at_level(boundary.layers[i], level)
    return wp.vec3(fields.density[i], at_level, boundary.room[i])


@wp.func
def _mirrored_densities(grid: Grid, boundary: Boundary, fields: Fields, i: int, level: float) -> wp.vec3:
    """As `_densities`, with walls that reflect what lies behind them."""
    total = _densities(boundary, fields, i, level)
    if is_marked(boundary, i, CUT):
        for axis in range(3):
            for side in range(2):
                j = i + (2 * side - 1) * grid.stride[axis]
                closed = boundary.openings[face_of(grid, i, axis, side)] == 0.0
                closed = closed and is_seen(boundary.sees[i], (2 * side - 1) * unit(axis))
                if closed and boundary.room[j] > 0.0 and boundary.room[j] < TRUSTED:
                    rise = wp.where(axis == 1, float(2 * side - 1), 0.0)
                    total += _densities(boundary, fields, j, level - rise)
    return total


@wp.func
def _excess(grid: Grid, boundary: Boundary, fields: Fields, i: int, least_level: float) -> float:
    """Density above a full cell's, or below what the driest neighbour implies."""
    total = _mirrored_densities(grid, boundary, fields, i, least_level)
    return wp.max(total[0] - total[2], 0.0) + wp.where(least_level > 0.5, wp.min(total[0] - total[1], 0.0), 0.0)


@wp.func
def _fluff(grid: Grid, boundary: Boundary, fields: Fields, i: int) -> float:
    """What a cell on full water lacks under one that is nearly as wet. Such sparse water would stand as a mound, since
    its level is flat. The foot of a jet reads the same, so it settles only slowly."""
    below, above, sees = i - grid.stride[1], i + grid.stride[1], boundary.sees[i]
    if (
        not (is_seen(sees, unit(1)) and is_seen(sees, -unit(1)))
        or wp.min(boundary.room[below], boundary.room[above]) < TRUSTED
    ):
        return 0.0
    level, implied = fields.readings[i][1], fields.readings[above][1] + 1.0
    if level > 0.7 or fields.readings[below][1] < level + 0.8:
        return 0.0
    lack = density_at_level(boundary.layers[i], implied) - fields.density[i]
    return SETTLING / REPAIR_RATE * wp.smoothstep(0.2, 0.5, implied - level) * lack


@wp.func
def repair_of(fields: Fields, i: int, dt: float) -> float:
    """The volume that a substep shifts out of a cell. A large excess, as over a narrow hole, goes up to four times
    as fast."""
    excess = wp.clamp(fields.excess[i], -MOST_EXCESS, MOST_EXCESS)
    return wp.min(REPAIR_RATE * dt * (1.0 + 3.0 * wp.smoothstep(0.1, 0.3, wp.abs(excess))), 0.75) * excess


@wp.func
def _settle(grid: Grid, boundary: Boundary, stores: Stores, fields: Fields, i: int) -> None:
    room, sees, is_cut = boundary.room[i], boundary.sees[i], is_marked(boundary, i, CUT)
    own = fields.readings[i]
    level = float(-DEEP)
    grip = float(-DEEP)
    excess = float(0.0)
    liquid = int(0)
    if is_interior(stores, i) and not is_marked(boundary, i, NEAR_SOLID):
        level = DEEP
        grip = DEEP
        excess = fields.density[i] - room
        liquid = 1
    elif own[0] > 0.0 or (room > 0.0 and room < TRUSTED):
        least = wp.vec2(1.0e9)
        deepest = wp.where(own[0] > TRACE, own[1], -DEEP)
        steepness = float(0.0)
        for x in range(-1, 2):
            for y in range(-1, 2):
                for z in range(-1, 2):
                    j = i + x * grid.stride[0] + y * grid.stride[1] + z
                    reading = fields.readings[j]
                    if fetch(boundary.room, j) >= TRUSTED and is_seen(sees, wp.vec3i(x, y, z)):
                        least = wp.vec2(intrinsics.least(least[0], reading[0]), intrinsics.least(least[1], reading[1]))
                        deepest = most(deepest, wp.where(reading[0] > TRACE, reading[1], -DEEP))
                        if y == 0 and is_cut and own[1] < DEEP:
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
            opening += boundary.openings[3 * i + axis] + boundary.openings[face_of(grid, i, axis, 1)]
        if level > 0.0 and opening > 0.0 and wp.max(own[0], least[0]) > TRACE and not is_given(fields, i):
            liquid = 1
            level = wp.max(level, SHALLOWEST)
            under_air = least[0] < 0.75 and is_roofed(boundary.layers[i])  # a gap under a lid is no lack of water
            excess = _excess(grid, boundary, fields, i, wp.where(under_air, -DEEP, least[1] + 1.0))
            excess -= _fluff(grid, boundary, fields, i)
    fields.level[i] = level
    fields.grip[i] = grip
    fields.excess[i] = excess
    fields.liquid[i] = liquid


@wp.kernel
def settle_levels(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, stores: Stores, fields: Fields) -> None:
    """Checks each reading against those around it."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        _settle(grid, boundary, stores, fields, cell_at(grid, tiles, n))
