"""What the particles tell the waves: where they are needed, how high the water stands, and how much of it they hold."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, saturate, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import add_shared, my_part
from tarnlight.geometry.solids import shift_of
from tarnlight.physics.hybrid.edges import FLYING
from tarnlight.physics.hybrid.regions import CORE, HEADROOM, HOT, Regions, Top, hottest, top_at
from tarnlight.physics.liquid.band.calm import Span
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import PAD, Grid, centre_of, face_of
from tarnlight.physics.liquid.particles import GRAINS, Bins, particle_count
from tarnlight.physics.liquid.solids.boundary import PUSHED, Boundary, is_marked
from tarnlight.physics.liquid.solids.coupling import next_owner
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.waves.columns import DRIVEN, Bed, area_of, around, column_of, held_under, place_of_column
from tarnlight.physics.waves.sampling import height_at, mean_depth, mean_level
from tarnlight.physics.waves.state import Sea

kernel_module(__name__)

IN_PARTICLES, IN_WAVES = range(2)  # the books, in grains
# Rates, over that of a fall through half a cell.
NUDGE = 1.2  # at which the waves take the particles' height; a faster one reflects more
BALANCE = 1.0  # and at which their mean makes the books balance
# What rouses a column.
STEEP, TALL = 0.3, 0.45  # a slope over three cells; and a wave's height over the depth
EDDY, EDDY_DEPTH = 0.25, 6.0  # the vorticity times a cell, over the speed of a wave in water up to so many cells deep
OVERHANG = 0.15  # cells of solid that do not stand on the floor
SHALLOWEST = 1.5  # cells: under that depth an edge cannot tell how much water crosses it
UNLIKE = 0.5  # cells between the two surfaces
FALLING = 0.03  # the density of water in the air
APPROACH = 12.0  # cells above the surface, of that or of a moving object
PLUNGE = 0.6  # the speed of a fall that makes one, over that of a wave in water one cell deep
HELD = 5.0  # the heat that such a column may lose before its region shrinks
RUNNING = 0.25  # the share of that widening which a body gets for running as fast along the surface
WHITE = 0.45  # the stir of a hull, at most
WAKE, SURF = wp.constant(wp.vec2(1.0, 4.0)), wp.constant(wp.vec2(0.5, 2.5))  # m/s over which they turn white


@wp.struct
class Scale:
    cell: float
    pace: float  # one over the last substep, or zero before the first
    volume: wp.int64  # grains of water in all


@wp.func
def _owned(heat: float) -> float:
    """The share of a column that the particles' books hold. The outermost are too ragged to count."""
    return saturate(heat - 1.5)


@wp.kernel
def weigh_water(first: int, grid: Grid, tiles: Tiles, bins: Bins, regions: Regions, books: wp.array[wp.int64]) -> None:
    heats, totals = regions.columns.heats, wp.vec2l()
    start, end, step = my_part(particle_count(bins), first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        point, share = bins.particles[i].position, float(1.0)
        if heats[column_of(grid, int(point[0]), int(point[2]))] < CORE:
            near, weights = around(grid, wp.vec2(point[0], point[2]))
            for k in range(wp.where(point[1] < top_at(grid, regions, point[0], point[2]) + FLYING, 4, 0)):
                share -= weights[k] * (1.0 - _owned(heats[near[k]]))
        totals[0] += wp.int64(wp.rint(share * bins.particles[i].volume * GRAINS))
    start, end, step = my_part(heats.shape[0], first + wp.tid(), tiles.workers)
    for column in range(start, end, step):
        held = held_under(grid, regions.columns, column, regions.tops[column].height)
        totals[1] += wp.int64(wp.rint((1.0 - _owned(heats[column])) * held * GRAINS))
    for k in range(2):
        total = warp_total(totals[k])
        if leads_warp():
            add_shared(books, k, total)


@wp.func
def _vorticity(grid: Grid, fields: Fields, cell: int) -> float:
    """On the lower edges of a cell, as far as they lie among liquid cells."""
    curl = wp.vec3()
    for a in range(3):
        b = (a + 1) % 3
        behind, beside = cell - grid.stride[a], cell - grid.stride[b]
        if fields.liquid[behind] + fields.liquid[beside] + fields.liquid[behind - grid.stride[b]] == 3:
            along = fields.flow[3 * cell + b][0] - fields.flow[3 * behind + b][0]
            curl[a] = along - fields.flow[3 * cell + a][0] + fields.flow[3 * beside + a][0]
    return wp.length(curl)


@wp.kernel
def find_eddies(first: int, grid: Grid, tiles: Tiles, fields: Fields, sea: Sea, regions: Regions) -> None:
    """Threads that meet here all write the same value."""
    most = EDDY * wp.sqrt(sea.tick[0].gravity * wp.min(mean_depth(sea.flow), EDDY_DEPTH))
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        if fields.liquid[cell] != 0 and _vorticity(grid, fields, cell) > most:
            column = column_of(grid, at[0], at[2])
            regions.wanted[column] = wp.max(regions.wanted[column], HOT)


@wp.func
def _is_steep(sea: Sea, centre: wp.vec2, top: Top) -> bool:
    """A shorter wave is left to break among the waves, since the grid could not carry it."""
    if wp.abs(top.height - mean_level(sea.flow)) > TALL * mean_depth(sea.flow):
        return True
    slope = wp.vec2()
    for k in range(wp.where(top.slope > STEEP, 4, 0)):
        side = wp.where((k & 1) == 0, -1.5, 1.5)
        place = centre + wp.where(k < 2, wp.vec2(side, 0.0), wp.vec2(0.0, side))
        slope[k >> 1] += height_at(sea.flow, place[0], place[1]) / (2.0 * side)
    return wp.length(slope) > STEEP


@wp.func
def _is_always_roused(sea: Sea, bed: Bed) -> bool:
    """A solid that hangs over water, or over air, may be the lid of a vessel."""
    overhangs = bed.taken > bed.top - float(PAD) + OVERHANG
    return bed.is_shore or bed.is_walled or overhangs or mean_depth(sea.flow) < SHALLOWEST


@wp.func
def _is_stirred(stirrers: wp.array[Span], at: wp.vec2i, top: float) -> bool:
    for n in range(stirrers.shape[0]):
        low, high = stirrers[n][0] - wp.vec3(1.0, 0.3, 1.0), stirrers[n][1]
        if (
            wp.min(wp.vec3(float(at[0]), top, float(at[1])) - low) > 0.0
            and float(at[0]) < high[0]
            and float(at[1]) < high[2]
        ):
            return True
    return False


@wp.func
def _mover_shift(grid: Grid, boundary: Boundary, at: wp.vec3i) -> wp.vec3:
    return shift_of(
        boundary.solids, next_owner(grid, boundary, wp.dot(at, grid.stride), boundary.solids.movers), centre_of(at)
    )


@wp.func
def _heat_for_intruders(
    grid: Grid, boundary: Boundary, fields: Fields, sea: Sea, at: wp.vec2i, top: float, pace: float
) -> float:
    """For the spray and the moving objects in a column. A plunge is seen from as high as its region must grow."""
    heat, brisk, plunging = float(0.0), PLUNGE * wp.sqrt(sea.tick[0].gravity), hottest(sea) + HELD
    for y in range(PAD, wp.min(int(top + wp.max(APPROACH, plunging)), grid.last[1]) + 1):
        cell, near = wp.dot(wp.vec3i(at[0], y, at[1]), grid.stride), float(float(y) <= top + APPROACH)
        if float(y) + 0.5 > top + HEADROOM and fields.density[cell] > FALLING:
            is_plunging = fields.liquid[cell] != 0 and fields.faces[3 * cell + 1][0] < -brisk
            heat = wp.max(heat, wp.where(is_plunging, plunging, near * HOT))
        if is_marked(boundary, cell, PUSHED):
            velocity = _mover_shift(grid, boundary, wp.vec3i(at[0], y, at[1])) * pace
            running = wp.lerp(HOT, hottest(sea), RUNNING * saturate(wp.length(velocity) / brisk))
            heat = wp.max(heat, wp.where(velocity[1] < -brisk, plunging, near * running))
    return heat


@wp.func
def _highest_wet(grid: Grid, boundary: Boundary, fields: Fields, at: wp.vec2i, top: float) -> int:
    """The y of the last liquid cell under the air, or under what floats; zero if there is none."""
    highest = int(0)
    for y in range(PAD, grid.last[1] + 1):
        cell = wp.dot(wp.vec3i(at[0], y, at[1]), grid.stride)
        is_open = boundary.openings[face_of(grid, cell, 1, 1)] > 0.5
        if fields.liquid[cell] != 0:
            highest = y
        if highest > 0 and wp.where(is_open, fields.liquid[cell] == 0, float(y) > top - 3.0):
            break
    return highest


@wp.func
def _head(grid: Grid, boundary: Boundary, fields: Fields, pressure: wp.array[wp.vec2], cell: int, fall: float) -> float:
    """Above a cell's centre. Under a body it is the pressure's, which drives the flow there as a height would."""
    if is_marked(boundary, cell, PUSHED) or boundary.openings[face_of(grid, cell, 1, 1)] < 0.5:
        return pressure[cell][0] / fall
    return fields.level[cell] / wp.max(fields.level[cell] - fields.level[cell + grid.stride[1]], 0.5)


@wp.func
def _stir(grid: Grid, boundary: Boundary, fields: Fields, at: wp.vec3i, depth: float, scale: Scale) -> float:
    """A hull whitens the water that it runs through, and so does a wave in the shallows."""
    cell = wp.dot(at, grid.stride)
    flow = wp.vec3(fields.flow[3 * cell][0], 0.0, fields.flow[3 * cell + 2][0])
    stir = wp.smoothstep(SURF[0], SURF[1], scale.cell * wp.length(flow)) * saturate(1.5 - depth)
    if is_marked(boundary, cell, PUSHED):
        hull = _mover_shift(grid, boundary, at) * scale.pace
        stir = wp.max(stir, WHITE * wp.smoothstep(WAKE[0], WAKE[1], scale.cell * wp.length(hull - flow)))
    return stir


@wp.kernel
def survey_columns(
    first: int,
    grid: Grid,
    boundary: Boundary,
    fields: Fields,
    pressure: wp.array[wp.vec2],
    sea: Sea,
    regions: Regions,
    stirrers: wp.array[Span],
    scale: wp.array[Scale],
    workers: int,
) -> None:
    """Finds each column's forcing and whether it is roused, and then gives it the heat that was planned."""
    tick, columns = sea.tick[0], regions.columns
    rate = wp.min(NUDGE * wp.sqrt(tick.gravity), 0.7 / tick.dt)
    start, end, step = my_part(columns.heats.shape[0], first + wp.tid(), workers)
    for column in range(start, end, step):
        at = place_of_column(grid, column)
        if area_of(grid, at) == 0.0:
            continue
        heat, top, bed = columns.heats[column], regions.tops[column], columns.beds[column]
        land = wp.where(bed.is_walled, 1.0, columns.forcings[column][2])
        mismatch, stir = float(0.0), float(0.0)
        if heat > DRIVEN:
            wet = wp.vec3i(at[0], _highest_wet(grid, boundary, fields, at, top.height), at[1])
            if wet[1] > 0:
                head = _head(grid, boundary, fields, pressure, wp.dot(wet, grid.stride), tick.gravity * tick.dt)
                mismatch = wp.clamp(float(wet[1]) + 0.5 + head - top.height, -1.0, 1.0) * (1.0 - land)
                stir = _stir(grid, boundary, fields, wet, float(wet[1]) + 0.5 + head - bed.top, scale[0])
        regions.steps[column] = mismatch
        source = rate * mismatch * saturate(heat - DRIVEN)
        columns.forcings[column] = wp.vec4(source, wp.smoothstep(CORE - 1.0, HOT, heat), land, stir)
        is_roused = _is_always_roused(sea, bed) or wp.abs(mismatch) > UNLIKE or _is_stirred(stirrers, at, top.height)
        wanted = wp.where(is_roused or _is_steep(sea, wp.vec2(at) + wp.vec2(0.5), top), HOT, 0.0)
        wanted = wp.max(wanted, _heat_for_intruders(grid, boundary, fields, sea, at, top.height, scale[0].pace))
        regions.wanted[column] = wp.max(regions.wanted[column], wanted)
        regions.is_fresh[column] = heat <= 0.0
        columns.heats[column] = regions.planned[column]


@wp.kernel
def foresee_plunges(first: int, grid: Grid, sea: Sea, regions: Regions, boxes: wp.array[Span]) -> None:
    """Under what starts in the air, which might land before its region had grown."""
    column = first + wp.tid()
    if _is_stirred(boxes, place_of_column(grid, column), mean_level(sea.flow)):
        regions.wanted[column] = hottest(sea) + HELD


@wp.kernel
def balance_books(grid: Grid, sea: Sea, scale: wp.array[Scale], books: wp.array[wp.int64]) -> None:
    """The waves' mean takes what their sources add, and whatever the books then lack."""
    lack = float(scale[0].volume - books[IN_PARTICLES] - books[IN_WAVES])
    sides, share = grid.upper - grid.lower, wp.min(BALANCE * wp.sqrt(sea.tick[0].gravity) * sea.tick[0].dt, 0.5)
    sea.flow.modes[0] = sea.flow.modes[0] + wp.vec2(
        share * lack / (GRAINS * sides[0] * sides[2]) + sea.tick[0].dt * sea.products[0], 0.0
    )
