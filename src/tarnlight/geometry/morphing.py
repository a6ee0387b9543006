"""A solid whose shape changes. It is packed as a cube, whose samples are then written over."""

import math

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.lattice import coordinates, lattice_sample
from tarnlight.geometry.placement import BOX, unit_model
from tarnlight.geometry.solids import Solid, Solids

kernel_module(__name__)

STRIDE = 3  # samples between those that are measured first
NEAR = 2.2  # samples from the surface; those further off are interpolated


@wp.struct
class Rough:
    mesh: wp.uint64
    solid: int
    cell: float
    size: wp.vec3i
    values: wp.array[float]


@wp.func
def _spacing(solid: Solid) -> float:
    return 2.0 * solid.half[0] / float(solid.nodes[0] - 1)


@wp.func
def _distance(rough: Rough, solid: Solid, at: wp.vec3i, reach: float) -> float:
    point = (solid.middle - solid.half + wp.vec3(at) * _spacing(solid)) * rough.cell
    found = wp.mesh_query_point_sign_normal(rough.mesh, point, reach * rough.cell)
    if not found.result:
        return reach
    return found.sign * wp.length(wp.mesh_eval_position(rough.mesh, found.face, found.u, found.v) - point) / rough.cell


@wp.kernel
def sample_roughly(first: int, solids: Solids, rough: Rough) -> None:
    i = first + wp.tid()
    rough.values[i] = _distance(rough, solids.items[rough.solid], STRIDE * coordinates(rough.size, i), 1.0e6)


@wp.kernel
def sample_finely(first: int, solids: Solids, rough: Rough) -> None:
    i, solid = first + wp.tid(), solids.items[rough.solid]
    at = coordinates(solid.nodes, i)
    distance = lattice_sample(rough.values, 0, rough.size, wp.vec3(at) / float(STRIDE))[3]
    if wp.abs(distance) < NEAR * _spacing(solid):
        distance = _distance(rough, solid, at, wp.abs(distance) + float(STRIDE) * _spacing(solid))
    solids.samples[solid.start + i] = distance


class Morphing(Triangles):
    """Its owner keeps `corners` true: those of a closed surface, in metres from the middle of the cube."""

    def __init__(self, machine: Machine, surface: Triangles) -> None:
        cube = unit_model(BOX)
        super().__init__(cube.points, cube.normals, cube.faces)
        self._machine, self.corners = machine, machine.array(surface.points, wp.vec3)
        self._mesh = wp.Mesh(self.corners, machine.array(surface.faces.ravel(), int))

    def add_sampling(self, program: Program, solids: Solids, k: int, cell: float) -> None:
        """Into solid `k`."""
        nodes, rough = solids.items.numpy()["nodes"][k], Rough()
        size = (-(-(nodes - 1) // STRIDE) + 1).tolist()
        rough.mesh, rough.solid, rough.cell, rough.size = self._mesh.id, k, cell, wp.vec3i(*size)
        rough.values = self._machine.zeros(math.prod(size), float)
        program.call(self._mesh.refit)
        program.spread(sample_roughly, len(rough.values), solids, rough, grain=512)
        program.spread(sample_finely, int(np.prod(nodes)), solids, rough, grain=2048)
