import numpy as np
import pytest
from physics.tanks import positions, scene_of, seeded_volume, tank

import tarnlight as tl
from tarnlight.geometry.placement import Placer
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.scene import types

CUP = types.Cup(radius=0.45, height=0.83, wall=0.07)
BORE, HOLLOW = 0.38, 0.76
BOUNDS = ((-0.8, 0, -0.7), (0.8, 1.4, 0.7))


def among(machine, *objects, **liquid):
    scene = scene_of(BOUNDS, objects, **liquid)
    return LiquidSolver(machine, scene, [Placer().place(item) for item in objects], 0)


def cup(y=0.63, tilt=0, shape=CUP):
    return types.Object(name="cup", shape=shape, position=(0.02, y, 0.01), rotation=(0, 0, tilt))


def top_speed(solver):
    solver.step(0.2)
    return solver.measure().max_speed


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (types.Box(size=(0.7, 0.5, 0.6)), 0.21),
        (types.Sphere(radius=0.4), 4 / 3 * np.pi * 0.064),
        (types.Prism(side=0.7, height=0.6), 0.6 * 0.49 * np.sqrt(3) / 4),
    ],
)
def test_a_shape_holds_its_volume(machine, shape, volume):
    fill = types.Fill(shape=shape, position=(0.8, 0.7, 0.73), rotation=(20, 30, 10), scale=(1.2, 1, 0.9))
    assert seeded_volume(tank(machine, (1.6, 1.4, 1.5), fill=[fill])) == pytest.approx(1.08 * volume, rel=0.005)


def test_a_mesh_holds_its_volume(machine, shared):
    fill = types.Fill(shape=types.Model(path=str(shared("data/meshes/koala.obj")), fit=0.9), position=(0.8, 0.7, 0.7))
    koala = Placer().place(fill)
    true = abs(np.linalg.det((koala.triangles.points @ koala.to_world.T)[koala.triangles.faces]).sum()) / 6
    assert seeded_volume(tank(machine, (1.6, 1.4, 1.4), fill=[fill])) == pytest.approx(true, rel=0.01)


@pytest.mark.parametrize("tilt", [0, -35])
def test_a_cup_takes_a_volume_level_and_still(machine, tilt):
    solver = among(machine, cup(0.7, tilt), fill=[types.Fill(inside="cup", volume=0.13)])
    assert solver.ledger()["initial"] == pytest.approx(0.13, rel=1e-4)
    assert solver.contents(0)[0] == pytest.approx(0.13, rel=0.01)
    assert top_speed(solver) < 0.005


@pytest.mark.parametrize(("y", "tilt"), [(0.63, 0), (0.7, 30)])
def test_a_cup_fills_to_its_brim_and_keeps_it(machine, y, tilt):
    solver = among(machine, cup(y, tilt), fill=[types.Fill(inside="cup")])
    held = np.pi * BORE**2 * (HOLLOW - BORE * np.tan(np.radians(tilt)))
    assert solver.ledger()["initial"] == pytest.approx(held, rel=0.01)
    solver.step(0.3)
    start = Placer().place(cup(y, tilt))
    x, _, z = ((positions(solver) - start.offset) @ start.rotation).T
    assert np.hypot(x, z).max() < CUP.radius


def test_a_sealed_cup_fills_wholly(machine):
    flask = cup(0.7, 70, types.Cup(radius=0.45, height=0.83, wall=0.07, lid=True))
    solver = among(machine, flask, fill=[types.Fill(inside="cup")])
    assert solver.ledger()["initial"] == pytest.approx(np.pi * BORE**2 * (HOLLOW - 0.07), rel=0.01)
    assert top_speed(solver) < 0.005


def test_a_fill_leaves_the_next_vessel_empty(machine):
    jug = types.Object(
        name="jug", shape=types.Cup(radius=0.3, height=0.7, wall=0.05), position=(-0.2, 0.9, 0), rotation=(0, 0, -50)
    )
    glass = types.Object(shape=types.Cup(radius=0.25, height=0.5, wall=0.05), position=(0.35, 0.25, 0))
    assert positions(among(machine, jug, glass, fill=[types.Fill(inside="jug")]))[:, 1].min() > 0.5


@pytest.mark.parametrize(
    ("item", "volume", "message"),
    [
        (cup(), 0.4, r"fill.0.volume: 0.4 overflows .* at most 0.34"),
        (cup(tilt=180), None, "fill.0.inside: .* no water"),
    ],
)
def test_what_a_vessel_cannot_hold_is_refused(machine, item, volume, message):
    with pytest.raises(tl.InputError, match=message):
        among(machine, item, fill=[types.Fill(inside="cup", volume=volume)]).ledger()


@pytest.mark.parametrize(("depth", "tilt", "is_dry"), [(1.03, 0, True), (1.06, 0, False), (0.6, 180, False)])
def test_depth_stays_out_of_a_cup_whose_rim_is_above_it(machine, depth, tilt, is_dry):
    solver = among(machine, cup(tilt=tilt), depth=depth)
    x, y, z = (positions(solver) - cup().position).T
    assert ((np.hypot(x, z) < BORE) & (np.abs(y) < 0.3)).any() != is_dry


def test_depth_stays_out_of_a_hull(machine):
    hull = types.Object(shape=types.Hull(size=(1.5, 0.6, 0.9), wall=0.04), position=(0, 0.6, 0), rotation=(0, 10, 0))
    solver = among(machine, hull, depth=0.6)
    x, y, z = positions(solver).T
    assert not ((np.abs(x) < 0.4) & (np.abs(z) < 0.15) & (y > 0.4)).any()
    assert top_speed(solver) < 0.005


def test_depth_fills_a_tank_that_is_a_mesh(machine):
    walls = cup(0.6, shape=types.Cup(radius=1.1, height=1.2, wall=0.2, base=0.1))
    assert among(machine, walls, depth=0.5).ledger()["initial"] > 0.9 * 1.6 * 1.4 * 0.4
