import numpy as np
import pytest
from msgspec.structs import replace
from physics.tanks import particles, positions, sample, solid, tank

import tarnlight as tl
from tarnlight.scene import types

G = 9.81
SIZE = (1.2, 1.0, 0.8)
FLOOR = SIZE[0] * SIZE[2]


def flow_of(inlet):
    return np.pi * inlet.radius**2 * inlet.speed * inlet.valve


def balanced(solver):
    books = solver.ledger()
    assert books["initial"] + books["added"] - books["drained"] == pytest.approx(
        books["particles"] + books["grid"], abs=1e-12
    )
    return books


@pytest.mark.parametrize(
    "inlet",
    [
        types.Inlet(position=(0.6, 0.7, 0.4), radius=0.15, speed=1.5),
        types.Inlet(position=(0.6, 0.7, 0.4), radius=0.03, speed=4, valve=0.5),
        types.Inlet(position=(0, 0.15, 0.4), direction=(1, 0, 0), radius=0.13, speed=1.5),
        types.Inlet(position=(0.6, 0.1, 0.4), direction=(1, 1, 0), radius=0.12, speed=2),
        types.Inlet(position=(0, 0.6, 0.05), direction=(2, 0, 1), radius=0.15, speed=1.5),
    ],
    ids=["falling", "narrow", "sunk in a wall", "sunk", "slanted in a corner"],
)
def test_an_inlet_adds_its_flow(machine, inlet):
    solver = tank(machine, SIZE, depth=0.3, inlets=[inlet])
    solver.step(1.2)
    assert balanced(solver)["added"] == pytest.approx(1.2 * flow_of(inlet), rel=0.005)
    solver.retune(types.Scene(liquid=types.Liquid(bounds=((0, 0, 0), SIZE), inlets=[replace(inlet, valve=0)])))
    solver.step(1.3)
    assert solver.measure().volume == pytest.approx(0.3 * FLOOR + 1.2 * flow_of(inlet), rel=0.01)


@pytest.mark.parametrize("x", [0, 0.33])
def test_a_jet_keeps_its_width_and_follows_a_parabola(machine, x):
    inlet = types.Inlet(position=(x, 1.5, 0.4), direction=(1, 0, 0), radius=0.2, speed=4.5)
    solver = tank(machine, (2.4, 1.8, 0.8), inlets=[inlet])
    solver.step(0.4)
    along, height, across = (positions(solver) - inlet.position).T
    off = height + G / 2 * (along / inlet.speed) ** 2
    assert abs(off.mean()) < 0.3 * solver.cell
    assert np.hypot(off - off.mean(), across)[along < 1].max() < inlet.radius + 0.4 * solver.cell
    assert particles(solver)["velocity"][:, 0].mean() * solver.cell == pytest.approx(inlet.speed, rel=0.02)


def test_an_inlet_stalls_in_a_full_tank_until_a_drain_opens(machine, caplog):
    inlet, drain = types.Inlet(position=(0.3, 0.42, 0.3), radius=0.1, speed=2), ((0.6, 0, 0), (0.8, 0.2, 0.6))
    liquid = tl.Liquid(
        bounds=((0, 0, 0), (0.8, 0.5, 0.6)),
        cell=0.1,
        depth=0.4,
        inlets=[inlet],
        drains=[tl.Drain(bounds=drain, open=False)],
    )
    world = tl.World(tl.Scene(liquid=liquid), device=machine.device.alias)
    world.step(1.5)
    full = balanced(world.liquid)["particles"]
    world.step(0.5)
    assert balanced(world.liquid)["particles"] == pytest.approx(full, rel=0.005)
    assert 0.97 * 0.24 < full < 1.01 * 0.24
    assert "vessel is full" in caplog.text
    world.set("liquid.drains.0.open", True)
    world.step(0.1)
    before = balanced(world.liquid)["added"]
    world.step(0.3)
    assert balanced(world.liquid)["added"] - before == pytest.approx(0.3 * flow_of(inlet), rel=0.01)


@pytest.mark.parametrize(("edge", "share"), [(0.6, 0.5), (2.0, 0.0)])
def test_a_solid_over_the_mouth_stops_what_it_covers(machine, edge, share):
    inlet = types.Inlet(position=(0.6, 0.7, 0.4), radius=0.2)
    lid = solid(types.Box(size=(3, 0.2, 3)), (edge - 1.5, 0.6, 0.4))
    solver = tank(machine, SIZE, [lid], inlets=[inlet])
    solver.step(0.3)
    assert balanced(solver)["added"] == pytest.approx(0.3 * share * flow_of(inlet), rel=0.1)


@pytest.mark.parametrize("side", [0.2, 0.3])
def test_a_tank_drains_through_a_hole_about_as_torricelli_says(machine, side):
    hole = types.Drain(bounds=((0.45, 0, 0.25), (0.45 + side, 0.001, 0.25 + side)))
    solver = tank(machine, SIZE, depth=0.7, drains=[hole])
    solver.step(0.4)
    before = balanced(solver)["particles"]
    solver.step(0.4)
    after = balanced(solver)["particles"]
    ideal = side**2 * np.sqrt(2 * G * (before + after) / 2 / FLOOR)
    assert 0.6 < (before - after) / 0.4 / ideal < 1.5
    assert solver.measure().volume == pytest.approx(after, rel=0.03)


def test_a_thin_drain_catches_fast_water_and_none_behind_a_wall(machine):
    sheet = types.Drain(bounds=((0, 0.4, 0), (1.2, 0.401, 0.8)))
    solver = tank(
        machine, SIZE, drains=[sheet], fill=[types.Fill(position=(0.6, 0.75, 0.4), radius=0.2, velocity=(0, -9, 0))]
    )
    solver.step(0.1)
    assert balanced(solver)["particles"] == 0
    under = types.Drain(bounds=((0, 0.39, 0), (1.2, 0.4, 0.8)))
    plate = solid(types.Box(size=(3, 0.025, 3)), (0.6, 0.4125, 0.4))
    solver = tank(machine, SIZE, [plate], drains=[under], fill=[types.Fill(bounds=((0, 0.43, 0), (1.2, 0.6, 0.8)))])
    solver.step(0.1)
    assert balanced(solver)["drained"] == 0


def test_valves_are_live_and_snapshots_hold_the_books(machine):
    inlet = tl.Inlet(name="tap", position=(0.6, 0.7, 0.4), radius=0.15, speed=2, valve=0)
    drain = tl.Drain(bounds=((0, 0, 0), (0.2, 0.2, 0.8)))
    tasks = []
    scene = tl.Scene(liquid=tl.Liquid(bounds=((0, 0, 0), SIZE), cell=0.1, inlets=[inlet], drains=[drain]))
    world = tl.World(scene, device=machine.device.alias, progress=lambda task, *_: tasks.append(task))
    world.step(0.1)
    assert world.liquid.particle_count == 0
    tasks.clear()
    world.set("liquid.inlets.tap.valve", 0.7)
    world.step(0.4)
    snapshot, room = world.snapshot(), len(world.liquid.bins.particles)
    runs = []
    for _ in range(2):
        world.restore(snapshot)
        world.step(0.3)
        runs.append((balanced(world.liquid), particles(world.liquid).tobytes()))
    assert runs[0] == runs[1]
    assert runs[0][0]["added"] == pytest.approx(0.7 * 0.7 * np.pi * 0.15**2 * 2, rel=0.005)
    assert runs[0][0]["drained"] > 0
    assert "Compiling kernels" not in tasks
    world.update({"liquid.drains": [], "liquid.inlets.tap.valve": 1, "liquid.inlets.tap.radius": 0.3})
    world.step(0.4)
    assert world.liquid.particle_count > room
    assert balanced(world.liquid)["added"] == pytest.approx(runs[0][0]["added"] + 0.4 * np.pi * 0.09 * 2, rel=0.005)
    world.reset()
    assert not any(world.liquid.ledger().values())


@pytest.mark.parametrize("viscosity", [1e-6, 7e-3])
def test_a_slow_jet_narrows_and_stays_whole(machine, viscosity):
    inlet = types.Inlet(position=(0.015, 0.04, 0.015), radius=0.009, speed=0.1)
    solver = tank(machine, (0.03, 0.045, 0.03), cell=0.003, viscosity=viscosity, inlets=[inlet])
    solver.step(0.15)
    x, y, z = (positions(solver) - inlet.position).T
    assert np.hypot(x, z)[np.abs(y + 0.012) < 0.002].max() < 0.95 * inlet.radius
    axis = [(0.015, height, 0.015) for height in np.linspace(0.026, 0.038, 20)]
    assert sample(solver, axis).max() < 0


def test_a_spilt_film_is_drawn_whole(machine):
    solver = tank(machine, SIZE, fill=[types.Fill(position=(0.6, 0.3, 0.4), radius=0.2)])
    solver.step(2)
    assert solver.measure().volume == pytest.approx(solver.ledger()["initial"], rel=0.01)


@pytest.mark.parametrize("seconds", [2, 3])
def test_shallow_water_that_a_jet_has_stirred_is_drawn_at_its_volume(device, seconds):
    inlet = tl.Inlet(position=(0.2, 0.6, 0.31), direction=(1, -1, 0), radius=0.05, speed=1.5)
    world = tl.World(tl.Scene(liquid=tl.Liquid(bounds=((0, 0, 0), (0.8, 0.8, 0.6)), cell=0.04, inlets=[inlet])), device)
    world.step(seconds)
    world.set("liquid.inlets.0.valve", 0)
    world.step(3)
    assert world.measure()["liquid"]["volume"] == pytest.approx(np.pi * 0.05**2 * 1.5 * seconds, rel=0.01)
