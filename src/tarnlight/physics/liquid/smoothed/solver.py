"""The liquid solver for `sph` and `pbf`."""

import math
from collections.abc import Callable
from dataclasses import replace

from tarnlight.physics.liquid.meters.measure import Measurement
from tarnlight.physics.liquid.smoothed.evening import even_out
from tarnlight.physics.liquid.smoothed.substep import SmoothedSubstep
from tarnlight.physics.liquid.solver import LiquidSolver
from tarnlight.physics.liquid.substep import Surroundings
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.movers import NO_MOVERS, Movers

MOST_TRAVEL = 0.25  # cells in a substep: half the way from one particle to the next


class SmoothedSolver(LiquidSolver):
    _substep: SmoothedSubstep
    _fastest_solid = 0.0

    def longest_substep(self, fastest_solid: float = 0.0) -> float:
        self._fastest_solid = fastest_solid
        return self._longest(fastest_solid)

    def _longest(self, fastest_solid: float) -> float:
        """Water under pressure is taken to be as fast as it would be if it were let out."""
        self._prepare()
        deepest = 1.5 * self._substep.head * self.cell**2  # where the load rises evenly with the depth
        (_, floor, _), (_, lid, _) = self._liquid.bounds
        most = self._scene.gravity * (lid - floor) + self._liquid.tension / self._liquid.density / self.cell
        escaping = math.sqrt(2 * min(deepest, most))
        return self._watch.longest_substep(fastest_solid, MOST_TRAVEL, escaping)

    def advance(self, dt: float, movers: Movers = NO_MOVERS, meanwhile: Callable[[], None] = lambda: None) -> None:
        super().advance(dt, movers, meanwhile)
        self._substep.after_substep()

    def measure(self) -> Measurement:
        return replace(super().measure(), compression=self.compression())

    def compression(self) -> float:
        self._prepare()
        self.finish()
        return self._substep.compression()

    def _make_substep(self, water: Water, around: Surroundings) -> SmoothedSubstep:
        return SmoothedSubstep(water, self._obstacles, self.whitewater, around)

    def _seed(self) -> None:
        super()._seed()
        even_out(self._water)

    def _weigh(self) -> int:
        self._aimed = None
        self._substep.take_weight(self._scene.gravity / self.cell)
        return super()._weigh()

    def _plan(self, dt: float) -> None:
        self._substep.longest, self._substep.last = self._longest(0.0), self.last_substep
        self._substep.usual = self._watch.usual_substep(self._fastest_solid, MOST_TRAVEL)
