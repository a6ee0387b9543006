"""Everything that the parts of the liquid share."""

from dataclasses import dataclass

import numpy as np
import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.physics.liquid.band.stores import Stores
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Layout
from tarnlight.physics.liquid.particles import Bins
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.tiles import Tiles, adding_over_tiles, over_tiles
from tarnlight.scene.errors import InputError

State = dict[str, wp.array | np.ndarray]
"""Copies of whatever cannot be derived, by name, in plain scalar types."""


@dataclass(frozen=True, eq=False)
class Water:
    """The arrays in `bins`, `stores` and the solids are replaced now and then; every program is then written again."""

    machine: Machine
    layout: Layout
    tiles: Tiles
    boundary: Boundary
    fields: Fields
    bins: Bins
    stores: Stores
    status: Mailbox

    def spread(self, program: Program, kernel: wp.Kernel, *args: object) -> None:
        """Launches `kernel(first, grid, tiles, *args)` on every worker."""
        over_tiles(program, kernel, self.layout.grid, self.tiles, *args)

    def launch(self, program: Program, kernel: wp.Kernel, *args: object) -> None:
        """The same for a kernel with atomics."""
        adding_over_tiles(program, kernel, self.layout.grid, self.tiles, *args)


def view_as_floats(records: wp.array, count: int | None = None) -> wp.array:
    """The first `count` records of floats, or all, as the rows of a plain array that shares their memory."""
    shape = len(records) if count is None else count, wp.types.type_size_in_bytes(records.dtype) // 4
    return wp.array(ptr=records.ptr, dtype=float, shape=shape, device=records.device)


def load_into(target: wp.array | np.ndarray, values: wp.array | np.ndarray | None, name: str) -> None:
    """From a `State`, on any device or on the host. None stands for what an older state does not have."""
    if values is None:
        values = np.zeros(target.shape, np.float32)
    if tuple(values.shape) != tuple(target.shape):
        raise InputError(f"the liquid's {name}: has the shape {values.shape} where this scene needs {target.shape}")
    if isinstance(target, np.ndarray):
        target[...] = values
    elif target.size:
        target.assign(values)
