"""The real-time bounce for pictures that use reuse, probes or adaptive sampling. The others need not pay for those."""

import warp as wp

from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.packing import xyz
from tarnlight.optics.materials import AIR
from tarnlight.optics.spectrum import luminance
from tarnlight.render.adaptive import IMPORTANT, importance
from tarnlight.render.bounce import Vertex, is_foam, load_vertex, scatter
from tarnlight.render.camera_paths import add_light
from tarnlight.render.denoise.layers import Layers
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.photons.cache import Cache, coarse_irradiance
from tarnlight.render.photons.shares import Shares, has_photons
from tarnlight.render.probes.grid import Probes, note_octave, probed_light
from tarnlight.render.quick_bounce import arrive, call_photons, opens_layer
from tarnlight.render.reuse.offers import note_landing, open_offers
from tarnlight.render.reuse.resampling import Reuse, is_receiving, turn_at
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, flat, pixel_at, stamp_of
from tarnlight.render.witnesses import returning
from tarnlight.trace.queue import Queue, my_share_aside

kernel_module(__name__, loose=True)

WIDE = 0.2  # the least alpha of a lobe that probes can light


@wp.struct
class Aids:
    reuse: Reuse  # these two have empty arrays where they are not used
    probes: Probes
    is_adaptive: bool


@wp.func
def _ask_probes(paths: Paths, probes: Probes, view: View, slot: int, start: Vertex) -> Vertex:
    """At a path's last surface they take the place of its onward ray, and of the guess at the bounces after that."""
    v, c, s = start, start.contact, start.scatterer
    if v.path.rough == 0:
        note_octave(probes, view, c.point)
    if v.path.rough == view.bounces and (s.edge == 0.0 or s.alpha > WIDE) and wp.max(s.beneath) == 0.0:
        light = probed_light(probes, view, c.point, c.shading, c.wo, not view.is_probing)
        if light[3] > 0.0:
            v.path.weight = wp.cw_mul(v.path.weight, wp.vec3(1.0) - returning(view) * s.albedo)
            add_light(paths, slot, wp.cw_mul(wp.cw_mul(v.path.weight, s.albedo), xyz(light)))
            v.eagerness = 0.0
    return v


@with_lean_twin
@wp.kernel(cuda_max_registers=96)
def bounce_with_aids(
    queue: Queue, paths: Paths, optics: Optics, caustics: Cache, shares: Shares, guides: Layers, aids: Aids, view: View
) -> None:
    start, end, step = my_share_aside(queue, wp.tid())
    for n in range(start, end, step):
        slot, sample, reuse = queue.slots[n], view.now[0].sample, aids.reuse
        v, owner = load_vertex(queue, paths, optics, view, slot), owner_of(paths, slot)
        pixel, c = pixel_at(view.size, owner[0]), v.contact
        i, has_layer = flat(view.size, pixel), opens_layer(paths, view, slot, v)
        shares_light = reuse.receivers.shape[0] > 0 and owner[1] == 0 and not view.is_probing
        if shares_light and v.path.rough == 1 and v.path.density > 0.0 and is_receiving(reuse, i, sample):
            note_landing(reuse.offers, paths, slot, i, v)
        weight = arrive(paths, caustics, shares, guides, view, slot, v)
        if aids.is_adaptive and has_layer:
            caustic = float(0.0)
            if has_photons(shares) and caustics.is_fine != 0:
                caustic = (
                    luminance(coarse_irradiance(caustics, view, c.point, c.normal, c.medium != AIR, v.key)) / wp.PI
                )
            v.eagerness = importance(guides, view, owner[1] * guides.pixels, pixel, caustic)
            if owner[1] == 0:
                view.is_important[i] = v.eagerness > IMPORTANT
        call_photons(shares, view, v)
        v.path.weight = weight
        if aids.probes.names.shape[0] > 0:
            v = _ask_probes(paths, aids.probes, view, slot, v)
        out = scatter(queue, paths, optics, view, slot, v)
        is_plain = wp.max(v.scatterer.beneath) == 0.0 and not is_foam(optics, v)
        if shares_light and has_layer and v.eagerness > 0.0 and is_plain:
            receiver = open_offers(reuse.offers, paths, slot, i, v, out, stamp_of(sample))
            reuse.receivers[turn_at(reuse, i, sample)] = receiver
