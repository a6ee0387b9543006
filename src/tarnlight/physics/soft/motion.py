"""The two ends of a step: forces change the velocities, and the velocities the places."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.physics.soft.baths import Bath, bathed
from tarnlight.physics.soft.bending import Bending, bending_force
from tarnlight.physics.soft.contacts import AFTER, BEFORE, HARD, LIFT, LOAD, ROW, SLOTS, Contacts, sum_of
from tarnlight.physics.soft.elasticity import Elasticity, elastic_force
from tarnlight.physics.soft.nodes import Nodes, Tick
from tarnlight.physics.soft.riders import ONE, Riders, last_velocity

kernel_module(__name__, fast_math=False)


@wp.kernel
def begin_substep(first: int, nodes: Nodes) -> None:
    i = first + wp.tid()
    part, place = nodes.parts[nodes.owners[i]], wp.vec4(nodes.places[i])
    nodes.places[i] = place - join(part.shift, 0.0)
    nodes.extremes[i] = wp.vec2()
    if place[3] > 0.0:
        rigid = part.velocity + wp.cross(part.spin, xyz(place) - part.shift - part.centre)
        nodes.flights[i].velocity = nodes.flights[i].velocity + part.fading * (rigid - nodes.flights[i].velocity)


@wp.kernel
def begin_round(tick: wp.array[Tick], left: wp.array[int]) -> None:
    left[0] = tick[0].steps


@wp.kernel
def push_nodes(
    first: int, nodes: Nodes, bending: Bending, elasticity: Elasticity, baths: wp.array[Bath], contacts: Contacts
) -> None:
    i = first + wp.tid()
    if nodes.places[i][3] > 0.0:
        force = nodes.flights[i].pull + bending_force(bending, i) + elastic_force(elasticity, i)
        velocity = nodes.flights[i].velocity + force * (nodes.tick[0].step * nodes.places[i][3])
        if contacts.shares[i] > 0:
            velocity += sum_of(contacts, i, BEFORE)
        nodes.flights[i].velocity = bathed(nodes, baths[i], i, velocity)
    nodes.flights[i].pull = wp.vec3()


@wp.kernel
def land_nodes(first: int, nodes: Nodes, contacts: Contacts, riders: Riders) -> None:
    i, h, lift = first + wp.tid(), nodes.tick[0].step, wp.vec3()
    contacts.loads[i] = 0.0
    if contacts.shares[i] > 0:
        contacts.loads[i] = float(contacts.sums[ROW * i + LOAD]) * nodes.rests[i][3] / (ONE * h)
        nodes.flights[i].velocity = nodes.flights[i].velocity + sum_of(contacts, i, AFTER)
        lift = sum_of(contacts, i, LIFT)
        contacts.shares[i] = 0
        for n in range(ROW * i, ROW * (i + 1)):
            contacts.sums[n] = wp.int64(0)
    move, place = h * (nodes.flights[i].velocity + lift), wp.vec4(nodes.places[i])
    for slot in range(SLOTS * i, SLOTS * i + nodes.flights[i].contacts):
        contact = contacts.slots[slot]
        if contact.kind == HARD:
            closing = wp.dot(h * last_velocity(riders, contact.rider, contact.point) - move, contact.normal)
            move += contact.normal * wp.max(closing - wp.max(contact.gap, 0.0), 0.0)
    nodes.flights[i].clear = nodes.flights[i].clear - wp.length(move) - h * nodes.tick[0].stir
    move += nodes.lost[i]
    landed = xyz(place) + move
    nodes.lost[i] = move - (landed - xyz(place))
    nodes.places[i] = join(landed, place[3])
