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
from tarnlight.compute.scan import exclusive_scan
from tarnlight.physics.liquid.boundary import Boundary
from tarnlight.physics.liquid.conjugate import ConjugateGradients, Search, stretch
from tarnlight.physics.liquid.fields import PROJECTED, Fields
from tarnlight.physics.liquid.grid import Grid, Layout
from tarnlight.physics.liquid.multigrid import Hierarchy, Row, set_right, set_row
from tarnlight.physics.liquid.status import Status
from tarnlight.scene.constants import GRAVITY

kernel_module(__name__)

REPAIR_RATE = 30.0  # the share of the excess density that is removed in a second
MOST_EXCESS = 0.3  # a larger excess is repaired no faster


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


@wp.kernel
def assemble(
    first: int,
    grid: Grid,
    boundary: Boundary,
    fields: Fields,
    places: wp.array[int],
    search: Search,
    h: Hierarchy,
    gravity: float,
    status: wp.array[Status],
) -> None:
    i = first + wp.tid()
    if i == 0:
        status[0].liquid_cells = places[places.shape[0] - 1]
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
    dt = status[0].dt
    repair = REPAIR_RATE * dt * wp.clamp(fields.excess[i], -MOST_EXCESS, MOST_EXCESS)
    set_row(h, i, row)
    set_right(h, i, wp.vec2(-_outflow(grid, boundary, fields.faces, i, gravity * dt), repair))
    h.result[i] = search.solution[i] * wp.min(2.0 * h.share[i], 1.0)
    search.solution[i] = wp.vec2()
    search.cells[places[i]] = i


@wp.kernel
def subtract_gradient(
    first: int, grid: Grid, boundary: Boundary, fields: Fields, search: Search, gravity: float, status: wp.array[Status]
) -> None:
    """A liquid cell updates its lower faces, and those upper ones that no liquid cell owns."""
    places = stretch(search, status[0].liquid_cells, first + wp.tid())
    for n in range(places[0], places[1], search.lanes):
        i = search.cells[n]
        here = search.solution[i]
        for axis in range(3):
            fall = wp.vec2(wp.where(axis == 1, gravity * status[0].dt, 0.0), 0.0)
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
    first: int, grid: Grid, boundary: Boundary, fields: Fields, search: Search, status: wp.array[Status]
) -> None:
    places = stretch(search, status[0].liquid_cells, first + wp.tid())
    for n in range(places[0], places[1], search.lanes):
        search.product[n] = wp.vec2(_outflow(grid, boundary, fields.flow, search.cells[n], 0.0), 0.0)


class Pressure:
    def __init__(
        self, machine: Machine, layout: Layout, boundary: Boundary, fields: Fields, particles: int, status: wp.array
    ) -> None:
        self._layout, self._fields, self._status = layout, fields, status
        self._state = (layout.grid, boundary, fields)
        self._places = machine.zeros(layout.cells + 1, int)
        self._solver = ConjugateGradients(machine, layout, particles, status)
        self.check = Program(machine, "divergence")
        self._solver.over_cells(self.check, list_divergence, *self._state, self._solver.search)

    def project(self, program: Program) -> None:
        solver, gravity = self._solver, GRAVITY / self._layout.cell
        exclusive_scan(program, self._fields.liquid, self._places)
        system = (self._places, solver.search, solver.cycle.hierarchy)
        program.spread(assemble, self._layout.cells, *self._state, *system, gravity, self._status, grain=65536)
        solver.solve(program)
        solver.over_cells(program, subtract_gradient, *self._state, solver.search, gravity)

    def divergence_left(self, liquid_cells: int) -> float:
        """The RMS divergence, in 1/s, of the velocities that the particles last read."""
        self.check.run()
        return float(np.sqrt(np.mean(np.square(self._solver.search.product.numpy()[:liquid_cells, 0], dtype=float))))
