"""Preconditioned conjugate gradients over the list of liquid cells, stopping on the device.

The recurrence is Chronopoulos and Gear's (1989), which needs one sum for each step. The first step searches along the
last solution: a warm start that scales itself to any change in the length of a substep.
"""

import math
from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import WARP, warp_sum
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.blocks import child_of, is_merged, multiply_block
from tarnlight.physics.liquid.boundary import Boundary
from tarnlight.physics.liquid.coupling import TRIAL, Coupling, solid_outflow, try_pressure
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.multigrid import BOOST, Hierarchy, Level, ascend, index_in, multiply, set_right
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.vcycle import VCycle

kernel_module(__name__)

# The solve ends when the RMS divergence is under both limits, or is lost in rounding.
RELATIVE_LIMIT = 8.0e-4
ABSOLUTE_LIMIT = 8.0e-3  # 1/s
NEGLIGIBLE = 1.0e-9  # 1/s
CALM = 1.0  # cells a second; slower water gets a tighter limit, or the error itself would stir it
MOST_ITERATIONS = 200
GPU_TEAMS, CPU_TEAMS = 2048, 64
BATCH = 12  # teams' sums that a thread reads at once; the arrays end in that many zeros
SCREENING = 1.0e-4  # keeps the density's equation solvable in a sealed, full tank

Step: Any = wp.types.matrix((4, 2), float)


@wp.struct
class Search:
    """Teams of `lanes` threads each take a stretch of `cells` and leave their sums, to be added in a fixed order."""

    lanes: int
    teams: int
    cells: wp.array[int]
    heads: wp.array[int]  # see `blocks`
    solution: wp.array[wp.vec2]  # by cell
    product: wp.array[wp.vec2]  # by place in the list, like the next two: the matrix times the V-cycle's result
    direction: wp.array[wp.vec2]
    response: wp.array[wp.vec2]  # the matrix times the direction
    dots: wp.array[wp.vec4]  # by team: that result dotted with the residual, and with the product
    norms: wp.array[wp.vec4]  # by team: the squared divergence before and after the step
    # Of the last step and of this one: the first dot product, and the direction dotted with the response.
    previous: wp.array[wp.vec4]
    running: wp.array[int]


@wp.func
def stretch(search: Search, count: int, thread: int) -> wp.vec2i:
    """The places in the list that a thread takes: from the first, in steps of `lanes`, to before the second."""
    length = ((count + search.teams * search.lanes - 1) // (search.teams * search.lanes)) * search.lanes
    start = (thread // search.lanes) * length
    return wp.vec2i(start + thread % search.lanes, wp.min(start + length, count))


@wp.func
def _team_sum(value: wp.vec2) -> wp.vec2:
    return wp.vec2(warp_sum(value[0]), warp_sum(value[1]))


@wp.func
def _total(search: Search, sums: wp.array[wp.vec4], count: int, lane: int) -> wp.vec4:
    """Of every team's sums. Reading them a batch at a time lets a GPU wait for all of a batch at once."""
    total = wp.vec4()
    for start in range(lane, wp.min(search.teams, count // search.lanes + 1), BATCH * search.lanes):
        for n in range(4):
            for k in range(wp.static(BATCH // 4)):
                total += sums[start + (BATCH // 4 * n + k) * search.lanes]
    return wp.vec4(warp_sum(total[0]), warp_sum(total[1]), warp_sum(total[2]), warp_sum(total[3]))


@wp.func
def _ratio(above: float, below: float) -> float:
    return wp.where(below > 1.0e-30, above / wp.max(below, 1.0e-30), 0.0)


@wp.func
def _step(search: Search, count: int, lane: int) -> Step:
    """For both systems: the step's length, the share of the old direction, and the two halves of `previous`."""
    dots = _total(search, search.dots, count, lane)
    previous = search.previous[0]
    step = Step()
    for k in range(2):
        gamma = dots[k]
        beta = _ratio(gamma, previous[k])
        curvature = dots[2 + k] - beta * beta * previous[2 + k]
        step[0, k] = _ratio(gamma, curvature)
        step[1, k] = beta
        step[2, k] = gamma
        step[3, k] = curvature
    return step


@wp.kernel
def last_sweep(
    first: int, grid: Grid, search: Search, h: Hierarchy, fine: Level, coarse: Level, status: wp.array[Status]
) -> None:
    places = stretch(search, status[0].liquid_cells, first + wp.tid())
    for n in range(places[0], places[1], search.lanes):
        at = coordinates(grid.size, search.cells[n])
        if is_merged(search.heads, search.cells[n]):
            for number in range(8):
                h.result[child_of(grid, search.cells[n], number)] = BOOST * h.result[index_in(coarse, at / 2)]
        else:
            ascend(h, fine, coarse, at)


@wp.kernel
def apply_matrix(
    first: int,
    grid: Grid,
    boundary: Boundary,
    coupling: Coupling,
    search: Search,
    h: Hierarchy,
    status: wp.array[Status],
) -> None:
    thread = first + wp.tid()
    places = stretch(search, status[0].liquid_cells, thread)
    gamma = wp.vec2()
    delta = wp.vec2()
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        z = h.result[i]
        product = wp.vec2(0.0, SCREENING * z[1])
        if is_merged(search.heads, i):
            product += multiply_block(grid, search.heads, h, i)
        else:
            product += multiply(h.rows[i], grid.stride, h.result, i)
        if boundary.solids.movers > 0:
            product[0] += solid_outflow(grid, boundary, coupling, i, TRIAL)
        search.product[n] = product
        gamma += wp.cw_mul(z, h.right[i])
        delta += wp.cw_mul(z, product)
    gamma = _team_sum(gamma)
    delta = _team_sum(delta)
    if thread % search.lanes == 0:
        search.dots[thread // search.lanes] = wp.vec4(gamma[0], gamma[1], delta[0], delta[1])


@wp.kernel
def take_step(first: int, search: Search, h: Hierarchy, status: wp.array[Status]) -> None:
    thread = first + wp.tid()
    places = stretch(search, status[0].liquid_cells, thread)
    step = Step()
    if thread // search.lanes <= status[0].liquid_cells // search.lanes:
        step = _step(search, status[0].liquid_cells, thread % search.lanes)
    norms = wp.vec2()
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        direction = h.result[i] + wp.cw_mul(step[1], search.direction[n])
        response = search.product[n] + wp.cw_mul(step[1], search.response[n])
        before = h.right[i]
        after = before - wp.cw_mul(step[0], response)
        search.direction[n] = direction
        search.response[n] = response
        search.solution[i] = search.solution[i] + wp.cw_mul(step[0], direction)
        set_right(h, i, after)
        norms += wp.where(is_merged(search.heads, i), 0.125, 1.0) * wp.vec2(before[0] * before[0], after[0] * after[0])
    norms = _team_sum(norms)
    if thread % search.lanes == 0:
        search.norms[thread // search.lanes] = wp.vec4(norms[0], norms[1], 0.0, 0.0)
    if thread == 0:
        search.previous[1] = wp.vec4(step[2, 0], step[2, 1], step[3, 0], step[3, 1])


@wp.kernel
def decide(search: Search, coupling: Coupling, status: wp.array[Status], warm_start: bool) -> None:
    lane = wp.tid()
    for k in range(lane, coupling.trial.shape[0], search.lanes):
        coupling.trial[k] = wp.int64(0)
    norms = _total(search, search.norms, status[0].liquid_cells, lane)
    if lane != 0:
        return
    s = status[0]
    s.residual = norms[1]
    if warm_start:
        cells = float(s.liquid_cells)
        relative = RELATIVE_LIMIT * wp.clamp(s.top_speed / CALM, 0.02, 1.0)
        goal = wp.min(relative * relative * norms[0], ABSOLUTE_LIMIT * ABSOLUTE_LIMIT * cells)
        s.goal = wp.max(goal, NEGLIGIBLE * NEGLIGIBLE * cells)
        s.first_residual = norms[0]
        s.iterations = 0
        running = s.liquid_cells > 0  # the density gets a V-cycle even if the pressure needs none
    else:
        s.iterations += 1
        running = s.residual > s.goal and s.iterations < MOST_ITERATIONS
    status[0] = s
    search.running[0] = wp.where(running, 1, 0)
    search.previous[0] = wp.where(running and not warm_start, search.previous[1], wp.vec4())


class ConjugateGradients:
    """Solves for `search.solution`, from zero, given the finest rows and right-hand side and a guess in its result."""

    def __init__(self, machine: Machine, layout: Layout, tiles: Tiles, boundary: Boundary, status: wp.array) -> None:
        self.cycle = VCycle(machine, layout, tiles)
        self._grid, self._boundary, self._status = layout.grid, boundary, status
        self.expected = 0
        """About how many cells are liquid. It sets the number of threads, and changes no result."""
        self.search = search = Search()
        inner = math.prod(layout.inner)
        search.lanes = WARP if machine.is_cuda else 1
        search.teams = min(inner // WARP + 1, GPU_TEAMS) if machine.is_cuda else min(inner // 1024 + 1, CPU_TEAMS)
        search.cells, search.solution = machine.zeros(inner, int), machine.zeros(layout.cells, wp.vec2)
        search.product, search.direction, search.response = (machine.zeros(inner, wp.vec2) for _ in range(3))
        search.dots, search.norms = (machine.zeros(search.teams + BATCH * search.lanes, wp.vec4) for _ in range(2))
        search.previous, search.running = machine.zeros(2, wp.vec4), machine.zeros(1, int)

    def solve(self, program: Program, coupling: Coupling, has_bodies: bool) -> None:
        coarse, fine = program.branches(2)
        self.cycle.coarsen(coarse, 2 * self.expected)
        self._advance(fine, coupling, has_bodies, warm_start=True)
        with program.repeat(self.search.running) as body:
            self.cycle.correct(body, 2 * self.expected)
            self.over_cells(body, last_sweep, self._grid, self.search, self.cycle.hierarchy, *self.cycle.levels[:2])
            self._advance(body, coupling, has_bodies, warm_start=False)

    def over_cells(self, program: Program, kernel: wp.Kernel, *arguments: object) -> None:
        """Launch a kernel that walks the list with `stretch`. Its last argument is the status."""
        count = self.search.teams * self.search.lanes
        grain = max(count // count_workers(program.machine, self.expected), 1)
        program.spread(kernel, count, *arguments, self._status, grain=grain)

    def _advance(self, program: Program, coupling: Coupling, has_bodies: bool, warm_start: bool) -> None:
        hierarchy = self.cycle.hierarchy
        if has_bodies:
            workers = count_workers(program.machine, self.expected)
            arguments = self._grid, self._boundary, coupling, self.search.cells, hierarchy.result, workers, self._status
            program.launch(try_pressure, workers, *arguments)
        self.over_cells(program, apply_matrix, self._grid, self._boundary, coupling, self.search, hierarchy)
        self.over_cells(program, take_step, self.search, hierarchy)
        program.launch(decide, self.search.lanes, self.search, coupling, self._status, warm_start)
