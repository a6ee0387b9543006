"""A model that a simulation deforms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.formats.assets import AT_REST, Asset
from tarnlight.formats.finishes import Finish
from tarnlight.formats.meshes import Mesh, Singles, Triangles
from tarnlight.geometry.models.rows import Affine


class Pliant(Asset):
    """The joints of its `skin` are the points of a `hull`. Whoever writes their `palette` counts that in `writes`.

    As `Triangles` it is that hull as it was last written. A film has no inside, even if it is closed.
    """

    is_pliant = True

    def __init__(
        self, machine: Machine, skin: Mesh, finishes: Sequence[Finish], hull: Triangles, is_film: bool
    ) -> None:
        super().__init__([skin], finishes)
        self.first, self.first_meshes, self._hull = AT_REST, [replace(skin, flesh=None)], hull
        self.palette, self.writes, self.is_film = machine.zeros(len(hull.points), Affine), 0, is_film

    @property
    def is_animated(self) -> bool:
        return True

    def moment(self, time: float) -> float:
        return self.writes

    @property
    def points(self) -> Singles:
        if not self.writes:
            return self._hull.points
        palette = self.palette.numpy()
        return np.asarray(np.matvec(palette[..., :3], self._hull.points) + palette[..., 3])

    @property
    def faces(self) -> NDArray[np.int32]:
        return self._hull.faces
