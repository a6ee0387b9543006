"""The liquid solver: its steps, its saved state and its readings."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.geometry.froth import Froth
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.sea_field import Seaway
from tarnlight.physics.liquid import particles
from tarnlight.physics.liquid.grid_substep import GridSubstep
from tarnlight.physics.liquid.meters.ledger import Holdings, holdings
from tarnlight.physics.liquid.meters.measure import Measurement
from tarnlight.physics.liquid.pressure.projection import Divergence
from tarnlight.physics.liquid.solids.probes import Reader
from tarnlight.physics.liquid.upkeep import Upkeep, movers_of
from tarnlight.physics.liquid.water import State, load_into, view_as_floats
from tarnlight.physics.movers import NO_MOVERS, Floats, Movers

NO_POINTS = np.zeros((0, 3))


class LiquidSolver(Upkeep):
    """The water of a scene, among its objects. Nothing is compiled or launched until it is first stepped or read.

    A substep is `project`, then the bodies' own step, then `advance`.
    """

    seaway: Seaway | None = None

    @property
    def froth(self) -> Froth | None:
        return self.whitewater.froth

    def longest_substep(self, fastest_solid: float = 0.0) -> float:
        self._prepare()
        return self._watch.longest_substep(fastest_solid)

    def aim(self, movers: Movers, points: Floats = NO_POINTS) -> None:
        """What `project` needs of its arguments, which the last `advance` may do while it waits."""
        self._exchange.aim(movers, self._liquid.density)
        self._probes.aim(movers, points)
        self._aimed = movers

    def project(
        self,
        dt: float,
        movers: Movers = NO_MOVERS,
        meanwhile: Callable[[float], None] = lambda _: None,
        points: Floats = NO_POINTS,
    ) -> Floats:
        """The pressure of the next `dt`, and the `wetness` of `points`. Gives the impulses on free movers.
        `meanwhile(dt)` fills the wait for them."""
        if len(points) > self._other_probes:
            self._other_probes, self._is_written = len(points), False
        are_free = movers.are_free
        frees = list(are_free.values())
        self._admit(are_free)
        self._prepare()
        self._watch.check(self.time)
        self._is_written &= not self._substep.band.before_substep(self.substeps)
        born = self._substep.sources.plan(dt)
        self._reserve(
            int(self._status["kept"]) + born + self._substep.band.most_returned + self._substep.around.most_seeded
        )
        if not self._is_written:  # the band has started, or the particles have outgrown their arrays
            self._prepare()
        status, gravity = self._status, self._scene.gravity / self.cell
        status["dt"], status["gravity"], status["particles"], status["born"] = dt, gravity, status["kept"], born
        status["returned"] = 0
        if movers is not self._aimed:
            self.aim(movers, points)
        self._aimed = None
        self._plan(dt)
        self._probes.plan(self._liquid, self._scene.gravity, dt)
        self.whitewater.before_substep(dt)
        self._substep.before_substep()
        self._substep.project.run()
        if self._divergences is not None and isinstance(self._substep, GridSubstep):
            self._divergences.append(self._substep.pressure.divergence(self._exchange.coupling))
        if not any(frees):
            return np.zeros((len(frees), 6))
        meanwhile(dt)
        self._substep.pushed.wait()
        impulses = self._exchange.impulses(len(frees))
        self._probes.push(impulses, self._totals, movers)
        return impulses

    def _plan(self, dt: float) -> None:
        """Tells the surroundings of a substep."""

    def wetness(self, count: int) -> Floats:
        """Of the points that were last projected with, from 0 to 1. The next `aim` overwrites it."""
        return self._probes.wetness(count)

    def read(self, probes: wp.array) -> None:
        """Between `project` and `advance`: replaces each as `probe_reading` does."""
        if not self._reader or self._reader.probes is not probes:
            self._reader = Reader(self._machine, self.layout, probes)
            self._substep.around.probe(self._reader.program, self._reader)
        self._reader.program.run()

    def advance(self, dt: float, movers: Movers = NO_MOVERS, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Moves the water while the movers go to their poses. A GPU is left to finish once it has sorted the water,
        and `meanwhile()` fills the wait for that."""
        self._obstacles.move(movers.objects, movers.rotations, movers.offsets)
        self._substep.advance.run()
        self.time, self.substeps, self.surface.stale, self._is_running = self.time + dt, self.substeps + 1, True, True
        self.last_substep = dt
        try:
            self._substep.pushed.wait()
            self._exchange.book(self._totals)
            meanwhile()
        finally:
            self._substep.sorted.wait()
        self._watch.check(self.time)

    def step(self, seconds: float) -> None:
        """Advances exactly `seconds` among objects that stand still."""
        end, left = self.time + seconds, seconds
        while left > 0:
            dt = left / max(math.ceil(left / self.longest_substep() - 1e-6), 1)
            self.project(dt)
            self.advance(dt)
            left -= dt
        self.finish()
        self.time = end

    def take_impulses(self) -> Floats:
        """On each object since the last call, with the angular part about its offset."""
        totals, self._totals = self._totals, np.zeros(self._totals.shape)
        return totals

    def state(self) -> State:
        self._prepare()
        self._obstacles.recut.ready()  # so that even the first load is quick
        self._substep.refresh.ready()
        moving, count = self._obstacles.moving, self.particle_count
        return {
            "clock": np.array([self.time, self.substeps]),
            "last_substep": np.array([self.last_substep]),
            "initial": np.array([self._initial]),
            "particles": wp.clone(view_as_floats(self.bins.particles, count)),
            **self._substep.state(),
            "movers": np.array(list(moving.items()), np.int64).reshape(-1, 2),
            **self._substep.band.state(),
            **self._substep.sources.state(),
            "moves": self._obstacles.last_moves(),
            "owed": self._exchange.owed(),
            **{f"whitewater.{name}": values for name, values in self.whitewater.state().items()},
        }

    def load_state(self, state: Mapping[str, Any], placed: Sequence[Placed]) -> None:
        self._seeding.pending, self._initial, count = None, int(state["initial"][0]), len(state["particles"])
        self.set_solids(placed, {int(number): bool(free) for number, free in state["movers"]})
        self._status["kept"] = 0
        self._reserve(count)
        load_into(view_as_floats(self.bins.moved, count), state["particles"], "particles")
        self._substep.load_state(state)
        self._is_written &= not self._substep.band.load_state(state)
        self._substep.sources.load_state(state)
        self._restart(float(state["clock"][0]), int(state["clock"][1]), count)
        self.last_substep = float(state.get("last_substep", [0])[0])
        self._prepare()
        if "moves" in state and self._obstacles.movers:
            self._obstacles.load_moves(state["moves"])
        self._exchange.load_owed(state.get("owed"))
        prefix = "whitewater."
        self.whitewater.load_state({k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)})

    def reset(self, seed: int, placed: Sequence[Placed]) -> None:
        self._seeding.pending = seed
        self.set_solids(placed, movers_of(self._scene, placed))
        self._substep.load_state({})
        self._substep.band.load_state({})
        self._substep.sources.reset()
        self._restart(0.0, 0, 0)
        if self._is_written:
            self._exchange.load_owed(None)
        self.whitewater.reset(seed)

    @property
    def particle_count(self) -> int:
        self._prepare()
        return int(self._status["kept"])

    def watch_divergence(self, work: Callable[[], object]) -> Divergence:
        """Of the last projection that `work` makes. It is zero with no body of water to project."""
        self._divergences = []
        work()
        last, self._divergences = self._divergences[-1], None
        return last

    def holdings(self) -> Holdings:
        self._prepare()
        return holdings(self._water)

    def ledger(self) -> dict[str, float]:
        """In cubic metres."""
        held = self.holdings()
        grains = {"initial": self._initial, "particles": held.in_particles, "grid": held.in_grid}
        grains |= self._substep.sources.ledger()
        return {name: count / particles.GRAINS * self.cell**3 for name, count in grains.items()}

    def measure(self) -> Measurement:
        self.surface.update()
        return Measurement(*self._meter.volume_and_bounds(self.surface.field), self._watch.top_speed)

    def heights(self, points_xz: ArrayLike) -> NDArray[np.float64]:
        """The y of the water that stands on the bottom at each (x, z), or the bottom's y where it is dry."""
        self.surface.update()
        return self._meter.heights(self.surface.field, np.asarray(points_xz, dtype=float).reshape(-1, 2))

    def velocities(self, points: ArrayLike) -> NDArray[np.float64]:
        self._prepare()
        return self._meter.velocities(np.asarray(points, dtype=float).reshape(-1, 3))

    def contents(self, number: int) -> tuple[float, float]:
        """The volume of the water inside an object, and the y of its surface."""
        self._prepare()
        return self._meter.contents(int(self._exchange.solid_of[number]), self._obstacles.now()[number])
