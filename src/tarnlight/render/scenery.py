"""A scene as the renderer's kernels read it."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables
from tarnlight.geometry import placement, shapes
from tarnlight.geometry.bricks import BrickField
from tarnlight.geometry.instances import Member
from tarnlight.geometry.liquid_frame import LiquidFrame
from tarnlight.geometry.meshes import MeshStore
from tarnlight.geometry.placement import Placed
from tarnlight.optics import microfacet
from tarnlight.optics.light_table import Glow, make_lights
from tarnlight.optics.lights import Lights
from tarnlight.optics.materials import AIR, Fit, Materials, make_materials, specular_shares
from tarnlight.optics.sky import make_sky, picture_of
from tarnlight.optics.spectrum import Spectra, make_spectra
from tarnlight.scene import types
from tarnlight.trace import tracer


@wp.struct
class Optics:
    materials: Materials
    spectra: Spectra
    lights: Lights


class Scenery:
    """Edits refill its arrays in place where they can; `layout` changes where they cannot."""

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], seed: int) -> None:
        self.machine, self.seed = machine, seed
        self.tables = Tables(machine)
        self.optics = Optics()
        self.optics.spectra = make_spectra(machine)
        self.revision = 0  # counts the edits
        self._meshes = MeshStore(self.tables)
        self._albedo = machine.zeros(microfacet.STEPS * (microfacet.STEPS + 1), wp.vec2)
        self.set_up = Program(machine)
        """To run once before any picture."""
        self.set_up.launch(microfacet.tabulate_albedo, len(self._albedo), self._albedo)
        self._shown = self._before = placed
        self._liquid: LiquidFrame | None = None
        self._described = -1
        self._sky_source: types.Sky | None = None
        self.sky_picture = picture_of(None)
        self._sky = make_sky(self.tables, self.sky_picture)
        self.update(scene, placed)

    def update(self, scene: types.Scene, placed: Sequence[Placed]) -> None:
        """Whatever can refuse the scene comes first, so that a refusal changes nothing."""
        picture = self.sky_picture if scene.sky == self._sky_source else picture_of(scene.sky)
        objects = list(zip(scene.objects, placed, strict=True))
        fits = [Fit(at.rotation, at.offset, item.material.transmission > 0 and at.is_sheet) for item, at in objects]
        materials, self._insides = make_materials(self.tables, scene, fits)
        materials.albedo = self._albedo
        if picture is not self.sky_picture:
            self._sky_source, self.sky_picture, self._sky = scene.sky, picture, make_sky(self.tables, picture)
        self.scene, self.placed = scene, placed
        self.revision += 1
        glows = [
            _glow(n, item.material.emission, place)
            for n, (item, place) in enumerate(objects)
            if any(item.material.emission)
        ]
        self.optics.lights, self.sources = make_lights(self.tables, scene, self.sky_picture, self._sky, glows)
        self.optics.materials = materials
        boxes = [place.bounds for place in placed] + ([np.array(scene.liquid.bounds, float)] if scene.liquid else [])
        self.boxes = np.array(boxes).reshape(-1, 2, 3)
        """The bounds of each object, then of the liquid."""
        self.bounds = np.array(
            [self.boxes[:, 0].min(axis=0), self.boxes[:, 1].max(axis=0)] if boxes else [[-1.0] * 3, [1.0] * 3]
        )
        self.specular = np.flatnonzero([any(specular_shares(item.material)) for item in scene.objects])
        """The numbers of the objects that are glass or mirrors."""
        self._place(self._shown if len(self._shown) == len(placed) else placed)

    def begin_frame(self, field: "BrickField | None", time: float, elapsed: float) -> None:
        """Brings what moves up to `time`; `elapsed` has passed since the previous frame."""
        if self._shown is self.placed and self._before is not self.placed:
            self._place(self.placed)
        self._shown = self.placed
        if field is None or self.scene.liquid is None:
            self._liquid = None
            return
        if self._liquid is None or self._liquid.surface.field.values.ptr != field.values.ptr:
            self._liquid, self._described = LiquidFrame(self.tables, field), -1
        if self._described != self.revision:
            self._liquid.describe(len(self.placed), self.scene.liquid.ripples, self.seed)
            self._described = self.revision
        self._liquid.clock["time"], self._liquid.clock["elapsed"] = time, elapsed

    def add_updates(self, program: Program) -> None:
        """What must run before the first ray of a pass."""
        if self._liquid:
            self._liquid.add_to(program)

    @property
    def geometry(self) -> tracer.Geometry:
        water = self._liquid.surface if self._liquid else None
        kinds = (tracer.trace_shapes, self._shapes), (tracer.trace_meshes, self._models), (tracer.trace_liquid, water)
        return [(kernel, data) for kernel, data in kinds if data is not None]

    @property
    def layout(self) -> tuple[object, ...]:
        """Programs that were built for another layout hold stale arrays."""
        return (
            self.tables.version,
            self._sky.rows,
            self._liquid,
            len(self.placed),
            self._shapes is None,
            self._models is None,
        )

    @property
    def branching(self) -> bool:
        return bool(len(self.specular) or self.scene.liquid)

    def media_at(self, point: types.Vector) -> int:
        """The glass around a point, as a path holds it: a byte each, with the smallest object lowest."""
        boxes = self.boxes[self.specular]
        around = self.specular[((boxes[:, 0] < point) & (point < boxes[:, 1])).all(axis=1)]
        inside = [n for n in around if self._insides[n] != AIR and self.placed[n].contains(point)]
        inside.sort(key=lambda n: self.placed[n].stretch.prod())
        return int.from_bytes(bytes(self._insides[n] for n in inside[:4]).ljust(4, b"\0"), "little", signed=True)

    def _place(self, before: Sequence[Placed]) -> None:
        self._before = before
        members = [
            Member(n, now, then, specular_shares(item.material)[0] > 0)
            for n, (item, now, then) in enumerate(zip(self.scene.objects, self.placed, before, strict=True))
        ]
        analytic = [member for member in members if member.placed.kind != placement.MESH]
        models = [member for member in members if member.placed.kind == placement.MESH]
        self._shapes = shapes.make_shapes(self.tables, analytic) if analytic else None
        self._models = self._meshes.make_meshes(models) if models else None


def _glow(number: int, radiance: types.Spectrum, placed: Placed) -> Glow:
    corners = None
    if placed.triangles:
        corners = placed.triangles.points[placed.triangles.faces] @ placed.to_world.T + placed.offset
    elif placed.kind != placement.SPHERE:
        corners = shapes.unit_triangles(placed.kind) @ placed.to_world.T + placed.offset
    symmetric = placed.kind in (placement.BOX, placement.SPHERE)
    return Glow(number, radiance, placed.bounds.mean(axis=0), placed.to_world, corners, symmetric)
