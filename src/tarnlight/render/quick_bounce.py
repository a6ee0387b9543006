"""A real-time path at a rough surface: it leaves guides for the denoiser, and reads the cached caustics."""

import warp as wp

from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.packing import join, join_bits, xyz
from tarnlight.compute.random import combine
from tarnlight.optics.lens import direction_through, footprint
from tarnlight.optics.materials import AIR
from tarnlight.optics.opaque import Scatterer
from tarnlight.render.bounce import Vertex, load_vertex, scatter
from tarnlight.render.camera_paths import add_light
from tarnlight.render.denoise.gloss import gloss_of, note_reflected
from tarnlight.render.denoise.layers import DARKEST, LAYERS, Layers, pack_face, to_halves, turn_of
from tarnlight.render.labels import motion_of
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.photons.cache import Cache, coarse_irradiance
from tarnlight.render.photons.shares import Shares, has_photons, mark_seen
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, centre_of, flat, pixel_at
from tarnlight.trace.queue import Queue, my_share_aside

kernel_module(__name__, loose=True)

POINTED = 2.0  # a ray of more density than this has left by a glossy lobe


@wp.func
def _matte(s: Scatterer) -> float:
    """The share of the albedo that scatters widely enough to show a caustic from any side."""
    above = (1.0 - s.coat_share) * (1.0 - wp.max(s.beneath) / wp.max(wp.max(s.albedo), DARKEST))
    return above * (1.0 - s.lobe_share * (1.0 - wp.smoothstep(0.0, 0.5, s.alpha)))


@wp.func
def _open_layer(paths: Paths, guides: Layers, view: View, slot: int, v: Vertex) -> wp.vec3:
    """Records a layer's surface and what the path has found so far; returns the weight for its illumination.

    That weight keeps the size of the path's own, for roulette, and the slot's radiance notes the size. A path that
    ends without a layer notes its parting there instead, negated.
    """
    owner = owner_of(paths, slot)
    pixel = pixel_at(view.size, owner[0])
    i, c = owner[1] * guides.pixels + flat(view.size, pixel), v.contact
    albedo, size = wp.max(v.scatterer.albedo, wp.vec3(DARKEST)), wp.max(wp.max(wp.abs(v.path.weight)), 1.0e-6)
    # Through glass and water the surface seems to lie along the first ray, about as far away as it really is.
    seen_along = direction_through(view.now[0].lens, centre_of(pixel))
    motion, rise = wp.vec2(), float(0.0)
    if view.now[0].stillness == 0:
        motion = motion_of(view, seen_along, wp.length(c.point - view.now[0].lens.position), v.shift)
        rise = wp.dot(v.shift, c.shading)
    width = wp.max(wp.abs(v.path.width), footprint(view.now[0].lens, c.point))
    guides.places[turn_of(guides, view.now[0].sample) + i] = join_bits(
        c.point, pack_face(c.shading, v.object, v.path.smooth > 0, c.medium != AIR)
    )
    guides.tints[i] = to_halves(wp.cw_mul(v.path.weight, albedo), _matte(v.scatterer))
    guides.motions[i] = to_halves(wp.vec3(motion[0], motion[1], width), rise)
    if owner[1] == 0:
        guides.glosses[i] = wp.where(v.path.smooth == 0, gloss_of(v.scatterer, c.curvature), wp.vec4h())
    guides.settled[i] = join(xyz(paths.radiance[slot]), v.parting)
    paths.radiance[slot] = join(wp.vec3(), size)
    return wp.cw_div(wp.vec3(size), albedo)


@wp.func
def opens_layer(paths: Paths, view: View, slot: int, v: Vertex) -> bool:
    return v.path.rough == 0 and slot < LAYERS * paths.starts and view.now[0].scouting == 0 and not view.is_probing


@wp.func
def arrive(paths: Paths, caustics: Cache, shares: Shares, guides: Layers, view: View, slot: int, v: Vertex) -> wp.vec3:
    """All that goes before the surface's own rays. Gives the path's weight from there on."""
    c, has_layer = v.contact, opens_layer(paths, view, slot, v)
    weight = wp.vec3(v.path.weight)
    if has_layer:
        weight = _open_layer(paths, guides, view, slot, v)
    elif v.path.rough == 1 and v.path.density > POINTED and slot < paths.starts and not view.is_probing:
        note_reflected(guides, flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0])), v.distance)
    if has_photons(shares) and not (has_layer and caustics.is_fine != 0):
        key = combine(v.key, 4 * v.index + v.path.rough)
        light = coarse_irradiance(caustics, view, c.point, c.normal, c.medium != AIR, key) / wp.PI
        add_light(paths, slot, wp.cw_mul(wp.cw_mul(weight, v.scatterer.albedo), light) * _matte(v.scatterer))
    return weight


@wp.func
def call_photons(shares: Shares, view: View, v: Vertex) -> None:
    """Before the path takes the weight that `arrive` gave."""
    if v.path.rough == 0 and has_photons(shares):
        mark_seen(shares, view, v.contact.point, v.path, v.eagerness)


@with_lean_twin
@wp.kernel(cuda_max_registers=80)  # it waits on memory, so more warps are worth a few spills
def bounce_quickly(
    queue: Queue, paths: Paths, optics: Optics, caustics: Cache, shares: Shares, guides: Layers, view: View
) -> None:
    start, end, step = my_share_aside(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        v = load_vertex(queue, paths, optics, view, slot)
        call_photons(shares, view, v)
        v.path.weight = arrive(paths, caustics, shares, guides, view, slot, v)
        scatter(queue, paths, optics, view, slot, v)
