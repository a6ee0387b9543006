"""Turns placed objects into `Solids`, on a grid of cells."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.compute.tables import records
from tarnlight.formats.meshes import Triangles
from tarnlight.geometry.mesh_distance import DistanceGrid, distance_grid
from tarnlight.geometry.morphing import Morphing
from tarnlight.geometry.placement import BOX, MESH, RECTANGLE, Placed
from tarnlight.geometry.relief import Relief, relief_distances
from tarnlight.geometry.solids import CROWD, Pose, Solid, Solids
from tarnlight.geometry.voxels.skin import closed_faces, triangles_of

# In cells.
THINNEST = 0.25  # a wall that is thinner is thickened to this, and a rectangle is a slab this thick behind its face
REACH = 3.0  # of the bins
SPACING = 0.5  # of a mesh's distance grid, unless it has thin walls
NOWHERE = 1e6  # the place of a volume that has no voxels in bounds
Grids = dict[tuple[object, bytes], DistanceGrid]


@dataclass(frozen=True, eq=False)
class Space:
    """The grid: where its corner lies, its cell in metres, the box that matters [2, 3], and its bins of cells."""

    origin: NDArray[np.float64]
    cell: float
    bounds: NDArray[np.float64]
    bins: tuple[int, ...]
    bin_size: tuple[int, ...]


class SolidPacker:
    """A mesh keeps its samples when it is moved, unless it is fixed and most of it lies out of bounds."""

    def __init__(self, machine: Machine, space: Space) -> None:
        self._machine, self.space = machine, space
        self._grids: Grids = {}

    def intrudes(self, item: Placed) -> bool:
        """Whether it reaches into the bounds; a floor that is flush with them does not."""
        lower, upper = self.space.bounds

        def reaches(cells: float) -> bool:
            slack = cells * self.space.cell
            return bool((item.bounds[1] > lower - slack).all() and (item.bounds[0] < upper + slack).all())

        return not item.is_scattered and (reaches(-1e-3) or (reaches(THINNEST) and item.is_sheet))

    def pack(self, objects: Sequence[Placed], movers: int) -> Solids:
        """The first `movers` are left out of the bins, and the caller gives their `moves`."""
        machine, space = self._machine, self.space
        known, self._grids = self._grids, {}
        rows, samples, starts = [], [np.zeros(1, np.float32)], dict[DistanceGrid, int]()
        for n, item in enumerate(objects):
            middle, half, nodes, start, padding = np.zeros(3), item.stretch / space.cell, (0, 0, 0), 0, 0.0
            if grid := self._grid(item, n < movers, known):
                if grid not in starts:
                    starts[grid] = sum(map(len, samples))
                    samples.append(grid.values.ravel() / np.float32(space.cell))
                nodes, start, padding = grid.values.shape, starts[grid], grid.padding / space.cell
                half = (np.array(nodes) - 1) * grid.spacing / (2 * space.cell)
                middle, bite = grid.origin / space.cell + half, 0.4 * grid.spacing / space.cell
            else:
                if item.voxels:
                    middle[:] = NOWHERE
                if item.kind == RECTANGLE:
                    half[1], middle[1] = 0.0, -THINNEST / 2
                padding = max(THINNEST / 2 - half.min(), 0.0)
                half = np.maximum(half, THINNEST / 2)
                bite = min(half.min() * (0.8 if item.kind in (BOX, RECTANGLE) else 0.3), 0.5)
            rows.append(
                (
                    MESH if grid else item.kind,
                    middle,
                    half,
                    bite,
                    padding,
                    nodes,
                    start,
                    isinstance(item.triangles, Relief),
                    isinstance(item.triangles, Morphing),
                )
            )
        solids = self._binned(objects, movers)
        solids.items = machine.array(records(Solid, rows), Solid)
        poses = [(item.rotation.T, (item.offset - space.origin) / space.cell) for item in objects]
        solids.poses = machine.array(records(Pose, poses), Pose)
        solids.samples = machine.array(np.concatenate(samples), float)
        return solids

    def _grid(self, item: Placed, moves: bool, known: Grids) -> DistanceGrid | None:
        """For a mesh, or for voxels that are in bounds. Those keep their grid through an edit elsewhere."""
        if not (item.triangles or item.voxels):
            return None
        box = self._box(item, moves)
        triangles, source = (item.triangles, item.triangles) if item.triangles else self._skin(item, box)
        if not len(triangles.faces):
            return None
        key = source, item.stretch.tobytes() + box.tobytes()
        if key not in known and isinstance(triangles, Relief):
            known[key] = relief_distances(triangles, item.stretch, box, SPACING * self.space.cell)
        if key not in known:
            points, spacing = triangles.points * item.stretch, SPACING * self.space.cell
            known[key] = distance_grid(self._machine, points, triangles.faces, item.is_sheet, box, spacing)
        self._grids[key] = known[key]
        return known[key]

    def _box(self, item: Placed, moves: bool) -> NDArray[np.float64]:
        """The part of its own frame to sample."""
        box = (item.centre + np.outer((-1, 1), item.extent)) * item.stretch
        middle = (self.space.bounds.mean(axis=0) - item.offset) @ item.rotation
        reach = np.ptp(self.space.bounds, axis=0) / 2 @ np.abs(item.rotation)
        part = np.clip([middle - reach, middle + reach], *box)
        is_mostly_out = 4 * (np.ptp(part, axis=0) + self.space.cell).prod() < np.ptp(box, axis=0).prod()
        return part if is_mostly_out and not moves else box

    def _skin(self, item: Placed, box: NDArray[np.float64]) -> tuple[Triangles, bytes]:
        """Of the voxels around a box, and its digest. Small ones are merged, up to the thinnest wall's size."""
        assert item.voxels
        cell = self.space.cell / item.stretch
        grain = int(np.clip(math.log2(THINNEST * cell.min()) + 1e-6, 0, 2 * item.voxels.depth - 1))
        quads = closed_faces(item.voxels, box / item.stretch + np.outer((-REACH, REACH), cell), grain)
        return triangles_of(quads), hashlib.sha256(quads.tobytes()).digest()

    def _binned(self, objects: Sequence[Placed], movers: int) -> Solids:
        space, count = self.space, int(np.prod(self.space.bins))
        numbers, margin = np.arange(count).reshape(space.bins), np.array([[-1], [1]]) * (REACH + THINNEST)
        bins = [np.zeros(0, int)]
        for item in objects[movers:]:
            corners = ((item.bounds - space.origin) / space.cell + margin) / space.bin_size
            first, last = np.clip(corners, 0, np.subtract(space.bins, 1)).astype(int)
            bins.append(numbers[tuple(map(slice, first, last + 1))].ravel())
        entries = np.concatenate(bins)
        owners = np.repeat(np.arange(movers, len(objects)), [len(some) for some in bins[1:]])
        solids = Solids()
        solids.movers, solids.bins, solids.bin_size = movers, wp.vec3i(*space.bins), wp.vec3i(*space.bin_size)
        solids.starts = self._machine.array(np.cumsum(np.bincount(entries + 1, minlength=count + 1)), int)
        solids.members = self._machine.array(owners[np.argsort(entries, kind="stable")], int)
        solids.visitors = self._machine.zeros(count * (CROWD + 1), int)
        return solids
