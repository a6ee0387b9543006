"""A march along one of the camera's rays in real time: how much the fogs hide, and a point at which to scatter."""

import warp as wp

from tarnlight.compute.intrinsics import highest, least, most
from tarnlight.compute.random import mix, uniform
from tarnlight.optics.directions import FAR
from tarnlight.optics.fogs.fields import Fogs, matter_at, stretch_at
from tarnlight.optics.fogs.marching import SPENT, step_within
from tarnlight.optics.fogs.tracking import Course, left_after
from tarnlight.optics.lights import POINT, Lights, cone_share
from tarnlight.optics.materials import WATER
from tarnlight.optics.spectrum import water_color
from tarnlight.render.photons.shafts import Shafts, cell_width, shaft_light
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import absorbed
from tarnlight.render.view import View

PARTS = 8.0  # the least number of steps through a uniform fog, where they matter
FIRST_DEPTH = 0.3  # optical, of a step there; it grows as the ray fades
DIMMING = 0.2  # per metre: what stands for the spectrum of water's absorption, which the steps must follow too
SHAFT_STEP = 0.16  # of its distance from the eye: a step of the mist, where there are photons
FINEST = 0.008  # and the least near a lamp
PALEST = 0.2
LAMPS = 4  # that draw the point towards them


@wp.struct
class Veil:
    left: wp.vec3  # of what lies behind
    opacity: wp.vec3  # the pixel gets this times the light that the fogs scatter its way
    light: wp.vec3  # and this, which they give themselves
    distance: float  # the geometric mean, of what they hide
    shafts: wp.vec3  # for the mist: what the photons scatter this way;
    drawn: float  # the distance of a point,
    weight: wp.vec3  # what makes its light stand for that of all,
    anisotropy: float  # and the fog there


@wp.func
def paled(tint: wp.vec3) -> wp.vec3:
    """What stands for water's colour in an opacity, which is divided by. The mist's light has the rest."""
    return wp.max(tint, wp.vec3(PALEST * highest(tint) + 1.0e-20))


@wp.func
def _share_at(u: float, depth: float) -> float:
    """Of a step of that optical depth, within which a share `u` of its collisions lie."""
    return -wp.log(1.0 - u * (1.0 - wp.exp(-depth))) / depth


@wp.func
def _lure(lights: Lights, view: View, point: wp.vec3) -> float:
    """A guess at the light there, over what is typical."""
    total = float(0.0)
    for n in range(lights.distant[0], wp.min(lights.distant[1], lights.distant[0] + LAMPS)):
        light = lights.all[n]
        away = point - light.position
        share = wp.where(light.kind == POINT, cone_share(light, wp.normalize(away)), 1.0)
        total += light.strength * share / (wp.length_sq(away) + light.radius * light.radius + 1.0e-4)
    return 1.0 + total / (4.0 * wp.PI * view.now[0].level)


@wp.func
def _room(lights: Lights, point: wp.vec3) -> float:
    """The longest step that passes over no lamp's glow or cone."""
    room = float(FAR)
    for n in range(lights.distant[0], wp.min(lights.distant[1], lights.distant[0] + LAMPS)):
        light = lights.all[n]
        away, cosine = point - light.position, wp.where(light.kind == POINT, most(1.0 - light.cap, 0.0), 0.0)
        along, sine = wp.dot(away, light.direction), wp.sqrt(1.0 - cosine * cosine)
        outside = wp.length(away - along * light.direction) * cosine - along * sine
        room = least(room, most(wp.where(cosine > 0.0, outside, 0.0), 0.5 * sine * (wp.length(away) + light.radius)))
    return room


@wp.func
def march_veil(fogs: Fogs, optics: Optics, shafts: Shafts, view: View, c: Course, water: float, u: wp.vec2) -> Veil:
    """`water` is that of the path so far, whose colour counts here."""
    veil, t, x = Veil(), float(0.0), float(u[1])
    veil.left = wp.vec3(1.0)
    host = optics.materials.media[c.host]
    dimming = highest(host.absorption) + DIMMING * host.pure_water
    has_shafts, key = view.is_mist and shafts.sums.shape[0] > 0, wp.uint32(u[0] * 16777216.0)
    total, hidden, spent = float(0.0), float(0.0), wp.exp(-SPENT)
    while t < c.end and highest(veil.left) > spent:
        s = stretch_at(fogs, c.origin, c.direction, c.inverse, c.host, False, t)
        end, even = least(s.end, c.end), highest(s.absorption + s.scattering)
        longest = step_within(s, 1.0)
        is_parted = even > 0.0 and (view.is_mist or c.host == WATER)
        if is_parted and c.host != WATER:
            longest = least(longest, 1.0001 * (end - t) / PARTS)
        t = wp.where(even + s.majorant > 0.0 or s.glows, t, end)
        while t < end and highest(veil.left) > spent:
            run = least(longest, end - t)
            if is_parted:
                run = least(run, FIRST_DEPTH / (even + dimming) + 0.4 * t)
            if is_parted and has_shafts:
                away = wp.length(c.origin + t * c.direction - view.now[0].lens.position)
                run = least(run, SHAFT_STEP * (away + view.now[0].nearness))
            if is_parted and view.is_mist:
                away = wp.length(c.origin + t * c.direction - view.now[0].lens.position)
                run = least(run, most(_room(optics.lights, c.origin + t * c.direction), FINEST * away + 1.0e-4))
            run = least(most(run, 1.0e-6 * t), end - t)  # or `t` would not move
            m = matter_at(fogs, c.origin + (t + u[0] * run) * c.direction, c.host, False, u[1])
            extinction = m.absorption + m.scattering
            if highest(extinction + m.emission) > 0.0:
                passing, depths = left_after(extinction, run), wp.max(extinction * run, wp.vec3(1.0e-12))
                mean = wp.cw_div(wp.vec3(1.0) - passing, depths)
                for channel in range(3):
                    mean[channel] = wp.where(depths[channel] < 0.01, 1.0 - 0.5 * depths[channel], mean[channel])
                depth, along = most(highest(depths), 0.01), wp.where(view.is_mist, u[0], 0.5)
                at = t + run * _share_at(along, depth)
                share = wp.cw_mul(veil.left, mean) * run
                tint = wp.vec3(1.0)
                if c.host == WATER or water > 0.0:
                    share = wp.cw_mul(share, absorbed(host, at))
                    tint = water_color(optics.spectra, water + host.pure_water * at)
                scattered = wp.cw_mul(wp.cw_mul(share, tint), m.scattering)
                veil.light += wp.cw_mul(wp.cw_mul(share, tint), m.emission)
                share = wp.cw_mul(share, paled(tint))
                gained = wp.cw_mul(share, m.scattering)
                veil.opacity += gained
                size = highest(wp.cw_mul(share, extinction))
                hidden += size
                veil.distance += size * wp.log(t + run * _share_at(0.5, depth) + 1.0e-9)  # histories are matched by it
                veil.left = wp.cw_mul(veil.left, passing)
                if view.is_mist and highest(gained) > 0.0:
                    point = c.origin + at * c.direction
                    if has_shafts:
                        key = mix(key)
                        blur = wp.vec3(uniform(key, 0), uniform(key, 1), uniform(key, 2)) - wp.vec3(0.5)
                        near = point + blur * cell_width(view, point)
                        light = shaft_light(shafts, view, near, c.direction, c.host, m.anisotropy)
                        veil.shafts += wp.cw_mul(scattered, light)
                    worth = highest(gained) * _lure(optics.lights, view, point)
                    total += worth
                    is_taken = x * total < worth
                    if is_taken:
                        veil.drawn = at
                        veil.weight = gained / worth
                        veil.anisotropy = m.anisotropy
                    x = least(wp.where(is_taken, x * total / worth, (x * total - worth) / (total - worth)), 0.9999999)
            t = wp.where(run < end - t, t + run, end)
    veil.left = wp.where(t < c.end, wp.vec3(), veil.left)
    veil.distance = wp.exp(veil.distance / most(hidden, 1.0e-30))
    veil.weight = wp.cw_div(veil.weight * total, wp.max(veil.opacity, wp.vec3(1.0e-30)))
    return veil
