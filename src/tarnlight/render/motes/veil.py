"""The motes that a camera ray passes, laid over what it hits. They add their light and dim the path."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.geometry.motes import Motes, next_cell, passing, span_within
from tarnlight.geometry.surface import Ray
from tarnlight.optics.lens import footprint
from tarnlight.optics.looks import Lighting, Look, appearance
from tarnlight.render.camera_paths import add_light
from tarnlight.render.paths import Path, Paths, load_path, owner_of, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import delivered, medium_of, travel
from tarnlight.render.view import View, flat, pixel_at
from tarnlight.trace.queue import Queue, load_ray, my_share

kernel_module(__name__)

DENSEST = 0.995  # the most that one mote hides
OPAQUE = 0.02  # a ray that has less than this left looks no further
SHOWING = 0.02  # a pixel that is veiled by more keeps no history


@wp.struct
class Shown:
    motes: Motes
    looks: wp.array[Look]
    lit: wp.array[Lighting]  # by mote


@wp.func
def _coverage(radius: float, outer: float, distance: float) -> float:
    """Of a disc that is blurred out to `outer`, and keeps its area."""
    inner = wp.max(2.0 * radius - outer, 0.0)
    width, middle = wp.max(outer - inner, 1.0e-4 * radius), 0.5 * (outer + inner)
    t = wp.clamp((outer - distance) / width, 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t) * radius * radius / (middle * middle + 0.05 * width * width)


@wp.func
def _in_cell(shown: Shown, view: View, ray: Ray, ior: float, within: wp.vec2, listings: wp.vec2i) -> wp.vec4:
    """The light of one cell's motes, and the share that they hide. Doubles keep the order of the sum from showing."""
    total, hidden = wp.vec4d(), wp.float64(0.0)
    for n in range(listings[0], listings[1]):
        sphere = fetch4(shown.motes.spheres, n)
        met, _along, offset = passing(sphere, ray, within)
        if met:
            i = shown.motes.listed[n]
            radius, look = shown.motes.all[i].radius, shown.looks[shown.motes.all[i].look]
            pixels = radius / footprint(view.now[0].lens, xyz(sphere))
            seen = appearance(look, shown.lit[i], ior, ray.direction, offset / radius, pixels)
            seen *= _coverage(radius, sphere[3], wp.length(offset))
            total += wp.vec4d(seen)
            hidden -= wp.float64(wp.log(1.0 - wp.min(seen[3], DENSEST)))
    if total[3] <= wp.float64(1.0e-7):
        return wp.vec4()
    return wp.vec4(total) * ((1.0 - wp.exp(-float(hidden))) / float(total[3]))


@wp.func
def _veil(shown: Shown, optics: Optics, view: View, ray: Ray, path: Path) -> wp.vec4:
    """The light that reaches the lens from the motes along a ray, and the share of the rest that does."""
    lattice, medium = shown.motes.lattice[0], medium_of(path.media, ray.flags)
    span, ior = span_within(lattice, ray), optics.materials.media[medium].ior
    light, left = wp.vec3(), float(1.0)
    while span[0] < span[1] and left > OPAQUE:
        within, listings = next_cell(shown.motes, lattice, ray, span)
        seen = _in_cell(shown, view, ray, ior, within, listings)
        if seen[3] > 0.0:
            light += left * wp.cw_mul(xyz(seen), delivered(optics, travel(optics, path, medium, within[0]), 0.0))
            left *= 1.0 - seen[3]
        span[0] = within[1]
    return join(light / wp.where(path.smooth == 0, 1.0, ior * ior), left)


@wp.kernel(cuda_max_registers=96)
def pass_motes(queue: Queue, paths: Paths, optics: Optics, shown: Shown, view: View) -> None:
    """Follows the other kinds' passes. A path that has left a rough surface sees no motes."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray = load_ray(queue, slot)
        span = span_within(shown.motes.lattice[0], ray)
        if span[0] < span[1]:
            path = load_path(paths, slot)
            if path.rough == 0:
                veil = _veil(shown, optics, view, ray, path)
                if veil[3] < 1.0:
                    add_light(paths, slot, xyz(veil))
                    path.weight *= veil[3]
                    store_path(paths, slot, path)
                if veil[3] < 1.0 - SHOWING and slot < paths.starts:
                    view.veiled[flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0]))] = wp.uint8(1)
