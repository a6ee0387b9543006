"""Where a pixel of the finished picture finds its history, and how far that is to be believed."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import direction_through
from tarnlight.render.denoise.layers import Layers, is_seen_through, turn_of
from tarnlight.render.labels import motion_of
from tarnlight.render.view import MOVED, VEILED, View, centre_of, flat, flat_within, growth, inside, is_edited, unflat

STEADY, RIPPLING, LONGEST = 8.0, 1.15, 1024.0  # passes: of a moving view, of one through moving water, of a still one
SLIDING, CRAWL = 0.4, 0.1  # pixels a pass
LAG = 0.5  # pixels
FAST, APART = 4.0, 16.0  # pixels: a motion that can uncover more than an outline, and the gap between two surfaces


@wp.func
def catmull_rom(t: float) -> wp.vec4:
    s = 1.0 - t
    return wp.vec4(-0.5 * t * s * s, 1.0 + t * t * (1.5 * t - 2.5), 1.0 + s * s * (1.5 * s - 2.5), -0.5 * s * t * t)


@wp.func
def resample(
    history: wp.array[wp.vec4], size: wp.vec2i, p: wp.vec2, low: wp.vec3, high: wp.vec3, trust: float
) -> wp.vec4:
    """Bicubic, since a bilinear history blurs a little more with every pass. It is held between `low` and `high`, which
    `trust` widens to take in the history's own pixels."""
    corner = wp.vec2i(int(wp.floor(p[0])) - 1, int(wp.floor(p[1])) - 1)
    across, down = catmull_rom(p[0] - wp.floor(p[0])), catmull_rom(p[1] - wp.floor(p[1]))
    total, least, most = wp.vec4(), wp.vec3(low), wp.vec3(high)
    for y in range(4):
        for x in range(4):
            past = fetch4(history, flat_within(size, corner + wp.vec2i(x, y)))
            total += across[x] * down[y] * past
            least = wp.where(x % 3 != 0 and y % 3 != 0, wp.min(least, xyz(past)), least)
            most = wp.where(x % 3 != 0 and y % 3 != 0, wp.max(most, xyz(past)), most)
    return join(wp.min(wp.max(xyz(total), wp.lerp(low, least, trust)), wp.lerp(high, most, trust)), total[3])


@wp.func
def _is_near(layers: Layers, view: View, i: int, other: wp.vec4) -> bool:
    place = fetch4(layers.places, turn_of(layers, view.now[0].sample) + i)
    return wp.length(xyz(other - place)) <= wp.where(bits_of(place) == 0, 0.0, APART * float(layers.motions[i][2]))


@wp.func
def _past_place(layers: Layers, view: View, p: wp.vec2, corner: int) -> wp.vec4:
    """In the previous pass, at a corner of the sixteen pixels that `resample` reads."""
    at = wp.vec2i(int(wp.floor(p[0])) + 3 * (corner & 1) - 1, int(wp.floor(p[1])) + 3 * (corner >> 1) - 1)
    return fetch4(layers.places, turn_of(layers, view.now[0].sample + 1) + flat_within(view.size, at))


@wp.func
def _was_hidden(layers: Layers, view: View, nearest: int, farthest: int, p: wp.vec2) -> bool:
    """Whether a pixel around `p` showed a surface that is neither of these two pixels'."""
    for corner in range(4):
        other = _past_place(layers, view, p, corner)
        if not _is_near(layers, view, nearest, other) and not _is_near(layers, view, farthest, other):
            return True
    return False


@wp.func
def _moves(layers: Layers, view: View, i: int) -> bool:
    """Whether the pixel's surface moves by more than the camera makes it."""
    place, motion = layers.places[turn_of(layers, view.now[0].sample) + i], wp.vec4(layers.motions[i])
    if view.now[0].shifted != MOVED or bits_of(place) == 0:
        return False
    along = direction_through(view.now[0].lens, centre_of(unflat(view.size, i)))
    own = motion_of(view, along, wp.length(xyz(place) - view.now[0].lens.position), wp.vec3())
    return wp.length(wp.vec2(motion[0], motion[1]) - own) > CRAWL + 0.002 * wp.length(own)


@wp.func
def _is_indirect(view: View, place: wp.vec4) -> bool:
    """Whether a pixel's motion may not be that of what it shows. The sky may be one that a mirror shows."""
    return is_seen_through(place) or (bits_of(place) == 0 and view.events > 0)


@wp.func
def _trust(layers: Layers, view: View, nearest: int, farthest: int, p: wp.vec2) -> float:
    """From 0 to 1: how far a history may be believed against this pass, whose samples can miss all of a fine detail.
    That takes a scene at rest but for voxel water, and nothing around `p` that slides past or is seen through glass."""
    if view.now[0].shifted == MOVED or view.now[0].elapsed > 0.0 or view.now[0].repose < 0:
        return 0.0
    now = turn_of(layers, view.now[0].sample)
    if _is_indirect(view, layers.places[now + nearest]) or _is_indirect(view, layers.places[now + farthest]):
        return 0.0
    motion = wp.vec4(layers.motions[nearest])
    own, apart = wp.vec2(motion[0], motion[1]), wp.vec4(layers.motions[farthest]) - motion
    sliding = wp.length(wp.vec2(apart[0], apart[1]))
    for corner in range(4):
        other = _past_place(layers, view, p, corner)
        if _is_indirect(view, other):
            return 0.0
        distance = wp.where(bits_of(other) == 0, FAR, wp.length(xyz(other) - view.now[0].lens.position))
        along = direction_through(view.now[0].lens, p + own + wp.vec2(0.5))
        sliding = wp.max(sliding, wp.length(motion_of(view, along, distance, wp.vec3()) - own))
    # Each reading between pixels widens a bright speck, so fast motion needs the neighbours' range too.
    return 1.0 - wp.smoothstep(0.25 * SLIDING, SLIDING, wp.max(sliding, 0.5 * wp.length(own)))


@wp.func
def _shows_edit(layers: Layers, view: View, pixel: wp.vec2i) -> bool:
    if view.now[0].edited_reach[0] == 0.0:
        return False
    eye, place = view.now[0].lens.position, layers.places[turn_of(layers, view.now[0].sample) + flat(view.size, pixel)]
    sky = eye + direction_through(view.now[0].lens, centre_of(pixel)) * wp.length(view.now[0].edited - eye) * 2.0
    return is_edited(view, eye, wp.where(bits_of(place) == 0, sky, xyz(place)))


@wp.func
def is_speckled(view: View, i: int) -> bool:
    """Whether the pixel has lately shown the foam of running voxel water."""
    return int(view.veiled[i]) > VEILED and view.now[0].stillness == 0 and not view.is_raw


@wp.func
def trail_of(layers: Layers, view: View, pixel: wp.vec2i) -> wp.vec4:
    """The pixel's motion, the most passes that its history counts for, and its `_trust`. It notes if it is fleeting."""
    i = flat(view.size, pixel)
    rippling = (
        view.now[0].elapsed > 0.0
        and is_seen_through(layers.places[turn_of(layers, view.now[0].sample) + i])
        and layers.settled[i][3] <= 1.0
    )
    now, before = (view.now[0].sample & 1) * layers.pixels, (~view.now[0].sample & 1) * layers.pixels
    layers.movers[now + i] = view.now[0].settling != 0 and view.now[0].history > 0 and layers.movers[before + i]
    if view.is_raw:
        return wp.vec4()
    view.is_fleeting[i] = rippling
    if view.now[0].history > 0 and view.now[0].stillness > 0:
        return wp.vec4(0.0, 0.0, wp.min(STEADY + growth(view) * float(view.now[0].calm), LONGEST), 0.0)
    if view.now[0].history == 0 or _shows_edit(layers, view, pixel):
        return wp.vec4()
    nearest = int(i)
    farthest = int(i)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            j = flat_within(view.size, pixel + wp.vec2i(dx, dy))
            if layers.motions[j][2] < layers.motions[nearest][2]:  # an outline moves with the nearer surface
                nearest = j
            if layers.motions[j][2] > layers.motions[farthest][2]:
                farthest = j
    motion = wp.vec4(layers.motions[nearest])
    p = wp.vec2(pixel) - wp.vec2(motion[0], motion[1])
    is_new = wp.length(p - wp.vec2(pixel)) > FAST and _was_hidden(layers, view, nearest, farthest, p)
    is_moving, then = _moves(layers, view, nearest), wp.vec2i(int(wp.rint(p[0])), int(wp.rint(p[1])))
    layers.movers[now + i] = is_moving
    if is_new or not inside(view.size, then):
        return wp.vec4()
    if layers.movers[before + flat(view.size, then)] and not is_moving:  # it has just been uncovered
        return wp.vec4()
    if is_speckled(view, i):
        return wp.vec4(motion[0], motion[1], 1.0, 1.0)
    # A reflection slides over its surface, and must not lag by much of a pixel.
    longest = wp.min(STEADY - 1.0, LAG / (float(layers.spreads[i][3]) + 1.0e-3))
    trust = _trust(layers, view, nearest, farthest, p)
    return wp.vec4(motion[0], motion[1], wp.where(rippling, RIPPLING - 1.0, longest), trust)


@wp.func
def lift_veil(view: View, i: int) -> bool:
    """Whether the pixel shows whitewater in motion. That moves on its own, so it neither takes nor leaves history."""
    mark = int(view.veiled[i])
    if mark != 0:
        view.veiled[i] = wp.uint8(wp.where(mark > VEILED + 1, mark - 1, 0))
    return mark == VEILED and view.now[0].stillness == 0
