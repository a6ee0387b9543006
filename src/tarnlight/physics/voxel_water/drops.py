"""A tick of the water in bricks of 8 x 8 x 8 voxels.

Two neighbours share their water so that their levels meet. A voxel's level is its height, plus its amount, plus a head
that grows while it is overfull. The head so settles at the pressure, and lets water climb the far arm of a tube.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.workers import my_part
from tarnlight.geometry.voxels.nodes import FOAM, LEVELS, WATER
from tarnlight.geometry.voxels.reading import read_voxel
from tarnlight.physics.voxel_water.bricks import BELOW, DROPS, LISTED, SIDE, Brick, Drop, Pond, awake_slot

kernel_module(__name__)

FULL = 4096  # units in a voxel
LEVEL = FULL // LEVELS  # and in the least that is drawn, which is also the film that clings to a floor
FROTHING = FULL // 16  # the least that is drawn as foam while it falls
STIFFNESS = 4  # a head gains one part in this many of the excess each tick; at one it would blow up
MOST = FULL + FULL // 8  # that a voxel takes, or deep water would be squeezed until its head had grown
MOST_HEAD = 16384 * FULL  # that of an overfull pocket would grow for ever
SOLID = 1  # the material beyond the volume


@wp.func
def drop_at(slot: int, voxel: wp.vec3i) -> int:
    return DROPS * slot + (voxel[0] & 7) + 8 * (voxel[1] & 7) + 64 * (voxel[2] & 7)


@wp.func
def _material(pond: Pond, voxel: wp.vec3i) -> int:
    return read_voxel(pond.order[0].volume, voxel, SOLID)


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
    start, end, step = my_part(SIDE * SIDE * pond.counts[LISTED], first + wp.tid(), pond.workers)
    for column in range(start, end, step):
        slot, foot = pond.awake[column >> 6], (column & 7) | ((column & 56) << 3)
        brick = pond.bricks[slot]
        if brick.is_new + brick.is_stale == 0:
            continue
        voxel, above = _voxel_of(brick, foot), int(0)
        while above % FULL == 0 and _material(pond, voxel + wp.vec3i(0, SIDE + above // FULL, 0)) >= WATER:
            above += _amount_in(_material(pond, voxel + wp.vec3i(0, SIDE + above // FULL, 0)))
        for y in range(SIDE - 1, -1, -1):
            i, material = DROPS * slot + foot + SIDE * y, _material(pond, voxel + wp.vec3i(0, y, 0))
            amount, under = _amount_in(material), _material(pond, voxel + wp.vec3i(0, y - 1, 0))
            above = wp.where(amount == FULL, above, 0)
            at = voxel + wp.vec3i(0, y, 0)
            is_written = wp.min(at - pond.order[0].lower) >= 0 and wp.max(at - pond.order[0].upper) < 0
            if (
                brick.is_new != 0
                or (is_written and pond.order[0].is_whole != 0)
                or material != int(pond.drops[i].shown)
            ):
                is_borne = wp.where(_bears(under, _amount_in(under)), 1, 0)
                pond.drops[i] = Drop(above, wp.int16(amount), wp.uint8(material), wp.uint8(is_borne))
            above += amount


@wp.kernel
def well_up(pond: Pond) -> None:
    """A spring stalls in a voxel that has no room. Parts of a unit carry over to later ticks."""
    if wp.tid() < pond.order[0].springs:
        spring, tick = pond.springs[wp.tid()], pond.order[0].tick
        slot = awake_slot(pond, spring.voxel)
        i = drop_at(slot, spring.voxel)
        amount = int(pond.drops[i].amount) + int(
            wp.floor((tick + wp.float64(1.0)) * spring.units) - wp.floor(tick * spring.units)
        )
        pond.bricks[slot].has_moved = 1
        if not _is_solid(int(pond.drops[i].shown)) and amount <= FULL:
            pond.drops[i].amount = wp.int16(amount)


@wp.func
def _spare(giver: Drop, taker: Drop, axis: int) -> int:
    amount = int(giver.amount)
    if axis != 1:
        amount = wp.where(int(giver.is_borne) != 0 or giver.head > 0, wp.max(amount - LEVEL, 0), 0)
    return wp.min(amount, MOST - int(taker.amount))


@wp.func
def _note_move(pond: Pond, slot: int) -> None:
    if pond.bricks[slot].has_moved == 0:
        pond.bricks[slot].has_moved = 1


@wp.kernel
def exchange(first: int, pond: Pond, axis: int, turn: int) -> None:
    """Between the voxels of every other pair along an axis. Each pair has one owner, so no unit is lost."""
    start, end, step = my_part(DROPS // 2 * pond.counts[LISTED], first + wp.tid(), pond.workers)
    stride, parity = 1 << (3 * axis), (pond.order[0].volume.tick + turn) & 1
    for pair in range(start, end, step):
        slot, low = pond.awake[pair >> 8], pair & (stride - 1)
        place = 2 * ((pair & 255) - low) + low + parity * stride
        is_last = (place >> (3 * axis)) & 7 == 7
        other = wp.where(is_last, pond.bricks[slot].links[axis], slot)
        if other < 0:
            continue
        i, j = DROPS * slot + place, DROPS * other + place + wp.where(is_last, -7 * stride, stride)
        near, far = pond.drops[i], pond.drops[j]
        here, there = int(near.amount), int(far.amount)
        if here + there > 0 and not (_is_solid(int(near.shown)) or _is_solid(int(far.shown))):
            fall = there + far.head + wp.where(axis == 1, FULL, 0) - here - near.head
            units = wp.clamp(wp.abs(fall) // 2 * wp.sign(fall), -_spare(near, far, axis), _spare(far, near, axis))
            if units != 0:
                pond.drops[i].amount = wp.int16(here + units)
                pond.drops[j].amount = wp.int16(there - units)
                _note_move(pond, slot)
                _note_move(pond, other)


@wp.func
def _beside(pond: Pond, own: int, place: int, rise: int) -> wp.vec2i:
    """The material and the amount of the voxel above or below. Only a solid material is sure not to be changing."""
    slot = int(own)
    if (place >> 3) & 7 == wp.where(rise > 0, 7, 0):
        slot = pond.bricks[own].links[wp.where(rise > 0, 1, BELOW)]
        if slot < 0:
            material = _material(pond, _voxel_of(pond.bricks[own], place) + wp.vec3i(0, rise, 0))
            return wp.vec2i(material, _amount_in(material))
    drop = pond.drops[DROPS * slot + (place & ~56) + ((place + SIDE * rise) & 56)]
    return wp.vec2i(int(drop.shown), int(drop.amount))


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
    start, end, step = my_part(DROPS * pond.counts[LISTED], first + wp.tid(), pond.workers)
    for n in range(start, end, step):
        slot, place = pond.awake[n // DROPS], n % DROPS
        i = DROPS * slot + place
        drop = pond.drops[i]
        if _is_solid(int(drop.shown)):
            continue
        amount, above = int(drop.amount), _beside(pond, slot, place, 1)[1]
        if amount + drop.head + int(drop.shown) + above == 0:
            continue
        below, excess = _beside(pond, slot, place, -1), amount - FULL
        head = wp.clamp(drop.head + wp.abs(excess) // STIFFNESS * wp.sign(excess), 0, MOST_HEAD) * wp.min(amount, 1)
        is_borne = wp.where(_bears(below[0], below[1]), 1, 0)
        shown = _look(amount, above, is_borne == 0 and (below[1] < FULL // 2 or amount < FROTHING))
        if head != drop.head or is_borne != int(drop.is_borne):
            pond.drops[i].head = head
            pond.drops[i].is_borne = wp.uint8(is_borne)
            _note_move(pond, slot)
        if shown != int(drop.shown):
            pond.drops[i].shown = wp.uint8(shown)
            pond.bricks[slot].is_redrawn = 1
        if amount + shown > 0 and pond.bricks[slot].is_wet == 0:
            pond.bricks[slot].is_wet = 1
