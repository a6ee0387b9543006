"""How kernels are compiled."""

from typing import Any, TypeVar, dataclass_transform

import warp as wp

T = TypeVar("T")

BLOCK = 128  # threads in a CUDA block; Warp compiles a module again for each size, so a module has one
_blocks: dict[str, int] = {}

# Warp's own indexing allows for strides, negative indices and unaligned data, which is a sixth of a shading kernel's
# instructions. Our arrays are flat and aligned, so these overloads take its place.
_INDEXING = """namespace wp {
template <class T> CUDA_CALLABLE inline T* address(const array_t<T>& a, int i) { return (T*)__builtin_assume_aligned(
    a.data + i, sizeof(T) % 8 ? alignof(T) : sizeof(T) % 16 ? 8 : 16); }
template <class T> CUDA_CALLABLE inline T load(T* at, const array_t<T>&, int) { return *at; }
template <class T> CUDA_CALLABLE inline void array_store(const array_t<T>& a, int i, T v) { *address(a, i) = v; } }"""
_LOOSE = "-ffp-contract=fast -freciprocal-math -fno-signed-zeros -mreassociate"
_PLAIN_ARRAYS = wp.ModuleBuildOptions(extra_cuda_preamble=_INDEXING, extra_cpu_preamble=_INDEXING)
_LEANING = f"#define LEAN\n{_INDEXING}"
_LEAN = wp.ModuleBuildOptions(extra_cuda_preamble=_LEANING, extra_cpu_preamble=_LEANING)
LEAN: dict[wp.Kernel, wp.Kernel] = {}
"""Twins of kernels, in which `is_rich` is false. Code that never runs still costs registers."""


def kernel_module(
    name: str, *, fast_math: bool = True, block: int = BLOCK, hasty: bool = False, loose: bool = False
) -> None:
    """Call with `__name__` at the top of a file that holds kernels. It leaves users' own Warp settings alone.

    `hasty` skips those of CUDA's optimisations that take minutes on deeply nested loops. The CPU's code is the same.
    `loose` lets the CPU's compiler fuse and reorder arithmetic, which shortens the long chains along a ray by a tenth.
    """
    options = {
        "enable_backward": False,
        "default_grid_stride": False,
        "fast_math": fast_math,
        "block_dim": block,
        "max_unroll": 4,
        "extra_build_options": _PLAIN_ARRAYS,
        "cpu_compiler_flags": f"{wp.config.cpu_compiler_flags or '-march=native'} {_LOOSE}" if loose else None,
    }
    wp.get_module(name).options.update(options, **({"optimization_level": 2} if hasty else {}))
    _blocks[name] = block


def with_lean_twin(kernel: wp.Kernel) -> wp.Kernel:
    twin = wp.get_module(f"{kernel.module.name}.lean")
    twin.options.update(kernel.module.options, extra_build_options=_LEAN)
    _blocks[twin.name] = _blocks[kernel.module.name]
    LEAN[kernel] = wp.Kernel(kernel.func, kernel.key, twin, kernel.options)
    return kernel


def block_size(module: wp.Module, device: wp.Device) -> int:
    return _blocks.get(module.name, BLOCK) if device.is_cuda else 1


@dataclass_transform()
def record(cls: type[T]) -> type[T]:
    """A `wp.struct` that kernels build from all its fields at once, which mypy then checks."""
    return wp.struct(cls)


def changed(kind: Any, value: Any, **fields: object) -> Any:
    """A copy of a value of the `wp.struct` `kind`, with other `fields`."""
    other = kind()
    for name in kind.vars:
        setattr(other, name, fields.get(name, getattr(value, name)))
    return other
