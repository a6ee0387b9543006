"""The water that retired cells hold, and what it gives the grid.

A retired cell is full, but for a *surplus*. Water crosses its *shore*, the faces that it shares with particles,
smoothly on the grid and in lumps as particles; the surplus is the difference, and the density reads it at that shore.
"""

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.physics.liquid.grid import Grid, centre_of, plain, spline_weights
from tarnlight.physics.liquid.solids.boundary import SITE_VOLUME, corner_of, site_within_walls, step_to

RETIRED = 64  # in `shores`; the bits below it are the sides of the shore, lower then upper on each axis
CELL_BYTES = 48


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
    surplus: wp.array[float]
    around: wp.array[int]  # a bit for each retired neighbour, and
    cover: wp.array[float]  # the density that those would give if just full


@wp.func
def is_retired(stores: Stores, cell: int) -> bool:
    return stores.shores[plain(cell)] != 0


@wp.func
def _cover(grid: Grid, at: wp.vec3i, around: int) -> float:
    """Exactly what particles on their sites would give, so that still water reads the same either way."""
    total = float(0.0)
    for n in range(27 * 8):
        if ((around >> (n >> 3)) & 1) != 0:
            step = step_to(n >> 3)
            site = site_within_walls(grid, 2 * (at + step) + corner_of(n & 7))
            x, weight = wp.vec3(site[0], site[1], site[2]) - centre_of(at + step), SITE_VOLUME * site[3]
            for axis in range(3):
                weight *= spline_weights(x[axis])[1 - step[axis]]
            total += weight
    return total


@wp.func
def _shore_weight(shore: int, step: wp.vec3i) -> float:
    """The B-spline's weight at the middle of a neighbour's shore."""
    lean, sides, weight = wp.vec3(), float(0.0), float(1.0)
    for axis in range(3):
        low = float((shore >> (2 * axis)) & 1)
        high = float((shore >> (2 * axis + 1)) & 1)
        lean[axis] = high - low
        sides += high + low
    for axis in range(3):
        weight *= spline_weights(0.5 * lean[axis] / wp.max(sides, 1.0))[1 - step[axis]]
    return weight


@wp.func
def stored_density(grid: Grid, stores: Stores, at: wp.vec3i, cell: int) -> float:
    if wp.min(at) == 0 or wp.min(grid.size - at) == 1:
        return 0.0
    around, density, weights = int(0), float(0.0), spline_weights(0.0)
    for x in range(3):
        for y in range(3):
            for z in range(3):
                other = plain(cell + (x - 1) * grid.stride[0] + (y - 1) * grid.stride[1] + z - 1)
                shore = stores.shores[other]
                if shore != 0:
                    weight = weights[x] * weights[y] * weights[z]
                    if shore != RETIRED:
                        weight = _shore_weight(shore, wp.vec3i(x - 1, y - 1, z - 1))
                    around |= 1 << (9 * x + 3 * y + z)
                    density += weight * stores.surplus[other]
    if around != stores.around[cell]:
        stores.around[cell] = around
        stores.cover[cell] = _cover(grid, at, around)
    return density + stores.cover[cell]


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
