"""Bodies in the pressure solve, against Archimedes and Newton."""

import numpy as np
import pytest
from physics.tanks import positions, world_of

import tarnlight as tl


@pytest.mark.parametrize("density", [50, 500, 900])
def test_a_box_floats_at_its_draft(device, density):
    height = 0.45 + 0.125 - 0.25 * density / 998
    box = tl.Object(
        shape=tl.Box(size=(0.6, 0.25, 0.5)), position=(0.61, height + 0.01, 0.5), body=tl.Body(density=density)
    )
    world = world_of(device, (1.2, 0.9, 1.0), 0.1, box, depth=0.45)
    world.step(1)
    drafts = []
    for _ in range(10):
        world.step(0.1)
        drafts.append((world.heights([(0.1, 0.1), (1.1, 0.9)]).mean() - world[0].position[1]) / 0.25 + 0.5)
    np.testing.assert_allclose(drafts, density / 998, atol=0.05)


def test_a_stone_sinks_and_rests_on_the_bottom(device):
    stone = tl.Object(shape=tl.Sphere(radius=0.2), position=(0.5, 0.5, 0.4), body=tl.Body(density=2500))
    world = world_of(device, (1, 1, 0.8), 0.1, stone, depth=0.6)
    world.step(1.5)
    world.step(0.5)
    assert world[0].position[1] == pytest.approx(0.2, abs=0.005)
    assert world[0].wrench[1] == pytest.approx(998 * 9.81 * 4 / 3 * np.pi * 0.2**3, rel=0.05)


@pytest.mark.parametrize("floor", [0, 0.13])
def test_a_light_box_on_the_bottom_rises(device, floor):
    cork = tl.Object(
        shape=tl.Box(size=(0.5, 0.25, 0.4)), position=(0.41, floor + 0.125, 0.4), body=tl.Body(density=300)
    )
    slab = tl.Object(shape=tl.Box(size=(3, 1, 3)), position=(0, floor - 0.5, 0))
    world = world_of(device, (0.9, 0.8, 0.8), 0.1, cork, slab, depth=0.6)
    world.step(0.7)
    assert world[0].position[1] > floor + 0.16


def test_a_raft_is_not_sucked_against_a_wall(device):
    raft = tl.Object(shape=tl.Box(size=(0.5, 0.25, 0.4)), position=(0.25, 0.3, 0.4), body=tl.Body(density=500))
    world = world_of(device, (0.9, 0.6, 0.8), 0.1, raft, depth=0.3)
    world.step(0.2)
    world.step(0.1)
    assert abs(world[0].wrench[0]) < 0.05 * 998 * 9.81 * 0.4 * 0.125**2 / 2


def test_a_cup_on_a_table_bears_its_own_water(device):
    cup = tl.Object(name="cup", shape=tl.Cup(radius=0.25, height=0.5, wall=0.025), position=(0.4, 0.38, 0.4))
    table = tl.Object(shape=tl.Box(size=(3, 0.26, 3)))
    world = world_of(device, (0.8, 0.8, 0.8), 0.1, cup, table, fill=[tl.Fill(inside="cup", volume=0.05)])
    world["cup"].drive()
    world.step(0.1)
    assert world["cup"].wrench[1] == pytest.approx(-998 * 9.81 * 0.05, rel=0.01)


def test_a_floating_ball_does_not_start_to_spin(device):
    ball = tl.Object(shape=tl.Sphere(radius=0.25), position=(0.43, 0.5, 0.41), body=tl.Body(density=200))
    world = world_of(device, (0.9, 0.9, 0.8), 0.1, ball, depth=0.37)
    world.step(1)
    assert np.abs(world[0].spin).max() < 1


def test_a_tall_box_overturns(device):
    body = tl.Body(density=500)
    post = tl.Object(shape=tl.Box(size=(0.25, 0.7, 0.4)), position=(0.8, 0.5, 0.3), rotation=(0, 0, 5), body=body)
    world = world_of(device, (1.6, 1, 0.6), 0.1, post, depth=0.5)
    world.step(2.5)
    assert abs(2 * np.degrees(np.arcsin(world[0].quaternion[3]))) == pytest.approx(90, abs=20)


@pytest.mark.parametrize(
    "shape, density, z, cell, seconds",
    [
        (tl.Box(size=(0.3, 0.3, 0.3)), 1000, 1.52, 0.08, 0.4),
        (tl.Sphere(radius=0.2), 1000, 1.53, 0.04, 1.2),
        (tl.Sphere(radius=0.1), 50, 1.53, 0.04, 0.6),
    ],
    ids=["a block", "a ball that drags a film out", "a light ball"],
)
def test_a_body_hands_its_momentum_to_a_blob(device, shape, density, z, cell, seconds):
    body = tl.Object(shape=shape, position=(0.4, 1.5, z), velocity=(2, 0, 0), body=tl.Body(density=density))
    world = world_of(device, (3, 3, 3), cell, body, gravity=0, fill=[tl.Fill(position=(1, 1.5, 1.5), radius=0.35)])
    start = 2 * world[0].mass
    world.step(seconds)
    water = world.liquid.holdings().momentum * 998 * cell**4
    assert water[0] > 0.3 * start
    np.testing.assert_allclose(water + world[0].mass * world[0].velocity, (start, 0, 0), atol=0.01 * start)


def test_a_thin_closed_cup_loses_nothing_at_speed(device):
    cup = tl.Object(shape=tl.Cup(radius=0.06, height=0.14, wall=0.005, lid=True), position=(0.35, 0.12, 0.2))
    world = world_of(
        device, (0.46, 0.24, 0.4), 0.02, cup, fill=[tl.Fill(bounds=((0.315, 0.06, 0.165), (0.385, 0.18, 0.235)))]
    )
    for n in range(1, 181):
        angle = n / 120 / 0.125
        world[0].drive((0.225 + 0.125 * np.cos(angle), 0.12, 0.2 + 0.125 * np.sin(angle)))
        world.step(1 / 120)
    x, y, z = (positions(world.liquid) - world[0].position).T
    assert np.hypot(x, z).max() < 0.056 and np.abs(y).max() < 0.066


def test_cutting_around_movers_gives_the_boundary_that_cutting_everywhere_does(device):
    cup = tl.Object(
        shape=tl.Cup(radius=0.3, height=0.5, wall=0.03), position=(0.5, 0.3, 0.4), velocity=(3, 1, 0), spin=(90, 0, 400)
    )
    ledge = tl.Object(shape=tl.Box(size=(0.3, 0.4, 0.5)), position=(1.6, 0.2, 0.8), rotation=(0, 20, 0))
    world = world_of(device, (2.13, 1.2, 1), 0.1, cup, ledge)
    world.step(0.3)
    fresh = tl.World(world.scene, device)
    fresh.restore(world.snapshot())
    for name in "clearance", "sees", "marks", "layers", "sites", "homes", "openings", "owners", "covers":
        moved, whole = (getattr(it.liquid.boundary, name).numpy() for it in (world, fresh))
        np.testing.assert_array_equal(moved, whole, name)


@pytest.mark.parametrize(("wall", "base"), [(0.0005, 0.0005), (0.001, 0.004), (0.003, 0.001)])
def test_walls_far_thinner_than_a_cell_hold_water_where_they_meet(device, wall, base):
    cup = tl.Object(name="cup", shape=tl.Cup(height=0.06, wall=wall, base=base), position=(0.055, 0.06, 0.055))
    world = world_of(
        device, (0.11, 0.1, 0.11), 0.01, cup, fill=[tl.Fill(bounds=((0.03, 0.036, 0.03), (0.08, 0.085, 0.08)))]
    )
    world.step(0.4)
    assert world["cup"].contents.volume == pytest.approx(world.liquid.ledger()["initial"], rel=1e-4)


def test_a_short_step_after_a_long_one_reads_the_same_wrench(device):
    stone = tl.Object(shape=tl.Sphere(radius=0.2), position=(0.4, 0.2, 0.4), body=tl.Body(density=2000))
    world = world_of(device, (0.8, 0.8, 0.8), 0.1, stone, depth=0.6)
    world.step(0.5)
    for seconds in 1e-3, 1e-5, 1e-16:
        for length in 0.05, 1 / 60, seconds:
            world.step(length)
        assert world[0].wrench[1] == pytest.approx(998 * 9.81 * 4 / 3 * np.pi * 0.2**3, rel=0.05)


def test_a_slender_body_pushes_water_while_it_is_driven(device):
    forces = []
    for body in None, tl.Body(density=998):
        oar = tl.Object(shape=tl.Box(size=(0.6, 0.12, 0.12)), position=(0.4, 0.25, 0.2), body=body)
        world = world_of(device, (0.8, 0.7, 0.8), 0.1, oar, depth=0.5)
        for n in range(1, 5):
            world[0].drive((0.4, 0.25, 0.2 + 0.05 * n))
            world.step(1 / 30)
        forces.append(world[0].wrench[2])
    assert forces[0] < -100 and forces[1] == pytest.approx(forces[0], rel=0.1)


def test_whitewater_among_moving_solids_repeats_after_a_restore(device):
    slab = tl.Object(
        shape=tl.Box(size=(0.8, 0.3, 0.8)), position=(1, 1, 0.8), velocity=(1, -7, 0), body=tl.Body(density=600)
    )
    world = world_of(device, (2, 2, 1.6), 0.2, slab, depth=0.7, whitewater=20)
    world.step(0.15)
    snapshot, ends = world.snapshot(), []
    for _ in range(2):
        world.step(0.1)
        ends.append(world.liquid.whitewater.froth.motes.numpy().tobytes())
        assert world.liquid.whitewater.live > 100
        world.restore(snapshot)
    assert ends[0] == ends[1]
