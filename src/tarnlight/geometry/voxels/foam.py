"""Foam on voxel water: fine specks that move with its ticks, and that only rays which have not been scattered see."""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.surface import SCATTERED
from tarnlight.geometry.voxels.reading import Volume

SPECKS = wp.vec3(8.0, 2.0, 8.0)  # along a voxel
FALLING = 0.42  # the share of each face of a voxel of foam that they cover
RUNNING = 0.45  # and of the top of steep water
CALM, STEEP = 0.045, 0.12  # slopes; a lake's level steps by a sixteenth
LIFT = 2.0


@wp.func
def is_speck(volume: Volume, point: wp.vec3, flags: int, share: float) -> bool:
    if (flags & SCATTERED) != 0:
        return False
    speck = floor_to_int(wp.cw_mul(point, SPECKS) + wp.vec3(0.5))
    column = combine(wp.uint32(speck[0]), speck[2])
    return uniform(column, speck[1] + (volume.tick + int(column & wp.uint32(1))) // 2) < share


@wp.func
def running_share(normal: wp.vec3) -> float:
    """On the top of water, whose `normal` is in the volume's axes."""
    return RUNNING * wp.smoothstep(CALM, STEEP, wp.length(wp.vec2(normal[0], normal[2])) / normal[1])


@wp.func
def foam_normal(face: wp.vec3, up: wp.vec3, direction: wp.vec3) -> wp.vec3:
    """Light spreads through foam, so it has no faces to speak of, and is lit from above."""
    normal = wp.normalize(face) + LIFT * wp.normalize(up)
    return normal - wp.max(wp.dot(normal, direction) + 0.2, 0.0) * direction
