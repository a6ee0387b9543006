import numpy as np
import pytest
from physics.tanks import block, positions, seeded_volume, solid, tank

import tarnlight as tl
from tarnlight.scene import types

CUP = types.Cup(radius=0.4, height=0.8, wall=0.025)


def test_a_cup_that_stands_in_a_pool_counts_only_its_own_water(machine):
    solver = tank(machine, (1.2, 1, 1.2), [solid(CUP, (0.61, 0.4, 0.58))], fill=[block((0, 0, 0), (1.2, 0.47, 1.2))])
    volume, level = solver.contents(0)
    assert volume == pytest.approx(np.pi * 0.375**2 * (0.47 - 0.025), rel=0.01)
    assert level == pytest.approx(0.47, abs=0.001)


def test_a_tilted_cup_has_a_level_and_a_dry_one_or_a_box_holds_nothing(machine):
    solids = [solid(CUP, (0.7, 0.6, 0.5), (0, 0, 30)), solid(CUP, (1.8, 1.05, 0.5))]
    solver = tank(
        machine,
        (2.3, 1.5, 1),
        [*solids, solid(types.Box(size=(0.3,) * 3), (1.8, 0.2, 0.5))],
        fill=[block((0, 0, 0), (2.3, 0.62, 1))],
    )
    volume, level = solver.contents(0)
    assert volume == pytest.approx(np.pi * 0.375**2 * (0.375 + 0.02 / np.cos(np.radians(30))), rel=0.01)
    assert level == pytest.approx(0.62, abs=0.002)
    assert solver.contents(1) == pytest.approx((0, 0.675), abs=0.1 * solver.cell)
    assert solver.contents(2) == pytest.approx((0, 0.05))


def test_contained_plus_spilled_is_the_total_while_a_cup_tips(device):
    cup = tl.Object(name="cup", shape=CUP, position=(0.7, 0.9, 0.5))
    liquid = tl.Liquid(
        bounds=((0, 0, 0), (1.6, 1.6, 1)), cell=0.1, fill=[block((0.45, 0.55, 0.25), (0.95, 1.25, 0.75))]
    )
    world = tl.World(tl.Scene(objects=[cup], liquid=liquid), device)
    total = seeded_volume(world.liquid)
    assert world["cup"].contents.volume == pytest.approx(total)
    for angle in np.linspace(0, -2.2, 11):
        world["cup"].drive((0.7, 0.9, 0.5), (np.cos(angle / 2), 0, 0, np.sin(angle / 2)))
        world.step(0.08)
        x, y, z = (positions(world.liquid) - (0.7, 0.9, 0.5)).T
        across, along = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        spilled = total * np.mean((np.hypot(across, z) > 0.39) | (np.abs(along) > 0.4))
        assert world["cup"].contents.volume + spilled == pytest.approx(total, rel=0.01)
    assert 0.1 < spilled / total < 0.9


def test_velocities_are_those_of_the_water_on_its_own_side_of_a_wall_and_zero_elsewhere(machine):
    wall = solid(types.Box(size=(0.025, 3, 3)), (0.63, 0.5, 0.5))
    fill = [
        block((0, 0, 0), (0.62, 0.5, 1), velocity=(0, 0, 1)),
        block((0.65, 0, 0), (1.2, 0.5, 1), velocity=(0, 0, -2)),
    ]
    solver = tank(
        machine, (1.2, 1, 1), [wall], fill=[*fill, block((0.2, 0.8, 0.2), (0.25, 0.85, 0.25), velocity=(3, 0, 0))]
    )
    wet = [(0.3, 0, 0.5), (0.61, 0.49, 0.5), (0.65, 0.2, 0.5), (0.22, 0.82, 0.22)]
    np.testing.assert_allclose(solver.velocities(wet), [(0, 0, 1), (0, 0, 1), (0, 0, -2), (3, 0, 0)], atol=1e-3)
    assert not solver.velocities([(0.3, 0.52, 0.5), (0.63, 0.2, 0.5), (-0.1, 0.2, 0.5), (1e30, 0, 0)] * 5).any()
    assert solver.velocities(np.zeros((0, 3))).shape == (0, 3)


def test_contents_include_the_water_that_has_retired_to_the_grid(machine):
    vat = solid(types.Cup(radius=0.9, height=1.5, wall=0.05), (0.9, 0.75, 0.9))
    solver = tank(machine, (1.8, 1.5, 1.8), [vat], fill=[block((0, 0, 0), (1.8, 1.3, 1.8))])
    before = solver.contents(0)
    solver.step(0.12)
    assert solver.ledger()["grid"] > 0.2 * before[0]
    assert solver.contents(0) == pytest.approx(before, rel=1e-3)
