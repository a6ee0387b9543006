"""Sixteen floats, or four, that the CPU keeps in vector registers, which Warp's own vectors seldom reach.

To a GPU they are plain floats, and its compiler drops those that are never read.
"""

# mypy: disable-error-code="empty-body"

from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import either

Lanes: Any = wp.types.vector(16, float)
_VECTOR = "typedef float V __attribute__((ext_vector_type(16)));"


def _each(formula: str, cpu: str | None = None) -> str:
    """`L(a)` in the formula is a lane of the argument `a`."""
    cuda = f"#define L(x) x[i]\nwp::vec_t<16, float> r; for (int i = 0; i < 16; i++) r[i] = {formula};"
    host = (
        f"#define L(x) __builtin_bit_cast(V, x)\n{{\n#pragma clang fp contract(fast)\n{_VECTOR} V r = {cpu or formula};"
    )
    return either(f"{cuda} return r;", f"{host} return __builtin_bit_cast(wp::vec_t<16, float>, r); }}") + "#undef L\n"


@wp.func_native(_each("a"))
def splat(a: float) -> Lanes: ...


@wp.func_native(_each("L(a) * L(b)"))
def times(a: Lanes, b: Lanes) -> Lanes: ...


@wp.func_native(_each("L(a) * L(b) + L(c)"))
def times_plus(a: Lanes, b: Lanes, c: Lanes) -> Lanes: ...


@wp.func_native(_each("a * L(b)"))
def scaled(a: float, b: Lanes) -> Lanes: ...


@wp.func_native(_each("a * L(b) + L(c)"))
def scaled_plus(a: float, b: Lanes, c: Lanes) -> Lanes: ...


@wp.func_native(
    _each(
        "fmaxf(reach - fabsf(L(a) - b), 0.0f)",
        "__builtin_elementwise_max(reach - __builtin_elementwise_abs(L(a) - b), (V)0.0f)",
    )
)
def tent(a: Lanes, b: float, reach: float) -> Lanes:
    """How much nearer than `reach` each lane is to `b`, or zero."""


@wp.func_native(_each("((float*)(pairs.data + start))[i]", "0; __builtin_memcpy(&r, pairs.data + start, 64)"))
def fetch_pairs(pairs: wp.array[wp.vec2], start: int) -> Lanes:
    """Eight in a row."""


@wp.func_native(
    either(
        "for (int i = 0; i < count; i++) wp::atomic_add(sums.data + start + i, (wp::int64)a[4 * row + i]);",
        _VECTOR
        + " typedef long long W __attribute__((ext_vector_type(4), aligned(8))); V v = __builtin_bit_cast(V, a);"
        " *(W*)(sums.data + start) += __builtin_convertvector("
        "row == 0 ? v.s0123 : row == 1 ? v.s4567 : row == 2 ? v.s89ab : v.scdef, W);",
    )
)
def add_row(sums: wp.array[wp.int64], start: int, a: Lanes, row: int, count: int) -> None:
    """Adds the first `count` of a row of four lanes, whose others must be zero. It is atomic on a GPU alone."""


_FOUR = (
    "typedef float V __attribute__((ext_vector_type(4))); V x = __builtin_bit_cast(V, a), y = __builtin_bit_cast(V, b);"
)


@wp.func_native(either("return wp::min(a, b);", _FOUR + "return __builtin_bit_cast(wp::vec4, x < y ? x : y);"))
def least4(a: wp.vec4, b: wp.vec4) -> wp.vec4: ...


@wp.func_native(either("return wp::max(a, b);", _FOUR + "return __builtin_bit_cast(wp::vec4, x > y ? x : y);"))
def most4(a: wp.vec4, b: wp.vec4) -> wp.vec4: ...


@wp.func_native(
    either(
        "return (a[0] <= b[0]) | (a[1] <= b[1]) << 1 | (a[2] <= b[2]) << 2 | (a[3] <= b[3]) << 3;",
        _FOUR + "return __builtin_reduce_or((x <= y) & decltype(x <= y){1, 2, 4, 8});",
    )
)
def at_most(a: wp.vec4, b: wp.vec4) -> int:
    """A bit for each place where `a` is no more than `b`."""


BYTE_BIAS = 32768.0


@wp.func_native(
    either(
        "wp::vec4 r; for (int i = 0; i < 4; i++)"
        " r[i] = __int_as_float(__byte_perm(__float_as_int(word), 0x47000000, 0x7404 + 16 * i));"
        " return r;",
        "typedef unsigned char B __attribute__((ext_vector_type(4)));"
        " typedef float V __attribute__((ext_vector_type(4)));"
        " return __builtin_bit_cast(wp::vec4, __builtin_convertvector(__builtin_bit_cast(B, word), V) + 32768.0f);",
    )
)
def biased_bytes(word: float) -> wp.vec4:
    """The four bytes of its bits, each plus BYTE_BIAS: a GPU then need not convert them."""
