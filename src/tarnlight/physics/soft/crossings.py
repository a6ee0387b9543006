"""Edges of cloth and rope that would pass through each other between their nodes."""

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import saturate
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.physics.soft.contacts import SLOTS, SOFT, Contact, Contacts, engage_alone
from tarnlight.physics.soft.nodes import SOLID, Nodes, place_of
from tarnlight.physics.soft.riders import Riders
from tarnlight.physics.soft.touches import NEARBY, Nearby, least_gap, wider_spacing

kernel_module(__name__)

CLOSE = 0.5  # of the padding of nodes, so that layers which lie flat on each other need none of this
SLACK = 0.12  # spacings
APART = 1.0e30


@wp.struct
class Crossings:
    edges: wp.array[wp.vec2i]
    others: wp.array[wp.vec4i]  # by edge: the two that it watches through a round, or -1


def make_crossings(machine: Machine, edges: np.ndarray) -> Crossings:
    crossings = Crossings()
    crossings.edges, crossings.others = machine.array(edges, wp.vec2i), machine.zeros(len(edges), wp.vec4i)
    return crossings


@wp.func
def _nearest(start: wp.vec3, along: wp.vec3, across: wp.vec3) -> tuple[float, float, wp.vec3]:
    """Between a segment from `start` and one from the origin: the share of each, and the way from the second."""
    a, b, c = wp.max(wp.length_sq(along), 1.0e-30), wp.dot(along, across), wp.max(wp.length_sq(across), 1.0e-30)
    d, e = wp.dot(along, start), wp.dot(across, start)
    t = saturate((b * saturate((b * e - c * d) / wp.max(a * c - b * b, 1.0e-6 * a * c + 1.0e-36)) + e) / c)
    s = saturate((b * t - d) / a)
    return s, t, start + s * along - t * across


@wp.func
def _crossing(nodes: Nodes, edge: wp.vec2i, other: wp.vec2i) -> Contact:
    own, others, origin = nodes.owners[edge[0]], nodes.owners[other[0]], place_of(nodes, other[0])
    start = place_of(nodes, edge[0]) - origin + (nodes.parts[own].offset - nodes.parts[others].offset)
    s, t, way = _nearest(start, place_of(nodes, edge[1]) - place_of(nodes, edge[0]), place_of(nodes, other[1]) - origin)
    contact, mine, theirs = Contact(), nodes.stuffs[own], nodes.stuffs[others]
    contact.nodes = wp.vec4i(edge[0], edge[1], other[0], other[1])
    contact.weights = wp.vec4(1.0 - s, s, t - 1.0, -t)
    contact.normal = wp.normalize(way)
    contact.gap = wp.length(way) - CLOSE * (mine.padding + theirs.padding)
    contact.friction = wp.sqrt(mine.friction * theirs.friction)
    contact.rider = -1
    contact.kind = SOFT
    return contact


@wp.func
def _are_neighbours(nodes: Nodes, edge: wp.vec2i, other: wp.vec2i) -> bool:
    if nodes.owners[edge[0]] != nodes.owners[other[0]]:
        return False
    start, origin = nodes.rests[edge[0]], nodes.rests[other[0]]
    _s, _t, way = _nearest(xyz(start - origin), xyz(nodes.rests[edge[1]] - start), xyz(nodes.rests[other[1]] - origin))
    return wp.length(way) < 2.0 * nodes.stuffs[nodes.owners[edge[0]]].padding


@wp.func
def _slot(nodes: Nodes, n: int) -> int:
    return SLOTS * nodes.places.shape[0] + nodes.faces.shape[0] + n


@wp.kernel
def find_crossings(first: int, nodes: Nodes, nearby: Nearby, crossings: Crossings, contacts: Contacts) -> None:
    """Among the edges of the faces that its ends watch."""
    n = first + wp.tid()
    edge, best, gaps = crossings.edges[n], wp.vec4i(-1), wp.vec2(APART)
    for end in range(2):
        for at in range(NEARBY * edge[end], NEARBY * edge[end] + nearby.counts[edge[end]]):
            face = nodes.faces[nearby.faces[at]]
            for k in range(wp.where(nodes.stuffs[nodes.owners[face[0]]].kind == SOLID, 0, 3)):
                other = wp.vec2i(wp.min(face[k], face[(k + 1) % 3]), wp.max(face[k], face[(k + 1) % 3]))
                if other[0] == other[1] or other == wp.vec2i(best[0], best[1]) or other == wp.vec2i(best[2], best[3]):
                    continue
                contact = _crossing(nodes, edge, other)
                if wp.min(wp.abs(contact.weights)) == 0.0:  # a node is nearest
                    continue
                gap = least_gap(nodes, contact)
                if gap > wp.min(gaps[1], SLACK * wider_spacing(nodes, edge[0], other[0])):
                    continue
                if not _are_neighbours(nodes, edge, other):
                    is_first = gap < gaps[0]
                    kept = wp.vec4i(best[0], best[1], other[0], other[1])
                    best = wp.where(is_first, wp.vec4i(other[0], other[1], best[0], best[1]), kept)
                    gaps = wp.where(is_first, wp.vec2(gap, gaps[0]), wp.vec2(gaps[0], gap))
    crossings.others[n] = best
    if best[0] < 0:
        contacts.holds[_slot(nodes, n)] = wp.vec4()


@wp.kernel
def meet_edges(first: int, nodes: Nodes, crossings: Crossings, contacts: Contacts, riders: Riders) -> None:
    n = first + wp.tid()
    others = crossings.others[n]
    if others[0] < 0:
        return
    contact = _crossing(nodes, crossings.edges[n], wp.vec2i(others[0], others[1]))
    if others[2] >= 0:
        second = _crossing(nodes, crossings.edges[n], wp.vec2i(others[2], others[3]))
        if second.gap < contact.gap:
            contact = second
    engage_alone(nodes, contacts, riders, _slot(nodes, n), contact)
