"""The rigid objects that move or hold pins, as the small steps take them through a substep."""

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.workers import add_shared
from tarnlight.geometry.solids import Pose
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.course import Obstacles
from tarnlight.physics.movers import Floats, Movers
from tarnlight.physics.soft.nodes import Tick

kernel_module(__name__, fast_math=False)  # the quick sine is too coarse for the turn of one step

ONE = float(1 << 32)  # in fixed point, where the order of threads cannot matter: a metre a second
FIRST, MORE, CONTACTS, WIDTH = 0, 6, 12, 13  # a rider's sums: the impulse that a step starts from, and its correction
BORNE = 0.5  # of its weight; a body that rests so much of it on something is not pressed into that
TRUSTED = 3.0  # times its weight. More of that thing's grip is not counted on: if it failed, the body would be thrown
SURE = np.array([0.9, 1, 0.9])  # of a seat
ROLLING, STOPPING = 0.02, 0.1  # the resistance to rolling, over the load; and seconds: it fades at less spin
UNBORNE = -1.0e30


@wp.struct
class Rider:
    """Six-vectors are linear, then angular about the centre."""

    turn: wp.mat33
    centre: wp.vec3  # from the corner of the course
    arm: wp.vec3  # from there to its offset, in its own axes
    velocity: wp.spatial_vector
    gain: wp.spatial_vector  # its acceleration by all else
    mobility: wp.spatial_matrix
    slowest: float  # that it may rise
    seat: wp.vec3  # see `Dynamics.seats`
    inertia: wp.mat33  # over its mass, if it has one
    given: wp.spatial_vector  # the impulse so far
    path: wp.spatial_vector  # the sum of its velocities so far


@wp.struct
class Riders:
    """The first are the solids that move."""

    all: wp.array[Rider]
    sums: wp.array[wp.int64]


@wp.func
def is_free(riders: Riders, k: int) -> bool:
    if k < 0:
        return False
    return riders.all[k].mobility[0, 0] > 0.0


@wp.func
def gives_way(riders: Riders, k: int, normal: wp.vec3) -> bool:
    """To a push on a face with that normal."""
    if not is_free(riders, k):
        return False
    return riders.all[k].slowest == UNBORNE or normal[1] < 0.7


@wp.func
def _impulse(riders: Riders, k: int, column: int) -> wp.spatial_vector:
    impulse = wp.spatial_vector()
    if is_free(riders, k):
        for n in range(6):
            impulse[n] = float(riders.sums[WIDTH * k + column + n]) / (ONE * riders.all[k].mobility[0, 0])
    return impulse


@wp.func
def shortened(vector: wp.vec3, length: float) -> wp.vec3:
    return vector * wp.min(length / wp.max(wp.length(vector), 1.0e-30), 1.0)


@wp.func
def _seated(riders: Riders, k: int, velocity: wp.spatial_vector) -> wp.spatial_vector:
    """The ground holds it against sliding, tipping and turning, as far as its load allows."""
    seat, load = riders.all[k].seat, wp.max(-velocity[1], 0.0)
    grip = shortened(wp.vec3(-velocity[0], 0.0, -velocity[2]), seat[2] * load)
    swirl = riders.all[k].inertia * wp.spatial_bottom(velocity) + wp.cross(wp.vec3(0.0, -seat[1], 0.0), grip)
    swirl -= shortened(wp.vec3(swirl[0], 0.0, swirl[2]), seat[0] * load)
    swirl -= shortened(wp.vec3(0.0, swirl[1], 0.0), seat[2] * seat[0] * load)
    return wp.spatial_vector(wp.spatial_top(velocity) + grip, wp.inverse(riders.all[k].inertia) * swirl)


@wp.func
def _after(riders: Riders, k: int, impulse: wp.spatial_vector, h: float) -> wp.spatial_vector:
    velocity = riders.all[k].velocity + h * riders.all[k].gain + riders.all[k].mobility * impulse
    if riders.all[k].seat[0] > 0.0:
        velocity = _seated(riders, k, velocity)
    velocity[1] = wp.max(velocity[1], riders.all[k].slowest)
    return velocity


@wp.func
def _at(riders: Riders, k: int, velocity: wp.spatial_vector, point: wp.vec3) -> wp.vec3:
    return wp.spatial_top(velocity) + wp.cross(wp.spatial_bottom(velocity), point - riders.all[k].centre)


@wp.func
def last_velocity(riders: Riders, k: int, point: wp.vec3) -> wp.vec3:
    """Zero for a `k` of -1, which stands for whatever is fixed; so is the next."""
    if k < 0:
        return wp.vec3()
    return _at(riders, k, riders.all[k].velocity, point)


@wp.func
def next_velocity(riders: Riders, k: int, point: wp.vec3, h: float) -> wp.vec3:
    if k < 0:
        return wp.vec3()
    return _at(riders, k, _after(riders, k, _impulse(riders, k, FIRST), h), point)


@wp.func
def yielding_at(riders: Riders, k: int, point: wp.vec3) -> float:
    """Bounds the speed that a unit impulse gives that point of a free body, if its mass is split among its contacts."""
    mobility, arm, total = riders.all[k].mobility, point - riders.all[k].centre, float(0.0)
    levers = wp.skew(arm)
    for axis in range(3):
        twist = wp.spatial_vector(wp.vec3(), levers[axis])
        total += wp.dot(twist, mobility * twist)
    return (mobility[0, 0] + total) * float(riders.sums[WIDTH * k + CONTACTS])


@wp.func
def is_held(riders: Riders, k: int, point: wp.vec3, h: float) -> bool:
    """Whether its seat keeps that point of a free body still."""
    return riders.all[k].seat[0] > 0.0 and wp.length(next_velocity(riders, k, point, h)) < 1.0e-5


@wp.func
def _add(riders: Riders, k: int, column: int, line: wp.spatial_vector) -> None:
    for n in range(6):
        add_shared(riders.sums, WIDTH * k + column + n, wp.int64(wp.rint(line[n] * ONE * riders.all[k].mobility[0, 0])))


@wp.func
def strike(riders: Riders, k: int, column: int, point: wp.vec3, impulse: wp.vec3) -> None:
    if is_free(riders, k):
        _add(riders, k, column, wp.spatial_vector(impulse, wp.cross(point - riders.all[k].centre, impulse)))
        if column == FIRST:
            add_shared(riders.sums, WIDTH * k + CONTACTS, wp.int64(1))


@wp.func
def resist_rolling(riders: Riders, k: int, point: wp.vec3, load: float) -> None:
    """Of a free body that bears on something soft at that point, with that impulse."""
    share = shortened(STOPPING * wp.spatial_bottom(riders.all[k].velocity), ROLLING)
    _add(riders, k, MORE, wp.spatial_vector(wp.vec3(), -load * wp.length(point - riders.all[k].centre) * share))


@wp.kernel
def ride(
    riders: Riders, obstacles: Obstacles, tick: wp.array[Tick], left: wp.array[int], listed: wp.array[int]
) -> None:
    """Ends a step."""
    k, h = wp.tid(), tick[0].step
    if k == 0:
        left[0] = left[0] - 1
        listed[0] = 0
    impulse = _impulse(riders, k, FIRST) + _impulse(riders, k, MORE)
    velocity, rider = _after(riders, k, impulse, h), riders.all[k]
    spin = wp.spatial_bottom(velocity)
    turn = wp.quat_to_matrix(wp.quat_from_axis_angle(wp.normalize(spin), h * wp.length(spin))) * rider.turn
    centre = rider.centre + h * wp.spatial_top(velocity)
    if k < obstacles.solids.movers:
        pose = Pose(wp.transpose(turn), (centre + turn * rider.arm) / obstacles.cell)
        obstacles.solids.moves[k].before = pose
        obstacles.solids.moves[k].now = pose
    riders.all[k].turn = turn
    riders.all[k].centre = centre
    riders.all[k].velocity = velocity
    riders.all[k].given = rider.given + impulse
    riders.all[k].path = rider.path + velocity
    for n in range(WIDTH):
        riders.sums[WIDTH * k + n] = wp.int64(0)


class Convoy:
    """The host's side, for the objects of those `numbers`."""

    def __init__(self, machine: Machine, numbers: list[int]) -> None:
        self.numbers, self.box, self.riders = numbers, Mailbox(machine, Rider, max(len(numbers), 1)), Riders()
        self.riders.all, self.riders.sums = self.box.array, machine.zeros(WIDTH * len(self.box.rows), wp.int64)

    def attach(self, bodies: Bodies) -> None:
        numbers = self.numbers
        self._own = np.flatnonzero([n in bodies.rows for n in numbers])
        self._rows = np.array([bodies.rows[numbers[k]] for k in self._own], int)
        self._still = [(k, bodies.shapes[n]) for k, n in enumerate(numbers) if n not in bodies.rows]

    def set_out(
        self, bodies: Bodies, movers: Movers, impulses: Floats, dt: float, corner: Floats, gravity: float
    ) -> None:
        """`movers` are as predicted, and `impulses` are the liquid's on them."""
        rows, own, box = self._rows, self._own, self.box.rows
        box[:], box["slowest"] = 0, UNBORNE
        for k, placed in self._still:
            box["turn"][k], box["centre"][k] = placed.rotation, placed.offset - corner
        if not len(rows):
            return
        mobilities, starts = movers.mobilities[rows], bodies.movers.velocities[rows]
        ends = movers.velocities[rows] + np.matvec(mobilities, impulses[rows])
        wrenches, gravity = bodies.supports(dt)[rows], max(gravity, 1e-9)
        supports = np.matvec(mobilities, wrenches)
        is_borne, grips = supports[:, 1] > BORNE * gravity, supports * (1, 0, 1, 1, 1, 1)
        trusted = TRUSTED * gravity / np.sqrt(np.maximum(np.vecdot(grips, wrenches) * mobilities[:, 0, 0], 1e-30))
        if (is_free := rows < bodies.free).any():
            box["seat"][own[is_free]] = SURE * bodies.seats(rows[is_free])
            box["inertia"][own[is_free]] = np.linalg.inv(mobilities[is_free, 3:, 3:] / mobilities[is_free, :1, :1])
        is_seated = box["seat"][own, 0] > 0
        is_borne, trusted = is_borne | is_seated, np.minimum(trusted, 1) * ~is_seated
        gains = (ends - starts) / dt - is_borne[:, None] * (supports - grips * trusted[:, None])
        box["turn"][own], box["centre"][own] = movers.rotations[rows], movers.centres[rows] - corner
        box["arm"][own] = np.vecmat((movers.offsets - movers.centres)[rows], movers.rotations[rows])
        box["velocity"][own], box["gain"][own], box["mobility"][own] = starts, gains, mobilities
        box["slowest"][own] = np.where(is_borne, np.minimum(starts[:, 1], 0) * ~is_seated, UNBORNE)

    def stir(self, radii: Floats, box: Floats, dt: float) -> tuple[float, float]:
        """Of the solids, which have those `radii`, that may come into a box: a bound on their speed, and the least."""
        if not len(radii):
            return 0.0, np.inf
        rows = self.box.rows[: len(radii)]
        radii = radii + np.linalg.norm(rows["arm"], axis=1)
        rates = np.linalg.norm((np.abs(rows["velocity"]) + dt * np.abs(rows["gain"])).reshape(-1, 2, 3), axis=2)
        speeds, gaps = rates[:, 0] + radii * rates[:, 1], np.maximum(box[0] - rows["centre"], rows["centre"] - box[1])
        is_near = gaps.max(axis=1) < radii + dt * speeds
        return float(speeds[is_near].max(initial=0)), float(radii[is_near].min(initial=np.inf))

    def bring_back(self, impulses: Floats, steps: int) -> dict[int, Floats]:
        """Adds to the movers' `impulses`. Gives, by row, the mean velocity of each that was pushed."""
        box = self.box.rows[self._own]
        impulses[self._rows] += box["given"]
        return {
            int(self._rows[k]): box["path"][k] / np.float64(steps) for k in np.flatnonzero(box["given"].any(axis=1))
        }
