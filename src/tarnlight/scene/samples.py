"""Arrays within a scene. NumPy is imported only once there is one."""

import math
from typing import TYPE_CHECKING, Any

from tarnlight.scene.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

MAX_VOXELS = 1 << 29


class Samples:
    """A checked copy of an array [x, y, z]. It never changes, so that scenes can share it."""

    def __init__(self, array: Any, copy: bool = True) -> None:
        import numpy as np

        array = np.asarray(array)
        check_layout(array.shape, array.dtype)
        with np.errstate(over="ignore"):
            self.values: NDArray[np.float32] = np.array(array, np.float32, order="C", copy=copy or None)
        self.values.flags.writeable = False
        self.lowest, self.highest = float(self.values.min()), float(self.values.max())
        if not (math.isfinite(self.lowest) and math.isfinite(self.highest)):
            raise InputError("holds NaN, infinity or a number beyond 3e38; replace those, with 0 for empty space")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        import numpy as np

        return np.array(self.values, dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Samples) or self is other:
            return self is other
        outlines = [(it.values.shape, it.lowest, it.highest) for it in (self, other)]
        slabs = zip(self.values, other.values, strict=True)  # so that it stops at the first that differs
        return outlines[0] == outlines[1] and all((mine == theirs).all() for mine, theirs in slabs)

    def __repr__(self) -> str:
        return f"<array of {_sides(self.values.shape)}>"


def is_array(value: Any) -> bool:
    return isinstance(value, Samples) or (hasattr(value, "__array__") and getattr(value, "ndim", 0) > 0)


def check_layout(shape: tuple[int, ...], dtype: "np.dtype[Any]") -> None:
    """All that a file's header can tell, before any voxel is decoded."""
    if len(shape) != 3:
        raise InputError(f"has the shape {list(shape)}; give a grid with three axes, [x, y, z]")
    if min(shape) < 1:
        raise InputError("has no voxels; give at least one along each axis")
    if math.prod(shape) > MAX_VOXELS:
        raise InputError(f"has {_sides(shape)} voxels; crop or shrink it to at most {MAX_VOXELS:,}")
    if dtype.kind not in "biuf":
        raise InputError(f"holds values of the type {dtype}; give one real number for each voxel")


def check_sign(lowest: float, has_transfer: bool) -> None:
    if lowest < 0 and not has_transfer:
        raise InputError(f"holds a negative density, {lowest:g}; clip it at 0, or give the medium a transfer")


def _sides(shape: tuple[int, ...]) -> str:
    return " x ".join(f"{side:,}" for side in shape)
