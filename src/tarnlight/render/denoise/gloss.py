"""What a glossy surface shows is mostly an image that lies behind it. That moves in its own way, and the filter must
not blur it by more than the lobe already does."""

import warp as wp

from tarnlight.compute.intrinsics import fetch_halves
from tarnlight.compute.packing import xyz
from tarnlight.optics.lens import direction_through
from tarnlight.optics.opaque import Scatterer
from tarnlight.render.denoise.layers import Layers, normal_of
from tarnlight.render.labels import motion_of
from tarnlight.render.view import View, centre_of, flat, flat_within

WIDEST = 0.12  # the widest alpha that shows an image
BLUR, FINEST = 1.0, 0.5  # the filter's reach over that of the lobe; and its least, in pixels


@wp.func
def gloss_of(s: Scatterer, curvature: float) -> wp.vec4h:
    """An entry of `Layers.glosses`, before the onward ray has landed."""
    above = 1.0 - wp.max(s.beneath) / (wp.max(s.albedo) + 1.0e-6)
    strength = wp.smoothstep(0.25, 0.6, s.lobe_share * above) * (1.0 - wp.smoothstep(0.5 * WIDEST, WIDEST, s.alpha))
    return wp.vec4h(wp.vec4(strength, s.alpha, wp.clamp(curvature, 0.0, 1.0e4), 0.0))


@wp.func
def note_reflected(layers: Layers, i: int, distance: float) -> None:
    layers.glosses[i][3] = wp.float16(wp.clamp(distance, 1.0e-4, 6.0e4))


@wp.func
def image_of(layers: Layers, view: View, pixel: wp.vec2i, place: wp.vec4) -> tuple[wp.vec2, wp.vec3]:
    """How much more the image moves than its surface; and the inverse covariance of the blur that it bears."""
    gloss = fetch_halves(layers.glosses, flat(view.size, pixel))
    distance, depth, count = wp.length(xyz(place) - view.now[0].lens.position), float(0.0), float(0.0)
    for n in range(9):
        beyond = fetch_halves(layers.glosses, flat_within(view.size, pixel + wp.vec2i(n % 3 - 1, n // 3 - 1)))[3]
        depth += beyond / (beyond + distance * (1.0 + 2.0 * gloss[2] * beyond))
        count += wp.where(beyond > 0.0, 1.0, 0.0)
    # The share of the way to the image that lies behind the surface. What no ray has landed on is the sky.
    depth = wp.min(wp.where(count > 0.0, depth / wp.max(count, 1.0), 1.0 / (1.0 + 2.0 * gloss[2] * distance)), 0.999)
    along, motion = direction_through(view.now[0].lens, centre_of(pixel)), wp.vec2()
    if view.now[0].stillness == 0:
        motion = motion_of(view, along, distance / (1.0 - depth), wp.vec3()) - motion_of(
            view, along, distance, wp.vec3()
        )
    normal = normal_of(place)
    turned, reach = view.now[0].lens.axes * normal, BLUR * gloss[1] * depth / view.now[0].lens.pitch
    up = wp.normalize(wp.vec2(turned[0], turned[1] + 1.0e-6))
    # At a slant the lobe is narrower across, which draws reflections out into streaks.
    tall, wide = wp.max(reach, FINEST), wp.max(reach * wp.abs(wp.dot(normal, along)), FINEST)
    a, b = gloss[0] * gloss[0] / (tall * tall), gloss[0] * gloss[0] / (wide * wide)
    spread = wp.vec3(
        a * up[0] * up[0] + b * up[1] * up[1], (a - b) * up[0] * up[1], a * up[1] * up[1] + b * up[0] * up[0]
    )
    return gloss[0] * motion, spread
