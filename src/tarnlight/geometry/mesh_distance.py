"""Signed distance to triangles, sampled on a grid."""

from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program

kernel_module(__name__)

MOST_NODES = 1 << 22
MARGIN = 3  # nodes around the mesh


@dataclass(frozen=True, eq=False)
class DistanceGrid:
    """`values[x, y, z]` is the distance, negative inside, at `origin + spacing * (x, y, z)`."""

    origin: NDArray[np.float64]
    spacing: float
    values: NDArray[np.float32]


@wp.func_native("return wp::mesh_query_winding_number(mesh, point, 2.0f);")
def _winding_number(mesh: wp.uint64, point: wp.vec3) -> float: ...  # type: ignore[empty-body]


@wp.kernel
def sample_mesh(first: int, mesh: wp.uint64, size: wp.vec3i, values: wp.array[float]) -> None:
    i = first + wp.tid()
    point = wp.vec3(float(i // (size[1] * size[2])), float((i // size[2]) % size[1]), float(i % size[2]))
    nearest = wp.mesh_query_point_no_sign(mesh, point, 1.0e9)
    distance = wp.length(point - wp.mesh_eval_position(mesh, nearest.face, nearest.u, nearest.v))
    # The winding number spans holes (Jacobson et al. 2013), and only its sign depends on which way the faces point.
    values[i] = wp.where(wp.abs(_winding_number(mesh, point)) > 0.5, -distance, distance)


def distance_grid(
    machine: Machine, points: NDArray[np.float64], faces: NDArray[np.int32], box: NDArray[np.float64], spacing: float
) -> DistanceGrid:
    """Samples `box` [2, 3] every `spacing`, or more coarsely if that would take more than `MOST_NODES`."""
    extent = box[1] - box[0]
    while np.prod(np.ceil(extent / spacing) + 2 * MARGIN + 1) > MOST_NODES:
        spacing *= 1.1
    size = np.ceil(extent / spacing).astype(int) + 2 * MARGIN + 1
    origin = box[0] - MARGIN * spacing
    corners = machine.array((points - origin) / spacing, wp.vec3)
    mesh = wp.Mesh(corners, machine.array(faces.ravel(), int), support_winding_number=True)
    values = machine.zeros(int(size.prod()), float)
    program = Program(machine, "mesh distance")
    program.spread(sample_mesh, len(values), mesh.id, wp.vec3i(*size), values, grain=512)
    program.run()
    return DistanceGrid(origin, spacing, values.numpy().reshape(size) * np.float32(spacing))
