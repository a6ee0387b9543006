"""Particles to faces: APIC (Jiang et al. 2015) with quadratic B-splines.

A thread sums one cell's particles in their sorted order and adds the result to the grid in fixed point, where the order
of threads cannot matter.
"""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.band.stores import Stores, stored_density, stored_on_face
from tarnlight.physics.liquid.boundary import SEES_ALL, Boundary, at_home
from tarnlight.physics.liquid.fields import UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import TILE_Z, Grid, Layout, plain, spline, spline_weights
from tarnlight.physics.liquid.level import read_level
from tarnlight.physics.liquid.particles import Bins, first_in
from tarnlight.physics.liquid.tiles import TILE_CELLS, Tiles, cell_at, my_cells, over_tiles, place_at, tile_count

kernel_module(__name__)

FIXED_ONE = float(2**32)
SUMS = 7  # planes of sums, by cell: volume and momentum on each axis's faces, then volume at the centres
SLAB = 3  # layers of cells; slabs this far apart write to no common face

Sums: Any = wp.types.vector(SUMS, float)
Stencil: Any = wp.types.matrix((9, 4), float)  # three by three rows of four faces along the axis


@wp.func
def _add(sums: wp.array[wp.int64], corner: int, stride: wp.vec3i, stencil: Stencil) -> None:
    for j in range(3):
        for k in range(3):
            for i in range(4):
                wp.atomic_add(sums, plain(corner + wp.dot(stride, wp.vec3i(i, j, k))), wp.int64(stencil[3 * j + k, i]))


@wp.func
def _pick(v: Any, axis: int) -> Any:
    """`v[axis]`. Indexing by a variable would move `v` out of a GPU's registers."""
    return wp.where(axis == 0, v[0], wp.where(axis == 1, v[1], v[2]))


@wp.func
def _rotated(v: Any, axis: int) -> Any:
    """`v` starting from `axis`."""
    if axis == 1:
        return type(v)(v[1], v[2], v[0])
    if axis == 2:
        return type(v)(v[2], v[0], v[1])
    return v


@wp.func
def _spread_cell(grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], cell: int, part: int) -> None:
    """Parts 0 to 2 are the faces of each axis, and part 3 is the centres."""
    a = part % 3
    home = coordinates(grid.size, cell)
    origin = wp.vec3(_rotated(home, a)) + wp.vec3(wp.where(part == 3, 0.5, 0.0), 0.5, 0.5)
    steps = wp.vec4(-1.0, 0.0, 1.0, 2.0)
    volume = Stencil()
    momentum = Stencil()
    for p in range(first_in(bins, cell), first_in(bins, cell + 1)):
        particle = bins.particles[p]
        x = _rotated(at_home(particle.position, home), a) - origin
        slope = wp.where(bins.residuals.shape[0] > 0, wp.vec3(), _rotated(_pick(particle.affine, a), a))
        along = wp.vec4(spline(x[0] + 1.0), spline(x[0]), spline(x[0] - 1.0), spline(x[0] - 2.0))
        along *= FIXED_ONE * particle.volume
        velocity = wp.vec4(_pick(particle.velocity, a) - wp.dot(slope, x)) + slope[0] * steps
        wb = spline_weights(x[1])
        wc = spline_weights(x[2])
        for j in range(3):
            for k in range(3):
                weight = (wb[j] * wc[k]) * along
                volume[3 * j + k] += weight
                momentum[3 * j + k] += wp.cw_mul(weight, velocity + wp.vec4(steps[j] * slope[1] + steps[k] * slope[2]))
    sees = boundary.sees[cell]
    if sees != SEES_ALL:
        bits = _rotated(wp.vec3i(9, 3, 1), a)
        for j in range(3):
            for k in range(3):
                for i in range(4):
                    if ((sees >> wp.dot(bits, wp.vec3i(wp.min(i, 2), j, k))) & 1) == 0:
                        if part == 3 and (i != 1 or j != 1 or k != 1):  # see `unseen_weight`
                            volume[4, 1] += volume[3 * j + k, i]
                        volume[3 * j + k, i] = 0.0
                        momentum[3 * j + k, i] = 0.0
    stride = _rotated(grid.stride, a)
    cells = grid.size[0] * grid.stride[0]
    corner = 2 * part * cells + cell - stride[0] - stride[1] - stride[2]
    _add(sums, corner, stride, volume)
    if part < 3:
        _add(sums, corner + cells, stride, momentum)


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
            _spread_cell(grid, boundary, bins, sums, cell, n // count)


@wp.kernel
def spread_slabs(first: int, grid: Grid, boundary: Boundary, bins: Bins, sums: wp.array[wp.int64], phase: int) -> None:
    """For the CPU, whose additions are not atomic: its threads take the even slabs, and then the odd ones."""
    rows = SLAB * grid.stride[0] // TILE_Z
    begin = (2 * (first + wp.tid()) + phase) * rows
    for row in range(begin, wp.min(begin + rows, bins.starts.rows.shape[0] - 1)):
        if bins.starts.rows[row] > 0:
            for cell in range(TILE_Z * row, TILE_Z * row + TILE_Z):
                if first_in(bins, cell + 1) > first_in(bins, cell):
                    for part in range(4):
                        _spread_cell(grid, boundary, bins, sums, cell, part)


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
