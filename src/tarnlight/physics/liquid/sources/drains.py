"""Boxes that remove the particles that cross them."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.boundary import Boundary, is_parted
from tarnlight.physics.liquid.particles import GRAINS, Bins
from tarnlight.physics.liquid.status import Status

kernel_module(__name__)


@wp.struct
class Outlet:
    lower: wp.vec3
    upper: wp.vec3
    wide_lower: wp.vec3  # the same box, widened to what the grid can empty
    wide_upper: wp.vec3


@wp.struct
class Outlets:
    boxes: wp.array[Outlet]
    is_open: wp.array[int]
    near: wp.array[wp.uint8]  # by row of eight cells: whether a particle can reach a box from there
    drained: wp.array[wp.int64]  # grains


@wp.func
def _takes(boundary: Boundary, box: Outlet, start: wp.vec3, end: wp.vec3) -> bool:
    """Whether a step meets the wide box, with no solid between it and the true one."""
    enter, leave = float(0.0), float(1.0)
    for axis in range(3):
        way = wp.where(wp.abs(end[axis] - start[axis]) < 1.0e-12, 1.0e-12, end[axis] - start[axis])
        low, high = (box.wide_lower[axis] - start[axis]) / way, (box.wide_upper[axis] - start[axis]) / way
        enter = wp.max(enter, wp.min(low, high))
        leave = wp.min(leave, wp.max(low, high))
    if enter > leave:
        return False
    point = wp.lerp(start, end, leave)
    return not is_parted(boundary, point, wp.min(wp.max(point, box.lower), box.upper))


@wp.kernel
def empty_drains(boundary: Boundary, bins: Bins, outlets: Outlets, workers: int, status: wp.array[Status]) -> None:
    grains = wp.int64(0)
    start, end, step = my_part(status[0].particles, wp.tid(), workers)
    for i in range(start, end, step):
        if outlets.near[bins.homes[i] >> 3] == wp.uint8(0):
            continue
        for n in range(outlets.boxes.shape[0]):
            is_open = outlets.is_open[n] != 0
            if is_open and _takes(boundary, outlets.boxes[n], bins.particles[i].position, bins.moved[i].position):
                grains += wp.int64(bins.moved[i].volume * GRAINS)
                bins.moved[i].volume = 0.0
    grains = warp_total(grains)
    if leads_warp() and grains != wp.int64(0):
        wp.atomic_add(outlets.drained, 0, grains)
