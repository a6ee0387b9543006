"""Adds the cached caustics to each layer. They have their own history, and no filter may blur them."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.compute.random import combine
from tarnlight.render.denoise.layers import LAYERS, Layers, is_immersed, normal_of, turn_of
from tarnlight.render.photons.cache import Cache, coarse_irradiance, irradiance
from tarnlight.render.view import View, flat, inside, pixel_at

kernel_module(__name__)

FAINT = 0.12  # a reflection weaker than this shows its caustics coarsely


@wp.kernel(cuda_max_registers=56)  # it waits on memory, so it wants many warps
def add_caustics(first: int, layers: Layers, cache: Cache, view: View) -> None:
    pixel = pixel_at(view.size, first + wp.tid())
    if not inside(view.size, pixel):
        return
    i, color = flat(view.size, pixel), wp.vec3()
    for layer in range(0, LAYERS * layers.pixels, layers.pixels):
        place = fetch4(layers.places, turn_of(layers, view.now[0].sample) + layer + i)
        if bits_of(place) != 0:
            stored = fetch_halves(layers.tints, layer + i)
            tint = xyz(stored) * stored[3]
            if layer == 0 or wp.max(tint) > FAINT:
                color += wp.cw_mul(tint, irradiance(cache, view, xyz(place), normal_of(place), is_immersed(place)))
            else:
                key = combine(wp.uint32(i), view.now[0].sample)
                light = coarse_irradiance(cache, view, xyz(place), normal_of(place), is_immersed(place), key)
                color += wp.cw_mul(tint, light)
    layers.settled[i] = layers.settled[i] + join(color / wp.PI, 0.0)
