from dataclasses import replace

import numpy as np
import pytest
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program
from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.placement import MESH, Placer
from tarnlight.geometry.solid_packer import SolidPacker, Space
from tarnlight.geometry.solids import Solids, nearest_solid
from tarnlight.scene import types

kernel_module(__name__)

POSE = {"position": (0.3, -0.2, 0.1), "rotation": (20, 50, -35)}
POINTS = np.random.default_rng(0).uniform(-1.2, 1.2, (4000, 3))
SPACING = 0.04
CELL = 2 * SPACING
SPACE = Space(np.zeros(3), CELL, np.array([[-1.2] * 3, [1.2] * 3]), bins=(1, 1, 1), bin_size=(1, 1, 1))


@wp.kernel
def sample(solids: Solids, points: wp.array[wp.vec3], distances: wp.array[float]):
    _solid, nearest = nearest_solid(solids, points[wp.tid()] / CELL, 0.0, 10.0 / CELL)
    distances[wp.tid()] = nearest[3] * CELL


def distances(machine, objects, points=POINTS):
    solids = SolidPacker(machine, SPACE).pack(objects, movers=0)
    result, program = machine.zeros(len(points), float), Program(machine)
    program.launch(sample, len(points), solids, machine.array(points, wp.vec3), result)
    program.run()
    return result.numpy()


def place(shape, **options):
    return Placer().place(types.Object(shape=shape, **POSE, **options))


def to_world(item, local):
    return local @ item.to_world.T + item.offset


def box_distance(item):
    local = (POINTS - item.offset) @ item.rotation
    outside = np.linalg.norm(local - np.clip(local, -item.stretch, item.stretch), axis=1)
    return np.where(outside > 0, outside, (np.abs(local) - item.stretch).max(axis=1))


def test_a_union_of_a_stretched_box_and_a_ball_is_exact(machine):
    box = place(types.Box(size=(1, 0.6, 0.4)), scale=(1, 2, 0.5))
    ball = Placer().place(types.Object(shape=types.Sphere(radius=0.3), position=(-0.6, 0.5, 0)))
    expected = np.minimum(box_distance(box), np.linalg.norm(POINTS - ball.offset, axis=1) - 0.3)
    np.testing.assert_allclose(distances(machine, [box, ball]), expected, atol=1e-5)


def test_no_solids_are_far_away(machine):
    assert distances(machine, []) == pytest.approx(10)


@pytest.mark.parametrize("offset", [-0.005, 0.0, 0.005])
def test_a_stretched_sphere_is_right_beside_its_surface(machine, offset):
    egg = place(types.Sphere(radius=0.5), scale=(2, 1, 0.6))
    unit = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)
    normals = unit @ egg.to_local
    points = to_world(egg, unit) + offset * normals / np.linalg.norm(normals, axis=1, keepdims=True)
    np.testing.assert_allclose(distances(machine, [egg], points), offset, atol=2e-4)


def test_a_prism_is_as_far_as_its_nearest_point(machine):
    prism = place(types.Prism(side=1.0, height=0.8, angle=50), scale=(1.5, 1, 1))
    corners = np.array([[0, -1], [1, 1], [-1, 1], [0, -1]]) * prism.stretch[[0, 2]]
    outline = np.concatenate([np.linspace(corners[k], corners[k + 1], 600) for k in range(3)])
    local = (POINTS[:1000] - prism.offset) @ prism.rotation
    across = np.linalg.norm(local[:, None, [0, 2]] - outline, axis=2).min(axis=1)
    x, _, z = (local / prism.stretch).T
    within, beyond = (z < 1) & (np.abs(x) < (z + 1) / 2), np.abs(local[:, 1]) - prism.stretch[1]
    expected = np.where(within, np.maximum(-across, beyond), np.hypot(across, np.maximum(beyond, 0)))
    np.testing.assert_allclose(distances(machine, [prism], POINTS[:1000]), expected, atol=2e-3)


def test_a_rectangle_is_a_slab_a_quarter_of_a_cell_thick_behind_its_face(machine):
    sheet = place(types.Rectangle(size=(1, 2)))
    local = np.array([[0.5, 0.2, 0.5], [0.5, 0, -0.5], [0, -0.01, 0], [0, -0.22, 0], [1.2, -0.01, 0]])
    np.testing.assert_allclose(
        distances(machine, [sheet], to_world(sheet, local)), [0.2, 0, -0.01, 0.2, 0.1], atol=1e-5
    )


def as_mesh(box, fault="none"):
    corners = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)], np.float32)
    quads = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]], np.int32)
    faces = quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    faces = {"none": faces, "inside out": faces[:, ::-1], "open": faces[1:]}[fault]
    return replace(box, kind=MESH, triangles=Triangles(corners, corners, faces))


def test_a_mesh_far_larger_than_the_bounds_keeps_its_detail(machine):
    beam = place(types.Box(size=(200, 0.3, 200)))
    expected = box_distance(beam)
    near = expected < 2 * SPACING
    np.testing.assert_allclose(distances(machine, [as_mesh(beam)])[near], expected[near], atol=SPACING / 2)


@pytest.mark.parametrize("fault", ["none", "inside out", "open"])
def test_a_mesh_of_a_box_is_that_box(machine, fault):
    box = place(types.Box(size=(1.2, 0.6, 0.8)))
    found = distances(machine, [as_mesh(box, fault)])
    expected = box_distance(box)
    clear = np.abs(expected) > 1.5 * SPACING
    assert (np.sign(found) == np.sign(expected))[clear].all()
    near = (expected < 2 * SPACING) & (((POINTS - box.offset) @ box.to_local.T)[:, 0] > 0)  # the hole is at -x
    np.testing.assert_allclose(found[near], expected[near], atol=SPACING / 2)
