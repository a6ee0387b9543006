"""Paths from the camera: the steps that the real-time and the converging renderer share.

Light that reaches a rough surface straight from glass, water or a mirror belongs to the photons, so a path that has
left a rough surface and then a smooth one counts nothing but the sky's glow until it meets a rough one again.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import HALF_MAX, join, xyz
from tarnlight.compute.random import combine, stratified, uniform
from tarnlight.geometry.surface import Ray
from tarnlight.optics import opaque
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import direction_through, footprint
from tarnlight.optics.lights import distant_radiance, nominal_density, power_heuristic, sample_lights
from tarnlight.optics.materials import AIR, coat_of, color_at
from tarnlight.optics.opaque import Scatterer
from tarnlight.optics.sky import sky_glow
from tarnlight.optics.spectrum import BANDS, water_color
from tarnlight.render import paths as path_store
from tarnlight.render.paths import Path, Paths, load_path, owner_of, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import (
    Contact,
    Event,
    absorbed,
    delivered,
    follow_specular,
    make_contact,
    ray_flags,
    ray_from,
    travel,
)
from tarnlight.render.view import RAINBOW, SCOUT_STEP, View, centre_of, inside, pixel_at, real_time
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface

kernel_module(__name__)

BRANCHES = 3  # a path and the reflections that it sheds at its first two boundaries
SLOT_BYTES = path_store.SLOT_BYTES + 32
NEGLIGIBLE = 0.02  # of the typical radiance: in real time, an irradiance worth a shadow ray half of the time
SOFTEST = 0.1  # in real time, the least alpha of a surface that a bounce finds
HAZY = 2.5  # the parting that has the denoiser recombine paths which chance has sent different ways
ROUGH_ANGLE = 0.2  # of the cone that leaves a rough surface


@wp.struct
class Vertex:
    """Where a round leaves a path. All but `light` and `parting` holds only if it has come to a `rough` surface."""

    light: wp.vec3  # found in this round
    parting: float  # of the colours of a path that has met no rough surface before: see `chain_color`
    rough: bool
    path: Path
    contact: Contact
    scatterer: Scatterer
    object: int
    shift: wp.vec3
    key: wp.uint32  # the same for the path in every pass


@wp.func
def _path_key(view: View, owner: wp.vec2i) -> wp.uint32:
    return combine(view.now[0].key, owner[0] * BRANCHES + owner[1])


@wp.kernel
def start_paths(queue: Queue, paths: Paths, view: View) -> None:
    slot = wp.tid()
    for branch in range(paths.branches):
        paths.radiance[slot + branch * paths.starts] = wp.vec4()
    owner = owner_of(paths, slot)
    pixel = pixel_at(view.size, owner[0])
    key = _path_key(view, owner)
    jitter = view.now[0].jitter
    if jitter[0] < 0.0:
        jitter = stratified(key, 0, view.now[0].sample)
    direction = direction_through(view.now[0].lens, centre_of(pixel) + jitter - wp.vec2(0.5))
    path = Path()
    wanted = view.now[0].scouting == 0 or (pixel[0] % SCOUT_STEP == 0 and pixel[1] % SCOUT_STEP == 0)
    if wanted and inside(view.size, pixel) and wp.length_sq(direction) > 0.0:
        path.media = view.now[0].media
        path.weight = wp.vec3(1.0)
        path.angle = view.now[0].lens.pitch
        if real_time(view):  # any square of RAINBOW pixels holds an even spread of bands
            rank = (pixel[0] % RAINBOW) * RAINBOW + (pixel[1] + 2 * pixel[0]) % RAINBOW
            path.band = (
                int(float(rank * BANDS) / float(RAINBOW * RAINBOW) + float(view.now[0].sample % BANDS) * 1565.0) % BANDS
            )
        elif paths.branches > 1:
            path.band = int(stratified(key, 1, view.now[0].sample)[0] * float(BANDS))
        ray = Ray(view.now[0].lens.position, direction, FAR, ray_flags(path.media, real_time(view)))
        enqueue(queue, slot, ray, wp.vec4())
    store_path(paths, slot, path)


@wp.func
def _rival(path: Path) -> float:
    """The density to weigh against light sampling: overwhelming where there was none, nil where photons take over."""
    return wp.where(path.rough == 0, FAR, path.density)


@wp.func
def arrive(queue: Queue, paths: Paths, optics: Optics, view: View, slot: int) -> Vertex:
    """Collects the light that the slot's two rays found, and sends the path on if the surface is specular."""
    v = Vertex()
    if queue.shadows[slot][3] > 0.0:
        v.light = xyz(paths.pending[slot])
    ray = load_ray(queue, slot)
    if ray.reach == 0.0:
        return v
    path = load_path(paths, slot)
    rival = _rival(path)
    if real_time(view) and slot >= paths.starts:  # nothing would recombine a reflection's colours
        path.fan = 0.0
        path.stray = 0.0
    if ray.reach >= FAR:
        radiance = sky_glow(optics.lights.sky, ray.direction)
        if rival > 0.0:
            cap = wp.where(path.rough == 0 and real_time(view), wp.min(0.25 * path.angle * path.angle, 0.1), 0.0)
            radiance += distant_radiance(optics.lights, ray.direction, rival, cap)
        parting = path.fan / (wp.max(wp.abs(path.angle), view.now[0].lens.pitch) * view.now[0].grain)
        v.light += wp.cw_mul(radiance, delivered(optics, path, parting))
        v.parting = wp.where(path.rough == 0, wp.max(parting, float(path.hazy) * HAZY), 0.0)
        return v
    surface = load_surface(queue, slot, ray)
    material = optics.materials.by_object[surface.object]
    contact = make_contact(ray, surface, material, path.media)
    path = travel(optics, path, contact.medium, surface.distance)
    # Radiance over the squared index is what a chain keeps, so only the media at its two ends count.
    ior = optics.materials.media[contact.medium].ior
    if path.density > 0.0 or path.rough + path.smooth == 0:
        path.weight *= ior * ior
    parting = path.stray / (wp.max(wp.abs(path.width), footprint(view.now[0].lens, contact.point)) * view.now[0].grain)
    weight = delivered(optics, path, parting) / (ior * ior)
    facing = wp.dot(contact.wo, contact.normal)
    if contact.front and rival > 0.0 and wp.max(material.emission) > 0.0:
        density = nominal_density(optics.lights.nominal[surface.object], surface.distance, facing)
        v.light += wp.cw_mul(weight, material.emission) * power_heuristic(rival, density)
    blur = wp.vec3()
    if real_time(view):  # the cone's footprint is stretched along the surface the way the ray runs
        run = (facing * contact.normal - contact.wo) / wp.max(facing, 0.05)
        blur = wp.where(path.smooth > 0, 0.6, 0.25) * wp.abs(path.width) * (wp.vec3(1.0) + wp.abs(run))
    material.color = color_at(optics.materials, material, contact.point, contact.normal, blur)
    v.key = _path_key(view, owner_of(paths, slot))
    if material.clear + material.mirror > 0.0:
        event_key = combine(combine(v.key, view.now[0].sample), path.rough + 256 * path.smooth)
        u = uniform(event_key, 4)
        if material.alpha > 0.0 or wp.max(material.clear, material.mirror) < 1.0:
            path.hazy = 1
            if real_time(view) and path.rough + path.smooth == 0:  # spread evenly over the pixels that are recombined
                u = float(path.band) / float(BANDS)
        if u < material.clear + material.mirror:
            event = Event(material, u >= material.clear, True, event_key)
            follow_specular(queue, paths, optics, view, slot, path, contact, event)
            return v
    if path.rough > view.bounces:
        return v
    path.weight = weight
    alpha = wp.max(material.alpha, wp.where(path.rough > 0 and real_time(view), SOFTEST, 0.0))
    coat = coat_of(material, ior)
    if real_time(view) and (path.rough > 0 or coat[1] < 0.25):  # too faint to be worth its cost
        coat = wp.vec2()
    albedo = optics.materials.albedo
    v.scatterer = opaque.make_scatterer(
        albedo, contact.shading, contact.wo, material.color, material.metallic, coat, alpha
    )
    if path.rough == view.bounces:  # the sum of the bounces that are not traced
        path.weight = wp.cw_div(path.weight, wp.vec3(1.0) - view.returning * v.scatterer.albedo)
    v.rough = True
    v.parting = wp.max(path.stray / (wp.abs(path.width) * view.now[0].grain + 1.0e-9), float(path.hazy) * HAZY)
    v.path = path
    v.contact = contact
    v.object = surface.object
    v.shift = surface.shift
    return v


@wp.func
def scatter(queue: Queue, paths: Paths, optics: Optics, view: View, slot: int, v: Vertex) -> None:
    """From a rough surface: a shadow ray to one light, and the path's next ray."""
    c = v.contact
    path = v.path
    key = combine(combine(v.key, view.now[0].sample), -2 - path.rough)
    ray = ray_from(c, 1.0, c.normal, path.media, False)
    u = stratified(v.key, 2 + 2 * path.rough, view.now[0].sample)
    negligible = wp.where(
        real_time(view), NEGLIGIBLE * view.now[0].level / wp.max(wp.max(wp.abs(path.weight)), 0.05), 0.0
    )
    light = sample_lights(optics.lights, ray.origin, c.shading, c.medium == AIR, negligible, u, uniform(key, 0))
    shadow = wp.vec4()
    if wp.max(light.value) > 0.0 and wp.dot(light.direction, c.normal) > 0.0:
        f = opaque.evaluate(optics.materials.albedo, v.scatterer, light.direction)
        brought = wp.cw_mul(xyz(f), light.value) * power_heuristic(light.density, wp.min(f[3], HALF_MAX))
        if c.medium != AIR:
            medium = optics.materials.media[c.medium]
            brought = wp.cw_mul(brought, absorbed(medium, light.distance))
            brought = wp.cw_mul(brought, water_color(optics.spectra, medium.pure_water * light.distance))
        if wp.max(brought) > 0.0:
            paths.pending[slot] = join(wp.cw_mul(brought, path.weight), 0.0)
            shadow = join(light.direction, light.distance)
    patience = wp.where(real_time(view), 1.0 / float(1 + path.rough), 3.0)  # roulette spares weights over its inverse
    survival = wp.clamp(wp.max(wp.abs(path.weight)) * patience, 0.25, wp.where(path.rough < 8, 1.0, 0.9))
    ray.reach = 0.0
    if uniform(key, 1) < survival:
        ray.direction = wp.normalize(
            opaque.sample(v.scatterer, stratified(v.key, 3 + 2 * path.rough, view.now[0].sample))
        )
        f = opaque.evaluate(optics.materials.albedo, v.scatterer, ray.direction)
        if wp.max(xyz(f)) > 0.0 and f[3] > 0.0 and wp.dot(ray.direction, c.normal) > 0.0:
            ray.reach = FAR
            path.weight = wp.cw_mul(path.weight, xyz(f)) / (f[3] * survival)
            path.density = wp.max(f[3], 1.0e-4)
            path.rough += 1
            path.angle = wp.copysign(ROUGH_ANGLE, path.width)
            path.band = (path.band + int(uniform(key, 2) * float(BANDS))) % BANDS
            path.water = 0.0
            path.fan = 0.0
            path.stray = 0.0
            store_path(paths, slot, path)
    if ray.reach > 0.0 or shadow[3] > 0.0:
        enqueue(queue, slot, ray, shadow)


@wp.func
def add_light(paths: Paths, slot: int, light: wp.vec3) -> None:
    if wp.max(wp.abs(light)) > 0.0:
        paths.radiance[slot] = paths.radiance[slot] + join(light, 0.0)
