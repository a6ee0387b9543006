"""The particles, and their stable counting sort by the cell that is their home."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, on_cuda, warp_most
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.solids.boundary import Boundary, home_of, within_walls
from tarnlight.physics.liquid.status import NOT_FINITE, Status, moved_count
from tarnlight.physics.liquid.sums import Sums, make_sums, sum_before, sum_cells, total_of
from tarnlight.physics.liquid.tiles import Tiles, adding_over_tiles, list_tiles, mark_cells, over_tiles

kernel_module(__name__)

PARTICLE_BYTES = 2 * 64 + 16 + 32
GRAINS = float(1 << 20)  # in a cell of water; every volume is a whole number of them
MAXIMA = 8  # running maxima of speed; a single one would make every warp queue for it
BELOW, ABOVE = 2, 3  # cells around a particle's home that a substep may write


@record
class Particle:
    position: wp.vec3
    volume: float  # an eighth of a cell, or less where it was seeded at a surface or a solid; a sort drops one of zero
    velocity: wp.vec3
    affine: wp.mat33  # row a is the gradient of component a of the velocity


@record
class Blow:
    """A particle's exchanges of momentum in a substep."""

    home: int  # the cell that it began in
    gain: wp.vec3  # other than by gravity and collision
    solid: int  # that it hit, or -1
    impulse: wp.vec3  # on that


@wp.struct
class Bins:
    """Particles wait in `moved` until they are sorted."""

    particles: wp.array[Particle]
    homes: wp.array[int]  # by particle: its cell
    moved: wp.array[Particle]
    residuals: wp.array[wp.vec3]  # by particle: the velocity that FLIP keeps from the grid; empty under APIC
    pressures: wp.array[float]  # by particle, over the density; empty where the grid has the pressure
    moved_pressures: wp.array[float]  # by moved particle, but for the newborn
    blows: wp.array[Blow]  # by moved particle; empty in a scene with no solids
    places: wp.array[wp.vec2i]  # by moved particle: its cell, and its turn in reaching that cell
    arrivals: wp.array[int]  # moved particles by cell, in those turns
    counts: wp.array[int]  # by cell; zero between sorts
    starts: Sums
    speeds: wp.array[int]  # positive floats, which sort as their bits do
    retired: wp.array[wp.int64]  # a running count of the cells that hold water themselves


@wp.func
def in_grains(volume: float) -> float:
    return wp.rint(volume * GRAINS) / GRAINS


@wp.func
def first_in(bins: Bins, cell: int) -> int:
    """A cell's particles run from this to that of the next cell."""
    return sum_before(bins.starts, cell)


@wp.func
def particle_count(bins: Bins) -> int:
    return total_of(bins.starts)


@wp.func
def wake_around(tiles: Tiles, at: wp.vec3i) -> None:
    mark_cells(tiles, at - wp.vec3i(BELOW), at + wp.vec3i(ABOVE))


@wp.kernel
def find_homes(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, status: wp.array[Status]) -> None:
    start, end, step = my_part(moved_count(status), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        position = bins.moved[i].position
        home = int(-1)
        speed = wp.length(bins.moved[i].velocity)
        if not wp.isfinite(speed + wp.length_sq(position)):
            speed = NOT_FINITE
            position = grid.lower
        if bins.moved[i].volume > 0.0:
            home = wp.dot(home_of(grid, boundary, within_walls(grid, position)), grid.stride)
        bins.places[i] = wp.vec2i(home, wp.cast(speed, wp.int32))


@wp.kernel
def count_by_cell(first: int, grid: Grid, tiles: Tiles, bins: Bins, status: wp.array[Status]) -> None:
    top = int(0)
    start, end, step = my_part(moved_count(status), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place = bins.places[i]
        if place[0] >= 0:
            top = wp.max(top, place[1])
            turn = wp.atomic_add(bins.counts, place[0], 1)
            bins.places[i] = wp.vec2i(place[0], turn)
            if turn == 0:
                row = place[0] // grid.size[2]
                wake_around(tiles, wp.vec3i(row // grid.size[1], row % grid.size[1], place[0] - row * grid.size[2]))
    top = warp_most(top)
    if leads_warp() and top > 0:
        wp.atomic_max(bins.speeds, (wp.tid() >> 5) % MAXIMA, top)


@wp.kernel
def list_arrivals(first: int, grid: Grid, tiles: Tiles, bins: Bins, status: wp.array[Status]) -> None:
    if first + wp.tid() == 0:
        top = int(0)
        for n in range(MAXIMA):
            top = wp.max(top, bins.speeds[n])
            bins.speeds[n] = 0
        status[0].top_speed = wp.cast(top, wp.float32)
        status[0].kept = particle_count(bins)
        status[0].retired = int(bins.retired[0])
        bins.retired[0] = wp.int64(0)
    start, end, step = my_part(moved_count(status), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        place = bins.places[i]
        if place[0] >= 0:
            if on_cuda():
                bins.arrivals[first_in(bins, place[0]) + place[1]] = i
            bins.counts[place[0]] = 0


@wp.kernel
def move_into_order(first: int, grid: Grid, tiles: Tiles, bins: Bins, status: wp.array[Status]) -> None:
    """A GPU's turns depend on the order of threads, so there a particle takes the rank of its old index instead."""
    start, end, step = my_part(moved_count(status), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        cell = bins.places[i][0]
        if cell >= 0:
            rank = first_in(bins, cell)
            if on_cuda():
                for other in range(first_in(bins, cell), first_in(bins, cell + 1)):
                    rank += wp.where(bins.arrivals[other] < i, 1, 0)
            else:
                rank += bins.places[i][1]
            bins.particles[rank] = bins.moved[i]
            bins.homes[rank] = cell
            if bins.pressures.shape[0] > 0:
                bins.pressures[rank] = wp.where(i < status[0].particles, bins.moved_pressures[i], 0.0)


def make_bins(machine: Machine, cells: int) -> Bins:
    bins = Bins()
    bins.counts, bins.speeds = machine.zeros(cells + 1, int), machine.zeros(MAXIMA, int)
    bins.starts, bins.retired = make_sums(machine, cells), machine.zeros(1, wp.int64)
    return bins


def reserve(machine: Machine, bins: Bins, capacity: int, count: int) -> None:
    """Makes room for `capacity` particles, and keeps the first `count` that are sorted."""
    particles, homes = bins.particles, bins.homes
    bins.particles, bins.moved = machine.zeros(capacity, Particle), machine.zeros(capacity, Particle)
    bins.homes, bins.arrivals = machine.zeros(capacity, int), machine.zeros(capacity, int)
    bins.places = machine.zeros(capacity, wp.vec2i)
    if count:
        wp.copy(bins.particles, particles, count=count)
        wp.copy(bins.homes, homes, count=count)


def sort_into_cells(
    program: Program, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, status: wp.array
) -> None:
    """And lists the tiles around the water."""
    over_tiles(program, find_homes, grid, tiles, boundary, bins, status)
    adding_over_tiles(program, count_by_cell, grid, tiles, bins, status)
    list_tiles(program, grid, tiles)
    sum_cells(program, grid, tiles, bins.counts, bins.starts)
    over_tiles(program, list_arrivals, grid, tiles, bins, status)
    over_tiles(program, move_into_order, grid, tiles, bins, status)
