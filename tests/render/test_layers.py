"""Whole materials, many lights and the preview."""

import numpy as np
import pytest
import trimesh
from gltfs import Gltf
from support import color, floor, looking_down, matte, regions

import tarnlight as tl

CLOSE = tl.Camera(position=(0, 0, 20), look_at=(0, 0, 0), fov=4)  # a ball of radius 1 fills it
WHITES = {
    "rough metal": ({"metallic": 1, "roughness": 1}, 0.995),
    "plastic": ({"roughness": 0.3}, 0.995),
    "varnished": ({"clearcoat": 1}, 0.99),
    "varnished metal": ({"metallic": 1, "roughness": 0.6, "clearcoat": 1}, 0.95),
    "velvet": ({"sheen": (1, 1, 1)}, 0.985),
    "frosted glass": ({"transmission": 1, "roughness": 0.7}, 0.99),
    "half glass": ({"transmission": 0.5, "roughness": 0.4}, 0.99),
    "wax": ({"subsurface": 1, "subsurface_radius": (1, 0.2, 0.02)}, 0.99),
}


def furnace(material, **quality):
    ball = tl.Object(shape=tl.Sphere(radius=1), material=tl.Material(color=(1, 1, 1), **material))
    return tl.Scene(camera=CLOSE, sky=tl.UniformSky(), objects=[ball], quality=tl.Quality(**quality))


@pytest.mark.parametrize("name", WHITES)
def test_a_white_material_vanishes_in_a_furnace(device, name):
    material, least = WHITES[name]
    means = color(device, furnace(material), 48, 128).mean(axis=(0, 1))
    assert least < means.min() and means.max() < 1.008


@pytest.mark.parametrize("name", ["rough metal", "frosted glass"])
def test_without_compensation_rough_things_lose_light(device, name):
    assert 0.3 < color(device, furnace(WHITES[name][0], compensation=False), 32, 32).mean() < 0.85


@pytest.mark.parametrize("samples", [None, 256])
def test_a_thin_slab_passes_light_by_its_depth_in_each_channel(device, samples):
    depths = np.array([0.2, 0.1, 0.04])
    slab = tl.Object(shape=tl.Box(size=(50, 0.1, 50)), material=matte(1, subsurface=1, subsurface_radius=depths))
    lights = [tl.Sun(direction=(0, 1, 0), irradiance=(np.pi,) * 3)]
    scene = tl.Scene(camera=looking_down(5, 1), lights=lights, objects=[slab])
    np.testing.assert_allclose(
        color(device, scene, 48, samples).mean(axis=(0, 1)), np.exp(-0.1 / depths), rtol=0.02 if samples else 0.06
    )


def panel(folder, side, texture=None):
    """A glowing square, 8 across and half a metre over the floor, of twice `side` squared triangles that face down."""
    gltf, (x, z) = Gltf(folder), np.meshgrid(*[np.linspace(-4, 4, side + 1)] * 2, indexing="ij")
    a = (np.arange(side)[:, None] * (side + 1) + np.arange(side)).ravel()
    faces = np.column_stack([a, a + side + 1, a + 1, a + 1, a + side + 1, a + side + 2])
    glow = {"emissiveFactor": [1, 0.5, 1]} | ({"emissiveTexture": gltf.texture(texture)} if texture else {})
    points = np.column_stack([x.ravel(), 0.5 + 0 * x.ravel(), z.ravel()])
    gltf.node(gltf.mesh(points, faces, gltf.material((0, 0, 0, 1), **glow), TEXCOORD_0=points[:, ::2] / 8 + 0.5))
    return tl.Object(shape=tl.Model(path=str(gltf.save())))


def form_factor(x, z):
    """From a point half a metre under a corner of a rectangle."""
    a, b = x / np.hypot(x, 0.5), z / np.hypot(z, 0.5)
    return (a * np.arctan(z / np.hypot(x, 0.5)) + b * np.arctan(x / np.hypot(z, 0.5))) / (2 * np.pi)


def test_a_hundred_thousand_glowing_triangles_light_a_floor_rightly_and_with_little_noise(device, tmp_path):
    scene = tl.Scene(camera=looking_down(0.4, 0.02), objects=[floor(matte(1)), panel(tmp_path, 224)])
    seen = color(device, scene, 64, 16)
    np.testing.assert_allclose(seen.mean(axis=(0, 1)), 4 * form_factor(4, 4) * np.array([1, 0.5, 1]), rtol=0.01)
    assert seen[..., 0].std() < 0.25


def test_a_glowing_texture_lights_what_lies_under_its_bright_half(device, tmp_path):
    objects = [floor(matte(1)), panel(tmp_path, 3, [[0, 255]])]
    seen = color(device, tl.Scene(camera=looking_down(0.4, 0.01, x=-0.3), objects=objects), 64, 64)[..., 0].mean()
    assert seen == pytest.approx(2 * (form_factor(4.3, 4) - form_factor(0.3, 4)), rel=0.015)


def test_a_thousand_lamps_add_up_with_little_noise_and_after_a_move(device):
    places = np.random.default_rng(0).uniform((-30, 1, -30), (30, 2, 30), (1000, 3))
    lights = [tl.Point(position=place, intensity=(1, 1, 1)) for place in places]
    world = tl.World(tl.Scene(camera=looking_down(0.5, 0.01), lights=lights, objects=[floor(matte(1))]), device)
    for _ in range(2):
        seen = world.render((64, 64), 8)["color"]
        each = places[:, 1] / np.linalg.norm(places, axis=1) ** 3 / np.pi
        assert seen.mean() == pytest.approx(each.sum(), rel=0.015)
        assert seen.var() < len(each) ** 2 * each.var() / 8 / 50  # a fiftieth of that of an even choice
        places[7] = 0, 0.7, 0
        world.set("lights.7.position", places[7])


def test_a_glowing_mesh_casts_the_caustic_that_a_glowing_box_does(device, tmp_path):
    trimesh.creation.box().export(tmp_path / "box.stl")
    pane = tl.Object(shape=tl.Box(size=(20, 0.1, 20)), position=(0, 1, 0), material=tl.Material(transmission=1))
    means = []
    for shape in tl.Box(), tl.Model(path=str(tmp_path / "box.stl")):
        lamp = tl.Object(shape=shape, position=(0, 2, 0), material=matte(0, emission=(5, 5, 5)))
        means.append(
            color(device, tl.Scene(camera=looking_down(0.9, 3), objects=[floor(matte(0.5)), pane, lamp]), 32, 48).mean()
        )
    assert means[1] == pytest.approx(means[0], rel=0.03) and means[0] > 0.02


@pytest.mark.parametrize(
    "material",
    [
        {"specular": 0},
        {"roughness": 0.4},
        {"metallic": 1, "roughness": 0.3},
        {"metallic": 1, "roughness": 0},
        {"clearcoat": 1},
    ],
    ids=["matte", "plastic", "metal", "mirror", "varnished"],
)
def test_the_preview_of_a_lone_ball_is_near_its_true_picture(device, material):
    ball = tl.Object(shape=tl.Sphere(radius=1), material=tl.Material(color=(0.8, 0.5, 0.3), **material))
    world = tl.World(
        tl.Scene(camera=CLOSE, sky=tl.Studio(), objects=[ball], quality=tl.Quality(level="preview")), device
    )
    quick = world.render((64, 64))
    assert quick["id"].all()
    if material.get("roughness") == 0:  # no pixel's centre need find the small sun's image
        np.testing.assert_allclose(
            *(np.median(it["color"], axis=(0, 1)) for it in (quick, world.render((64, 64), 4))), rtol=0.02
        )
    else:
        np.testing.assert_allclose(
            regions(quick["color"], 2), regions(world.render((64, 64), 64)["color"], 2), rtol=0.06
        )
