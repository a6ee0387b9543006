import re
from pathlib import Path

import numpy as np
import pytest
from physics.tanks import particles, positions, world_of

import tarnlight as tl
from tarnlight.scene import presets

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/bodies.md").read_text("utf-8"), re.S)


def example(number, device):
    """Runs a program from the manual, on cells of 2 cm or more, and returns its variables."""
    world = tl.World
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tl, "World", lambda scene: world(scene, device), raising=False)
        exec(EXAMPLES[number].replace("cell=0.01,", "cell=0.02,"), variables := {})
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


def test_a_full_cup_feels_its_waters_weight_and_what_it_spills_is_found_outside(device):
    cup = tl.Object(name="cup", shape=tl.Cup(radius=0.04, height=0.07, wall=0.004), position=(0.003, 0.08, 0.001))
    full = np.pi * 0.036**2 * 0.063  # to 3 mm under the rim
    liquid = tl.Liquid(
        bounds=((-0.1, 0, -0.06), (0.1, 0.15, 0.06)), cell=0.01, fill=[tl.Fill(inside="cup", volume=full)]
    )
    world = tl.World(tl.Scene(objects=[cup], liquid=liquid), device)
    cup = world["cup"]
    world.step(0.1)
    world.step(0.1)
    assert cup.contents.volume == pytest.approx(full, rel=0.01)
    assert cup.wrench[:3] == pytest.approx((0, -998 * 9.81 * full, 0), abs=0.01 * 998 * 9.81 * full)
    for angle in np.radians(60), 0:
        cup.drive(quaternion=(np.cos(angle / 2), 0, 0, np.sin(angle / 2)))
        world.step(0.4)
        world.step(0.3)
    x, y, z = (positions(world.liquid) - cup.position).T
    spilled = particles(world.liquid)["volume"][(np.hypot(x, z) > 0.04) | (y < -0.035)].sum() * 0.01**3
    assert 0.3 * full < spilled < 0.95 * full
    assert cup.contents.volume + spilled == pytest.approx(full, rel=0.01)


def pond(device, *objects):
    return world_of(device, ((-1, 0, -0.8), (1, 0.8, 0.8)), 0.1, *objects, depth=0.4)


def test_a_motor_bites_only_in_the_water(device):
    def raft(z, height):
        body = tl.Body(density=400, motor=tl.Motor(thrust=40, position=(0, height, 0)))
        return tl.Object(shape=tl.Box(size=(0.6, 0.25, 0.4)), position=(-0.4, 0.425, z), body=body)

    world = pond(device, raft(-0.4, -0.1), raft(0.4, 0.4))
    world.step(0.4)
    assert 40 * 0.4 / (4 * world[0].mass) < world[0].velocity[0] < 40 * 0.4 / world[0].mass
    assert abs(world[1].velocity[0]) < 0.1 * world[0].velocity[0]


@pytest.mark.parametrize(
    "path, value", [("gravity", 3), ("liquid.density", 2000), ("objects.raft.velocity", (0, 1, 0))]
)
def test_an_edit_outdates_the_substep_that_was_begun_ahead_of_it(device, path, value):
    raft = tl.Object(name="raft", shape=tl.Box(size=(0.6, 0.2, 0.5)), position=(0, 0.4, 0), body=tl.Body(density=500))
    world, ends = pond(device, raft), []
    world.step(1 / 60)
    start = world.snapshot()
    for _ in range(2):  # a restored world has begun nothing
        world.set(path, value)
        world.step(1 / 60)
        ends.append(world.snapshot().motion.tobytes())
        world.restore(start)
    assert ends[0] == ends[1]


def test_throttle_drives_a_boat_and_steering_turns_it(device):
    body = tl.Body(mass=15, motor=tl.Motor(thrust=10, position=(-0.4, -0.13, 0)))
    world = pond(device, tl.Object(shape=tl.Hull(size=(0.9, 0.3, 0.5), wall=0.02), position=(-0.2, 0.47, 0), body=body))
    start, ends = world.snapshot(), []
    for throttle, steering in (0, 0), (1, 0), (-1, 0), (1, 30), (1, -30):
        world.restore(start)
        world.update({"objects.0.body.motor.throttle": throttle, "objects.0.body.motor.steering": steering})
        world.step(0.6)
        ends.append((world[0].velocity[0], world[0].spin[1]))
    (idle, _), (ahead, straight), (astern, _), (_, starboard), (_, port) = ends
    assert 0.4 > ahead > 0.15 > 5 * abs(idle)
    assert -0.4 < astern < -0.1
    assert min(port, -starboard) > 10 > 5 * abs(straight)


def test_a_body_that_is_added_pushed_under_and_removed_moves_its_own_volume_of_water(device):
    def level():
        return world.heights(np.mgrid[-0.95:1:0.1, -0.75:0.8:0.1].T).mean()

    world = pond(device)
    world.step(0.05)
    water = world.measure()["liquid"]["volume"]
    crate = world.add(tl.Object(shape=tl.Box(size=(0.6, 0.2, 0.6)), position=(0, 0.51, 0), body=tl.Body(density=500)))
    crate.force = (0, -500, 0)
    world.step(1.5)
    assert crate.position[1] < 0.25
    assert level() == pytest.approx(0.4 + 0.072 / 3.2, abs=0.003)
    world.remove(0)
    world.step(1.5)
    assert level() == pytest.approx(0.4, abs=0.004)
    assert world.measure()["liquid"]["volume"] == pytest.approx(water, rel=0.01)


def test_a_keyframed_piston_raises_the_water_that_it_sweeps(device):
    stroke = [tl.Keyframe(time=1.5, position=(-1, 0.4, 0))]
    world = pond(device, tl.Object(shape=tl.Box(size=(0.8, 2, 2)), position=(-1.4, 0.4, 0), keyframes=stroke))
    world.step(1.6)
    assert world.heights(np.mgrid[-0.55:1:0.1, -0.75:0.8:0.1].T).mean() == pytest.approx(0.4 * 2 / 1.6, rel=0.01)


def test_a_vessels_water_outlasts_a_refused_fill_and_the_vessel_but_not_a_reset(device):
    tub = tl.Object(name="tub", shape=tl.Cup(radius=0.3, height=0.3, wall=0.03), position=(0, 0.3, 0))
    liquid = tl.Liquid(bounds=((-0.4, 0, -0.4), (0.4, 0.6, 0.4)), cell=0.1, fill=[tl.Fill(inside="tub", volume=0.05)])
    world = tl.World(tl.Scene(objects=[tub], liquid=liquid), device)
    with pytest.raises(tl.InputError, match=r"^liquid\.fill\.0\.volume: .* overflows"):
        world.set("liquid.fill.0.volume", 1)
    world.remove("tub")
    world.step(0.3)
    assert world.measure()["liquid"]["ledger"]["particles"] == pytest.approx(0.05, rel=1e-4)
    assert world.measure()["liquid"]["bounds"][0][1] == 0
    world.reset()
    assert world.measure()["liquid"]["volume"] == 0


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


@pytest.mark.parametrize(
    "name", sorted(set(presets()) - {"cornell", "valley", "forest", "materials", "neon", "clouds", "flag"})
)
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
