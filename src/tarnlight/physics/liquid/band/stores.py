"""The water that retired cells hold, and what it gives the grid.

A retired cell is full, but for a *surplus*. Water crosses its *shore*, the faces that it shares with particles,
smoothly on the grid and in lumps as particles; the surplus is the difference, and the density reads it at that shore.
"""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import lowest_bit
from tarnlight.compute.kernels import record
from tarnlight.physics.liquid.grid import Grid, centre_of, spline_weights
from tarnlight.physics.liquid.solids.boundary import SEES_ALL, SITE_VOLUME, corner_of, site_within_walls, step_to

RETIRED = 64  # in `shores`; the bits below it are the sides of the shore, lower then upper on each axis
CELL_BYTES = 48
FULL = float(1 << 28)  # a density of one, in `cover`


@record
class Store:
    """Each half of a cell moves with the face that it touches."""

    volume: float  # whole grains. What is too little to make particles of stays here when the cell returns
    velocity: wp.vec3
    stretch: wp.vec3  # the upper face's velocity less the lower one's
    rest: float  # the share of DWELL that it has been calm and deep; one once it has retired


@wp.struct
class Stores:
    """Empty until a scene has water that could retire. All but `cells` is derived."""

    cells: wp.array[Store]
    shores: wp.array[int]
    surplus: wp.array[float]  # zero in a cell that has not retired
    around: wp.array[int]  # a bit for each retired neighbour, and
    cover: wp.array[int]  # the density that those would give if just full; in fixed point, so it has no history
    weights: wp.array[float]  # see `shore_weights`


@wp.func
def is_retired(stores: Stores, cell: int) -> bool:
    return stores.shores[cell] != 0


@wp.func
def is_interior(stores: Stores, cell: int) -> bool:
    """Whether it has retired with all its neighbours, as of the last transfer to the grid."""
    return stores.around.shape[0] > 0 and stores.around[cell] == SEES_ALL


@wp.func
def _cover(grid: Grid, at: wp.vec3i, step: wp.vec3i) -> int:
    """Exactly what particles on a neighbour's sites would give, so that still water reads the same either way."""
    total = float(0.0)
    for n in range(8):
        site = site_within_walls(grid, 2 * (at + step) + corner_of(n))
        x, weight = wp.vec3(site[0], site[1], site[2]) - centre_of(at + step), SITE_VOLUME * site[3]
        for axis in range(3):
            weight *= spline_weights(x[axis])[1 - step[axis]]
        total += weight
    return int(wp.rint(total * FULL))


def shore_weights() -> NDArray[np.float64]:
    """[shore, neighbour], flattened: the B-spline's weight at the middle of a neighbour's shore, or at its centre."""
    sides = ((np.arange(RETIRED)[:, None] >> np.arange(6)) & 1).reshape(-1, 3, 2)
    lean = 0.5 * (sides[..., 1] - sides[..., 0]) / np.maximum(sides.sum(axis=(1, 2)), 1)[:, None]
    x, y, z = np.stack([0.5 * (0.5 + lean) ** 2, 0.75 - lean**2, 0.5 * (0.5 - lean) ** 2]).T
    return np.einsum("si,sj,sk->sijk", x, y, z).ravel()


@wp.func
def _neighbour(grid: Grid, cell: int, x: int, y: int, z: int) -> int:
    return cell + (x - 1) * grid.stride[0] + (y - 1) * grid.stride[1] + z - 1


@wp.func
def stored_density(grid: Grid, stores: Stores, at: wp.vec3i, cell: int) -> float:
    if wp.min(at) == 0 or wp.min(grid.size - at) == 1:
        return 0.0
    around, sides, density, middle = int(0), int(0), float(0.0), spline_weights(0.0)
    for x in range(3):
        for y in range(3):
            for z in range(3):
                shore = stores.shores[_neighbour(grid, cell, x, y, z)]
                around |= int(shore != 0) << (9 * x + 3 * y + z)
                sides |= shore
    if sides == RETIRED:
        for x in range(3):
            for y in range(3):
                row = _neighbour(grid, cell, x, y, 0)
                surplus = wp.vec3(stores.surplus[row], stores.surplus[row + 1], stores.surplus[row + 2])
                density += middle[x] * middle[y] * wp.dot(middle, surplus)
    elif sides != 0:
        for x in range(3):
            for y in range(3):
                for z in range(3):
                    other = _neighbour(grid, cell, x, y, z)
                    weight = stores.weights[27 * (stores.shores[other] & (RETIRED - 1)) + 9 * x + 3 * y + z]
                    density += weight * stores.surplus[other]
    changes = around ^ stores.around[cell]
    while changes != 0:
        changed = lowest_bit(changes)
        cover = _cover(grid, at, step_to(changed))
        stores.cover[cell] = stores.cover[cell] + wp.where(((around >> changed) & 1) != 0, cover, -cover)
        stores.around[cell] = around
        changes &= changes - 1
    return density + float(stores.cover[cell]) / FULL


@wp.func
def stored_on_face(grid: Grid, stores: Stores, cell: int, axis: int) -> wp.vec2:
    """The volume and momentum of the halves that touch a cell's lower face."""
    total = wp.vec2()
    for side in range(2):
        other = wp.max(cell - side * grid.stride[axis], 0)
        if is_retired(stores, other):
            store = stores.cells[other]
            velocity = store.velocity[axis] + (float(side) - 0.5) * store.stretch[axis]
            total += 0.5 * wp.max(store.volume, 1.0e-3) * wp.vec2(1.0, velocity)
    return total
