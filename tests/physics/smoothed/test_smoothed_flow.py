import numpy as np
import pytest
from physics.tanks import block, mean, particles, positions, solid, speeds, tank, world_of
from physics.trials import dam_break
from support import floor, looking_down, matte

import tarnlight as tl
from tarnlight.scene import types, with_values

G = 9.81


def test_the_dam_break_follows_martin_and_moyce_at_under_a_hundredth_of_compression(device, shared, solver):
    """In a slice of the scene, at half its resolution."""
    edits = [
        ("liquid.fill.0.bounds", ((0, 0, 0), (0.25, 0.5, 0.05))),
        ("liquid.bounds", ((0, 0, 0), (2.5, 0.75, 0.05))),
    ]
    edits += [("gauges", []), ("liquid.cell", 0.025), ("liquid.solver", solver)]
    world = tl.World(with_values(tl.load(shared("scenes/dam-break.toml")), edits), device)
    for time, front in dam_break(shared):
        world.step(time - world.time)
        state = world.measure()["liquid"]
        assert state["bounds"][1][0] == pytest.approx(front, rel=0.15)
        assert state["volume"] == pytest.approx(0.25 * 0.5 * 0.05, rel=0.01)
        assert state["compression"] < 0.01


def test_the_compression_is_that_of_squeezed_particles(machine, solver):
    water = tank(machine, (0.5, 1.2, 0.5), depth=1, solver=solver)
    assert water.compression() < 1e-3
    held = particles(water)
    held["position"][:, 1] -= 0.05 * (held["position"][:, 1] - water.layout.to_cells(np.zeros(3))[1])
    water.load_state(water.state() | {"particles": held.view(np.float32).reshape(len(held), -1)}, [])
    assert water.compression() == pytest.approx(0.95 * (1 / 0.95 - 1), rel=0.1)  # the top layer of twenty is not dense


def test_still_water_stays_still(machine, solver):
    water = tank(machine, (1.03, 1, 0.82), depth=0.237, solver=solver)
    water.step(0.3)
    assert water.measure().max_speed < 0.005 * np.sqrt(G * water.cell)
    assert water.heights([(0.1, 0.1), (0.4, 0.3)]) == pytest.approx(0.237, abs=0.03 * water.cell)


def test_still_water_is_level_in_bounds_that_cut_its_cells(machine, solver):
    water = tank(machine, (0.613, 0.5, 0.437), depth=0.2, cell=0.05, solver=solver)
    water.step(0.1)
    points = [(x, z) for x in np.linspace(0.01, 0.6, 8) for z in np.linspace(0.01, 0.43, 5)]
    assert water.heights(points) == pytest.approx(0.2, abs=0.03 * water.cell)


def test_no_spring_wells_up_at_the_foot_of_a_ramp(device, solver):
    ramp = tl.Object(shape=tl.Box(size=(4, 2, 3)), rotation=(0, 0, 30), position=(0.6, -np.sqrt(0.75), 0))
    liquid = tl.Liquid(bounds=((-1, 0, -0.3), (1, 0.8, 0.3)), cell=0.1, depth=0.3, solver=solver)
    world = tl.World(tl.Scene(objects=[ramp], liquid=liquid), device)
    world.step(6)
    assert world.measure()["liquid"]["max_speed"] < 0.15 * np.sqrt(G * 0.1)


def test_the_pressure_is_hydrostatic(machine, solver):
    water = tank(machine, (0.3, 1.2, 0.3), depth=1, solver=solver)
    water.step(0.2)
    slope = np.polyfit(positions(water)[:, 1], water.state()["pressures"] * water.cell**2, 1)[0]
    assert slope == pytest.approx(-G, rel=0.03)


def test_a_splash_never_gains_energy_or_enters_a_solid(machine, solver):
    ball = solid(types.Sphere(radius=0.25), (0.8, 0.2, 0.2))
    water, energies = (
        tank(machine, (1.2, 1.2, 0.4), [ball], fill=[block((0, 0, 0), (0.4, 0.8, 0.4))], solver=solver),
        [],
    )
    for _ in range(10):
        energies.append(mean(water, G * positions(water)[:, 1] + np.square(speeds(water)).sum(axis=1) / 2))
        assert np.linalg.norm(positions(water) - ball.offset, axis=1).min() > 0.25
        water.step(0.1)
    assert np.diff(energies).max() < 0
    assert energies[-1] > 0.4 * energies[0]


@pytest.mark.parametrize(("solver", "height"), [("sph", 0.7), ("pbf", 0.15)], ids=["in the air", "under water"])
def test_an_inlet_adds_its_flow_and_a_drain_takes_it(device, solver, height):
    inlet = tl.Inlet(position=(0.1, height, 0.2), direction=(1, 0, 0), radius=0.08, speed=1)
    drain = tl.Drain(bounds=((0.7, 0, 0), (0.8, 0.1, 0.1)), open=False)
    world = world_of(device, (0.8, 0.9, 0.4), 0.1, depth=0.3, inlets=[inlet], drains=[drain], solver=solver)
    world.step(0.5)
    assert world.measure()["liquid"]["volume"] - 0.096 == pytest.approx(np.pi * 0.08**2 * 0.5, rel=0.03)
    world.set("liquid.drains.0.open", True)
    world.step(0.2)
    state = world.measure()["liquid"]
    ledger = state["ledger"]
    assert ledger["drained"] > 0.002
    assert ledger["initial"] + ledger["added"] - ledger["drained"] == pytest.approx(ledger["particles"], rel=1e-12)
    assert state["volume"] == pytest.approx(ledger["particles"], rel=0.01)


def test_a_falling_jet_narrows_as_it_speeds_up(machine, solver):
    inlet = tl.Inlet(position=(0.4, 2.9, 0.4), radius=0.2, speed=2)
    water = tank(machine, (0.8, 3, 0.8), inlets=[inlet], solver=solver)
    water.step(0.55)
    x, y, z = (positions(water) - inlet.position).T
    is_low = np.abs(y + 1.2) < 0.2
    area = 2 * np.mean(x[is_low] ** 2 + z[is_low] ** 2) / 0.2**2
    assert area == pytest.approx(2 / np.sqrt(2**2 + 2 * G * 1.2), rel=0.2)


def test_motion_vectors_follow_the_water(device, solver):
    drop = tl.Fill(position=(0, 0, 0), radius=0.4, velocity=(2, 0, -1))
    liquid = tl.Liquid(bounds=((-1, -1, -1), (1, 1, 1)), cell=0.1, fill=[drop], solver=solver)
    world = tl.World(tl.Scene(camera=looking_down(40, 2), liquid=liquid), device)
    world.render((40, 40))
    world.step(0.05)
    assert world.render((40, 40))["motion"][19, 22] == pytest.approx([2, -1], abs=0.06)


def test_a_drop_focuses_the_sun_as_it_does_on_the_grid(device):
    def picture(solver):
        drop = tl.Fill(position=(0, 0.8, 0), radius=0.4)
        liquid = tl.Liquid(bounds=((-1, 0, -1), (1, 1.5, 1)), cell=0.1, fill=[drop], solver=solver)
        scene = tl.Scene(camera=looking_down(0.3, 0.6), lights=[tl.Sun()], objects=[floor(matte(0.5))], liquid=liquid)
        world = tl.World(with_values(scene, [("gravity", 0)]), device)
        world.step(0.05)
        return world.render((32, 32), 8)["color"]

    caustic = picture("pbf")
    assert caustic.max() > 5 * 0.5 * 3 / np.pi
    assert caustic.mean() == pytest.approx(picture("apic").mean(), rel=0.05)


def test_a_tank_sloshes_with_the_period_of_linear_theory(machine, solver):
    length, depth, edges = 2.0, 0.6, np.linspace(0, 2, 21)
    heights = depth + 0.1 * np.cos(np.pi * (edges[:-1] + 0.05) / length)
    fill = [block((edges[k], 0, 0), (edges[k + 1], heights[k], 0.2)) for k in range(20)]
    water, k, swing = tank(machine, (length, 0.9, 0.2), fill=fill, solver=solver), np.pi / length, []
    for _ in range(5):
        swing.append(mean(water, positions(water))[0] - 1)
        water.step(np.pi / 2 / np.sqrt(G * k * np.tanh(k * depth)))
    assert np.abs(swing[3] / swing[0]) < np.sin(1.5 * np.pi * 0.05)  # a period that is 5% off
    assert 0.6 < swing[4] / swing[0] < 1


def test_a_splash_makes_about_as_much_whitewater_as_on_the_grid(machine, solver):
    def whitewater(solver):
        drop = tl.Fill(position=(0.3, 0.45, 0.2), radius=0.1)
        water = tank(machine, (0.6, 0.6, 0.4), cell=0.05, depth=0.2, fill=[drop], solver=solver)
        water.step(0.5)
        return water.whitewater.live

    assert 0.5 < whitewater(solver) / whitewater("apic") < 2
