"""Prefix sums that a program can hold."""

import warp as wp

from tarnlight.compute.program import Program


def exclusive_scan(program: Program, counts: wp.array, starts: wp.array) -> None:
    """`starts[i]` becomes the sum of `counts[:i]`. The scratch memory is allocated here, outside the graph."""
    size = wp.utils.array_scan_temp_storage_size(len(counts), counts.dtype, counts.device)
    scratch = program.machine.zeros(size, wp.uint8) if size else None
    program.call(wp.utils.array_scan, counts, starts, inclusive=False, temp_storage=scratch)
