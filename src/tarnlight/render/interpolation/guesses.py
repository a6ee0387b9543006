"""How the picture in water or glass moves, which is seldom as its surface does.

Foam goes with the flow. Ripples stay at the surface, the bed lies deeper, and a reflection may be as far as the sky:
only the camera moves those three. The guess along which the two frames agree best is followed.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.render.interpolation.tracks import (
    EARLIER,
    FRONT,
    LATER,
    SKY,
    Pair,
    corner_of,
    finite,
    motion_along,
    nearness,
    place_in,
    source_at,
    still_track,
    winner_of,
)
from tarnlight.render.view import flat_within, inside, unflat

kernel_module(__name__)

FLOW, SURFACE, BED, REFLECTION = 0, 1, 2, 3
UNFIT = 1.0e3  # the misfit of a guess that leaves its object
GRAIN = 2.0  # levels of the picture: misfits that differ by less say nothing
WINDOW = 7  # pixels, across which they are compared
DOUBT = 0.6  # of a reflection's fit: it lies far from the others, and among ripples would often fit by chance
KEENNESS = 12.0  # the power of its fit that a guess counts by


@wp.func
def _is_clear(pair: Pair, source: int) -> bool:
    return finite(pair.film.opaque_depth[source]) > finite(pair.film.depth[source])


@wp.func
def _guess(pair: Pair, source: int, number: int) -> wp.vec2:
    if number == FLOW:
        return motion_along(pair.tracks[source])
    depth = wp.where(number == SURFACE, pair.film.depth[source], pair.film.opaque_depth[source])
    return motion_along(still_track(pair, source, wp.where(number == REFLECTION, SKY, finite(depth))))


@wp.func
def _glance(pair: Pair, side: int, place: wp.vec2, source: int) -> wp.vec4:
    """The picture there, and the share of it that is the source's object."""
    corner, total = corner_of(place), wp.vec4()
    for n in range(4):
        pixel = corner + wp.vec2i(n & 1, n >> 1)
        at = source_at(pair, side, pixel)
        shown = wp.vec3(pair.film.picture[at])
        own = wp.where(inside(pair.size, pixel) and pair.film.id[at] == pair.film.id[source], 1.0, 0.0)
        total += wp.vec4(shown[0], shown[1], shown[2], own) * nearness(pixel, place, 1.0)
    return total


@wp.kernel
def try_guesses(first: int, pair: Pair, misfits: wp.array[wp.vec4]) -> None:
    """How much the two pictures differ along each guess."""
    i = first + wp.tid()
    pixel = unflat(pair.size, i)
    source, misfit = winner_of(pair, FRONT, pixel), wp.vec4(UNFIT)
    if source >= 0 and _is_clear(pair, wp.max(source, 0)):
        for number in range(4):
            motion = _guess(pair, source, number)
            before = _glance(pair, EARLIER, place_in(pair, EARLIER, pixel, motion), source)
            after = _glance(pair, LATER, place_in(pair, LATER, pixel, motion), source)
            misfit[number] = wp.where(wp.min(before[3], after[3]) > 0.9, wp.length(before - after) + GRAIN, UNFIT)
    misfits[i] = misfit


@wp.func
def _within_both(pair: Pair, pixel: wp.vec2i, source: int) -> wp.vec2i:
    """Near the picture's edge there is only one frame to go by, so the guesses are judged further in."""
    share, motion = pair.shutter[0].share, wp.abs(motion_along(pair.tracks[source]))
    margin = corner_of(motion * wp.max(share, 1.0 - share) + wp.vec2(2.0))
    judged = wp.min(wp.max(pixel, margin), pair.size - margin - wp.vec2i(1))
    other = winner_of(pair, FRONT, judged)
    return wp.where(other >= 0 and pair.film.id[wp.max(other, 0)] == pair.film.id[source], judged, pixel)


@wp.func
def best_motion(pair: Pair, misfits: wp.array[wp.vec4], pixel: wp.vec2i, source: int) -> wp.vec2:
    """For the source that is in front at a pixel. Refraction puts the bed between two guesses, so they are mixed."""
    if not _is_clear(pair, source):
        return motion_along(pair.tracks[source])
    judged = _within_both(pair, pixel, source)
    own, sums, counts = misfits[flat_within(pair.size, judged)], wp.vec4(), wp.vec4()
    if own[FLOW] >= UNFIT:
        return motion_along(pair.tracks[source])
    for step in range(WINDOW * WINDOW):
        offset = wp.vec2i(step % WINDOW, step // WINDOW) - wp.vec2i(WINDOW // 2)
        misfit = misfits[flat_within(pair.size, judged + offset)]
        for number in range(4):
            counted = wp.where(wp.max(misfit[number], misfit[FLOW]) < UNFIT, 1.0, 0.0)
            sums[number] += counted * misfit[number]
            counts[number] += counted
    total = wp.vec3()
    for number in range(4):
        if own[number] < UNFIT:
            fit = (sums[FLOW] / counts[FLOW]) / (sums[number] / counts[number])
            fit *= wp.where(number == REFLECTION, DOUBT, 1.0)
            motion = _guess(pair, source, number)
            total += wp.vec3(motion[0], motion[1], 1.0) * wp.pow(wp.min(fit, 8.0), KEENNESS)
    return wp.vec2(total[0], total[1]) / total[2]
