import numpy as np
import pytest
from physics.tanks import block, level_points, positions, sample, seeded_volume, solid, tank, tilts

import tarnlight as tl
from tarnlight.geometry.bricks import ROW, SIDE
from tarnlight.scene import types

DIRECTIONS = np.random.default_rng(0).normal(size=(200, 3))
DIRECTIONS /= np.linalg.norm(DIRECTIONS, axis=1, keepdims=True)


def radii(solver, centre, most):
    steps = np.linspace(0, most, 200)
    values = sample(solver, (centre + DIRECTIONS[:, None] * steps[:, None]).reshape(-1, 3))
    return steps[(values.reshape(len(DIRECTIONS), -1) > 0).argmax(axis=1)]


def test_a_ball_of_water_has_its_volume_normals_and_velocity(machine):
    centre, velocity = np.array([0.73, 0.71, 0.67]), (1.0, -2.0, 0.5)
    solver = tank(machine, (1.5, 1.5, 1.5), fill=[types.Fill(position=tuple(centre), radius=0.5, velocity=velocity)])
    assert solver.measure().volume == pytest.approx(4 / 3 * np.pi * 0.5**3, rel=0.005)
    found = radii(solver, centre, 0.6)
    np.testing.assert_allclose(found, 0.5, atol=0.2 * solver.cell)
    points = centre + DIRECTIONS * (found[:, None] - 0.0015)
    normals = sample(solver, points, "gradients")
    cosines = (normals * DIRECTIONS).sum(axis=1) / np.linalg.norm(normals, axis=1)
    assert np.degrees(np.arccos(cosines.min())) < 6
    assert np.abs(np.median(sample(solver, points, "velocities"), axis=0) - velocity).max() < 0.01


def test_a_lone_particle_is_a_small_round_drop(machine):
    solver = tank(machine, (1, 1, 1), fill=[block((0.5, 0.5, 0.5), (0.55, 0.55, 0.55))])
    assert solver.particle_count == 1
    true_radius = (3 / (4 * np.pi)) ** (1 / 3) * 0.05
    np.testing.assert_allclose(radii(solver, positions(solver)[0], 0.08), true_radius, rtol=0.3)


def test_a_sheet_one_particle_thick_is_thin_and_whole(machine):
    solver = tank(machine, (1.5, 1, 1.5), fill=[block((0.2, 0.5, 0.2), (1.3, 0.55, 1.3))])
    points = level_points(solver, 0.525)
    points = points[(np.abs(points[:, ::2] - 0.75) < 0.45).all(axis=1)]
    assert sample(solver, points).max() < 0
    for side in (-1, 1):
        assert sample(solver, points + np.array([0, side * 0.04, 0])).min() > 0


@pytest.mark.parametrize("side", [0.05, 0.1, 0.2])
def test_a_thread_is_whole_and_near_its_true_size(machine, side):
    solver = tank(machine, (1.5, 1, 1), fill=[block((0.2, 0.5, 0.5), (1.3, 0.5 + side, 0.5 + side))])
    assert solver.measure().volume == pytest.approx(1.1 * side**2, rel=0.01)
    assert sample(solver, np.linspace((0.3, 0.5, 0.5), (1.2, 0.5, 0.5), 50) + np.array([0, side, side]) / 2).max() < 0


def test_the_volume_holds_while_jets_fall_through_a_plate_and_splash(machine):
    bars = [solid(types.Box(size=(0.2, 0.05, 2)), (x, 1.515, 0.5)) for x in (0.015, 0.515, 1.015)]
    bars += [solid(types.Box(size=(2, 0.05, 0.2)), (0.5, 1.515, z)) for z in (0.035, 0.535, 1.035)]
    solver = tank(machine, (1, 2.5, 1), bars, fill=[block((0, 1.54, 0), (1, 2.3, 1))])
    rng, lattice = np.random.default_rng(0), np.indices((40, 100, 40)).reshape(3, -1).T
    points = (lattice + rng.random(lattice.shape)) / 40
    from_bars = np.abs((points - (0.015, 1.515, 0.035) + 0.25) % 0.5 - 0.25)
    points = points[(np.abs(points[:, 1] - 1.515) > 0.025) | (from_bars[:, ::2] > 0.1).all(axis=1)]
    for _ in range(10):
        solver.step(0.12)
        measured = solver.measure().volume
        assert measured == pytest.approx(0.76, rel=0.01)
        assert (sample(solver, points) < 0).sum() / 40**3 == pytest.approx(measured, rel=0.005)
    assert np.mean(positions(solver)[:, 1] < 1.5) > 0.7


def test_still_water_stays_level_behind_a_wall_that_a_splash_strikes(machine):
    wall = solid(types.Box(size=(0.025, 5, 3)), (1.03, 0.5, 0.5))
    ball = types.Fill(position=(0.6, 0.8, 0.5), radius=0.3, velocity=(1, -3, 0))
    solver = tank(machine, (2.2, 1.5, 1), [wall], depth=0.33, fill=[ball])
    points = level_points(solver, 0.33, 30)
    points = points[points[:, 0] > 1.15]
    for _ in range(6):
        solver.step(0.08)
        errors = np.abs(solver.heights(points[:, ::2]) - 0.33) / solver.cell
        assert errors.max() < 0.06
        assert errors[points[:, 0] > 1.9].max() < 0.01
        assert tilts(solver, points).max() < 1


def test_moving_water_wets_the_walls_and_the_solid_that_it_covers(machine):
    ball = solid(types.Sphere(radius=0.2), (0.7, 0.2, 0.4))
    solver = tank(machine, (1.43, 1.2, 0.83), [ball], depth=0.7, fill=[block((0, 0, 0), (0.4, 0.95, 0.83))])
    for _ in range(5):
        solver.step(0.15)
        skin = ball.offset + 0.195 * DIRECTIONS
        assert sample(solver, np.concatenate([skin, level_points(solver, -1e-4), level_points(solver, 0.3)])).max() < 0


def test_the_table_bounds_every_crossed_cell_and_bricks_agree_where_they_meet(machine):
    fill = [types.Fill(position=(0.7, 0.6, 0.7), radius=0.3, velocity=(1, -7, 0))]
    solver = tank(machine, (1.5, 1.2, 1.5), depth=0.2, fill=fill)
    solver.step(0.25)
    solver.surface.update()
    field = solver.surface.field
    nodes = field.values.numpy().reshape(-1, ROW, ROW, ROW)
    whole = np.zeros(SIDE * np.array(field.bricks) + 1)
    table = field.table.numpy().reshape(*tuple(field.bricks)[::-1], 2).transpose(2, 1, 0, 3)
    boxes = []
    for brick in np.ndindex(*field.bricks):
        (slot, packed), corner = table[brick], SIDE * np.array(brick)
        signs = np.where(nodes[slot].T < 0, -1, 1) if slot >= 0 else np.full((ROW,) * 3, 2 * slot + 3)
        part = whole[tuple(slice(start, start + ROW) for start in corner)]
        assert (part * signs >= 0).all()
        part[:] = signs
        if slot >= 0:
            cells = np.argwhere(np.ptp(np.lib.stride_tricks.sliding_window_view(signs, (2, 2, 2)), axis=(3, 4, 5)))
            box = np.array([cells.min(axis=0), cells.max(axis=0) + 1])
            assert ((packed >> np.arange(0, 24, 4)) & 15).tolist() == box.ravel().tolist()
            boxes.extend(corner + box)
    assert field.crossed.numpy().tolist() == [np.min(boxes, axis=0).tolist(), np.max(boxes, axis=0).tolist()]


def test_a_full_pool_of_bricks_grows_and_loses_no_water(machine):
    shelves = [block((0, y, 0), (1.5, y + 0.3, 1.5)) for y in np.arange(0, 5, 0.6)]
    solver = tank(machine, (1.5, 5.5, 1.5), fill=shelves)
    room = len(solver.surface.field.values)
    assert solver.measure().volume == pytest.approx(len(shelves) * 1.5 * 1.5 * 0.3, rel=0.01)
    assert len(solver.surface.field.values) > room


def faces_of(vessel, clearance):
    """Points just off a vessel's inner faces and just off its outer ones, away from their edges."""
    mesh, weights = vessel.triangles, np.random.default_rng(0).dirichlet((6, 6, 6), 12)
    points, normals = ((weights @ values[mesh.faces]).reshape(-1, 3) for values in (mesh.points, mesh.normals))
    is_inner = (normals * (points - (0, vessel.extent[1], 0))).sum(axis=1) < 0
    points = (points + clearance * normals) @ vessel.rotation.T + vessel.offset
    return points[is_inner], points[~is_inner]


def assert_wet_and_dry(solver, wet, dry, level):
    assert sample(solver, wet[wet[:, 1] < level - 0.1 * solver.cell]).max() < 0
    assert sample(solver, wet[wet[:, 1] > level + 0.1 * solver.cell]).min() > 0
    assert sample(solver, dry).min() > 0
    assert np.percentile(tilts(solver, wet[np.abs(wet[:, 1] - level) < 0.1 * solver.cell]), 90) < 1
    assert solver.measure().volume == pytest.approx(seeded_volume(solver), rel=0.005)


def test_water_wets_the_inside_of_a_thin_tilted_cup_and_never_shows_outside(device):
    cup = tl.Object(
        name="cup", shape=tl.Cup(radius=0.4, height=0.8, wall=0.025), position=(0.61, 0.57, 0.52), rotation=(0, 0, 17)
    )
    liquid = tl.Liquid(bounds=((0, 0, 0), (1.2, 1.1, 1)), cell=0.1, fill=[tl.Fill(inside="cup", volume=0.2)])
    world = tl.World(tl.Scene(objects=[cup], liquid=liquid), device)
    inner, outer = faces_of(solid(cup.shape, cup.position, cup.rotation), 0.003)
    assert_wet_and_dry(world.liquid, inner, outer, world["cup"].contents.level)


def test_no_water_seeps_out_under_a_thin_cup_that_stands_on_the_floor(machine):
    cup = solid(types.Cup(radius=0.4, height=0.6, wall=0.025), (0.52, 0.3, 0.49))
    solver = tank(machine, (1, 0.7, 1), [cup], fill=[block((0.3, 0, 0.25), (0.75, 0.5, 0.7))])
    solver.step(0.25)
    angles = np.linspace(0, 2 * np.pi, 500)
    foot = np.column_stack([0.52 + 0.401 * np.cos(angles), np.full(500, 0.001), 0.49 + 0.401 * np.sin(angles)])
    assert sample(solver, foot).min() > 0
    assert solver.heights([(0.52, 0.85)]) > 0.1


def test_water_that_is_shaken_in_a_closed_cup_never_shows_outside(device):
    shape = tl.Cup(radius=0.4, height=0.7, wall=0.025, lid=True)
    cup = tl.Object(name="cup", shape=shape, position=(0.5, 0.53, 0.52))
    liquid = tl.Liquid(bounds=((0, 0, 0), (1.3, 1.1, 1)), cell=0.1, fill=[tl.Fill(inside="cup", volume=0.17)])
    world = tl.World(tl.Scene(objects=[cup], liquid=liquid), device)
    for x in (0.56, 0.77, 0.71, 0.52):
        world["cup"].drive((x, 0.53, 0.52))
        world.step(0.07)
        placed = solid(shape, tuple(world["cup"].position))
        points = np.concatenate(faces_of(placed, 0.003))
        x, y, z = (points - placed.offset).T
        assert sample(world.liquid, points[(np.hypot(x, z) > 0.39) | (np.abs(y) > 0.35)]).min() > 0


def test_a_thin_hull_is_wetted_outside_and_dry_inside(machine):
    hull = solid(types.Hull(size=(1.8, 0.7, 0.9), wall=0.025), (1.1, 0.55, 0.7), (5, 10, 0))
    inner, outer = faces_of(hull, 0.003)
    assert_wet_and_dry(tank(machine, (2.2, 1, 1.4), [hull], depth=0.47), outer, inner, 0.47)


def test_each_side_of_a_thin_wall_keeps_its_own_level(machine):
    wall = solid(types.Box(size=(0.025, 3, 3)), (0.6125, 0.5, 0.5))
    fill = [block((0, 0, 0), (0.6, 0.31, 1)), block((0.625, 0, 0), (1.2, 0.36, 1))]
    solver = tank(machine, (1.2, 1, 1), [wall], fill=fill)
    points = np.array([(0.58, 0.31, 0.5), (0.6, 0.31, 0.5), (0.625, 0.36, 0.5), (0.645, 0.36, 0.5)])
    np.testing.assert_allclose(solver.heights(points[:, ::2]), points[:, 1], atol=0.2 * solver.cell)
    assert (tilts(solver, points) < (1, 10, 10, 1)).all()


def test_spray_against_a_thin_wall_stays_on_its_side(machine):
    wall = solid(types.Box(size=(0.025, 3, 3)), (0.5625, 0.5, 0.5))
    solver = tank(machine, (1, 1, 1), [wall], fill=[block((0.5, 0.4, 0.2), (0.55, 0.5, 0.8))])
    along = np.linspace((0, 0.45, 0.3), (0, 0.45, 0.7), 50)
    assert sample(solver, np.add(along, (0.549, 0, 0))).max() < 0 < sample(solver, np.add(along, (0.576, 0, 0))).min()


def test_the_surface_forgets_where_the_water_was_and_its_memory_ignores_empty_air(machine):
    fill = [types.Fill(position=(0.5, 2.4, 0.5), radius=0.3, velocity=(0, -9, 0))]
    watched, unwatched, roomy = (tank(machine, size, fill=fill) for size in [(1, 3, 1), (1, 3, 1), (3, 3, 3.3)])
    assert roomy.measure().volume == pytest.approx(watched.measure().volume, rel=0.01)
    assert len(roomy.surface.field.values) <= 1.01 * len(watched.surface.field.values)
    for solver in watched, unwatched:
        solver.step(0.15)
    assert watched.measure().volume == unwatched.measure().volume
    assert np.array_equal(watched.surface.field.table.numpy(), unwatched.surface.field.table.numpy())
