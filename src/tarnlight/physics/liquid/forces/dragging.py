"""Solids in the viscous solve.

Each free body's six velocities are eliminated from the system, so however light it is, it is dragged along stably, and
takes the momentum that the liquid loses. The solve's `Coupling` holds the result of that in place of a mobility.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.lattice import coordinates
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.forces.stresses import BULK, Stresses, spread_of
from tarnlight.physics.liquid.grid import Grid, centre_of, unit
from tarnlight.physics.liquid.solids.boundary import NEAR_SOLID, PUSHED, Boundary, is_marked
from tarnlight.physics.liquid.solids.coupling import (
    Coupling,
    add_impulse,
    exposure_of,
    line_of,
    next_owner,
    sum_at,
)
from tarnlight.physics.liquid.solids.waters import ONE
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)


@wp.func
def lever_of(grid: Grid, boundary: Boundary, solid: int, face: int) -> wp.spatial_vector:
    """The impulse on a solid of a unit push at a face; also that face's speed for each unit of the solid's velocity."""
    along = wp.vec3(unit(face % 3))
    return line_of(boundary, solid, centre_of(coordinates(grid.size, face // 3)) - 0.5 * along, along)


@wp.func
def mover_at(boundary: Boundary, s: Stresses, face: int) -> int:
    return wp.where(s.masses[face] > 0.0 and s.draggers[face] < boundary.solids.movers, s.draggers[face], -1)


@wp.func
def yielded(grid: Grid, boundary: Boundary, yielding: Coupling, s: Stresses, face: int) -> float:
    """How fast a face's solid moves under what `press_bodies` has summed."""
    solid = mover_at(boundary, s, face)
    if solid < 0:
        return 0.0
    velocity = yielding.motions[solid].mobility * sum_at(yielding.trial, 6 * solid)
    return wp.dot(lever_of(grid, boundary, solid, face), velocity)


@wp.func
def _add_outer(grips: wp.array[wp.int64], solid: int, weight: float, lever: wp.spatial_vector) -> None:
    for k in range(6):
        add_impulse(grips, 36 * solid + 6 * k, weight * lever[k] * lever)


@wp.kernel
def sum_grips(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, s: Stresses, grips: wp.array[wp.int64]
) -> None:
    """36 by mover: the drag on it for each unit of its velocity, with the liquid held still."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        for face in range(3 * cell, 3 * cell + 3):
            solid = mover_at(boundary, s, face)
            if solid >= 0:
                _add_outer(grips, solid, s.drags[face], lever_of(grid, boundary, solid, face))
        if fields.liquid[cell] != 0 and is_marked(boundary, cell, PUSHED):
            solid = next_owner(grid, boundary, cell, boundary.solids.movers)
            while solid >= 0:
                _add_outer(grips, solid, BULK, exposure_of(grid, boundary, cell, solid))
                solid = next_owner(grid, boundary, cell, solid)


@wp.func
def _inverse(matrix: wp.spatial_matrix) -> wp.spatial_matrix:
    """Of a positive definite one."""
    m, result = wp.spatial_matrix(matrix), wp.identity(6, dtype=float)
    for k in range(6):
        scale = 1.0 / m[k, k]
        m[k] = m[k] * scale
        result[k] = result[k] * scale
        for row in range(6):
            factor = wp.where(row == k, 0.0, m[row, k])
            m[row] = m[row] - factor * m[k]
            result[row] = result[row] - factor * result[k]
    return result


@wp.kernel
def find_yields(coupling: Coupling, yielding: Coupling, grips: wp.array[wp.int64], status: wp.array[Status]) -> None:
    solid, grip = wp.tid(), wp.spatial_matrix()
    for k in range(36):
        grip[k // 6, k % 6] = float(grips[36 * solid + k]) / ONE
        grips[36 * solid + k] = wp.int64(0)
    mobility, result = coupling.motions[solid].mobility, wp.spatial_matrix()
    if mobility[0, 0] > 0.0 and wp.trace(grip) > 0.0:
        result = _inverse(_inverse(mobility * spread_of(status[0])) + grip)
    yielding.motions[solid].mobility = result


@wp.kernel
def press_bodies(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    yielding: Coupling,
    s: Stresses,
    speeds: wp.array[float],
) -> None:
    """Sums what the squeezes, and liquid that slips past at `speeds`, would do to each body if it were held."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if not is_marked(boundary, cell, NEAR_SOLID):
            continue
        for face in range(3 * cell, 3 * cell + 3):
            solid = mover_at(boundary, s, face)
            if solid >= 0:
                add_impulse(
                    yielding.trial, 6 * solid, s.drags[face] * speeds[face] * lever_of(grid, boundary, solid, face)
                )
        if s.squeezes[cell][0] != 0.0 and is_marked(boundary, cell, PUSHED):
            solid = next_owner(grid, boundary, cell, boundary.solids.movers)
            while solid >= 0:
                add_impulse(yielding.trial, 6 * solid, s.squeezes[cell][0] * exposure_of(grid, boundary, cell, solid))
                solid = next_owner(grid, boundary, cell, solid)
