"""Where each pixel of two frames lies in the other.

The later frame's `motion` says so for its own pixels. The earlier frame's take theirs from those that came from them.
"""

# mypy: disable-error-code="empty-body"

import warp as wp

from tarnlight.compute.intrinsics import either
from tarnlight.compute.kernels import kernel_module
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import Lens, direction_through, pixel_of
from tarnlight.render.film import Film
from tarnlight.render.view import centre_of, flat, flat_within, inside, unflat

kernel_module(__name__)

EARLIER, LATER = 0, 1
FRONT, BACK = 0, 1  # layers
OUTLINE, SKIRT = 1, 2  # bits of a fringe
APART = 0.75  # pixels, between the motions of two surfaces that slide over each other
NEARER = 0.9  # the depth of a part of an object, over that of another part that it hides
SKY = 1.0e12  # metres: the depth of nothing
STRAYING = 0.3  # in the logarithm of depth, from where a point would be had it stood still
RINGS = 6  # of a search, each twice as wide as the last


@wp.struct
class Shutter:
    earlier: Lens
    later: Lens
    older: Lens
    pace: float  # the time between the two frames, over that before them; zero if nothing came before
    share: float  # of the way from the earlier to the later


@wp.struct
class Pair:
    size: wp.vec2i
    pixels: int
    film: Film  # the earlier frame's pixels, and then the later's; an index into it is a *source*
    tracks: wp.array[wp.vec4]  # by source: the motion from earlier to later, and the depth in each
    fringes: wp.array[wp.uint8]  # by source: see `find_fringes`
    bids: wp.array[wp.int64]  # by layer and then pixel: see `bid`
    shutter: wp.array[Shutter]


@wp.func_native(
    either(
        "if (bids.data[i] < value) atomicMax((long long*)bids.data + i, (long long)value);",
        "if (bids.data[i] < value) __atomic_fetch_max(bids.data + i, value, 0);",
    )
)
def _raise_bid(bids: wp.array[wp.int64], i: int, value: wp.int64) -> None: ...


@wp.func
def bid(pair: Pair, layer: int, pixel: wp.vec2i, cost: float, source: int) -> None:
    """The lowest cost, from zero up, wins the pixel in whatever order the bids come; of equals, the last source."""
    if inside(pair.size, pixel):
        rank = 0x7FFFFFFF - wp.cast(cost, wp.int32)
        at = layer * pair.pixels + flat(pair.size, pixel)
        _raise_bid(pair.bids, at, (wp.int64(rank) << wp.int64(32)) | wp.int64(source + 1))


@wp.func
def winner_of(pair: Pair, layer: int, pixel: wp.vec2i) -> int:
    """A source, or -1."""
    if not inside(pair.size, pixel):
        return -1
    return int(pair.bids[layer * pair.pixels + flat(pair.size, pixel)] & wp.int64(0x7FFFFFFF)) - 1


@wp.func
def corner_of(place: wp.vec2) -> wp.vec2i:
    """The first of the four pixels whose centres lie around a place."""
    p = wp.min(wp.max(place - wp.vec2(0.5), wp.vec2(-1.0e6)), wp.vec2(1.0e6))
    return wp.vec2i(int(wp.floor(p[0])), int(wp.floor(p[1])))


@wp.func
def nearness(pixel: wp.vec2i, place: wp.vec2, radius: float) -> float:
    """A tent; with a radius of 1 it is the pixel's bilinear weight."""
    away = wp.abs(centre_of(pixel) - place) / radius
    return wp.max(1.0 - away[0], 0.0) * wp.max(1.0 - away[1], 0.0)


@wp.func
def source_at(pair: Pair, side: int, pixel: wp.vec2i) -> int:
    return side * pair.pixels + flat_within(pair.size, pixel)


@wp.func
def searched(pixel: wp.vec2i, step: int) -> wp.vec2i:
    """The pixel of a search's `step`: a ring is a square of nine."""
    return pixel + wp.vec2i(step % 3 - 1, (step // 3) % 3 - 1) * (1 << (step // 9))


@wp.func
def motion_along(track: wp.vec4) -> wp.vec2:
    return wp.vec2(track[0], track[1])


@wp.func
def place_in(pair: Pair, side: int, pixel: wp.vec2i, motion: wp.vec2) -> wp.vec2:
    """Where the earlier or the later frame has what passes through a pixel of the frame between them."""
    return centre_of(pixel) + motion * (float(side) - pair.shutter[0].share)


@wp.func
def depth_of(pair: Pair, source: int, share: float) -> float:
    """At that share of the way from the earlier frame to the later."""
    return (1.0 - share) * pair.tracks[source][2] + share * pair.tracks[source][3]


@wp.func
def are_parted(pair: Pair, one: int, other: int) -> bool:
    """Whether two sources show surfaces that slide over each other."""
    if wp.length_sq(motion_along(pair.tracks[one] - pair.tracks[other])) <= APART * APART:
        return False
    ratio = depth_of(pair, one, 0.5) / depth_of(pair, other, 0.5)
    return pair.film.id[one] != pair.film.id[other] or ratio < NEARER or ratio * NEARER > 1.0


@wp.func
def are_distinct(pair: Pair, one: int, other: int) -> bool:
    return pair.film.id[one] != pair.film.id[other] or are_parted(pair, one, other)


@wp.func
def is_behind(pair: Pair, one: int, other: int, side: int) -> bool:
    return pair.tracks[one][2 + side] > pair.tracks[other][2 + side]


@wp.func
def _carried(lens: Lens, other: Lens, pixel: wp.vec2i, depth: float) -> wp.vec3:
    """How far a point that stands still seems to move from one lens to the other, and its depth there."""
    direction = direction_through(lens, centre_of(pixel))
    if depth >= SKY:
        turn = pixel_of(other, direction) - pixel_of(lens, direction)
        return wp.vec3(turn[0], turn[1], SKY)
    offset = direction * (depth / wp.where(lens.fisheye == 0, wp.dot(direction, lens.axes[2]), 1.0))
    moved = offset + (lens.position - other.position)
    shift = pixel_of(other, moved) - pixel_of(lens, offset)
    return wp.vec3(shift[0], shift[1], wp.where(other.fisheye == 0, wp.dot(moved, other.axes[2]), wp.length(moved)))


@wp.func
def finite(depth: float) -> float:
    return wp.where(depth < FAR, wp.clamp(depth, 1.0e-6, SKY), SKY)


@wp.func
def still_track(pair: Pair, source: int, depth: float) -> wp.vec4:
    """That of a point at `depth` behind the source's pixel, which only the camera moves."""
    pixel = unflat(pair.size, source % pair.pixels)
    if source < pair.pixels:
        onward = _carried(pair.shutter[0].earlier, pair.shutter[0].later, pixel, depth)
        return wp.vec4(onward[0], onward[1], depth, finite(onward[2]))
    back = _carried(pair.shutter[0].later, pair.shutter[0].earlier, pixel, depth)
    return wp.vec4(-back[0], -back[1], finite(back[2]), depth)


@wp.kernel
def track_later(first: int, pair: Pair) -> None:
    """Each pixel also bids for those that it came from, if they show the same object at about the right depth."""
    i = first + wp.tid()
    source = pair.pixels + i
    still, motion = still_track(pair, source, finite(pair.film.depth[source])), pair.film.motion[source]
    pair.tracks[source] = wp.vec4(motion[0], motion[1], still[2], still[3])
    corner = corner_of(centre_of(unflat(pair.size, i)) - motion)
    for n in range(4):
        pixel = corner + wp.vec2i(n & 1, n >> 1)
        if inside(pair.size, pixel):
            straying = wp.abs(wp.log(finite(pair.film.depth[flat(pair.size, pixel)]) / still[2]))
            if pair.film.id[flat(pair.size, pixel)] == pair.film.id[source] and straying < STRAYING:
                bid(pair, FRONT, pixel, straying, source)


@wp.func
def _own_motion(pair: Pair, i: int) -> wp.vec2:
    """That of an earlier pixel, less the camera's part. One that is hidden in the later frame moves as the nearest of
    its object does, or failing that as it did before."""
    pixel = unflat(pair.size, i)
    for step in range(-1, 9 * RINGS):
        source = winner_of(pair, FRONT, wp.where(step < 0, pixel, searched(pixel, wp.max(step, 0))))
        if source >= 0 and pair.film.id[wp.max(source, 0)] == pair.film.id[i]:
            return pair.film.motion[source] - motion_along(still_track(pair, source, pair.tracks[source][3]))
    back = _carried(pair.shutter[0].earlier, pair.shutter[0].older, pixel, finite(pair.film.depth[i]))
    return (pair.film.motion[i] + wp.vec2(back[0], back[1])) * pair.shutter[0].pace


@wp.kernel
def track_earlier(first: int, pair: Pair) -> None:
    i = first + wp.tid()
    own = _own_motion(pair, i)
    pair.tracks[i] = still_track(pair, i, finite(pair.film.depth[i])) + wp.vec4(own[0], own[1], 0.0, 0.0)


@wp.kernel
def find_fringes(first: int, pair: Pair) -> None:
    """Anti-aliasing mixes a pixel with a neighbour that it is parted from. The one in front is an outline, and the one
    behind a skirt."""
    source = first + wp.tid()
    pixel, side, fringe = unflat(pair.size, source % pair.pixels), source // pair.pixels, int(0)
    for step in range(9):
        other = source_at(pair, side, searched(pixel, step))
        if are_parted(pair, source, other):
            fringe |= wp.where(is_behind(pair, other, source, side), OUTLINE, SKIRT)
    pair.fringes[source] = wp.uint8(fringe)
