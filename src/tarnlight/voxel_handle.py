"""The voxels of one object of a running world."""

import copy
import itertools
import math
import numbers
import os
import textwrap
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tarnlight.arguments import FARTHEST, checked_vector
from tarnlight.formats.output import output_path
from tarnlight.formats.vox import SIDE, as_voxels, write_vox
from tarnlight.geometry.placement import Placed
from tarnlight.geometry.voxels.brushes import LARGE, Brushes
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.optics.material_table import palette_of
from tarnlight.physics.movers import Floats
from tarnlight.scene.errors import InputError, naming
from tarnlight.scene.types import Material
from tarnlight.simulation import Simulation

WIDEST_AIMED = LARGE // 2 - 2  # voxels of radius


class VoxelHandle:
    """What `world[name].voxels` returns. It is indexed like an array [x, y, z] of materials, where 0 is empty."""

    def __init__(self, simulation: Simulation, find: Callable[[], tuple[int, Tree]]) -> None:
        """`find` gives the object's number and its tree, as they are now."""
        self._simulation, self._find = simulation, find

    @property
    def shape(self) -> tuple[int, int, int]:
        return self._tree.shape

    @property
    def nbytes(self) -> int:
        """The memory that their tree takes up."""
        return self._tree.used_bytes

    @property
    def reserved_bytes(self) -> int:
        """The same with its room to grow, and with the water that has been disturbed."""
        number, tree = self._find()
        flow = self._simulation.carvings.flow_of(number)
        return tree.nodes.capacity + (flow.nbytes if flow else 0)

    @property
    def palette(self) -> list[Material]:
        """Copies of the solid materials from 1 up, wherever each came from."""
        number, tree = self._find()
        item, count = self._simulation.scene.objects[number], len(tree.solids)
        return [copy.deepcopy(material) for material in palette_of(item, tree.palette, count)[:count]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> NDArray[np.uint8]:
        lower, shape, kept = self._box(key)
        return self._tree.read(lower, shape).reshape(kept)[()]

    def __setitem__(self, key: Any, value: ArrayLike) -> None:
        lower, shape, kept = self._box(key)
        try:
            value = np.asarray(value)
        except ValueError:
            raise InputError("voxels: those rows differ in length; give an array") from None
        if value.ndim == 0:
            material = _checked_material(value.item())
            with self._carving() as brushes:
                brushes.box(lower, np.add(lower, shape), material)
        elif all(shape):
            with naming("voxels"):
                try:
                    values = np.broadcast_to(value, kept).reshape(shape)
                except ValueError:
                    raise InputError(f"cannot set a box of {tuple(kept)} from {np.shape(value)}; match them") from None
                values = as_voxels(values)
            with self._carving() as brushes:
                brushes.array(lower, values)

    def water(self, index: Any = ...) -> Floats:
        """How full of water the voxels at an index are. These shares are exact, and so are their sums."""
        from tarnlight.physics.voxel_water.drops import FULL

        (lower, shape, kept), flow = self._box(index), self._simulation.opened(self._find()[0]).flow
        return (flow.amounts(lower, shape) / FULL if flow else np.zeros(shape)).reshape(kept)[()]

    def index_of(self, point: ArrayLike) -> tuple[int, ...]:
        """Of the voxel around a point of the world. It may lie outside `shape`."""
        return tuple(np.floor(_local(self._placed, "point", point)).astype(int).tolist())

    def build(self, centre: ArrayLike, radius: float, material: int = 1, along: ArrayLike | None = None) -> None:
        """Sets the voxels in a ball of the world. With `along`, it is centred where a ray from `centre` first meets
        them, and a ray that misses does nothing."""
        placed = self._placed
        origin, material = _local(placed, "centre", centre), _checked_material(material)
        if not isinstance(radius, numbers.Real) or not 0 < float(radius) < FARTHEST:
            raise InputError(f"radius: {radius!r} is not a length; give metres above 0")
        radii = radius / placed.stretch
        if along is None:
            with self._carving() as brushes:
                brushes.ball(origin, radii, material)
            return
        direction = placed.to_local @ checked_vector("along", along)
        if not (length := math.hypot(*direction.tolist())):
            raise InputError("along: has no length, so it points nowhere; use a direction such as (0, -1, 0)")
        if max(radii.tolist()) > WIDEST_AIMED:
            raise InputError(f"radius: an aimed ball spans at most {WIDEST_AIMED} voxels from its centre; use less")
        with self._carving() as brushes:
            brushes.aimed_ball(origin, direction / length, radii, material)

    def dig(self, centre: ArrayLike, radius: float, along: ArrayLike | None = None) -> None:
        self.build(centre, radius, 0, along)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .vox file."""
        number, tree = self._find()
        corners = itertools.product(*(range(0, side, SIDE) for side in tree.shape))
        blocks = (
            (corner, tree.read(corner, np.minimum(SIDE, np.subtract(tree.shape, corner)).tolist()))
            for corner in corners
        )
        write_vox(
            output_path(path, (".vox",)),
            blocks,
            palette_of(self._simulation.scene.objects[number], tree.palette, len(tree.solids)),
        )

    @property
    def _placed(self) -> Placed:
        return self._simulation.bodies.placed[self._find()[0]]

    @property
    def _tree(self) -> Tree:
        return self._find()[1]

    def _carving(self) -> AbstractContextManager[Brushes]:
        return self._simulation.carving(self._find()[0])

    def _box(self, key: Any) -> tuple[list[int], list[int], list[int]]:
        """Its corner, its sides, and the sides that no single index has dropped."""
        parts = list(key) if isinstance(key, tuple) else [key]
        gap = next((n for n, part in enumerate(parts) if part is ...), len(parts))
        del parts[gap : gap + 1]
        parts[gap:gap] = [slice(None)] * (3 - len(parts))
        try:
            picks = [range(side)[part] for side, part in zip(self.shape, parts, strict=True)]
        except (IndexError, TypeError, ValueError):
            picks = []
        if not picks or any(isinstance(pick, range) and pick.step != 1 for pick in picks):
            given = textwrap.shorten(repr(key), 80)
            raise InputError(
                f"voxels: cannot index {self.shape} by {given}; use whole numbers within that, or slices with no step"
            )
        spans = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        return [span.start for span in spans], list(map(len, spans)), [len(p) for p in picks if isinstance(p, range)]


def _local(placed: Placed, key: str, point: ArrayLike) -> Floats:
    return placed.to_local @ (checked_vector(key, point) - placed.offset)


def _checked_material(material: object) -> int:
    if not isinstance(material, numbers.Real) or material not in range(256):
        raise InputError(f"material: {material!r} is not one; give a whole number from 0, which is empty, to 255")
    return int(float(material))
