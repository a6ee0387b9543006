"""Pressure in the film between a mover and what it lies against, which is too thin for the grid.

Without it a cork would stick to the floor of a full tank, and a raft to its side. The film is hydrostatic, at the mean
head of the water along its *rim*. Its impulse counts among the blows, so it is felt in the next substep.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.solids import normal_of, sample_solid
from tarnlight.physics.liquid.grid import Grid, centre_of, face_of, within_grid
from tarnlight.physics.liquid.solids.boundary import FAR, Boundary
from tarnlight.physics.liquid.solids.coupling import (
    BLOWS,
    HEAD,
    RIM,
    Coupling,
    add_impulse,
    exposure_of,
    next_owner,
    row_of,
)
from tarnlight.physics.liquid.solids.waters import ONE
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

# A cell is dry at 0, and the grid bears its pressure at 1. At this, particles do: in a crack they jam, and pass on too
# little of it, so the film makes up the rest.
GRAINY = 2


@wp.func
def _closed_area(grid: Grid, boundary: Boundary, cell: int) -> wp.vec3:
    """A cell's exposure to all solids and walls together."""
    area = wp.vec3()
    for axis in range(3):
        area[axis] = boundary.openings[face_of(grid, cell, axis, 0)] - boundary.openings[face_of(grid, cell, axis, 1)]
    return area


@wp.kernel
def press_films(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    wet: wp.array[int],
    coupling: Coupling,
    pressure: wp.array[wp.vec2],
    status: wp.array[Status],
    knows_heads: bool,
) -> None:
    """Over the tiles around movers: once to sum the heads, and once more to press."""
    fall = status[0].gravity * status[0].dt
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        is_within = at == within_grid(grid, at)
        is_mine = (wet[cell] == 0) == knows_heads or wet[cell] == GRAINY
        if boundary.clearance[cell] > 1.0 or not is_mine or not is_within:
            continue
        centre, solid = centre_of(at), next_owner(grid, boundary, cell, boundary.solids.movers)
        while solid >= 0:
            exposure, row = exposure_of(grid, boundary, cell, solid), row_of(solid)
            area = wp.spatial_top(exposure)
            others = _closed_area(grid, boundary, cell) - area
            is_crack = wp.dot(area, others) < -0.5 * wp.length_sq(area)
            if not knows_heads:
                if wp.min(wp.length(area), wp.length(others)) > 0.2 and not (is_crack and wet[cell] == GRAINY):
                    wp.atomic_add(coupling.tally, row + RIM, wp.int64(1))
                    wp.atomic_add(coupling.tally, row + HEAD, wp.int64((pressure[cell][0] + fall * centre[1]) * ONE))
            elif coupling.tally[row + RIM] > wp.int64(0) and is_crack:
                head = float(coupling.tally[row + HEAD]) / (ONE * float(coupling.tally[row + RIM]))
                inwards, height = wp.normalize(area), float(centre[1])
                sample = sample_solid(boundary.solids, solid, centre - 0.45 * inwards, 0.0, FAR)
                if wp.dot(normal_of(sample), inwards) < -0.7:
                    height -= 0.45 * inwards[1] + sample[1] * sample[3]
                borne = wp.where(wet[cell] == GRAINY, pressure[cell][0], 0.0)
                add_impulse(coupling.tally, row + BLOWS, wp.max(head - fall * height - borne, 0.0) * exposure)
            solid = next_owner(grid, boundary, cell, solid)
