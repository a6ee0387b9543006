"""Pictures that are shown larger than they are traced, and what a history must not keep."""

import numpy as np
import pytest
import warp as wp
from scipy.ndimage import minimum_filter
from support import floor, looking_down, matte

import tarnlight as tl
from tarnlight.compute.random import blue, stratified, z_order
from tarnlight.render.denoise.trails import LAG

TILES = matte(0.8, tiles=tl.Tiles(size=0.25, grout=0.04, grout_color=(0.1, 0.1, 0.1), variation=0))


def tiled(orbit=0, **quality):
    camera = tl.Camera(position=(0.3, 3, 1), look_at=(0, 0, 0), orbit=orbit)
    return tl.Scene(camera=camera, sky=tl.UniformSky(), objects=[floor(TILES)], quality=tl.Quality(**quality))


def last_of(world, count, size):
    for _ in range(count):
        world.step(1 / 60)
        frame = world.render(size)
    return frame


@pytest.mark.parametrize("orbit", [0, 6])
@pytest.mark.parametrize("mode", ["quality", "balanced", "performance"])
def test_it_finds_detail_that_no_one_pass_holds(device, mode, orbit):
    errors = []
    for temporal in True, False:
        world = tl.World(tiled(orbit, upscale=mode, temporal=temporal), device)
        image = last_of(world, 40, (96, 72))["color"]
        truth = world.render((96, 72), 32)["color"]
        errors.append(np.abs(image - truth).mean())
        assert not temporal or image.mean() == pytest.approx(truth.mean(), rel=0.02)
    assert errors[0] < 2 / 3 * errors[1]


@pytest.mark.parametrize("size", [(1, 1), (3, 50), (97, 41)])
@pytest.mark.parametrize("lens", ["pinhole", "fisheye"])
def test_labels_are_those_of_the_shown_pixels(device, size, lens):
    frames = []
    for level in "high", "fast":
        scene = tiled(20, level=level)
        scene.camera.lens = lens
        scene.objects.append(tl.Object(shape=tl.Sphere()))
        frames.append(last_of(tl.World(scene, device), 2, size))
    assert frames[1].size == size and np.isfinite(frames[1]["color"]).all()
    for name in "depth", "id", "normal", "motion":
        assert np.array_equal(frames[0][name], frames[1][name])


def test_samples_ignore_the_level(device):
    images = [tl.World(tiled(level=level), device).render((32, 24), 2)["color"] for level in ("fast", "best")]
    assert np.array_equal(*images)


@pytest.mark.parametrize(
    "quality", [{}, {"level": "fast"}, {"level": "best"}, {"reuse": "paths", "adaptive": True}], ids=str
)
@pytest.mark.parametrize("speed", [1, 6])
def test_a_ball_leaves_no_trail(device, quality, speed):
    red = tl.Material(color=(0, 0, 0), specular=0, emission=(1, 0, 0))
    ball = tl.Object(
        shape=tl.Sphere(radius=0.2), position=(-speed / 5, 2.5, 0), velocity=(speed / 2, 0, 0), material=red
    )
    scene = tl.Scene(camera=looking_down(5, 4), sky=tl.UniformSky(), objects=[floor(TILES), ball])
    scene.quality = tl.Quality(**quality)
    frame = last_of(tl.World(scene, device), 24, (96, 96))
    red, green, _ = frame["color"][minimum_filter(frame["id"] == 1, 9)].T
    assert np.maximum(red - green - 0.02, 0).sum() < 0.01 * (frame["id"] == 2).sum()  # it sheds a little red light


@pytest.mark.parametrize("level", ["high", "fast"])
def test_a_thread_of_light_keeps_its_brightness_under_a_slow_camera(device, level):
    thread = tl.Object(
        shape=tl.Rectangle(size=(0.01, 9)), position=(0, 0.001, 0), material=matte(0, emission=(1, 1, 1))
    )
    scene = tiled(2, level=level)
    scene.sky, scene.objects = None, [floor(matte(0)), thread]
    world = tl.World(scene, device)
    image = np.mean([last_of(world, 4, (64, 64))["color"] for _ in range(16)][8:])
    assert image == pytest.approx(world.render((64, 64), 64)["color"].mean(), rel=0.15)


def test_a_reflection_stays_sharp_and_in_its_place_while_the_camera_moves(device):
    wet = tl.Material(color=(0.005,) * 3, roughness=0.06, ior=2)
    lamp = tl.Object(shape=tl.Box(size=(0.4, 3, 0.1)), position=(0, 1.5, -6), material=matte(0, emission=(5, 5, 5)))
    scene = tl.Scene(camera=tl.Camera(position=(0, 1, 2), look_at=(0, 0, 0), orbit=10), objects=[floor(wet, 30), lamp])
    world = tl.World(scene, device)
    row, truth = last_of(world, 30, (128, 96))["color"], world.render((128, 96), 64)["color"]
    row, truth = (image[30:45].mean(axis=(0, 2)) for image in (row, truth))
    centres = [np.average(np.arange(128), weights=it) for it in (row, truth)]
    assert centres[0] == pytest.approx(centres[1], abs=LAG) and row.max() == pytest.approx(truth.max(), rel=0.1)


@wp.kernel
def draw(values: wp.array3d[wp.vec4]):
    n, y, x = wp.tid()
    a, b = blue(wp.uint32(5), 2, z_order(wp.vec2i(x, y)), n), stratified(wp.uint32(64 * y + x), 2, n)
    values[n, y, x] = wp.vec4(a[0], a[1], b[0], b[1])


def test_blue_noise_lacks_low_frequencies_and_is_even_over_time(machine):
    values = wp.zeros((16, 64, 64), wp.vec4, machine.device)
    wp.launch(draw, values.shape, [values], device=machine.device)
    values = values.numpy()
    power = np.abs(np.fft.fft2(values - 0.5, axes=(1, 2))[:, :6, :6]) ** 2
    assert power[..., :2].mean() < 0.1 * power[..., 2:].mean()
    strata = np.sort((4 * values[..., 0]).astype(int) + 4 * (4 * values[..., 1]).astype(int), axis=0)
    assert (strata == np.arange(16)[:, None, None]).all()
