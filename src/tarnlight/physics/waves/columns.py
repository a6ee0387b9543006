"""The columns of the liquid's grid, as the waves know them: what stands in each, and what each does to the waves."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.machine import Machine
from tarnlight.geometry.solids import Solids, bin_of, sample_solid
from tarnlight.physics.liquid.grid import PAD, Grid, Layout

kernel_module(__name__)

STEP = 0.25  # cells between samples of the solids, none of which is thinner
SHORE, SHORE_SHARE = 2.0, 0.5  # a solid is a shore within the lesser of these under the surface: cells, and the depth's
DRIVEN = 2.0  # the heat up to which the waves move the particles
COLUMN_BYTES = 32


@record
class Bed:
    top: float  # of the solids that stand on the floor
    taken: float  # the length of all solids in still water
    is_shore: bool
    is_terrain: bool
    is_walled: bool  # off from the sea, so that its water has a level of its own


@wp.struct
class Columns:
    """Column (x, z) is number `x * size.z + z`."""

    beds: wp.array[Bed]
    forcings: wp.array[wp.vec4]  # see `Forcing`
    heats: wp.array[float]  # how far it lies inside a region of particles; zero outside


@record
class Forcing:
    source: float  # the rate at which the surface is lifted
    solved: float  # the share of the motion that is found in three dimensions
    land: float  # and that which shallows take
    stir: float  # how hard the water is churned, from 0 to 1


def make_columns(machine: Machine, layout: Layout) -> Columns:
    columns, count = Columns(), layout.size[0] * layout.size[2]
    columns.beds, columns.forcings = machine.zeros(count, Bed), machine.zeros(count, wp.vec4)
    columns.heats = machine.zeros(count, float)
    return columns


@wp.func
def column_of(grid: Grid, x: int, z: int) -> int:
    """Or of the nearest between the walls."""
    return wp.clamp(x, PAD, grid.last[0]) * grid.size[2] + wp.clamp(z, PAD, grid.last[2])


@wp.func
def place_of_column(grid: Grid, column: int) -> wp.vec2i:
    return wp.vec2i(column // grid.size[2], column % grid.size[2])


@wp.func
def area_of(grid: Grid, at: wp.vec2i) -> float:
    """That lies between the walls."""
    sides = wp.min(wp.vec2(grid.upper[0], grid.upper[2]) - wp.vec2(at), wp.vec2(1.0))
    return wp.where(wp.min(at) < PAD or at[0] > grid.last[0] or at[1] > grid.last[2], 0.0, sides[0] * sides[1])


@wp.func
def around(grid: Grid, place: wp.vec2) -> tuple[wp.vec4i, wp.vec4]:
    """The four columns whose centres surround a place, and their weights."""
    x, z = int(wp.floor(place[0] - 0.5)), int(wp.floor(place[1] - 0.5))
    u, v = place[0] - 0.5 - float(x), place[1] - 0.5 - float(z)
    near = wp.vec4i(
        column_of(grid, x, z), column_of(grid, x, z + 1), column_of(grid, x + 1, z), column_of(grid, x + 1, z + 1)
    )
    return near, wp.vec4((1.0 - u) * (1.0 - v), (1.0 - u) * v, u * (1.0 - v), u * v)


@wp.func
def forcing_at(grid: Grid, columns: Columns, place: wp.vec2) -> Forcing:
    near, weights = around(grid, place)
    total = wp.vec4()
    for k in range(4):
        total += weights[k] * fetch4(columns.forcings, near[k])
    return Forcing(total[0], total[1], total[2], total[3])


@wp.func
def is_solved(grid: Grid, columns: Columns, x: int, z: int) -> bool:
    """Whether a column's water has a pressure."""
    return columns.heats[column_of(grid, x, z)] > DRIVEN


@wp.func
def bed_under(grid: Grid, columns: Columns, x: float, z: float) -> float:
    return columns.beds[column_of(grid, int(x), int(z))].top


@wp.func
def held_under(grid: Grid, columns: Columns, column: int, surface: float) -> float:
    """The water that a column holds when the waves' surface is there."""
    bed = columns.beds[column]
    length = wp.min(surface, grid.upper[1]) - wp.max(bed.top, float(PAD) + bed.taken)
    return area_of(grid, place_of_column(grid, column)) * wp.max(length, 0.0)


@wp.func
def _nearest_fixed(solids: Solids, point: wp.vec3) -> tuple[wp.vec4, float]:
    """Its sample, and whether it is terrain."""
    place, nearest, is_terrain = bin_of(solids, point), wp.vec4(0.0, 1.0, 0.0, 1.0), float(0.0)
    for n in range(solids.starts[place], solids.starts[place + 1]):
        sample = sample_solid(solids, solids.members[n], point, 0.0, 1.0)
        is_terrain = wp.where(sample[3] < nearest[3], float(solids.items[solids.members[n]].is_terrain), is_terrain)
        nearest = wp.where(sample[3] < nearest[3], sample, nearest)
    return nearest, is_terrain


@wp.kernel
def sound_columns(first: int, grid: Grid, solids: Solids, columns: Columns, depth: float) -> None:
    """Climbs the middle of each, past the objects that do not move."""
    column, level = first + wp.tid(), float(PAD) + depth
    centre, reach = wp.vec2(place_of_column(grid, column)) + wp.vec2(0.5), wp.min(SHORE, SHORE_SHARE * depth)
    bed, taken, shore, on_floor, y = float(PAD), float(0.0), float(0.0), bool(True), float(PAD)
    ground = float(0.0)
    while y < grid.upper[1] and (on_floor or y < level + 1.0):
        sample, is_terrain = _nearest_fixed(solids, wp.vec3(centre[0], y + 0.5 * STEP, centre[1]))
        share = wp.clamp(0.5 - sample[3] / (STEP * wp.max(wp.abs(sample[1]), 0.05)), 0.0, 1.0)
        bed += wp.where(on_floor, STEP * share, 0.0)
        taken += share * wp.clamp(level - y, 0.0, STEP)
        ground = wp.where(on_floor and share > 0.0, is_terrain, ground)
        on_floor = on_floor and share > 0.5
        shore = wp.where(sample[3] < 0.7 and y > level - reach + 0.7 * wp.max(sample[1], 0.0), 1.0, shore)
        y += STEP
    columns.beds[column] = Bed(wp.min(bed, grid.upper[1]), taken, shore > 0.0, ground > 0.0, False)
    columns.forcings[column] = wp.vec4(0.0, 0.0, 1.0 - wp.smoothstep(0.0, 0.7 * reach, level - bed), 0.0)
