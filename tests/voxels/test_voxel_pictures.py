"""What the renderer does for voxels: their level of detail, history, haze, views and switches."""

import numpy as np
import pytest
from support import floor, looking_down, matte

import tarnlight as tl


def world_of(device, voxels, voxel=0.125, palette=(), **scene):
    """A volume whose top is at y = 0."""
    size = voxel * np.array(voxels.shape)
    shape = tl.Voxels(size=size, voxel=voxel, palette=list(palette))
    land = tl.Object(name="land", shape=shape, position=(0, -size[1] / 2, 0), material=matte(0.5))
    world = tl.World(tl.Scene(objects=[land], **scene), device)
    world["land"].voxels[...] = voxels
    return world


def rough_ground(side=64):
    return (np.arange(16)[:, None] < np.random.default_rng(0).integers(4, 12, (side, 1, side))).astype(np.uint8)


def roughness(frame, where=np.s_[:, :]):
    return np.abs(np.diff(frame["color"][where][..., 1], axis=0)).mean()


def test_the_walk_stops_at_the_pixels_footprint_and_shows_the_outer_material(device):
    ground = rough_ground(256)
    ground[:, :3] = 2
    scene = {"camera": looking_down(200, 24), "sky": tl.UniformSky(), "quality": tl.Quality(view="steps")}
    scene["camera"].position = (150, 100, 0)
    world = world_of(device, ground, palette=[matte(0), matte(1)], **scene)
    fine, coarse = (world.render((side, side))["color"].mean() for side in (256, 16))
    assert coarse < 0.7 * fine
    world.set("quality.view", "picture")
    frame = world.render((16, 16))
    assert frame["id"][6:10, 6:10].all() and frame["color"][6:10, 6:10].max() < 0.01


def test_bounces_that_skip_detail_bring_nearly_the_same_light(device):
    """The worst case: ground that is lit mostly by a sunlit hedge, whose gaps they do not see."""
    scene = {"camera": looking_down(6, 4), "sky": tl.Daylight(elevation=17), "quality": tl.Quality(bounces=1)}
    voxels = np.zeros((256, 128, 256), np.uint8)
    voxels[:, :16], voxels[:40] = rough_ground(256), np.random.default_rng(1).random((40, 128, 256)) < 0.2
    world = world_of(device, voxels, **scene)
    world.update({"camera.position.1": -9, "camera.look_at.1": -15})
    quick = [world.render((48, 48))["color"].mean() for _ in range(40)][-1]
    assert quick == pytest.approx(world.render((48, 48), 64)["color"].mean(), rel=0.05)


def test_history_is_kept_outside_an_edit_and_dropped_inside(device):
    quality = tl.Quality(filter=False)
    world = world_of(
        device, np.ones((64, 8, 64), np.uint8), camera=looking_down(8, 7), sky=tl.UniformSky(), quality=quality
    )
    world.add(tl.Object(shape=tl.Box(size=(40, 40, 1)), position=(0, 0, -4.5), material=matte(0)))
    near, far = np.s_[20:28, 8:14], np.s_[8:40, 30:]
    settled = [world.render((48, 48)) for _ in range(40)][-1]
    x, y, z = world["land"].voxels.index_of((-2, -0.1, 0))
    world["land"].voxels[x - 8 : x + 8, y, z - 8 : z + 8] = 2
    edited = world.render((48, 48))
    assert roughness(edited, far) < 1.5 * roughness(settled, far) < 0.2 * roughness(edited, near)


def test_the_switches_leave_the_noise_that_each_stage_takes_out(device):
    world = world_of(device, np.ones((64, 8, 64), np.uint8), camera=looking_down(8, 4), sky=tl.UniformSky())
    world.add(tl.Object(shape=tl.Box(size=(40, 40, 1)), position=(0, 0, -4.5), material=matte(0)))
    frames = {}
    for switches in (True, True), (True, False), (False, True), (False, False):
        world.update(zip(("quality.temporal", "quality.filter"), switches, strict=True))
        frames[switches] = [world.render((48, 48)) for _ in range(20)][-1]
    both, temporal, spatial, raw = map(roughness, frames.values())
    assert both < min(temporal, spatial) and max(temporal, spatial) < 0.3 * raw
    means = [frame["color"].mean() for frame in frames.values()]
    assert means == pytest.approx([means[0]] * 4, rel=0.05)


def test_the_views_show_materials_and_normals(device):
    voxels = np.ones((16, 4, 16), np.uint8)
    voxels[8:] = 2
    world = world_of(device, voxels, camera=looking_down(4, 1), quality=tl.Quality(view="material"))
    frame = world.render((8, 8))
    assert len(np.unique(frame.picture.reshape(-1, 3), axis=0)) == 2 and frame["depth"] == pytest.approx(4)
    world.set("quality.view", "normal")
    assert world.render((8, 8), 4)["color"] == pytest.approx(np.broadcast_to((0.5, 1, 0.5), (8, 8, 3)), abs=1e-3)


@pytest.mark.parametrize("samples", [None, 16])
def test_haze_leaves_a_fiftieth_of_the_contrast_at_the_visibility(device, samples):
    wall = tl.Object(shape=tl.Box(size=(20, 20, 1)), position=(0, 0, -100.5), material=matte(0))
    camera = tl.Camera(position=(0, 0, 0), look_at=(0, 0, -1), fov=40)
    world = tl.World(tl.Scene(objects=[wall], camera=camera, sky=tl.UniformSky(), visibility=100), device)
    assert 1 - world.render((32, 32), samples)["color"][15:17, 15:17, 1] == pytest.approx(0.02, rel=0.03)
    world.set("visibility", 200)
    assert 1 - world.render((32, 32), samples)["color"][15:17, 15:17, 1] == pytest.approx(0.02**0.5, rel=0.03)


@pytest.mark.parametrize("samples", [None, 4])
def test_haze_does_not_glow_in_a_sealed_cave(device, samples):
    camera = tl.Camera(position=(0, -4, 0), look_at=(1, -4, 0))
    world = world_of(device, np.ones((64, 64, 64), np.uint8), camera=camera, sky=tl.Daylight(), visibility=10)
    world["land"].voxels.dig((0, -4, 0), 3)
    assert world.render((32, 32), samples)["color"].max() == 0


def test_a_frame_without_labels_has_the_same_picture_and_says_what_it_lacks(device, tmp_path):
    scene = tl.Scene(objects=[floor(matte(0.5))], camera=looking_down(4, 1), sky=tl.Daylight())
    full, bare = (tl.World(scene, device).render((16, 16), labels=labels) for labels in (True, False))
    assert (full["color"] == bare["color"]).all()
    bare.save(tmp_path / "a.npz")
    assert list(np.load(tmp_path / "a.npz")) == ["color"]
    with pytest.raises(tl.InputError, match=r"^depth: .*labels=True"):
        bare["depth"]


def test_a_camera_is_chosen_by_name(device):
    cameras = [looking_down(height, 1) for height in (2, 5)]
    cameras[0].name, cameras[1].name = "near", "far"
    world = tl.World(tl.Scene(objects=[floor(matte(0.5))], cameras=cameras), device)
    for name, depth in ("far", 5), ("near", 2):
        world.use_camera(name)
        assert world.render((4, 4))["depth"] == pytest.approx(depth)
    with pytest.raises(tl.InputError, match=r"no camera 'fra'; .*far"):
        world.use_camera("fra")


def test_the_suns_shadows_among_voxels_are_not_blurred(device):
    scene = {
        "camera": looking_down(40, 4),
        "lights": [tl.Sun(direction=(1, -1, 0.3))],
        "quality": tl.Quality(bounces=0),
    }
    world = world_of(device, rough_ground(), **scene)
    quick = [world.render((64, 64)) for _ in range(60)][-1]["color"]
    exact = world.render((64, 64), 256)["color"]
    assert np.abs(quick - exact).mean() < 0.04 * exact.mean()


def test_a_landscapes_caves_are_lit_by_their_crystals_alone(device):
    shape = tl.Voxels(size=(32, 64, 32), voxel=0.25, landscape=tl.Landscape())
    scene = tl.load("valley")
    scene.objects = [tl.Object(shape=shape, position=(0, 32, 0))]
    world = tl.World(scene, device)
    world.use_camera("cave")
    voxels = world[0].voxels
    voxels[0, :144] = voxels[-1, :144] = voxels[:, :144, 0] = voxels[:, :144, -1] = 11  # where the box cuts them open
    assert world.render((128, 72))["color"].mean() > 0.005
    world.set("objects.0.shape.palette", [matte(0.5)] * 17)
    assert world.render((128, 72))["color"].max() == 0


def test_the_light_of_a_small_glowing_block_is_not_clamped_as_fireflies(device):
    room = np.ones((40, 32, 40), np.uint8)
    room[2:-2, 2:-2, 2:-2], room[19:21, 26:28, 32:34] = 0, 2  # behind the camera; one bounce in a thousand finds it
    camera, quality = tl.Camera(position=(0, -2, 1), look_at=(0, -2, 0), fov=70), tl.Quality(bounces=1, filter=False)
    world = world_of(
        device, room, palette=[matte(0.6), matte(0, emission=(20, 20, 20))], camera=camera, quality=quality
    )
    quick = np.mean([world.render((192, 128), labels=False)["color"].mean() for _ in range(100)][20:])
    assert quick == pytest.approx(world.render((192, 128), 128)["color"].mean(), rel=0.1)


def test_the_light_of_a_lamp_goes_with_it(device):
    room = np.ones((40, 32, 40), np.uint8)
    room[2:-2, 2:-2, 2:-2], room[18:22, 26:30, 4:8] = 0, 2
    camera = tl.Camera(position=(0, -2, 2), look_at=(0, -2, 0), fov=70)
    world = world_of(device, room, palette=[matte(0.6), matte(0, emission=(20, 20, 20))], camera=camera)
    lit = np.median([world.render((96, 64)) for _ in range(70)][-1]["color"])
    world["land"].voxels[18:22, 26:30, 4:8] = 0
    after = [world.render((96, 64))["color"].mean() / lit for _ in range(40)]
    assert after[0] < 0.2 and after[-1] < 0.002
