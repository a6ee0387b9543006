"""What an edit to a scene means for the objects of a running world."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from tarnlight.physics.bodies.motion import PATH_KEYS, POSE_KEYS, Motion, edit_row
from tarnlight.scene.edits import object_path
from tarnlight.scene.types import Material, Object, Scene

MOTION_KEYS = POSE_KEYS | PATH_KEYS
EVERY_AXIS = [0, 1, 2]


@dataclass(frozen=True)
class Touch:
    """An edit to an object that has been there before: the axes that were given of each key."""

    number: int
    axes: dict[str, list[int]]


class Revision:
    """From `old` to `new`, by setting `paths`. `sources` has each new object's old number, or None.

    A path counts even where it left the scene as it was: the object has moved since, and goes back.
    """

    def __init__(self, old: Scene, new: Scene, paths: Sequence[str] = ()) -> None:
        self._old, self._new = old.objects, new.objects
        self.sources = _sources(old.objects, new.objects)
        self.is_in_order = self.sources == list(range(len(old.objects)))
        pairs = zip(self.sources, new.objects, strict=True)
        self._changed = [
            (n, old.objects[m], now) for n, (m, now) in enumerate(pairs) if m is not None and old.objects[m] is not now
        ]
        given: dict[int, dict[str, list[int]]] = {}
        for path in paths:
            is_lone = len(paths) == 1 and len(new.objects) == len(old.objects)
            number, steps = object_path(old if is_lone else new, path) or (len(new.objects), [])
            if number < len(new.objects) and (steps or len(new.objects) == len(old.objects)):
                for key in MOTION_KEYS & set(steps[:1] or MOTION_KEYS):
                    axes = [int(steps[1])] if len(steps) == 2 and key != "keyframes" else EVERY_AXIS
                    given.setdefault(number, {}).setdefault(key, []).extend(axes)
        for n, was, now in self._changed:
            differences = {key: EVERY_AXIS for key in MOTION_KEYS if getattr(was, key) != getattr(now, key)}
            given[n] = differences | given.get(n, {})
        self.touches = [Touch(number, axes) for number, axes in given.items() if axes]

    @property
    def only_tunes(self) -> bool:
        """Whether no object differs but in name, material or motor."""
        return (
            self.is_in_order and not self.touches and all(_built(was) == _built(now) for _, was, now in self._changed)
        )

    @property
    def reshapes(self) -> bool:
        """Whether any solid has come, gone, changed its shape or jumped."""
        return (
            not self.is_in_order
            or any(touch.axes.keys() - {"velocity", "spin"} for touch in self.touches)
            or any(
                (was.shape, was.scale, was.scatter) != (now.shape, now.scale, now.scatter)
                for _, was, now in self._changed
            )
        )

    def carried(self, motion: Motion, time: float) -> Motion:
        """The rows of the objects that remain, renumbered and edited."""
        numbers = {source: n for n, source in enumerate(self.sources)}
        renumbered = np.array([numbers.get(source, -1) for source in motion["object"].tolist()], int)
        motion = motion[renumbered >= 0]
        motion["object"] = renumbered[renumbered >= 0]
        rows = {number: row for row, number in enumerate(motion["object"].tolist())}
        for touch in self.touches:
            if (row := rows.get(touch.number)) is not None:
                edit_row(motion[row : row + 1], self._new[touch.number], touch.axes, time)
        return motion


def _sources(old: list[Object], new: list[Object]) -> list[int | None]:
    """An object is the one that it is in memory, or else its namesake, its equal, or the one in its place."""
    if old is new:
        return list(range(len(old)))
    sources: list[int | None] = [None] * len(new)
    left = dict(enumerate(old))
    for key in id, lambda item: item.name, repr:
        spare: dict[object, list[int]] = {}
        for number, item in reversed(left.items()):
            spare.setdefault(key(item), []).append(number)
        spare.pop(None, None)
        for n, item in enumerate(new):
            if sources[n] is None and (same := spare.get(key(item))):
                sources[n] = same[-1]
                del left[same.pop()]
        if not left or None not in sources:
            return sources
    if len(old) == len(new):
        sources = [n if source is None and n in left else source for n, source in enumerate(sources)]
    return sources


def _built(item: Object) -> Object:
    return replace(item, name=None, material=Material(), body=item.body and replace(item.body, motor=None))
