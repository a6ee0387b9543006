"""Voxels in a running world and in its pictures."""

import numpy as np
import pytest
from support import GLASS, color, floor, looking_down, matte

import tarnlight as tl


def block(size=(2, 1, 2), voxel=0.125, position=(0, 0.5, 0), **keys):
    return tl.Object(name="land", shape=tl.Voxels(size=size, voxel=voxel), position=position, **keys)


def filled(device, *objects, **scene):
    world = tl.World(tl.Scene(objects=list(objects or [block()]), **scene), device)
    world["land"].voxels[...] = 1
    return world


@pytest.mark.parametrize(
    "material", [matte(0.5), GLASS, tl.Material(metallic=1, roughness=0)], ids=["matte", "glass", "mirror"]
)
def test_a_block_of_voxels_looks_like_the_same_box(device, material):
    pose = {"position": (0, 1, 0), "rotation": (20, 30, 0), "material": material}
    scene = {"camera": looking_down(6, 4), "lights": [tl.Sun(direction=(1, -2, 0))], "sky": tl.UniformSky()}
    box = color(
        device, tl.Scene(objects=[tl.Object(shape=tl.Box(size=(2, 1, 2)), **pose), floor(matte(0.5))], **scene), 32, 32
    )
    voxels = filled(device, block(**pose), floor(matte(0.5)), **scene).render((32, 32), 32)["color"]
    assert voxels.reshape(4, 8, 4, 8, 3).mean(axis=(1, 3)) == pytest.approx(
        box.reshape(4, 8, 4, 8, 3).mean(axis=(1, 3)), rel=0.02
    )


@pytest.mark.parametrize("samples", [None, 32])
def test_no_light_leaks_into_a_cave_whose_voxels_meet_only_at_their_edges(device, samples):
    camera = tl.Camera(position=(0.1, 0.2, 0.3), look_at=(1, 1, 1), lens="fisheye", fov=300)
    scene = tl.Scene(
        camera=camera, sky=tl.Daylight(), objects=[block((4, 4, 4), position=(0, 0, 0), rotation=(10, 20, 30))]
    )
    world = tl.World(scene, device)
    voxels = world["land"].voxels
    voxels[...] = np.abs(np.indices(voxels.shape) - 16).sum(axis=0) == 14
    assert world.render((48, 48), samples)["color"].max() == 0
    voxels[16, 30, 16] = 0
    assert world.render((48, 48), samples)["color"].max() > 0


def test_a_room_of_glowing_voxels_has_the_radiance_of_a_furnace(device):
    land = block((2, 2, 2), position=(0, 0, 0))
    land.shape.palette = [matte(0.5, emission=(1, 1, 1))]
    world = filled(device, land, camera=tl.Camera(position=(0, 0, 0), look_at=(0, 0, 1)))
    world["land"].voxels.dig((0, 0, 0), 0.8)
    assert world.render((16, 16), 64)["color"].mean() == pytest.approx(2, rel=0.01)


def test_an_aimed_dig_is_centred_where_its_ray_lands_and_shows_in_the_next_frame(device):
    world = filled(device, camera=looking_down(4, 1))
    voxels = world["land"].voxels
    assert world.render((9, 9))["depth"][4, 4] == pytest.approx(3)
    voxels.dig((5, 5, 0), 0.5, along=(0, -1, 0))
    assert voxels[...].all()
    voxels.dig((-3, 4, 0), 0.5, along=(1, -1, 0))
    assert (voxels[...] == 0).sum() * 0.125**3 == pytest.approx(2 / 3 * np.pi * 0.5**3, rel=0.06)
    assert voxels[voxels.index_of((0, 0.6, 0))] == 0 and voxels[voxels.index_of((0, 0.4, 0))] == 1
    assert world.render((9, 9))["depth"][4, 4] == pytest.approx(3.5)


def test_the_next_picture_keeps_nothing_of_what_an_edit_replaced(device):
    land = block()
    land.shape.palette = [tl.Material(color=color, specular=0) for color in ((1, 0, 0), (0, 1, 0))]
    world = filled(device, land, camera=looking_down(4, 1), sky=tl.UniformSky())
    voxels = world["land"].voxels
    world.render((16, 16))
    voxels[..., :] = 2.0 - (np.indices(voxels.shape).sum(axis=0) % 2) * 2
    assert set(np.unique(voxels)) == {0, 2} and world.render((16, 16))["color"][..., 0].mean() < 0.02


def test_an_edit_belongs_to_one_object_and_follows_it(device):
    world = tl.World(tl.Scene(objects=[floor(matte(0.5)), block(), tl.Object(shape=block().shape)]), device)
    voxels = world["land"].voxels
    voxels[1:3, 2, -1] = [4, 5]
    world.remove(0)
    world.update({"objects.land.position": (1, 2, 3), "objects.land.shape.palette": [matte(0.1)]})
    assert voxels[:4, 2, -1].tolist() == [0, 4, 5, 0] and not world[1].voxels[...].any()
    world.set("objects.land.shape.voxel", 0.25)
    assert voxels.shape == (8, 4, 8) and not voxels[...].any()


def test_snapshots_and_saved_states_hold_the_edits(device, tmp_path):
    world = filled(device)
    voxels = world["land"].voxels
    voxels.build((0, 0.5, 0), 0.4, material=2)
    before, snapshot = voxels[...], world.snapshot()
    world.save(tmp_path / "a.state")
    for _ in range(2):
        voxels.dig((0, 0.5, 0), 0.7)
        world.restore(snapshot)
        assert (voxels[...] == before).all()
    assert (tl.World.load(tmp_path / "a.state", device)["land"].voxels[...] == before).all()
    world.reset()
    assert not voxels[...].any()


@pytest.mark.parametrize(
    "edit, key",
    [
        (lambda voxels: voxels[16, 0, 0], "voxels"),
        (lambda voxels: voxels[::2], "voxels"),
        (lambda voxels: voxels[voxels[...] == 1], "voxels"),
        (lambda voxels: voxels.__setitem__(..., [[1], [1, 2]]), "voxels"),
        (lambda voxels: voxels.__setitem__(..., 256), "material"),
        (lambda voxels: voxels.__setitem__(..., np.ones((3, 3, 3), int)), "voxels"),
        (lambda voxels: voxels.dig((0, np.nan, 0), 1), "centre"),
        (lambda voxels: voxels.dig((0, 0, 0), -1), "radius"),
        (lambda voxels: voxels.dig((0, 0, 0), 1, along=(0, 0, 0)), "along"),
    ],
)
def test_a_bad_edit_is_refused_by_name(device, edit, key):
    with pytest.raises(tl.InputError, match=f"^{key}: .*; "):
        edit(filled(device)["land"].voxels)


@pytest.mark.parametrize(
    "scene, problem",
    [
        ({"objects": [block(voxel=1e-4)]}, "objects.land.shape: would be 20,000"),
        ({"objects": [tl.Object(shape=tl.Voxels())]}, "objects.0.shape: has neither"),
        ({"objects": [tl.Object(shape=tl.Voxels(size=(9, 9, 9), landscape=tl.Landscape()))]}, "lakes: 40 is above"),
        ({"objects": [block(body=tl.Body(density=500))]}, "objects.land.body: a body of voxels is not supported"),
    ],
)
def test_voxels_that_cannot_be_had_are_refused(device, scene, problem):
    with pytest.raises(tl.InputError, match=problem):
        tl.World(tl.Scene(**scene), device)


def test_a_landscape_follows_its_seed_whatever_its_size(device):
    def grown(width, seed):
        shape = tl.Voxels(size=(width, 64, 24), voxel=0.25, landscape=tl.Landscape(seed=seed, lakes=20, peaks=25))
        return tl.World(tl.Scene(objects=[tl.Object(shape=shape)]), device)[0].voxels[...]

    wide = grown(90.5, 1)
    # A shift of 133 voxels moves every square and tile that the brush answers for.
    assert (grown(24, 1) == wide[133:-133]).all() and (grown(24, 2) != wide[133:-133]).mean() > 0.01
    assert len(np.unique(wide)) >= 14 and wide[:, 0].all() and not wide[:, -1].any()
    assert (wide[:, :60] == 0).mean() > 0.005  # caves
