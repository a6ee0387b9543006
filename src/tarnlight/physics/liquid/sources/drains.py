"""Boxes that remove the particles that cross them."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, centre_of
from tarnlight.physics.liquid.particles import GRAINS, Bins
from tarnlight.physics.liquid.pressure.multigrid import Hierarchy, set_right, set_row
from tarnlight.physics.liquid.solids.boundary import Boundary, is_parted
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

DISCHARGE = 0.6  # of the ideal flow, through a sharp-edged hole
VENT = 20.0  # the most of a drained cell's link to the air, in open faces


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
def open_drains(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    outlets: Outlets,
    h: Hierarchy,
    status: wp.array[Status],
) -> None:
    """A small drain empties no cell, and would feel no head of water unless its cells were open to the air."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for item in range(start, end, step):
        cell, centre = cell_at(grid, tiles, item), centre_of(place_at(tiles, item))
        if outlets.near[cell >> 3] == wp.uint8(0) or fields.liquid[cell] == 0 or boundary.clearance[cell] < 0.0:
            continue
        for n in range(outlets.boxes.shape[0]):
            if outlets.is_open[n] != 0 and _takes(boundary, outlets.boxes[n], centre, centre):
                sides = wp.min(outlets.boxes[n].upper - outlets.boxes[n].lower, wp.vec3(1.0))
                area = wp.max(wp.vec3(sides[0] * sides[1], sides[1] * sides[2], sides[2] * sides[0]))
                # Torricelli's flow for each unit of pressure, at the pressure that the solve starts from.
                row, head = h.rows[cell], wp.max(h.result[cell][0] * status[0].dt, 1.0e-12)
                row.air += wp.min(DISCHARGE * area * wp.sqrt(2.0 / head), VENT)
                set_row(h, cell, row)
                set_right(h, cell, h.right[cell])
                break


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
