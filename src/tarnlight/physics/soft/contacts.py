"""A step's contacts and pins, and the forces that they keep from the last."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join_bits, pack_direction, unpack_direction, xyz
from tarnlight.compute.workers import add_shared, take_shared
from tarnlight.physics.soft import riders as rigid
from tarnlight.physics.soft.nodes import Nodes
from tarnlight.physics.soft.riders import ONE, Riders

kernel_module(__name__)

SLOTS = 3  # of a node; a face has one, and so has an edge
SOFT, HARD, PIN = range(3)  # a node never passes the plane of a HARD contact
BEFORE, AFTER, LIFT, LOAD, ROW = 0, 3, 6, 9, 10  # a node's sums, all velocities
WHOLE = 256.0  # a node's share of a contact that is all its own
ALIKE = 0.85  # contacts whose normals have this cosine are one
SLOP = 0.01  # spacings of overlap that are left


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
    loads: wp.array[float]  # the force with which a body pressed it to the ground in the last step


def make_contacts(machine: Machine, nodes: int, others: int) -> Contacts:
    contacts, slots = Contacts(), SLOTS * nodes + others
    contacts.slots, contacts.holds = machine.zeros(slots, Contact), machine.zeros(slots, wp.vec4)
    contacts.listed, contacts.shares = machine.zeros(slots + 1, int), machine.zeros(nodes, int)
    contacts.sums, contacts.loads = machine.zeros(ROW * nodes, wp.int64), machine.zeros(nodes, float)
    return contacts


@wp.func
def sum_of(contacts: Contacts, i: int, column: int) -> wp.vec3:
    at = ROW * i + column
    return wp.vec3(float(contacts.sums[at]), float(contacts.sums[at + 1]), float(contacts.sums[at + 2])) / ONE


@wp.func
def share_out(nodes: Nodes, contacts: Contacts, contact: Contact, column: int, impulse: wp.vec3) -> None:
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
    share_out(nodes, contacts, contact, BEFORE, h * force)
    rigid.strike(riders, contact.rider, rigid.FIRST, contact.point, -h * force)


@wp.func
def engage_alone(nodes: Nodes, contacts: Contacts, riders: Riders, slot: int, contact: Contact) -> None:
    """In the one slot of a face or an edge."""
    hold = contacts.holds[slot]
    contacts.slots[slot] = contact
    engage(nodes, contacts, riders, slot, wp.where(wp.dot(xyz(hold), contact.normal) > 0.0, xyz(hold), wp.vec3()))
