"""The grid that the liquid lives on.

Every kernel of the liquid measures lengths in cells and time in seconds. Cell (x, y, z) spans from that point to one
more on each axis, and owns its three lower faces: face `3 * cell + axis`.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

from tarnlight.geometry.bricks import SIDE
from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.sea_state import waves_of
from tarnlight.scene.solver_checks import is_smoothed

PAD = 2  # cells beyond each wall, which hold every stencil
TILE_X, TILE_Y, TILE_Z = TILE = 4, 4, 8  # cells; the padding also fills up the last tiles
REFINE = 3  # cells of the drawn surface's field along a cell
CORNER = PAD - 1.0 / REFINE  # and its origin
DEFAULT_CELLS = 200_000
DEFAULT_POINTS = 256  # along the longer side of water that is all waves
MOST_CELLS = 1 << 27  # indices have 32 bits, and a cell has eight sites


@wp.struct
class Grid:
    size: wp.vec3i  # padding included
    stride: wp.vec3i
    lower: wp.vec3  # the walls; the upper ones may cut through cells
    upper: wp.vec3
    last: wp.vec3i  # the last cell within them
    stagger: float  # 1, or 0 if particles are seeded on a plain lattice


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the grid lies in the world. `inner` counts the cells between the walls along each axis."""

    bounds: NDArray[np.float64]
    cell: float
    inner: tuple[int, ...]
    is_plain: bool = False

    @classmethod
    def of(cls, liquid: types.Liquid) -> "Layout":
        bounds = np.array(liquid.bounds, dtype=float)
        extent = bounds[1] - bounds[0]
        if not (extent > 0).all():
            raise InputError("liquid.bounds: the second corner must lie above the first on every axis")
        cell = (extent.prod() / DEFAULT_CELLS) ** (1 / 3)
        if liquid.solver == "waves":
            cell = min(extent[::2] / (waves_of(liquid).points or DEFAULT_POINTS * extent[::2] / extent[::2].max()))
        cell = liquid.cell or float(min(cell, extent.min()))
        if cell > extent.min() * 1.0001:
            raise InputError(f"liquid.cell: {cell:g} m does not fit in the bounds; use {extent.min():g} or less")
        return cls(bounds, cell, tuple(math.ceil(side / cell - 1e-4) for side in extent), is_smoothed(liquid))

    @property
    def size(self) -> tuple[int, ...]:
        return tuple(count * side for count, side in zip(self.tiles, TILE, strict=True))

    @property
    def tiles(self) -> tuple[int, ...]:
        return tuple(-(-(count + 2 * PAD) // side) for count, side in zip(self.inner, TILE, strict=True))

    @property
    def sides(self) -> NDArray[np.float64]:
        """Of the bounds along x and z, in cells."""
        return np.asarray(np.ptp(self.bounds, axis=0)[::2] / self.cell)

    @property
    def cells(self) -> int:
        return math.prod(self.size)

    @property
    def bricks(self) -> list[int]:
        """Of the surface's field, along each axis."""
        return [-(-(REFINE * count + 2) // SIDE) for count in self.inner]

    @cached_property
    def origin(self) -> NDArray[np.float64]:
        return self.bounds[0] - PAD * self.cell

    @cached_property
    def grid(self) -> Grid:
        grid = Grid()
        grid.size, grid.stride = wp.vec3i(*self.size), wp.vec3i(self.size[1] * self.size[2], self.size[2], 1)
        grid.lower = wp.vec3(PAD)
        grid.upper = wp.vec3(np.minimum(self.to_cells(self.bounds[1]), np.add(self.inner, PAD)))
        grid.last = wp.vec3i(*(count + PAD - 1 for count in self.inner))
        grid.stagger = float(not self.is_plain)
        return grid

    def columns(self, values: np.ndarray) -> np.ndarray:
        """A view [x, z] of those between the walls, among a value for every column of the grid."""
        whole = values.reshape(*self.size[::2], *values.shape[1:])
        return whole[PAD : PAD + self.inner[0], PAD : PAD + self.inner[2]]

    def to_cells(self, points: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(points) - self.origin) / self.cell


@wp.func
def face_of(grid: Grid, cell: int, axis: int, upper: int) -> int:
    """A cell's lower face on an axis, or with `upper` of one its upper face."""
    return 3 * (cell + upper * grid.stride[axis]) + axis


@wp.func
def within_grid(grid: Grid, at: wp.vec3i) -> wp.vec3i:
    """The nearest cell between the walls."""
    return wp.min(wp.max(at, wp.vec3i(PAD)), grid.last)


@wp.func
def unit(axis: int) -> wp.vec3i:
    return wp.vec3i(int(axis == 0), axis & 1, axis >> 1)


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
