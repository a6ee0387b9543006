"""Keeps the water fluid where it flows, and around solids that move.

Particles under pressure pack like sand: they bear a shear in proportion to the pressure, which would stiffen waves, and
hold a body of nearly the water's density in mid-water. That stress is the pressure times the skew of the *fabric*, the
second moment of a particle's neighbours, and `forces` takes it back. Thawed water simmers, so water at rest is left.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.workers import my_part
from tarnlight.geometry.solids import bin_of, count_near, sample_solid, solid_near
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.mirrors import mirrored_fabric
from tarnlight.physics.liquid.smoothed.swarm import Swarm
from tarnlight.physics.liquid.smoothed.touches import earlier_velocity
from tarnlight.physics.liquid.solids.boundary import FAR, Boundary
from tarnlight.physics.liquid.tiles import Tiles

kernel_module(__name__)

# Speeds, over the root of the pressure, between which the thaw fades in. The water's lie above those of its simmering.
FLOWING, MOVING = wp.constant(wp.vec2(0.015, 0.035)), wp.constant(wp.vec2(0.001, 0.003))
MOST = 0.55  # the share that flow thaws; from about 0.7 a slosh never dies away
AROUND = 0.85  # and a solid that moves; the whole would keep a floating ball tossing
LIGHTEST = 0.004  # the least of those pressures, times the squared horizon
SPARSE, FULL = 0.93, 0.98  # and densities: the fabric at a surface is skew for want of neighbours


@wp.kernel
def find_thaws(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, swarm: Swarm) -> None:
    least = LIGHTEST / (swarm.pace[0].horizon * swarm.pace[0].horizon)
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        position, own = xyz(swarm.places[i]), swarm.starts[i]
        scale = 1.0 / wp.sqrt(most(own[3], least))
        share = float(MOST * wp.smoothstep(FLOWING[0], FLOWING[1], scale * wp.length(xyz(own))))
        if boundary.solids.movers > 0:
            place = bin_of(boundary.solids, position)
            for n in range(count_near(boundary.solids, place)):
                solid = solid_near(boundary.solids, place, n)
                speed = scale * wp.length(earlier_velocity(boundary, swarm, solid, position))
                if speed > MOVING[0]:
                    near = 2.0 * (FAR - sample_solid(boundary.solids, solid, position, 0.0, FAR)[3])
                    share = most(share, AROUND * wp.smoothstep(MOVING[0], MOVING[1], speed) * wp.clamp(near, 0.0, 1.0))
        swarm.thaws[i] = share * own[3]


@wp.func
def keep_stress(swarm: Swarm, i: int, density: float, real: wp.mat33) -> None:
    """From the fabric of the `real` neighbours."""
    pressure, fabric = swarm.thaws[i] * wp.smoothstep(SPARSE, FULL, density), wp.mat33(real)
    if pressure > 0.0:
        fabric += mirrored_fabric(swarm, i)
    stress = pressure * (fabric * (3.0 / most(wp.trace(fabric), 0.01)) - wp.identity(3, float))
    swarm.stresses[2 * i] = join(wp.get_diag(stress), 0.0)
    swarm.stresses[2 * i + 1] = wp.vec4(stress[1, 2], stress[0, 2], stress[0, 1], 0.0)


@wp.func
def pair_stress(swarm: Swarm, i: int, j: int, way: wp.vec3) -> wp.vec3:
    """The sum of both particles' stresses, times `way`."""
    d = fetch4(swarm.stresses, 2 * i) + fetch4(swarm.stresses, 2 * j)
    s = fetch4(swarm.stresses, 2 * i + 1) + fetch4(swarm.stresses, 2 * j + 1)
    return wp.mat33(d[0], s[2], s[1], s[2], d[1], s[0], s[1], s[0], d[2]) * way
