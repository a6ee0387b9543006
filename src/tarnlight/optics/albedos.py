"""A table of the light that GGX returns, and then of that which a sheen does."""

import warp as wp

from tarnlight.compute.intrinsics import reverse_bits
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.random import to_unit
from tarnlight.optics.directions import reflect, sample_cap
from tarnlight.optics.microfacet import SMOOTHEST, grazing, sample_facet, unshadowed
from tarnlight.optics.sheen import fibres

kernel_module(__name__)

STEPS = 32  # in the root of the cosine and in roughness; one more column holds the mean
SHEEN = STEPS * (STEPS + 1)  # where its part starts
ENTRIES, SAMPLES = 2 * SHEEN, 1024


@wp.func
def _lobe(wo: wp.vec3, alpha: float, u: wp.vec2) -> wp.vec2:
    h = sample_facet(wo, alpha, u)
    wi = reflect(wo, h)
    if wi[2] <= 0.0:
        return wp.vec2()
    edge = grazing(wp.dot(wo, h))
    return unshadowed(wo[2], wi[2], alpha) * wp.vec2(1.0 - edge, edge)


@wp.kernel
def tabulate_albedo(table: wp.array[wp.vec2]) -> None:
    """The lobe's is a factor of the reflectance head on, and one of that at the edge."""
    i = wp.tid()
    column = i % (STEPS + 1)
    roughness, root = float(i % SHEEN // (STEPS + 1)) / float(STEPS - 1), float(column) / float(STEPS - 1)
    total = wp.vec2()
    for n in range(SAMPLES):
        cosine = wp.max(root * root, 1.0e-3)
        if column == STEPS:
            cosine = wp.sqrt(wp.frac(0.5 + float(n) * 0.618034))
        wo = wp.vec3(wp.sqrt(1.0 - cosine * cosine), 0.0, cosine)
        u = wp.vec2((float(n) + 0.5) / float(SAMPLES), to_unit(reverse_bits(wp.uint32(n))))
        if i < SHEEN:
            total += _lobe(wo, wp.max(roughness * roughness, SMOOTHEST), u)
        else:
            wi = sample_cap(1.0, u)
            total[0] += wp.TAU * wi[2] * fibres(wo, wi, roughness)
    table[i] = total / float(SAMPLES)


@wp.func
def _column(table: wp.array[wp.vec2], column: int, roughness: float) -> wp.vec2:
    y = wp.min(roughness, 0.9999) * float(STEPS - 1)
    i = int(y) * (STEPS + 1) + column
    return wp.lerp(table[i], table[i + STEPS + 1], wp.frac(y))


@wp.func
def _read(table: wp.array[wp.vec2], part: int, cosine: float, roughness: float) -> wp.vec2:
    x = wp.min(wp.sqrt(cosine), 0.9999) * float(STEPS - 1)
    return wp.lerp(_column(table, part + int(x), roughness), _column(table, part + int(x) + 1, roughness), wp.frac(x))


@wp.func
def lobe_albedo(table: wp.array[wp.vec2], cosine: float, alpha: float) -> wp.vec2:
    return _read(table, 0, cosine, wp.sqrt(alpha))


@wp.func
def sheen_albedo(table: wp.array[wp.vec2], cosine: float, roughness: float) -> float:
    return _read(table, SHEEN, cosine, roughness)[0]


@wp.func
def mean_albedo(table: wp.array[wp.vec2], part: int, alpha: float) -> wp.vec2:
    """`part` is 0 or SHEEN."""
    return _column(table, part + STEPS, wp.sqrt(alpha))
