"""How stiff each element and each hinge of a cloth or a rope is."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tarnlight.formats.meshes import Floats, unit
from tarnlight.physics.soft.making.net import Indices, Net
from tarnlight.physics.soft.making.strains import gradients_of, grains_of
from tarnlight.physics.soft.nodes import ROPE

# Over an element's time. Beside a pin or a contact it rings at a step of 1.32 with one sweep, or of 1.55 with more.
RINGING, RINGING_AGAIN = 1.28, 1.5  # one that is quicker is softened to this
STRETCH_STEP, BEND_STEP = 1.2, 1.2
SOFTENED = 0.008  # the share of its stiffness that the whole may lose so, or a few slivers would set the step
STIFFEST = 10  # the same of the hinges: percent of them
FLAT = 1e-4  # radians


class Hinges(NamedTuple):
    """The sum of a hinge's nodes times its `weights` is its angle times its normal (Bergou et al. 2006)."""

    nodes: Indices  # [n, 4]: the edge's, and then the two beside it
    weights: Floats
    stiffnesses: Floats
    angles: Floats  # at rest


@dataclass(frozen=True, eq=False)
class Weave:
    net: Net
    masses: Floats
    compliance: float
    shear: float
    bending: float
    taut: float = 1e9

    @cached_property
    def threads(self) -> Floats:
        """[elements, 2, 2]: see `Patch`."""
        slopes = grains_of(self.net) @ gradients_of(self.net)[:, 1:].mT
        return np.pad(slopes, ((0, 0), (0, 0), (0, 2 - slopes.shape[2])))

    @cached_property
    def compliances(self) -> Floats:
        return np.outer(self.compliance / self.net.sizes, (1, 2 / self.shear))

    @cached_property
    def stretch_times(self) -> Floats:
        """In which each element would swing through a radian by itself."""
        slopes = np.concatenate([self.threads.sum(axis=2, keepdims=True), self.threads], axis=2)
        return np.sqrt(
            self.compliances[:, 0] / (slopes**2 / self.masses[self.net.faces][:, None]).sum(axis=2).max(axis=1)
        )

    @cached_property
    def hinges(self) -> Hinges:
        hinges = _joints(self.net) if self.net.kind == ROPE else _folds(self.net)
        hinges = hinges._replace(stiffnesses=self.bending * hinges.stiffnesses)
        return Hinges._make(array[hinges.stiffnesses > 0] for array in hinges)

    @cached_property
    def bend_times(self) -> Floats:
        """The same with its neighbours, at least (Gershgorin's bound)."""
        nodes, weights, stiffnesses, _ = self.hinges
        loads = np.bincount(nodes.ravel(), (np.abs(weights) * stiffnesses[:, None]).ravel(), len(self.masses))
        return (np.abs(weights) * (loads / self.masses)[nodes]).sum(axis=1) ** -0.5

    @cached_property
    def stretch_step(self) -> float:
        """The longest for its threads, while they are not taut."""
        times, step = self.stretch_times, STRETCH_STEP * float(np.median(self.stretch_times))
        while np.average(np.minimum(RINGING * times / step, 1) ** 2, weights=self.net.sizes) < 1 - SOFTENED:
            step *= 0.97
        return step

    @property
    def longest_step(self) -> float:
        bent = BEND_STEP * np.percentile(self.bend_times, STIFFEST) if len(self.bend_times) else math.inf
        return float(min(self.stretch_step, bent))


def _joints(net: Net) -> Hinges:
    """A rope is straight at rest."""
    before, after = net.sizes[:-1], net.sizes[1:]
    nodes = (np.arange(len(before))[:, None] + (1, 1, 0, 2)).astype(np.int32)
    weights = np.column_stack([-1 / before, -1 / after, 1 / before, 1 / after])
    return Hinges(nodes, weights, 2 / (before + after), 0 * before)


def _folds(net: Net) -> Hinges:
    """Where more than two faces meet, each is hinged to the next."""
    wings = net.elements[:, [(0, 1, 2), (1, 2, 0), (2, 0, 1)]].reshape(-1, 3)
    wings[:, :2].sort(axis=1)
    wings = wings[np.lexsort(wings.T[::-1])]
    pairs = np.flatnonzero((wings[1:, :2] == wings[:-1, :2]).all(axis=1))
    nodes = np.column_stack([wings[pairs], wings[pairs + 1, 2]])
    arms = net.points[nodes] - net.points[nodes[:, :1]]
    edges, lengths = arms[:, 1:2], np.linalg.norm(arms[:, 1], axis=1, keepdims=True)
    normals = np.cross(edges, arms[:, 2:]) * ((1,), (-1,))
    heights, feet = np.linalg.norm(normals, axis=2) / lengths, np.vecdot(arms[:, 2:], edges) / lengths**2
    weights = np.column_stack([((feet - 1) / heights).sum(axis=1), -(feet / heights).sum(axis=1), 1 / heights])
    angles = np.vecdot(np.vecmat(weights, arms), unit(unit(normals).sum(axis=1)))
    return Hinges(nodes, weights, 2 * lengths[:, 0] / heights.sum(axis=1), angles * (np.abs(angles) > FLAT))
