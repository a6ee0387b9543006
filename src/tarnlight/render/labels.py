"""The passes that say what each pixel's centre shows. They are never blended or filtered."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.surface import FROM_EYE, SEES_ALL, SEES_GLASS, TRACKED, Ray
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import direction_through, pixel_of
from tarnlight.optics.materials import UNLIT, Materials, finish_at
from tarnlight.render.film import Film
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.transport import make_contact, material_of
from tarnlight.render.view import View, centre_of, flat, inside, pixel_at
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface, my_share

kernel_module(__name__)


@wp.func
def motion_of(view: View, direction: wp.vec3, distance: float, shift: wp.vec3) -> wp.vec2:
    """How many pixels a point that is seen along `direction` has moved since the previous pass."""
    now = direction
    before = direction
    if distance < FAR:
        now = direction * distance
        before = now + (view.now[0].lens.position - view.now[0].previous.position) - shift
    return pixel_of(view.now[0].lens, now) - pixel_of(view.now[0].previous, before)


@wp.kernel
def start_labels(queue: Queue, paths: Paths, view: View) -> None:
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    if inside(view.size, pixel):
        direction = direction_through(view.now[0].lens, centre_of(pixel))
        reach = wp.where(wp.length_sq(direction) > 0.0, FAR, 0.0)
        enqueue(queue, slot, Ray(view.now[0].lens.position, direction, reach, SEES_ALL | TRACKED | FROM_EYE), wp.vec4())


@wp.kernel
def write_labels(queue: Queue, paths: Paths, materials: Materials, view: View, film: Film) -> None:
    """A ray that stops at glass or water goes again, blind to both, for the opaque depth."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray = load_ray(queue, slot)
        at = flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0]))
        hit = ray.reach > 0.0 and ray.reach < FAR
        depth = ray.reach * wp.where(
            view.now[0].lens.fisheye == 0, wp.dot(ray.direction, view.now[0].lens.axes[2]), 1.0
        )
        depth = wp.where(hit, depth, wp.INF)
        film.opaque_depth[at] = depth
        if (ray.flags & SEES_GLASS) != 0:
            number, normal, albedo, shift = int(0), wp.vec3(), wp.vec3(), wp.vec3()
            if hit:
                surface = load_surface(queue, slot, ray)
                material = material_of(queue, materials, slot, surface)
                contact = make_contact(ray, surface, material, 0)
                number = surface.object + 1
                normal = wp.where(contact.front, surface.shading, -surface.shading)
                albedo = finish_at(materials, material, contact.point, contact.normal, surface.shading, wp.vec3())
                albedo = wp.where((material.traits & UNLIT) != 0, material.emission, albedo)
                shift = surface.shift
                if material.clear > 0.0:
                    enqueue(queue, slot, Ray(ray.origin, ray.direction, FAR, FROM_EYE), wp.vec4())
            film.depth[at] = depth
            film.id[at] = number
            film.normal[at] = normal
            film.albedo[at] = albedo
            film.motion[at] = motion_of(view, ray.direction, ray.reach, shift)
