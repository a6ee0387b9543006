"""Threads that work together inside one kernel: an *octet* of eight, a *team* that is a block, and the whole grid.

On the CPU each is a single thread, so one function serves both devices.
"""

# mypy: disable-error-code="empty-body"

import warp as wp

from tarnlight.compute.intrinsics import WARP, either, on_cuda, wait_for_block, warp_sum
from tarnlight.compute.workers import my_part

TEAM = 512
PATIENCE = 1 << 25  # looks at a barrier, which take a GPU some ten seconds


@wp.func
def my_octets(count: int, thread: int, threads: int) -> tuple[int, int, int]:
    """As `my_part`, for items that each take an octet."""
    shift = wp.where(on_cuda(), 3, 0)
    start, end, step = my_part(count, thread >> shift, threads >> shift)
    return start, end, step


@wp.func
def my_eighths(thread: int) -> tuple[int, int]:
    """The start and step of a thread's share of eight items."""
    return wp.where(on_cuda(), thread & 7, 0), wp.where(on_cuda(), 8, 1)


@wp.func_native(
    either(
        "for (int step = 4; step > 0; step /= 2) value += __shfl_xor_sync(0xffu << (threadIdx.x & 24), value, step);"
        " return value;",
        "return value;",
    )
)
def octet_sum(value: float) -> float: ...


@wp.func_native(either("__shared__ float4 box[16]; return (wp::uint64)box;", "return 0;"))
def _box() -> wp.uint64: ...


@wp.func_native("((wp::vec4*)box)[i] = value;")
def _post(box: wp.uint64, i: int, value: wp.vec4) -> None: ...


@wp.func_native("return ((wp::vec4*)box)[i];")
def _posted(box: wp.uint64, i: int) -> wp.vec4: ...


@wp.func
def _warp_sums(value: wp.vec4) -> wp.vec4:
    return wp.vec4(warp_sum(value[0]), warp_sum(value[1]), warp_sum(value[2]), warp_sum(value[3]))


@wp.func
def team_sum(value: wp.vec4, lane: int) -> wp.vec4:
    """In a fixed order, for each of the team's threads."""
    if not on_cuda():
        return value
    box, total = _box(), _warp_sums(value)
    wait_for_block()
    if lane % WARP == 0:
        _post(box, lane // WARP, total)
    wait_for_block()
    return _warp_sums(wp.where(lane % WARP < TEAM // WARP, _posted(box, lane % (TEAM // WARP)), wp.vec4()))


_ARRIVE = 'asm volatile("atom.add.release.gpu.s32 %0, [%1], %2;" : "=r"(seen) : "l"(gate.data), "r"(count) : "memory");'
_LOOK = 'asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(gate.data) : "memory");'


@wp.func_native(either(f"int seen; {_ARRIVE} return seen;", "return 0;"))
def _arrive(gate: wp.array[int], count: int) -> int: ...


@wp.func_native(either(f"int seen; {_LOOK} return seen;", "return -1;"))
def _look(gate: wp.array[int]) -> int: ...


@wp.func_native(either("__trap();", ""))
def _abort() -> None: ...


@wp.func
def wait_for_grid(gate: wp.array[int], thread: int, teams: int) -> None:
    """For a kernel with no more teams than the GPU has processors. Together their arrivals flip the gate's sign."""
    wait_for_block()
    if thread % TEAM == 0:
        before, looks = _arrive(gate, wp.where(thread == 0, 0x7FFFFFFF - teams + 2, 1)), int(0)
        while (before ^ _look(gate)) >= 0:
            looks += 1
            if looks == PATIENCE:
                _abort()
    wait_for_block()
