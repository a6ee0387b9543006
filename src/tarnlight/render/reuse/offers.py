"""Turns the two rays that leave a receiver, and all that the second goes on to find, into sparks."""

import warp as wp

from tarnlight.compute.packing import (
    as_bits,
    bits_of,
    join,
    join_bits,
    pack_color,
    pack_direction,
    spare_of,
    unpack_color,
    unpack_direction,
    xyz,
)
from tarnlight.geometry.surface import CONE
from tarnlight.optics.directions import FAR
from tarnlight.optics.lights import BEAM, PEAKS, POINT
from tarnlight.render.bounce import SHARP, Scattered, Vertex
from tarnlight.render.paths import Paths, load_path
from tarnlight.render.reuse.sparks import (
    CHAIN,
    DISTANT,
    LAMP,
    SURFACE,
    Receiver,
    Spark,
    make_receiver,
    ray_to,
    transfer,
)
from tarnlight.render.scenery import Optics
from tarnlight.trace.queue import Queue, load_ray, load_surface

PIXEL_BYTES = 84
OFFERED = SHARP + 1  # a shadow ray's colour is marked with this plus the kind of its spark, or with
UNSHARED = OFFERED + CHAIN  # for a beam
FLYING, LANDED, SPLIT = range(3)  # the onward ray; when SPLIT, only the glow there belongs to its point


@wp.struct
class Offers:
    """By pixel. All light is in the units of the pixel's path."""

    shares_bounces: bool  # or else only direct light
    places: wp.array[wp.vec4]  # two each: of the shadow ray's spark, and of the onward ray's
    tints: wp.array[wp.vec4]  # the colour that was taken out of the onward ray; and what makes its light a spark's
    directions: wp.array[int]  # of the onward ray
    onward: wp.array[wp.vec4i]  # that ray's flags; and its path's media, specular events and width
    early: wp.array[wp.int64]  # the light that it had before those rays
    glows: wp.array[wp.int64]  # where the onward ray landed, with its state


@wp.func
def open_offers(offers: Offers, paths: Paths, slot: int, i: int, v: Vertex, out: Scattered, stamp: int) -> Receiver:
    """For a path that has just left its receiver. It goes on white, so that any surface can use its light."""
    found, light = paths.radiance[slot], out.light
    offers.early[i] = pack_color(xyz(found), 0)
    paths.radiance[slot] = join(wp.vec3(), found[3])
    if wp.max(out.arriving) > 0.0 and not v.is_sharp:
        if light.kind == BEAM:
            paths.pending[slot] = pack_color(unpack_color(paths.pending[slot]), UNSHARED)
        else:
            kind = wp.where(light.kind <= PEAKS, DISTANT, wp.where(light.kind == POINT, LAMP, SURFACE))
            point = wp.where(kind == DISTANT, light.direction, out.ray.origin + light.distance * light.direction)
            offers.places[2 * i] = join_bits(point, wp.where(kind == LAMP, light.number, pack_direction(light.normal)))
            paths.pending[slot] = pack_color(out.arriving, OFFERED + kind)
    tint = wp.vec4()
    if out.ray.reach > 0.0:
        weight = paths.weights[slot]
        tint = join(xyz(weight), 1.0 / out.density)
        paths.weights[slot] = join_bits(wp.vec3(1.0), bits_of(weight))
    offers.tints[i] = tint
    offers.directions[i] = pack_direction(out.ray.direction)
    offers.onward[i] = wp.vec4i(out.ray.flags, v.path.media, v.path.smooth, as_bits(v.path.width))
    offers.glows[i] = pack_color(wp.vec3(), FLYING)
    shadow = out.ray
    shadow.flags &= ~CONE
    return make_receiver(v, shadow, stamp)


@wp.func
def note_landing(offers: Offers, paths: Paths, slot: int, i: int, v: Vertex) -> None:
    """For a path that has come straight from its receiver to a rough surface, and has only that surface's glow."""
    c = v.contact
    offers.places[2 * i + 1] = join_bits(c.point + c.error * c.normal, pack_direction(c.normal))
    is_whole = offers.shares_bounces and v.scatterer.edge == 0.0
    offers.glows[i] = pack_color(xyz(paths.radiance[slot]), wp.where(is_whole, LANDED, SPLIT))


@wp.func
def _at_source(optics: Optics, r: Receiver, arrived: Spark) -> Spark:
    spark = arrived
    share = transfer(optics, r, spark, ray_to(r, spark))
    for channel in range(3):
        spark.power[channel] = wp.where(share[channel] > 1.0e-20, spark.power[channel] / share[channel], 0.0)
    return spark


@wp.func
def landing_of(offers: Offers, queue: Queue, paths: Paths, slot: int, i: int) -> Spark:
    """Where the onward ray of a path that has ended landed, with the radiance that others can connect to there."""
    spark, state = (
        Spark(SURFACE, offers.places[2 * i + 1], xyz(paths.radiance[slot]), 0.0, 1),
        spare_of(offers.glows[i]),
    )
    if state == SPLIT:
        spark.power = unpack_color(offers.glows[i])
    elif state == FLYING:
        path, ray = load_path(paths, slot), load_ray(queue, slot)
        if path.rough != 1 or path.density == 0.0:
            spark.power = wp.vec3()
        elif ray.reach >= FAR:
            spark.kind = DISTANT
            spark.place = join(ray.direction, 0.0)
        else:  # it was allowed no bounce
            surface = load_surface(queue, slot, ray)
            normal = -surface.normal * wp.sign(wp.dot(surface.normal, ray.direction))
            point = ray.origin + ray.reach * ray.direction + surface.error * normal
            spark.place = join_bits(point, pack_direction(normal))
    return spark


@wp.func
def close_offers(
    offers: Offers, queue: Queue, paths: Paths, optics: Optics, slot: int, i: int, r: Receiver
) -> tuple[Spark, Spark, Spark]:
    """Once the path has ended. It leaves the path the light that is not shared."""
    found, tint, lit = paths.radiance[slot], offers.tints[i], paths.sunlight[slot]
    own, mark = unpack_color(offers.early[i]), spare_of(lit)
    first = Spark(DISTANT, wp.vec4(0.0, 1.0, 0.0, 0.0), wp.vec3(), 0.0, 1)
    if mark >= OFFERED:
        if mark == UNSHARED:
            own += unpack_color(lit)
        else:
            first = Spark(mark - OFFERED, offers.places[2 * i], unpack_color(lit), 0.0, 1)
        paths.sunlight[slot] = wp.int64(0)
    second = landing_of(offers, queue, paths, slot, i)
    rest, seed = xyz(found) - second.power, int(0)
    if paths.seeds.shape[0] > 0:
        seed = int(paths.seeds[slot])
    third = Spark(CHAIN, join_bits(unpack_direction(offers.directions[i]), seed), wp.vec3(), tint[3], 1)
    if offers.shares_bounces:
        third.power = rest * tint[3]
    else:
        own += wp.cw_mul(rest, xyz(tint))
    second.power *= tint[3]
    second.weight = tint[3]
    paths.radiance[slot] = join(own, found[3])
    return _at_source(optics, r, first), _at_source(optics, r, second), third
