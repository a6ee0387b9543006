"""The host's side of the coupling: bodies' motions in, and the water's impulses out."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.physics.liquid.solids.coupling import (
    BLOWS,
    LOAD,
    ONE,
    PRESSURE,
    ROW,
    WALL_ROWS,
    WEIGHT,
    Coupling,
    Motion,
)
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.movers import LONGEST_SUBSTEP, Floats, Movers

MOST_BALANCE = 0.5  # of the load on a solid
# The matrix of a cross product with v is `v @ CROSS`, reshaped.
CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


class Exchange:
    """For one arrangement of solids. Its own six-vectors are in the units of `coupling`, a row a solid.

    Transfers between particles and the grid do not quite conserve momentum. What a substep loses goes to the solids and
    walls by their share of the pressure, so a cup feels exactly the weight and the slosh of its water. What is owed is
    paid over the length of the longest substep, so a short one feels the same force as a long one.
    """

    def __init__(self, machine: Machine, obstacles: Obstacles, cell: float) -> None:
        self._cell, self._numbers, count = cell, obstacles.numbers, len(obstacles.numbers)
        self.solid_of = np.full(len(obstacles.objects), -1)
        self.solid_of[obstacles.numbers] = np.arange(count)
        self.motions = Mailbox(machine, Motion, max(obstacles.movers, 1))
        self.tally = Mailbox(machine, wp.int64, (WALL_ROWS + count) * ROW)
        self._motions = self.motions.rows.view(np.float32).reshape(-1, 7, 6)
        self._tally = self.tally.rows.reshape(-1, ROW)
        self._sums = np.array([np.arange(len(self._tally)) < WALL_ROWS, np.ones(len(self._tally))])  # walls, and all
        self._pressures = self._tally[WALL_ROWS:, PRESSURE : PRESSURE + 6]
        self.coupling = coupling = Coupling()
        coupling.motions, coupling.tally = self.motions.array, self.tally.array
        coupling.trial = machine.zeros(6 * len(self._motions), wp.int64)
        self.owed = np.zeros((count, 6))
        """Impulses that solids have yet to feel."""
        self._weights, self._resting = np.zeros((count, 6)), [0.0] * 3
        self._scale = np.repeat([1 / cell, 1.0], 3)
        self._known: tuple[bytes, NDArray[np.intp], NDArray[np.intp]] = b"", self.solid_of[:0], self.solid_of[:0]

    def aim(self, movers: Movers, density: float) -> None:
        """Needs nothing of the last substep, so a GPU may still be at work on that."""
        if movers.objects.tobytes() != self._known[0]:
            solids = self.solid_of[movers.objects]
            self._known = movers.objects.tobytes(), np.flatnonzero(solids >= 0), solids[solids >= 0]
            self._motions[:] = 0
        _, rows, solids = self._known
        unit = density * self._cell**5
        # From a velocity about the centre of mass, in SI, to one about the origin, in cells.
        maps = np.zeros((len(rows), 6, 6))
        maps.reshape(-1, 36)[:, ::7] = self._scale
        maps[:, :3, 3:] = ((movers.centres - movers.offsets)[rows] @ CROSS).reshape(-1, 3, 3) / self._cell
        self._to_si, self._next_unit = maps * unit, unit
        self._mobilities = self._to_si @ movers.mobilities[rows] @ maps.mT
        self._velocities, self._motions[solids, 1:] = np.matvec(maps, movers.velocities[rows]), self._mobilities

    def send(self, dt: float, gravity: float) -> None:
        solids, self._fall, self._units = self._known[2], gravity * dt, self._next_unit * self._scale
        paid = self.owed * min(dt / LONGEST_SUBSTEP, 1.0)
        self.owed, self._beside = self.owed - paid, paid - self._fall * self._weights
        self._moving_beside = self._beside[solids]
        self._motions[solids, 0] = self._velocities + np.matvec(self._mobilities, self._moving_beside)

    def impulses(self, count: int) -> Floats:
        """On the `count` movers that were sent, in SI and about their centres, once the pressure's tally is in."""
        _, rows, solids = self._known
        result = np.zeros((count, 6))
        result[rows] = np.vecmat(self._pressures[solids] / ONE + self._moving_beside, self._to_si)
        return result

    def settle(self, totals: Floats) -> None:
        """At the end of a substep. Adds its impulses, in SI and about their offsets, to the objects' `totals`."""
        tally = self._tally / ONE
        solids, (walls, whole) = tally[WALL_ROWS:], (self._sums @ tally).tolist()
        totals[self._numbers] += (solids[:, PRESSURE : PRESSURE + 6] + self._beside) * self._units
        lost = [self._fall * self._resting[k] - walls[BLOWS + k] - whole[PRESSURE + k] for k in range(3)]
        load = max(whole[LOAD], max(map(abs, lost)) / MOST_BALANCE, 1e-30)
        self.owed += solids[:, BLOWS : BLOWS + 6]
        self.owed[:, :3] += solids[:, LOAD, None] * np.divide(lost, load)
        self._weights, self._resting = solids[:, WEIGHT : WEIGHT + 6], whole[WEIGHT : WEIGHT + 3]

    def weigh(self) -> None:
        """After a tally of the weights alone."""
        tally = self._tally / ONE
        self._weights = tally[WALL_ROWS:, WEIGHT : WEIGHT + 6]
        self._resting = (self._sums @ tally)[1, WEIGHT : WEIGHT + 3].tolist()
