"""The finished passes of a picture, and their way to the host."""

import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine

PIXEL_BYTES = 60


@wp.struct
class Film:
    """A value a pixel, row after row."""

    color: wp.array[wp.vec3]
    depth: wp.array[float]
    opaque_depth: wp.array[float]
    normal: wp.array[wp.vec3]
    albedo: wp.array[wp.vec3]
    id: wp.array[int]
    motion: wp.array[wp.vec2]
    picture: wp.array[wp.vec3ub]  # tone-mapped sRGB


FIELDS: dict[str, Any] = {name: variable.type.dtype for name, variable in Film.vars.items()}


def make_film(machine: Machine, pixels: int) -> Film:
    film = Film()
    for name, dtype in FIELDS.items():
        setattr(film, name, machine.zeros(pixels, dtype))
    return film


class Print(Mapping[str, NDArray[Any]]):
    """One picture's passes, [row, column, ...]. Each is fetched from the device when first read."""

    def __init__(self, film: Film, size: tuple[int, int]) -> None:
        self._size = size
        self._remote: dict[str, wp.array] = {name: getattr(film, name) for name in FIELDS}
        self._local: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self._remote:
            values = wp.clone(self._remote.pop(name), "cpu", pinned=False)
            wp.synchronize()
            self._local[name] = np.asarray(values).reshape(self._size[1], self._size[0], *values.numpy().shape[1:])
        return self._local[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in FIELDS if name != "picture")

    def __len__(self) -> int:
        return len(FIELDS) - 1

    __hash__ = object.__hash__

    def picture(self) -> NDArray[np.uint8]:
        return self["picture"]

    def leave_film(self) -> None:
        self._remote = {name: wp.clone(values) for name, values in self._remote.items()}

    def leave_device(self) -> None:
        for name in list(self._remote):
            self[name]


class Prints:
    """Keeps old pictures whole at little cost: the last that is still in use is copied on the device, and older ones
    move to the host, so a loop that holds one frame never waits for a download."""

    def __init__(self) -> None:
        self._recent: deque[weakref.ref[Print]] = deque(maxlen=2)

    def free_film(self) -> None:
        """Call before the film is written again."""
        for age, reference in enumerate(reversed(self._recent)):
            if held := reference():
                held.leave_device() if age else held.leave_film()

    def take(self, film: Film, size: tuple[int, int]) -> Print:
        taken = Print(film, size)
        self._recent.append(weakref.ref(taken))
        return taken
