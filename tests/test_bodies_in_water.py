import re
from pathlib import Path

import numpy as np
import pytest

import tarnlight as tl
from tarnlight.scene import presets

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/bodies.md").read_text("utf-8"), re.S)


def example(number, device):
    """Runs a program from the manual, and returns its variables."""
    world = tl.World
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tl, "World", lambda scene: world(scene, device), raising=False)
        exec(EXAMPLES[number], variables := {})
    return variables


def test_the_manuals_cork_is_held_up(device):
    cork = example(0, device)["cork"]
    assert 0.3 < cork.position[1] < 0.9
    assert cork.wrench[1] > 0


def test_a_pour_driven_from_a_z_up_model_at_500_hz_is_stable(device):
    run = example(1, device)
    world, data = run["world"], run["data"]
    assert np.degrees(data.qpos[0]) == pytest.approx(115, abs=0.5)
    assert abs(data.qvel[0]) < 0.05
    assert run["jug"].contents.volume < 3e-6
    assert world["bowl"].contents.volume == pytest.approx(3e-4, rel=0.02)
    assert world.measure()["liquid"]["max_speed"] < (2 * 9.81 * 0.2) ** 0.5


def test_a_motor_bites_only_in_the_water(device):
    def raft(z, height):
        body = tl.Body(density=400, motor=tl.Motor(thrust=40, position=(0, height, 0)))
        return tl.Object(shape=tl.Box(size=(0.6, 0.25, 0.4)), position=(-0.4, 0.425, z), body=body)

    liquid = tl.Liquid(bounds=((-1, 0, -0.8), (1, 1, 0.8)), cell=0.1, depth=0.4)
    world = tl.World(tl.Scene(liquid=liquid, objects=[raft(-0.4, -0.1), raft(0.4, 0.4)]), device)
    world.step(0.4)
    unhindered = 40 / world[0].mass * 0.4
    assert 0.4 * unhindered < world[0].velocity[0] < unhindered
    assert abs(world[1].velocity[0]) < 0.1 * unhindered


def test_a_valve_shuts_without_disturbing_anything(device):
    tap = tl.Inlet(name="tap", position=(0, 0.8, 0), radius=0.1, speed=2)
    world = tl.World(
        tl.Scene(liquid=tl.Liquid(bounds=((-0.5, 0, -0.5), (0.5, 1, 0.5)), cell=0.1, inlets=[tap])), device
    )
    world.step(0.5)
    before = world.measure()
    world.set("liquid.inlets.tap.valve", 0)
    assert world.measure() == before
    world.step(0.2)
    assert world.measure()["liquid"]["ledger"]["added"] == pytest.approx(np.pi * 0.1**2 * 2 * 0.5, rel=0.01)


def test_probes_keep_the_shape_of_their_points(device):
    slab = tl.Fill(bounds=((0, 0, 0), (1, 0.4, 1)), velocity=(0.5, 0, 0))
    world = tl.World(tl.Scene(liquid=tl.Liquid(bounds=((0, 0, 0), (1, 1, 1)), cell=0.1, fill=[slab])), device)
    assert world.heights(np.full((4, 3, 2), 0.5)) == pytest.approx(np.full((4, 3), 0.4), abs=0.005)
    assert world.velocities((0.5, 0.2, 0.5)) == pytest.approx((0.5, 0, 0), abs=0.005)
    assert world.velocities([]).shape == (0, 3)
    for points in [(0, 0, 0)], [(0, np.nan)], "here":
        with pytest.raises(tl.InputError, match=r"^points: "):
            world.heights(points)


@pytest.mark.parametrize("name", sorted(set(presets()) - {"cornell"}))
def test_each_water_preset_starts_with_its_bodies_apart_and_its_camera_moving(device, name):
    scene = tl.load(name)
    assert scene.camera.orbit
    scene.liquid, scene.gravity = None, 0
    world = tl.World(scene, device)
    for item, handle in zip(scene.objects, world, strict=True):
        if item.body and item.body.motor:
            world.set(f"objects.{handle.name}.body.motor", None)
    world.step(0.01)
    for item, handle in zip(scene.objects, world, strict=True):
        assert not item.body or handle.velocity == pytest.approx(item.velocity, abs=1e-3)
