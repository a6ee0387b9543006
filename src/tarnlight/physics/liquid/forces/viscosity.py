"""An implicit step of viscosity, by conjugate gradients over a list of faces.

Free bodies are part of the system: each one's six velocities are eliminated, so however light it is, it is dragged
along stably, and takes the momentum that the liquid loses.
"""

import math

import warp as wp

from tarnlight.compute.intrinsics import WARP, warp_sum
from tarnlight.compute.kernels import BLOCK, kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.boundary import Boundary
from tarnlight.physics.liquid.coupling import ONE, PRESSURE, Coupling, _add, _along, _row_of, _sum_at
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.forces.stresses import Stresses, measure_extents, resistance, weigh_stresses
from tarnlight.physics.liquid.grid import Grid, centre_of, unit
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.sums import Sums, make_sums, sum_before, sum_cells, total_of
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

TOLERANCE = 3.0e-3  # of the first residual, or of the momentum if that is less
MOST_ITERATIONS = 500  # a solve that is cut short still only takes energy away
STIFFEST = 3.0e3  # squared cells that momentum may spread over in a substep; single precision holds no more
CELL_BYTES = 200


@wp.struct
class Unknown:
    """One face. `slip` is its velocity past its solid before this step."""

    face: int
    slip: float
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
    trial: wp.array[float]  # by face: the vector in hand
    unprojected: wp.array[wp.vec2]  # by face
    grips: wp.array[wp.int64]  # 36 by mover: the drag on it for each unit of its velocity
    yields: wp.array[wp.spatial_matrix]  # by mover: its velocity for each unit of the drag that it would feel if held
    step: wp.array[wp.vec4]  # its length, the share of the old direction, and the two dot products that the next needs
    goal: wp.array[float]
    running: wp.array[int]  # the iterations that are left


@wp.func
def _spread_of(status: Status) -> float:
    return wp.min(status.viscosity * status.dt, STIFFEST)


@wp.func
def _lever(grid: Grid, boundary: Boundary, solid: int, face: int) -> wp.spatial_vector:
    along = wp.vec3(unit(face % 3))
    return _along(boundary, solid, centre_of(coordinates(grid.size, face // 3)) - 0.5 * along, along)


@wp.func
def _mover_at(boundary: Boundary, flow: Flow, face: int) -> int:
    solid = flow.stresses.draggers[face]
    return wp.where(solid < boundary.solids.movers, solid, -1)


@wp.func
def _yielded(grid: Grid, boundary: Boundary, coupling: Coupling, flow: Flow, face: int) -> float:
    """How fast a face's solid moves under the drag that `press` has summed."""
    solid = _mover_at(boundary, flow, face)
    if solid < 0:
        return 0.0
    return wp.dot(_lever(grid, boundary, solid, face), flow.yields[solid] * _sum_at(coupling.trial, 6 * solid))


@wp.kernel
def keep_faces(first: int, grid: Grid, tiles: Tiles, fields: Fields, flow: Flow) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        face = 3 * cell_at(grid, tiles, n // 3) + n % 3
        flow.unprojected[face] = fields.faces[face]


@wp.kernel
def list_faces(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, coupling: Coupling, flow: Flow
) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        place = sum_before(flow.places, cell)
        for face in range(3 * cell, 3 * cell + 3):
            flow.trial[face] = wp.where(flow.stresses.masses[face] > 0.0, fields.faces[face][0], 0.0)
            if flow.stresses.masses[face] > 0.0:
                unknown, solid = Unknown(), _mover_at(boundary, flow, face)
                unknown.face = face
                unknown.slip = fields.faces[face][0]
                if solid >= 0:
                    motion, lever = coupling.motions[solid], _lever(grid, boundary, solid, face)
                    pressure = _sum_at(coupling.tally, _row_of(solid, 0) + PRESSURE)
                    unknown.slip -= wp.dot(lever, motion.velocity + motion.mobility * pressure)
                    if motion.mobility[0, 0] > 0.0:
                        for k in range(6):
                            _add(flow.grips, 36 * solid + 6 * k, flow.stresses.drags[face] * lever[k] * lever)
                flow.unknowns[place] = unknown
                place += 1


@wp.func
def _inverse(matrix: wp.spatial_matrix) -> wp.spatial_matrix:
    """Of a positive definite one."""
    m, result = wp.spatial_matrix(matrix), wp.identity(6, dtype=float)
    for k in range(6):
        scale = 1.0 / m[k, k]
        m[k] = m[k] * scale
        result[k] = result[k] * scale
        for row in range(6):
            factor = wp.where(row == k, 0.0, m[row, k])
            m[row] = m[row] - factor * m[k]
            result[row] = result[row] - factor * result[k]
    return result


@wp.kernel
def find_yields(coupling: Coupling, flow: Flow, status: wp.array[Status]) -> None:
    solid, grip = wp.tid(), wp.spatial_matrix()
    for k in range(36):
        grip[k // 6, k % 6] = float(flow.grips[36 * solid + k]) / ONE
        flow.grips[36 * solid + k] = wp.int64(0)
    mobility = coupling.motions[solid].mobility
    flow.yields[solid] = wp.spatial_matrix()
    if mobility[0, 0] > 0.0 and wp.trace(grip) > 0.0:
        flow.yields[solid] = _inverse(_inverse(mobility * _spread_of(status[0])) + grip)


@wp.kernel
def press(grid: Grid, boundary: Boundary, coupling: Coupling, flow: Flow, of_trial: bool) -> None:
    """Sums the drag on each body of the vector in hand, or else of the slip as it stands."""
    start, end, step = my_part(total_of(flow.places), wp.tid(), flow.workers)
    for n in range(start, end, step):
        face = flow.unknowns[n].face
        solid = _mover_at(boundary, flow, face)
        if solid >= 0:
            speed = wp.where(of_trial, flow.trial[face], flow.unknowns[n].slip + flow.unknowns[n].change)
            _add(coupling.trial, 6 * solid, flow.stresses.drags[face] * speed * _lever(grid, boundary, solid, face))


@wp.func
def _warp_sums(sums: wp.vec3) -> wp.vec3:
    return wp.vec3(warp_sum(sums[0]), warp_sum(sums[1]), warp_sum(sums[2]))


@wp.func
def _leave(flow: Flow, thread: int, sums: wp.vec3) -> None:
    total = _warp_sums(sums)
    if thread % flow.lanes == 0:
        flow.sums[thread // flow.lanes] = total


@wp.kernel
def first_residuals(
    first: int, grid: Grid, boundary: Boundary, coupling: Coupling, flow: Flow, status: wp.array[Status]
) -> None:
    spread, s, sums = _spread_of(status[0]), flow.stresses, wp.vec3()
    start, end, stride = my_part(total_of(flow.places), first + wp.tid(), flow.workers)
    for n in range(start, end, stride):
        face = flow.unknowns[n].face
        force = resistance(grid, s, flow.trial, face)
        force += s.drags[face] * wp.vec2(flow.unknowns[n].slip - _yielded(grid, boundary, coupling, flow, face), 1.0)
        residual, inverse = -spread * force[0], 1.0 / (s.masses[face] + spread * force[1])
        flow.unknowns[n].residual = residual
        flow.unknowns[n].inverse = inverse
        momentum = s.masses[face] * (wp.abs(flow.trial[face]) + wp.abs(residual * inverse))
        sums += wp.vec3(momentum * momentum, 0.0, residual * residual)
    _leave(flow, first + wp.tid(), sums)


@wp.kernel
def apply_matrix(
    first: int, grid: Grid, boundary: Boundary, coupling: Coupling, flow: Flow, status: wp.array[Status]
) -> None:
    spread, s, sums = _spread_of(status[0]), flow.stresses, wp.vec3()
    start, end, stride = my_part(total_of(flow.places), first + wp.tid(), flow.workers)
    for n in range(start, end, stride):
        face, residual = flow.unknowns[n].face, flow.unknowns[n].residual
        trial, force = flow.trial[face], resistance(grid, s, flow.trial, face)[0]
        if s.drags[face] > 0.0:
            force += s.drags[face] * (trial - _yielded(grid, boundary, coupling, flow, face))
        product = s.masses[face] * trial + spread * force
        flow.unknowns[n].product = product
        sums += wp.vec3(residual * trial, product * trial, residual * residual)
    _leave(flow, first + wp.tid(), sums)


@wp.kernel
def choose_step(coupling: Coupling, flow: Flow, is_first: bool) -> None:
    lane = wp.tid()
    for k in range(lane, coupling.trial.shape[0], flow.lanes):
        coupling.trial[k] = wp.int64(0)
    sums = wp.vec3()
    for k in range(lane, flow.sums.shape[0], flow.lanes):
        sums += flow.sums[k]
    sums = _warp_sums(sums)
    if lane != 0:
        return
    if is_first:
        flow.goal[0] = wp.max(TOLERANCE * TOLERANCE * wp.min(sums[0], sums[2]), 1.0e-12)
        flow.running[0] = wp.where(sums[2] > flow.goal[0], MOST_ITERATIONS, 0)
        flow.step[0] = wp.vec4()
        return
    last = flow.step[0]
    beta = wp.where(last[2] > 0.0, sums[0] / wp.max(last[2], 1.0e-30), 0.0)
    curvature = sums[1] - beta * beta * last[3]
    flow.step[0] = wp.vec4(wp.where(curvature > 0.0, sums[0] / wp.max(curvature, 1.0e-30), 0.0), beta, sums[0], curvature)
    flow.running[0] = wp.where(sums[2] > flow.goal[0] and curvature > 0.0, flow.running[0] - 1, 0)


@wp.kernel
def take_step(first: int, flow: Flow) -> None:
    step = flow.step[0]
    start, end, stride = my_part(total_of(flow.places), first + wp.tid(), flow.workers)
    for n in range(start, end, stride):
        unknown = flow.unknowns[n]
        unknown.direction = unknown.residual * unknown.inverse + step[1] * unknown.direction
        unknown.response = unknown.product + step[1] * unknown.response
        unknown.change += step[0] * unknown.direction
        unknown.residual -= step[0] * unknown.response
        flow.unknowns[n] = unknown
        flow.trial[unknown.face] = unknown.residual * unknown.inverse


@wp.kernel
def hand_over(
    grid: Grid, boundary: Boundary, fields: Fields, coupling: Coupling, flow: Flow, status: wp.array[Status]
) -> None:
    """The changes go to the faces as they were before the pressure, and the drag into the tally of the pressure."""
    start, end, step = my_part(total_of(flow.places), wp.tid(), flow.workers)
    for n in range(start, end, step):
        unknown = flow.unknowns[n]
        face = unknown.face
        fields.faces[face] = flow.unprojected[face] + wp.vec2(unknown.change, 0.0)
        if flow.stresses.drags[face] > 0.0 and boundary.solids.items.shape[0] > 0:
            slip = unknown.slip + unknown.change - _yielded(grid, boundary, coupling, flow, face)
            solid, impulse = flow.stresses.draggers[face], _spread_of(status[0]) * flow.stresses.drags[face] * slip
            _add(coupling.tally, _row_of(solid, face // 3) + PRESSURE, impulse * _lever(grid, boundary, solid, face))


class Viscosity:
    def __init__(self, water: Water) -> None:
        machine, cells, self._water = water.machine, water.layout.cells, water
        machine.require_memory(CELL_BYTES * cells, "liquid.viscosity", "viscosity", "use a larger cell")
        s = Stresses()
        s.extents, s.counts, s.draggers = machine.zeros(cells, wp.vec3), machine.zeros(cells, int), machine.zeros(3 * cells, int)
        s.stretches, s.shears, s.masses, s.drags = (machine.zeros(3 * cells, float) for _ in range(4))
        self.flow = flow = Flow()
        inner = math.prod(water.layout.inner)
        flow.workers = min(inner // (2 * BLOCK) + 1, 256) * BLOCK if machine.is_cuda else min(inner // 16384 + 1, 32)
        flow.lanes = WARP if machine.is_cuda else 1
        flow.sums = machine.zeros(flow.workers // flow.lanes, wp.vec3)
        flow.stresses, flow.places = s, make_sums(machine, cells)
        flow.unknowns = machine.zeros(3 * inner, Unknown)
        flow.trial, flow.unprojected = machine.zeros(3 * cells, float), machine.zeros(3 * cells, wp.vec2)
        flow.step, flow.goal, flow.running = (machine.zeros(1, kind) for kind in (wp.vec4, float, int))

    def prepare(self, program: Program, coupling: Coupling) -> None:
        """Before the pressure has touched the faces."""
        water, flow, movers = self._water, self.flow, len(coupling.motions)
        flow.grips, flow.yields = water.machine.zeros(36 * movers, wp.int64), water.machine.zeros(movers, wp.spatial_matrix)
        water.spread(program, keep_faces, water.fields, flow)
        for kernel in measure_extents, weigh_stresses:
            water.spread(program, kernel, water.boundary, water.fields, flow.stresses)
        sum_cells(program, water.layout.grid, water.tiles, flow.stresses.counts, flow.places)

    def solve(self, program: Program, coupling: Coupling, has_bodies: bool) -> None:
        """From the projected faces, and the bodies' velocities with the pressure in the tally, which is replaced."""
        water, flow, status = self._water, self.flow, self._water.status.array
        grid, boundary, workers = water.layout.grid, water.boundary, flow.workers

        def sweep(part: Program, kernel: wp.Kernel, is_first: bool) -> None:
            if has_bodies:
                part.launch(press, workers, grid, boundary, coupling, flow, not is_first)
            part.spread(kernel, workers, grid, boundary, coupling, flow, status, grain=1)
            part.launch(choose_step, flow.lanes, coupling, flow, is_first)
            part.spread(take_step, workers, flow, grain=1)

        water.launch(program, list_faces, boundary, water.fields, coupling, flow)
        if has_bodies:
            program.launch(find_yields, len(flow.yields), coupling, flow, status)
        sweep(program, first_residuals, is_first=True)
        with program.repeat(flow.running) as body:
            sweep(body, apply_matrix, is_first=False)
        program.call(coupling.tally.zero_)
        if has_bodies:
            program.launch(press, workers, grid, boundary, coupling, flow, False)
        program.launch(hand_over, workers, grid, boundary, water.fields, coupling, flow, status)
        if has_bodies:
            program.call(coupling.trial.zero_)
