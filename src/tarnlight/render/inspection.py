"""The views that show how a scene is made, in place of its light."""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.surface import SEES_ALL, Ray, cone_flags
from tarnlight.geometry.voxels.volumes import Volumes, strike_volume
from tarnlight.optics.directions import FAR
from tarnlight.render.film import Film
from tarnlight.render.paths import Paths, owner_of
from tarnlight.render.tone import to_srgb
from tarnlight.render.view import View, flat, pixel_at
from tarnlight.trace.queue import Queue, load_ray, load_surface, my_share

kernel_module(__name__)

VIEWS = "material", "normal", "steps"
MATERIAL, NORMAL, STEPS = range(len(VIEWS))
MOST_STEPS = 64.0  # which show as white


@wp.func
def _steps(volumes: Volumes, ray: Ray) -> float:
    steps = int(0)
    for i in range(volumes.all.shape[0]):
        steps += strike_volume(volumes, i, ray).steps
    return float(steps)


@wp.func
def _heat(share: float) -> wp.vec3:
    """From black through blue, red and yellow to white."""
    blue = wp.max(0.6 * (1.0 - wp.abs(4.0 * share - 1.0)), 4.0 * share - 3.0)
    return wp.min(wp.max(wp.vec3(4.0 * share - 1.0, 4.0 * share - 2.0, blue), wp.vec3()), wp.vec3(1.0))


@wp.kernel
def inspect(queue: Queue, paths: Paths, volumes: Volumes, view: View, film: Film, which: int) -> None:
    """For the rays of the labels."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, color, shown = load_ray(queue, slot), wp.vec3(), wp.vec3()
        if which == STEPS and ray.reach > 0.0:
            ray.flags = SEES_ALL | cone_flags(view.now[0].lens.pitch)
            ray.reach = wp.min(ray.reach * 1.001, FAR)
            color = wp.vec3(_steps(volumes, ray))
            shown = _heat(color[0] / MOST_STEPS)
        elif ray.reach > 0.0 and ray.reach < FAR:
            surface = load_surface(queue, slot, ray)
            normal = surface.shading * wp.sign(-wp.dot(surface.normal, ray.direction))
            color = 0.5 * normal + wp.vec3(0.5)
            if which == MATERIAL:
                key = combine(combine(wp.uint32(1), surface.object), surface.part)
                color = wp.vec3(0.1) + 0.9 * wp.vec3(uniform(key, 0), uniform(key, 1), uniform(key, 2))
            shown = wp.cw_mul(color, color)
        at = flat(view.size, pixel_at(view.size, owner_of(paths, slot)[0]))
        film.color[at] = color
        film.picture[at] = to_srgb(shown, 0.5)
