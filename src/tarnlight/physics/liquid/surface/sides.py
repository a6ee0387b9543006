"""Which water a point in or near a solid belongs with, and which lies behind the wall."""

import warp as wp

from tarnlight.compute.kernels import record
from tarnlight.geometry.solid_packer import THINNEST
from tarnlight.geometry.solids import normal_of
from tarnlight.physics.liquid.grid import Grid, centre_of
from tarnlight.physics.liquid.solids.boundary import (
    CRACK,
    NOWHERE,
    Boundary,
    corner_of,
    distance_at,
    home_of,
    is_parted,
    is_seen,
    open_site,
    site_index,
    step_to,
    within_walls,
)
from tarnlight.physics.liquid.surface.body import kept_index

# Lengths are in cells of the grid.
RAMP = 0.6  # the diagonal of a cell of the field: no node further from a wall's middle shares one with its other side
SHADED = 0.95  # and the gradient at such a node reads nodes this far away
THICKEST = 1.3  # a thicker wall needs no help to hide its two sides from each other
NO_EXIT = 1.0e9


@record
class Sides:
    """The homes of the water on a node's own side of the nearest solid, and on its other side."""

    own: wp.vec3i
    other: wp.vec3i
    normal: wp.vec3  # towards its own side
    offset: float  # from the wall's middle; NO_EXIT if there is no other side


@record
class Exit:
    """A way out of the solids, for a node that is in or near them."""

    point: wp.vec3  # clear of them
    normal: wp.vec3
    distance: float  # from the node to that face: negative if it is outside already, or NO_EXIT


@wp.func
def _is_beyond_walls(grid: Grid, point: wp.vec3) -> bool:
    return wp.length_sq(point - within_walls(grid, point)) > CRACK * CRACK


@wp.func
def _nearest_exit(grid: Grid, boundary: Boundary, node: wp.vec3) -> tuple[Exit, float]:
    """And the node's own distance. The normal means nothing in the middle of a wall, so it is taken outside."""
    probe, sample, distance, steps = wp.vec3(node), wp.vec4(), float(0.0), int(0)
    while steps < 4 and sample[3] <= CRACK and distance > -SHADED:
        probe += normal_of(sample) * wp.max(0.1 - sample[3], 0.15)
        sample = distance_at(boundary, probe)
        distance = wp.where(steps == 0, sample[3], distance)
        steps += 1
    found = Exit(probe, normal_of(sample), wp.max(wp.dot(probe - node, normal_of(sample)) - sample[3], -distance))
    if sample[3] <= CRACK or _is_beyond_walls(grid, probe):
        found = Exit(node, normal_of(sample), NO_EXIT)
    return found, distance


@wp.func
def _exit_along(grid: Grid, boundary: Boundary, node: wp.vec3, way: wp.vec3, begin: float, end: float) -> Exit:
    along = float(begin)
    while along < end and not _is_beyond_walls(grid, node + along * way):
        point = node + along * way
        sample = distance_at(boundary, point)
        if sample[3] > CRACK:
            return Exit(point, way, wp.length(along * way - normal_of(sample) * sample[3]))
        along += 0.15 - wp.min(sample[3], 0.0)
    return Exit(node, way, NO_EXIT)


@wp.func
def _home(grid: Grid, boundary: Boundary, point: wp.vec3) -> wp.vec3i:
    """Or zeros, in a gap behind a wall that is too narrow for the solver to put water in."""
    inside = within_walls(grid, point)
    home = home_of(grid, boundary, inside)
    if int(boundary.homes[site_index(grid, wp.vec3i(2.0 * inside))]) == NOWHERE and home == wp.vec3i(inside):
        owned = boundary.owned[wp.dot(home, grid.stride)]
        stand = normal_of(open_site(grid, boundary, 2 * home + corner_of(owned >> 8)))
        if owned != 0 and distance_at(boundary, inside)[3] > CRACK and is_parted(boundary, inside, stand):
            return wp.vec3i()
    return home


@wp.func
def _towards_unseen(grid: Grid, boundary: Boundary, home: wp.vec3i, point: wp.vec3) -> wp.vec3:
    """The way to the nearest of the open cells around a point that `home` does not see, or zeros."""
    sees, way = boundary.sees[kept_index(grid, home)], wp.vec3()
    for n in range(27):
        at = wp.vec3i(point) + step_to(n)
        if wp.max(wp.abs(at - home)) < 2 and not is_seen(sees, at - home) and boundary.sees[kept_index(grid, at)] != 0:
            offset = centre_of(at) - point
            way += offset / (wp.length_sq(offset) * wp.length_sq(offset) + 0.1)
    return wp.normalize(way)


@wp.func
def find_sides(grid: Grid, boundary: Boundary, node: wp.vec3, reach: float) -> Sides:
    """Of a wall whose middle is within `reach`.

    One loop tries each way in turn, because every mention of a distance is compiled anew.
    """
    own, distance = _nearest_exit(grid, boundary, node)
    normal, other = wp.vec3(own.normal), Exit(node, -own.normal, NO_EXIT)
    own_home, other_home = wp.vec3i(node), wp.vec3i(node)
    turn, askew = wp.where(distance > -SHADED, 0, 3), float(-0.1)
    while turn < 3 and other.distance == NO_EXIT:
        way, begin, found = wp.vec3(normal), 0.1 - distance, Exit(own.point, own.normal, own.distance)
        if turn == 1:
            way = -normal
            begin = wp.where(distance > 0.0, distance + 0.3, begin)
        elif turn == 2:  # at a corner the other side lies askew
            way = _towards_unseen(grid, boundary, own_home, node)
            if own.distance == NO_EXIT:  # under a wall that stands on something, it begins with its own cell
                own = Exit(node, normal, 0.5 * THINNEST)
                askew = 1.0
            if distance > RAMP or wp.length_sq(way) == 0.0 or wp.dot(way, normal) > askew:
                break
            begin = 0.1 + wp.abs(distance) / wp.where(distance > 0.0, wp.max(-wp.dot(way, normal), 0.1), 1.0)
        if turn > 0 or own.distance == NO_EXIT:
            end = THICKEST - wp.where(turn == 1 and own.distance != NO_EXIT, own.distance, 0.0)
            found = _exit_along(grid, boundary, node, way, begin, end)
        if found.distance != NO_EXIT:
            home = _home(grid, boundary, found.point)
            if turn == 0 or own.distance == NO_EXIT:
                if turn == 1:  # its nearest face lies on the floor, or on another solid
                    normal = -normal
                    askew = 0.9
                own = found
                own_home = home
            else:
                other = found
                other_home = home
        turn += wp.where(distance > reach - 0.5 * THINNEST, 3, 1)
    offset = wp.where(
        wp.max(own.distance, other.distance) == NO_EXIT, NO_EXIT, 0.5 * wp.abs(other.distance - own.distance)
    )
    if other.distance < own.distance:
        return Sides(other_home, own_home, -normal, offset)
    return Sides(own_home, other_home, normal, offset)
