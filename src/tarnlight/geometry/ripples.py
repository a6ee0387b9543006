"""Waves finer than the liquid's grid. They tilt the surface's normal and leave its height alone."""

import math

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import fetch4, on_cuda, saturate
from tarnlight.compute.kernels import record
from tarnlight.scene import types
from tarnlight.scene.constants import GRAVITY

TENSION = 0.0728 / 998  # of water's surface, over its density
WAVE_ROWS = 7
OCTAVES = 2.2  # that the wavelengths span
FINEST, BY_OCTAVE = 0.1, 12  # of the wind's: the shortest, in metres, and their number
SATURATION = 0.005  # their mean squared slope for each e-fold of wavenumber, in a wind of 10 m/s (Phillips 1958)
TAPERED = 0.5  # metres: shorter ones have less, in proportion, as measured seas dip there (Elfouhaily et al. 1997)
CROSSWIND = 70.0  # degrees within which they travel


def ripple_waves(ripples: types.Ripples | None, seed: int) -> NDArray[np.float64]:
    if ripples is None:
        return np.zeros((0, 4))
    n = np.arange(ripples.count) - (ripples.count - 1) / 2
    octave = OCTAVES * n / ripples.count
    slope = np.exp(-((octave / OCTAVES * 2) ** 2)) * 2.0 ** (-octave / 2)
    slope *= ripples.slope * np.sqrt(2 / (slope @ slope))
    return _rows(2 * np.pi / ripples.wavelength * 2.0**octave, slope, ripples.direction, ripples.spread, seed)


def wind_ripples(wind: types.Wind, longest: float, seed: int) -> NDArray[np.float64]:
    """The tail of the wind's spectrum, from the `longest` wave that the grid lacks."""
    octaves = max(math.log2(longest / FINEST), 1)
    count = 4 * math.ceil(octaves * BY_OCTAVE / 4)
    variance = SATURATION * math.sqrt(wind.speed / 10) * math.log(2) * octaves / count
    k = 2 * np.pi / longest * 2.0 ** (octaves * (np.arange(count) + 0.5) / count)
    return _rows(k, np.sqrt(2 * variance * np.minimum(2 * np.pi / (k * TAPERED), 1)), wind.direction, CROSSWIND, seed)


def _rows(
    k: NDArray[np.float64], slope: NDArray[np.float64], direction: float, spread: float, seed: int
) -> NDArray[np.float64]:
    """WAVE_ROWS rows for every four waves, from the longest: turns per metre along x and z, the phase in turns, the
    amplitude x 2 pi, the phase at time 0 and its turns per second. The last holds the first one's turns per metre, the
    mean squared slope of the four, and that of these and all that follow."""
    n = np.arange(len(k)) - (len(k) - 1) / 2
    heading = np.radians(direction + spread * 2 * ((n * 0.618034 + 0.5) % 1 - 0.5))
    phase, turns = np.random.default_rng(seed).random(len(k)), k / (2 * np.pi)
    rate = -np.sqrt(GRAVITY * k + TENSION * k**3) / (2 * np.pi)
    waves = [turns * np.cos(heading), -turns * np.sin(heading), phase, slope / turns, phase, rate, slope**2 / 2]
    rows = np.pad(np.column_stack(waves), ((0, -len(k) % 4), (0, 0))).reshape(-1, 4, WAVE_ROWS).transpose(0, 2, 1)
    variances = rows[:, -1].sum(axis=1)
    rows[:, -1, :3] = np.column_stack([turns[::4], variances, np.cumsum(variances[::-1])[::-1]])
    return rows.reshape(-1, 4)


@wp.func
def turn_waves(waves: wp.array[wp.vec4], first: int, time: wp.float64) -> None:
    """In double precision, so that the ripples are as smooth after a day as after a second."""
    turns = wp.vec4d(waves[first + 4]) + wp.vec4d(waves[first + 5]) * time
    waves[first + 2] = wp.vec4(wp.vec4d(wp.frac(turns[0]), wp.frac(turns[1]), wp.frac(turns[2]), wp.frac(turns[3])))


@wp.func
def _sines(turns: wp.vec4) -> wp.vec4:
    """sin(2 pi turns) to 0.0004, as a polynomial that the CPU works out four at a time. A GPU has an instruction."""
    if on_cuda():
        angles = wp.TAU * turns
        return wp.vec4(wp.sin(angles[0]), wp.sin(angles[1]), wp.sin(angles[2]), wp.sin(angles[3]))
    x = turns - wp.vec4(wp.rint(turns[0]), wp.rint(turns[1]), wp.rint(turns[2]), wp.rint(turns[3]))
    xx = wp.cw_mul(x, x)
    shape = wp.vec4(25.116014) + wp.cw_mul(xx, wp.vec4(-63.952992) + xx * 56.165348)
    return wp.cw_mul(wp.cw_mul(x, wp.vec4(0.25) - xx), shape)


@record
class Sums:
    """Over every fourth wave."""

    along_x: wp.vec4
    along_z: wp.vec4
    bend: wp.vec4


@wp.func
def _add_four(sums: Sums, waves: wp.array[wp.vec4], i: int, x: float, z: float, share: float) -> Sums:
    kx, kz, amplitude = fetch4(waves, i), fetch4(waves, i + 1), share * fetch4(waves, i + 3)
    turns = kx * x + kz * z + fetch4(waves, i + 2)
    tilt = wp.cw_mul(amplitude, _sines(turns + wp.vec4(0.25)))
    bend = wp.cw_mul(wp.cw_mul(amplitude, _sines(turns)), wp.cw_mul(kx, kx) + wp.cw_mul(kz, kz))
    return Sums(sums.along_x + wp.cw_mul(tilt, kx), sums.along_z + wp.cw_mul(tilt, kz), sums.bend + bend)


@wp.func
def _total(sums: Sums) -> wp.vec3:
    ones = wp.vec4(1.0)
    return wp.vec3(wp.dot(sums.along_x, ones), wp.dot(sums.along_z, ones), wp.PI * wp.dot(sums.bend, ones))


@wp.func
def ripple_at(waves: wp.array[wp.vec4], x: float, z: float) -> wp.vec3:
    """The slope along x and along z, then the mean curvature, which is positive on a crest."""
    sums = Sums(wp.vec4(), wp.vec4(), wp.vec4())
    for i in range(0, waves.shape[0], WAVE_ROWS):
        sums = _add_four(sums, waves, i, x, z, 1.0)
    return _total(sums)


@wp.func
def ripple_variance(waves: wp.array[wp.vec4]) -> float:
    return waves[WAVE_ROWS - 1][2]


@wp.func
def resolved_ripples(waves: wp.array[wp.vec4], x: float, z: float, width: float) -> wp.vec4:
    """As `ripple_at`, of those that span several footprints of that `width`; then the others' mean squared slope."""
    sums, hidden = Sums(wp.vec4(), wp.vec4(), wp.vec4()), float(0.0)
    for i in range(0, waves.shape[0], WAVE_ROWS):
        about = fetch4(waves, i + WAVE_ROWS - 1)
        share = saturate(2.0 - 5.0 * about[0] * width)
        if share == 0.0:
            hidden += about[2]
            break
        sums = _add_four(sums, waves, i, x, z, share)
        hidden += (1.0 - share * share) * about[1]
    total = _total(sums)
    return wp.vec4(total[0], total[1], total[2], hidden)
