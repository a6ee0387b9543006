"""A line's walk through a volume of voxels, to the first change in what fills them."""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int, highest, least, lowest, most
from tarnlight.compute.kernels import record
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.surface import reciprocal
from tarnlight.geometry.voxels.march import Line, Place, axis_of, cross, march, material_of_stop
from tarnlight.geometry.voxels.nodes import FULL_WATER, LEVELS, WATER, Node, material_at
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.optics.materials import Material

OPEN, OPAQUE = 0, -1  # fillings; that of glass is its medium
BOUNDLESS = 1.0e6  # voxels
STRAND, STRAND_LENGTH = 0.45, 5  # in voxels: the threads of falling water


@record
class Volume:
    nodes: wp.uint64  # their address
    depth: int
    shape: wp.vec3i
    water: int  # the material of its foam, which the others follow; or 256
    fall: int  # counts the water's ticks
    palette: int  # the row of material 0 in the table of materials, or -1 if all but water are opaque
    plain: int  # no material up to this one is clear or glows


def volume_of(tree: Tree, palette: int = -1, plain: int = 0) -> tuple[object, ...]:
    return tree.nodes.ptr, tree.depth, tree.shape, tree.solids.stop, tree.tick % 2**30, palette, plain


@record
class Sight:
    """Along `origin + t direction`, in voxels from the volume's corner."""

    origin: wp.vec3
    direction: wp.vec3
    reach: float
    cone: float  # radians: what is finer may be taken as solid
    sees_glass: bool


@record
class Strike:
    distance: float
    material: int  # or 0 for a miss
    axis: int  # of the face; -1 if the line starts in the material
    is_leaving: bool
    steps: int


@wp.func
def read_voxel(volume: Volume, at: wp.vec3i, beyond: int) -> int:
    """Its material; `beyond` stands for those outside the volume."""
    if wp.min(wp.min(at, volume.shape - at - wp.vec3i(1))) < 0:
        return beyond
    return material_at(wp.array(ptr=volume.nodes, shape=(0,), dtype=Node), volume.depth, at)


@wp.func
def _filling(volume: Volume, materials: wp.array[Material], material: int, sees_glass: bool) -> int:
    if material == 0 or (volume.palette < 0 and material >= volume.water):
        return OPEN
    if volume.palette < 0 or material <= volume.plain or materials[volume.palette + material].clear == 0.0:
        return OPAQUE
    return wp.where(sees_glass, materials[volume.palette + material].medium, OPEN)


@wp.func
def fullness(material: int) -> float:
    """In a volume with water."""
    return float(wp.max(material - WATER + 1, 0)) / float(LEVELS)


@wp.func
def _mirrored(voxel: wp.vec3i, flips: wp.vec3i) -> wp.vec3i:
    return wp.vec3i(voxel[0] ^ flips[0], voxel[1] ^ flips[1], voxel[2] ^ flips[2])


@wp.func
def _span(line: Line, lower: wp.vec3, upper: wp.vec3) -> tuple[wp.vec3, wp.vec3]:
    """By axis: when the line enters a box that is not mirrored, and when it leaves."""
    signs = wp.vec3(2 * line.flips + wp.vec3i(1))
    a, b = wp.cw_mul(lower, signs), wp.cw_mul(upper, signs)
    return wp.cw_mul(line.origin - wp.max(a, b), line.slowness), wp.cw_mul(line.origin - wp.min(a, b), line.slowness)


@wp.func
def _span_within(volume: Volume, line: Line, place: Place, material: int) -> tuple[wp.vec3, wp.vec3]:
    """Of the part of a voxel that is filled: the water under its level, or one falling thread of foam."""
    voxel, lower, upper = _mirrored(place.voxel, line.flips), wp.vec3(-BOUNDLESS), wp.vec3(BOUNDLESS)
    upper[1] = float(voxel[1]) + fullness(material)
    if material == volume.water:
        key = combine(wp.uint32(voxel[0]), voxel[2])
        key = combine(key, (voxel[1] + volume.fall + int(key & wp.uint32(255))) // STRAND_LENGTH)
        lower = wp.vec3(voxel) + (1.0 - STRAND) * wp.vec3(uniform(key, 0), 0.0, uniform(key, 1))
        upper = lower + wp.vec3(STRAND, BOUNDLESS, STRAND)
        lower[1] = -BOUNDLESS
    entry, leave = _span(line, lower, upper)
    return entry, leave


@wp.func
def first_strike(volume: Volume, materials: wp.array[Material], sight: Sight) -> Strike:
    nodes, inverse = wp.array(ptr=volume.nodes, shape=(0,), dtype=Node), reciprocal(sight.direction)
    flips = wp.vec3i(
        wp.where(inverse[0] > 0.0, -1, 0), wp.where(inverse[1] > 0.0, -1, 0), wp.where(inverse[2] > 0.0, -1, 0)
    )
    line = Line(
        wp.cw_mul(sight.origin, wp.vec3(2 * flips + wp.vec3i(1))), wp.abs(sight.direction), wp.abs(inverse), flips
    )
    entry, leave = _span(line, wp.vec3(), wp.vec3(volume.shape))
    distance, end = most(highest(entry), 0.0), least(lowest(leave), sight.reach)
    voxel = wp.min(
        wp.max(floor_to_int(sight.origin + distance * sight.direction), wp.vec3i()), volume.shape - wp.vec3i(1)
    )
    place = Place()
    place.voxel = _mirrored(voxel, flips)
    place.distance = distance
    place.times = wp.where(distance > 0.0, entry, wp.vec3(-1.0))
    passing, within, cone = int(0), int(OPEN), sight.cone * wp.length(sight.direction)
    while place.distance < end:
        stop = march(nodes, volume.depth, line, place, end, passing, cone)
        place = stop.place
        if not place.distance < end:
            break
        material, is_coarse = material_of_stop(nodes, stop, volume.plain), cone > 0.0
        cone = 0.0
        if material == 0 and is_coarse:
            continue
        is_partial, filled = (
            material >= volume.water and material < FULL_WATER,
            _filling(volume, materials, material, sight.sees_glass),
        )
        inner, filling = Place(), int(filled)
        if is_partial:
            entry, leave = _span_within(volume, line, place, material)
            is_filled = highest(entry) <= place.distance and place.distance < lowest(leave)
            filling = wp.where(is_filled, filled, OPEN)
            inner.times = wp.where(is_filled, leave, entry)
            inner.distance = wp.where(is_filled, lowest(leave), highest(entry))
            inner.distance = wp.where(inner.distance <= lowest(leave) and filled != OPEN, inner.distance, 0.0)
        axis = axis_of(place)
        within = wp.where(axis < 0, wp.max(filling, OPEN), within)
        if filling != within:
            is_leaving = within != OPEN and filling != OPAQUE
            return Strike(place.distance, wp.where(is_leaving, passing, material), axis, is_leaving, place.steps)
        passing = material
        if is_partial:
            beyond = cross(line, place, 0)
            if inner.distance > place.distance and inner.distance < least(beyond.distance, end):
                return Strike(inner.distance, material, axis_of(inner), within != OPEN, place.steps)
            place = beyond
            passing = wp.where(within == OPEN, 0, FULL_WATER)
    is_leaving = within != OPEN and place.distance < sight.reach
    return Strike(place.distance, wp.where(is_leaving, passing, 0), axis_of(place), True, place.steps)
