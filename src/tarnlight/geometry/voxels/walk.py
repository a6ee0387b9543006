"""A line's walk through a tree of voxels. It passes an empty or uniform cell in one step, at whatever level.

The voxel that it is in is kept in integers, and moves on by one face at a time, so it slips between no two.
"""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import highest_bit, least, most
from tarnlight.compute.kernels import record
from tarnlight.geometry.surface import reciprocal, slabs
from tarnlight.geometry.voxels.nodes import (
    LEVELS,
    MOST_DEPTH,
    NONE,
    WATER,
    Node,
    cell_of,
    child_index,
    has,
    material_at,
    material_in,
    split_cells,
)
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.optics.directions import FAR
from tarnlight.optics.materials import Material

OPEN, OPAQUE = 0, -1  # fillings; that of glass is its medium
OCTANT = wp.uint64(0x330033)  # the 2 x 2 x 2 cells at a node's first corner
Ancestors: Any = wp.types.vector(MOST_DEPTH, int)


@record
class Volume:
    nodes: wp.uint64  # their address
    depth: int
    shape: wp.vec3i
    palette: int  # the row of material 0 in the table of materials, or -1 if all but water are opaque
    water: int  # the material of its foam, which the others follow; or 256


def volume_of(tree: Tree, palette: int) -> tuple[object, ...]:
    return tree.nodes.ptr, tree.depth, tree.shape, palette, tree.solids.stop


@record
class Strike:
    distance: float
    material: int  # or 0 for a miss
    axis: int  # of the face; -1 if the line starts in the material
    is_leaving: bool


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
    if volume.palette < 0 or materials[volume.palette + material].clear == 0.0:
        return OPAQUE
    return wp.where(sees_glass, materials[volume.palette + material].medium, OPEN)


@wp.func
def fullness(material: int) -> float:
    """In a volume with water."""
    return float(wp.max(material - WATER + 1, 0)) / float(LEVELS)


@wp.func
def _floor(p: wp.vec3) -> wp.vec3i:
    return wp.vec3i(int(wp.floor(p[0])), int(wp.floor(p[1])), int(wp.floor(p[2])))


@wp.func
def _axis_of(times: wp.vec3, t: float) -> int:
    return wp.where(times[0] == t, 0, wp.where(times[1] == t, 1, 2))


@wp.func
def _unit(axis: int) -> wp.vec3i:
    return wp.vec3i(wp.where(axis == 0, 1, 0), wp.where(axis == 1, 1, 0), wp.where(axis == 2, 1, 0))


@wp.func
def first_strike(
    volume: Volume, materials: wp.array[Material], o: wp.vec3, d: wp.vec3, reach: float, sees_glass: bool
) -> Strike:
    """The first change of filling along `o + t d`, which is in voxels from the volume's corner."""
    nodes, inverse = wp.array(ptr=volume.nodes, shape=(0,), dtype=Node), reciprocal(d)
    span = slabs(wp.vec3(), wp.vec3(volume.shape), o, inverse)
    if most(span[0], 0.0) >= least(span[1], reach):
        return Strike(0.0, 0, 0, False)
    ahead = wp.vec3i(
        wp.where(inverse[0] > 0.0, 1, 0), wp.where(inverse[1] > 0.0, 1, 0), wp.where(inverse[2] > 0.0, 1, 0)
    )
    entry = wp.cw_mul(wp.vec3(wp.cw_mul(wp.vec3i(1) - ahead, volume.shape)) - o, inverse)
    strike = Strike(most(span[0], 0.0), 0, wp.where(span[0] > 0.0, _axis_of(entry, wp.max(entry)), -1), False)
    last = volume.shape - wp.vec3i(1)
    voxel = wp.min(wp.max(_floor(o + strike.distance * d), wp.vec3i()), last)
    ancestors, level, within = Ancestors(), volume.depth - 1, int(OPEN)
    node = nodes[0]
    while strike.distance < reach:
        while has(split_cells(node, level), cell_of(voxel, level)):
            index = child_index(node, cell_of(voxel, level))
            level -= 1
            ancestors[level] = index
            node = nodes[index]
        cell = cell_of(voxel, level)
        is_open = (node.occupied & (OCTANT << wp.uint64(cell & 42))) == NONE
        material = int(0)
        if has(node.occupied, cell):
            material = material_in(nodes, node, level, cell)
        is_partial, surface = material > volume.water and material < 255, float(FAR)
        if is_partial:  # its level parts it in two, and the line is in one or the other
            time = (float(voxel[1]) + fullness(material) - o[1]) * inverse[1]
            surface = wp.where(time > strike.distance, time, FAR)
            material = wp.where((time > strike.distance) == (inverse[1] > 0.0), material, 0)
        filling = _filling(volume, materials, material, sees_glass)
        within = wp.where(strike.axis < 0, wp.max(filling, OPEN), within)
        if filling != within:
            if within == OPEN or filling == OPAQUE:
                return Strike(strike.distance, material, strike.axis, False)
            return Strike(strike.distance, strike.material, strike.axis, True)
        strike.material = material
        mask = wp.where(is_partial, 0, (wp.where(is_open, 2, 1) << (2 * level)) - 1)
        near = wp.vec3i(voxel[0] & ~mask, voxel[1] & ~mask, voxel[2] & ~mask)
        times = wp.cw_mul(wp.vec3(near + ahead * (mask + 1)) - o, inverse)
        soonest = least(least(times[0], times[1]), times[2])
        if surface < soonest:
            strike.distance = surface
            strike.axis = 1
            continue
        strike.distance = most(strike.distance, soonest)
        strike.axis = _axis_of(times, soonest)
        # Along the other axes it stays within the cube, and never goes back.
        front, unit = near + ahead * mask, _unit(strike.axis)
        there = wp.min(wp.max(_floor(o + strike.distance * d), wp.min(voxel, front)), wp.max(voxel, front))
        there += wp.cw_mul(unit, front + ahead * 2 - wp.vec3i(1) - there)
        if wp.min(wp.min(there, last - there)) < 0:
            is_leaving = within != OPEN and strike.distance < reach
            return Strike(strike.distance, wp.where(is_leaving, material, 0), strike.axis, True)
        common = highest_bit((there[0] ^ voxel[0]) | (there[1] ^ voxel[1]) | (there[2] ^ voxel[2])) >> 1
        voxel = there
        if common > level:
            level = common
            node = nodes[ancestors[level]]
    return Strike(0.0, 0, 0, False)
