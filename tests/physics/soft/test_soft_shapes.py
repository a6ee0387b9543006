"""What can be made soft, and what is refused."""

import numpy as np
import pytest
import trimesh
from softs import FLOOR, cloth, jelly, rope, speeds, world_of

import tarnlight as tl


def model(tmp_path, mesh):
    mesh.export(tmp_path / "it.stl")
    return tl.Model(path=tmp_path / "it.stl")


def box(*shift):
    return trimesh.creation.box((0.2, 0.2, 0.2)).apply_translation(shift or (0, 0, 0))


@pytest.mark.parametrize(
    ("shape", "volume"),
    [
        (tl.Box(size=(0.3, 0.1, 0.2)), 0.006),
        (tl.Sphere(radius=0.2), 4 / 3 * np.pi * 0.2**3),
        (tl.Prism(side=0.3, height=0.2), 3**0.5 / 4 * 0.09 * 0.2),
        (tl.Cup(radius=0.15, height=0.2, wall=0.05), np.pi * (0.15**2 * 0.2 - 0.1**2 * 0.15)),
    ],
)
def test_its_tetrahedra_have_the_volume_of_its_shape(device, shape, volume):
    handle = world_of(device, jelly(shape))["it"]
    assert handle.soft.volume == pytest.approx(volume, rel=0.03)
    assert handle.mass == pytest.approx(1050 * handle.soft.volume)


def test_a_ring_keeps_its_hole(device, tmp_path):
    ring = trimesh.creation.torus(0.2, 0.06)
    soft = world_of(device, jelly(model(tmp_path, ring)))["it"].soft
    assert soft.volume == pytest.approx(ring.volume, rel=0.06)
    assert np.linalg.norm(soft.rest[:, :2], axis=1).min() > 0.13


@pytest.mark.parametrize("fault", ["a hole", "inside out", "crossing parts"])
def test_a_faulty_mesh_is_repaired(device, tmp_path, fault):
    ball, volume = trimesh.creation.icosphere(3, 0.15), 4 / 3 * np.pi * 0.15**3
    if fault == "a hole":
        ball.update_faces(ball.triangles_center[:, 1] < 0.145)
    elif fault == "inside out":
        ball.invert()
    else:
        ball, volume = box() + box(0.1, 0.1, 0), 2 * 0.008 - 0.002
    world = world_of(device, jelly(model(tmp_path, ball)), gravity=0)
    assert world["it"].soft.volume == pytest.approx(volume, rel=0.05)
    world.step(0.2)
    assert speeds(world["it"]).max() < 1e-3


def test_a_mesh_with_no_inside_is_refused_by_name(device, tmp_path):
    bowl = trimesh.creation.icosphere(3, 0.15)
    bowl.update_faces(bowl.triangles_center[:, 1] < -0.05)
    with pytest.raises(tl.InputError, match=r"^objects\.it\.elastic: its shape is open or flat"):
        world_of(device, jelly(model(tmp_path, bowl)))


@pytest.mark.parametrize("name", ["koala.obj", "fuze.obj", "featuretype.STL", "quadknot.obj"])
@pytest.mark.parametrize("kind", ["cloth", "elastic"])
def test_real_models_land_and_stay_whole(device, shared, name, kind):
    table = tl.Cloth(cell=0.03) if kind == "cloth" else tl.Elastic(young=1e5, cell=0.025)
    shape = tl.Model(path=shared(f"data/meshes/{name}"), fit=0.3)
    world = world_of(device, FLOOR, tl.Object(name="it", shape=shape, position=(0, 0.17, 0), **{kind: table}))
    volume = world["it"].soft.volume
    world.step(0.25)
    assert world["it"].soft.points[:, 1].min() > -1e-3
    assert world["it"].soft.volume == pytest.approx(volume, rel=0.05)
    assert speeds(world["it"]).max() < 5


@pytest.mark.parametrize("faces", ["dense", "slivers"])
def test_cloth_has_the_nodes_that_its_cell_asks_for_whatever_its_triangles(device, tmp_path, faces):
    if faces == "dense":
        square = trimesh.Trimesh([(0, 0, 0), (0, 0, 1), (1, 0, 1), (1, 0, 0)], [(0, 1, 2), (0, 2, 3)])
        sheet = square.subdivide_to_size(0.012)
    else:
        rim = [(0, 0, 0), *((x, 0, 1) for x in np.linspace(0, 1, 200)), (1, 0, 0)]
        sheet = trimesh.Trimesh(rim, [(0, n, n + 1) for n in range(1, 201)])
    hem = tl.Pin(bounds=((0, 0, 0), (1, 0, 0)))
    table = tl.Cloth(cell=0.05, pins=[hem], compliance=0.01, damping=30)
    world = world_of(device, tl.Object(name="it", shape=model(tmp_path, sheet), rotation=(90, 0, 0), cloth=table))
    soft = world["it"].soft
    assert 300 < len(soft.rest) < 600
    assert soft.mass == pytest.approx(0.25, rel=0.01)
    world.step(1)
    assert -1 - soft.points[soft.rest[:, 2] > 0.9999, 1].mean() == pytest.approx(0.01 * 0.25 * 9.81 / 2, rel=0.05)


def test_layers_that_lie_close_are_not_sewn_together(device, tmp_path):
    layers = sum((trimesh.creation.icosphere(4, radius) for radius in (0.2, 0.21)), trimesh.Trimesh())
    soft = world_of(device, tl.Object(name="it", shape=model(tmp_path, layers), cloth=tl.Cloth(cell=0.05)))["it"].soft
    assert np.ptp(np.linalg.norm(soft.rest, axis=1)[soft.elements], axis=1).max() < 0.002


def test_cloth_from_a_mesh_is_sewn_at_its_seams_and_keeps_its_curve(device, tmp_path):
    tube = trimesh.creation.cylinder(0.2, 0.3, sections=24)
    tube.update_faces(np.abs(tube.face_normals[:, 2]) < 0.5)
    item = tl.Object(name="it", shape=model(tmp_path, tube), cloth=tl.Cloth(bending=0.01, cell=0.04))
    world = world_of(device, item, gravity=0)
    soft = world["it"].soft
    assert len(np.unique(soft.rest.round(5), axis=0)) == len(soft.rest)
    world.step(0.5)
    assert soft.points == pytest.approx(soft.rest, abs=1e-4)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (jelly(poisson=0.5), r"elastic\.poisson: .*0\.499"),
        (jelly(young=0), r"elastic\.young: "),
        (jelly(young=2e11), r"elastic: young: would take [\d,]+ steps"),
        (jelly(density=-1), r"elastic\.density: "),
        (jelly(model="neohookean"), r"elastic\.model: .*neo-hookean"),
        (jelly(cell=1e-4), r"elastic: cell: gives about"),
        (jelly(tl.Rectangle()), r"elastic: a rectangle has no inside"),
        (cloth(compliance=-1), r"cloth\.compliance: "),
        (cloth(cell=1e-5), r"cloth: cell: gives about"),
        (cloth(pins=[tl.Pin(at=(0, 9, 0))]), r"cloth: pins\.0: holds no node"),
        (cloth(pins=[tl.Pin(at=(0.5, 0.5, 0))]), r"cloth: pins\.0: holds no node; measure it in the object's own"),
        (cloth(pins=[tl.Pin()]), r"cloth\.pins\.0: is not one point or one box"),
        (cloth(pins=[tl.Pin(at=(0, 0, 0), to="flor")]), r"cloth\.pins\.0\.to: .*did you mean floor"),
        (cloth(pins=[tl.Pin(at=(0, 0, 0), to="it")]), r"cloth\.pins\.0\.to: it is itself"),
        (cloth(picture="none.png"), r"cloth\.picture: "),
        (cloth(picture=[[(1, 0, 0)], []]), r"cloth\.picture: has empty or uneven rows"),
        (rope((0, 0, 0), (0, 0, 0)), r"shape\.points: all lie in one place"),
        (rope((0, 0, 0), (2, 0, 0), length=1), r"shape\.length: 1 does not reach"),
        (tl.Object(name="it", shape=tl.Box(), cloth=tl.Cloth(), body=tl.Body(mass=1)), r"body: cannot go with cloth"),
    ],
)
def test_what_is_impossible_is_refused_by_name(device, item, message):
    with pytest.raises(tl.InputError, match=rf"^objects\.it\.{message}"):
        world_of(device, FLOOR, item)
