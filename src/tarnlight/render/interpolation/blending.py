"""A frame between two. Each pixel finds the nearest surface that passes through it, and reads it in whichever frames
show it. At a moving outline, what now lies behind takes the place of what lay behind it there.

Light that does not move with its surface, such as a shadow or a caustic, so fades from one frame's into the other's.
"""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.render.film import Film
from tarnlight.render.interpolation.guesses import best_motion
from tarnlight.render.interpolation.reading import Colors, Reading, read_surface
from tarnlight.render.interpolation.tracks import (
    BACK,
    EARLIER,
    FRONT,
    LATER,
    NEARER,
    RINGS,
    SKIRT,
    Pair,
    are_distinct,
    are_parted,
    bid,
    corner_of,
    depth_of,
    motion_along,
    place_in,
    searched,
    source_at,
    winner_of,
)
from tarnlight.render.view import centre_of, unflat

kernel_module(__name__)


@wp.kernel
def land(first: int, pair: Pair, layer: int) -> None:
    """A source bids its depth for the four pixels around its place, which closes cracks. An outline bids for nine, and
    so takes its skirt along; but for one if it is behind, where no third layer could take the skirt's place."""
    source = first + wp.tid()
    share, fringe = pair.shutter[0].share, int(pair.fringes[source])
    shift = motion_along(pair.tracks[source]) * (share - float(source // pair.pixels))
    width = wp.where(fringe == 0, 2, wp.where(layer == FRONT, 3, 1))
    corner = corner_of(centre_of(unflat(pair.size, source % pair.pixels)) + shift - wp.vec2(0.5 * float(width - 2)))
    for n in range(wp.where(fringe == SKIRT, 0, width * width)):
        pixel = corner + wp.vec2i(n % width, n // width)
        if layer == FRONT:
            bid(pair, FRONT, pixel, depth_of(pair, source, share), source)
        elif are_distinct(pair, source, wp.max(winner_of(pair, FRONT, pixel), 0)):
            bid(pair, BACK, pixel, depth_of(pair, source, share), source)


@wp.func
def _read(pair: Pair, pixel: wp.vec2i, motion: wp.vec2, source: int, is_crossed: bool) -> Reading:
    """The mean of the two frames, by how near they are and how well they show the surface."""
    total = Reading()
    for side in range(rolled(2)):
        found = read_surface(pair, side, place_in(pair, side, pixel, motion), source, is_crossed)
        weight = found.trust * wp.max(wp.where(side == 0, 1.0 - pair.shutter[0].share, pair.shutter[0].share), 1.0e-6)
        total.colors += found.colors * weight
        total.gap += found.gap * weight
        total.backdrop += found.backdrop * weight
        total.trust += weight
    total.colors /= total.trust
    total.gap /= total.trust
    total.backdrop /= total.trust
    return total


@wp.func
def _behind(pair: Pair, pixel: wp.vec2i, front: int) -> wp.vec3i:
    """A pixel and a source there, or -1, for what lies behind the `front` source, which may be -1 too.

    Where neither frame saw that, the farthest surface of the nearest pixels stands in for it.
    """
    best = wp.vec3i(pixel[0], pixel[1], winner_of(pair, BACK, pixel))
    hider = wp.min(pair.tracks[source_at(pair, EARLIER, pixel)][2], pair.tracks[source_at(pair, LATER, pixel)][3])
    farthest = float(wp.where(front < 0, NEARER * hider, depth_of(pair, wp.max(front, 0), 0.5)))
    for step in range(9 * RINGS):
        if step % 9 == 0 and best[2] >= 0:
            return best
        other = searched(pixel, step)
        source = winner_of(pair, BACK, other)
        source = wp.where(source < 0, winner_of(pair, FRONT, other), source)
        if source >= 0 and pair.fringes[wp.max(source, 0)] == wp.uint8(0):
            depth = depth_of(pair, source, 0.5)
            if depth > farthest and (front < 0 or are_distinct(pair, source, wp.max(front, 0))):
                best = wp.vec3i(other[0], other[1], source)
                farthest = depth
    return best


@wp.func
def _laid_over(front: Reading, back: Colors) -> Colors:
    """The outline keeps its anti-aliasing, since only the difference between the two backdrops is added."""
    swapped = front.colors - front.backdrop + back * front.gap
    return wp.min(wp.max(swapped, wp.min(front.colors, back)), wp.max(front.colors, back))


@wp.kernel
def blend(first: int, pair: Pair, misfits: wp.array[wp.vec4], film: Film) -> None:
    i = first + wp.tid()
    pixel = unflat(pair.size, i)
    source, motion = winner_of(pair, FRONT, pixel), wp.vec2()
    if source >= 0:
        motion = best_motion(pair, misfits, pixel, source)
    passing = winner_of(pair, BACK, pixel)
    front = _read(pair, pixel, motion, source, passing >= 0 and are_parted(pair, wp.max(passing, 0), wp.max(source, 0)))
    if source < 0 or front.gap > 0.0:
        behind = _behind(pair, pixel, source)
        if behind[2] >= 0:
            back = _read(pair, wp.vec2i(behind[0], behind[1]), motion_along(pair.tracks[behind[2]]), behind[2], True)
            front.colors = wp.where(source < 0, back.colors, _laid_over(front, back.colors))
    film.color[i] = wp.spatial_top(front.colors)
    film.picture[i] = wp.vec3ub(wp.spatial_bottom(front.colors) + wp.vec3(0.5))
