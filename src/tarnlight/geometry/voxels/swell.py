"""The normal of voxel water, from how the amount of it changes."""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.geometry.voxels.walk import Volume, fullness, read_voxel

WALL = -1.0


@wp.func
def _height(volume: Volume, voxel: wp.vec3i, up: wp.vec3i) -> float:
    """The water in three voxels along `up`. Ground under it counts as full, and a wall as WALL."""
    total = float(0.0)
    for n in range(rolled(3)):
        material = read_voxel(volume, voxel + up * (n - 1), 1)
        is_solid = material > 0 and material < volume.water
        if is_solid and n == 1:
            return WALL
        total += wp.where(is_solid and n == 0, 1.0, fullness(material))
    return total


@wp.func
def swell_normal(volume: Volume, point: wp.vec3, face: wp.vec3) -> wp.vec3:
    """At a point on the water, whose `face` looks out of it along an axis."""
    voxel, up, normal = wp.vec3i(point - 0.01 * face), wp.vec3i(face), wp.vec3(face)
    own, side = _height(volume, voxel, up), wp.vec3i(up[2], up[0], up[1])
    for n in range(rolled(4)):
        other = _height(volume, voxel + side, up)
        normal += wp.vec3(side) * wp.where(other == WALL or own == WALL, 0.0, 0.5 * (own - other))
        side = wp.where(n == 1, wp.vec3i(side[2], side[0], side[1]), -side)
    return normal
