"""Gravity and the pressure projection, with the density repair as a second right-hand side.

Faces count by their open share (Batty, Bertails and Bridson 2007), and the pressure is zero where the level crosses
zero (the ghost fluid of Gibou et al. 2002). The repair shifts particles without touching their velocities, so it adds
no kinetic energy (Kugelstadt et al. 2019).
"""

from dataclasses import dataclass

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.fields import PROJECTED, Fields, is_given
from tarnlight.physics.liquid.grid import Grid, face_of
from tarnlight.physics.liquid.level import repair_of
from tarnlight.physics.liquid.pressure import coarse
from tarnlight.physics.liquid.pressure.blocks import link_between
from tarnlight.physics.liquid.pressure.conjugate import Search
from tarnlight.physics.liquid.pressure.multigrid import Hierarchy, Row, set_right, set_row
from tarnlight.physics.liquid.pressure.schedule import ConjugateGradients
from tarnlight.physics.liquid.solids.boundary import PUSHED, Boundary, is_marked
from tarnlight.physics.liquid.solids.coupling import FINAL, Coupling, solid_outflow, tally_pressure
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.sums import Sums, make_sums, sum_before, sum_cells, total_of
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

GIVE = 3.0e-4  # the compliance of water that a mover squeezes, which bounds the pressure in a pocket with no way out


@wp.func
def reach_to_air(fields: Fields, liquid: int, air: int) -> float:
    """One over the distance from a liquid cell's centre to the surface, towards a neighbour in the air. The
    face to a cell that the waves drive is no way out."""
    return wp.where(is_given(fields, air), 0.0, wp.max(1.0 - fields.level[air] / fields.level[liquid], 0.0))


@wp.func
def _outflow(grid: Grid, boundary: Boundary, faces: wp.array[wp.vec2], i: int, fall: float) -> float:
    """The divergence of a cell once every vertical velocity has dropped by `fall`."""
    total = float(0.0)
    for axis in range(3):
        low = 3 * i + axis
        high = face_of(grid, i, axis, 1)
        drop = wp.where(axis == 1, fall, 0.0)
        total += boundary.openings[high] * (faces[high][0] - drop) - boundary.openings[low] * (faces[low][0] - drop)
    return total


@wp.func
def _assemble(
    grid: Grid, boundary: Boundary, fields: Fields, coupling: Coupling, search: Search, h: Hierarchy, s: Status, i: int
) -> None:
    if fields.liquid[i] == 0:
        if h.relax[i] + h.share[i] != 0.0:
            set_row(h, i, Row())
        search.solution[i] = wp.vec2()
        return
    row = Row()
    for axis in range(3):
        below = i - grid.stride[axis]
        above = i + grid.stride[axis]
        low = boundary.openings[3 * i + axis]
        high = boundary.openings[face_of(grid, i, axis, 1)]
        if fields.liquid[below] != 0:
            row.low[axis] = low
        else:
            row.air += low * reach_to_air(fields, i, below)
        if fields.liquid[above] != 0:
            row.high[axis] = high
        else:
            row.air += high * reach_to_air(fields, i, above)
    outflow = _outflow(grid, boundary, fields.faces, i, s.gravity * s.dt)
    if is_marked(boundary, i, PUSHED):
        taken = solid_outflow(grid, boundary, coupling, i, FINAL)
        squeeze = wp.min(wp.abs(taken), wp.abs(taken + _outflow(grid, boundary, fields.faces, i, 0.0)))
        row.air += GIVE * squeeze / (squeeze + 0.1 * s.gravity * s.dt * grid.upper[1] + 1.0e-6)
        outflow += taken
    set_row(h, i, row)
    set_right(h, i, wp.vec2(-outflow, repair_of(fields, i, s.dt)))
    h.result[i] = search.solution[i] * wp.min(2.0 * h.share[i], 1.0)
    search.solution[i] = wp.vec2()


@wp.kernel
def assemble(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    coupling: Coupling,
    places: Sums,
    search: Search,
    h: Hierarchy,
    status: wp.array[Status],
) -> None:
    if first + wp.tid() == 0:
        status[0].liquid_cells = total_of(places)
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        _assemble(grid, boundary, fields, coupling, search, h, status[0], i)
        if sum_before(places, i + 1) > sum_before(places, i):
            search.cells[sum_before(places, i)] = i


@wp.kernel
def subtract_gradient(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, search: Search, status: wp.array[Status]
) -> None:
    """A liquid cell updates its lower faces, and those upper ones that no liquid cell owns."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        if fields.liquid[i] == 0:
            continue
        here = search.solution[i]
        for axis in range(3):
            fall = wp.vec2(wp.where(axis == 1, status[0].gravity * status[0].dt, 0.0), 0.0)
            for side in range(2):
                j = i + (2 * side - 1) * grid.stride[axis]
                face = face_of(grid, i, axis, side)
                if boundary.openings[face] > 0.0 and (side == 0 or fields.liquid[j] == 0):
                    push = here - search.solution[j]
                    if fields.liquid[j] == 0:
                        push = here * reach_to_air(fields, i, j)
                    fields.faces[face] = fields.faces[face] + link_between(search.heads, i, j) * (
                        float(2 * side - 1) * push - fall
                    )
                    fields.ages[face] = PROJECTED


@wp.kernel
def list_divergence(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    coupling: Coupling,
    result: wp.array[float],
) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        i = cell_at(grid, tiles, n)
        if fields.liquid[i] != 0:
            result[i] = _outflow(grid, boundary, fields.faces, i, 0.0) + solid_outflow(
                grid, boundary, coupling, i, FINAL
            )


@dataclass(frozen=True)
class Divergence:
    """The RMS over liquid cells, in 1/s, before and after a projection."""

    before: float
    after: float
    iterations: int


class Pressure:
    def __init__(self, water: Water) -> None:
        machine, layout = water.machine, water.layout
        self._water, self._places, self._unknowns = water, make_sums(machine, layout.cells), water.fields.liquid
        self.solver = ConjugateGradients(water)
        self._is_coarse = False

    def choose_grid(self, is_coarse: bool) -> bool:
        """Before the programs are written. Says whether the cells must be numbered again."""
        if is_coarse == self._is_coarse:
            return False
        water, self._is_coarse = self._water, is_coarse
        self.solver.search.heads = water.machine.zeros(water.layout.cells * is_coarse, int)
        self._unknowns = water.machine.zeros(water.layout.cells, int) if is_coarse else water.fields.liquid
        return True

    def number_cells(self, program: Program) -> None:
        """Once the levels are known."""
        water, heads = self._water, self.solver.search.heads
        if self._is_coarse:
            water.spread(program, coarse.find_blocks, water.boundary, water.fields, water.stores, heads, self._unknowns)
        sum_cells(program, water.layout.grid, water.tiles, self._unknowns, self._places)

    def assemble(self, program: Program, coupling: Coupling) -> None:
        water, system = self._water, (self.solver.search, self.solver.hierarchy, self._water.status.array)
        water.spread(program, assemble, water.boundary, water.fields, coupling, self._places, *system)
        if self._is_coarse:
            water.spread(program, coarse.merge_rows, *system)

    def solve(self, program: Program, coupling: Coupling, has_bodies: bool) -> None:
        self.solver.solve(program, coupling, has_bodies)
        if self._is_coarse:
            self._water.spread(program, coarse.spread_pressure, self.solver.search, self._water.status.array)

    def push_solids(self, program: Program, coupling: Coupling) -> None:
        self._water.launch(program, tally_pressure, self._water.boundary, coupling, self.solver.search.solution)

    def push_water(self, program: Program) -> None:
        water, search, status = self._water, self.solver.search, self._water.status.array
        water.spread(program, subtract_gradient, water.boundary, water.fields, search, status)
        if self._is_coarse:
            water.spread(program, coarse.solve_inner_faces, water.boundary, water.fields, search.heads, status)

    def divergence(self, coupling: Coupling) -> Divergence:
        """Of the projection that has just been made. It is zero with no body of water to project."""
        water, program = self._water, Program(self._water.machine, "divergence")
        left, status = water.machine.zeros(water.layout.cells, float), water.status.array.numpy()[0]
        water.spread(program, list_divergence, water.boundary, water.fields, coupling, left)
        program.run()
        squares = status["first_residual"], np.square(left.numpy(), dtype=float).sum()
        before, after = np.sqrt(np.divide(squares, max(water.fields.liquid.numpy().sum(), 1))).tolist()
        return Divergence(before, after, int(status["iterations"]))
