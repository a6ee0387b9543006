"""Merges a pixel's new sparks with its last, then with that of a partner nearby.

Partners are mutual. Each traces a ray to the other's spark, so both know the visibility that the balance heuristic
needs, for one ray a pixel. History is taken on trust, but for connections that something has
moved across: see `stirs`.
"""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, pack_color, spare_of, unpack_color, unpack_direction, xyz
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.crates import Crate, meet_crates
from tarnlight.geometry.surface import Ray
from tarnlight.optics.directions import FAR
from tarnlight.render.denoise.layers import Layers, to_halves
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.reuse.offers import Offers, close_offers
from tarnlight.render.reuse.sparks import (
    CHAIN,
    Receiver,
    Reservoirs,
    Spark,
    balance,
    illumination,
    load_spark,
    ray_to,
    scatterer_of,
    store_spark,
    worth_of,
)
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, flat, flat_within, inside, pixel_at, stamp_of, unflat
from tarnlight.trace.queue import Queue, enqueue, my_share

kernel_module(__name__)

LONGEST = 8  # passes of history
SIDE = 8  # pixels, of the squares within which partners are found
REACH = 8.0  # pixels between two points whose view of a spark may be taken to be the same


@wp.struct
class Reuse:
    """By pixel. A twofold array holds this pass and the previous in turns."""

    offers: Offers
    receivers: wp.array[Receiver]  # twofold
    reservoirs: Reservoirs  # twofold
    # Twofold: the colour of all the sparks that a reservoir has seen, less that of the one that it kept. The mean of
    # this is nil, so any share of it can be added to any pixel, where it cancels the noise of the choice.
    hues: wp.array[wp.int64]
    lights: wp.array[wp.int64]  # two each: the illumination from its own spark, and from its partner's
    stirs: wp.array[Crate]  # marked with their patience


@wp.func
def turn_at(reuse: Reuse, i: int, sample: int) -> int:
    return (sample & 1) * (reuse.hues.shape[0] >> 1) + i


@wp.func
def is_receiving(reuse: Reuse, i: int, sample: int) -> bool:
    return bits_of(reuse.receivers[turn_at(reuse, i, sample)].origin) == stamp_of(sample)


@wp.func
def _are_alike(a: Receiver, b: Receiver, width: float) -> bool:
    """The same either way round."""
    n, m = unpack_direction(a.directions[0]), unpack_direction(b.directions[0])
    apart = xyz(a.origin) - xyz(b.origin)
    is_level = wp.max(wp.abs(wp.dot(apart, n)), wp.abs(wp.dot(apart, m))) <= 0.3 * wp.length(apart) + width
    return a.rest[2] == b.rest[2] and wp.dot(n, m) > 0.7 and is_level


@wp.func
def _past_pixel(reuse: Reuse, layers: Layers, view: View, pixel: wp.vec2i, r: Receiver, key: wp.uint32) -> int:
    """Where the receiver was in the previous pass, or -1."""
    motion, sample = wp.vec4(layers.motions[flat(view.size, pixel)]), view.now[0].sample - 1
    x, y = float(pixel[0]) - motion[0] + uniform(key, 0), float(pixel[1]) - motion[1] + uniform(key, 1)
    at = wp.vec2i(int(wp.floor(x)), int(wp.floor(y)))
    if view.now[0].history == 0 or not inside(view.size, at):
        return -1
    j = flat(view.size, at)
    if not is_receiving(reuse, j, sample):
        return -1
    then = reuse.receivers[turn_at(reuse, j, sample)]
    slant = wp.max(wp.dot(unpack_direction(r.directions[0]), unpack_direction(r.directions[2])), 0.2)
    is_near = wp.length(xyz(then.origin) - xyz(r.origin)) * slant < REACH * motion[2]
    return wp.where(is_near and _are_alike(r, then, 0.25 * motion[2]), j, -1)


@wp.kernel(cuda_max_registers=128)
def recall_sparks(queue: Queue, paths: Paths, optics: Optics, reuse: Reuse, layers: Layers, view: View) -> None:
    slot, sample = wp.tid(), view.now[0].sample
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    if not inside(view.size, pixel):
        return
    i = flat(view.size, pixel)
    if not is_receiving(reuse, i, sample):
        return
    r, key = reuse.receivers[turn_at(reuse, i, sample)], combine(combine(~view.now[0].key, i), sample)
    first, second, third = close_offers(reuse.offers, queue, paths, optics, slot, i, r)
    j = _past_pixel(reuse, layers, view, pixel, r, key)
    before = turn_at(reuse, wp.max(j, 0), sample - 1)
    then, old, light = reuse.receivers[before], Spark(0, wp.vec4(), wp.vec3(), 0.0, 0), wp.vec3()
    if j >= 0:
        old = load_spark(reuse.reservoirs, before)
        kept = wp.min(float(old.count), meet_crates(reuse.stirs, xyz(r.origin), wp.vec3(1.0), 0.0)[1])
        light = unpack_color(reuse.hues[before]) * wp.where(view.now[0].edited_reach[0] > 0.0, 0.0, kept / (kept + 1.0))
    s, s_then = scatterer_of(optics, r), scatterer_of(optics, then)
    chosen, own, total = Spark(0, wp.vec4(), wp.vec3(), 0.0, 0), wp.vec3(1.0), float(0.0)
    for n in range(rolled(4)):
        spark = wp.where(n == 0, first, wp.where(n == 1, second, wp.where(n == 2, third, old)))
        brought, there = illumination(optics, r, s, spark), float(0.0)
        here = worth_of(brought)
        if here > 0.0 and j >= 0:
            ray = ray_to(r, spark)
            patience = meet_crates(reuse.stirs, ray.origin, ray.direction, ray.reach)[1]
            patience = wp.where(spark.weight > 0.0 or patience >= FAR, patience, 0.0)
            there = wp.min(float(old.count), patience) * worth_of(illumination(optics, then, s_then, spark))
        share = wp.where(n < 3, balance(here, there), balance(there, here))
        total += share * here
        light += share * brought
        if share * here > 0.0 and uniform(key, 2 + n) * total <= share * here:
            chosen = spark
            own = brought
    boost = total / worth_of(own)
    chosen.power *= boost
    chosen.weight *= boost
    chosen.count = wp.min(old.count + 1, LONGEST)
    store_spark(reuse.reservoirs, turn_at(reuse, i, sample), chosen)
    reuse.hues[turn_at(reuse, i, sample)] = pack_color(light - boost * own, 0)
    reuse.lights[2 * i] = pack_color(boost * own, 0)


@wp.func
def partner_of(view: View, pixel: wp.vec2i) -> wp.vec2i:
    """The picture is cut into squares at a random offset, and each is mirrored onto itself in a random way."""
    key, last = combine(view.now[0].key, -view.now[0].sample), SIDE - 1
    shift = wp.vec2i(int(key) & last, (int(key) >> 8) & last)
    p = pixel + shift
    bits = int(combine(combine(key, p[0] & ~last), p[1] & ~last))
    flips = wp.vec2i(bits & last, (bits >> 8) & last)
    flips[0] += wp.where(flips[0] + flips[1] == 0, last, 0)
    return wp.vec2i(p[0] ^ flips[0], p[1] ^ flips[1]) - shift


@wp.kernel(cuda_max_registers=96)
def invite_sparks(queue: Queue, paths: Paths, optics: Optics, reuse: Reuse, view: View) -> None:
    """A guest's light is marked with 1, or is zero for a pixel that has no partner."""
    slot, sample = wp.tid(), view.now[0].sample
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    if not inside(view.size, pixel):
        return
    i, partner = flat(view.size, pixel), partner_of(view, pixel)
    j = flat_within(view.size, partner)
    reuse.lights[2 * i + 1] = wp.int64(0)
    if not (inside(view.size, partner) and is_receiving(reuse, i, sample) and is_receiving(reuse, j, sample)):
        return
    r = reuse.receivers[turn_at(reuse, i, sample)]
    if _are_alike(r, reuse.receivers[turn_at(reuse, j, sample)], 0.0):
        guest = load_spark(reuse.reservoirs, turn_at(reuse, j, sample))
        light = wp.where(guest.kind == CHAIN, wp.vec3(), illumination(optics, r, scatterer_of(optics, r), guest))
        reuse.lights[2 * i + 1] = pack_color(light, 1)
        if worth_of(light) > 0.0:
            ray = ray_to(r, guest)
            enqueue(queue, slot, Ray(ray.origin, ray.direction, 0.0, ray.flags), join(ray.direction, ray.reach))


@wp.kernel
def shut_out(queue: Queue, paths: Paths, reuse: Reuse, view: View) -> None:
    """The guests whose rays were blocked."""
    start, end, step = my_share(queue, wp.tid())
    for n in range(start, end, step):
        slot = queue.slots[n]
        if queue.shadows[slot][3] == 0.0:
            i = flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0]))
            reuse.lights[2 * i + 1] = pack_color(wp.vec3(), 1)


@wp.kernel
def share_light(first: int, reuse: Reuse, layers: Layers, view: View) -> None:
    """Both sparks light the pixel. Its history keeps only its own, since sparks that spread would show as blotches."""
    i, sample = first + wp.tid(), view.now[0].sample
    if not is_receiving(reuse, i, sample):
        return
    light, hue = unpack_color(reuse.lights[2 * i]), unpack_color(reuse.hues[turn_at(reuse, i, sample)])
    if spare_of(reuse.lights[2 * i + 1]) != 0:
        j, guest = flat(view.size, partner_of(view, unflat(view.size, i))), unpack_color(reuse.lights[2 * i + 1])
        here = float(load_spark(reuse.reservoirs, turn_at(reuse, i, sample)).count)
        there = float(load_spark(reuse.reservoirs, turn_at(reuse, j, sample)).count)
        light *= balance(here * worth_of(light), there * worth_of(unpack_color(reuse.lights[2 * j + 1])))
        light += guest * balance(there * worth_of(unpack_color(reuse.lights[2 * j])), here * worth_of(guest))
        hue = wp.lerp(hue, unpack_color(reuse.hues[turn_at(reuse, j, sample)]), there / (here + there))
    layers.raw[i] = to_halves(xyz(wp.vec4(layers.raw[i])) + (light + hue) / view.now[0].level, 0.0)
