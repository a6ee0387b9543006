"""Round jets. A mouth is a sunflower of columns, which take turns to give birth, so a jet has no layers to part.

In open air a jet needs nothing else: the surface behind the mouth gives way. With water or a wall behind it, the new
volume is a source in the pressure equation. That source yields to pressure like a pump, and stalls in a full vessel.
"""

import math

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.boundary import SKIN, Boundary, at_home, distance_at, home_of, is_seen, within_walls
from tarnlight.physics.liquid.collisions import Flight, fly_among_solids
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, centre_of, spline, within_grid
from tarnlight.physics.liquid.level import TRUSTED
from tarnlight.physics.liquid.multigrid import Hierarchy, set_right, set_row
from tarnlight.physics.liquid.particles import GRAINS, Bins, Particle
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
NOZZLE = 1.5  # cells ahead of a mouth in which the grid's walls would slow the jet
SUNK = 0.5  # cells; a column that starts no deeper in a solid starts on its surface
JAMMED = 2.5  # times a cell's room: no more is born into it
STALL = 10.0  # times the pressure of the bounds full of water, plus that of starting the jet
FIXED_ONE = float(1 << 40)


@wp.struct
class Mouth:
    centre: wp.vec3
    frame: wp.mat33  # its rows: the jet's direction, and two across it
    radius: float
    speed: float  # past the valve
    columns: int
    skip: int  # from the column of one birth to that of the next
    volume: float  # of a particle
    # The births of this substep.
    first: int
    count: int
    turn: int
    age: float  # of the first, when the substep ends
    interval: float


@wp.struct
class Jets:
    mouths: wp.array[Mouth]
    gifts: wp.array[wp.int64]  # two by cell, and zero between substeps: the source, and its loss to a unit of pressure
    pressure: wp.array[wp.vec2]
    near: wp.array[wp.uint8]  # by row of eight cells: whether a nozzle reaches it
    added: wp.array[wp.int64]  # grains, in all; then by inlet those that found no room


@wp.func
def _stall(grid: Grid, mouth: Mouth, status: Status) -> float:
    return STALL * (status.gravity * status.dt * grid.upper[1] + mouth.speed * (mouth.radius + 2.0))


@wp.func
def _is_stalled(grid: Grid, jets: Jets, mouth: Mouth, status: Status, cell: int) -> bool:
    return jets.pressure[cell][0] > 0.5 * _stall(grid, mouth, status)


@wp.func
def _start_of(grid: Grid, boundary: Boundary, mouth: Mouth, column: int) -> tuple[wp.vec3, bool]:
    """Where a column starts, and whether it is clear of solids."""
    reach = wp.where(mouth.columns > 1, mouth.radius * wp.sqrt((float(column) + 0.5) / float(mouth.columns)), 0.0)
    angle, along = GOLDEN_ANGLE * float(column), mouth.frame[0]
    point = mouth.centre + reach * (wp.cos(angle) * mouth.frame[1] + wp.sin(angle) * mouth.frame[2])
    outside = within_walls(grid, point) - point
    if wp.dot(outside, along) > 0.2 * wp.length(outside):  # a slanted jet comes in through the wall
        point += along * (wp.length_sq(outside) / wp.dot(outside, along))
    point = within_walls(grid, point)
    sample = distance_at(boundary, point)
    if sample[3] < 0.125 and wp.dot(normal_of(sample), along) < -0.5:
        return point, False
    if sample[3] < SKIN and sample[3] > -SUNK:
        point = within_walls(grid, point + normal_of(sample) * (0.05 - sample[3]))
        sample = distance_at(boundary, point)
    return point, sample[3] > 0.0


@wp.func
def _is_open(grid: Grid, boundary: Boundary, home: wp.vec3i, at: wp.vec3i) -> bool:
    """Whether a neighbour of `home` lies in the same water."""
    sees = boundary.sees[wp.dot(home, grid.stride)]
    step = wp.min(wp.max(at - home, wp.vec3i(-1)), wp.vec3i(1))
    return at == within_grid(grid, at) and is_seen(sees, step) and boundary.room[wp.dot(at, grid.stride)] >= TRUSTED


@wp.func
def _water_behind(grid: Grid, boundary: Boundary, fields: Fields, home: wp.vec3i, point: wp.vec3) -> float:
    """From 0 in open air to 1 under water."""
    at = wp.vec3i(point)
    if not _is_open(grid, boundary, home, at):
        return 0.0
    return wp.smoothstep(0.2, 0.8, fields.readings[wp.dot(at, grid.stride)][0])


@wp.func
def _give(
    grid: Grid, boundary: Boundary, fields: Fields, jets: Jets, point: wp.vec3, flow: float, stall: float
) -> None:
    """Shares a column's flow among the cells around it. A liquid cell stands for all its room, however little of that
    the jet fills."""
    home = home_of(grid, boundary, point)
    total = float(0.0)
    for n in range(54):
        at = home + wp.vec3i((n % 27) // 9 - 1, (n // 3) % 3 - 1, n % 3 - 1)
        if _is_open(grid, boundary, home, at):
            x, cell = at_home(point, home) - centre_of(at), wp.dot(at, grid.stride)
            weight = spline(x[0]) * spline(x[1]) * spline(x[2])
            if n < 27:
                total += weight
            elif fields.liquid[cell] != 0 and weight > 0.0:
                gift = FIXED_ONE * flow * weight / (total * wp.clamp(fields.readings[cell][0], 0.5, 1.0))
                wp.atomic_add(jets.gifts, 2 * cell, wp.int64(gift))
                wp.atomic_add(jets.gifts, 2 * cell + 1, wp.int64(gift / stall))


@wp.kernel
def spread_gifts(
    grid: Grid, boundary: Boundary, fields: Fields, jets: Jets, workers: int, status: wp.array[Status]
) -> None:
    for number in range(jets.mouths.shape[0]):
        mouth = jets.mouths[number]
        start, end, step = my_part(wp.where(mouth.speed > 0.0, mouth.columns, 0), wp.tid(), workers)
        for column in range(start, end, step):
            point, is_clear = _start_of(grid, boundary, mouth, column)
            home, backing = home_of(grid, boundary, point), float(1.0)
            if _is_open(grid, boundary, home, wp.vec3i(point - 0.5 * mouth.frame[0])):
                backing = _water_behind(grid, boundary, fields, home, point - mouth.frame[0])
            if is_clear and backing > 0.0:
                flow = backing * wp.pi * mouth.radius * mouth.radius * mouth.speed / float(mouth.columns)
                _give(grid, boundary, fields, jets, point, flow, _stall(grid, mouth, status[0]))


@wp.kernel
def take_gifts(first: int, grid: Grid, tiles: Tiles, jets: Jets, h: Hierarchy) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if jets.gifts[2 * cell] != wp.int64(0):
            row = h.rows[cell]
            row.air += float(jets.gifts[2 * cell + 1]) / FIXED_ONE
            set_row(h, cell, row)
            set_right(h, cell, h.right[cell] + wp.vec2(float(jets.gifts[2 * cell]) / FIXED_ONE, 0.0))
            for k in range(2):
                jets.gifts[2 * cell + k] = wp.int64(0)


@wp.kernel
def drive_nozzles(
    first: int, grid: Grid, boundary: Boundary, bins: Bins, jets: Jets, workers: int, status: wp.array[Status]
) -> None:
    """Water that has just left a mouth keeps its speed, less what a climb takes."""
    s = status[0]
    start, end, step = my_part(s.particles, first + wp.tid(), workers)
    for i in range(start, end, step):
        if jets.near[bins.homes[i] >> 3] == wp.uint8(0):
            continue
        for number in range(jets.mouths.shape[0]):
            mouth = jets.mouths[number]
            local, along = mouth.frame * (bins.particles[i].position - mouth.centre), mouth.frame[0]
            is_within = local[0] >= 0.0 and local[0] < NOZZLE and wp.length(wp.vec2(local[1], local[2])) < mouth.radius
            if is_within and mouth.speed > 0.0 and not _is_stalled(grid, jets, mouth, s, bins.homes[i]):
                climb = 2.0 * s.gravity * wp.max(along[1], 0.0) * (local[0] + mouth.speed * s.dt)
                speed, moved = wp.sqrt(wp.max(mouth.speed * mouth.speed - climb, 0.0)), bins.moved[i]
                lack = speed - wp.dot(moved.velocity, along)
                if lack > 0.0:
                    lag = wp.max(speed * s.dt - wp.dot(moved.position - bins.particles[i].position, along), 0.0)
                    flight = Flight(moved.position, moved.velocity + lack * along, lag * along, -1)
                    flight = fly_among_solids(grid, boundary, flight, s.dt)
                    bins.moved[i].position = flight.position
                    bins.moved[i].velocity = flight.velocity
                    bins.moved[i].affine = moved.affine - wp.outer(along, along * moved.affine)


@wp.kernel
def give_birth(
    grid: Grid, boundary: Boundary, fields: Fields, bins: Bins, jets: Jets, workers: int, status: wp.array[Status]
) -> None:
    s = status[0]
    for number in range(jets.mouths.shape[0]):
        mouth = jets.mouths[number]
        start, end, step = my_part(mouth.count, wp.tid(), workers)
        for n in range(start, end, step):
            column = int(wp.int64(mouth.turn + n) * wp.int64(mouth.skip) % wp.int64(mouth.columns))
            point, is_clear = _start_of(grid, boundary, mouth, column)
            home = home_of(grid, boundary, point)
            cell = wp.dot(home, grid.stride)
            is_born = is_clear and fields.readings[cell][0] < JAMMED and not _is_stalled(grid, jets, mouth, s, cell)
            age = wp.max(mouth.age - float(n) * mouth.interval, 0.0)
            afloat = _water_behind(grid, boundary, fields, home, point - mouth.frame[0])
            velocity = mouth.speed * mouth.frame[0] - wp.vec3(0.0, (1.0 - afloat) * s.gravity * age, 0.0)
            flight = Flight(point, velocity, velocity * age, -1)
            if is_born:
                flight = fly_among_solids(grid, boundary, flight, s.dt)
            volume = wp.where(is_born, mouth.volume, 0.0)
            bins.moved[s.particles + mouth.first + n] = Particle(flight.position, volume, flight.velocity, wp.mat33())
            wp.atomic_add(jets.added, wp.where(is_born, 0, 1 + number), wp.int64(mouth.volume * GRAINS))
