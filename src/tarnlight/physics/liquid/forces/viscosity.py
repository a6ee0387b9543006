"""An implicit step of viscosity: conjugate gradients over a list of faces, for the change in their velocities."""

import math

import warp as wp

from tarnlight.compute.intrinsics import WARP, warp_sum
from tarnlight.compute.kernels import BLOCK, kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.forces import dragging, stresses
from tarnlight.physics.liquid.forces.dragging import lever_of, mover_at, yielded
from tarnlight.physics.liquid.forces.stresses import BULK, Stresses, resistance, spread_of
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.recurrence import Step, next_step, no_step
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.solids.coupling import (
    PRESSURE,
    TRIAL,
    Coupling,
    Motion,
    row_of,
    solid_outflow,
    sum_at,
    tally_impulse,
    tally_pressure,
)
from tarnlight.physics.liquid.solids.waters import Contact
from tarnlight.physics.liquid.sources import Sources
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.sums import Sums, make_sums, sum_before, sum_cells, total_of
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

TOLERANCE = 1.0e-2  # of the first residual, or of the momentum if that is less
MOST_ITERATIONS = 1000  # a solve that is cut short still only takes energy away
CELL_BYTES = 210


@wp.struct
class Unknown:
    face: int
    change: float
    residual: float
    inverse: float  # of the diagonal
    product: float
    direction: float
    response: float


@wp.struct
class Flow:
    workers: int  # which the grid alone decides, as the order of the sums depends on it
    lanes: int  # of those, that leave one sum
    sums: wp.array[wp.vec3]
    stresses: Stresses
    places: Sums
    unknowns: wp.array[Unknown]
    # By face.
    trial: wp.array[float]  # the vector in hand
    slips: wp.array[float]  # the velocity past the solid that drags it
    unprojected: wp.array[wp.vec2]
    # Single values.
    step: wp.array[Step]
    goal: wp.array[float]
    running: wp.array[int]  # the iterations that are left


@wp.kernel
def list_faces(first: int, grid: Grid, tiles: Tiles, fields: Fields, flow: Flow) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        place = sum_before(flow.places, cell)
        for face in range(3 * cell, 3 * cell + 3):
            flow.unprojected[face] = fields.faces[face]
            if flow.stresses.masses[face] > 0.0:
                unknown = Unknown()
                unknown.face = face
                flow.unknowns[place] = unknown
                place += 1


@wp.kernel
def read_faces(first: int, grid: Grid, boundary: Boundary, fields: Fields, coupling: Coupling, flow: Flow) -> None:
    start, end, stride = my_part(total_of(flow.places), first + wp.tid(), flow.workers)
    for n in range(start, end, stride):
        face = flow.unknowns[n].face
        solid, carried = mover_at(boundary, flow.stresses, face), float(0.0)
        if solid >= 0:
            motion, pressure = coupling.motions[solid], sum_at(coupling.tally, row_of(solid) + PRESSURE)
            carried = wp.dot(lever_of(grid, boundary, solid, face), motion.velocity + motion.mobility * pressure)
        flow.trial[face] = fields.faces[face][0]
        flow.slips[face] = fields.faces[face][0] - carried


@wp.func
def _warp_sums(sums: wp.vec3) -> wp.vec3:
    return wp.vec3(warp_sum(sums[0]), warp_sum(sums[1]), warp_sum(sums[2]))


@wp.kernel
def apply_matrix(
    first: int, grid: Grid, boundary: Boundary, yielding: Coupling, flow: Flow, is_first: bool, status: wp.array[Status]
) -> None:
    """To the vector in hand. The first time, that is the velocity itself, and the forces on it are the residual."""
    spread, s, sums, worker = spread_of(status[0]), flow.stresses, wp.vec3(), first + wp.tid()
    start, end, stride = my_part(total_of(flow.places), worker, flow.workers)
    for n in range(start, end, stride):
        face = flow.unknowns[n].face
        trial, force = flow.trial[face], resistance(grid, s, flow.trial, face)
        if s.drags[face] > 0.0:
            slip = wp.where(is_first, flow.slips[face], trial) - yielded(grid, boundary, yielding, s, face)
            force += s.drags[face] * wp.vec2(slip, 1.0)
        opening = boundary.openings[face]
        for side in range(2):
            cell = face // 3 - side * grid.stride[face % 3]
            squeeze = s.squeezes[cell]
            if boundary.solids.movers > 0 and squeeze[1] > 0.0:
                squeeze[0] -= BULK * solid_outflow(grid, boundary, yielding, cell, TRIAL)
            force += opening * wp.vec2(float(1 - 2 * side) * squeeze[0], opening * squeeze[1])
        if is_first:
            residual, inverse = -spread * force[0], 1.0 / (s.masses[face] + spread * force[1])
            flow.unknowns[n].residual = residual
            flow.unknowns[n].inverse = inverse
            momentum = s.masses[face] * (wp.abs(trial) + wp.abs(residual * inverse))
            sums += wp.vec3(momentum * momentum, 0.0, residual * residual)
        else:
            residual, product = flow.unknowns[n].residual, s.masses[face] * trial + spread * force[0]
            flow.unknowns[n].product = product
            sums += wp.vec3(residual * trial, product * trial, residual * residual)
    sums = _warp_sums(sums)
    if worker % flow.lanes == 0:
        flow.sums[worker // flow.lanes] = sums


@wp.kernel
def choose_step(yielding: Coupling, flow: Flow, is_first: bool) -> None:
    lane, sums = wp.tid(), wp.vec3()
    for k in range(lane, yielding.trial.shape[0], flow.lanes):
        yielding.trial[k] = wp.int64(0)
    for k in range(lane, flow.sums.shape[0], flow.lanes):
        sums += flow.sums[k]
    sums = _warp_sums(sums)
    if lane != 0:
        return
    if is_first:
        flow.goal[0] = wp.max(TOLERANCE * TOLERANCE * wp.min(sums[0], sums[2]), 1.0e-12)
        flow.running[0] = wp.where(sums[2] > flow.goal[0], MOST_ITERATIONS, 0)
        flow.step[0] = no_step()
        return
    step = next_step(flow.step[0], sums[0], sums[1])
    flow.step[0] = step
    flow.running[0] = wp.where(sums[2] > flow.goal[0] and step.curvature > 0.0, flow.running[0] - 1, 0)


@wp.kernel
def take_step(first: int, flow: Flow) -> None:
    """After the last, the vector in hand is the whole change."""
    step = flow.step[0]
    start, end, stride = my_part(total_of(flow.places), first + wp.tid(), flow.workers)
    for n in range(start, end, stride):
        unknown = flow.unknowns[n]
        unknown.direction = unknown.residual * unknown.inverse + step.turn * unknown.direction
        unknown.response = unknown.product + step.turn * unknown.response
        unknown.change += step.length * unknown.direction
        unknown.residual -= step.length * unknown.response
        flow.unknowns[n] = unknown
        flow.trial[unknown.face] = unknown.residual * unknown.inverse
        if flow.running[0] == 0:
            flow.trial[unknown.face] = unknown.change
            flow.slips[unknown.face] = flow.slips[unknown.face] + unknown.change


@wp.kernel
def hand_over(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    yielding: Coupling,
    flow: Flow,
    status: wp.array[Status],
) -> None:
    """The changes go to the faces as they were before the pressure, and the drag into the tally of the pressure. The
    squeezes become impulses."""
    spread, s = spread_of(status[0]), flow.stresses
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, given = cell_at(grid, tiles, n), wp.vec3()
        if s.squeezes[cell][1] > 0.0:
            squeeze = s.squeezes[cell][0] - BULK * solid_outflow(grid, boundary, yielding, cell, TRIAL)
            s.squeezes[cell] = wp.vec2(spread * squeeze, 0.0)
        for face in range(3 * cell, 3 * cell + 3):
            if s.masses[face] > 0.0:
                fields.faces[face] = flow.unprojected[face] + wp.vec2(flow.trial[face], 0.0)
                if s.drags[face] > 0.0 and boundary.solids.items.shape[0] > 0:
                    impulse = spread * s.drags[face] * (flow.slips[face] - yielded(grid, boundary, yielding, s, face))
                    solid = s.draggers[face]
                    tally_impulse(yielding, solid, PRESSURE, impulse * lever_of(grid, boundary, solid, face))
                    given[face % 3] = impulse
        if boundary.solids.items.shape[0] > 0:
            yielding.waters.contacts[cell] = Contact(yielding.waters.contacts[cell].weight, given, 0.0, -1, 0.0)


class Viscosity:
    def __init__(self, water: Water) -> None:
        machine, cells, inner, self._water = water.machine, water.layout.cells, math.prod(water.layout.inner), water
        machine.require_memory(CELL_BYTES * cells, "liquid.viscosity", "viscosity", "use a larger cell")
        self._flow = flow = Flow()
        flow.workers = min(inner // (2 * BLOCK) + 1, 256) * BLOCK if machine.is_cuda else min(inner // 16384 + 1, 32)
        flow.lanes = WARP if machine.is_cuda else 1
        flow.sums, flow.unknowns = machine.zeros(flow.workers // flow.lanes, wp.vec3), machine.zeros(3 * inner, Unknown)
        flow.stresses, flow.places = stresses.make_stresses(machine, cells), make_sums(machine, cells)
        flow.trial, flow.slips, flow.unprojected = (machine.zeros(3 * cells, kind) for kind in (float, float, wp.vec2))
        flow.step, flow.goal, flow.running = (machine.zeros(1, kind) for kind in (Step, float, int))

    def prepare(self, program: Program) -> None:
        """Before the pressure has touched the faces."""
        water, flow = self._water, self._flow
        for kernel in stresses.measure_extents, stresses.weigh_stresses:
            water.spread(program, kernel, water.boundary, water.fields, flow.stresses)
        sum_cells(program, water.layout.grid, water.tiles, flow.stresses.counts, flow.places)
        water.spread(program, list_faces, water.fields, flow)

    def solve(self, program: Program, coupling: Coupling, has_bodies: bool, sources: Sources) -> None:
        """From the projected faces, and the bodies' velocities with the pressure in the tally, which is replaced."""
        water, flow, s, status = self._water, self._flow, self._flow.stresses, self._water.status.array
        machine, grid, boundary, movers = water.machine, water.layout.grid, water.boundary, len(coupling.motions)
        yielding, grips = Coupling(), machine.zeros(36 * movers, wp.int64)
        yielding.motions, yielding.trial = machine.zeros(movers, Motion), machine.zeros(6 * movers, wp.int64)
        yielding.tally, yielding.waters = coupling.tally, coupling.waters

        def press(part: Program, speeds: wp.array) -> None:
            if has_bodies:
                water.launch(part, dragging.press_bodies, boundary, yielding, s, speeds)

        def iterate(part: Program, is_first: bool) -> None:
            press(part, flow.slips if is_first else flow.trial)
            part.spread(apply_matrix, flow.workers, grid, boundary, yielding, flow, is_first, status, grain=1)
            part.launch(choose_step, flow.lanes, yielding, flow, is_first)
            part.spread(take_step, flow.workers, flow, grain=1)
            water.spread(part, stresses.squeeze_cells, boundary, s, flow.trial)

        program.spread(read_faces, flow.workers, grid, boundary, water.fields, coupling, flow, grain=1)
        sources.hold(program, s, flow.slips)
        if has_bodies:
            water.launch(program, dragging.sum_grips, boundary, water.fields, s, grips)
            program.launch(dragging.find_yields, movers, coupling, yielding, grips, status)
        iterate(program, is_first=True)
        with program.repeat(flow.running) as body:
            iterate(body, is_first=False)
        program.call(coupling.tally.zero_)
        press(program, flow.slips)
        water.launch(program, hand_over, boundary, water.fields, yielding, flow, status)
        program.call(yielding.trial.zero_)
        if len(boundary.solids.items):
            water.launch(program, tally_pressure, boundary, coupling, s.squeezes)
