"""What the transfers lose in one place reaches no solid in another."""

import numpy as np
import pytest
from physics.tanks import block, solid, tank, world_of
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import tarnlight as tl
from tarnlight.physics.liquid.fields import DEEP
from tarnlight.physics.liquid.solids.waters import DRY, WET_LEVEL


def test_a_cup_reads_its_own_weight_beside_a_jet(device):
    shape = tl.Cup(radius=0.045, height=0.08, wall=0.004, lid=True)
    cup = tl.Object(name="cup", shape=shape, position=(0.06, 0.08, 0.06))
    jet = tl.Inlet(position=(0.2, 0.13, 0.06), radius=0.015, speed=1.5)
    world = world_of(device, (0.25, 0.16, 0.12), 0.01, cup, fill=[tl.Fill(inside="cup", volume=2e-4)], inlets=[jet])
    world.step(0.04)
    for _ in range(8):
        world.step(1 / 60)
        assert world["cup"].wrench[:3] / (2e-4 * 998 * 9.81) == pytest.approx((0, -1, 0), abs=0.005)


def test_a_raft_lies_still_until_the_waves_of_a_distant_jet_reach_it(device):
    raft = tl.Object(shape=tl.Box(size=(0.12, 0.06, 0.1)), position=(0.2, 0.08, 0.08), body=tl.Body(density=499))
    jet = tl.Inlet(position=(1.7, 0.2, 0.08), radius=0.025, speed=1.5)
    world = world_of(device, (1.8, 0.24, 0.16), 0.02, raft, depth=0.08, inlets=[jet])
    for _ in range(15):
        world.step(1 / 30)
        assert np.linalg.norm(world[0].velocity) < 3e-4


def test_the_bodies_of_water_are_the_connected_groups_of_wet_cells(machine):
    corners = np.random.default_rng(0).uniform(0, (2.6, 1.6, 1.6), (14, 3))
    fill = [block(tuple(corner), tuple(corner + 0.35)) for corner in corners]
    sheet = solid(tl.Box(size=(0.03, 5, 5)), (1.5, 1, 1), (0, 20, 15))
    solver = tank(machine, (3, 2, 2), [sheet], fill=fill)
    solver.project(0.005)
    is_wet = (solver.fields.grip.numpy() > -DEEP) | (solver.fields.level.numpy() > WET_LEVEL)
    cells, axes = np.nonzero(solver.boundary.openings.numpy().reshape(-1, 3))
    before = cells - np.array(solver.layout.grid.stride)[axes]
    pairs = np.array([cells, before])[:, is_wet[cells] & is_wet[before]]
    _, groups = connected_components(coo_array((np.ones(pairs.shape[1]), pairs), (len(is_wet),) * 2), directed=False)
    firsts = np.unique(groups, return_index=True)[1][groups]
    links = solver._exchange.coupling.waters.links.numpy()
    assert len(set(firsts[is_wet])) > 3
    np.testing.assert_array_equal((np.arange(len(links)) - links)[is_wet], firsts[is_wet])
    assert np.isin(links[~is_wet], (0, DRY)).all()
