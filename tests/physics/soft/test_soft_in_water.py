import numpy as np
import pytest
from softs import G, cloth, jelly, rope, speeds, world_of

import tarnlight as tl


def tank(solver="apic", depth=0.5):
    return tl.Liquid(bounds=((-0.6, 0, -0.6), (0.6, 1, 0.6)), cell=0.06, depth=depth, solver=solver, whitewater=0)


def mean_of(world, read, seconds=1.5):
    return np.mean([(world.step(0.05), read())[1] for _ in range(round(seconds / 0.05))], axis=0)


@pytest.mark.parametrize("solver", ["apic", "hybrid", "waves", "sph", "pbf"])
def test_a_soft_raft_floats_at_the_draught_of_its_density(device, solver):
    raft = jelly(tl.Box(size=(0.5, 0.2, 0.5)), (0, 0.53, 0), density=400, young=1e5, cell=0.07)
    world = world_of(device, raft, liquid=tank(solver))
    world.step(1)
    height, level, lift = mean_of(
        world, lambda: (world["it"].position[1], world.heights([(0.5, 0), (0, -0.5)]).mean(), world["it"].wrench[1])
    )
    assert level - (height - 0.1) == pytest.approx(0.2 * 400 / 998, abs=0.015)
    assert lift == pytest.approx(G * world["it"].mass, rel=0.08)


def test_a_heavy_body_sinks_raises_the_water_and_lies_still(device):
    world = world_of(device, jelly(position=(0, 0.7, 0), density=1500, cell=0.06), liquid=tank())
    water = world.measure()["liquid"]["volume"]
    world.step(3)
    level = mean_of(world, lambda: world.heights([(0.4, 0.4), (-0.4, 0.4), (0.4, -0.4), (-0.4, -0.4)]).mean())
    assert world["it"].soft.points[:, 1].min() < 0.01
    assert level == pytest.approx(0.5 + 0.3**3 / 1.2**2, abs=0.006)
    assert world.measure()["liquid"]["volume"] == pytest.approx(water, rel=0.01)
    assert speeds(world["it"]).mean() < 0.02


def test_heavy_cloth_sinks_as_fast_as_its_drag_allows(device):
    world = world_of(device, cloth((0.4, 0.4), (0, 0.4, 0), cell=0.04, density=2000, thickness=1e-3), liquid=tank())
    world.step(0.6)
    assert -world["it"].velocity[1] == pytest.approx(np.sqrt((2000 - 998) * 1e-3 * G / (0.6 * 998)), rel=0.05)
    world.step(0.1)
    assert world["it"].wrench == pytest.approx((0, G * world["it"].mass, 0, 0, 0, 0), abs=0.03 * G * world["it"].mass)


@pytest.mark.parametrize(
    "item",
    [
        cloth((0.4, 0.4), (0, 0.4, 0), cell=0.04, density=300, thickness=2e-3),
        rope((-0.3, 0.4, 0), (0.3, 0.3, 0), density=600),
    ],
)
def test_light_cloth_and_rope_rise_and_float(device, item):
    world = world_of(device, item, liquid=tank())
    world.step(2.5)
    assert world["it"].soft.points[:, 1] == pytest.approx(0.5, abs=0.02)


def test_a_rope_holds_a_buoy_under_water(device):
    buoy = tl.Object(name="buoy", shape=tl.Sphere(radius=0.12), position=(0, 0.36, 0), body=tl.Body(density=300))
    ends = (0, 0.02, 0), (0, 0.24, 0)
    line = rope(*ends, density=998, compliance=2e-3, pins=[tl.Pin(at=ends[0]), tl.Pin(at=ends[1], to="buoy")])
    world = world_of(device, buoy, line, liquid=tank(depth=0.7))
    world.step(0.5)
    lift = (998 / 300 - 1) * G * world["buoy"].mass
    assert mean_of(world, lambda: world["buoy"].position[1], 1) - 0.36 == pytest.approx(0.22 * 2e-3 * lift, rel=0.15)
