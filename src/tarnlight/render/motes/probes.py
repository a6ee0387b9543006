"""Measures the light at each mote, so that camera rays can shade it with no rays or noise of their own.

A mote has eight slots. Six look along the axes and go on for one bounce, seven carry a shadow ray each, and the last
finds the depth of the water. The others are blind to glass and water, whose absorption is put back by that depth.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import combine, stratified, uniform
from tarnlight.geometry.motes import Mote
from tarnlight.geometry.surface import SEES_ALL, WET, Ray
from tarnlight.optics.directions import FAR, frame_about, sample_cap, sample_cosine
from tarnlight.optics.lights import Arrival, one_of_lights, sample_lights
from tarnlight.optics.looks import Lighting
from tarnlight.optics.materials import WATER, color_at, row_of
from tarnlight.optics.sky import sky_glow
from tarnlight.optics.spectrum import luminance
from tarnlight.render.paths import Lanes, Paths
from tarnlight.render.scenery import Optics, Scenery
from tarnlight.render.transport import filtered, make_contact
from tarnlight.render.view import View, real_time
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface, my_share
from tarnlight.trace.tracer import trace_paths

kernel_module(__name__)

FACES, SHADOWS, SLOTS = 6, 7, 8
TURNS = 4  # that motes take in hurried frames
SLANT = 1.2  # the way that light takes down through water, over the depth
ALL = 65536.0  # of a light, in the last number of a slot's state, which is what the fogs take
STARTED, MISSED, BOUNCED = 0, 1, 2  # a slot's state holds this, whether its first shadow ray got through, and more


@wp.func
def _is_due(mote: Mote, measured_for: int, view: View) -> bool:
    rests = measured_for == mote.identity and (mote.identity + view.now[0].sample) % TURNS != 0
    return mote.look > 0 and not (rests and view.now[0].hurried != 0)


@wp.func
def _random(mote: Mote, view: View, dimension: int) -> wp.vec2:
    """In real time it is the same in every pass, so that a mote does not flicker."""
    return stratified(wp.uint32(mote.identity), dimension, wp.where(real_time(view), 0, view.now[0].sample))


@wp.func
def _gaze(mote: Mote, view: View, face: int) -> wp.vec3:
    """The sides look a little down, at what is around; the sky is left to the top."""
    axis = wp.identity(3, dtype=float)[face >> 1] * float(2 * (face & 1) - 1)
    if face >> 1 != 1:
        axis = wp.normalize(axis - wp.vec3(0.0, 0.6, 0.0))
    return sample_cap(0.13, _random(mote, view, face)) * frame_about(axis)


@wp.func
def arrival_at(optics: Optics, mote: Mote, view: View, slot: int) -> Arrival:
    return one_of_lights(optics.lights, mote.position, slot, SHADOWS, _random(mote, view, SLOTS + slot))


@wp.func
def entry_of(paths: Paths, slot: int) -> int:
    return (paths.cursor[0] * paths.starts + slot) // SLOTS


@wp.kernel
def start_probes(
    queue: Queue, paths: Paths, optics: Optics, motes: wp.array[Mote], lit: wp.array[Lighting], view: View
) -> None:
    slot = wp.tid()
    i, part = entry_of(paths, slot), slot % SLOTS
    if i >= motes.shape[0] or not _is_due(motes[i], lit[i].identity, view):
        return
    mote = motes[i]
    ray, shadow = Ray(mote.position, wp.vec3(0.0, 1.0, 0.0), FAR, SEES_ALL), wp.vec4()
    if part < SHADOWS:
        light = arrival_at(optics, mote, view, part)
        shadow = wp.where(wp.max(light.value) > 0.0, join(light.direction, light.distance), shadow)
        ray.flags = 0
        ray.reach = 0.0
    if part < FACES:
        ray.direction = _gaze(mote, view, part)
        ray.reach = FAR
    paths.states[slot] = wp.vec4i(STARTED, 0, 0, 0)
    enqueue(queue, slot, ray, shadow)


@wp.kernel
def bounce_probes(queue: Queue, paths: Paths, optics: Optics, motes: wp.array[Mote], view: View) -> None:
    """After the first round it leaves in `weights` the light on the surface that was found, and how far that is."""
    start, end, step = my_share(queue, wp.tid())
    for n in range(start, end, step):
        slot = queue.slots[n]
        if paths.states[slot][0] == STARTED:
            ray, part = load_ray(queue, slot), slot % SLOTS
            state = wp.vec4i(MISSED, wp.where(queue.shadows[slot][3] > 0.0, 1, 0), 0, 0)
            if part < FACES and ray.reach < FAR:
                mote, surface = motes[entry_of(paths, slot)], load_surface(queue, slot, ray)
                row = row_of(optics.materials, surface.object, surface.part)
                c = make_contact(ray, surface, optics.materials.by_object[row], 0)
                origin, u = c.point + c.error * c.normal, _random(mote, view, 2 * SLOTS + part)
                spare = uniform(combine(wp.uint32(mote.identity), part), int(u[0] * 65536.0))
                light = sample_lights(optics.lights, origin, c.normal, True, 0.0, u, spare)
                paths.weights[slot] = join(
                    light.value * (wp.max(wp.dot(light.direction, c.normal), 0.0) / wp.PI), ray.reach
                )
                state[0] = BOUNCED
                state[2] = row
                onward = sample_cosine(wp.vec2(0.5 * u[1], spare)) * frame_about(c.normal)
                shadow = wp.where(wp.max(light.value) > 0.0, join(light.direction, light.distance), wp.vec4())
                enqueue(queue, slot, Ray(origin, onward, FAR, 0), shadow)
            paths.states[slot] = state


@wp.func
def _seen(queue: Queue, paths: Paths, optics: Optics, slot: int, gaze: wp.vec3, depth: float) -> wp.vec3:
    """The radiance along one of a mote's six rays."""
    run, ray, radiance = SLANT * depth, load_ray(queue, slot), wp.vec3()
    if ray.reach >= FAR:
        radiance = sky_glow(optics.lights.sky, ray.direction)
    if paths.states[slot][0] == BOUNCED:
        found = paths.weights[slot]
        radiance += wp.where(queue.shadows[slot][3] > 0.0, xyz(found), wp.vec3())
        material = optics.materials.by_object[paths.states[slot][2]]
        radiance = wp.cw_mul(radiance, color_at(optics.materials, material, ray.origin, gaze, wp.vec3(FAR)))
        run += found[3] * (1.0 - SLANT * wp.min(gaze[1], 0.0))
    return wp.cw_mul(radiance, filtered(optics, WATER, wp.where(depth > 0.0, run, 0.0)))


@wp.kernel
def sum_probes(
    queue: Queue, paths: Paths, optics: Optics, motes: wp.array[Mote], lit: wp.array[Lighting], view: View
) -> None:
    first = SLOTS * wp.tid()
    i = entry_of(paths, first)
    if i >= motes.shape[0] or not _is_due(motes[i], lit[i].identity, view):
        return
    mote, light, upward = motes[i], Lighting(), load_ray(queue, first + SHADOWS)
    depth = wp.where((upward.flags & WET) != 0, upward.reach, 0.0)
    for face in range(FACES):
        light.faces[face] = _seen(queue, paths, optics, first + face, _gaze(mote, view, face), depth)
    sky = light.faces[3]
    for face in range(FACES):
        if depth == 0.0 and face >> 1 != 1:
            light.faces[face] = wp.lerp(light.faces[face], sky, 0.4)
    if depth > 0.0:  # the sky is gathered into Snell's window, and around that the surface mirrors what is below
        ior = optics.materials.media[WATER].ior
        light.faces[3] = sky + light.faces[2] * (1.0 - 1.0 / (ior * ior))
    for slot in range(SHADOWS):
        if paths.states[first + slot][1] != 0:
            arrival = arrival_at(optics, mote, view, slot)
            arrival.value *= 1.0 - float(paths.states[first + slot][3]) / ALL
            lesser = wp.cw_mul(arrival.value, filtered(optics, WATER, wp.min(SLANT * depth, arrival.distance)))
            towards = arrival.direction
            if luminance(lesser) > luminance(light.irradiance):
                brighter = wp.vec3(lesser)
                lesser = wp.vec3(light.irradiance)
                towards = wp.vec3(light.direction)
                light.irradiance = brighter
                light.direction = arrival.direction
            for face in range(FACES):
                light.faces[face] += lesser * (wp.max(towards[face >> 1] * float(2 * (face & 1) - 1), 0.0) / wp.PI)
    light.identity = mote.identity
    lit[i] = light


def add_probes(program: Program, idle: Lanes, scenery: Scenery, motes: wp.array, lit: wp.array, view: View) -> None:
    """It borrows lanes that are `idle` meanwhile."""
    optics = scenery.optics
    for lane, queue, paths in idle.borrowed(SLOTS * len(motes)).add_to(program):
        count = min(paths.starts, SLOTS * len(motes))
        lane.launch(start_probes, count, queue, paths, optics, motes, lit, view)
        trace_paths(lane, queue, scenery.geometry, 2, (bounce_probes, paths, optics, motes, view))
        if scenery.fogs and scenery.fogs.rows:
            from tarnlight.render.motes.shading import shade_probes  # few scenes need its kernels read

            lane.launch(shade_probes, count, paths, optics, scenery.fogs.fogs, motes, view)
        lane.launch(sum_probes, count // SLOTS, queue, paths, optics, motes, lit, view)
