"""Takes from each drop the net pull of its own surface, along every axis on which it leans on nothing.

The true pull is zero there. The grid's is not quite, and would drive a free drop off, or a puddle across a table.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.forces.tension import face_to_air
from tarnlight.physics.liquid.grid import Grid, face_of
from tarnlight.physics.liquid.pressure.projection import reach_to_air
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

ONE = float(1 << 28)
PULL, MASS, CONTACTS, SUMS = 0, 3, 6, 9


@wp.struct
class Drops:
    jumps: wp.array[float]  # by face to the air
    roots: wp.array[int]  # by liquid cell: the first cell of its drop
    sums: wp.array[wp.int64]  # by root
    changed: wp.array[int]


@wp.kernel
def plant_roots(first: int, grid: Grid, tiles: Tiles, drops: Drops) -> None:
    drops.changed[0] = 1
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        drops.roots[cell] = cell
        for k in range(SUMS):
            drops.sums[SUMS * cell + k] = wp.int64(0)


@wp.kernel
def join_roots(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, drops: Drops) -> None:
    """Roots only fall, so the order of threads changes the number of passes and not their end."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if fields.liquid[cell] != 0:
            root = drops.roots[cell]
            for side in range(6):
                other = cell + (2 * (side & 1) - 1) * grid.stride[side >> 1]
                if fields.liquid[other] != 0 and boundary.openings[face_of(grid, cell, side >> 1, side & 1)] > 0.0:
                    root = wp.min(root, drops.roots[drops.roots[other]])
            if root < drops.roots[cell]:
                drops.roots[cell] = root
                drops.changed[0] = 1


@wp.kernel
def sum_pulls(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, drops: Drops) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        cell, axis = cell_at(grid, tiles, n // 3), n % 3
        if fields.liquid[cell] == 0:
            continue
        sums, pull, mass, lean = SUMS * drops.roots[cell] + axis, float(0.0), float(0.0), float(0.0)
        for upper in range(2):
            face, sign = face_of(grid, cell, axis, upper), 2 * upper - 1
            opening, length = float(boundary.openings[face]), float(0.5)
            if face_to_air(grid, boundary, fields, cell, 2 * axis + upper) >= 0:
                length = 1.0 / wp.max(reach_to_air(fields, cell, cell + sign * grid.stride[axis]), 1.0)
                pull += float(sign) * opening * drops.jumps[face]
            mass += opening * length
            lean += float(sign) * opening
        wp.atomic_add(drops.sums, sums + PULL, wp.int64(pull * ONE))
        wp.atomic_add(drops.sums, sums + MASS, wp.int64(mass * ONE))
        if wp.abs(lean) > 0.02:
            drops.sums[sums + CONTACTS] = wp.int64(1)


@wp.kernel
def cancel_pulls(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, drops: Drops) -> None:
    """A cell takes its lower faces, and those upper ones that are open to the air."""
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        cell, axis = cell_at(grid, tiles, n // 3), n % 3
        sums = SUMS * drops.roots[cell] + axis
        if fields.liquid[cell] != 0 and drops.sums[sums + CONTACTS] == wp.int64(0):
            change = wp.vec2(float(drops.sums[sums + PULL]) / wp.max(float(drops.sums[sums + MASS]), 1.0), 0.0)
            fields.faces[3 * cell + axis] = fields.faces[3 * cell + axis] + change
            upper = face_to_air(grid, boundary, fields, cell, 2 * axis + 1)
            if upper >= 0:
                fields.faces[upper] = fields.faces[upper] + change


def make_drops(water: Water) -> Drops:
    drops, machine, cells = Drops(), water.machine, water.layout.cells
    drops.jumps, drops.roots = machine.zeros(3 * cells, float), machine.zeros(cells, int)
    drops.sums, drops.changed = machine.zeros(SUMS * cells, wp.int64), machine.zeros(1, int)
    return drops


def balance(program: Program, water: Water, drops: Drops) -> None:
    state = water.boundary, water.fields, drops
    water.spread(program, plant_roots, drops)
    with program.repeat(drops.changed) as body:
        body.call(drops.changed.zero_)
        water.launch(body, join_roots, *state)
    water.launch(program, sum_pulls, *state)
    water.spread(program, cancel_pulls, *state)
