"""Small values folded into the 32-bit lanes of vectors, so that a record is a few wide loads."""

from collections.abc import Sequence

import warp as wp

from tarnlight.compute.intrinsics import least, most

HALF_MAX = 65000.0
OCTAHEDRAL_STEPS = 32767.0


@wp.func
def pack_halves(a: float, b: float) -> int:
    low = wp.cast(wp.float16(least(most(a, -HALF_MAX), HALF_MAX)), wp.uint16)
    high = wp.cast(wp.float16(least(most(b, -HALF_MAX), HALF_MAX)), wp.uint16)
    return int(low) | (int(high) << 16)


@wp.func
def unpack_halves(bits: int) -> wp.vec2:
    low = wp.cast(wp.uint16(bits & 0xFFFF), wp.float16)
    high = wp.cast(wp.uint16((bits >> 16) & 0xFFFF), wp.float16)
    return wp.vec2(float(low), float(high))


@wp.func
def pack_color(color: wp.vec3, spare: int) -> wp.int64:
    """Three signed 16-bit mantissas that share an exponent, and a `spare` byte."""
    exponent = wp.clamp((wp.cast(wp.max(wp.abs(color)), wp.int32) >> 23) & 255, 15, 253)
    scaled = color * wp.cast((268 - exponent) << 23, wp.float32)
    bits = wp.int64(exponent | (spare << 8))
    for channel in range(3):
        bits |= wp.int64(wp.min(int(wp.rint(scaled[channel])), 32767) & 0xFFFF) << wp.int64(16 * channel + 16)
    return bits


@wp.func
def unpack_color(bits: wp.int64) -> wp.vec3:
    low, high = int(bits), int(bits >> wp.int64(32))
    unit = wp.cast(wp.max((low & 255) - 14, 0) << 23, wp.float32)
    return wp.vec3(float(low >> 16), float((high << 16) >> 16), float(high >> 16)) * unit


@wp.func
def spare_of(bits: wp.int64) -> int:
    return (int(bits) >> 8) & 255


@wp.func
def pack_direction(d: wp.vec3) -> int:
    """Octahedral, to 0.003 degrees; the axes are exact. `d` need not be a unit vector."""
    p = d / (wp.abs(d[0]) + wp.abs(d[1]) + wp.abs(d[2]) + 1.0e-30)
    x = wp.where(p[1] < 0.0, wp.copysign(1.0 - wp.abs(p[2]), p[0]), p[0])
    z = wp.where(p[1] < 0.0, wp.copysign(1.0 - wp.abs(p[0]), p[2]), p[2])
    return (int(wp.rint(x * OCTAHEDRAL_STEPS)) & 0xFFFF) | (int(wp.rint(z * OCTAHEDRAL_STEPS)) << 16)


@wp.func
def unpack_direction(bits: int) -> wp.vec3:
    x, z = float((bits << 16) >> 16), float(bits >> 16)
    y = OCTAHEDRAL_STEPS - wp.abs(x) - wp.abs(z)
    fold = wp.max(-y, 0.0)
    return wp.normalize(wp.vec3(x - wp.copysign(fold, x), y, z - wp.copysign(fold, z)))


@wp.func
def pack_shares(shares: wp.vec3) -> int:
    """Three values from 0 to 1, by their roots in ten bits each."""
    bits = int(0)
    for channel in range(3):
        bits |= int(wp.sqrt(least(most(shares[channel], 0.0), 1.0)) * 1023.0 + 0.5) << (10 * channel)
    return bits


def packed_shares(shares: Sequence[float]) -> int:
    """`pack_shares` on the host."""
    return sum(round(share**0.5 * 1023) << 10 * channel for channel, share in enumerate(shares))


@wp.func
def unpack_shares(bits: int) -> wp.vec3:
    roots = wp.vec3(float(bits & 1023), float((bits >> 10) & 1023), float((bits >> 20) & 1023))
    return wp.cw_mul(roots, roots) * (1.0 / (1023.0 * 1023.0))


@wp.func
def as_float(bits: int) -> float:
    return wp.cast(bits, wp.float32)


@wp.func
def as_bits(value: float) -> int:
    return wp.cast(value, wp.int32)


@wp.func
def xyz(v: wp.vec4) -> wp.vec3:
    return wp.vec3(v[0], v[1], v[2])


@wp.func
def join(v: wp.vec3, w: float) -> wp.vec4:
    return wp.vec4(v[0], v[1], v[2], w)


@wp.func
def join_bits(v: wp.vec3, bits: int) -> wp.vec4:
    return wp.vec4(v[0], v[1], v[2], wp.cast(bits, wp.float32))


@wp.func
def bits_of(v: wp.vec4) -> int:
    w = v[3]
    return wp.cast(w, wp.int32)
