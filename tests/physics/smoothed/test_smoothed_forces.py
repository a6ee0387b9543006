import numpy as np
import pytest
from physics.tanks import ball, mean, positions, speeds, stir, tank, world_of
from physics.trials import TENSION, duct_flow, twist_decay, wobble

import tarnlight as tl

G = 9.81


def test_a_vortex_in_a_free_drop_decays_at_the_viscous_rate(machine, solver):
    assert twist_decay(machine, 7e-3, solver=solver) == pytest.approx(1, rel=0.05)


def test_honey_runs_between_walls_as_poiseuille_says_and_they_bear_its_weight(machine, solver):
    borne, speed = duct_flow(machine, solver=solver)
    assert borne == pytest.approx(1, rel=0.02)
    assert speed == pytest.approx(1, rel=0.1)


def test_viscosity_leaves_a_fall_and_a_spin_alone(machine, solver):
    water = tank(machine, (0.2,) * 3, cell=0.01, gravity=2, viscosity=1, fill=[ball(0.1, 0.04)], solver=solver)
    stir(water, lambda points: np.cross((0, 1, 1), points - 0.1))
    spins = []
    for seconds in 0, 0.05:
        water.step(seconds)
        spins.append(mean(water, np.cross(positions(water) - mean(water, positions(water)), speeds(water))))
    np.testing.assert_allclose(mean(water, speeds(water)), (0, -0.1, 0), atol=1e-4)
    np.testing.assert_allclose(spins[1][1:], spins[0][1:], rtol=0.01)


def test_honey_sticks_to_a_light_ball(device):
    """A duct this narrow leaves about 0.42 of Stokes's speed, or half as much again to a ball that slips."""
    cork = tl.Object(shape=tl.Sphere(radius=0.02), position=(0.061, 0.06, 0.06), body=tl.Body(density=50))
    world = world_of(device, (0.12, 0.16, 0.12), 0.015, cork, depth=0.12, viscosity=0.02, solver="pbf")
    world.step(0.1)
    assert world[0].velocity[1] / (2 / 9 * 0.95 * G * 0.02**2 / 0.02) == pytest.approx(0.42, rel=0.2)


def test_a_drop_has_laplaces_pressure_and_comes_to_rest(machine):
    radius = 0.008
    water = tank(machine, (0.024,) * 3, cell=0.002, gravity=0, fill=[ball(0.0123, radius)], solver="sph")
    water.step(0.2)
    is_inner = np.linalg.norm(positions(water) - 0.0123, axis=1) < radius / 2
    pressure = 998 * water.cell**2 * water.state()["pressures"][is_inner].mean()
    assert pressure == pytest.approx(2 * TENSION / radius, rel=0.1)
    assert 998 * mean(water, np.square(speeds(water)).sum(axis=1)) < 0.005 * pressure


def test_a_drop_wobbles_with_about_rayleighs_period_and_stays_in_place(machine, solver):
    """Packed particles have a little stiffness of their own, which shortens it."""
    period, drift = wobble(machine, solver=solver)
    assert 0.85 < period < 1
    assert drift < 0.3


def test_a_weightless_drop_on_a_floor_stays_a_hemisphere(machine, solver):
    cell, radius = 0.002, 0.008
    dome = tl.Fill(position=(0.014, 0, 0.014), radius=radius)
    water = tank(machine, (0.028,) * 3, cell=cell, gravity=0, fill=[dome], solver=solver)
    water.step(1)
    assert np.ptp(water.measure().bounds, axis=0) == pytest.approx((2 * radius, radius, 2 * radius), rel=0.1)
    assert 998 * mean(water, np.square(speeds(water)).sum(axis=1)) < 0.005 * 2 * TENSION / radius


def test_a_film_under_strong_tension_stays_still(machine, solver):
    water = tank(machine, (0.005,) * 3, cell=0.0005, depth=0.0005, solver=solver)
    water.step(0.06)
    assert water.measure().max_speed < 0.02 * np.sqrt(TENSION / 998 / water.cell)
