"""The light that the fogs scatter to the camera in real time.

A few of the pixels trace a path that is made to scatter. Its light is denoised as a surface's is, in one layer
for the air and one for the water, and each pixel takes as much of that as its own rays found the fogs to hide. So
outlines are as sharp as the picture's.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves, highest, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, join_bits, xyz
from tarnlight.optics.lens import direction_through
from tarnlight.render.denoise.layers import LAYERS, Layers, likeness, normal_of, pack_face, to_halves, turn_of
from tarnlight.render.denoise.temporal import STILL
from tarnlight.render.labels import motion_of
from tarnlight.render.paths import Paths, branch_slot, owner_of
from tarnlight.render.view import Moment, View, centre_of, flat, flat_within, inside, pixel_at, unflat

kernel_module(__name__)

DANCING = 6.0  # passes
SLACK = 0.06  # of its distance: what stands for the width of a pixel when two points of the mist are compared


@wp.kernel
def coarsen_moment(fine: wp.array[Moment], stride: float, coarse: wp.array[Moment]) -> None:
    now = fine[0]
    now.lens.centre /= stride
    now.lens.pitch *= stride
    now.previous.centre /= stride
    now.previous.pitch *= stride
    now.shifted = 0  # one path says too little for a history to be dropped on its word
    coarse[0] = now


@wp.func
def _gathered(paths: Paths, view: View, slot: int, host: int) -> tuple[wp.vec4, wp.vec3, wp.vec3]:
    """The veil of all a pixel's branches, which it clears; the mean of their radiance; and that of their shafts."""
    veil, light, shafts, total = wp.vec4(), wp.vec3(), wp.vec3(), float(1.0e-30)
    for branch in range(paths.branches):
        shed = branch_slot(paths, view, slot, branch)
        if shed >= 0:
            own = wp.vec4(paths.veils[2 * shed + host])
            size = highest(xyz(own))
            if size > 0.0:
                paths.veils[2 * shed + host] = wp.vec4()
                veil += join(xyz(own), size * own[3])
                light += size * xyz(paths.radiance[shed])
                total += size
                if view.is_mist:
                    shafts += paths.shafts[shed]
    return (
        join(xyz(veil), veil[3] / total),
        light / total,
        wp.cw_div(shafts, wp.max(xyz(veil), wp.vec3(1.0e-3 * total))),
    )


@wp.kernel
def collect_veils(paths: Paths, view: View, veils: wp.array[wp.vec4]) -> None:
    """Of the picture's own paths."""
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    for host in range(wp.where(inside(view.size, pixel), LAYERS, 0)):
        veil, _light, _shafts = _gathered(paths, view, slot, host)
        veils[LAYERS * flat(view.size, pixel) + host] = veil


@wp.kernel
def collect_mist(paths: Paths, layers: Layers, shafts: wp.array[wp.vec4h], view: View) -> None:
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    for host in range(wp.where(inside(view.size, pixel), LAYERS, 0)):
        i, place = host * layers.pixels + flat(view.size, pixel), wp.vec4()
        veil, light, shaft = _gathered(paths, view, slot, host)
        if veil[3] > 0.0:
            along, motion = direction_through(view.now[0].lens, centre_of(pixel)), wp.vec2()
            if view.now[0].stillness == 0:
                motion = motion_of(view, along, veil[3], wp.vec3())
            place = join_bits(view.now[0].lens.position + veil[3] * along, pack_face(-along, 0, False, False))
            layers.motions[i] = to_halves(wp.vec3(motion[0], motion[1], SLACK * veil[3]), 0.0)
            layers.raw[i] = to_halves(light / view.now[0].level, 0.0)
            shafts[i] = to_halves(shaft / view.now[0].level, 0.0)
        layers.places[turn_of(layers, view.now[0].sample) + i] = place


@wp.kernel
def add_shafts(
    first: int,
    layers: Layers,
    found: wp.array[wp.vec4h],
    kept: wp.array[wp.vec4h],
    view: View,
    lights: wp.array[wp.vec4h],
) -> None:
    """They dance with the waves, so they have a short history of their own, which is twofold, and a slight blur."""
    i, now = first + wp.tid(), turn_of(layers, view.now[0].sample)
    place, layer = fetch4(layers.places, now + i), wp.where(i < layers.pixels, 0, layers.pixels)
    if bits_of(place) == 0:
        kept[now + i] = wp.vec4h()
        return
    pixel, motion = unflat(view.size, i - layer), fetch_halves(layers.motions, i)
    fresh, old, was = wp.vec4(), wp.vec4(), wp.vec2(pixel) - wp.vec2(motion[0], motion[1])
    for n in range(9):
        step = wp.vec2i(n % 3 - 1, n // 3 - 1)
        j = layer + flat_within(view.size, pixel + step)
        weight = likeness(place, normal_of(place), fetch4(layers.places, now + j), 4.0 * motion[2])
        fresh += wp.where(weight > 0.0, join(xyz(fetch_halves(found, j)), 1.0) * weight, wp.vec4())
        at = wp.vec2i(was + wp.vec2(0.5)) + step
        then = turn_of(layers, view.now[0].sample + 1) + layer + flat_within(view.size, at)
        weight = most(1.0 - wp.abs(float(at[0]) - was[0]), 0.0) * most(1.0 - wp.abs(float(at[1]) - was[1]), 0.0)
        if weight > 0.0:
            weight *= likeness(place, normal_of(place), fetch4(layers.places, then), 4.0 * motion[2])
            old += join(xyz(wp.vec4(kept[then])), 1.0) * weight
    passes = wp.min(float(view.now[0].history + 1), wp.min(DANCING + float(view.now[0].stillness), STILL))
    share = wp.where(old[3] > 0.0 and not view.is_raw, 1.0 / passes, 1.0)
    light = wp.lerp(xyz(old) / most(old[3], 1.0e-20), xyz(fresh) / most(fresh[3], 1.0e-20), share)
    kept[now + i] = to_halves(light, 0.0)
    lights[i] = to_halves(xyz(wp.vec4(lights[i])) + light, 0.0)


@wp.kernel
def add_mist(
    first: int,
    veils: wp.array[wp.vec4],
    mist: Layers,
    lights: wp.array[wp.vec4h],
    size: wp.vec2i,
    stride: float,
    picture: Layers,
    view: View,
) -> None:
    """Of the nine nearest pixels of the mist, those count that lie about as far away."""
    i = first + wp.tid()
    p, color = centre_of(unflat(view.size, i)) / stride, wp.vec3()
    for host in range(LAYERS):
        veil, total = fetch4(veils, LAYERS * i + host), wp.vec4()
        for n in range(wp.where(veil[3] > 0.0, 9, 0)):
            at = wp.vec2i(p) + wp.vec2i(n % 3 - 1, n // 3 - 1)
            j = host * mist.pixels + flat_within(size, at)
            place = fetch4(mist.places, turn_of(mist, view.now[0].sample) + j)
            if bits_of(place) != 0:
                gap = (wp.length(xyz(place) - view.now[0].lens.position) / veil[3] - 1.0) / (2.0 * SLACK)
                weight = wp.exp(-1.6 * wp.length_sq(centre_of(at) - p)) / (1.0 + gap * gap * gap * gap)
                total += join(xyz(fetch_halves(lights, j)), 1.0) * weight
        color += wp.cw_mul(xyz(veil), xyz(total)) / most(total[3], 1.0e-30)
    picture.settled[i] = picture.settled[i] + join(color * view.now[0].level, 0.0)
