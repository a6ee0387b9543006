"""The edges of regions, where the waves drive the particles.

The driven cells take their level and their faces from the waves, and have no pressure. Their particles ride that flow,
so water crosses an edge smoothly; one that leaves is dropped, and a site that they leave bare gets a new one. That
would make the density lumpy, so particles near an edge gain or lose volume until it is the waves'.
"""

import warp as wp

from tarnlight.compute.intrinsics import count_bits, rolled, saturate
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.compute.workers import my_part
from tarnlight.physics.hybrid.regions import CORE, HEADROOM, Regions, top_at
from tarnlight.physics.liquid.fields import DEEP, PROJECTED, UNUSED, Fields
from tarnlight.physics.liquid.filling.seeding import LEAST_FILLED
from tarnlight.physics.liquid.grid import Grid, centre_of, unit, within_grid
from tarnlight.physics.liquid.level import density_at_level, read_level
from tarnlight.physics.liquid.particles import Bins, Particle, in_grains
from tarnlight.physics.liquid.solids.boundary import (
    NOWHERE,
    SITE_VOLUME,
    Boundary,
    corner_of,
    open_site,
    site_index,
    stagger_of,
)
from tarnlight.physics.liquid.solids.probes import probe_reading
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.sums import Sums, make_sums, sum_before, total_of
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.waves.columns import DRIVEN, bed_under, column_of, is_solved
from tarnlight.physics.waves.meters import wave_reading
from tarnlight.physics.waves.sampling import Flow, flow_at

kernel_module(__name__)

FLYING = 0.75  # cells above the waves, from which a particle is left alone
PULL = 10.0  # the rate at which volumes make up a lack, over that of a fall through half a cell
SOAK = 0.04  # of that: the rate at which a beach takes in a film, which the sea gets back
SWASH = 1.5  # cells above the sea, up to which terrain is a beach
THINNEST = 0.1  # a density; were it more, the cell over the surface would count too little, and waves shed harmonics
LEAST, MOST = SITE_VOLUME / 64, SITE_VOLUME * 2.5  # a particle that shrinks under the first is dropped
COVER = 0.44  # cells along each axis within which a particle covers a site
BARE = 0.6  # the least share of a site that must be under the waves for it to get a new particle
CELL_BYTES = 30


@wp.struct
class Edges:
    """By cell."""

    lacks: wp.array[float]  # the share by which its particles should grow
    covered: wp.array[wp.uint8]  # by site; zero between substeps
    births: wp.array[int]  # a bit for each site that gets a particle
    counts: wp.array[int]
    starts: Sums


def make_edges(machine: Machine, cells: int) -> Edges:
    edges = Edges()
    edges.lacks, edges.covered = machine.zeros(cells, float), machine.zeros(8 * cells, wp.uint8)
    edges.births, edges.counts = machine.zeros(cells, int), machine.zeros(cells + 1, int)
    edges.starts = make_sums(machine, cells)
    return edges


@wp.func
def _is_driven(grid: Grid, regions: Regions, at: wp.vec3i) -> bool:
    column = column_of(grid, at[0], at[2])
    return regions.columns.heats[column] <= DRIVEN and float(at[1]) + 0.5 < regions.tops[column].height + HEADROOM


@wp.func
def velocity_under(grid: Grid, flow: Flow, regions: Regions, point: wp.vec3) -> wp.vec3:
    return flow_at(
        flow, point, top_at(grid, regions, point[0], point[2]), bed_under(grid, regions.columns, point[0], point[2])
    )


@wp.kernel
def drive_faces(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, flow: Flow, regions: Regions
) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 3)
    for n in range(start, end, step):
        face, axis, at = 3 * cell_at(grid, tiles, n // 3) + n % 3, n % 3, place_at(tiles, n // 3)
        is_read = fields.ages[face] != UNUSED and boundary.openings[face] > 0.0
        if is_read and (_is_driven(grid, regions, at) or _is_driven(grid, regions, at - unit(axis))):
            velocity = velocity_under(grid, flow, regions, centre_of(at) - 0.5 * wp.vec3(unit(axis)))
            fields.faces[face] = wp.vec2(velocity[axis], 0.0)
            fields.ages[face] = PROJECTED


@wp.kernel
def drive_levels(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, regions: Regions, edges: Edges
) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n), place_at(tiles, n)
        top, density, lack = regions.tops[column_of(grid, at[0], at[2])], float(fields.density[cell]), float(0.0)
        level, is_driven = top.height - float(at[1]) - 0.5, _is_driven(grid, regions, at)
        if density > 0.0 and level > -HEADROOM and (is_driven or top.pull > 0.0) and within_grid(grid, at) == at:
            wanted = density_at_level(boundary.layers[cell], wp.min(level, DEEP))
            lack = top.pull * (wanted - density) / wp.max(wp.max(wanted, density), THINNEST)
            if is_driven:
                fields.density[cell] = wanted
                fields.readings[cell] = read_level(boundary, cell, wanted)
        edges.lacks[cell] = lack
        fields.given[cell] = wp.uint8(is_driven)


@wp.func
def _lack_at(grid: Grid, edges: Edges, point: wp.vec3) -> float:
    low, lack = wp.vec3i(point - wp.vec3(0.5)), float(0.0)
    for x in range(2):
        for k in range(4):
            at = low + corner_of(4 * x + k)
            near = wp.vec3(1.0) - wp.abs(point - centre_of(at))
            lack += near[0] * near[1] * near[2] * edges.lacks[wp.dot(within_grid(grid, at), grid.stride)]
    return lack


@wp.func
def _cover_sites(grid: Grid, regions: Regions, edges: Edges, point: wp.vec3) -> None:
    """Threads that meet here all write the same value."""
    for y in range(int(2.0 * (point[1] - COVER) + 0.5), int(2.0 * (point[1] + COVER) + 0.5)):
        p = 2.0 * (point - stagger_of(y) / 8.0) + wp.vec3(0.5)
        for x in range(int(p[0] - 2.0 * COVER), int(p[0] + 2.0 * COVER)):
            for z in range(int(p[2] - 2.0 * COVER), int(p[2] + 2.0 * COVER)):
                if not is_solved(grid, regions.columns, x >> 1, z >> 1):
                    edges.covered[site_index(grid, wp.vec3i(x, y, z))] = wp.uint8(1)


@wp.kernel
def trade_particles(
    first: int,
    grid: Grid,
    tiles: Tiles,
    fields: Fields,
    bins: Bins,
    regions: Regions,
    edges: Edges,
    status: wp.array[Status],
) -> None:
    share = wp.min(PULL * wp.sqrt(status[0].gravity) * status[0].dt, 0.8)
    start, end, step = my_part(status[0].particles + status[0].born, first + wp.tid(), tiles.workers)
    for i in range(start, end, step):
        point, volume = bins.moved[i].position, float(bins.moved[i].volume)
        column = column_of(grid, int(point[0]), int(point[2]))
        heat, bed = regions.columns.heats[column], regions.columns.beds[column]
        above = bed.top - regions.tops[column].height
        is_ashore = (
            bed.is_terrain and not bed.is_walled and above > 0.0 and above < SWASH and point[1] < bed.top + FLYING
        )
        if is_ashore and fields.liquid[wp.dot(within_grid(grid, wp.vec3i(point)), grid.stride)] == 0:
            bins.moved[i].volume = in_grains(wp.max(volume - SOAK * share * SITE_VOLUME, 0.0))
            continue
        if heat >= CORE + 1.0 or volume == 0.0 or not point[1] < top_at(grid, regions, point[0], point[2]) + FLYING:
            continue
        grown = in_grains(wp.min(volume * (1.0 + share * _lack_at(grid, edges, point)), wp.max(volume, MOST)))
        if heat <= 0.0 or regions.is_fresh[column] or grown < wp.min(LEAST, 0.99 * volume):
            grown = 0.0
        elif heat <= DRIVEN + 1.5:
            _cover_sites(grid, regions, edges, point)
        bins.moved[i].volume = grown


@wp.func
def _filled(grid: Grid, regions: Regions, site: wp.vec3i) -> float:
    top = top_at(grid, regions, 0.5 * float(site[0]) + 0.25, 0.5 * float(site[2]) + 0.25)
    return saturate(2.0 * top - float(site[1]))


@wp.kernel
def find_bare_sites(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, regions: Regions, edges: Edges) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, at, births = cell_at(grid, tiles, n), place_at(tiles, n), int(0)
        column = column_of(grid, at[0], at[2])
        if regions.columns.heats[column] <= DRIVEN:
            is_fresh = regions.is_fresh[column]
            is_due = (
                regions.columns.heats[column] > 0.0 and _is_driven(grid, regions, at) and within_grid(grid, at) == at
            )
            for k in range(8):
                if is_due and (is_fresh or edges.covered[8 * cell + k] == wp.uint8(0)):
                    is_open = (
                        int(boundary.homes[8 * cell + k]) != NOWHERE and float(boundary.sites[8 * cell + k][3]) > 0.0
                    )
                    if is_open and _filled(grid, regions, 2 * at + corner_of(k)) > wp.where(
                        is_fresh, LEAST_FILLED, BARE
                    ):
                        births |= 1 << k
                edges.covered[8 * cell + k] = wp.uint8(0)
        edges.births[cell] = births
        edges.counts[cell] = count_bits(wp.uint64(births))


@wp.kernel
def seed_sites(
    first: int,
    grid: Grid,
    tiles: Tiles,
    boundary: Boundary,
    bins: Bins,
    flow: Flow,
    regions: Regions,
    edges: Edges,
    status: wp.array[Status],
) -> None:
    if first + wp.tid() == 0:
        status[0].returned = total_of(edges.starts)
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if edges.births[cell] == 0:
            continue
        at, place = place_at(tiles, n), status[0].particles + status[0].born + sum_before(edges.starts, cell)
        velocity = velocity_under(grid, flow, regions, centre_of(at))  # the grid gives each its own in a substep
        for k in range(rolled(8)):
            if ((edges.births[cell] >> k) & 1) != 0:
                stand = open_site(grid, boundary, 2 * at + corner_of(k))
                volume = in_grains(SITE_VOLUME * stand[3] * _filled(grid, regions, 2 * at + corner_of(k)))
                bins.moved[place] = Particle(xyz(stand), volume, velocity, wp.mat33())
                place += 1


@wp.kernel
def set_in_motion(first: int, grid: Grid, bins: Bins, flow: Flow, regions: Regions) -> None:
    """The first particles."""
    point = bins.moved[first + wp.tid()].position
    if point[1] < top_at(grid, regions, point[0], point[2]) + FLYING:
        bins.moved[first + wp.tid()].velocity += velocity_under(grid, flow, regions, point)


@wp.kernel
def read_probes(
    probes: wp.array[wp.vec4], grid: Grid, boundary: Boundary, fields: Fields, flow: Flow, regions: Regions
) -> None:
    probe = probes[wp.tid()]
    if is_solved(grid, regions.columns, int(probe[0]), int(probe[2])):
        probes[wp.tid()] = probe_reading(grid, boundary, fields, probe)
    else:
        probes[wp.tid()] = wave_reading(grid, flow, regions.columns, probe)
