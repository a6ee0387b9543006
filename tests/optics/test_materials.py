"""Each lobe against its density, its reverse and the light that it is given."""

import numpy as np
import pytest
import warp as wp
from histograms import COLUMNS, COUNT, ROWS, apply, assert_drawn_from, draw, weigh
from scipy.special import beta
from support import fresnel

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import packed_shares
from tarnlight.compute.program import Program
from tarnlight.compute.random import mix
from tarnlight.optics import albedos, opaque
from tarnlight.optics.opaque import Paint
from tarnlight.optics.rough_glass import MOST_FACETS, cross_rough

kernel_module(__name__)

UP = wp.vec3(0.0, 1.0, 0.0)
LOBES = {
    "matte": {"specular": 0},
    "plastic": {"roughness": 0.4},
    "rough plastic": {"roughness": 0.9},
    "half metal": {"roughness": 0.5, "metallic": 0.5},
    "metal": {"roughness": 0.4, "metallic": 1},
    "rough metal": {"roughness": 1, "metallic": 1},
    "coat": {"specular": 0, "coat": (1, 0.4)},
    "sheen": {"specular": 0, "sheen": (1, 0.6)},
    "all": {"roughness": 0.6, "metallic": 0.4, "coat": (0.7, 0.45), "sheen": (0.6, 0.4)},
}


def paint(color=(1, 1, 1), roughness=0.5, metallic=0, specular=1, coat=(0, 0), sheen=(0, 0), coat_normal=UP):
    p = Paint()
    p.color, p.metallic, p.alpha, p.compensates = color, metallic, roughness**2, True
    p.facing, p.edge, p.coat_normal = (0.04 * specular,) * 3, specular, wp.normalize(wp.vec3(coat_normal))
    p.layers = packed_shares(sheen[:1] * 3), packed_shares((*coat, sheen[1]))
    return p


def towards(cosine):
    return wp.vec3((1 - cosine**2) ** 0.5, cosine, 0)


@wp.kernel
def draw_surface(table: wp.array[wp.vec2], p: Paint, wo: wp.vec3, u: wp.array[wp.vec2], out: wp.array[wp.vec3]):
    out[wp.tid()] = opaque.sample(opaque.make_scatterer(table, UP, wo, p), u[wp.tid()])


@wp.kernel
def weigh_surface(table: wp.array[wp.vec2], p: Paint, wo: wp.vec3, d: wp.array[wp.vec3], out: wp.array[wp.vec4]):
    out[wp.tid()] = opaque.evaluate(table, opaque.make_scatterer(table, UP, wo, p), d[wp.tid()])


@wp.kernel
def weigh_reversed(table: wp.array[wp.vec2], p: Paint, wi: wp.vec3, d: wp.array[wp.vec3], out: wp.array[wp.vec4]):
    out[wp.tid()] = opaque.evaluate(table, opaque.make_scatterer(table, UP, d[wp.tid()], p), wi)


@wp.kernel
def draw_glass(alpha: float, eta: float, facets: int, wo: wp.array[wp.vec3], out: wp.array[wp.vec3]):
    o = wo[wp.tid()]
    d = cross_rough(wp.vec3(o[0], o[2], o[1]), alpha, eta, False, facets, mix(wp.uint32(wp.tid())))
    out[wp.tid()] = wp.vec3(d[0], d[2], d[1])


@pytest.fixture(scope="module")
def table(machine):
    table, program = machine.zeros(albedos.ENTRIES, wp.vec2), Program(machine)
    program.launch(albedos.tabulate_albedo, len(table), table)
    program.run()
    return table


def cosine_weighted(count):
    u, angle = np.random.default_rng(2).random((2, count)) * [[1], [2 * np.pi]]
    return np.column_stack([np.sqrt(u) * np.cos(angle), np.sqrt(1 - u), np.sqrt(u) * np.sin(angle)])


@pytest.mark.parametrize("lobe", [*LOBES, "tilted coat"])
@pytest.mark.parametrize("cosine", [0.9, 0.3])
def test_opaque_samples_follow_their_density(machine, table, cosine, lobe):
    setting = table, paint(**LOBES.get(lobe, {"coat": (1, 0.4), "coat_normal": (0.2, 1, 0.1)})), towards(cosine)
    assert_drawn_from(draw(machine, draw_surface, *setting), weigh(machine, weigh_surface, *setting)[..., 3])


@pytest.mark.parametrize("lobe", LOBES)
@pytest.mark.parametrize("cosine", [0.95, 0.4, 0.1])
def test_opaque_lobes_are_reciprocal(machine, table, cosine, lobe):
    setting, others = (table, paint((0.9, 0.5, 0.2), **LOBES[lobe]), towards(cosine)), cosine_weighted(2000)
    there, back = (
        apply(machine, kernel, *setting, values=others, dtype=wp.vec3, out=wp.vec4)[:, :3]
        for kernel in (weigh_surface, weigh_reversed)
    )
    np.testing.assert_allclose(there / others[:, 1:2], back / cosine, rtol=2e-3)


@pytest.mark.parametrize("lobe", LOBES)
@pytest.mark.parametrize("cosine", [1.0, 0.5, 0.2])
def test_white_paint_returns_all_its_light(machine, table, cosine, lobe):
    """A glossy lobe under layers loses a little, by the dimmer of its two ways through them."""
    returned = weigh(machine, weigh_surface, table, paint(**LOBES[lobe]), towards(cosine))[..., 0].sum()
    assert (0.95 if lobe == "all" else 0.995) < returned < 1.005


def walter(wo, wi, alpha, eta):
    """Walter et al.'s BSDF times the cosine, with Heitz's height-correlated masking; y is up."""
    is_through = wi[..., 1] < 0
    h = wo + wi * np.where(is_through, eta, 1)[..., None]
    h *= np.sign(h[..., 1:2]) / np.linalg.norm(h, axis=-1, keepdims=True)
    o, i = h @ wo, np.vecdot(h, wi)
    spread = alpha**2 / (np.pi * (1 + (alpha**2 - 1) * h[..., 1] ** 2) ** 2)
    near, far = ((np.sqrt(1 + alpha**2 * (1 / cosine**2 - 1)) - 1) / 2 for cosine in (wo[1], wi[..., 1]))
    share = fresnel(np.abs(o), eta)
    through = (1 - share) * beta(1 + near, 1 + far) * o * -i * eta**2 / (o + eta * i) ** 2 * ((o > 0) & (i < 0))
    return spread * np.where(is_through, through, share / (4 * (1 + near + far))) / wo[1]


@pytest.mark.parametrize(("cosine", "alpha", "eta"), [(0.9, 0.5, 1.5), (0.35, 0.4, 1.5), (0.7, 0.6, 1 / 1.5)])
def test_rough_glass_that_scatters_once_follows_walter(machine, cosine, alpha, eta):
    wo, fine = np.array(towards(cosine), float), 40
    y, around = np.meshgrid(*((np.arange(n * fine) + 0.5) / (n * fine) * 2 - 1 for n in (ROWS, COLUMNS)), indexing="ij")
    wi = np.stack([np.sqrt(1 - y * y) * np.cos(np.pi * around), y, np.sqrt(1 - y * y) * np.sin(np.pi * around)], -1)
    chances = (
        walter(wo, wi, alpha, eta).reshape(ROWS, fine, COLUMNS, fine).mean(axis=(1, 3)) * 4 * np.pi / ROWS / COLUMNS
    )
    drawn = apply(machine, draw_glass, alpha, eta, 1, values=np.tile(wo, (COUNT, 1)), dtype=wp.vec3, out=wp.vec3)
    assert_drawn_from(drawn[drawn.any(axis=1)], chances)


@pytest.mark.parametrize("facets", [1, MOST_FACETS])
def test_rough_glass_is_reciprocal_but_for_the_squared_index(machine, facets):
    """Under even light, the flux from one band of angles to another is the same both ways."""
    wo, bands = cosine_weighted(2_000_000), np.sqrt(np.linspace(0, 1, 5))

    def fluxes(eta):
        wi = apply(machine, draw_glass, 0.6, eta, facets, values=wo, dtype=wp.vec3, out=wp.vec3)
        assert facets == 1 or wi.any(axis=1).mean() > 0.9995
        return (np.histogram2d(wo[way > 0, 1], way[way > 0], (bands, bands))[0] for way in (wi[:, 1], -wi[:, 1]))

    (outside, entering), (inside, leaving) = fluxes(1.5), fluxes(1 / 1.5)
    for there, back, ratio in (outside, outside, 1), (inside, inside, 1), (entering, leaving, 1.5**2):
        assert (np.abs(there - ratio * back.T) < 4 * np.sqrt(there + ratio**2 * back.T + 1)).all()
