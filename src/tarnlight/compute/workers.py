"""Kernels whose count lives on the device: a fixed number of workers share whatever there is to do."""

# mypy: disable-error-code="empty-body"

import warp as wp

from tarnlight.compute.intrinsics import WARP, either, on_cuda
from tarnlight.compute.kernels import BLOCK
from tarnlight.compute.machine import Machine

MOST_GPU_WORKERS = 1 << 18  # about as many threads as an H200 holds at once
WORTH_THREADS = 16384  # items; the CPU does fewer sooner than it wakes a second thread


def count_workers(machine: Machine, expected: int) -> int:
    """For about `expected` items. Launch them with `spread(kernel, workers, ..., grain=1)`."""
    if machine.is_cuda:
        return min(max(-(-expected // BLOCK), 128) * BLOCK, MOST_GPU_WORKERS)
    return 2 * machine.threads if expected >= WORTH_THREADS and machine.threads > 1 else 1


@wp.func
def my_part(count: int, worker: int, workers: int) -> tuple[int, int, int]:
    """The start, end and step of a worker's items. A GPU's threads interleave, and the CPU's each take one stretch."""
    if on_cuda():
        return worker, count, workers
    length = (count + workers - 1) // workers
    return worker * length, wp.min((worker + 1) * length, count), 1


@wp.func
def my_warps_part(count: int, worker: int, workers: int) -> tuple[int, int, int]:
    """The same, for items that each take a whole warp."""
    lanes = wp.where(on_cuda(), WARP, 1)
    start, end, step = my_part(count, worker // lanes, workers // lanes)
    return start, end, step


@wp.func_native(either("return threadIdx.x & 31;", "return 0;"))
def _lane() -> int: ...


@wp.func
def my_lane() -> tuple[int, int]:
    """A thread's place in its warp, and the warp's size."""
    return _lane(), wp.where(on_cuda(), WARP, 1)


@wp.func_native(either("return atomicAdd(counts.data + i, n);", "return __atomic_fetch_add(counts.data + i, n, 0);"))
def take_shared(counts: wp.array[int], i: int, n: int) -> int:
    """Adds to a counter and returns what it was, atomically on the CPU too."""


@wp.func_native(either("wp::atomic_add(sums.data + i, value);", "__atomic_fetch_add(sums.data + i, value, 0);"))
def add_shared(sums: wp.array[wp.int64], i: int, value: wp.int64) -> None:
    """Atomic on the CPU too, where it is slow: for a worker's total, in a kernel that is spread."""


@wp.func_native(either("atomicMax(maxima.data + i, value);", "__atomic_fetch_max(maxima.data + i, value, 0);"))
def raise_shared(maxima: wp.array[int], i: int, value: int) -> None: ...


@wp.func_native(
    either(
        "atomicMax((long long*)maxima.data + i, (long long)value);", "__atomic_fetch_max(maxima.data + i, value, 0);"
    )
)
def raise_shared_long(maxima: wp.array[wp.int64], i: int, value: wp.int64) -> None: ...
