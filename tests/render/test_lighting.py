"""Direct and indirect light against closed forms."""

import numpy as np
import pytest
from support import GLASS, color, floor, fresnel, looking_down, matte

import tarnlight as tl
from tarnlight.formats.images import read_image

BOTH = pytest.mark.parametrize("samples", [64, None], ids=["converging", "real time"])


@BOTH
def test_the_furnace_scene_gives_its_answer(device, shared, samples):
    image = color(device, tl.load(shared("scenes/furnace.toml")), samples=samples)
    assert image[12:20, 12:20] == pytest.approx(0.5, rel=0.01)
    assert image[0, 0] == pytest.approx(1, rel=0.01)


def test_glass_water_and_white_paint_vanish_in_a_furnace(device):
    objects = [
        tl.Object(shape=tl.Sphere(radius=0.3), position=(0, 0.4, 0), material=GLASS),
        tl.Object(shape=tl.Sphere(radius=0.1), position=(0, 0.4, 0), material=tl.Material(transmission=1, ior=1.1)),
        tl.Object(shape=tl.Prism(side=0.3, height=0.5), position=(0.4, 0.3, 0.2), material=GLASS),
        tl.Object(shape=tl.Box(size=(0.2, 0.6, 0.2)), position=(-0.4, 0.2, 0), rotation=(0, 30, 0), material=matte(1)),
    ]
    liquid = tl.Liquid(bounds=((-0.7, 0, -0.5), (0.7, 1, 0.5)), cell=0.1, depth=0.35, absorption=(0, 0, 0), ior=1.33)
    image = color(device, tl.Scene(sky=tl.UniformSky(), objects=objects, liquid=liquid), samples=128)
    assert image[8:24, 8:24].mean() == pytest.approx(1, abs=0.005)


@BOTH
@pytest.mark.parametrize(
    ("light", "irradiance"),
    [
        (tl.Sun(direction=(0.6, -0.8, 0), irradiance=(2, 2, 2)), 1.6),
        (tl.Sun(direction=(0, -1, 0), irradiance=(2, 2, 2), angle=40), 2),
        (tl.Point(position=(3, 4, 0), intensity=(50, 50, 50)), 50 / 25 * 0.8),
        (tl.Spot(position=(3, 4, 0), direction=(-3, -4, 0), intensity=(50, 50, 50)), 50 / 25 * 0.8),
        (tl.Spot(position=(3, 4, 0), angle=60), 0),
        (tl.Beam(position=(3, 4, 0), direction=(-3, -4, 0), radius=0.2, irradiance=(2, 2, 2)), 1.6),
        (tl.Beam(position=(0.5, 4, 0), radius=0.2), 0),
    ],
)
def test_each_light_gives_its_irradiance(device, light, irradiance, samples):
    scene = tl.Scene(camera=looking_down(1, 0.02), lights=[light], objects=[floor(matte(0.5))])
    assert color(device, scene, samples=samples).mean() == pytest.approx(0.5 * irradiance / np.pi, rel=0.01)


def test_many_lights_add_up(device):
    around = np.linspace(0, 2 * np.pi, 37, endpoint=False)
    lights = [
        tl.Point(position=(3 * np.cos(a), 4, 3 * np.sin(a)), intensity=(n, n, n)) for n, a in enumerate(around, 1)
    ]
    scene = tl.Scene(camera=looking_down(1, 0.02), lights=[*lights, tl.Sun()], objects=[floor(matte(1))])
    assert color(device, scene, samples=64).mean() == pytest.approx((37 * 19 / 25 * 0.8 + 3) / np.pi, rel=0.01)


def square_form_factor(half, height):
    x = half / np.hypot(half, height)
    return 4 / np.pi * x * np.arctan(x)


@pytest.mark.parametrize(
    ("shape", "placing", "form_factor"),
    [
        (tl.Sphere(radius=0.5), {}, 0.25 / 4),
        (tl.Sphere(radius=0.5), {"scale": (2, 0.5, 2)}, 1 / (1 + 4 - 0.25**2)),
        (tl.Box(size=(1, 0.4, 1)), {"rotation": (0, 25, 0)}, square_form_factor(0.5, 1.8)),
        (tl.Rectangle(size=(1, 1)), {"rotation": (180, 0, 0)}, square_form_factor(0.5, 2)),
        (tl.Rectangle(size=(1, 1)), {}, 0),
        (tl.Prism(), {"rotation": (90, 0, 0)}, square_form_factor(0.5, 2 - np.sqrt(3) / 4)),
    ],
)
def test_a_glowing_object_lights_the_floor_by_its_form_factor(device, shape, placing, form_factor):
    lamp = tl.Object(shape=shape, position=(0, 2, 0), material=matte(0, emission=(5, 5, 5)), **placing)
    scene = tl.Scene(camera=looking_down(1, 0.02), objects=[floor(matte(0.5)), lamp])
    assert color(device, scene, samples=64).mean() == pytest.approx(2.5 * form_factor, rel=0.01)


def test_a_closed_glowing_room_sums_every_bounce(device):
    turns = (0, 0, 0), (180, 0, 0), (90, 0, 0), (-90, 0, 0), (0, 0, 90), (0, 0, -90)
    places = (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1), (1, 0, 0), (-1, 0, 0)
    paint, sheet = matte(0.8, emission=(1, 1, 1)), tl.Rectangle(size=(2, 2))
    walls = [tl.Object(shape=sheet, rotation=r, position=p, material=paint) for r, p in zip(turns, places, strict=True)]
    scene = tl.Scene(camera=tl.Camera(position=(0, 0, 0.5), look_at=(0, 0, 0)), objects=walls)
    assert color(device, scene, samples=64).mean() == pytest.approx(1 / (1 - 0.8), rel=0.01)
    scene.quality.bounces = 1
    assert color(device, scene, samples=64).mean() == pytest.approx(1 + 0.8 + 0.64, rel=0.01)


@BOTH
def test_a_photographed_sky_lights_the_floor_by_its_integral(device, shared, samples):
    path = shared("data/env/rooitou_park_1k.hdr")
    sky = read_image(path).astype(float)
    down = (np.arange(len(sky)) + 0.5) / len(sky) * np.pi
    irradiance = np.maximum(np.cos(down) * np.sin(down), 0) @ sky.mean(axis=1) * 2 * np.pi**2 / len(sky)
    scene = tl.Scene(camera=looking_down(1, 1), sky=tl.ImageSky(path=str(path)), objects=[floor(matte(1))])
    mean = color(device, scene, 64, samples).mean(axis=(0, 1))
    assert mean == pytest.approx(irradiance / np.pi, rel=0.01 if samples else 0.03)


@BOTH
def test_a_tinted_slab_transmits_as_fresnel_and_beer_say(device, samples):
    slab = tl.Object(shape=tl.Box(size=(9, 0.5, 9)), material=tl.Material(transmission=1, absorption=(0.2, 1, 3)))
    lamp = tl.Object(shape=tl.Rectangle(size=(9, 9)), position=(0, -1, 0), material=matte(0, emission=(1, 1, 1)))
    through, r = np.exp(-0.5 * np.array([0.2, 1, 3])), fresnel(1.0, 1.5)
    mean = color(device, tl.Scene(camera=looking_down(5, 0.05), objects=[slab, lamp]), samples=samples).mean(
        axis=(0, 1)
    )
    assert mean == pytest.approx((1 - r) ** 2 * through / (1 - (r * through) ** 2), rel=0.005 if samples else 0.05)


@pytest.mark.parametrize("samples", [16, None])
@pytest.mark.parametrize("turn", [0, 180])
def test_a_sheet_of_glass_is_a_window_pane(device, samples, turn):
    pane = tl.Object(shape=tl.Rectangle(), rotation=(turn, 0, 0), material=GLASS)
    lamp = tl.Object(shape=tl.Rectangle(), position=(0, -1, 0), material=matte(0, emission=(1, 0, 0)))
    scene = tl.Scene(camera=looking_down(5, 0.05), sky=tl.UniformSky(radiance=(0, 1, 0)), objects=[pane, lamp])
    assert color(device, scene, samples=samples).mean(axis=(0, 1)) == pytest.approx(
        [0.96 / 1.04, 0.08 / 1.04, 0], rel=0.005
    )


def test_a_camera_inside_glass_sees_its_absorption(device):
    block = tl.Object(shape=tl.Box(size=(9, 9, 9)), material=tl.Material(transmission=1, absorption=(1, 1, 1)))
    scene = tl.Scene(camera=looking_down(1, 0.05), objects=[block, floor(matte(0, emission=(1, 1, 1)), 1)])
    assert color(device, scene, samples=1).mean() == pytest.approx(np.exp(-1), rel=0.002)


def test_glass_nested_past_the_stack_still_conserves_light(device):
    shells = [
        tl.Object(shape=tl.Sphere(radius=1 - n / 8), material=tl.Material(transmission=1, ior=1.1 + n / 10))
        for n in range(6)
    ]
    image = color(device, tl.Scene(camera=looking_down(4, 1), sky=tl.UniformSky(), objects=shells), samples=32)
    assert image.mean() == pytest.approx(1, abs=0.01)
