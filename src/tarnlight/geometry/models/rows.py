"""The arrays of a model, and the kernels that fill them."""

from typing import Any

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import as_float, join_bits, pack_direction, unpack_direction, xyz
from tarnlight.geometry.models.hierarchy import Layout, item_of

kernel_module(__name__, fast_math=False)

LEVELS = 4  # of detail, with the mesh itself
PART, HAS_NORMAL, HAS_TANGENT, LEFT_HANDED = (1 << 16) - 1, 1 << 16, 1 << 17, 1 << 18

Affine: Any = wp.types.matrix((3, 4), float)


@wp.struct
class Model:
    """A tree of *copies*, each of which is a mesh's own tree in a frame of its own."""

    root: int
    nodes: wp.array[wp.vec4]  # see `hierarchy`
    corners: wp.array[wp.vec4]  # three rows a triangle, each with its vertex; the last of a leaf has its first inverted
    # Four rows a copy: three that map into its frame; then its mesh, inverted for the last of a leaf, its number, its
    # largest scale over its least, and its `Outline.owner`.
    copies: wp.array[wp.vec4]
    chains: wp.array[wp.vec4]  # three rows a mesh: a ball around it, and each level's error and root
    vertices: wp.array[wp.vec4i]  # the normal, the part and its flags, the tangent, and the roots of the colour
    uvs: wp.array[wp.vec2]
    uv_sets: int
    pieces: int  # copies that are of one colour
    holders: wp.array[wp.vec2i]  # by vertex, if the copies of several objects are one mesh: its object, and its copy
    # These are empty unless it moves: two for each vertex, and for each copy, at this frame and at the previous.
    places: wp.array[wp.vec3]
    frames: wp.array[Affine]


@wp.struct
class Carried:
    """By vertex, as `Mesh` has them. All but the normals may be empty."""

    normals: wp.array[wp.vec3]
    parts: wp.array[int]
    tangents: wp.array[wp.vec4]
    colors: wp.array[wp.vec4]


@wp.struct
class Outline:
    """A mesh's box, and its radius about the upright through the middle of that."""

    lower: wp.vec3
    upper: wp.vec3
    girth: float
    moving: int  # the root whose box stands for these, or -1
    owner: int  # its object, where the model holds the copies of several; else -1


@wp.struct
class Stands:
    """Copy n is piece n % pieces in spot n // pieces."""

    spots: wp.array[Affine]
    matrices: wp.array[Affine]  # by piece
    meshes: wp.array[int]
    outlines: wp.array[Outline]  # by mesh


@wp.func
def linear(m: Affine) -> wp.mat33:
    return wp.matrix_from_rows(xyz(m[0]), xyz(m[1]), xyz(m[2]))


@wp.func
def applied(m: Affine, p: wp.vec3) -> wp.vec3:
    return m * wp.vec4(p[0], p[1], p[2], 1.0)


@wp.func
def normal_in(vertex: wp.vec4i) -> wp.vec3:
    return wp.where((vertex[1] & HAS_NORMAL) != 0, unpack_direction(vertex[0]), wp.vec3())


@wp.func
def color_in(vertex: wp.vec4i) -> wp.vec4:
    bits = vertex[3]
    roots = wp.vec4(float(bits & 255), float((bits >> 8) & 255), float((bits >> 16) & 255), float((bits >> 24) & 255))
    return wp.cw_mul(roots, roots) / (255.0 * 255.0)


@wp.kernel
def pack_vertices(first: int, carried: Carried, vertices: wp.array[wp.vec4i]) -> None:
    i = first + wp.tid()
    normal = carried.normals[i]
    vertex = wp.vec4i(pack_direction(normal), wp.where(wp.length_sq(normal) > 0.0, HAS_NORMAL, 0), 0, -1)
    if carried.parts.shape[0] > 0:
        vertex[1] |= carried.parts[i]
    if carried.tangents.shape[0] > 0 and carried.tangents[i][3] * wp.length_sq(xyz(carried.tangents[i])) != 0.0:
        vertex[1] |= HAS_TANGENT | wp.where(carried.tangents[i][3] < 0.0, LEFT_HANDED, 0)
        vertex[2] = pack_direction(xyz(carried.tangents[i]))
    if carried.colors.shape[0] > 0:
        vertex[3] = 0
        for channel in range(4):
            vertex[3] |= int(255.0 * wp.sqrt(carried.colors[i][channel]) + 0.5) << (8 * channel)
    vertices[i] = vertex


@wp.kernel
def box_triangles(
    first: int,
    points: wp.array[wp.vec3],
    faces: wp.array[wp.vec3i],
    lowers: wp.array[wp.vec3],
    uppers: wp.array[wp.vec3],
) -> None:
    i = first + wp.tid()
    a, b, c = points[faces[i][0]], points[faces[i][1]], points[faces[i][2]]
    lowers[i] = wp.min(a, wp.min(b, c))
    uppers[i] = wp.max(a, wp.max(b, c))


@wp.kernel
def lay_triangles(
    first: int, points: wp.array[wp.vec3], faces: wp.array[wp.vec3i], layout: Layout, model: Model
) -> None:
    i = first + wp.tid()
    entry, row = layout.order[i], 3 * (layout.first_item + i)
    face = faces[item_of(entry)]
    model.corners[row] = join_bits(points[face[0]], wp.where(entry < 0, ~face[0], face[0]))
    model.corners[row + 1] = join_bits(points[face[1]], face[1])
    model.corners[row + 2] = join_bits(points[face[2]], face[2])


@wp.func
def _frame(stands: Stands, copy: int) -> Affine:
    spot, own = stands.spots[copy // stands.meshes.shape[0]], stands.matrices[copy % stands.meshes.shape[0]]
    return spot * wp.matrix_from_rows(own[0], own[1], own[2], wp.vec4(0.0, 0.0, 0.0, 1.0))


@wp.kernel
def box_copies(
    first: int, stands: Stands, boxes: wp.array[wp.vec3], lowers: wp.array[wp.vec3], uppers: wp.array[wp.vec3]
) -> None:
    """`boxes` are those of the nodes that move."""
    i = first + wp.tid()
    frame, outline = _frame(stands, i), stands.outlines[stands.meshes[i % stands.meshes.shape[0]]]
    if outline.moving >= 0:
        outline.lower = boxes[2 * outline.moving]
        outline.upper = boxes[2 * outline.moving + 1]
    middle, half = applied(frame, 0.5 * (outline.lower + outline.upper)), 0.5 * (outline.upper - outline.lower)
    reach = wp.vec3()
    for axis in range(3):
        row = wp.abs(xyz(frame[axis]))
        reach[axis] = wp.min(wp.dot(row, half), row[1] * half[1] + outline.girth * wp.length(wp.vec2(row[0], row[2])))
    reach += 1.0e-6 * (wp.abs(middle) + wp.vec3(wp.max(reach)))
    lowers[i] = middle - reach
    uppers[i] = middle + reach


@wp.kernel
def lay_copies(first: int, stands: Stands, order: wp.array[int], model: Model) -> None:
    i = first + wp.tid()
    copy = item_of(order[i])
    frame, mesh = _frame(stands, copy), stands.meshes[copy % stands.meshes.shape[0]]
    axes = wp.transpose(linear(frame))
    scales = wp.vec3(wp.length(axes[0]), wp.length(axes[1]), wp.length(axes[2]))
    # What has been scaled to nothing gets a ray with no direction, which meets nothing.
    inverse = wp.where(wp.abs(wp.determinant(axes)) > 1.0e-36, wp.inverse(linear(frame)), wp.mat33())
    shift = inverse * applied(frame, wp.vec3())
    for axis in range(3):
        model.copies[4 * i + axis] = wp.vec4(inverse[axis, 0], inverse[axis, 1], inverse[axis, 2], -shift[axis])
    skew = wp.max(scales) / wp.max(wp.min(scales), 1.0e-20)
    model.copies[4 * i + 3] = wp.vec4(
        as_float(wp.where(order[i] < 0, ~mesh, mesh)), as_float(copy), skew, as_float(stands.outlines[mesh].owner)
    )
    if model.frames.shape[0] > 0:
        model.frames[2 * i + 1] = model.frames[2 * i]
        model.frames[2 * i] = frame
