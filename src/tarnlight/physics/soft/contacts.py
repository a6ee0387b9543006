"""Contacts with Coulomb friction, and pins on rigid objects.

They act on velocities, all at once, with each mass split among its contacts (Tonge et al. 2012), and a step starts from
the forces of the last. An overlap is undone in the places alone, so it throws nothing.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join_bits, pack_direction, unpack_direction, xyz
from tarnlight.compute.workers import add_shared, my_part, take_shared
from tarnlight.physics.soft import riders as rigid
from tarnlight.physics.soft.nodes import Nodes
from tarnlight.physics.soft.riders import ONE, Riders
from tarnlight.scene.constants import GRAVITY

kernel_module(__name__)

SLOTS = 3  # of a node; a face has one, and so has an edge
SOFT, HARD, PIN = range(3)  # a node never passes the plane of a HARD contact
BEFORE, AFTER, LIFT, ROW = 0, 3, 6, 9  # a node's sums, all velocities
WHOLE = 256.0  # a node's share of a contact that is all its own
ALIKE = 0.85  # contacts whose normals have this cosine are one
# In spacings.
SLOP, SUNKEN = 0.01, 0.15  # the overlap that is left; and the most that a load adds to it
STRONGEST = 0.5  # that a contact may move a node in a step
MENDED, RISE, TUG = 0.2, 1.0, 10.0  # of an overlap in a step; and its top speeds, over that of a fall by half a spacing


@wp.struct
class Contact:
    """Between the sum of `nodes` times their `weights`, and a rider's `point` if there is one."""

    nodes: wp.vec4i
    weights: wp.vec4
    normal: wp.vec3  # of a pin, the way to its place
    gap: float
    point: wp.vec3
    rider: int
    friction: float
    kind: int


@wp.struct
class Contacts:
    slots: wp.array[Contact]
    holds: wp.array[wp.vec4]  # by slot: the force, and the bits of its normal
    listed: wp.array[int]  # a count, then the slots that may press
    shares: wp.array[int]  # by node
    sums: wp.array[wp.int64]


def make_contacts(machine: Machine, nodes: int, others: int) -> Contacts:
    contacts, slots = Contacts(), SLOTS * nodes + others
    contacts.slots, contacts.holds = machine.zeros(slots, Contact), machine.zeros(slots, wp.vec4)
    contacts.listed, contacts.shares = machine.zeros(slots + 1, int), machine.zeros(nodes, int)
    contacts.sums = machine.zeros(ROW * nodes, wp.int64)
    return contacts


@wp.func
def sum_of(contacts: Contacts, i: int, column: int) -> wp.vec3:
    at = ROW * i + column
    return wp.vec3(float(contacts.sums[at]), float(contacts.sums[at + 1]), float(contacts.sums[at + 2])) / ONE


@wp.func
def _share_out(nodes: Nodes, contacts: Contacts, contact: Contact, column: int, impulse: wp.vec3) -> None:
    for k in range(4):
        i = contact.nodes[k]
        gain = impulse * (ONE * contact.weights[k] * nodes.places[i][3])
        if wp.length_sq(gain) > 0.0:
            for axis in range(3):
                add_shared(contacts.sums, ROW * i + column + axis, wp.int64(wp.rint(gain[axis])))


@wp.func
def slip_of(nodes: Nodes, contact: Contact) -> wp.vec3:
    total = wp.vec3()
    for k in range(4):
        total += contact.weights[k] * nodes.flights[contact.nodes[k]].velocity
    return total


@wp.func
def offer(contacts: Contacts, i: int, count: int, contact: Contact) -> int:
    """To a node that has so many, which keeps the nearest that face different ways. Gives their new count."""
    place = int(count)
    for k in range(count):
        if wp.dot(contacts.slots[SLOTS * i + k].normal, contact.normal) > ALIKE:
            place = k
    if place == SLOTS:
        place = 0
        for k in range(1, SLOTS):
            if contacts.slots[SLOTS * i + k].gap > contacts.slots[SLOTS * i + place].gap:
                place = k
    if place == count or contact.gap < contacts.slots[SLOTS * i + place].gap:
        contacts.slots[SLOTS * i + place] = contact
    return wp.max(count, place + 1)


@wp.func
def is_kin(hold: wp.vec4, contact: Contact) -> bool:
    return contact.kind == PIN or wp.dot(unpack_direction(bits_of(hold)), contact.normal) > ALIKE


@wp.func
def engage(nodes: Nodes, contacts: Contacts, riders: Riders, slot: int, force: wp.vec3) -> None:
    """Lists a slot's contact if it may press in this step, and applies the `force` that it starts from."""
    contact, h = contacts.slots[slot], nodes.tick[0].step
    contacts.holds[slot] = join_bits(force, pack_direction(contact.normal))
    closing = wp.dot(
        rigid.last_velocity(riders, contact.rider, contact.point) - slip_of(nodes, contact), contact.normal
    )
    reach = 2.0 * h * wp.max(closing, 0.0) + SLOP * nodes.stuffs[nodes.owners[contact.nodes[0]]].spacing
    if contact.kind != PIN and contact.gap > reach and wp.length_sq(force) == 0.0:
        return
    contacts.listed[1 + take_shared(contacts.listed, 0, 1)] = slot
    for k in range(4):
        if contact.weights[k] != 0.0:
            take_shared(contacts.shares, contact.nodes[k], int(wp.ceil(WHOLE * wp.abs(contact.weights[k]))))
    _share_out(nodes, contacts, contact, BEFORE, h * force)
    rigid.strike(riders, contact.rider, rigid.BEFORE, contact.point, -h * force)


@wp.func
def engage_alone(nodes: Nodes, contacts: Contacts, riders: Riders, slot: int, contact: Contact) -> None:
    """In the one slot of a face or an edge."""
    hold = contacts.holds[slot]
    contacts.slots[slot] = contact
    engage(nodes, contacts, riders, slot, wp.where(wp.dot(xyz(hold), contact.normal) > 0.0, xyz(hold), wp.vec3()))


@wp.func
def _within_cone(impulse: wp.vec3, contact: Contact, strongest: float) -> wp.vec3:
    load = wp.dot(impulse, contact.normal)
    grip, borne = impulse - load * contact.normal, wp.clamp(load, 0.0, strongest)
    return borne * contact.normal + grip * wp.min(contact.friction * borne / wp.max(wp.length(grip), 1.0e-30), 1.0)


@wp.func
def _press(nodes: Nodes, contacts: Contacts, riders: Riders, slot: int) -> None:
    contact, hold, h = contacts.slots[slot], contacts.holds[slot], nodes.tick[0].step
    spacing, own, quickest = nodes.stuffs[nodes.owners[contact.nodes[0]]].spacing, float(0.0), float(0.0)
    for k in range(4):
        gain = wp.abs(contact.weights[k]) * nodes.places[contact.nodes[k]][3]
        own += gain * float(contacts.shares[contact.nodes[k]]) / WHOLE
        quickest = wp.max(quickest, gain)
    if own == 0.0:
        return
    slip = slip_of(nodes, contact) - rigid.next_velocity(riders, contact.rider, contact.point, h)
    slip += contact.normal * (wp.max(contact.gap, 0.0) / h)
    old = h * xyz(hold)
    yielding = own + rigid.yielding_at(riders, contact.rider, contact.point, h)
    new = old - slip / yielding
    if contact.kind != PIN:
        new = _within_cone(new, contact, STRONGEST * spacing / (h * quickest))
    _share_out(nodes, contacts, contact, AFTER, new - old)
    rigid.strike(riders, contact.rider, rigid.AFTER, contact.point, old - new)
    contacts.holds[slot] = join_bits(new / h, bits_of(hold))
    # Its force has grown with its overlap, as a spring's does. To undo that much would add energy.
    sunk = SLOP * spacing + wp.min(h * yielding * wp.dot(new, contact.normal), SUNKEN * spacing)
    overlap = -contact.gap - wp.where(contact.kind == PIN, 0.0, sunk)
    if overlap > 0.0:
        speed = wp.min(MENDED * overlap / h, wp.where(contact.kind == PIN, TUG, RISE) * wp.sqrt(GRAVITY * spacing))
        _share_out(nodes, contacts, contact, LIFT, contact.normal * (speed / own))


@wp.kernel
def press_contacts(first: int, workers: int, nodes: Nodes, contacts: Contacts, riders: Riders) -> None:
    start, end, step = my_part(contacts.listed[0], first + wp.tid(), workers)
    for n in range(start, end, step):
        _press(nodes, contacts, riders, contacts.listed[1 + n])
