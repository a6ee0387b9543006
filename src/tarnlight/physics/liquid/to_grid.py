"""Particles to faces: APIC (Jiang et al. 2015) with quadratic B-splines.

A thread sums one cell's particles in their sorted order and adds the result to the grid in fixed point, where the order
of threads cannot matter.
"""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.lanes import Lanes, add_row, scaled, scaled_plus, splat, tent, times, times_plus
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.band.stores import Stores, stored_density, stored_on_face
from tarnlight.physics.liquid.boundary import SEES_ALL, Boundary, at_home
from tarnlight.physics.liquid.fields import UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import TILE_Z, Grid, Layout, plain
from tarnlight.physics.liquid.level import read_level
from tarnlight.physics.liquid.particles import Bins, first_in
from tarnlight.physics.liquid.tiles import TILE_CELLS, Tiles, cell_at, my_cells, over_tiles, place_at, tile_count

kernel_module(__name__)

FIXED_ONE = float(2**32)
SUMS = 7  # planes of sums, by cell: volume and momentum on each axis's faces, then volume at the centres
SLAB = 3  # layers of cells; slabs this far apart write to no common face

Sums: Any = wp.types.vector(SUMS, float)
# Lanes are a sheet of four rows along y, of four nodes along z.
STEPS_Y = wp.constant(Lanes(*(float(lane // 4 - 1) for lane in range(16))))
STEPS_Z = wp.constant(Lanes(*(float(lane % 4 - 1) for lane in range(16))))


@wp.func
def _splines(steps: Lanes, offset: float) -> Lanes:
    """Twice `spline(offset - steps)`."""
    outer, inner = tent(steps, offset, 1.5), tent(steps, offset, 0.5)
    return times_plus(outer, outer, times(inner, scaled(-3.0, inner)))


@wp.func
def _seen(sees: int, i: int) -> Lanes:
    """Ones where a cell sees the nodes of sheet `i`. A face counts as the cell above it, but for the last."""
    seen = Lanes()
    for j in range(4):
        for k in range(4):
            seen[4 * j + k] = float((sees >> (9 * wp.min(i, 2) + 3 * wp.min(j, 2) + wp.min(k, 2))) & 1)
    return seen


def _spreader(part: int) -> Any:
    """Parts 0 to 2 are the faces of each axis, and part 3 is the centres. Each is compiled for its own stencil."""
    axis, has_momentum = part % 3, part < 3
    sheets, rows, nodes = (3 + (part == a) for a in range(3))
    shift = wp.vec3(*(0.5 * (part != a) for a in range(3)))

    @wp.func
    def add_sheet(
        grid: Grid, sums: wp.array[wp.int64], cell: int, sees: int, i: int, volume: Lanes, momentum: Lanes
    ) -> None:
        seen, plane = splat(1.0), grid.size[0] * grid.stride[0]
        if sees != SEES_ALL:
            seen = _seen(sees, i)
        for j in range(rows):
            start = 2 * part * plane + cell + (i - 1) * grid.stride[0] + (j - 1) * grid.stride[1] - 1
            add_row(sums, start, times(volume, seen), j, nodes)
            if has_momentum:
                add_row(sums, start + plane, times(momentum, seen), j, nodes)

    @wp.func
    def spread(grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], cell: int, home: wp.vec3i) -> None:
        v0, v1, v2, v3 = splat(0.0), splat(0.0), splat(0.0), splat(0.0)  # volumes, by sheet
        m0, m1, m2, m3 = splat(0.0), splat(0.0), splat(0.0), splat(0.0)  # and momenta
        is_affine = wp.where(bins.residuals.shape[0] > 0, 0.0, 1.0)
        for p in range(first_in(bins, cell), first_in(bins, cell + 1)):
            particle = bins.particles[plain(p)]
            x = at_home(particle.position, home) - wp.vec3(home) - shift
            slope = is_affine * particle.affine[axis]
            along = scaled(0.125 * FIXED_ONE * particle.volume, _splines(STEPS_Z, x[0]))
            weight = times(_splines(STEPS_Y, x[1]), _splines(STEPS_Z, x[2]))
            velocity = splat(particle.velocity[axis] - wp.dot(slope, x))
            carried = times(weight, scaled_plus(slope[1], STEPS_Y, scaled_plus(slope[2], STEPS_Z, velocity)))
            v0 = scaled_plus(along[0], weight, v0)
            v1 = scaled_plus(along[1], weight, v1)
            v2 = scaled_plus(along[2], weight, v2)
            v3 = scaled_plus(along[3], weight, v3)
            m0 = scaled_plus(along[0], scaled_plus(-slope[0], weight, carried), m0)
            m1 = scaled_plus(along[1], carried, m1)
            m2 = scaled_plus(along[2], scaled_plus(slope[0], weight, carried), m2)
            m3 = scaled_plus(along[3], scaled_plus(2.0 * slope[0], weight, carried), m3)
        sees = boundary.sees[plain(cell)]
        if wp.static(not has_momentum) and sees != SEES_ALL:  # see `unseen_weight`
            unseen = v0 + v1 + v2 - times(v0, _seen(sees, 0)) - times(v1, _seen(sees, 1)) - times(v2, _seen(sees, 2))
            for j in range(3):
                v1[5] += unseen[4 * j] + unseen[4 * j + 1] + unseen[4 * j + 2]
        add_sheet(grid, sums, cell, sees, 0, v0, m0)
        add_sheet(grid, sums, cell, sees, 1, v1, m1)
        add_sheet(grid, sums, cell, sees, 2, v2, m2)
        if sheets == 4:
            add_sheet(grid, sums, cell, sees, 3, v3, m3)

    return spread


_spread_x, _spread_y, _spread_z, _spread_centres = map(_spreader, range(4))


@wp.func
def _spread_cell(
    grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], cell: int, home: wp.vec3i, parts: int
) -> None:
    """`parts` has a bit for each."""
    if parts & 1:
        _spread_x(grid, boundary, bins, sums, cell, home)
    if parts & 2:
        _spread_y(grid, boundary, bins, sums, cell, home)
    if parts & 4:
        _spread_z(grid, boundary, bins, sums, cell, home)
    if parts & 8:
        _spread_centres(grid, boundary, bins, sums, cell, home)


@wp.kernel
def spread_cells(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64]
) -> None:
    """For a GPU: an item is one part of one cell."""
    count = tile_count(tiles) * TILE_CELLS
    start, end, step = my_cells(tiles, first + wp.tid(), 4)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n % count)
        if first_in(bins, cell + 1) > first_in(bins, cell):
            _spread_cell(grid, boundary, bins, sums, cell, place_at(tiles, n % count), 1 << (n // count))


@wp.kernel
def spread_slabs(first: int, grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], phase: int) -> None:
    """For the CPU, whose additions are not atomic: its threads take the even slabs, and then the odd ones."""
    rows = SLAB * grid.stride[0] // TILE_Z
    begin = (2 * (first + wp.tid()) + phase) * rows
    for row in range(begin, wp.min(begin + rows, bins.starts.rows.shape[0] - 1)):
        if bins.starts.rows[row] > 0:
            start = coordinates(grid.size, TILE_Z * row)
            for z in range(TILE_Z):
                cell = TILE_Z * row + z
                if first_in(bins, cell + 1) > first_in(bins, cell):
                    _spread_cell(grid, boundary, bins, sums, cell, start + wp.vec3i(0, 0, z), 15)


@wp.kernel
def collect_sums(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, sums: wp.array[wp.int64], stores: Stores, fields: Fields
) -> None:
    cells = fields.density.shape[0]
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for item in range(start, end, step):
        cell, totals = cell_at(grid, tiles, item), Sums()
        for n in range(SUMS):
            totals[n] = float(sums[plain(n * cells + cell)])
        for n in range(SUMS):
            if totals[n] != 0.0:
                sums[plain(n * cells + cell)] = wp.int64(0)
        density = totals[SUMS - 1] / FIXED_ONE
        if stores.cells.shape[0] > 0:
            density += stored_density(grid, stores, place_at(tiles, item), cell)
            for axis in range(3):
                stored = FIXED_ONE * stored_on_face(grid, stores, cell, axis)
                totals[2 * axis] += stored[0]
                totals[2 * axis + 1] += stored[1]
        for axis in range(3):
            volume = totals[2 * axis]
            velocity = wp.where(volume > 0.0, totals[2 * axis + 1] / wp.max(volume, 1.0), 0.0)
            fields.faces[3 * cell + axis] = wp.vec2(velocity, 0.0)
            fields.ages[3 * cell + axis] = wp.where(volume > 0.0, WAITING, UNUSED)
        fields.density[cell] = density
        fields.readings[cell] = read_level(boundary, cell, density)


class GridTransfer:
    def __init__(self, machine: Machine, layout: Layout) -> None:
        self._layout = layout
        self._sums = machine.zeros(SUMS * layout.cells, wp.int64)

    def to_grid(
        self, program: Program, tiles: Tiles, boundary: Boundary, bins: Bins, stores: Stores, fields: Fields
    ) -> None:
        grid, pairs = self._layout.grid, -(-self._layout.size[0] // (2 * SLAB))
        if program.machine.is_cuda:
            over_tiles(program, spread_cells, grid, tiles, boundary, bins, self._sums)
        else:
            grain = 1 if tiles.workers > 1 else pairs
            for phase in range(2):
                program.spread(spread_slabs, pairs, grid, boundary, bins, self._sums, phase, grain=grain)
        over_tiles(program, collect_sums, grid, tiles, boundary, self._sums, stores, fields)
