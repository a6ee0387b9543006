"""Soft things against rigid ones. Nodes meet their distance fields, and a face snags where a corner or an edge would
poke through between its nodes."""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.geometry.solid_packer import REACH
from tarnlight.geometry.solids import bin_of, count_near, nearest_solid, sample_solid, solid_near
from tarnlight.physics.course import Obstacles
from tarnlight.physics.soft.contacts import SLOTS, SOFT, Contact
from tarnlight.physics.soft.nodes import LOOSE, Nodes, nearest_in, on_course, place_of

kernel_module(__name__)

POINTED = 0.04  # spacings by which a solid must bulge between a face's nodes
FLAT = 0.1  # of that; one that bulges less at the middle of a face is tried no further
ASKEW = 0.2  # the cosine at which a solid meets a face from the side
NONE, FAR = -1.0, 1.0e30


@wp.struct
class Ground:
    obstacles: Obstacles
    frictions: wp.array[float]  # of the liquid's walls, and then by solid
    snags: wp.array[wp.vec4]  # by face: the weights of its point that is nearest to a solid, and that solid; or NONE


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
def snag_of(
    nodes: Nodes, ground: Ground, face: wp.vec3i, snag: wp.vec4, farthest: float, lead: wp.vec3
) -> tuple[Contact, wp.vec4]:
    """Its contact, and the next step's snag, if the solid moves on by `lead`. To project to and fro leads to the
    nearest points."""
    start, weights, solid = place_of(nodes, face[0]), xyz(snag), int(snag[3])
    b, c = place_of(nodes, face[1]) - start, place_of(nodes, face[2]) - start
    within = weights[1] * b + weights[2] * c
    point = on_course(nodes, face[0]) + within
    sample = sample_solid(ground.obstacles.solids, solid, point / ground.obstacles.cell, 0.0, REACH)
    normal, distance = xyz(sample), sample[3] * ground.obstacles.cell
    contact = against(nodes, ground, face[0], solid, point, _squared(normal, weights, b, c), distance)
    contact.nodes = wp.vec4i(face[0], face[1], face[2], face[0])
    contact.weights = join(weights, 0.0)
    stride = wp.max(wp.abs(distance), nodes.stuffs[nodes.owners[face[0]]].radius)
    return contact, join(nearest_in(within + lead - wp.min(stride, farthest) * normal, b, c), snag[3])


@wp.func
def _bulge_of(ground: Ground, corners: wp.mat33, solid: int, known: wp.vec4, least: float) -> tuple[wp.vec4, float]:
    """A snag on one solid, and its distance; or none, if that bulges by less than `least`. Lengths are in cells.
    It tries the middle, the corners, the middles of the edges, and the snag that is `known`."""
    is_known, best, nearest, clears, bulge = known[3] == float(solid), wp.vec3(), float(FAR), wp.vec3(), float(0.0)
    for k in range(rolled(wp.where(is_known, 8, 7))):
        weights = wp.vec3(float(k == 1), float(k == 2), float(k == 3))
        if k == 0 or k > 3:
            weights = wp.where(k == 7, xyz(known), wp.vec3(float(k != 4), float(k != 5), float(k != 6)))
            weights /= weights[0] + weights[1] + weights[2]
        distance = sample_solid(ground.obstacles.solids, solid, weights * corners, 0.0, REACH)[3]
        if k > 0 and k < 4:
            clears[k - 1] = distance
        elif distance - wp.where(k == 7, 0.25 * least, 0.0) < nearest:  # so that it keeps its hold
            nearest = distance - wp.where(k == 7, 0.25 * least, 0.0)
            best = weights
        if k >= 3:
            bulge = wp.max(bulge, wp.where(k == 3, wp.dot(clears, best) - nearest, wp.dot(clears, weights) - distance))
        if nearest >= REACH or (k == 3 and bulge < FLAT * least and not is_known):
            break
    return join(best, float(solid)), wp.where(bulge > least * wp.where(is_known, 0.25, 1.0), nearest, FAR)


@wp.kernel
def find_snags(first: int, nodes: Nodes, ground: Ground, holds: wp.array[wp.vec4]) -> None:
    """Once in a round, after `sound_nodes`. A face takes the nearest solid that bulges, which a floor never does."""
    n, cell, solids = first + wp.tid(), ground.obstacles.cell, ground.obstacles.solids
    face, known, clear, corners, is_held = nodes.faces[n], wp.vec4(ground.snags[n]), float(FAR), wp.mat33(), False
    for k in range(3):
        clear = wp.min(clear, nodes.flights[face[k]].clear)
        corners[k] = on_course(nodes, face[k]) / cell
        is_held = is_held or nodes.ties[face[k]] != LOOSE or nodes.places[face[k]][3] == 0.0
    best, nearest = wp.vec4(NONE), float(FAR)
    if not is_held and clear < 0.99 * REACH * cell:
        place, least = (
            bin_of(solids, wp.vec3(1.0 / 3.0) * corners),
            POINTED * nodes.stuffs[nodes.owners[face[0]]].spacing,
        )
        for k in range(count_near(solids, place)):
            snag, distance = _bulge_of(ground, corners, solid_near(solids, place, k), known, least / cell)
            if distance < nearest:
                nearest = distance
                best = snag
    ground.snags[n] = best
    if known[3] == NONE:
        holds[SLOTS * nodes.places.shape[0] + n] = wp.vec4()
