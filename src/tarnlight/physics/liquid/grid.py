"""The grid that the liquid lives on.

Every kernel of the liquid measures lengths in cells and time in seconds. Cell (x, y, z) spans from that point to one
more on each axis, and owns its three lower faces: face `3 * cell + axis`.
"""

import math
from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.scene import types
from tarnlight.scene.errors import InputError

PAD = 2  # cells beyond each wall, which hold every stencil
DEFAULT_CELLS = 200_000
MOST_CELLS = 1 << 27  # indices have 32 bits, and the distance lattice has over eight entries a cell


@wp.struct
class Grid:
    size: wp.vec3i  # padding included
    stride: wp.vec3i
    lower: wp.vec3  # the walls; the upper ones may cut through cells
    upper: wp.vec3


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the grid lies in the world. `inner` counts the cells between the walls along each axis."""

    bounds: NDArray[np.float64]
    cell: float
    inner: tuple[int, ...]

    @classmethod
    def of(cls, liquid: types.Liquid) -> "Layout":
        bounds = np.array(liquid.bounds, dtype=float)
        extent = bounds[1] - bounds[0]
        if not (extent > 0).all():
            raise InputError("liquid.bounds: the second corner must lie above the first on every axis")
        cell = liquid.cell or float(min((extent.prod() / DEFAULT_CELLS) ** (1 / 3), extent.min()))
        if cell > extent.min() * 1.0001:
            raise InputError(f"liquid.cell: {cell:g} m does not fit in the bounds; use {extent.min():g} or less")
        return cls(bounds, cell, tuple(math.ceil(side / cell - 1e-4) for side in extent))

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(count + 2 * PAD for count in self.inner)

    @property
    def cells(self) -> int:
        return math.prod(self.size)

    @property
    def origin(self) -> NDArray[np.float64]:
        return self.bounds[0] - PAD * self.cell

    @property
    def grid(self) -> Grid:
        grid = Grid()
        grid.size, grid.stride = wp.vec3i(*self.size), wp.vec3i(self.size[1] * self.size[2], self.size[2], 1)
        grid.lower = wp.vec3(PAD)
        grid.upper = wp.vec3(np.minimum(self.to_cells(self.bounds[1]), np.add(self.inner, PAD)))
        return grid

    def to_cells(self, points: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(points) - self.origin) / self.cell


@wp.func
def plain(index: int) -> int:
    """The same index, seen by the compiler to need none of Warp's wrapping of negative ones."""
    return index & (8 * MOST_CELLS - 1)


@wp.func
def coordinates(size: wp.vec3i, index: int) -> wp.vec3i:
    row = index // size[2]
    x = row // size[1]
    return wp.vec3i(x, row - x * size[1], index - row * size[2])


@wp.func
def clamped_index(grid: Grid, at: wp.vec3i) -> int:
    return plain(wp.dot(wp.min(wp.max(at, wp.vec3i()), grid.size - wp.vec3i(1)), grid.stride))


@wp.func
def centre_of(at: wp.vec3i) -> wp.vec3:
    return wp.vec3(at) + wp.vec3(0.5)


@wp.func
def spline_weights(offset: float) -> wp.vec3:
    """The quadratic B-spline's weights on three nodes, for a point `offset` (within a half) from the middle one."""
    return wp.vec3(0.5 * (0.5 - offset) * (0.5 - offset), 0.75 - offset * offset, 0.5 * (0.5 + offset) * (0.5 + offset))


@wp.func
def spline(offset: float) -> float:
    """The quadratic B-spline at any distance from its node."""
    outer = wp.max(1.5 - wp.abs(offset), 0.0)
    inner = wp.max(0.5 - wp.abs(offset), 0.0)
    return 0.5 * outer * outer - 1.5 * inner * inner
