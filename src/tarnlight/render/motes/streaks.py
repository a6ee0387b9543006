"""The particles that a camera ray passes, each drawn out along its motion and laid over whitewater's motes."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, lowest_bit
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.packing import join, xyz
from tarnlight.geometry.motes import next_cell, passing, span_within
from tarnlight.geometry.surface import BLURRED, Ray
from tarnlight.optics.fogs.fields import Fogs
from tarnlight.optics.fogs.marching import marched_through
from tarnlight.optics.lens import footprint
from tarnlight.optics.looks import appearance
from tarnlight.optics.materials import AIR, WATER
from tarnlight.optics.spectrum import luminance
from tarnlight.render.camera_paths import add_light, mark_veiled
from tarnlight.render.media.courses import course_of
from tarnlight.render.motes.listing import blur_at
from tarnlight.render.motes.veil import OPAQUE, RUN, SHOWING, Shown, coverage, touched, veil_along
from tarnlight.render.paths import Path, Paths, load_path, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import delivered, medium_of, travel
from tarnlight.render.view import View
from tarnlight.trace.queue import Queue, load_ray, my_share

kernel_module(__name__, block=64)

STEPS, BRIGHTEST = float(1 << 28), 1.0e7  # a cell's sums are integers, so that the order of its listings does not show
MOST_HIDDEN = 0.999


@record
class Sums:
    light: wp.vec3l
    hidden: wp.int64
    depth: wp.int64  # optical


@wp.func
def _steps(value: float) -> wp.int64:
    return wp.int64(wp.min(value, BRIGHTEST) * STEPS)


@wp.func
def _glimpse(shown: Shown, view: View, ior: float, ray: Ray, i: int, offset: wp.vec3) -> wp.vec4:
    """The radiance that a particle adds, and the share that it hides, of a ray that passes `offset` from its centre.

    A streak is the particle's disc swept across the ray, and dimmed so that it covers as much as the disc does.
    """
    position, radius, sweep = shown.motes.all[i].position, shown.motes.all[i].radius, xyz(shown.motes.sweeps[i])
    across = sweep - ray.direction * wp.dot(sweep, ray.direction)
    aside = offset - across * wp.clamp(wp.dot(offset, across) / wp.max(wp.length_sq(across), 1.0e-20), -1.0, 1.0)
    outer, distance = radius + blur_at(view, position), wp.length(aside)
    if distance >= outer:
        return wp.vec4()
    breadth = coverage(radius, outer, 0.0) * (outer + wp.max(2.0 * radius - outer, 0.0))
    dwell = 1.0 / (1.0 + 2.0 * wp.length(across) * breadth / (wp.PI * radius * radius))
    pixels = dwell * radius / footprint(view.now[0].lens, position)
    seen = appearance(shown.looks[i], shown.lit[i], ior, ray.direction, aside / radius, pixels)
    return seen * (dwell * coverage(radius, outer, distance))


@wp.func
def _in_cell(shown: Shown, view: View, ior: float, ray: Ray, within: wp.vec2, listings: wp.vec2i) -> wp.vec4:
    """As `_glimpse`, for all of a cell's particles, which hide each other evenly."""
    sums, blur = Sums(wp.vec3l(), wp.int64(0), wp.int64(0)), blur_at(view, ray.origin + within[1] * ray.direction)
    for first in range(listings[0], listings[1], RUN):
        bits = touched(shown.motes, ray, first, listings[1], blur)
        while bits != 0:
            listing = first + lowest_bit(bits)
            bits &= bits - 1
            is_here, _along, offset = passing(fetch4(shown.motes.spheres, listing), ray, within)
            if is_here:
                seen = _glimpse(shown, view, ior, ray, shown.motes.listed[listing], offset)
                hidden = wp.min(seen[3], MOST_HIDDEN)
                depth = wp.where(hidden < 1.0e-2, hidden * (1.0 + 0.5 * hidden), -wp.log(1.0 - hidden))
                sums.light = sums.light + wp.vec3l(_steps(seen[0]), _steps(seen[1]), _steps(seen[2]))
                sums.hidden = sums.hidden + _steps(hidden)
                sums.depth = sums.depth + _steps(depth)
    light = wp.vec3(float(sums.light[0]), float(sums.light[1]), float(sums.light[2])) / STEPS
    total, deep = float(sums.hidden) / STEPS, float(sums.depth) / STEPS
    return join(light, total) * wp.where(total < 1.0e-2, 1.0, (1.0 - wp.exp(-deep)) / total)


@wp.func
def _streaks_along(shown: Shown, optics: Optics, fogs: Fogs, view: View, ray: Ray, path: Path) -> wp.vec4:
    """The light that reaches the lens from the particles along a ray, and the share of the rest that does."""
    lattice, medium = shown.motes.lattice[0], medium_of(path.media, ray.flags)
    span, ior = span_within(lattice, ray), optics.materials.media[medium].ior
    fog = wp.where(medium == WATER, view.now[0].murk, wp.where(medium == AIR, view.now[0].haze, 0.0))
    light, left = wp.vec3(), float(1.0)
    while span[0] < span[1] and left > OPAQUE * OPAQUE:
        within, listings = next_cell(shown.motes, lattice, ray, span)
        seen, along = _in_cell(shown, view, ior, ray, within, listings), 0.5 * (within[0] + within[1])
        if wp.max(seen) > 0.0:
            course = course_of(ray.origin, ray.direction, along, medium, False)
            seen *= wp.exp(-fog * along) * luminance(marched_through(fogs, course, 0.5))
            light += left * wp.cw_mul(xyz(seen), delivered(optics, travel(optics, path, medium, along), 0.0))
            left *= 1.0 - seen[3]
        span[0] = within[1]
    return join(light / wp.where(path.smooth == 0, 1.0, ior * ior), left)


@wp.kernel(cuda_max_registers=96)
def pass_particles(
    queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, particles: Shown, froth: Shown, view: View
) -> None:
    """Stands in for `pass_motes`. The `looks` of `particles` go by mote, and `froth` may be empty."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, path = load_ray(queue, slot), load_path(paths, slot)
        if (ray.flags & BLURRED) == 0 and path.rough == 0:
            veil = _streaks_along(particles, optics, fogs, view, ray, path)
            shows = luminance(xyz(veil)) > SHOWING * view.now[0].level
            if froth.lit.shape[0] > 0:
                behind = veil_along(froth, optics, view, ray, path)
                veil = join(xyz(veil) + veil[3] * xyz(behind), veil[3] * behind[3])
            add_light(paths, slot, xyz(veil))
            if veil[3] < 1.0:
                path.weight *= veil[3]
                store_path(paths, slot, path)
            if (shows or veil[3] < 1.0 - SHOWING) and slot < paths.starts:
                mark_veiled(paths, view, slot)
