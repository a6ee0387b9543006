"""A layer of clouds: a weather map says where they stand and how tall, and cellular noise heaps them up."""

from pathlib import Path

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import floor_to_int, saturate
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import spread_now
from tarnlight.compute.random import combine, seeded_key, uniform
from tarnlight.formats.images import read_heights
from tarnlight.optics.fogs.fields import GRAIN
from tarnlight.scene import types

kernel_module(__name__)

SIDE, HEIGHT = 256, 48  # voxels
ACROSS = 8  # clouds along the tile that repeats
FIELD_VALUES, GRAIN_VALUES = (SIDE + 2) ** 2 * (HEIGHT + 2), (GRAIN + 2) ** 3


def weather_of(clouds: types.Clouds) -> NDArray[np.float32]:
    """[SIDE, SIDE], along x and z: 0 at the edge of a cloud, less in the clear, and 1 where it is tallest."""
    if clouds.weather:
        from PIL import Image

        picture = Image.fromarray(np.float32(read_heights(Path(clouds.weather), 4 * SIDE)))
        return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)).T * np.float32(1.3) - np.float32(0.3)
    waves = np.hypot(*np.meshgrid(np.fft.fftfreq(SIDE), np.fft.rfftfreq(SIDE), indexing="ij")) * SIDE / (0.55 * ACROSS)
    noise = np.fft.rfft2(np.random.default_rng(clouds.seed).normal(size=(SIDE, SIDE)))
    field = np.fft.irfft2(noise * np.sqrt(waves) / (1 + waves**2) ** 1.6)
    return ((field - np.quantile(field, 1 - clouds.cover)) / (1.9 * field.std())).astype(np.float32)


@wp.func
def _cells(p: wp.vec3, period: wp.vec3i, key: wp.uint32) -> float:
    """The squared distance to the nearest of points that lie one to a cell (Worley 1996)."""
    home, nearest = floor_to_int(p), float(1.0)
    for n in range(27):
        cell = home + wp.vec3i(n % 3 - 1, (n // 3) % 3 - 1, n // 9 - 1)
        own = key
        for axis in range(3):
            own = combine(own, (cell[axis] + 2 * period[axis]) % period[axis])
        point = wp.vec3(cell) + wp.vec3(uniform(own, 0), uniform(own, 1), uniform(own, 2))
        nearest = wp.min(nearest, wp.length_sq(point - p))
    return nearest


@wp.func
def voxel_of(i: int, size: wp.vec3i) -> wp.vec3i:
    """Counted from the first within the border."""
    row = size[2] + 2
    return wp.vec3i(i // (row * (size[1] + 2)), (i // row) % (size[1] + 2), i % row) - wp.vec3i(1)


@wp.kernel
def heap_clouds(first: int, weather: wp.array[float], tall: float, key: wp.uint32, values: wp.array[float]) -> None:
    """`tall` is the layer's thickness over the tile's side."""
    i = first + wp.tid()
    voxel = voxel_of(i, wp.vec3i(SIDE, HEIGHT, SIDE))
    strength = weather[(voxel[0] & (SIDE - 1)) * SIDE + (voxel[2] & (SIDE - 1))]
    height = (float(voxel[1]) + 0.5) / float(HEIGHT)
    field = 0.9 * wp.tanh(1.3 * strength) - 0.85 * height * wp.sqrt(wp.max(height, 0.0)) + 0.42
    p = wp.vec3(float(voxel[0]) / float(SIDE), height * tall, float(voxel[2]) / float(SIDE))
    for octave in range(2):
        count = wp.where(octave == 0, 22, 53)
        if field > 0.0:
            bulge = wp.where(octave == 0, 0.55, 0.28) * (0.55 + 0.6 * saturate(height))
            field -= bulge * _cells(p * float(count), wp.vec3i(count, 1 << 20, count), combine(key, octave))
    field = wp.min(field, wp.min(4.0 * height, 3.0 * (1.0 - height)))
    values[i] = saturate(field)


@wp.kernel
def make_grain(first: int, key: wp.uint32, values: wp.array[float]) -> None:
    i = first + wp.tid()
    p, total = wp.vec3(voxel_of(i, wp.vec3i(GRAIN))) / float(GRAIN), float(0.0)
    for octave in range(3):
        count = 5 << octave
        total += _cells(p * float(count), wp.vec3i(count), combine(key, octave + 2)) * wp.pow(0.55, float(octave))
    values[i] = saturate(0.85 * total)


def make_clouds(machine: Machine, clouds: types.Clouds, weather: NDArray[np.float32], values: wp.array) -> None:
    """Fills `values` with the field, then the grain."""
    key, tall = wp.uint32(seeded_key(clouds.seed)), clouds.thickness / (ACROSS * clouds.size)
    spread_now(machine, heap_clouds, FIELD_VALUES, machine.array(weather.ravel(), float), tall, key, values)
    spread_now(machine, make_grain, GRAIN_VALUES, key, values[FIELD_VALUES:])
    machine.wait()
