"""Checks of what users pass to handles."""

import textwrap

import numpy as np
from numpy.typing import ArrayLike

from tarnlight.scene.errors import InputError

FARTHEST = 1e6  # as for the vectors of a scene


def checked_vector(key: str, value: ArrayLike, most: float = FARTHEST, count: int = 3) -> list[float]:
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError):
        array = np.zeros(0)
    if array.shape != (count,) or not all(abs(part) <= most for part in array.tolist()):
        shown = textwrap.shorten(repr(value), 60, placeholder=" ...")
        raise InputError(f"{key}: {shown} is not allowed; use {count} numbers from {-most:g} to {most:g}")
    return array.tolist()
