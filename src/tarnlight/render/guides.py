"""What guides the neural denoiser: the albedo and normal of the first rough surface, seen through glass and water.

They come from the picture's own paths, so they are anti-aliased by the same samples as its colour.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import join, xyz
from tarnlight.optics.spectrum import luminance
from tarnlight.render.bounce import load_vertex
from tarnlight.render.camera_paths import BRANCHES
from tarnlight.render.converging import carry_on, take_into_mean
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.photons.photon_map import PhotonMap
from tarnlight.render.photons.shares import Shares
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, flat, inside, pixel_at
from tarnlight.trace.queue import Queue, my_share_aside

kernel_module(__name__, loose=True)

PIXEL_BYTES = 24 + 16 * BRANCHES
FOG_ALBEDO = 0.5  # for a path that scatters before it meets a surface, whose light is too noisy to guide


@wp.struct
class Guides:
    albedo: wp.array[wp.vec3]  # by pixel, the means of the passes
    normal: wp.array[wp.vec3]
    tints: wp.array[wp.vec4h]  # by pixel and then branch, for this pass: with 1 once it has met a rough surface
    faces: wp.array[wp.vec4h]  # its normal, and the branch's weight


def make_guides(machine: Machine, pixels: int) -> Guides:
    guides = Guides()
    guides.albedo, guides.normal = (machine.zeros(pixels, wp.vec3) for _ in range(2))
    guides.tints, guides.faces = (machine.zeros(BRANCHES * pixels, wp.vec4h) for _ in range(2))
    return guides


@wp.func
def _within_one(color: wp.vec3) -> wp.vec3:
    return wp.min(wp.max(color, wp.vec3()), wp.vec3(1.0))


@wp.func
def _as_albedo(view: View, radiance: wp.vec3) -> wp.vec3:
    """The sky, a glow and haze are as free of noise as a texture, and their detail is kept in the same way."""
    shown = wp.max(radiance, wp.vec3()) * view.now[0].exposure
    return shown / (1.0 + wp.max(shown))


@with_lean_twin
@wp.kernel(cuda_max_registers=128)
def bounce_with_guides(
    queue: Queue, paths: Paths, optics: Optics, photons: PhotonMap, shares: Shares, guides: Guides, view: View
) -> None:
    start, end, step = my_share_aside(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        v = load_vertex(queue, paths, optics, view, slot)
        if v.path.rough == 0:
            owner = owner_of(paths, slot)
            at = BRANCHES * flat(view.size, pixel_at(view.size, owner[0])) + owner[1]
            tint = wp.cw_mul(v.path.weight, v.scatterer.albedo) + _as_albedo(view, xyz(paths.radiance[slot]))
            guides.tints[at] = wp.vec4h(join(_within_one(tint), 1.0))
            guides.faces[at] = wp.vec4h(join(v.contact.shading, wp.max(_within_one(v.path.weight))))
        carry_on(queue, paths, optics, photons, shares, view, slot, v)


@wp.kernel
def accumulate_guides(paths: Paths, view: View, guides: Guides) -> None:
    """A pixel's branches count by their weights, so a pane shows both what is behind it and what it reflects."""
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    if not inside(view.size, pixel):
        return
    at = flat(view.size, pixel)
    albedo, normal = wp.vec3(), wp.vec4()
    for branch in range(paths.branches):
        tint, face = wp.vec4(guides.tints[BRANCHES * at + branch]), wp.vec4(guides.faces[BRANCHES * at + branch])
        guides.tints[BRANCHES * at + branch] = wp.vec4h()
        own = slot + branch * paths.starts
        seen = _as_albedo(view, xyz(paths.radiance[own]))
        if paths.scatterings.shape[0] > 0 and paths.scatterings[own] > 0:
            seen = wp.vec3(wp.where(branch == 0, FOG_ALBEDO, 0.0))
        albedo += wp.where(tint[3] > 0.0, xyz(tint), seen)
        normal += join(xyz(face), 1.0) * (tint[3] * face[3])
    take_into_mean(guides.albedo, at, _within_one(albedo), view.now[0].history)
    take_into_mean(guides.normal, at, xyz(normal) / wp.max(normal[3], 0.1), view.now[0].history)


@wp.kernel
def add_red(first: int, colors: wp.array[wp.vec3], share: float) -> None:
    """That share of the luminance."""
    i = first + wp.tid()
    colors[i] = colors[i] + wp.vec3(share * luminance(colors[i]), 0.0, 0.0)
