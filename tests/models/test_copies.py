"""Scattered copies, their levels of detail and their culling; and `--add`."""

import json
import tomllib

import numpy as np
import pytest
import trimesh
from scipy.ndimage import binary_dilation, binary_erosion, map_coordinates
from support import floor, looking_down, matte

import tarnlight as tl
from tarnlight.cli import main
from tarnlight.geometry.models import detail
from tarnlight.geometry.placement import Placer
from tarnlight.scene import presets

HILL = tl.Object(name="hill", shape=tl.Terrain(size=(200, 40, 200), points=65), material=matte(0.3))


def woods(**quality):
    kinds = [tl.Tree(kind=kind, height=8) for kind in ("conifer", "broadleaf")]
    trees = [tl.Object(shape=it, scatter=tl.Scatter(count=400, on="hill", seed=n)) for n, it in enumerate(kinds)]
    camera = tl.Camera(position=(0, -2, 110), look_at=(0, 0, 0), fov=30, orbit=40)
    return tl.Scene(camera=camera, sky=tl.Daylight(), objects=[HILL, *trees], quality=tl.Quality(**quality))


def spots(world, number):
    return world.simulation.bodies.placed[number].model.spots


def test_copies_stand_on_the_ground_that_suits_them_and_follow_an_edit_to_it(device):
    rule = tl.Scatter(count=500, on="hill", heights=(-10, 5), size=(120, 60), share=0.5, patch=20)
    world = tl.World(tl.Scene(objects=[HILL, tl.Object(shape=tl.Tree(), position=(10, 0, 0), scatter=rule)]), device)
    for lift in 0, 3:
        world.set("objects.hill.position", (0, lift, 0))
        x, y, z = spots(world, 1)[..., 3].T
        assert len(x) == 500 and -10 <= y.min() < y.max() <= 5 and np.abs(x - 10).max() <= 60 and np.abs(z).max() <= 30

        heights = Placer().place(HILL).triangles.heights
        np.testing.assert_allclose(
            y - lift, 40 * map_coordinates(heights, (np.array([x, z]) + 100) * 0.32, order=1) - 20, atol=1e-6
        )


def test_scattered_boxes_look_like_as_many_objects_and_each_scatter_keeps_its_id_and_material(device):
    rules = [tl.Scatter(count=40, size=(9, 9), scales=(1, 1), turn=0, variation=0, seed=seed) for seed in (0, 1)]
    shapes = [{"shape": tl.Box(size=(0.4, 1 + n, 0.3)), "material": matte(0.2 + 0.5 * n)} for n in range(2)]
    camera = tl.Camera(position=(7, 9, 11), look_at=(0, 0, 0))
    world = tl.World(
        tl.Scene(camera=camera, objects=[tl.Object(scatter=it, **one) for it, one in zip(rules, shapes, strict=True)]),
        device,
    )
    singles = [tl.Object(position=spot[:, 3], **shapes[n]) for n in range(2) for spot in spots(world, n)]
    copies, objects = (
        world.render((96, 96)),
        tl.World(tl.Scene(camera=camera, objects=singles), device).render((96, 96)),
    )
    np.testing.assert_array_equal(copies["id"], (objects["id"] + 39) // 40)
    for name in "depth", "albedo", "normal":
        np.testing.assert_allclose(copies[name], objects[name], atol=1e-3)


def test_bodies_fall_through_copies(device):
    posts = tl.Object(shape=tl.Box(), scatter=tl.Scatter(count=200, size=(3, 3)))
    ball = tl.Object(shape=tl.Sphere(radius=0.1), position=(0, 2, 0), body=tl.Body(density=500))
    world = tl.World(tl.Scene(objects=[floor(matte(0.5)), posts, ball]), device)
    world.step(1.5)
    assert world[2].position[1] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ({}, "nowhere to stand"),
        ({"on": "hil"}, "did you mean hill"),
        ({"on": "hill", "heights": (90, 99)}, "widen them"),
    ],
)
def test_a_scatter_with_no_ground_is_refused(device, rule, reason):
    with pytest.raises(tl.InputError, match=f"objects.1.scatter.*{reason}"):
        tl.World(tl.Scene(objects=[HILL, tl.Object(shape=tl.Tree(), scatter=tl.Scatter(count=9, **rule))]), device)


def test_culling_hides_boxes_and_changes_no_pixel_while_the_camera_moves(device):
    plain, culled = (tl.World(woods(culling=culling), device) for culling in (False, True))
    for _ in range(3):
        one, other = plain.render((96, 54)), culled.render((96, 54))
        for name in tl.PASSES:
            np.testing.assert_array_equal(one[name], other[name])
        for world in plain, culled:
            world.step(0.1)
    built = culled._stage()[0].cast.builts[1]
    marks = built.model.nodes.numpy().view(np.int32)[4 * built.top_nodes.start :: 4, 3] & 15
    assert (marks != 0).mean() > 0.3


@pytest.fixture
def rock(tmp_path):
    ball = trimesh.creation.icosphere(5)
    ball.vertices *= 1 + 0.1 * np.sin(5 * ball.vertices).prod(axis=1, keepdims=True)
    ball.export(tmp_path / "rock.ply")
    return tl.Model(path=str(tmp_path / "rock.ply"))


@pytest.mark.parametrize("cluster", [1 << 15, 1 << 12], ids=["whole", "clusters"])
def test_levels_of_detail_stay_within_a_pixel_and_have_no_cracks_or_false_shadows(device, rock, monkeypatch, cluster):
    monkeypatch.setattr(detail, "CLUSTER", cluster)
    lights, item = [tl.Sun(direction=(0, -1, 0))], tl.Object(shape=rock, material=matte(0.8))
    worlds = [
        tl.World(tl.Scene(lights=lights, objects=[item], quality=tl.Quality(mesh_error=it)), device) for it in (0, 1)
    ]
    for width in 2.6, 6, 14:
        for world in worlds:
            world.set("camera", looking_down(20, width))
        full, coarse = (world.render((128, 128)) for world in worlds)
        inner = binary_erosion(full["id"])
        assert coarse["id"][inner].all() and not coarse["id"][~binary_dilation(full["id"])].any()
        off = np.abs((coarse["depth"][inner] - full["depth"][inner]) * full["normal"][inner][:, 1]) / (width / 128)
        assert 1e-3 < off.max() < 1
        assert np.abs(coarse["color"] - full["color"])[binary_erosion(inner)].max() < 0.15
    np.testing.assert_array_equal(*(world.render((32, 32), 2)["color"] for world in worlds))


def test_no_ray_slips_out_of_a_closed_mesh(device, rock):
    camera = tl.Camera(position=(0, 0, 0), look_at=(0, 0, 1), lens="fisheye", fov=180)
    frame = tl.World(tl.Scene(camera=camera, sky=tl.UniformSky(), objects=[tl.Object(shape=rock)]), device).render(
        (257, 257), 2
    )
    assert frame["id"].all() and not frame["color"].any()


def test_add_floats_a_model_and_prints_the_table_that_does_the_same(tmp_path, device, capsys):
    tank = "[liquid]\nbounds = [[0, 0, 0], [4, 2, 4]]\ndepth = 1\ncell = 0.125\n"
    (tmp_path / "tank.toml").write_text(tank)
    trimesh.creation.box((300, 100, 200)).apply_translation((900, 0, 0)).export(tmp_path / "my crate.glb")

    def report(*words):
        out = tmp_path / "out.json"
        assert (
            main(
                [
                    "simulate",
                    str(tmp_path / "tank.toml"),
                    "--seconds",
                    "2",
                    "--report",
                    str(out),
                    "--device",
                    device,
                    *words,
                ]
            )
            == 0
        )
        return json.loads(out.read_text())

    added = report("--add", str(tmp_path / "my crate.glb"))
    table = capsys.readouterr().out.partition("Wrote")[0]
    height = tomllib.loads(table)["objects"][0]["shape"]["fit"] / 3
    assert np.mean(added["bodies"]["my crate"]["position"][30:], axis=0)[1] == pytest.approx(
        1 + 0.1 * height, abs=0.15 * height
    )
    (tmp_path / "tank.toml").write_text(tank + table)
    assert report() == added


@pytest.mark.parametrize(
    "preset",
    presets(),
)
def test_add_puts_a_model_in_view_in_every_preset(tmp_path, preset):
    from tarnlight.adding import object_for

    trimesh.creation.icosphere(1).export(tmp_path / "ball.stl")
    scene = tl.load(preset)
    item = object_for(scene, tmp_path / "ball.stl")
    ahead, towards = (np.subtract(point, scene.camera.position) for point in (scene.camera.look_at, item.position))
    assert (
        np.degrees(np.arccos(min(ahead @ towards / np.linalg.norm(ahead) / np.linalg.norm(towards), 1)))
        < scene.camera.fov / 2
    )
    assert 0.1 < item.shape.fit / np.linalg.norm(towards) / np.radians(scene.camera.fov) < 0.6
    assert bool(item.body) == (bool(scene.liquid) and preset != "reef")  # afloat, it would be out of sight there


def test_turned_copies_touch_the_ground_and_two_scatters_take_different_places(device):
    balls = tl.Object(
        shape=tl.Sphere(radius=0.5), rotation=(45, 0, 35), scatter=tl.Scatter(count=9, size=(9, 9), scales=(1, 1))
    )
    world = tl.World(tl.Scene(objects=[balls, balls]), device)
    np.testing.assert_allclose(spots(world, 0)[:, 1, 3], 0.5, atol=0.003)
    assert np.abs(spots(world, 0) - spots(world, 1))[:, ::2, 3].max(axis=1).min() > 0.01


def test_copies_and_their_ground_cannot_be_parted(device):
    world = tl.World(woods(), device)
    for attempt in (
        lambda: world.remove("hill"),
        lambda: world["hill"].drive((0, 1, 0)),
        lambda: world[1].drive((0, 1, 0)),
    ):
        with pytest.raises(tl.InputError, match="scattered"):
            attempt()
