"""Waves finer than the liquid's grid. They tilt the surface's normal and leave its height alone."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.scene import types

GRAVITY, TENSION = 9.81, 0.0728 / 998  # the second is surface tension over density
OCTAVES = 2.2  # that the wavelengths span


def ripple_waves(ripples: types.Ripples | None, time: float, seed: int) -> NDArray[np.float64]:
    """[count, 4]: waves per metre along x and z, phase in turns at `time`, and amplitude x 2 pi."""
    if ripples is None:
        return np.zeros((0, 4))
    n = np.arange(ripples.count) - (ripples.count - 1) / 2
    octave = OCTAVES * n / ripples.count
    k = 2 * np.pi / ripples.wavelength * 2.0**octave
    heading = np.radians(ripples.direction + ripples.spread * 2 * ((n * 0.618034 + 0.5) % 1 - 0.5))
    slope = np.exp(-((octave / OCTAVES * 2) ** 2)) * 2.0 ** (-octave / 2)
    slope *= ripples.slope * np.sqrt(2 / (slope @ slope))
    phase = np.random.default_rng(seed).random(ripples.count) - np.sqrt(GRAVITY * k + TENSION * k**3) * time / (
        2 * np.pi
    )
    turns = k / (2 * np.pi)
    return np.column_stack([turns * np.cos(heading), -turns * np.sin(heading), phase % 1, slope / turns])


@wp.func
def _sine(turns: float) -> float:
    """sin(2 pi turns) to 0.0004, as a polynomial: the CPU's own sine would be most of the cost of a hit."""
    x = turns - wp.rint(turns)
    xx = x * x
    return x * (0.25 - xx) * (25.116014 + xx * (-63.952992 + xx * 56.165348))


@wp.func
def ripple_at(waves: wp.array[wp.vec4], x: float, z: float) -> wp.vec3:
    """The slope along x and along z, then the mean curvature, which is positive on a crest."""
    along_x, along_z, bend = float(0.0), float(0.0), float(0.0)
    for i in range(waves.shape[0]):
        wave = waves[i]
        turns = wave[0] * x + wave[1] * z + wave[2]
        tilt = wave[3] * _sine(turns + 0.25)
        along_x += tilt * wave[0]
        along_z += tilt * wave[1]
        bend += wave[3] * _sine(turns) * (wave[0] * wave[0] + wave[1] * wave[1])
    return wp.vec3(along_x, along_z, wp.PI * bend)
