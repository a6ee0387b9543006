"""Work on long arrays, in parts that stay in the cache and share the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")

ROWS, MOST_THREADS = 1 << 16, 6  # more would only wait for the interpreter


def in_parts(work: Callable[[slice], T], edges: Sequence[int] | int) -> list[T]:
    """Between those `edges`, or over so many rows."""
    parts = [slice(*ends) for ends in pairwise([*range(0, edges, ROWS), edges] if isinstance(edges, int) else edges)]
    if len(parts) < 2:
        return list(map(work, parts))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(work, parts))
