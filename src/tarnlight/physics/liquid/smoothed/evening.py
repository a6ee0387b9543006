"""Evens out the particles that have just been seeded.

A site that a surface or a solid cuts holds a sliver of a particle, which would fall between its neighbours and stir
them. So along each axis the particles of a row share out their water, and stand evenly through its depth.
"""

import numpy as np
from numpy.typing import NDArray

from tarnlight.physics.liquid.particles import GRAINS
from tarnlight.physics.liquid.water import Water
from tarnlight.physics.movers import Floats

WINDOW = 8  # particles at each end of a row; without solids all rows are alike, so the whole of each
FULL = 0.98  # of the greatest volume among them
Ints = NDArray[np.intp]


def even_out(water: Water) -> None:
    """In `Bins.moved`. The volume stays as it is, and the count may fall."""
    everything, count = water.bins.moved.numpy(), int(water.status["kept"])
    particles = everything[:count].copy()
    if not count or np.ptp(particles["volume"]) == 0:
        return
    window = WINDOW if len(water.boundary.solids.items) else count
    sites = (2 * particles["position"]).astype(np.intp)
    links = water.boundary.links.numpy()[
        8 * np.ravel_multi_index((sites >> 1).T, water.layout.size) + (sites & 1) @ (4, 2, 1)
    ]
    shares = particles["volume"].astype(float)  # as they would be if no row were stretched
    for axis in 1, 0, 2:
        wet = np.flatnonzero(particles["volume"])
        order = wet[np.lexsort(np.roll(sites[wet], -axis, axis=1).T)]
        is_next = (np.diff(sites[order], axis=0) == np.eye(3)[axis]).all(axis=1) & (links[order[:-1], axis] > 0)
        members, starts = _windows(np.flatnonzero(np.append(True, ~is_next)), len(order), window)
        some = order[members]
        is_cut, *evened = _share(particles["volume"][some].astype(float), shares[some], sites[some, axis], starts)
        for target, values in zip((particles["position"][:, axis], particles["volume"], shares), evened, strict=True):
            target[some[is_cut]] = values[is_cut]
    particles = particles[particles["volume"] > 0]
    everything[: len(particles)], water.status["kept"] = particles, len(particles)
    if water.machine.is_cuda:
        water.bins.moved.assign(everything)


def _groups(starts: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """For each of `count` items in consecutive groups: its group, its rank in that, and the size of that."""
    sizes = np.diff(starts, append=count)
    groups = np.repeat(np.arange(len(starts)), sizes)
    return groups, np.arange(count) - starts[groups], sizes[groups]


def _windows(rows: Ints, count: int, window: int) -> tuple[Ints, Ints]:
    """The members of each end of the rows, or of the whole of a short one, and where each such window starts."""
    _, rank, length = _groups(rows, count)
    members = np.flatnonzero((rank < window) | (rank >= length - window))
    is_first = (rank == 0) | ((length >= 2 * window) & (rank == length - window))
    return members, np.flatnonzero(is_first[members])


def _share(volumes: Floats, shares: Floats, sites: Ints, starts: Ints) -> tuple[np.ndarray, ...]:
    """Whether each member's window is cut across the row: full in one stretch, with short ends beyond that. Then its
    new place along the row, its volume and its share."""
    window, rank, size = _groups(starts, len(sites))

    def each(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        return np.asarray(operation.reduceat(values, starts)[window])

    full = each(np.maximum, shares)
    depths = shares / full  # in sites
    is_full = depths > FULL
    first, last = each(np.minimum, np.where(is_full, rank, size)), each(np.maximum, np.where(is_full, rank, -1))
    fulls, depth = each(np.add, is_full.astype(int)), each(np.add, depths)
    is_cut = (fulls < size) & (fulls == last - first + 1) & (first <= 2) & (size - last <= 3)
    before, kept = each(np.add, np.where(rank < first, depths, 0)), np.rint(depth)
    # The thinnest go, so that the rest keep their places in the rows across.
    dropped = np.clip(np.rint(first - before), 0, size - kept)
    places = 0.5 * (sites - rank + first - before + (rank - dropped + 0.5) * depth / kept)
    widths = volumes / shares * ((rank >= dropped) & (rank < dropped + kept))
    return is_cut, places, np.rint(GRAINS * each(np.add, volumes) * widths / each(np.add, widths)) / GRAINS, full
