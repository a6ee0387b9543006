"""What holds a jet to its speed just ahead of the mouth."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.forces.dragging import mover_at
from tarnlight.physics.liquid.forces.stresses import Stresses
from tarnlight.physics.liquid.grid import Grid, centre_of, unit
from tarnlight.physics.liquid.particles import Bins, Particle
from tarnlight.physics.liquid.solids.boundary import Boundary, is_parted, within_walls
from tarnlight.physics.liquid.solids.collisions import Flight, fly_among_solids
from tarnlight.physics.liquid.sources.inlets import NOZZLE, Jets, Mouth, is_stalled, slowness_of
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

PACKED, CLEARANCE = 1.15, 1.5  # a density, and cells
GRIP = 10.0  # of a mouth on a viscous jet: five times a wall's


@wp.func
def _drive(grid: Grid, boundary: Boundary, bins: Bins, mouth: Mouth, s: Status, i: int, ahead: float) -> None:
    moved, along, slowness = bins.moved[i], mouth.frame[0], slowness_of(mouth, s)
    climb = 2.0 * s.gravity * wp.max(along[1], 0.0) * (ahead + mouth.speed * s.dt)
    speed = wp.sqrt(wp.max(mouth.speed * mouth.speed - climb, 0.0))
    step, velocity, affine = (
        moved.position - bins.particles[i].position,
        wp.vec3(moved.velocity),
        wp.mat33(moved.affine),
    )
    if speed > wp.dot(velocity, along):
        velocity += along * (speed - wp.dot(velocity, along))
        step += along * wp.max(speed * s.dt - wp.dot(step, along), 0.0)
        affine -= wp.outer(along, along * affine)
    velocity = wp.lerp(velocity, mouth.speed * along, slowness)
    step = wp.lerp(step, mouth.speed * s.dt * along, slowness)
    flight = fly_among_solids(grid, boundary, Flight(bins.particles[i].position, velocity, step, -1), s.dt)
    bins.moved[i] = Particle(flight.position, moved.volume, flight.velocity, (1.0 - slowness) * affine)


@wp.func
def _is_blocked(grid: Grid, boundary: Boundary, bins: Bins, jets: Jets, mouth: Mouth, i: int) -> bool:
    """Where particles carry the pressure, a crowded one or one with no way ahead would be driven into a heap."""
    if jets.densities.shape[0] == 0:
        return False
    ahead = bins.particles[i].position + CLEARANCE * mouth.frame[0]
    inside = within_walls(grid, ahead)
    is_walled = wp.dot(ahead - inside, mouth.frame[0]) > 0.25 * CLEARANCE
    return jets.densities[i] > PACKED or is_walled or is_parted(boundary, bins.particles[i].position, inside)


@wp.kernel
def drive_nozzles(
    first: int, grid: Grid, boundary: Boundary, bins: Bins, jets: Jets, workers: int, status: wp.array[Status]
) -> None:
    """Water that has just left a mouth keeps its speed, less what a climb takes. If slow, it moves as in a pipe."""
    s = status[0]
    start, end, step = my_part(s.particles, first + wp.tid(), workers)
    for i in range(start, end, step):
        if jets.near[bins.homes[i] >> 3] == wp.uint8(0):
            continue
        for number in range(jets.mouths.shape[0]):
            mouth = jets.mouths[number]
            local = mouth.frame * (bins.particles[i].position - mouth.centre)
            is_within = local[0] >= 0.0 and local[0] < NOZZLE and wp.length(wp.vec2(local[1], local[2])) < mouth.radius
            is_free = is_within and not _is_blocked(grid, boundary, bins, jets, mouth, i)
            if is_free and mouth.speed > 0.0 and not is_stalled(grid, jets, mouth, s, bins.homes[i]):
                _drive(grid, boundary, bins, mouth, s, i, local[0])


@wp.kernel
def hold_jets(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    jets: Jets,
    stresses: Stresses,
    slips: wp.array[float],
    status: wp.array[Status],
) -> None:
    """A mouth drags a viscous jet to its own velocity, or the weight of the rest would tear the jet off."""
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        cell, axis = cell_at(grid, tiles, n // 3), n % 3
        face = 3 * cell + axis
        if (
            jets.near[cell >> 3] == wp.uint8(0)
            or stresses.masses[face] == 0.0
            or mover_at(boundary, stresses, face) >= 0
        ):
            continue
        for number in range(jets.mouths.shape[0]):
            mouth = jets.mouths[number]
            local = mouth.frame * (centre_of(place_at(tiles, n // 3)) - 0.5 * wp.vec3(unit(axis)) - mouth.centre)
            is_within = wp.abs(local[0] - 0.4) < 0.9 and wp.length(wp.vec2(local[1], local[2])) < mouth.radius
            if is_within and mouth.speed > 0.0 and not is_stalled(grid, jets, mouth, status[0], cell):
                stresses.drags[face] = GRIP * stresses.masses[face]
                stresses.draggers[face] = -1
                slips[face] = slips[face] - mouth.speed * mouth.frame[0, axis]
                break
