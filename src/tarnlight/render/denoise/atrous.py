"""The a-trous filter: passes of nine taps, each twice as wide, that stop at edges of geometry and of light."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.optics.spectrum import luminance
from tarnlight.render.denoise.layers import LAYERS, Layers, likeness, normal_of, to_halves, turn_of
from tarnlight.render.view import View, flat, inside, unflat

kernel_module(__name__)

PASSES = 5
SIGMAS = 4.0  # a difference in light of this many standard errors is an edge; in the widest passes, of fewer


@wp.func
def _filtered(
    layers: Layers, view: View, layer: int, pixel: wp.vec2i, number: int, source: wp.array[wp.vec4h]
) -> wp.vec4:
    places = turn_of(layers, view.now[0].sample) + layer
    i, step = flat(view.size, pixel), 1 << number
    place, centre = fetch4(layers.places, places + i), fetch_halves(source, layer + i)
    normal = normal_of(place)
    tolerance = float(layers.motions[layer + i][2]) * (2.0 + 0.5 * float(step))
    sigmas = SIGMAS * wp.min(2.0 / wp.sqrt(float(step)), 1.0)
    light, variance, total = xyz(centre), centre[3] * centre[3], float(1.0)
    spread = wp.where(layer == 0, xyz(fetch_halves(layers.spreads, i)) * (-0.5 * float(step * step)), wp.vec3())
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            at = pixel + wp.vec2i(dx * step, dy * step)
            if (dx != 0 or dy != 0) and inside(view.size, at):
                j = flat(view.size, at)
                other = fetch_halves(source, layer + j)
                weight = likeness(place, normal, fetch4(layers.places, places + j), tolerance)
                other = wp.where(weight > 0.0, other, centre)  # where there is no surface it may hold anything
                # Both errors count, so that the weight is the same either way and no light is lost.
                difference = luminance(wp.abs(xyz(other) - xyz(centre))) / sigmas
                noise = 0.5 * (centre[3] * centre[3] + other[3] * other[3]) + 1.0e-12
                weight *= wp.where(dx != 0 and dy != 0, 0.3, 0.55) * noise / (noise + 2.0 * difference * difference)
                weight *= noise / (noise + difference * difference)
                if spread[0] < 0.0:
                    # Only bold shapes are kept, since the light on what is reflected has its own noise.
                    contrast = sigmas * difference / (luminance(xyz(other) + xyz(centre)) + 1.0e-6)
                    kept = wp.exp(wp.dot(spread, wp.vec3(float(dx * dx), float(2 * dx * dy), float(dy * dy))))
                    weight *= wp.lerp(1.0, kept, wp.smoothstep(0.15, 0.5, contrast))
                light += weight * xyz(other)
                variance += weight * weight * other[3] * other[3]
                total += weight
    return join(light, wp.sqrt(variance)) / total


@wp.kernel
def filter_layers(
    first: int, layers: Layers, view: View, number: int, source: wp.array[wp.vec4h], target: wp.array[wp.vec4h]
) -> None:
    """Pass `number`, for all but the last."""
    i = first + wp.tid()
    if bits_of(fetch4(layers.places, turn_of(layers, view.now[0].sample) + i)) != 0:
        layer = wp.where(i < layers.pixels, 0, layers.pixels)
        pixel = unflat(view.size, i - layer)
        result = _filtered(layers, view, layer, pixel, number, source)
        target[i] = to_halves(xyz(result), result[3])


@wp.func
def _unlayered(layers: Layers, size: wp.vec2i, pixel: wp.vec2i) -> wp.vec3:
    """The light of the pixel's last branch, which has no guides: a plain blur among the pixels that have one."""
    if fetch4(layers.settled, layers.pixels + flat(size, pixel))[3] == 0.0:
        return wp.vec3()
    total = wp.vec4()
    for n in range(25):
        step = wp.vec2i(n % 5 - 2, n // 5 - 2)
        if inside(size, pixel + step):
            weight = float((3 - wp.abs(step[0])) * (3 - wp.abs(step[1])))
            total += weight * fetch4(layers.settled, layers.pixels + flat(size, pixel + step))
    return xyz(total) / total[3]


@wp.kernel
def compose(first: int, layers: Layers, view: View, source: wp.array[wp.vec4h], filters: bool) -> None:
    """The last pass, which also tints the layers and adds them to the first layer of `settled`."""
    i = first + wp.tid()
    pixel = unflat(view.size, i)
    color = _unlayered(layers, view.size, pixel)
    for layer in range(0, LAYERS * layers.pixels, layers.pixels):
        if bits_of(fetch4(layers.places, turn_of(layers, view.now[0].sample) + layer + i)) != 0:
            light = fetch_halves(source, layer + i)
            if filters:
                light = _filtered(layers, view, layer, pixel, PASSES - 1, source)
            color += wp.cw_mul(xyz(light) * view.now[0].level, xyz(fetch_halves(layers.tints, layer + i)))
    layers.settled[i] = layers.settled[i] + join(color, 0.0)
