"""Chi-square tests: each sampler's histogram against the integral of the density that it claims."""

import numpy as np
import pytest
import warp as wp
from histograms import COLUMNS, COUNT, ROWS, apply, assert_drawn_from, draw, weigh
from scipy.stats import chisquare

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.random import stratified
from tarnlight.compute.tables import Tables
from tarnlight.optics.directions import sample_cap
from tarnlight.optics.sky import Sky, make_sky, picture_of, sample_peaks, sky_peaks
from tarnlight.scene import types

kernel_module(__name__)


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
