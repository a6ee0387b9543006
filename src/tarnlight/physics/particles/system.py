"""All of a scene's emitters, kept in step with its bodies and its liquid."""

import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Union

from tarnlight.compute.machine import Machine
from tarnlight.geometry.swarms import Sighting
from tarnlight.physics.bodies import Bodies
from tarnlight.physics.particles.pool import Census, Pool
from tarnlight.physics.particles.surroundings import Waters
from tarnlight.scene.emitters import LONGEST_UPDATE, Emitter, emitters_of
from tarnlight.scene.errors import InputError, suggestion
from tarnlight.scene.types import Scene

if TYPE_CHECKING:
    from tarnlight.physics.liquid import LiquidSolver
    from tarnlight.physics.waves.solver import WaveSolver

Solver = Union["LiquidSolver", "WaveSolver"]


class ParticleSystem:
    """It takes over what pools it can from an `earlier` one, but changes none before `carry_on`, `reset` or
    `load_state`. So an edit that is refused meanwhile leaves the earlier one whole."""

    def __init__(self, machine: Machine, scene: Scene, earlier: "ParticleSystem | None") -> None:
        self._machine, self._emitters = machine, emitters_of(scene)
        self._inherited: dict[str, Pool] = dict(earlier.pools) if earlier else {}
        self.pools: dict[str, Pool] = {emitter.name: self._pool_for(emitter) for emitter in self._emitters}
        """By name, or else by index."""
        self.sightings = tuple(
            Sighting(self.pools[it.name].swarm, min(it.drawn, it.capacity)) for it in self._emitters if it.drawn
        )
        self._dry: Waters = earlier._dry if earlier else Waters()
        self._wet: tuple[object, Waters] = earlier._wet if earlier else (None, self._dry)
        self._lag = 0.0

    def _pool_for(self, emitter: Emitter) -> Pool:
        pool = self._inherited.get(emitter.name)
        return pool if pool and pool.capacity == emitter.capacity else Pool(self._machine, emitter)

    def carry_on(self, seed: int, bodies: Bodies, liquid: Solver | None) -> None:
        """After an edit. An emitter starts afresh if it is new, or its kind, bounds or source differ."""
        for emitter, pool in zip(self._emitters, self.pools.values(), strict=True):
            was = self._inherited.get(emitter.name)
            is_kept = was is not None and _origin(was.emitter) == _origin(emitter)
            if was is not pool or pool.emitter != emitter:
                pool.retune(emitter, seed)
            if not is_kept:
                self._meet(pool, bodies, liquid)
                pool.start(bodies.movers)
            elif was and was is not pool:
                pool.inherit(was)
        self._inherited = {}

    def census(self, key: object) -> Census:
        """Of the emitter of that name or index."""
        pools = list(self.pools.values())
        if isinstance(key, numbers.Integral) and -len(pools) <= int(key) < len(pools):
            return pools[int(key)].census()
        if isinstance(key, str) and key in self.pools:
            return self.pools[key].census()
        remedy = suggestion(key, self.pools) if isinstance(key, str) else f"use a name, or an index below {len(pools)}"
        raise InputError(f"particles: there is no emitter {key!r}; {remedy}")

    def reset(self, seed: int, bodies: Bodies, liquid: Solver | None) -> None:
        self._inherited = {}
        self.carry_on(seed, bodies, liquid)

    def begin_step(self, bodies: Bodies) -> None:
        self._before, self._lag = bodies.movers, 0.0

    def follow(self, dt: float, is_last: bool, bodies: Bodies, liquid: Solver | None) -> None:
        """The bodies and the liquid have gone on by `dt`. Their substeps are gathered into updates."""
        self._lag += dt
        if not is_last and self._lag + dt < LONGEST_UPDATE * (1 + 1e-6):
            return
        now = bodies.movers
        for pool in self.pools.values():
            self._meet(pool, bodies, liquid)
            pool.update(self._lag, self._before, now)
        self._before, self._lag = now, 0.0

    def state(self) -> dict[str, Any]:
        pools = enumerate(self.pools.values())
        return {f"{number}/{name}": array for number, pool in pools for name, array in pool.state().items()}

    def approve(self, state: Mapping[str, Any]) -> None:
        for number, pool in enumerate(self.pools.values()):
            pool.approve(_part(state, number))

    def load_state(self, state: Mapping[str, Any], seed: int) -> None:
        for number, (emitter, pool) in enumerate(zip(self._emitters, self.pools.values(), strict=True)):
            pool.retune(emitter, seed)
            pool.load_state(_part(state, number))
        self._inherited = {}

    def _meet(self, pool: Pool, bodies: Bodies, liquid: Solver | None) -> None:
        if not liquid or pool.emitter.within == "both":
            pool.meet(bodies, self._dry)
            return
        liquid.surface.update()
        if self._wet[0] is not liquid.surface.field:
            waters = Waters()
            waters.field = liquid.surface.field
            if liquid.seaway:
                waters.sea = liquid.seaway.field
            self._wet = liquid.surface.field, waters
        pool.meet(bodies, self._wet[1])


def _origin(emitter: Emitter) -> tuple[object, ...]:
    return emitter.kind, emitter.bounds, emitter.source


def _part(state: Mapping[str, Any], number: int) -> dict[str, Any]:
    prefix = f"{number}/"
    return {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}
