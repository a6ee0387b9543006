"""The stresses in soft bodies, on tetrahedra whose strains are averaged at the nodes; see `Strains`.

The steps are explicit, so a material has its true stiffness whatever their number.
"""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.machine import Machine
from tarnlight.compute.tables import blank, records
from tarnlight.physics.soft.making.strains import MODELS, Moduli, Strains
from tarnlight.physics.soft.nodes import SOLID, Nodes, place_of

kernel_module(__name__, loose=True)

NEO_HOOKEAN, COROTATIONAL, ARAP = (MODELS.index(name) for name in ("neo-hookean", "corotational", "arap"))
STEP, STABLE = 1.2, 1.55  # radians of the fastest mode in a step: as chosen, and at most
VISCOUS = 0.25  # of a step: how far the stress leads the strain, which stills the modes that the mesh cannot resolve
CALMING = 0.4  # of the speed of a tremor from node to node, in a step
CRUSHED = 0.3  # a principal stretch below this is pushed back, so that no flat or inverted state is stable


@wp.struct
class Material:
    model: int
    mu: float
    lam: float
    stabiliser: float
    frequency: float  # of its fastest mode at rest, and
    tremor: float  # of the fastest that the stabiliser alone would have


@wp.struct
class Link:
    """From a node to a neighbour."""

    other: int
    own: wp.vec3  # the other's weight in the node's gradient, and
    others: wp.vec3  # the node's in the other's
    spring: float  # of the stabiliser


@record
class Stress:
    tensor: wp.mat33  # Piola's first, times the node's volume
    ahead: wp.vec3  # its place, led as the stabiliser's strain is


@wp.struct
class Elasticity:
    materials: wp.array[Material]  # by object
    starts: wp.array[int]  # by node, in
    links: wp.array[Link]
    stresses: wp.array[Stress]


@wp.func
def _cofactors(m: wp.mat33) -> wp.mat33:
    return wp.matrix_from_rows(wp.cross(m[1], m[2]), wp.cross(m[2], m[0]), wp.cross(m[0], m[1]))


@wp.func
def _rotation(strain: wp.mat33) -> wp.mat33:
    """Of its polar decomposition, by Newton's method (Higham 1986)."""
    turn = wp.mat33(strain)
    for _round in range(12):
        cofactors = _cofactors(turn)
        change = 0.5 * (cofactors / wp.dot(cofactors[0], turn[0]) - turn)
        turn += change
        if wp.ddot(change, change) < 1.0e-7:
            break
    return turn


@wp.func
def _uncrushed(strain: wp.mat33) -> tuple[wp.mat33, wp.mat33]:
    """Its rotation, and how far it falls short of CRUSHED along each principal axis."""
    u, stretches, v = wp.svd3(strain + wp.diag(wp.vec3(1.0e-4, 2.0e-4, 3.0e-4)))  # which fails near zero
    lack = wp.min(stretches - wp.vec3(CRUSHED), wp.vec3())
    return u * wp.transpose(v), u * wp.diag(lack) * wp.transpose(v)


@wp.func
def _stress(material: Material, strain: wp.mat33, allowed: float) -> tuple[wp.mat33, float]:
    """And its stiffening. Past what the step has `allowed` of that, its volume yields."""
    cofactors, mu, lam = _cofactors(strain), material.mu, material.lam
    volume, areas = wp.dot(cofactors[0], strain[0]), wp.ddot(cofactors, cofactors)
    turn, stress = wp.mat33(), wp.mat33()
    if volume <= CRUSHED * wp.sqrt(areas):
        turn, lack = _uncrushed(strain)
        stress = 4.0 * mu * lack
    elif material.model != NEO_HOOKEAN:
        turn = _rotation(strain)
    if material.model == COROTATIONAL:
        swelling = wp.ddot(turn, strain) - 3.0
        stiffening = 1.0 + wp.abs(swelling)
        return stress + 2.0 * mu * (strain - turn) + lam * swelling * wp.min(
            allowed / stiffening, 1.0
        ) * turn, stiffening
    stiffening = wp.max(areas - 2.0, 1.0) + wp.abs(volume - 1.0) * wp.sqrt(wp.ddot(strain, strain))
    cofactors *= wp.min(allowed / stiffening, 1.0)
    if material.model == ARAP:
        return stress + 2.0 * mu * (strain - turn) + lam * (volume - 1.0) * cofactors, stiffening
    return stress + mu * strain + ((lam + mu) * (volume - 1.0) - mu) * cofactors, stiffening  # Smith et al. 2018


@wp.func
def strain_at(nodes: Nodes, elasticity: Elasticity, i: int) -> tuple[wp.mat33, wp.mat33]:
    """The deformation gradient, and its rate."""
    strain, rate, place, velocity = wp.mat33(), wp.mat33(), place_of(nodes, i), nodes.flights[i].velocity
    for n in range(elasticity.starts[i], elasticity.starts[i + 1]):
        other, slope = elasticity.links[n].other, elasticity.links[n].own
        strain += wp.outer(place_of(nodes, other) - place, slope)
        rate += wp.outer(nodes.flights[other].velocity - velocity, slope)
    return strain, rate


@wp.kernel
def stress_nodes(first: int, nodes: Nodes, elasticity: Elasticity) -> None:
    i = first + wp.tid()
    owner = nodes.owners[i]
    if nodes.stuffs[owner].kind != SOLID:
        return
    material = elasticity.materials[owner]
    strain, rate = strain_at(nodes, elasticity, i)
    swing, lead = nodes.tick[0].step * material.frequency, VISCOUS * STEP / material.frequency
    stress, stiffening = _stress(material, strain, STABLE * STABLE / wp.max(swing * swing, 1.0e-6))
    flow = wp.transpose(strain) * rate
    viscous = material.mu * (flow + wp.transpose(flow)) + wp.diag(wp.vec3(material.lam * wp.trace(flow)))
    size = wp.max(wp.ddot(strain, strain) - 2.0, 1.0)
    calming = wp.min(CALMING * material.frequency / (STEP * material.tremor), 2.0) / material.tremor
    stress += strain * viscous * (lead / (size * size)) - material.stabiliser * (strain + calming * rate)
    volume = nodes.rests[i][3] / nodes.stuffs[owner].density
    elasticity.stresses[i] = Stress(volume * stress, place_of(nodes, i) + calming * nodes.flights[i].velocity)
    nodes.extremes[i] = wp.vec2(stiffening, 1.0 - wp.determinant(strain))


@wp.func
def elastic_force(elasticity: Elasticity, i: int) -> wp.vec3:
    """Each link pushes its two ends equally, to the last bit."""
    force = wp.vec3()
    if elasticity.links.shape[0] > 0:
        own = elasticity.stresses[i]
        for n in range(elasticity.starts[i], elasticity.starts[i + 1]):
            link = elasticity.links[n]
            other = elasticity.stresses[link.other]
            force += own.tensor * link.own - other.tensor * link.others + link.spring * (other.ahead - own.ahead)
    return force


def make_elasticity(machine: Machine, solids: Sequence[tuple[int, Strains, Moduli] | None], count: int) -> Elasticity:
    """By object: the number of its first node, and what it is."""
    elasticity, links, degrees = Elasticity(), [], np.zeros(count + 1, int)
    for first, strains, moduli in filter(None, solids):
        (own, other), rows = strains.pairs, blank(Link, len(strains.pairs[0]))
        rows["other"], rows["spring"] = first + other, -moduli.stabiliser * strains.laplacian[own, other]
        for axis, matrix in enumerate(strains.by_node):
            rows["own"][:, axis], rows["others"][:, axis] = matrix[own, other], matrix[other, own]
        links.append(rows)
        degrees += np.bincount(first + own + 1, minlength=count + 1)
    if links:
        materials = records(Material, [solid[2] if solid else (0,) * 6 for solid in solids])
        elasticity.materials, elasticity.starts = (
            machine.array(materials, Material),
            machine.array(degrees.cumsum(), int),
        )
        elasticity.links, elasticity.stresses = machine.array(np.concatenate(links), Link), machine.zeros(count, Stress)
    return elasticity
