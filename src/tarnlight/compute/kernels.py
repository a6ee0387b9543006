"""How kernels are compiled."""

import warp as wp

BLOCK = 128  # threads in a CUDA block; Warp compiles a module again for each size, so there is one


def kernel_module(name: str, *, fast_math: bool = True) -> None:
    """Call with `__name__` at the top of a file that holds kernels. It leaves users' own Warp settings alone."""
    options = {
        "enable_backward": False,
        "default_grid_stride": False,
        "fast_math": fast_math,
        "block_dim": BLOCK,
        "max_unroll": 4,
    }
    wp.get_module(name).options.update(options)
