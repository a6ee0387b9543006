"""The water around inlets.

Particles are born into whatever lies at the mouth, so near it an excess of density drives water apart. That is of no
use in a full vessel, where the water farther out is as crowded: there the inlet stalls.
"""

import warp as wp

from tarnlight.compute.intrinsics import most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.physics.liquid.grid import Grid
from tarnlight.physics.liquid.particles import Bins, particle_count
from tarnlight.physics.liquid.smoothed.swarm import WHOLE, Solve, Swarm
from tarnlight.physics.liquid.sources.inlets import NOZZLE, Jets, Mouth
from tarnlight.physics.liquid.tiles import Tiles
from tarnlight.physics.liquid.water import Water

kernel_module(__name__)

CROWDED, RELIEF = 1.01, 0.2  # a greater density drives water apart by that share of the excess, over the horizon
AROUND = 2.0  # cells beyond a nozzle
INNER = 1 / 16  # the weight of the water that is nearer, which is all there is in a small vessel
FULL = 0.035  # the mean compression around a mouth that stalls it
HEAPED = 0.1  # the most that a particle adds to that, so that a few which are trapped in a solid stall nothing


@wp.func
def _beyond(mouth: Mouth, place: wp.vec4) -> float:
    return wp.length(xyz(place) - mouth.centre) - mouth.radius - NOZZLE


@wp.kernel
def sum_crowds(
    first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, jets: Jets, sums: wp.array[wp.int64]
) -> None:
    """`sums` has two by inlet, which are zero between substeps: the weighted compression, and the weight."""
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        for n in range(wp.where(jets.near[bins.homes[i] >> 3] == wp.uint8(0), 0, jets.mouths.shape[0])):
            beyond = _beyond(jets.mouths[n], swarm.places[i])
            if beyond < AROUND:
                weight = WHOLE * swarm.places[i][3] * wp.where(beyond < 0.0, INNER, 1.0)
                add_shared(sums, 2 * n, wp.int64(weight * wp.clamp(swarm.densities[i] - 1.0, 0.0, HEAPED)))
                add_shared(sums, 2 * n + 1, wp.int64(weight))


@wp.kernel
def judge_mouths(jets: Jets, sums: wp.array[wp.int64]) -> None:
    n = wp.tid()
    jets.mouths[n].fullness = float(sums[2 * n]) / (FULL * most(float(sums[2 * n + 1]), 1.0))
    for k in range(2):
        sums[2 * n + k] = wp.int64(0)


@wp.kernel
def relieve(first: int, grid: Grid, tiles: Tiles, bins: Bins, swarm: Swarm, flow: Solve, jets: Jets) -> None:
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        excess = float(0.0)
        for n in range(wp.where(jets.near[bins.homes[i] >> 3] == wp.uint8(0), 0, jets.mouths.shape[0])):
            mouth = jets.mouths[n]
            if _beyond(mouth, swarm.places[i]) < AROUND and mouth.speed > 0.0 and mouth.fullness < 1.0:
                excess = wp.clamp(swarm.densities[i] - CROWDED, 0.0, 1.0)
        flow.goals[i] = flow.goals[i] - RELIEF * swarm.pace[0].ease * excess


def feed(program: Program, water: Water, swarm: Swarm, flow: Solve, jets: Jets) -> None:
    """Once the densities are read."""
    jets.densities = swarm.densities
    sums = water.machine.zeros(2 * len(jets.mouths), wp.int64)
    water.spread(program, sum_crowds, water.bins, swarm, jets, sums)
    program.launch(judge_mouths, len(jets.mouths), jets, sums)
    water.spread(program, relieve, water.bins, swarm, flow, jets)
