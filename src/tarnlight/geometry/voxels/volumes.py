"""Volumes of voxels, as a kind of geometry. A surface's `part` is its voxel's material."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.geometry.instances import MISS, Instances, instance_surface, local_ray, nearest_instance
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.surface import BLURRED, Ray, Surface, no_surface
from tarnlight.geometry.voxels.foam import foam_normal, is_speck, running_share
from tarnlight.geometry.voxels.nodes import TICKS
from tarnlight.geometry.voxels.reading import Volume, fullness, read_voxel, volume_of
from tarnlight.geometry.voxels.swell import swell_normal
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.geometry.voxels.walk import Strike, first_strike
from tarnlight.optics.material_table import PARTS
from tarnlight.optics.materials import AIR, Material

MARGIN = 4  # voxels around an edit, whose light it changes most
NO_BOX = np.zeros((2, 3))


@wp.struct
class Volumes:
    instances: Instances
    all: wp.array[Volume]  # by instance
    materials: wp.array[Material]


class VolumeTable:
    """Keeps `volumes` pointing at the trees, which move as they grow and are replaced when they are edited."""

    def __init__(self, machine: Machine, count: int) -> None:
        self.box, self.volumes = Mailbox(machine, Volume, count), Volumes()
        self.volumes.all = self.box.array
        self._palettes: Mapping[int, tuple[int, int]] = {}
        self._shown: list[tuple[Tree, int, int]] = []

    def describe(self, instances: Instances, numbers: Sequence[int], materials: wp.array, rows: NDArray[Any]) -> None:
        """`numbers` are the objects in the order of the instances, and `rows` the `materials` on the host."""
        self.volumes.instances, self.volumes.materials, self._shown = instances, materials, []
        is_plain, starts = (rows["clear"] == 0) & ~rows["emission"].any(axis=1), rows["parts"][list(numbers)].tolist()
        plain = {start: np.cumprod(is_plain[start + 1 :][:PARTS]).sum() for start in set(starts)}
        self._palettes = {number: (start, plain[start]) for number, start in zip(numbers, starts, strict=True)}

    def show(self, placed: Sequence[Placed], time: float) -> bool:
        """Whether any voxel may have changed since the last call. A pass must send the `box`."""
        trees = [tree for number in self._palettes if (tree := placed[number].voxels)]
        before, self._shown = self._shown, [(tree, tree.strokes, tree.nodes.ptr) for tree in trees]
        if before != self._shown:
            self.box.rows[:] = [
                volume_of(tree, *it, round(TICKS * time))
                for tree, it in zip(trees, self._palettes.values(), strict=True)
            ]
        return before != self._shown

    def take_edited(self, placed: Sequence[Placed]) -> NDArray[np.float64]:
        """[2, 3]: the centre and half sides of a box in the world around the edits since the last call, or zeros."""
        ends = []
        for (tree, *_), item in zip(self._shown, map(placed.__getitem__, self._palettes), strict=True):
            if box := tree.journal.take_unseen():
                centre = item.offset + item.to_world @ np.add(box[0], box[1]) / 2
                reach = np.abs(item.to_world) @ (np.subtract(box[1], box[0]) / 2 + MARGIN)
                ends += [centre - reach, centre + reach]
        if not ends:
            return NO_BOX
        lower, upper = np.min(ends, axis=0), np.max(ends, axis=0)
        return np.array([upper + lower, upper - lower]) / 2


@wp.func
def strike_volume(volumes: Volumes, i: int, ray: Ray) -> Strike:
    o, d = local_ray(volumes.instances, i, ray)
    return first_strike(volumes.all[i], volumes.materials, Ray(o, d, ray.reach, ray.flags))


@wp.func
def medium_at(volumes: Volumes, i: int, point: wp.vec3) -> int:
    volume, instance = volumes.all[i], volumes.instances.all[i]
    p = instance.to_local * (point - instance.offset)
    material = read_voxel(volume, wp.vec3i(p), 0)
    if material == 0 or wp.min(p) < 0.0 or (material > volume.water and wp.frac(p[1]) >= fullness(material)):
        return AIR
    return volumes.materials[volume.palette + material].medium


@wp.func
def _intersect_volume(volumes: Volumes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    strike = strike_volume(volumes, i, ray)
    distance = wp.where(strike.material != 0, strike.distance, MISS)
    return wp.vec4(distance, float(strike.material), float(strike.axis), wp.where(strike.is_leaving, 1.0, -1.0))


_search = nearest_instance(Volumes, _intersect_volume)


@wp.func
def closest(volumes: Volumes, ray: Ray) -> Surface:
    nearest = _search(volumes, ray, False)
    if nearest.instance < 0:
        return no_surface()
    hit = nearest.hit
    o, d = local_ray(volumes.instances, nearest.instance, ray)
    across = wp.vec3(
        wp.where(hit[2] == 0.0, 1.0, 0.0), wp.where(hit[2] == 1.0, 1.0, 0.0), wp.where(hit[2] == 2.0, 1.0, 0.0)
    )
    normal = wp.where(hit[2] < 0.0, -d, across * wp.copysign(1.0, hit[3] * wp.dot(across, d)))
    surface = instance_surface(volumes.instances, nearest.instance, ray, hit[0], normal)
    surface.part = int(hit[1])
    water, to_local = volumes.all[nearest.instance].water, volumes.instances.all[nearest.instance].to_local
    if surface.part > water and hit[2] >= 0.0 and (ray.flags & BLURRED) == 0:
        volume, point = volumes.all[nearest.instance], o + hit[0] * d
        shading = swell_normal(volume, point, normal, surface.part)
        surface.shading = shading * to_local
        if normal[1] > 0.0 and d[1] < 0.0 and is_speck(volume, point, ray.flags, running_share(shading)):
            surface.part = water
    if surface.part == water:
        surface.normal = foam_normal(surface.normal, to_local[1], ray.direction)
        surface.shading = surface.normal
    return surface


@wp.func
def blocks(volumes: Volumes, ray: Ray) -> bool:
    return _search(volumes, ray, True).instance >= 0
