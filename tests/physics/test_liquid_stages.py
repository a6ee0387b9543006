"""The hard kernels against plain NumPy twins."""

import numpy as np
import pytest
import scipy.sparse.linalg
from physics.tanks import block, particles, solid, tank

from tarnlight.scene import types

DT = 1 / 240


@pytest.fixture
def splash(machine):
    ball = solid(types.Sphere(radius=0.25), (0.9, 0.2, 0.3))
    solver = tank(machine, (1.43, 1.0, 0.65), [ball], depth=0.22, fill=[block((0, 0, 0), (0.45, 0.8, 0.5))])
    solver.step(0.3)
    return solver


def stencil(solver, positions, axis):
    """For each of a particle's 27 faces: the cell that owns it, its weight, and its offset from the particle."""
    shift = np.where(np.arange(3) == axis, 0.0, 0.5)
    nodes = np.rint(positions - shift)[:, None] + np.array(list(np.ndindex(3, 3, 3))) - 1
    offsets = nodes + shift - positions[:, None]
    r = np.abs(offsets)
    weights = np.where(r < 0.5, 0.75 - r**2, 0.5 * (1.5 - r) ** 2).prod(axis=2)
    return np.ravel_multi_index(np.moveaxis(nodes.astype(int), 2, 0), solver.layout.size), weights, offsets


def test_particles_are_sorted_by_cell_in_their_old_order(splash):
    moved = splash.bins.moved.numpy()[: splash.particle_count]
    cells = splash.bins.places.numpy()[: len(moved), 0]
    clear = splash.boundary.clearance.numpy()[cells] > 2
    assert (cells == np.ravel_multi_index(moved["position"].astype(int).T, splash.layout.size))[clear].all()
    assert (np.diff(cells) < 0).any()
    assert particles(splash).tobytes() == moved[np.argsort(cells, kind="stable")].tobytes()


def test_the_grid_holds_the_particles_affine_momentum_and_density(machine):
    splash = tank(machine, (1.43, 1.0, 0.65), depth=0.22, fill=[block((0, 0, 0), (0.45, 0.8, 0.5))])
    splash.step(0.3)
    state, count = particles(splash), splash.layout.cells
    state["position"] = np.minimum(state["position"], np.floor(state["position"]) + 0.9995)  # as `at_home` does
    for axis in range(3):
        cells, weights, offsets = stencil(splash, state["position"], axis)
        weights *= state["volume"][:, None]
        velocities = state["velocity"][:, [axis]] + np.einsum("pnk,pk->pn", offsets, state["affine"][:, axis])
        volume, momentum = (np.bincount(cells.ravel(), part.ravel(), count) for part in (weights, weights * velocities))
        np.testing.assert_allclose(splash.fields.faces.numpy()[axis::3, 0] * volume, momentum, atol=1e-4)
    cells, weights, _ = stencil(splash, state["position"], None)
    density = np.bincount(cells.ravel(), (weights * state["volume"][:, None]).ravel(), count)
    np.testing.assert_allclose(splash.fields.density.numpy(), density, atol=1e-5)


def test_particles_in_the_liquid_take_the_grids_velocity_and_its_gradient(splash):
    start = particles(splash)["position"]
    deep = splash.fields.level.numpy().reshape(splash.layout.size)[*start.astype(int).T] > 1.4
    deep &= splash.boundary.room.numpy().reshape(splash.layout.size)[*start.astype(int).T] == 1
    splash.step(DT)
    moved = splash.bins.moved.numpy()[: len(start)][deep]
    assert len(moved) > 100
    for axis in range(3):
        cells, weights, offsets = stencil(splash, start[deep], axis)
        flow = weights * splash.fields.flow.numpy()[axis::3, 0][cells]
        np.testing.assert_allclose(moved["velocity"][:, axis], flow.sum(axis=1), atol=1e-4)
        np.testing.assert_allclose(moved["affine"][:, axis], 4 * np.einsum("pn,pnk->pk", flow, offsets), atol=1e-3)


def test_the_projection_matches_a_direct_solve(splash):
    fields, size = splash.fields, splash.layout.size
    liquid, level = fields.liquid.numpy() == 1, fields.level.numpy().astype(float)
    faces = np.flatnonzero(splash.boundary.openings.numpy() > 0)
    above = faces // 3
    below = above - np.array([size[1] * size[2], size[2], 1])[faces % 3]
    faces, above, below = (part[liquid[above] | liquid[below]] for part in (faces, above, below))
    ones, rows = np.ones(len(faces)), np.arange(len(faces))
    difference = scipy.sparse.csc_array(
        (np.r_[ones, -ones], (np.r_[rows, rows], np.r_[above, below])), (len(faces), len(level))
    )
    difference = difference[:, np.flatnonzero(liquid)]
    wet, dry = np.where(liquid[above], (level[above], level[below]), (level[below], level[above]))
    gradient = scipy.sparse.diags_array(np.where(liquid[above] & liquid[below], 1, 1 - dry / wet)) @ difference
    inflow = difference.T @ scipy.sparse.diags_array(splash.boundary.openings.numpy()[faces].astype(float))
    forced = fields.faces.numpy()[faces, 0] - (faces % 3 == 1) * 9.81 / splash.cell * DT
    expected = forced - gradient @ scipy.sparse.linalg.spsolve((inflow @ gradient).tocsc(), inflow @ forced)

    divergence = splash.watch_divergence(lambda: splash.step(DT))
    projected = fields.flow.numpy()[faces, 0]
    assert np.abs(projected - expected).max() < 0.01 * np.abs(forced - expected).max()
    before, after = (np.sqrt(np.mean(np.square(inflow @ flow))) for flow in (forced, projected))
    assert divergence.before == pytest.approx(before, rel=1e-3)
    assert divergence.after == pytest.approx(after, rel=0.02)


@pytest.mark.parametrize("cell", [0.1, 0.03])
def test_a_projection_leaves_a_thousandth_of_the_divergence_in_a_few_iterations(machine, cell):
    fill = [types.Fill(position=(0.4, 0.85, 0.4), radius=0.2, velocity=(0, -3, 0))]
    solver = tank(
        machine, (1, 1.1, 0.8), [solid(types.Sphere(radius=0.2), (0.7, 0.4, 0.4))], cell, depth=0.6, fill=fill
    )
    for _ in range(8):
        divergence = solver.watch_divergence(lambda: solver.step(1 / 120))
        assert divergence.after < min(1e-3 * divergence.before, 0.01)
        assert divergence.iterations <= 16


def test_shallow_water_takes_a_short_cycle_until_a_splash_drives_it_under_a_long_lid(machine):
    lid = solid(types.Box(size=(11, 1, 4)), (6.4, 0.7, 0.8))
    drop = types.Fill(position=(0.45, 0.55, 0.8), radius=0.2, velocity=(0, -3, 0))
    solver, levels = tank(machine, (12.8, 1, 1.6), [lid], depth=0.22, fill=[drop]), []
    for _ in range(12):
        divergence = solver.watch_divergence(lambda: solver.step(1 / 120))
        assert divergence.after < 1e-3 * divergence.before and divergence.iterations <= 24
        levels.append(solver._substep.pressure.solver.search.progress.numpy()["last"][0])
    assert levels[1] <= 2 and max(levels[2:]) == levels[0] > 4
