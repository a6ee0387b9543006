"""Light at a smooth boundary between two transparent media. `eta` is the far index over the near one."""

import warp as wp


@wp.func
def refracted_cosine(cos_in: float, eta: float) -> float:
    """Snell's law; zero under total internal reflection."""
    return wp.sqrt(wp.max(1.0 - (1.0 - cos_in * cos_in) / (eta * eta), 0.0))


@wp.func
def reflectance(cos_in: float, cos_out: float, eta: float) -> float:
    """Fresnel's share of unpolarised light that is reflected."""
    if cos_out <= 0.0:
        return 1.0
    s = (cos_in - eta * cos_out) / (cos_in + eta * cos_out)
    p = (eta * cos_in - cos_out) / (eta * cos_in + cos_out)
    return 0.5 * (s * s + p * p)


@wp.func
def refract(wo: wp.vec3, n: wp.vec3, cos_out: float, eta: float) -> wp.vec3:
    return (wp.dot(wo, n) / eta - cos_out) * n - wo / eta


@wp.func
def of_sheet(share: float) -> float:
    """What a pane reflects, from both faces and all the bounces between them, if one face reflects that `share`."""
    return 2.0 * share / (1.0 + share)
