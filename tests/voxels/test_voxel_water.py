"""Water that flows among voxels."""

import numpy as np
import pytest
from support import floor, looking_down, matte

import tarnlight as tl

VOXEL, WATER = 0.125, 255


def pond(device, shape, *objects, springs=(), **scene):
    """A volume whose corner is at the origin. The springs are given from there."""
    size = VOXEL * np.array(shape)
    springs = [tl.Spring(position=spring.position - size / 2, flow=spring.flow) for spring in springs]
    voxels = tl.Voxels(size=size, voxel=VOXEL, water=True, springs=list(springs))
    land = tl.Object(name="land", shape=voxels, position=size / 2, material=matte(0.5))
    world = tl.World(tl.Scene(objects=[land, *objects], **scene), device)
    return world, world["land"].voxels


def test_the_total_is_unchanged_after_ten_thousand_ticks_with_digging(device):
    world, voxels = pond(device, (27, 40, 21))
    voxels[:, :30], voxels[3:24, 22:36, 3:18] = 1, WATER
    random, total = np.random.default_rng(0), 21 * 14 * 15
    for n in range(200):
        point = random.uniform(0, VOXEL * np.array(voxels.shape))
        voxels.dig(point, random.uniform(0.2, 0.5), along=(0, -1, 0) if n % 2 else None)
        world.step(50 / 60)
        water = voxels.water()
        assert water.sum() == total and water.min() == 0
    materials = voxels[...]
    assert water[:, :10].sum() > 0.1 * total and not water[materials == 1].any()
    world.step(30)
    assert ((voxels[...] >= 240) == (voxels.water() >= 1 / 32)).all()


def test_a_u_tube_comes_to_rest_level(device):
    world, voxels = pond(device, (40, 64, 3))
    voxels[3:-3, 3:] = 1
    voxels[:3, :50] = voxels[:, :3] = WATER
    world.step(60)
    before = voxels.water()
    world.step(1)
    assert (voxels.water() == before).all()
    assert before[[0, -1], :, 1].sum(axis=1) == pytest.approx(26.5, abs=0.1)


def test_a_long_trough_comes_to_rest_level(device):
    world, voxels = pond(device, (256, 24, 2))
    voxels[:64, :16] = WATER
    world.step(600)
    before = voxels.water()
    world.step(1)
    assert (voxels.water() == before).all() and before.sum(axis=1) == pytest.approx(4, abs=0.2)


def test_a_landscapes_lake_is_still_until_it_is_dug_into_and_then_drains(device):
    shape = tl.Voxels(size=(16, 16, 16), voxel=0.25, landscape=tl.Landscape(lakes=12, hills=4, peaks=0, caves=False))
    world = tl.World(tl.Scene(objects=[tl.Object(shape=shape, position=(0, 8, 0))]), device)
    voxels = world[0].voxels
    voxels[4:-4, 2:20, 4:-4] = 0
    lake = voxels.water()
    x, z = np.unravel_index(lake.sum(axis=1).argmax(), (64, 64))
    voxels.dig((x / 4 - 7.9, 12.2, z / 4 - 7.9), 0.1)
    world.step(1)
    assert lake.sum() > 500 and (voxels.water() == lake).all()
    for y in np.arange(4, 12, 0.25):
        voxels.dig((np.clip(x / 4 - 7.9, -6.5, 6.5), y, np.clip(z / 4 - 7.9, -6.5, 6.5)), 1)
    world.step(20)
    assert voxels.water().sum() == lake.sum() and voxels.water(np.s_[:, :20]).sum() > 0.5 * lake.sum()


def test_a_spring_adds_its_flow_and_a_sealed_one_stalls(device):
    springs = [tl.Spring(position=(1, 1.5, 1), flow=0.1), tl.Spring(position=(3.3, 0.3, 1), flow=0.1)]
    world, voxels = pond(device, (32, 16, 16), springs=springs)
    voxels[24:] = 1
    voxels[25:28, 1:4, 7:10] = 0
    world.step(5)
    assert voxels.water(np.s_[:24]).sum() * VOXEL**3 == pytest.approx(0.5, rel=1e-4)
    assert voxels.water(np.s_[24:]).sum() <= 27


def test_a_fall_is_an_unbroken_line_of_foam_that_goes_when_it_stops(device):
    world, voxels = pond(device, (16, 40, 16), springs=[tl.Spring(position=(1, 4.5, 1), flow=0.05)])
    world.step(1)
    assert (voxels[8, 4:34, 8] == 239).all() and not voxels[:7, 4:].any()
    world.set("objects.land.shape.springs", [])
    world.step(2)
    assert not voxels[:, 1:].any()


@pytest.mark.parametrize("flow", [0.1, 5, 500])
def test_a_spring_fills_a_tank_no_further_than_its_own_level(device, flow):
    world, voxels = pond(device, (8, 16, 8), springs=[tl.Spring(position=(0.5, 1, 0.5), flow=flow)])
    world.step(20)
    assert voxels.water().sum() / 64 == pytest.approx(9, abs=1.5)


@pytest.mark.parametrize("material, total", [(0, 0), (WATER, 8000)])
def test_writing_over_moving_water_leaves_just_what_was_written(device, material, total):
    world, voxels = pond(device, (20, 20, 20))
    voxels[:6, 8:, :6] = WATER
    world.step(0.25)
    voxels[...] = material
    assert voxels.water(index=...).sum() == total


def test_water_resumes_bit_for_bit_however_the_steps_are_cut(device, tmp_path):
    world, voxels = pond(device, (40, 24, 20), springs=[tl.Spring(position=(4, 2, 1))])
    voxels[:, :4], voxels[:12, 4:20] = 1, WATER
    world.step(0.3)
    voxels.dig((1, 2.9, 1), 0.3, along=(0, -1, 0))
    snapshot = world.snapshot()
    world.save(tmp_path / "a.state")
    world.step(1)
    water, materials = voxels.water(), voxels[...]
    world.restore(snapshot)
    for resumed in world, tl.World.load(tmp_path / "a.state", device):
        for _ in range(25):
            resumed.step(0.04)
        assert (resumed["land"].voxels.water() == water).all() and (resumed["land"].voxels[...] == materials).all()


def test_water_is_drawn_at_its_level_and_absorbs_by_its_depth(device):
    camera = looking_down(6, 0.5)
    camera.position, camera.look_at = (2, 6, 2), (2, 0, 2)
    scene = {"camera": camera, "lights": [], "sky": None}
    world, voxels = pond(device, (32, 16, 32), floor(matte(0, emission=(1, 1, 1))), **scene)
    voxels[:, :5], voxels[:, 5] = WATER, 243
    frame, depth = world.render((8, 8), 256), 5.25 * VOXEL
    assert frame["depth"] == pytest.approx(6 - depth, abs=1e-4) and frame["normal"][..., 1] == pytest.approx(1)
    green = frame["color"][..., 1].mean()
    voxels[:, 5:9], voxels[:, 9] = WATER, 243
    assert world.render((8, 8), 256)["color"][..., 1].mean() / green == pytest.approx(np.exp(-0.22 * 0.5), rel=0.02)


def test_a_camera_under_water_sees_it_absorb(device):
    camera = tl.Camera(position=(1, 1.7, 1), look_at=(1, 0, 1), up=(0, 0, 1), fov=5)
    world, voxels = pond(device, (16, 16, 16), camera=camera)
    world.set("objects.land.material", matte(0, emission=(1, 1, 1)))
    voxels[:, :4], voxels[:, 4:] = 1, WATER
    red, green, _ = world.render((8, 8), 16)["color"].mean(axis=(0, 1))
    assert red / green == pytest.approx(np.exp(-(0.9 - 0.22) * 1.2), rel=0.02)


def test_a_slope_of_water_has_the_normal_of_its_gradient(device):
    camera = looking_down(6, 0.8)
    camera.position, camera.look_at = (1, 6, 1), (1, 0, 1)
    world, voxels = pond(device, (16, 4, 16), camera=camera)
    voxels[:, 0], voxels[:, 1] = WATER, 240 + np.arange(16)[:, None]
    normals = world.render((16, 16))["normal"].reshape(-1, 3)
    assert np.median(normals, axis=0) == pytest.approx((-1 / 16, 1, 0), abs=0.003)


def test_bodies_sink_through_voxel_water(device):
    ball = tl.Object(shape=tl.Sphere(radius=0.2), position=(1, 1.5, 1), body=tl.Body(density=2000))
    world, voxels = pond(device, (16, 8, 16), ball)
    voxels[:, :2], voxels[:, 2:] = 1, WATER
    world.step(1.5)
    assert world[1].position[1] == pytest.approx(0.45, abs=0.002)


def test_water_that_is_switched_off_waits(device):
    world, voxels = pond(device, (16, 16, 16), springs=[tl.Spring(position=(1, 1, 1))])
    world.set("objects.land.shape.flowing", False)
    voxels[:4, 12:, :4] = WATER
    world.step(1)
    assert voxels.water(np.s_[:, 12:]).sum() == voxels.water().sum() == 64
    world.set("objects.land.shape.flowing", True)
    world.step(1)
    assert voxels.water(np.s_[:, 12:]).sum() == 0


def test_a_vast_volume_finds_its_water_beside_a_large_edit(device):
    world, voxels = pond(device, (16384, 16384, 16384))
    voxels[9000:9004, 40:44, 16380:] = WATER
    voxels[:9000, :600, 15800:] = 0
    world.step(1)
    assert voxels.water(np.s_[8900:9100, :2, 16300:]).sum() == 64


def test_a_camera_under_water_sees_out_of_it(device):
    camera = tl.Camera(position=(1, 0.5, 1), look_at=(1, 2, 1), up=(0, 0, 1), fov=5)
    world, voxels = pond(device, (16, 32, 16), camera=camera)
    world.set("objects.land.material", matte(0, emission=(1, 1, 1)))
    voxels[:, :8], voxels[:, 30:] = WATER, 1
    expected = 1.333**2 * (1 - (0.333 / 2.333) ** 2) * np.exp(-0.5 * np.array([0.9, 0.22, 0.2]))
    assert world.render((8, 8), 16)["color"].mean(axis=(0, 1)) == pytest.approx(expected, rel=0.02)


def test_foam_is_specks_that_cast_no_shadow_and_are_saved_as_they_were(device, tmp_path):
    camera = looking_down(6, 1)
    camera.position, camera.look_at = (1, 6, 1), (1, 0, 1)
    world, voxels = pond(device, (16, 8, 16), camera=camera, lights=[tl.Sun(irradiance=(np.pi,) * 3)])
    world.update({"objects.land.shape.flowing": False, "quality.bounces": 0})
    voxels[:, 0], voxels[:, 7] = 1, 239
    world.step(0.6)
    frame = world.render((48, 48), 16)
    is_foam = frame["depth"] < 5.5
    assert 0.35 < is_foam.mean() < 0.6 and frame["color"].min() > 0.49
    world.save(tmp_path / "a.state")
    assert (tl.World.load(tmp_path / "a.state", device).render((48, 48))["depth"] == frame["depth"]).all()


def test_looking_at_the_water_between_edits_changes_nothing(device):
    results = []
    for look in lambda it: None, lambda it: it["land"].voxels.water(), lambda it: it.restore(it.snapshot()):
        world, voxels = pond(device, (24, 40, 8))
        voxels[:8, :16] = WATER
        look(world)
        voxels[:8, 16:36] = WATER
        world.step(1)
        results.append(voxels.water())
    assert (results[0] == results[1]).all() and (results[0] == results[2]).all()


def test_a_spring_goes_with_its_volume_and_must_be_inside_it(device):
    world, voxels = pond(device, (16, 16, 16), springs=[tl.Spring(position=(1.6, 1, 1), flow=0.1)])
    world.update({"objects.land.position": (10, 0, 0), "objects.land.rotation": (0, 180, 0), "objects.land.scale": 2})
    world.step(1 / 60)
    assert voxels.water(np.s_[12]).sum() == pytest.approx(0.1 / 60 / (2 * VOXEL) ** 3, rel=0.01)
    with pytest.raises(tl.InputError, match=r"springs\.0\.position: lies outside"):
        world.set("objects.land.shape.springs.0.position", (0, 1.5, 0))


def test_writing_back_what_was_read_keeps_the_water(device):
    world, voxels = pond(device, (20, 20, 20))
    voxels[:6, 8:, :6] = WATER
    for _ in range(5):
        world.step(0.1)
        voxels[...] = voxels[...]
    world.step(0.1)
    assert voxels.water().sum() == 6 * 12 * 6
