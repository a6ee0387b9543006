import numpy as np
import pytest
import trimesh
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

import tarnlight as tl

CRATE = tl.Object(name="crate", shape=tl.Box(size=(0.4, 0.2, 0.4)), position=(1, 0.2, 0), body=tl.Body(density=500))


def world_of(device, *objects, **more):
    return tl.World(tl.Scene(objects=list(objects), **more), device)


def table(**more):
    return tl.Object(**{"name": "table", "shape": tl.Box(size=(6, 0.2, 6))} | more)


def angle_between(quaternion, turn):
    return (Rotation.from_quat(quaternion.copy(), scalar_first=True) * turn.inv()).magnitude()


def test_a_fixed_object_keeps_its_velocity_and_spin(device):
    world = world_of(device, table(rotation=(10, 20, 30), velocity=(1, 2, 3), spin=(0, 30, 40)))
    world.step(10)
    turn = Rotation.from_rotvec((0, 300, 400), degrees=True) * Rotation.from_euler("xyz", (10, 20, 30), degrees=True)
    assert world["table"].position == pytest.approx((10, 20, 30))
    assert angle_between(world["table"].quaternion, turn) < 1e-9


def test_keyframes_are_joined_by_monotone_cubics(device):
    times, xs = [0, 1, 1.5, 3, 4, 5], [0, 1, 3, 3.5, 3.5, 2]
    keys = [tl.Keyframe(time=t, position=(x, 0, 0), rotation=(0, 200 * x, 0)) for t, x in zip(times, xs, strict=True)]
    world = world_of(device, table(keyframes=keys))
    world.step(1)
    for _ in range(12):  # the ends differ from SciPy's, as they are at rest
        world.step(0.25)
        x = float(PchipInterpolator(times, xs)(world.time))
        assert world["table"].position[0] == pytest.approx(x, abs=1e-9)
        assert angle_between(world["table"].quaternion, Rotation.from_euler("y", 200 * x, degrees=True)) < 1e-9
    world.step(5)
    assert [*world["table"].position, *world["table"].velocity] == pytest.approx([2, 0, 0, 0, 0, 0])


def test_a_looped_turn_is_steady(device):
    world = world_of(device, table(keyframes=[tl.Keyframe(time=2, rotation=(0, 360, 0))], loop=True))
    for _ in range(7):
        world.step(0.7)
        assert world["table"].spin == pytest.approx((0, 180, 0))


@pytest.mark.parametrize("is_model", [False, True], ids=["box", "model"])
def test_a_belt_takes_up_a_crate_as_friction_says(device, tmp_path, is_model):
    trimesh.creation.box((6, 0.2, 6)).export(tmp_path / "belt.stl")
    shape = {"shape": tl.Model(path=tmp_path / "belt.stl")} if is_model else {}
    world = world_of(device, table(velocity=(2, 0, 0), **shape), CRATE)
    world.step(1)
    assert world["crate"].velocity == pytest.approx((2, 0, 0), abs=1e-3)
    assert world["crate"].position[0] == pytest.approx(1 + 2 - 2**2 / (2 * 0.5 * 9.81), abs=0.01)


def test_a_crate_rides_a_keyframed_lift_that_turns(device):
    lift = table(keyframes=[tl.Keyframe(time=2, position=(0, 1, 0), rotation=(0, 90, 0))])
    world = world_of(device, lift, CRATE)
    world.step(2.1)
    assert world["crate"].position == pytest.approx((0, 1.2, -1), abs=0.003)


def test_a_driven_object_arrives_exactly_and_stays(device):
    world, quaternion = world_of(device, table(), CRATE), (0.8, 0, 0.6, 0)
    world["table"].drive((0, 0.1, 0), quaternion)
    world.step(0)
    world.step(0.5)
    assert [*world["table"].position, *world["table"].quaternion] == [0, 0.1, 0, *quaternion]
    assert world["table"].velocity == pytest.approx((0, 0.2, 0))
    assert world["crate"].position[1] == pytest.approx(0.3, abs=0.002)
    world.step(0.5)
    assert [*world["table"].position, *world["table"].velocity] == [0, 0.1, 0, 0, 0, 0]


def test_a_body_is_held_where_it_is_driven_and_thrown_when_released(device):
    world = world_of(device, tl.Object(name="boat", shape=tl.Hull(), body=tl.Body(mass=100)))
    boat = world["boat"]
    boat.drive((0, 1, 0))
    world.step(0.5)
    world.step(0.5)
    boat.drive((1, 1, 0))
    world.step(0.5)
    assert boat.position.tolist() == [1, 1, 0]
    boat.release()
    world.step(0.1)
    assert boat.velocity == pytest.approx((2, -0.981, 0))
    assert boat.position == pytest.approx((1.2, 1 - 0.049, 0), abs=1e-3)


def test_the_liquids_bounds_hold_only_the_bodies_inside(device):
    def ball(name, position, velocity):
        return tl.Object(
            name=name, shape=tl.Sphere(radius=0.2), position=position, velocity=velocity, body=tl.Body(density=500)
        )

    balls = ball("in", (0, 0.5, 0), (6, 0, 3)), ball("out", (2, 0.5, 0), (0, 0, 0))
    balls += ball("lobbed", (-2, 2, -0.5), (3, 0, 0)), ball("over", (0, 3, 0.5), (4, 0, 0))
    world = world_of(device, *balls, liquid=tl.Liquid(bounds=((-1, 0, -1), (1, 1, 1)), cell=0.25))
    world.step(1.2)
    for name in "in", "lobbed":
        assert world[name].position[1] == pytest.approx(0.2, abs=0.01)
        assert np.abs(world[name].position).max() < 0.81
    assert world["out"].velocity == pytest.approx((0, -9.81 * 1.2, 0))
    assert world["over"].velocity == pytest.approx((4, -9.81 * 1.2, 0))
