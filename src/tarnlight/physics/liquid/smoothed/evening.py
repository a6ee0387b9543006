"""Evens out the particles that have just been seeded.

A site that a surface or a solid cuts holds a sliver of a particle, which would fall between its neighbours and stir
them. So along each axis the last few particles of a row share out their water, and stand evenly through its depth.
"""

import numpy as np
from numpy.typing import NDArray

from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.water import Water

WINDOW = 6  # particles at each end of a row
FULL = 0.98  # of the greatest volume among them
Ints = NDArray[np.intp]


def even_out(water: Water) -> None:
    """In `Bins.moved`. The volume stays as it is, and the count may fall."""
    everything, count = water.bins.moved.numpy(), int(water.status["kept"])
    particles = everything[:count].copy()
    if not count or np.ptp(particles["volume"]) == 0:
        return
    sites = (2 * particles["position"]).astype(np.intp)
    links = water.boundary.links.numpy()[8 * np.ravel_multi_index((sites >> 1).T, water.layout.size) + (sites & 1) @ (4, 2, 1)]
    for axis in 1, 0, 2:
        wet = np.flatnonzero(particles["volume"])
        order = wet[np.lexsort(np.roll(sites[wet], -axis, axis=1).T)]
        is_next = (np.diff(sites[order], axis=0) == np.eye(3)[axis]).all(axis=1) & (links[order[:-1], axis] > 0)
        members, starts = _windows(np.flatnonzero(np.append(True, ~is_next)), len(order))
        particles[order[members]] = _share(particles[order[members]], sites[order[members], axis], starts, axis)
    particles = particles[particles["volume"] > 0]
    everything[: len(particles)], water.status["kept"] = particles, len(particles)
    if water.machine.is_cuda:
        water.bins.moved.assign(everything)


def _groups(starts: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """For each of `count` items in consecutive groups: its group, its rank in that, and the size of that."""
    sizes = np.diff(starts, append=count)
    groups = np.repeat(np.arange(len(starts)), sizes)
    return groups, np.arange(count) - starts[groups], sizes[groups]


def _windows(rows: Ints, count: int) -> tuple[Ints, Ints]:
    """The members of each end of the rows, or of the whole of a short one, and where each such window starts."""
    _, rank, length = _groups(rows, count)
    members = np.flatnonzero((rank < WINDOW) | (rank >= length - WINDOW))
    is_first = (rank == 0) | ((length >= 2 * WINDOW) & (rank == length - WINDOW))
    return members, np.flatnonzero(is_first[members])


def _share(particles: np.ndarray, sites: Ints, starts: Ints, axis: int) -> np.ndarray:
    """A window is left alone unless it is cut across this axis: full in one stretch, with short ends beyond that."""
    window, rank, size = _groups(starts, len(particles))

    def each(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return operation.reduceat(values, starts)[window]

    volumes = particles["volume"].astype(float)
    depths = volumes / each(np.maximum, volumes)  # in sites
    is_full = depths > FULL
    first, last = each(np.minimum, np.where(is_full, rank, size)), each(np.maximum, np.where(is_full, rank, -1))
    fulls, depth = each(np.add, is_full.astype(int)), each(np.add, depths)
    is_cut = (fulls < size) & (fulls == last - first + 1) & (first <= 2) & (size - last <= 3)
    kept, model = np.rint(depth), starts[window] + first
    shared = particles[model]
    base = sites[model] - each(np.add, np.where(rank < first, depths, 0))
    shared["position"][:, axis] = 0.5 * (base + (rank + 0.5) * depth / kept)
    shared["volume"] = np.rint(GRAINS * each(np.add, volumes) / kept) / GRAINS
    # The thinnest go, so that the rest keep their places in the rows across.
    dropped = np.clip(np.rint(first - (sites[model] - base)), 0, size - kept)
    shared["position"][:, axis] -= 0.5 * dropped * depth / kept
    shared["volume"] *= (rank >= dropped) & (rank < dropped + kept)
    return np.where(is_cut, shared, particles)
