"""The impulses of contacts, with Coulomb friction, and of pins.

They act on velocities, all at once, with each mass split among its contacts (Tonge et al. 2012), and a step starts from
the forces of the last. An overlap is undone in the places alone, so it throws nothing.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join_bits, xyz
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.physics.soft import riders as rigid
from tarnlight.physics.soft.contacts import (
    AFTER,
    ALIKE,
    HARD,
    LIFT,
    LOAD,
    PIN,
    ROW,
    SLOP,
    SLOTS,
    SOFT,
    WHOLE,
    Contact,
    Contacts,
    share_out,
    slip_of,
)
from tarnlight.physics.soft.nodes import Nodes
from tarnlight.physics.soft.riders import ONE, Riders
from tarnlight.scene.constants import GRAVITY

kernel_module(__name__)

SUNKEN = 0.15  # spacings: the most that a load adds to an overlap
STRONGEST = 0.5  # spacings that a contact may move a node in a step
MENDED = 0.2  # of an overlap in a step
HEAVE, RISE, TUG = (
    0.2,
    1.0,
    10.0,
)  # the top speeds of that for a body, a node and a pin, over a fall's by half a spacing


@wp.func
def _backing(nodes: Nodes, contacts: Contacts, i: int, normal: wp.vec3) -> int:
    """The slot of the ground that a push along that normal would press the node into, or -1."""
    found = int(-1)
    for slot in range(SLOTS * i, SLOTS * i + nodes.flights[i].contacts):
        if contacts.slots[slot].kind == HARD and wp.dot(contacts.slots[slot].normal, normal) < -ALIKE:
            found = slot
    return found


@wp.func
def _bear(nodes: Nodes, contacts: Contacts, riders: Riders, contact: Contact, share: float, spacing: float) -> float:
    """The impulse that the ground gives a body straight through the nodes between them. Those are too light to pass
    it on in one step, so the body would sink into them, and they would be squeezed out against it without end.
    `share` is the impulse for a unit of speed."""
    gap, ground, h = contact.gap + SLOP * spacing, int(-1), nodes.tick[0].step
    for k in range(3):
        if contact.weights[k] > 0.0:
            slot = _backing(nodes, contacts, contact.nodes[k], contact.normal)
            if slot < 0:
                return 0.0
            gap += contact.weights[k] * wp.max(contacts.slots[slot].gap, 0.0)
            ground = contacts.slots[slot].rider
    velocity = rigid.next_velocity(riders, contact.rider, contact.point, h)
    closing = wp.dot(velocity - rigid.last_velocity(riders, ground, contact.point), contact.normal)
    allowed = wp.max(wp.where(gap > 0.0, gap, MENDED * gap) / h, -HEAVE * wp.sqrt(GRAVITY * spacing))
    if closing <= allowed:
        return 0.0
    impulse = (closing - allowed) * share
    rigid.strike(riders, contact.rider, rigid.MORE, contact.point, -impulse * contact.normal)
    rigid.strike(riders, ground, rigid.MORE, contact.point, impulse * contact.normal)
    for k in range(3):
        gain = ONE * contact.weights[k] * impulse * nodes.places[contact.nodes[k]][3]
        add_shared(contacts.sums, ROW * contact.nodes[k] + LOAD, wp.int64(gain))
    return impulse


@wp.func
def _within_cone(impulse: wp.vec3, contact: Contact, strongest: float, passed: float) -> wp.vec3:
    """What has `passed` through the nodes adds to the grip."""
    load = wp.dot(impulse, contact.normal)
    grip, borne = impulse - load * contact.normal, wp.clamp(load, 0.0, strongest)
    return borne * contact.normal + rigid.shortened(grip, contact.friction * (borne + passed))


@wp.func
def _steady(riders: Riders, contact: Contact, impulse: wp.vec3, passed: float, wanted: wp.vec3) -> None:
    """Resists a body's rolling. The grip that is left gives it some of the `wanted` impulse straight from the ground,
    or it would sway on the nodes as on springs."""
    load = wp.dot(impulse, contact.normal)
    rigid.resist_rolling(riders, contact.rider, contact.point, load + passed)
    left = wp.clamp(contact.friction * (load + passed) - wp.length(impulse - load * contact.normal), 0.0, passed)
    grip = rigid.shortened(wanted - wp.dot(wanted, contact.normal) * contact.normal, left)
    rigid.strike(riders, contact.rider, rigid.MORE, contact.point, grip)


@wp.func
def _calm(nodes: Nodes, riders: Riders, contact: Contact, impulse: wp.vec3, yielding: float) -> None:
    """Damps a body along the pull of its pin, as if the weight that it hangs there were the soft object's own."""
    mass = wp.min(wp.length(impulse) * nodes.parts[nodes.owners[contact.nodes[0]]].calming, 0.5 / yielding)
    along = wp.normalize(impulse)
    speed = wp.dot(rigid.last_velocity(riders, contact.rider, contact.point), along)
    rigid.strike(riders, contact.rider, rigid.MORE, contact.point, -mass * speed * along)


@wp.func
def _press(nodes: Nodes, contacts: Contacts, riders: Riders, slot: int) -> None:
    contact, hold, h = contacts.slots[slot], contacts.holds[slot], nodes.tick[0].step
    spacing, own, quickest = nodes.stuffs[nodes.owners[contact.nodes[0]]].spacing, float(0.0), float(0.0)
    exact = float(0.0)  # `own`, if no mass were split
    for k in range(4):
        gain = wp.abs(contact.weights[k]) * nodes.places[contact.nodes[k]][3]
        own += gain * float(contacts.shares[contact.nodes[k]]) / WHOLE
        exact += gain * wp.abs(contact.weights[k])
        quickest = wp.max(quickest, gain)
    if own == 0.0:
        return
    slip = slip_of(nodes, contact) - rigid.next_velocity(riders, contact.rider, contact.point, h)
    slip += contact.normal * (wp.max(contact.gap, 0.0) / h)
    old = h * xyz(hold)
    is_free, free, yielding = rigid.is_free(riders, contact.rider), float(0.0), float(own)
    if is_free:
        free = rigid.yielding_at(riders, contact.rider, contact.point)
        yielding += wp.where(rigid.is_held(riders, contact.rider, contact.point, h), 0.0, free)
    new = old - slip / yielding
    if contact.kind != PIN:
        passed = wp.where(contact.kind == HARD, h * contacts.loads[contact.nodes[0]], 0.0)
        is_carrying, share = contact.kind == SOFT and is_free, float(0.0)
        if is_carrying:
            share = own / (free * (own + free))
            passed = _bear(nodes, contacts, riders, contact, share, spacing)
        new = _within_cone(new, contact, STRONGEST * spacing / (h * quickest), passed)
        if is_carrying:
            _steady(riders, contact, new, passed, share * slip)
    elif is_free:
        _calm(nodes, riders, contact, new, free)
    share_out(nodes, contacts, contact, AFTER, new - old)
    rigid.strike(riders, contact.rider, rigid.MORE, contact.point, old - new)
    contacts.holds[slot] = join_bits(new / h, bits_of(hold))
    # Its force has grown with its overlap, as a spring's does. To undo that much would add energy.
    sunk = wp.where(contact.kind == PIN, (yielding - exact) * wp.length(new), yielding * wp.dot(new, contact.normal))
    overlap = -contact.gap - wp.min(h * sunk, SUNKEN * spacing) - wp.where(contact.kind == PIN, 0.0, SLOP * spacing)
    if overlap > 0.0:
        speed = wp.min(MENDED * overlap / h, wp.where(contact.kind == PIN, TUG, RISE) * wp.sqrt(GRAVITY * spacing))
        share_out(nodes, contacts, contact, LIFT, contact.normal * (speed / own))


@wp.kernel
def press_contacts(first: int, workers: int, nodes: Nodes, contacts: Contacts, riders: Riders) -> None:
    start, end, step = my_part(contacts.listed[0], first + wp.tid(), workers)
    for n in range(start, end, step):
        _press(nodes, contacts, riders, contacts.listed[1 + n])
