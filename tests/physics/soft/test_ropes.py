import numpy as np
import pytest
from scipy.optimize import brentq
from softs import FLOOR, VACUUM, G, cloth, jelly, rope, speeds, world_of

import tarnlight as tl


def tied(top, bottom, to=None, **table):
    return rope(top, bottom, pins=[tl.Pin(at=top), tl.Pin(at=bottom, to=to)], **table)


def test_a_rope_hangs_as_a_catenary(device):
    world = world_of(device, tied((-1, 0, 0), (1, 0, 0), length=3, radius=0.005, damping=4))
    world.step(5)
    x, y, _ = world["it"].soft.points.T
    a = brentq(lambda a: 2 * a * np.sinh(1 / a) - 3, 0.1, 10)
    assert np.abs(y - a * (np.cosh(x / a) - np.cosh(1 / a))).max() < 0.005  # of a sag of 1 m
    assert speeds(world["it"]).max() < 0.005


def test_a_weight_stretches_it_by_its_compliance(device):
    weight = tl.Object(name="weight", shape=tl.Sphere(radius=0.05), position=(0, -1.05, 0), body=tl.Body(mass=2))
    world = world_of(device, weight, tied((0, 0, 0), (0, -1, 0), "weight", radius=0.004, compliance=1e-3, cell=0.05))
    heights = [(world.step(1 / 120), world["weight"].position[1])[1] for _ in range(135)]  # four periods
    assert -1.05 - np.mean(heights) == pytest.approx(1e-3 * G * (2 + world["it"].mass / 2), rel=0.03)


def test_a_body_on_it_swings_as_a_pendulum(device):
    end = (np.sin(0.15), -np.cos(0.15), 0)
    bob = tl.Object(name="bob", shape=tl.Sphere(radius=0.04), position=end, body=tl.Body(mass=1))
    world = world_of(device, bob, tied((0, 0, 0), end, "bob", radius=0.003, cell=0.05, compliance=1e-4), soft=VACUUM)
    xs = np.array([(world.step(0.02), world["bob"].position[0])[1] for _ in range(135)])
    first, second = (k + xs[k] / (xs[k] - xs[k + 1]) for k in np.flatnonzero((xs[:-1] > 0) & (xs[1:] <= 0)))
    assert 0.02 * (second - first) == pytest.approx(2 * np.pi / np.sqrt(G), rel=0.015)
    assert np.abs(xs[-60:]).max() > 0.13


@pytest.mark.parametrize("how", ["keyframes", "drive"])
def test_a_pin_goes_with_what_holds_it(device, how):
    path = [tl.Keyframe(time=0.5, position=(0.6, 0.2, 0), rotation=(0, 90, 0))] if how == "keyframes" else []
    hook = tl.Object(name="hook", shape=tl.Sphere(radius=0.02), keyframes=path)
    world = world_of(device, hook, rope((0.1, 0, 0), (0.1, -0.5, 0), pins=[tl.Pin(at=(0.1, 0, 0), to="hook")]))
    if how == "drive":
        world["hook"].drive((0.6, 0.2, 0), (0.5**0.5, 0, 0.5**0.5, 0))
    world.step(0.5)
    world.step(0.05)
    assert world["it"].soft.points[0] == pytest.approx((0.6, 0.2, -0.1), abs=0.002)


@pytest.mark.parametrize(("friction", "holds"), [(0.1, False), (0.6, True)])
def test_over_a_bar_it_holds_as_the_capstan_equation_says(device, friction, holds):
    """One side is twice as long as the other, which needs a friction of about ln(2) / pi."""
    bar = tl.Object(shape=tl.Cup(radius=0.05, height=1, wall=0.04, lid=True), rotation=(90, 0, 0), friction=friction)
    turns = np.linspace(0, np.pi, 13)
    arc = [(0.058 * np.cos(turn), 0.058 * np.sin(turn), 0) for turn in turns]
    line = rope((0.058, -1, 0), *arc, (-0.058, -0.5, 0), radius=0.008)
    line.friction = friction
    world = world_of(device, bar, line)
    world.step(0.6)
    assert (world["it"].soft.points[0, 1] > -1.03) == holds


def test_ropes_that_cross_bear_each_other(device):
    over = rope((0.01, 0.1, -0.4), (0.01, 0.1, 0.4), name="over", radius=0.008)
    world = world_of(device, tied((-0.5, 0, 0), (0.5, 0, 0), radius=0.008), over)
    world.step(1.5)
    assert world["over"].soft.points[:, 1].max() > world["it"].soft.points[:, 1].min()


@pytest.mark.parametrize("holder", ["rope", "jelly"])
def test_a_soft_thing_that_is_pinned_to_it_hangs_with_all_its_weight(device, tmp_path, holder):
    """Either may hold the other."""
    end, table = (0, -1, 0), {"radius": 0.004, "compliance": 2e-3, "cell": 0.05, "damping": 20}
    weight = jelly(0.1, (0, -1.05, 0), "weight", young=1e6, cell=0.05, damping=20)
    line = tied((0, 0, 0), end, "weight", **table)
    if holder == "rope":
        weight.elastic.pins, line.shape.pins = [tl.Pin(at=(0, 0.05, 0), to="it")], line.shape.pins[:1]
    world = world_of(device, weight, line)
    world.step(0.5)
    world.save(tmp_path / "a.state")
    world = tl.World.load(tmp_path / "a.state", device)
    world.set("objects.weight.friction", 0.3)
    ends = [(world.step(1 / 120), world["it"].soft.points[-1, 1])[1] for _ in range(140)]  # four periods
    assert -1 - np.mean(ends) == pytest.approx(2e-3 * G * (1.05 + world["it"].mass / 2), rel=0.03)
    assert world["weight"].soft.points[:, 1].max() == pytest.approx(ends[-1], abs=0.002)


def test_washing_hangs_still_on_a_line(device):
    pegs = [tl.Pin(at=(x, 0, -0.3), to="it") for x in (-0.3, 0.3)]
    towel = cloth((0.6, 0.6), (0.01, -0.3, 0), "towel", (90, 0, 0), cell=0.04, pins=pegs, damping=4)
    world = world_of(device, tied((-1, 0, 0), (1, 0, 0), radius=0.004, compliance=2e-3, damping=4), towel)
    world.step(4)
    line, pegged = world["it"].soft.points, world["towel"].soft.points[[0, 15]]
    assert pegged[:, 1] == pytest.approx(np.interp(pegged[:, 0], *line.T[:2]), abs=0.001)
    assert pegged[0, 1] < -0.05
    assert speeds(world["towel"]).mean() < 0.005


def test_a_dropped_rope_comes_to_rest_on_the_floor(device):
    world = world_of(device, FLOOR, rope((0, 0.1, 0), (0.05, 1.1, 0.02)))
    world.step(8)
    assert 0.009 < world["it"].soft.points[:, 1].min() < 0.011
    assert speeds(world["it"]).mean() < 0.003


def test_a_rope_that_is_made_anew_is_still_tied_to_the_same_part_of_its_body(device):
    bob = tl.Object(name="bob", shape=tl.Sphere(radius=0.1), position=(1, 0, 0), body=tl.Body(mass=2))
    world = world_of(device, bob, tied((0, 0, 0), (1, 0, 0), "bob"))
    world.step(0.6)
    world.set("objects.it.shape.points.0", (0, 0.01, 0))
    world.step(1)
    assert world["it"].soft.points[-1] == pytest.approx(world["bob"].position, abs=0.001)


@pytest.mark.parametrize(("compliance", "substeps"), [(1e-9, None), (1e-7, 100)])
def test_a_rope_too_stiff_for_its_steps_does_not_throw_its_load(device, compliance, substeps):
    load = tl.Object(name="load", shape=tl.Box(), position=(0, -3, 0), body=tl.Body(mass=20))
    line = tied((0, 0, 0), (0, -2.5, 0), "load", cell=0.1, compliance=compliance)
    world = world_of(device, load, line, soft=tl.Soft(substeps=substeps))
    for _ in range(60):
        world.step(1 / 30)
        assert -3.01 < world["load"].position[1] < -2.999  # what 100 steps can bear stretches by 9 mm at the most


def test_the_bounce_of_a_heavy_load_dies_at_half_the_damping(device):
    load = tl.Object(name="load", shape=tl.Box(), position=(0, -3, 0), body=tl.Body(mass=20))
    world = world_of(device, load, tied((0, 0, 0), (0, -2.5, 0), "load", cell=0.1, damping=1))
    heights = np.array([(world.step(1 / 60), world["load"].position[1])[1] for _ in range(240)]).reshape(4, -1)
    assert np.ptp(heights[3]) / np.ptp(heights[0]) == pytest.approx(np.exp(-3 / 2), rel=0.15)


def test_a_bridge_of_planks_hangs_still(device):
    places = np.linspace(-1.75, 1.75, 8)
    planks = [
        tl.Object(name=f"p{n}", shape=tl.Box(size=(0.4, 0.04, 1)), position=(x, 0, 0), body=tl.Body(density=600))
        for n, x in enumerate(places)
    ]
    ropes = [tied((-2.2, 0, z), (2.2, 0, z), name=f"r{z > 0}", radius=0.02) for z in (-0.5, 0.5)]
    for line, z in zip(ropes, (-0.5, 0.5), strict=True):
        line.shape.pins += [tl.Pin(at=(x + d, 0, z), to=f"p{n}") for n, x in enumerate(places) for d in (-0.15, 0.15)]
    world = world_of(device, *planks, *ropes)
    world.step(10)
    assert max(np.linalg.norm(world[plank.name].velocity) for plank in planks) < 0.01


def test_setting_its_length_pays_it_out_and_reels_it_in(device):
    load = tl.Object(name="load", shape=tl.Box(size=(0.2, 0.2, 0.2)), position=(0, -1.1, 0), body=tl.Body(mass=2))
    world = world_of(device, load, tied((0, 0, 0), (0, -1, 0), "load", cell=0.1, damping=4))
    for length in np.append(np.linspace(1.01, 2, 100), np.linspace(1.99, 1.5, 50)):
        world.set("objects.it.shape.length", float(length))
        world.step(1 / 60)
        assert world["load"].position[1] == pytest.approx(-0.1 - length, abs=0.08)
    world.step(2)
    assert world["load"].position == pytest.approx((0, -1.6, 0), abs=0.01)
