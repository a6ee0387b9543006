"""How kernels are compiled."""

from typing import TypeVar, dataclass_transform

import warp as wp

T = TypeVar("T")

BLOCK = 128  # threads in a CUDA block; Warp compiles a module again for each size, so a module has one
_blocks: dict[str, int] = {}


def kernel_module(name: str, *, fast_math: bool = True, block: int = BLOCK, hasty: bool = False) -> None:
    """Call with `__name__` at the top of a file that holds kernels. It leaves users' own Warp settings alone.

    `hasty` skips those of CUDA's optimisations that take minutes on deeply nested loops. The CPU's code is the same.
    """
    options = {
        "enable_backward": False,
        "default_grid_stride": False,
        "fast_math": fast_math,
        "block_dim": block,
        "max_unroll": 4,
    }
    wp.get_module(name).options.update(options, **({"optimization_level": 2} if hasty else {}))
    _blocks[name] = block


def block_size(module: wp.Module, device: wp.Device) -> int:
    return _blocks.get(module.name, BLOCK) if device.is_cuda else 1


@dataclass_transform()
def record(cls: type[T]) -> type[T]:
    """A `wp.struct` that kernels build from all its fields at once, which mypy then checks."""
    return wp.struct(cls)
