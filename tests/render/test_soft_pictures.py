import numpy as np
import pytest
from gltfs import HEAD_ON, Gltf, at, png
from softs import VACUUM, cloth, jelly, rope
from support import matte

import tarnlight as tl

QUARTERS = [[(1, 0, 0), (0, 1, 0)], [(0, 0, 1), (1, 1, 0)]]
PIXELS = 255 * np.array(QUARTERS)


def staged(device, *objects, **more):
    scene = tl.Scene(**{"camera": HEAD_ON, "sky": tl.UniformSky(), "gravity": 0, "soft": VACUUM} | more)
    scene.objects = list(objects)
    return tl.World(scene, device)


def banner(**table):
    item = cloth((2, 2), rotation=(90, 0, 0), cell=0.2, **table)
    item.material = matte(1)
    return item


@pytest.mark.parametrize("source", ["colours", "file", "model"])
def test_a_picture_goes_with_its_cloth(device, tmp_path, source):
    (tmp_path / "a.png").write_bytes(png(PIXELS.repeat(8, 0).repeat(8, 1)))
    item = banner(picture=QUARTERS if source == "colours" else tmp_path / "a.png")
    if source == "model":
        gltf = Gltf(tmp_path)
        gltf.node(gltf.mesh(material=gltf.material(texture=gltf.texture(PIXELS))))
        item = tl.Object(name="it", shape=tl.Model(path=gltf.save()), cloth=tl.Cloth(cell=0.2))
    world = staged(device, item)
    for width in 1, 1.8:
        world["it"].soft.points = world["it"].soft.points * (width, 1, 1)
        image = world.render((64, 64), 16)["color"]
        seen = [[at(image, 0.8 * x * width, y) for x in (-1, 1)] for y in (0.5, -0.5)]
        assert seen == pytest.approx(np.array(QUARTERS), abs=0.1)


def test_what_is_clear_in_its_picture_is_cut_out_and_a_state_keeps_the_file(device, tmp_path):
    (tmp_path / "a.png").write_bytes(png(np.array([[(0, 0, 0, 255), (0, 0, 0, 0)]]).repeat(8, 1)))
    staged(device, banner(picture=tmp_path / "a.png")).save(tmp_path / "a.state")
    (tmp_path / "a.png").unlink()
    image = tl.World.load(tmp_path / "a.state", device).render((64, 64), 4)["color"]
    assert (at(image, -0.5, 0)[1], at(image, 0.5, 0)[1]) == pytest.approx((0, 1), abs=0.02)


@pytest.mark.parametrize("samples", [None, 64])
@pytest.mark.parametrize(("way", "share"), [(1, 0.3), (-1, 0.7)])
def test_subsurface_is_the_share_of_light_that_comes_through_cloth(device, samples, way, share):
    item = banner()
    item.material = matte(0.8, subsurface=0.3)
    sun = tl.Sun(direction=(0, 0, way), irradiance=(np.pi,) * 3)
    image = staged(device, item, sky=None, lights=[sun]).render((64, 64), samples)["color"]
    assert image[20:44, 20:44].mean() == pytest.approx(0.8 * share, rel=0.03)


@pytest.mark.parametrize("item", [banner(), jelly(2.0, cell=0.4), rope((-1, 0, 0), (1, 0, 0), radius=0.3, cell=0.2)])
def test_motion_vectors_follow_the_deformation(device, item):
    """It is stretched along x by a tenth, and carried down."""
    world = staged(device, item)
    before = world.render((128, 128))
    world["it"].soft.points = world["it"].soft.points * (1.1, 1, 1) - (0, 0.0625, 0)
    frame = world.render((128, 128))
    x = (np.arange(128) + 0.5) / 32 - 2
    inside = np.abs(x) < 0.95
    assert (before["id"][66, inside] == 1).all()
    expected = np.column_stack([32 * x[inside] * (1 - 1 / 1.1), np.full(inside.sum(), 2)])
    assert frame["motion"][66, inside] == pytest.approx(expected, abs=0.1)
    assert not world.render((128, 128))["motion"].any()


def test_a_soft_body_shows_its_own_surface(device):
    """So at rest it is the picture of the rigid one, however coarse its tetrahedra."""
    glass = tl.Material(transmission=1, absorption=(0.2, 1, 2))
    frames = [
        staged(device, tl.Object(shape=tl.Sphere(radius=1.5), material=glass, elastic=table)).render((48, 48), 32)
        for table in (None, tl.Elastic(cell=0.8))
    ]
    assert (frames[0]["id"] != frames[1]["id"]).mean() < 0.005
    assert frames[1]["color"][12:36, 12:36].mean(axis=(0, 1)) == pytest.approx(
        frames[0]["color"][12:36, 12:36].mean(axis=(0, 1)), rel=0.02
    )
