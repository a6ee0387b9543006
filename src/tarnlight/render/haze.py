"""Haze in the air that the camera looks through.

It is lit by the sky behind it. So that a cave gets none of that light, a few pixels *witness* whether their paths reach
the sky, and the next pass dims the haze if few did.
"""

import warp as wp

from tarnlight.compute.intrinsics import WARP, leads_warp, warp_sum
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.optics.sky import Sky, sky_glow
from tarnlight.render.view import BLOCK_HEIGHT, BLOCK_WIDTH, View, padded_pixels

kernel_module(__name__)

CONTRAST = 3.912  # optical depth at the limit of visibility, which leaves 2% (Koschmieder)
BY_CHANNEL = wp.vec3(0.85, 1.0, 1.3)  # fine dust, whose extinction goes as the wavelength to the power -1.3
MOST_WITNESSES = 1024
SHUT, OPEN = 0.02, 0.12  # shares of the witnesses
MEMORY = 8.0  # passes
HORIZON = 0.03


def seat_witnesses(machine: Machine, view: View) -> None:
    """Each is the first pixel of a block, which the scouts trace too."""
    pixels = padded_pixels(tuple(view.size))
    view.witness_shift = max((pixels - 1) // MOST_WITNESSES, BLOCK_WIDTH * BLOCK_HEIGHT - 1).bit_length()
    view.witnesses = machine.zeros(((pixels - 1) >> view.witness_shift) + 1, int)
    view.openness = machine.zeros(1, float)


def add_hearing(program: Program, view: View) -> None:
    team = WARP if program.machine.is_cuda else 1
    program.launch(hear_witnesses, team, view, team)


@wp.kernel
def hear_witnesses(view: View, team: int) -> None:
    reached = float(0.0)
    for i in range(wp.tid(), view.witnesses.shape[0], team):
        reached += float(view.witnesses[i])
        view.witnesses[i] = 0
    openness = wp.smoothstep(SHUT, OPEN, warp_sum(reached) / float(view.witnesses.shape[0]))
    if leads_warp():
        view.openness[0] = wp.lerp(view.openness[0], openness, 1.0 / wp.min(float(view.now[0].history + 1), MEMORY))


@wp.func
def witness_sky(view: View, path: int) -> None:
    if path & ((1 << view.witness_shift) - 1) == 0:
        view.witnesses[path >> view.witness_shift] = 1


@wp.func
def through_haze(view: View, distance: float) -> wp.vec3:
    depth = BY_CHANNEL * (view.now[0].haze * distance)
    return wp.vec3(wp.exp(-depth[0]), wp.exp(-depth[1]), wp.exp(-depth[2]))


@wp.func
def airlight(sky: Sky, view: View, direction: wp.vec3) -> wp.vec3:
    """The radiance of haze that is too deep to see through."""
    rise = wp.max(wp.max(direction[1], HORIZON), -3.0 * direction[1] - 2.0)  # straight down, no bearing may show
    return view.openness[0] * sky_glow(sky, wp.vec3(direction[0], rise, direction[2]))
