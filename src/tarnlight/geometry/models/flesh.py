"""Skins and morphs on the device, as `deformed` has them on the host."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import pack_direction
from tarnlight.formats.meshes import Mesh
from tarnlight.geometry.models.rows import Affine, Model, applied, linear

kernel_module(__name__)


@wp.struct
class Body:
    """A mesh at rest, with its `Flesh`."""

    points: wp.array[wp.vec3]
    normals: wp.array[wp.vec3]
    tangents: wp.array[wp.vec3]  # or none
    joints: wp.array[int]
    weights: wp.array[float]
    morphs: wp.array[wp.vec3]
    first_morph: int
    first_vertex: int  # in the model


def make_body(machine: Machine, mesh: Mesh, first_vertex: int) -> Body:
    body, flesh = Body(), mesh.flesh
    assert flesh
    body.points, body.normals = machine.array(mesh.points, wp.vec3), machine.array(mesh.normals, wp.vec3)
    if mesh.tangents is not None:
        body.tangents = machine.array(mesh.tangents[:, :3], wp.vec3)
    body.joints, body.weights = machine.array(flesh.joints.ravel(), int), machine.array(flesh.weights.ravel(), float)
    body.morphs = machine.array(flesh.morphs.reshape(-1, 3), wp.vec3)
    body.first_morph, body.first_vertex = flesh.first_morph, first_vertex
    return body


@wp.kernel
def deform(
    first: int, body: Body, palette: wp.array[Affine], amounts: wp.array[float], points: wp.array[wp.vec3], model: Model
) -> None:
    i, count = first + wp.tid(), body.points.shape[0]
    point, normal, tangent = wp.vec3(body.points[i]), wp.vec3(body.normals[i]), wp.vec3()
    if body.tangents.shape[0] > 0:
        tangent = body.tangents[i]
    for morph in range(body.morphs.shape[0] // (2 * count)):
        amount = amounts[body.first_morph + morph]
        if amount != 0.0:
            point += amount * body.morphs[2 * (morph * count + i)]
            normal += amount * body.morphs[2 * (morph * count + i) + 1]
    influences = body.joints.shape[0] // count
    if influences > 0:
        skin = Affine()
        for n in range(i * influences, (i + 1) * influences):
            skin += body.weights[n] * palette[body.joints[n]]
        point = applied(skin, point)
        normal = normal * wp.inverse(linear(skin))
        tangent = linear(skin) * tangent
    at = body.first_vertex + i
    points[at] = point
    model.places[2 * at + 1] = model.places[2 * at]
    model.places[2 * at] = point
    vertex = model.vertices[at]
    model.vertices[at] = wp.vec4i(pack_direction(normal), vertex[1], pack_direction(tangent), vertex[3])
