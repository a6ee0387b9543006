"""Paths from the camera: from the lens, through glass and water, to the sky or a rough surface.

Light that reaches a rough surface straight from glass, water or a mirror belongs to the photons, so a path that has
left a rough surface and then a smooth one counts nothing but the sky's glow until it meets a rough one again.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

import warp as wp

from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.packing import join, spare_of, unpack_color, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import combine, stratified, uniform
from tarnlight.geometry.surface import BY_CHANCE, EXACTING, FROM_EYE, TRACKED, WET, Ray, Surface, cone_flags
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import direction_through, footprint
from tarnlight.optics.lights import distant_radiance, nominal_density, power_heuristic
from tarnlight.optics.materials import AIR, FOAM, FROTHY, GLOWS_BEHIND, UNSAMPLED, WATER, color_at
from tarnlight.optics.sky import sky_glow
from tarnlight.optics.spectrum import BANDS, luminance
from tarnlight.render import beneath
from tarnlight.render import paths as path_store
from tarnlight.render.beneath import go_beneath, is_beneath
from tarnlight.render.dress import dressing
from tarnlight.render.haze import airlight, through_haze
from tarnlight.render.murk import murk_light
from tarnlight.render.paths import Path, Paths, branch_slot, load_path, owner_of, store_path
from tarnlight.render.scenery import Optics, Scenery
from tarnlight.render.transport import (
    Contact,
    Event,
    blur_of,
    delivered,
    foam_on,
    follow_specular,
    make_contact,
    material_of,
    ray_flags,
    travel,
)
from tarnlight.render.view import (
    RAINBOW,
    SCOUT_STEP,
    SPECKLED,
    VEILED,
    View,
    flat,
    inside,
    pixel_at,
    real_time,
)
from tarnlight.render.witnesses import ESCAPED, LANDED, SKY, witness
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface, my_share, plant_hit, set_aside
from tarnlight.trace.tracer import Shading, trace_paths

kernel_module(__name__, loose=True)

BRANCHES = 3  # a path and the reflections that it sheds at its first two boundaries
SLOT_BYTES = path_store.SLOT_BYTES + 24
SCRAMBLED_GLINT = 3.0  # times the typical radiance
DENSE_ROUNDS = 4  # to the water, to its bed, back up, and out
THINNEST_FOAM, VEILING_FOAM = 0.025, 0.2  # in real time, less cover is not worth a branch; and more veils its pixel
THICK_FOAM = 0.45  # behind glass or water in real time, this much cover counts as all
HAZY = 2.5  # the parting that has the denoiser recombine paths which chance has sent different ways


@wp.func
def path_key(view: View, owner: wp.vec2i) -> wp.uint32:
    return combine(view.now[0].key, owner[0] * BRANCHES + owner[1])


@wp.func
def stream_of(paths: Paths, view: View, slot: int, rough: int) -> tuple[wp.uint32, int]:
    """The key and the index of a path's random numbers, after so many rough surfaces."""
    if paths.seeds.shape[0] > 0 and rough > 0 and slot < paths.starts:
        return paths.seeds[slot], 0
    return path_key(view, owner_of(paths, slot)), view.now[0].sample


@wp.func
def _grain(pixel: wp.vec2i) -> int:
    """A MANNER that the pixel keeps."""
    return (2 + int(254.0 * uniform(wp.uint32(pixel[0]), pixel[1]))) << 8


@wp.kernel
def start_paths(queue: Queue, paths: Paths, view: View) -> None:
    slot = wp.tid()
    for branch in range(paths.branches):
        shed = branch_slot(paths, view, slot, branch)
        if shed >= 0:
            paths.radiance[shed] = wp.vec4()
            if paths.scatterings.shape[0] > 0:
                paths.scatterings[shed] = 0
    owner = owner_of(paths, slot)
    pixel = pixel_at(view.size, owner[0])
    key = path_key(view, owner)
    if paths.seeds.shape[0] > 0:
        paths.seeds[slot] = combine(key, view.now[0].sample)
    jitter = view.now[0].jitter
    if jitter[0] < 0.0:
        jitter = stratified(key, 0, view.now[0].sample)
    elif view.now[0].stillness == 0 and view.now[0].history > 0 and inside(view.size, pixel):
        jitter = wp.where(view.is_fleeting[flat(view.size, pixel)], wp.vec2(0.5), jitter)
    direction = direction_through(view.now[0].lens, (wp.vec2(pixel) + jitter) * view.stride)
    path = Path()
    wanted = view.now[0].scouting == 0 or (pixel[0] % SCOUT_STEP == 0 and pixel[1] % SCOUT_STEP == 0)
    if wanted and inside(view.size, pixel) and wp.length_sq(direction) > 0.0:
        path.media = view.now[0].media
        path.weight = wp.vec3(1.0)
        path.angle = view.now[0].lens.pitch * view.sharpness
        if real_time(view):  # any square of RAINBOW pixels holds an even spread of bands
            rank = (pixel[0] % RAINBOW) * RAINBOW + (pixel[1] + 2 * pixel[0]) % RAINBOW
            path.band = (
                int(float(rank * BANDS) / float(RAINBOW * RAINBOW) + float(view.now[0].sample % BANDS) * 1565.0) % BANDS
            )
        elif paths.branches > 1:
            path.band = int(stratified(key, 1, view.now[0].sample)[0] * float(BANDS))
        manner = wp.where(real_time(view), TRACKED | cone_flags(path.angle) | _grain(pixel), BY_CHANCE)
        if view.is_important.shape[0] > 0:
            manner |= wp.where(view.is_important[flat(view.size, pixel)], EXACTING, 0)
            view.is_important[flat(view.size, pixel)] = False
        flags = ray_flags(path.media, FROM_EYE | manner)
        ray = Ray(view.now[0].lens.position, direction, FAR, flags)
        enqueue(queue, slot, ray, wp.vec4())
    store_path(paths, slot, path)


@wp.func
def _rival(path: Path) -> float:
    """The density to weigh against light sampling: overwhelming where there was none, nil where photons take over."""
    return wp.where(path.rough == 0, FAR, path.density)


@wp.func
def _note_parting(paths: Paths, slot: int, path: Path, parting: float) -> None:
    """For the denoiser, in case the pixel's path never reaches a rough surface."""
    if path.rough == 0 and slot < paths.starts and (parting > 0.5 or path.hazy != 0):
        paths.radiance[slot] = join(xyz(paths.radiance[slot]), -wp.max(parting, float(path.hazy) * HAZY))


@wp.func
def _sky_light(paths: Paths, optics: Optics, view: View, slot: int, path: Path, direction: wp.vec3) -> wp.vec3:
    radiance = sky_glow(optics.lights.sky, direction)
    witness(view, owner_of(paths, slot)[0], SKY)
    if path.rough == 1 and slot < paths.starts:
        witness(view, owner_of(paths, slot)[0], ESCAPED)
    if _rival(path) > 0.0:
        cap = wp.where(path.rough == 0 and real_time(view), wp.min(0.25 * path.angle * path.angle, 0.1), 0.0)
        glint = distant_radiance(optics.lights, direction, _rival(path), cap)
        if cap > 0.0 and path.smooth + path.hazy > 1 and wp.abs(path.angle) > 8.0 * view.now[0].lens.pitch:
            # A sun that glass has scrambled is met by chance, and would show as fireflies.
            glint /= wp.max(luminance(glint) / (SCRAMBLED_GLINT * view.now[0].level), 1.0)
        radiance += glint
    parting = path.fan / (wp.max(wp.abs(path.angle), view.now[0].lens.pitch) * view.now[0].grain)
    _note_parting(paths, slot, path, parting)
    return wp.cw_mul(radiance, delivered(optics, path, parting))


@wp.func
def _parting_at(view: View, path: Path, point: wp.vec3) -> float:
    if path.stray == 0.0:
        return 0.0
    return path.stray / (wp.max(wp.abs(path.width), footprint(view.now[0].lens, point)) * view.now[0].grain)


@wp.func
def _stop_on_foam(
    queue: Queue, paths: Paths, slot: int, start: Path, weight: wp.vec3, water: Surface, c: Contact
) -> None:
    path, foam = start, water
    path.weight = weight
    foam.object += FOAM
    foam.distance = 0.0
    foam.shading = wp.normalize(water.shading + 2.0 * water.normal)  # it damps the ripples
    store_path(paths, slot, path)
    plant_hit(queue, slot, Ray(c.point, -c.wo, 0.0, c.flags & (TRACKED | WET)), foam)


@wp.func
def _meet(queue: Queue, paths: Paths, optics: Optics, view: View, slot: int, start: Path, ray: Ray) -> wp.vec3:
    """Sends the path on from a specular surface, or sets it aside at a rough one; gives the surface's own light."""
    surface = load_surface(queue, slot, ray)
    material = material_of(queue, optics.materials, slot, surface)
    stream, index = stream_of(paths, view, slot, start.rough)
    if is_beneath(ray):
        key = combine(combine(stream, index), -600 - start.rough)
        go_beneath(queue, paths, slot, start, ray, surface.error, material, key)
        return wp.vec3()
    c = make_contact(ray, surface, material, start.media)
    path = travel(optics, start, c.medium, surface.distance)
    # Radiance over the squared index is what a chain keeps, so only the media at its two ends count.
    ior = optics.materials.media[c.medium].ior
    if path.density > 0.0 or path.rough + path.smooth == 0:
        path.weight *= ior * ior
    weight, light = delivered(optics, path, _parting_at(view, path, c.point)) / (ior * ior), wp.vec3()
    if view.now[0].haze > 0.0 and path.rough == 0 and c.medium == AIR:
        clear = through_haze(view, surface.distance)
        light = wp.cw_mul(wp.cw_mul(weight, wp.vec3(1.0) - clear), airlight(optics.lights.sky, view, ray.direction))
        weight = wp.cw_mul(weight, clear)
        path.weight = wp.cw_mul(path.weight, clear)
    if view.now[0].murk > 0.0 and path.rough == 0 and c.medium == WATER:
        before = delivered(optics, start, 0.0) / wp.where(start.smooth == 0, 1.0, ior * ior)
        light = wp.cw_mul(
            before, murk_light(view, optics.materials.media[WATER], ray.origin[1], c.point[1], surface.distance)
        )
        weight *= wp.exp(-view.now[0].murk * surface.distance)
        path.weight *= wp.exp(-view.now[0].murk * surface.distance)
    if wp.max(material.emission) > 0.0 and (c.front or (material.traits & GLOWS_BEHIND) != 0):
        per_area, area = optics.lights.nominal[surface.object], material.facet * material.facet
        density = nominal_density(per_area, area, surface.distance, wp.dot(c.wo, c.normal))
        own = wp.where(_rival(path) > 0.0, power_heuristic(_rival(path), density), 0.0)
        light += wp.cw_mul(weight, material.emission) * wp.where((material.traits & UNSAMPLED) != 0, 1.0, own)
    if material.clear + material.mirror > 0.0:
        key = combine(combine(stream, index), path.rough + 256 * path.smooth)
        u, cover = uniform(key, 4), foam_on(optics, surface, c, wp.where(real_time(view), path.width, 0.0))[0]
        if cover > wp.where(real_time(view), THINNEST_FOAM, 0.0):
            # In real time foam takes a branch while there is one, ahead of the reflection, so that it has no noise.
            shed, share = wp.where(uniform(key, 5) < cover, slot, -1), float(1.0)
            if real_time(view) and path.rough == 0 and path.splits > 0 and cover > THICK_FOAM:
                shed = slot  # the last branch has no filter, so the path itself stops
                mark_veiled(paths, view, slot)
            elif real_time(view) and slot < paths.starts and path.rough == 0 and path.splits + 1 < paths.branches:
                path.splits += 1
                path.weight *= 1.0 - cover
                shed = branch_slot(paths, view, slot, path.splits)
                share = cover
                if cover > VEILING_FOAM:
                    mark_veiled(paths, view, slot)
            if shed >= 0 and path.rough <= view.bounces:
                _stop_on_foam(queue, paths, shed, path, share * weight, surface, c)
            if shed == slot:
                return light
        if blur_of(material) > 0.0 or wp.max(material.clear, material.mirror) < 0.99:
            path.hazy = 1
            _note_parting(paths, slot, path, 0.0)
            if real_time(view) and path.rough + path.smooth == 0:  # spread evenly over the pixels that are recombined
                u = float(path.band) / float(BANDS)
        if u < material.clear + material.mirror:
            material.color = color_at(optics.materials, material, c.point, c.normal, wp.vec3())
            follow_specular(queue, paths, optics, view, slot, path, c, Event(material, u >= material.clear, True, key))
            return light
    if path.rough == 1 and slot < paths.starts:
        witness(view, owner_of(paths, slot)[0], LANDED)
    if (material.traits & FROTHY) != 0 and path.rough == 0 and slot < paths.starts and real_time(view):
        mark_veiled(paths, view, slot, SPECKLED)
    if path.rough <= view.bounces:
        path.weight = weight
        store_path(paths, slot, path)
        set_aside(queue, slot)
    return light


@wp.func
def add_light(paths: Paths, slot: int, light: wp.vec3) -> None:
    if wp.max(wp.abs(light)) > 0.0:
        paths.radiance[slot] = paths.radiance[slot] + join(light, 0.0)


@wp.func
def mark_veiled(paths: Paths, view: View, slot: int, mark: int = VEILED) -> None:
    view.veiled[flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0]))] = wp.uint8(mark)


@wp.func
def _is_veiled(paths: Paths, optics: Optics, view: View, slot: int) -> bool:
    if optics.foam.object == 0:
        return False
    return view.veiled[flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0]))] == wp.uint8(VEILED)


@with_lean_twin
@wp.kernel(cuda_max_registers=96)
def meet_surfaces(queue: Queue, paths: Paths, optics: Optics, view: View) -> None:
    """Collects what each slot's two rays found. Rough surfaces are left to a second kernel: as one, the two overflow a
    GPU's cache of instructions, and spend half of their time waiting for it."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        light = wp.vec3()
        if queue.shadows[slot][3] > 0.0:
            if spare_of(paths.pending[slot]) == 0:
                light = unpack_color(paths.pending[slot])
            else:
                paths.sunlight[slot] = paths.pending[slot]
        ray = load_ray(queue, slot)
        if ray.reach > 0.0:
            path = load_path(paths, slot)
            # Nothing would recombine a reflection's colours, and to do so behind whitewater would blur that.
            if real_time(view) and path.fan > 0.0 and (slot >= paths.starts or _is_veiled(paths, optics, view, slot)):
                path.fan = 0.0
                path.stray = 0.0
            if ray.reach >= FAR:
                light += _sky_light(paths, optics, view, slot, path, ray.direction)
            else:
                light += _meet(queue, paths, optics, view, slot, path, ray)
        add_light(paths, slot, light)


class Medial(NamedTuple):
    """What fogs and beams add to a round. Each shading lacks its paths and its view."""

    crossing: Sequence[Shading] = ()  # goes first; in real time, only in the early rounds
    before: Sequence[Shading] = ()  # the surfaces' shadings
    after: Sequence[Shading] = ()


def trace_camera(
    lane: Program,
    queue: Queue,
    paths: Paths,
    scenery: Scenery,
    view: View,
    bounce: Shading,
    veil: Shading | None,
    medial: Medial,
) -> None:
    """Adds one tile's paths, from start to end. `bounce` handles the slots that are set aside, and lacks its paths and
    its view. `veil` handles the motes, and lacks its paths."""
    lane.launch(start_paths, paths.starts, queue, paths, view)
    follow_paths(lane, queue, paths, scenery, view, bounce, veil, medial)


def follow_paths(
    lane: Program,
    queue: Queue,
    paths: Paths,
    scenery: Scenery,
    view: View,
    bounce: Shading,
    first: Shading | None,
    medial: Medial,
) -> None:
    """The same for paths that are already queued. `first` goes ahead of the other shadings in the early rounds."""

    def own(*shadings: Shading) -> list[Shading]:
        return [(kernel, paths, *arguments, view) for kernel, *arguments in shadings]

    diving = beneath.ROUNDS * scenery.has_subsurface * (view.bounces + 1 if view.converging else 1)
    rounds = view.events + view.bounces + 2 + diving + bool(view.is_mist)
    if view.converging and medial.before:
        rounds = sys.maxsize  # a path scatters until it escapes
    meeting = scenery.fitted(meet_surfaces), scenery.optics
    shadings = [*dressing(scenery, paths, view), *own(*medial.before, meeting, bounce, *medial.after)]
    leading = [*([(first[0], paths, *first[1:])] if first else []), *own(*medial.crossing)]
    if view.converging:
        trace_paths(lane, queue, scenery.geometry, rounds, *leading, *shadings, dense=rounds)
    else:
        trace_paths(lane, queue, scenery.geometry, rounds, *shadings, dense=DENSE_ROUNDS, leading=leading)
