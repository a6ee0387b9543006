import numpy as np
import pytest
from physics.tanks import block, is_open, level_points, positions, sample, seeded_volume, solid, tank, tilts

from tarnlight.scene import types

SIZE = (1.63, 0.97, 1.47)  # no side is a whole number of cells
FLOOR = SIZE[0] * SIZE[2]


def assert_still(solver, depth, volume):
    for _ in range(10):
        solver.step(0.05)
        assert solver.measure().max_speed < 1e-3
    assert solver.measure().volume == pytest.approx(volume, rel=0.01)
    points = level_points(solver, depth)
    points = points[is_open(solver, points)]
    assert np.abs(sample(solver, points)).max() < 0.01 * depth
    assert tilts(solver, points).max() < 1


@pytest.mark.parametrize("depth", [0.03, 0.1, 0.2125, 0.25, 0.377, 0.64])
def test_still_water_stays_still(machine, depth):
    assert_still(tank(machine, SIZE, depth=depth), depth, FLOOR * depth)


@pytest.mark.parametrize("depth", [0.17, 0.377, 0.55])
def test_still_water_stays_still_around_a_sphere(machine, depth):
    radius = 0.33
    solver = tank(machine, SIZE, [solid(types.Sphere(radius=radius), (0.8, radius, 0.7))], depth=depth)
    assert_still(solver, depth, FLOOR * depth - np.pi * depth**2 * (radius - depth / 3))


def test_still_water_stays_still_over_a_floor_beside_a_ledge_and_a_turned_pillar(machine):
    floor = solid(types.Box(size=(3, 0.2, 3)), (0.8, -0.07, 0.7))
    ledge = solid(types.Box(size=(0.66, 0.37, 3)), (0, 0.185, 0.7))
    pillar = solid(types.Box(size=(0.4, 2, 0.5)), (1.0, 0.5, 0.7), (0, 30, 0))
    solver = tank(machine, SIZE, [floor, ledge, pillar], depth=0.34)
    assert_still(solver, 0.34, (FLOOR - 0.33 * SIZE[2] - 0.2) * 0.31)


def test_still_water_stays_still_around_a_mesh(machine, shared):
    koala = solid(types.Model(path=str(shared("data/meshes/koala.obj")), fit=1.2), (0.8, 0.3, 0.7))
    corners = (koala.triangles.points @ koala.to_world.T + koala.offset)[koala.triangles.faces]
    # By the divergence theorem, with a field that grows only between the floor and the surface.
    shadows = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 1] / 2
    displaced = abs(shadows @ np.clip(corners[:, :, 1].mean(axis=1), 0, 0.43))
    assert displaced > 0.03 * FLOOR * 0.43
    assert_still(tank(machine, SIZE, [koala], depth=0.43), 0.43, FLOOR * 0.43 - displaced)


def test_a_sealed_full_tank_stays_full_and_still(machine):
    solver = tank(machine, (0.63, 0.57, 0.5), depth=2.0)
    solver.step(0.5)
    assert solver.measure().max_speed < 1e-3
    assert solver.measure().volume == pytest.approx(0.63 * 0.57 * 0.5, rel=1e-3)


def test_overlapping_and_abutting_fills_hold_their_union(machine):
    fill = [block((0.21, 0.1, 0.2), (0.83, 0.52, 0.9)), block((0.83, 0.213, 0.2), (1.2, 0.52, 0.9))]
    solver = tank(machine, SIZE, depth=0.213, fill=[*fill, types.Fill(position=(0.5, 0.3, 0.5), radius=0.15)])
    assert seeded_volume(solver) == pytest.approx(FLOOR * 0.213 + 0.99 * 0.307 * 0.7, rel=2e-3)


def test_no_particle_starts_inside_a_solid(machine):
    solver = tank(machine, SIZE, [solid(types.Sphere(radius=0.4), (0.8, 0.3, 0.7))], depth=0.6)
    assert np.linalg.norm(positions(solver) - (0.8, 0.3, 0.7), axis=1).min() > 0.4 - 0.02 * solver.cell


def test_gauges_read_standing_water_or_the_dry_bottom_and_ignore_spray(machine):
    ledge = solid(types.Box(size=(0.5, 0.44, 3)), (0.25, 0.22, 0.7))
    sunken = solid(types.Box(size=(0.3, 0.1, 0.3)), (0.9, 0.15, 1.1))
    drops = [types.Fill(position=(x, 0.75, 0.5), radius=0.15) for x in (0.25, 1.2)]
    solver = tank(machine, SIZE, [ledge, sunken], depth=0.31, fill=drops)
    heights = solver.heights([(1.2, 0.5), (0.25, 0.5), (0.9, 1.1), (SIZE[0], SIZE[2])])
    np.testing.assert_allclose(heights, [0.31, 0.44, 0.31, 0.31], atol=1e-3)


def test_bounds_are_those_of_the_water_outside_solids(machine):
    wall = solid(types.Box(size=(0.6, 2, 3)), (0.13, 0.5, 0.7))
    bounds = tank(machine, SIZE, [wall], depth=0.31).measure().bounds
    np.testing.assert_allclose(bounds, [[0.43, 0, 0], [SIZE[0], 0.31, SIZE[2]]], atol=0.01)


def test_an_empty_liquid_steps_and_measures_nothing(machine):
    solver = tank(machine, SIZE)
    divergence = solver.watch_divergence(lambda: solver.step(0.05))
    assert (solver.particle_count, solver.measure().volume, divergence.after) == (0, 0, 0)
    assert solver.heights([(0.5, 0.5)]).tolist() == [0]
