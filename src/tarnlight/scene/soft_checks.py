"""The rules for cloth, ropes and soft bodies that span several keys."""

import math
from collections.abc import Sequence
from itertools import pairwise

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, suggestion


def supple_of(item: types.Object) -> types.Supple | None:
    return item.shape if isinstance(item.shape, types.Rope) else item.cloth or item.elastic


def moves(item: types.Object) -> bool:
    """As one rigid piece."""
    return bool(item.body or item.keyframes or any(item.velocity) or any(item.spin)) and not supple_of(item)


def key_of(item: types.Object) -> str:
    """Under which a soft object has its `Supple` table."""
    return "shape" if isinstance(item.shape, types.Rope) else "cloth" if item.cloth else "elastic"


def pins_of(item: types.Object) -> list[types.Pin]:
    return table.pins if (table := supple_of(item)) else []


def check_soft(item: types.Object, objects: Sequence[types.Object], key: str) -> None:
    own, shape = key_of(item), item.shape
    what = {"shape": "a rope", "cloth": "cloth", "elastic": "a soft body"}[own]
    for name in "cloth", "elastic", "body", "keyframes", "scatter":
        if name != own and getattr(item, name):
            raise InputError(f"{key}.{name}: cannot go with {what}; remove it")
    if item.material.tiles:
        raise InputError(f"{key}.material.tiles: would slide over {what}; use cloth.picture, or a model with a texture")
    if isinstance(shape, types.Terrain | types.Voxels | types.Tree):
        raise InputError(f"{key}.{own}: {shape.__struct_config__.tag} cannot be {what}; use a model")
    if item.elastic and isinstance(shape, types.Rectangle):
        raise InputError(f"{key}.elastic: a rectangle has no inside; use cloth, or a box")
    if item.cloth and (picture := item.cloth.picture):
        if not isinstance(shape, types.Rectangle):
            raise InputError(f"{key}.cloth.picture: fits only a rectangle; remove it, or use a model with a texture")
        if not isinstance(picture, str) and not all(0 < len(row) == len(picture[0]) for row in picture):
            raise InputError(f"{key}.cloth.picture: has empty or uneven rows; give each as many colours as the first")
    if isinstance(shape, types.Rope):
        _check_rope(shape, item, key)
    for index, pin in enumerate(pins_of(item)):
        _check_pin(pin, objects, f"{key}.{own}.pins.{index}")


def _check_rope(rope: types.Rope, item: types.Object, key: str) -> None:
    if item.scale != 1:
        raise InputError(f"{key}.scale: a rope has the size of its points and radius; change those")
    span = sum(math.dist(*leg) for leg in pairwise(rope.points))
    if span < 1e-6:
        raise InputError(f"{key}.shape.points: all lie in one place; part them")
    if rope.length and rope.length < span * (1 - 1e-4):
        raise InputError(f"{key}.shape.length: {rope.length:g} does not reach through its points; use {span:g} or more")


def _check_pin(pin: types.Pin, objects: Sequence[types.Object], key: str) -> None:
    if (pin.at is None) == (pin.bounds is None):
        raise InputError(f"{key}: is not one point or one box; give either at or bounds")
    if pin.bounds and any(lower > upper for lower, upper in zip(*pin.bounds, strict=True)):
        raise InputError(f"{key}.bounds: is inside out; give the lower corner first")
    if pin.to is None:
        return
    holder = next((other for other in objects if other.name == pin.to), None)
    if holder is None:
        remedy = suggestion(pin.to, [other.name for other in objects if other.name])
        raise InputError(f"{key}.to: there is no object {pin.to!r}; {remedy}")
    if supple_of(holder) or holder.scatter:
        raise InputError(f"{key}.to: {pin.to} is soft or scattered; name one rigid object")
