"""Cubic cells of the world, at any level of detail, named by a hash."""

import warp as wp

from tarnlight.compute.random import combine


@wp.func
def cell_at(p: wp.vec3) -> wp.vec3i:
    """`p` is in cells."""
    return wp.vec3i(int(wp.floor(p[0])), int(wp.floor(p[1])), int(wp.floor(p[2])))


@wp.func
def cell_key(level: int, cell: wp.vec3i) -> wp.uint32:
    return combine(combine(combine(wp.uint32(level), cell[0]), cell[1]), cell[2])
