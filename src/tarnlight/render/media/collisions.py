"""After a round's passes and before its shading: the fogs dim each slot's shadow ray, and may stop its other one.

In real time the camera's own rays never stop. They note how much the fogs hide, and `mist` finds the light of that.
"""

import warp as wp

from tarnlight.compute.intrinsics import highest, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import join, pack_color, spare_of, unpack_color, xyz
from tarnlight.compute.random import blue, combine, stratified, z_order
from tarnlight.geometry.surface import Ray
from tarnlight.optics.directions import FAR
from tarnlight.optics.fogs.fields import Fogs
from tarnlight.optics.fogs.marching import marched_through
from tarnlight.optics.fogs.tracking import fly
from tarnlight.optics.materials import AIR, WATER, row_of
from tarnlight.optics.spectrum import water_color
from tarnlight.render.beneath import is_beneath
from tarnlight.render.camera_paths import add_light, stream_of
from tarnlight.render.haze import airlight, through_haze
from tarnlight.render.media.courses import course_of, index_factor, through, worth_at_start
from tarnlight.render.media.veiling import march_veil, paled
from tarnlight.render.paths import Path, Paths, branch_slot, load_path, owner_of, store_path
from tarnlight.render.photons.shafts import Shafts
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import medium_of, travel
from tarnlight.render.view import View, pixel_at, real_time
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_shadow, load_surface, my_share

kernel_module(__name__, block=64, loose=True)

STOPPED = -1.0  # the first of a slot's `collisions`; otherwise that is how far its ray is known not to stop
HIDDEN = 0.02  # the mist does not follow a path that has less than this left


@wp.func
def fog_key(paths: Paths, view: View, slot: int, path: Path) -> wp.uint32:
    """The same in every pass, and new for each of a path's rays."""
    stream, _index = stream_of(paths, view, slot, path.rough)
    key = combine(stream, -700 - path.rough - 256 * path.smooth)
    return combine(key, wp.where(real_time(view), 0, paths.scatterings[slot]))


@wp.func
def _stop(queue: Queue, paths: Paths, slot: int, path: Path, point: wp.vec3, anisotropy: float) -> None:
    """Leaves the slot to `walks`, with no ray for the surfaces' kernels to shade."""
    store_path(paths, slot, path)
    queue.origins[slot] = join(point, 0.0)
    paths.collisions[slot] = wp.vec2(STOPPED, anisotropy)


@wp.func
def _hazed(paths: Paths, optics: Optics, view: View, slot: int, ray: Ray, hiding: wp.vec3, distance: float) -> wp.vec3:
    """Adds the haze in front of fog that hides so much of the pixel; gives the share of that which shows."""
    clear = through_haze(view, distance)
    glow = airlight(optics.lights.sky, view, ray.direction)
    add_light(paths, slot, wp.cw_mul(wp.cw_mul(hiding, wp.vec3(1.0) - clear), glow))
    return clear


@wp.func
def _follow(queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, view: View, slot: int, ray: Ray, host: int) -> None:
    path = load_path(paths, slot)
    course = course_of(ray.origin, ray.direction, ray.reach, host, real_time(view))
    course.start = paths.collisions[slot][0]
    paths.collisions[slot] = wp.vec2()
    if real_time(view) and path.rough > view.bounces:
        # What would scatter out of a path's last ray is taken to be made up by what would scatter into it.
        path.weight = wp.cw_mul(path.weight, marched_through(fogs, course, 0.5, 0.0))
        store_path(paths, slot, path)
        return
    _stream, index = stream_of(paths, view, slot, path.rough)
    key = fog_key(paths, view, slot, path)
    flight = fly(fogs, course, path.weight, stratified(key, 0, index)[0], combine(key, index))
    if highest(flight.light) > 0.0:
        add_light(paths, slot, wp.cw_mul(flight.light, worth_at_start(optics, path, host)))
    path.weight = wp.cw_mul(path.weight, flight.factor)
    if not flight.has_scattered:
        store_path(paths, slot, path)
        if highest(flight.factor) == 0.0:
            queue.origins[slot] = join(ray.origin, 0.0)
        return
    path.weight *= index_factor(optics, path, host)
    if view.now[0].haze > 0.0 and path.rough == 0 and host == AIR:
        path.weight = wp.cw_mul(path.weight, _hazed(paths, optics, view, slot, ray, path.weight, flight.distance))
    point = ray.origin + flight.distance * ray.direction
    _stop(queue, paths, slot, travel(optics, path, host, flight.distance), point, flight.anisotropy)


@wp.func
def _is_specular(queue: Queue, optics: Optics, slot: int, ray: Ray) -> bool:
    if ray.reach >= FAR:
        return False
    surface = load_surface(queue, slot, ray)
    material = optics.materials.by_object[row_of(optics.materials, surface.object, surface.part)]
    return material.clear + material.mirror > 0.0


@wp.func
def _veil(
    queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, shafts: Shafts, view: View, slot: int, ray: Ray, host: int
) -> None:
    """A path of the mist always scatters, in a spare branch if there is more to be seen beyond."""
    path, place = load_path(paths, slot), z_order(pixel_at(view.size, owner_of(paths, slot)[0]))
    u = blue(view.now[0].key, -1 - path.smooth, place, view.now[0].sample)
    veil = march_veil(
        fogs, optics, shafts, view, course_of(ray.origin, ray.direction, ray.reach, host, False), path.water, u
    )
    worth, shed = path.weight * index_factor(optics, path, host), int(slot)
    hiding, light = wp.cw_mul(worth, veil.opacity), wp.cw_mul(worth, veil.light)
    distance = wp.length(ray.origin - view.now[0].lens.position) + veil.distance
    path.weight = wp.cw_mul(path.weight, veil.left)
    if view.is_mist:
        goes_on = _is_specular(queue, optics, slot, ray) and highest(path.weight) > HIDDEN
        if highest(hiding) <= 0.0:
            queue.origins[slot] = join(ray.origin, wp.where(goes_on, ray.reach, 0.0))
            store_path(paths, slot, path)
            return
        if goes_on and slot < paths.starts and path.splits + 1 < paths.branches:
            path.splits += 1
            store_path(paths, slot, path)
            shed = branch_slot(paths, view, slot, path.splits)
            enqueue(queue, shed, ray, wp.vec4())
        path.water += optics.materials.media[host].pure_water * veil.drawn
        path.weight = wp.cw_div(veil.weight, paled(water_color(optics.spectra, path.water)))
        paths.radiance[shed] = wp.vec4()
        paths.shafts[shed] = wp.cw_mul(worth, veil.shafts)
        _stop(queue, paths, shed, path, ray.origin + veil.drawn * ray.direction, veil.anisotropy)
    else:
        if view.now[0].haze > 0.0 and host == AIR and highest(-veil.left) > -1.0:
            hidden = wp.cw_mul(wp.cw_mul(worth, water_color(optics.spectra, path.water)), wp.vec3(1.0) - veil.left)
            clear = _hazed(paths, optics, view, slot, ray, hidden, veil.distance)
            hiding = wp.cw_mul(hiding, clear)
            light = wp.cw_mul(light, clear)
        add_light(paths, slot, light)
        store_path(paths, slot, path)
    if highest(hiding) > 0.0:
        before = paths.veils[2 * shed + host]
        share = highest(hiding) / (highest(hiding) + most(highest(xyz(before)), 0.0))
        paths.veils[2 * shed + host] = join(xyz(before) + hiding, wp.lerp(before[3], distance, share))


@wp.kernel(cuda_max_registers=96)
def collide(queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, shafts: Shafts, view: View) -> None:
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, path = load_ray(queue, slot), load_path(paths, slot)
        if queue.shadows[slot][3] > 0.0 and int(paths.hosts[slot]) <= WATER:
            shadow, pending = load_shadow(queue, slot), wp.int64(paths.pending[slot])
            course = course_of(shadow.origin, shadow.direction, shadow.reach, int(paths.hosts[slot]), real_time(view))
            key = combine(~fog_key(paths, view, slot, path), view.now[0].sample)
            light = wp.cw_mul(unpack_color(pending), through(fogs, view, course, key))
            paths.pending[slot] = pack_color(light, spare_of(pending))
        host = medium_of(path.media, ray.flags)
        if ray.reach > 0.0 and host <= WATER and not is_beneath(ray):
            if real_time(view) and path.rough == 0 and view.now[0].scouting == 0:
                _veil(queue, paths, optics, fogs, shafts, view, slot, ray, host)
            else:
                _follow(queue, paths, optics, fogs, view, slot, ray, host)
