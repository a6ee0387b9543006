"""Haze in the air that the camera looks through. It is lit by the sky behind it, but not in a cave."""

import warp as wp

from tarnlight.optics.sky import Sky, sky_glow
from tarnlight.render.view import View
from tarnlight.render.witnesses import openness

CONTRAST = 3.912  # optical depth at the limit of visibility, which leaves 2% (Koschmieder)
BY_CHANNEL = wp.vec3(0.85, 1.0, 1.3)  # fine dust, whose extinction goes as the wavelength to the power -1.3
HORIZON = 0.03


@wp.func
def through_haze(view: View, distance: float) -> wp.vec3:
    depth = BY_CHANNEL * (view.now[0].haze * distance)
    return wp.vec3(wp.exp(-depth[0]), wp.exp(-depth[1]), wp.exp(-depth[2]))


@wp.func
def airlight(sky: Sky, view: View, direction: wp.vec3) -> wp.vec3:
    """The radiance of haze that is too deep to see through."""
    rise = wp.max(wp.max(direction[1], HORIZON), -3.0 * direction[1] - 2.0)  # straight down, no bearing may show
    return openness(view) * sky_glow(sky, wp.vec3(direction[0], rise, direction[2]))
