"""Sources of light, and the choice of one direction towards them from a surface."""

import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.kernels import record
from tarnlight.compute.packing import as_bits, xyz
from tarnlight.compute.random import pick, uniform
from tarnlight.optics.directions import FAR, frame_about, sample_cap
from tarnlight.optics.light_tree import descend
from tarnlight.optics.materials import Materials
from tarnlight.optics.sky import Sky, sample_peaks, sky_peaks
from tarnlight.optics.textures import mapped, sharp_texel

SUN, PEAKS, POINT, TRIANGLES, ELLIPSOID, BEAM = range(6)  # the table of lights is in this order
MOST_WEIGHED, DRAWN = 16, 2  # nearby lights: of more than the first, a tree draws the second to be weighed
SURE_DENSITY = 2.0  # see `nominal_density`


@wp.struct
class Light:
    """A spot is a `POINT` with a narrow cap. A glowing object is `TRIANGLES` or an `ELLIPSOID`."""

    kind: int
    color: wp.vec3  # irradiance (sun, beam), intensity (point) or radiance (object)
    strength: float  # a guess at the luminous irradiance that it gives, at 1 m if it is nearby
    position: wp.vec3
    direction: wp.vec3  # of travel
    cap: float  # 1 - cos(half angle) of a sun's disc or a point's cone
    full_cap: float  # the same for the part of the cone that does not fade
    is_square: int  # 1 if it fades as glTF has it
    radius: float  # of a beam, or of a ball around an object
    band: int  # of a laser, else -1
    axes: wp.mat33  # maps the unit sphere onto an ellipsoid, or an object's corners into the world
    first: int  # of its triangles
    count: int
    tree: int  # the first row of theirs, or -1
    parts: int  # the row of its first part's material
    area: float
    symmetric: int  # convex, and the same through its centre
    object: int  # that glows, or -1


@wp.struct
class Facet:
    """A glowing triangle."""

    corners: wp.mat33  # a row each, about the object's centre
    radiance: wp.vec3  # times the light's colour
    lookup: int  # of its picture, counted from its material's first; or -1
    part: int
    u: wp.vec3  # by corner
    v: wp.vec3


@wp.struct
class Lights:
    all: wp.array[Light]
    distant: wp.array[int]  # how many lead the list as suns or peaks; then how many precede the beams
    facets: wp.array[Facet]  # a spare one follows each object's
    cumulative: wp.array[float]  # by facet: the share of its object's light that precedes it
    trees: wp.array[wp.vec4]  # see `light_tree`; the first is over the nearby lights, if they are many
    clusters: wp.array[wp.vec2i]  # by leaf of that first tree: a light, and a node of its own tree
    strength: wp.array[float]  # of all the nearby lights
    nominal: wp.array[float]  # by object: see `nominal_density`
    sky: Sky
    materials: Materials


@record
class Spot:
    """A point on a glowing object."""

    point: wp.vec3
    normal: wp.vec3  # outward, and as long as one over the density by area
    radiance: wp.vec3
    area: float  # of its triangle, if a tree may pick that


@wp.struct
class Arrival:
    """Light that reaches a point if nothing lies within `distance` along `direction`."""

    direction: wp.vec3
    distance: float
    value: wp.vec3  # radiance over the density of the choice
    density: float  # to weigh against a surface's own sampling; FAR where no ray could hit the light
    kind: int
    number: int  # of the light
    normal: wp.vec3  # of a glowing object, at any length


@wp.func
def cone_share(light: Light, direction: wp.vec3) -> float:
    """How much of a point's intensity leaves along `direction`."""
    if light.full_cap >= 2.0:
        return 1.0
    t = wp.clamp((light.cap - 0.5 * wp.length_sq(direction - light.direction)) / (light.cap - light.full_cap), 0.0, 1.0)
    return t * t * wp.where(light.is_square != 0, 1.0, 3.0 - 2.0 * t)


@wp.func
def sample_sun(light: Light, u: wp.vec2) -> wp.vec4:
    """A direction towards the disc, then the factor that makes `color` radiance over density."""
    d = sample_cap(light.cap, u) * frame_about(-light.direction)
    return wp.vec4(d[0], d[1], d[2], 2.0 / (2.0 - light.cap))


@wp.func
def _on_facet(lights: Lights, light: Light, number: int, chance: float, u: wp.vec2) -> Spot:
    facet, root = lights.facets[number], wp.sqrt(u[0])
    weights, c = wp.vec3(1.0 - root, root * (1.0 - u[1]), root * u[1]), facet.corners
    normal = 0.5 * wp.cross(light.axes * (c[1] - c[0]), light.axes * (c[2] - c[0]))
    point, area = (
        light.position + light.axes * (weights * c),
        wp.where(is_rich() and light.tree >= 0, wp.length(normal), 0.0),
    )
    spot = Spot(point, normal / chance, wp.cw_mul(light.color, facet.radiance), area)
    if is_rich() and facet.lookup >= 0:
        materials, uv = lights.materials, wp.vec2(wp.dot(weights, facet.u), wp.dot(weights, facet.v))
        lookup = materials.lookups[materials.by_object[light.parts + facet.part].maps[0] + facet.lookup]
        spot.radiance = wp.cw_mul(spot.radiance, xyz(sharp_texel(materials.textures, lookup, mapped(lookup, uv))))
    return spot


@wp.func
def sample_object(lights: Lights, light: Light, u: wp.vec2, point: wp.vec3, normal: wp.vec3, node: int) -> Spot:
    """By its power; or, from under a `node` of its tree that is not 0, by its worth to a surface at `point`."""
    if light.kind == ELLIPSOID:
        d, a = sample_cap(2.0, u), wp.transpose(light.axes)
        outward = wp.cross(a[1], a[2]) * d[0] + wp.cross(a[2], a[0]) * d[1] + wp.cross(a[0], a[1]) * d[2]
        return Spot(light.position + light.axes * d, outward * (4.0 * wp.PI), light.color, 0.0)
    number, choice = int(0), wp.vec2()  # its chance, and a random number
    if is_rich() and node > 0 and light.tree >= 0:
        near, facing = wp.inverse(light.axes) * (point - light.position), wp.normalize(normal * light.axes)
        drawn, chance, _worth = descend(lights.trees, light.tree, light.count, node, near, facing, u[0])
        number = light.first + drawn
        choice = wp.vec2(chance, uniform(wp.uint32(as_bits(u[0])), as_bits(u[1])))
    else:
        picked, rest = pick(lights.cumulative, light.first, light.count, u[0])
        number = picked
        choice = wp.vec2(lights.cumulative[picked + 1] - lights.cumulative[picked], rest)
    return _on_facet(lights, light, number, wp.max(choice[0], 1.0e-20), wp.vec2(choice[1], u[1]))


@wp.func
def nominal_density(per_area: float, area: float, distance: float, cosine: float) -> float:
    """Stands for the density of a glowing object's samples in MIS weights, which need only agree on both sides.

    A tree finds the near triangles of a wide object, so it is trusted over all but a sharp lobe with one whose `area`
    looks small.
    """
    spread = distance * distance / wp.max(cosine, 1.0e-6)
    return wp.max(per_area * spread, wp.where(area > 0.0, wp.min(spread / (8.0 * area), SURE_DENSITY), 0.0))


@wp.func
def _promise(light: Light, point: wp.vec3, normal: wp.vec3) -> float:
    """A cheap guess at the light's worth here. It is zero only where the light gives nothing.

    A point in a fog has a `normal` of zero, and leaves beams to others.
    """
    all_round = wp.where(wp.length_sq(normal) == 0.0, 1.0, 0.0)
    if light.kind == PEAKS:
        return 0.5 * light.strength
    if light.kind == SUN:
        return light.strength * wp.max(wp.sqrt(2.0 * light.cap) - wp.dot(normal, light.direction), all_round)
    away = point - light.position
    if light.kind == BEAM:
        along = wp.dot(away, light.direction)
        inside = along > 0.0 and wp.length_sq(away - along * light.direction) < light.radius * light.radius
        return wp.where(inside, light.strength * wp.max(-wp.dot(normal, light.direction), 0.0), 0.0)
    squared = wp.length_sq(away) + light.radius * light.radius + 1.0e-12
    worth = light.strength * wp.max((light.radius - wp.dot(normal, away)) / wp.sqrt(squared), all_round) / squared
    if light.kind == POINT:
        return worth * cone_share(light, wp.normalize(away))
    return worth


@wp.func
def _arrival(lights: Lights, light: Light, point: wp.vec3, facing: wp.vec3, node: int, u: wp.vec2) -> Arrival:
    a = Arrival()
    a.distance = FAR
    a.density = FAR
    a.kind = light.kind
    if light.kind == SUN:
        sun = sample_sun(light, u)
        a.direction = xyz(sun)
        a.value = light.color * sun[3]
        a.density = 1.0 / wp.max(wp.TAU * light.cap, 1.0 / FAR)
    elif light.kind == PEAKS:
        a.direction = sample_peaks(lights.sky, u)
        peak = sky_peaks(lights.sky, a.direction)
        a.value = xyz(peak) / wp.max(peak[3], 1.0e-20)
        a.density = peak[3]
    elif light.kind == BEAM:
        a.direction = -light.direction
        a.distance = wp.dot(point - light.position, light.direction)
        a.value = light.color
    else:
        spot = Spot(light.position, wp.vec3(), light.color, 0.0)
        if light.kind != POINT:
            spot = sample_object(lights, light, u, point, facing, node)
        # At most one of two opposite points is in view, so take that one.
        is_turned = light.symmetric != 0 and wp.dot(spot.normal, point - spot.point) < 0.0
        source = wp.where(is_turned, 2.0 * light.position - spot.point, spot.point)
        normal, halved = wp.where(is_turned, -spot.normal, spot.normal), wp.where(light.symmetric != 0, 0.5, 1.0)
        a.distance = wp.max(wp.length(source - point), 1.0e-9)
        a.direction = (source - point) / a.distance
        falloff = halved / (a.distance * a.distance)
        if light.kind == POINT:
            a.value = light.color * (falloff * cone_share(light, -a.direction))
        else:
            a.value = spot.radiance * (falloff * wp.max(-wp.dot(normal, a.direction), 0.0))
            a.normal = normal
            cosine = -wp.dot(wp.normalize(normal), a.direction)
            a.density = nominal_density(lights.nominal[light.object], spot.area, a.distance, cosine)
            a.distance -= 2.0e-5 * (wp.max(wp.abs(source)) + light.radius + a.distance) / wp.max(cosine, 0.01)
    return a


@wp.func
def sample_lights(
    lights: Lights, point: wp.vec3, normal: wp.vec3, open_air: bool, negligible: float, u: wp.vec2, spare: float
) -> Arrival:
    """Picks one light in proportion to its promise. Distant ones count only in the `open_air`.

    Picking none has the promise `negligible`. Where nearby lights are many, `spare` draws a few of them
    to stand for all.
    """
    count, distant = lights.all.shape[0], lights.distant[0]
    nearby = lights.distant[1] - distant
    is_alone = count == 1 and distant == 0 and negligible == 0.0 and lights.all[0].kind != BEAM  # nothing to weigh
    chosen = wp.where(is_alone, 0, -1)
    total = wp.where(is_alone, 1.0, negligible)
    worth, branch = float(1.0), int(1)
    x = u[0]
    i = wp.where(is_alone, count, wp.where(open_air and distant > 0, 0, distant))
    while i < count:
        candidate, node, boost, promise = int(i), int(1), float(1.0), float(0.0)
        is_drawn = is_rich() and lights.clusters.shape[0] > 0 and i >= distant and i < distant + nearby
        if is_drawn:
            turn = (spare + float(i - distant)) / float(DRAWN)
            drawn, chance, near = descend(lights.trees, 0, lights.clusters.shape[0], 1, point, normal, turn)
            candidate = lights.clusters[drawn][0]
            node = lights.clusters[drawn][1]
            boost = 1.0 / (float(DRAWN) * chance)
            promise = near * lights.strength[0]
        if not is_drawn or lights.all[candidate].tree < 0:
            # A bright beam that is blocked must not hide the rest.
            cap = wp.where(lights.all[candidate].kind == BEAM and total > negligible, 2.0 * total, FAR)
            promise = wp.min(_promise(lights.all[candidate], point, normal), cap)
        weight = promise * boost
        total += weight
        share = wp.where(promise > 0.0, weight / total, 0.0)
        is_taken = x < share or share >= 1.0
        chosen = wp.where(is_taken, candidate, chosen)
        worth = wp.where(is_taken, promise, worth)
        branch = wp.where(is_taken, node, branch)
        x = wp.where(is_taken, x, x - share) / wp.where(is_taken, share, 1.0 - share)
        i = wp.where(is_drawn and i + 1 == distant + DRAWN, distant + nearby, i + 1)
    if chosen < 0:
        return Arrival()
    a = _arrival(lights, lights.all[chosen], point, normal, branch, wp.vec2(wp.min(x, 0.9999999), u[1]))
    a.value *= total / worth
    a.number = chosen
    return a


@wp.func
def one_of_lights(lights: Lights, point: wp.vec3, turn: int, turns: int, u: wp.vec2) -> Arrival:
    """At a point that faces every way. The `turns` calls share out the lights, and their sum stands for all."""
    count = (lights.all.shape[0] - turn + turns - 1) // turns
    if count <= 0:
        return Arrival()
    x = u[0] * float(count)
    light = lights.all[turn + turns * wp.min(int(x), count - 1)]
    if light.kind == BEAM and _promise(light, point, -light.direction) == 0.0:
        return Arrival()
    a = _arrival(lights, light, point, wp.vec3(), 1, wp.vec2(wp.frac(x), u[1]))
    a.value *= float(count)
    return a


@wp.func
def power_heuristic(density: float, other: float) -> float:
    ratio = wp.min(other / wp.max(density, 1.0e-20), 1.0e15)
    return 1.0 / (1.0 + ratio * ratio)


@wp.func
def distant_radiance(lights: Lights, direction: wp.vec3, density: float, blur: float) -> wp.vec3:
    """Suns and peaks, for a ray that a surface chose with `density`. A disc is widened to the cap `blur`."""
    total = wp.vec3()
    if lights.sky.peaks.shape[0] > 0:
        peak = sky_peaks(lights.sky, direction)
        total = xyz(peak) * power_heuristic(density, peak[3])
    for i in range(lights.distant[0]):
        light = lights.all[i]
        cap = wp.max(light.cap, blur)
        if light.kind == SUN and light.cap > 0.0 and 0.5 * wp.length_sq(direction + light.direction) < cap:
            total += light.color * (power_heuristic(density, 1.0 / (wp.TAU * cap)) / (wp.PI * cap * (2.0 - cap)))
    return total
