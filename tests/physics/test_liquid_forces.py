import numpy as np
import pytest
from physics.tanks import ball, block, mean, particles, positions, speeds, stir, tank
from physics.trials import CELL, duct_flow, twist_decay, wobble

import tarnlight as tl
from tarnlight.compute.machine import Machine

G = 9.81


@pytest.mark.parametrize("viscosity", [2e-3, 7e-3])
def test_a_vortex_in_a_free_drop_decays_at_the_viscous_rate(machine, viscosity):
    assert twist_decay(machine, viscosity) == pytest.approx(1, rel=0.2)


def test_honey_runs_between_walls_as_poiseuille_says_and_they_bear_its_weight(machine):
    borne, speed = duct_flow(machine)
    assert borne == pytest.approx(1, rel=0.01)
    assert speed == pytest.approx(1, rel=0.15)


def test_viscosity_leaves_a_fall_and_a_spin_alone(machine):
    spins = []
    for viscosity in 0, 1:
        solver = tank(machine, (0.2,) * 3, cell=CELL, gravity=2, viscosity=viscosity, fill=[ball(0.1, 0.05)])
        stir(solver, lambda points: np.cross((0, 1, 1), points - 0.1))
        solver.step(0.05)
        np.testing.assert_allclose(mean(solver, speeds(solver)), (0, -0.1, 0), atol=1e-4)
        spins.append(mean(solver, np.cross(positions(solver) - mean(solver, positions(solver)), speeds(solver))))
    np.testing.assert_allclose(spins[1][1:], spins[0][1:], rtol=0.01)


def test_a_light_ball_rises_steadily_through_honey(device):
    cork = tl.Object(shape=tl.Sphere(radius=0.02), position=(0.061, 0.06, 0.06), body=tl.Body(density=50))
    liquid = tl.Liquid(bounds=((0, 0, 0), (0.12, 0.16, 0.12)), cell=CELL, depth=0.14, viscosity=0.02)
    world, rises = tl.World(tl.Scene(objects=[cork], liquid=liquid), device=device), []
    for _ in range(10):
        world.step(1 / 120)
        rises.append(world[0].velocity[1])
    assert np.ptp(rises[5:]) < 0.1 * rises[-1]
    assert 0.3 < rises[-1] / (2 / 9 * 0.95 * G * 0.02**2 / 0.02) < 0.7  # a duct this narrow leaves about 0.42 of Stokes
    assert world[0].wrench[1] == pytest.approx(world[0].mass * G, rel=0.05)


def test_a_drop_wobbles_with_rayleighs_period_and_stays_in_place(machine):
    period, drift = wobble(machine)
    assert period == pytest.approx(1, rel=0.05)
    assert drift < 0.3


@pytest.mark.parametrize("options", [{}, {"solver": "flip"}, {"viscosity": 7e-3}], ids=str)
def test_water_as_small_as_a_glass_stays_still(machine, options):
    solver = tank(machine, (0.0313, 0.03, 0.0227), cell=0.003, depth=0.0171, **options)
    solver.step(0.3)
    assert solver.measure().max_speed < 1e-4


def test_water_as_large_as_a_pool_pays_for_neither_force(machine):
    def kernels(**options):
        solver = tank(machine, (1, 1, 1), depth=0.3, **options)
        solver.step(0.01)
        return solver._substep.project.kernels()

    assert kernels() == kernels(viscosity=0, tension=0) != kernels(viscosity=0.01)


def test_flip_keeps_more_energy_than_pic_and_gains_none(machine):
    ends = []
    for share in 0, 0.95:
        solver = tank(machine, (1.2, 0.8, 0.4), solver="flip", flip=share, fill=[block((0, 0, 0), (0.4, 0.7, 0.4))])
        energies = []
        for _ in range(10):
            energies.append(mean(solver, G * positions(solver)[:, 1] + np.square(speeds(solver)).sum(axis=1) / 2))
            solver.step(0.1)
        assert np.diff(energies).max() < 0
        ends.append(energies[4] / energies[0])
    assert ends[0] < ends[1] - 0.1


def test_every_force_repeats_after_a_restore_and_on_any_number_of_threads(device):
    def run(threads, restores):
        fill = [ball(0.02, 0.008, velocity=(0.1, -0.3, 0))]
        options = {"solver": "flip", "viscosity": 1e-4, "depth": 0.011, "fill": fill}
        solver = tank(Machine(device, threads), (0.06, 0.04, 0.06), cell=0.002, **options)
        solver.step(0.005)
        if restores:
            state = solver.state()
            solver.step(0.003)
            solver.load_state(state, [])
        solver.step(0.005)
        return particles(solver).tobytes()

    assert run(1, restores=False) == run(3, restores=True)
