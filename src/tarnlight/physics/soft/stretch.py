"""Cloth and rope keep their lengths by XPBD in small steps (Macklin et al. 2016, 2019).

A triangle has three constraints, solved as one: its strain along the warp, that along the weft, and their shear. A step
starts from the forces of the last, so that at rest a sweep has nothing to correct, and its order leaves no mark.
"""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.compute.tables import blank
from tarnlight.physics.soft.making.net import Indices
from tarnlight.physics.soft.making.weaves import RINGING, RINGING_AGAIN, Weave
from tarnlight.physics.soft.nodes import Nodes

kernel_module(__name__, loose=True)

MEMORY = 0.998  # of an element's last force, that a step keeps
PUCKER = 20.0  # cloth yields so much more to a push, for the wrinkles that are finer than its nodes
HARDENING, TAUTEST = 500.0, 100.0  # a taut thread's stiffness, over its first: its rise with the strain, and its top
SHORTEST = 0.1  # of its length; a thread that is crushed further has no direction to shear in


@wp.struct
class Patch:
    """A segment repeats its second node, and has no weft."""

    nodes: wp.vec3i
    ringing: float  # the square of the longest step that it bears
    warp: wp.vec2  # times the edges from the first node, it gives the thread
    weft: wp.vec2
    compliance: wp.vec2  # to stretch, and to shear
    taut: float


@record
class Tension:
    """Times a node's share of each thread, they give the force on it."""

    warp: wp.vec3
    weft: wp.vec3


@wp.func
def _solved(diagonal: wp.vec3, xy: float, xz: float, yz: float, given: wp.vec3) -> wp.vec3:
    """Of a positive definite system."""
    over = 1.0 / diagonal[0]
    a, b = xy * over, xz * over
    under, side = 1.0 / most(diagonal[1] - a * xy, 1.0e-6 * diagonal[1]), yz - a * xz
    second, c = given[1] - a * given[0], side * under
    z = (given[2] - b * given[0] - c * second) / most(diagonal[2] - b * xz - c * side, 1.0e-6 * diagonal[2])
    y = second * under - c * z
    return wp.vec3(given[0] * over - a * y - b * z, y, z)


@wp.func
def _tangent(patch: Patch, force: float, h: float) -> wp.vec3:
    """To a thread's law, at that force: its stiffness over the first, the strain at which it would have no force, and
    the stiffness that a shorter step would allow."""
    excess = patch.compliance[0] * force - patch.taut
    if excess <= 0.0:
        return wp.vec3(1.0, 0.0, 1.0)
    wanted = least(wp.sqrt(1.0 + 2.0 * HARDENING * excess), TAUTEST)
    stiffening = least(wanted, patch.ringing / (h * h))
    bent = (stiffening - 1.0) / HARDENING
    return wp.vec3(stiffening, (patch.taut + 0.5 * bent) * (1.0 - 1.0 / stiffening), wanted)


@wp.func
def _tension(patch: Patch, u: wp.vec3, v: wp.vec3, yielding: wp.vec3, old: Tension, h: float) -> tuple[Tension, float]:
    """For threads that would be `u` and `v` without it; and their stiffening. `yielding` is how far a unit of it
    moves them: uu, vv, uv."""
    compliance, has_weft = patch.compliance, patch.nodes[1] != patch.nodes[2]
    long, wide = wp.length(u), wp.length(v)
    over, under = 1.0 / most(long, 1.0e-12), 1.0 / most(wide, 1.0e-12)
    along, across = u * over, v * under
    shear = wp.dot(along, across)
    p = (across - shear * along) * least(over, 1.0 / SHORTEST)
    q = (along - shear * across) * least(under, 1.0 / SHORTEST)
    sheared = yielding[0] * wp.dot(p, p) + yielding[1] * wp.dot(q, q) + 2.0 * yielding[2] * wp.dot(p, q)
    slack = compliance[0] * wp.where(has_weft, PUCKER, 1.0)
    warp, weft = _tangent(patch, -wp.dot(old.warp, along), h), _tangent(patch, -wp.dot(old.weft, across), h)
    lengthwise = wp.where(long < 1.0, slack, compliance[0] / warp[0])
    crosswise = wp.where(wide < 1.0, slack, compliance[0] / weft[0])
    diagonal = wp.vec3(yielding[0] + lengthwise, yielding[1] + crosswise, sheared + compliance[1])
    strain, coupling = wp.vec3(long - 1.0 - warp[1], wp.where(has_weft, wide - 1.0 - weft[1], 0.0), shear), yielding[2]
    forces = _solved(diagonal, coupling * shear, coupling * wp.dot(along, q), coupling * wp.dot(across, p), -strain)
    return Tension(forces[0] * along + forces[2] * p, forces[1] * across + forces[2] * q), most(warp[2], weft[2])


@wp.kernel
def stretch_patches(
    first: int, start: int, nodes: Nodes, patches: wp.array[Patch], tensions: wp.array[Tension], is_last: bool
) -> None:
    n, h = start + first + wp.tid(), nodes.tick[0].step
    patch, old = patches[n], tensions[n]
    a, b, c = nodes.places[patch.nodes[0]], nodes.places[patch.nodes[1]], nodes.places[patch.nodes[2]]
    to_b = xyz(b - a) + h * (nodes.flights[patch.nodes[1]].velocity - nodes.flights[patch.nodes[0]].velocity)
    to_c = xyz(c - a) + h * (nodes.flights[patch.nodes[2]].velocity - nodes.flights[patch.nodes[0]].velocity)
    warp = wp.vec3(-patch.warp[0] - patch.warp[1], patch.warp[0], patch.warp[1])
    weft = wp.vec3(-patch.weft[0] - patch.weft[1], patch.weft[0], patch.weft[1])
    gains = h * wp.vec3(a[3], b[3], c[3])
    moved = h * wp.cw_mul(gains, warp)
    yielding = wp.vec3(wp.dot(moved, warp), h * wp.dot(wp.cw_mul(gains, weft), weft), wp.dot(moved, weft))
    u = warp[1] * to_b + warp[2] * to_c - yielding[0] * old.warp - yielding[2] * old.weft
    v = weft[1] * to_b + weft[2] * to_c - yielding[2] * old.warp - yielding[1] * old.weft
    new, stiffening = _tension(patch, u, v, yielding, old, h)
    more_warp, more_weft = new.warp - old.warp, new.weft - old.weft
    kept = wp.where(is_last, MEMORY, 1.0)
    for k in range(3):
        i = patch.nodes[k]
        nodes.flights[i].velocity = nodes.flights[i].velocity + gains[k] * (warp[k] * more_warp + weft[k] * more_weft)
        if is_last:
            nodes.flights[i].pull = nodes.flights[i].pull + kept * (warp[k] * new.warp + weft[k] * new.weft)
        if stiffening > 1.0:
            nodes.extremes[i] = wp.max(nodes.extremes[i], wp.vec2(stiffening, 0.0))
    tensions[n] = Tension(kept * new.warp, kept * new.weft)


@wp.kernel
def paint_patches(corners: wp.array[wp.vec3i], colour: int, taken: wp.array[int], colours: wp.array[int]) -> None:
    """In order: each patch that has no colour takes this one, unless a neighbour has."""
    n = wp.tid()
    a, b, c = corners[n][0], corners[n][1], corners[n][2]
    if colours[n] == 0 and taken[a] != colour and taken[b] != colour and taken[c] != colour:
        colours[n] = colour
        for k in range(3):
            taken[corners[n][k]] = colour


def colours_of(corners: Indices) -> Indices:
    """From 1 up, so that no two patches of one colour share a node. The CPU does it, for the same on any device."""
    given, colour = wp.array(corners, dtype=wp.vec3i, device="cpu"), 0
    taken, colours = (wp.zeros(count, dtype=int, device="cpu") for count in (int(corners.max()) + 1, len(corners)))
    with wp.ScopedLogLevel(wp.LOG_WARNING):
        while not colours.numpy().all():
            colour += 1
            wp.launch(paint_patches, len(corners), [given, colour, taken, colours], device="cpu")
    return colours.numpy()


class Stretch:
    """Of `weaves`, each after the number of its first node, for steps of at most `longest`."""

    def __init__(self, machine: Machine, weaves: Sequence[tuple[int, Weave]], longest: float, iterations: int) -> None:
        rows = blank(Patch, sum(len(weave.net.elements) for _, weave in weaves))
        rows["nodes"] = np.concatenate([weave.net.faces + first for first, weave in weaves])
        rows["warp"], rows["weft"] = np.concatenate([weave.threads for _, weave in weaves]).swapaxes(0, 1)
        stretch, shear = np.concatenate([weave.compliances for _, weave in weaves]).T
        times = np.concatenate([weave.stretch_times for _, weave in weaves])
        ringing = (times * (RINGING if iterations == 1 else RINGING_AGAIN)) ** 2
        rows["ringing"] = np.maximum(ringing, longest**2)
        stretch = stretch * rows["ringing"] / ringing
        rows["compliance"] = np.column_stack([stretch, np.maximum(shear, 2 * stretch)])
        rows["taut"] = np.concatenate([np.full(len(weave.net.elements), weave.taut) for _, weave in weaves])
        self._iterations, colours = iterations, colours_of(rows["nodes"])
        self._counts = np.bincount(colours)[1:].tolist()
        self._patches = machine.array(rows[np.argsort(colours, kind="stable")], Patch)
        self.tensions = machine.zeros(len(rows), Tension)

    def add_to(self, program: Program, nodes: Nodes) -> None:
        for left in reversed(range(self._iterations)):
            start = 0
            for count in self._counts:
                program.spread(stretch_patches, count, start, nodes, self._patches, self.tensions, not left)
                start += count
