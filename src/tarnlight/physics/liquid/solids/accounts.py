"""The impulses on solids that the pressure does not carry, from one substep to the next.

They are the particles' blows, the weight that the faces miss, and each solid's share of what its `waters` lost. What is
owed is paid over the length of the longest substep, so a short one feels the same force as a long one.
"""

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_most, warp_total
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.solids import sample_solid
from tarnlight.physics.liquid.fields import Fields
from tarnlight.physics.liquid.grid import Grid, centre_of, face_of, unit
from tarnlight.physics.liquid.particles import Bins
from tarnlight.physics.liquid.solids.boundary import TOUCHED, WALLED, Boundary, is_marked
from tarnlight.physics.liquid.solids.coupling import (
    BLOWS,
    WEIGHT,
    Coupling,
    exposure_of,
    line_of,
    pressing,
    row_of,
    tally_impulse,
)
from tarnlight.physics.liquid.solids.waters import (
    DRY,
    ONE,
    WET_LEVEL,
    Contact,
    Entry,
    close_entry,
    enter,
    is_at_sea,
    is_free,
    share_of,
)
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells, place_at
from tarnlight.physics.movers import LONGEST_SUBSTEP

kernel_module(__name__, fast_math=False)

Six: Any = wp.types.vector(6, wp.int64)


@wp.struct
class Accounts:
    """By solid, in the units of `Coupling`."""

    owed: wp.array[wp.spatial_vectord]  # impulses that it has yet to feel
    weights: wp.array[wp.spatial_vectord]
    beside: wp.array[wp.spatial_vectord]  # what it feels in this substep, beside the pressure


@wp.kernel
def pay_accounts(coupling: Coupling, accounts: Accounts, movers: int, status: wp.array[Status]) -> None:
    """At the start of a substep, for each solid."""
    solid = wp.tid()
    paid = accounts.owed[solid] * wp.float64(wp.min(status[0].dt / LONGEST_SUBSTEP, 1.0))
    beside = paid - wp.float64(status[0].gravity * status[0].dt) * accounts.weights[solid]
    accounts.owed[solid] = accounts.owed[solid] - paid
    accounts.beside[solid] = beside
    if solid < movers:
        motion = coupling.motions[solid]
        impulse = wp.spatial_vector(wp.vec3(wp.spatial_top(beside)), wp.vec3(wp.spatial_bottom(beside)))
        coupling.motions[solid].velocity = motion.velocity + motion.mobility * impulse


@wp.kernel
def tally_blows(boundary: Boundary, coupling: Coupling, bins: Bins, workers: int, status: wp.array[Status]) -> None:
    """A worker sums those on one solid itself, since all the water on a seabed would otherwise queue for its row."""
    entry, own, sums = Entry(DRY, wp.vec4l()), int(-1), Six()
    start, end, step = my_part(status[0].particles, wp.tid(), workers)
    for i in range(start, end, step):
        blow = bins.blows[i]
        if not is_at_sea(coupling.waters, blow.home):
            entry = enter(coupling.waters, entry, blow.home, -blow.gain, 0.0)
        if blow.solid >= 0:
            # A solid drives the water ahead of it before any pressure acts between them.
            impulse = blow.impulse - wp.where(is_free(coupling.waters, blow.home), blow.gain, wp.vec3())
            line = line_of(boundary, blow.solid, bins.moved[i].position, impulse)
            own = wp.where(own < 0, blow.solid, own)
            if own == blow.solid:
                for k in range(6):
                    sums[k] += wp.int64(wp.rint(line[k] * ONE))
            else:
                tally_impulse(coupling, blow.solid, BLOWS, line)
    close_entry(coupling.waters, entry)
    common = warp_most(own)
    for k in range(wp.where(common < 0, 0, 6)):
        total = warp_total(wp.where(own == common, sums[k], wp.int64(0)))
        if leads_warp():
            wp.atomic_add(coupling.tally, row_of(common) + BLOWS + k, total)
        if own >= 0 and own != common:
            wp.atomic_add(coupling.tally, row_of(own) + BLOWS + k, sums[k])


@wp.func
def _footing(grid: Grid, boundary: Boundary, cell: int, centre: wp.vec3) -> float:
    """The volume of a cell's lower half that is taken by a mover which stands on something else in it."""
    low, high = face_of(grid, cell, 1, 0), face_of(grid, cell, 1, 1)
    floor, mover = boundary.owners[low], boundary.owners[high]
    if mover < 0 or mover >= boundary.solids.movers or floor == mover or boundary.openings[low] > 0.0:
        return 0.0
    depth = float(0.5)
    if floor >= 0:
        depth = sample_solid(boundary.solids, floor, centre, 0.0, 0.5)[3]
    return wp.clamp(depth - boundary.halves[cell][0], 0.0, 0.5 * boundary.covers[high])


@wp.func
def _tally_weight(
    grid: Grid, boundary: Boundary, coupling: Coupling, cell: int, centre: wp.vec3, level: float
) -> float:
    """Pressure acts from cells' centres, as if each open face stood for a cell of water. This is the difference from
    the water that is there, without which buoyancy would rise in steps of a cell."""
    footing, total = _footing(grid, boundary, cell, centre), float(0.0)
    for half in range(2):
        face = face_of(grid, cell, 1, half)
        solid = boundary.owners[face]
        mass = boundary.halves[cell][half] - 0.5 * boundary.openings[face] + float(1 - 2 * half) * footing
        if solid >= 0 and solid < boundary.solids.movers and boundary.solids.items[solid].padding > 0.0:
            area = wp.length(wp.spatial_top(exposure_of(grid, boundary, cell, solid)))
            mass += 0.5 * area * boundary.solids.items[solid].padding  # which displaces no real water
        mass *= wp.clamp(2.0 * level + float(1 - half), 0.0, 1.0)
        tally_impulse(coupling, solid, WEIGHT, mass * pressing(boundary, solid, centre, wp.vec3(unit(1))))
        total += mass
    return total


@wp.kernel
def renew_contacts(
    first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, coupling: Coupling, has_moved: bool
) -> None:
    """Shares out the losses of a substep, if there was one, and weighs the water for the next."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell, weight = cell_at(grid, tiles, n), float(0.0)
        contact = coupling.waters.contacts[cell]
        if has_moved and contact.load > 0.0 and contact.solid >= 0:
            tally_impulse(coupling, contact.solid, BLOWS, wp.spatial_vector(share_of(coupling.waters, cell), wp.vec3()))
        if fields.level[cell] > WET_LEVEL and is_marked(boundary, cell, TOUCHED | WALLED):
            weight = _tally_weight(grid, boundary, coupling, cell, centre_of(place_at(tiles, n)), fields.level[cell])
        if weight != contact.weight or contact.load + wp.length_sq(contact.given) != 0.0:
            coupling.waters.contacts[cell] = Contact(weight, wp.vec3(), 0.0, -1, 0.0)
        coupling.waters.links[cell] = 0


@wp.func
def _six(coupling: Coupling, start: int) -> wp.spatial_vectord:
    sums = wp.spatial_vectord()
    for k in range(6):
        sums[k] = wp.float64(coupling.tally[start + k]) * wp.float64(1.0 / ONE)
    return sums


@wp.kernel
def settle_accounts(coupling: Coupling, accounts: Accounts) -> None:
    """At the end of a substep, or after a tally of the weights alone, for each solid."""
    solid = wp.tid()
    accounts.owed[solid] = accounts.owed[solid] + _six(coupling, row_of(solid) + BLOWS)
    accounts.weights[solid] = _six(coupling, row_of(solid) + WEIGHT)
