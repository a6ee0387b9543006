"""Takes the place of `antialias` when fewer pixels are traced than shown.

Each pass's jitter puts its samples near other pixels of the picture, and a pixel weighs a pass by how near it came.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.optics.spectrum import into_gamut
from tarnlight.render.denoise.antialias import recombined
from tarnlight.render.denoise.layers import Layers, turn_of
from tarnlight.render.denoise.trails import catmull_rom, lift_veil, resample, trail_of
from tarnlight.render.film import Film
from tarnlight.render.view import MOVED, View, centre_of, flat_within, unflat

kernel_module(__name__)

NEARNESS = 4.0  # a sample counts for exp(-NEARNESS times its squared distance in shown pixels)
FLOOR = 0.02  # the weight of a pass whose samples all fall far away
FAINT = 0.08  # contrast
SLACK = 0.25  # of the neighbours' range: they are too few to have met the brightest and the darkest of the detail


@wp.struct
class Samples:
    """By traced pixel."""

    colors: wp.array[wp.vec4]  # with 1 if its ray was jittered, less 2 if it is veiled
    trails: wp.array[wp.vec4]  # see `trail_of`


@wp.kernel
def gather_samples(first: int, layers: Layers, view: View, lights: wp.array[wp.vec4h], samples: Samples) -> None:
    """`lights` is the history that the denoiser has just made."""
    i = first + wp.tid()
    pixel = unflat(view.size, i)
    was_fleeting = view.is_fleeting[i] and view.now[0].stillness == 0 and view.now[0].history > 0
    trail = trail_of(layers, view, pixel)
    if view.now[0].shifted == MOVED and bits_of(layers.places[turn_of(layers, view.now[0].sample) + i]) != 0:
        trail[2] = wp.min(trail[2], 0.5 * (float(lights[i][3]) - 1.0))  # or a moving shadow would be stippled
    samples.trails[i] = trail
    color = recombined(layers, view, pixel)
    samples.colors[i] = join(color, wp.where(was_fleeting, 0.0, 1.0) - wp.where(lift_veil(view, i), 2.0, 0.0))


@wp.kernel
def upscale(
    first: int,
    samples: Samples,
    history: wp.array[wp.vec4],
    next_history: wp.array[wp.vec4],
    traced: View,
    shown: View,
    film: Film,
) -> None:
    """`history` holds the picture so far, with its weight."""
    i = first + wp.tid()
    pixel, scale = unflat(shown.size, i), shown.now[0].lens.pitch / traced.now[0].lens.pitch
    p = (centre_of(pixel) - shown.now[0].lens.centre) * scale + traced.now[0].lens.centre
    own = flat_within(traced.size, wp.vec2i(int(p[0]), int(p[1])))
    marks, trail = fetch4(samples.colors, own)[3], fetch4(samples.trails, own)
    is_jittered = wp.abs(marks) == 1.0
    p -= wp.where(is_jittered, traced.now[0].jitter, wp.vec2(0.5))
    corner = wp.vec2(wp.floor(p[0]), wp.floor(p[1]))
    across, down = catmull_rom(p[0] - corner[0]), catmull_rom(p[1] - corner[1])
    if is_jittered:  # detail then comes from the other passes, and a cubic that is kept from ringing would gain light
        right, lower = wp.smoothstep(0.0, 1.0, p[0] - corner[0]), wp.smoothstep(0.0, 1.0, p[1] - corner[1])
        across = wp.vec4(0.0, 1.0 - right, right, 0.0)
        down = wp.vec4(0.0, 1.0 - lower, lower, 0.0)
    color, low, high, least, most = wp.vec3(), wp.vec3(wp.INF), wp.vec3(-wp.INF), wp.vec3(wp.INF), wp.vec3(-wp.INF)
    for y in range(4):
        for x in range(4):
            sample = xyz(fetch4(samples.colors, flat_within(traced.size, wp.vec2i(corner) + wp.vec2i(x - 1, y - 1))))
            color += across[x] * down[y] * sample
            is_inner, is_near = x % 3 != 0 and y % 3 != 0, x % 3 != 0 or y % 3 != 0
            least = wp.where(is_inner, wp.min(least, sample), least)
            most = wp.where(is_inner, wp.max(most, sample), most)
            low = wp.where(is_near, wp.min(low, sample), low)
            high = wp.where(is_near, wp.max(high, sample), high)
    color = wp.min(wp.max(color, least), most)
    gap = (p - wp.vec2(wp.rint(p[0]), wp.rint(p[1]))) / scale
    usual = wp.PI / NEARNESS * scale * scale + FLOOR
    # Where there is no detail to find, all pixels take a pass alike, or a change of light would print their pattern.
    detail = wp.where(
        is_jittered, wp.smoothstep(0.5 * FAINT, 2.0 * FAINT, wp.max(most - least) / (wp.max(most) + 1.0e-20)), 0.0
    )
    weight, past = wp.lerp(1.0, (wp.exp(-NEARNESS * wp.length_sq(gap)) + FLOOR) / usual, detail), wp.vec4()
    if trail[2] > 0.0 and traced.now[0].stillness > 0:
        past = history[i]
    elif trail[2] > 0.0:
        then, slack = wp.vec2(pixel) - wp.vec2(trail[0], trail[1]) / scale, SLACK * wp.min(high - low, low)
        past = resample(history, shown.size, then, low - slack, high + slack, trail[3])
    kept = wp.clamp(past[3], 0.0, trail[2]) + weight
    if marks < 0.0:
        kept = 0.0
    color = wp.lerp(xyz(past), color, weight / wp.max(kept, weight))
    next_history[i] = join(color, kept)
    film.color[i] = into_gamut(color, traced.now[0].least_red)
