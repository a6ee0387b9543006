"""The particles, and their stable counting sort by cell."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.status import NOT_FINITE, Status

kernel_module(__name__)

MAXIMA = 32  # running maxima of speed; a single one would make every thread queue for it


@wp.struct
class Particle:
    position: wp.vec3
    volume: float  # an eighth of a cell, or less where it was seeded at a surface or a solid
    velocity: wp.vec3
    affine: wp.mat33  # row a is the gradient of component a of the velocity


@wp.struct
class Bins:
    """Cell i holds `particles[starts[i] : starts[i + 1]]`. Particles wait in `moved` until they are sorted."""

    particles: wp.array[Particle]
    moved: wp.array[Particle]
    places: wp.array[wp.vec2i]  # by moved particle: its cell, and its turn in reaching that cell
    arrivals: wp.array[int]  # moved particles by cell, in those turns
    counts: wp.array[int]  # zero between sorts
    starts: wp.array[int]


@wp.kernel
def count_by_cell(grid: Grid, bins: Bins, status: wp.array[Status], speeds: wp.array[int]) -> None:
    i = wp.tid()
    if i >= status[0].particles:
        return
    position = bins.moved[i].position
    speed = wp.length(bins.moved[i].velocity)
    if not wp.isfinite(speed + wp.length(position)):
        speed = NOT_FINITE
        position = grid.lower
    wp.atomic_max(speeds, i % MAXIMA, wp.cast(speed, wp.int32))  # positive floats sort as their bits do
    cell = wp.dot(wp.vec3i(position), grid.stride)
    bins.places[i] = wp.vec2i(cell, wp.atomic_add(bins.counts, cell, 1))


@wp.kernel
def list_arrivals(bins: Bins, status: wp.array[Status], speeds: wp.array[int]) -> None:
    i = wp.tid()
    if i == 0:
        top = int(0)
        for n in range(MAXIMA // 4):
            for k in range(4):
                top = wp.max(top, speeds[4 * n + k])
        status[0].top_speed = wp.cast(top, wp.float32)
    if i < status[0].particles:
        place = bins.places[i]
        bins.arrivals[bins.starts[place[0]] + place[1]] = i
        bins.counts[place[0]] = 0


@wp.kernel
def move_into_order(first: int, bins: Bins, status: wp.array[Status], speeds: wp.array[int]) -> None:
    """Turns depend on the order of threads, so a particle takes the rank of its old index instead."""
    i = first + wp.tid()
    if i < MAXIMA:
        speeds[i] = 0
    if i >= status[0].particles:
        return
    cell = bins.places[i][0]
    rank = bins.starts[cell]
    for other in range(bins.starts[cell], bins.starts[cell + 1]):
        rank += wp.where(bins.arrivals[other] < i, 1, 0)
    bins.particles[rank] = bins.moved[i]


class Particles:
    def __init__(self, machine: Machine, layout: Layout, capacity: int, status: wp.array) -> None:
        self.capacity = capacity
        self._grid, self._status = layout.grid, status
        self._speeds = machine.zeros(MAXIMA, int)
        self.bins = bins = Bins()
        bins.particles, bins.moved = machine.zeros(capacity, Particle), machine.zeros(capacity, Particle)
        bins.places, bins.arrivals = machine.zeros(capacity, wp.vec2i), machine.zeros(capacity, int)
        bins.counts, bins.starts = machine.zeros(layout.cells + 1, int), machine.zeros(layout.cells + 1, int)

    def sort_into_cells(self, program: Program) -> None:
        program.launch(count_by_cell, self.capacity, self._grid, self.bins, self._status, self._speeds)
        exclusive_scan(program, self.bins.counts, self.bins.starts)
        program.launch(list_arrivals, self.capacity, self.bins, self._status, self._speeds)
        program.spread(move_into_order, self.capacity, self.bins, self._status, self._speeds)
