"""A pool's free entries, as a stack on the device. Who gets which never depends on the order of threads.

In a round, kernels `release` entries and `ask` for some, `settle` runs, and kernels take what is `granted`.
"""

from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import wait_for_block
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program

TEAM = 512  # the one block of threads that settles a round on a GPU
kernel_module(__name__, block=TEAM)


@wp.struct
class Ledger:
    free: int  # entries on the stack
    asked: int  # in the last round
    granted: int
    earlier: int  # grants before that round; it may wrap
    reached: int  # low entries go first, and none from this one on has ever been dealt


@wp.struct
class FreeList:
    stack: wp.array[int]
    released: wp.array[wp.uint8]  # by entry; zero between rounds
    words: wp.array[wp.int64]  # the same, eight at a time
    asked: wp.array[int]  # by asker; zero between rounds
    firsts: wp.array[int]  # by asker: the rank of its first request
    sums: wp.array[wp.vec2i]  # by thread of the team: of releases and requests
    ledger: wp.array[Ledger]


def make_free_list(machine: Machine, capacity: int, askers: int, ledger: wp.array) -> FreeList:
    """`ledger` holds one `Ledger`."""
    free = FreeList()
    free.stack, free.words = machine.zeros(capacity, int), machine.zeros(-(-capacity // 8), wp.int64)
    free.released = wp.array(ptr=free.words.ptr, dtype=wp.uint8, shape=capacity, device=machine.device)
    free.asked, free.firsts = machine.zeros(askers, int), machine.zeros(askers, int)
    free.sums, free.ledger = machine.zeros(TEAM if machine.is_cuda else 1, wp.vec2i), ledger
    free_all(free, capacity)
    return free


def free_all(free: FreeList, reached: int) -> None:
    capacity = len(free.stack)
    free.stack[capacity - reached :].assign(np.arange(reached, dtype=np.int32)[::-1].copy())
    ledger: Any = Ledger
    free.ledger.assign(np.array([(capacity, 0, 0, 0, 0)], ledger.numpy_dtype()))


def settle(program: Program, free: FreeList) -> None:
    program.launch(settle_round, len(free.sums), free)


@wp.func
def release(free: FreeList, entry: int) -> None:
    free.released[entry] = wp.uint8(1)


@wp.func
def ask(free: FreeList, asker: int, count: int) -> None:
    wp.atomic_add(free.asked, asker, count)


@wp.func
def granted(free: FreeList, asker: int, request: int) -> wp.vec2i:
    """The entry for one of an asker's requests, or -1, and a serial number. A shortage is shared out evenly."""
    ledger, rank = free.ledger[0], wp.int64(free.firsts[asker] + request)
    before = int(rank * wp.int64(ledger.granted) // wp.int64(ledger.asked))
    if int((rank + wp.int64(1)) * wp.int64(ledger.granted) // wp.int64(ledger.asked)) == before:
        return wp.vec2i(-1, 0)
    return wp.vec2i(free.stack[ledger.free + ledger.granted - 1 - before], ledger.earlier + before)


@wp.kernel
def settle_round(free: FreeList) -> None:
    me, team, ledger, own = wp.tid(), free.sums.shape[0], free.ledger[0], wp.vec2i()
    words = (ledger.reached + 7) >> 3
    for word in range(me, words, team):
        own[0] += int((free.words[word] * wp.int64(0x0101010101010101)) >> wp.int64(56))  # the sum of its bytes
    for asker in range(me, free.asked.shape[0], team):
        own[1] += free.asked[asker]
    running, step = wp.vec2i(own), int(1)
    while step < team:
        free.sums[me] = running
        wait_for_block()
        if me >= step:
            running += free.sums[me - step]
        wait_for_block()
        step *= 2
    top, rank = ledger.free + running[0] - own[0], running[1] - own[1]
    for word in range(me, wp.where(own[0] > 0, words, 0), team):
        flags = wp.int64(free.words[word])
        if flags != wp.int64(0):
            free.words[word] = wp.int64(0)
            for byte in range(8):
                if int(flags >> wp.int64(8 * byte)) & 1 != 0:
                    free.stack[top] = 8 * word + byte
                    top += 1
    for asker in range(me, wp.where(own[1] > 0, free.asked.shape[0], 0), team):
        free.firsts[asker] = rank
        rank += free.asked[asker]
        free.asked[asker] = 0
    if me == team - 1:
        ledger.earlier += ledger.granted
        ledger.asked = running[1]
        ledger.granted = wp.min(running[1], top)
        ledger.free = top - ledger.granted
        ledger.reached = wp.max(ledger.reached, free.stack.shape[0] - ledger.free)
        free.ledger[0] = ledger
