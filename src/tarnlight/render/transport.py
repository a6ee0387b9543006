"""What camera paths and photons do alike: cross a medium, and meet glass, water or a mirror."""

import warp as wp

from tarnlight.compute.random import uniform
from tarnlight.geometry.surface import SEES_ALL, SEES_GLASS, TRACKED, WET, Ray, Surface
from tarnlight.optics import dielectric, microfacet
from tarnlight.optics.directions import FAR, frame_about, reflect
from tarnlight.optics.materials import AIR, WATER, Material, Medium
from tarnlight.optics.spectrum import chain_color
from tarnlight.render.paths import Path, Paths, store_path
from tarnlight.render.scenery import Optics
from tarnlight.trace.queue import Queue, enqueue

VISIBLE_SPREAD = 1.35  # the change of index from 450 to 650 nm, over that from the F to the C line
SLIGHT, FAINT = 0.06, 0.2  # shares of the light at a boundary
SURE_EVENTS = 12  # a longer chain plays roulette, which ends light that is trapped by total reflection


@wp.struct
class Contact:
    """A hit as the path sees it: both normals face the way it came."""

    point: wp.vec3
    wo: wp.vec3
    normal: wp.vec3
    shading: wp.vec3
    curvature: float
    error: float
    front: bool
    medium: int  # that the path came through
    flags: int


@wp.func
def _medium_of(media: int, flags: int) -> int:
    return wp.where(media != 0, media & 255, wp.where((flags & WET) != 0, WATER, AIR))


@wp.func
def _without(media: int, medium: int) -> int:
    """The stack less the innermost entry of `medium`; solids that overlap may be left in any order."""
    for shift in range(0, 32, 8):
        if ((media >> shift) & 255) == medium:
            below = (1 << shift) - 1
            return (media & below) | ((media >> 8) & 0xFFFFFF & ~below)
    return media


@wp.func
def make_contact(ray: Ray, surface: Surface, material: Material, media: int) -> Contact:
    c = Contact()
    c.point = ray.origin + surface.distance * ray.direction
    c.wo = -ray.direction
    c.front = wp.dot(c.wo, surface.normal) > 0.0
    side = wp.where(c.front, 1.0, -1.0)
    c.normal = side * surface.normal
    c.shading = side * surface.shading
    hidden = wp.min(0.02, wp.dot(c.wo, c.normal)) - wp.dot(c.wo, c.shading)
    if hidden > 1.0e-4:  # a tilted normal may face away from the ray; lean it back into view
        c.shading = wp.normalize(c.shading + hidden * c.wo)
    c.curvature = side * surface.curvature
    c.error = surface.error
    c.flags = ray.flags
    c.medium = _medium_of(media, ray.flags)
    if media == 0 and not c.front and material.medium > WATER:  # the path began inside this glass
        c.medium = material.medium
    return c


@wp.func
def absorbed(medium: Medium, distance: float) -> wp.vec3:
    """Beer and Lambert, by channel."""
    depth = medium.absorption * distance
    return wp.vec3(wp.exp(-depth[0]), wp.exp(-depth[1]), wp.exp(-depth[2]))


@wp.func
def travel(optics: Optics, start: Path, medium: int, distance: float) -> Path:
    path = start
    path.width += path.angle * distance
    path.stray += path.fan * distance
    if medium != AIR:
        filling = optics.materials.media[medium]
        path.weight = wp.cw_mul(path.weight, absorbed(filling, distance))
        path.water += filling.pure_water * distance
    return path


@wp.func
def delivered(optics: Optics, path: Path, parting: float) -> wp.vec3:
    """The path's weight with the colour of its chain."""
    if path.laser != 0:
        return path.weight * wp.exp(-optics.spectra.bands[path.band][3] * path.water)
    return wp.cw_mul(path.weight, chain_color(optics.spectra, path.band, path.water, parting))


@wp.func
def ray_from(contact: Contact, side: float, direction: wp.vec3, media: int, tracked: bool) -> Ray:
    flags = wp.where(media == 0, SEES_ALL, SEES_GLASS) | wp.where(tracked, TRACKED, 0)
    return Ray(contact.point + (side * contact.error) * contact.normal, direction, FAR, flags)


@wp.func
def _send(
    queue: Queue, paths: Paths, slot: int, path: Path, c: Contact, side: float, wi: wp.vec3, alpha: float
) -> None:
    """Queues a path that leaves on the `side` it came from (1) or the other (-1)."""
    sent = path
    direction = wi
    if alpha > 0.0:
        cosine = wp.max(side * wp.dot(wi, c.shading), 0.0)
        sent.weight *= microfacet.unshadowed(wp.max(wp.dot(c.wo, c.shading), 1.0e-4), cosine, alpha)
        sent.angle += wp.copysign(0.25 * alpha, sent.angle)
    rise = side * wp.dot(direction, c.normal)
    if rise < 0.0:  # a tilted normal sent it into the surface, where the next facet would turn it back
        direction -= (2.0 * rise * side) * c.normal
    if wp.max(wp.abs(sent.weight)) > 0.0:
        store_path(paths, slot, sent)
        ray = ray_from(c, side, wp.normalize(direction), sent.media, (c.flags & TRACKED) != 0)
        enqueue(queue, slot, ray, wp.vec4())


@wp.func
def follow_specular(
    queue: Queue,
    paths: Paths,
    optics: Optics,
    slot: int,
    arrived: Path,
    contact: Contact,
    material: Material,
    is_mirror: bool,
    is_radiance: bool,
    hurried: bool,
    key: wp.uint32,
) -> None:
    """Reflects or refracts. At its first boundaries a path does both: it refracts, and sheds a reflected branch.

    After those it takes one way by chance; or if `hurried`, lets a faint reflection go through with the rest.
    """
    path = arrived
    path.smooth += 1
    path.density = 0.0
    if path.smooth > SURE_EVENTS:
        if uniform(key, 0) > 0.9:
            return
        path.weight /= 0.9
    facet = contact.shading
    if material.alpha > 0.0:
        frame = frame_about(facet)
        facet = (
            microfacet.sample_facet(frame * contact.wo, material.alpha, wp.vec2(uniform(key, 1), uniform(key, 2)))
            * frame
        )
    cos_in = wp.clamp(wp.dot(contact.wo, facet), 1.0e-6, 1.0)
    reflected = path
    reflected_slot = slot
    reflected.angle += 2.0 * contact.curvature * path.width
    if is_mirror:
        reflected.weight = wp.cw_mul(path.weight, wp.lerp(material.color, wp.vec3(1.0), microfacet.grazing(cos_in)))
    else:
        beyond = wp.where(contact.medium == WATER, AIR, WATER)
        if material.medium != WATER:
            path.media = wp.where(
                contact.front, (path.media << 8) | material.medium, _without(path.media, material.medium)
            )
            beyond = _medium_of(path.media, contact.flags)
        near, far = optics.materials.media[contact.medium], optics.materials.media[beyond]
        bend = optics.spectra.bends[path.band]
        eta = (far.ior + bend * far.spread) / (near.ior + bend * near.spread)
        cos_out = dielectric.refracted_cosine(cos_in, eta)
        share = dielectric.reflectance(cos_in, cos_out, eta)
        # In a hurry the last branch is kept for a reflection that shows.
        worthy = share < 1.0 and (not hurried or path.splits == 0 or share > SLIGHT)
        if slot < paths.starts and path.rough == 0 and path.splits + 1 < paths.branches and worthy:
            path.splits += 1
            path.weight *= 1.0 - share
            reflected.weight *= share
            reflected_slot = slot + path.splits * paths.starts
        elif uniform(key, 3) >= share or (hurried and share < FAINT):
            reflected_slot = -1
        if reflected_slot != slot:
            tint = wp.vec3(wp.sqrt(material.color[0]), wp.sqrt(material.color[1]), wp.sqrt(material.color[2]))
            path.weight = wp.cw_mul(path.weight, tint) * wp.where(is_radiance, 1.0 / (eta * eta), 1.0)
            path.angle = (path.angle + contact.curvature * path.width * (1.0 - eta)) / eta
            prism = VISIBLE_SPREAD * wp.abs(far.spread / far.ior - near.spread / near.ior)
            path.fan = (path.fan * cos_in + prism * wp.sqrt(1.0 - cos_in * cos_in)) / (eta * cos_out)
            _send(
                queue,
                paths,
                slot,
                path,
                contact,
                -1.0,
                dielectric.refract(contact.wo, facet, cos_out, eta),
                material.alpha,
            )
    if reflected_slot >= 0:
        _send(queue, paths, reflected_slot, reflected, contact, 1.0, reflect(contact.wo, facet), material.alpha)
