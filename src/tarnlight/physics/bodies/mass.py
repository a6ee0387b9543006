"""The mass and inertia of a body, exact for its shape."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.placement import BOX, PRISM, RECTANGLE, SPHERE, Placed
from tarnlight.physics.movers import Floats
from tarnlight.scene import types
from tarnlight.scene.errors import InputError

# Each unit shape's volume, centroid, and variance along each axis.
UNIT_SHAPES = {
    BOX: (8.0, (0, 0, 0), (1 / 3, 1 / 3, 1 / 3)),
    SPHERE: (4 * np.pi / 3, (0, 0, 0), (1 / 5, 1 / 5, 1 / 5)),
    PRISM: (4.0, (0, 0, 1 / 3), (1 / 6, 1 / 3, 2 / 9)),
    RECTANGLE: (0.0, (0, 0, 0), (1 / 3, 0, 1 / 3)),
}


@dataclass(frozen=True, eq=False)
class Mass:
    """In the object's axes: `centre` is measured from its placement's offset, and `inertia` is about `centre`."""

    mass: float
    centre: Floats
    inertia: Floats


def mass_of(body: types.Body, placed: Placed) -> Mass:
    if placed.triangles:
        volume, centre, spread = _mesh_moments(placed.triangles, tuple(placed.stretch), placed.is_sheet)
    else:
        unit, centroid, variance = UNIT_SHAPES[placed.kind]
        volume, centre = unit * float(placed.stretch.prod()), placed.stretch * centroid
        spread = np.diag(placed.stretch**2 * variance)
    mass = body.mass or (body.density or 0) * volume
    if not mass:
        raise InputError("its shape is an open sheet, with no volume for a density to fill; give a mass")
    if body.centre_of_mass:
        centre = placed.stretch * placed.pivot + body.centre_of_mass
    return Mass(mass, centre, mass * (np.trace(spread) * np.eye(3) - spread))


@lru_cache(256)
def _mesh_moments(triangles: Triangles, stretch: tuple[float, ...], is_sheet: bool) -> tuple[float, Floats, Floats]:
    """Volume, centroid and covariance, summed over the tetrahedra that the faces make with the middle."""
    corners = triangles.points[triangles.faces] * np.array(stretch)
    middle = corners.mean(axis=(0, 1))
    corners -= middle
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    weights = np.einsum("fx,fx->f", corners[:, 0], areas) / 6
    volume, vertices = abs(float(weights.sum())), 4
    if is_sheet or volume < 1e-9 * np.abs(corners).max() ** 3:
        volume, vertices, weights = 0.0, 3, np.linalg.norm(areas, axis=1)
    weights /= weights.sum()
    sums = corners.sum(axis=1)
    centroid = weights @ sums / vertices
    squares = np.einsum("f,fci,fcj->ij", weights, corners, corners) + (sums.T * weights) @ sums
    variances, axes = np.linalg.eigh(squares / (vertices * (vertices + 1)) - np.outer(centroid, centroid))
    # Faces that are wound at random can leave a variance below zero.
    return volume, middle + centroid, axes * np.maximum(variances, 1e-9 * np.abs(variances).max()) @ axes.T
