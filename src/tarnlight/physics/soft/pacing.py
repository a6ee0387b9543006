"""How many steps a substep takes."""

import math
from collections.abc import Sequence

import numpy as np

from tarnlight.compute.machine import log
from tarnlight.physics.movers import LONGEST_SUBSTEP, Floats
from tarnlight.physics.soft.elasticity import STEP
from tarnlight.physics.soft.making.pieces import MOST_STEPS, Piece
from tarnlight.scene.errors import label

FRAME = 1 / 60
FEWEST, MOST = 8, 1024  # steps in a frame that are chosen for cloth and rope, or for speed
STRIDE = 0.25  # of what a node may travel in a round, in one step
PASS = 0.1  # of a body's radius in one step, so that it is stopped before its middle is through a face
SPARE, STIFFEST = 1.4, 9.0  # of a soft body's stiffening: what its steps allow as they are, and what they follow


class Pace:
    def __init__(self, pieces: Sequence[Piece], substeps: int | None) -> None:
        needs = [(FRAME / piece.weave.longest_step, piece) for piece in pieces if piece.weave and not substeps]
        for need, piece in needs:
            if need > MOST:
                remedy = f"set soft.substeps to {math.ceil(need)}, or " if need <= MOST_STEPS else ""
                log.warning(
                    "objects.%s is too stiff for %s steps in 1/60 s, and will stretch more than it should; %smake its "
                    "cell about %.3g times as large.",
                    label(piece.item.name, piece.number),
                    f"{MOST:,}",
                    remedy,
                    round(need / MOST + 0.05, 1),
                )
        self.woven = FRAME / (substeps or min(max([FEWEST, *(need for need, _ in needs)]), MOST))
        """The longest step for cloth and rope, and"""
        self._frequencies = np.array([piece.moduli.frequency if piece.moduli else 0 for piece in pieces])
        self.longest = min(self.woven, LONGEST_SUBSTEP, STEP / max(self._frequencies.max(), 1e-9))
        """for all."""
        self._threads = np.array([1 / it.weave.stretch_step if it.weave and not substeps else 0 for it in pieces])

    def plan(self, dt: float, stiffenings: Floats, strides: float, passes: float) -> tuple[int, int]:
        """The rounds, and the steps in each, for nodes that may make so many `strides` in a second, and so many
        `passes` by the radius of a body."""
        frequency = (self._frequencies * np.sqrt(np.clip(stiffenings / SPARE, 1, STIFFEST))).max()
        wanted = max(strides / STRIDE, passes / PASS, (self._threads * np.sqrt(stiffenings)).max())
        rate = max(1 / self.longest, frequency / STEP, min(wanted, MOST / FRAME))
        rounds = max(math.ceil(dt * min(strides, STRIDE * rate)), 1)
        return rounds, max(math.ceil(dt * rate / rounds - 1e-6), 1)
