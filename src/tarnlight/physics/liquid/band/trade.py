"""A substep of the retired cells: they pass water to each other, take in the particles that reach them, and give back
particles. Every transfer is a whole number of grains, with the momentum that those carry."""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_most, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import add_shared, my_part, raise_shared
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.band.calm import DWELL, Span, is_calm, is_deep, is_reserved
from tarnlight.physics.liquid.band.stores import RETIRED, Store, Stores, is_retired
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import PAD, Grid, centre_of, face_of, unit, within_grid
from tarnlight.physics.liquid.particles import GRAINS, MAXIMA, Bins, Particle, first_in, in_grains, wake_around
from tarnlight.physics.liquid.solids.boundary import (
    SITE_VOLUME,
    Boundary,
    corner_of,
    site_within_walls,
    within_walls,
)
from tarnlight.physics.liquid.solids.coupling import Coupling
from tarnlight.physics.liquid.solids.waters import DRY, Entry, close_entry, enter
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.sums import sum_before, total_of
from tarnlight.physics.liquid.tiles import Tiles, cell_at, mark_cell, my_cells, place_at
from tarnlight.physics.liquid.to_particles import SKIN_FRICTION

kernel_module(__name__)

SPILL = 0.6  # of a layer of particles: the surplus at which a cell gives one back
LEAST = 64 / GRAINS  # the volume that particles can be made of


@wp.func
def _faces(grid: Grid, fields: Fields, cell: int) -> Span:
    faces = Span()
    for axis in range(3):
        faces[0, axis] = fields.flow[3 * cell + axis][0]
        faces[1, axis] = fields.flow[face_of(grid, cell, axis, 1)][0]
    return faces


@wp.func
def _velocity(grid: Grid, fields: Fields, cell: int) -> wp.vec3:
    faces = _faces(grid, fields, cell)
    return 0.5 * (faces[0] + faces[1])


@wp.func
def _outflow(grid: Grid, boundary: Boundary, fields: Fields, cell: int, axis: int, upper: int, dt: float) -> float:
    """The volume that leaves by a side. The cell beyond finds the same, negated."""
    face = face_of(grid, cell, axis, upper)
    flow = fields.flow[face]
    return float(2 * upper - 1) * in_grains(boundary.openings[face] * wp.clamp(flow[0] * dt + flow[1], -0.5, 0.5))


@wp.func
def _share(grid: Grid, at: wp.vec3i, site: int, side: int) -> float:
    """The volume of a site, if it lies on that side; every site does for -1."""
    if side >= 0 and corner_of(site)[side >> 1] != (side & 1):
        return 0.0
    return in_grains(SITE_VOLUME * site_within_walls(grid, 2 * at + corner_of(site))[3])


@wp.func
def _layer(grid: Grid, at: wp.vec3i, side: int) -> wp.vec2:
    """The volume and the number of the particles that a side gives back."""
    total = wp.vec2()
    for site in range(8):
        share = _share(grid, at, site, side)
        total += wp.vec2(share, wp.where(share > 0.0, 1.0, 0.0))
    return total


@wp.func
def _full(grid: Grid, at: wp.vec3i) -> float:
    if wp.min(grid.upper - wp.vec3(at)) >= 1.0:
        return 1.0
    return _layer(grid, at, -1)[0]


@wp.func
def _outlet(grid: Grid, boundary: Boundary, fields: Fields, shore: int, cell: int, dt: float) -> int:
    """The side of the shore with the greatest outflow."""
    outlet, most = int(-1), float(-1.0)
    for side in range(6):
        if ((shore >> side) & 1) != 0:
            outflow = _outflow(grid, boundary, fields, cell, side >> 1, side & 1, dt)
            if outflow > most:
                outlet = side
                most = outflow
    return outlet


@wp.func
def _pass_on(
    grid: Grid, boundary: Boundary, fields: Fields, stores: Stores, cell: int, own: wp.vec3, dt: float
) -> wp.vec4:
    """The momentum and volume that a cell gains from retired neighbours, taken upwind."""
    gain = wp.vec4()
    for axis in range(3):
        for upper in range(2):
            other = cell + (2 * upper - 1) * grid.stride[axis]
            if is_retired(stores, other):
                outflow = _outflow(grid, boundary, fields, cell, axis, upper, dt)
                carried = wp.vec3(own)
                if outflow < 0.0:
                    carried = _velocity(grid, fields, other)
                gain -= outflow * wp.vec4(carried[0], carried[1], carried[2], 1.0)
    return gain


@wp.func
def _take_in(bins: Bins, at: wp.vec3i, cell: int) -> wp.vec4:
    """The momentum and volume of the particles that began this substep in a cell and have not left it."""
    gain = wp.vec4()
    for p in range(first_in(bins, cell), first_in(bins, cell + 1)):
        if wp.vec3i(bins.moved[p].position) == at:
            velocity = bins.moved[p].velocity
            gain += bins.moved[p].volume * wp.vec4(velocity[0], velocity[1], velocity[2], 1.0)
            bins.moved[p].volume = 0.0
    return gain


@wp.kernel
def carry_stores(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    bins: Bins,
    stores: Stores,
    reserved: wp.array[Span],
    coupling: Coupling,
    status: wp.array[Status],
) -> None:
    """Leaves in `bins.counts` the number of particles that each cell will give back."""
    dt, gravity, entry = status[0].dt, status[0].gravity, Entry(DRY, wp.vec4l())
    has_solids = boundary.solids.items.shape[0] > 0
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        shore = stores.shores[cell]
        was = shore != 0
        is_covered = is_deep(grid, boundary, fields, at, cell, was)
        if not was and not is_covered:
            stores.cells[cell].rest = 0.0
            continue
        store, faces = stores.cells[cell], _faces(grid, fields, cell)
        store.rest = wp.min(store.rest + dt / DWELL, 1.0)
        is_quiet = is_calm(faces, was, status[0]) and not is_reserved(reserved, at)
        if not (is_quiet and is_covered):
            store.rest = 0.0
        gain = wp.vec4()
        if was:
            velocity = 0.5 * (faces[0] + faces[1])
            if has_solids:
                lost = store.volume * (store.velocity - velocity - wp.vec3(0.0, gravity * dt, 0.0))
                entry = enter(coupling.waters, entry, cell, lost, 0.0)
            gain = _pass_on(grid, boundary, fields, stores, cell, velocity, dt)
            if wp.min(wp.min(centre_of(at) - grid.lower, grid.upper - centre_of(at))) < 1.0:
                velocity /= 1.0 + SKIN_FRICTION * wp.length(velocity) * dt
            store.velocity = velocity
        if store.rest == 1.0:
            gain += _take_in(bins, at, cell)
        store.volume += gain[3]
        store.velocity += (normal_of(gain) - gain[3] * store.velocity) / wp.max(store.volume, 0.25 * _full(grid, at))
        store.stretch = faces[1] - faces[0]
        stores.cells[cell] = store
        if was and store.rest < 1.0 and store.volume >= LEAST:
            bins.counts[cell] = int(_layer(grid, at, -1)[1])
        elif shore > RETIRED and store.volume > _full(grid, at):
            layer = _layer(grid, at, _outlet(grid, boundary, fields, shore, cell, dt))
            bins.counts[cell] = wp.where(store.volume - _full(grid, at) >= SPILL * layer[0], int(layer[1]), 0)
    if has_solids:
        close_entry(coupling.waters, entry)


@wp.func
def _give_back(grid: Grid, fields: Fields, bins: Bins, store: Store, at: wp.vec3i, side: int, place: int) -> float:
    """Writes a layer of particles just beyond a side, or all the cell's water for -1. Gives the volume left."""
    cell, layer = wp.dot(at, grid.stride), _layer(grid, at, side)
    slopes = wp.mat33()  # a row for each direction
    for axis in range(3):
        below, above = within_grid(grid, at - unit(axis)), within_grid(grid, at + unit(axis))
        rise = _velocity(grid, fields, wp.dot(above, grid.stride)) - _velocity(grid, fields, wp.dot(below, grid.stride))
        slopes[axis] = rise / float(wp.max(above[axis] - below[axis], 1))
        slopes[axis, axis] = store.stretch[axis]
    left, slot = float(store.volume), int(place)
    for site in range(8):
        volume = _share(grid, at, site, side)
        if volume > 0.0:
            position = normal_of(site_within_walls(grid, 2 * at + corner_of(site)))
            if side >= 0:
                beyond = wp.clamp(0.5 * (store.volume - _full(grid, at)) / layer[0] - 0.25, 0.02, 0.25)
                position[side >> 1] = float(at[side >> 1]) + wp.where((side & 1) == 0, -beyond, 1.0 + beyond)
            else:
                is_last = slot == place + int(layer[1]) - 1
                volume = wp.where(is_last, left, wp.floor(volume * store.volume / layer[0] * GRAINS) / GRAINS)
            bins.moved[slot] = Particle(within_walls(grid, position), volume, store.velocity, wp.transpose(slopes))
            left -= volume
            slot += 1
    bins.counts[cell] = 0
    return left


@wp.func
def _announce(grid: Grid, tiles: Tiles, boundary: Boundary, stores: Stores, at: wp.vec3i, cell: int) -> float:
    """Derives a cell's shore and surplus, and keeps its tiles. Gives its speed, or -1 if it has not retired."""
    if stores.cells[cell].rest < 1.0:
        stores.shores[cell] = 0
        stores.surplus[cell] = 0.0
        return -1.0
    shore = int(RETIRED)
    for axis in range(3):
        for upper in range(2):
            is_open = boundary.openings[face_of(grid, cell, axis, upper)] > 0.0
            if is_open and stores.cells[cell + (2 * upper - 1) * grid.stride[axis]].rest < 1.0:
                shore |= 1 << (2 * axis + upper)
    stores.shores[cell] = shore
    stores.surplus[cell] = stores.cells[cell].volume - _full(grid, at)
    if shore == RETIRED and wp.min(at - wp.vec3i(PAD)) > 0 and wp.min(grid.last - at) > 0:
        mark_cell(tiles, at)  # a cell at the edge of the band, or at a wall, reaches whatever this one would
    else:
        wake_around(tiles, at)
    return wp.length(stores.cells[cell].velocity)


@wp.func
def _report(bins: Bins, worker: int, retired: int, speed: float) -> None:
    total, top = warp_total(wp.int64(retired)), warp_most(wp.cast(speed, wp.int32))
    if leads_warp() and total > wp.int64(0):
        add_shared(bins.retired, 0, total)
        raise_shared(bins.speeds, (worker >> 5) % MAXIMA, top)


@wp.kernel
def return_water(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    fields: Fields,
    bins: Bins,
    stores: Stores,
    status: wp.array[Status],
) -> None:
    """`bins.starts` holds the sums of the counts."""
    if first + wp.tid() == 0:
        status[0].returned = total_of(bins.starts)
    retired, top = int(0), float(0.0)
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        if bins.counts[cell] > 0:
            side = int(-1)
            if stores.cells[cell].rest == 1.0:
                side = _outlet(grid, boundary, fields, stores.shores[cell], cell, status[0].dt)
            place = status[0].particles + status[0].born + sum_before(bins.starts, cell)
            stores.cells[cell].volume = _give_back(grid, fields, bins, stores.cells[cell], at, side, place)
        speed = _announce(grid, tiles, boundary, stores, at, cell)
        retired += wp.where(speed >= 0.0, 1, 0)
        top = wp.max(top, speed)
    _report(bins, wp.tid(), retired, top)


@wp.kernel
def announce_all(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, bins: Bins, stores: Stores) -> None:
    """For stores that have just been loaded, wherever they are."""
    retired, top = int(0), float(0.0)
    start, end, step = my_part(stores.cells.shape[0], first + wp.tid(), tiles.workers)
    for cell in range(start, end, step):
        speed = _announce(grid, tiles, boundary, stores, coordinates(grid.size, cell), cell)
        retired += wp.where(speed >= 0.0, 1, 0)
        top = wp.max(top, speed)
    _report(bins, wp.tid(), retired, top)
