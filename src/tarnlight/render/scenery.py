"""A scene as the renderer's kernels read it."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import warp as wp

from tarnlight.compute.kernels import LEAN
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.tables import Tables
from tarnlight.formats.meshes import Triangles
from tarnlight.geometry import placement, shapes
from tarnlight.geometry.foam import Foam
from tarnlight.geometry.instances import CLEAR, LED, MISS, make_instances
from tarnlight.geometry.meshes import Meshes, Sight
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.relief import Relief
from tarnlight.geometry.terrains import make_terrains
from tarnlight.geometry.voxels.volumes import VolumeTable
from tarnlight.optics import albedos
from tarnlight.optics.glows import Facets, plain_facets
from tarnlight.optics.lens import Pose
from tarnlight.optics.light_table import Glow, LightTable
from tarnlight.optics.lights import BEAM, Lights
from tarnlight.optics.material_table import LAKE, MaterialTable, palette_of, specular_shares
from tarnlight.optics.materials import AIR, DRESSED, UNSAMPLED, Materials
from tarnlight.optics.prefiltered import make_prefiltered
from tarnlight.optics.sky import Sky, make_sky, picture_of
from tarnlight.optics.spectrum import Spectra, bands, least_red, make_spectra
from tarnlight.optics.waters import absorption_of, scattering_of
from tarnlight.render.cast import Cast
from tarnlight.render.poses import Posed, Poser
from tarnlight.render.reuse.stirs import Stirring, stirring_of
from tarnlight.render.view import HASTY, RELIT
from tarnlight.render.waterscape import Water, Waterscape
from tarnlight.scene import types
from tarnlight.scene.sea_state import is_open
from tarnlight.trace import tracer

if TYPE_CHECKING:
    from tarnlight.geometry.swarms import Sighting
    from tarnlight.optics.fogs.table import Described, FogTable

TREES = {
    "shapes": range(placement.MESH),
    "meshes": (placement.MESH,),
    "volumes": (placement.VOXELS,),
    "terrains": (placement.TERRAIN,),
}
MOST_BEAMS = 32  # that show from the side
REFITS = 120  # for each object; trees that have had more are sorted afresh
HASTE = 0.06  # of half an object's width, from one frame to the next
AT_REST = 1e-7  # metres, or radians, from one frame to the next


@wp.struct
class Optics:
    materials: Materials
    spectra: Spectra
    lights: Lights
    foam: Foam
    bed: float  # the y of the liquid's lower bound
    has_waves: bool


class Scenery:
    """Edits refill its arrays in place where they can; `layout` changes where they cannot."""

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], seed: int) -> None:
        self.machine, self.seed = machine, seed
        self.tables = Tables(machine)
        self.optics = Optics()
        self.fogs: FogTable | None = None
        self._water_type: object = ()
        self.revision = 0  # counts the edits
        self.moves = self.carvings = 0  # and the frames in which an object has moved, or voxels have changed
        self.sight, self._time = Mailbox(machine, Sight), 0.0
        self._albedo = machine.zeros(albedos.ENTRIES, wp.vec2)
        self.set_up = Program(machine)
        """To run once before any picture."""
        self.set_up.launch(albedos.tabulate_albedo, len(self._albedo), self._albedo)
        self._shown = list(placed)  # at the previous frame
        self._movers: list[int] = []  # the objects that had moved then
        self._stirred: list[tuple[Placed, Placed]] = []
        self.lamp_moves, self._has_played = 0, False
        self._filled, self._refits = False, 0
        self.voxels = VolumeTable(machine, 0)
        self.water, self._reliefs = Waterscape(self.tables), list[Relief]()
        self.particles: tuple[Sighting, ...] = ()
        self._sky_source: types.Sky | None = None
        self.sky_picture = picture_of(None)
        self._sky = make_sky(self.tables, self.sky_picture)
        self._prefiltered: tuple[object, Sky] | None = None
        self._is_rich = False  # once so, it stays so
        self.cast = Cast(machine, scene, placed, None)
        self.update(scene, placed)

    def update(self, scene: types.Scene, placed: Sequence[Placed]) -> None:
        """Whatever can refuse the scene comes first, so that a refusal changes nothing."""
        picture = self.sky_picture if scene.sky == self._sky_source else picture_of(scene.sky)
        objects, fogs = list(zip(scene.objects, placed, strict=True)), fogs_of(scene)
        cast = Cast(self.machine, scene, placed, self.cast)
        sheets = [cast.needs_inside(n) and place.is_sheet for n, place in enumerate(placed)]
        palettes = {
            n: palette_of(item, place.voxels.palette, len(place.voxels.solids))
            for n, (item, place) in enumerate(objects)
            if place.voxels
        }
        table = MaterialTable(scene, sheets, palettes, cast.wardrobes, cast.atlas)
        materials, self._rows, self.cast = table.send(self.tables), table.rows, cast
        materials.albedo = self._albedo
        self.is_dressed, self.has_subsurface = (
            bool((table.rows["traits"] & DRESSED).any()),
            bool(table.rows["subsurface"].any()),
        )
        if picture is not self.sky_picture:
            self._sky_source, self.sky_picture, self._sky = scene.sky, picture, make_sky(self.tables, picture)
        self.scene, self.placed = scene, placed
        self.revision += 1
        self.has_moved_lamps = False
        """Since the photons were shared out among them."""
        if scene.liquid:
            self.water.expect()
        glows = [
            _glow(n, item.material.emission, place)
            for n, (item, place) in enumerate(objects)
            if any(item.material.emission) and not (place.voxels or place.model)
        ] + cast.glows(placed, table.rows)
        lamps, self._glowing = [*scene.lights, *cast.lamps(placed, self._time)], {glow.number for glow in glows}
        self._lights = lights = LightTable(self.tables, lamps, scene.sky, self.sky_picture, glows, len(placed))
        rows = table.rows
        self._is_rich |= self.is_dressed or self.has_subsurface or lights.has_trees
        self._is_rich |= bool(rows["layers"].any() or (rows["alpha"] * rows["clear"]).any())
        lights.lights.sky, lights.lights.materials = self._sky, materials
        self.optics.lights, self.optics.materials, self.sources = lights.lights, materials, lights.sources
        boxes = [place.sweep for place in placed] + ([np.array(scene.liquid.bounds, float)] if scene.liquid else [])
        self.boxes = np.array(boxes).reshape(-1, 2, 3)
        """The bounds of each object, then of the liquid."""
        self.bounds = np.array(
            [self.boxes[:, 0].min(axis=0), self.boxes[:, 1].max(axis=0)] if boxes else [[-1.0] * 3, [1.0] * 3]
        )
        self.framed = self.bounds.copy()
        """What a camera takes in by default. Open water's bed has no end."""
        if scene.liquid and is_open(scene.liquid):
            self.framed[:, ::2] = self.boxes[-1, :, ::2]
        self._tint_water()
        self._show_fogs(fogs)
        looks = [[(m, False) for m in palettes[n]] if n in palettes else cast.materials(n) for n in range(len(placed))]
        shiny = [[m for m, varies in each if any(specular_shares(m, varies))] for each in looks]
        self.specular = np.flatnonzero(list(map(len, shiny)))
        """The numbers of the objects that are glass or mirrors."""
        self.focuses = bool(scene.liquid) or any(m is not LAKE for each in shiny for m in each)
        """Whether there is anything specular but voxel water."""
        by_chance = table.rows["emission"][table.rows["traits"] & UNSAMPLED != 0].max(initial=0)
        self.glow = max(
            [by_chance, lights.by_chance, *(max(m.emission) for palette in palettes.values() for m in palette)]
        )
        """The brightest radiance that chance finds, such as that of voxels."""
        if len(self._shown) != len(placed):
            self._shown, self._movers, self._stirred = list(placed), [], []
        self._plant()

    def _tint_water(self) -> None:
        liquid, length = self.scene.liquid, 0.0
        if liquid and liquid.absorption is None:
            length = math.inf if is_open(liquid) else math.dist(*liquid.bounds)
        if self._water_type != (water := liquid and (liquid.water, liquid.turbidity, length)):
            absorption, self._water_type = absorption_of(liquid, bands()[0]), water
            self.optics.spectra, self.least_red = make_spectra(self.tables, absorption), least_red(absorption, length)

    def _show_fogs(self, described: "Described") -> None:
        scene, liquid = self.scene, self.scene.liquid
        beams = [scene.lights[it.number] for it in self.sources if it.kind == BEAM][:MOST_BEAMS]
        dusts = [beam.dust for beam in beams if isinstance(beam, types.Beam)]
        self.beam_dusts = dusts if any(dusts) or described or scene.visibility or (liquid and liquid.visibility) else []
        """Of the beams that show from the side, in the order of the lights."""
        self.collisions = 0.0
        if self.fogs or described or self.beam_dusts:
            from tarnlight.optics.fogs.table import FogTable, collisions_in

            self.fogs, self.collisions = self.fogs or FogTable(self.tables), collisions_in(liquid)
            self.fogs.show(described, scene.clouds)
        corners = [corner for row, _ in described if row.grain < 0 for corner in (row.lower, row.upper)]
        if corners and not len(self.boxes):
            self.framed = np.array([np.min(corners, axis=0), np.max(corners, axis=0)])

    def move(self, placed: Sequence[Placed]) -> None:
        """For a change of poses and voxels alone. An object that has not moved keeps its very `Placed`."""
        self.placed = placed

    def move_lamps(self, scene: types.Scene) -> None:
        """For a scene whose lights differ in nothing but their places and directions."""
        self._lights.move_lamps([*scene.lights, *self.cast.lamps(self.placed, self._time)])
        self.moves, self.lamp_moves, self.has_moved_lamps = self.moves + 1, self.lamp_moves + 1, True

    def pose(self, time: float) -> None:
        """Tells the device what has moved since the previous frame, or has come to rest."""
        placed, shown = self.placed if isinstance(self.placed, list) else list(self.placed), self._shown
        before = {n: shown[n] for n in self._movers}
        for n in before:
            shown[n] = placed[n]
        if shown != placed:  # far quicker than the search, which only a new mover needs
            for n in itertools.compress(itertools.count(), list(map(operator.is_not, shown, placed))):
                before[n], shown[n] = shown[n], placed[n]
        self._movers = [n for n, then in before.items() if then is not placed[n]]
        for n in self._movers:
            self.boxes[n] = placed[n].sweep
        self._refits += len(self._movers)
        if self._refits > REFITS * len(placed) and any(getattr(self.posed, name).depth for name in TREES):
            self._plant()
        has_played, self._time = self.cast.show(time), time
        self._stirred = [(before[n], placed[n]) for n in self._movers]
        self._has_played = has_played
        has_drifted = self.fogs is not None and self.fogs.drift(time)
        self.moves += has_played or has_drifted or any(itertools.starmap(_has_stirred, self._stirred))
        if self.cast.lit and (has_played or self._movers):
            self.lamp_moves += self._lights.move_lamps([*self.scene.lights, *self.cast.lamps(placed, time)])
        self._lights.follow((n, self.boxes[n].mean(axis=0), placed[n].to_world) for n in self._movers)
        self.carvings += self.voxels.show(placed, time)
        if not self._filled:
            before, self._filled = dict(enumerate(placed)) | before, True
        if before:
            capacity = 1 << (len(before) - 1 | 7).bit_length()
            if capacity not in self._posers:
                self._posers[capacity] = Poser(self.machine, self.posed, capacity)
            self._posers[capacity].send(self.cast.widened(placed), before)

    def stirrings(self) -> list[Stirring]:
        """Of each object that the last `pose` moved."""
        moved = [stirring_of(then, now) for then, now in self._stirred if _has_stirred(then, now)]
        return moved + [(it.sweep, 0.0) for it in self.placed if self._has_played and it.model and it.model.is_animated]

    def upheaval(self) -> int:
        """See `Moment`; of the objects that the last `pose` moved."""
        moves = list(zip(self._movers, self._stirred, strict=True))
        if any(n in self._glowing and _is_hasty(*move) for n, move in moves):
            return RELIT
        return HASTY * any(_is_hasty(*move) for _, move in moves)

    def begin_frame(self, water: Water | None, time: float, elapsed: float, lens: Pose, exact: bool) -> None:
        """Brings the liquid up to `time`; `elapsed` has passed since the previous frame."""
        liquid, foam = self.water.liquid, self.water.foam
        self.water.show(water, self.scene, self.seed, self.revision)
        self.water.set_clock(time, elapsed, lens, self.scene.quality.surface_error, exact)
        if water and self.water.liquid is not liquid:
            self.optics.bed, self.optics.has_waves = water.field.lower[1], water.sea is not None
        if self.water.foam is not foam:
            self.optics.foam = self.water.foam

    @property
    def geometry(self) -> tracer.Geometry:
        kinds: list[tuple[wp.Kernel, object]] = (
            [(tracer.trace_shapes, self._shapes)] if len(self.posed.shapes.all) + len(self.meshes.uses) else []
        )
        kinds += [(tracer.trace_terrains, self._terrains)] if self._reliefs else []
        meshing = LEAN[tracer.trace_meshes] if self.cast.is_plain else tracer.trace_meshes
        kinds += [(meshing, self.meshes)] if len(self.meshes.uses) else []
        kinds += [(tracer.trace_voxels, self.voxels.volumes)] if len(self.posed.volumes.all) else []
        if self.water.liquid:
            kinds += [(tracer.trace_sea if self.water.liquid.sea else tracer.trace_liquid, self.water.liquid.surface)]
        return [(kernel, data, self.meshes) for kernel, data in kinds]

    @property
    def layout(self) -> tuple[object, ...]:
        """Programs that were built for another layout hold stale arrays."""
        return (
            self.tables.version,
            self._sky.rows,
            self.water.liquid,
            self.water.foam_frame,
            self.particles,
            self.voxels,
            self.fogs and self.fogs.box,
            len(self.placed),
            self.cast.atlas,
            self.has_subsurface,
            self._is_rich,
            self.cast.is_plain,
            self.scene.quality.culling and [self.cast.builts[n] for n in self.mesh_order],
            self.scene.quality.level == "preview" and self.prefiltered(),
        )

    def fitted(self, kernel: wp.Kernel) -> wp.Kernel:
        """A shading, or its lean twin if that will do."""
        return kernel if self._is_rich else LEAN[kernel]

    def prefiltered(self) -> Sky:
        if self._prefiltered is None or self._prefiltered[0] is not self.sky_picture:
            self._prefiltered = self.sky_picture, make_prefiltered(self.tables, self.sky_picture, self._sky)
        return self._prefiltered[1]

    @property
    def branching(self) -> bool:
        return bool(len(self.specular) or self.scene.liquid)

    def media_at(self, point: types.Vector) -> int:
        """The glass around a point, voxels aside, as a path holds it: a byte each, the smallest object lowest."""
        if not self.focuses:
            return 0
        boxes = self.boxes[self.specular]
        is_around = ((boxes[:, 0] < point) & (point < boxes[:, 1])).all(axis=1)
        around = sorted(
            self.specular[is_around].tolist(), key=lambda n: (self.placed[n].stretch * self.placed[n].extent).prod()
        )
        media = [
            medium for n in around if (medium := self._rows["medium"][n]) != AIR and self.placed[n].contains(point)
        ]
        return int.from_bytes(bytes(media[:4]).ljust(4, b"\0"), "little", signed=True)

    def _plant(self) -> None:
        """Sorts the objects into trees, which the next `pose` fills."""
        placed, tables, posed = self.placed, self.tables, Posed()
        links = np.full((len(placed), 3), -1)
        links[:, 0] = np.array([place.kind for place in placed]) + CLEAR * (self._rows["clear"][: len(placed)] > 0)
        links[self.cast.led, 0] += LED
        for number, source in enumerate(self.sources):
            if source.object >= 0:
                links[source.object, 2] = number
        orders = {}
        for name, kinds in TREES.items():
            members = np.flatnonzero([place.kind in kinds for place in placed])
            tree, order = make_instances(tables, name, [placed[int(n)] for n in members])
            links[members[order], 1], orders[name] = np.arange(len(members)), members[order].tolist()
            setattr(posed, name, tree)
        self._shapes = shapes.Shapes()
        self._shapes.instances = posed.shapes
        self.meshes, self.mesh_order = Meshes(), orders["meshes"]
        self.meshes.instances, self.meshes.materials, self.meshes.sight = (
            posed.meshes,
            self.optics.materials,
            self.sight.array,
        )
        self.meshes.uses, self.meshes.models = self.cast.send(tables, self.mesh_order, placed, self._rows)
        reliefs = [relief for n in orders["terrains"] if isinstance(relief := placed[n].triangles, Relief)]
        if reliefs and reliefs != self._reliefs:
            self._terrains = make_terrains(tables, posed.terrains, reliefs)
        self._reliefs = reliefs
        if len(self.voxels.box.rows) != len(orders["volumes"]):
            self.voxels = VolumeTable(self.machine, len(orders["volumes"]))
        self.voxels.describe(posed.volumes, orders["volumes"], self.optics.materials.by_object, self._rows)
        boxes = np.concatenate([self.boxes.reshape(-1, 3), [[MISS] * 3, [-MISS] * 3]])[: 2 * len(placed) + 2]
        posed.links, posed.boxes = tables.put("links", links, wp.vec3i), tables.put("boxes", boxes, wp.vec3)
        self.meshes.links, posed.bounds = posed.links, tables.put("scene bounds", self.bounds, wp.vec3)
        posed.materials, posed.lights = self.optics.materials, self.optics.lights
        self.posed, self._filled, self._refits = posed, False, 0
        self._posers: dict[int, Poser] = {}


def fogs_of(scene: types.Scene) -> "Described":
    """It refuses those that cannot be drawn."""
    if not (scene.media or scene.clouds or any(scattering_of(scene.liquid))):
        return []
    from tarnlight.optics.fogs.table import describe  # few scenes need its kernels read

    return describe(scene)


def _has_stirred(then: Placed, now: Placed) -> bool:
    """A body at rest still moves in its last digits."""
    return math.dist(then.offset, now.offset) > AT_REST or math.dist(then.rotation.flat, now.rotation.flat) > AT_REST


def _is_hasty(then: Placed, now: Placed) -> bool:
    return math.dist(then.offset, now.offset) > HASTE * sorted(np.abs(now.stretch * now.extent).tolist())[1]


def _glow(number: int, radiance: types.Spectrum, placed: Placed) -> Glow:
    facets = None if placed.kind == placement.SPHERE else _facets(placed.triangles or placed.kind)
    return Glow(
        number,
        radiance,
        placed.bounds.mean(axis=0),
        placed.to_world,
        facets,
        placed.kind in (placement.BOX, placement.SPHERE),
    )


@lru_cache(16)
def _facets(shape: Triangles | int) -> Facets:
    if isinstance(shape, int):
        return plain_facets(placement.unit_triangles(shape))
    return plain_facets(shape.points[shape.faces] - shape.bounds.mean(axis=0))
