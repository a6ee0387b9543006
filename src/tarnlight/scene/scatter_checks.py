"""The rules for scattered copies that span several keys."""

import math
from collections.abc import Sequence
from itertools import pairwise

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, suggestion
from tarnlight.scene.soft_checks import moves, supple_of

MOST_COPIES = 1 << 24


def check_scatter(item: types.Object, objects: Sequence[types.Object], key: str) -> None:
    scatter = item.scatter
    assert scatter
    if isinstance(item.shape, types.Terrain | types.Voxels):
        raise InputError(f"{key}.scatter: cannot copy {item.shape.__struct_config__.tag}; use a model")
    if _moves(item):
        raise InputError(f"{key}.scatter: copies stay where they are; remove body, keyframes, velocity and spin")
    for name in "heights", "slopes", "scales":
        if (limits := getattr(scatter, name)) and limits[0] > limits[1]:
            raise InputError(f"{key}.scatter.{name}: is empty; give the lower limit first")
    if scatter.along:
        _check_lines(scatter, f"{key}.scatter")
        return
    if stray := _first_given(scatter, "sag", "joined", "repeats"):
        raise InputError(f"{key}.scatter.{stray}: is for copies along lines; give along, or remove it")
    if scatter.on is None and scatter.size is None:
        raise InputError(f"{key}.scatter: has nowhere to stand; give a size, an object to stand on, or lines along")
    ground = ground_of(item, objects)
    if scatter.on is not None and ground is None:
        remedy = suggestion(scatter.on, [other.name for other in objects if other.name and other is not item])
        raise InputError(f"{key}.scatter.on: there is no object {scatter.on!r}; {remedy}")
    if ground and (ground.scatter or isinstance(ground.shape, types.Voxels) or _moves(ground)):
        raise InputError(f"{key}.scatter.on: {scatter.on} moves, is scattered or is voxels; name fixed, solid ground")


def _check_lines(scatter: types.Scatter, key: str) -> None:
    if stray := _first_given(scatter, "on", "size", "heights", "slopes"):
        raise InputError(f"{key}.{stray}: is for copies on the ground; remove it, or along")
    legs = legs_of(scatter)
    if scatter.joined and any(math.dist(*leg) < 1e-6 for leg in legs):
        raise InputError(f"{key}.along: has a leg of no length, which joined copies cannot span; part its two points")
    if scatter.joined and scatter.sag and any(a[::2] == b[::2] for a, b in legs):
        raise InputError(f"{key}.sag: would fold an upright leg on itself; put that leg in another object")
    total = scatter.count * len(legs) * math.prod(times for times, _ in scatter.repeats)
    if total > MOST_COPIES:
        raise InputError(f"{key}: makes {total:,} copies; lower count or repeats, to at most {MOST_COPIES:,} in all")


def _first_given(scatter: types.Scatter, *names: str) -> str | None:
    plain = types.Scatter(count=1)
    return next((name for name in names if getattr(scatter, name) != getattr(plain, name)), None)


def legs_of(scatter: types.Scatter) -> list[tuple[types.Vector, types.Vector]]:
    """A line of one point has a leg of no length."""
    return [leg for line in scatter.along for leg in pairwise(line if len(line) > 1 else line * 2)]


def ground_of(item: types.Object, objects: Sequence[types.Object]) -> types.Object | None:
    if not (item.scatter and item.scatter.on is not None):
        return None
    return next((other for other in objects if other.name == item.scatter.on), None)


def seed_of(objects: Sequence[types.Object], number: int) -> int:
    """By default each scattered object has its own, or all would stand on the same spots."""
    if not (scatter := objects[number].scatter):
        return 0
    return sum(bool(item.scatter) for item in objects[:number]) if scatter.seed is None else scatter.seed


def _moves(item: types.Object) -> bool:
    return moves(item) or bool(supple_of(item))
