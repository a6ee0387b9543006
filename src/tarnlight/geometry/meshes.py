"""Triangle meshes, as a kind of geometry. Objects that share a file share its hierarchy."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.tables import Tables
from tarnlight.formats.models import Triangles
from tarnlight.geometry.instances import (
    MISS,
    Instances,
    instance_surface,
    local_ray,
    nearest_instance,
)
from tarnlight.geometry.surface import Ray, Surface, no_surface


@wp.struct
class Meshes:
    instances: Instances
    ids: wp.array[wp.uint64]  # by instance: its `wp.Mesh`, whose velocities hold the vertex normals


class MeshStore:
    """Keeps each mesh on the device for as long as some object uses it."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._built: dict[Triangles, wp.Mesh] = {}

    def make_meshes(self, instances: Instances, used: Sequence[Triangles]) -> Meshes:
        """`used` is by instance."""
        meshes = Meshes()
        meshes.instances = instances
        self._built = {triangles: self._built.get(triangles) or self._build(triangles) for triangles in set(used)}
        meshes.ids = self._tables.put("mesh ids", np.array([self._built[t].id for t in used], np.uint64), wp.uint64)
        return meshes

    def _build(self, triangles: Triangles) -> wp.Mesh:
        machine = self._tables.machine
        return wp.Mesh(
            points=machine.array(triangles.points, wp.vec3),
            indices=machine.array(triangles.faces.ravel(), int),
            velocities=machine.array(triangles.normals, wp.vec3),
            bvh_constructor="cubql" if machine.is_cuda else "sah",
        )


@wp.func
def _intersect_mesh(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    o, d = local_ray(meshes.instances, i, ray)
    hit = wp.mesh_query_ray(meshes.ids[i], o, d, ray.reach)
    face = hit.face
    return wp.vec4(wp.where(hit.result, hit.t, MISS), hit.u, hit.v, wp.cast(face, wp.float32))


@wp.func
def _touch_mesh(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    o, d = local_ray(meshes.instances, i, ray)
    return wp.vec4(wp.where(wp.mesh_query_ray_anyhit(meshes.ids[i], o, d, ray.reach), 0.0, MISS), 0.0, 0.0, 0.0)


@wp.func
def _touch_box(meshes: Meshes, i: int, tag: int, ray: Ray, span: wp.vec2) -> wp.vec4:
    return wp.vec4()


_search_boxes = nearest_instance(Meshes, _touch_box)
_search = nearest_instance(Meshes, _intersect_mesh)
_search_any = nearest_instance(Meshes, _touch_mesh)


@wp.func
def is_near(meshes: Meshes, ray: Ray) -> bool:
    """Whether the ray enters the bounds of any."""
    return ray.reach > 0.0 and _search_boxes(meshes, ray, True).instance >= 0


@wp.func
def closest(meshes: Meshes, ray: Ray) -> Surface:
    nearest = _search(meshes, ray, False)
    i, hit = nearest.instance, nearest.hit
    if i < 0:
        return no_surface()
    mesh, face_bits = meshes.ids[i], hit[3]
    corner = 3 * wp.cast(face_bits, wp.int32)
    p = wp.mesh_get_point(mesh, corner)
    to_q, to_r = wp.mesh_get_point(mesh, corner + 1) - p, wp.mesh_get_point(mesh, corner + 2) - p
    flat = wp.cross(wp.normalize(to_q), wp.normalize(to_r))
    surface = instance_surface(meshes.instances, i, ray, hit[0], flat)
    at_p = wp.mesh_get_velocity(mesh, corner)
    turn_q, turn_r = wp.mesh_get_velocity(mesh, corner + 1) - at_p, wp.mesh_get_velocity(mesh, corner + 2) - at_p
    smooth = (at_p + hit[2] * turn_q + (1.0 - hit[1] - hit[2]) * turn_r) * meshes.instances.all[i].to_local
    if wp.dot(smooth, surface.normal) > 0.0:
        surface.shading = smooth
    bend = (wp.dot(turn_q, to_q) + wp.dot(turn_r, to_r)) / (wp.length_sq(to_q) + wp.length_sq(to_r))
    surface.curvature = bend * wp.length(smooth)
    return surface


@wp.func
def blocks(meshes: Meshes, ray: Ray) -> bool:
    return _search_any(meshes, ray, True).instance >= 0
