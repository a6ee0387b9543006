"""The bricks of 8 x 8 x 8 voxels that hold disturbed water. Those that moved, and those beside them, are *awake*.

A *census* hashes them afresh, with the larger cubes around those that are awake. It changes nothing else, so one that
finds too little room can be taken again. Then `list_bricks` acts on it. Nothing depends on which brick gets which slot.
"""

import warp as wp

from tarnlight.compute.intrinsics import take_number
from tarnlight.compute.kernels import kernel_module, record
from tarnlight.compute.random import combine
from tarnlight.compute.workers import my_part
from tarnlight.geometry.lattice import coordinates
from tarnlight.geometry.voxels.nodes import FOAM, holds_any
from tarnlight.geometry.voxels.reading import Volume, nodes_of

kernel_module(__name__)

SIDE, DROPS = 8, 512  # voxels along a brick, and in it; x runs fastest
BITS = 14  # of each coordinate in a key, after the side of its cube
ENTRIES, MOST_PROBES = 4, 256  # for each slot; a census fits if it has no more bricks than slots, nor more cubes
BRICKS, CUBES, AWAKE, STALE, FREE, TAKEN, LISTED, COUNTS = range(8)
BELOW = 3  # the link after those along x, y and z


@record
class Drop:
    head: int
    amount: wp.int16
    shown: wp.uint8  # its material in the tree
    is_borne: wp.uint8  # by ground or by a full voxel; only then does it spread


@wp.struct
class Brick:
    corner: wp.vec3i
    has_moved: int
    is_wet: int
    is_live: int
    links: wp.vec4i  # to the next ones' slots, or -1 for one that is asleep
    is_new: int
    is_stale: int  # the tree may have been edited here
    is_redrawn: int


@wp.struct
class Order:
    volume: Volume
    tick: wp.float64
    springs: int
    lower: wp.vec3i  # of a box that has been edited, and
    upper: wp.vec3i  # its exclusive end
    is_whole: int  # it was filled with one material
    first: wp.vec3i  # of the bricks to search for water that only the tree holds, and
    searched: wp.vec3i  # their number


@wp.struct
class Spring:
    voxel: wp.vec3i
    units: wp.float64  # a tick


@wp.struct
class Pond:
    order: wp.array[Order]
    springs: wp.array[Spring]
    counts: wp.array[int]
    keys: wp.array[wp.int64]  # by entry; zero where that is free
    slots: wp.array[int]  # plus one, so zero for none
    marks: wp.array[int]  # twice as long: whether each entry is awake, and whether it is stale
    free: wp.array[int]
    awake: wp.array[int]
    bricks: wp.array[Brick]  # by slot
    drops: wp.array[Drop]
    workers: int


@wp.func
def _key_of(voxel: wp.vec3i, side: int) -> wp.int64:
    key = wp.int64(side)
    for axis in range(3):
        key = (key << wp.int64(BITS)) | wp.int64(voxel[axis] & -side)
    return key


@wp.func
def _probe(pond: Pond, key: wp.int64, attempt: int) -> int:
    start = combine(combine(wp.uint32(0), int(key)), int(key >> wp.int64(32)))
    return int((start + wp.uint32(attempt)) % wp.uint32(pond.keys.shape[0]))


@wp.func
def find(pond: Pond, voxel: wp.vec3i, side: int) -> int:
    """The entry of the brick or larger cube around a voxel, or -1."""
    key = _key_of(voxel, side)
    for attempt in range(MOST_PROBES):
        entry = _probe(pond, key, attempt)
        if pond.keys[entry] == key or pond.keys[entry] == wp.int64(0):
            return wp.where(pond.keys[entry] == key, entry, -1)
    return -1


@wp.func
def _is_inside(pond: Pond, voxel: wp.vec3i) -> bool:
    return wp.min(voxel) >= 0 and wp.min(pond.order[0].volume.shape - voxel) > 0


@wp.func
def awake_slot(pond: Pond, voxel: wp.vec3i) -> int:
    """Of the brick around a voxel, or -1."""
    entry = int(-1)
    if _is_inside(pond, voxel):
        entry = find(pond, voxel, SIDE)
    if entry < 0 or pond.marks[2 * entry] == 0:
        return -1
    return pond.slots[entry] - 1


@wp.func
def _enter(pond: Pond, voxel: wp.vec3i, side: int) -> int:
    """In a table that is too full it counts the key all the same, and gives some other entry."""
    key, entry, held = _key_of(voxel, side), int(0), wp.int64(-1)
    for attempt in range(MOST_PROBES):
        entry = _probe(pond, key, attempt)
        held = wp.atomic_cas(pond.keys, entry, wp.int64(0), key)
        if held == key or held == wp.int64(0):
            break
    if held != key and side == SIDE:
        take_number(pond.counts, BRICKS)
    elif held != key:
        take_number(pond.counts, CUBES)
    return entry


@wp.func
def _neighbour(voxel: wp.vec3i, n: int) -> wp.vec3i:
    """In the order of the links, then the other two, then the voxel itself."""
    return voxel + SIDE * wp.vec3i(int(n == 0) - int(n == 4), int(n == 1) - int(n == BELOW), int(n == 2) - int(n == 5))


@wp.func
def _wake(pond: Pond, voxel: wp.vec3i) -> None:
    side = int(SIDE)
    while _is_inside(pond, voxel) and side <= wp.max(1 << (2 * pond.order[0].volume.depth - 2), SIDE):
        if wp.atomic_exch(pond.marks, 2 * _enter(pond, voxel, side), 1) != 0:
            return
        if side == SIDE:
            take_number(pond.counts, AWAKE)
        side = wp.where(side == SIDE, 16, 4 * side)


@wp.func
def _mark_stale(pond: Pond, corner: wp.vec3i) -> None:
    pond.marks[2 * _enter(pond, corner, SIDE) + 1] = 1
    pond.counts[STALE] = 1


@wp.kernel
def clear_census(pond: Pond) -> None:
    entry = wp.tid()
    pond.keys[entry] = wp.int64(0)
    pond.slots[entry] = 0
    for mark in range(2):
        pond.marks[2 * entry + mark] = 0
    if entry < COUNTS:
        pond.counts[entry] = 0


@wp.kernel
def count_bricks(pond: Pond) -> None:
    """Eight threads a slot."""
    slot, n = wp.tid() >> 3, wp.tid() & 7
    brick, order = pond.bricks[slot], pond.order[0]
    is_stale = (
        wp.min(order.upper - order.lower) > 0
        and wp.min(wp.min(brick.corner + wp.vec3i(SIDE) - order.lower, order.upper - brick.corner)) >= 0
    )
    if brick.is_live == 0:
        if n == 7:
            pond.free[take_number(pond.counts, FREE)] = slot
    elif n == 7:
        pond.slots[_enter(pond, brick.corner, SIDE)] = slot + 1
        if is_stale:
            _mark_stale(pond, brick.corner)
    elif brick.has_moved != 0 or is_stale:
        _wake(pond, _neighbour(brick.corner, n))


@wp.kernel
def count_sources(pond: Pond) -> None:
    """The springs, and the water that an edit has disturbed."""
    order = pond.order[0]
    start, end, step = my_part(7 * order.springs, wp.tid(), pond.workers)
    for i in range(start, end, step):
        voxel = pond.springs[i // 7].voxel
        _wake(pond, _neighbour(wp.vec3i(voxel[0] & -SIDE, voxel[1] & -SIDE, voxel[2] & -SIDE), i % 7))
    nodes = nodes_of(order.volume)
    start, end, step = my_part(order.searched[0] * order.searched[1] * order.searched[2], wp.tid(), pond.workers)
    for i in range(start, end, step):
        corner = SIDE * (order.first + coordinates(order.searched, i))
        if holds_any(nodes, order.volume.depth, corner, 3, wp.vec2i(FOAM, 256)):
            _mark_stale(pond, corner)
            for n in range(7):
                _wake(pond, _neighbour(corner, n))


@wp.kernel
def list_bricks(pond: Pond) -> None:
    """A thread an entry. It gives each brick that is awake a slot, and drops those that are asleep and dry."""
    entry = wp.tid()
    key, slot = pond.keys[entry], pond.slots[entry] - 1
    if key >> wp.int64(3 * BITS) != wp.int64(SIDE):
        return
    if pond.marks[2 * entry] == 0:
        pond.bricks[slot].is_live = pond.bricks[slot].is_wet
        return
    brick = Brick()
    if slot < 0:
        slot = pond.free[take_number(pond.counts, TAKEN)]
        pond.slots[entry] = slot + 1
        for axis in range(3):
            brick.corner[axis] = int(key >> wp.int64(BITS * (2 - axis))) & ((1 << BITS) - 1)
        brick.is_live = 1
        brick.is_wet = 1
        brick.is_new = 1
        pond.bricks[slot] = brick
    pond.bricks[slot].is_new = brick.is_new
    pond.bricks[slot].is_stale = pond.marks[2 * entry + 1]
    pond.bricks[slot].has_moved = pond.bricks[slot].has_moved | pond.marks[2 * entry + 1]
    pond.awake[take_number(pond.counts, LISTED)] = slot


@wp.kernel
def link_bricks(pond: Pond) -> None:
    """Four threads a slot, as a tick begins."""
    row, n = wp.tid() >> 2, wp.tid() & 3
    if row < pond.counts[LISTED]:
        slot = pond.awake[row]
        pond.bricks[slot].links[n] = awake_slot(pond, _neighbour(pond.bricks[slot].corner, n))
        pond.bricks[slot].has_moved = 0
        pond.bricks[slot].is_redrawn = 0
        pond.bricks[slot].is_wet = 0
