"""A partner's CHAIN has no point to connect to, so its path is traced again from this receiver: along the same first
direction, and with the same random numbers after that (Lin et al. 2022). The Jacobian of that shift is one."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import as_float, bits_of, pack_color, spare_of, unpack_direction, xyz
from tarnlight.compute.random import uniform
from tarnlight.geometry.surface import Ray
from tarnlight.optics import opaque
from tarnlight.optics.directions import FAR
from tarnlight.optics.spectrum import BANDS
from tarnlight.render.bounce import ROUGH_ANGLE
from tarnlight.render.paths import Path, Paths, owner_of, store_path
from tarnlight.render.reuse.offers import FLYING, landing_of
from tarnlight.render.reuse.resampling import Reuse, partner_of, turn_at
from tarnlight.render.reuse.sparks import CHAIN, Spark, illumination, load_spark, scatterer_of
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, flat, inside, pixel_at
from tarnlight.trace.queue import Queue, enqueue

kernel_module(__name__)


@wp.func
def _chain_for(paths: Paths, reuse: Reuse, view: View, slot: int) -> tuple[int, Spark]:
    """The slot's pixel and its partner's spark, if that is to be replayed; or else -1."""
    pixel, guest = pixel_at(view.size, owner_of(paths, slot)[0]), Spark(0, wp.vec4(), wp.vec3(), 0.0, 0)
    i = flat(view.size, pixel)
    if not inside(view.size, pixel) or spare_of(reuse.lights[2 * i + 1]) == 0:
        return -1, guest
    guest = load_spark(reuse.reservoirs, turn_at(reuse, flat(view.size, partner_of(view, pixel)), view.now[0].sample))
    normal = unpack_direction(reuse.receivers[turn_at(reuse, i, view.now[0].sample)].directions[0])
    return wp.where(guest.kind == CHAIN and wp.dot(xyz(guest.place), normal) > 0.0, i, -1), guest


@wp.kernel
def start_replays(queue: Queue, paths: Paths, optics: Optics, reuse: Reuse, view: View) -> None:
    slot = wp.tid()
    i, guest = _chain_for(paths, reuse, view, slot)
    if i < 0:
        return
    r, onward = reuse.receivers[turn_at(reuse, i, view.now[0].sample)], reuse.offers.onward[i]
    path, seed, direction = Path(), wp.uint32(bits_of(guest.place)), xyz(guest.place)
    path.weight = wp.vec3(1.0)
    path.density = wp.max(opaque.evaluate(optics.materials.albedo, scatterer_of(optics, r), direction)[3], 1.0e-4)
    path.media = onward[1]
    path.rough = 1
    path.smooth = onward[2]
    path.band = int(uniform(seed, -1) * float(BANDS))
    path.width = as_float(onward[3])
    path.angle = wp.copysign(ROUGH_ANGLE, path.width)
    store_path(paths, slot, path)
    paths.seeds[slot] = seed
    paths.radiance[slot] = wp.vec4()
    reuse.offers.glows[i] = pack_color(wp.vec3(), FLYING)
    enqueue(queue, slot, Ray(xyz(r.origin), direction, FAR, onward[0]), wp.vec4())


@wp.kernel
def finish_replays(queue: Queue, paths: Paths, optics: Optics, reuse: Reuse, view: View) -> None:
    """What the new path found that is no chain belongs to the sparks that connect."""
    slot = wp.tid()
    i, guest = _chain_for(paths, reuse, view, slot)
    if i >= 0:
        r = reuse.receivers[turn_at(reuse, i, view.now[0].sample)]
        guest.power = (xyz(paths.radiance[slot]) - landing_of(reuse.offers, queue, paths, slot, i).power) * guest.weight
        reuse.lights[2 * i + 1] = pack_color(illumination(optics, r, scatterer_of(optics, r), guest), 1)
