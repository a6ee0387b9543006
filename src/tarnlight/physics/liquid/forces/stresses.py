"""The viscous forces on faces, from the whole rate of strain, which rigid motion lacks (Batty and Bridson 2008).

Stretching is measured in cells and shear on edges, each weighted by the liquid that is there; an edge with a face in
the air bears no stress. A face beside a solid is dragged towards that solid's own velocity. Weights are for a unit of
viscosity.

A stiff resistance to any change in volume stands in for the pressure, which is solved apart. Without it a ball would
sink through honey as through a sponge, at up to twice its speed.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.forces.tension import face_to_air
from tarnlight.physics.liquid.grid import Grid, face_of
from tarnlight.physics.liquid.pressure.projection import reach_to_air
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__)

THINNEST = 0.1  # cells: of the liquid at a face, and between a face and a solid
BULK = 16.0  # that resistance
STIFFEST = 3.0e3  # squared cells that momentum may spread over in a substep; single precision holds no more


@wp.struct
class Stresses:
    # By cell.
    extents: wp.array[wp.vec3]  # of the liquid that it stands for, up to the surface; zero in the air
    counts: wp.array[int]  # of its faces that have a mass
    squeezes: wp.array[wp.vec2]  # the pressure that resists a change in its volume; then BULK, or zero in the air
    # By face, or else by the cell and the axis.
    stretches: wp.array[float]
    shears: wp.array[float]  # on the cell's lowest edge along that axis
    masses: wp.array[float]
    drags: wp.array[float]
    draggers: wp.array[int]  # the solid, or -1 for the walls


def make_stresses(machine: Machine, cells: int) -> Stresses:
    s = Stresses()
    s.extents, s.counts, s.squeezes = (machine.zeros(cells, kind) for kind in (wp.vec3, int, wp.vec2))
    s.stretches, s.shears, s.masses, s.drags = (machine.zeros(3 * cells, float) for _ in range(4))
    s.draggers = machine.zeros(3 * cells, int)
    return s


@wp.func
def spread_of(status: Status) -> float:
    return wp.min(status.viscosity * status.dt, STIFFEST)


@wp.func
def _depth_towards(fields: Fields, liquid: int, other: int) -> float:
    """How far the liquid reaches from a cell's centre to the next one's."""
    if fields.liquid[other] != 0:
        return 1.0
    return wp.max(1.0 / wp.max(reach_to_air(fields, liquid, other), 1.0), THINNEST)


@wp.kernel
def measure_extents(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, s: Stresses) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, extent = cell_at(grid, tiles, n), wp.vec3()
        if fields.liquid[cell] != 0:
            for side in range(6):
                other, half = cell + (2 * (side & 1) - 1) * grid.stride[side >> 1], float(0.5)
                if face_to_air(grid, boundary, fields, cell, side) >= 0:
                    half = _depth_towards(fields, cell, other)
                extent[side >> 1] += half
        s.extents[cell] = extent
        s.squeezes[cell] = wp.vec2(0.0, BULK * float(fields.liquid[cell]))


@wp.func
def _has_mass(grid: Grid, boundary: Boundary, fields: Fields, cell: int, axis: int) -> bool:
    return (
        boundary.openings[3 * cell + axis] > 0.0 and fields.liquid[cell] + fields.liquid[cell - grid.stride[axis]] > 0
    )


@wp.func
def _shear_weight(grid: Grid, boundary: Boundary, fields: Fields, s: Stresses, cell: int, c: int) -> float:
    a, b = (c + 1) % 3, (c + 2) % 3
    by_a, by_b = cell - grid.stride[a], cell - grid.stride[b]
    if not (_has_mass(grid, boundary, fields, cell, a) and _has_mass(grid, boundary, fields, cell, b)):
        return 0.0
    if not (_has_mass(grid, boundary, fields, by_b, a) and _has_mass(grid, boundary, fields, by_a, b)):
        return 0.0
    openings = boundary.openings
    faces = wp.vec4(openings[3 * cell + a], openings[3 * by_b + a], openings[3 * cell + b], openings[3 * by_a + b])
    length = 0.25 * (s.extents[cell] + s.extents[by_a] + s.extents[by_b] + s.extents[by_a - grid.stride[b]])[c]
    # A solid that cuts one layer brings its middle closer to the next, and one that cuts all four shortens the edge.
    closeness = 2.0 * wp.max(faces) / wp.min(faces[0] + faces[1], faces[2] + faces[3])
    return length * wp.max(faces) * wp.min(closeness, 2.0)


@wp.func
def _weigh_face(grid: Grid, boundary: Boundary, fields: Fields, s: Stresses, cell: int, a: int) -> None:
    face, below = 3 * cell + a, cell - grid.stride[a]
    opening, is_liquid = boundary.openings[face], fields.liquid[cell] != 0
    extent = (s.extents[cell] + s.extents[below]) / float(fields.liquid[cell] + fields.liquid[below])
    extent[a] = _depth_towards(fields, wp.where(is_liquid, cell, below), wp.where(is_liquid, below, cell))
    volume, drag, dragger = extent[0] * extent[1] * extent[2], float(0.0), int(-1)
    for side in range(6):
        b, sign = side >> 1, 2 * (side & 1) - 1
        beyond = face + 3 * sign * grid.stride[b]
        closed = wp.where(boundary.openings[beyond] == 0.0, beyond, -1)
        if b != a:
            for k in range(2):
                between = face_of(grid, cell - k * grid.stride[a], b, side & 1)
                closed = wp.where(boundary.openings[between] == 0.0, between, closed)
        if closed >= 0 and (b != a or fields.liquid[wp.where(sign > 0, cell, below)] != 0):
            drag += 2.0 * volume / extent[b] * wp.where(b == a, 2.0, 1.0 / wp.max(opening, 2.0 * THINNEST))
            owner = boundary.owners[closed]
            dragger = wp.where(owner >= 0 and (dragger < 0 or owner < dragger), owner, dragger)
    s.masses[face] = opening * volume
    s.drags[face] = drag
    s.draggers[face] = dragger


@wp.kernel
def weigh_stresses(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, s: Stresses) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, count = cell_at(grid, tiles, n), int(0)
        extent = s.extents[cell]
        for axis in range(3):
            face, stretch, shear = 3 * cell + axis, float(0.0), float(0.0)
            s.masses[face] = 0.0
            if _has_mass(grid, boundary, fields, cell, axis):
                count += 1
                _weigh_face(grid, boundary, fields, s, cell, axis)
                upper = boundary.openings[face_of(grid, cell, axis, 1)]
                opening = wp.where(upper > 0.0, wp.max(boundary.openings[face], upper), 0.0)
                stretch = 2.0 * extent[0] * extent[1] * extent[2] * opening
            if boundary.openings[3 * cell + (axis + 1) % 3] > 0.0:
                shear = _shear_weight(grid, boundary, fields, s, cell, axis)
            s.stretches[face] = stretch
            s.shears[face] = shear
        s.counts[cell] = count


@wp.kernel
def squeeze_cells(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, s: Stresses, u: wp.array[float]) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, inflow = cell_at(grid, tiles, n), float(0.0)
        if s.squeezes[cell][1] > 0.0:
            for axis in range(3):
                low, high = face_of(grid, cell, axis, 0), face_of(grid, cell, axis, 1)
                inflow += boundary.openings[low] * u[low] - boundary.openings[high] * u[high]
            s.squeezes[cell] = BULK * wp.vec2(inflow, 1.0)


@wp.func
def resistance(grid: Grid, s: Stresses, u: wp.array[float], face: int) -> wp.vec2:
    """The force with which the liquid around a face resists the velocities `u`, and how that grows with its own."""
    a = face % 3
    own, along = u[face], 3 * grid.stride[a]
    above, below = s.stretches[face], s.stretches[face - along]
    total = above * wp.vec2(own - u[face + along], 1.0) + below * wp.vec2(own - u[face - along], 1.0)
    for turn in range(1, 3):
        b, c = (a + turn) % 3, (a + 3 - turn) % 3
        across, other, edge = 3 * grid.stride[b], face - a + b, face - a + c
        low = (own - u[face - across]) + (u[other] - u[other - along])
        high = (u[face + across] - own) + (u[other + across] - u[other + across - along])
        total += s.shears[edge] * wp.vec2(low, 1.0) + s.shears[edge + across] * wp.vec2(-high, 1.0)
    return total
