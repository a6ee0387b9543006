"""The waves that a scene asks for, as modes: those that it starts with, and the ambient sea of its wind and swells."""

import math
from dataclasses import dataclass

import numpy as np

from tarnlight.geometry.placement import Placed
from tarnlight.physics.liquid.grid import PAD, Layout
from tarnlight.physics.movers import Floats
from tarnlight.physics.waves.basis import RESOLVED, Basis
from tarnlight.scene import types
from tarnlight.scene.errors import InputError
from tarnlight.scene.sea_state import FEWEST_WAVES, sea_state, waves_of

LEAST_RESOLVED = 0.5  # of a sea's variance
MISFIT = 0.15  # the most by which a swell's wave vector is changed, over its length
FINER = "use more liquid.waves.points, or a smaller liquid.cell"


@dataclass(frozen=True, eq=False)
class Medium:
    """In cells and seconds."""

    depth: float
    gravity: float
    tension: float  # over the density

    @classmethod
    def of(cls, layout: Layout, liquid: types.Liquid, gravity: float) -> "Medium":
        return cls(liquid.depth / layout.cell, gravity / layout.cell, liquid.tension / liquid.density / layout.cell**3)

    def rise(self, k: Floats) -> Floats:
        """The velocity upwards for each unit of potential."""
        return k * np.tanh(k * self.depth)

    def frequency(self, k: Floats) -> Floats:
        return np.sqrt((self.gravity + self.tension * k * k) * self.rise(k))


@dataclass(frozen=True, eq=False)
class Ambient:
    """Linear waves. A mode's height is the real part of `amplitudes` times exp(-i frequency t)."""

    amplitudes: np.ndarray
    energy: float  # for each unit of area, over the density
    slope: float  # RMS, of the wind's part


def standing_heights(basis: Basis, layout: Layout, modes: list[types.Mode]) -> Floats:
    """By point."""
    k = np.pi * np.reshape([mode.index for mode in modes], (-1, 2)) / layout.sides
    for number in np.flatnonzero(basis.fineness(*k.T) > RESOLVED)[:1]:
        raise InputError(f"liquid.waves.modes.{number}.index: is finer than the waves' grid; {FINER}")
    x, z = (np.cos(np.outer(axis.points - PAD, along)) for axis, along in zip((basis.x, basis.z), k.T, strict=True))
    return x * [mode.amplitude / layout.cell for mode in modes] @ z.T


def ambient_sea(basis: Basis, layout: Layout, liquid: types.Liquid, gravity: float, seed: int) -> Ambient:
    waves, medium = waves_of(liquid), Medium.of(layout, liquid, gravity)
    variances = _wind_variances(basis, layout, liquid, waves.wind, gravity) if waves.wind else np.zeros(basis.shape)
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(basis.shape))
    amplitudes = np.sqrt(2 * variances) * phases
    for number, swell in enumerate(waves.swells):
        at = _nearest_wave(basis, swell, layout.cell, f"liquid.waves.swells.{number}")
        amplitudes[at] += swell.amplitude / layout.cell
    energy = medium.gravity * np.sum(np.abs(amplitudes) ** 2) / 2
    if basis.x.is_periodic:  # so far they are travelling waves
        heights = np.fft.ifft2(amplitudes, norm="forward")
        amplitudes = basis.to_modes(heights.real) + 1j * basis.to_modes(heights.imag)
    else:
        amplitudes *= np.sqrt(np.outer(basis.x.count / basis.x.norms, basis.z.count / basis.z.norms))
    return Ambient(amplitudes, float(energy), math.sqrt(np.sum(variances * basis.wavenumbers**2)))


def calm_around(basis: Basis, layout: Layout, amplitudes: np.ndarray, boats: list[Placed]) -> Floats:
    """By point, from 0 at each to 1 a part of a wavelength away."""
    calm, reach = np.ones(basis.shape), 1 / np.average(basis.wavenumbers, weights=np.abs(amplitudes) ** 2)
    for lower, upper in (layout.to_cells(boat.bounds) for boat in boats):
        x, _, z = (lower + upper) / 2
        gaps = np.hypot(basis.x.points[:, None] - x, basis.z.points - z) / (reach + math.dist(lower, upper) / 2)
        calm *= 1 - np.exp(-(gaps**3))
    return calm


def _nearest_wave(basis: Basis, swell: types.Swell, cell: float, key: str) -> tuple[int, int]:
    """Among those that repeat with the grid."""
    angle, steps = math.radians(swell.direction), 2 * np.pi / np.array([basis.x.length, basis.z.length])
    k = 2 * math.pi * cell / swell.wavelength * np.array([math.cos(angle), -math.sin(angle)])
    if basis.fineness(*k) > RESOLVED:
        raise InputError(f"{key}.wavelength: is finer than the waves' grid; {FINER}")
    counts = np.rint(k / steps)
    if not counts.any():
        raise InputError(f"{key}.wavelength: does not fit in liquid.bounds; use a shorter one, or widen them")
    x, z = counts * steps
    if math.dist((x, z), k) > MISFIT * math.hypot(*k):
        raise InputError(
            f"{key}: does not repeat with liquid.bounds; widen them, or use the nearest that does: a wavelength of "
            f"{2 * math.pi * cell / math.hypot(x, z):.3g} and a direction of {round(math.degrees(math.atan2(-z, x)))}"
        )
    return int(counts[0]), int(counts[1])


def jonswap(relative: Floats, peak: float) -> Floats:
    """The spectrum's shape, at frequencies `relative` to that of its peak."""
    relative = np.maximum(relative, 0.1)
    nearness = np.exp(-0.5 * ((relative - 1) / np.where(relative < 1, 0.07, 0.09)) ** 2)
    return relative**-5 * np.exp(-1.25 * relative**-4) * peak**nearness


def _wind_variances(basis: Basis, layout: Layout, liquid: types.Liquid, wind: types.Wind, gravity: float) -> Floats:
    """Of the height, by mode. A sea that is mostly finer than the grid is left to the ripples."""
    sea, medium, k = sea_state(liquid, wind, gravity), Medium.of(layout, liquid, gravity), basis.wavenumbers + 1e-9
    peak, relative = 2 * math.pi / sea.period, np.geomspace(0.3, 30, 2000)
    whole = jonswap(relative, wind.peak) * np.gradient(relative)
    last = medium.frequency(np.array(2 * math.pi / basis.shortest)) / peak
    about = f"liquid.waves.wind: its waves are {sea.wavelength:.3g} m long"
    if whole[relative < last].sum() < LEAST_RESOLVED * whole.sum():
        if wind.height:
            raise InputError(f"{about}, which is finer than the waves' grid; {FINER}")
        return np.zeros(basis.shape)
    if FEWEST_WAVES * sea.wavelength > layout.cell * layout.sides.max():
        raise InputError(f"{about}, too long for liquid.bounds; widen them, or give a lower height or a shorter period")
    bearings = np.arctan2(-basis.z.wavenumbers, basis.x.wavenumbers[:, None])
    # Between walls a mode is four waves: itself, and its reflections.
    ways = [bearings] if basis.x.is_periodic else [bearings, -bearings, np.pi - bearings, np.pi + bearings]
    power = 2 / math.radians(wind.spread) ** 2 - 1  # of Longuet-Higgins' cos^2s
    spreading = sum(((1 + np.cos(way - math.radians(wind.direction))) / 2) ** power for way in ways)
    if not basis.x.is_periodic:
        spreading = spreading / np.outer(basis.x.norms, basis.z.norms)
    group = (medium.frequency(1.001 * k) - medium.frequency(k)) / k
    variances = jonswap(medium.frequency(k) / peak, wind.peak) * group / k * spreading * (basis.finenesses < RESOLVED)
    variances[0, 0] = 0
    return variances * (sea.height / 4 / layout.cell) ** 2 / variances.sum()
