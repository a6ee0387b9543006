"""The phases of preconditioned conjugate gradients, over the list of liquid cells.

The first step searches along the last solution: a warm start that scales itself to any change in the length of a
substep. It also tells how deep the water is, and the V-cycle stops at cells of about that size: the surface holds
anything wider near zero already.
"""

import warp as wp

from tarnlight.compute.intrinsics import WARP, on_cuda
from tarnlight.compute.teams import TEAM, team_sum
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.pressure.blocks import child_of, is_merged, multiply_block
from tarnlight.physics.liquid.pressure.multigrid import (
    BOOST,
    TILED,
    Hierarchy,
    Level,
    ascend,
    index_in,
    multiply,
    set_right,
)
from tarnlight.physics.liquid.recurrence import Step, next_step, no_step
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import TRIAL, Coupling, Push, add_push, gather_push, solid_outflow
from tarnlight.physics.liquid.status import Status

# The solve ends when the RMS divergence is under both limits, or is lost in rounding.
RELATIVE_LIMIT = 8.0e-4
ABSOLUTE_LIMIT = 8.0e-3  # 1/s
NEGLIGIBLE = 1.0e-9  # 1/s
CALM = 1.0  # cells a second; slower water gets a tighter limit, or the error itself would stir it
MOST_ITERATIONS = 200
WIDEST = 2 / 3  # of the water's depth: the V-cycle's last level is the first with cells this wide
PATIENCE = 6  # iterations, and two for each level, after which it takes every level
SCREENING = 1.0e-4  # keeps the density's equation solvable in a sealed, full tank


@wp.struct
class Progress:
    """Every team keeps its own, and all agree."""

    pressure: Step  # the last of each system
    repair: Step
    goal: float
    iterations: int
    last: int  # level of the V-cycle
    unbuilt: int  # the last level that must be built before the next cycle, or zero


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
    norms: wp.array[wp.vec4]  # by team: the squared divergence before and after the step, and the squared result
    progress: wp.array[Progress]
    running: wp.array[int]


@wp.func
def _seat(thread: int) -> tuple[int, int]:
    """A thread's team and lane."""
    return wp.where(on_cuda(), thread // TEAM, thread), wp.where(on_cuda(), thread % TEAM, 0)


@wp.func
def stretch(search: Search, count: int, thread: int) -> wp.vec2i:
    """The places in the list that a thread takes: from the first, in steps of `lanes`, to before the second."""
    team, lane = _seat(thread)
    length = ((count + search.teams * WARP - 1) // (search.teams * WARP)) * WARP
    return wp.vec2i(team * length + lane, wp.min(team * length + length, count))


@wp.func
def _total(search: Search, sums: wp.array[wp.vec4], lane: int) -> wp.vec4:
    total = wp.vec4()
    for team in range(lane, search.teams, search.lanes):
        total += sums[team]
    return team_sum(total, lane)


@wp.func
def last_sweep(grid: Grid, search: Search, h: Hierarchy, fine: Level, coarse: Level, places: wp.vec2i) -> None:
    at, last = wp.vec3i(0, 0, grid.size[2]), int(0)
    for n in range(places[0], places[1], search.lanes):
        cell = search.cells[n]
        at[2] += cell - last
        last = cell
        if at[2] >= grid.size[2]:  # the CPU goes along rows, and is spared most divisions
            at = coordinates(grid.size, cell)
        if is_merged(search.heads, cell):
            for number in range(8):
                h.result[child_of(grid, cell, number)] = BOOST * h.result[index_in(coarse, at / 2)]
        else:
            ascend(h, fine, coarse, at, BOOST)


@wp.func
def try_pressure(
    grid: Grid, boundary: Boundary, coupling: Coupling, search: Search, h: Hierarchy, places: wp.vec2i
) -> None:
    """Sums the impulses that the V-cycle's result would give the movers."""
    push = Push(-1, wp.spatial_vector())
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        push = gather_push(grid, boundary, coupling, push, i, h.result[i][0])
    add_push(coupling.trial, push)


@wp.func
def apply_matrix(
    grid: Grid, boundary: Boundary, coupling: Coupling, search: Search, h: Hierarchy, places: wp.vec2i, thread: int
) -> None:
    dots = wp.vec4()
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        z = h.result[i]
        right = h.right[i]
        product = wp.vec2(0.0, SCREENING * z[1])
        if is_merged(search.heads, i):
            product += multiply_block(grid, search.heads, h, i)
        else:
            product += multiply(h.rows[i], grid.stride, h.result, i)
        if boundary.solids.movers > 0:
            product[0] += solid_outflow(grid, boundary, coupling, i, TRIAL)
        search.product[n] = product
        dots += wp.vec4(z[0] * right[0], z[1] * right[1], z[0] * product[0], z[1] * product[1])
    team, lane = _seat(thread)
    dots = team_sum(dots, lane)
    if lane == 0:
        search.dots[team] = dots


@wp.func
def take_step(coupling: Coupling, search: Search, h: Hierarchy, places: wp.vec2i, thread: int) -> None:
    """For both systems at once."""
    team, lane = _seat(thread)
    dots = _total(search, search.dots, lane)
    pressure = next_step(search.progress[team].pressure, dots[0], dots[2])
    repair = next_step(search.progress[team].repair, dots[1], dots[3])
    alpha, beta = wp.vec2(pressure.length, repair.length), wp.vec2(pressure.turn, repair.turn)
    norms = wp.vec4()
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        z = h.result[i]
        direction = z + wp.cw_mul(beta, search.direction[n])
        response = search.product[n] + wp.cw_mul(beta, search.response[n])
        before = h.right[i]
        after = before - wp.cw_mul(alpha, response)
        search.solution[i] = search.solution[i] + wp.cw_mul(alpha, direction)
        set_right(h, i, after)
        search.direction[n] = direction
        search.response[n] = response
        weight = wp.where(is_merged(search.heads, i), 0.125, 1.0)
        norms += weight * wp.vec4(before[0] * before[0], after[0] * after[0], z[0] * z[0], 0.0)
    norms = team_sum(norms, lane)
    if lane == 0:
        search.norms[team] = norms
        search.progress[team].pressure = pressure
        search.progress[team].repair = repair
    if team == 0:
        for k in range(lane, coupling.trial.shape[0], search.lanes):
            coupling.trial[k] = wp.int64(0)


@wp.func
def _last_level(square: float, energy: float, coarsest: int) -> int:
    """From a pressure dotted with itself and with its product. If hydrostatic, their ratio is a third of the squared
    depth. With no pressure to go by, it is the coarsest."""
    last = int(1)
    while last < coarsest and not float(1 << last) * float(1 << last) * energy > 3.0 * WIDEST * WIDEST * square:
        last += 1
    return last


@wp.func
def decide(search: Search, status: wp.array[Status], coarsest: int, thread: int, is_first: bool) -> wp.vec2i:
    """`Progress.last` and `unbuilt` for the next iteration; the first is zero if there is none."""
    team, lane = _seat(thread)
    progress = search.progress[team]
    norms, cells = _total(search, search.norms, lane), float(status[0].liquid_cells)
    if is_first:
        relative = RELATIVE_LIMIT * wp.clamp(status[0].top_speed / CALM, 0.02, 1.0)
        goal = wp.min(relative * relative * norms[0], ABSOLUTE_LIMIT * ABSOLUTE_LIMIT * cells)
        progress.goal = wp.max(goal, NEGLIGIBLE * NEGLIGIBLE * cells)
        progress.iterations = 0
        progress.last = _last_level(norms[2], progress.pressure.curvature, coarsest)
        running = cells > 0.0  # the density gets a V-cycle even if the pressure needs none
    else:
        progress.iterations += 1
        running = norms[1] > progress.goal and progress.iterations < MOST_ITERATIONS
    is_stuck = progress.iterations == PATIENCE + 2 * progress.last and progress.last < coarsest
    if is_stuck:
        progress.last = coarsest
    progress.unbuilt = wp.where(is_first or is_stuck, wp.max(progress.last, TILED), 0)
    if is_first or is_stuck or not running:
        progress.pressure = no_step()
        progress.repair = no_step()
    if lane == 0:
        search.progress[team] = progress
    if thread == 0:
        search.running[0] = int(running)
        status[0].residual = norms[1]
        status[0].goal = progress.goal
        status[0].iterations = progress.iterations
        if is_first:
            status[0].first_residual = norms[0]
    return wp.vec2i(wp.where(running, progress.last, 0), progress.unbuilt)
