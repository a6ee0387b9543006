"""A line's walk through the liquid's field: by groups of bricks, by bricks, then by cells, with a cubic in each.

The field is no bound on distance, so nothing here skips a cell that the surface crosses.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch, fetch4, least, most
from tarnlight.compute.kernels import record
from tarnlight.compute.packing import xyz
from tarnlight.geometry import cubic
from tarnlight.geometry.bricks import ROW, SIDE, BrickField, brick_number, node_index
from tarnlight.geometry.sea_field import SeaField
from tarnlight.geometry.surface import (
    reciprocal,
    slabs,
)

OVERLAP = 5.0e-4  # in cells: each is searched this far into its neighbours, so that no root hides on a face
UNEVEN = 1.0
CLEARANCE = 2.0  # cells that a ray must run on, past a simplified surface, with no solid in its way
GROUP = 4  # bricks along a group, which a ray can pass in one step


@wp.struct
class Clock:
    time: wp.float64
    elapsed: float  # since the previous frame
    eye: wp.vec3
    tolerance: float  # the error allowed in the surface's place, over its distance from the eye
    pitch: float  # the angle of a pixel
    blur: float  # and that within which the ripples on waves are averaged


@wp.struct
class LiquidSurface:
    field: BrickField
    sea: SeaField  # empty in a liquid with no waves
    groups: wp.vec3i
    # Two corners for each group and for each slot, in cells from its own corner: the box that holds its surface.
    # The lower corner is counted back from the far side, so that both only grow, and zeros are an empty box.
    # A brick's upper corner carries UNEVEN unless the box has water all along one level face, and air along the other.
    boxes: wp.array[wp.vec4]
    first_brick: int  # box: those of the groups come before
    waves: wp.array[wp.vec4]  # see `ripple_waves`
    clock: wp.array[Clock]
    object: int


@record
class Line:
    """A ray in cells."""

    origin: wp.vec3
    direction: wp.vec3
    inverse: wp.vec3
    nudge: wp.vec3  # takes a point on a face into the cell ahead
    far_side: wp.vec3  # the corner of a unit cube that lies ahead
    side: float  # the field's sign at the origin
    length: float
    tolerance: float  # see `Clock`


@wp.struct
class Crossing:
    node: int  # the first corner of its cell, or -1 if there is none
    start: float  # how far along the ray the cubic starts, in cells
    point: wp.vec3  # where that is, within the cell
    cubic: wp.vec4
    bracket: wp.vec2
    slack: float  # how far above or below the true surface it may lie, in cells


@record
class Walk:
    """Along a line, by groups and bricks."""

    t: float  # where it goes on
    end: float
    group: wp.vec2  # where it leaves the box of the group that it is in, and that group
    slot: int  # of the brick that it has come to, or negative
    corner: wp.vec3
    span: wp.vec2  # within that brick's box


@wp.func
def no_crossing() -> Crossing:
    crossing = Crossing()
    crossing.node = -1
    return crossing


@wp.func
def _floor(p: wp.vec3, last: wp.vec3i) -> wp.vec3i:
    return wp.min(wp.max(wp.vec3i(p), wp.vec3i()), last)


@wp.func
def cell_face(values: wp.array[float], node: int) -> wp.vec4:
    return wp.vec4(
        fetch(values, node), fetch(values, node + 1), fetch(values, node + ROW), fetch(values, node + ROW + 1)
    )


@wp.func
def _lowest(v: wp.vec4) -> float:
    return least(least(v[0], v[1]), least(v[2], v[3]))


@wp.func
def _leave(line: Line, corner: wp.vec3, side: float, now: float) -> float:
    """When the line is out of the cube at `corner`; always later than `now`."""
    t = wp.cw_mul(corner + side * line.far_side + 0.5 * line.nudge - line.origin, line.inverse)
    return most(least(least(t[0], t[1]), t[2]), now + OVERLAP) * 1.0000005


@wp.func
def _through_box(line: Line, boxes: wp.array[wp.vec4], i: int, corner: wp.vec3, side: float, span: wp.vec2) -> wp.vec2:
    """The part of `span` that lies in a box; it is empty if the first is not less than the second."""
    back, upper = xyz(fetch4(boxes, 2 * i)), xyz(fetch4(boxes, 2 * i + 1))
    inside = slabs(wp.vec3(side) - back, upper, line.origin - corner, line.inverse)
    return wp.vec2(most(inside[0], span[0]), wp.where(upper[0] > 0.0, least(inside[1], span[1]), -1.0))


@wp.func
def _passes_slab(liquid: LiquidSurface, line: Line, slot: int, corner: wp.vec3, span: wp.vec2) -> bool:
    """Whether the line goes right through a level slab that holds the surface, and that the camera cannot resolve.

    It must then cross the true surface there, so to take the slab's middle opens no crack.
    """
    box = liquid.first_brick + slot
    back, upper = fetch4(liquid.boxes, 2 * box), fetch4(liquid.boxes, 2 * box + 1)
    field, thickness = liquid.field, upper[1] + back[1] - float(SIDE)
    distance = wp.length(corner + wp.vec3(0.5 * float(SIDE)) - (liquid.clock[0].eye - field.origin) / field.spacing)
    fine = upper[3] != UNEVEN and 0.5 * thickness < line.tolerance * (distance - float(SIDE))
    through = (span[1] - span[0]) * wp.abs(line.direction[1]) > 0.99 * thickness
    return fine and through and span[0] > 0.0 and span[1] + CLEARANCE < line.length


@wp.func
def _next_box(liquid: LiquidSurface, line: Line, start: Walk) -> Walk:
    """On to the next brick whose box the line enters. A group and a brick take the same steps, so that the rays of a
    warp stay together whichever they are at."""
    field, walk = liquid.field, Walk(start.t, start.end, start.group, -1, wp.vec3(), wp.vec2())
    while walk.t < walk.end and walk.slot < 0:
        in_group = walk.t < walk.group[0]
        side, counts = (
            wp.where(in_group, float(SIDE), float(GROUP * SIDE)),
            wp.where(in_group, field.bricks, liquid.groups),
        )
        p = line.origin + walk.t * line.direction + line.nudge
        cube = _floor(p * wp.where(in_group, 1.0 / float(SIDE), 1.0 / float(GROUP * SIDE)), counts - wp.vec3i(1))
        number = brick_number(counts, cube)
        slot = field.table[wp.where(in_group, number, 0)][0]
        box = wp.where(in_group, liquid.first_brick + wp.max(slot, 0), number)
        walk.corner = wp.vec3(cube) * side
        walk.span = _through_box(line, liquid.boxes, box, walk.corner, side, wp.vec2(walk.t, walk.end))
        is_met, leave = walk.span[0] < walk.span[1], _leave(line, walk.corner, side, walk.t)
        if in_group:
            walk.slot = wp.where(is_met, slot, -1)
            walk.t = wp.where(leave < walk.group[0], leave, most(leave, walk.group[1]))
        else:
            walk.group = wp.vec2(wp.where(is_met, walk.span[1], 0.0), leave)
            walk.t = wp.where(is_met, walk.span[0], leave)
    return walk


@wp.func
def _cross_brick(liquid: LiquidSurface, line: Line, slot: int, corner: wp.vec3, span: wp.vec2) -> Crossing:
    field = liquid.field
    t = span[0]
    crossing = no_crossing()
    if line.tolerance > 0.0 and _passes_slab(liquid, line, slot, corner, span):
        crossing.start = 0.5 * (span[0] + span[1])
        middle = line.origin - corner + crossing.start * line.direction
        within = _floor(middle, wp.vec3i(SIDE - 1))
        crossing.node = node_index(slot, within[0], within[1], within[2])
        crossing.point = middle - wp.vec3(within)
        crossing.slack = 0.5 * (span[1] - span[0]) * wp.abs(line.direction[1])
    while t < span[1] and crossing.node < 0:
        p = line.origin - corner + t * line.direction
        cell = _floor(p + line.nudge, wp.vec3i(SIDE - 1))
        leave = _leave(line, corner + wp.vec3(cell), 1.0, t)
        node = node_index(slot, cell[0], cell[1], cell[2])
        low, high = line.side * cell_face(field.values, node), line.side * cell_face(field.values, node + ROW * ROW)
        if least(_lowest(low), _lowest(high)) <= 0.0:
            crossing.start = t
            crossing.point = p - wp.vec3(cell)
            crossing.cubic = cubic.along_ray(low, high, crossing.point, line.direction)
            crossing.bracket = cubic.first_bracket(crossing.cubic, least(leave, span[1]) - t)
            crossing.node = wp.where(crossing.bracket[0] >= 0.0, node, -1)
        t = leave
    return crossing


@wp.func
def first_crossing(
    liquid: LiquidSurface, o: wp.vec3, d: wp.vec3, length: float, wet: bool, tolerance: float
) -> Crossing:
    """The first change of side along `o + t d`, all in cells: by groups, then bricks, then cells."""
    field = liquid.field
    inverse = reciprocal(d)
    ahead = wp.vec3(wp.copysign(1.0, inverse[0]), wp.copysign(1.0, inverse[1]), wp.copysign(1.0, inverse[2]))
    line = Line(
        o, d, inverse, 2.0 * OVERLAP * ahead, 0.5 * ahead + wp.vec3(0.5), wp.where(wet, -1.0, 1.0), length, tolerance
    )
    whole = slabs(
        wp.vec3(field.crossed[0]) - wp.vec3(OVERLAP), wp.vec3(field.crossed[1]) + wp.vec3(OVERLAP), o, inverse
    )
    walk = Walk(most(whole[0], 0.0), least(whole[1], length), wp.vec2(), -1, wp.vec3(), wp.vec2())
    while walk.t < walk.end:
        walk = _next_box(liquid, line, walk)
        if walk.slot >= 0:
            crossing = _cross_brick(liquid, line, walk.slot, walk.corner, walk.span)
            if crossing.node >= 0:
                return crossing
    return no_crossing()
