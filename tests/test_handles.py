import numpy as np
import pytest
import trimesh

import tarnlight as tl


@pytest.fixture
def world(device):
    objects = [
        tl.Object(name="floor", shape=tl.Box(size=(20, 1, 20)), position=(0, -0.5, 0)),
        tl.Object(shape=tl.Sphere(), position=(-4, 4, 0), body=tl.Body(mass=1)),
        tl.Object(name="boat", shape=tl.Hull(), position=(2, 5, 0), spin=(0, 40, 0), body=tl.Body(mass=90)),
    ]
    camera = tl.Camera(position=(0, 3, 15), look_at=(0, 3, 0))
    world = tl.World(tl.Scene(objects=objects, camera=camera, sky=tl.UniformSky()), device)
    world.step(0.3)
    return world


def state(handle):
    return [*handle.position, *handle.quaternion, *handle.velocity, *handle.spin]


@pytest.mark.parametrize(
    "edit",
    [
        lambda world: world.add(tl.Object(shape=tl.Box(), position=(8, 3, 8), body=tl.Body(density=50))),
        lambda world: world.remove(1),
        lambda world: world.remove("floor"),
        lambda world: world.set("objects.1.position", (-5, 5, 5)),
        lambda world: world.set("objects.boat.name", "skiff"),
        lambda world: world.set("objects.boat.material.color", (1, 0, 0)),
        lambda world: world.set("objects.boat.body.mass", 120),
        lambda world: world.set("objects.boat.body.motor.thrust", 10),
        lambda world: world.set("objects", world.scene.objects[::-1]),
        lambda world: world.set("gravity", 3),
    ],
)
def test_an_edit_leaves_the_other_motion_alone(world, edit):
    boat = world["boat"]
    before = state(boat)
    edit(world)
    assert state(boat) == before
    world.step(0.01)


def test_setting_a_position_takes_a_body_back_even_if_the_scene_stays_the_same(world):
    boat = world["boat"]
    before = state(boat)
    world.set("objects.boat.position.0", 2)
    assert state(boat) == pytest.approx([2, *before[1:]])
    world.set("objects.boat.position", (2, 5, 0))
    assert state(boat)[:7] == pytest.approx([2, 5, 0, *before[3:7]])
    world.set("objects.boat.velocity", (0, 0, 0))
    assert boat.velocity.tolist() == [0, 0, 0]
    world.set("objects.boat", world.scene.objects[2])
    assert state(boat)[:7] == pytest.approx([2, 5, 0, 1, 0, 0, 0])


def test_a_reshaped_or_frozen_body_stays_where_it_is(world):
    boat = world["boat"]
    before = state(boat)[:7]
    world.set("objects.boat.shape", tl.Prism())
    assert state(boat)[:7] == pytest.approx(before)
    world.update({"objects.boat.body": None, "objects.boat.spin": None})
    world.step(1)
    assert state(boat) == pytest.approx(before + [0] * 6)
    assert boat.mass == np.inf


def test_an_added_body_lands_and_a_removed_floor_lets_it_fall(world):
    crate = world.add(tl.Object(name="crate", shape=tl.Box(), position=(8, 1, 8), body=tl.Body(density=50)))
    world.step(0.8)
    assert crate.position == pytest.approx((8, 0.5, 8), abs=1e-3)
    floor = world["floor"]
    world.remove("floor")
    world.step(0.1)
    assert (crate.index, crate.velocity[1]) == (2, pytest.approx(-0.981, abs=0.01))
    assert "floor" not in world
    with pytest.raises(tl.InputError, match="no longer in the world"):
        floor.drive((0, 0, 0))


def test_a_fitted_model_turns_about_its_position(device, tmp_path):
    trimesh.creation.box((2, 1, 1)).apply_translation((7, 8, 9)).export(tmp_path / "far.stl")
    shape = tl.Model(path=tmp_path / "far.stl", fit=1)
    model = tl.Object(shape=shape, position=(1, 2, 3), spin=(0, 0, 90), body=tl.Body(density=8))
    world = tl.World(tl.Scene(gravity=0, objects=[model]), device)
    world.step(1)
    assert [*world[0].position, *world[0].centre_of_mass, world[0].mass] == pytest.approx([1, 2, 3, 1, 2, 3, 2])


def test_pictures_show_bodies_where_they_are(world):
    def height():
        return np.argwhere(world.render((48, 48), 1)["id"] == 2)[:, 0].mean()

    first, saved = height(), world.snapshot()
    world.step(0.4)
    assert height() - first == pytest.approx(9.81 / 2 * (0.7**2 - 0.3**2) * 24 / (15 * np.tan(np.pi / 8)), abs=0.5)
    world.remove(0)
    world.restore(saved)
    assert height() == first


def test_a_report_keeps_late_and_removed_bodies_in_step(world):
    report = tl.Report()
    report.add(world.measure())
    world.remove("boat")
    world.add(tl.Object(name="late", shape=tl.Box(), position=(5, 5, 5), body=tl.Body(mass=1)))
    report.add(world.measure())
    assert report.series["bodies"]["late"]["position"] == [None, [5, 5, 5]]
    assert report.series["bodies"]["boat"]["position"][1:] == [None]
    assert len(report.series["bodies"]["1"]["quaternion"]) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda world: world["baot"], "objects: .* did you mean boat"),
        (lambda world: world[3], "objects: .* index below 3"),
        (lambda world: world.remove(None), "objects: there is no object None"),
        (lambda world: world.add(tl.Object(name="boat", shape=tl.Box())), "objects.3.name: "),
        (lambda world: world.add("box"), "objects.3: "),
        (lambda world: world["boat"].drive((0, np.nan, 0)), "objects.boat.position: "),
        (lambda world: world["boat"].drive((0, 0, 0), (0, 0, 90)), "objects.boat.quaternion: "),
        (lambda world: world["boat"].drive((0, 0, 0), (0, 0, 0, 0)), "objects.boat.quaternion: "),
        (lambda world: setattr(world["floor"], "force", (0, 1, 0)), "objects.floor.force: only a free body"),
        (lambda world: setattr(world["boat"], "torque", "up"), "objects.boat.torque: "),
        (lambda world: world["floor"].release(), "objects.floor: is not a body"),
        (lambda world: world["boat"].contents, "objects.boat.contents: there is no liquid"),
        (lambda world: world.heights([(0, 0)]), "points: there is no liquid"),
        (lambda world: world.restore("a.state"), "snapshot: "),
        (lambda world: world.reset(seed=-1), "seed: "),
        (lambda world: world.save("scene.toml"), "scene.toml: .* scene.state"),
    ],
)
def test_bad_calls_are_refused_by_name_and_change_nothing(world, call, message):
    before = world.measure()
    with pytest.raises(tl.InputError, match=f"^{message}"):
        call(world)
    assert world.measure() == before


def test_editing_one_axis_among_other_edits_leaves_the_other_axes_alone(device):
    ball = tl.Object(name="b", shape=tl.Sphere(), velocity=(1, 0, 0), body=tl.Body(density=500))
    world = tl.World(tl.Scene(objects=[ball], gravity=0), device)
    world.step(2)
    world.update({"objects.b.position.1": 3, "objects.b.velocity.2": 1, "camera.fov": 40})
    assert [*world["b"].position, *world["b"].velocity] == pytest.approx([2, 3, 0, 1, 0, 1])


def test_a_swung_mass_flies_off_at_its_own_speed(device):
    hammer = tl.Object(shape=tl.Box(size=(1, 0.1, 0.1)), body=tl.Body(mass=1, centre_of_mass=(0.4, 0, 0)))
    world = tl.World(tl.Scene(objects=[hammer], gravity=0), device)
    world[0].drive(quaternion=(np.cos(0.05), 0, 0, np.sin(0.05)))
    world.step(0.01)
    world[0].release()
    assert world[0].velocity == pytest.approx([-4 * np.sin(0.1), 4 * np.cos(0.1), 0], abs=1e-6)
