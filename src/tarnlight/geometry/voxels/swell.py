"""The normal of voxel water, from how the amount of it changes."""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.geometry.voxels.reading import Volume, fullness, is_solid, read_voxel


@wp.func
def _height(volume: Volume, voxel: wp.vec3i, up: wp.vec3i, wall: float) -> float:
    """Of the water along `up`, over the voxel's base and within one of it; `wall` if the voxel is solid."""
    material = read_voxel(volume, voxel, 1)
    height = fullness(material)
    if is_solid(volume, material):
        return wall
    if height == 1.0:
        return 1.0 + fullness(read_voxel(volume, voxel + up, 1))
    if height > 0.0:
        return height
    under = read_voxel(volume, voxel - up, 1)
    return wp.where(is_solid(volume, under), 0.0, fullness(under) - 1.0)


@wp.func
def swell_normal(volume: Volume, point: wp.vec3, face: wp.vec3, material: int) -> wp.vec3:
    """At a point on water of that material, whose `face` looks out of it along an axis."""
    voxel, up, normal = wp.vec3i(point - 0.01 * face), wp.vec3i(face), wp.vec3(face)
    own, side = fullness(material), wp.vec3i(up[2], up[0], up[1])
    for n in range(rolled(4)):
        normal += wp.vec3(side) * (0.5 * (own - _height(volume, voxel + side, up, own)))
        side = wp.where(n == 1, wp.vec3i(side[2], side[0], side[1]), -side)
    return normal
