"""Scattering from an opaque surface. From the top: a clear coat, a sheen, a GGX lobe, and a diffuse base.

Each layer gets what those above leave, by their albedos. So every term is reciprocal, and a white surface returns all
its light (Kelemen and Szirmay-Kalos 2001; Kulla and Conty 2017).
"""

import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.packing import pack_direction, unpack_direction, unpack_shares
from tarnlight.optics import microfacet
from tarnlight.optics.albedos import SHEEN, lobe_albedo, mean_albedo, sheen_albedo
from tarnlight.optics.directions import frame_about, reflect, sample_cosine
from tarnlight.optics.sheen import fibres
from tarnlight.optics.spectrum import luminance

CLEAR_COAT = wp.vec2(0.04, 1.0)  # its reflectance head on and at the edge


@wp.struct
class Paint:
    """A surface point."""

    color: wp.vec3
    metallic: float
    facing: wp.vec3  # the reflectance of the dielectric part head on,
    edge: float  # and at grazing incidence
    alpha: float
    compensates: bool  # for a metal's light that meets several facets
    subsurface: float
    layers: wp.vec2i  # by `pack_shares`: the sheen's colour; and the coat's share, its roughness and the sheen's
    coat_normal: wp.vec3


@wp.struct
class Scatterer:
    """The same as seen from one direction."""

    frame: wp.mat33  # world to local; the normal is +z
    wo: wp.vec3  # local
    base: wp.vec3  # the diffuse term but for the light's direction
    echo: wp.vec3  # and that of a metal's further facets
    facing: wp.vec3  # the lobe's reflectance head on
    edge: float  # and at grazing incidence; zero when there is no lobe
    coat: wp.vec2  # the same two for the dielectric part alone, which is what shades the base
    alpha: float
    layers: wp.vec2i
    coat_normal: int  # local
    coat_share: float  # of the samples, and
    lobe_share: float  # of the rest
    albedo: wp.vec3  # all that is returned towards `wo` under a white sky
    beneath: wp.vec3  # the part of that which comes from under the surface, and is in no term


@wp.func
def _alpha(roughness: float) -> float:
    return wp.max(roughness * roughness, microfacet.SMOOTHEST)


@wp.func
def _taken(table: wp.array[wp.vec2], layers: wp.vec2i, cosine: float) -> wp.vec2:
    """The albedo of the coat, and of a white sheen."""
    sizes = unpack_shares(layers[1])
    coat = sizes[0] * wp.dot(CLEAR_COAT, lobe_albedo(table, cosine, _alpha(sizes[1])))
    return wp.vec2(coat, wp.where(layers[0] != 0, sheen_albedo(table, cosine, sizes[2]), 0.0))


@wp.func
def _left(taken: wp.vec2, sheen: wp.vec3) -> float:
    return (1.0 - taken[0]) * (1.0 - wp.max(sheen) * wp.min(taken[1], 1.0))


@wp.func
def _under_layers(table: wp.array[wp.vec2], bare: Scatterer, paint: Paint) -> Scatterer:
    s, sheen, sizes = bare, unpack_shares(paint.layers[0]), unpack_shares(paint.layers[1])
    taken = _taken(table, paint.layers, s.wo[2])
    coat = sizes[0] * wp.dot(CLEAR_COAT, mean_albedo(table, 0, _alpha(sizes[1])))
    left, fuzz = _left(taken, sheen), sheen * (wp.min(taken[1], 1.0) * (1.0 - taken[0]))
    s.base *= left / wp.max(_left(wp.vec2(coat, mean_albedo(table, SHEEN, sizes[2] * sizes[2])[0]), sheen), 1.0e-3)
    s.lobe_share *= left * luminance(s.albedo) / wp.max(left * luminance(s.albedo) + luminance(fuzz), 1.0e-12)
    s.albedo = left * s.albedo + fuzz + wp.vec3(taken[0])
    s.beneath *= left
    s.layers = paint.layers
    s.coat_normal = pack_direction(s.frame * paint.coat_normal)
    s.coat_share = wp.min(taken[0] / wp.max(luminance(s.albedo - s.beneath), 1.0e-12), 1.0)
    return s


@wp.func
def make_scatterer(table: wp.array[wp.vec2], n: wp.vec3, wo: wp.vec3, paint: Paint) -> Scatterer:
    s = Scatterer()
    s.frame = frame_about(n)
    local = s.frame * wo
    s.wo = wp.vec3(local[0], local[1], wp.max(local[2], 1.0e-4))
    s.albedo = paint.color * (1.0 - paint.metallic)
    s.base = s.albedo * ((1.0 - paint.subsurface) / wp.PI)
    s.beneath = wp.where(is_rich(), s.albedo * paint.subsurface, wp.vec3())
    s.edge = wp.lerp(paint.edge, 1.0, paint.metallic)
    if s.edge > 0.0:
        s.facing = wp.lerp(paint.facing, paint.color, paint.metallic)
        s.coat = wp.vec2(wp.max(paint.facing), paint.edge)
        s.alpha = wp.max(paint.alpha, microfacet.SMOOTHEST)
        returned, mean = lobe_albedo(table, s.wo[2], s.alpha), mean_albedo(table, 0, s.alpha)
        lobe, left = s.facing * returned[0] + wp.vec3(s.edge * returned[1]), 1.0 - wp.dot(s.coat, returned)
        s.base *= left / wp.max(1.0 - wp.dot(s.coat, mean), 1.0e-3)
        s.beneath *= left
        s.albedo = s.albedo * left + lobe
        if paint.compensates and paint.metallic > 0.0:
            lost, mirrored = wp.max(1.0 - mean[0] - mean[1], 1.0e-3), wp.lerp(paint.color, wp.vec3(1.0), 1.0 / 21.0)
            kept = wp.cw_div(wp.cw_mul(mirrored, mirrored) * (1.0 - lost), wp.vec3(1.0) - lost * mirrored)
            kept *= paint.metallic * wp.max(1.0 - returned[0] - returned[1], 0.0)
            s.echo = kept / (wp.PI * lost)
            s.albedo += kept
        s.lobe_share = wp.min(luminance(lobe) / wp.max(luminance(s.albedo - s.beneath), 1.0e-12), 1.0)
    if is_rich() and (paint.layers[0] | paint.layers[1]) != 0:
        return _under_layers(table, s, paint)
    return s


@wp.func
def gloss_of(table: wp.array[wp.vec2], s: Scatterer, of_coat: bool) -> tuple[wp.vec3, float]:
    """The part of the albedo that is the coat's or the lobe's, and the coat's roughness."""
    taken, returned = _taken(table, s.layers, s.wo[2]), lobe_albedo(table, s.wo[2], s.alpha)
    lobe = (s.facing * returned[0] + wp.vec3(s.edge * returned[1])) * _left(taken, unpack_shares(s.layers[0]))
    return wp.where(of_coat, wp.vec3(taken[0]), lobe), unpack_shares(s.layers[1])[1]


@wp.func
def _with_layers(
    table: wp.array[wp.vec2], s: Scatterer, wi: wp.vec3, base: wp.vec3, lobe: wp.vec3, density: float
) -> wp.vec4:
    sheen, sizes = unpack_shares(s.layers[0]), unpack_shares(s.layers[1])
    taken = _taken(table, s.layers, wi[2])
    most = wp.max(taken, _taken(table, s.layers, s.wo[2]))
    value = base * _left(taken, sheen) + lobe * _left(most, sheen)
    value = (value + sheen * (fibres(s.wo, wi, sizes[2]) * (1.0 - most[0]) / wp.max(most[1], 1.0))) * wi[2]
    frame, alpha = frame_about(unpack_direction(s.coat_normal)), _alpha(sizes[1])
    o, i = frame * s.wo, frame * wi
    h, own = wp.normalize(o + i), float(0.0)
    if o[2] > 0.0 and h[2] > 0.0:
        own = microfacet.reflection_density(o[2], h, alpha)
        fresnel = sizes[0] * wp.lerp(CLEAR_COAT[0], CLEAR_COAT[1], microfacet.grazing(wp.dot(i, h)))
        value += wp.vec3(fresnel * own * microfacet.unshadowed(o[2], wp.max(i[2], 0.0), alpha))
    return wp.vec4(value[0], value[1], value[2], wp.lerp(density, own, s.coat_share))


@wp.func
def evaluate(table: wp.array[wp.vec2], s: Scatterer, direction: wp.vec3) -> wp.vec4:
    """The BRDF times the cosine for light from `direction`, then the density with which `sample` picks it."""
    wi = s.frame * direction
    if wi[2] <= 0.0:
        return wp.vec4()
    base, lobe = wp.vec3(s.base), wp.vec3()
    density = (1.0 - s.lobe_share) * wi[2] / wp.PI
    if s.edge > 0.0:
        h, returned = wp.normalize(s.wo + wi), lobe_albedo(table, wi[2], s.alpha)
        fresnel = wp.lerp(s.facing, wp.vec3(s.edge), microfacet.grazing(wp.dot(wi, h)))
        base *= 1.0 - wp.dot(s.coat, returned)
        lobe = fresnel * (microfacet.distribution(h, s.alpha) * microfacet.visibility(s.wo[2], wi[2], s.alpha))
        lobe += s.echo * wp.max(1.0 - returned[0] - returned[1], 0.0)
        density += s.lobe_share * microfacet.reflection_density(s.wo[2], h, s.alpha)
    if (s.layers[0] | s.layers[1]) != 0:
        return _with_layers(table, s, wi, base, lobe, density)
    value = (base + lobe) * wi[2]
    return wp.vec4(value[0], value[1], value[2], density)


@wp.func
def sample(s: Scatterer, u: wp.vec2) -> wp.vec3:
    """A direction in the world; it may lie under the surface, where `evaluate` gives zero."""
    if u[0] < s.coat_share:
        frame, alpha = frame_about(unpack_direction(s.coat_normal)), _alpha(unpack_shares(s.layers[1])[1])
        wo = frame * s.wo
        facet = microfacet.sample_facet(wo, alpha, wp.vec2(u[0] / s.coat_share, u[1]))
        return wp.where(wo[2] > 0.0, reflect(wo, facet) * frame, -s.wo) * s.frame
    x = (u[0] - s.coat_share) / (1.0 - s.coat_share)
    if x < s.lobe_share:
        return reflect(s.wo, microfacet.sample_facet(s.wo, s.alpha, wp.vec2(x / s.lobe_share, u[1]))) * s.frame
    return (
        sample_cosine(wp.vec2(wp.min((x - s.lobe_share) / wp.max(1.0 - s.lobe_share, 1.0e-7), 0.9999999), u[1]))
        * s.frame
    )
