"""Lists of tiles, which confine a pass to the cells where something is.

Arrays are dense, so a neighbour is one stride away. A cell outside the listed tiles holds what an empty one would.
"""

import math

import warp as wp

from tarnlight.compute.intrinsics import on_cuda
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import TILE_X, TILE_Y, TILE_Z, Grid, Layout

kernel_module(__name__)

TILE_CELLS = TILE_X * TILE_Y * TILE_Z
SIDES = wp.constant(wp.vec3i(TILE_X, TILE_Y, TILE_Z))


@wp.struct
class Tiles:
    """A kernel over them starts with `my_cells`, and is launched by `over_tiles`."""

    size: wp.vec3i
    workers: int
    marked: wp.array[int]  # by tile: wanted since the last `age_tiles`
    kept: wp.array[int]  # by tile: that, or wanted in the round before, so that one more pass leaves it empty
    ranks: wp.array[int]  # its prefix sums; the last counts the list
    corners: wp.array[wp.vec4i]  # the list: a tile's first cell, by coordinates and by index


@wp.func
def tile_count(tiles: Tiles) -> int:
    return tiles.ranks[tiles.ranks.shape[0] - 1]


@wp.func
def my_cells(tiles: Tiles, worker: int, each: int) -> tuple[int, int, int]:
    """The start, end and step of a worker's items, of which every listed cell has `each`.

    The CPU's workers take the items of a whole number of tiles.
    """
    run = wp.where(on_cuda(), 1, TILE_CELLS * each)
    start, end, step = my_part(tile_count(tiles) * (TILE_CELLS * each // run), worker, tiles.workers)
    return start * run, end * run, step


@wp.func
def _woven(tiles: Tiles, n: int) -> int:
    """The CPU takes one row from each of sixteen tiles and then the next, which lets it fetch memory ahead."""
    if on_cuda() or ((n >> 7) | 15) >= tile_count(tiles):
        return n
    return (n & ~0x7F8) | ((n & 0x78) << 4) | ((n >> 4) & 0x78)


@wp.func
def place_by_tile(tiles: Tiles, n: int) -> wp.vec3i:
    """The coordinates of listed cell `n`, counted tile by tile."""
    corner = tiles.corners[n >> 7]
    return wp.vec3i(corner[0] + ((n >> 5) & 3), corner[1] + ((n >> 3) & 3), corner[2] + (n & 7))


@wp.func
def place_at(tiles: Tiles, n: int) -> wp.vec3i:
    """The same in the device's order, where the CPU's workers share tiles."""
    return place_by_tile(tiles, _woven(tiles, n))


@wp.func
def cell_at(grid: Grid, tiles: Tiles, n: int) -> int:
    """And that cell's index."""
    m = _woven(tiles, n)
    return tiles.corners[m >> 7][3] + ((m >> 5) & 3) * grid.stride[0] + ((m >> 3) & 3) * grid.stride[1] + (m & 7)


@wp.func
def _mark(tiles: Tiles, x: int, y: int, z: int) -> None:
    """Threads that meet here all write the same value."""
    tile = (x * tiles.size[1] + y) * tiles.size[2] + z
    if tiles.marked[tile] == 0:
        tiles.marked[tile] = 1
        tiles.kept[tile] = 1


@wp.func
def mark_cell(tiles: Tiles, at: wp.vec3i) -> None:
    _mark(tiles, at[0] // TILE_X, at[1] // TILE_Y, at[2] // TILE_Z)


@wp.func
def mark_cells(tiles: Tiles, first: wp.vec3i, last: wp.vec3i) -> None:
    """Asks for the tiles that hold a box of cells."""
    low = wp.cw_div(wp.max(first, wp.vec3i()), SIDES)
    high = wp.min(wp.cw_div(last, SIDES), tiles.size - wp.vec3i(1))
    for x in range(low[0], high[0] + 1):
        for y in range(low[1], high[1] + 1):
            for z in range(low[2], high[2] + 1):
                _mark(tiles, x, y, z)


@wp.kernel
def forget_tiles(tiles: Tiles) -> None:
    tile = wp.tid()
    tiles.kept[tile] = tiles.marked[tile]
    tiles.marked[tile] = 0


@wp.kernel
def write_list(grid: Grid, tiles: Tiles) -> None:
    tile = wp.tid()
    if tiles.kept[tile] != 0:
        at = wp.cw_mul(coordinates(tiles.size, tile), SIDES)
        tiles.corners[tiles.ranks[tile]] = wp.vec4i(at[0], at[1], at[2], wp.dot(at, grid.stride))


def make_tiles(machine: Machine, layout: Layout) -> Tiles:
    tiles, count = Tiles(), math.prod(layout.tiles)
    tiles.size, tiles.workers = wp.vec3i(*layout.tiles), 1
    tiles.marked, tiles.kept, tiles.ranks = (machine.zeros(count + 1, int) for _ in range(3))
    tiles.corners = machine.zeros(count, wp.vec4i)
    return tiles


def age_tiles(program: Program, tiles: Tiles) -> None:
    """Once every pass has visited the list. Until then marks only add to it."""
    program.launch(forget_tiles, len(tiles.corners), tiles)


def list_tiles(program: Program, grid: Grid, tiles: Tiles) -> None:
    exclusive_scan(program, tiles.kept, tiles.ranks)
    program.launch(write_list, len(tiles.corners), grid, tiles)


def over_tiles(program: Program, kernel: wp.Kernel, grid: Grid, tiles: Tiles, *args: object) -> None:
    """Launches `kernel(first, grid, tiles, *args)` on every worker."""
    program.spread(kernel, tiles.workers, grid, tiles, *args, grain=1)


def adding_over_tiles(program: Program, kernel: wp.Kernel, grid: Grid, tiles: Tiles, *args: object) -> None:
    """The same for a kernel with atomics, which the CPU keeps to one thread."""
    program.launch(kernel, tiles.workers, 0, grid, tiles, *args)
