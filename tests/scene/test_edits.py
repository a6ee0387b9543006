import gc
import re
from pathlib import Path

import numpy as np
import pytest

import tarnlight as tl
from tarnlight.scene import validated, with_value, with_values


@pytest.fixture
def scene():
    objects = [tl.Object(name="ball", shape=tl.Sphere()), tl.Object(name="Cube.001", shape=tl.Box())]
    return validated(tl.Scene(objects=objects, lights=[tl.Sun(name="key", angle=1)]))


def test_python_values_become_plain_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.stl").touch()
    item = tl.Object(
        name=np.str_("a"),
        shape=tl.Model(path=Path("a.stl"), fit=np.float32(2)),
        position=np.arange(3),
        rotation=[np.float64(1), np.int8(2), 3],
        scale=np.ones(3),
    )
    (checked,) = validated(tl.Scene(objects=[item])).objects
    gc.collect()  # finds the damage that a bad union does to msgspec's type tree
    shape = tl.Model(path=str(Path.cwd() / "a.stl"), fit=2)
    assert checked == tl.Object(name="a", shape=shape, position=(0, 1, 2), rotation=(1, 2, 3), scale=(1, 1, 1))
    assert {type(x) for x in (*checked.position, *checked.rotation, checked.shape.fit)} == {float}
    assert item.shape.path == Path("a.stl")


def test_validated_scene_shares_nothing_with_its_source(scene):
    copy = validated(scene)
    scene.objects[0].material.metallic = 1
    scene.lights.clear()
    assert copy.objects[0].material.metallic == 0 and len(copy.lights) == 1


@pytest.mark.parametrize("value", [np.full(3, np.nan), np.zeros((1, 3)), object(), "up", None])
def test_bad_python_value_is_named_by_its_key(scene, value):
    scene.objects[0].position = value
    with pytest.raises(tl.InputError, match=r"^objects\.ball\.position: .*3 numbers"):
        validated(scene)


def test_too_many_objects_are_refused():
    with pytest.raises(tl.InputError, match="at most 100,000"):
        validated(tl.Scene(objects=[tl.Object(shape=tl.Box())] * 100_001))


@pytest.mark.parametrize(("entry", "index"), [("ball", 0), ("0", 0), ("1", 1), ("Cube.001", 1)])
def test_entry_is_found_by_name_or_index(scene, entry, index):
    before = validated(scene)
    edited = with_value(scene, f"objects.{entry}.position", np.array([0, 1, 0]))
    assert edited.objects[index].position == (0, 1, 0)
    assert edited.objects[1 - index] is scene.objects[1 - index]
    assert scene == before


def test_camera_move_leaves_the_objects_alone(scene):
    assert with_value(scene, "camera.fov", 30).objects[0] is scene.objects[0]


def test_one_number_of_a_vector_can_be_set(scene):
    assert with_value(scene, "lights.key.direction.0", 2).lights[0].direction == (2, -1, 0)


def test_absent_tables_and_entries_are_created(scene):
    assert with_value(scene, "objects.ball.material.tiles.size", 2).objects[0].material.tiles == tl.Tiles(size=2)
    assert with_value(scene, "lights.1.type", "sun").lights[1] == tl.Sun()


@pytest.mark.parametrize("value", [tl.Daylight(haze=np.float32(2)), {"type": "daylight", "haze": 2}])
def test_table_is_set_from_a_struct_or_a_dictionary(scene, value):
    assert with_value(scene, "sky", value).sky == tl.Daylight(haze=2)


def test_none_restores_a_default_and_removes_an_entry(scene):
    assert with_value(scene, "lights.0.angle", None).lights[0].angle == 0
    assert with_value(scene, "objects.ball", None).objects == scene.objects[1:]


def test_edits_may_depend_on_each_other(scene):
    edited = with_values(scene, [("liquid.depth", 1), ("liquid.bounds", [[0, 0, 0], [2, 2, 2]])])
    assert edited.liquid == tl.Liquid(bounds=((0, 0, 0), (2, 2, 2)), depth=1)


def test_new_type_starts_from_its_defaults_and_keeps_its_name(scene):
    edited = with_values(scene, [("lights.0.type", "spot"), ("lights.0.position", [0, 1, 0])])
    assert edited.lights == [tl.Spot(name="key", position=(0, 1, 0))]
    assert with_value(scene, "objects.ball.shape.type", "box").objects[0].shape == tl.Box()


def test_gauges_are_checked_again_when_the_liquid_changes():
    liquid = tl.Liquid(bounds=((0, 0, 0), (1, 1, 1)))
    scene = validated(tl.Scene(liquid=liquid, gauges=[tl.Gauge(name="g", at=(0.9, 0))]))
    with pytest.raises(tl.InputError, match=r"gauges\.g\.at"):
        with_value(scene, "liquid.bounds.1.0", 0.5)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("objects.bal.position", (0, 0, 0), "objects.bal.position: there is no entry bal; did you mean ball?"),
        ("objects.7.position", (0, 0, 0), "objects.7.position: there is no entry 7; use an index from 0 to 2"),
        ("objects.ball.positon", (0, 0, 0), "objects.ball.positon: unknown key; did you mean position?"),
        ("objects.ball.positon", None, "objects.ball.positon: unknown key; did you mean position?"),
        ("objects.0.shape", tl.Sphere(radius=-1), "objects.ball.shape.radius: -1 is not allowed"),
        ("objects.1.name", "ball", "objects.1.name: objects.0 is called 'ball' too"),
        ("objects.ball.body.density", 0, "objects.ball.body.density: 0 is not allowed"),
        ("camera.fov", 200, "camera.fov: 200 is too wide"),
        ("camera.fov.x", 1, "camera.fov.x: 45.0 has no part called x"),
        ("camera.up.x", 1, "camera.up.x: there is no entry x"),
        ("camera..fov", 1, "'camera..fov' is not a key path"),
        ("sky.haze", 1, "sky.type: is missing"),
    ],
)
def test_bad_edit_names_its_key(scene, path, value, message):
    with pytest.raises(tl.InputError, match=f"^{re.escape(message)}"):
        with_value(scene, path, value)
