"""What camera paths and photons do alike: cross a medium, and meet glass, water or a mirror."""

import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.kernels import record
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.foam import foam_at
from tarnlight.geometry.surface import (
    BLURRED,
    CONE,
    EXACTING,
    FROM_EYE,
    MANNER,
    SCATTERED,
    SEES_ALL,
    SEES_GLASS,
    TRACKED,
    WET,
    Ray,
    Surface,
)
from tarnlight.optics import dielectric, microfacet
from tarnlight.optics.directions import FAR, frame_about, reflect
from tarnlight.optics.lens import footprint
from tarnlight.optics.materials import AIR, COMPENSATED, DRESSED, WATER, Material, Materials, Medium, dressed, row_of
from tarnlight.optics.rough_glass import MOST_FACETS, cross_rough
from tarnlight.optics.spectrum import chain_color, water_color
from tarnlight.render.paths import Path, Paths, branch_slot, store_path
from tarnlight.render.scenery import Optics
from tarnlight.render.view import View, real_time
from tarnlight.trace.queue import Queue, enqueue

VISIBLE_SPREAD = 1.35  # the change of index from 450 to 650 nm, over that from the F to the C line
SLIGHT, FAINT = 0.06, 0.2  # shares of the light at a boundary
GREEN = 0.35  # the `bend` of the light that water lets through
LEVEL = 0.7  # the least upward part of the normal of water that lies on its bed
THINNED = 3
SURE_EVENTS, SURVIVAL = 12, 0.9  # a longer chain plays roulette, which ends light that is trapped by total reflection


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


@record
class Event:
    """A path's meeting with a specular surface."""

    material: Material
    is_mirror: bool
    from_camera: bool
    key: wp.uint32


@record
class Boundary:
    """Between two media, for one band."""

    share: float  # that it reflects
    cos_in: float
    cos_out: float
    eta: float  # the far index over the near
    prism: float  # how much that changes from red to blue
    face: float  # `eta` at a face, which for a sheet is not that across it


@record
class Reflection:
    slot: int  # or -1 if it is not traced
    ray: Ray


@wp.func
def medium_of(media: int, flags: int) -> int:
    return wp.where(media != 0, media & 255, wp.where((flags & WET) != 0, WATER, AIR))


@wp.func
def _without(media: int, medium: int) -> int:
    """The stack less the innermost entry of `medium`; solids that overlap may be left in any order."""
    for shift in range(0, 32, 8):
        below = (1 << shift) - 1
        if ((media >> shift) & 255) == medium:
            return (media & below) | ((media >> 8) & 0xFFFFFF & ~below)
    return media


@wp.func
def material_of(queue: Queue, materials: Materials, slot: int, surface: Surface) -> Material:
    material = materials.by_object[row_of(materials, surface.object, surface.part)]
    if is_rich() and (material.traits & DRESSED) != 0:
        return dressed(material, queue.looks[2 * slot], queue.looks[2 * slot + 1])
    return material


@wp.func
def blur_of(material: Material) -> float:
    """Its alpha, but less for glass that hardly bends light."""
    return material.alpha * wp.min(4.0 * (material.ior - 1.0), 1.0)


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
    c.medium = medium_of(media, ray.flags)
    if media == 0 and not c.front and material.medium > WATER:  # the path began inside this glass
        c.medium = material.medium
    return c


@wp.func
def absorbed(medium: Medium, distance: float) -> wp.vec3:
    """Beer and Lambert, by channel."""
    depth = medium.absorption * distance
    return wp.vec3(wp.exp(-depth[0]), wp.exp(-depth[1]), wp.exp(-depth[2]))


@wp.func
def filtered(optics: Optics, medium: int, distance: float) -> wp.vec3:
    """The colour of white light after a whole run through one medium, with no channel negative."""
    filling = optics.materials.media[medium]
    return wp.cw_mul(
        absorbed(filling, distance), wp.max(water_color(optics.spectra, filling.pure_water * distance), wp.vec3())
    )


@wp.func
def foam_on(optics: Optics, surface: Surface, c: Contact, width: float) -> wp.vec2:
    """As `foam_at`, for a ray whose cone is `width` across."""
    if surface.object + 1 != optics.foam.object:
        return wp.vec2()
    facing = wp.dot(c.wo, c.normal)
    run = wp.normalize(facing * c.normal - c.wo + wp.vec3(1.0e-3, 0.0, 0.0))
    return foam_at(optics.foam, c.point, run * (wp.abs(width) / wp.max(facing, 0.1)))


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
def ray_flags(media: int, flags: int) -> int:
    """Of `flags` it keeps those that last along a chain."""
    return wp.where(media == 0, SEES_ALL, SEES_GLASS) | (
        flags & (TRACKED | BLURRED | SCATTERED | CONE | EXACTING | FROM_EYE | MANNER)
    )


@wp.func
def ray_from(contact: Contact, side: float, direction: wp.vec3, media: int, flags: int) -> Ray:
    return Ray(contact.point + (side * contact.error) * contact.normal, direction, FAR, ray_flags(media, flags))


@wp.func
def _send(queue: Queue, paths: Paths, slot: int, path: Path, ray: Ray) -> None:
    store_path(paths, slot, path)  # even if it ends here, since it counts the branches that it has shed
    if wp.max(wp.abs(path.weight)) > 0.0:
        enqueue(queue, slot, ray, wp.vec4())


@wp.func
def _leaving(c: Contact, side: float, wi: wp.vec3, media: int) -> Ray:
    """The ray on the `side` that the path came from (1) or the other (-1)."""
    # A tilted normal may send it into the surface, where the next facet would turn it back.
    direction = wi - (2.0 * side * wp.min(side * wp.dot(wi, c.normal), 0.0)) * c.normal
    return ray_from(c, side, wp.normalize(direction), media, c.flags)


@wp.func
def _boundary(optics: Optics, view: View, c: Contact, material: Material, path: Path, cos_in: float) -> Boundary:
    """For a path whose `media` are already those beyond it."""
    is_sheet = material.medium == AIR
    beyond = wp.where(material.medium > WATER, medium_of(path.media, c.flags), wp.where(c.medium == WATER, AIR, WATER))
    near = optics.materials.media[c.medium]
    far = optics.materials.media[beyond]
    if real_time(view) and material.medium == WATER and c.medium == AIR and c.normal[1] > LEVEL:
        # Colours that part too little on the way to the bed to be told apart would only fray the caustics there.
        is_plain = far.spread * (c.point[1] - optics.bed) < view.now[0].grain * footprint(view.now[0].lens, c.point)
        far.ior += wp.where(is_plain, GREEN * far.spread, 0.0)
        far.spread = wp.where(is_plain, 0.0, far.spread)
    bend = optics.spectra.bends[path.band]
    eta = wp.where(is_sheet, material.ior / near.ior, (far.ior + bend * far.spread) / (near.ior + bend * near.spread))
    cos_out = dielectric.refracted_cosine(cos_in, eta)
    share = dielectric.reflectance(cos_in, cos_out, eta)
    if is_sheet:  # what gets through is not bent
        return Boundary(dielectric.of_sheet(share), cos_in, cos_in, 1.0, 0.0, eta)
    prism = VISIBLE_SPREAD * wp.abs(far.spread / far.ior - near.spread / near.ior)
    return Boundary(share, cos_in, cos_out, eta, prism, eta)


@wp.func
def _transmit(
    queue: Queue, paths: Paths, slot: int, start: Path, c: Contact, material: Material, onward: wp.vec3, b: Boundary
) -> None:
    """Sends the path through a boundary, which bends its cone and fans its colours."""
    path = start
    tint = material.color
    stretch = wp.sqrt(wp.clamp(b.cos_out / b.cos_in, 0.25, 4.0))  # a round cone becomes an oval of this size
    path.angle = (path.angle + c.curvature * path.width * (1.0 - b.eta)) / (b.eta * stretch)
    path.width *= stretch
    path.fan = (path.fan * b.cos_in + b.prism * wp.sqrt(1.0 - b.cos_in * b.cos_in)) / (b.eta * b.cos_out)
    if material.medium != AIR:  # half of the colour on the way in, and half on the way out
        tint = wp.vec3(wp.sqrt(tint[0]), wp.sqrt(tint[1]), wp.sqrt(tint[2]))
    path.weight = wp.cw_mul(path.weight, tint)
    _send(queue, paths, slot, path, _leaving(c, -1.0, onward, path.media))


@wp.func
def _cross_facets(c: Contact, material: Material, b: Boundary, key: wp.uint32) -> wp.vec3:
    frame, facets = frame_about(c.shading), wp.where((material.traits & COMPENSATED) != 0, MOST_FACETS, 1)
    return cross_rough(frame * c.wo, material.alpha, b.face, material.medium == AIR, facets, combine(key, 1)) * frame


@wp.func
def follow_specular(
    queue: Queue, paths: Paths, optics: Optics, view: View, slot: int, arrived: Path, c: Contact, event: Event
) -> None:
    """Reflects or refracts. At its first boundaries a path does both: it refracts, and sheds a reflected branch.

    After those it takes one way by chance; but in real time a faint reflection is dropped. A rough boundary always
    takes one way.
    """
    material = event.material
    path = arrived
    path.smooth += 1
    path.density = 0.0
    if path.smooth > view.events or (path.smooth > SURE_EVENTS and uniform(event.key, 0) > SURVIVAL):
        return
    if path.smooth > SURE_EVENTS:
        path.weight /= SURVIVAL
    cos_in = wp.clamp(wp.dot(c.wo, c.shading), 1.0e-6, 1.0)
    path.angle += wp.copysign(0.7 * blur_of(material), path.angle)
    reflected = path
    reflected.angle += 2.0 * c.curvature * path.width
    reflection = Reflection(slot, _leaving(c, 1.0, reflect(c.wo, c.shading), path.media))
    if event.is_mirror:
        reflected.weight = wp.cw_mul(path.weight, wp.lerp(material.color, wp.vec3(1.0), microfacet.grazing(cos_in)))
    elif real_time(view) and event.from_camera and path.smooth == view.events:
        # Out of events: rather than show black, carry straight on, blind to glass and water.
        reflected.media = 0
        reflection.ray = Ray(reflection.ray.origin, -c.wo, FAR, c.flags & (TRACKED | FROM_EYE | MANNER))
    else:
        if material.medium > WATER:
            path.media = wp.where(c.front, (path.media << 8) | material.medium, _without(path.media, material.medium))
        b = _boundary(optics, view, c, material, path, cos_in)
        # In real time the last branch is kept for a reflection that shows.
        worthy = b.share < 1.0 and (not real_time(view) or path.splits == 0 or b.share > SLIGHT)
        onward = dielectric.refract(c.wo, c.shading, b.cos_out, b.eta)
        if is_rich() and material.alpha > 0.0:
            onward = _cross_facets(c, material, b, event.key)
            b.cos_out = wp.max(b.cos_out, 0.2)
            reflected.weight *= wp.where(wp.length_sq(onward) > 0.0, 1.0, 0.0)
            reflection = Reflection(
                wp.where(wp.dot(onward, c.shading) < 0.0, -1, slot), _leaving(c, 1.0, onward, reflected.media)
            )
        elif slot < paths.starts and path.rough == 0 and path.splits + 1 < paths.branches and worthy:
            path.splits += 1
            path.weight *= 1.0 - b.share
            reflected.weight *= b.share
            reflection.slot = branch_slot(paths, view, slot, path.splits)
            if real_time(view) and not event.from_camera and b.share < SLIGHT:
                # So faint a photon stands for THINNED, which are as evenly spread as all.
                reflected.weight *= float(THINNED)
                reflected.width *= wp.sqrt(float(THINNED))
                reflected.angle *= wp.sqrt(float(THINNED))
                reflection.slot = wp.where((slot + view.now[0].sample) % THINNED == 0, reflection.slot, -1)
        elif real_time(view) and b.share < FAINT:
            # What is seen through the glass stands in for the reflection, or several walls of it would look smoked.
            path.weight *= wp.where(event.from_camera and path.rough == 0, 1.0, 1.0 - b.share)
            reflection.slot = -1
        elif real_time(view) and optics.has_waves and slot >= paths.starts and material.medium == WATER and c.front:
            # What one wave mirrors of the next is mostly sky, and to choose by chance would speckle it.
            reflected.weight *= b.share
        elif uniform(event.key, 3) >= b.share:
            reflection.slot = -1
        if reflection.slot != slot:
            _transmit(queue, paths, slot, path, c, material, onward, b)
    if reflection.slot >= 0:
        _send(queue, paths, reflection.slot, reflected, reflection.ray)
