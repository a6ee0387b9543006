import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

import tarnlight as tl
from tarnlight.geometry.vessels import make_vessel

SHAPES = [
    tl.Cup(),
    tl.Cup(lid=True, base=0.01, top_radius=0.05),
    tl.Cup(spout=0.015),
    tl.Hull(),
    tl.Hull(size=(10, 2, 4), wall=0.04),
]


@pytest.mark.parametrize("shape", SHAPES, ids=repr)
def test_a_vessel_is_closed_symmetric_and_faces_outward(shape):
    vessel = make_vessel(shape)
    mesh = trimesh.Trimesh(vessel.points, vessel.faces)
    assert mesh.is_volume
    assert len(vessel.faces) < 5000
    assert cKDTree(mesh.triangles_center).query(mesh.triangles_center * (1, 1, -1))[0].max() < 1e-12
    assert np.einsum("fcx,fx->fc", vessel.normals[vessel.faces], mesh.face_normals).min() > 0.7


def test_a_cup_is_the_difference_of_two_cylinders():
    vessel = make_vessel(tl.Cup(radius=2, height=5, wall=0.25, base=1, lid=True))
    assert trimesh.Trimesh(vessel.points, vessel.faces).volume == pytest.approx(
        np.pi * (2**2 * 5 - 1.75**2 * 3.75), rel=1e-3
    )


def test_a_hull_fills_its_size():
    points = make_vessel(tl.Hull(size=(5.8, 1.1, 2.6))).points
    assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx([-2.9, -0.55, -1.3, 2.9, 0.55, 1.3], abs=2e-3)
