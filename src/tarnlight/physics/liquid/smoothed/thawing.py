"""Keeps the water fluid around bodies that move.

Particles under pressure pack like sand: they bear a shear in proportion to the pressure, which would hold a body of
nearly the water's density in mid-water. That stress is the pressure times the skew of the *fabric*, the second moment
of a particle's neighbours. Here it is taken back, alike on both of a pair. Thawed water simmers, so the rest is left.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import my_part
from tarnlight.geometry.solids import bin_of, count_near, sample_solid, solid_near
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import mirrored_fabric
from tarnlight.physics.liquid.smoothed.smoothing import steepness_at
from tarnlight.physics.liquid.smoothed.swarm import Solve, Swarm, neighbour_of
from tarnlight.physics.liquid.smoothed.touches import earlier_velocity
from tarnlight.physics.liquid.solids.boundary import FAR, Boundary
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__, loose=True)

SLOW, BRISK = 0.001, 0.003  # a body's speed, over the root of the pressure, between which the thaw fades in
SPARSE, FULL = 0.93, 0.98  # and the density: the fabric at a surface is skew for want of neighbours


@wp.struct
class Thaw:
    pressures: wp.array[float]  # by particle: as much of its pressure as is thawed
    skews: wp.array[wp.mat33]  # where that is not zero


@wp.func
def _thawed(boundary: Boundary, swarm: Swarm, i: int) -> float:
    position, pressure, share = xyz(swarm.places[i]), swarm.starts[i][3], float(0.0)
    place = bin_of(boundary.solids, position)
    for n in range(count_near(boundary.solids, place)):
        solid = solid_near(boundary.solids, place, n)
        speed = wp.length(earlier_velocity(boundary, swarm, solid, position)) / wp.sqrt(most(pressure, 1.0e-9))
        if speed > SLOW:
            distance = sample_solid(boundary.solids, solid, position, 0.0, FAR)[3]
            share = most(share, wp.smoothstep(SLOW, BRISK, speed) * wp.clamp(2.0 * (FAR - distance), 0.0, 1.0))
    return pressure * share * wp.smoothstep(SPARSE, FULL, swarm.densities[i])


@wp.kernel
def read_fabrics(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, swarm: Swarm, thaw: Thaw
) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        pressure = _thawed(boundary, swarm, i)
        thaw.pressures[i] = pressure
        if pressure > 0.0:
            fabric = mirrored_fabric(swarm, i)
            for n in range(swarm.counts[i][0]):
                other = fetch4(swarm.places, neighbour_of(swarm, i, n))
                way = xyz(other - swarm.places[i])
                fabric += wp.outer(other[3] * steepness_at(wp.length_sq(way)) * way, way)
            thaw.skews[i] = fabric * (3.0 / most(wp.trace(fabric), 0.01)) - wp.identity(3, float)


@wp.kernel
def release_shear(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, flow: Solve, thaw: Thaw) -> None:
    dt = swarm.pace[0].share * swarm.pace[0].horizon
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        own, pull = thaw.pressures[i], wp.vec3()
        for n in range(swarm.counts[i][0]):
            j = neighbour_of(swarm, i, n)
            theirs = fetch(thaw.pressures, j)
            if own + theirs > 0.0:
                other = fetch4(swarm.places, j)
                way = xyz(other - swarm.places[i])
                stress = own * thaw.skews[i] + theirs * thaw.skews[j]
                pull += other[3] * steepness_at(wp.length_sq(way)) * (stress * way)
        flow.velocities[i] = flow.velocities[i] + join(dt * pull, 0.0)


def thaw_around_movers(program: Program, water: Water, swarm: Swarm, flow: Solve) -> None:
    thaw = Thaw()
    thaw.pressures, thaw.skews = (water.machine.zeros(len(swarm.places), kind) for kind in (float, wp.mat33))
    water.spread(program, read_fabrics, water.boundary, water.bins, swarm, thaw)
    water.spread(program, release_shear, water.bins, swarm, flow, thaw)
