"""An inlet's mouth is a sunflower of columns, which take turns to give birth, so its jet has no layers to part."""

import math

import warp as wp

from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, within_grid
from tarnlight.physics.liquid.level import TRUSTED
from tarnlight.physics.liquid.solids.boundary import SKIN, Boundary, distance_at, is_seen, within_walls
from tarnlight.physics.liquid.status import Status

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
NOZZLE = 1.5  # cells ahead of a mouth in which the grid's walls would slow the jet
SUNK = 0.5  # cells; a column that starts no deeper in a solid starts on its surface
STALL = 10.0  # times the pressure of the bounds full of water, plus that of starting the jet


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
    fullness: float  # from the device, under `sph` and `pbf`: the inlet stalls at one


@wp.struct
class Jets:
    mouths: wp.array[Mouth]
    gifts: wp.array[wp.int64]  # two by cell, and zero between substeps: the source, and its loss to a unit of pressure
    pressure: wp.array[wp.vec2]
    readings: wp.array[wp.vec2]
    densities: wp.array[float]  # by particle; empty where the grid has the pressure
    near: wp.array[wp.uint8]  # by row of eight cells: whether a nozzle reaches it
    added: wp.array[wp.int64]  # grains, in all; then by inlet those that found no room


@wp.func
def stall_of(grid: Grid, mouth: Mouth, status: Status) -> float:
    return STALL * (status.gravity * status.dt * grid.upper[1] + mouth.speed * (mouth.radius + 2.0))


@wp.func
def is_stalled(grid: Grid, jets: Jets, mouth: Mouth, status: Status, cell: int) -> bool:
    """Voids in churned water hide that a vessel is full, so less pressure is enough where the mouth is crowded."""
    share = wp.lerp(0.5, 0.02, wp.smoothstep(1.05, 1.3, jets.readings[cell][0]))
    return mouth.fullness >= 1.0 or jets.pressure[cell][0] > share * stall_of(grid, mouth, status)


@wp.func
def start_of(grid: Grid, boundary: Boundary, mouth: Mouth, column: int) -> tuple[wp.vec3, bool]:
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
def is_open(grid: Grid, boundary: Boundary, home: wp.vec3i, at: wp.vec3i) -> bool:
    """Whether a neighbour of `home` lies in the same water."""
    sees = boundary.sees[wp.dot(home, grid.stride)]
    step = wp.min(wp.max(at - home, wp.vec3i(-1)), wp.vec3i(1))
    return at == within_grid(grid, at) and is_seen(sees, step) and boundary.room[wp.dot(at, grid.stride)] >= TRUSTED


@wp.func
def water_behind(grid: Grid, boundary: Boundary, fields: Fields, home: wp.vec3i, point: wp.vec3) -> float:
    """From 0 in open air to 1 under water."""
    at = wp.vec3i(point)
    if not is_open(grid, boundary, home, at):
        return 0.0
    return wp.smoothstep(0.2, 0.8, fields.readings[wp.dot(at, grid.stride)][0])


@wp.func
def slowness_of(mouth: Mouth, status: Status) -> float:
    """1 for a jet that gravity would pull into rain before it filled a cell, down to 0."""
    return 1.0 - wp.smoothstep(2.0, 8.0, mouth.speed * mouth.speed / wp.max(status.gravity, 1.0e-20))
