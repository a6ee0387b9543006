"""Memory that is shared by arrays which are never in use together."""

import copy
from typing import Any

import warp as wp

from tarnlight.compute.machine import Machine

ALIGNMENT = 256


class Arena:
    """Deals out one block. Its arrays hold anything at all until they are written."""

    def __init__(self, machine: Machine, size: int) -> None:
        self.machine, self._used = machine, 0
        self._block = machine.zeros(size and size // ALIGNMENT + 64, wp.types.vector(ALIGNMENT // 4, int))

    def take(self, count: int, dtype: Any) -> wp.array:
        """An array that does not fit gets memory of its own. The arena must outlive the others."""
        size = count * wp.types.type_size_in_bytes(dtype)
        if not size or self._used + size > self._block.capacity:
            return self.machine.zeros(count, dtype)
        taken = wp.array(ptr=self._block.ptr + self._used, dtype=dtype, shape=count, device=self._block.device)
        self._used += -(-size // ALIGNMENT) * ALIGNMENT
        return taken

    def again(self) -> "Arena":
        """One that deals the same memory from its start."""
        other = copy.copy(self)
        other._used = 0
        return other
