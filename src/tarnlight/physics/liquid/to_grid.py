"""Particles to faces: APIC (Jiang et al. 2015) with quadratic B-splines.

A thread sums one cell's particles in their sorted order and adds the result to the grid in fixed point, where the order
of threads cannot matter.
"""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import on_cuda
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.lanes import Lanes, add_row, scaled, scaled_plus, splat, tent, times, times_plus
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.band.stores import Stores, stored_density, stored_on_face
from tarnlight.physics.liquid.fields import UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import TILE_Z, Grid, Layout
from tarnlight.physics.liquid.level import read_level
from tarnlight.physics.liquid.particles import Bins, first_in
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, Boundary, at_home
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


@record
class Stencil:
    """Volume and momentum on four sheets along x."""

    v0: Lanes
    v1: Lanes
    v2: Lanes
    v3: Lanes
    m0: Lanes
    m1: Lanes
    m2: Lanes
    m3: Lanes


@wp.func
def _empty() -> Stencil:
    zero = splat(0.0)
    return Stencil(zero, zero, zero, zero, zero, zero, zero, zero)


@wp.func
def _gather(s: Stencil, x: wp.vec3, volume: float, velocity: float, slope: wp.vec3) -> Stencil:
    """Adds a particle that lies at `x` from the stencil's second node."""
    along = scaled(0.125 * FIXED_ONE * volume, _splines(STEPS_Z, x[0]))
    weight = times(_splines(STEPS_Y, x[1]), _splines(STEPS_Z, x[2]))
    middle = splat(velocity - wp.dot(slope, x))
    carried = times(weight, scaled_plus(slope[1], STEPS_Y, scaled_plus(slope[2], STEPS_Z, middle)))
    return Stencil(
        scaled_plus(along[0], weight, s.v0),
        scaled_plus(along[1], weight, s.v1),
        scaled_plus(along[2], weight, s.v2),
        scaled_plus(along[3], weight, s.v3),
        scaled_plus(along[0], scaled_plus(-slope[0], weight, carried), s.m0),
        scaled_plus(along[1], carried, s.m1),
        scaled_plus(along[2], scaled_plus(slope[0], weight, carried), s.m2),
        scaled_plus(along[3], scaled_plus(2.0 * slope[0], weight, carried), s.m3),
    )


def _adder(part: int) -> Any:
    """Parts 0 to 2 are the faces of each axis, and part 3 is the centres. Each is compiled for its own stencil."""
    sheets, rows, nodes = (3 + (part == axis) for axis in range(3))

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
            if wp.static(part < 3):
                add_row(sums, start + plane, times(momentum, seen), j, nodes)

    @wp.func
    def add(grid: Grid, sums: wp.array[wp.int64], cell: int, sees: int, s: Stencil) -> None:
        own = scaled(1.0, s.v1)
        if wp.static(part == 3) and sees != SEES_ALL:  # see `unseen_weight`
            seen = times_plus(s.v0, _seen(sees, 0), times_plus(s.v1, _seen(sees, 1), times(s.v2, _seen(sees, 2))))
            unseen = s.v0 + s.v1 + s.v2 - seen
            for j in range(3):
                own[5] += unseen[4 * j] + unseen[4 * j + 1] + unseen[4 * j + 2]
        add_sheet(grid, sums, cell, sees, 0, s.v0, s.m0)
        add_sheet(grid, sums, cell, sees, 1, own, s.m1)
        add_sheet(grid, sums, cell, sees, 2, s.v2, s.m2)
        if wp.static(sheets == 4):
            add_sheet(grid, sums, cell, sees, 3, s.v3, s.m3)

    return add


_add_x, _add_y, _add_z, _add_centres = map(_adder, range(4))


def _spreader(*parts: int) -> Any:
    """A GPU's thread has registers for one part. The CPU takes all four at once, since they share their splines."""
    has_x, has_y, has_z, has_centres = (part in parts for part in range(4))

    @wp.func
    def spread(grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], cell: int, home: wp.vec3i) -> None:
        x, y, z, centres = _empty(), _empty(), _empty(), _empty()
        is_affine = wp.where(bins.residuals.shape[0] > 0, 0.0, 1.0)
        for p in range(first_in(bins, cell), first_in(bins, cell + 1)):
            particle = bins.particles[p]
            f = at_home(particle.position, home) - wp.vec3(home)  # from the lower faces
            c, volume, velocity, affine = (
                f - wp.vec3(0.5),
                particle.volume,
                particle.velocity,
                is_affine * particle.affine,
            )
            if wp.static(has_x):
                x = _gather(x, wp.vec3(f[0], c[1], c[2]), volume, velocity[0], affine[0])
            if wp.static(has_y):
                y = _gather(y, wp.vec3(c[0], f[1], c[2]), volume, velocity[1], affine[1])
            if wp.static(has_z):
                z = _gather(z, wp.vec3(c[0], c[1], f[2]), volume, velocity[2], affine[2])
            if wp.static(has_centres):
                centres = _gather(centres, c, volume, 0.0, wp.vec3())
        sees = boundary.sees[cell]
        if wp.static(has_x):
            _add_x(grid, sums, cell, sees, x)
        if wp.static(has_y):
            _add_y(grid, sums, cell, sees, y)
        if wp.static(has_z):
            _add_z(grid, sums, cell, sees, z)
        if wp.static(has_centres):
            _add_centres(grid, sums, cell, sees, centres)

    return spread


_spread_x, _spread_y, _spread_z, _spread_centres = map(_spreader, range(4))
_spread_all = _spreader(*range(4))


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
            part, home = n // count, place_at(tiles, n % count)
            if part == 0:
                _spread_x(grid, boundary, bins, sums, cell, home)
            elif part == 1:
                _spread_y(grid, boundary, bins, sums, cell, home)
            elif part == 2:
                _spread_z(grid, boundary, bins, sums, cell, home)
            else:
                _spread_centres(grid, boundary, bins, sums, cell, home)


@wp.kernel
def spread_slabs(first: int, grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], phase: int) -> None:
    """For the CPU, whose additions are not atomic: its threads take the even slabs, and then the odd ones."""
    if on_cuda():  # spares its compiler
        return
    rows = SLAB * grid.stride[0] // TILE_Z
    begin = (2 * (first + wp.tid()) + phase) * rows
    for row in range(begin, wp.min(begin + rows, bins.starts.rows.shape[0] - 1)):
        if bins.starts.rows[row] > 0:
            start = coordinates(grid.size, TILE_Z * row)
            for z in range(TILE_Z):
                cell = TILE_Z * row + z
                if first_in(bins, cell + 1) > first_in(bins, cell):
                    _spread_all(grid, boundary, bins, sums, cell, start + wp.vec3i(0, 0, z))


@wp.kernel
def collect_sums(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, sums: wp.array[wp.int64], stores: Stores, fields: Fields
) -> None:
    cells = fields.density.shape[0]
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for item in range(start, end, step):
        cell, totals = cell_at(grid, tiles, item), Sums()
        for n in range(SUMS):
            totals[n] = float(sums[n * cells + cell])
        for n in range(SUMS):
            if totals[n] != 0.0:
                sums[n * cells + cell] = wp.int64(0)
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
