"""Light along a ray in jittered steps, for real time. It skips empty blocks, and ends once next to none is left."""

import warp as wp

from tarnlight.compute.intrinsics import highest, least, lowest, most
from tarnlight.optics.directions import FAR
from tarnlight.optics.fogs.fields import Fogs, Stretch, matter_at, stretch_at
from tarnlight.optics.fogs.tracking import Course, left_after

SPENT = 5.5  # the optical depth at which a ray ends
THIN = 0.15  # the optical depth up to which a step is lengthened


@wp.func
def step_within(s: Stretch, coarseness: float) -> float:
    """FAR where there is no grid."""
    if s.step >= FAR:
        return FAR
    finest = s.step * coarseness
    return wp.clamp(THIN * coarseness / most(s.majorant, 1.0e-20), finest, 4.0 * finest)


@wp.func
def marched_through(fogs: Fogs, c: Course, jitter: float, scatters: float = 1.0) -> wp.vec3:
    """The share of light that gets through unscattered; or with `scatters` at 0, unabsorbed."""
    depth, t, strength = wp.vec3(), float(c.start), float(scatters)
    for n in range(fogs.all.shape[0]):
        strength += highest(fogs.all[n].absorption) + float(fogs.all[n].stops)
    if strength == 0.0:
        return wp.vec3(1.0)
    while t < c.end and lowest(depth) < SPENT:
        s = stretch_at(fogs, c.origin, c.direction, c.inverse, c.host, c.is_blunt, t)
        end = least(s.end, c.end)
        if s.majorant > 0.0:
            count = wp.ceil((end - t) / step_within(s, 2.5))
            run = (end - t) / most(count, 1.0)
            for k in range(int(count)):
                m = matter_at(fogs, c.origin + (t + (float(k) + jitter) * run) * c.direction, c.host, c.is_blunt, 0.0)
                depth += (m.absorption + scatters * m.scattering) * run
        else:
            depth += (s.absorption + scatters * s.scattering) * (end - t)
        t = end
    return wp.where(t < c.end, wp.vec3(), left_after(depth, 1.0))
