"""Single instructions that Warp does not offer. Its own `min` allows for NaN, and its loads for writes by other
threads, and in the innermost loops that is much of the work."""

# mypy: disable-error-code="empty-body"

import warp as wp

WARP = 32  # the threads of a CUDA warp; on the CPU a team is a single thread, so one kernel serves both


def either(cuda: str, cpu: str) -> str:
    return f"#if defined(__CUDA_ARCH__)\n{cuda}\n#else\n{cpu}\n#endif\n"


@wp.func_native(either("return __brev(bits);", "return __builtin_bitreverse32(bits);"))
def reverse_bits(bits: wp.uint32) -> wp.uint32: ...


@wp.func_native(either("return __ffs(bits) - 1;", "return __builtin_ctz(bits);"))
def lowest_bit(bits: int) -> int:
    """The place of the lowest one; there must be one."""


@wp.func_native(either("return 31 - __clz(bits);", "return 31 - __builtin_clz(bits);"))
def highest_bit(bits: int) -> int: ...


@wp.func_native(either("return __popcll(bits);", "return __builtin_popcountll(bits);"))
def count_bits(bits: wp.uint64) -> int: ...


@wp.func_native(either("return fminf(a, b);", "return a < b ? a : b;"))
def least(a: float, b: float) -> float: ...


@wp.func_native(either("return fmaxf(a, b);", "return a > b ? a : b;"))
def most(a: float, b: float) -> float: ...


@wp.func
def lowest(v: wp.vec3) -> float:
    return least(least(v[0], v[1]), v[2])


@wp.func
def highest(v: wp.vec3) -> float:
    return most(most(v[0], v[1]), v[2])


@wp.func_native(either("return __float2int_rd(x);", "return (int)__builtin_floorf(x);"))
def _floor(x: float) -> int: ...


@wp.func
def floor_to_int(p: wp.vec3) -> wp.vec3i:
    return wp.vec3i(_floor(p[0]), _floor(p[1]), _floor(p[2]))


@wp.func
def between(v: wp.vec3, low: wp.vec3, high: wp.vec3) -> wp.vec3:
    """The nearest point of a box; its lower corner for NaN."""
    return wp.vec3(
        least(most(v[0], low[0]), high[0]), least(most(v[1], low[1]), high[1]), least(most(v[2], low[2]), high[2])
    )


@wp.func
def saturate(x: float) -> float:
    return least(most(x, 0.0), 1.0)


@wp.func_native(either("return __ldg(array.data + i);", "return array.data[i];"))
def fetch(array: wp.array[float], i: int) -> float:
    """For an element of a contiguous array that this kernel does not write; so are those below."""


@wp.func_native(either("float4 v = __ldg((float4*)array.data + i); return *(wp::vec4*)&v;", "return array.data[i];"))
def fetch4(array: wp.array[wp.vec4], i: int) -> wp.vec4: ...


@wp.func_native(either("int2 v = __ldg((int2*)array.data + i); return *(wp::vec4h*)&v;", "return array.data[i];"))
def _fetch_halves(array: wp.array[wp.vec4h], i: int) -> wp.vec4h: ...


@wp.func
def fetch_halves(array: wp.array[wp.vec4h], i: int) -> wp.vec4:
    return wp.vec4(_fetch_halves(array, i))


@wp.func_native(
    either(
        "unsigned all = __activemask(), lane = threadIdx.x & 31, lead = __ffs(all) - 1;"
        " return __shfl_sync(all, lane == lead ? atomicAdd(counts.data + i, __popc(all)) : 0, lead)"
        " + __popc(all & ((1u << lane) - 1));",
        "return counts.data[i]++;",
    )
)
def take_number(counts: wp.array[int], i: int) -> int:
    """Adds one to a counter and returns what it was, with one atomic for a warp; all its threads name the same `i`."""


@wp.func_native(
    either(
        "for (int k = 0; k < 4; k++) { int *at = (int*)(array.data + i) + k, bits = __float_as_int(value[k]);"
        " if (bits >= 0) atomicMax(at, bits); else atomicMin((unsigned*)at, (unsigned)bits); }",
        "array.data[i] = wp::max(array.data[i], value);",
    )
)
def raise_to(array: wp.array[wp.vec4], i: int, value: wp.vec4) -> None:
    """An atomic maximum, taken on the bits. With Warp's own, threads that collide have to try again."""


@wp.func_native(either("__syncthreads();", ""))
def wait_for_block() -> None: ...


@wp.func_native(
    either(
        "for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffffu, value, step); return value;",
        "return value;",
    )
)
def warp_sum(value: float) -> float:
    """The sum over a whole warp, in a fixed order, for each of its threads."""


@wp.func_native(
    either(
        "for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(0xffffffffu, (long long)value, step);"
        " return value;",
        "return value;",
    )
)
def warp_total(value: wp.int64) -> wp.int64:
    """`warp_sum` for integers."""


@wp.func_native(
    either(
        "for (int step = 16; step > 0; step /= 2) value = max(value, __shfl_xor_sync(0xffffffffu, value, step));"
        " return value;",
        "return value;",
    )
)
def warp_most(value: int) -> int: ...


@wp.func_native(either("return (threadIdx.x & 31) == 0;", "return true;"))
def leads_warp() -> bool: ...


@wp.func_native(either("return true;", "return false;"))
def on_cuda() -> bool: ...


@wp.func_native("#ifdef LEAN\nreturn false;\n#else\nreturn true;\n#endif\n")
def is_rich() -> bool:
    """False in a kernel's lean twin, which leaves out what only models and layered materials need."""


@wp.func_native(either('asm("" : "+r"(count)); return count;', "return count;"))
def rolled(count: int) -> int:
    """The count of a loop whose body is too large to unroll: that would take seconds to compile, and gain nothing."""


@wp.func_native(either("return __shfl_sync(__activemask(), value, threadIdx.x);", "return value;"))
def kept(value: float) -> float:
    """Holds it in a register, where CUDA would work it out again in every turn of a loop."""
