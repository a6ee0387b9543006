"""Beams as they show from the side. A few rays trace each through glass and water, and leave a streak along every run.

A camera ray that crosses a streak takes the light that the fogs, haze, murk and the beam's own dust scatter its way.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, highest, least, most
from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.surface import SEES_ALL, Ray
from tarnlight.optics.directions import FAR, frame_about, sample_disc
from tarnlight.optics.fogs.fields import Fogs, matter_at
from tarnlight.optics.fogs.phase import phase
from tarnlight.optics.lens import footprint
from tarnlight.optics.lights import Arrival
from tarnlight.optics.materials import AIR, WATER
from tarnlight.optics.spectrum import BANDS
from tarnlight.render.camera_paths import BRANCHES, add_light
from tarnlight.render.media.courses import course_of, index_factor, through
from tarnlight.render.paths import Path, Paths, load_path, owner_of, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import Event, delivered, follow_specular, make_contact, material_of, medium_of, travel
from tarnlight.render.view import View, real_time
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface, my_share

kernel_module(__name__)

RAYS, RUNS = 8, 8  # of a beam; and of each of their branches
LONGEST = 1.0e4  # metres
WIDENED = 100.0  # metres along which a streak is kept from being thinner than a pixel
BOUNCED = 0.25  # of its distance: the radius of a streak to a real-time bounce
FAINT = 0.02  # of its ray's light: in real time a fainter streak is left out
THIN = 0.2  # of the beam's radius, for each unit of grain: that of a converging streak


@wp.struct
class Streak:
    origin: wp.vec3
    length: float  # or zero for none
    direction: wp.vec3
    radius: float
    host: int
    dust: float
    path: Path  # at its start; the weight is its power


@wp.struct
class Beams:
    dusts: wp.array[float]  # by beam, in the order of the lights
    found: wp.array[Streak]  # by ray, branch and run
    shown: wp.array[Streak]  # two lists, which take turns: each has those in air at its start, and in water at its end
    lines: wp.array[wp.vec4]  # two for each of those: its origin and the most that its radius can be; and its axis
    counts: wp.array[int]  # by turn and host


@wp.func
def _power_of(optics: Optics, view: View, beam: int) -> wp.vec3:
    """Of one of its rays. In real time all follow the axis, and a laser needs but one."""
    light = optics.lights.all[optics.lights.distant[1] + beam]
    return light.color * (
        wp.PI * light.radius * light.radius / wp.where(real_time(view) and light.band >= 0, 1.0, float(RAYS))
    )


@wp.kernel
def start_beams(queue: Queue, paths: Paths, optics: Optics, beams: Beams, view: View) -> None:
    slot = wp.tid()
    beam, number = slot // RAYS, slot % RAYS
    if beam >= beams.dusts.shape[0]:
        return
    for n in range(BRANCHES * RUNS):
        beams.found[slot * BRANCHES * RUNS + n].length = 0.0
    light, key = optics.lights.all[optics.lights.distant[1] + beam], combine(view.now[0].key, view.now[0].sample)
    path, turn = Path(), wp.where(real_time(view), 0.5, uniform(key, 0))
    path.weight = _power_of(optics, view, beam)
    path.laser = wp.where(light.band >= 0, 1, 0)
    path.band = wp.where(light.band >= 0, light.band, int((float(number) + turn) * float(BANDS // RAYS)))
    u = wp.vec2(
        (float((3 * number) % RAYS) + uniform(key, 1)) / float(RAYS), wp.frac(uniform(key, 2) + 0.618 * float(number))
    )
    p = sample_disc(u) * wp.where(real_time(view), 0.0, light.radius)
    origin = light.position + wp.vec3(p[0], p[1], 0.0) * frame_about(light.direction)
    if number == 0 or path.laser == 0 or not real_time(view):
        store_path(paths, slot, path)
        enqueue(queue, slot, Ray(origin, light.direction, FAR, SEES_ALL), wp.vec4())


@with_lean_twin
@wp.kernel
def advance_beams(queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, beams: Beams, view: View) -> None:
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, path, owner = load_ray(queue, slot), load_path(paths, slot), owner_of(paths, slot)
        beam, streak = owner[0] // RAYS, Streak()
        streak.origin = ray.origin
        streak.direction = ray.direction
        streak.radius = optics.lights.all[optics.lights.distant[1] + beam].radius
        streak.host = medium_of(path.media, ray.flags)
        streak.dust = beams.dusts[beam]
        streak.path = path
        least_power = wp.where(real_time(view), FAINT * highest(_power_of(optics, view, beam)), 0.0)
        if highest(path.weight) > least_power:
            streak.length = wp.where(streak.host <= WATER, least(ray.reach, LONGEST), 0.0)
            beams.found[(owner[0] * BRANCHES + owner[1]) * RUNS + path.smooth] = streak
            if ray.reach < FAR and path.smooth + 1 < RUNS:
                key = combine(
                    combine(combine(view.now[0].key, slot), path.smooth), view.converging * view.now[0].sample
                )
                surface = load_surface(queue, slot, ray)
                material = material_of(queue, optics.materials, slot, surface)
                contact, u = make_contact(ray, surface, material, path.media), uniform(key, 4)
                course = course_of(ray.origin, ray.direction, ray.reach, contact.medium, False)
                path = travel(optics, path, contact.medium, ray.reach)
                path.weight = wp.cw_mul(path.weight, through(fogs, view, course, key))
                if u < material.clear + material.mirror:
                    event = Event(material, u >= material.clear, True, key)
                    follow_specular(queue, paths, optics, view, slot, path, contact, event)


@wp.kernel
def list_streaks(beams: Beams, view: View) -> None:
    """One thread. The rays of a white beam are one streak until they part."""
    turn, counts, room = view.now[0].sample & 1, wp.vec2i(), beams.found.shape[0]
    for n in range(room):
        if beams.found[n].length > 0.0:
            streak = beams.found[n]
            if real_time(view) and n % (BRANCHES * RUNS) == 0 and streak.path.laser == 0:
                streak.path.weight = streak.path.weight * wp.where(
                    (n // (BRANCHES * RUNS)) % RAYS == 0, float(RAYS), 0.0
                )
            if highest(streak.path.weight) > 0.0:
                at = turn * room + wp.where(streak.host == AIR, counts[AIR], room - 1 - counts[WATER])
                beams.shown[at] = streak
                far = streak.origin + least(streak.length, WIDENED) * streak.direction
                pixel = most(footprint(view.now[0].lens, far), footprint(view.now[0].lens, streak.origin))
                widest = most(streak.radius * most(THIN * view.now[0].grain, 1.0), pixel)
                beams.lines[2 * at] = join(streak.origin, widest)
                beams.lines[2 * at + 1] = join(streak.direction, 0.0)
                counts[streak.host] += 1
    for host in range(2):
        beams.counts[2 * turn + host] = counts[host]


@wp.func
def _crossing(ray: Ray, origin: wp.vec3, axis: wp.vec3, length: float, radius: float) -> wp.vec2:
    """The part of the ray that lies in a cylinder; there is none unless the first is less than the second."""
    offset = ray.origin - origin
    along, slope = wp.dot(offset, axis), wp.dot(ray.direction, axis)
    aside, drift = offset - along * axis, ray.direction - slope * axis
    rate = most(wp.length_sq(drift), 1.0e-12)
    nearest = -wp.dot(aside, drift) / rate
    half = wp.sqrt(most(radius * radius - wp.length_sq(aside + nearest * drift), 0.0) / rate)
    slope = wp.copysign(most(wp.abs(slope), 1.0e-9), slope)
    a, b = -along / slope, (length - along) / slope
    return wp.vec2(most(most(nearest - half, least(a, b)), 0.0), least(least(nearest + half, most(a, b)), ray.reach))


@wp.func
def _streak_light(
    optics: Optics, fogs: Fogs, view: View, streak: Streak, ray: Ray, t: float, is_seen: bool, key: wp.uint32
) -> wp.vec3:
    """That is scattered back along the ray at `t`, for each metre of that and each square metre of the streak.

    Dust, haze and murk light nothing, so they count only where it `is_seen` by the camera.
    """
    point, host = ray.origin + t * ray.direction, streak.host
    run, matter = (
        most(wp.dot(point - streak.origin, streak.direction), 0.0),
        matter_at(fogs, point, host, False, uniform(key, 0)),
    )
    even = streak.dust + wp.where(host == AIR, view.now[0].haze, view.now[0].murk)
    even, dust = wp.where(is_seen, even, 0.0), wp.where(is_seen, streak.dust, 0.0)
    scattering = matter.scattering * phase(matter.anisotropy, -wp.dot(streak.direction, ray.direction))
    path = travel(optics, streak.path, host, run)
    light = wp.cw_mul(
        delivered(optics, path, 3.0 * path.stray / streak.radius), scattering + wp.vec3(even / (4.0 * wp.PI))
    )
    for leg in range(wp.where(fogs.all.shape[0] > 0, 2, 0)):
        course = course_of(streak.origin, streak.direction, run, host, False)
        if leg == 1:
            course = course_of(ray.origin, ray.direction, t, host, False)
        light = wp.cw_mul(light, through(fogs, view, course, combine(key, 1 + leg)))
    return light * wp.exp((dust - even) * t)


@wp.func
def streaks_in(beams: Beams, view: View, host: int) -> wp.vec2i:
    """The first, and their count. In real time they are the previous pass's."""
    turn, room = (view.now[0].sample - 1 + view.converging) & 1, beams.found.shape[0]
    count = wp.where(host > WATER, 0, beams.counts[2 * turn + (host & 1)])
    return wp.vec2i(turn * room + wp.where(host == AIR, 0, room - count), count)


@wp.func
def sample_streak(optics: Optics, fogs: Fogs, view: View, streak: Streak, point: wp.vec3, key: wp.uint32) -> Arrival:
    """As a light for a point of the fog, evenly in angle along it (Kulla and Fajardo 2012)."""
    along, light = wp.dot(point - streak.origin, streak.direction), Arrival()
    aside = most(wp.length(point - streak.origin - along * streak.direction), 2.0 * streak.radius)
    low, high = wp.atan2(-along, aside), wp.atan2(streak.length - along, aside)
    run = wp.clamp(along + aside * wp.tan(wp.lerp(low, high, uniform(key, -1))), 0.0, streak.length)
    spot = streak.origin + run * streak.direction
    light.direction = wp.normalize(spot - point)
    light.distance = wp.length(spot - point)
    light.value = _streak_light(optics, fogs, view, streak, Ray(spot, light.direction, 0.0, 0), 0.0, False, key)
    light.value *= (high - low) / aside
    light.density = FAR
    return light


@wp.func
def _cross(
    paths: Paths, optics: Optics, fogs: Fogs, streak: Streak, radii: wp.vec2, view: View, slot: int, ray: Ray, n: int
) -> None:
    radius = streak.radius * THIN * view.now[0].grain
    if real_time(view):
        along = wp.clamp(wp.dot(ray.origin - streak.origin, streak.direction), 0.0, streak.length)
        radius = most(streak.radius, 0.7 * footprint(view.now[0].lens, streak.origin + along * streak.direction))
    radius = wp.clamp(radius, radii[0], radii[1])
    part = _crossing(ray, streak.origin, streak.direction, streak.length, radius)
    if part[0] < part[1]:
        path, owner = load_path(paths, slot), owner_of(paths, slot)
        key = combine(combine(combine(view.now[0].key, owner[0]), view.now[0].sample), 256 * n + path.rough)
        t = wp.lerp(part[0], part[1], wp.where(real_time(view), 0.5, uniform(key, -1)))
        worth = delivered(optics, travel(optics, path, streak.host, t), 0.0) * index_factor(optics, path, streak.host)
        light = wp.cw_mul(worth, _streak_light(optics, fogs, view, streak, ray, t, path.rough == 0, key))
        add_light(paths, slot, light * ((part[1] - part[0]) / (wp.PI * radius * radius)))


@wp.kernel(cuda_max_registers=64)
def cross_beams(queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, beams: Beams, view: View) -> None:
    """Before the fogs have had their say. A bounce sees streaks only in fog. In real time a surface's takes them as
    wide, which leaves less noise. A walk has asked them itself."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, state = load_ray(queue, slot), paths.states[slot]
        host, is_bounce = medium_of(state[0], ray.flags), real_time(view) and (state[1] & 255) > 0
        is_blind = ray.reach == 0.0 or ((state[1] & 255) > 0 and paths.hosts.shape[0] == 0)
        is_blind = is_blind or (is_bounce and paths.collisions[slot][1] != 0.0)
        listed = streaks_in(beams, view, host)
        for n in range(listed[0], listed[0] + wp.where(is_blind, 0, listed[1])):
            line, axis = fetch4(beams.lines, 2 * n), xyz(fetch4(beams.lines, 2 * n + 1))
            across, offset, wide = wp.cross(ray.direction, axis), ray.origin - xyz(line), float(0.0)
            if is_bounce:
                wide = BOUNCED * wp.length(wp.cross(offset, axis))
            gap, widest = wp.dot(offset, across), most(line[3], wide)
            if gap * gap <= widest * widest * wp.length_sq(across):
                _cross(paths, optics, fogs, beams.shown[n], wp.vec2(wide, widest), view, slot, ray, n)
