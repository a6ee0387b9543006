"""The fibres that stand up from cloth: Estevez and Kulla's distribution, with Neubelt and Pettineo's masking."""

import warp as wp

THINNEST = 0.07  # roughness


@wp.func
def fibres(wo: wp.vec3, wi: wp.vec3, roughness: float) -> float:
    """The BRDF of white ones, in a frame whose normal is +z. At the very edge it may return more than it gets."""
    h, power = wp.normalize(wo + wi), 1.0 / (wp.max(roughness, THINNEST) * wp.max(roughness, THINNEST))
    spread = (2.0 + power) * wp.pow(wp.max(1.0 - h[2] * h[2], 1.0e-8), 0.5 * power) / wp.TAU
    return spread / (4.0 * (wo[2] + wi[2] - wo[2] * wi[2]))
