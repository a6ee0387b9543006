"""Water and bodies against voxels."""

import numpy as np
import pytest
from support import GLASS, looking_down, matte, regions

import tarnlight as tl
from tarnlight.geometry.voxels.brushes import Brushes
from tarnlight.geometry.voxels.skin import closed_faces, faces_in, triangles_of
from tarnlight.geometry.voxels.tree import Tree


def enclosed(quads):
    triangles = triangles_of(quads)
    return np.linalg.det(triangles.points[triangles.faces].astype(float)).sum() / 6


def land(size, voxel, **keys):
    return tl.Object(name="land", shape=tl.Voxels(size=size, voxel=voxel), position=(0, size[1] / 2, 0), **keys)


@pytest.mark.parametrize("grain", range(5))
def test_the_skin_encloses_the_cubes_that_hold_voxels(machine, grain):
    random, tree, side = np.random.default_rng(grain), Tree(machine, (64, 48, 80)), 1 << grain
    dense = (random.random(tree.shape) < 0.5 / side**3).astype(np.uint8)
    dense[:40, :20] = 1
    Brushes(tree).array((0, 0, 0), dense)
    cubes = dense.reshape(64 // side, side, 48 // side, side, 80 // side, side).any(axis=(1, 3, 5))
    assert enclosed(closed_faces(tree, np.array([(0, 0, 0), (99, 99, 99)]), grain)) == pytest.approx(
        cubes.sum() * side**3
    )
    chunks = [faces_in(tree, 32 * np.array(chunk), 32) for chunk in np.ndindex(2, 2, 3)]
    assert enclosed(np.concatenate(chunks)) == pytest.approx(dense.sum())


@pytest.mark.parametrize("voxel", [0.05, 0.01])
def test_a_wall_one_voxel_thick_holds_water_until_it_is_dug_through(device, voxel):
    liquid = tl.Liquid(bounds=((-0.6, 0, -0.2), (0.6, 0.6, 0.2)), cell=0.05)
    liquid.fill = [tl.Fill(bounds=((-0.6, 0, -0.2), (0, 0.3, 0.2)))]
    world = tl.World(tl.Scene(objects=[land((8, 1, 8), voxel)], liquid=liquid), device)
    voxels = world["land"].voxels
    voxels[voxels.shape[0] // 2] = 1
    world.step(0.5)
    assert world.heights([(-0.3, 0), (0.3, 0)]) == pytest.approx([0.3, 0], abs=0.004)
    assert world["land"].wrench[0] == pytest.approx(998 * 9.81 * 0.4 * 0.3**2 / 2, rel=0.02)
    volume = world.measure()["liquid"]["volume"]
    voxels.dig((0, 0, 0), 0.15)
    world.step(3)
    levels = world.heights(
        [[(side * x, z) for x in np.arange(0.1, 0.6, 0.05) for z in (-0.1, 0.1)] for side in (-1, 1)]
    )
    assert levels.mean(axis=1) == pytest.approx(0.15, abs=0.015)
    assert world.measure()["liquid"]["volume"] == pytest.approx(volume, rel=0.01)


def test_a_basin_of_voxels_is_filled_and_carries_its_water(device):
    liquid = tl.Liquid(bounds=((-0.5, 0, -0.4), (1, 0.6, 0.4)), cell=0.04, fill=[tl.Fill(inside="land", volume=0.02)])
    path = [tl.Keyframe(time=1.5, position=(0.5, 0.25, 0))]
    world = tl.World(tl.Scene(objects=[land((0.5, 0.4, 0.5), 0.05, keyframes=path)], liquid=liquid), device)
    world["land"].voxels[...] = 1
    world["land"].voxels[1:-1, 1:, 1:-1] = 0
    world.step(1.5)
    assert world["land"].contents.volume == pytest.approx(0.02, rel=0.01)
    assert world["land"].contents.level == pytest.approx(0.1 + 0.02 / 0.4**2, abs=0.005)


def test_voxels_beside_the_water_do_not_touch_it(device):
    liquid = tl.Liquid(bounds=((-0.3, 0, -0.3), (0.3, 0.4, 0.3)), cell=0.05, depth=0.2)
    world = tl.World(tl.Scene(objects=[land((8, 1, 8), 0.05)], liquid=liquid), device)
    world["land"].voxels[:20] = 1
    world.step(0.2)
    assert world.measure()["liquid"]["volume"] == pytest.approx(0.072, rel=0.002) and not world["land"].wrench.any()


def field_with(device, *bodies):
    """A square kilometre, whose top is at y = 2."""
    world = tl.World(tl.Scene(objects=[land((1000, 4, 1000), 0.0625), *bodies]), device)
    world["land"].voxels[7800:8400, :32, 7900:8100] = 1
    return world


def test_a_body_rests_on_voxels_and_falls_when_they_are_dug_away(device):
    world = field_with(
        device, tl.Object(shape=tl.Box(size=(0.4, 0.4, 0.4)), position=(0, 6, 0), body=tl.Body(density=500))
    )
    world.step(2)
    assert world[1].position == pytest.approx((0, 2.2, 0), abs=0.002)
    world["land"].voxels[7990:8010, 16:, 7990:8010] = 0
    world.step(1.5)
    assert world[1].position == pytest.approx((0, 1.2, 0), abs=0.002)


def test_bodies_slide_and_roll_over_the_joins_between_chunks(device):
    keys = {"body": tl.Body(density=500), "velocity": (7, 0, 0)}
    box = tl.Object(shape=tl.Box(size=(0.6, 0.2, 0.6)), position=(0, 2.1, 0), **keys)
    world = field_with(device, box, tl.Object(shape=tl.Sphere(radius=0.2), position=(0, 2.2, 2.5), **keys))
    world.step(2)
    assert world[1].position == pytest.approx((7**2 / (2 * 0.5 * 9.81), 2.1, 0), abs=0.1)
    assert world[2].velocity == pytest.approx((5, 0, 0), abs=0.05)


def test_a_dug_world_with_water_and_a_body_resumes_bit_for_bit(device, tmp_path):
    ball = tl.Object(
        shape=tl.Sphere(radius=0.1), position=(0.1, 0.6, 0), velocity=(1, 0, 0), body=tl.Body(density=2000)
    )
    liquid = tl.Liquid(bounds=((-0.5, 0, -0.3), (0.5, 0.8, 0.3)), cell=0.05, depth=0.35)
    world = tl.World(tl.Scene(objects=[land((4, 0.2, 4), 0.025), ball], liquid=liquid), device)
    world["land"].voxels[...] = 1
    world.step(0.1)
    world["land"].voxels.dig((0.2, 0.2, 0), 0.15)
    world.step(0.1)
    snapshot = world.snapshot()
    world.save(tmp_path / "a.state")
    world.step(0.4)
    straight = world.measure()
    world["land"].voxels.dig((-0.2, 0.2, 0), 0.15)
    world.step(0.05)
    world.restore(snapshot)
    for resumed in world, tl.World.load(tmp_path / "a.state", device):
        resumed.step(0.4)
        assert resumed.measure() == straight


def test_a_caustic_falls_on_voxels_as_on_a_box(device):
    ball = tl.Object(shape=tl.Sphere(), position=(0, 1.9, 0), material=GLASS)
    scene = tl.Scene(
        camera=looking_down(1.3, 2), lights=[tl.Sun()], objects=[land((4, 1, 4), 0.125, material=matte(0.5)), ball]
    )
    world = tl.World(scene, device)
    world["land"].voxels[...] = 1
    voxels = world.render((48, 48), 32)["color"]
    world.set("objects.land.shape", tl.Box(size=(4, 1, 4)))
    assert regions(voxels, 3) == pytest.approx(regions(world.render((48, 48), 32)["color"], 3), rel=0.03, abs=0.002)
    assert voxels.max() > 5 * 0.5 * 3 / np.pi


def test_a_body_that_is_built_over_is_lifted_out(device):
    world = field_with(
        device, tl.Object(shape=tl.Sphere(radius=0.15), position=(0, 2.15, 0), body=tl.Body(density=500))
    )
    world.step(0.1)
    world["land"].voxels[7900:8100, 32:40, 7900:8100] = 1
    world.step(1)
    assert world[1].position == pytest.approx((0, 2.65, 0), abs=0.002)


@pytest.mark.parametrize("height", np.linspace(1, 1.35, 6))
def test_a_fast_body_does_not_pass_through_fine_voxels(device, height):
    ball = tl.Object(
        shape=tl.Sphere(radius=0.02), position=(0, height, 0), velocity=(0, -50, 0), body=tl.Body(density=500)
    )
    world = tl.World(tl.Scene(objects=[land((1, 0.1, 1), 0.005), ball]), device)
    world["land"].voxels[...] = 1
    world.step(0.1)
    assert world[1].position[1] > 0.1


def test_a_large_volume_can_be_put_elsewhere_in_water_but_not_driven(device):
    liquid = tl.Liquid(bounds=((-0.5, 0, -0.3), (0.5, 0.6, 0.3)), cell=0.05, depth=0.3)
    world = tl.World(tl.Scene(objects=[land((160, 128, 160), 0.0625)], liquid=liquid), device)
    world["land"].voxels[1200:1400, :2, 1200:1400] = 1
    world.step(0.05)
    with pytest.raises(tl.InputError, match=r"objects\.land: spans .* keep it still"):
        world["land"].drive((0.01, 64, 0))
    world.set("objects.land.position", (0.01, 64, 0))
    world.step(0.2)
    assert world.heights([(0, 0)]) == pytest.approx(0.3, abs=0.003)
    assert world.measure()["liquid"]["volume"] == pytest.approx(0.6 * 0.175, rel=0.005)
