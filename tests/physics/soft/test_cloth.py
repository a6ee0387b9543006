import numpy as np
import pytest
import trimesh
from softs import FLOOR, VACUUM, G, cloth, crossings, jelly, speeds, world_of

import tarnlight as tl

UPRIGHT = (90, 0, 0)  # its z points down
AREAL = 1250 * 2e-4  # kg/m^2, by default


def top_edge(width, depth):
    return [tl.Pin(bounds=((-width / 2, 0, -depth / 2), (width / 2, 0, -depth / 2)))]


def stretch_of_a_strip(device, soft, width=0.1, **table):
    """Over what its own weight should give."""
    strip = cloth((width, 1), rotation=UPRIGHT, pins=top_edge(width, 1), **table)
    world = world_of(device, strip, soft=soft)
    world.step(1 if "damping" in table else 6)
    heights = []
    for _ in range(12):
        world.step(1 / 60)
        heights.append(world["it"].soft.points[world["it"].soft.rest[:, 2] > 0.4999, 1].mean())
    return (-0.5 - np.mean(heights)) / ((strip.cloth.compliance or 0.002) * AREAL * G / 2)


@pytest.mark.parametrize("width", [0.02, 0.1, 1])
def test_a_strip_stretches_by_its_compliance_on_defaults(device, width):
    assert stretch_of_a_strip(device, tl.Soft(), width) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("substeps", "iterations"), [(60, 1), (120, 1), (60, 2), (120, 2)])
@pytest.mark.parametrize("compliance", [0.002, 0.02])
def test_the_stretch_does_not_depend_on_the_substeps_or_the_iterations(device, substeps, iterations, compliance):
    soft = tl.Soft(substeps=substeps, iterations=iterations)
    ratio = stretch_of_a_strip(device, soft, cell=0.025, damping=30, compliance=compliance)
    assert ratio == pytest.approx(1, abs=0.02)


def test_a_stiff_sheet_bends_as_a_beam(device):
    length, rigidity, cell = 0.2, 0.02, 0.0125
    clamp = tl.Pin(bounds=((-1, 0, -1), (-length / 2 + cell, 0, 1)))
    sheet = cloth((length, 0.1), cell=cell, bending=rigidity, damping=40, pins=[clamp])
    world = world_of(device, sheet, soft=VACUUM)
    world.step(1)
    sag = -world["it"].soft.points[world["it"].soft.rest[:, 0] > 0.0999, 1].mean()
    assert sag == pytest.approx(AREAL * G * (length - cell / 2) ** 4 / (8 * rigidity), rel=0.1)


def test_a_level_sheet_falls_at_the_speed_where_its_drag_bears_it(device):
    world = world_of(device, cloth(cell=0.1))
    world.step(1.5)
    assert -world["it"].velocity[1] == pytest.approx(np.sqrt(AREAL * G / (0.6 * 1.2)), rel=0.02)


def test_a_wind_lifts_a_flag_and_its_gusts_shake_it(device):
    def fly(**air):
        hoist = tl.Pin(bounds=((-0.5, 0, -1), (-0.5, 0, 1)))
        world = world_of(device, cloth((1, 0.6), rotation=UPRIGHT, cell=0.05, pins=[hoist]), soft=tl.Soft(**air))
        world.step(2)
        tips = [(world.step(0.05), world["it"].soft.points[-1])[1] for _ in range(30)]
        return np.mean(tips, axis=0), np.std(tips, axis=0)[2]

    (limp, _), (flying, shaking) = fly(wind=(0, 0, 1), gusts=0), fly(wind=(10, 0, 0))
    assert limp[0] < 0.1 < 0.25 < flying[0]
    assert shaking > 0.03


@pytest.mark.parametrize(("tilt", "friction"), [(20, 0.5), (30, 0.4)])
def test_on_a_slope_it_holds_or_slides_as_coulomb_has_it(device, tilt, friction):
    slope = tl.Object(shape=tl.Rectangle(size=(9, 9)), rotation=(0, 0, tilt), friction=friction)
    angle = np.radians(tilt)
    start = 0.006 * np.array([-np.sin(angle), np.cos(angle), 0])
    world = world_of(
        device, slope, cloth((0.4, 0.4), start, "it", (0, 0, tilt), friction=friction, cell=0.05), soft=VACUUM
    )
    world.step(0.2)
    before = np.linalg.norm(world["it"].velocity)
    world.step(0.5)
    gain = (np.linalg.norm(world["it"].velocity) - before) / 0.5
    assert gain == pytest.approx(max(G * (np.sin(angle) - friction * np.cos(angle)), 0), abs=0.02)


@pytest.mark.parametrize("kind", ["sphere", "box", "model", "voxels", "terrain", "body"])
def test_draped_cloth_neither_tunnels_nor_jitters(device, tmp_path, kind):
    """Each is a mound about 0.4 m across, whose top is near y = 0.4."""
    trimesh.creation.icosphere(2, 0.2).export(tmp_path / "ball.stl")
    np.save(tmp_path / "cube.npy", np.ones((8, 8, 8), np.uint8))
    shape = {
        "sphere": tl.Sphere(radius=0.2),
        "model": tl.Model(path=tmp_path / "ball.stl"),
        "voxels": tl.Voxels(path=tmp_path / "cube.npy", voxel=0.05),
        "terrain": tl.Terrain(size=(1.2, 0.4, 1.2), points=33),
    }.get(kind, tl.Box(size=(0.4, 0.4, 0.4)))
    mound = tl.Object(name="mound", shape=shape, position=(0, 0.2, 0), body=tl.Body(mass=3) if kind == "body" else None)
    world = world_of(device, FLOOR, mound, cloth((0.9, 0.9), (0, 0.5, 0), cell=0.03, friction=1))
    world.step(8)
    points, rest = world["it"].soft.points, world["it"].soft.rest
    if kind in ("sphere", "model"):
        assert np.linalg.norm(points - (0, 0.2, 0), axis=1).min() > 0.195
    elif kind != "terrain":
        assert np.abs(points - world["mound"].position).max(axis=1).min() > 0.199
    assert points[:, 1].min() > 0
    assert 0.3 < points[:, 1].max() < 0.42
    assert points[np.linalg.norm(rest, axis=1).argmin(), 1] > (0.2 if kind == "terrain" else 0.39)
    assert crossings(world["it"]) == 0
    assert speeds(world["it"]).mean() < 0.002
    steps = np.diff([(world.step(1 / 60), world["it"].soft.points)[1] for _ in range(12)], 2, axis=0)
    assert np.linalg.norm(steps, axis=2).max() < 2e-4  # what creeps is smooth, and what jitters is not


def test_cloth_that_is_thrown_hard_stays_before_a_thin_wall(device):
    wall = tl.Object(shape=tl.Rectangle(size=(3, 3)))
    world = world_of(device, wall, cloth((0.5, 0.5), (0, 1, 0), "it", (10, 0, 20), (0, -40, 0), cell=0.04), soft=VACUUM)
    for _ in range(12):
        world.step(1 / 60)
        assert world["it"].soft.points[:, 1].min() > 0


def test_a_spike_between_its_nodes_holds_it_up(device):
    spike = tl.Object(shape=tl.Box(size=(0.01, 0.6, 0.01)), position=(0.02, 0.3, 0.015))
    world = world_of(device, spike, cloth((0.6, 0.6), (0, 0.65, 0), cell=0.05, friction=2))
    world.step(1)
    assert world["it"].soft.points[:, 1].max() > 0.57


def test_a_falling_strip_folds_on_itself_and_does_not_cross(device):
    def heap(**table):
        world = world_of(device, FLOOR, cloth((0.2, 1.2), (0, 0.65, 0), "it", (88, 0, 3), cell=0.025, **table))
        world.step(2.5)
        return crossings(world["it"]), np.ptp(world["it"].soft.points[:, 1])

    (own, height), (ghostly, _) = heap(), heap(self_collision=False)
    assert own == 0 < ghostly
    assert 0.008 < height < 0.2


def test_one_cloth_bears_another(device):
    corners = [tl.Pin(at=(x, 0, z)) for x in (-0.4, 0.4) for z in (-0.4, 0.4)]
    above = cloth((0.3, 0.3), (0, 0.3, 0), "above", (20, 30, 0), cell=0.03)
    world = world_of(device, cloth((0.8, 0.8), cell=0.04, pins=corners), above)
    world.step(1.5)
    assert crossings(world["it"], world["above"]) == 0
    assert world["above"].position[1] > world["it"].soft.points[:, 1].min()


def test_cloth_that_is_pinned_to_a_jelly_drapes_over_it(device):
    cape = cloth((0.6, 0.6), (0, 0.43, 0), cell=0.025, pins=[tl.Pin(at=(0, 0, 0), to="head")])
    world = world_of(device, FLOOR, jelly(tl.Sphere(radius=0.2), (0, 0.21, 0), "head", cell=0.07), cape)
    world.step(2)
    assert np.linalg.norm(world["it"].soft.points - world["head"].position, axis=1).min() > 0.18
