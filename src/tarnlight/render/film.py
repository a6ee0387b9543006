"""The finished passes of a picture, and their way to the host."""

import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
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


FIELDS: dict[str, Any] = {name: variable.type.dtype for name, variable in vars(Film)["vars"].items()}


def make_film(machine: Machine, pixels: int) -> Film:
    film = Film()
    for name, dtype in FIELDS.items():
        setattr(film, name, machine.zeros(pixels, dtype))
    return film


class Print(Mapping[str, NDArray[Any]]):
    """One picture's passes, [row, column, ...]. Each is fetched from the device when first read."""

    def __init__(self, film: Film, size: tuple[int, int], labelled: bool) -> None:
        self._size, self._names = size, list(FIELDS)[:-1] if labelled else ["color"]
        self._remote: dict[str, wp.array] = {name: getattr(film, name) for name in (*self._names, "picture")}
        self._local: dict[str, NDArray[Any]] = {}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._local:
            remote = self._remote[name]
            values = remote.numpy() if remote.device.is_cuda else remote.numpy().copy()
            self._local[name] = values.reshape(self._size[1], self._size[0], *values.shape[1:])
        return self._local[name]

    def __contains__(self, name: object) -> bool:
        """Without fetching it, as a `Mapping` would."""
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def picture(self) -> NDArray[np.uint8]:
        return self["picture"]

    def copy_to(self, name: str, target: wp.array, start: int) -> None:
        """Into an array on the device, from entry `start` on."""
        if name in self._remote:
            wp.copy(target, self._remote[name], start)
        else:
            wp.copy(target, wp.array(self[name], target.dtype, device=target.device).flatten(), start)

    def leave_device(self) -> None:
        for name in self._remote:
            self[name]
        self._remote = {}


class Prints:
    """Keeps old pictures whole at little cost. Two films take turns, and a picture that is still in use when its film
    comes round again moves to the host; so a loop that holds one frame never waits for a download."""

    def __init__(self) -> None:
        self._taken = 0
        self._recent: deque[weakref.ref[Print]] = deque(maxlen=2)

    def free_film(self, films: Sequence[Film]) -> Film:
        if len(self._recent) == 2 and (held := self._recent[0]()):
            held.leave_device()
        return films[self._taken % 2]

    def take(self, film: Film, size: tuple[int, int], labelled: bool) -> Print:
        taken = Print(film, size, labelled)
        self._taken += 1
        self._recent.append(weakref.ref(taken))
        return taken
