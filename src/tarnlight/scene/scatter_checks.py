"""The rules for scattered copies that span several keys."""

from collections.abc import Sequence

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, suggestion


def check_scatter(item: types.Object, objects: Sequence[types.Object], key: str) -> None:
    scatter = item.scatter
    assert scatter
    if isinstance(item.shape, types.Terrain | types.Voxels):
        raise InputError(f"{key}.scatter: cannot copy {item.shape.__struct_config__.tag}; use a model")
    if _moves(item):
        raise InputError(f"{key}.scatter: copies stay where they are; remove body, keyframes, velocity and spin")
    for name in "heights", "slopes", "scales":
        if getattr(scatter, name)[0] > getattr(scatter, name)[1]:
            raise InputError(f"{key}.scatter.{name}: is empty; give the lower limit first")
    if scatter.on is None and scatter.size is None:
        raise InputError(f"{key}.scatter: has nowhere to stand; give a size, or the name of an object to stand on")
    ground = ground_of(item, objects)
    if scatter.on is not None and ground is None:
        remedy = suggestion(scatter.on, [other.name for other in objects if other.name and other is not item])
        raise InputError(f"{key}.scatter.on: there is no object {scatter.on!r}; {remedy}")
    if ground and (ground.scatter or isinstance(ground.shape, types.Voxels) or _moves(ground)):
        raise InputError(f"{key}.scatter.on: {scatter.on} moves, is scattered or is voxels; name fixed, solid ground")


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
    return bool(item.body or item.keyframes or any(item.velocity) or any(item.spin))
