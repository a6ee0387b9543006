"""One soft object of a scene: its masses, its material and its pins."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tarnlight.formats.meshes import Floats
from tarnlight.physics.soft.elasticity import STEP
from tarnlight.physics.soft.making.forms import Form
from tarnlight.physics.soft.making.net import Indices, Net, sizes_of
from tarnlight.physics.soft.making.strains import Moduli
from tarnlight.physics.soft.making.weaves import Weave
from tarnlight.physics.soft.nodes import CLOTH, ROPE, SOLID
from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.soft_checks import supple_of

MOST_STEPS = 8192  # in 1/60 s
COMPLIANCE, TAUT, STRETCHY = 0.002, 0.08, 1.0  # of cloth; the last is `taut` for one that has its own compliance
CORD, LIMP = 2e7, 0.005  # a rope's Young's modulus; and its stiffness in bending, over that of a solid rod
FREE, IN_PLACE = -2, -1  # in place of a pin's holder
ASTRAY = 0.25  # of its size: a pin that is farther from every node was measured in some other frame
BULKY = 0.3  # cells of the liquid, of volume over area; a body that is thinner only feels the water
# In spacings, by kind: the least that solids, and that other soft things, keep from a node.
RADII, PADDINGS = {ROPE: 0.1, CLOTH: 0.12, SOLID: 0.02}, {ROPE: 0.3, CLOTH: 0.18, SOLID: 0.06}


@dataclass(frozen=True, eq=False)
class Piece:
    number: int
    item: types.Object
    form: Form

    @property
    def net(self) -> Net:
        return self.form.net

    @cached_property
    def table(self) -> types.Supple:
        table = supple_of(self.item)
        assert table
        return table

    @property
    def thickness(self) -> float:
        return self.item.cloth.thickness if self.item.cloth else 2 * self.form.radius

    @property
    def radius(self) -> float:
        return max(self.thickness / 2, RADII[self.net.kind] * self.net.spacing)

    @property
    def padding(self) -> float:
        return max(self.thickness / 2, PADDINGS[self.net.kind] * self.net.spacing)

    @cached_property
    def masses(self) -> Floats:
        section = {ROPE: math.pi * self.form.radius**2, CLOTH: self.thickness, SOLID: 1}[self.net.kind]
        return self.table.density * section * self.net.shares

    @cached_property
    def areas(self) -> Floats:
        """That each node shows to a flow."""
        return self.thickness * self.net.shares if self.net.kind == ROPE else self.net.areas

    @cached_property
    def weave(self) -> Weave | None:
        if cloth := self.item.cloth:
            taut = cloth.taut or (STRETCHY if cloth.compliance else TAUT)
            return Weave(self.net, self.masses, cloth.compliance or COMPLIANCE, cloth.shear, cloth.bending, taut)
        if not isinstance(rope := self.item.shape, types.Rope):
            return None
        section = math.pi * rope.radius**2
        bending = LIMP * CORD * section * rope.radius**2 / 4 if rope.bending is None else rope.bending
        return Weave(self.net, self.masses, rope.compliance or 1 / (CORD * section), 1, bending)

    @cached_property
    def moduli(self) -> Moduli | None:
        if not (table := self.item.elastic):
            return None
        moduli = self.form.strains.moduli(table)
        if (steps := moduli.frequency / STEP / 60) > MOST_STEPS:
            raise InputError(
                f"young: would take {steps:,.0f} steps in 1/60 s, and {MOST_STEPS:,} is the most; use "
                f"{0.9 * table.young * (MOST_STEPS / steps) ** 2:.2g} or less, a lower poisson, a larger cell or a body"
            )
        return moduli

    def displaces(self, cell: float | None) -> bool:
        """A liquid with cells of that size."""
        return bool(cell and self.item.elastic and self.net.sizes.sum() > BULKY * cell * self.areas.sum())

    def holders(self, numbers: dict[str | None, int]) -> Indices:
        """By node, from objects' `numbers` by name. Of two pins on a node, the later holds it."""
        points, holders = self.net.points, np.full(len(self.net.points), FREE, np.int32)
        for index, pin in enumerate(self.table.pins):
            if pin.bounds:
                slack = 1e-3 * self.net.spacing
                held = np.flatnonzero(
                    ((points + slack >= pin.bounds[0]) & (points - slack <= pin.bounds[1])).all(axis=1)
                )
            else:
                distances = np.linalg.norm(points - np.array(pin.at), axis=1)
                held = distances.argmin(keepdims=True)[
                    distances.min(keepdims=True) < max(ASTRAY * self.size, self.net.spacing)
                ]
            if not len(held):
                corners = " to ".join(
                    "[{:.4g}, {:.4g}, {:.4g}]".format(*end + 0) for end in (points.min(0), points.max(0))
                )
                raise InputError(
                    f"pins.{index}: holds no node; measure it in the object's own frame, which spans {corners}"
                )
            holders[held] = IN_PLACE if pin.to is None else numbers[pin.to]
        return holders

    @cached_property
    def size(self) -> float:
        """Its longest side."""
        return float(np.ptp(self.net.points, axis=0).max())

    def volume(self, points: Floats) -> float:
        """With its nodes there."""
        return float(
            sizes_of(points, self.net.elements).sum() * self.masses.sum() / self.table.density / self.net.sizes.sum()
        )
