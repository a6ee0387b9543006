"""Keeps each aim on its group as objects and lamps move."""

import warp as wp

from tarnlight.compute.intrinsics import wait_for_block
from tarnlight.compute.kernels import kernel_module
from tarnlight.optics.directions import FAR
from tarnlight.optics.lights import Light, Lights
from tarnlight.render.photons.aims import ANY_GROUP, AROUND, CONE, Aim, Aims

kernel_module(__name__, fast_math=False)


@wp.func
def _at_face(start: Aim, lower: wp.vec3, upper: wp.vec3) -> Aim:
    aim = start
    axis, side, edges = aim.face >> 1, float(aim.face & 1), wp.diag(upper - lower)
    aim.corner = lower + side * edges[axis]
    aim.across = edges[(axis + 2) % 3]
    aim.along = edges[(axis + 1) % 3]
    aim.axis = wp.identity(3, dtype=float)[axis] * (1.0 - 2.0 * side)
    return aim


@wp.func
def _along_cone(start: Aim, light: Light, lower: wp.vec3, upper: wp.vec3) -> Aim:
    aim = start
    towards = 0.5 * (lower + upper) - light.position
    sine = (0.5 * wp.length(upper - lower) + light.radius) / wp.max(wp.length(towards), 1.0e-20)
    aim.axis = light.direction
    aim.cap = light.cap
    if sine < 1.0:
        cap = sine * sine / (1.0 + wp.sqrt(1.0 - sine * sine))
        if cap < light.cap:
            aim.axis = wp.normalize(towards)
            aim.cap = cap
    return aim


@wp.kernel
def follow_groups(aims: Aims, lights: Lights, boxes: wp.array[wp.vec3], team: int) -> None:
    """One block of `team` threads. `boxes` holds two corners for each object."""
    me = wp.tid()
    for corner in range(me, aims.boxes.shape[0], team):
        aims.boxes[corner] = wp.vec3(wp.where((corner & 1) == 0, FAR, -FAR))
    wait_for_block()
    for n in range(me, aims.members.shape[0], team):
        member = aims.members[n]
        wp.atomic_min(aims.boxes, 2 * aims.group_of[member], boxes[2 * member])
        wp.atomic_max(aims.boxes, 2 * aims.group_of[member] + 1, boxes[2 * member + 1])
    wait_for_block()
    for n in range(me, aims.all.shape[0], team):
        aim = aims.all[n]
        if aim.group == ANY_GROUP:
            aim.axis = lights.all[aim.light].direction
        elif aim.face == CONE:
            aim = _along_cone(aim, lights.all[aim.light], aims.boxes[2 * aim.group], aims.boxes[2 * aim.group + 1])
        elif aim.face != AROUND:
            aim = _at_face(aim, aims.boxes[2 * aim.group], aims.boxes[2 * aim.group + 1])
        aims.all[n] = aim
