"""Edits, snapshots and saved states of soft objects."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from softs import FLOOR, VACUUM, G, cloth, jelly, rope, world_of

import tarnlight as tl
from tarnlight.cli import main

NAMES = "sheet", "jelly", "line"


def medley(wet=False):
    """Each kind meets another, and a body."""
    objects = [
        FLOOR,
        tl.Object(name="ball", shape=tl.Sphere(radius=0.08), position=(0.3, 0.3, 0), body=tl.Body(density=600)),
        jelly(0.24, (0, 0.2, 0), "jelly", spin=(0, 40, 10), cell=0.06, density=700),
        cloth((0.5, 0.5), (0, 0.36, 0), "sheet", cell=0.025, pins=[tl.Pin(at=(-0.25, 0, 0))]),
        rope((0.3, 0.38, 0), (-0.1, 0.45, 0.1), name="line", pins=[tl.Pin(at=(0.3, 0.38, 0), to="ball")]),
    ]
    liquid = tl.Liquid(bounds=((-0.5, 0, -0.4), (0.5, 0.7, 0.4)), cell=0.06, depth=0.2) if wet else None
    return tl.Scene(objects=objects, liquid=liquid, soft=tl.Soft(wind=(2, 0, 0)))


def played(world, frames=15):
    for _ in range(frames):
        world.step(1 / 60)
    return b"".join(world[name].soft.points.tobytes() for name in NAMES) + world["ball"].position.tobytes()


@pytest.mark.parametrize("wet", [False, True])
def test_runs_repeat_bit_for_bit_however_they_are_resumed(device, tmp_path, wet):
    world = tl.World(medley(wet), device)
    first = played(world)
    snapshot = world.snapshot()
    world.save(tmp_path / "a.state")
    second = played(world)
    world.restore(snapshot)
    assert played(world) == second
    assert played(tl.World.load(tmp_path / "a.state", device)) == second
    world.reset()
    world.render((32, 32))
    assert (played(world), played(world)) == (first, second)
    assert played(tl.World(medley(wet), device, threads=1)) == first


def test_threads_change_nothing_in_a_large_pile(device):
    def heap(threads):
        sheet = cloth((1, 1), (0, 0.3, 0), "it", (30, 0, 0), (0, -2, 0), cell=0.01)
        world = tl.World(tl.Scene(objects=[FLOOR, sheet], soft=tl.Soft(substeps=30)), device, threads=threads)
        world.step(0.1)
        return world["it"].soft.points.tobytes()

    assert heap(1) == heap(4)


def test_a_snapshot_brings_back_what_was_removed(device):
    world = tl.World(medley(), device)
    played(world)
    snapshot, expected = world.snapshot(), played(world)
    world.remove("jelly"), world.remove("sheet"), world.remove("line")
    world.step(0.1)
    world.restore(snapshot)
    assert played(world) == expected


@pytest.mark.parametrize("name", ["places", "ties", "2/elements", "3/points", "anchors", "tensions"])
@pytest.mark.parametrize("damage", ["missing", "short", "wild"])
def test_a_state_with_damaged_soft_objects_is_refused(device, tmp_path, name, damage):
    tl.World(medley(), device).save(tmp_path / "a.state")
    with zipfile.ZipFile(tmp_path / "a.state") as old, zipfile.ZipFile(tmp_path / "b.state", "w") as new:
        for member in old.namelist():
            if member != f"soft/{name}.npy":
                new.writestr(member, old.read(member))
            elif damage != "missing":
                array = np.load(io.BytesIO(old.read(member)))
                array = (
                    array[1:]
                    if damage == "short"
                    else np.full_like(array, np.nan if array.dtype == float else 2**31 - 1)
                )
                np.save(file := io.BytesIO(), array)
                new.writestr(member, file.getvalue())
    with pytest.raises(tl.InputError, match=r"b\.state: is damaged"):
        tl.World.load(tmp_path / "b.state", device)


def test_an_edit_leaves_the_others_as_they_are(device):
    world = tl.World(medley(), device)
    played(world)
    before = {name: (world[name].soft.points, world[name].soft.velocities) for name in NAMES}
    world.add(cloth((0.2, 0.2), (2, 1, 0), "more", cell=0.05))
    world.remove("floor")
    world.update(
        {"objects.jelly.elastic.young": 5e4, "objects.sheet.material.color": (1, 0, 0), "soft.wind": (0, 0, 1)}
    )
    for name, (points, velocities) in before.items():
        assert world[name].soft.points == pytest.approx(points, abs=1e-6)
        assert world[name].soft.velocities == pytest.approx(velocities, abs=1e-6)
    world.step(0.1)
    assert np.linalg.norm(world["line"].soft.points[0] - world["ball"].position) == pytest.approx(0.08, abs=0.002)


def test_without_its_pins_it_falls(device):
    world = world_of(device, cloth(cell=0.1, pins=[tl.Pin(bounds=((-1, -1, -1), (1, 1, 1)))]), soft=VACUUM)
    world.step(0.3)
    assert world["it"].position == pytest.approx((0, 0, 0), abs=1e-6)
    world.set("objects.it.cloth.pins", [])
    world.step(0.2)
    assert world["it"].velocity == pytest.approx((0, -0.2 * G, 0), abs=1e-3)


def test_what_holds_a_pin_cannot_be_removed(device):
    world = tl.World(medley(), device)
    with pytest.raises(tl.InputError, match=r"objects\.ball: objects\.line is pinned to it"):
        world.remove("ball")
    assert played(world, 2) == played(tl.World(medley(), device), 2)


def test_an_object_turns_soft_and_back_and_starts_again_where_it_is_put(device):
    world = world_of(device, FLOOR, tl.Object(name="it", shape=tl.Box(size=(0.2,) * 3), position=(0, 1, 0)))
    handle = world["it"]
    world.set("objects.it.elastic", tl.Elastic(cell=0.05))
    world.step(0.2)
    assert handle.position[1] == pytest.approx(1 - G * 0.02, abs=0.01)
    world.update({"objects.it.position": (1, 2, 0), "objects.it.scale": 2})
    assert handle.position == pytest.approx((1, 2, 0), abs=1e-6)
    assert handle.soft.volume == pytest.approx(0.064)
    handle.velocity = (1, 0, 0)
    assert handle.soft.velocities == pytest.approx(np.broadcast_to((1, 0, 0), handle.soft.rest.shape), abs=1e-6)
    world.set("objects.it.elastic", None)
    world.step(0.2)
    assert handle.position == pytest.approx((1, 2, 0))
    with pytest.raises(tl.InputError, match=r"objects\.it\.soft: it is rigid"):
        _ = handle.soft


def test_a_report_follows_each_soft_object(tmp_path):
    (tmp_path / "a.toml").write_text(tl.to_toml(medley()))
    assert main(["simulate", str(tmp_path / "a.toml"), "--seconds", "0.1", "--report", str(tmp_path / "a.json")]) == 0
    series = json.loads((tmp_path / "a.json").read_text())["soft"]
    assert set(series) == set(NAMES)
    assert series["jelly"]["volume"][-1] == pytest.approx(0.24**3, rel=0.01)
    assert series["jelly"]["velocity"][-1][1] == pytest.approx(-0.1 * G, abs=0.02)


def test_the_manuals_examples_run(device, tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "soft.md").read_text("utf-8")
    scene, program = (re.search(rf"```{kind}\n(.*?)```", page, re.DOTALL)[1] for kind in ("toml", "python"))
    (tmp_path / "a.toml").write_text(scene)
    world = tl.World(tl.load(tmp_path / "a.toml"), device)
    world.step(0.5)
    assert np.linalg.norm(world["bob"].position - (1, 2, 0)) == pytest.approx(1, abs=0.02)
    exec(program, names := {"world": world})
    assert names["top"] == pytest.approx(1.9, abs=0.1)  # it billows
    world.step(0.6)
    assert world["banner"].soft.points[:, 1].max() < 1.8


def test_driving_a_holder_from_python_keeps_the_programs(device):
    hook = tl.Object(name="hook", shape=tl.Sphere(radius=0.05), position=(0, 0.05, 0), velocity=(0.1, 0, 0))
    world = world_of(device, hook, rope((0, 0, 0), (0, -1, 0), pins=[tl.Pin(at=(0, 0, 0), to="hook")]))
    world.step(0.1)
    program = world._simulation.soft.solver.round
    for _ in range(10):
        world.set("objects.hook.velocity", (0, 0, 0.3))
        world.step(1 / 60)
    assert world._simulation.soft.solver.round is program
    assert world["it"].soft.points[0] == pytest.approx((0.01, 0, 0.05), abs=1e-4)
