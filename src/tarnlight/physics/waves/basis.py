"""The waves' grid and its modes, in the cells of the liquid's grid.

A mode is a product of one real function along x and one along z, each the real part of a multiple of exp(i k x).
Between walls those are cosines, and in open water they are Hartley's periodic cos + sin. Either way an operator that
depends on |k| alone is a product by mode.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tarnlight.geometry.sea_field import lattice_size
from tarnlight.physics.liquid.grid import CORNER, PAD, REFINE, Layout
from tarnlight.physics.movers import Floats
from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.sea_state import is_open, waves_of

FEWEST, FEWEST_OPEN, MOST = 8, 32, 2048  # points along an axis
WIDEST, NARROWEST = 1.5, 0.45  # their spacing: at most by default, and at least
RESOLVED = 0.85  # of the last wavenumber that is kept; the filter leaves those under it alone


@dataclass(frozen=True)
class Axis:
    """Point n lies at `corner + (n + 1/2) spacing`."""

    count: int
    corner: float
    length: float
    is_periodic: bool

    @property
    def spacing(self) -> float:
        return self.length / self.count

    @property
    def points(self) -> Floats:
        return self.corner + (np.arange(self.count) + 0.5) * self.spacing

    @property
    def wavenumbers(self) -> Floats:
        if self.is_periodic:
            return np.asarray(2 * np.pi * np.fft.fftfreq(self.count, self.spacing), float)
        return np.arange(self.count, dtype=np.float64) * (np.pi / self.length)

    @property
    def factors(self) -> NDArray[np.complex128]:
        """Mode k at point n is the real part of `factors[k] exp(2 pi i k slots[n] / count)`."""
        return (1 - 1j if self.is_periodic else 1) * np.exp(0.5j * self.spacing * self.wavenumbers)

    @property
    def slots(self) -> NDArray[np.int64]:
        """Between walls the odd points take the places of their mirror images (Makhoul 1980)."""
        n = np.arange(self.count)
        return n if self.is_periodic else np.where(n % 2, self.count - (n + 1) // 2, n // 2)

    @property
    def norms(self) -> Floats:
        """Each mode's sum of squares over the points."""
        return self.count / np.where(self.is_periodic | (np.arange(self.count) == 0), 1.0, 2.0)

    def to_modes(self, values: Floats) -> Floats:
        """Along the last axis."""
        return (self.factors * np.fft.ifft(values[..., np.argsort(self.slots)], norm="forward")).real / self.norms

    def to_points(self, modes: Floats) -> Floats:
        return np.fft.ifft(self.factors * modes, norm="forward").real[..., self.slots]


@dataclass(frozen=True)
class Basis:
    """Arrays by point and by mode are both [x, z]."""

    x: Axis
    z: Axis
    order: int

    @classmethod
    def of(cls, layout: Layout, liquid: types.Liquid) -> "Basis":
        """Open water repeats with the lattice that it is drawn on, which reaches a little past the bounds."""
        waves, periodic = waves_of(liquid), is_open(liquid)
        sides, fewest = layout.sides, FEWEST_OPEN if periodic else FEWEST
        counts = waves.points or [min(max(1 << math.ceil(math.log2(side / WIDEST)), fewest), MOST) for side in sides]
        if min(counts) < fewest:
            raise InputError(f"liquid.waves.points: leave no room for edges that absorb; use {fewest} or more")
        if (waves.points or periodic) and (finest := min(sides / counts)) < NARROWEST:
            cell = f"a liquid.cell of {2 * finest * layout.cell:.3g} or less"
            if not waves.points:
                raise InputError(f"liquid.bounds: are too narrow for edges that absorb; widen them, or use {cell}")
            apart = f"{finest * layout.cell:.3g} m apart"
            raise InputError(f"liquid.waves.points: lie {apart}, too near for the grid; use fewer, or {cell}")
        lengths = np.divide(lattice_size(layout.bricks), REFINE) if periodic else sides
        x, z = (Axis(n, CORNER if periodic else PAD, side, periodic) for n, side in zip(counts, lengths, strict=True))
        return cls(x, z, waves.order)

    @property
    def shape(self) -> tuple[int, int]:
        return self.x.count, self.z.count

    @cached_property
    def wavenumbers(self) -> Floats:
        return np.hypot(self.x.wavenumbers[:, None], self.z.wavenumbers)

    @property
    def limits(self) -> tuple[float, float]:
        """The greatest wavenumbers along x and z whose products do not alias onto the others."""
        share = 2 / (self.order + 1)
        return share * math.pi / self.x.spacing, share * math.pi / self.z.spacing

    def fineness(self, along_x: Floats | float, along_z: Floats | float) -> Floats:
        """Of a wave with those wavenumbers: under 1 if it is kept."""
        return np.hypot(along_x / self.limits[0], along_z / self.limits[1])

    @cached_property
    def finenesses(self) -> Floats:
        return self.fineness(self.x.wavenumbers[:, None], self.z.wavenumbers) * (1 + 1e-9)

    @property
    def shortest(self) -> float:
        """The wavelength that is resolved in every direction."""
        return 2 * math.pi / (RESOLVED * min(self.limits))

    def to_modes(self, values: Floats) -> Floats:
        return self.x.to_modes(self.z.to_modes(values).T).T

    def to_points(self, modes: Floats) -> Floats:
        return self.x.to_points(self.z.to_points(modes).T).T
