"""Random numbers that depend on a key alone, never on the order of threads."""

from functools import lru_cache

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import reverse_bits

GOLDEN = wp.uint32(0x9E3779B9)  # the fraction of the golden ratio, in 32 bits


@lru_cache(8)
def seeded_key(*seeds: int) -> int:
    """The 32 bits that a kernel's keys start from."""
    return int(np.random.SeedSequence(seeds).generate_state(1)[0])


@wp.func
def mix(key: wp.uint32) -> wp.uint32:
    """An integer hash with low bias (Wellons 2018)."""
    x = (key ^ (key >> wp.uint32(16))) * wp.uint32(0x21F0AAAD)
    x = (x ^ (x >> wp.uint32(15))) * wp.uint32(0x735A2D97)
    return x ^ (x >> wp.uint32(15))


@wp.func
def combine(key: wp.uint32, value: int) -> wp.uint32:
    """A new key for each pair of `key` and `value`."""
    return mix(key + wp.uint32(value + 1) * GOLDEN)


@wp.func
def to_unit(bits: wp.uint32) -> float:
    """In [0, 1)."""
    return float(int(bits >> wp.uint32(8))) * 5.9604645e-8


@wp.func
def uniform(key: wp.uint32, dimension: int) -> float:
    return to_unit(combine(key, dimension))


@wp.func
def _scramble(bits: wp.uint32, seed: wp.uint32) -> wp.uint32:
    """Lets each bit depend on those below it: an Owen scramble of the reversed bits (Burley 2020)."""
    x = bits ^ (bits * wp.uint32(0x3D20ADEA))
    x = (x + seed) * ((seed >> wp.uint32(16)) | wp.uint32(1))
    x = x ^ (x * wp.uint32(0x05526C56))
    return x ^ (x * wp.uint32(0x53A22864))


@wp.func
def _sobol(seed: wp.uint32, index: int) -> tuple[wp.uint32, wp.uint32]:
    first = reverse_bits(_scramble(reverse_bits(wp.uint32(index)), seed))
    # Sobol's second dimension is Pascal's matrix, which factors into five shifts.
    second = first ^ (first >> wp.uint32(16))
    second = second ^ ((second >> wp.uint32(8)) & wp.uint32(0x00FF00FF))
    second = second ^ ((second >> wp.uint32(4)) & wp.uint32(0x0F0F0F0F))
    second = second ^ ((second >> wp.uint32(2)) & wp.uint32(0x33333333))
    second = second ^ ((second >> wp.uint32(1)) & wp.uint32(0x55555555))
    return reverse_bits(_scramble(first, combine(seed, 0))), reverse_bits(_scramble(second, combine(seed, 1)))


@wp.func
def stratified(key: wp.uint32, dimension: int, index: int) -> wp.vec2:
    """Point `index` of a Sobol sequence in the unit square, shuffled and scrambled anew for each key and dimension."""
    x, y = _sobol(combine(key, dimension), index)
    return wp.vec2(to_unit(x), to_unit(y))


@wp.func
def _spread_bits(value: int) -> int:
    x = (value | (value << 8)) & 0x00FF00FF
    x = (x | (x << 4)) & 0x0F0F0F0F
    x = (x | (x << 2)) & 0x33333333
    return (x | (x << 1)) & 0x55555555


@wp.func
def z_order(pixel: wp.vec2i) -> int:
    return _spread_bits(pixel[0] & 0x7FFF) | (_spread_bits(pixel[1] & 0x7FFF) << 1)


@wp.func
def blue(key: wp.uint32, dimension: int, place: int, index: int) -> wp.vec2:
    """Blue noise, for a pixel's `place` in `z_order` and a key that all pixels share (after Ahmed and Wonka 2020).

    The pixels of a pass are one Sobol sequence, and the passes shift its digits by another. So both the pixels of any
    square and the passes of any pixel are stratified.
    """
    x, y = _sobol(combine(key, 2 * dimension), place)
    u, v = _sobol(combine(key, 2 * dimension + 1), index)
    return wp.vec2(to_unit(x ^ u), to_unit(y ^ v))


@wp.func
def pick(cumulative: wp.array[float], first: int, count: int, u: float) -> tuple[int, float]:
    """Which of `count` entries holds `u`, and where `u` lies within it, in [0, 1)."""
    low, high = int(first), first + count
    while high - low > 1:
        middle = (low + high) >> 1
        if cumulative[middle] <= u:
            low = middle
        else:
            high = middle
    return low, wp.min((u - cumulative[low]) / wp.max(cumulative[low + 1] - cumulative[low], 1.0e-30), 0.9999999)
