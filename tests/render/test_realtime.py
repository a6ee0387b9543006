"""The real-time pipeline against the converged picture, and its passes against geometry."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, minimum_filter
from support import GLASS, floor, looking_down, matte, regions

import tarnlight as tl
from tarnlight.render import realtime


def error(image, truth):
    return np.mean(np.abs(image - truth) / (truth + 0.05))


def test_the_denoiser_beats_its_samples_and_refines_while_still(device):
    scene = tl.load("cornell")
    scene.quality = tl.Quality(bounces=2)
    world = tl.World(scene, device)
    truth, raw = (world.render((192, 192), samples)["color"] for samples in (128, 8))
    first = world.render((192, 192))["color"]
    for _ in range(40):
        last = world.render((192, 192))["color"]
    assert error(last, truth) < error(first, truth) < 0.8 * error(raw, truth)
    assert regions(last, 3) == pytest.approx(regions(truth, 3), rel=0.05)


def test_a_pattern_stays_sharp_under_noisy_light_and_a_moving_camera(device):
    tiles = matte(0.8, tiles=tl.Tiles(size=0.5, grout=0.1, grout_color=(0.1, 0.1, 0.1), variation=0))
    camera = tl.Camera(position=(0, 3, 1), look_at=(0, 0, 0), orbit=20)
    lamp = tl.Object(shape=tl.Sphere(radius=1), position=(3, 2, 0), material=matte(0, emission=(20, 20, 20)))
    world = tl.World(tl.Scene(camera=camera, objects=[floor(tiles), lamp]), device)
    for _ in range(30):
        world.step(1 / 60)
        frame = world.render((96, 96))
    truth = world.render((96, 96), 64)["color"]
    assert np.abs(frame["color"] - truth).mean() < np.abs(gaussian_filter(truth, (0.7, 0.7, 0)) - truth).mean()


def test_a_light_that_is_switched_off_leaves_nothing_behind(device):
    ball = tl.Object(shape=tl.Sphere(), position=(0, 0.7, 0), material=GLASS)
    world = tl.World(tl.Scene(camera=looking_down(4, 3), lights=[tl.Sun()], objects=[floor(matte(0.5)), ball]), device)
    lit = world.render((32, 32))["color"]
    world.set("lights.0.irradiance", (0, 0, 0))
    assert lit.min() > 0 and not world.render((32, 32))["color"].any()
    world.set("lights.0.irradiance", (3, 3, 3))
    assert world.render((32, 32))["color"].mean() == pytest.approx(lit.mean(), rel=0.05)


def test_a_full_cache_of_caustics_grows(device, monkeypatch):
    scene = tl.Scene(camera=looking_down(0.4, 0.4), lights=[tl.Sun()], objects=[floor(matte(0.05))])
    scene.liquid = tl.Liquid(bounds=((-0.5, 0, -0.5), (0.5, 1, 0.5)), cell=0.1, depth=0.5)
    roomy = tl.World(scene, device).render((64, 64))["color"]
    monkeypatch.setattr(realtime, "_nodes", lambda plan: 2048)
    assert regions(tl.World(scene, device).render((64, 64))["color"], 8) == pytest.approx(regions(roomy, 8), rel=0.03)


@pytest.mark.parametrize("scale", [1e-6, 1e7])
def test_the_picture_is_linear_in_the_light(device, scale):
    def picture(strength):
        scene = tl.Scene(
            sky=tl.Daylight(strength=strength), objects=[floor(matte(0.5), 3), tl.Object(shape=tl.Sphere())]
        )
        return tl.World(scene, device).render((32, 32))["color"] / strength

    assert regions(picture(scale), 4) == pytest.approx(regions(picture(1), 4), rel=0.02)


@pytest.mark.parametrize("samples", [None, 1])
def test_the_passes_describe_a_ball_under_water(device, samples):
    ball = tl.Object(shape=tl.Sphere(radius=0.2), position=(0, 0.2, 0), material=tl.Material(color=(0.1, 0.2, 0.3)))
    liquid = tl.Liquid(bounds=((-0.4, 0, -0.4), (0.4, 1, 0.4)), cell=0.05, depth=0.6)
    scene = tl.Scene(camera=looking_down(3, 3), liquid=liquid, objects=[floor(matte(0.5), 2), ball])
    frame = tl.World(scene, device).render((33, 33), samples)
    assert frame["id"][16, [0, 7, 16]].tolist() == [0, 1, 3]
    assert frame["depth"][16, [0, 7, 16]] == pytest.approx([np.inf, 3, 2.4], abs=0.003)
    assert frame["opaque_depth"][16, [0, 7, 13, 16]] == pytest.approx([np.inf, 3, 3, 2.6], abs=1e-4)
    assert frame["normal"][16, [7, 16]] == pytest.approx(np.array([[0, 1, 0]] * 2), abs=0.01)
    assert frame["albedo"][16, 7] == pytest.approx(0.5)
    assert not frame["motion"].any()


def test_a_fisheyes_depth_is_range(device):
    camera = tl.Camera(position=(0, 0, 0), look_at=(0, 0, -1), lens="fisheye", fov=360)
    depth = tl.World(tl.Scene(camera=camera, objects=[tl.Object(shape=tl.Sphere(radius=2))]), device).render(
        (32, 32), 1
    )["depth"]
    inside = np.hypot(*np.meshgrid(np.arange(32) - 15.5, np.arange(32) - 15.5)) < 16
    assert depth == pytest.approx(np.where(inside, 2, np.inf), rel=1e-5)


def test_motion_follows_the_camera_and_objects(device):
    box = tl.Object(name="box", shape=tl.Box(size=(1, 0.002, 1)))
    world = tl.World(tl.Scene(camera=looking_down(4, 4), objects=[floor(matte(0.5)), box]), device)
    world.render((40, 40))
    world.set("objects.box.position", (0.2, 0, 0.1))
    moved = world.render((40, 40))["motion"]
    assert moved[20, 20] == pytest.approx([2, 1], abs=0.01) and not moved[2, 2].any()
    assert not world.render((40, 40))["motion"].any()
    world.set("camera", looking_down(4, 4, x=0.3))
    assert world.render((40, 40))["motion"][2, 2] == pytest.approx([-3, 0], abs=0.01)


def test_motion_follows_the_water(device):
    liquid = tl.Liquid(
        bounds=((-1, -1, -1), (1, 1, 1)), cell=0.05, fill=[tl.Fill(position=(0, 0, 0), radius=0.4, velocity=(2, 0, 0))]
    )
    world = tl.World(tl.Scene(camera=looking_down(40, 2), liquid=liquid), device)
    world.render((40, 40))
    world.step(0.05)
    assert world.render((40, 40))["motion"][20, 22] == pytest.approx([2, 0], abs=0.06)


def test_the_picture_is_exposed_srgb_with_a_soft_shoulder(device):
    def shown(radiance, exposure=0):
        scene = tl.Scene(camera=tl.Camera(exposure=exposure), sky=tl.UniformSky(radiance=(radiance,) * 3))
        return tl.World(scene, device).render((8, 8)).picture.mean()

    assert shown(0) == 0
    assert shown(0.5) == pytest.approx(187.5, abs=1)
    assert shown(0.125, exposure=2) == shown(0.5) < shown(1) < shown(4) < shown(1000) == 255


def test_a_camera_that_steps_aside_leaves_no_ghost_on_a_fine_pattern(device):
    tiles = matte(0.9, tiles=tl.Tiles(size=0.11, grout=0.04, grout_color=(0, 0, 0), variation=0))
    lamp = tl.Object(shape=tl.Rectangle(size=(0.3, 0.3)), position=(0, 3, 0), material=matte(0, emission=(1, 0, 0)))
    scene = tl.Scene(camera=looking_down(4, 4), sky=tl.UniformSky(), objects=[floor(tiles), lamp])
    world = tl.World(scene, device)
    world.render((96, 96))
    world.update({"camera.position.0": 0.3, "camera.look_at.0": 0.3})
    frame = world.render((96, 96))
    red, green, _ = frame["color"][minimum_filter(frame["id"] == 1, 5)].T
    assert np.abs(frame["motion"]).max() > 20 and np.abs(red - green).max() < 0.05


def test_a_moving_shadow_leaves_no_trail(device):
    box = tl.Object(name="box", shape=tl.Box(size=(0.6, 0.1, 0.6)), position=(-1, 6, 0))
    scene = tl.Scene(camera=looking_down(4, 4), sky=tl.UniformSky(radiance=(0.2,) * 3), lights=[tl.Sun()])
    scene.objects = [floor(matte(0.5)), box]
    world = tl.World(scene, device)
    for n in range(30):
        world.set("objects.box.position", (n / 15 - 1, 6, 0))
        row = world.render((96, 96))["color"][44:52].mean(axis=(0, 2))
    sunlight = 0.5 * 3 / np.pi
    assert row[20:58] == pytest.approx(0.1 + sunlight, abs=0.05 * sunlight)
    assert row[66:75] == pytest.approx(0.1, abs=0.05 * sunlight)


@pytest.mark.parametrize(
    ("side", "others"),
    [(5000, []), (10, [tl.Beam(position=(0, 3, 0), direction=(0, 1, 0), radius=0.002, irradiance=(1e6,) * 3)])],
    ids=["vast floor", "bright beam elsewhere"],
)
def test_a_lamp_reads_the_same_whatever_else_the_scene_holds(device, side, others):
    scene = tl.Scene(camera=looking_down(1, 0.1), lights=[tl.Point(position=(0, 2, 0)), *others])
    scene.objects = [floor(matte(0.6), side)]
    assert tl.World(scene, device).render((32, 32))["color"] == pytest.approx(0.6 * 10 / 4 / np.pi, rel=0.03)


def test_a_wide_lake_is_evenly_lit(device):
    scene = tl.Scene(
        camera=looking_down(4, 4), lights=[tl.Sun(direction=(0.3, -1, 0.2))], objects=[floor(matte(0.1), 300)]
    )
    scene.liquid = tl.Liquid(bounds=((-100, 0, -100), (100, 4, 100)), cell=2, depth=1.5)
    image = tl.World(scene, device).render((96, 96))["color"][..., 1]
    assert image.std() < 0.03 * image.mean()


def test_a_pools_caustics_do_not_leak_into_the_room_beside_it(device):
    room = tl.Object(shape=tl.Box(size=(1, 2, 2)), position=(1.52, 0.5, 0), material=matte(0.5))
    scene = tl.Scene(camera=tl.Camera(position=(1.9, 0.5, 0), look_at=(1, 0, 0)), lights=[tl.Sun()])
    scene.objects = [floor(matte(0.5)), room]
    scene.liquid = tl.Liquid(bounds=((-1, 0, -1), (1.02, 1, 1)), cell=0.2, depth=0.5)
    assert tl.World(scene, device).render((64, 64))["color"].max() < 0.001 * 0.5 * 3 / np.pi


def test_an_empty_glass_vanishes_in_a_furnace(device):
    cup = tl.Object(shape=tl.Cup(radius=0.3, height=0.6, wall=0.015), material=tl.Material(transmission=1))
    scene = tl.Scene(sky=tl.UniformSky(), camera=tl.Camera(position=(0, 0.1, 1.2), look_at=(0, 0, 0)), objects=[cup])
    frame = tl.World(scene, device).render((48, 48))
    assert frame["color"][frame["id"] == 1].mean() == pytest.approx(1, abs=0.02)


def test_the_light_of_a_glowing_ball_keeps_up_with_it(device):
    ball = tl.Object(shape=tl.Sphere(radius=0.2), position=(-1.5, 0.5, 0), material=matte(0, emission=(8, 8, 8)))
    ball.velocity = (3, 0, 0)
    world = tl.World(
        tl.Scene(camera=looking_down(4, 4), sky=tl.UniformSky(), objects=[floor(matte(0.5)), ball]), device
    )
    for _ in range(25):
        world.step(1 / 30)
        row = world.render((96, 96))["color"][44:52].mean(axis=(0, 2))
    truth = world.render((96, 96), 64)["color"][44:52].mean(axis=(0, 2))
    assert row[10:50] == pytest.approx(truth[10:50], rel=0.15)


def test_a_lamp_that_is_hidden_is_gone_within_four_frames(device):
    scene = tl.load("cornell")
    scene.quality.probes = False
    world = tl.World(scene, device)
    before = [world.render((96, 96))["color"].mean() for _ in range(12)][-1]
    world.set("objects.light.position", (0, 1.02, 0.01))
    assert [world.render((96, 96))["color"].mean() for _ in range(4)][-1] < 0.01 * before
