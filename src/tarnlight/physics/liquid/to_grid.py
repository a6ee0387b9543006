"""Particles to faces: APIC (Jiang et al. 2015) with quadratic B-splines.

A thread sums one cell's particles in their sorted order and adds the result to the grid in fixed point, where the order
of threads cannot matter.
"""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.fields import UNUSED, WAITING, Fields
from tarnlight.physics.liquid.grid import Grid, Layout, coordinates, plain, spline, spline_weights
from tarnlight.physics.liquid.particles import Bins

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
def _spread_cell(grid: Grid, bins: Bins, sums: wp.array[wp.int64], cell: int, part: int) -> None:
    """Parts 0 to 2 are the faces of each axis, and part 3 is the centres."""
    a = part % 3
    origin = wp.vec3(_rotated(coordinates(grid.size, cell), a)) + wp.vec3(wp.where(part == 3, 0.5, 0.0), 0.5, 0.5)
    steps = wp.vec4(-1.0, 0.0, 1.0, 2.0)
    volume = Stencil()
    momentum = Stencil()
    for p in range(bins.starts[cell], bins.starts[cell + 1]):
        particle = bins.particles[p]
        x = _rotated(particle.position, a) - origin
        slope = _rotated(_pick(particle.affine, a), a)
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
    stride = _rotated(grid.stride, a)
    cells = grid.size[0] * grid.stride[0]
    corner = 2 * part * cells + cell - stride[0] - stride[1] - stride[2]
    _add(sums, corner, stride, volume)
    if part < 3:
        _add(sums, corner + cells, stride, momentum)


@wp.kernel
def spread_particles(first: int, grid: Grid, bins: Bins, sums: wp.array[wp.int64], run: int, phase: int) -> None:
    """With `run` 1, an index is one part of one cell. Otherwise it is every other run of cells, from `phase`."""
    index = first + wp.tid()
    cells = grid.size[0] * grid.stride[0]
    begin = wp.where(run == 1, index % cells, (2 * index + phase) * run)
    parts = wp.where(run == 1, wp.vec2i(index // cells, index // cells + 1), wp.vec2i(0, 4))
    for cell in range(begin, wp.min(begin + run, cells)):
        if bins.starts[cell + 1] > bins.starts[cell]:
            for part in range(parts[0], parts[1]):
                _spread_cell(grid, bins, sums, cell, part)


@wp.kernel
def collect_sums(first: int, sums: wp.array[wp.int64], fields: Fields) -> None:
    cell = first + wp.tid()
    cells = fields.density.shape[0]
    totals = Sums()
    for n in range(SUMS):
        totals[n] = float(sums[n * cells + cell])
    for n in range(SUMS):
        if totals[n] != 0.0:
            sums[n * cells + cell] = wp.int64(0)
    for axis in range(3):
        volume = totals[2 * axis]
        fields.faces[3 * cell + axis] = wp.vec2(
            wp.where(volume > 0.0, totals[2 * axis + 1] / wp.max(volume, 1.0), 0.0), 0.0
        )
        fields.ages[3 * cell + axis] = wp.where(volume > 0.0, WAITING, UNUSED)
    fields.density[cell] = totals[SUMS - 1] / FIXED_ONE


class GridTransfer:
    def __init__(self, machine: Machine, layout: Layout) -> None:
        self._layout = layout
        self._sums = machine.zeros(SUMS * layout.cells, wp.int64)

    def to_grid(self, program: Program, bins: Bins, fields: Fields) -> None:
        layout, grid = self._layout, self._layout.grid
        if program.machine.is_cuda:
            program.spread(spread_particles, 4 * layout.cells, grid, bins, self._sums, 1, 0)
        else:
            # The CPU's additions are not atomic, so its threads take the even slabs and then the odd ones.
            pairs = -(-layout.size[0] // (2 * SLAB))
            for phase in range(2):
                program.spread(spread_particles, pairs, grid, bins, self._sums, SLAB * grid.stride[0], phase, grain=1)
        program.spread(collect_sums, layout.cells, self._sums, fields, grain=32768)
