"""Rigid bodies in the pressure solve (Batty, Bertails and Bridson 2007), and the water's other impulses on solids.

Six-vectors are linear, then angular about a solid's origin. The unit of mass is a cell of water. Sums are in fixed
point, where the order of threads cannot matter.
"""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_most, warp_sum
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.solids import is_round, pose_of
from tarnlight.physics.liquid.grid import Grid, centre_of, face_of
from tarnlight.physics.liquid.solids.boundary import PUSHED, TOUCHED, WALLED, Boundary, is_marked
from tarnlight.physics.liquid.solids.waters import ONE, Contact, Waters
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)

# A row of the tally, which has one for each solid: the pressure's impulse; the mass that rests on the solid unseen by
# the faces, with its moment about y; the particles' own blows, and its share of what its water lost; and see `films`.
PRESSURE, WEIGHT, BLOWS, RIM, HEAD, ROW = 0, 6, 12, 18, 19, 20


@wp.struct
class Motion:
    velocity: wp.spatial_vector  # over the substep, if the pressure does nothing
    mobility: wp.spatial_matrix


@record
class Push:
    """An impulse on its way to six sums, or to none if `start` is -1."""

    start: int
    impulse: wp.spatial_vector


@wp.struct
class Coupling:
    motions: wp.array[Motion]  # by mover
    trial: wp.array[wp.int64]  # six by mover: the impulse of the vector in hand
    tally: wp.array[wp.int64]
    waters: Waters


@wp.func
def line_of(boundary: Boundary, solid: int, point: wp.vec3, direction: wp.vec3) -> wp.spatial_vector:
    if solid < 0:
        return wp.spatial_vector(direction, wp.vec3())
    return wp.spatial_vector(direction, wp.cross(point - pose_of(boundary.solids, solid).origin, direction))


@wp.func
def pressing(boundary: Boundary, solid: int, point: wp.vec3, direction: wp.vec3) -> wp.spatial_vector:
    """The same for a pressure, which cannot turn a ball. The grid's steps would, and nothing would slow it."""
    return line_of(boundary, wp.where(solid >= 0 and is_round(boundary.solids, solid), -1, solid), point, direction)


@wp.func
def add_impulse(sums: wp.array[wp.int64], start: int, value: wp.spatial_vector) -> None:
    for half in range(2):
        for k in range(3):
            if value[3 * half + k] != 0.0:
                wp.atomic_add(sums, start + 3 * half + k, wp.int64(wp.rint(value[3 * half + k] * ONE)))


@wp.func
def row_of(solid: int) -> int:
    return ROW * solid


@wp.func
def tally_impulse(coupling: Coupling, solid: int, column: int, impulse: wp.spatial_vector) -> None:
    """The walls, at -1, have no row."""
    if solid >= 0:
        add_impulse(coupling.tally, row_of(solid) + column, impulse)


@wp.func
def exposure_of(grid: Grid, boundary: Boundary, cell: int, solid: int) -> wp.spatial_vector:
    """The impulse on a solid of a unit pressure in a cell; also the cell's outflow for each unit of its velocity."""
    area = wp.vec3()
    for axis in range(3):
        for side in range(2):
            face = face_of(grid, cell, axis, side)
            if boundary.owners[face] == solid:
                cover = wp.where(solid < 0, 1.0 - boundary.openings[face], boundary.covers[face])
                area[axis] += float(2 * side - 1) * cover
    return pressing(boundary, solid, centre_of(coordinates(grid.size, cell)), area)


@wp.func
def next_owner(grid: Grid, boundary: Boundary, cell: int, below: int) -> int:
    """The greatest owner of a cell's faces that is less than `below`: -1 for the walls, and then -2."""
    found = int(-2)
    for axis in range(3):
        for side in range(2):
            owner = boundary.owners[face_of(grid, cell, axis, side)]
            found = wp.where(owner < below, wp.max(found, owner), found)
    return found


@wp.func
def sum_at(sums: wp.array[wp.int64], start: int) -> wp.spatial_vector:
    total = wp.spatial_vector()
    for half in range(2):
        for k in range(3):
            total[3 * half + k] = float(sums[start + 3 * half + k]) / ONE
    return total


TRIAL, FINAL = 0, 1


@wp.func
def solid_outflow(grid: Grid, boundary: Boundary, coupling: Coupling, cell: int, which: int) -> float:
    """The room that movers take from a cell in a second, negated: at the change in their velocities that the TRIAL
    impulse makes, or at the FINAL velocities, after the impulses tallied so far."""
    total = float(0.0)
    if is_marked(boundary, cell, PUSHED):
        solid = next_owner(grid, boundary, cell, boundary.solids.movers)
        while solid >= 0:
            velocity = coupling.motions[solid].velocity
            if which == TRIAL:
                velocity = coupling.motions[solid].mobility * sum_at(coupling.trial, 6 * solid)
            else:
                velocity += coupling.motions[solid].mobility * sum_at(coupling.tally, row_of(solid))
            total += wp.dot(exposure_of(grid, boundary, cell, solid), velocity)
            solid = next_owner(grid, boundary, cell, solid)
    return total


@wp.func
def gather_push(grid: Grid, boundary: Boundary, coupling: Coupling, push: Push, cell: int, pressure: float) -> Push:
    """Adds a cell's trial impulse on one mover to `push`, and those on any others to the sums."""
    result = Push(push.start, push.impulse)
    if is_marked(boundary, cell, PUSHED):
        solid = next_owner(grid, boundary, cell, boundary.solids.movers)
        while solid >= 0:
            impulse = pressure * exposure_of(grid, boundary, cell, solid)
            if result.start < 0 or result.start == 6 * solid:
                result = Push(6 * solid, result.impulse + impulse)
            else:
                add_impulse(coupling.trial, 6 * solid, impulse)
            solid = next_owner(grid, boundary, cell, solid)
    return result


@wp.func
def add_push(sums: wp.array[wp.int64], push: Push) -> None:
    """A whole warp calls it together, and mostly makes one addition."""
    start = warp_most(push.start)
    if start >= 0:
        total = wp.spatial_vector()
        for half in range(2):
            for k in range(3):
                total[3 * half + k] = warp_sum(wp.where(push.start == start, push.impulse[3 * half + k], 0.0))
        if leads_warp():
            add_impulse(sums, start, total)
        if push.start >= 0 and push.start != start:
            add_impulse(sums, push.start, push.impulse)


@wp.kernel
def tally_pressure(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, coupling: Coupling, pressure: wp.array[wp.vec2]
) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if pressure[cell][0] != 0.0 and is_marked(boundary, cell, TOUCHED | WALLED):
            contact, most = coupling.waters.contacts[cell], float(0.0)
            given, loads, bearer = wp.vec3(contact.given), float(contact.load), int(contact.solid)
            solid = next_owner(grid, boundary, cell, 1 << 30)
            while solid >= -1:
                impulse = pressure[cell][0] * exposure_of(grid, boundary, cell, solid)
                tally_impulse(coupling, solid, PRESSURE, impulse)
                load = wp.length(wp.spatial_top(impulse))
                given += wp.spatial_top(impulse)
                loads += load
                bearer = wp.where(load > most, solid, bearer)
                most = wp.max(most, load)
                solid = next_owner(grid, boundary, cell, solid)
            coupling.waters.contacts[cell] = Contact(contact.weight, given, loads, bearer, 0.0)
