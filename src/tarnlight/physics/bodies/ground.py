"""The part of a volume of voxels that bodies may touch."""

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.skin import Quads, faces_in, triangles_of
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.physics.movers import Floats

GRAIN, CHUNK = 5, 32  # the cubes whose faces come and go together are 2^5 voxels across
MOST_TRAVEL = 512  # voxels in a substep; it keeps a runaway from meshing a whole landscape


class Ground:
    """Its `triangles` follow from the bodies' present state alone, so a restored world finds the same contacts."""

    def __init__(self) -> None:
        self.triangles: Triangles | None = None
        self._edition: object = None
        self._spans = b""
        self._chunks: dict[tuple[int, ...], Quads] = {}

    def follow(self, placed: Placed, centres: Floats, radii: Floats, travel: float) -> None:
        """Covers those balls, and their `travel` up to a limit. `triangles` stays the same object while it can."""
        tree = placed.voxels
        assert tree
        middles = (centres - placed.offset) @ placed.to_local.T
        reach = radii[:, None] / placed.stretch + np.minimum(travel / placed.stretch, MOST_TRAVEL) + 1
        ends = np.floor_divide([middles - reach, middles + reach + CHUNK], CHUNK)
        spans = np.clip(ends, 0, np.ceil(np.divide(tree.shape, CHUNK))).astype(int)
        if (placed.edition, spans.tobytes()) == (self._edition, self._spans):
            return
        is_edited, before = placed.edition != self._edition, self._chunks
        near = {chunk for first, end in zip(*spans, strict=True) for chunk in _with_faces(tree, first, end)}
        self._edition, self._spans = placed.edition, spans.tobytes()
        self._chunks = {
            chunk: faces_in(tree, [CHUNK * n for n in chunk], CHUNK)
            if is_edited or chunk not in before
            else before[chunk]
            for chunk in sorted(near)
        }
        quads, old = (np.concatenate([np.zeros((0, 4, 3), int), *each.values()]) for each in (self._chunks, before))
        if not np.array_equal(quads, old):
            self.triangles = triangles_of(quads) if len(quads) else None


def way_out(placed: Placed, centre: Floats, radius: float) -> Floats | None:
    """For a ball whose centre is in a solid voxel: the first place up the volume's y with room for it."""
    tree, point = placed.voxels, placed.to_local @ (centre - placed.offset)
    assert tree
    if not ((point >= 0) & (point < tree.shape)).all():
        return None
    voxel, reach = point.astype(int).tolist(), radius / placed.stretch[1]
    solid = np.flatnonzero(tree.occupied(voxel, (1, tree.shape[1] - voxel[1], 1), 0, tree.solids))
    if not len(solid) or solid[0]:
        return None
    point[1] = voxel[1] + solid[np.argmax(np.diff(solid, append=np.inf) - 1 >= 2 * reach)] + 1 + reach
    return placed.to_world @ point + placed.offset


def _with_faces(tree: Tree, first: NDArray[np.int64], end: NDArray[np.int64]) -> list[tuple[int, ...]]:
    """The chunks of a box that hold something solid, and a gap within or beside them."""
    if (end <= first).any():
        return []
    kinds = tree.solids, range(1), range(tree.solids.stop, 256)
    is_solid, *gaps = (tree.occupied(first.tolist(), (end - first).tolist(), GRAIN, kind) for kind in kinds)
    has_gap = np.pad(gaps[0] | gaps[1], 1, constant_values=True)
    is_open = np.any([np.roll(has_gap, step, axis) for axis in range(3) for step in (-1, 0, 1)], axis=0)
    return list(map(tuple, (np.argwhere(is_solid & is_open[1:-1, 1:-1, 1:-1]) + first).tolist()))
