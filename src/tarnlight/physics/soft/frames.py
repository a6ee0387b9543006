"""What the nodes look like to others: the joints of a skin, and the corners of a solid."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.geometry.models.rows import Affine
from tarnlight.physics.soft.elasticity import Elasticity, strain_at
from tarnlight.physics.soft.nodes import SOLID, Nodes, place_of, tangents_of

kernel_module(__name__)


@wp.func
def _joint(linear: wp.mat33, rest: wp.vec3, place: wp.vec3) -> Affine:
    shift, joint = place - linear * rest, Affine()
    for axis in range(3):
        joint[axis] = join(linear[axis], shift[axis])
    return joint


@wp.func
def _frame(along: wp.vec3, beside: wp.vec3) -> wp.mat33:
    """Rows: the first way, the second made square to it, and their normal."""
    x = wp.where(wp.length_sq(along) > 0.0, wp.normalize(along), wp.vec3(1.0, 0.0, 0.0))
    z = wp.cross(x, wp.normalize(beside))
    z = wp.normalize(wp.where(wp.length_sq(z) > 1.0e-8, z, wp.cross(x, wp.vec3(0.36, 0.8, 0.48))))
    return wp.matrix_from_rows(x, wp.cross(z, x), z)


@wp.kernel
def pose_joints(
    first: int, start: int, nodes: Nodes, elasticity: Elasticity, centres: wp.array[wp.vec3], palette: wp.array[Affine]
) -> None:
    i, linear = start + first + wp.tid(), wp.mat33()
    if nodes.stuffs[nodes.owners[i]].kind == SOLID:
        linear, _rate = strain_at(nodes, elasticity, i)
    else:
        u, v = tangents_of(nodes.places, nodes.rings[i])
        rest_u, rest_v = tangents_of(nodes.rests, nodes.rings[i])
        linear = wp.transpose(_frame(u, v)) * _frame(rest_u, rest_v)
    palette[i - start] = _joint(linear, xyz(nodes.rests[i]), place_of(nodes, i) - centres[nodes.owners[i]])


@wp.kernel
def pose_rope(start: int, nodes: Nodes, centres: wp.array[wp.vec3], palette: wp.array[Affine]) -> None:
    """Each ring is turned as little as may be from the last, so that the tube never twists."""
    beside, length = wp.vec3(0.36, 0.8, 0.48), float(0.0)
    for n in range(palette.shape[0]):
        i = start + n
        along, _none = tangents_of(nodes.places, nodes.rings[i])
        frame = _frame(along, beside)
        beside = frame[1]
        length += wp.length(xyz(nodes.rests[i] - nodes.rests[nodes.rings[i][0]]))
        place = place_of(nodes, i) - centres[nodes.owners[i]]
        palette[n] = _joint(wp.transpose(frame), wp.vec3(length, 0.0, 0.0), place)


@wp.kernel
def copy_corners(first: int, start: int, nodes: Nodes, centres: wp.array[wp.vec3], corners: wp.array[wp.vec3]) -> None:
    i = start + first + wp.tid()
    corners[i - start] = place_of(nodes, i) - centres[nodes.owners[i]]
