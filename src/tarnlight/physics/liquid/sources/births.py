"""New particles, each as far from its mouth as its age has taken it."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import GRAINS, Bins, Particle
from tarnlight.physics.liquid.solids.boundary import Boundary, home_of
from tarnlight.physics.liquid.solids.collisions import Flight, fly_among_solids
from tarnlight.physics.liquid.sources.inlets import Jets, is_stalled, slowness_of, start_of, water_behind
from tarnlight.physics.liquid.status import Status

kernel_module(__name__)

JAMMED = 2.5  # times a cell's room: no more is born into it


@wp.kernel
def give_birth(
    grid: Grid, boundary: Boundary, fields: Fields, bins: Bins, jets: Jets, workers: int, status: wp.array[Status]
) -> None:
    s = status[0]
    for number in range(jets.mouths.shape[0]):
        mouth = jets.mouths[number]
        fall = s.gravity * (1.0 - slowness_of(mouth, s))
        start, end, step = my_part(mouth.count, wp.tid(), workers)
        for n in range(start, end, step):
            column = int(wp.int64(mouth.turn + n) * wp.int64(mouth.skip) % wp.int64(mouth.columns))
            point, is_clear = start_of(grid, boundary, mouth, column)
            home = home_of(grid, boundary, point)
            cell = wp.dot(home, grid.stride)
            is_born = is_clear and fields.readings[cell][0] < JAMMED and not is_stalled(grid, jets, mouth, s, cell)
            age = wp.max(mouth.age - float(n) * mouth.interval, 0.0)
            afloat = water_behind(grid, boundary, fields, home, point - mouth.frame[0])
            velocity = mouth.speed * mouth.frame[0] - wp.vec3(0.0, (1.0 - afloat) * fall * age, 0.0)
            flight = Flight(point, velocity, velocity * age, -1)
            if is_born:
                flight = fly_among_solids(grid, boundary, flight, s.dt)
            volume = wp.where(is_born, mouth.volume, 0.0)
            bins.moved[s.particles + mouth.first + n] = Particle(flight.position, volume, flight.velocity, wp.mat33())
            wp.atomic_add(jets.added, wp.where(is_born, 0, 1 + number), wp.int64(mouth.volume * GRAINS))
