"""Gravity and the pressure projection, with the density repair as a second right-hand side.

Faces count by their open share (Batty, Bertails and Bridson 2007), and the pressure is zero where the level crosses
zero (the ghost fluid of Gibou et al. 2002). The repair shifts particles without touching their velocities, so it adds
no kinetic energy (Kugelstadt et al. 2019).
"""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.boundary import PUSHED, Boundary, is_marked
from tarnlight.physics.liquid.conjugate import ConjugateGradients, Search, stretch
from tarnlight.physics.liquid.coupling import FINAL, GIVEN, Coupling, solid_outflow, tally_pressure
from tarnlight.physics.liquid.fields import PROJECTED, Fields
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.multigrid import Hierarchy, Row, set_right, set_row
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.sums import Sums, make_sums, sum_before, sum_cells, total_of
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, over_tiles

kernel_module(__name__)

REPAIR_RATE = 30.0  # the share of the excess density that is removed in a second
MOST_EXCESS = 0.3  # a larger excess is repaired no faster
GIVE = 3.0e-4  # the compliance of water that a mover squeezes, which bounds the pressure in a pocket with no way out


@wp.func
def _reach_to_air(fields: Fields, liquid: int, air: int) -> float:
    """One over the distance from a liquid cell's centre to the surface, towards a neighbour in the air."""
    return wp.max(1.0 - fields.level[air] / fields.level[liquid], 0.0)


@wp.func
def _outflow(grid: Grid, boundary: Boundary, faces: wp.array[wp.vec2], i: int, fall: float) -> float:
    """The divergence of a cell once every vertical velocity has dropped by `fall`."""
    total = float(0.0)
    for axis in range(3):
        low = 3 * i + axis
        high = low + 3 * grid.stride[axis]
        drop = wp.where(axis == 1, fall, 0.0)
        total += boundary.openings[high] * (faces[high][0] - drop) - boundary.openings[low] * (faces[low][0] - drop)
    return total


@wp.func
def _assemble(
    grid: Grid, boundary: Boundary, fields: Fields, coupling: Coupling, search: Search, h: Hierarchy, s: Status, i: int
) -> None:
    if fields.liquid[i] == 0:
        if h.relax[i] != 0.0:
            set_row(h, i, Row())
        search.solution[i] = wp.vec2()
        return
    row = Row()
    for axis in range(3):
        below = i - grid.stride[axis]
        above = i + grid.stride[axis]
        low = boundary.openings[3 * i + axis]
        high = boundary.openings[3 * above + axis]
        if fields.liquid[below] != 0:
            row.low[axis] = low
        else:
            row.air += low * _reach_to_air(fields, i, below)
        if fields.liquid[above] != 0:
            row.high[axis] = high
        else:
            row.air += high * _reach_to_air(fields, i, above)
    repair = REPAIR_RATE * s.dt * wp.clamp(fields.excess[i], -MOST_EXCESS, MOST_EXCESS)
    outflow = _outflow(grid, boundary, fields.faces, i, s.gravity * s.dt)
    if is_marked(boundary, i, PUSHED):
        taken = solid_outflow(grid, boundary, coupling, i, GIVEN)
        squeeze = wp.min(wp.abs(taken), wp.abs(taken + _outflow(grid, boundary, fields.faces, i, 0.0)))
        row.air += GIVE * squeeze / (squeeze + 0.1 * s.gravity * s.dt * grid.upper[1] + 1.0e-6)
        outflow += taken
    set_row(h, i, row)
    set_right(h, i, wp.vec2(-outflow, repair))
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
        if fields.liquid[i] != 0:
            search.cells[sum_before(places, i)] = i


@wp.kernel
def subtract_gradient(
    first: int, grid: Grid, boundary: Boundary, fields: Fields, search: Search, status: wp.array[Status]
) -> None:
    """A liquid cell updates its lower faces, and those upper ones that no liquid cell owns."""
    places = stretch(search, status[0].liquid_cells, first + wp.tid())
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        here = search.solution[i]
        for axis in range(3):
            fall = wp.vec2(wp.where(axis == 1, status[0].gravity * status[0].dt, 0.0), 0.0)
            for side in range(2):
                j = i + (2 * side - 1) * grid.stride[axis]
                face = 3 * wp.max(i, j) + axis
                if boundary.openings[face] > 0.0 and (side == 0 or fields.liquid[j] == 0):
                    push = here - search.solution[j]
                    if fields.liquid[j] == 0:
                        push = here * _reach_to_air(fields, i, j)
                    fields.faces[face] = fields.faces[face] - fall + float(2 * side - 1) * push
                    fields.ages[face] = PROJECTED


@wp.kernel
def list_divergence(
    first: int,
    grid: Grid,
    boundary: Boundary,
    fields: Fields,
    coupling: Coupling,
    search: Search,
    status: wp.array[Status],
) -> None:
    places = stretch(search, status[0].liquid_cells, first + wp.tid())
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        outflow = _outflow(grid, boundary, fields.faces, i, 0.0) + solid_outflow(grid, boundary, coupling, i, FINAL)
        search.product[n] = wp.vec2(outflow, 0.0)


class Pressure:
    def __init__(
        self, machine: Machine, layout: Layout, tiles: Tiles, boundary: Boundary, fields: Fields, status: wp.array
    ) -> None:
        self._grid, self._tiles, self._boundary, self._fields, self._status = (
            layout.grid,
            tiles,
            boundary,
            fields,
            status,
        )
        self._places = make_sums(machine, layout.cells)
        self.solver = ConjugateGradients(machine, layout, tiles, boundary, status)

    def number_cells(self, program: Program) -> None:
        """Once the levels are known."""
        sum_cells(program, self._grid, self._tiles, self._fields.liquid, self._places)

    def assemble(self, program: Program, coupling: Coupling) -> None:
        solver = self.solver
        system = coupling, self._places, solver.search, solver.cycle.hierarchy
        over_tiles(program, assemble, self._grid, self._tiles, self._boundary, self._fields, *system, self._status)

    def push_solids(self, program: Program, coupling: Coupling) -> None:
        self.solver.press(program, tally_pressure, coupling, self.solver.search.solution)

    def push_water(self, program: Program) -> None:
        self.solver.over_cells(program, subtract_gradient, self._grid, self._boundary, self._fields, self.solver.search)

    def divergence_left(self, machine: Machine, coupling: Coupling, liquid_cells: int) -> float:
        """The RMS divergence, in 1/s, of the projected faces."""
        program, search = Program(machine, "divergence"), self.solver.search
        self.solver.over_cells(program, list_divergence, self._grid, self._boundary, self._fields, coupling, search)
        program.run()
        return float(np.sqrt(np.mean(np.square(search.product.numpy()[:liquid_cells, 0], dtype=float))))
