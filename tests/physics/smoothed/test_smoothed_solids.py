import numpy as np
import pytest
import trimesh
from physics.tanks import block, positions, world_of
from softs import jelly

import tarnlight as tl

G = 9.81


def test_a_cup_with_thin_walls_holds_its_water_and_feels_the_weight(device):
    cup, full = (
        tl.Object(name="cup", shape=tl.Cup(radius=0.04, height=0.07, wall=0.004), position=(0.003, 0.05, 0)),
        16e-5,
    )
    bounds = (-0.06, 0, -0.06), (0.06, 0.1, 0.06)
    world = world_of(device, bounds, 0.01, cup, fill=[tl.Fill(inside="cup", volume=full)], solver="pbf")
    world.step(0.3)
    world.step(0.1)
    assert world["cup"].contents.volume == pytest.approx(full, rel=0.01)
    assert world["cup"].wrench[1] == pytest.approx(-998 * G * full, rel=0.01)
    assert world.measure()["liquid"]["compression"] < 0.005


@pytest.mark.parametrize(("solver", "kind"), [("sph", "mesh"), ("pbf", "voxels")])
def test_a_ledge_holds_up_the_water_that_falls_on_it(device, solver, kind, tmp_path):
    trimesh.creation.box((1, 0.2, 1)).export(path := tmp_path / "ledge.obj")
    shape = tl.Voxels(size=(1, 0.2, 1), voxel=0.05) if kind == "voxels" else tl.Model(path=str(path))
    ledge, fill = tl.Object(shape=shape, position=(0.2, 0.23, 0.2)), [block((0, 0.5, 0), (0.2, 0.9, 0.4))]
    world = world_of(device, (0.4, 1, 0.4), 0.1, ledge, fill=fill, solver=solver, viscosity=0.02)
    if kind == "voxels":
        world[0].voxels[...] = 1
    world.step(1)
    world.step(0.5)
    assert positions(world.liquid)[:, 1].min() > 0.33
    assert positions(world.liquid)[:, 1].mean() == pytest.approx(0.33 + 0.1, abs=0.01)
    assert world[0].wrench[1] == pytest.approx(-998 * G * 0.032, rel=0.03)


def draught(world, height):
    """Of the first object, as a share of its height, over a second of bobbing."""
    shares = []
    for _ in range(10):
        world.step(0.1)
        level = world.heights([(0.05, 0.05), (0.75, 0.75), (0.05, 0.75), (0.75, 0.05)]).mean()
        shares.append((level - world[0].position[1]) / height + 0.5)
    return np.mean(shares)


@pytest.mark.parametrize(("solver", "density"), [("sph", 50), ("pbf", 900)])
def test_a_box_floats_at_the_draught_of_its_density(device, solver, density):
    box, height = tl.Box(size=(0.5, 0.25, 0.5)), 0.4 + 0.25 * (0.6 - density / 998)  # a tenth too high
    raft = tl.Object(shape=box, position=(0.4, height, 0.4), body=tl.Body(density=density))
    world = world_of(device, (0.8, 0.7, 0.8), 0.1, raft, depth=0.4, solver=solver)
    world.step(0.3)
    assert draught(world, 0.25) == pytest.approx(density / 998, abs=0.05)


def test_a_ball_of_nearly_the_waters_density_does_not_stick_in_it(device):
    """Packed particles would hold it within 7 cm."""
    ball = tl.Object(shape=tl.Sphere(radius=0.2), position=(0.5, 0.55, 0.4), body=tl.Body(density=900))
    world = world_of(device, (1, 1.3, 0.8), 0.1, ball, depth=1.1, solver="pbf")
    world.step(0.8)
    assert world[0].position[1] > 0.55 + 0.11


def test_a_stone_sinks_to_the_bottom_and_a_bead_rises(device, solver):
    stone = tl.Object(shape=tl.Sphere(radius=0.12), position=(0.2, 0.4, 0.2), body=tl.Body(density=2500))
    bead = tl.Object(shape=tl.Sphere(radius=0.03), position=(0.5, 0.2, 0.2), body=tl.Body(density=300))
    world = world_of(device, (0.6, 0.7, 0.4), 0.1, stone, bead, depth=0.35, solver=solver)
    world.step(0.9)
    assert world[0].position[1] == pytest.approx(0.12, abs=0.005)
    assert world[1].position[1] == pytest.approx(world.heights([world[1].position[::2]])[0], abs=0.03)


def test_a_soft_raft_floats_and_a_dense_one_sinks(device):
    def pond(solver, density):
        raft = jelly(tl.Box(size=(0.5, 0.2, 0.5)), (0.4, 0.32, 0.4), density=density, young=1e5, cell=0.1)
        return world_of(device, (0.8, 0.7, 0.8), 0.1, raft, depth=0.3, solver=solver)

    assert draught(pond("pbf", 400), 0.2) == pytest.approx(400 / 998, abs=0.075)
    world = pond("sph", 2500)
    world.step(1)
    assert world[0].position[1] < 0.1 + 0.05  # a flat underside may trap one layer of particles


def test_water_that_a_piston_squeezes_gives_way_and_comes_back(device, solver):
    path = [tl.Keyframe(time=0.3, position=(0.1, 0.18, 0.1)), tl.Keyframe(time=0.6, position=(0.1, 0.4, 0.1))]
    piston = tl.Object(shape=tl.Box(size=(1, 0.1, 1)), position=(0.1, 0.26, 0.1), keyframes=path)
    world = world_of(device, (0.2, 0.6, 0.2), 0.05, piston, depth=0.2, solver=solver)
    world.step(1.5)
    assert world.measure()["liquid"]["volume"] == pytest.approx(0.2**3, rel=0.01)
    assert world.measure()["liquid"]["compression"] < 0.01


def test_a_wide_raft_leaves_the_bottom_and_floats(device, solver):
    raft = tl.Object(shape=tl.Box(size=(0.4, 0.1, 0.3)), position=(0.3, 0.05, 0.25), body=tl.Body(density=700))
    world = world_of(device, (0.6, 0.5, 0.5), 0.05, raft, depth=0.2, solver=solver)
    world.step(2)
    level = 0.2 - (1 - 700 / 998) * 0.4 * 0.1 * 0.3 / (0.6 * 0.5)
    assert world[0].position[1] == pytest.approx(level + 0.1 * (0.5 - 700 / 998), abs=0.007)
