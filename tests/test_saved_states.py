import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import tarnlight as tl
from tarnlight.cli import main


def harbour(wet=True):
    """Something of every kind that has a state."""
    motor = tl.Motor(thrust=20, position=(-0.3, -0.1, 0), steering=10)
    paddle = [
        tl.Keyframe(time=0.4, position=(0.6, 0.3, 0.3), rotation=(0, 40, 0)),
        tl.Keyframe(time=0.8, position=(0.7, 0.3, 0.3), rotation=(0, 0, 0)),
    ]
    objects = [
        tl.Object(name="floor", shape=tl.Rectangle(size=(9, 9))),
        tl.Object(
            name="boat",
            shape=tl.Hull(size=(0.7, 0.25, 0.4), wall=0.02),
            position=(-0.3, 0.4, 0),
            body=tl.Body(mass=8, motor=motor),
        ),
        tl.Object(
            name="stone",
            shape=tl.Box(size=(0.2, 0.2, 0.2)),
            position=(0.4, 0.5, -0.2),
            spin=(90, 0, 30),
            body=tl.Body(density=2500),
        ),
        tl.Object(
            name="paddle", shape=tl.Box(size=(0.05, 0.4, 0.2)), position=(0.7, 0.3, 0.3), keyframes=paddle, loop=True
        ),
        tl.Object(name="bead", shape=tl.Sphere(radius=0.03), position=(0.2, 0.35, 0.1), body=tl.Body(density=500)),
        tl.Object(name="post", shape=tl.Prism(side=0.2, height=0.4), position=(0, 0.2, 0.35)),
    ]
    liquid = tl.Liquid(
        bounds=((-0.8, 0, -0.5), (0.8, 0.8, 0.5)),
        cell=0.1,
        depth=0.3,
        inlets=[tl.Inlet(name="tap", position=(0.5, 0.7, 0), radius=0.08)],
        drains=[tl.Drain(bounds=((-0.8, 0, -0.5), (-0.7, 0.1, -0.4)))],
    )
    return tl.Scene(objects=objects, liquid=liquid if wet else None)


def play(world, steps):
    for _ in range(steps):
        world.step(1 / 120)
    return json.dumps([world.measure(), [handle.wrench.tolist() for handle in world]])


def saved(world, path):
    world.save(path)
    return path.read_bytes()


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            if change or name != member:
                archive.writestr(name, change(data) if name == member else data)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TARNLIGHT_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def state(device, tmp_path):
    world = tl.World(harbour(wet=False), device)
    world.step(0.1)
    world.save(tmp_path / "a.state")
    return tmp_path / "a.state"


def test_a_new_process_carries_on_bit_for_bit(device, tmp_path):
    scene = harbour()
    scene.objects[1].shape = tl.Box(size=(0.7, 0.25, 0.4))  # a hull takes a CPU long to cut
    world = tl.World(scene, device, seed=5)
    world["stone"].force = (3, 0, 0)
    play(world, 100)
    world["post"].drive((0.001, 0.2, 0.35))
    world.save(tmp_path / "half.state")
    assert world.liquid.whitewater.live > 0 < world.measure()["liquid"]["ledger"]["added"]
    play(world, 100)
    line = f"simulate half.state --seconds {100 / 120} --fps 120 --save half.state --device {device}"
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    subprocess.run(
        [sys.executable, "-m", "tarnlight", *line.split()],
        check=True,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
    )
    assert (tmp_path / "half.state").read_bytes() == saved(world, tmp_path / "straight.state")


@pytest.mark.parametrize("wet", [False, True], ids=["dry", "wet"])
def test_a_snapshot_replays_through_any_edits_and_compiles_nothing(device, wet):
    tasks = []
    world = tl.World(harbour(wet), device, progress=lambda task, *_: tasks.append(task))
    stone, before = world["stone"], play(world, 15)
    snapshot, after = world.snapshot(), play(world, 15)
    tasks.clear()
    edits = [
        lambda: None,
        lambda: stone.drive((0.4, 0.6, 0)),
        lambda: world.remove("stone"),
        lambda: world.add(tl.Object(shape=tl.Sphere(radius=0.1), position=(0, 0.6, 0), body=tl.Body(mass=1))),
        lambda: world.update({"gravity": 2, "objects.post.position.0": 0.3}),
        lambda: world.reset(seed=9),
        lambda: wet and world.set("liquid.inlets.tap.valve", 0),
        lambda: wet and world.set("liquid.depth", 0.2),
    ]
    for edit in edits:
        edit()
        world.step(0.02)
        world.restore(snapshot)
        assert play(world, 0) == before
        assert play(world, 15) == after
    assert stone.name == "stone"
    assert "Compiling kernels" not in tasks


def test_reset_is_a_new_world(device):
    world = tl.World(harbour(), device)
    world["stone"].drive((0.4, 0.6, 0))
    first = play(world, 10)
    world.reset(seed=3)
    assert play(world, 10) == play(tl.World(harbour(), device, seed=3), 10) != first


def test_a_state_outlives_its_model_and_sky(device, tmp_path):
    trimesh.creation.box().export(tmp_path / "crate.stl")
    Image.new("RGB", (8, 4), "red").save(tmp_path / "sky.png")
    crate = tl.Object(shape=tl.Model(path=tmp_path / "crate.stl"), spin=(10, 20, 30), body=tl.Body(density=100))
    camera = tl.Camera(position=(0, 0, 4), look_at=(0, 0, 0))
    world = tl.World(tl.Scene(camera=camera, sky=tl.ImageSky(path=tmp_path / "sky.png"), objects=[crate]), device)
    world.step(0.1)
    picture = world.render((16, 16), 1)["color"]
    trimesh.creation.icosphere().export(tmp_path / "crate.stl")
    (tmp_path / "sky.png").unlink()
    world.save(tmp_path / "a.state")
    loaded = tl.World.load(tmp_path / "a.state", device)
    assert loaded[0].mass == pytest.approx(100)
    assert (loaded.render((16, 16), 1)["color"] == picture).all()
    assert play(loaded, 5) == play(world, 5)


def test_a_state_is_plain_arrays_and_json(state):
    with np.load(state, allow_pickle=False) as archive:
        assert archive["movers/pose"].shape == (4, 7)
        assert json.loads(archive["tarnlight.json"])["scene"]["gravity"] == 9.81


def test_a_cut_off_or_damaged_state_is_refused_by_name(device, state):
    whole = state.read_bytes()
    middle = whole.index(b"movers/pose.npy") + 200
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    foreign = io.BytesIO()
    np.savez(foreign, a=[1])
    for data in [*(whole[:n] for n in (0, 1, 100, len(whole) // 2, len(whole) - 1)), flipped, foreign.getvalue()]:
        state.write_bytes(data)
        with pytest.raises(tl.InputError, match=r"a\.state: is cut off, damaged, or not a saved state"):
            tl.World.load(state, device)
        assert main(["simulate", str(state), "--seconds", "0"]) == 2


def test_a_state_does_without_what_the_solver_can_find_again_but_not_without_its_water(device, tmp_path):
    scene, path = harbour(), tmp_path / "a.state"
    world = tl.World(scene, device)
    world.step(0.05)
    world.save(path)
    for name in "pressure", "owed":
        rewritten(path, f"liquid/{name}.npy", None)
    loaded = tl.World.load(path, device)
    play(world, 5), play(loaded, 5)
    assert loaded["boat"].position == pytest.approx(world["boat"].position, abs=1e-3)
    rewritten(path, "liquid/particles.npy", None)
    with pytest.raises(tl.InputError, match=r"a\.state: is damaged: it lacks the liquid's 'particles'"):
        tl.World.load(path, device)


def test_a_state_of_version_1_still_opens_and_runs(device):
    """Users have such files: if this fails, teach `load` the old layout. Never write the file again."""
    world = tl.World.load(Path(__file__).with_name("version-1.state"), device)
    assert (world.time, world.liquid.whitewater.live) == (0.2, 9)
    assert world["raft"].position == pytest.approx((-0.092777, 0.136605, -0.000515), abs=1e-6)
    assert world["raft"].force.tolist() == [0, -1, 0]
    before = world.measure()["liquid"]["ledger"]
    assert (before["particles"], before["added"]) == pytest.approx((0.00810782, 0.00150797), rel=1e-5)
    world.step(0.3)
    after = world.measure()["liquid"]["ledger"]
    assert world["wedge"].position == pytest.approx((0.25, 0.6, 0))
    assert after["added"] == pytest.approx(np.pi * 0.02**2 * 6 * 0.5, rel=0.01)
    assert after["particles"] == pytest.approx(after["initial"] + after["added"] - after["drained"])


def test_a_newer_state_is_refused(device, state):
    rewritten(state, "tarnlight.json", lambda text: text.replace(b'"version": 1', b'"version": 2'))
    with pytest.raises(tl.InputError, match=r"a\.state: is a version 2 state.*upgrade"):
        tl.World.load(state, device)


def test_a_state_is_not_taken_for_a_scene(state):
    with pytest.raises(tl.InputError, match=r"World\.load"):
        tl.load(state)


def test_a_kill_during_a_save_leaves_the_old_state_whole(state):
    """The child ends abruptly, with no clean-up, once its first array is written."""
    code = (
        "import os, sys, pathlib, numpy as np, tarnlight.formats.checkpoints as c\n"
        "path, write = pathlib.Path(sys.argv[1]), np.lib.format.write_array\n"
        "np.lib.format.write_array = lambda *a, **k: (write(*a, **k), os._exit(9))\n"
        "c.write_checkpoint(path, c.read_checkpoint(path))"
    )
    before = state.read_bytes()
    assert subprocess.run([sys.executable, "-c", code, state], check=False).returncode == 9
    assert state.read_bytes() == before


def test_commands_resume_and_edit_a_state(state, tmp_path, capfd):
    report, passes = tmp_path / "r.json", tmp_path / "p.npz"
    assert main(f"simulate {state} --seconds 0.1 --fps 10 --set gravity=0 --report {report}".split()) == 0
    series = json.loads(report.read_text())
    assert series["time"] == [0.1, 0.2]
    assert [velocity[1] for velocity in series["bodies"]["stone"]["velocity"]] == pytest.approx([-0.981] * 2)
    assert main(f"render {state} --size 8x8 --samples 1 -o {passes}".split()) == 0
    state.replace(passes)
    for line, problem in (f"-o {passes}", "is the saved state"), ("--seed 1", "keeps its own seed"):
        assert main(f"render {passes} {line}".split()) == 2
        assert problem in capfd.readouterr().err
