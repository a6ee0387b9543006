"""Sparks, the receivers that they light, and the reservoirs that hold one spark for many."""

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.compute.packing import (
    bits_of,
    join_bits,
    pack_color,
    pack_direction,
    pack_halves,
    pack_shares,
    spare_of,
    unpack_color,
    unpack_direction,
    unpack_halves,
    unpack_shares,
    xyz,
)
from tarnlight.geometry.surface import Ray
from tarnlight.optics import opaque
from tarnlight.optics.directions import FAR
from tarnlight.optics.lights import cone_share
from tarnlight.optics.materials import AIR
from tarnlight.optics.opaque import Paint, Scatterer
from tarnlight.render.bounce import Vertex
from tarnlight.render.denoise.layers import DARKEST
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import filtered

# What comes by way of glass, water or a mirror, or off a glossy surface, has no point for another receiver to connect
# to. It is kept as a CHAIN: its direction, which serves the same receiver again, and the seed
# from which another can replay it.
SURFACE, LAMP, DISTANT, CHAIN = range(4)
RESERVOIR_BYTES, RECEIVER_BYTES = 28, 64


@record
class Spark:
    kind: int
    place: wp.vec4  # a point with its normal, a point with the number of its light, or a direction with a seed
    power: wp.vec3  # holds one over the density of its choice
    weight: float  # of a CHAIN: its power over the radiance that its path found. Zero only from a shadow ray
    count: int  # the passes and pixels that it stands for, up to 63


@wp.struct
class Reservoirs:
    places: wp.array[wp.vec4]
    powers: wp.array[wp.int64]
    weights: wp.array[float]


@record
class Receiver:
    origin: wp.vec4  # of its rays, with the `stamp` of its pass
    directions: wp.vec4i  # the normal, the shading normal, `wo` and the coat's normal
    paint: wp.vec4i
    rest: wp.vec4i  # the paint's layers, the medium, and the flags of its rays


@wp.func
def load_spark(reservoirs: Reservoirs, i: int) -> Spark:
    bits = reservoirs.powers[i]
    return Spark(
        spare_of(bits) & 3, reservoirs.places[i], unpack_color(bits), reservoirs.weights[i], spare_of(bits) >> 2
    )


@wp.func
def store_spark(reservoirs: Reservoirs, i: int, spark: Spark) -> None:
    reservoirs.places[i] = spark.place
    reservoirs.weights[i] = spark.weight
    reservoirs.powers[i] = pack_color(spark.power, spark.kind | (spark.count << 2))


@wp.func
def make_receiver(v: Vertex, ray: Ray, stamp: int) -> Receiver:
    c, p = v.contact, v.paint
    return Receiver(
        join_bits(ray.origin, stamp),
        wp.vec4i(
            pack_direction(c.normal), pack_direction(c.shading), pack_direction(c.wo), pack_direction(p.coat_normal)
        ),
        wp.vec4i(
            pack_shares(p.color),
            pack_shares(p.facing),
            pack_halves(p.metallic, p.edge),
            pack_halves(p.alpha, wp.where(p.compensates, 1.0, 0.0)),
        ),
        wp.vec4i(p.layers[0], p.layers[1], c.medium, ray.flags),
    )


@wp.func
def scatterer_of(optics: Optics, r: Receiver) -> Scatterer:
    p, shares, lobe = Paint(), unpack_halves(r.paint[2]), unpack_halves(r.paint[3])
    p.color = unpack_shares(r.paint[0])
    p.facing = unpack_shares(r.paint[1])
    p.metallic = shares[0]
    p.edge = shares[1]
    p.alpha = lobe[0]
    p.compensates = lobe[1] > 0.0
    p.layers = wp.vec2i(r.rest[0], r.rest[1])
    p.coat_normal = unpack_direction(r.directions[3])
    normal, wo = unpack_direction(r.directions[1]), unpack_direction(r.directions[2])
    return opaque.make_scatterer(optics.materials.albedo, normal, wo, p)


@wp.func
def ray_to(r: Receiver, spark: Spark) -> Ray:
    offset = xyz(spark.place) - wp.where(spark.kind >= DISTANT, wp.vec3(), xyz(r.origin))
    distance = wp.max(wp.length(offset), 1.0e-9)
    return Ray(xyz(r.origin), offset / distance, wp.where(spark.kind >= DISTANT, FAR, distance), r.rest[3])


@wp.func
def transfer(optics: Optics, r: Receiver, spark: Spark, ray: Ray) -> wp.vec3:
    """The share of a spark's power that arrives along the `ray_to` it. Between two receivers it holds the Jacobian."""
    share = float(1.0)
    if spark.kind == SURFACE:
        share = wp.max(-wp.dot(unpack_direction(bits_of(spark.place)), ray.direction), 0.0) / (ray.reach * ray.reach)
    elif spark.kind == LAMP:
        share = cone_share(optics.lights.all[bits_of(spark.place)], -ray.direction) / (ray.reach * ray.reach)
    if r.rest[2] != AIR and spark.kind < DISTANT:
        return share * filtered(optics, r.rest[2], ray.reach)
    return wp.vec3(share)


@wp.func
def illumination(optics: Optics, r: Receiver, s: Scatterer, spark: Spark) -> wp.vec3:
    """What the receiver returns of the spark's light if nothing is in the way, over its albedo."""
    ray = ray_to(r, spark)
    if wp.max(wp.abs(spark.power)) == 0.0 or wp.dot(ray.direction, unpack_direction(r.directions[0])) <= 0.0:
        return wp.vec3()
    returned = xyz(opaque.evaluate(optics.materials.albedo, s, ray.direction))
    arriving = wp.cw_mul(spark.power, transfer(optics, r, spark, ray))
    return wp.cw_div(wp.cw_mul(returned, arriving), wp.max(s.albedo, wp.vec3(DARKEST)))


@wp.func
def worth_of(light: wp.vec3) -> float:
    """The target function. Luminance would leave blue light noisy."""
    return wp.dot(wp.abs(light), wp.vec3(1.0))


@wp.func
def balance(own: float, other: float) -> float:
    return wp.where(own > 0.0, own / (own + other), 0.0)
