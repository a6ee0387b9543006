"""The colours of one surface at a place in a traced frame, without those of whatever hides it there."""

from typing import TypeAlias

import warp as wp

from tarnlight.render.denoise.trails import catmull_rom
from tarnlight.render.interpolation.tracks import (
    Pair,
    are_distinct,
    are_parted,
    corner_of,
    is_behind,
    nearness,
    source_at,
)
from tarnlight.render.view import centre_of, inside

BORROWED = 0.06  # at an outline, the weight of the pixels beyond the nearest four
FRINGE = 0.005  # and that of one which may hold some of another surface's colour
ALIKE = 0.02  # the squared contrast under which two sides cannot be told apart by their light
FAINT = 1.0e-12  # a weight that counts only where there is no other

Colors: TypeAlias = wp.spatial_vector
"""The radiance, and then the levels of the picture."""


@wp.struct
class Reading:
    colors: Colors
    gap: float  # the share of the place that lies beyond the surface's outline
    backdrop: Colors  # what that adds to the colours
    trust: float


@wp.struct
class Sum:
    colors: Colors
    weight: float
    cover: float  # of the place


@wp.func
def _colors(pair: Pair, source: int) -> Colors:
    return wp.spatial_vector(pair.film.color[source], wp.vec3(pair.film.picture[source]))


@wp.func
def _bicubic(pair: Pair, side: int, place: wp.vec2) -> Colors:
    """As sharp as a traced frame, but held within the nearest four pixels so that it does not ring."""
    corner = corner_of(place)
    across, down = catmull_rom(place[0] - centre_of(corner)[0]), catmull_rom(place[1] - centre_of(corner)[1])
    total, lowest, highest = Colors(), Colors(3.0e38), Colors(-3.0e38)
    for y in range(4):
        for x in range(4):
            colors = _colors(pair, source_at(pair, side, corner + wp.vec2i(x - 1, y - 1)))
            total += colors * (across[x] * down[y])
            if x > 0 and x < 3 and y > 0 and y < 3:
                lowest = wp.min(lowest, colors)
                highest = wp.max(highest, colors)
    return wp.min(wp.max(total, lowest), highest)


@wp.func
def _is_inner(pair: Pair, side: int, corner: wp.vec2i, source: int) -> bool:
    """Whether the sixteen pixels around a place all show the source's surface."""
    for n in range(4):
        at = source_at(pair, side, corner + wp.vec2i(n & 1, n >> 1))
        if pair.fringes[at] != wp.uint8(0) or are_parted(pair, at, source):
            return False
    return True


@wp.func
def _sorted(pair: Pair, side: int, place: wp.vec2, source: int, is_crossed: bool) -> tuple[Sum, Sum, int]:
    """Of the sixteen pixels around a place: those of the surface, those behind it, and how many hide it."""
    corner, own, beyond, hiding = corner_of(place), Sum(), Sum(), int(0)
    for step in range(16):
        pixel = corner + wp.vec2i(step % 4 - 1, step // 4 - 1)
        at, near, wide = source_at(pair, side, pixel), nearness(pixel, place, 1.0), nearness(pixel, place, 2.0)
        weight = (near + BORROWED * wide) * wp.where(pair.fringes[at] != wp.uint8(0), FRINGE, 1.0)
        if are_distinct(pair, at, source) and is_behind(pair, at, source, side):
            beyond.colors += _colors(pair, at) * weight
            beyond.weight += weight
            beyond.cover += near + BORROWED * BORROWED * wide
        elif are_parted(pair, at, source) or (is_crossed and are_distinct(pair, at, source)):
            hiding += 1
        else:
            own.colors += _colors(pair, at) * weight
            own.weight += weight
            own.cover += near + BORROWED * BORROWED * wide
    return own, beyond, hiding


@wp.func
def _gap_by_color(found: Reading, own: Sum, beyond: Sum) -> float:
    """Labels place an outline only to half a pixel. Where its two sides differ, the mix of their light says more."""
    inner, outer = wp.spatial_top(own.colors) / own.weight, wp.spatial_top(beyond.colors) / beyond.weight
    doubt = ALIKE * (wp.length_sq(inner) + wp.length_sq(outer)) + FAINT
    along = wp.dot(wp.spatial_top(found.colors) - inner, outer - inner)
    gap = (along + doubt * found.gap) / (wp.length_sq(outer - inner) + doubt)
    return wp.clamp(gap, wp.max(found.gap - 0.5, 0.0), wp.min(found.gap + 0.5, 1.0))


@wp.func
def read_surface(pair: Pair, side: int, place: wp.vec2, source: int, is_crossed: bool) -> Reading:
    """With a `source` of -1 it reads whatever is there. Where surfaces cross, even an object that moves with this one
    is kept out of it."""
    corner, found = corner_of(place), Reading()
    found.colors = _bicubic(pair, side, place)
    found.trust = wp.where(inside(pair.size, corner_of(place + wp.vec2(0.5))), 1.0, 1.0e-6)
    if source < 0 or (not is_crossed and _is_inner(pair, side, corner, wp.max(source, 0))):
        return found
    own, beyond, hiding = _sorted(pair, side, place, source, is_crossed)
    found.gap = beyond.cover / (own.cover + beyond.cover + FAINT)
    if hiding == 0 and wp.min(own.weight, beyond.weight) > 0.0:
        found.gap = _gap_by_color(found, own, beyond)
    found.backdrop = beyond.colors * (found.gap / (beyond.weight + FAINT))
    if hiding > 0:
        found.colors = (own.colors + found.colors * FAINT) / (own.weight + FAINT)
        found.backdrop = found.colors * found.gap
        found.trust *= wp.min(own.weight + beyond.weight, 1.0) + FAINT
    return found
