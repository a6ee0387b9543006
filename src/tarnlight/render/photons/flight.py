"""Sends photons from the lights, and follows them to the first rough surface."""

import warp as wp

from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.packing import join, join_bits, pack_direction, xyz
from tarnlight.compute.random import GOLDEN, combine, to_unit, uniform
from tarnlight.geometry.surface import SEES_ALL, Ray, reciprocal, slabs
from tarnlight.optics.directions import FAR, frame_about, sample_cap, sample_disc
from tarnlight.optics.lens import footprint
from tarnlight.optics.lights import BEAM, PEAKS, POINT, SUN, Light, Lights, cone_share, sample_object, sample_sun
from tarnlight.optics.materials import AIR, color_at
from tarnlight.optics.sky import sample_peaks, sky_peaks
from tarnlight.optics.spectrum import BANDS
from tarnlight.render.paths import Path, Paths, load_path, owner_of, store_path
from tarnlight.render.photons.aims import ANY_GROUP, AROUND, Aim, Aims
from tarnlight.render.photons.landings import BRANCHES, Landings
from tarnlight.render.photons.shares import Shares
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import Event, delivered, foam_on, follow_specular, make_contact, material_of, travel
from tarnlight.render.view import Moment, View, real_time
from tarnlight.trace.queue import Queue, enqueue, load_ray, load_surface, my_share

kernel_module(__name__, loose=True)

# Irrational steps, in 32 bits: one over the plastic number, its square, and the fraction of the root of two.
PLASTIC, PLASTIC_SQUARED, ROOT_TWO = wp.uint32(0xC13FA9A9), wp.uint32(0x91E10DA5), wp.uint32(0x6A09E667)
STOPPED_BY_FOAM = 0.3  # of the photons that come to foam by way of glass, water or a mirror, this share lights the foam
ASTIGMATIC = 0.8  # of a cone's growth
NEAREST = 4.0  # metres of open water within which photons lie evenly
RINGS = 7.0  # the log of how much further they go
SCATTERED = 4.0  # photons from all over a wide light land at random, so their footprints are this much wider


@wp.func
def _spiral(key: wp.uint32, dimension: int, step: wp.uint32, index: int) -> float:
    """Multiples of an irrational number, `step` / 2^32, from a random start."""
    return to_unit(combine(key, dimension) + wp.uint32(index) * step)


@wp.func
def _from_afar(lights: Lights, light: Light, aim: Aim, u: wp.vec2) -> tuple[wp.vec3, wp.vec3]:
    """A direction of travel from a sun or the sky's peaks, and radiance over its density."""
    if light.kind == SUN:
        sun = sample_sun(light, u)
        return -xyz(sun), light.color * sun[3]
    direction = -sample_peaks(lights.sky, u)
    peak = sky_peaks(lights.sky, -direction)
    taken = 0.5 * wp.length_sq(direction - aim.core) < aim.cap
    return direction, wp.where(taken, wp.vec3(), xyz(peak) / wp.max(peak[3], 1.0e-20))


@wp.func
def _around(aims: Aims, aim: Aim, now: Moment, u: wp.vec2) -> wp.vec4:
    """A point of open water, and the area that the whole square would have at its scale. The patches shift from pass to
    pass, or their seams would show on the bed."""
    key, eye = combine(now.key, -1 - now.sample), now.lens.position
    shift = wp.cw_div(wp.vec2(uniform(key, 0), uniform(key, 1)) - wp.vec2(0.5), wp.vec2(aim.patches))
    near = (wp.abs(eye[1] - aims.level[0]) + NEAREST) * wp.exp(RINGS * shift[0])
    radius, growth = near * wp.sinh(RINGS * u[0]), RINGS * near * wp.cosh(RINGS * u[0])
    bearing = wp.TAU * (u[1] + shift[1])
    return wp.vec4(
        eye[0] + radius * wp.cos(bearing), aims.level[0], eye[2] + radius * wp.sin(bearing), wp.TAU * radius * growth
    )


@wp.func
def _emit(lights: Lights, aims: Aims, aim: Aim, now: Moment, share: float, u: wp.vec2, v: wp.vec2) -> tuple[Ray, Path]:
    """A photon that stands for `share` of the aim's square, at `u` in it; `v` picks a part of the light."""
    light = lights.all[aim.light]
    ray, path = Ray(light.position, aim.axis, FAR, SEES_ALL), Path()
    if light.kind == BEAM:
        p = light.radius * sample_disc(u)
        ray.origin += wp.vec3(p[0], p[1], 0.0) * frame_about(aim.axis)
        area = share * wp.PI * light.radius * light.radius
        path.weight = light.color * area
        path.width = wp.sqrt(area)
    elif light.kind == SUN or light.kind == PEAKS:
        ray.direction = aim.core
        path.weight = aim.parallel
        if wp.max(aim.parallel) == 0.0:
            direction, weight = _from_afar(lights, light, aim, v)
            ray.direction = direction
            path.weight = weight
        area = share * wp.length(wp.cross(aim.across, aim.along)) * wp.max(wp.dot(ray.direction, aim.axis), 0.0)
        target = aim.corner + u[0] * aim.across + u[1] * aim.along
        margin = wp.vec3(0.01 * wp.length(aims.bounds[1] - aims.bounds[0]))
        outside = slabs(aims.bounds[0] - margin, aims.bounds[1] + margin, target, reciprocal(ray.direction))[0]
        if aim.face == AROUND:
            spot, fall = _around(aims, aim, now, u), wp.max(-ray.direction[1], 0.0)
            area = share * spot[3] * fall
            target = xyz(spot)
            outside = (target[1] - aims.bounds[1][1] - NEAREST) / wp.max(fall, 1.0e-3)
        ray.origin = target + outside * ray.direction
        path.weight *= area
        path.width = wp.sqrt(area) * wp.where(wp.max(aim.parallel) == 0.0, SCATTERED, 1.0)
    else:
        ray.direction = sample_cap(aim.cap, u) * frame_about(aim.axis)
        solid_angle = share * wp.TAU * aim.cap
        path.angle = wp.sqrt(solid_angle)
        if light.kind == POINT:
            path.weight = light.color * (solid_angle * cone_share(light, ray.direction))
        else:
            glow = sample_object(lights, light, v, wp.vec3(), wp.vec3(), 0)
            is_turned = light.symmetric != 0 and wp.dot(glow.normal, ray.direction) < 0.0
            point = wp.where(is_turned, 2.0 * light.position - glow.point, glow.point)
            normal = glow.normal * wp.where(light.symmetric != 0, wp.where(is_turned, -0.5, 0.5), 1.0)
            ray.origin = point + wp.normalize(normal) * (1.0e-5 * (wp.max(wp.abs(point)) + light.radius))
            path.weight = glow.radiance * (solid_angle * wp.max(wp.dot(normal, ray.direction), 0.0))
            path.angle *= SCATTERED
    path.band = light.band
    return ray, path


@wp.func
def _patch_of(shares: Shares, photon: int) -> int:
    return wp.lower_bound(shares.starts, photon + 1) - 1


@wp.kernel
def start_photons(
    queue: Queue, paths: Paths, lights: Lights, aims: Aims, shares: Shares, landings: Landings, view: View
) -> None:
    slot = wp.tid()
    photon = owner_of(paths, slot)[0]
    if photon * BRANCHES >= landings.powers.shape[0]:
        return
    for branch in range(BRANCHES):
        landings.powers[photon * BRANCHES + branch] = wp.vec4()
    patch = _patch_of(shares, photon)
    aim = aims.all[aims.of_patch[patch]]
    index, count = photon - shares.starts[patch], float(shares.starts[patch + 1] - shares.starts[patch])
    key = combine(combine(view.now[0].key, -1 - view.now[0].sample), patch)
    # A Fibonacci lattice, which is even for any count.
    u = wp.vec2((float(index) + uniform(key, 0)) / count, _spiral(key, 1, GOLDEN, index))
    v = wp.vec2(_spiral(key, 2, PLASTIC, index), _spiral(key, 3, PLASTIC_SQUARED, index))
    place = wp.vec2(float((patch - aim.first) % aim.patches[0]), float((patch - aim.first) // aim.patches[0]))
    share = 1.0 / (
        wp.where(shares.expected[patch] < 1.0, shares.expected[patch], count) * float(aim.patches[0] * aim.patches[1])
    )
    ray, path = _emit(lights, aims, aim, view.now[0], share, wp.cw_div(place + u, wp.vec2(aim.patches)), v)
    path.laser = wp.where(path.band >= 0, 1, 0)
    if path.laser == 0:
        path.band = int(_spiral(key, 4, ROOT_TWO, index) * float(BANDS))
    path.density = float(aim.group)  # until the first hit, which is where the group is checked
    if wp.max(path.weight) > 0.0:
        store_path(paths, slot, path)
        enqueue(queue, slot, ray, wp.vec4())


@wp.func
def _advance(queue: Queue, paths: Paths, optics: Optics, aims: Aims, landings: Landings, view: View, slot: int) -> None:
    ray = load_ray(queue, slot)
    if ray.reach >= FAR:
        return
    path, surface = load_path(paths, slot), load_surface(queue, slot, ray)
    if path.smooth == 0 and int(path.density) != ANY_GROUP and int(path.density) != aims.group_of[surface.object]:
        return
    material = material_of(queue, optics.materials, slot, surface)
    contact = make_contact(ray, surface, material, path.media)
    path = travel(optics, path, contact.medium, surface.distance)
    owner = owner_of(paths, slot)
    landing = owner[0] * BRANCHES + owner[1]
    key = combine(combine(combine(view.now[0].key, -1 - view.now[0].sample), -1 - landing), path.smooth)
    u, specular = uniform(key, 4), material.clear + material.mirror
    foam = foam_on(optics, surface, contact, path.width)
    if foam[1] > 0.0:
        specular = wp.where(path.smooth > 0, 1.0 - STOPPED_BY_FOAM, 1.0)
        path.weight *= wp.where(u < specular, (1.0 - foam[0]) / specular, 1.0)
    if u < specular:
        material.color = color_at(optics.materials, material, contact.point, contact.normal, wp.vec3())
        event = Event(material, u >= material.clear, False, key)
        follow_specular(queue, paths, optics, view, slot, path, contact, event)
    elif path.smooth > 0:
        # The long side of the footprint: with less, grazing light shows the photons' lattice as stripes.
        width = wp.abs(path.width) * wp.max(1.1, 0.85 / wp.max(wp.dot(contact.wo, contact.normal), 0.1))
        resolved = footprint(view.now[0].lens, contact.point) * view.now[0].grain
        if real_time(view):
            # A wave spreads light along one axis alone, and so by more than a round cone does.
            width += ASTIGMATIC * wp.max(wp.copysign(1.0, path.width) * path.angle, 0.0) * surface.distance
            if path.stray > wp.max(width, resolved):  # it takes many colours to make white
                width *= SCATTERED
            resolved = wp.max(resolved, width)
        # The camera path that reads this landing also stops here by chance; the chance must count once.
        power = delivered(optics, path, 2.0 * path.stray / resolved) / (1.0 - specular)
        landings.places[landing] = join(contact.point, wp.where(contact.medium == AIR, 1.0, -1.0) * (width + 1.0e-9))
        landings.powers[landing] = join_bits(power, pack_direction(contact.normal))
        if landings.directions.shape[0] > 0:
            landings.directions[landing] = pack_direction(contact.wo)


@with_lean_twin
@wp.kernel
def advance_photons(queue: Queue, paths: Paths, optics: Optics, aims: Aims, landings: Landings, view: View) -> None:
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        _advance(queue, paths, optics, aims, landings, view, queue.slots[i])
