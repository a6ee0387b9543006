"""A camera path at a rough surface: the steps that the real-time and the converging renderer share."""

import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.packing import HALF_MAX, join, pack_color, xyz
from tarnlight.compute.random import blue, combine, stratified, uniform, z_order
from tarnlight.geometry.surface import BLURRED, ENTERING, SCATTERED, SEES_GLASS, WET, Ray, cone_flags
from tarnlight.optics import opaque
from tarnlight.optics.directions import FAR
from tarnlight.optics.lights import Arrival, power_heuristic, sample_lights
from tarnlight.optics.materials import AIR, FOAM, FOAM_REFLECTS, FOAM_TRANSMITS, WATER, finish_at, paint_of
from tarnlight.optics.opaque import Paint, Scatterer
from tarnlight.optics.spectrum import BANDS
from tarnlight.render.beneath import is_beneath
from tarnlight.render.camera_paths import HAZY, stream_of
from tarnlight.render.paths import Path, Paths, load_path, owner_of, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import (
    Contact,
    filtered,
    make_contact,
    material_of,
    ray_from,
)
from tarnlight.render.view import View, pixel_at, real_time
from tarnlight.render.witnesses import openness, returning
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface

SHARP = 1  # marks the colour of a shadow ray that no filter is to blur
NEGLIGIBLE = 0.02  # of the typical radiance: in real time, an irradiance worth a shadow ray half of the time
SOFTEST = 0.07  # in real time, the least alpha of a surface that a bounce finds
DARK, WET_ALPHA = 0.6, 0.2  # a surface that a bounce finds keeps its gloss under this colour and this alpha
THROUGH_FOAM = 0.4  # of the paths that come to foam from the water
ROUGH_ANGLE = 0.2  # of the cone that leaves a rough surface
COARSEST = 1.0 / 64.0  # in real time, the angle of the detail that it may take as solid


@wp.struct
class Vertex:
    path: Path  # its weight holds the colour of the chain that led here
    parting: float  # of that chain's colours, as the denoiser should see it
    contact: Contact
    paint: Paint
    scatterer: Scatterer
    eagerness: float  # scales the chance of its onward ray; at zero, its shadow ray stands for all direct light
    object: int
    distance: float  # from the last vertex
    shift: wp.vec3
    is_sharp: bool  # its sunlight is kept from the denoiser
    key: wp.uint32  # for these two, see `stream_of`
    index: int
    place: int  # of its pixel in `z_order`, if its noise is blue; or else -1


@wp.struct
class Scattered:
    """What left a rough surface."""

    light: Arrival
    arriving: wp.vec3  # of that, by the shadow ray if it gets through
    ray: Ray
    density: float  # of the ray, with its chance at roulette


@wp.func
def load_vertex(queue: Queue, paths: Paths, optics: Optics, view: View, slot: int) -> Vertex:
    """For a slot that `meet_surfaces` has set aside."""
    ray = load_ray(queue, slot)
    path = load_path(paths, slot)
    surface = load_surface(queue, slot, ray)
    material = material_of(queue, optics.materials, slot, surface)
    c = make_contact(ray, surface, material, path.media)
    emerges = is_beneath(ray) and material.subsurface > 0.0
    if emerges:
        c.normal *= -1.0
        c.shading = surface.shading * wp.sign(wp.dot(surface.shading, c.normal))
        c.wo = c.shading
    blur = wp.vec3()
    if real_time(view):
        facing = wp.dot(c.wo, c.normal)
        run = (facing * c.normal - c.wo) / wp.max(facing, 0.05)  # the cone's footprint is stretched this way
        blur = wp.where(path.smooth > 0, 0.6, 0.25) * wp.abs(path.width) * (wp.vec3(1.0) + wp.abs(run))
    color = finish_at(optics.materials, material, c.point, c.normal, surface.shading, blur)
    paint = paint_of(material, color, c.shading, optics.materials.media[c.medium].ior)
    is_wet = wp.max(color) < DARK and paint.alpha < WET_ALPHA
    if real_time(view) and ((path.rough > 0 and not is_wet) or paint.edge < 0.25):  # too faint to be worth its cost
        paint.facing = wp.vec3()
        paint.edge = 0.0
    if real_time(view) and path.rough > 0:
        paint.alpha = wp.max(paint.alpha, SOFTEST)
        paint.layers = wp.vec2i()
        paint.subsurface = 0.0
    if emerges:  # it took its colour on the way in
        paint = Paint()
        paint.color = wp.vec3(1.0)
    v = Vertex()
    v.scatterer = opaque.make_scatterer(optics.materials.albedo, c.shading, c.wo, paint)
    if path.rough == view.bounces and not emerges:  # the sum of the bounces that are not traced
        path.weight = wp.cw_div(path.weight, wp.vec3(1.0) - returning(view) * v.scatterer.albedo)
    v.paint = paint
    v.eagerness = 1.0
    v.path = path
    v.parting = wp.max(path.stray / (wp.abs(path.width) * view.now[0].grain + 1.0e-9), float(path.hazy) * HAZY)
    v.contact = c
    v.object = surface.object
    v.distance = surface.distance
    v.shift = surface.shift
    v.is_sharp = path.rough + path.smooth == 0 and view.has_sharp_sun
    v.is_sharp = v.is_sharp and view.now[0].scouting == 0
    key, index = stream_of(paths, view, slot, path.rough)
    v.key = key
    v.index = index
    v.place = wp.where(view.is_blue and path.rough == 0, z_order(pixel_at(view.size, owner_of(paths, slot)[0])), -1)
    return v


@wp.func
def is_foam(optics: Optics, v: Vertex) -> bool:
    return optics.foam.object != 0 and v.object + 1 == optics.foam.object + FOAM


@wp.func
def _square(view: View, v: Vertex, dimension: int) -> wp.vec2:
    if v.place >= 0:
        return blue(view.now[0].key, dimension, v.place, v.index)
    return stratified(v.key, dimension, v.index)


@wp.func
def scatter(queue: Queue, paths: Paths, optics: Optics, view: View, slot: int, v: Vertex) -> Scattered:
    """From a rough surface: a shadow ray to one light, and the path's next ray."""
    c = v.contact
    path = v.path
    s = v.scatterer
    key = combine(combine(v.key, v.index), -2 - path.rough)
    if not c.front and is_foam(optics, v):
        # From the water, foam also shows the light that it lets through from the air.
        side = wp.where(uniform(key, 3) < THROUGH_FOAM, -1.0, 1.0)
        path.weight *= wp.where(side < 0.0, FOAM_TRANSMITS / (FOAM_REFLECTS * THROUGH_FOAM), 1.0 / (1.0 - THROUGH_FOAM))
        c.medium = wp.where(side < 0.0, AIR, c.medium)
        c.normal *= side
        c.shading *= side
        s.frame *= side
    ray = ray_from(c, 1.0, c.normal, path.media, SCATTERED | wp.where(real_time(view), BLURRED, 0))
    if real_time(view) and s.lobe_share < 0.5:  # a cave is lit by small glowing voxels, which must be found
        ray.flags |= cone_flags(COARSEST * (0.5 + 0.5 * openness(view)))
    u = _square(view, v, 2 + 2 * path.rough)
    negligible = wp.where(
        real_time(view) and not v.is_sharp,
        NEGLIGIBLE * view.now[0].level / wp.max(wp.max(wp.abs(path.weight)), 0.05),
        0.0,
    )
    light = sample_lights(optics.lights, ray.origin, c.shading, c.medium == AIR, negligible, u, uniform(key, 0))
    shadow, out = wp.vec4(), Scattered()
    if wp.max(light.value) > 0.0 and wp.dot(light.direction, c.normal) > 0.0:
        f = opaque.evaluate(optics.materials.albedo, s, light.direction)
        arriving = light.value * power_heuristic(
            light.density, wp.min(wp.where(v.eagerness > 0.0, f[3], 0.0), HALF_MAX)
        )
        if c.medium != AIR:
            arriving = wp.cw_mul(arriving, filtered(optics, c.medium, light.distance))
        brought = wp.cw_mul(xyz(f), arriving)
        if wp.max(brought) > 0.0:
            out.arriving = arriving
            paths.pending[slot] = pack_color(wp.cw_mul(brought, path.weight), wp.where(v.is_sharp, SHARP, 0))
            shadow = join(light.direction, light.distance)
            if paths.hosts.shape[0] > 0:
                paths.hosts[slot] = wp.uint8(c.medium)
    patience = wp.where(real_time(view), 1.0 / float(1 + path.rough), 2.0)  # roulette spares weights over its inverse
    if real_time(view) and path.rough > 0:  # a dark surface passes little on
        patience *= wp.min(3.0 * wp.max(s.albedo), 1.0)
    survival = v.eagerness * wp.clamp(wp.max(wp.abs(path.weight)) * patience, 0.25, wp.where(path.rough < 8, 1.0, 0.9))
    ray.reach = 0.0
    if uniform(key, 1) < survival:
        ray.direction = wp.normalize(opaque.sample(s, _square(view, v, 3 + 2 * path.rough)))
        f = opaque.evaluate(optics.materials.albedo, s, ray.direction)
        carried = wp.where(f[3] > 0.0 and wp.dot(ray.direction, c.normal) > 0.0, xyz(f) / f[3], wp.vec3())
        path.density = wp.max(f[3], 1.0e-4)
        out.density = f[3] * survival
        if is_rich() and wp.max(s.beneath) > 0.0:
            diving = wp.min(wp.max(s.beneath) / wp.max(s.albedo), 0.95)
            carried /= 1.0 - diving
            if stratified(v.key, -1 - path.rough, v.index)[0] < diving:
                ray.direction = -c.normal
                ray.flags = SEES_GLASS | ENTERING | wp.where(c.medium == WATER, WET, 0)
                carried = s.beneath / diving
                path.density = 0.0
        if wp.max(carried) > 0.0:
            ray.reach = FAR
            path.weight = wp.cw_mul(path.weight, carried) / survival
            path.rough += 1
            path.angle = wp.copysign(ROUGH_ANGLE, path.width)
            path.band = (path.band + int(uniform(key, 2) * float(BANDS))) % BANDS
            path.water = 0.0
            path.fan = 0.0
            path.stray = 0.0
            store_path(paths, slot, path)
    if ray.reach > 0.0 or shadow[3] > 0.0:
        enqueue(queue, slot, ray, shadow)
    out.light = light
    out.ray = ray
    return out
