"""The GGX distribution with height-correlated masking (Heitz 2014), in a frame whose normal is +z."""

import warp as wp

from tarnlight.compute.intrinsics import reverse_bits
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.random import to_unit
from tarnlight.optics.directions import reflect, sample_cap

kernel_module(__name__)

STEPS = 32  # of the albedo table, in the root of the cosine and in roughness; one more column holds the mean
SMOOTHEST = 0.002  # the least alpha of a lobe that is evaluated


@wp.func
def distribution(h: wp.vec3, alpha: float) -> float:
    a2 = alpha * alpha
    d = h[0] * h[0] + h[1] * h[1] + a2 * h[2] * h[2]
    return a2 / (wp.PI * d * d)


@wp.func
def stretched(cosine: float, alpha: float) -> float:
    """cosine x (1 + 2 Lambda), in Smith's terms."""
    return wp.sqrt(alpha * alpha + (1.0 - alpha * alpha) * cosine * cosine)


@wp.func
def visibility(cos_o: float, cos_i: float, alpha: float) -> float:
    """G2 / (4 cos_o cos_i)."""
    return 0.5 / (cos_i * stretched(cos_o, alpha) + cos_o * stretched(cos_i, alpha))


@wp.func
def unshadowed(cos_o: float, cos_i: float, alpha: float) -> float:
    """G2 / G1: the weight of a direction that `sample_facet` led to."""
    return 2.0 * cos_i * (cos_o + stretched(cos_o, alpha)) * visibility(cos_o, cos_i, alpha)


@wp.func
def reflection_density(cos_o: float, h: wp.vec3, alpha: float) -> float:
    """Per solid angle, of the mirror direction about a facet from `sample_facet`."""
    return distribution(h, alpha) / (2.0 * (cos_o + stretched(cos_o, alpha)))


@wp.func
def sample_facet(wo: wp.vec3, alpha: float, u: wp.vec2) -> wp.vec3:
    """A normal that `wo` sees (Dupuy and Benyoub 2023)."""
    v = wp.normalize(wp.vec3(alpha * wo[0], alpha * wo[1], wo[2]))
    h = sample_cap(1.0 + v[2], u) + v
    return wp.normalize(wp.vec3(alpha * h[0], alpha * h[1], wp.max(h[2], 1.0e-7)))


@wp.func
def grazing(cosine: float) -> float:
    """Schlick's blend from the reflectance head on to that at the edge."""
    m = wp.clamp(1.0 - cosine, 0.0, 1.0)
    return m * m * m * m * m


@wp.func
def _albedo(cosine: float, alpha: float, u: wp.vec2) -> wp.vec2:
    wo = wp.vec3(wp.sqrt(1.0 - cosine * cosine), 0.0, cosine)
    h = sample_facet(wo, alpha, u)
    wi = reflect(wo, h)
    if wi[2] <= 0.0:
        return wp.vec2()
    edge = grazing(wp.dot(wo, h))
    return unshadowed(cosine, wi[2], alpha) * wp.vec2(1.0 - edge, edge)


@wp.kernel
def tabulate_albedo(table: wp.array[wp.vec2]) -> None:
    """The share of light that the lobe returns, as factors of the reflectance head on and at the edge."""
    i = wp.tid()
    column = i % (STEPS + 1)
    roughness, root = float(i // (STEPS + 1)) / float(STEPS - 1), float(column) / float(STEPS - 1)
    total = wp.vec2()
    for n in range(512):
        cosine = wp.max(root * root, 1.0e-3)
        if column == STEPS:
            cosine = wp.sqrt(wp.frac(0.5 + float(n) * 0.618034))
        u = wp.vec2((float(n) + 0.5) / 512.0, to_unit(reverse_bits(wp.uint32(n))))
        total += _albedo(cosine, wp.max(roughness * roughness, SMOOTHEST), u)
    table[i] = total / 512.0


@wp.func
def _column(table: wp.array[wp.vec2], column: int, alpha: float) -> wp.vec2:
    y = wp.min(wp.sqrt(alpha), 0.9999) * float(STEPS - 1)
    i = int(y) * (STEPS + 1) + column
    return wp.lerp(table[i], table[i + STEPS + 1], wp.frac(y))


@wp.func
def lobe_albedo(table: wp.array[wp.vec2], cosine: float, alpha: float) -> wp.vec2:
    x = wp.min(wp.sqrt(cosine), 0.9999) * float(STEPS - 1)
    return wp.lerp(_column(table, int(x), alpha), _column(table, int(x) + 1, alpha), wp.frac(x))


@wp.func
def mean_lobe_albedo(table: wp.array[wp.vec2], alpha: float) -> wp.vec2:
    return _column(table, STEPS, alpha)
