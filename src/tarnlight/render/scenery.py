"""A scene as the renderer's kernels read it."""

import math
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
from tarnlight.optics.lights import PEAKS, Lights
from tarnlight.optics.materials import Materials, make_materials, specular_shares
from tarnlight.optics.sky import make_sky, picture_of
from tarnlight.optics.spectrum import LUMINANCE, Spectra, make_spectra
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
        self._load_sky(scene.sky)
        self.update(scene, placed)

    def update(self, scene: types.Scene, placed: Sequence[Placed]) -> None:
        if scene.sky != self._sky_source:
            self._load_sky(scene.sky)
        self.scene, self.placed = scene, placed
        self.revision += 1
        objects = list(zip(scene.objects, placed, strict=True))
        materials = make_materials(self.tables, scene, [(place.rotation, place.offset) for place in placed])
        materials.albedo = self._albedo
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
        self.level = self._typical_radiance()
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
        return [*self._solids, *([(tracer.trace_liquid, self._liquid.surface)] if self._liquid else [])]

    @property
    def layout(self) -> tuple[object, ...]:
        """Programs that were built for another layout hold stale arrays."""
        return (
            self.tables.version,
            self._sky.rows,
            self._liquid,
            len(self.placed),
            [kernel for kernel, _ in self.geometry],
        )

    @property
    def branching(self) -> bool:
        return bool(len(self.specular) or self.scene.liquid)

    def _load_sky(self, sky: types.Sky | None) -> None:
        self._sky_source = sky
        self.sky_picture = picture_of(sky)
        self._sky = make_sky(self.tables, self.sky_picture)
        self._glow_level = float(self.sky_picture.glow.mean(axis=(0, 1)) @ LUMINANCE)

    def _place(self, before: Sequence[Placed]) -> None:
        self._before = before
        members = [
            Member(n, now, then, specular_shares(item.material)[0] > 0)
            for n, (item, now, then) in enumerate(zip(self.scene.objects, self.placed, before, strict=True))
        ]
        self._solids: list[tuple[wp.Kernel, object]] = []
        if analytic := [member for member in members if member.placed.kind != placement.MESH]:
            self._solids.append((tracer.trace_shapes, shapes.make_shapes(self.tables, analytic)))
        if models := [member for member in members if member.placed.kind == placement.MESH]:
            self._solids.append((tracer.trace_meshes, self._meshes.make_meshes(models)))

    def _typical_radiance(self) -> float:
        """To within an order of magnitude or two: enough to centre half floats and to tell a firefly."""
        centre, radius = self.bounds.mean(axis=0), math.dist(*self.bounds) / 4
        lit = sum(
            source.strength / (1 if source.kind <= PEAKS else max(radius, math.dist(source.position, centre)) ** 2)
            for source in self.sources
        )
        return self._glow_level + lit / np.pi or 1.0


def _glow(number: int, radiance: types.Spectrum, placed: Placed) -> Glow:
    corners = None
    if placed.triangles:
        corners = placed.triangles.points[placed.triangles.faces] @ placed.to_world.T + placed.offset
    elif placed.kind != placement.SPHERE:
        corners = shapes.unit_triangles(placed.kind) @ placed.to_world.T + placed.offset
    symmetric = placed.kind in (placement.BOX, placement.SPHERE)
    return Glow(number, radiance, placed.bounds.mean(axis=0), placed.to_world, corners, symmetric)
