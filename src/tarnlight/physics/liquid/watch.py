"""How long a substep may be, and whether the water has blown up."""

import math

from tarnlight.compute.mailbox import Mailbox
from tarnlight.physics.liquid.status import NOT_FINITE
from tarnlight.physics.movers import LONGEST_SUBSTEP
from tarnlight.scene import types
from tarnlight.scene.errors import SimulationError

MOST_TRAVEL = 1.0  # cells that the fastest particle or solid may cross in a substep
RUNAWAY = 50.0  # times the speed that the sources, the movers and a fall through the bounds can give
SPEED_OF_SOUND = 1480.0  # m/s; no incompressible model holds beyond it
# Tension is left out where it is less than this share of gravity on the shortest wave, or than this rate squared.
LEAST_TENSION, SLOWEST_RIPPLE = 0.05, 1.0e-3


def tension_of(liquid: types.Liquid, gravity: float, cell: float) -> float:
    """Over the density, or zero if cells of this size would not show it."""
    tension = liquid.tension / liquid.density
    return tension if tension / cell**3 > max(LEAST_TENSION * gravity / cell, SLOWEST_RIPPLE) else 0.0


class Watch:
    def __init__(self, status: Mailbox, cell: float) -> None:
        self._status, self._cell = status, cell
        self._usual = self._given = self._fastest = self._gravity = self._source = 0.0
        self._longest = LONGEST_SUBSTEP

    def retune(self, liquid: types.Liquid, gravity: float) -> None:
        self._gravity = gravity
        self._source = max((inlet.speed * inlet.valve for inlet in liquid.inlets), default=0.0)
        thrown = max((math.hypot(*fill.velocity) for fill in liquid.fill), default=0.0)
        fallen = math.sqrt(2 * max(gravity, 1.0) * (liquid.bounds[1][1] - liquid.bounds[0][1]))
        tension = tension_of(liquid, gravity, self._cell)
        self._usual = thrown + self._source + fallen + math.sqrt(2 * tension / self._cell)
        self._given = max(self._given, self._usual)
        # The shortest capillary wave bounds an explicit step (Brackbill, Kothe and Zemach 1992).
        self._longest = min(LONGEST_SUBSTEP, math.sqrt(self._cell**3 / (4 * math.pi * tension)) if tension else 1.0)

    @property
    def top_speed(self) -> float:
        return float(self._status["top_speed"]) * self._cell

    def longest_substep(self, fastest_solid: float, travel: float = MOST_TRAVEL, least: float = 0.0) -> float:
        """The time in which the fastest thing, falling, travels as far as it may. It has at `least` that speed."""
        self._fastest = max(self._fastest, fastest_solid)
        speed, reach = max(self.top_speed, fastest_solid, self._source, least, 1e-9), travel * self._cell
        return min(self._longest, 2 * reach / (speed + math.sqrt(speed * speed + 4 * self._gravity * reach)))

    def usual_substep(self, fastest_solid: float, travel: float) -> float:
        """The same for the speed that the scene can give, however fast the water is."""
        return min(self._longest, travel * self._cell / (self._usual + fastest_solid))

    def check(self, time: float) -> None:
        status, limit = self._status, min(RUNAWAY * (self._given + self._fastest), SPEED_OF_SOUND)
        if status["top_speed"] >= NOT_FINITE / 2 or not math.isfinite(status["residual"]):
            reason = "a velocity or a pressure is no longer a finite number"
        elif status["residual"] > status["goal"]:
            reason = f"the pressure did not converge in {status['iterations']} iterations"
        elif self.top_speed > limit:
            reason = f"it reached {self.top_speed:,.0f} m/s, past this scene's limit of {limit:,.0f} m/s"
        else:
            return
        raise SimulationError(f"the liquid blew up at {time:.4f} s: {reason}")
