"""Scattering from an opaque surface: a GGX lobe over a diffuse base that gets what the lobe leaves."""

import warp as wp

from tarnlight.optics import microfacet
from tarnlight.optics.directions import frame_about, reflect, sample_cosine
from tarnlight.optics.spectrum import luminance


@wp.struct
class Scatterer:
    """A surface point as seen from one direction."""

    frame: wp.mat33  # world to local; the normal is +z
    wo: wp.vec3  # local
    base: wp.vec3  # the diffuse term but for the light's direction
    facing: wp.vec3  # the lobe's reflectance head on
    edge: float  # and at grazing incidence; zero when there is no lobe
    coat: wp.vec2  # the same two for the dielectric part alone, which is what shades the base
    alpha: float
    lobe_share: float  # of the samples
    albedo: wp.vec3  # all that is returned towards `wo` under a white sky


@wp.func
def make_scatterer(
    table: wp.array[wp.vec2], n: wp.vec3, wo: wp.vec3, color: wp.vec3, metallic: float, coat: wp.vec2, alpha: float
) -> Scatterer:
    s = Scatterer()
    s.frame = frame_about(n)
    local = s.frame * wo
    s.wo = wp.vec3(local[0], local[1], wp.max(local[2], 1.0e-4))
    s.albedo = color * (1.0 - metallic)
    s.base = s.albedo / wp.PI
    s.edge = wp.lerp(coat[1], 1.0, metallic)
    if s.edge > 0.0:
        s.facing = wp.lerp(wp.vec3(coat[0]), color, metallic)
        s.coat = coat
        s.alpha = wp.max(alpha, microfacet.SMOOTHEST)
        returned = microfacet.lobe_albedo(table, s.wo[2], s.alpha)
        lobe = s.facing * returned[0] + wp.vec3(s.edge * returned[1])
        diffuse = s.albedo * (1.0 - wp.dot(coat, returned))
        # Reciprocal, and a white base with its lobe returns everything (Kelemen and Szirmay-Kalos 2001).
        s.base = diffuse / (wp.PI * (1.0 - wp.dot(coat, microfacet.mean_lobe_albedo(table, s.alpha))))
        s.albedo = diffuse + lobe
        s.lobe_share = wp.min(luminance(lobe) / wp.max(luminance(s.albedo), 1.0e-12), 1.0)
    return s


@wp.func
def evaluate(table: wp.array[wp.vec2], s: Scatterer, direction: wp.vec3) -> wp.vec4:
    """The BRDF times the cosine for light from `direction`, then the density with which `sample` picks it."""
    wi = s.frame * direction
    if wi[2] <= 0.0:
        return wp.vec4()
    value = s.base
    density = (1.0 - s.lobe_share) * wi[2] / wp.PI
    if s.edge > 0.0:
        h = wp.normalize(s.wo + wi)
        fresnel = wp.lerp(s.facing, wp.vec3(s.edge), microfacet.grazing(wp.dot(wi, h)))
        value *= 1.0 - wp.dot(s.coat, microfacet.lobe_albedo(table, wi[2], s.alpha))
        value += fresnel * (microfacet.distribution(h, s.alpha) * microfacet.visibility(s.wo[2], wi[2], s.alpha))
        density += s.lobe_share * microfacet.reflection_density(s.wo[2], h, s.alpha)
    return wp.vec4(value[0] * wi[2], value[1] * wi[2], value[2] * wi[2], density)


@wp.func
def sample(s: Scatterer, u: wp.vec2) -> wp.vec3:
    """A direction in the world; it may lie under the surface, where `evaluate` gives zero."""
    if u[0] < s.lobe_share:
        return reflect(s.wo, microfacet.sample_facet(s.wo, s.alpha, wp.vec2(u[0] / s.lobe_share, u[1]))) * s.frame
    return sample_cosine(wp.vec2(wp.min((u[0] - s.lobe_share) / (1.0 - s.lobe_share), 0.9999999), u[1])) * s.frame
