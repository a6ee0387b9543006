"""What every ray in the fogs needs: its course, what gets through along it, and the colour of its path."""

import warp as wp

from tarnlight.compute.random import uniform
from tarnlight.geometry.surface import reciprocal
from tarnlight.optics.fogs.fields import Fogs
from tarnlight.optics.fogs.marching import marched_through
from tarnlight.optics.fogs.tracking import Course, tracked_through
from tarnlight.render.paths import Path
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import delivered
from tarnlight.render.view import View, real_time


@wp.func
def course_of(origin: wp.vec3, direction: wp.vec3, end: float, host: int, is_blunt: bool) -> Course:
    c = Course()
    c.origin = origin
    c.direction = direction
    c.inverse = reciprocal(direction)
    c.end = end
    c.host = host
    c.is_blunt = is_blunt
    return c


@wp.func
def through(fogs: Fogs, view: View, c: Course, key: wp.uint32) -> wp.vec3:
    if real_time(view):
        return marched_through(fogs, c, uniform(key, 0))
    return tracked_through(fogs, c, key)


@wp.func
def index_factor(optics: Optics, path: Path, host: int) -> float:
    """Radiance over the squared index is what a chain keeps, so only the media at its two ends count."""
    ior = optics.materials.media[host].ior
    return wp.where(path.density > 0.0 or path.rough + path.smooth == 0, 1.0, 1.0 / (ior * ior))


@wp.func
def worth_at_start(optics: Optics, path: Path, host: int) -> wp.vec3:
    """To the pixel, of radiance that arrives where the path's ray starts."""
    return delivered(optics, path, 0.0) * index_factor(optics, path, host)
