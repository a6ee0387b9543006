"""The linear maps from nodes' places to deformation gradients."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tarnlight.formats.meshes import Floats, face_areas, unit
from tarnlight.physics.soft.making.net import Indices, Net
from tarnlight.physics.soft.nodes import CLOTH, SOLID
from tarnlight.scene import types

MODELS = "neo-hookean", "corotational", "arap"
STABILISER = 0.11  # of Young's modulus; with it a beam four cells deep bends as it should at any Poisson's ratio


class Moduli(NamedTuple):
    """See `Material`."""

    model: int
    mu: float
    lam: float
    stabiliser: float
    frequency: float
    tremor: float


def gradients_of(net: Net) -> Floats:
    """[elements, corners, 3]: of each corner's hat function."""
    edges = net.points[net.elements[:, 1:]] - net.points[net.elements[:, :1]]
    others = np.linalg.inv(edges).mT if net.kind == SOLID else np.linalg.solve(edges @ edges.mT, edges)
    return np.concatenate([-others.sum(axis=1, keepdims=True), others], axis=1)


def grains_of(net: Net) -> Floats:
    """[elements, 2, 3]: the directions of the warp and the weft. The warp follows x as nearly as a face allows."""
    if net.kind != CLOTH:
        along = np.diff(net.points[net.elements], axis=1) / net.sizes[:, None, None]
        return np.concatenate([along, 0 * along], axis=1)
    normals = face_areas(net.points, net.elements) / (2 * net.sizes[:, None])
    wefts = unit(np.cross(normals, np.where(np.abs(normals[:, :1]) > 0.9, (0, 0, 1), (1, 0, 0))))
    return np.stack([np.cross(wefts, normals), wefts], axis=1)


@dataclass(frozen=True, eq=False)
class Strains:
    """Of a solid. A node takes the mean gradient of the tetrahedra around it, which does not lock at any Poisson's
    ratio (Dohrmann et al. 2000). What that mean cannot see is held by the `spread` (Puso and Solberg 2006)."""

    net: Net
    _frequencies: dict[float, float] = field(default_factory=dict)  # by Poisson's ratio

    def moduli(self, table: types.Elastic) -> Moduli:
        ratio = table.poisson
        unit = 1 / (2 + 2 * ratio), ratio / ((1 + ratio) * (1 - 2 * ratio)), STABILISER
        if ratio not in self._frequencies:
            self._frequencies[ratio] = self.top_frequency(*unit)
        mu, lam, stabiliser = (table.young * modulus for modulus in unit)
        speed, model = (table.young / table.density) ** 0.5, MODELS.index(table.model)
        return Moduli(model, mu, lam, stabiliser, self._frequencies[ratio] * speed, self._tremor * speed)

    @cached_property
    def _tremor(self) -> float:
        return self.top_frequency(0, 0, STABILISER)

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """Each node, in order, with each of its neighbours."""
        ends = self.net.elements[:, list(itertools.permutations(range(SOLID), 2))].reshape(-1, 2).T
        return csr_array((np.ones(ends.shape[1]), ends)).tocoo().coords

    @cached_property
    def _by_element(self) -> list[csr_array]:
        net, gradients = self.net, gradients_of(self.net)
        starts = np.arange(0, net.elements.size + 1, SOLID)
        return [csr_array((gradients[..., axis].ravel(), net.elements.ravel(), starts)) for axis in range(3)]

    @cached_property
    def by_node(self) -> list[csr_array]:
        """For each axis, [n, n]: times the places it gives that column of each node's gradient."""
        net, owners = self.net, np.arange(len(self.net.elements)).repeat(SOLID)
        weights = net.sizes[owners] / SOLID / net.shares[net.elements.ravel()]
        mean = csr_array((weights, (net.elements.ravel(), owners)))
        return [mean @ matrix for matrix in self._by_element]

    @cached_property
    def laplacian(self) -> csr_array:
        """Its quadratic form is the integral of the elements' squared gradients."""
        return sum(matrix.T @ (matrix * self.net.sizes[:, None]) for matrix in self._by_element)

    def spread(self, shifts: Floats) -> Floats:
        """The same, less that of the nodes' own."""
        volumes = self.net.shares[:, None]
        return self.laplacian @ shifts - sum(matrix.T @ (volumes * (matrix @ shifts)) for matrix in self.by_node)

    def resistance(self, shifts: Floats, mu: float, lam: float, stabiliser: float) -> Floats:
        """The stiffness matrix at rest, times `shifts` [n, 3]."""
        gradients = np.stack([matrix @ shifts for matrix in self.by_node], axis=-1)
        stresses = mu * (gradients + gradients.mT) + lam * np.linalg.trace(gradients)[:, None, None] * np.eye(3)
        stresses *= self.net.shares[:, None, None]
        return stabiliser * self.spread(shifts) + sum(m.T @ stresses[..., k] for k, m in enumerate(self.by_node))

    def top_frequency(self, mu: float, lam: float, stabiliser: float) -> float:
        """In radians a second, at a density of 1. Power iteration, which comes to it from below."""
        shifts, volumes = np.random.default_rng(0).normal(size=self.net.points.shape), self.net.shares[:, None]
        for _ in range(30):
            shifts /= np.sqrt((volumes * shifts**2).sum())
            shifts = self.resistance(shifts, mu, lam, stabiliser) / volumes
        return float((volumes * shifts**2).sum() ** 0.25)
