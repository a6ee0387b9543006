"""The pattern of foam: a tile that ranks its points by how thin the foam can get before it leaves them."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

SIDE = 512
HOLES = ((15, 1.0), (33, 0.75), (71, 0.45), (139, 0.3))  # across the tile, and their weight


def _noise(random: np.random.Generator, waves: float) -> NDArray[np.float32]:
    """Smooth and periodic, of unit variance, with about `waves` across."""
    k = np.hypot(np.fft.fftfreq(SIDE, 1 / SIDE)[:, None], np.fft.rfftfreq(SIDE, 1 / SIDE)) / waves
    noise = np.fft.irfft2(np.exp(2j * np.pi * random.random(k.shape)) * k / (1 + k**2) ** 2)
    return (noise / noise.std()).astype(np.float32)


def _holes(
    random: np.random.Generator, x: NDArray[np.float32], y: NDArray[np.float32], count: int
) -> NDArray[np.float32]:
    """From 0 on the walls between random round cells to 1 at their centres (after Worley 1996)."""
    x, y = x % 1 * count, y % 1 * count
    centres = np.pad(random.random((2, count, count), np.float32), ((0, 0), (1, 2), (1, 2)), "wrap").reshape(2, -1)
    (u, column), (v, row) = np.modf(x), np.modf(y)
    own = row.astype(int) * (count + 3) + column.astype(int)
    nearest, second = np.full((2, SIDE, SIDE), 9, np.float32)
    for down, across in np.ndindex(3, 3):
        cell = own + (down * (count + 3) + across)
        squared = (centres[0][cell] + (across - 1) - u) ** 2 + (centres[1][cell] + (down - 1) - v) ** 2
        nearest, second = np.minimum(nearest, squared), np.minimum(second, np.maximum(nearest, squared))
    return (np.sqrt(second) - np.sqrt(nearest)) * (1.2 - np.sqrt(nearest))


@cache
def lace_tile() -> NDArray[np.int32]:
    """Ranks are bytes, spread evenly. An entry holds those of its point and of the next in x, in y and in both."""
    random = np.random.default_rng(7)
    x, y = ((places / SIDE + 0.006 * _noise(random, 2)).astype(np.float32) for places in np.indices((SIDE, SIDE)))
    depths = [weight * _holes(random, x, y, count) for count, weight in HOLES]
    depth = np.linalg.norm(depths, axis=0) + 0.35 * np.sum(depths, axis=0) + 0.09 * _noise(random, 6)
    ranks = np.searchsorted(np.quantile(depth[::3, ::3], np.arange(1, 256) / 256), depth).astype(np.uint8)
    corners = [np.roll(ranks, (-down, -across), (0, 1)) for down, across in np.ndindex(2, 2)]
    return np.stack(corners, axis=-1).view(np.int32).ravel()
