"""Cuts the solids out of the grid: sites, the links between them, and from those each cell's side and its faces."""

import warp as wp

from tarnlight.compute.intrinsics import rolled
from tarnlight.compute.kernels import kernel_module
from tarnlight.geometry.solids import (
    Solids,
    bin_of,
    count_near,
    has_moved,
    has_visitors,
    nearest_solid,
    normal_of,
    sample_solid,
    solid_near,
)
from tarnlight.physics.liquid.grid import Grid, centre_of, unit, within_grid
from tarnlight.physics.liquid.solids.boundary import (
    FAR,
    HERE,
    LEAST_OPEN,
    NOWHERE,
    SKIN,
    Boundary,
    corner_of,
    distance_at,
    first_solid,
    is_parted,
    middle_of,
    neighbour,
    open_site,
    sides_within_walls,
    site_index,
    site_within_walls,
    within_walls,
)
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at

kernel_module(__name__)

CLOSE = 1.2  # a cell with more clearance has no site or link that a solid changes
WIDE = 254.0


@wp.func
def _is_disturbed(solids: Solids, point: wp.vec3) -> bool:
    place = bin_of(solids, point)
    for n in range(count_near(solids, place)):
        k = solid_near(solids, place, n)
        if k < solids.movers and (has_moved(solids.moves[k]) or solids.items[k].morphs != 0):
            for ago in range(rolled(2)):
                if sample_solid(solids, k, point, float(ago), FAR)[3] < FAR:
                    return True
    return False


@wp.kernel
def measure_clearance(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, everywhere: bool) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 2)
    for n in range(start, end, step):
        item = ((n >> 8) << 7) | (n & 127)
        cell, at = cell_at(grid, tiles, item), place_at(tiles, item)
        if (n & 128) == 0:
            boundary.clearance[cell] = distance_at(boundary, centre_of(at))[3]
        else:
            boundary.is_stale[cell] = everywhere or _is_disturbed(boundary.solids, centre_of(within_grid(grid, at)))


@wp.func
def _sliver(boundary: Boundary, middle: wp.vec3, sample: wp.vec4) -> float:
    """The share of the next site that is on this one's side of a thin wall, though its middle is on the other."""
    normal = normal_of(sample)
    back = wp.vec3(unit(int(wp.argmax(wp.abs(normal)))))
    back *= -0.5 * wp.sign(wp.dot(back, normal))
    share = 0.5 + 2.0 * (sample[3] + wp.dot(back, normal))
    if share <= 0.0 or share > 0.5 or wp.dot(normal_of(distance_at(boundary, middle + back)), normal) > -0.5:
        return 0.0
    return share


@wp.func
def _cut_site(grid: Grid, boundary: Boundary, site: wp.vec3i, clearance: float) -> wp.vec4:
    low, sides, free = 0.5 * wp.vec3(site), sides_within_walls(grid, site), site_within_walls(grid, site)
    middle, point, share = low + 0.25 * sides, normal_of(free), float(free[3])
    if clearance < -0.7:
        share = 0.0
    if share >= LEAST_OPEN and clearance < CLOSE:
        sample = distance_at(boundary, middle)
        clear = wp.clamp(0.5 + 2.0 * sample[3], 0.0, 1.0)
        share = wp.min(share, clear)
        if share >= LEAST_OPEN and sample[3] < 0.5:
            point = wp.lerp(middle, point, clear * clear) + normal_of(sample) * (0.25 - 0.25 * clear)
            point = within_walls(grid, wp.min(wp.max(point, low), low + 0.499 * sides))
            share += share * _sliver(boundary, middle, sample)
            if distance_at(boundary, point)[3] < 1.2 * SKIN:
                share = 0.0
    offset = point - middle_of(site)
    return wp.vec4(offset[0], offset[1], offset[2], wp.where(share < LEAST_OPEN, 0.0, share))


@wp.kernel
def cut_sites(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 8)
    for n in range(start, end, step):
        cell, site = cell_at(grid, tiles, n >> 3), 2 * place_at(tiles, n >> 3) + corner_of(n & 7)
        if boundary.is_stale[cell]:
            boundary.sites[8 * cell + (n & 7)] = wp.vec4h(_cut_site(grid, boundary, site, boundary.clearance[cell]))


@wp.func
def _link(grid: Grid, boundary: Boundary, site: wp.vec3i, axis: int, clearance: float) -> float:
    """The open share of the square between a site and the next, or -1."""
    here, there = open_site(grid, boundary, site), open_site(grid, boundary, site + unit(axis))
    if there[3] == 0.0:
        return -1.0
    if clearance >= CLOSE:
        return 1.0
    if (here[3] != 1.0 or there[3] != 1.0) and is_parted(boundary, normal_of(here), normal_of(there)):
        return -1.0
    sample = distance_at(boundary, middle_of(site) + 0.25 * wp.vec3(unit(axis)))
    rise = 0.5 * wp.dot(wp.abs(normal_of(sample)), wp.vec3(wp.vec3i(1) - unit(axis)))
    return wp.clamp(0.5 + (sample[3] - SKIN) / wp.max(rise, 1.0e-4), 0.0, 1.0)


@wp.kernel
def link_sites(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 8)
    for n in range(start, end, step):
        cell, site = cell_at(grid, tiles, n >> 3), 2 * place_at(tiles, n >> 3) + corner_of(n & 7)
        if not boundary.is_stale[cell]:
            continue
        links = wp.vec3()
        if float(boundary.sites[8 * cell + (n & 7)][3]) > 0.0:
            for axis in range(rolled(3)):
                share = _link(grid, boundary, site, axis, boundary.clearance[cell])
                links[axis] = wp.where(share < 0.0, 0.0, 1.5 + WIDE * share)
        boundary.links[8 * cell + (n & 7)] = wp.vec3ub(links)


@wp.kernel
def choose_sides(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if not boundary.is_stale[cell]:
            continue
        best, most, joined = int(0), float(0.0), wp.vec3i()  # by axis, a bit for each site that is linked to the next
        for k in range(8):
            share = float(boundary.sites[8 * cell + k][3])
            links = boundary.links[8 * cell + k]
            for axis in range(3):
                if int(links[axis]) > 0 and (k & (4 >> axis)) == 0:
                    joined[axis] = joined[axis] | (1 << k)
            if share > most:
                best = k
                most = share
        owned = wp.where(most > 0.0, 1 << best, 0)
        for _ in range(4):
            for axis in range(3):
                owned |= ((owned & joined[axis]) << (4 >> axis)) | ((owned >> (4 >> axis)) & joined[axis])
        boundary.owned[cell] = owned | wp.where(owned != 0, best << 8, 0)


@wp.func
def _is_owned(grid: Grid, boundary: Boundary, site: wp.vec3i) -> bool:
    index = site_index(grid, site)
    return ((boundary.owned[index >> 3] >> (index & 7)) & 1) != 0


@wp.func
def _link_between(grid: Grid, boundary: Boundary, a: wp.vec3i, b: wp.vec3i, axis: int) -> int:
    return int(boundary.links[site_index(grid, wp.min(a, b))][axis])


@wp.func
def _find_home(grid: Grid, boundary: Boundary, site: wp.vec3i) -> int:
    """Its own cell, or one that a link or two lead out to."""
    if _is_owned(grid, boundary, site):
        return HERE
    if float(boundary.sites[site_index(grid, site)][3]) == 0.0:
        return NOWHERE
    outwards = 2 * (site - 2 * (site / 2)) - wp.vec3i(1)
    for n in range(rolled(12)):
        a = n % 3
        b = (a + n // 3) % 3
        via = site + wp.cw_mul(outwards, unit(a))
        to = via + wp.where(n < 3, wp.vec3i(), wp.cw_mul(outwards, unit(b)))
        if n >= 9:  # first across its own cell
            b = (a + 1) % 3
            via = site - wp.cw_mul(outwards, unit(a))
            to = via + wp.cw_mul(outwards, unit(b))
        linked = _link_between(grid, boundary, site, via, a) > 0 and _is_owned(grid, boundary, to)
        if linked and (n < 3 or _link_between(grid, boundary, via, to, b) > 0):
            return neighbour(to / 2 - site / 2)
    return NOWHERE


@wp.func
def _cut_wall_face(grid: Grid, boundary: Boundary, at: wp.vec3i, axis: int) -> tuple[int, float]:
    """A face in a wall is covered by a solid only if that lies between the wall and the cell inside."""
    inside = at - wp.where(float(at[axis]) <= grid.lower[axis], wp.vec3i(), unit(axis))
    owned = boundary.owned[wp.dot(inside, grid.stride)]
    if owned == 0 or boundary.clearance[wp.dot(inside, grid.stride)] >= CLOSE:
        return -1, 0.0
    point = normal_of(open_site(grid, boundary, 2 * inside + corner_of(owned >> 8)))
    wall = point
    wall[axis] = wp.min(float(at[axis]), grid.upper[axis])
    solid = first_solid(boundary, point, wall)
    return solid, wp.where(solid < 0, 0.0, 1.0)


@wp.func
def _mover_before(grid: Grid, boundary: Boundary, site: wp.vec3i, along: wp.vec3i, point: wp.vec3, solid: int) -> int:
    """The mover that stands between the water on either side of a face and `solid`, which is at a `point` of it; else
    that solid. So a cup on a table bears its own water."""
    found = int(solid)
    for side in range(rolled(2)):
        near = site - side * along
        owned = boundary.owned[site_index(grid, near) >> 3]
        if owned != 0:
            start = wp.where(_is_owned(grid, boundary, near), near, near + (1 - 2 * side) * along)
            start = wp.where(_is_owned(grid, boundary, start), start, 2 * (near / 2) + corner_of(owned >> 8))
            first = first_solid(boundary, normal_of(open_site(grid, boundary, start)), point)
            found = wp.where(first >= 0 and first < boundary.solids.movers, first, found)
    return found


@wp.func
def _cut_face(grid: Grid, boundary: Boundary, at: wp.vec3i, axis: int, face: int) -> None:
    along = unit(axis)
    b, c = unit((axis + 1) % 3), unit((axis + 2) % 3)
    opening, owner, covers, nearest = float(0.0), int(-1), wp.vec2(), float(1.0e9)  # covers: by fixed solids, by movers
    if at[axis] > 0 and (float(at[axis]) <= grid.lower[axis] or float(at[axis]) > grid.upper[axis] - 0.5 * LEAST_OPEN):
        solid, cover = _cut_wall_face(grid, boundary, at, axis)
        owner = solid
        covers = wp.vec2(cover)
    elif wp.min(at) > 0:
        is_near = wp.min(boundary.clearance[face // 3], boundary.clearance[face // 3 - grid.stride[axis]]) < CLOSE + 0.3
        for quarter in range(rolled(4)):
            site = 2 * at + (quarter & 1) * b + (quarter >> 1) * c
            sides = sides_within_walls(grid, site)
            area = 0.25 * wp.dot(sides, wp.vec3(b)) * wp.dot(sides, wp.vec3(c))
            clear = float(0.0)
            if _is_owned(grid, boundary, site) and _is_owned(grid, boundary, site - along):
                clear = float(wp.max(_link_between(grid, boundary, site - along, site, axis) - 1, 0)) / WIDE
            opening += area * clear
            if is_near and area > 0.0:
                point = middle_of(site) - 0.25 * wp.vec3(along)
                solid, sample = nearest_solid(boundary.solids, point, 0.0, 1.2)
                if solid >= boundary.solids.movers and clear < 1.0 and has_visitors(boundary.solids, point):
                    solid = _mover_before(grid, boundary, site, along, point, solid)
                if solid >= 0:
                    moves = solid < boundary.solids.movers
                    covers[int(moves)] += area * (1.0 - clear)
                    rank = sample[3] - wp.where(moves and clear < 1.0, 100.0, 0.0)
                    if rank < nearest:
                        owner = solid
                        nearest = rank
    cover = wp.where(owner < 0, 0.0, wp.where(owner < boundary.solids.movers, covers[1], covers[0]))
    if opening < LEAST_OPEN and owner >= 0:
        cover += opening
        opening = 0.0
    boundary.openings[face] = opening
    boundary.owners[face] = owner
    boundary.covers[face] = cover


@wp.kernel
def cut_faces(first: int, grid: Grid, tiles: Tiles, boundary: Boundary) -> None:
    """And finds each site's home."""
    start, end, step = my_cells(tiles, first + wp.tid(), 4)
    for n in range(start, end, step):
        cell, at = cell_at(grid, tiles, n >> 2), place_at(tiles, n >> 2)
        if not boundary.is_stale[cell]:
            continue
        if (n & 3) < 3:
            _cut_face(grid, boundary, at, n & 3, 3 * cell + (n & 3))
        else:
            owned = boundary.owned[cell] & 255
            for k in range(rolled(8)):
                home = wp.where(owned == 0, NOWHERE, HERE)
                if owned != 0 and owned != 255:
                    home = _find_home(grid, boundary, 2 * at + corner_of(k))
                boundary.homes[8 * cell + k] = wp.uint8(home)
