"""A tick of the water in bricks of 8 x 8 x 8 voxels.

Two neighbours share their water so that their levels meet. A voxel's level is its height, plus its amount, plus a head
that grows while it is overfull. The head so settles at the pressure, and lets water climb the far arm of a tube.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.workers import my_part
from tarnlight.geometry.voxels.nodes import FOAM, LEVELS, WATER
from tarnlight.geometry.voxels.walk import Volume, read_voxel

kernel_module(__name__)

SIDE, DROPS = 8, 512  # voxels along a brick, and in it; x runs fastest
FULL = 4096  # units in a voxel
LEVEL = FULL // LEVELS  # and in the least that is drawn, which is also the film that clings to a floor
FROTHING = FULL // 16  # the least that is drawn as foam while it falls
STIFFNESS = 4  # a head gains one part in this many of the excess each tick; at one it would blow up
MOST = FULL + FULL // 8  # that a voxel takes, or deep water would be squeezed until its head had grown
MOST_HEAD = 16384 * FULL  # that of an overfull pocket would grow for ever
SOLID = 1  # the material beyond the volume
BELOW = 3  # the link after those along x, y and z


@record
class Drop:
    amount: int
    head: int
    shown: wp.int16  # its material in the tree
    is_borne: wp.int16  # by ground or by a full voxel; only then does it spread


@wp.struct
class Brick:
    """One that is awake."""

    slot: int
    corner: wp.vec3i
    links: wp.vec4i  # to the next ones, or -1 for one that is asleep
    is_new: int
    is_stale: int  # the tree may have been edited here
    has_moved: int  # this and the rest are set by a tick
    is_redrawn: int
    is_wet: int


@wp.struct
class Status:
    volume: Volume
    bricks: int
    tick: int
    lower: wp.vec3i  # of a box whose every voxel has been written, and
    upper: wp.vec3i  # its exclusive end


@wp.struct
class Pond:
    status: wp.array[Status]
    bricks: wp.array[Brick]
    drops: wp.array[Drop]  # by slot
    workers: int


@wp.struct
class Source:
    drop: int
    units: int  # a tick


@wp.func
def _material(pond: Pond, voxel: wp.vec3i) -> int:
    return read_voxel(pond.status[0].volume, voxel, SOLID)


@wp.func
def _amount_in(material: int) -> int:
    return LEVEL * wp.max(material - WATER + 1, 0)


@wp.func
def _is_solid(material: int) -> bool:
    return material > 0 and material < FOAM


@wp.func
def _bears(material: int, amount: int) -> bool:
    return _is_solid(material) or amount >= FULL - LEVEL


@wp.func
def _voxel_of(brick: Brick, place: int) -> wp.vec3i:
    return brick.corner + wp.vec3i(place & 7, (place >> 3) & 7, place >> 6)


@wp.kernel
def read_tree(first: int, pond: Pond) -> None:
    """Takes a new brick from the tree, and of a stale one what was written. That water starts at rest."""
    start, end, step = my_part(SIDE * SIDE * pond.status[0].bricks, first + wp.tid(), pond.workers)
    for column in range(start, end, step):
        brick, foot = pond.bricks[column >> 6], (column & 7) | ((column & 56) << 3)
        if brick.is_new + brick.is_stale == 0:
            continue
        voxel, above = _voxel_of(brick, foot), int(0)
        while above % FULL == 0 and _material(pond, voxel + wp.vec3i(0, SIDE + above // FULL, 0)) >= WATER:
            above += _amount_in(_material(pond, voxel + wp.vec3i(0, SIDE + above // FULL, 0)))
        for y in range(SIDE - 1, -1, -1):
            i, material = DROPS * brick.slot + foot + SIDE * y, _material(pond, voxel + wp.vec3i(0, y, 0))
            amount, under = _amount_in(material), _material(pond, voxel + wp.vec3i(0, y - 1, 0))
            above = wp.where(amount == FULL, above, 0)
            at = voxel + wp.vec3i(0, y, 0)
            is_written = wp.min(at - pond.status[0].lower) >= 0 and wp.max(at - pond.status[0].upper) < 0
            if brick.is_new != 0 or is_written or material != int(pond.drops[i].shown):
                is_borne = wp.where(_bears(under, _amount_in(under)), 1, 0)
                pond.drops[i] = Drop(amount, above, wp.int16(material), wp.int16(is_borne))
            above += amount


@wp.kernel
def well_up(pond: Pond, sources: wp.array[Source]) -> None:
    """A spring stalls in a voxel that has no room."""
    for n in range(sources.shape[0]):
        i, units = sources[n].drop, sources[n].units
        if i >= 0 and not _is_solid(int(pond.drops[i].shown)) and pond.drops[i].amount + units <= FULL:
            pond.drops[i].amount = pond.drops[i].amount + units


@wp.func
def _spare(giver: Drop, taker: Drop, axis: int) -> int:
    amount = int(giver.amount)
    if axis != 1:
        amount = wp.where(int(giver.is_borne) != 0 or giver.head > 0, wp.max(amount - LEVEL, 0), 0)
    return wp.min(amount, MOST - taker.amount)


@wp.kernel
def exchange(first: int, pond: Pond, axis: int, turn: int) -> None:
    """Between the voxels of every other pair along an axis. Each pair has one owner, so no unit is lost."""
    start, end, step = my_part(DROPS // 2 * pond.status[0].bricks, first + wp.tid(), pond.workers)
    stride, parity = 1 << (3 * axis), (pond.status[0].tick + turn) & 1
    for pair in range(start, end, step):
        row, low = pair >> 8, pair & (stride - 1)
        place = 2 * ((pair & 255) - low) + low + parity * stride
        is_last = (place >> (3 * axis)) & 7 == 7
        next_row = wp.where(is_last, pond.bricks[row].links[axis], row)
        if next_row < 0:
            continue
        i = DROPS * pond.bricks[row].slot + place
        j = DROPS * pond.bricks[next_row].slot + place + wp.where(is_last, -7 * stride, stride)
        near, far = pond.drops[i], pond.drops[j]
        if near.amount + far.amount > 0 and not (_is_solid(int(near.shown)) or _is_solid(int(far.shown))):
            fall = far.amount + far.head + wp.where(axis == 1, FULL, 0) - near.amount - near.head
            units = wp.clamp(wp.abs(fall) // 2 * wp.sign(fall), -_spare(near, far, axis), _spare(far, near, axis))
            if units != 0:
                pond.drops[i].amount = near.amount + units
                pond.drops[j].amount = far.amount - units
                pond.bricks[row].has_moved = 1
                pond.bricks[next_row].has_moved = 1


@wp.func
def _beside(pond: Pond, brick: Brick, place: int, rise: int) -> wp.vec2i:
    """The material and the amount of the voxel above or below. Only a solid material is sure not to be changing."""
    row, slot = brick.links[wp.where(rise > 0, 1, BELOW)], int(brick.slot)
    if (place >> 3) & 7 == wp.where(rise > 0, 7, 0):
        if row < 0:
            material = _material(pond, _voxel_of(brick, place) + wp.vec3i(0, rise, 0))
            return wp.vec2i(material, _amount_in(material))
        slot = pond.bricks[row].slot
    i = DROPS * slot + (place & ~56) + ((place + SIDE * rise) & 56)
    return wp.vec2i(int(pond.drops[i].shown), pond.drops[i].amount)


@wp.func
def _look(amount: int, above: int, is_falling: bool) -> int:
    """Water under water is shown full. A fall fills every other voxel, so its foam closes the gaps."""
    if is_falling and wp.max(amount, above) >= FROTHING:
        return FOAM
    level = wp.min((amount + LEVEL // 2) // LEVEL, LEVELS)
    return wp.where(level == 0, 0, WATER - 1 + wp.where(above >= LEVEL // 2, LEVELS, level))


@wp.kernel
def settle(first: int, pond: Pond) -> None:
    """Moves each head on, and chooses what to show."""
    start, end, step = my_part(DROPS * pond.status[0].bricks, first + wp.tid(), pond.workers)
    for n in range(start, end, step):
        row, place = n // DROPS, n % DROPS
        brick = pond.bricks[row]
        i = DROPS * brick.slot + place
        drop = pond.drops[i]
        if _is_solid(int(drop.shown)):
            continue
        above = _beside(pond, brick, place, 1)[1]
        if drop.amount + drop.head + int(drop.shown) + above == 0:
            continue
        below, excess = _beside(pond, brick, place, -1), drop.amount - FULL
        head = wp.clamp(drop.head + wp.abs(excess) // STIFFNESS * wp.sign(excess), 0, MOST_HEAD) * wp.min(
            drop.amount, 1
        )
        is_borne = wp.where(_bears(below[0], below[1]), 1, 0)
        shown = _look(drop.amount, above, is_borne == 0 and (below[1] < FULL // 2 or drop.amount < FROTHING))
        pond.drops[i].head = head
        pond.drops[i].shown = wp.int16(shown)
        pond.drops[i].is_borne = wp.int16(is_borne)
        if head != drop.head or is_borne != int(drop.is_borne):
            pond.bricks[row].has_moved = 1
        if shown != int(drop.shown):
            pond.bricks[row].is_redrawn = 1
        if drop.amount + shown > 0:
            pond.bricks[row].is_wet = 1
