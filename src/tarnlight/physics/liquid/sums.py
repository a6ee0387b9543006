"""Prefix sums over cells that visit only the listed tiles, and an eighth of the rest."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import TILE_Z, Grid
from tarnlight.physics.liquid.tiles import TILE_CELLS, Tiles, adding_over_tiles, cell_at, tile_count

kernel_module(__name__)


@wp.struct
class Sums:
    """A row is the eight cells that a tile has along z."""

    in_row: wp.array[int]  # by cell: the sum of those before it in its row
    rows: wp.array[int]
    before: wp.array[int]  # by row: the sum of the rows before it; the last is the total


@wp.func
def sum_before(sums: Sums, cell: int) -> int:
    return sums.before[cell >> 3] + sums.in_row[cell]


@wp.func
def total_of(sums: Sums) -> int:
    return sums.before[sums.before.shape[0] - 1]


@wp.kernel
def sum_rows(first: int, grid: Grid, tiles: Tiles, counts: wp.array[int], sums: Sums) -> None:
    start, end, step = my_part(tile_count(tiles) * (TILE_CELLS // TILE_Z), first + wp.tid(), tiles.workers)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n * TILE_Z)
        total = int(0)
        for half in range(2):
            at = cell + 4 * half
            some = wp.vec4i(counts[at], counts[at + 1], counts[at + 2], counts[at + 3])
            for z in range(4):
                sums.in_row[at + z] = total
                total += some[z]
        sums.rows[cell >> 3] = total


def make_sums(machine: Machine, cells: int) -> Sums:
    sums = Sums()
    sums.in_row = machine.zeros(cells + 1, int)
    sums.rows, sums.before = (machine.zeros(cells // TILE_Z + 1, int) for _ in range(2))
    return sums


def sum_cells(program: Program, grid: Grid, tiles: Tiles, counts: wp.array, sums: Sums) -> None:
    adding_over_tiles(program, sum_rows, grid, tiles, counts, sums)
    exclusive_scan(program, sums.rows, sums.before)
