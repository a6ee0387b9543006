"""The host's side of the coupling: bodies' motions in, and the water's impulses out."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.solids.accounts import Accounts, pay_accounts, settle_accounts
from tarnlight.physics.liquid.solids.coupling import PRESSURE, ROW, Coupling, Motion
from tarnlight.physics.liquid.solids.obstacles import Obstacles
from tarnlight.physics.liquid.solids.waters import ONE, make_waters
from tarnlight.physics.liquid.water import load_into
from tarnlight.physics.movers import Floats, Movers

# The matrix of a cross product with v is `v @ CROSS`, reshaped.
CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).transpose(0, 2, 1).reshape(3, 9)


class Exchange:
    """For one arrangement of solids. Its own six-vectors are in the units of `coupling`, a row a solid."""

    def __init__(self, machine: Machine, obstacles: Obstacles, cell: float, has_sea: bool) -> None:
        self._cell, self._numbers, count = cell, obstacles.numbers, len(obstacles.numbers)
        self.solid_of = np.full(len(obstacles.objects), -1)
        self.solid_of[obstacles.numbers] = np.arange(count)
        self._movers = obstacles.movers
        motions = Mailbox(machine, Motion, max(obstacles.movers, 1))
        tally = Mailbox(machine, wp.int64, max(count, 1) * ROW)
        beside = Mailbox(machine, wp.spatial_vectord, max(count, 1))
        self.sent, self.received = [motions] * bool(obstacles.movers), [tally, beside] * bool(count)
        """Before the pressure is solved, and once it is tallied."""
        self._motions, self._beside = motions.rows.view(np.float32).reshape(-1, 7, 6), beside.rows[:count]
        self._pressures = tally.rows.reshape(-1, ROW)[:count, PRESSURE : PRESSURE + 6]
        self.coupling = coupling = Coupling()
        coupling.motions, coupling.tally = motions.array, tally.array
        coupling.trial = machine.zeros(6 * len(self._motions), wp.int64)
        coupling.waters = make_waters(machine, len(obstacles.boundary.marks) if count else 0, has_sea)
        self._accounts = accounts = Accounts()
        accounts.owed, accounts.weights = (machine.zeros(count, wp.spatial_vectord) for _ in range(2))
        accounts.beside = beside.array
        self._scale = np.repeat([1 / cell, 1.0], 3)
        self._known: tuple[bytes, NDArray[np.intp], NDArray[np.intp]] = b"", self.solid_of[:0], self.solid_of[:0]

    def pay(self, program: Program, status: wp.array) -> None:
        if len(self._numbers):
            program.launch(pay_accounts, len(self._numbers), self.coupling, self._accounts, self._movers, status)

    def settle(self, program: Program) -> None:
        program.launch(settle_accounts, len(self._numbers), self.coupling, self._accounts)

    def owed(self) -> Floats:
        return self._accounts.owed.numpy().reshape(-1, 6).copy()

    def load_owed(self, values: Floats | None) -> None:
        owed = np.zeros((len(self._numbers), 6))
        load_into(owed, values, "owed")
        if len(owed):
            self._accounts.owed.assign(owed)

    def aim(self, movers: Movers, density: float) -> None:
        """Needs nothing of the last substep, so a GPU may still be moving the water."""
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
        self._to_si, self._units = maps * unit, unit * self._scale
        self._motions[solids, 0] = np.matvec(maps, movers.velocities[rows])
        self._motions[solids, 1:] = self._to_si @ movers.mobilities[rows] @ maps.mT

    def impulses(self, count: int) -> Floats:
        """On the `count` movers that were aimed, in SI and about their centres, once the pressure's tally is in."""
        _, rows, solids = self._known
        result = np.zeros((count, 6))
        result[rows] = np.vecmat(self._given().take(solids, axis=0), self._to_si)
        return result

    def book(self, totals: Floats) -> None:
        """Adds the same on every solid, in SI and about their offsets, to the objects' `totals`."""
        if len(self._numbers):
            totals[self._numbers] += self._given() * self._units

    def _given(self) -> Floats:
        return self._pressures / ONE + self._beside
