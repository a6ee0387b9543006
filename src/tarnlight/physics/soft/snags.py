"""Soft things against rigid ones. Nodes meet their distance fields, and a face snags where a corner or an edge would
poke through between its nodes."""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.geometry.solid_packer import REACH
from tarnlight.geometry.solids import nearest_solid
from tarnlight.physics.course import Obstacles
from tarnlight.physics.soft.contacts import SLOTS, SOFT, Contact
from tarnlight.physics.soft.nodes import LOOSE, Nodes, nearest_in, on_course, place_of

kernel_module(__name__)

POINTED = 0.04  # spacings by which a solid must bulge between a face's nodes
ASKEW = 0.2  # the cosine at which a solid meets a face from the side
NONE = -1.0


@wp.struct
class Ground:
    obstacles: Obstacles
    frictions: wp.array[float]  # of the liquid's walls, and then by solid
    snags: wp.array[wp.vec3]  # by face: the weights of its nearest point, or NONE


@wp.func
def nearest_at(ground: Ground, point: wp.vec3) -> tuple[int, wp.vec3, float]:
    """The solid, its normal and the distance."""
    solid, sample = nearest_solid(ground.obstacles.solids, point / ground.obstacles.cell, 0.0, REACH)
    return solid, xyz(sample), sample[3] * ground.obstacles.cell


@wp.func
def against(
    nodes: Nodes, ground: Ground, i: int, solid: int, point: wp.vec3, normal: wp.vec3, distance: float
) -> Contact:
    contact, stuff = Contact(), nodes.stuffs[nodes.owners[i]]
    contact.nodes = wp.vec4i(i)
    contact.weights = wp.vec4(1.0, 0.0, 0.0, 0.0)
    contact.normal = normal
    contact.gap = distance - stuff.radius
    contact.point = point
    contact.rider = wp.where(solid < ground.obstacles.solids.movers, solid, -1)
    contact.kind = SOFT
    contact.friction = wp.sqrt(stuff.friction * ground.frictions[solid + 1])
    return contact


@wp.kernel
def sound_nodes(first: int, nodes: Nodes, ground: Ground) -> None:
    i = first + wp.tid()
    _solid, _normal, distance = nearest_at(ground, on_course(nodes, i))
    nodes.flights[i].clear = distance


@wp.func
def _squared(normal: wp.vec3, weights: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec3:
    """To the face, or to the edge that the weights lie on. On a ridge the solid's own flips from side to side."""
    edge = wp.normalize(wp.where(weights[0] == 0.0, c - b, wp.where(weights[1] == 0.0, c, b)))
    facing, square = wp.normalize(wp.cross(b, c)), normal - wp.dot(normal, edge) * edge
    if wp.min(weights) > 0.0 and wp.length_sq(facing) > 0.0:
        square = wp.dot(normal, facing) * facing
    return wp.where(wp.length(square) > ASKEW, wp.normalize(square), normal)


@wp.func
def snag_of(nodes: Nodes, ground: Ground, face: wp.vec3i, weights: wp.vec3, farthest: float) -> tuple[Contact, wp.vec3]:
    """The contact at those `weights`, and nearer ones: to project to and fro leads to the nearest points."""
    start = place_of(nodes, face[0])
    b, c = place_of(nodes, face[1]) - start, place_of(nodes, face[2]) - start
    within = weights[1] * b + weights[2] * c
    point = on_course(nodes, face[0]) + within
    solid, normal, distance = nearest_at(ground, point)
    contact = against(nodes, ground, face[0], solid, point, _squared(normal, weights, b, c), distance)
    contact.nodes = wp.vec4i(face[0], face[1], face[2], face[0])
    contact.weights = wp.vec4(weights[0], weights[1], weights[2], 0.0)
    stride = wp.max(wp.abs(distance), nodes.stuffs[nodes.owners[face[0]]].radius)
    return contact, nearest_in(within - wp.min(stride, farthest) * normal, b, c)


@wp.kernel
def find_snags(first: int, nodes: Nodes, ground: Ground, holds: wp.array[wp.vec4]) -> None:
    """Once in a round, after `sound_nodes`."""
    n = first + wp.tid()
    face, known, clears, is_held = nodes.faces[n], wp.vec3(ground.snags[n]), wp.vec3(), False
    for k in range(3):
        clears[k] = nodes.flights[face[k]].clear
        is_held = is_held or nodes.ties[face[k]] != LOOSE or nodes.places[face[k]][3] == 0.0
    ground.snags[n] = wp.vec3(NONE)
    if known[0] == NONE:
        holds[SLOTS * nodes.places.shape[0] + n] = wp.vec4()
    if is_held or wp.min(clears) >= 0.99 * REACH * ground.obstacles.cell:
        return
    stuff, best, least, bulge = nodes.stuffs[nodes.owners[face[0]]], wp.vec3(), float(1.0e30), float(0.0)
    for k in range(rolled(5)):
        weights = wp.vec3(float(k != 0), float(k != 1), float(k != 2))
        weights = wp.where(k == 4 and known[0] != NONE, known, weights / (weights[0] + weights[1] + weights[2]))
        contact, _nearer = snag_of(nodes, ground, face, weights, 0.0)
        bulge = wp.max(bulge, wp.dot(clears, weights) - contact.gap - stuff.radius)
        score = contact.gap - wp.where(k == 4, 0.25 * POINTED * stuff.spacing, 0.0)  # so that it keeps its hold
        if score < least:
            least = score
            best = weights
    if bulge > POINTED * stuff.spacing * wp.where(known[0] == NONE, 1.0, 0.25):
        ground.snags[n] = best
