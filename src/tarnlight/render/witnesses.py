"""How open the place is to the sky. A few pixels *witness* where their paths end, and the next pass hears them."""

import warp as wp

from tarnlight.compute.intrinsics import WARP, leads_warp, warp_sum
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.render.view import BLOCK_HEIGHT, BLOCK_WIDTH, View, padded_pixels

kernel_module(__name__)

MOST_WITNESSES = 1024
SKY, ESCAPED, LANDED, SIGHTS = 0, 1, 2, 3  # that any of its rays reached the sky; that its first bounce did, or did not
SHUT, OPEN = 0.02, 0.12  # shares of the witnesses
MEMORY = 8.0  # passes
MOST_RETURNING = 0.9  # a white room must not gain without limit


def seat_witnesses(machine: Machine, view: View) -> None:
    """Each is the first pixel of a block, which the scouts trace too."""
    pixels = padded_pixels(tuple(view.size))
    view.witness_shift = max((pixels - 1) // MOST_WITNESSES, BLOCK_WIDTH * BLOCK_HEIGHT - 1).bit_length()
    view.witnesses = machine.zeros(SIGHTS * (((pixels - 1) >> view.witness_shift) + 1), int)


def add_hearing(program: Program, view: View) -> None:
    team = WARP if program.machine.is_cuda else 1
    program.launch(hear_witnesses, team, view, team)


@wp.kernel
def hear_witnesses(view: View, team: int) -> None:
    seen, count = wp.vec3(), view.witnesses.shape[0] // SIGHTS
    for i in range(wp.tid(), count, team):
        for sight in range(SIGHTS):
            seen[sight] += float(view.witnesses[SIGHTS * i + sight])
            view.witnesses[SIGHTS * i + sight] = 0
    landed = warp_sum(seen[LANDED])
    verdict = wp.vec2(
        wp.smoothstep(SHUT, OPEN, warp_sum(seen[SKY]) / float(count)),
        wp.min(landed / wp.max(landed + warp_sum(seen[ESCAPED]), 1.0), MOST_RETURNING),
    )
    if leads_warp():
        view.verdict[0] = wp.lerp(view.verdict[0], verdict, 1.0 / wp.min(float(view.now[0].history + 1), MEMORY))


@wp.func
def witness(view: View, path: int, sight: int) -> None:
    if path & ((1 << view.witness_shift) - 1) == 0:
        view.witnesses[SIGHTS * (path >> view.witness_shift) + sight] = 1


@wp.func
def openness(view: View) -> float:
    """From 0 in a cave to 1 where the sky reaches."""
    return view.verdict[0][0]


@wp.func
def returning(view: View) -> float:
    """The share of the light that leaves a path's last surface which is taken to come back to one like it."""
    return wp.where(view.is_open_ended, view.verdict[0][1], 0.0)
