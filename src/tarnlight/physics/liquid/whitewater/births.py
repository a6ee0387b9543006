"""Where the surface tears, bubbles and spray are born.

The measure is the rate of strain, so water that falls, turns or is carried as a whole makes none. One particle speaks
for each cell, and what it sheds starts from it, on its own side of any wall.
"""

import warp as wp

from tarnlight.compute.free_list import ask, granted
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import xyz
from tarnlight.compute.random import combine, uniform
from tarnlight.geometry.froth import PATCH
from tarnlight.geometry.motes import Mote
from tarnlight.optics.looks import BUBBLE, DROP
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import PAD, Grid
from tarnlight.physics.liquid.particles import Bins, Particle, first_in
from tarnlight.physics.liquid.solids.boundary import NEAR_SOLID, Boundary, distance_at, is_marked
from tarnlight.physics.liquid.solids.collisions import Flight, stop_at_walls
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import SIDES, TILE_CELLS, Tiles, my_cells, place_by_tile
from tarnlight.physics.liquid.whitewater.pool import PATCH_RADIUS, Laws, Pool, drift_with, scattered, surface_near

kernel_module(__name__)

YIELD = 30.0  # births in a cell, for each cell that the excess speed covers
SHED = 0.1  # of that, for loose water
FOAMING = 0.13  # the share of births at the surface that are foam at once
MOST = 24  # in a cell and a substep
DEEPEST, LOOSE = 1.3, -0.6  # depths, in cells, of the water that can trap air and of that which has left the rest


@wp.func
def _speaker(bins: Bins, cell: int, key: wp.uint32) -> int:
    first = first_in(bins, cell)
    count = first_in(bins, cell + 1) - first
    return wp.where(count > 0, first + int(uniform(key, 0) * float(count)), -1)


@wp.func
def _violence(laws: Laws, particle: Particle) -> float:
    """The difference of speed across the smallest eddy."""
    strain = particle.affine + wp.transpose(particle.affine)
    return laws.span * wp.sqrt(0.125 * wp.ddot(strain, strain))


@wp.func
def _excess(laws: Laws, particle: Particle, depth: float, is_deep: bool) -> float:
    excess = wp.max(_violence(laws, particle) - wp.where(is_deep, laws.tearing, laws.shattering), 0.0)
    if depth < LOOSE:
        excess += SHED * wp.max(wp.length(particle.velocity) - laws.shedding, 0.0)
    return excess


@wp.func
def _tile_of(tiles: Tiles, n: int) -> int:
    """By its place in the grid, since the list may hold idle tiles that a restored world would not."""
    tile = wp.cw_div(place_by_tile(tiles, n), SIDES)
    return (tile[0] * tiles.size[1] + tile[1]) * tiles.size[2] + tile[2]


@wp.kernel
def count_births(
    first: int,
    grid: Grid,
    tiles: Tiles,
    fields: Fields,
    bins: Bins,
    pool: Pool,
    status: wp.array[Status],
    counts: wp.array[wp.uint8],
) -> None:
    """`counts` is by listed cell."""
    laws = pool.laws[0]
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, count = wp.dot(place_by_tile(tiles, n), grid.stride), int(0)
        if fields.density[cell] > 0.02 and fields.grip[cell] < DEEPEST:
            key = combine(pool.tick[0].key, cell)
            speaker = _speaker(bins, cell, key)
            if speaker >= 0:
                is_deep = fields.grip[cell - PAD * grid.stride[1]] > 1.0
                excess = _excess(laws, bins.particles[speaker], fields.grip[cell], is_deep)
                expected = YIELD * laws.amount * excess * status[0].dt * wp.min(fields.density[cell], 1.0)
                if expected > 0.0:
                    count = int(wp.min(expected + uniform(key, 1), float(MOST)))
        counts[n] = wp.uint8(count)
        if count > 0:
            ask(pool.free, _tile_of(tiles, n), count)


@wp.func
def _newborn(laws: Laws, parent: Particle, surface: wp.vec4, key: wp.uint32) -> Mote:
    """In cells. Water that moves outwards throws spray, and water that moves inwards drags air down."""
    inward, violence = xyz(surface), wp.min(_violence(laws, parent), 3.0 * laws.tearing)
    rising = wp.smoothstep(-laws.tearing, laws.tearing, -wp.dot(parent.velocity, inward))
    mote = Mote()
    shatters = _violence(laws, parent) > laws.shattering
    mote.look = wp.where(surface[3] < LOOSE or (shatters and uniform(key, 0) < 0.35 + 0.6 * rising), DROP, BUBBLE)
    # The count falls as the radius to the -10/3 (Deane and Stokes 2002), here over a range of five.
    mote.radius = laws.radius * 0.7 * wp.pow(1.0 - 0.977 * uniform(key, 1), -3.0 / 7.0)
    kick = wp.where(mote.look == DROP, -0.75, 1.0) * (0.2 + uniform(key, 2)) * inward + 0.25 * scattered(
        combine(key, 3)
    )
    mote.velocity = parent.velocity + kick * (violence + 0.1 * wp.length(parent.velocity))
    mote.position = parent.position + 0.35 * scattered(combine(key, 4))
    if shatters and surface[3] >= LOOSE and uniform(key, 5) < FOAMING:
        mote.look = PATCH
        mote.radius = PATCH_RADIUS
        mote.velocity = parent.velocity
    elif mote.look == BUBBLE:
        mote.position += inward * wp.clamp(0.5 - surface[3], 0.0, 0.5)
    else:
        mote.position -= inward * wp.clamp(surface[3], 0.0, 0.5)
    return mote


@wp.kernel
def give_birth(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    bins: Bins,
    pool: Pool,
    counts: wp.array[wp.uint8],
) -> None:
    if pool.free.ledger[0].granted == 0:
        return
    laws = pool.laws[0]
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        if counts[n] != wp.uint8(0):
            cell, earlier = wp.dot(place_by_tile(tiles, n), grid.stride), int(0)
            for other in range(n - n % TILE_CELLS, n):
                earlier += int(counts[other])
            key = combine(pool.tick[0].key, cell)
            parent = bins.particles[_speaker(bins, cell, key)]
            surface = surface_near(grid, boundary, fields, place_by_tile(tiles, n), parent.position)
            room = float(1.0)
            if is_marked(boundary, cell, NEAR_SOLID):
                room = 0.9 * wp.max(distance_at(boundary, parent.position)[3], 0.0)
            for request in range(int(counts[n])):
                grant = granted(pool.free, _tile_of(tiles, n), earlier + request)
                if grant[0] >= 0:
                    mote = _newborn(laws, parent, surface, combine(key, 2 + request))
                    away = mote.position - parent.position
                    away *= wp.min(room / wp.max(wp.length(away), 1.0e-6), 1.0)
                    place = stop_at_walls(grid, Flight(parent.position + away, wp.vec3(), wp.vec3(), -1)).position
                    mote.position = laws.origin + place * laws.cell
                    mote.velocity *= laws.cell
                    mote.radius *= laws.cell
                    mote.identity = (grant[1] & 0x3FFFFFFF) + 1
                    pool.motes[grant[0]] = mote
                    pool.places[grant[0]] = place
                    pool.drifts[grant[0]] = drift_with(pool, parent.velocity)
