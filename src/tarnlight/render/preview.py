"""The preview: one ray a pixel, shaded by the prefiltered sky and by the lights, with no shadows and no noise."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, xyz
from tarnlight.geometry.surface import SEES_GLASS
from tarnlight.optics import dielectric, opaque
from tarnlight.optics.directions import FAR, reflect
from tarnlight.optics.lights import SUN, Lights, cone_share
from tarnlight.optics.materials import GLOWS_BEHIND, WATER, Material, finish_at, paint_of
from tarnlight.optics.opaque import Scatterer
from tarnlight.optics.prefiltered import matte_sky, reflected_sky
from tarnlight.optics.sky import Sky
from tarnlight.optics.spectrum import luminance
from tarnlight.render.film import Film
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import Contact, filtered, make_contact, material_of
from tarnlight.render.view import View, flat, pixel_at
from tarnlight.trace.queue import Queue, load_ray, load_surface, my_share

kernel_module(__name__, loose=True)

MOST_LIGHTS = 64  # of more, evenly spaced ones stand for all
SOFTEST = 0.01  # the least alpha, so that a lamp has a glint


@wp.func
def _lamplight(lights: Lights, table: wp.array[wp.vec2], s: Scatterer, point: wp.vec3) -> wp.vec3:
    """A glowing object counts as a point."""
    total, distant, end = wp.vec3(), lights.distant[0], lights.distant[1]
    stride, i = (end - distant + MOST_LIGHTS - 1) // MOST_LIGHTS, int(0)
    while i < end:
        light = lights.all[i]
        towards, power = -light.direction, wp.where(light.kind == SUN, 1.0, 0.0)
        if i >= distant:
            towards = wp.normalize(light.position - point)
            power = float(stride) * light.strength / luminance(light.color) * cone_share(light, -towards)
            power /= wp.length_sq(light.position - point) + light.radius * light.radius + 1.0e-12
        total += power * wp.cw_mul(light.color, xyz(opaque.evaluate(table, s, towards)))
        i += wp.where(i < distant, 1, stride)
    return total


@wp.func
def _opaque_light(optics: Optics, maps: Sky, material: Material, c: Contact, color: wp.vec3) -> wp.vec3:
    """The split sum: each lobe's albedo, from the table, times the sky as a lobe so rough blurs it."""
    table, paint = optics.materials.albedo, paint_of(material, color, c.shading, 1.0)
    paint.metallic = wp.lerp(
        material.metallic, 1.0, wp.min(material.mirror / wp.max(1.0 - material.clear, 1.0e-6), 1.0)
    )
    paint.alpha = wp.max(paint.alpha, SOFTEST)
    paint.subsurface = 0.0
    s = opaque.make_scatterer(table, c.shading, c.wo, paint)
    light, rest = _lamplight(optics.lights, table, s, c.point), wp.vec3(s.albedo)
    for is_coat in range(2):
        albedo, roughness = opaque.gloss_of(table, s, is_coat == 1)
        if wp.max(albedo) > 0.0:
            roughness = wp.where(is_coat == 1, roughness, wp.sqrt(material.alpha))
            way = reflect(c.wo, wp.where(is_coat == 1, paint.coat_normal, c.shading))
            way = wp.normalize(wp.lerp(way, c.shading, roughness * roughness * roughness))  # a rough lobe leans back
            light += wp.cw_mul(albedo, reflected_sky(optics.lights.sky, maps, way, roughness))
            rest -= albedo
    return light + wp.cw_mul(wp.max(rest, wp.vec3()), matte_sky(maps, c.shading))


@wp.kernel
def shade_preview(queue: Queue, paths: Paths, optics: Optics, maps: Sky, view: View, film: Film) -> None:
    """For the rays of the labels, the second of which goes straight on through glass and water."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, at, light = (
            load_ray(queue, slot),
            flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0])),
            wp.vec3(),
        )
        if ray.reach >= FAR:
            light = reflected_sky(optics.lights.sky, maps, ray.direction, 0.0)
        passed = wp.vec4()  # the share that gets through, and how far off that is if it is water
        if ray.reach > 0.0 and ray.reach < FAR:
            surface = load_surface(queue, slot, ray)
            material = material_of(queue, optics.materials, slot, surface)
            c, blur = make_contact(ray, surface, material, 0), wp.vec3(ray.reach * view.now[0].lens.pitch)
            color = finish_at(optics.materials, material, c.point, c.normal, surface.shading, blur)
            light = wp.where(c.front or (material.traits & GLOWS_BEHIND) != 0, material.emission, wp.vec3())
            if material.clear < 1.0:
                light += (1.0 - material.clear) * _opaque_light(optics, maps, material, c, color)
            if material.clear > 0.0:
                cosine = wp.dot(c.wo, c.shading)
                share = dielectric.reflectance(cosine, dielectric.refracted_cosine(cosine, material.ior), material.ior)
                sky = reflected_sky(optics.lights.sky, maps, reflect(c.wo, c.shading), wp.sqrt(material.alpha))
                light += material.clear * share * sky
                passed = join(
                    color * (material.clear * (1.0 - share)), wp.where(material.medium == WATER, ray.reach, FAR)
                )
        if (ray.flags & SEES_GLASS) != 0:
            paths.weights[slot] = passed
            film.color[at] = light
        else:
            depth = wp.clamp(ray.reach - paths.weights[slot][3], 0.0, 1000.0)
            tint = wp.cw_mul(xyz(paths.weights[slot]), filtered(optics, WATER, depth))
            film.color[at] = film.color[at] + wp.cw_mul(wp.max(tint, wp.vec3()), light)
