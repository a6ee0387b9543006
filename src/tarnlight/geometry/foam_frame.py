"""Readies the foam for the rays of one frame: spreads its patches over the bricks of the liquid's surface."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.geometry import bricks
from tarnlight.geometry.bricks import BrickField, brick_number
from tarnlight.geometry.foam import NODES, ONE, ROW, STEP, SUMS, Coat, Foam, first_sum
from tarnlight.geometry.froth import PATCH, Froth
from tarnlight.geometry.motes import Mote
from tarnlight.geometry.sea_field import Seaway

kernel_module(__name__)

REACH = 1.9  # of a patch, in nodes
KEPT = 0.88  # of a patch's area, on a surface that lies between the nodes
FARTHEST = 60.0  # cells of drift, which keeps the sums in range


class FoamFrame:
    def __init__(
        self, machine: Machine, field: BrickField, froth: Froth | None, sea: Seaway | None, lace: NDArray[np.int32]
    ) -> None:
        self._froth, slots = froth, len(field.values) // bricks.NODES if froth else 0
        self._sums, self.coat = machine.zeros(slots * (1 + NODES * SUMS), int), Mailbox(machine, Coat)
        self.foam = foam = Foam()
        for name in "origin", "spacing", "bricks", "lower", "upper", "table":
            setattr(foam, name, getattr(field, name))
        foam.lace, foam.coat = machine.array(lace, int), self.coat.array
        if froth:
            foam.coated, foam.sums, self.coat["cell"] = self._sums[:slots], self._sums[slots:], froth.cell
        if sea:
            foam.drifts, self.coat["cell"] = sea.field.drifts, sea.cell

    def add_to(self, program: Program) -> None:
        self.coat.send(program)
        if froth := self._froth:
            program.call(self._sums.zero_)
            program.launch(spread_patches, 8 * len(froth.motes), self.foam, froth.motes, froth.drifts)


@wp.kernel
def spread_patches(foam: Foam, patches: wp.array[Mote], drifts: wp.array[wp.vec4]) -> None:
    """A thread for each brick that a patch may reach. Sums are integers, so the order of the threads does not show."""
    i, corner = wp.tid() >> 3, wp.tid() & 7
    if patches[i].look != PATCH:
        return
    spacing = foam.spacing * float(STEP)
    p = (patches[i].position - foam.origin) / spacing
    brick = wp.vec3i(wp.max(p - wp.vec3(REACH), wp.vec3())) / (ROW - 1)
    brick += wp.vec3i(corner & 1, (corner >> 1) & 1, corner >> 2)
    if wp.min(foam.bricks - brick) <= 0:
        return
    slot = foam.table[brick_number(foam.bricks, brick)][0]
    p -= wp.vec3((ROW - 1) * brick)
    if slot < 0 or wp.min(p) < -REACH:
        return
    foam.coated[slot] = 1
    low = wp.vec3i(wp.max(p + wp.vec3(1.0 - REACH), wp.vec3()))
    high = wp.min(wp.vec3i(p + wp.vec3(REACH)), wp.vec3i(ROW - 1))
    relative = patches[i].radius / (REACH * spacing)
    peak = 3.0 * relative * relative * ONE / KEPT
    drift = wp.min(wp.max(drifts[i] / foam.coat[0].cell, wp.vec4(-FARTHEST)), wp.vec4(FARTHEST))
    for z in range(low[2], high[2] + 1):
        for y in range(low[1], high[1] + 1):
            for x in range(low[0], high[0] + 1):
                near = wp.max(1.0 - wp.length_sq(wp.vec3(wp.vec3i(x, y, z)) - p) / (REACH * REACH), 0.0)
                amount, at = wp.rint(peak * near * near), first_sum(slot, wp.vec3i(x, y, z))
                if amount > 0.0:
                    wp.atomic_add(foam.sums, at, int(amount))
                    for k in range(4):
                        wp.atomic_add(foam.sums, at + 1 + k, int(wp.rint(amount * drift[k])))
