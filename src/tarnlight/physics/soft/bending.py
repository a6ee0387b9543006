"""The hinges of cloth and rope. They are weak enough to be stepped as plain forces."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.tables import blank
from tarnlight.physics.soft.making.weaves import BEND_STEP, Weave
from tarnlight.physics.soft.nodes import Nodes, place_of

kernel_module(__name__, loose=True)

CALMING, CALMEST = 200.0, 0.4  # of a tremor from node to node: the share lost in a second, and at most in a step
SLIGHT = 0.05  # radians


@wp.struct
class Hinge:
    """See `Hinges`."""

    nodes: wp.vec4i
    weights: wp.vec3  # but the first
    stiffness: float
    angle: float
    viscosity: float


@wp.struct
class Lever:
    hinge: int
    weight: float


@wp.struct
class Bending:
    hinges: wp.array[Hinge]
    moments: wp.array[wp.vec4]
    starts: wp.array[int]  # by node, in
    levers: wp.array[Lever]


@wp.kernel
def bend_hinges(first: int, nodes: Nodes, bending: Bending) -> None:
    n = first + wp.tid()
    hinge = bending.hinges[n]
    start = place_of(nodes, hinge.nodes[0])
    edge, left = place_of(nodes, hinge.nodes[1]) - start, place_of(nodes, hinge.nodes[2]) - start
    right = place_of(nodes, hinge.nodes[3]) - start
    bend = hinge.weights[0] * edge + hinge.weights[1] * left + hinge.weights[2] * right
    rate, base = wp.vec3(), nodes.flights[hinge.nodes[0]].velocity
    for k in range(3):
        rate += hinge.weights[k] * (nodes.flights[hinge.nodes[k + 1]].velocity - base)
    folding = (wp.dot(rate, bend) * bend + SLIGHT * SLIGHT * rate) / (
        wp.length_sq(bend) + SLIGHT * SLIGHT
    )  # no turning
    if hinge.angle != 0.0:
        bend -= hinge.angle * wp.normalize(wp.normalize(wp.cross(edge, left)) + wp.normalize(wp.cross(right, edge)))
    bending.moments[n] = join(hinge.stiffness * bend + hinge.viscosity * folding, 0.0)


@wp.func
def bending_force(bending: Bending, i: int) -> wp.vec3:
    force = wp.vec3()
    if bending.hinges.shape[0] > 0:
        for n in range(bending.starts[i], bending.starts[i + 1]):
            force -= bending.levers[n].weight * xyz(bending.moments[bending.levers[n].hinge])
    return force


def make_bending(machine: Machine, weaves: Sequence[tuple[int, Weave]], count: int, longest: float) -> Bending:
    """A hinge that is too stiff for steps of `longest` is made as stiff as they allow."""
    bending, rows = Bending(), blank(Hinge, sum(len(weave.bend_times) for _, weave in weaves))
    if not len(rows):
        return bending
    weights = np.concatenate([weave.hinges.weights for _, weave in weaves])
    rows["nodes"] = np.concatenate([weave.hinges.nodes + first for first, weave in weaves])
    rows["weights"], rows["angle"] = weights[:, 1:], np.concatenate([weave.hinges.angles for _, weave in weaves])
    times = np.concatenate([weave.bend_times for _, weave in weaves])
    stiffnesses = np.concatenate([weave.hinges.stiffnesses for _, weave in weaves])
    rows["stiffness"] = stiffnesses * np.minimum(BEND_STEP * times / longest, 1) ** 2
    rows["viscosity"] = stiffnesses * times**2 * min(CALMING, CALMEST / longest)
    order, levers = np.argsort(rows["nodes"].ravel(), kind="stable"), blank(Lever, weights.size)
    levers["hinge"], levers["weight"] = order // 4, weights.ravel()[order]
    bending.hinges, bending.levers = machine.array(rows, Hinge), machine.array(levers, Lever)
    bending.starts = machine.array(np.bincount(rows["nodes"].ravel() + 1, minlength=count + 1).cumsum(), int)
    bending.moments = machine.zeros(len(rows), wp.vec4)
    return bending
