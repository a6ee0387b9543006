import numpy as np
import pytest
from physics.tanks import block, is_open, level_points, particles, positions, sample, seeded_volume, solid, tank, tilts
from physics.trials import dam_break

import tarnlight as tl
from tarnlight.compute.machine import Machine
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.scene import types

G = 9.81


def test_the_dam_break_front_follows_martin_and_moyce(machine, shared):
    solver = LiquidSolver(machine, tl.load(shared("scenes/dam-break.toml")), [], 0)
    for time, front in dam_break(shared):
        solver.step(time - solver.time)
        state = solver.measure()
        assert state.bounds[1, 0] == pytest.approx(front, rel=0.15)
        assert state.volume == pytest.approx(0.25 * 0.5 * 0.125, rel=0.01)


@pytest.mark.parametrize("depth", [0.6, 0.615, 0.63])
def test_the_sloshing_period_follows_linear_theory(machine, depth):
    length, edges = 2.0, np.linspace(0, 2, 41)
    heights = depth + 0.03 * np.cos(np.pi * (edges[:-1] + 0.025) / length)
    fill = [block((edges[k], 0, 0), (edges[k + 1], heights[k], 0.2)) for k in range(40)]
    solver, readings = tank(machine, (length, 0.75, 0.1), cell=0.05, fill=fill), []
    for _ in range(90):
        solver.step(0.05)
        readings.append(-np.diff(solver.heights([(0.2, 0.05), (1.8, 0.05)]))[0])
    swing = np.array(readings)
    before = np.flatnonzero(np.diff(np.sign(swing)))
    crossings = 0.05 * (before + swing[before] / (swing[before] - swing[before + 1]))
    k = np.pi / length
    assert 2 * np.diff(crossings).mean() == pytest.approx(2 * np.pi / np.sqrt(G * k * np.tanh(k * depth)), rel=0.02)
    assert 0.8 < np.abs(swing[-20:]).max() / swing[0] < 1.02


@pytest.fixture(scope="module")
def sloshed(machine):
    """A shallow tank one minute after a column has collapsed in it."""
    solver = tank(machine, (1.23, 0.8, 0.62), depth=0.24, fill=[block((0, 0, 0), (0.35, 0.7, 0.45))])
    start = positions(solver)
    solver.step(60)
    assert np.abs(positions(solver) - start).mean() > 0.1 * solver.cell
    return solver


def test_volume_holds_through_a_minute_of_sloshing(sloshed):
    assert sloshed.measure().volume == pytest.approx(1.23 * 0.62 * 0.24 + 0.35 * 0.46 * 0.45, rel=0.01)


def test_water_that_has_sloshed_is_smooth_and_holds_no_air(sloshed):
    points = level_points(sloshed, 0.0)
    points[:, 1] = sloshed.heights(points[:, ::2])
    assert tilts(sloshed, points).max() < 1
    for share in np.linspace(0, 0.95, 12):
        assert sample(sloshed, points * (1, share, 1)).max() < 0


@pytest.mark.parametrize("radius", [0.03, 0.3])
def test_thrown_water_follows_a_parabola(machine, radius):
    solver = tank(machine, (2, 2, 1), fill=[types.Fill(position=(0.5, 1.4, 0.5), radius=radius, velocity=(2, 1, 0))])
    volumes = particles(solver)["volume"]
    start = np.average(positions(solver), axis=0, weights=volumes)
    solver.step(0.4)
    moved = np.average(positions(solver), axis=0, weights=particles(solver)["volume"]) - start
    drop = G * 0.4 * (0.4 + 1 / 120) / 2  # a substep falls at the speed with which it ends
    np.testing.assert_allclose(moved, [0.8, 0.4 - drop, 0], atol=2e-3)


def test_a_splash_never_gains_energy_or_enters_a_solid(machine):
    ball = solid(types.Sphere(radius=0.3), (0.9, 0.3, 0.35))
    solver = tank(machine, (1.5, 1.2, 0.7), [ball], depth=0.15, fill=[block((0, 0, 0), (0.4, 0.9, 0.7))])
    energies = []
    for _ in range(16):
        state, points = particles(solver), positions(solver)
        energies.append(
            state["volume"] @ (G * points[:, 1] + np.square(state["velocity"] * solver.cell).sum(axis=1) / 2)
        )
        assert np.linalg.norm(points - ball.offset, axis=1).min() > 0.3 - 0.1 * solver.cell
        solver.step(0.1)
    assert np.diff(energies).max() < 0.005 * energies[0]
    assert 0.3 * energies[0] < energies[-1] < 0.8 * energies[0]


def test_water_creeps_out_of_a_solid_that_is_put_on_it(machine):
    solver = tank(machine, (1.5, 0.8, 1.0), depth=0.25)
    solver.step(0.05)
    solver.set_solids([solid(types.Box(size=(0.5, 0.6, 0.5)), (0.75, 0.3, 0.5))])
    for _ in range(20):
        solver.step(0.1)
        assert solver.measure().max_speed < np.sqrt(G * 0.25)  # the speed of a wave
    assert (np.abs(positions(solver) - (0.75, 0.28, 0.5)) < (0.23, 0.3, 0.23)).all(axis=1).sum() == 0
    assert solver.measure().volume == pytest.approx(1.5 * 0.25, rel=0.01)


@pytest.mark.parametrize("shape", [types.Box(size=(3, 0.2, 3)), types.Rectangle(size=(3, 3))])
def test_a_wall_holds_water_and_stays_dry_behind(machine, shape):
    wall = solid(shape, (0.83, 0.5, 0.3), (0, 0, 90))
    solver = tank(machine, (1.5, 0.8, 0.6), [wall], fill=[block((0, 0, 0), (0.4, 0.6, 0.6))])
    solver.step(1.5)
    assert positions(solver)[:, 0].max() < 0.83
    assert solver.measure().bounds[1, 0] < 0.85
    behind = level_points(solver, 0.1)
    behind = behind[behind[:, 0] > 0.85]
    assert sample(solver, behind[is_open(solver, behind)]).min() > 0


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(device):
    def run(threads, seed, watch):
        fill = [types.Fill(position=(2, 0.8, 2), radius=0.35, velocity=(1, -6, 0))]
        solver = tank(Machine(device, threads), (8, 1.3, 8), seed=seed, depth=0.3, fill=fill)
        for _ in range(3):
            solver.step(0.03)
            if watch:
                solver.measure()
        return particles(solver).tobytes(), sample(solver, level_points(solver, 0.33)).tobytes(), seeded_volume(solver)

    first = run(1, 7, watch=False)
    assert run(3, 7, watch=True) == first
    assert run(2, 8, watch=False)[0] != first[0]
