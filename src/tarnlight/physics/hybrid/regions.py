"""Which columns hold particles.

A column's *heat* falls by one for each cell from the nearest that is roused, and cools with time. So regions grow at
once, shrink slowly, and have the same zones around any shape: up to DRIVEN the waves move the particles, and from there
to CORE the particles take over.
"""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, saturate, warp_total
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.machine import Machine
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.physics.liquid.grid import PAD, Grid
from tarnlight.physics.liquid.tiles import Tiles, mark_cells
from tarnlight.physics.waves.columns import DRIVEN, Columns, area_of, around, column_of, place_of_column
from tarnlight.physics.waves.sampling import mean_level, spline_value, stencil_at
from tarnlight.physics.waves.state import Sea

kernel_module(__name__)

CORE, HOT = 5.0, 7.0  # the second is that of a roused column
PULLED = 4.5  # the heat up to which the waves pull the particles' surface to their own
WIDER, WIDEST = 2.5, 32.0  # for a plunge it is more by so many depths, up to so many cells
DIAGONAL = 1.4142
RETREAT = 0.3  # the speed at which an edge falls back, over that of a wave in water one cell deep
HEADROOM = 1.5  # cells above the waves' surface in which the grid still reads them


@record
class Top:
    """The waves over a column."""

    height: float
    slope: float
    pull: float  # how hard they draw the particles' surface to their own


@wp.struct
class Regions:
    columns: Columns
    planned: wp.array[float]  # the heats of the next substep, so that the host can make room for them
    is_fresh: wp.array[bool]  # it has gained its heat in this one
    wanted: wp.array[float]  # the heat that it has been found to need; past the hottest, that lasts
    steps: wp.array[float]  # from the waves' surface up to the particles', in the last substep
    tops: wp.array[Top]


def make_regions(machine: Machine, columns: Columns) -> Regions:
    regions, count = Regions(), len(columns.heats)
    regions.columns, regions.planned, regions.tops = columns, machine.zeros(count, float), machine.zeros(count, Top)
    regions.is_fresh, regions.wanted = machine.zeros(count, bool), machine.zeros(count, float)
    regions.steps = machine.zeros(count, float)
    return regions


@wp.func
def top_at(grid: Grid, regions: Regions, x: float, z: float) -> float:
    near, weights = around(grid, wp.vec2(x, z))
    top = float(0.0)
    for k in range(4):
        top += weights[k] * regions.tops[near[k]].height
    return top


@wp.func
def drawn_share(heat: float) -> float:
    """Of the particles' surface, against the waves'."""
    return wp.smoothstep(DRIVEN, CORE, heat)


@wp.func
def hottest(sea: Sea) -> float:
    """A plunge lifts the surface at once, as far out as the water is deep. Waves would lag, so its region is wider."""
    return HOT + wp.min(WIDER * sea.flow.depth, WIDEST)


@wp.kernel
def spread_heat(first: int, grid: Grid, sea: Sea, regions: Regions) -> None:
    """A column gets no pressure until it has warmed all those around, so it always has particles on every side."""
    column, heats = first + wp.tid(), regions.columns.heats
    at = place_of_column(grid, column)
    if area_of(grid, at) == 0.0:
        return
    cooling, wanted = RETREAT * wp.sqrt(sea.tick[0].gravity) * sea.tick[0].dt, float(regions.wanted[column])
    heat = heats[column] - cooling
    for x in range(-1, 2):
        for z in range(-1, 2):
            if x != 0 or z != 0:
                beside = heats[column_of(grid, at[0] + x, at[1] + z)]
                heat = wp.max(heat, beside - wp.where(x * z == 0, 1.0, DIAGONAL))
    most = wp.where(heats[column] > DIAGONAL, heats[column] + DRIVEN, DRIVEN)
    regions.planned[column] = wp.min(wp.max(heat, wp.min(wanted, hottest(sea))), most)
    regions.wanted[column] = wp.where(wanted > hottest(sea), wanted - cooling, 0.0)


@wp.kernel
def read_tops(
    first: int, grid: Grid, tiles: Tiles, sea: Sea, regions: Regions, demand: wp.array[wp.int64], workers: int
) -> None:
    """Also wakes the tiles that the next substep may seed, and counts their sites."""
    heats, sites = regions.columns.heats, int(0)
    start, end, step = my_part(heats.shape[0], first + wp.tid(), workers)
    for column in range(start, end, step):
        at = place_of_column(grid, column)
        if area_of(grid, at) == 0.0:
            continue
        centre = 0.5 * (wp.vec2(at) + wp.min(wp.vec2(at) + wp.vec2(1.0), wp.vec2(grid.upper[0], grid.upper[2])))
        found = spline_value(sea.flow.heights, 0, stencil_at(sea.flow.sheet, centre[0], centre[1]))
        top, heat = wp.clamp(mean_level(sea.flow) + found[1], float(PAD), grid.upper[1]), heats[column]
        pull = wp.where(heat > 0.0, saturate((PULLED - heat) / (PULLED - DRIVEN)), 0.0)
        for n in range(wp.where(pull > 0.0, 9, 0)):  # the outermost have no true density
            pull = wp.where(heats[column_of(grid, at[0] + n // 3 - 1, at[1] + n % 3 - 1)] > 0.0, pull, 0.0)
        regions.tops[column] = Top(top, wp.length(wp.vec2(found[0], found[2])), pull * pull)
        if regions.planned[column] > 0.0 and regions.planned[column] <= DRIVEN:
            highest = wp.min(int(top + HEADROOM), grid.last[1])
            mark_cells(tiles, wp.vec3i(at[0], PAD, at[1]), wp.vec3i(at[0], highest, at[1]))
            sites += 8 * (highest + 1 - PAD)
    total = warp_total(wp.int64(sites))
    if leads_warp() and total > wp.int64(0):
        add_shared(demand, 0, total)
