"""The motes that a camera ray passes, laid over what it hits. They add their light and dim the path."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, lowest_bit
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.packing import join, xyz
from tarnlight.geometry.motes import Motes, next_cell, passing, span_within
from tarnlight.geometry.surface import BLURRED, Ray
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import footprint
from tarnlight.optics.looks import SPECK, Lighting, Look, appearance
from tarnlight.optics.materials import WATER
from tarnlight.render.camera_paths import add_light, mark_veiled
from tarnlight.render.motes.listing import blur_at
from tarnlight.render.paths import Path, Paths, load_path, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import delivered, medium_of, travel
from tarnlight.render.view import View
from tarnlight.trace.queue import Queue, load_ray, my_share

kernel_module(__name__, block=64)

RUN = 8  # listings that are tried together
SPECK_HIDES = 0.95
DEPTH_STEPS = 65536.0  # optical depths are summed as integers, so that their order does not show
OPAQUE = 0.02  # a ray that has less than this left looks no further
SHOWING = 0.02  # a pixel that is veiled by more keeps no history


@wp.struct
class Shown:
    motes: Motes
    looks: wp.array[Look]
    lit: wp.array[Lighting]  # by mote


@record
class Choice:
    score: float
    listing: int  # or -1


@record
class Found:
    """In one cell."""

    depth: int  # of the specks
    speck: Choice  # the one that hides most
    ball: Choice  # the nearest


@wp.func
def coverage(radius: float, outer: float, distance: float) -> float:
    """Of a disc that is blurred out to `outer`, and keeps its area."""
    inner = wp.max(2.0 * radius - outer, 0.0)
    width, middle = wp.max(outer - inner, 1.0e-4 * radius), 0.5 * (outer + inner)
    t = wp.clamp((outer - distance) / width, 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t) * radius * radius / (middle * middle + 0.05 * width * width)


@wp.func
def _better(motes: Motes, held: Choice, score: float, listing: int) -> Choice:
    """A tie goes by the mote, since listings are in no order."""
    if score > held.score:
        return Choice(score, listing)
    if score == held.score and held.listing >= 0 and motes.listed[listing] < motes.listed[held.listing]:
        return Choice(score, listing)
    return held


@wp.func
def touched(motes: Motes, ray: Ray, first: int, end: int, blur: float) -> int:
    """A bit for each of a run of listings that the ray's line passes through. They are fetched together, since a ray in
    a cloud waits on little else."""
    bits = int(0)
    for half in range(RUN // 4):
        for k in range(4):
            sphere = fetch4(motes.spheres, wp.min(first + 4 * half + k, end - 1))
            _is_here, _along, offset = passing(sphere, ray, wp.vec2())
            bits |= wp.where(wp.length_sq(offset) < (sphere[3] + blur) * (sphere[3] + blur), 1 << (4 * half + k), 0)
    return bits & ((1 << wp.min(end - first, RUN)) - 1)


@wp.func
def _in_cell(motes: Motes, ray: Ray, within: wp.vec2, listings: wp.vec2i, pixel: wp.vec2) -> Found:
    """`pixel` is its width and the blur."""
    found = Found(0, Choice(0.0, -1), Choice(-FAR, -1))
    for first in range(listings[0], listings[1], RUN):
        bits = touched(motes, ray, first, listings[1], pixel[1])
        while bits != 0:
            listing = first + lowest_bit(bits)
            bits &= bits - 1
            sphere = fetch4(motes.spheres, listing)
            is_here, along, offset = passing(sphere, ray, within)
            cover = coverage(sphere[3], sphere[3] + pixel[1], wp.length(offset))
            if is_here and sphere[3] > SPECK * pixel[0]:
                found.ball = _better(motes, found.ball, -along, listing)
            elif is_here and sphere[3] > 0.0:
                found.depth -= int(wp.log(1.0 - SPECK_HIDES * cover) * DEPTH_STEPS)
                found.speck = _better(motes, found.speck, cover, listing)
    return found


@wp.func
def veil_along(shown: Shown, optics: Optics, view: View, ray: Ray, path: Path) -> wp.vec4:
    """The light that reaches the lens from the motes along a ray, and the share of the rest that does.

    Balls are shaded in turn. Specks only add up what they hide, and the one that shows most is shaded for them all.
    """
    motes, lattice, medium = shown.motes, shown.motes.lattice[0], medium_of(path.media, ray.flags)
    span, ior = span_within(lattice, ray), optics.materials.media[medium].ior
    light, left, specks, counted = wp.vec3(), float(1.0), float(0.0), float(0.0)
    chief, is_last = Choice(0.0, -1), bool(False)
    while not is_last:
        listing = int(-1)
        while listing < 0 and span[0] < span[1] and left > OPAQUE:
            within, listings = next_cell(motes, lattice, ray, span)
            point = ray.origin + within[0] * ray.direction
            pixel = wp.vec2(footprint(view.now[0].lens, point), blur_at(view, point))
            found = _in_cell(motes, ray, within, listings, pixel)
            is_new = within[0] >= counted  # the ray comes back to a cell after each of its balls
            if is_new and left * found.speck.score > chief.score:
                chief.score = left * found.speck.score
                chief.listing = found.speck.listing
            hidden = wp.where(is_new, 1.0 - wp.exp(-float(found.depth) / DEPTH_STEPS), 0.0)
            specks += left * hidden
            left *= 1.0 - hidden
            counted = wp.where(is_new, within[1], counted)
            listing = found.ball.listing
            span[0] = wp.where(listing < 0, within[1], 1.0e-9 - 1.000001 * found.ball.score)
        is_last = listing < 0
        listing = wp.where(is_last, chief.listing, listing)
        if listing >= 0:
            sphere, i = fetch4(motes.spheres, listing), motes.listed[listing]
            _is_here, along, offset = passing(sphere, ray, span)
            pixels = wp.where(is_last, 0.0, sphere[3] / footprint(view.now[0].lens, xyz(sphere)))
            look = shown.looks[motes.all[i].look]
            seen = appearance(look, shown.lit[i], ior, ray.direction, offset / sphere[3], pixels)
            cover = coverage(sphere[3], sphere[3] + blur_at(view, xyz(sphere)), wp.length(offset))
            share = wp.where(is_last, specks / seen[3], left * cover)
            clear = wp.exp(-along * wp.where(medium == WATER, view.now[0].turbid, 0.0))
            light += clear * share * wp.cw_mul(xyz(seen), delivered(optics, travel(optics, path, medium, along), 0.0))
            left = wp.where(is_last, left + (1.0 - clear) * specks, left * (1.0 - clear * cover * seen[3]))
    return join(light / wp.where(path.smooth == 0, 1.0, ior * ior), left)


@wp.kernel(cuda_max_registers=96)
def pass_motes(queue: Queue, paths: Paths, optics: Optics, shown: Shown, view: View) -> None:
    """Follows the other kinds' passes. A path that has left a rough surface sees no motes."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray = load_ray(queue, slot)
        span = span_within(shown.motes.lattice[0], ray)
        if span[0] < span[1] and (ray.flags & BLURRED) == 0:
            path = load_path(paths, slot)
            if path.rough == 0:
                veil = veil_along(shown, optics, view, ray, path)
                if veil[3] < 1.0:
                    add_light(paths, slot, xyz(veil))
                    path.weight *= veil[3]
                    store_path(paths, slot, path)
                if veil[3] < 1.0 - SHOWING and slot < paths.starts:
                    mark_veiled(paths, view, slot)
