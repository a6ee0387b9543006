"""The separate bodies of water, each with an account of the momentum that it loses in a substep.

Transfers between particles and the grid do not quite conserve momentum, at solids and at the surface alike. What a body
of water loses goes to the solids and walls that it presses on, so a cup feels exactly the weight and the slosh of its
own water, and nothing of any other. Wet cells that an open face joins are one body, and its first cell is its *root*.
"""

import warp as wp

from tarnlight.compute.intrinsics import leads_warp, warp_most, warp_total
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.machine import Machine
from tarnlight.compute.workers import add_shared
from tarnlight.physics.liquid.fields import DEEP, Fields, is_given
from tarnlight.physics.liquid.grid import Grid, face_of
from tarnlight.physics.liquid.solids.boundary import Boundary
from tarnlight.physics.liquid.status import Status
from tarnlight.physics.liquid.tiles import Tiles, cell_at, my_cells

kernel_module(__name__, fast_math=False)

ONE = float(1 << 30)
DRY = -1
WET_LEVEL = -0.5  # a cell with a lower level holds no weight
MOST_BALANCE = 4.0  # times the load on a solid; one that drags a film along is pressed by far less than it gives
LIVELY = 0.05  # of the speed of a wave in water one cell deep: slower water has less stake in a loss
LEAST_STIR = 1.0e-4
CELL_BYTES = 64


@record
class Contact:
    """A cell's dealings with solids and walls in a substep. Only the thread that has the cell writes it."""

    weight: float  # the mass that rests on them unseen by the faces
    given: wp.vec3  # the impulse of its pressure and its viscous drag
    load: float  # the pressure's impulse without regard to direction
    solid: int  # that bears most of the load, or -1 for the walls
    stir: float  # its stake in a loss for each unit of load


@wp.struct
class Waters:
    """By cell; empty in a scene with no solids."""

    contacts: wp.array[Contact]
    links: wp.array[int]  # how far back an earlier cell of its body lies; once booked, how far its root does, or DRY
    sums: wp.array[wp.int64]  # four by root, in fixed point: the momentum lost, and the stakes in it
    at_sea: wp.array[wp.uint8]  # by root: 1 if the waves drive any of its cells; empty if there are none


@record
class Entry:
    """A worker's sums on their way to a root, or to none if that is DRY."""

    root: int
    sums: wp.vec4l


def make_waters(machine: Machine, cells: int, has_sea: bool) -> Waters:
    waters = Waters()
    waters.contacts, waters.links = machine.zeros(cells, Contact), machine.zeros(cells, int)
    waters.sums = machine.zeros(4 * cells, wp.int64)
    waters.at_sea = machine.zeros(cells * has_sea, wp.uint8)
    return waters


@wp.func
def _is_wet(fields: Fields, cell: int) -> bool:
    """Spray is not: it takes nothing from the grid, so it joins nothing."""
    return fields.grip[cell] > -DEEP or fields.level[cell] > WET_LEVEL


@wp.func
def _is_joined(grid: Grid, boundary: Boundary, fields: Fields, cell: int, axis: int) -> bool:
    """Whether a wet cell is one with the cell before it."""
    if boundary.openings[3 * cell + axis] == 0.0:
        return False
    return _is_wet(fields, cell - grid.stride[axis])


@wp.func
def _unite(waters: Waters, cell: int, earlier: int) -> None:
    """A cell keeps the earlier of its old link and its new one, and those two are then united. Links only lengthen,
    so the order of threads changes the trees and not their roots."""
    late, early = int(cell), int(earlier)
    while late != early:
        old = wp.atomic_max(waters.links, late, late - early)
        other = wp.where(old == 0, early, late - old)
        late = wp.max(other, early)
        early = wp.min(other, early)


@wp.kernel
def join_waters(first: int, grid: Grid, tiles: Tiles, boundary: Boundary, fields: Fields, waters: Waters) -> None:
    """From links of zero. A face is passed over if the three other sides of a square of cells join the same two."""
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if not _is_wet(fields, cell):
            continue
        joins = wp.vec3i()
        for axis in range(3):
            joins[axis] = int(_is_joined(grid, boundary, fields, cell, axis))
        for axis in range(3):
            before, is_needed = cell - grid.stride[axis], bool(joins[axis] != 0)
            for other in range(axis + 1, 3):
                if is_needed and joins[other] != 0 and boundary.openings[3 * (cell - grid.stride[other]) + axis] > 0.0:
                    is_needed = not _is_joined(grid, boundary, fields, before, other)
            if is_needed:
                _unite(waters, cell, before)
        if joins == wp.vec3i():  # as at every root
            for k in range(4):
                waters.sums[4 * cell + k] = wp.int64(0)
            if waters.at_sea.shape[0] > 0:
                waters.at_sea[cell] = wp.uint8(0)


@wp.func
def _find_root(waters: Waters, cell: int) -> int:
    """Each step is written down, which shortens the way for other threads."""
    root = cell - waters.links[cell]
    link = waters.links[root]
    while link != 0:
        root -= link
        waters.links[cell] = cell - root
        link = waters.links[root]
    return root


@wp.func
def _post(waters: Waters, root: int, sums: wp.vec4l) -> None:
    for k in range(4):
        if root != DRY and sums[k] != wp.int64(0):
            add_shared(waters.sums, 4 * root + k, sums[k])


@wp.func
def enter(waters: Waters, entry: Entry, cell: int, lost: wp.vec3, stake: float) -> Entry:
    """Adds to the account of a cell's body, once its root is known."""
    link = waters.links[cell]
    if link == DRY:
        return entry
    sums = wp.vec4l(wp.vec4(lost[0], lost[1], lost[2], stake) * ONE)
    if cell - link == entry.root:
        return Entry(entry.root, entry.sums + sums)
    _post(waters, entry.root, entry.sums)
    return Entry(cell - link, sums)


@wp.func
def close_entry(waters: Waters, entry: Entry) -> None:
    """A whole warp calls it together, and mostly makes one addition."""
    root, total = warp_most(entry.root), wp.vec4l()
    for k in range(4):
        total[k] = warp_total(wp.where(entry.root == root, entry.sums[k], wp.int64(0)))
    if leads_warp():
        _post(waters, root, total)
    if entry.root != root:
        _post(waters, entry.root, entry.sums)


@wp.func
def _stir(grid: Grid, fields: Fields, cell: int, gravity: float) -> float:
    """Momentum is lost where water moves, so a solid in a calm reach is spared the losses of a distant splash."""
    squares = float(0.0)
    for axis in range(3):
        for side in range(2):
            speed = fields.faces[face_of(grid, cell, axis, side)][0]
            squares += 0.5 * speed * speed
    return wp.clamp(squares / wp.max(LIVELY * LIVELY * gravity, 1.0e-12), LEAST_STIR, 1.0)


@wp.kernel
def book_contacts(
    first: int, grid: Grid, tiles: Tiles, fields: Fields, waters: Waters, status: wp.array[Status]
) -> None:
    """After the projection. It finds each cell's root too."""
    fall, entry = status[0].gravity * status[0].dt, Entry(DRY, wp.vec4l())
    start, end, step = my_cells(tiles, first + wp.tid(), 1)
    for n in range(start, end, step):
        cell = cell_at(grid, tiles, n)
        if _is_wet(fields, cell):
            waters.links[cell] = cell - _find_root(waters, cell)
            contact, stir = waters.contacts[cell], float(0.0)
            if contact.load > 0.0:
                stir = _stir(grid, fields, cell, status[0].gravity)
                waters.contacts[cell].stir = stir
            lost = wp.vec3(0.0, fall * contact.weight, 0.0) - contact.given
            entry = enter(waters, entry, cell, lost, stir * contact.load)
            if is_given(fields, cell):  # threads that meet here all write the same value
                waters.at_sea[cell - waters.links[cell]] = wp.uint8(1)
        else:
            waters.links[cell] = DRY
    close_entry(waters, entry)


@wp.func
def is_at_sea(waters: Waters, cell: int) -> bool:
    """Whether its body has cells that the waves drive, which then take its losses."""
    link = waters.links[cell]
    return waters.at_sea.shape[0] > 0 and link != DRY and waters.at_sea[cell - link] != wp.uint8(0)


@wp.func
def is_free(waters: Waters, cell: int) -> bool:
    """Whether its body presses on nothing, so that no solid has a stake in what it loses."""
    link = waters.links[cell]
    return link != DRY and waters.sums[4 * (cell - link) + 3] == wp.int64(0) and not is_at_sea(waters, cell)


@wp.func
def share_of(waters: Waters, cell: int) -> wp.vec3:
    """What a cell's solid is owed of its body's loss, once all is booked."""
    if waters.links[cell] == DRY or is_at_sea(waters, cell):
        return wp.vec3()
    start = 4 * (cell - waters.links[cell])
    lost = wp.vec3(float(waters.sums[start]), float(waters.sums[start + 1]), float(waters.sums[start + 2]))
    contact, stakes = waters.contacts[cell], wp.max(float(waters.sums[start + 3]), 1.0)
    return lost * contact.load * wp.min(contact.stir / stakes, MOST_BALANCE / wp.max(wp.max(wp.abs(lost)), 1.0))
