"""All that follows from a soft object's shape and cell."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tarnlight.compute.machine import Machine
from tarnlight.formats.meshes import Floats, Mesh, Triangles, face_areas, unit
from tarnlight.geometry.models.pliant import Pliant
from tarnlight.geometry.placement import Placed, Placer
from tarnlight.physics.soft.making import sheets, skins
from tarnlight.physics.soft.making.net import Net, trimmed
from tarnlight.physics.soft.making.ropes import lay
from tarnlight.physics.soft.making.strains import Strains
from tarnlight.physics.soft.making.surfaces import surface_of
from tarnlight.physics.soft.making.tetrahedra import fill
from tarnlight.physics.soft.nodes import CLOTH, ROPE
from tarnlight.scene import types


def form_key(item: types.Object) -> str:
    """Equal for objects that can share a net."""
    if isinstance(rope := item.shape, types.Rope):
        return repr((rope.points, rope.radius, rope.length, rope.cell))
    table = item.cloth or item.elastic
    return repr((item.shape, item.scale, type(table), table and table.cell))


@dataclass(frozen=True, eq=False)
class Form:
    """Objects may share one. `surface` is what a cloth or a soft body looks like."""

    key: str
    net: Net
    surface: Mesh | None
    placed: Placed | None
    radius: float = 0.0  # of a rope

    @cached_property
    def strains(self) -> Strains:
        return Strains(self.net)

    @cached_property
    def skin(self) -> Mesh:
        if self.surface is None:
            return skins.rope_skin(self.net, self.radius)
        return (skins.cloth_skin if self.net.kind == CLOTH else skins.embedded_skin)(self.surface, self.net)

    @cached_property
    def joints(self) -> Floats:
        """The nodes, where the skin has them."""
        return skins.straightened(self.net) if self.net.kind == ROPE else self.net.points

    @cached_property
    def overhang(self) -> float:
        """Bounds how far the skin may reach beyond the nodes."""
        flesh = self.skin.flesh
        assert flesh
        off = np.linalg.norm(np.vecmat(flesh.weights, self.joints[flesh.joints]) - self.skin.points, axis=1).max()
        return float(2 * off + 0.5 * self.net.spacing)

    def model(self, machine: Machine) -> Pliant:
        """A new one: each object needs its own."""
        hull = Triangles(self.joints.astype(np.float32), self.skin.normals[:0], self.net.faces)
        source = self.placed.model if self.placed else None
        model = Pliant(machine, self.skin, source.finishes if source else (), hull, self.net.kind == CLOTH)
        model.name = source.name if source else ""
        return model


def form_of(machine: Machine, placer: Placer, item: types.Object, net: Net | None) -> Form:
    """On a `net` that has been saved, if there is one."""
    if isinstance(item.shape, types.Rope):
        return Form(form_key(item), net or lay(item.shape), None, None, item.shape.radius)
    placed = placer.place(item)
    if item.cloth and isinstance(item.shape, types.Rectangle):
        surface = sheets.weave(2 * placed.stretch[0], 2 * placed.stretch[2], item.cloth.cell)
        return Form(form_key(item), net or trimmed(surface.points.astype(float), surface.faces), surface, placed)
    surface = surface_of(placed)
    if not placed.model:  # a shape's faces share no vertex, and should bend smoothly
        normals = surface.normals.copy()
        normals[surface.faces] += (
            ~normals[surface.faces].any() * unit(face_areas(surface.points, surface.faces))[:, None]
        )
        surface = replace(surface, normals=normals)
    if item.cloth:
        surface, cell = sheets.cut(surface, item.cloth.cell)
        return Form(form_key(item), net or sheets.sew(surface, cell), surface, placed)
    assert item.elastic
    return Form(form_key(item), net or fill(machine, surface, item.elastic.cell), surface, placed)
