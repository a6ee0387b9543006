"""Light in and through the liquid."""

import numpy as np
import pytest
from support import color, floor, fresnel, looking_down, matte

import tarnlight as tl
from tarnlight.optics import spectrum

WATER = 1.333


def tank(depth, side=2, **more):
    bounds = (-side / 2, 0, -side / 2), (side / 2, depth + 0.5, side / 2)
    return tl.Liquid(
        **{"bounds": bounds, "cell": side / 12, "depth": depth, "ior": WATER, "absorption": (0, 0, 0), **more}
    )


@pytest.mark.parametrize("samples", [64, None])
def test_the_sunlit_floor_scene_gives_its_answer(device, shared, samples):
    image = color(device, tl.load(shared("scenes/sunlit-floor.toml")), 48, samples)
    assert image[16:32, 16:32].mean(axis=(0, 1)) == pytest.approx([0.0824, 0.1026, 0.1078], rel=0.03)


def test_a_sine_surface_focuses_at_the_predicted_depth(device):
    slope, wavelength = 0.1, 0.2
    focus = WATER / (WATER - 1) / (slope * 2 * np.pi / wavelength)
    ripples = tl.Ripples(wavelength=wavelength, slope=slope / np.sqrt(2), count=1)

    def light_across(share):
        """Over one wavelength of a dark floor at this share of the focal depth, seen from under the water."""
        liquid = tank(share * focus, 1.2, ripples=ripples)
        scene = tl.Scene(camera=looking_down(0.3, wavelength / 8), lights=[tl.Sun()], liquid=liquid)
        scene.objects = [floor(matte(0.01))]
        return color(device, scene, (256, 32), 48).mean(axis=(0, 2)) / (0.01 / np.pi * 3 * (1 - fresnel(1.0, WATER)))

    # Short of the focus the brightest line is 1 / (1 - depth / focus), and the darkest 1 / (1 + depth / focus).
    halfway = light_across(0.5).reshape(-1, 4).mean(axis=1)
    assert halfway.max() == pytest.approx(2, rel=0.03)
    assert halfway.min() == pytest.approx(2 / 3, rel=0.03)
    assert light_across(0.75).max() == pytest.approx(4, rel=0.05)
    # Past it the line has split in two, as far apart as the folds of x - 1.5 sin(kx) / k.
    beyond = light_across(1.5)
    beyond = np.roll(
        beyond, 128 - round(np.angle(beyond @ np.exp(2j * np.pi * np.arange(256) / 256)) / 2 / np.pi * 256)
    )
    apart = (128 + beyond[128:].argmax() - beyond[:128].argmax()) / 256
    assert apart == pytest.approx((np.sqrt(1.5**2 - 1) - np.arccos(1 / 1.5)) / np.pi, abs=0.015)


@pytest.mark.parametrize("samples", [16, None])
def test_a_fisheye_under_water_sees_snells_window(device, samples):
    camera = tl.Camera(position=(0, 0.4, 0), look_at=(0, 1, 0), fov=120, lens="fisheye")
    scene = tl.Scene(camera=camera, sky=tl.UniformSky(), liquid=tank(0.5, 6), objects=[floor(matte(0))])
    row = color(device, scene, 201, samples)[100, 100:, 1]
    angle = 2 * np.arcsin(np.arange(101) / 100.5 * np.sin(np.radians(30)))
    inside, outside = (side * (angle - np.arcsin(1 / WATER)) > 0.04 for side in (-1, 1))
    assert row[inside] == pytest.approx(WATER**2 * (1 - fresnel(np.cos(angle[inside]), 1 / WATER)), rel=0.01)
    assert row[outside] == pytest.approx(0, abs=1e-4)


def test_pure_water_colours_a_lamp_by_its_spectrum(device):
    liquid = tank(4, 6, ior=None, absorption=None)
    scene = tl.Scene(camera=looking_down(3, 0.05), liquid=liquid, objects=[floor(matte(0, emission=(1, 1, 1)))])
    nm, colors = spectrum.bands()
    expected = np.exp(-3 * spectrum.water_absorption(nm)) @ colors / len(nm)
    assert color(device, scene, samples=4).mean(axis=(0, 1)) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("source", "samples"),
    [(source, 48) for source in ("point", "spot", "beam", "object", "sky")] + [("point", None), ("object", None)],
)
def test_every_kind_of_light_reaches_the_bottom(device, source, samples):
    """Straight down, a source 1 m above water 0.5 m deep is as good as 1 + 0.5 / ior away."""
    falloff = (1 - fresnel(1.0, WATER)) / (1 + 0.5 / WATER) ** 2
    scene = tl.Scene(camera=looking_down(0.3, 0.1), liquid=tank(0.5, 3), objects=[floor(matte(0.01))])
    expected = 10 * falloff
    if source == "point":
        scene.lights = [tl.Point(position=(0, 1.5, 0))]
    elif source == "spot":
        scene.lights = [tl.Spot(position=(0, 1.5, 0), angle=20)]
    elif source == "beam":
        scene.lights, expected = [tl.Beam(position=(0, 1.5, 0), radius=0.2)], 100 * (1 - fresnel(1.0, WATER))
    elif source == "object":
        glow = matte(0, emission=(10 / (np.pi * 0.05**2),) * 3)
        scene.objects.append(tl.Object(shape=tl.Sphere(radius=0.05), position=(0, 1.5, 0), material=glow))
    else:
        cosines = (np.arange(1000) + 0.5) / 1000
        scene.sky, expected = tl.UniformSky(), 2 * np.pi * np.mean((1 - fresnel(cosines, WATER)) * cosines)
        scene.liquid = tank(0.5, 12, cell=0.25)
    mean = color(device, scene, samples=samples).mean()
    assert mean == pytest.approx(0.01 / np.pi * expected, rel=0.025 if samples else 0.06)


def test_a_lamp_under_water_lights_the_bottom_directly(device):
    scene = tl.Scene(
        camera=looking_down(0.3, 0.02), objects=[floor(matte(0.01))], lights=[tl.Point(position=(0, 0.5, 0))]
    )
    scene.liquid = tank(2, 6, absorption=(0.4, 0.4, 0.4))
    assert color(device, scene, samples=16).mean() == pytest.approx(0.01 / np.pi * 40 * np.exp(-0.4 * 0.8), rel=0.01)


def test_water_leaves_no_air_gap_against_floor_or_wall(device):
    """Past the critical angle a film of air would mirror the dark sky instead of showing the glow."""
    glow = matte(0, emission=(1, 1, 1))
    wall = tl.Object(shape=tl.Box(size=(0.2, 3, 4)), position=(1.1, 1, 0), material=glow)
    back = tl.Object(shape=tl.Box(size=(4, 3, 0.2)), position=(0, 1, -1.1), material=glow)
    post = tl.Object(shape=tl.Sphere(radius=0.2), position=(0.6, 0.2, -0.5), material=glow)
    camera = tl.Camera(position=(0.8, 0.15, 0.9), look_at=(0.9, 0, 0), fov=12)
    world = tl.World(tl.Scene(camera=camera, liquid=tank(0.8), objects=[floor(glow), wall, back, post]), device)
    world.step(0.1)
    assert world.render((48, 48), 4)["color"] == pytest.approx(1, abs=1e-3)


def test_a_model_stands_in_water_under_a_photographed_sky(device, shared, tmp_path):
    path = tmp_path / "koala.toml"
    path.write_text(f"""
        camera = {{ position = [1.2, 1.1, 1.6], look_at = [0, 0.35, 0] }}
        sky = {{ type = "image", path = '{shared("data/env/rooitou_park_1k.hdr").resolve()}' }}
        liquid = {{ bounds = [[-1, 0, -1], [1, 1, 1]], cell = 0.08, depth = 0.3, ripples = {{}} }}
        [[objects]]
        shape = {{ type = "model", path = '{shared("data/meshes/koala.obj").resolve()}', fit = 1 }}
        position = [0, 0.45, 0]
        [[objects]]
        shape = {{ type = "box", size = [6, 0.2, 6] }}
        position = [0, -0.1, 0]
    """)
    world = tl.World(tl.load(path), device)
    world.step(0.1)
    quick, exact = world.render((96, 64)), world.render((96, 64), 48)
    for number in (1, 2, 3):
        shown = exact["id"] == number
        assert shown.mean() > 0.03
        assert quick["color"][shown].mean(axis=0) == pytest.approx(exact["color"][shown].mean(axis=0), rel=0.1)
