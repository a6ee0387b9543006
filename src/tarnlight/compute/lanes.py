"""Threads that work as a team. On the CPU a team is a single thread, so one kernel serves both devices."""

import warp as wp

WARP = 32  # the threads of a CUDA warp


@wp.func_native("""
#if defined(__CUDA_ARCH__)
__syncthreads();
#endif
""")
def wait_for_block() -> None: ...


@wp.func_native("""
#if defined(__CUDA_ARCH__)
for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffffu, value, step);
#endif
return value;
""")
def warp_sum(value: float) -> float:  # type: ignore[empty-body]
    """The sum over a whole warp, in a fixed order, for each of its threads."""
    ...
