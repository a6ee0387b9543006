"""Waves finer than the liquid's grid. They tilt the surface's normal and leave its height alone."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import fetch4, on_cuda
from tarnlight.scene import types
from tarnlight.scene.constants import GRAVITY

TENSION = 0.0728 / 998  # of water's surface, over its density
WAVE_ROWS = 6
OCTAVES = 2.2  # that the wavelengths span


def ripple_waves(ripples: types.Ripples | None, seed: int) -> NDArray[np.float64]:
    """WAVE_ROWS rows for every four waves: turns per metre along x and z, the phase in turns, the amplitude x 2 pi,
    then the phase at time 0 and its turns per second."""
    if ripples is None:
        return np.zeros((0, 4))
    n = np.arange(ripples.count) - (ripples.count - 1) / 2
    octave = OCTAVES * n / ripples.count
    k = 2 * np.pi / ripples.wavelength * 2.0**octave
    heading = np.radians(ripples.direction + ripples.spread * 2 * ((n * 0.618034 + 0.5) % 1 - 0.5))
    slope = np.exp(-((octave / OCTAVES * 2) ** 2)) * 2.0 ** (-octave / 2)
    slope *= ripples.slope * np.sqrt(2 / (slope @ slope))
    phase, turns = np.random.default_rng(seed).random(ripples.count), k / (2 * np.pi)
    rate = -np.sqrt(GRAVITY * k + TENSION * k**3) / (2 * np.pi)
    waves = np.column_stack([turns * np.cos(heading), -turns * np.sin(heading), phase, slope / turns, phase, rate])
    return np.pad(waves, ((0, -ripples.count % 4), (0, 0))).reshape(-1, 4, WAVE_ROWS).transpose(0, 2, 1).reshape(-1, 4)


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


@wp.func
def ripple_at(waves: wp.array[wp.vec4], x: float, z: float) -> wp.vec3:
    """The slope along x and along z, then the mean curvature, which is positive on a crest."""
    along_x, along_z, bend, ones = wp.vec4(), wp.vec4(), wp.vec4(), wp.vec4(1.0)
    for i in range(0, waves.shape[0], WAVE_ROWS):
        kx, kz, amplitude = fetch4(waves, i), fetch4(waves, i + 1), fetch4(waves, i + 3)
        turns = kx * x + kz * z + fetch4(waves, i + 2)
        tilt = wp.cw_mul(amplitude, _sines(turns + wp.vec4(0.25)))
        along_x += wp.cw_mul(tilt, kx)
        along_z += wp.cw_mul(tilt, kz)
        bend += wp.cw_mul(wp.cw_mul(amplitude, _sines(turns)), wp.cw_mul(kx, kx) + wp.cw_mul(kz, kz))
    return wp.vec3(wp.dot(along_x, ones), wp.dot(along_z, ones), wp.PI * wp.dot(bend, ones))
