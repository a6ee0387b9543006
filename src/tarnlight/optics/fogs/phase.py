"""Henyey and Greenstein's phase function. Its cosine lies between the directions of travel before and after."""

import warp as wp

from tarnlight.optics.directions import frame_about, sample_disc


@wp.func
def phase(anisotropy: float, cosine: float) -> float:
    """Per steradian."""
    g = anisotropy
    squared = (1.0 - g) * (1.0 - g) + 2.0 * g * (1.0 - wp.clamp(cosine, -1.0, 1.0))
    return (1.0 - g * g) / (4.0 * wp.PI * squared * wp.sqrt(squared))


@wp.func
def sample_phase(anisotropy: float, direction: wp.vec3, u: wp.vec2) -> wp.vec3:
    g, x = anisotropy, 2.0 * u[0] - 1.0
    below = 1.0 + g * x  # the usual inverse, with its division by g carried out
    cosine = (x + 0.5 * g * (x * x + 3.0) + g * g * x + 0.5 * g * g * g * (x * x - 1.0)) / (below * below)
    p = sample_disc(wp.vec2(wp.max(1.0 - cosine * cosine, 0.0), u[1]))
    return wp.normalize(wp.vec3(p[0], p[1], cosine) * frame_about(direction))
