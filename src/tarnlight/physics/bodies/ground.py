"""The part of a volume of voxels that bodies may touch."""

import itertools

import numpy as np

from tarnlight.formats.models import Triangles
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.skin import Quads, faces_in, triangles_of
from tarnlight.physics.movers import Floats

CHUNK = 32  # voxels along the cubes whose faces come and go together


class Ground:
    """Its `triangles` follow from the bodies' present state alone, so a restored world finds the same contacts."""

    def __init__(self) -> None:
        self.triangles: Triangles | None = None
        self._edition: object = None
        self._spans = b""
        self._chunks: dict[tuple[int, ...], Quads] = {}

    def follow(self, placed: Placed, centres: Floats, radii: Floats, travel: float) -> None:
        """Covers those balls, and as far as they may `travel`. `triangles` stays the same object while it can."""
        tree = placed.voxels
        assert tree
        middles = (centres - placed.offset) @ placed.to_local.T
        reach = radii[:, None] / placed.stretch + np.minimum(travel / placed.stretch, CHUNK) + 1
        ends = np.floor_divide([middles - reach, middles + reach + CHUNK], CHUNK)
        spans = np.clip(ends, 0, np.ceil(np.divide(tree.shape, CHUNK))).astype(int)
        if (placed.edition, spans.tobytes()) == (self._edition, self._spans):
            return
        is_edited, before = placed.edition != self._edition, self._chunks
        near = {chunk for ends in zip(*spans.tolist(), strict=True) for chunk in itertools.product(*map(range, *ends))}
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
