"""Averages each layer's illumination over passes, and estimates the error that is left (after Schied et al. 2017)."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves, rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import HALF_MAX, bits_of, join, pack_halves, unpack_halves, xyz
from tarnlight.optics.spectrum import luminance
from tarnlight.render.denoise.gloss import image_of
from tarnlight.render.denoise.layers import Layers, is_seen_through, likeness, normal_of, to_halves, turn_of
from tarnlight.render.view import RELIT, View, flat, flat_within, growth, inside, is_edited, unflat

kernel_module(__name__)

MOVING, STILL = 24.0, 64.0  # the longest history, in passes
UNSETTLED = 8.0  # and after an edit to voxels, whose light may have changed anywhere
FOLLOWING = 2.0  # and while a light is on the move
SETTLED = 6.0  # passes, by which a reflection is half as sharp as it may be
TRAIL = 0.96  # while objects move, a history under this share of every sample around is dropped


@wp.func
def _recall(
    layers: Layers, view: View, layer: int, pixel: wp.vec2i, place: wp.vec4, lead: wp.vec2
) -> tuple[wp.vec4, wp.vec2]:
    """The history and the first two moments where this surface, or an image that `lead`s it, was a pass ago."""
    motion = fetch_halves(layers.motions, layer + flat(view.size, pixel))
    normal, before = normal_of(place), turn_of(layers, view.now[0].sample + 1)
    then = place - join(normal * motion[3], 0.0)
    then[3] = place[3]
    p = wp.vec2(pixel) - wp.vec2(motion[0], motion[1]) - lead
    history, moments, total = wp.vec4(), wp.vec2(), float(0.0)
    for corner in range(4):
        at = wp.vec2i(int(wp.floor(p[0])) + (corner & 1), int(wp.floor(p[1])) + (corner >> 1))
        weight = (1.0 - wp.abs(float(at[0]) - p[0])) * (1.0 - wp.abs(float(at[1]) - p[1])) + 1.0e-3
        if inside(view.size, at):
            i = layer + flat(view.size, at)
            other = fetch4(layers.places, before + i)
            weight *= likeness(then, normal, other, 4.0 * motion[2])
            # Through glass the same pixel may have shown another part of the same floor.
            if weight > 0.0 and (not is_seen_through(place) or wp.length(xyz(other - place)) < 32.0 * motion[2]):
                stored = unpack_halves(layers.moments[i])
                history += weight * fetch_halves(layers.history, i)
                moments += weight * wp.vec2(stored[0], stored[1] * stored[1])
                total += weight
    if total == 0.0 or view.now[0].history == 0 or is_edited(view, xyz(place), xyz(place)):
        return wp.vec4(), wp.vec2()
    return history / total, moments / total


@wp.func
def _change(moments: wp.vec2, passes: float, sums: wp.vec3) -> float:
    """From 0 to 1: how surely the neighbourhood's light is no longer what the history says, as when a shadow moves."""
    mean = sums[0] / sums[2]
    # A short history may be one of an edge that has just passed, whose variance is no noise.
    before = wp.max(moments[1] - moments[0] * moments[0], 0.0) * wp.clamp(passes / 16.0, 0.17, 0.5)
    now = 0.5 * wp.max(sums[1] / sums[2] - mean * mean, 0.0)
    noise = wp.sqrt((before + now) / sums[2]) + 0.01 * (mean + moments[0]) + 1.0e-6
    return wp.smoothstep(2.9, 3.6, wp.abs(mean - moments[0]) / noise)


@wp.func
def _wide_change(layers: Layers, view: View, layer: int, pixel: wp.vec2i) -> float:
    """The same over a wide square, which can tell that a lamp has gone even where few paths found it."""
    sums = wp.vec4()
    for n in range(rolled(64)):
        i = layer + flat_within(view.size, pixel + 3 * wp.vec2i(n & 7, n >> 3) - wp.vec2i(10))
        if bits_of(fetch4(layers.places, i)) != 0 and bits_of(fetch4(layers.places, turn_of(layers, 1) + i)) != 0:
            before = luminance(xyz(fetch_halves(layers.history, i)))
            difference = luminance(xyz(fetch_halves(layers.raw, i))) - before
            sums += wp.vec4(difference, difference * difference, before, 1.0)
    noise = wp.sqrt(wp.max(sums[1] - sums[0] * sums[0] / wp.max(sums[3], 1.0), 0.0)) + 0.02 * sums[2] + 1.0e-6
    return wp.smoothstep(3.0, 4.5, wp.abs(sums[0]) / noise)


@wp.kernel
def accumulate_layers(
    first: int,
    layers: Layers,
    view: View,
    mean: wp.array[wp.vec4h],
    next_history: wp.array[wp.vec4h],
    next_moments: wp.array[int],
) -> None:
    """`mean` gets the illumination and its standard error."""
    i = first + wp.tid()
    now = turn_of(layers, view.now[0].sample)
    place = fetch4(layers.places, now + i)
    if bits_of(place) == 0:
        return
    layer = wp.where(i < layers.pixels, 0, layers.pixels)
    pixel = unflat(view.size, i - layer)
    normal, tolerance = normal_of(place), 4.0 * float(layers.motions[i][2])
    # The neighbours lend their samples to the moments, so that one pass already has a variance.
    sums, brightest, darkest = wp.vec3(), float(0.0), float(HALF_MAX)
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            at = pixel + wp.vec2i(dx, dy)
            if (dx != 0 or dy != 0) and inside(view.size, at):
                j = layer + flat(view.size, at)
                if likeness(place, normal, fetch4(layers.places, now + j), tolerance) > 0.0:
                    other = luminance(xyz(fetch_halves(layers.raw, j)))
                    sums += wp.vec3(other, other * other, 1.0)
                    brightest = wp.max(brightest, other)
                    darkest = wp.min(darkest, other)
    lead, spread = wp.vec2(), wp.vec3()
    if layer == 0 and layers.glosses[i][0] > wp.float16(0.0):
        lead, spread = image_of(layers, view, pixel, place)
    history, moments = _recall(layers, view, layer, pixel, place, lead)
    light = xyz(fetch_halves(layers.raw, i))
    ceiling = 4.0 + 2.0 * brightest + 8.0 * moments[0]  # in units of the typical radiance; above it lie fireflies
    ceiling += view.now[0].glow / view.now[0].level  # a bounce that finds a glowing voxel is none
    kept = ceiling / wp.max(luminance(light), ceiling)
    if layers.spilled.shape[0] > 0:
        layers.spilled[i] = to_halves(light * (1.0 - kept), 0.0)
    light *= kept
    own = luminance(light)
    sums += wp.vec3(own, own * own, 1.0)
    passes = wp.min(history[3] + 1.0, wp.min(MOVING + float(wp.max(view.now[0].repose, 0)) * growth(view), STILL))
    if spread[0] > 0.0:  # to read a history between its pixels blurs it a little in every pass
        motion = wp.vec4(layers.motions[i])
        blur = wp.min(wp.length(wp.vec2(motion[0], motion[1]) + lead), 0.25) * (spread[0] + spread[2])
        passes = wp.min(passes, 5.0 + 1.0 / (blur + 1.0e-3))
    if view.now[0].repose < 0:
        passes = wp.min(passes, UNSETTLED)
    if view.now[0].upheaval == RELIT:
        passes = wp.min(passes, FOLLOWING)
    if view.now[0].edited_reach[0] > 0.0 or view.now[0].upheaval != 0:
        passes = wp.lerp(passes, 1.0, _wide_change(layers, view, layer, pixel))
    if view.now[0].stillness == 0:
        passes = wp.lerp(passes, 1.0, _change(moments, passes, sums))
    if view.now[0].shifted != 0 and sums[2] > 7.0 and luminance(xyz(history)) < TRAIL * wp.min(darkest, own):
        passes = 1.0  # a shadow too thin to show in the neighbourhood's mean has passed
    light = wp.lerp(xyz(history), light, 1.0 / passes)
    moments = wp.lerp(moments, wp.vec2(sums[0], sums[1]) / sums[2], 1.0 / passes)
    variance = wp.max(moments[1] - moments[0] * moments[0], 0.0)
    if sums[2] * passes < 5.0:  # too few samples to trust
        variance = wp.max(variance, moments[1] + 0.01)
    if layer == 0:
        layers.spreads[i] = to_halves(spread * (passes / (passes + SETTLED)), wp.length(lead))
    next_history[i] = to_halves(light, passes)
    next_moments[i] = pack_halves(moments[0], wp.sqrt(moments[1]))
    # A short history has missed the rare bright paths, and so understates its variance.
    mean[i] = to_halves(
        light, wp.sqrt(variance / passes * wp.min(1.0 + 16.0 / passes, 3.0) * wp.min(view.echo, passes))
    )
