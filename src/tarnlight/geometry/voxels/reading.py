"""A tree of voxels as kernels read it."""

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.geometry.voxels.nodes import LEVELS, WATER, Node, material_at
from tarnlight.geometry.voxels.tree import Tree


@record
class Volume:
    nodes: wp.uint64  # their address
    depth: int
    shape: wp.vec3i
    water: int  # the material of its foam, which the others follow; or 256
    tick: int  # of the water's clock
    palette: int  # the row of material 0 in the table of materials, or -1 if all but water are opaque
    plain: int  # no material up to this one is clear or glows


def volume_of(tree: Tree, palette: int = -1, plain: int = 255, tick: int = 0) -> tuple[object, ...]:
    water = tree.solids.stop
    return tree.nodes.ptr, tree.depth, tree.shape, water, tick % 2**30, palette, min(plain, water - 1)


@wp.func
def nodes_of(volume: Volume) -> wp.array[Node]:
    return wp.array(ptr=volume.nodes, shape=(0,), dtype=Node)


@wp.func
def read_voxel(volume: Volume, at: wp.vec3i, beyond: int) -> int:
    """Its material; `beyond` stands for those outside the volume."""
    if wp.min(wp.min(at, volume.shape - at - wp.vec3i(1))) < 0:
        return beyond
    return material_at(nodes_of(volume), volume.depth, at)


@wp.func
def is_solid(volume: Volume, material: int) -> bool:
    return material > 0 and material < volume.water


@wp.func
def fullness(material: int) -> float:
    """In a volume with water."""
    return float(wp.max(material - WATER + 1, 0)) / float(LEVELS)
