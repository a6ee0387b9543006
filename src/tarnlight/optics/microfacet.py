"""The GGX distribution with height-correlated masking (Heitz 2014), in a frame whose normal is +z."""

import warp as wp

from tarnlight.optics.directions import sample_cap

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
