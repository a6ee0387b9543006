"""Light along a ray through the fogs, by null collisions under each block's majorant (Kutz et al. 2017).

It has no bias. What is uniform and need not scatter the ray is taken in closed form.
"""

import warp as wp

from tarnlight.compute.intrinsics import highest, least, most
from tarnlight.compute.random import uniform
from tarnlight.optics.fogs.fields import Fogs, matter_at, stretch_at

FAINT = 0.05  # a ray that has less than this left plays roulette


@wp.struct
class Course:
    """A ray as the fogs see it."""

    origin: wp.vec3
    direction: wp.vec3
    inverse: wp.vec3
    start: float
    end: float
    host: int
    is_blunt: bool  # see `fields`


@wp.struct
class Flight:
    has_scattered: bool
    distance: float
    anisotropy: float  # there
    factor: wp.vec3  # of the path's weight
    light: wp.vec3  # that the fogs gave on the way


@wp.func
def left_after(extinction: wp.vec3, length: float) -> wp.vec3:
    return wp.vec3(wp.exp(-extinction[0] * length), wp.exp(-extinction[1] * length), wp.exp(-extinction[2] * length))


@wp.func
def fly(fogs: Fogs, c: Course, weight: wp.vec3, u: float, key: wp.uint32) -> Flight:
    """To where the ray scatters, or else to its end. Channels count by the path's `weight`, which keeps their sum."""
    f, depth, draws = Flight(), -wp.log(1.0 - u), int(0)
    f.factor = wp.vec3(1.0)
    f.distance = c.start
    while f.distance < c.end:
        s = stretch_at(fogs, c.origin, c.direction, c.inverse, c.host, c.is_blunt, f.distance)
        rate, end = s.majorant + highest(s.scattering), least(s.end, c.end)
        while f.distance < end:
            collides = rate * (end - f.distance) > depth
            run = wp.where(collides, depth / rate, end - f.distance)
            draws += 4
            if s.glows:
                x = uniform(key, draws) * run
                glow = matter_at(fogs, c.origin + (f.distance + x) * c.direction, c.host, False, 0.0).emission
                f.light += wp.cw_mul(wp.cw_mul(f.factor, left_after(s.absorption, x)), glow) * run
            if highest(s.absorption) > 0.0:
                f.factor = wp.cw_mul(f.factor, left_after(s.absorption, run))
            f.distance = wp.where(collides, f.distance + run, end)
            depth -= rate * run
            if collides:
                m = matter_at(fogs, c.origin + f.distance * c.direction, c.host, c.is_blunt, uniform(key, draws + 1))
                null = wp.max(wp.vec3(rate) + s.absorption - m.absorption - m.scattering, wp.vec3())
                held = wp.cw_mul(wp.abs(weight), f.factor)
                turned, passed = wp.dot(held, m.scattering), wp.dot(held, null)
                f.has_scattered = uniform(key, draws + 2) * (turned + passed) < turned
                boost = (turned + passed) / (rate * most(wp.where(f.has_scattered, turned, passed), 1.0e-30))
                f.factor = wp.cw_mul(f.factor, wp.where(f.has_scattered, m.scattering, null)) * boost
                f.anisotropy = m.anisotropy
                survival = least(highest(f.factor) / FAINT, 1.0)
                if f.has_scattered:
                    return f
                if uniform(key, draws + 3) >= survival:
                    f.factor = wp.vec3()
                    return f
                f.factor /= survival
                depth = -wp.log(1.0 - uniform(key, -draws))
    return f


@wp.func
def tracked_through(fogs: Fogs, c: Course, key: wp.uint32) -> wp.vec3:
    """The share of light that gets through unscattered, by ratio tracking."""
    left, t, draws = wp.vec3(1.0), float(c.start), int(0)
    depth = -wp.log(1.0 - uniform(key, 0))
    while t < c.end:
        s = stretch_at(fogs, c.origin, c.direction, c.inverse, c.host, c.is_blunt, t)
        end, even = least(s.end, c.end), s.absorption + s.scattering
        if highest(even) > 0.0:
            left = wp.cw_mul(left, left_after(even, end - t))
        while s.majorant * (end - t) > depth:
            t += depth / s.majorant
            m = matter_at(fogs, c.origin + t * c.direction, c.host, c.is_blunt, 0.0)
            null = wp.max(wp.vec3(1.0) - (m.absorption + m.scattering - even) / s.majorant, wp.vec3())
            left = wp.cw_mul(left, null)
            survival = least(highest(left) / FAINT, 1.0)
            draws += 2
            if uniform(key, draws + 1) >= survival:
                return wp.vec3()
            left /= survival
            depth = -wp.log(1.0 - uniform(key, draws))
        depth -= s.majorant * (end - t)
        t = end
    return left
