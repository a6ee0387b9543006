"""The light that the fogs scatter to the camera in real time.

A quarter of the pixels trace a path that is made to scatter. Its light is denoised as a surface's is, in one layer
for the air and one for the water, and each pixel takes as much of that as its own rays found the fogs to hide. So
outlines are as sharp as the picture's.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves, highest, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, join_bits, xyz
from tarnlight.optics.lens import direction_through
from tarnlight.render.denoise.layers import LAYERS, Layers, pack_face, to_halves, turn_of
from tarnlight.render.labels import motion_of
from tarnlight.render.paths import Paths, branch_slot, owner_of
from tarnlight.render.view import Moment, View, centre_of, flat, flat_within, inside, pixel_at, unflat

kernel_module(__name__)

STRIDE = 2  # pixels of the picture along one of the mist's
SLACK = 0.06  # of its distance: what stands for the width of a pixel when two points of the mist are compared


@wp.kernel
def coarsen_moment(fine: wp.array[Moment], coarse: wp.array[Moment]) -> None:
    now = fine[0]
    now.lens.centre /= float(STRIDE)
    now.lens.pitch *= float(STRIDE)
    now.previous.centre /= float(STRIDE)
    now.previous.pitch *= float(STRIDE)
    now.shifted = 0  # one path says too little for a history to be dropped on its word
    coarse[0] = now


@wp.func
def _gathered(paths: Paths, view: View, slot: int, host: int) -> tuple[wp.vec4, wp.vec3]:
    """The veil of all a pixel's branches, which it clears, and the mean of their radiance."""
    veil, light, total = wp.vec4(), wp.vec3(), float(1.0e-30)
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
    return join(xyz(veil), veil[3] / total), light / total


@wp.kernel
def collect_veils(paths: Paths, view: View, veils: wp.array[wp.vec4]) -> None:
    """Of the picture's own paths."""
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    for host in range(wp.where(inside(view.size, pixel), LAYERS, 0)):
        veil, _light = _gathered(paths, view, slot, host)
        veils[LAYERS * flat(view.size, pixel) + host] = veil


@wp.kernel
def collect_mist(paths: Paths, layers: Layers, view: View) -> None:
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    for host in range(wp.where(inside(view.size, pixel), LAYERS, 0)):
        i, place = host * layers.pixels + flat(view.size, pixel), wp.vec4()
        veil, light = _gathered(paths, view, slot, host)
        if veil[3] > 0.0:
            along, motion = direction_through(view.now[0].lens, centre_of(pixel)), wp.vec2()
            if view.now[0].stillness == 0:
                motion = motion_of(view, along, veil[3], wp.vec3())
            place = join_bits(view.now[0].lens.position + veil[3] * along, pack_face(-along, 0, False, False))
            layers.motions[i] = to_halves(wp.vec3(motion[0], motion[1], SLACK * veil[3]), 0.0)
            layers.raw[i] = to_halves(light / view.now[0].level, 0.0)
        layers.places[turn_of(layers, view.now[0].sample) + i] = place


@wp.kernel
def add_mist(
    first: int,
    veils: wp.array[wp.vec4],
    mist: Layers,
    lights: wp.array[wp.vec4h],
    size: wp.vec2i,
    picture: Layers,
    view: View,
) -> None:
    """Of the nine nearest pixels of the mist, those count that lie about as far away."""
    i = first + wp.tid()
    p, color = centre_of(unflat(view.size, i)) / float(STRIDE), wp.vec3()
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
