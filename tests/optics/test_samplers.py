"""Chi-square tests: each sampler's histogram against the integral of the density that it claims."""

import numpy as np
import pytest
import warp as wp
from scipy.stats import chisquare

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.compute.random import stratified
from tarnlight.compute.tables import Tables
from tarnlight.optics import microfacet, opaque
from tarnlight.optics.directions import sample_cap
from tarnlight.optics.sky import Sky, make_sky, picture_of, sample_peaks, sky_peaks
from tarnlight.scene import types

kernel_module(__name__)

COUNT, ROWS, COLUMNS, FINE = 400_000, 20, 40, 24


@wp.func
def surface(table: wp.array[wp.vec2], setting: wp.vec3):
    wo = wp.vec3(wp.sqrt(1.0 - setting[0] * setting[0]), setting[0], 0.0)
    up, coat = wp.vec3(0.0, 1.0, 0.0), wp.vec2(0.04, 1.0)
    return opaque.make_scatterer(table, up, wo, wp.vec3(1.0), setting[2], coat, setting[1] * setting[1])


@wp.kernel
def draw_surface(table: wp.array[wp.vec2], setting: wp.vec3, u: wp.array[wp.vec2], out: wp.array[wp.vec3]):
    out[wp.tid()] = opaque.sample(surface(table, setting), u[wp.tid()])


@wp.kernel
def weigh_surface(table: wp.array[wp.vec2], setting: wp.vec3, d: wp.array[wp.vec3], out: wp.array[wp.vec4]):
    out[wp.tid()] = opaque.evaluate(table, surface(table, setting), d[wp.tid()])


@wp.kernel
def draw_sky(sky: Sky, u: wp.array[wp.vec2], out: wp.array[wp.vec3]):
    out[wp.tid()] = sample_peaks(sky, u[wp.tid()])


@wp.kernel
def weigh_sky(sky: Sky, d: wp.array[wp.vec3], out: wp.array[wp.vec4]):
    out[wp.tid()] = sky_peaks(sky, d[wp.tid()])


@wp.kernel
def draw_cap(height: float, u: wp.array[wp.vec2], out: wp.array[wp.vec3]):
    d = sample_cap(height, u[wp.tid()])
    out[wp.tid()] = wp.vec3(d[0], d[2], d[1])


@wp.kernel
def draw_points(keyed: int, u: wp.array[int], out: wp.array[wp.vec2]):
    i = u[wp.tid()]
    out[wp.tid()] = stratified(wp.uint32(wp.where(keyed != 0, i, 7)), 3, wp.where(keyed != 0, 5, i))


def apply(machine, kernel, *arguments, values, dtype, out):
    result, program = machine.zeros(len(values), out), Program(machine)
    program.launch(kernel, len(values), *arguments, machine.array(values, dtype), result)
    program.run()
    return result.numpy()


def draw(machine, kernel, *arguments):
    u = np.random.default_rng(1).random((COUNT, 2), np.float32)
    return apply(machine, kernel, *arguments, values=u, dtype=wp.vec2, out=wp.vec3)


def weigh(machine, kernel, *arguments, fine=FINE):
    """The kernel's integral over each bin of height and azimuth, [ROWS, COLUMNS, 4]."""
    y, around = np.meshgrid(*((np.arange(n * fine) + 0.5) / (n * fine) * 2 - 1 for n in (ROWS, COLUMNS)), indexing="ij")
    d = np.stack([np.sqrt(1 - y * y) * np.cos(np.pi * around), y, np.sqrt(1 - y * y) * np.sin(np.pi * around)], axis=-1)
    values = apply(machine, kernel, *arguments, values=d.reshape(-1, 3), dtype=wp.vec3, out=wp.vec4)
    return values.reshape(ROWS, fine, COLUMNS, fine, 4).mean(axis=(1, 3), dtype=float) * 4 * np.pi / (ROWS * COLUMNS)


def assert_drawn_from(directions, chances):
    around = np.arctan2(directions[:, 2], directions[:, 0]) / np.pi
    seen = np.histogram2d(directions[:, 1], around, (ROWS, COLUMNS), [(-1.0000001, 1.0000001)] * 2)[0]
    large = chances * COUNT > 10
    seen, expected = seen[large], chances[large] * COUNT
    if COUNT - expected.sum() > 10:  # the small bins, and whatever the density leaves out, as one
        seen, expected = np.append(seen, COUNT - seen.sum()), np.append(expected, COUNT - expected.sum())
    assert chisquare(seen, expected, sum_check=False).pvalue > 0.001


@pytest.fixture(scope="module")
def table(machine):
    table, program = machine.zeros(microfacet.STEPS * (microfacet.STEPS + 1), wp.vec2), Program(machine)
    program.launch(microfacet.tabulate_albedo, len(table), table)
    program.run()
    return table


@pytest.mark.parametrize("metallic", [0, 0.5, 1])
@pytest.mark.parametrize(("cosine", "roughness"), [(0.9, 0.4), (0.3, 0.5), (0.6, 1.0)])
def test_opaque_samples_follow_their_density(machine, table, cosine, roughness, metallic):
    setting = wp.vec3(cosine, roughness, metallic)
    assert_drawn_from(
        draw(machine, draw_surface, table, setting), weigh(machine, weigh_surface, table, setting)[..., 3]
    )


@pytest.mark.parametrize(("cosine", "roughness"), [(1.0, 0.5), (0.2, 0.4), (0.5, 0.9)])
def test_white_plastic_returns_all_its_light(machine, table, cosine, roughness):
    returned = weigh(machine, weigh_surface, table, wp.vec3(cosine, roughness, 0))[..., 0].sum()
    assert returned == pytest.approx(1, abs=0.005)


def test_sky_samples_follow_their_density(machine, shared):
    picture = picture_of(types.ImageSky(path=str(shared("data/env/dikhololo_night_1k.hdr")), rotation=70))
    sky = make_sky(Tables(machine), picture)
    assert_drawn_from(draw(machine, draw_sky, sky), weigh(machine, weigh_sky, sky, fine=96)[..., 3])


@pytest.mark.parametrize("height", [0.3, 2.0])
def test_cap_samples_are_uniform(machine, height):
    within = np.linspace(-1, 1, ROWS + 1)[1:, None] > 1 - height + 1e-6
    assert_drawn_from(draw(machine, draw_cap, height), np.tile(within / (within.sum() * COLUMNS), COLUMNS))


def test_a_sequence_puts_one_point_in_every_elementary_interval(machine):
    points = apply(machine, draw_points, 0, values=np.arange(256), dtype=int, out=wp.vec2)
    for bits in range(9):
        assert (np.histogram2d(*points.T, (1 << bits, 256 >> bits), [(0, 1)] * 2)[0] == 1).all()


def test_one_point_of_many_sequences_is_uniform(machine):
    points = apply(machine, draw_points, 1, values=np.arange(COUNT), dtype=int, out=wp.vec2)
    assert chisquare(np.histogram2d(*points.T, 32, [(0, 1)] * 2)[0].ravel()).pvalue > 0.001
