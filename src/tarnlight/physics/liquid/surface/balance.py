"""Shifts the surface until it encloses the volume of the water around it, as a conservative level set does.

Each block takes the shift that would balance its books and its neighbours'. What that leaves out, such as water that is
crowded far under the surface, goes to wherever the surface is steep or broken. Shading keeps the unshifted normals.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, least, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.bricks import ROW, SIDE, BrickField, node_index
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import REFINE
from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.solids.boundary import step_to
from tarnlight.physics.liquid.surface.boxes import slot_of
from tarnlight.physics.liquid.surface.pool import (
    APRON,
    BY_SOLID,
    COLUMNS,
    Pool,
    bricks_holding,
    corner_node,
    is_free,
    node_position,
    slots_in_use,
)
from tarnlight.physics.liquid.surface.tally import (
    BLOCK,
    DRAWN,
    GAIN,
    HELD,
    LOSS,
    ROUGH,
    TRIAL,
    Books,
    Entries,
    block_number,
    entries_of,
)

kernel_module(__name__)

# Shifts are in trials, and an area is the volume that a trial either way sweeps.
MOST_SHIFT = 0.28 / TRIAL  # any more could wipe out a lone drop
MOST_EVEN = 0.005 / TRIAL  # of what is left out, level water takes no more
DEEPEST = 10.0  # cells of water that a surface answers for in full, so that a drop does not answer for a tank
LEAST_ROUGH = 0.1  # of all the area; a smaller rough part takes ever less of what is left out


@wp.func
def _area(entries: Entries) -> float:
    return entries[GAIN] + entries[LOSS]


@wp.func
def _pooled(books: Books, block: wp.vec3i, roughness: float) -> Entries:
    """Of the blocks around. Level and rough water have little say in each other, so spray leaves a calm pool alone."""
    total = Entries()
    for n in range(27):
        way = step_to(n)
        if wp.min(block + way) >= 0 and wp.max(block + way - books.size) < 0:
            other = entries_of(books, block_number(books, block + way))
            unlike = wp.abs(other[ROUGH] - roughness * _area(other)) / (_area(other) + 2.0 * TRIAL)
            weight = float((2 - way[0] * way[0]) * (2 - way[2] * way[2]))  # a column counts whole
            total += weight * (1.0 - 0.9 * wp.smoothstep(0.3, 0.7, unlike)) * other
    return total


@wp.func
def _growth(entries: Entries, shift: float) -> wp.vec2:
    """What a shift adds to the drawn volume, by a parabola through the trials; and the slope there."""
    slope, bend = 0.5 * _area(entries), 0.5 * (entries[GAIN] - entries[LOSS])
    return wp.vec2(shift * (slope + bend * shift), wp.max(slope + 2.0 * bend * shift, 0.25 * slope))


@wp.kernel
def balance_blocks(books: Books) -> None:
    own, block, found = entries_of(books, wp.tid()), coordinates(books.size, wp.tid()), wp.vec4()
    totals = wp.vec3(own[HELD] - own[DRAWN], 0.0, 0.0)
    if _area(own) > 0.0:
        around, shift = _pooled(books, block, own[ROUGH] / _area(own)), float(0.0)
        for _ in range(3):
            growth = _growth(around, shift)
            shift = wp.clamp(shift + (around[HELD] - around[DRAWN] - growth[0]) / growth[1], -MOST_SHIFT, MOST_SHIFT)
        area = _area(around)
        shift *= area / wp.max(area, 2.0 * TRIAL * around[HELD] / DEEPEST)
        roughness = around[ROUGH] / area
        if shift < 0.0:  # a thread that a trial would wipe out may vanish much sooner, so it is left fat
            sturdy = 1.0 - wp.smoothstep(0.6, 0.9, roughness * around[LOSS] / (around[DRAWN] + 1.0e-6))
            shift *= sturdy
            roughness *= sturdy
        grown = _growth(own, shift)
        found = _area(own) * wp.vec4(shift, roughness, 1.0, 0.0)
        totals += wp.vec3(-grown[0], roughness * grown[1], grown[1])
    books.shifts[wp.tid()] = found
    for k in range(3):
        if totals[k] != 0.0:
            wp.atomic_add(books.totals, k, wp.int64(wp.rint(GRAINS * totals[k])))


@wp.func
def _among_blocks(node: wp.vec3i) -> wp.vec3:
    return wp.abs(node_position(node) * (1.0 / float(BLOCK)) - wp.vec3(0.5))


@wp.func
def _shift_in_layer(books: Books, foot: wp.vec3, y: int, common: float, even: float) -> wp.vec2:
    """Times an area, and then that area."""
    low, total = wp.vec3i(foot), wp.vec4()
    for x in range(2):
        for z in range(2):
            block = wp.min(wp.vec3i(low[0] + x, y, low[2] + z), books.size - wp.vec3i(1))
            weight = wp.abs((float(low[0] + 1 - x) - foot[0]) * (float(low[2] + 1 - z) - foot[2]))
            total += weight * fetch4(books.shifts, block_number(books, block))
    return wp.vec2(total[0] + common * total[1] + even * total[2], total[2] + 1.0e-9)


@wp.func
def _may_cross(field: BrickField, node: wp.vec3i) -> bool:
    """Whether every brick that holds a node has a slot."""
    begin, end = bricks_holding(field.bricks, node, node, 0)
    for z in range(begin[2], end[2]):
        for y in range(begin[1], end[1]):
            for x in range(begin[0], end[0]):
                if slot_of(field, SIDE * wp.vec3i(x, y, z)) < 0:
                    return False
    return True


@wp.kernel
def shift_nodes(first: int, books: Books, pool: Pool, field: BrickField) -> None:
    """And notes their signs. Blocks are interpolated by their areas, so those with no surface have no say."""
    left, rough, area = float(books.totals[0]), float(books.totals[1]), float(books.totals[2]) + 1.0
    even = wp.clamp(left / area, -MOST_EVEN, MOST_EVEN)
    common = (left - even * area) * rough / (rough * rough + LEAST_ROUGH * LEAST_ROUGH * area * area)
    start, end, step = my_part(slots_in_use(pool) * ROW * ROW, first + wp.tid(), pool.workers)
    for item in range(start, end, step):
        slot, x, z, signs = item // (ROW * ROW), item % ROW, (item // ROW) % ROW, int(0)
        corner, by_solid = corner_node(pool, slot), pool.corners[slot][3] == BY_SOLID
        foot = _among_blocks(corner + wp.vec3i(x, 0, z))
        layer = int(foot[1])
        below = _shift_in_layer(books, foot, layer, common, even)
        above = _shift_in_layer(books, foot, layer + 1, common, even)
        for y in range(ROW):
            at, node = wp.vec3i(x, y, z), node_index(slot, x, y, z)
            height, value = _among_blocks(corner + at)[1], float(field.values[node])
            if int(height) > layer:
                layer += 1
                below = wp.vec2(above)
                above = _shift_in_layer(books, foot, layer + 1, common, even)
            if not by_solid or is_free(pool, field, slot, at):
                near = wp.lerp(below, above, height - float(layer))
                shift = least(most(near[0] / near[1], -MOST_SHIFT), MOST_SHIFT)
                shifted = value - shift * (TRIAL * float(REFINE) * field.spacing)
                if (shifted < 0.0) != (value < 0.0) and not _may_cross(field, corner + at):
                    shifted = 1.0e-3 * value
                value = shifted
                field.values[node] = value
            signs |= wp.where(value < 0.0, 1 << y, 0)
        pool.signs[slot * COLUMNS + (z + 1) * APRON + x + 1] = signs
