"""A pool's free entries, as a stack on the device. Who gets which never depends on the order of threads.

In a round, kernels `release` entries and `ask` for some, `settle` runs, and kernels take what is `granted`.
One block settles a small pool in one launch. A large one takes many blocks, with a scan between their two passes.
"""

from typing import Any

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import wait_for_block
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan

TEAM = 512  # the one block of threads that settles a round on a GPU
MOST_FOR_TEAM = 1 << 21  # entries; a larger pool has a worker for every
SHARE = 64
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
    sums: wp.array[wp.vec2i]  # by worker: of releases and requests
    ledger: wp.array[Ledger]


def make_free_list(machine: Machine, capacity: int, askers: int, ledger: wp.array) -> FreeList:
    """`ledger` holds one `Ledger`."""
    free = FreeList()
    free.stack, free.words = machine.zeros(capacity, int), machine.zeros(-(-capacity // 8), wp.int64)
    free.released = wp.array(ptr=free.words.ptr, dtype=wp.uint8, shape=capacity, device=machine.device)
    free.asked, free.firsts = machine.zeros(askers, int), machine.zeros(askers, int)
    workers = capacity // SHARE if capacity > MOST_FOR_TEAM else TEAM if machine.is_cuda else 1
    free.sums, free.ledger = machine.zeros(workers, wp.vec2i), ledger
    free_all(free, capacity)
    return free


def free_all(free: FreeList, reached: int) -> None:
    capacity = len(free.stack)
    free.stack[capacity - reached :].assign(np.arange(reached, dtype=np.int32)[::-1].copy())
    ledger: Any = Ledger
    free.ledger.assign(np.array([(capacity, 0, 0, 0, 0)], ledger.numpy_dtype()))


def settle(program: Program, free: FreeList) -> None:
    if (workers := len(free.sums)) <= TEAM:
        program.launch(settle_round, workers, free)
        return
    before = program.machine.zeros(workers, wp.vec2i)
    program.launch(tally_shares, workers, free)
    # Neither half of a sum reaches 2^31, so a pair adds up as one long integer.
    pairs = (wp.array(ptr=it.ptr, dtype=wp.int64, shape=workers, device=it.device) for it in (free.sums, before))
    exclusive_scan(program, *pairs)
    program.launch(file_shares, workers, free, before)
    program.launch(close_round, 1, free, before)


def free_from(program: Program, free: FreeList) -> None:
    """Between rounds, for a pool whose live entries have been moved to its start."""
    program.launch(restack, len(free.stack), free)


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
    return nth_grant(free, before)


@wp.func
def nth_grant(free: FreeList, n: int) -> wp.vec2i:
    """The entry and the serial number of one of the last round's grants, whoever asked for it."""
    ledger = free.ledger[0]
    return wp.vec2i(free.stack[ledger.free + ledger.granted - 1 - n], ledger.earlier + n)


@wp.func
def _tally(free: FreeList, words: int, me: int) -> wp.vec2i:
    """The releases and the requests in a worker's share."""
    team, own = free.sums.shape[0], wp.vec2i()
    for word in range(me, words, team):
        own[0] += int((free.words[word] * wp.int64(0x0101010101010101)) >> wp.int64(56))  # the sum of its bytes
    for asker in range(me, free.asked.shape[0], team):
        own[1] += free.asked[asker]
    return own


@wp.func
def _file(free: FreeList, words: int, me: int, own: wp.vec2i, start: wp.vec2i) -> None:
    """Stacks a worker's releases and ranks its requests, from where those of the workers before it end."""
    team, top, rank = free.sums.shape[0], int(start[0]), int(start[1])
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


@wp.func
def _close(free: FreeList, total: wp.vec2i) -> None:
    ledger = free.ledger[0]
    top = ledger.free + total[0]
    ledger.earlier += ledger.granted
    ledger.asked = total[1]
    ledger.granted = wp.min(total[1], top)
    ledger.free = top - ledger.granted
    ledger.reached = wp.max(ledger.reached, free.stack.shape[0] - ledger.free)
    free.ledger[0] = ledger


@wp.func
def _used_words(free: FreeList) -> int:
    return (free.ledger[0].reached + 7) >> 3


@wp.kernel
def settle_round(free: FreeList) -> None:
    """All of a round in one block. Every thread has read the ledger by the first barrier."""
    me, team, words, stacked = wp.tid(), free.sums.shape[0], _used_words(free), int(free.ledger[0].free)
    own = _tally(free, words, me)
    running, step = wp.vec2i(own), int(1)
    while step < team:
        free.sums[me] = running
        wait_for_block()
        if me >= step:
            running += free.sums[me - step]
        wait_for_block()
        step *= 2
    _file(free, words, me, own, wp.vec2i(stacked, 0) + running - own)
    if me == team - 1:
        _close(free, running)


@wp.kernel
def tally_shares(free: FreeList) -> None:
    free.sums[wp.tid()] = _tally(free, _used_words(free), wp.tid())


@wp.kernel
def file_shares(free: FreeList, before: wp.array[wp.vec2i]) -> None:
    me = wp.tid()
    _file(free, _used_words(free), me, free.sums[me], wp.vec2i(free.ledger[0].free, 0) + before[me])


@wp.kernel
def close_round(free: FreeList, before: wp.array[wp.vec2i]) -> None:
    _close(free, before[before.shape[0] - 1] + free.sums[before.shape[0] - 1])


@wp.kernel
def restack(free: FreeList) -> None:
    i = wp.tid()
    free.stack[i] = free.stack.shape[0] - 1 - i
    if i == 0:
        ledger = free.ledger[0]
        ledger.reached = free.stack.shape[0] - ledger.free
        free.ledger[0] = ledger
