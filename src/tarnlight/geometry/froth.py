"""Whitewater, as physics hands it to the renderer."""

from dataclasses import dataclass

import warp as wp

PATCH = -1  # the `look` of an entry that is no mote, but a patch of foam with the area of its disc


@dataclass(frozen=True, eq=False)
class Froth:
    """Foam carries two patterns. Each starts afresh once a cycle, the second half a cycle after the first."""

    motes: wp.array  # of `Mote`, in the world
    drifts: wp.array  # of vec4, by entry: how far a patch has moved in x and z since each pattern started, in metres
    cycles: float  # so far
    cell: float  # of the liquid's grid, which sets the size of patches and patterns
    live: int  # entries
