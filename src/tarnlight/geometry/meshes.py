"""Triangle meshes, as a kind of geometry. Objects that share a file share its hierarchy."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.packing import bits_of, xyz
from tarnlight.compute.tables import Tables
from tarnlight.formats.models import Triangles
from tarnlight.geometry.instances import Instances, instance_surface, local_ray, nearest_instance
from tarnlight.geometry.mesh_tree import tree_rows, walk_tree
from tarnlight.geometry.surface import Ray, Surface, no_surface


@wp.struct
class Meshes:
    instances: Instances
    trees: wp.array[wp.uint64]  # by instance: the address of its `tree_rows`


class MeshStore:
    """Keeps each mesh on the device for as long as some object uses it."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._built: dict[Triangles, wp.array] = {}

    def make_meshes(self, instances: Instances, used: Sequence[Triangles]) -> Meshes:
        """`used` is by instance."""
        meshes, machine, built = Meshes(), self._tables.machine, self._built
        self._built = {t: built[t] if t in built else machine.array(tree_rows(t), wp.vec4) for t in set(used)}
        meshes.instances = instances
        meshes.trees = self._tables.put("trees", np.array([self._built[t].ptr for t in used], np.uint64), wp.uint64)
        return meshes


@wp.func
def _intersect_mesh(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    o, d = local_ray(meshes.instances, i, ray)
    return walk_tree(wp.array(ptr=meshes.trees[i], shape=(0,), dtype=wp.vec4), o, d, ray.reach, False)


@wp.func
def _touch_mesh(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    o, d = local_ray(meshes.instances, i, ray)
    return walk_tree(wp.array(ptr=meshes.trees[i], shape=(0,), dtype=wp.vec4), o, d, ray.reach, True)


@wp.func
def _touch_box(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    return wp.vec4()


_search_boxes = nearest_instance(Meshes, _touch_box)
_search = nearest_instance(Meshes, _intersect_mesh)
_search_any = nearest_instance(Meshes, _touch_mesh)


@wp.func
def is_near(meshes: Meshes, ray: Ray) -> bool:
    """Whether the ray enters the bounds of any."""
    if ray.reach <= 0.0:
        return False
    i, _hit = _search_boxes(meshes, ray, True)
    return i >= 0


@wp.func
def closest(meshes: Meshes, ray: Ray) -> Surface:
    i, hit = _search(meshes, ray, False)
    if i < 0:
        return no_surface()
    rows, row = wp.array(ptr=meshes.trees[i], shape=(0,), dtype=wp.vec4), bits_of(hit)
    p, at_p = xyz(fetch4(rows, row)), xyz(fetch4(rows, row + 3))
    to_q, to_r = xyz(fetch4(rows, row + 1)) - p, xyz(fetch4(rows, row + 2)) - p
    turn_q, turn_r = xyz(fetch4(rows, row + 4)) - at_p, xyz(fetch4(rows, row + 5)) - at_p
    surface = instance_surface(meshes.instances, i, ray, hit[0], wp.cross(wp.normalize(to_q), wp.normalize(to_r)))
    smooth = (at_p + hit[1] * turn_q + hit[2] * turn_r) * meshes.instances.all[i].to_local
    if wp.dot(smooth, surface.normal) > 0.0:
        surface.shading = wp.normalize(smooth)
    bend = (wp.dot(turn_q, to_q) + wp.dot(turn_r, to_r)) / (wp.length_sq(to_q) + wp.length_sq(to_r))
    surface.curvature = bend * wp.length(smooth)
    return surface


@wp.func
def blocks(meshes: Meshes, ray: Ray) -> bool:
    i, _hit = _search_any(meshes, ray, True)
    return i >= 0
