"""The models of a scene: what each wears, what of it glows, and its place on the device."""

import dataclasses
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import numpy as np
import warp as wp
from msgspec.structs import replace
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.tables import Tables, records
from tarnlight.formats.assets import Asset, baked, gathered, span
from tarnlight.formats.finishes import SOLID, Finish
from tarnlight.geometry.meshes import Use
from tarnlight.geometry.models.built import Built
from tarnlight.geometry.models.rows import Model
from tarnlight.geometry.placement import Placed
from tarnlight.optics.glows import Facets, model_facets
from tarnlight.optics.light_table import Glow
from tarnlight.optics.material_table import WHITE, Wardrobe, images_of
from tarnlight.optics.textures import Atlas
from tarnlight.render.fabrics import fabric_of, is_fabric
from tarnlight.scene import types
from tarnlight.scene.errors import label, naming

MESH_ERROR = 0.5  # pixels, by default; then a mesh has levels of detail if it has
MANY_COPIES, MOST_SIMPLIFIED = 64, 1 << 18  # at least so many copies, and at most so many triangles
MOST_BAKED = 1 << 18  # triangles
UNSET, GLOWING = types.Material(), (Finish(types.Material(emission=WHITE)),)


class Cast:
    """It takes what it can from the cast `before`, and changes nothing of that, so a scene can still be refused."""

    def __init__(self, machine: Machine, scene: types.Scene, placed: Sequence[Placed], before: "Cast | None") -> None:
        self._scene, self._models = scene, {n: place.model for n, place in enumerate(placed) if place.model}
        self._fabrics: dict[str, tuple[Finish]] = {}
        self._facets: dict[tuple[object, ...], tuple[Facets | None, frozenset[int]]] = {}
        self.wardrobes = {n: self._dress(machine, n, placed[n], before) for n in self._models}
        self._builts: dict[object, Built] = {}
        # Rays would have to walk the tree of each scattered object in turn, so those share one where they can.
        grove = [n for n in self._models if placed[n].is_scattered and self._may_share_tree(n)]
        self._is_baked = self._can_bake(grove)
        grove = grove if self._is_baked else [n for n in grove if not self._lit_facets(n)]
        self._grove = grove if len(grove) > 1 else []
        self.led = self._grove[1:]
        """The objects whose copies rays find among those of another."""
        self.builts = {n: self._build(machine, n, before) for n in self._models}
        """This and `wardrobes` go by object."""
        self._widened = {n: _around(placed[n], [placed[m] for m in grove]) for n in self._grove[:1]}
        error = scene.quality.mesh_error
        self._images = images_of(self.wardrobes)
        self.atlas: Atlas = before.atlas if before and before._images == self._images else Atlas(machine, self._images)
        self.lit = [n for n, asset in self._models.items() if asset.lamps]
        """The objects that have lamps."""
        worn = (finish for wardrobe in self.wardrobes.values() for finish in wardrobe.finishes)
        self.is_plain = all(built.model.root == 0 for built in self._builts.values()) and all(map(_is_plain, worn))
        """Whether each model is one mesh in its own frame, with no triangle that a ray might pass through."""
        self.error = MESH_ERROR if error is None else error

    def _naming(self, number: int) -> AbstractContextManager[None]:
        file = self._models[number].name
        return naming(f"objects.{label(self._scene.objects[number].name, number)}" + (f": {file}" if file else ""))

    def _dress(self, machine: Machine, number: int, place: Placed, before: "Cast | None") -> Wardrobe:
        item, asset = self._scene.objects[number], self._models[number]
        own = asset.finishes if item.material == UNSET else ()
        if is_fabric(item):
            assert item.cloth
            look = repr((item.material, item.cloth.picture))
            with self._naming(number):
                own = self._fabrics.get(look) or (before and before._fabrics.get(look)) or (fabric_of(item),)
            self._fabrics[look] = own
        key = asset, *own[:1]
        if key not in self._facets and (own or any(item.material.emission)):
            with self._naming(number):
                list(machine.pool.map(lambda it: it.picture.pixels, (it for each in own for it in each.maps.values())))
            known = before._facets.get(key) if before else None
            self._facets[key] = known or model_facets(asset, own or GLOWING, bool(own))
        is_varied = bool(item.scatter and item.scatter.variation)
        is_varied |= bool(own) and any(mesh.colors is not None for mesh in asset.meshes)
        return Wardrobe(own, self._facets.get(key, (None, frozenset()))[1], is_varied, _scale(place))

    def _lit_facets(self, number: int) -> Facets | None:
        own = self.wardrobes[number].finishes
        glows = own or any(self._scene.objects[number].material.emission)
        return self._facets[self._models[number], *own[:1]][0] if glows else None

    def _may_share_tree(self, number: int) -> bool:
        is_glass = self._scene.objects[number].material.transmission
        return not (self._models[number].is_animated or is_glass)

    def _can_bake(self, grove: Sequence[int]) -> bool:
        """Few triangles are quickest as one mesh, in which a ray never changes its frame."""
        is_few = sum(self._models[n].triangle_count for n in grove) <= MOST_BAKED
        is_plain = all(_is_plain(finish) for n in grove for finish in self.wardrobes[n].finishes)
        return is_few and is_plain and not self._scene.quality.mesh_error

    def _build(self, machine: Machine, number: int, before: "Cast | None") -> Built:
        error, members = self._scene.quality.mesh_error, self._grove if number in self._grove else []
        # A shadow ray aims at the glowing triangles themselves, so those keep their detail.
        choice = False if self._lit_facets(number) else None if error is None else error > 0
        assets = [self._models[n] for n in members or [number]]
        is_baked = bool(members) and self._is_baked
        if (key := (*assets, *members, "baked" if is_baked else choice)) not in self._builts:
            if before and key in before._builts:
                self._builts[key] = before._builts[key]
            elif is_baked:
                self._builts[key] = _bake(machine, assets, members)
            else:
                owners = [n for n in members for _ in self._models[n].meshes]
                with self._naming(number):
                    whole = gathered(assets) if members else assets[0]
                    self._builts[key] = Built(machine, whole, partial(_simplifies, choice), owners)
        return self._builts[key]

    @property
    def walked(self) -> dict[int, Built]:
        """By the objects through which rays come to them."""
        return {n: built for n, built in self.builts.items() if n not in self.led}

    def widened(self, placed: Sequence[Placed]) -> Sequence[Placed]:
        """With bounds that hold all that rays find by way of each."""
        return [self._widened.get(n, place) for n, place in enumerate(placed)] if self._widened else placed

    def materials(self, number: int) -> list[tuple[types.Material, bool]]:
        """With whether textures vary each."""
        own = self.wardrobes[number].finishes if number in self.wardrobes else ()
        return [(it.material, it.varies) for it in own] or [(self._scene.objects[number].material, False)]

    def needs_inside(self, number: int) -> bool:
        """Whether it matters if the object has one."""
        own = self.wardrobes[number].finishes if number in self.wardrobes else ()
        material = self._scene.objects[number].material
        return bool(
            material.transmission
            or material.subsurface
            or any(it.material.transmission for it in own if it.is_thin is None)
        )

    def glows(self, placed: Sequence[Placed], rows: NDArray[Any]) -> list[Glow]:
        glows = []
        for n in self._models:
            own, emission = self.wardrobes[n].finishes, self._scene.objects[n].material.emission
            if facets := self._lit_facets(n):
                axes, centre, first = placed[n].to_world, placed[n].sweep.mean(axis=0), int(rows["parts"][n]) + 1
                glows.append(Glow(n, WHITE if own else emission, centre, axes, facets, False, own or GLOWING, first))
        return glows

    def lamps(self, placed: Sequence[Placed], time: float) -> list[types.Light]:
        """A model that is scaled looks as brightly lit as it did."""
        lamps = []
        for n in self.lit:
            asset, place, shape = self._models[n], placed[n], self._scene.objects[n].shape
            assert isinstance(shape, types.Model)
            nodes = asset.stance(time).nodes
            for lamp in asset.lamps:
                light, node = lamp.light, nodes[lamp.node]
                values = {}
                if not isinstance(light, types.Point):
                    values["direction"] = place.to_world @ -node[:3, 2] + (0, -1e-30, 0)
                if isinstance(light, types.Point | types.Spot):
                    values["position"] = place.to_world @ (node[:3, 3] - asset.origin) + place.offset
                    values["intensity"] = np.multiply(light.intensity, shape.lights * _scale(place) ** 2)
                else:
                    values["irradiance"] = np.multiply(light.irradiance, shape.lights)
                lamps.append(replace(light, **{key: tuple(value.tolist()) for key, value in values.items()}))
        return lamps

    def show(self, time: float) -> bool:
        """Plays the animations. Gives whether any has moved."""
        return sum(built.show(time) for built in self._builts.values()) > 0

    def send(
        self, tables: Tables, order: Sequence[int], placed: Sequence[Placed], rows: NDArray[Any]
    ) -> tuple[wp.array, wp.array]:
        """`Meshes.uses` for the objects in that order, and `Meshes.models`."""
        numbers, uses = {built: number for number, built in enumerate(self._builts.values())}, []

        def own_rows(n: int) -> range:
            count = len(self.wardrobes[n].finishes)
            return range(rows["parts"][n] + 1, rows["parts"][n] + 1 + count) if count else range(n, n + 1)

        for n in order:
            scatter, stretch = self._scene.objects[n].scatter, placed[n].stretch
            found = [row for member in (self._grove if n in self._widened else [n]) for row in own_rows(member)]
            worn = own_rows(n).start, bool(self.wardrobes[n].finishes), np.bitwise_or.reduce(rows["traits"][found])
            variation, is_led = scatter.variation if scatter else 0, n in self.led
            uses.append((numbers[self.builts[n]], *worn, variation, stretch.max() / stretch.min(), is_led))
        models = tables.room("models", len(numbers), Model)
        if numbers:
            wp.copy(models, tables.machine.array([built.model for built in numbers], Model))
        return tables.put("model uses", records(Use, uses), Use), models


def _bake(machine: Machine, assets: Sequence[Asset], members: Sequence[int]) -> Built:
    whole, holders = baked(assets)
    holders[:, 0] = np.take(members, holders[:, 0])
    built = Built(machine, whole, partial(_simplifies, False))
    built.model.holders = machine.array(holders, wp.vec2i)
    return built


def _is_plain(finish: Finish) -> bool:
    return finish.has_back and finish.cutoff == SOLID and not finish.material.transmission


def _around(place: Placed, others: Sequence[Placed]) -> Placed:
    """About its own centre, where its light stands if it glows."""
    reach = np.abs(span(np.array([other.bounds for other in others])) - place.centre).max(axis=0)
    return dataclasses.replace(place, extent=reach)


def _scale(place: Placed) -> float:
    return float(np.cbrt(place.stretch.prod()))


def _simplifies(choice: bool | None, triangles: int, copies: int) -> bool:
    return copies >= MANY_COPIES and triangles <= MOST_SIMPLIFIED if choice is None else choice
