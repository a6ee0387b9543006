"""Finds the contacts of one step."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.geometry.solid_packer import REACH
from tarnlight.geometry.solids import bin_of, count_near, sample_solid, solid_near
from tarnlight.physics.soft.contacts import (
    HARD,
    PIN,
    SLOTS,
    SOFT,
    Contact,
    Contacts,
    engage,
    engage_alone,
    is_kin,
    offer,
)
from tarnlight.physics.soft.nodes import BURIED, CLOTH, LOOSE, SOLID, Nodes, on_course
from tarnlight.physics.soft.riders import Riders, gives_way, is_free
from tarnlight.physics.soft.snags import NONE, Ground, against, snag_of
from tarnlight.physics.soft.touches import Nearby, offer_touches

kernel_module(__name__)

WARY = 0.3  # spacings from a solid at which a node begins to mind it, beside what they may close in a step
ROAMING = 4.0  # times its face's speed: how fast a snag that bears a load may move. A quicker one would shake it
CORNERED = 0.97  # a snag with so much of its weight on a node is that node's contact


@wp.struct
class Anchor:
    """Where a pin holds its node: from its rider's offset and in its axes, or with a rider of -1, by those weights
    on a soft object's face."""

    rider: int
    face: int
    point: wp.vec3


@wp.func
def _pinned(nodes: Nodes, riders: Riders, anchor: Anchor, i: int) -> Contact:
    contact, k = Contact(), anchor.rider
    contact.nodes = wp.vec4i(i)
    contact.weights = wp.vec4(1.0, 0.0, 0.0, 0.0)
    if k >= 0:
        contact.point = riders.all[k].centre + riders.all[k].turn * (riders.all[k].arm + anchor.point)
    else:
        face, own = nodes.faces[anchor.face], nodes.stuffs[nodes.owners[i]]
        if own.kind == CLOTH and nodes.stuffs[nodes.owners[face[0]]].kind == SOLID:  # so that it is seen
            a, b, c = on_course(nodes, face[0]), on_course(nodes, face[1]), on_course(nodes, face[2])
            contact.point = own.padding * wp.normalize(wp.cross(b - a, c - a))
        for corner in range(3):
            contact.nodes[corner + 1] = face[corner]
            contact.weights[corner + 1] = -anchor.point[corner]
            contact.point += anchor.point[corner] * on_course(nodes, face[corner])
    way = contact.point - on_course(nodes, i)
    contact.normal = wp.normalize(way)
    contact.gap = -wp.length(way)
    contact.rider = k
    contact.kind = PIN
    return contact


@wp.func
def _offer_solids(nodes: Nodes, ground: Ground, contacts: Contacts, riders: Riders, i: int, reach: float) -> int:
    """A node that was buried beside a pin meets none until it has come out."""
    point, cell, count, clear = on_course(nodes, i), ground.obstacles.cell, int(0), float(REACH)
    place = bin_of(ground.obstacles.solids, point / cell)
    for n in range(count_near(ground.obstacles.solids, place)):
        solid = solid_near(ground.obstacles.solids, place, n)
        sample = sample_solid(ground.obstacles.solids, solid, point / cell, 0.0, REACH)
        clear = wp.min(clear, sample[3])
        if sample[3] < wp.min(reach / cell, REACH) and nodes.ties[i] == LOOSE:
            contact = against(nodes, ground, i, solid, point, xyz(sample), sample[3] * cell)
            contact.kind = wp.where(gives_way(riders, contact.rider, contact.normal), SOFT, HARD)
            count = offer(contacts, i, count, contact)
    nodes.flights[i].clear = clear * cell
    if nodes.ties[i] == BURIED and clear * cell > reach:
        nodes.ties[i] = LOOSE
    return count


@wp.func
def _offer_walls(nodes: Nodes, ground: Ground, contacts: Contacts, i: int, reach: float, given: int) -> int:
    """Those of the liquid's bounds, in the order of their bits."""
    walls, count = nodes.parts[nodes.owners[i]].walls, int(given)
    for n in range(wp.where(walls > 1, 5, 0)):
        point, normal, is_upper = on_course(nodes, i), wp.vec3(), n == 2 or n == 4
        normal[wp.where(n == 0, 1, wp.where(n < 3, 0, 2))] = wp.where(is_upper, -1.0, 1.0)
        distance = wp.dot(point - wp.where(is_upper, nodes.tick[0].upper, nodes.tick[0].lower), normal)
        if (walls & (2 << n)) != 0 and distance < reach:
            contact = against(nodes, ground, i, -1, point, normal, distance)
            contact.kind = HARD
            count = offer(contacts, i, count, contact)
    return count


@wp.kernel
def meet_nodes(
    first: int,
    nodes: Nodes,
    ground: Ground,
    nearby: Nearby,
    anchors: wp.array[Anchor],
    contacts: Contacts,
    riders: Riders,
) -> None:
    i, count = first + wp.tid(), int(0)
    flight, tie = nodes.flights[i], int(nodes.ties[i])
    if tie >= 0:
        contacts.slots[SLOTS * i] = _pinned(nodes, riders, anchors[tie], i)
        count = 1
    elif nodes.places[i][3] > 0.0:
        travel = nodes.tick[0].step * (wp.length(flight.velocity) + nodes.tick[0].stir)
        reach = nodes.stuffs[nodes.owners[i]].radius + WARY * nodes.stuffs[nodes.owners[i]].spacing + 2.0 * travel
        if flight.clear < reach or tie == BURIED:
            count = _offer_solids(nodes, ground, contacts, riders, i, reach)
        count = offer_touches(nodes, nearby, contacts, i, _offer_walls(nodes, ground, contacts, i, reach, count))
    known, holds = wp.min(nodes.flights[i].contacts, SLOTS), wp.mat44()
    nodes.flights[i].contacts = count
    for k in range(known):
        holds[k] = contacts.holds[SLOTS * i + k]
    for slot in range(SLOTS * i, SLOTS * i + count):
        force = wp.vec3()
        for k in range(known):
            if wp.length_sq(force) == 0.0 and is_kin(holds[k], contacts.slots[slot]):
                force = xyz(holds[k])
                holds[k] = wp.vec4()
        engage(nodes, contacts, riders, slot, force)


@wp.kernel
def meet_faces(first: int, nodes: Nodes, ground: Ground, contacts: Contacts, riders: Riders) -> None:
    n = first + wp.tid()
    if ground.snags[n][0] == NONE:
        return
    slot, snag = SLOTS * nodes.places.shape[0] + n, wp.vec4(ground.snags[n])
    face, speed, lead = nodes.faces[n], float(nodes.tick[0].stir), wp.vec3()
    is_rolling = is_free(riders, wp.where(int(snag[3]) < ground.obstacles.solids.movers, int(snag[3]), -1))
    if is_rolling:  # a snag that lagged behind a ball would drive it on
        lead = wp.spatial_top(riders.all[int(snag[3])].velocity)
    for k in range(3):
        lead -= wp.where(is_rolling, snag[k], 0.0) * nodes.flights[face[k]].velocity
        speed = wp.max(speed, wp.length(nodes.flights[face[k]].velocity))
    farthest = wp.where(wp.length_sq(xyz(contacts.holds[slot])) > 0.0, ROAMING * nodes.tick[0].step * speed, 1.0e30)
    contact, nearer = snag_of(nodes, ground, face, snag, farthest, nodes.tick[0].step * lead)
    ground.snags[n] = nearer
    if wp.max(xyz(snag)) > CORNERED or wp.length_sq(contact.normal) == 0.0:
        contacts.holds[slot] = wp.vec4()
        return
    engage_alone(nodes, contacts, riders, slot, contact)
