"""Voxels from a mesh: those whose centres are inside it."""

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.mesh_distance import winding_number
from tarnlight.geometry.voxels.strokes import MIXED, UNTOUCHED, Painter, Stroke, make_brush
from tarnlight.geometry.voxels.tree import Tree, checked_shape

TILE = 256


@wp.func
def _cover(stroke: Stroke, is_sheet: bool, corner: wp.vec3i, side: int) -> int:
    centre, reach = wp.vec3(corner) + wp.vec3(0.5 * float(side)), 0.867 * float(side - 1) + 0.5
    if (side > 1 or is_sheet) and wp.mesh_query_point_no_sign(stroke.source, centre, reach).result:
        return wp.where(side > 1, MIXED, 1)
    return wp.where(not is_sheet and wp.abs(winding_number(stroke.source, centre)) > 0.5, 1, UNTOUCHED)


BRUSH = make_brush("mesh", _cover, bool)


def cast_mesh(machine: Machine, triangles: Triangles, voxel: float, is_sheet: bool) -> Tree:
    """`voxel` is in the mesh's units. A sheet, which has no inside, is a voxel thick."""
    lower, upper = triangles.points.min(axis=0), triangles.points.max(axis=0)
    shape = checked_shape(np.ceil((upper - lower) / voxel - 1e-4))
    points = (triangles.points - (lower + upper) / 2) / voxel + np.divide(shape, 2)
    mesh = wp.Mesh(
        machine.array(points, wp.vec3), machine.array(triangles.faces.ravel(), int), support_winding_number=True
    )
    tree = Tree(machine, shape)
    painter = Painter(tree, BRUSH, is_sheet, (TILE, TILE, TILE))
    painter.paint((0, 0, 0), shape, source=mesh.id)
    machine.wait()
    return tree
