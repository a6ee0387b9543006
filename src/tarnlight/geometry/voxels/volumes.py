"""Volumes of voxels, as a kind of geometry. A surface's `part` is its voxel's material."""

from collections.abc import Mapping, Sequence

import warp as wp

from tarnlight.compute.tables import Tables, records
from tarnlight.geometry.instances import MISS, Instances, instance_surface, local_ray, nearest_instance
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.surface import SEES_GLASS, Ray, Surface, no_surface
from tarnlight.geometry.voxels.swell import swell_normal
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.geometry.voxels.walk import Volume, first_strike, volume_of
from tarnlight.optics.materials import Material


@wp.struct
class Volumes:
    instances: Instances
    all: wp.array[Volume]  # by instance
    materials: wp.array[Material]


class VolumeTable:
    """Keeps `volumes` pointing at the trees, which move as they grow and are replaced when they are edited."""

    def __init__(self, tables: Tables, instances: Instances, materials: wp.array, members: Mapping[int, int]) -> None:
        """`members` has each object's `Material.parts`, in the order of the instances."""
        self._tables, self._members = tables, members
        self._shown: list[tuple[Tree, int]] = []
        self.volumes = volumes = Volumes()
        volumes.instances, volumes.materials = instances, materials
        volumes.all = tables.room("voxel volumes", len(members), Volume)

    def show(self, placed: Sequence[Placed]) -> bool:
        """Whether any voxel may have changed since the last call."""
        trees = [tree for number in self._members if (tree := placed[number].voxels)]
        before, self._shown = self._shown, [(tree, tree.strokes) for tree in trees]
        if before != self._shown:
            rows = list(map(volume_of, trees, self._members.values()))
            self._tables.put("voxel volumes", records(Volume, rows), Volume)
        return before != self._shown


@wp.func
def _intersect_volume(volumes: Volumes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    o, d = local_ray(volumes.instances, i, ray)
    strike = first_strike(volumes.all[i], volumes.materials, o, d, ray.reach, (ray.flags & SEES_GLASS) != 0)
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
    if surface.part > volumes.all[nearest.instance].water and hit[2] >= 0.0:
        shading = swell_normal(volumes.all[nearest.instance], o + hit[0] * d, normal)
        surface.shading = shading * volumes.instances.all[nearest.instance].to_local
    return surface


@wp.func
def blocks(volumes: Volumes, ray: Ray) -> bool:
    return _search(volumes, ray, True).instance >= 0
