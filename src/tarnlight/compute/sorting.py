"""A stable sort of short keys, made of the shared scan, that allocates nothing.

In each pass a worker counts the digits of its stretch of entries, a scan turns all the counts into places, and the
worker deals its entries out in order. No two workers write one place, so it needs no atomics.
"""

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan

kernel_module(__name__)

DIGIT_BITS, PASSES = 5, 3
DIGITS, KEY_BITS = 1 << DIGIT_BITS, DIGIT_BITS * PASSES
STRETCH = 128


class Sorter:
    """Fill `pairs` with keys and values. After its launches `ordered` holds them by key, and `pairs` is spoilt."""

    def __init__(self, machine: Machine, count: int) -> None:
        self._workers = -(-count // STRETCH)
        self.pairs, self.ordered = (machine.zeros(count, wp.vec2i) for _ in range(2))
        self._counts, self._starts = (machine.zeros(DIGITS * self._workers, int) for _ in range(2))

    def add_to(self, program: Program) -> None:
        source, target, workers = self.pairs, self.ordered, self._workers
        for shift in range(0, KEY_BITS, DIGIT_BITS):
            program.call(self._counts.zero_)
            program.spread(count_digits, workers, source, shift, self._counts, grain=256)
            exclusive_scan(program, self._counts, self._starts)
            program.spread(deal_digits, workers, source, shift, self._starts, target, grain=256)
            source, target = target, source
        assert source is self.ordered


@wp.func
def _counter(key: int, shift: int, worker: int, counters: int) -> int:
    return ((key >> shift) & (DIGITS - 1)) * (counters // DIGITS) + worker


@wp.kernel
def count_digits(first: int, pairs: wp.array[wp.vec2i], shift: int, counts: wp.array[int]) -> None:
    worker = first + wp.tid()
    for i in range(STRETCH * worker, wp.min(STRETCH * (worker + 1), pairs.shape[0])):
        at = _counter(pairs[i][0], shift, worker, counts.shape[0])
        counts[at] = counts[at] + 1


@wp.kernel
def deal_digits(
    first: int, pairs: wp.array[wp.vec2i], shift: int, starts: wp.array[int], dealt: wp.array[wp.vec2i]
) -> None:
    worker = first + wp.tid()
    for i in range(STRETCH * worker, wp.min(STRETCH * (worker + 1), pairs.shape[0])):
        at = _counter(pairs[i][0], shift, worker, starts.shape[0])
        dealt[starts[at]] = pairs[i]
        starts[at] = starts[at] + 1
