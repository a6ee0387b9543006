"""A path that a fog has stopped: it gathers light there, and scatters.

Where no object is in its way it need not be traced, and walks on from collision to collision. A shadow ray that may
meet an object must be traced, which ends a converging walk. In real time the last such ray stands for all.
"""

import warp as wp

from tarnlight.compute.intrinsics import highest, least, most
from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.packing import HALF_MAX, join, pack_color
from tarnlight.compute.random import combine, stratified, uniform
from tarnlight.geometry.crates import Crate, meet_crates
from tarnlight.geometry.surface import BLURRED, SCATTERED, cone_flags
from tarnlight.optics.directions import FAR
from tarnlight.optics.fogs.fields import Fogs
from tarnlight.optics.fogs.marching import marched_through
from tarnlight.optics.fogs.phase import phase, sample_phase
from tarnlight.optics.fogs.tracking import fly, tracked_through
from tarnlight.optics.lights import power_heuristic, sample_lights
from tarnlight.optics.materials import AIR
from tarnlight.render.bounce import COARSEST, ROUGH_ANGLE
from tarnlight.render.camera_paths import add_light, stream_of
from tarnlight.render.media.beams import Beams, sample_streak, streaks_in
from tarnlight.render.media.collisions import STOPPED, fog_key
from tarnlight.render.media.courses import course_of
from tarnlight.render.paths import DIMMED, Paths, load_path, store_path
from tarnlight.render.photons.shafts import Shafts, shaft_light
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import delivered, medium_of, ray_flags, travel
from tarnlight.render.view import View, real_time
from tarnlight.trace.queue import Queue, enqueue, load_ray, my_share

kernel_module(__name__, block=32, loose=True)  # a block holds its registers until its longest walk is done

EAGER = 3  # collisions that all ask the lights
ASKING, RAREST = 0.7, 0.1  # the share of the later ones that do, if they scatter evenly; and the least
LEAP = 0.05  # of its distance from the eye: in real time, a step so short is taken to meet nothing
WORTHWHILE = 0.25  # a path that is fainter plays roulette


@wp.struct
class Crates:
    obstacles: wp.array[Crate]  # of what stands in the air's fogs
    shades: wp.array[Crate]  # of everything
    longest: int  # collisions in one round


@wp.func
def _walk(
    queue: Queue,
    paths: Paths,
    optics: Optics,
    fogs: Fogs,
    shafts: Shafts,
    beams: Beams,
    crates: Crates,
    view: View,
    slot: int,
) -> None:
    ray, path = load_ray(queue, slot), load_path(paths, slot)
    _stream, index = stream_of(paths, view, slot, path.rough)
    host, g, count = medium_of(path.media, ray.flags), float(paths.collisions[slot][1]), int(paths.scatterings[slot])
    count = wp.where(real_time(view), 2 * path.rough, count)
    keys, has_lights = fog_key(paths, view, slot, path), optics.lights.all.shape[0] > 0
    is_forced = view.is_mist and path.rough == 0  # its first collision, by `veiling`
    streaks = streaks_in(beams, view, host) * wp.where(real_time(view), 1, 0)  # a converging ray crosses them itself
    found, pending, shadow, known = wp.vec3(), wp.vec3(), wp.vec4(), float(0.0)
    is_walking, steps = bool(True), int(0)
    path.rough = wp.where(real_time(view), path.rough + 1, wp.max(path.rough, 1))
    path.fan = 0.0
    path.stray = 0.0
    while is_walking:
        steps += 1
        stream = combine(keys, steps)
        key, color = combine(stream, index), delivered(optics, path, 0.0)
        if shafts.sums.shape[0] > 0 and not (is_forced and steps == 1):
            found += wp.cw_mul(color, shaft_light(shafts, view, ray.origin, ray.direction, host, g))
        u = wp.vec4(uniform(key, 0), uniform(key, 1), uniform(key, 2), uniform(key, 3))
        if count + steps <= 2:
            even, other = stratified(stream, 0, index), stratified(stream, 1, index)
            u = wp.vec4(even[0], even[1], other[0], other[1])
        onward = sample_phase(g, ray.direction, wp.vec2(u[0], u[1]))
        free = wp.where(host == AIR, meet_crates(crates.obstacles, ray.origin, onward, FAR)[0], 0.0)
        if real_time(view) and host == AIR:
            free = most(free, LEAP * wp.length(ray.origin - view.now[0].lens.position))
        free = wp.where(steps < crates.longest, free, 0.0)
        is_early = count + steps <= EAGER
        takes_turns = real_time(view) and not is_early and free > 0.0  # so a whole warp is spared the asking
        if has_lights and not (takes_turns and (steps + view.now[0].sample) % 2 == 0):
            light = sample_lights(
                optics.lights, ray.origin, wp.vec3(), host == AIR, 0.0, wp.vec2(u[2], u[3]), uniform(key, 5)
            )
            if streaks[1] > 0:
                if uniform(key, 10) < 0.5:
                    streak = beams.shown[streaks[0] + int(uniform(key, 11) * float(streaks[1]))]
                    light = sample_streak(optics, fogs, view, streak, ray.origin, combine(key, 12))
                    light.value *= float(streaks[1])
                light.value *= 2.0
            density = phase(g, wp.dot(ray.direction, light.direction))
            chance = wp.where(is_early or free == 0.0, 1.0, wp.clamp(ASKING * 4.0 * wp.PI * density, RAREST, 1.0))
            if highest(light.value) > 0.0 and (takes_turns or uniform(key, 4) < chance):
                chance = wp.where(takes_turns, 0.5, chance)
                brought = wp.cw_mul(light.value, delivered(optics, travel(optics, path, host, light.distance), 0.0))
                brought *= density * power_heuristic(light.density, least(density, HALF_MAX)) / chance
                is_open = (
                    free > 0.0 and meet_crates(crates.shades, ray.origin, light.direction, light.distance)[0] >= FAR
                )
                course = course_of(ray.origin, light.direction, light.distance, host, real_time(view))
                if is_forced and steps == 1:
                    brought = wp.cw_mul(brought, marched_through(fogs, course, uniform(key, 6)))
                elif real_time(view) or is_open:
                    brought = wp.cw_mul(brought, tracked_through(fogs, course, combine(key, 6)))
                found += wp.where(is_open, brought, wp.vec3())
                if not is_open and highest(brought) > 0.0:
                    pending += brought
                    shadow = join(light.direction, light.distance)
                    free = wp.where(real_time(view) and not (is_forced and steps == 1), free, 0.0)
        path.density = most(phase(g, wp.dot(ray.direction, onward)), 1.0e-4)
        ray.direction = onward
        survival = least(highest(color) / WORTHWHILE, 1.0)
        is_walking = uniform(key, 7) < survival
        ray.reach = wp.where(is_walking, FAR, 0.0)
        path.weight /= most(survival, 1.0e-20)
        if is_walking and free > 0.0:
            course = course_of(ray.origin, onward, free, host, real_time(view))
            flight = fly(fogs, course, path.weight, uniform(key, 8), combine(key, 9))
            found += wp.cw_mul(flight.light, delivered(optics, path, 0.0))
            path.weight = wp.cw_mul(path.weight, flight.factor)
            is_walking = flight.has_scattered
            known = wp.where(is_walking, 0.0, free)
            ray.origin += wp.where(is_walking, flight.distance, 0.0) * onward
            g = flight.anisotropy
        else:
            is_walking = False
    path.angle = wp.copysign(ROUGH_ANGLE, path.width)
    add_light(paths, slot, found)
    store_path(paths, slot, path)
    paths.pending[slot] = pack_color(pending, 0)
    paths.hosts[slot] = wp.uint8(wp.where(real_time(view), DIMMED, host))
    paths.collisions[slot] = wp.where(ray.reach > 0.0, wp.vec2(known, 1.0), wp.vec2())
    paths.scatterings[slot] = count + steps
    ray.flags = ray_flags(path.media, SCATTERED | wp.where(real_time(view), BLURRED | cone_flags(COARSEST), 0))
    if ray.reach > 0.0 or shadow[3] > 0.0:
        enqueue(queue, slot, ray, shadow)


@with_lean_twin
@wp.kernel(cuda_max_registers=128)
def walk(
    queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, shafts: Shafts, beams: Beams, crates: Crates, view: View
) -> None:
    """The last of a round's shadings."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        if paths.collisions[slot][0] == STOPPED:
            _walk(queue, paths, optics, fogs, shafts, beams, crates, view, slot)
