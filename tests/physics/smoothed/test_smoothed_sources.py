import numpy as np
import pytest
from physics.tanks import tank, world_of

import tarnlight as tl

G = 9.81


def flow_of(inlet):
    return np.pi * inlet.radius**2 * inlet.speed


@pytest.mark.parametrize(
    "inlet",
    [
        tl.Inlet(position=(0.15, 0.1, 0.15), direction=(1, 0, 0), radius=0.05, speed=1),
        tl.Inlet(position=(0.15, 0.29, 0.15), radius=0.05, speed=3),
    ],
    ids=["under water", "from the lid"],
)
def test_an_inlet_stalls_in_a_full_tank_until_a_drain_opens(device, solver, inlet, caplog):
    drain = tl.Drain(bounds=((0.2, 0, 0), (0.3, 0.1, 0.3)), open=False)
    world = world_of(device, (0.3, 0.3, 0.3), 0.05, depth=0.27, inlets=[inlet], drains=[drain], solver=solver)
    world.step(0.8)
    assert 1 < world.liquid.ledger()["particles"] / 0.3**3 < 1.06
    assert "vessel is full" in caplog.text
    world.set("liquid.drains.0.open", True)
    world.step(0.1)
    before = world.liquid.ledger()["added"]
    world.step(0.1)
    assert world.liquid.ledger()["added"] - before == pytest.approx(0.1 * flow_of(inlet), rel=0.03)


def test_an_inlet_just_over_the_floor_spreads_its_flow_at_the_speed_of_continuity(machine, solver):
    """The rim of the gap under it has one and a half times the mouth's area, so nothing is much faster than the jet."""
    inlet = tl.Inlet(position=(0.25, 0.075, 0.2), radius=0.1, speed=1)
    water = tank(machine, (0.5, 0.6, 0.4), cell=0.05, depth=0.2, inlets=[inlet], solver=solver)
    for _ in range(15):
        water.step(0.02)
        assert water.measure().max_speed < 2 * inlet.speed
    assert water.measure().volume - 0.04 == pytest.approx(0.3 * flow_of(inlet), rel=0.03)


@pytest.mark.parametrize(("solver", "side"), [("pbf", 0.1), ("sph", 0.2)])
def test_a_tank_drains_through_a_hole_about_as_torricelli_says(machine, solver, side):
    hole = tl.Drain(bounds=((0.13, 0, 0.11), (0.13 + side, 0.001, 0.11 + side)))
    water, volumes = tank(machine, (0.8, 0.8, 0.7), depth=0.6, drains=[hole], solver=solver), []
    for _ in range(2):
        water.step(0.4)
        volumes.append(water.ledger()["particles"])
    ideal = side**2 * np.sqrt(2 * G * np.mean(volumes) / (0.8 * 0.7))
    assert 0.6 < -np.diff(volumes) / 0.4 / ideal < 1.5
