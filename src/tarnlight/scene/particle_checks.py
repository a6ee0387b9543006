"""The rules for particles that span several keys."""

from tarnlight.scene import types
from tarnlight.scene.emitters import emitters_of
from tarnlight.scene.errors import InputError

MAX_EMITTERS = 64
MAX_DRAWN = 1 << 21  # of all emitters together
THINNEST = 1e-6  # metres, of the bounds


def check_particles(scene: types.Scene) -> None:
    if len(scene.particles) > MAX_EMITTERS:
        raise InputError(f"particles: there are {len(scene.particles):,} emitters; use at most {MAX_EMITTERS}")
    emitters, first = emitters_of(scene), dict[str, int]()
    for index, (table, emitter) in enumerate(zip(scene.particles, emitters, strict=True)):
        key = f"particles.{emitter.name}"
        if (other := first.setdefault(emitter.name, index)) != index:
            raise InputError(f"particles.{index}.name: particles.{other} is called {emitter.name!r} too; rename one")
        if not (emitter.bounds or emitter.position):
            raise InputError(f"{key}: has nowhere to start; give bounds to fill, or a position to leave from")
        if table.position and table.source:
            raise InputError(f"{key}.source: these particles leave from their position; remove source or position")
        if emitter.bounds:
            _check_bounds(emitter.bounds, emitter.position, key)
        if emitter.capacity > types.MAX_PARTICLES:
            raise InputError(
                f"{key}.rate: {emitter.rate:g} a second needs room for {emitter.demand:,.0f} particles, and an emitter "
                f"holds {types.MAX_PARTICLES:,}; lower rate or lifetime, or give a count"
            )
    if (drawn := sum(min(emitter.drawn, emitter.capacity) for emitter in emitters)) > MAX_DRAWN:
        raise InputError(f"particles: {drawn:,} would be drawn; lower their drawn to {MAX_DRAWN:,} in all")


def _check_bounds(bounds: types.Bounds, position: types.Vector | None, key: str) -> None:
    for axis, lower, upper in zip("xyz", *bounds, strict=True):
        if upper - lower < THINNEST:
            raise InputError(
                f"{key}.bounds: {axis} runs from {lower:g} to {upper:g}; give the lower corner, then a higher one"
            )
    if position and not all(lower <= x <= upper for x, lower, upper in zip(position, *bounds, strict=True)):
        raise InputError(f"{key}.position: lies outside {key}.bounds; move it in, or widen them")
