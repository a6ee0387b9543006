"""The order of the pressure solve's phases.

Each is too short to be worth a launch on a GPU, so one kernel goes through them all and its threads wait for each other
in between. The CPU launches them one by one.
"""

import math

import warp as wp

from tarnlight.compute.intrinsics import on_cuda, wait_for_block
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.teams import TEAM, team_sum, wait_for_grid
from tarnlight.compute.workers import count_workers
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.pressure import conjugate
from tarnlight.physics.liquid.pressure.conjugate import Progress, Search, stretch
from tarnlight.physics.liquid.pressure.multigrid import (
    BOOST,
    Hierarchy,
    Level,
    ascend_level,
    coarsen_level,
    descend_level,
    make_hierarchy,
)
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, block=TEAM)

COARSEN, DESCEND, ASCEND, SWEEP, TRY, APPLY, STEP, BEGIN, DECIDE = range(9)
CPU_TEAMS = 64
SPARE = 2  # of a GPU's processors, for whatever runs beside the solve
SMALL = 128  # cells on a level that one team takes by itself
FEWEST = 9.0  # unknowns on such a level that needs none below it


@wp.struct
class Phase:
    task: int
    threads: int
    is_small: bool
    waits: bool  # for other threads, before the next phase
    level: int  # the coarsest that it needs
    instead: int  # the phase to go on with if the cycle ends above that
    fine: Level
    coarse: Level


@wp.struct
class System:
    grid: Grid
    tiles: Tiles
    boundary: Boundary
    coupling: Coupling
    search: Search
    h: Hierarchy
    unknowns: wp.array[float]  # by level, if it is small
    status: wp.array[Status]


@wp.func
def _is_needed(phase: Phase, reach: wp.vec2i) -> bool:
    return phase.level <= wp.where(phase.task == COARSEN, reach[1], reach[0])


@wp.func
def _run(s: System, phase: Phase, places: wp.vec2i, reach: wp.vec2i, thread: int) -> wp.vec2i:
    """Takes and gives the `reach` that `decide` sets."""
    task = phase.task
    if task == COARSEN:
        unknowns = coarsen_level(s.tiles, s.h, phase.fine, phase.coarse, thread, phase.threads)
        if phase.is_small:
            s.unknowns[phase.coarse.number] = team_sum(wp.vec4(unknowns), thread)[0]
    elif task == DESCEND:
        if s.unknowns[phase.fine.number] > FEWEST:
            descend_level(s.tiles, s.h, phase.fine, phase.coarse, thread, phase.threads)
    elif task == ASCEND:
        if s.unknowns[phase.fine.number - 1] > FEWEST:
            boost = wp.where(s.unknowns[phase.fine.number] > FEWEST and phase.level < reach[0], BOOST, 0.0)
            ascend_level(s.tiles, s.h, phase.fine, phase.coarse, boost, thread, phase.threads)
    elif task == SWEEP:
        conjugate.last_sweep(s.grid, s.search, s.h, phase.fine, phase.coarse, places)
    elif task == TRY:
        conjugate.try_pressure(s.grid, s.boundary, s.coupling, s.search, s.h, places)
    elif task == APPLY:
        conjugate.apply_matrix(s.grid, s.boundary, s.coupling, s.search, s.h, places, thread)
    elif task == STEP:
        conjugate.take_step(s.coupling, s.search, s.h, places, thread)
    else:
        return conjugate.decide(s.search, s.status, s.unknowns.shape[0] - 1, thread, task == BEGIN)
    return reach


@wp.kernel(launch_bounds=TEAM)
def run_phases(first: int, s: System, phases: wp.array[Phase], start: int, again: int, gate: wp.array[int]) -> None:
    """The phase `start`, on the CPU. A GPU goes on from there, and from the last phase back to `again`."""
    thread, n = first + wp.tid(), int(start)
    places = stretch(s.search, s.status[0].liquid_cells, thread)
    phase = phases[n]
    reach = wp.vec2i(1, 0)
    if not on_cuda():
        if phase.level > 0:
            reach = wp.vec2i(s.search.progress[0].last, s.search.progress[0].unbuilt)
        if not _is_needed(phase, reach):
            return
    while True:
        n = wp.where(n + 1 == phases.shape[0], again, n + 1)
        following = phases[n]
        if thread < phase.threads:
            reach = _run(s, phase, places, reach, thread)
        if reach[0] == 0 or not on_cuda():
            break
        if not _is_needed(following, reach):
            n = following.instead
            following = phases[n]
        if phase.is_small and following.is_small:
            wait_for_block()
        elif phase.waits:
            wait_for_grid(gate, thread, s.search.teams)
        phase = following


class ConjugateGradients:
    """Solves for `search.solution`, from zero, given the finest rows and right-hand side and a guess in its result."""

    def __init__(self, water: Water) -> None:
        machine, inner = water.machine, math.prod(water.layout.inner)
        self._water, self._gate = water, machine.zeros(1, int)
        self.hierarchy, self._levels, self._counts = make_hierarchy(machine, water.layout)
        self._unknowns = machine.array([1.0e9] * len(self._levels), float)
        self.expected = 0
        """About how many cells are liquid. It sets the number of the CPU's threads, and changes no result."""
        self.search = search = Search()
        search.lanes = TEAM if machine.is_cuda else 1
        search.teams = min(inner // 1024 + 1, max(machine.device.sm_count - SPARE, 1) if machine.is_cuda else CPU_TEAMS)
        search.cells, search.solution = machine.zeros(inner, int), machine.zeros(water.layout.cells, wp.vec2)
        search.product, search.direction, search.response = (machine.zeros(inner, wp.vec2) for _ in range(3))
        search.dots, search.norms = (machine.zeros(search.teams, wp.vec4) for _ in range(2))
        search.progress, search.running = machine.zeros(search.teams, Progress), machine.zeros(1, int)

    def solve(self, program: Program, coupling: Coupling, has_bodies: bool) -> None:
        water, s, last = self._water, System(), len(self._levels) - 1
        s.grid, s.tiles, s.boundary, s.coupling = water.layout.grid, water.tiles, water.boundary, coupling
        s.search, s.h, s.unknowns, s.status = self.search, self.hierarchy, self._unknowns, water.status.array
        step = [(TRY, 0)] * has_bodies + [(APPLY, 0), (STEP, 0)]
        opening = [*step, (BEGIN, 0)]
        down = [(task, k) for task in (COARSEN, DESCEND) for k in range(last)]
        entries = [*opening, *down, *((ASCEND, k) for k in range(last, 0, -1)), (SWEEP, 0), *step, (DECIDE, 0)]
        phases = [self._phase(*entry) for entry in entries]
        for phase, (task, fine) in zip(phases, entries, strict=True):
            # After these, the next reads only what the same thread wrote, or what all have already waited for.
            phase.waits = task < BEGIN and not (task == SWEEP and has_bodies)
            phase.instead = entries.index((ASCEND, fine) if task == DESCEND and fine else (DESCEND, 0))
        arguments = s, water.machine.array(phases, Phase)
        if water.machine.is_cuda:
            program.launch(run_phases, self._threads, 0, *arguments, 0, len(opening), self._gate)
            return

        def add(program: Program, numbers: range) -> None:
            for n in numbers:
                threads, task = phases[n].threads, phases[n].task
                grain = threads if task in (TRY, BEGIN, DECIDE) else self._grain if task >= SWEEP else 1
                program.spread(run_phases, threads, *arguments, n, 0, self._gate, grain=grain)

        add(program, range(len(opening)))
        with program.repeat(self.search.running) as body:
            add(body, range(len(opening), len(phases)))

    def clear(self) -> None:
        """Of the last solution, and of whatever a blow-up has left."""
        search, h = self.search, self.hierarchy
        for array in search.solution, search.direction, search.response, search.progress, h.right, h.smoothed, h.result:
            array.zero_()

    @property
    def _threads(self) -> int:
        return self.search.teams * self.search.lanes

    @property
    def _grain(self) -> int:
        return max(self._threads // count_workers(self._water.machine, self.expected), 1)

    def _phase(self, task: int, fine: int) -> Phase:
        machine, phase, coarse = self._water.machine, Phase(), min(fine + 1, len(self._levels) - 1)
        phase.task, phase.threads = task, self._threads
        phase.fine, phase.coarse = self._levels[fine], self._levels[coarse]
        if task < SWEEP:
            phase.level = level = fine if task == ASCEND else coarse
            phase.is_small = self._counts[level] <= SMALL
            if phase.is_small or not machine.is_cuda:
                phase.threads = (
                    self.search.lanes if phase.is_small else count_workers(machine, self.expected << 2 >> 3 * level)
                )
        return phase
