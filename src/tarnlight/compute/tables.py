"""Host-built arrays that are refilled in place, so that an edit seldom costs a new graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine


def records(struct: Any, rows: Sequence[tuple[Any, ...]]) -> NDArray[Any]:
    """A NumPy array laid out like a `wp.struct`, from tuples of its fields in order."""
    return np.array(rows, struct.numpy_dtype())


def blank(struct: Any, count: int) -> NDArray[Any]:
    """The same, of zeros."""
    return np.zeros(count, struct.numpy_dtype())


class Tables:
    """Named device arrays. `version` changes when one is reallocated, which outdates the programs that hold it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.version = 0
        self._arrays: dict[str, wp.array] = {}

    def room(self, name: str, count: int, dtype: Any) -> wp.array:
        """For a kernel to fill."""
        if name not in self._arrays or len(self._arrays[name]) != count:
            self._arrays[name] = self.machine.zeros(count, dtype)
            self.version += 1
        return self._arrays[name]

    def put(self, name: str, values: NDArray[Any], dtype: Any) -> wp.array:
        held = self.room(name, len(values), dtype)
        if len(values):
            held.assign(wp.array(values, dtype=dtype, device="cpu"))
        return held
