"""Where soft things touch each other and themselves: a node against a face."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.physics.soft.contacts import SOFT, Contact, Contacts, offer, slip_of
from tarnlight.physics.soft.nodes import ROPE, SOLID, Nodes, nearest_in, on_course, place_of

kernel_module(__name__)

NEARBY = 16  # faces that a node watches through a round
REBUILT = 240  # substeps; between them the tree is only refitted
NEARER = 0.6  # of its gap at rest: a face of the same cloth is watched once it may come so near
SPREAD = 0.85  # of its distance at rest; see `_is_spread`
# In spacings.
SLACK = 0.25  # for what they gain in speed during it
WATCHED = 0.5  # the edges of a face this near a node may cross that node's
NEIGHBOURING = 1.6
DEEPEST = 0.5  # that a node is known to be inside a soft body


@wp.struct
class Nearby:
    tree: wp.uint64
    lowers: wp.array[wp.vec3]  # by face
    uppers: wp.array[wp.vec3]
    counts: wp.array[int]  # by node, and then NEARBY by node, nearest first:
    faces: wp.array[int]
    gaps: wp.array[float]  # see `least_gap`


@wp.func
def wider_spacing(nodes: Nodes, i: int, j: int) -> float:
    return wp.max(nodes.stuffs[nodes.owners[i]].spacing, nodes.stuffs[nodes.owners[j]].spacing)


@wp.func
def _swept(nodes: Nodes, i: int) -> tuple[wp.vec3, wp.vec3]:
    """Through a round, as seen by one who drifts with them all."""
    start, stuff = on_course(nodes, i), nodes.stuffs[nodes.owners[i]]
    end = start + (nodes.flights[i].velocity - nodes.tick[0].drift) * (nodes.tick[0].step * float(nodes.tick[0].steps))
    margin = wp.vec3(stuff.padding + 0.5 * WATCHED * stuff.spacing)
    return wp.min(start, end) - margin, wp.max(start, end) + margin


@wp.kernel
def box_faces(first: int, nodes: Nodes, nearby: Nearby) -> None:
    n, lower, upper = first + wp.tid(), wp.vec3(1.0e30), wp.vec3(-1.0e30)
    for k in range(3):
        low, high = _swept(nodes, nodes.faces[n][k])
        lower = wp.min(lower, low)
        upper = wp.max(upper, high)
    nearby.lowers[n] = lower
    nearby.uppers[n] = upper


@wp.func
def _may_touch(nodes: Nodes, i: int, face: wp.vec3i) -> bool:
    """Objects that are pinned together overlap there, and a contact would fight the pin."""
    own, other = nodes.owners[i], nodes.owners[face[0]]
    if own != other:
        if nodes.mates.shape[0] == 0:
            return True
        mate, is_apart = nodes.mates[i], nodes.mates[i] != other
        for k in range(3):
            is_apart = is_apart and nodes.mates[face[k]] != own and (mate < 0 or nodes.mates[face[k]] != mate)
        return is_apart
    return nodes.parts[own].self_collides != 0 and i != face[0] and i != face[1] and i != face[2]


@wp.func
def _is_neighbour(nodes: Nodes, i: int, face: wp.vec3i, gap: float) -> bool:
    """Whether it is about that near at rest too. A soft body's own stiffness holds off all that is near at rest."""
    if nodes.owners[i] != nodes.owners[face[0]]:
        return False
    stuff, start = nodes.stuffs[nodes.owners[i]], nodes.rests[face[0]]
    point, b, c = xyz(nodes.rests[i] - start), xyz(nodes.rests[face[1]] - start), xyz(nodes.rests[face[2]] - start)
    weights = nearest_in(point, b, c)
    at_rest = wp.length(point - weights[1] * b - weights[2] * c) - 2.0 * stuff.padding
    if stuff.kind == SOLID:
        return at_rest < NEIGHBOURING * stuff.spacing
    return at_rest < 0.2 * stuff.padding or gap > NEARER * at_rest


@wp.func
def _is_spread(nodes: Nodes, i: int, face: wp.vec3i) -> bool:
    """A quick test that most faces around a node pass: no corner will come much nearer to it than it is at rest."""
    if nodes.owners[i] != nodes.owners[face[0]]:
        return False
    seconds, margin = nodes.tick[0].step * float(nodes.tick[0].steps), float(1.0)
    for k in range(3):
        now = place_of(nodes, face[k]) - place_of(nodes, i)
        later = now + seconds * (nodes.flights[face[k]].velocity - nodes.flights[i].velocity)
        rest = wp.length_sq(xyz(nodes.rests[face[k]] - nodes.rests[i]))
        margin = wp.min(margin, wp.min(wp.length_sq(now), wp.dot(now, later)) - SPREAD * SPREAD * rest)
    return margin > 0.0


@wp.func
def _touch(nodes: Nodes, i: int, face: wp.vec3i) -> Contact:
    own, other, start = nodes.owners[i], nodes.owners[face[0]], place_of(nodes, face[0])
    point = place_of(nodes, i) - start + (nodes.parts[own].offset - nodes.parts[other].offset)
    b, c = place_of(nodes, face[1]) - start, place_of(nodes, face[2]) - start
    weights = nearest_in(point, b, c)
    away, outward = point - weights[1] * b - weights[2] * c, wp.normalize(wp.cross(b, c))
    distance, spacing, contact = wp.length(away), nodes.stuffs[other].spacing, Contact()
    contact.normal = wp.where(distance > 1.0e-4 * spacing, away / wp.max(distance, 1.0e-30), outward)
    contact.gap = distance
    if nodes.stuffs[other].kind == SOLID and wp.dot(contact.normal, outward) < -0.05:
        is_inside = wp.dot(contact.normal, outward) < -0.95 and distance < DEEPEST * spacing
        contact.normal = outward
        contact.gap = wp.where(is_inside, -distance, wp.where(distance < DEEPEST * spacing, spacing, distance))
    elif nodes.stuffs[other].kind == ROPE and distance <= 1.0e-4 * spacing:
        contact.normal = wp.normalize(wp.cross(b, wp.vec3(0.6, 0.1, 0.8)))
    contact.gap -= nodes.stuffs[own].padding + nodes.stuffs[other].padding
    contact.nodes = wp.vec4i(i, face[0], face[1], face[2])
    contact.weights = wp.vec4(1.0, -weights[0], -weights[1], -weights[2])
    contact.friction = wp.sqrt(nodes.stuffs[own].friction * nodes.stuffs[other].friction)
    contact.rider = -1
    contact.kind = SOFT
    return contact


@wp.func
def least_gap(nodes: Nodes, contact: Contact) -> float:
    """Within the round, at the present speeds."""
    return contact.gap - wp.length(slip_of(nodes, contact)) * nodes.tick[0].step * float(nodes.tick[0].steps)


@wp.func
def _is_before(nearby: Nearby, gap: float, face: int, at: int) -> bool:
    return gap < nearby.gaps[at] or (gap == nearby.gaps[at] and face < nearby.faces[at])


@wp.kernel
def look_nearby(first: int, nodes: Nodes, nearby: Nearby) -> None:
    """What it keeps does not depend on the order in which the tree gives them."""
    i, count, face = first + wp.tid(), int(0), int(0)
    if nodes.areas[i] == 0.0:
        return
    lower, upper = _swept(nodes, i)
    query = wp.bvh_query_aabb(nearby.tree, lower, upper)
    while wp.bvh_query_next(query, face):
        corners = nodes.faces[face]
        if not _may_touch(nodes, i, corners) or _is_spread(nodes, i, corners):
            continue
        touch = _touch(nodes, i, corners)
        gap = least_gap(nodes, touch)
        if gap > WATCHED * wider_spacing(nodes, i, corners[0]) or _is_neighbour(nodes, i, corners, gap):
            continue
        at = NEARBY * i + count
        while at > NEARBY * i and _is_before(nearby, gap, face, at - 1):
            if at < NEARBY * (i + 1):
                nearby.gaps[at] = nearby.gaps[at - 1]
                nearby.faces[at] = nearby.faces[at - 1]
            at -= 1
        if at < NEARBY * (i + 1):
            nearby.gaps[at] = gap
            nearby.faces[at] = face
        count = wp.min(count + 1, NEARBY)
    nearby.counts[i] = count


@wp.func
def offer_touches(nodes: Nodes, nearby: Nearby, contacts: Contacts, i: int, given: int) -> int:
    count = int(given)
    if nearby.counts.shape[0] > 0:
        for n in range(NEARBY * i, NEARBY * i + nearby.counts[i]):
            face = nodes.faces[nearby.faces[n]]
            if nearby.gaps[n] < SLACK * wider_spacing(nodes, i, face[0]):
                count = offer(contacts, i, count, _touch(nodes, i, face))
    return count


class Touches:
    def __init__(self, machine: Machine, nodes: Nodes) -> None:
        self._nodes, self.nearby = nodes, Nearby()
        nearby, count = self.nearby, len(nodes.places)
        nearby.lowers, nearby.uppers = (machine.zeros(len(nodes.faces), wp.vec3) for _ in range(2))
        nearby.counts, nearby.faces = machine.zeros(count, int), machine.zeros(NEARBY * count, int)
        nearby.gaps = machine.zeros(NEARBY * count, float)
        self._boxing, self._substeps = Program(machine), 0
        self._boxing.spread(box_faces, len(nodes.faces), nodes, nearby)
        self._boxing.run()
        self._tree = wp.Bvh(nearby.lowers, nearby.uppers, leaf_size=2)
        nearby.tree = self._tree.id

    def age(self) -> None:
        """In each substep, once the device knows where the objects are."""
        if self._substeps % REBUILT == 0:
            self._boxing.run()
            self._tree.rebuild()
        self._substeps += 1

    def add_to(self, program: Program) -> None:
        program.spread(box_faces, len(self._nodes.faces), self._nodes, self.nearby)
        program.call(self._tree.refit)
        program.spread(look_nearby, len(self._nodes.places), self._nodes, self.nearby, grain=512)
