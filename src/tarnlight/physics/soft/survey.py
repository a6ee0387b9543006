"""Each soft object taken as a whole: its bounds, and the rigid motion that fits it best."""

from dataclasses import dataclass

import numpy as np
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft.making.net import Indices
from tarnlight.physics.soft.nodes import Nodes, place_of

kernel_module(__name__, fast_math=False)


@wp.struct
class Tally:
    """Of a run of one object's nodes. The first are sums, weighted by mass, and the last are maxima."""

    place: wp.vec3
    velocity: wp.vec3
    swirl: wp.vec3
    spread: wp.mat33
    wet: wp.vec4  # the wet area's moments, and itself
    soak: wp.vec3
    twist: wp.vec3
    upper: wp.vec3
    lower: wp.vec3  # negated
    speed: float
    extremes: wp.vec2  # see `Nodes`


SUMS = 28


@wp.kernel
def tally_nodes(first: int, nodes: Nodes, runs: wp.array[int], tallies: wp.array[Tally]) -> None:
    n, tally = first + wp.tid(), Tally()
    tally.upper = wp.vec3(-1.0e30)
    tally.lower = wp.vec3(-1.0e30)
    for i in range(runs[n], runs[n + 1]):
        place, velocity, mass = place_of(nodes, i), nodes.flights[i].velocity, nodes.rests[i][3]
        tally.place += mass * place
        tally.velocity += mass * velocity
        tally.swirl += mass * wp.cross(place, velocity)
        tally.spread += mass * wp.outer(place, place)
        tally.wet += nodes.wets[i] * nodes.areas[i] * wp.vec4(place[0], place[1], place[2], 1.0)
        tally.soak += mass * nodes.soaks[i]
        tally.twist += mass * wp.cross(place, nodes.soaks[i])
        tally.upper = wp.max(tally.upper, place)
        tally.lower = wp.max(tally.lower, -place)
        tally.speed = wp.max(tally.speed, wp.length(velocity))
        tally.extremes = wp.max(tally.extremes, nodes.extremes[i])
    tallies[n] = tally


@dataclass(frozen=True, eq=False)
class Wholes:
    """A row for each object. Places are from its origin."""

    centres: Floats
    motions: Floats  # the velocity, then the spin
    inertias: Floats
    boxes: Floats
    wet_areas: Floats
    wet_moments: Floats  # about the centre
    soaks: Floats  # the water's impulse and its moment about the centre; see `Nodes`
    speeds: Floats
    stiffenings: Floats
    crushes: Floats  # the greatest share of its volume that a node has lost


class Survey:
    """Of objects whose nodes begin at `starts`. Runs are summed in order, so the result is always the same."""

    def __init__(self, machine: Machine, starts: Indices, masses: Floats, spacings: Floats) -> None:
        length = max(16, round(starts[-1] ** 0.5 / 4))
        runs = np.union1d(np.arange(0, starts[-1], length), starts)
        self._runs, self._firsts, self._masses = machine.array(runs, int), np.searchsorted(runs, starts[:-1]), masses
        self.box = Mailbox(machine, Tally, len(runs) - 1)
        # A straight rope has no inertia about itself.
        self._least = np.eye(3) * (1e-3 * masses * spacings**2)[:, None, None]

    def add_to(self, program: Program, nodes: Nodes) -> None:
        """`box` is then to be received."""
        program.spread(tally_nodes, len(self.box.rows), nodes, self._runs, self.box.array, grain=512)

    def read(self) -> Wholes:
        rows, masses = self.box.rows.view(np.float32).reshape(len(self.box.rows), -1), self._masses[:, None]
        sums = np.add.reduceat(rows[:, :SUMS], self._firsts, dtype=float)
        most = np.maximum.reduceat(rows[:, SUMS:], self._firsts).astype(float)
        if not np.isfinite(sums).all():
            raise FloatingPointError(int(np.isfinite(sums).all(axis=1).argmin()))
        centres, velocities, wet = sums[:, :3] / masses, sums[:, 3:6] / masses, sums[:, 21]
        spreads = sums[:, 9:18].reshape(-1, 3, 3) - sums[:, :3, None] * centres[:, None]
        inertias = np.linalg.trace(spreads)[:, None, None] * np.eye(3) * (1 + 1e-5) - spreads + self._least
        spins = np.linalg.solve(inertias, (sums[:, 6:9] - np.cross(sums[:, :3], velocities))[..., None])[..., 0]
        boxes, moments = np.stack([-most[:, 3:6], most[:, :3]], axis=1), sums[:, 18:21] - wet[:, None] * centres
        soaks = np.hstack([sums[:, 22:25], sums[:, 25:] - np.cross(centres, sums[:, 22:25])])
        return Wholes(centres, np.hstack([velocities, spins]), inertias, boxes, wet, moments, soaks, *most[:, 6:].T)
