"""An inlet's volume in the pressure equation.

In open air a jet needs nothing else: the surface behind the mouth gives way. With water or a wall behind it, the new
volume is a source in the pressure equation. That source yields to pressure like a pump, and stalls in a full vessel.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, centre_of, spline
from tarnlight.physics.liquid.pressure.multigrid import Hierarchy, set_right, set_row
from tarnlight.physics.liquid.solids.boundary import Boundary, at_home, home_of, step_to
from tarnlight.physics.liquid.sources.inlets import (
    Jets,
    is_open,
    stall_of,
    start_of,
    water_behind,
)
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)

FIXED_ONE = float(1 << 40)


@wp.func
def _give(
    grid: Grid,
    boundary: Boundary,
    fields: Fields,
    jets: Jets,
    home: wp.vec3i,
    point: wp.vec3,
    flow: float,
    stall: float,
) -> None:
    """Shares a column's flow among the cells around it. A liquid cell stands for all its room, however little of that
    the jet fills."""
    total = float(0.0)
    for n in range(54):
        at = home + step_to(n % 27)
        if is_open(grid, boundary, home, at):
            x, cell = at_home(point, home) - centre_of(at), wp.dot(at, grid.stride)
            weight = spline(x[0]) * spline(x[1]) * spline(x[2])
            if n < 27:
                total += weight
            elif fields.liquid[cell] != 0 and weight > 0.0:
                gift = FIXED_ONE * flow * weight / (total * wp.clamp(fields.readings[cell][0], 0.5, 1.0))
                wp.atomic_add(jets.gifts, 2 * cell, wp.int64(gift))
                wp.atomic_add(jets.gifts, 2 * cell + 1, wp.int64(gift / stall))


@wp.kernel
def spread_gifts(
    grid: Grid, boundary: Boundary, fields: Fields, jets: Jets, workers: int, status: wp.array[Status]
) -> None:
    for number in range(jets.mouths.shape[0]):
        mouth = jets.mouths[number]
        start, end, step = my_part(wp.where(mouth.speed > 0.0, mouth.columns, 0), wp.tid(), workers)
        for column in range(start, end, step):
            point, is_clear = start_of(grid, boundary, mouth, column)
            home, backing = home_of(grid, boundary, point), float(1.0)
            behind = wp.vec3i(point - 0.5 * mouth.frame[0])
            if is_open(grid, boundary, home, behind):
                backing = water_behind(grid, boundary, fields, home, point - mouth.frame[0])
                # That may be a solid. The nearer cell is at most half full of the jet itself.
                backing = wp.max(backing, wp.smoothstep(0.6, 0.9, fields.readings[wp.dot(behind, grid.stride)][0]))
            if is_clear and backing > 0.0:
                flow = backing * wp.pi * mouth.radius * mouth.radius * mouth.speed / float(mouth.columns)
                _give(grid, boundary, fields, jets, home, point, flow, stall_of(grid, mouth, status[0]))


@wp.kernel
def take_gifts(first: int, grid: Grid, tiles: Tiles, jets: Jets, h: Hierarchy) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if jets.gifts[2 * cell] != wp.int64(0):
            row = h.rows[cell]
            row.air += float(jets.gifts[2 * cell + 1]) / FIXED_ONE
            set_row(h, cell, row)
            set_right(h, cell, h.right[cell] + wp.vec2(float(jets.gifts[2 * cell]) / FIXED_ONE, 0.0))
            for k in range(2):
                jets.gifts[2 * cell + k] = wp.int64(0)
