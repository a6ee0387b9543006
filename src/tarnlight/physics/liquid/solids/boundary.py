"""Walls and solids as the grid sees them.

A cell has eight *sites*, where particles are seeded. A wall may part them: the cell is then the side that its most open
site is on, and the other sites have their *home* in a neighbour. A cell *sees* those of its 26 neighbours that open
faces lead straight to, and water exchanges nothing with a cell that its home does not see. A cell's *room* is the
density that it would read from each of the six layers of sites within its reach if every open site were filled, so
still water reads its true level beside any solid.
"""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import between, rolled
from tarnlight.compute.machine import Machine
from tarnlight.geometry.solids import Solids, nearest_solid, normal_of
from tarnlight.physics.liquid.grid import Grid

LAYERS = 6
Layers: Any = wp.types.vector(LAYERS, float)
OPEN_LAYERS = wp.constant(Layers(1 / 64, 9 / 64, 22 / 64, 22 / 64, 9 / 64, 1 / 64))  # the room far from any solid
SITE_VOLUME = 0.125
LEAST_OPEN = 0.05  # a site or face with a smaller open share is closed
FAR = 3.0  # cells; no greater distance is known
SKIN = 0.005  # cells that particles keep from walls and solids
CRACK = 0.03  # cells; a narrower gap between solids is no gap
HERE, NOWHERE = 13, 27  # homes, as `neighbour` numbers them
SEES_ALL = (1 << 27) - 1
# A cell's marks. Its room is not that of open water; a wall, a solid or a mover has one of its faces; and so on.
CUT, WALLED, TOUCHED, PUSHED, NEAR_SOLID = 1, 2, 4, 8, 16
CELL_BYTES = 190


@wp.struct
class Boundary:
    solids: Solids
    # By cell.
    clearance: wp.array[float]  # from its centre to the nearest solid, but not to walls
    is_stale: wp.array[bool]  # a solid within reach has moved, so the cut in hand redoes it
    owned: wp.array[int]  # a bit for each site that is its own; above them, the most open one
    sees: wp.array[int]  # a bit for each `neighbour`; zero in a solid
    marks: wp.array[int]
    layers: wp.array[Layers]  # from the lowest
    room: wp.array[float]  # their sum
    halves: wp.array[wp.vec2]  # the open volume that is at home in it, below its centre and above
    # By site.
    sites: wp.array[wp.vec4h]  # where a particle stands, from the site's middle; then the site's open share
    links: wp.array[wp.vec3ub]  # to the next site along each axis: 0 if parted, else 1 plus the open share in 254ths
    homes: wp.array[wp.uint8]
    # By face.
    openings: wp.array[float]
    owners: wp.array[int]  # the solid that covers it or lies next to it, or -1
    covers: wp.array[float]  # the share that moves with that solid


def make_boundary(machine: Machine, cells: int) -> Boundary:
    b = Boundary()
    b.clearance, b.room = (machine.zeros(cells, float) for _ in range(2))
    b.owned, b.sees, b.marks = (machine.zeros(cells, int) for _ in range(3))
    b.is_stale = machine.zeros(cells, bool)
    b.layers, b.halves = machine.zeros(cells, Layers), machine.zeros(cells, wp.vec2)
    b.sites, b.links, b.homes = (machine.zeros(8 * cells, kind) for kind in (wp.vec4h, wp.vec3ub, wp.uint8))
    b.openings, b.owners, b.covers = (machine.zeros(3 * cells, kind) for kind in (float, int, float))
    return b


@wp.func
def neighbour(step: wp.vec3i) -> int:
    return 9 * step[0] + 3 * step[1] + step[2] + HERE


@wp.func
def step_to(number: int) -> wp.vec3i:
    return wp.vec3i(number // 9 - 1, (number // 3) % 3 - 1, number % 3 - 1)


@wp.func
def is_seen(sees: int, step: wp.vec3i) -> bool:
    return ((sees >> neighbour(step)) & 1) != 0


@wp.func
def is_marked(boundary: Boundary, cell: int, marks: int) -> bool:
    return (boundary.marks[cell] & marks) != 0


@wp.func
def corner_of(number: int) -> wp.vec3i:
    """Site `number` of a cell, in halves of the cell."""
    return wp.vec3i(number >> 2, (number >> 1) & 1, number & 1)


@wp.func
def site_index(grid: Grid, site: wp.vec3i) -> int:
    cell = wp.dot(wp.vec3i(site[0] >> 1, site[1] >> 1, site[2] >> 1), grid.stride)
    return 8 * cell + 4 * (site[0] & 1) + 2 * (site[1] & 1) + (site[2] & 1)


@wp.func
def middle_of(site: wp.vec3i) -> wp.vec3:
    return 0.5 * wp.vec3(site) + wp.vec3(0.25)


@wp.func
def sides_within_walls(grid: Grid, site: wp.vec3i) -> wp.vec3:
    """The share of each of a site's sides that lies between the walls."""
    corner = 0.5 * wp.vec3(site)
    return wp.max(2.0 * (wp.min(corner + wp.vec3(0.5), grid.upper) - wp.max(corner, grid.lower)), wp.vec3())


@wp.func
def stagger_of(layer: int) -> wp.vec3:
    """In eighths of a cell. Without it, flow that spreads the water would pull it apart into columns."""
    turn = layer & 3
    return wp.vec3(float((turn >> 1) + 2 * (turn & 1)) - 1.5, 0.0, float((turn ^ (turn >> 1)) ^ 1) - 1.5)


@wp.func
def site_within_walls(grid: Grid, site: wp.vec3i) -> wp.vec4:
    """As `open_site`, were there no solids."""
    sides = sides_within_walls(grid, site)
    share = sides[0] * sides[1] * sides[2]
    point = 0.5 * wp.vec3(site) + 0.25 * sides + wp.cw_mul(grid.stagger * stagger_of(site[1]), sides) / 8.0
    return wp.vec4(point[0], point[1], point[2], wp.where(share < LEAST_OPEN, 0.0, share))


@wp.func
def open_site(grid: Grid, boundary: Boundary, site: wp.vec3i) -> wp.vec4:
    """Where a particle stands in a site's open part, and then that part's share of the site."""
    middle = middle_of(site)
    return wp.vec4(boundary.sites[site_index(grid, site)]) + wp.vec4(middle[0], middle[1], middle[2], 0.0)


@wp.func
def distance_at(boundary: Boundary, point: wp.vec3) -> wp.vec4:
    """The normal of the nearest solid, and then the distance to it."""
    _solid, sample = nearest_solid(boundary.solids, point, 0.0, FAR)
    return sample


@wp.func
def rough_distance(grid: Grid, boundary: Boundary, point: wp.vec3) -> float:
    """The distance at the nearest cell's centre: within 0.87 of the truth."""
    return boundary.clearance[wp.dot(wp.vec3i(point), grid.stride)]


@wp.func
def first_solid(boundary: Boundary, a: wp.vec3, b: wp.vec3) -> int:
    """On the way from one point to another, or -1. No wall is thinner than the steps."""
    length = wp.length(b - a)
    along = float(0.11)
    while along < length:
        solid, sample = nearest_solid(boundary.solids, wp.lerp(a, b, along / length), 0.0, 1.0)
        if sample[3] < -0.02:
            return solid
        along += wp.max(sample[3], 0.0) + 0.15
    return -1


@wp.func
def is_parted(boundary: Boundary, a: wp.vec3, b: wp.vec3) -> bool:
    return first_solid(boundary, a, b) >= 0


@wp.func
def home_of(grid: Grid, boundary: Boundary, point: wp.vec3) -> wp.vec3i:
    """The cell that a point of the water belongs to: that of the nearest site on its own side of every solid."""
    at = wp.vec3i(point)
    if boundary.clearance[wp.dot(at, grid.stride)] > 1.0:
        return at
    sample = distance_at(boundary, point)
    clear = point + normal_of(sample) * wp.clamp(0.2 - sample[3], 0.0, 0.3)
    nearest = wp.vec3i(2.0 * clear)
    lean = wp.vec3i(wp.sign(clear - middle_of(nearest)))
    for n in range(-1, rolled(8)):
        site = wp.vec3i(2.0 * point)
        if n >= 0:
            site = nearest + wp.cw_mul(lean, corner_of((0x76534210 >> (4 * n)) & 7))  # by the number of steps
        home = int(boundary.homes[site_index(grid, site)])
        if home != NOWHERE:
            stand = normal_of(open_site(grid, boundary, site))
            if wp.length(stand - point) < sample[3] + 0.2 or not is_parted(boundary, stand, point):
                return site / 2 + step_to(home)
    return at


@wp.func
def at_home(point: wp.vec3, home: wp.vec3i) -> wp.vec3:
    """Where the grid takes a point to be."""
    return between(point, wp.vec3(home), wp.vec3(home) + wp.vec3(0.9995))


@wp.func
def is_floored(layers: Layers) -> bool:
    """Whether a solid or the floor takes more of a cell's room below it than above."""
    return layers[1] < 0.8 * layers[4]


@wp.func
def is_roofed(layers: Layers) -> bool:
    return layers[4] < 0.8 * layers[1]


@wp.func
def within_walls(grid: Grid, point: wp.vec3) -> wp.vec3:
    return between(point, grid.lower + wp.vec3(SKIN), grid.upper - wp.vec3(SKIN))
