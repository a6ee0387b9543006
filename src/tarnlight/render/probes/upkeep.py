"""Chooses the probes that a pass traces, starts their rays, and blends in what those found."""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, pack_color, pack_halves, unpack_color, unpack_halves, xyz
from tarnlight.compute.random import combine, stratified
from tarnlight.geometry.surface import BLURRED, SCATTERED, SEES_ALL, Ray, cone_flags
from tarnlight.optics.directions import FAR, sample_cap
from tarnlight.optics.materials import WATER, row_of
from tarnlight.render.bounce import COARSEST, ROUGH_ANGLE
from tarnlight.render.paths import Path, Paths, owner_of, store_path
from tarnlight.render.probes.grid import (
    COUNT,
    FARTHEST,
    LEVELS,
    MAP,
    OCTAVE_ZERO,
    OCTAVES,
    SIDE,
    Probes,
    direction_of,
    in_spacings,
    place_of,
)
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, stamp_of
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface, my_share

kernel_module(__name__)

RAYS = 32  # from a probe in one pass
AWAKE = 8  # passes for which a probe is traced after it was looked for
LONGEST, LONGEST_LIGHT = 24.0, 6.0  # passes of history; light needs as many for each bounce that it gathers
FILLING = 24.0  # passes of calm for each of those, so that light comes and goes quickly after a change
BURIED = 0.25  # the share of a probe's rays that meet the back of a surface
MOST_MOVES = 4.0
ROOM, LEASH = 0.1, 0.45  # spacings: that a probe keeps from surfaces, and that it may move from its node


@wp.struct
class Roll:
    """The probes that are traced in this pass, and their rays."""

    awake: wp.array[int]  # by probe, and one more
    ranks: wp.array[int]  # their running sum
    called: wp.array[int]  # the probes, or -1
    rays: wp.array[wp.vec4]  # the direction, and the distance in spacings: negative to a back, and zero until known
    found: wp.array[wp.vec4]  # the radiance


@wp.kernel
def find_finest(probes: Probes, view: View) -> None:
    for octave in range(OCTAVES):
        if probes.octaves[octave] == stamp_of(view.now[0].sample - 1):
            probes.finest[0] = octave - OCTAVE_ZERO
            return


@wp.kernel
def wake_probes(first: int, probes: Probes, roll: Roll, view: View) -> None:
    i = first + wp.tid()
    roll.awake[i] = wp.where(probes.wanted[i] > wp.max(stamp_of(view.now[0].sample) - AWAKE, 0), 1, 0)
    if (view.now[0].history == 0 or view.now[0].edited_reach[0] > 0.0) and probes.states[i][3] != 0.0:
        probes.states[i] = wp.vec4()
    if i < roll.called.shape[0]:
        roll.called[i] = -1


@wp.kernel
def call_probes(first: int, probes: Probes, roll: Roll, view: View) -> None:
    """They take turns if they are too many. One whose place has passed to another node starts afresh."""
    i, most = first + wp.tid(), roll.called.shape[0]
    if roll.awake[i] == 0:
        return
    turns = (roll.ranks[COUNT] + most - 1) // most
    if (roll.ranks[i] + stamp_of(view.now[0].sample)) % turns != 0:
        return
    roll.called[roll.ranks[i] // turns] = i
    finest = probes.finest[0]
    level = finest + (i // (SIDE * SIDE * SIDE) - finest + LEVELS * OCTAVES) % LEVELS
    lowest = floor_to_int(in_spacings(view.now[0].lens.position, level)) - wp.vec3i(SIDE // 2 - 1)
    own = wp.vec3i(i, i // SIDE, i // (SIDE * SIDE)) - lowest
    node = lowest + wp.vec3i(own[0] & (SIDE - 1), own[1] & (SIDE - 1), own[2] & (SIDE - 1))
    name = wp.vec4i(node[0], node[1], node[2], level)
    if wp.max(wp.abs(probes.names[i] - name)) != 0:
        probes.names[i] = name
        probes.states[i] = wp.vec4()


@wp.func
def _probe_of(roll: Roll, ray: int) -> int:
    if ray >= roll.rays.shape[0]:
        return -1
    return roll.called[ray // RAYS]


@wp.kernel
def start_probes(queue: Queue, paths: Paths, probes: Probes, roll: Roll, view: View) -> None:
    """Each ray goes as if it had left a rough surface that has its shadow rays to itself."""
    slot = wp.tid()
    i = owner_of(paths, slot)[0]
    probe = _probe_of(roll, i)
    if probe < 0:
        return
    key = combine(combine(view.now[0].key, -probe), view.now[0].sample)
    direction, path = sample_cap(2.0, stratified(key, 0, i % RAYS)), Path()
    path.weight = wp.vec3(1.0)
    path.density = 1.0e-4
    path.rough = 1
    path.angle = ROUGH_ANGLE
    store_path(paths, slot, path)
    paths.radiance[slot] = wp.vec4()
    roll.rays[i] = join(direction, 0.0)
    origin = place_of(probes.names[probe], xyz(probes.states[probe]))
    enqueue(queue, slot, Ray(origin, direction, FAR, SEES_ALL | SCATTERED | BLURRED | cone_flags(COARSEST)), wp.vec4())


@wp.kernel
def note_distances(queue: Queue, paths: Paths, optics: Optics, probes: Probes, roll: Roll) -> None:
    start, end, step = my_share(queue, wp.tid())
    for n in range(start, end, step):
        slot = queue.slots[n]
        i = owner_of(paths, slot)[0]
        if roll.rays[i][3] == 0.0:
            ray = load_ray(queue, slot)
            distance = wp.clamp(ray.reach * wp.pow(2.0, -float(probes.names[_probe_of(roll, i)][3])), 1.0e-6, FARTHEST)
            if distance < FARTHEST:
                surface = load_surface(queue, slot, ray)
                material = optics.materials.by_object[row_of(optics.materials, surface.object, surface.part)]
                is_back = wp.dot(surface.normal, ray.direction) > 0.0 and material.medium != WATER
                distance *= wp.where(is_back or distance < 1.0e-4, -1.0, 1.0)
            roll.rays[i] = join(ray.direction, distance)


@wp.kernel
def keep_light(paths: Paths, roll: Roll) -> None:
    slot = wp.tid()
    i = owner_of(paths, slot)[0]
    if _probe_of(roll, i) >= 0:
        roll.found[i] = paths.radiance[slot]


@wp.func
def _share_of_pass(probes: Probes, probe: int, longest: float) -> float:
    return 1.0 / wp.clamp(probes.states[probe][3] + 1.0, 1.0, longest)


@wp.kernel
def blend_distances(first: int, probes: Probes, roll: Roll, view: View) -> None:
    i = first + wp.tid()
    number, texel = i // (MAP * MAP), i % (MAP * MAP)
    probe = roll.called[number]
    if probe < 0:
        return
    direction, sums = direction_of(texel), wp.vec3()
    for n in range(RAYS):
        ray = roll.rays[number * RAYS + n]
        weight = wp.max(wp.dot(xyz(ray), direction), 0.0)
        for _ in range(4):
            weight *= weight
        sums += weight * wp.vec3(wp.abs(ray[3]), ray[3] * ray[3], 1.0)
    at = probe * MAP * MAP + texel
    known = unpack_halves(probes.distances[at])
    share = _share_of_pass(probes, probe, wp.clamp(float(view.now[0].calm), LONGEST_LIGHT, LONGEST))
    mean = wp.lerp(known[0], sums[0] / (sums[2] + 1.0e-20), share)
    square = wp.lerp(wp.dot(known, known), sums[1] / (sums[2] + 1.0e-20), share)
    probes.distances[at] = pack_halves(mean, wp.sqrt(wp.max(square - mean * mean, 0.0)))


@wp.kernel
def blend_light(first: int, probes: Probes, roll: Roll, view: View) -> None:
    i = first + wp.tid()
    number, side = i // 6, i % 6
    probe = roll.called[number]
    if probe < 0:
        return
    total = wp.vec4()
    for n in range(number * RAYS, (number + 1) * RAYS):
        cosine = wp.max(roll.rays[n][side >> 1] * float(1 - 2 * (side & 1)), 0.0)
        total += cosine * join(xyz(roll.found[n]), 1.0)
    known = unpack_color(probes.light[6 * probe + side])
    fresh = xyz(total) / wp.max(total[3], 1.0e-6)
    share = _share_of_pass(probes, probe, wp.min(1.5 + float(view.now[0].calm) / FILLING, LONGEST_LIGHT))
    probes.light[6 * probe + side] = pack_color((1.0 - share) * known + share * fresh, 0)


@wp.kernel
def relocate(first: int, probes: Probes, roll: Roll) -> None:
    """A buried probe leaves by the nearest surface, and a new one that lies close to a surface backs away from it."""
    number = first + wp.tid()
    probe = roll.called[number]
    if probe < 0:
        return
    nearest, backs = wp.vec4(0.0, 0.0, 0.0, FARTHEST), float(0.0)
    for n in range(number * RAYS, (number + 1) * RAYS):
        ray = roll.rays[n]
        backs += wp.where(ray[3] < 0.0, 1.0 / float(RAYS), 0.0)
        nearest = wp.where(wp.abs(ray[3]) < wp.abs(nearest[3]), ray, nearest)
    state, gap = probes.states[probe], wp.abs(nearest[3])
    step = wp.where(
        backs > BURIED and nearest[3] < 0.0, gap + ROOM, wp.where(state[3] <= 0.0, wp.min(gap - ROOM, 0.0), 0.0)
    )
    offset = xyz(state) + step * xyz(nearest)
    is_moved = wp.abs(step) > 0.3 * ROOM and wp.max(wp.abs(offset)) <= LEASH and state[3] > -MOST_MOVES
    if is_moved:
        probes.states[probe] = join(offset, wp.min(state[3], 0.0) - 1.0)
    else:
        probes.states[probe] = join(xyz(state), wp.min(wp.max(state[3], 0.0) + 1.0, LONGEST))
