import numpy as np
import pytest
from softs import FLOOR, VACUUM, G, jelly, speeds, world_of

import tarnlight as tl

MODELS = "neo-hookean", "corotational", "arap"


def misfit(soft):
    """The RMS distance of its nodes from its shape at rest, however that is turned."""
    points, rest = (it - it.mean(axis=0) for it in (soft.points, soft.rest))
    u, _, v = np.linalg.svd(rest.T @ points)
    return np.sqrt(np.square(rest @ u @ np.diag([1, 1, np.linalg.det(u @ v)]) @ v - points).sum(axis=1).mean())


@pytest.mark.parametrize(("model", "poisson"), [*((model, 0.3) for model in MODELS), ("neo-hookean", 0.45)])
def test_a_cantilever_sags_as_beam_theory_says(device, model, poisson):
    length, side, young, density = 0.5, 0.05, 2e7, 1000
    wall = tl.Pin(bounds=((-length / 2, -1, -1), (-length / 2, 1, 1)))
    table = {"young": young, "poisson": poisson, "density": density, "model": model, "cell": side / 4}
    world = world_of(device, jelly(tl.Box(size=(length, side, side)), pins=[wall], damping=55, **table))
    world.step(0.35)
    sag = -world["it"].soft.points[world["it"].soft.rest[:, 0] > 0.2499, 1].mean()
    assert sag == pytest.approx(1.5 * density * G * length**4 / (young * side**2), rel=0.05)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("poisson", [0.1, 0.45])
def test_a_hanging_bar_lengthens_by_its_modulus_and_narrows_by_its_ratio(device, model, poisson):
    top = tl.Pin(bounds=((-1, 0.3, -1), (1, 0.3, 1)))
    bar = jelly(
        tl.Box(size=(0.1, 0.6, 0.1)), young=4e5, poisson=poisson, model=model, cell=0.025, pins=[top], damping=80
    )
    world = world_of(device, bar)
    world.step(0.3)
    points, rest = world["it"].soft.points, world["it"].soft.rest
    below, middle, above = (points[np.abs(rest[:, 1] - y) < 1e-4] for y in (-0.1, 0, 0.1))
    strain = 1050 * G * 0.3 / 4e5
    assert (above[:, 1].mean() - below[:, 1].mean()) / 0.2 - 1 == pytest.approx(strain, rel=0.03)
    assert 1 - middle[:, 0].std() / rest[:, 0].std() == pytest.approx(poisson * strain, abs=0.03 * strain)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fate", ["flat", "inverted", "a point"])
def test_a_crushed_or_inverted_body_recovers(device, model, fate):
    world = world_of(device, jelly(model=model, cell=0.075, damping=6), gravity=0)
    soft = world["it"].soft
    volume, factors = soft.volume, {"flat": (1, 0, 1), "inverted": (1, -1, 1), "a point": 0}
    soft.points = soft.points * factors[fate]
    world.step(2.5)
    assert soft.volume == pytest.approx(volume, rel=0.01)
    assert misfit(soft) < 0.003


@pytest.mark.parametrize("model", MODELS)
def test_a_spinning_body_keeps_its_volume_and_its_spin(device, model):
    world = world_of(device, jelly(model=model, spin=(0, 720, 0), cell=0.05), gravity=0, soft=VACUUM)
    volume = world["it"].soft.volume
    for _ in range(20):
        world.step(0.1)
        assert world["it"].soft.volume == pytest.approx(volume, rel=0.01)
    assert world["it"].spin == pytest.approx((0, 720, 0), abs=0.08 * 720)  # it has spread a little


def test_it_falls_freely_and_then_comes_to_rest(device):
    world = world_of(device, FLOOR, jelly(position=(0, 1, 0), cell=0.05), soft=VACUUM)
    world.step(0.3)
    assert world["it"].velocity == pytest.approx((0, -0.3 * G, 0), abs=1e-3)
    world.step(7)
    assert 0 < world["it"].soft.points[:, 1].min() < 0.002
    assert speeds(world["it"]).max() < 0.005


@pytest.mark.parametrize("other", ["body", "jelly"])
def test_a_collision_keeps_momentum(device, other):
    ball = tl.Object(name="other", shape=tl.Sphere(radius=0.1), position=(0.4, 0.03, 0), body=tl.Body(mass=10))
    struck = ball if other == "body" else jelly(0.2, (0.4, 0.03, 0), "other", cell=0.05)
    world = world_of(device, jelly(velocity=(2, 0, 0), cell=0.05), struck, gravity=0, soft=VACUUM)
    world.step(0.5)
    momentum = sum(handle.mass * handle.velocity for handle in world)
    assert momentum / world["it"].mass == pytest.approx((2, 0, 0), abs=1e-3)
    assert world["other"].velocity[0] > world["it"].velocity[0]


def test_a_body_rests_on_it_and_presses_it_by_its_weight(device):
    def top(*load):
        world = world_of(device, FLOOR, jelly(0.2, (0, 0.1, 0), young=1e5, poisson=0, cell=0.05, damping=60), *load)
        world.step(1.5)
        return world["it"].soft.points[:, 1].max()

    lid = tl.Object(shape=tl.Box(size=(0.24, 0.04, 0.24)), position=(0, 0.222, 0), body=tl.Body(mass=10))
    assert top() - top(lid) == pytest.approx(0.2 * 10 * G / (1e5 * 0.04), rel=0.1)


@pytest.mark.parametrize("mass", [0.05, 1.5, 20])
def test_it_lands_on_a_light_body_and_leaves_that_where_it_is(device, mass):
    tray = tl.Object(name="tray", shape=tl.Box(size=(0.4, 0.1, 0.4)), position=(0, 0.05, 0), body=tl.Body(mass=mass))
    world = world_of(device, FLOOR, tray, jelly(position=(0.02, 0.4, 0), cell=0.05))
    world.step(3)
    assert world["tray"].position == pytest.approx((0, 0.05, 0), abs=0.01)
    assert world["it"].soft.points[:, 1].min() == pytest.approx(0.1, abs=0.01)
    loads = [(world.step(1 / 120), world["tray"].contact[1])[1] for _ in range(120)]
    assert np.mean(loads) == pytest.approx(G * (mass + world["it"].mass), rel=0.02)


def test_jellies_stack(device):
    world = world_of(
        device, FLOOR, *(jelly(0.2, (0, 0.11 + 0.22 * n, 0), str(n), young=1e5, cell=0.05) for n in range(3))
    )
    world.step(3)
    assert [handle.position[1] for handle in list(world)[1:]] == pytest.approx([0.1, 0.295, 0.495], abs=0.015)


def test_far_from_the_origin_it_does_the_same(device):
    def landed(x):
        floor = tl.Object(shape=tl.Box(size=(4, 1, 4)), position=(x, -0.5, 0))
        world = world_of(device, floor, jelly(position=(x, 0.3, 0), cell=0.075))
        world.step(0.4)
        return world["it"].soft.points - (x, 0, 0)

    assert landed(1e5) == pytest.approx(landed(0), abs=1e-3)
