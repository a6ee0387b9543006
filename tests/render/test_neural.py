"""The neural denoiser, against converged pictures."""

import sys

import numpy as np
import pytest
from support import GLASS, floor, looking_down, matte

import tarnlight as tl
from tarnlight.bench import flip_error

SIZE = 64, 64


def test_it_is_nearer_the_truth_than_its_samples_or_the_real_time_picture(device):
    world = tl.World(tl.load("cornell"), device)
    real_time, plain, denoised = world.render(SIZE), world.render(SIZE, 4), world.render(SIZE, 4, denoise=True)
    truth = tl.World(tl.load("cornell"), device, seed=1).render(SIZE, 256)
    assert flip_error(denoised, truth) < 0.75 * flip_error(plain, truth)
    as_many = world.render(SIZE, 8, denoise=True)  # as the passes of a first real-time picture
    assert flip_error(as_many, truth) < 0.75 * flip_error(real_time, truth)
    assert denoised["color"].mean() == pytest.approx(plain["color"].mean(), rel=0.05)
    assert denoised["color"].max() > 10 and denoised["color"].min() >= 0
    for name in set(tl.PASSES) - {"color"}:
        np.testing.assert_array_equal(denoised[name], plain[name])


@pytest.mark.parametrize("cover", ["nothing", "glass", "water"])
def test_a_faint_texture_survives_noise_that_is_stronger(device, cover):
    """Most of the sky is shut out, so the samples alone do not show the tiles."""
    tiles = floor(matte(0.6, tiles=tl.Tiles(size=0.1, grout=0, variation=0.3)))
    roof = tl.Object(shape=tl.Box(size=(7, 0.1, 7)), position=(0, 3, 0), material=matte(0))
    scene = tl.Scene(objects=[tiles, roof], camera=looking_down(2.5, 1.6), sky=tl.UniformSky())
    if cover == "glass":
        scene.objects.append(tl.Object(shape=tl.Box(size=(4, 0.05, 4)), position=(0, 0.3, 0), material=GLASS))
    if cover == "water":
        scene.liquid = tl.Liquid(bounds=((-2, 0, -2), (2, 1, 2)), cell=0.25, depth=0.5)
    world = tl.World(scene, device)
    plain, denoised = (world.render(SIZE, 2, denoise=denoise)["color"] for denoise in (False, True))
    truth = tl.World(scene, device, seed=1).render(SIZE, 256)["color"]
    likeness = [np.corrcoef(it[..., 1].ravel(), truth[..., 1].ravel())[0, 1] for it in (plain, denoised)]
    assert likeness[0] < 0.4 and likeness[1] > 0.75


def test_a_caustic_keeps_its_light_and_its_peak(device):
    ball = tl.Object(shape=tl.Sphere(radius=0.3), position=(-0.5, 0.35, 0), material=GLASS)
    sun = tl.Sun(direction=(1, -1, 0), irradiance=(1, 1, 1))
    world = tl.World(tl.Scene(objects=[floor(matte(0.5)), ball], camera=looking_down(4, 1.6), lights=[sun]), device)
    plain, denoised = (world.render(SIZE, denoise=denoise, samples=16)["color"][22:42, 20:42] for denoise in (0, 1))
    assert plain.max() > 8 * np.median(plain)
    assert denoised.sum() == pytest.approx(plain.sum(), rel=0.05)
    assert denoised.max() == pytest.approx(plain.max(), rel=0.15)


def test_its_bytes_depend_on_neither_the_threads_nor_earlier_pictures(device):
    worlds = [tl.World(tl.load("cornell"), device, threads=threads) for threads in (1, 2)]
    plain = worlds[0].render(SIZE, 2)["color"]
    held = worlds[0].render(SIZE, 3, denoise=True)
    frames = [world.render(SIZE, 2, denoise=True) for world in worlds]
    np.testing.assert_array_equal(frames[0].picture, frames[1].picture)
    np.testing.assert_array_equal(held["color"], worlds[1].render(SIZE, 3, denoise=True)["color"])
    np.testing.assert_array_equal(worlds[0].render(SIZE, 2)["color"], plain)


def test_a_debug_view_is_left_alone(device):
    scene = tl.load("cornell")
    scene.quality.view = "normal"
    world = tl.World(scene, device)
    np.testing.assert_array_equal(world.render(SIZE, denoise=True)["color"], world.render(SIZE, 1)["color"])


def test_without_the_extra_only_denoising_is_refused(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba_oidn", None)
    world = tl.World(tl.load("cornell"), device)
    with pytest.raises(tl.InputError, match=r'^denoise: .*pip install "tarnlight\[denoise\]"'):
        world.render(SIZE, denoise=True)
    assert world.render(SIZE, 1)["color"].max() > 10
