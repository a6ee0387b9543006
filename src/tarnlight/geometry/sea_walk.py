"""A line's walk over the heights of waves: by large blocks, by small ones, then by cells, with a quadratic in each.

Far from the eye, where the waves are under a pixel high, open water is a plane. All lengths are in cells of the field.
"""

import warp as wp

from tarnlight.compute.intrinsics import least, most
from tarnlight.geometry.sea_field import SeaField, block_of, cell_under, corner_heights, node_of, wrap
from tarnlight.geometry.surface import reciprocal, slabs

MISSED = 1.0e30
NUDGE = 1.0e-3  # takes a point on a face into the cell ahead


@wp.func
def wavy_box(sea: SeaField, eye: wp.vec3, pitch: float) -> tuple[wp.vec3, wp.vec3]:
    """It holds the first tile."""
    reach = wp.vec3(most(sea.extremes[1] - sea.extremes[0], 0.0) / pitch)
    lower, upper = (
        wp.min(eye - reach, wp.vec3()),
        wp.max(eye + reach, wp.vec3(float(sea.size[0]), 0.0, float(sea.size[1]))),
    )
    return wp.vec3(lower[0], -1.0e9, lower[2]), wp.vec3(upper[0], 1.0e9, upper[2])


@wp.func
def _beyond(height: float, origin: float, inverse: float, side: float, span: wp.vec2) -> wp.vec2:
    """The part of a span in which the line is past a height: under it if its `side` is the air's."""
    t = (height - origin) * inverse
    return wp.where(side * inverse < 0.0, wp.vec2(most(span[0], t), span[1]), wp.vec2(span[0], least(span[1], t)))


@wp.func
def _root_in_cell(corners: wp.vec4, p: wp.vec3, d: wp.vec3, side: float) -> float:
    along_x, along_z = corners[1] - corners[0], corners[2] - corners[0]
    twist = corners[3] - corners[2] - along_x
    gap = side * (p[1] - corners[0] - along_x * p[0] - (along_z + twist * p[0]) * p[2])
    rate = side * (d[1] - (along_x + twist * p[2]) * d[0] - (along_z + twist * p[0]) * d[2])
    square = rate * rate + 4.0 * side * twist * d[0] * d[2] * gap
    divisor = wp.sqrt(most(square, 0.0)) - rate
    return wp.where(gap < 0.0, 0.0, wp.where(square >= 0.0 and divisor > 0.0, 2.0 * gap / divisor, MISSED))


@wp.func
def walk(sea: SeaField, o: wp.vec3, d: wp.vec3, side: float, whole: wp.vec2) -> float:
    """Every size takes the same steps, so that the rays of a warp stay together."""
    inverse, top = reciprocal(d), wp.where(side > 0.0, 1, 0)
    ahead = wp.vec3(wp.copysign(1.0, inverse[0]), 0.0, wp.copysign(1.0, inverse[2]))
    span, size = _beyond(sea.extremes[top], o[1], inverse[1], side, whole), most(wp.abs(o[0]), wp.abs(o[2]))
    # Where it is; and where it is done with the small block and the large one that it has entered.
    t = wp.vec3(span[0], 0.0, 0.0)
    while t[0] < span[1]:
        now, shift = float(t[0]), wp.where(t[0] < t[1], 0, wp.where(t[0] < t[2], 2, 4))
        p, nudge = o + now * d, NUDGE + 5.0e-7 * (size + now)
        cell = cell_under(p + nudge * ahead)
        at, corner = wrap(sea, cell), wp.vec2(float((cell[0] >> shift) << shift), float((cell[1] >> shift) << shift))
        faces = corner + (0.5 * float(1 << shift)) * wp.vec2(ahead[0] + 1.0, ahead[2] + 1.0)
        leave = least(most(least((faces[0] - o[0]) * inverse[0], (faces[1] - o[2]) * inverse[2]), now + nudge), span[1])
        t[0] = leave
        if shift == 0:
            root = now + _root_in_cell(
                corner_heights(sea, node_of(sea, at)), p - wp.vec3(corner[0], 0.0, corner[1]), d, side
            )
            if root <= leave:
                return root
        else:
            bounds = sea.ranges[wp.where(shift == 4, sea.first_large, 0) + block_of(sea, at, shift)]
            within = _beyond(wp.where(top == 1, bounds[1], bounds[0]), o[1], inverse[1], side, wp.vec2(now, leave))
            if within[0] < within[1]:
                t = wp.vec3(within[0], wp.where(shift == 2, within[1], 0.0), wp.where(shift == 2, t[2], within[1]))
    return MISSED


@wp.func
def first_wave(sea: SeaField, eye: wp.vec3, pitch: float, o: wp.vec3, d: wp.vec3, length: float, wet: bool) -> float:
    """How far along `o + t d` it first changes side, but for the columns that bricks hold; or MISSED."""
    side, inverse = wp.where(wet, -1.0, 1.0), reciprocal(d)
    lower, upper = wavy_box(sea, eye, pitch)
    wavy = slabs(lower, upper, o, inverse)
    level = wp.where(side * d[1] < 0.0 and sea.is_open, most((sea.extremes[2] - o[1]) * inverse[1], 0.0), MISSED)
    if level >= wavy[0] and wavy[1] > most(wavy[0], 0.0):
        found = walk(sea, o, d, side, wp.vec2(most(wavy[0], 0.0), least(wavy[1], length)))
        level = wp.where(found < MISSED, found, most(level, wavy[1]))
    return wp.where(level <= length, level, MISSED)
