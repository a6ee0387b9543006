"""The books of each block of cells: the water that it holds, and how much is drawn there now or after a trial shift."""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import fetch, least, most, on_cuda
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.geometry.bricks import SIDE, WATER, BrickField, node_index
from tarnlight.physics.liquid.band.stores import Stores
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import CORNER, PAD, REFINE, Grid, Layout, centre_of, unit
from tarnlight.physics.liquid.particles import GRAINS, Bins, first_in
from tarnlight.physics.liquid.solids.boundary import (
    SITE_VOLUME,
    Boundary,
    corner_of,
    middle_of,
    neighbour,
    open_site,
    site_index,
)
from tarnlight.physics.liquid.solids.cutting import CLOSE
from tarnlight.physics.liquid.surface.boxes import box_shares_under, corners_of, shares_under, slot_of
from tarnlight.physics.liquid.surface.pool import Pool, is_free
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at, place_by_tile

kernel_module(__name__)

BLOCK = 4  # cells along a block, which so lies within one tile
CELL_BYTES = 1
TRIAL = 0.14  # the shift that is tried either way, in cells where the surface is flat
PITCH = wp.constant(wp.vec3(0.125, 0.5, 0.125))  # between planes of seeded particles, if their layers are staggered
# A block's entries: its water; what is drawn; what a trial adds and takes away; the part of those that is not level.
HELD, DRAWN, GAIN, LOSS, ROUGH, ENTRIES = range(6)
Entries: Any = wp.types.vector(ENTRIES, float)


@wp.struct
class Books:
    size: wp.vec3i
    entries: wp.array[int]  # by block, in grains
    shifts: wp.array[wp.vec4]  # by block: its shift, its roughness and one, each times the area of its surface
    totals: wp.array[wp.int64]  # the water that those shifts leave out; the rough area; all the area


@wp.func
def block_number(books: Books, block: wp.vec3i) -> int:
    return (block[0] * books.size[1] + block[1]) * books.size[2] + block[2]


@wp.func
def entries_of(books: Books, number: int) -> Entries:
    entries = Entries()
    for n in range(ENTRIES):
        entries[n] = float(books.entries[ENTRIES * number + n]) * (1.0 / GRAINS)
    return entries


@wp.func
def _enter(books: Books, at: wp.vec3i, entry: int, volume: float) -> None:
    if volume != 0.0:
        wp.atomic_add(books.entries, ENTRIES * block_number(books, at / BLOCK) + entry, int(wp.rint(GRAINS * volume)))


@wp.func
def _room(boundary: Boundary, cell: int) -> float:
    return boundary.halves[cell][0] + boundary.halves[cell][1]


@wp.func
def _is_open(boundary: Boundary, cell: int) -> bool:
    return boundary.clearance[cell] >= CLOSE and _room(boundary, cell) == 1.0


@wp.kernel
def tally_water(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, stores: Stores, books: Books
) -> None:
    """A particle counts as a box of one pitch, or a layer of them would change blocks all at once."""
    if first + wp.tid() == 0:
        for k in range(3):
            books.totals[k] = wp.int64(0)
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    pitch = wp.lerp(wp.vec3(0.5), PITCH, grid.stagger)
    for n in range(start, end, step):
        i, at = cell_at(grid, tiles, n), place_at(tiles, n)
        if _room(boundary, i) == 0.0:  # water that an edit has left in a solid is not drawn
            continue
        way = (
            (at + wp.vec3i(1)) / BLOCK + (at - wp.vec3i(1)) / BLOCK - 2 * (at / BLOCK)
        )  # to the blocks that it touches
        held, beyond = float(0.0), wp.vec3()
        for p in range(first_in(bins, i), first_in(bins, i + 1)):
            volume, offset = bins.particles[p].volume, bins.particles[p].position - centre_of(at)
            out = wp.cw_div(wp.cw_mul(offset, wp.vec3(way)) - wp.vec3(0.5), pitch) + wp.vec3(0.5)
            held += volume
            beyond += volume * wp.vec3(most(out[0], 0.0), most(out[1], 0.0), most(out[2], 0.0))
        if stores.cells.shape[0] > 0:
            held += stores.cells[i].volume
        for axis in range(3):
            if beyond[axis] > 0.0 and _is_open(boundary, i) and _is_open(boundary, i + way[axis] * grid.stride[axis]):
                _enter(books, at + way[axis] * unit(axis), HELD, beyond[axis])
                held -= beyond[axis]
        _enter(books, at, HELD, held)


@wp.func
def _parts() -> int:
    """The threads that share a cell."""
    return wp.where(on_cuda(), 3, 1)


@wp.func
def _shares_of_line(pool: Pool, field: BrickField, middle: wp.vec3, height: float, trials: wp.vec3) -> wp.vec3:
    p = (middle - wp.vec3(CORNER)) * float(REFINE)
    cell = wp.vec3i(p)
    slot, values = slot_of(field, cell), corners_of(field, cell)
    value, rise, freedom = float(0.0), float(0.0), float(0.0)
    for x in range(2):
        for y in range(2):
            for z in range(2):
                near = wp.abs(wp.vec3(cell + wp.vec3i(1 - x, 1 - y, 1 - z)) - p)
                value += near[0] * near[1] * near[2] * values[4 * x + 2 * y + z]
                rise += near[0] * float(2 * y - 1) * near[2] * values[4 * x + 2 * y + z]
                if slot >= 0 and is_free(pool, field, slot, cell - SIDE * (cell / SIDE) + wp.vec3i(x, y, z)):
                    freedom += near[0] * near[1] * near[2]
    return shares_under(freedom * trials, value, rise * height * float(REFINE))


@wp.func
def _drawn_in_sites(
    grid: Grid, boundary: Boundary, pool: Pool, field: BrickField, at: wp.vec3i, trials: wp.vec3, part: int
) -> wp.vec3:
    """Those whose home is this cell. They are read along a vertical, as they are filled, so still water balances."""
    total = wp.vec3()
    for n in range(part, 64, _parts()):
        site = 2 * at + wp.vec3i(n >> 4, (n >> 2) & 3, n & 3) - wp.vec3i(1)
        if int(boundary.homes[site_index(grid, site)]) == neighbour(at - site / 2):
            found = open_site(grid, boundary, site)
            if found[3] > 0.0:
                point, height = wp.vec3(found[0], found[1], found[2]), 0.5 - 2.0 * wp.abs(found[1] - middle_of(site)[1])
                total += SITE_VOLUME * found[3] * _shares_of_line(pool, field, point, height, trials)
    return total


@wp.func
def _drawn_in_boxes(field: BrickField, first: wp.vec3i, trials: wp.vec3, part: int) -> wp.vec3:
    total = wp.vec3()
    for n in range(part, REFINE * REFINE * REFINE, _parts()):
        values = corners_of(field, first + wp.vec3i(n % REFINE, (n // REFINE) % REFINE, n // (REFINE * REFINE)))
        low, high = float(values[0]), float(values[0])
        for k in range(4):
            low = least(low, least(values[k], values[k + 4]))
            high = most(high, most(values[k], values[k + 4]))
        if high < trials[0]:
            total += wp.vec3(1.0)
        elif low < trials[2]:
            total += box_shares_under(trials, values)
    return total / float(REFINE * REFINE * REFINE)


@wp.kernel
def tally_drawn(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    pool: Pool,
    field: BrickField,
    books: Books,
) -> None:
    """The CPU's threads take whole tiles, so no two of them add to one block."""
    trials = wp.vec3(-1.0, 0.0, 1.0) * (TRIAL * float(REFINE) * field.spacing)
    start, end, step = my_cells(tiles, first + wp.tid(), _parts())
    for n in range(start, end, step):
        at, part = place_by_tile(tiles, n // _parts()), n % _parts()
        i = wp.dot(at, grid.stride)
        if fields.density[i] == 0.0 or _room(boundary, i) == 0.0:
            continue
        corner = REFINE * (at - wp.vec3i(PAD)) + wp.vec3i(1)
        low, high, rise, sprayed = float(1.0e30), float(-1.0e30), float(0.0), int(0)
        for x in range(2):
            for k in range(4):
                node = corner + REFINE * corner_of(4 * x + k)
                slot = slot_of(field, node)
                value = wp.where(slot == WATER, -field.spacing, field.spacing)
                if slot >= 0:
                    value = fetch(field.values, node_index(slot, node[0] % SIDE, node[1] % SIDE, node[2] % SIDE))
                    sprayed |= pool.sprayed[slot]
                low = least(low, value)
                high = most(high, value)
                rise += value * wp.where(k < 2, -0.25, 0.25)
        drawn = wp.vec3(wp.where(high < 0.0 and part == 0, _room(boundary, i), 0.0))
        if (high > trials[0] and low < trials[2]) or sprayed != 0:  # only spray can pass between a cell's corners
            if _is_open(boundary, i):
                drawn = _drawn_in_boxes(field, corner, trials, part)
            else:
                drawn = _drawn_in_sites(grid, boundary, pool, field, at, trials, part)
        _enter(books, at, DRAWN, drawn[1])
        _enter(books, at, GAIN, drawn[2] - drawn[1])
        _enter(books, at, LOSS, drawn[1] - drawn[0])
        _enter(books, at, ROUGH, (drawn[2] - drawn[0]) * wp.smoothstep(0.1, 0.5, 1.0 - rise / (high - low + 1.0e-20)))


def make_books(machine: Machine, layout: Layout) -> Books:
    books, count = Books(), layout.cells // BLOCK**3
    books.size = wp.vec3i(*(side // BLOCK for side in layout.size))
    books.entries, books.shifts = machine.zeros(ENTRIES * count, int), machine.zeros(count, wp.vec4)
    books.totals = machine.zeros(3, wp.int64)
    return books
