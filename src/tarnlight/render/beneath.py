"""Light under a surface. A path dives straight in to a depth that depends on its colour, and heads back in any
direction; it comes out wherever it meets the surface, which in a thin part may be the far side."""

import warp as wp

from tarnlight.compute.intrinsics import is_rich
from tarnlight.compute.random import uniform
from tarnlight.geometry.surface import DIVING, ENTERING, FROM_EYE, MANNER, RISING, Ray
from tarnlight.optics.directions import FAR, frame_about, sample_cosine
from tarnlight.optics.materials import Material
from tarnlight.render.paths import Path, Paths, store_path
from tarnlight.trace.queue import Queue, enqueue, set_aside

ROUNDS = 2  # that this adds to a bounce


@wp.func
def is_beneath(ray: Ray) -> bool:
    return is_rich() and (ray.flags & FROM_EYE) == 0 and (ray.flags & MANNER) != 0


@wp.func
def go_beneath(
    queue: Queue, paths: Paths, slot: int, start: Path, ray: Ray, error: float, material: Material, key: wp.uint32
) -> None:
    """For such a ray that has hit something: turns it back, or sets it aside to come out there."""
    path, is_through = start, True
    # It set out from above the surface, as its shadow ray had to.
    if (ray.flags & MANNER) == ENTERING and material.depths[0] > 0.0:
        inside = ray.origin + (ray.reach + error) * ray.direction
        enqueue(queue, slot, Ray(inside, ray.direction, FAR, (ray.flags & ~MANNER) | DIVING), wp.vec4())
        return
    if (ray.flags & MANNER) == DIVING and material.subsurface > 0.0:
        # One channel picks the depth, by its weight, and all three might have.
        chances = wp.abs(path.weight) / wp.max(wp.dot(wp.abs(path.weight), wp.vec3(1.0)), 1.0e-30)
        u, means = uniform(key, 0), material.depths
        mean = wp.where(u < chances[0], means[0], wp.where(u < chances[0] + chances[1], means[1], means[2]))
        depth = -mean * wp.log(1.0 - uniform(key, 1))
        is_through = depth >= ray.reach
        depth = wp.min(depth, ray.reach)
        left = wp.vec3(wp.exp(-depth / means[0]), wp.exp(-depth / means[1]), wp.exp(-depth / means[2]))
        odds = wp.where(is_through, left, wp.cw_div(left, means))
        path.weight = wp.cw_mul(path.weight, odds) / wp.max(wp.dot(odds, chances), 1.0e-30)
        store_path(paths, slot, path)
        if not is_through:
            back = sample_cosine(wp.vec2(uniform(key, 2), uniform(key, 3))) * frame_about(-ray.direction)
            rising = Ray(ray.origin + depth * ray.direction, back, FAR, (ray.flags & ~MANNER) | RISING)
            enqueue(queue, slot, rising, wp.vec4())
    if is_through:
        set_aside(queue, slot)
