"""Light at a rough boundary between transparent media, followed from facet to facet (Heitz et al. 2016)."""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.random import uniform
from tarnlight.optics import dielectric, microfacet
from tarnlight.optics.directions import reflect

MOST_FACETS = 16


@wp.func
def cross_rough(wo: wp.vec3, alpha: float, eta: float, is_sheet: bool, facets: int, key: wp.uint32) -> wp.vec3:
    """The way on, where the normal is +z; or zero for light that would meet more than so many `facets`.

    `eta` is the far index over the near. What gets through a sheet spreads as its reflection does.
    """
    way, state = -wo, wp.vec3(1.0, 1.0, eta)  # the share of the surface that lies lower, the side, and the ratio there
    for step in range(rolled(facets + 1)):
        slope = 0.5 * (microfacet.stretched(way[2], alpha) / wp.copysign(wp.max(wp.abs(way[2]), 1.0e-6), way[2]) - 1.0)
        rise = -wp.log(1.0 - uniform(key, 4 * step)) / wp.where(way[2] < 0.0, slope, wp.max(slope, 1.0e-12))
        state[0] *= wp.exp(wp.min(rise, 40.0))
        if state[0] >= 1.0 and way[2] > 0.0:
            return wp.vec3(way[0], way[1], state[1] * way[2])
        facet = microfacet.sample_facet(-way, alpha, wp.vec2(uniform(key, 4 * step + 1), uniform(key, 4 * step + 2)))
        cos_in = wp.clamp(-wp.dot(way, facet), 1.0e-6, 1.0)
        cos_out = dielectric.refracted_cosine(cos_in, state[2])
        share = dielectric.reflectance(cos_in, cos_out, state[2])
        passes = uniform(key, 4 * step + 3) >= wp.where(is_sheet, dielectric.of_sheet(share), share)
        if passes and not is_sheet:
            way = wp.cw_mul(dielectric.refract(-way, facet, cos_out, state[2]), wp.vec3(1.0, 1.0, -1.0))
            state = wp.vec3(1.0 - state[0], -state[1], 1.0 / state[2])
        else:
            way = reflect(-way, facet)
            state[1] = wp.where(passes and step == 0, -1.0, state[1])
    return wp.vec3()
