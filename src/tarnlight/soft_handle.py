"""The nodes of one soft object of a running world."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tarnlight.arguments import FARTHEST
from tarnlight.physics.movers import Floats
from tarnlight.physics.soft.making.pieces import Piece
from tarnlight.physics.soft.starts import stirred
from tarnlight.physics.soft.system import SoftSystem
from tarnlight.scene.errors import InputError, label
from tarnlight.simulation import Simulation


class SoftHandle:
    """What `world[name].soft` returns. Each array that it gives is read-only: assign a whole new one."""

    def __init__(self, simulation: Simulation, find: Callable[[], int]) -> None:
        self._simulation, self._find = simulation, find

    @property
    def points(self) -> Floats:
        """[n, 3], in the world. A node that is pinned in place stays where it is put."""
        return self._read(0)

    @points.setter
    def points(self, value: ArrayLike) -> None:
        self._write(0, self._checked("points", value))
        self._simulation.reshaped()

    @property
    def velocities(self) -> Floats:
        return self._read(1)

    @velocities.setter
    def velocities(self, value: ArrayLike) -> None:
        self._write(1, self._checked("velocities", value))

    @property
    def rest(self) -> Floats:
        """[n, 3]: the nodes at rest, in the frame that pins are given in."""
        return _frozen(self._piece.net.points)

    @property
    def elements(self) -> NDArray[np.int32]:
        """The nodes of each segment, triangle or tetrahedron."""
        return _frozen(self._piece.net.elements)

    @property
    def mass(self) -> float:
        return float(self._piece.masses.sum())

    @property
    def volume(self) -> float:
        """Cloth and rope count as being as thick as at rest."""
        return self._piece.volume(self.points)

    def set_motion(self, part: slice, value: ArrayLike) -> None:
        """Some of the six numbers of its velocity and spin, in radians. It goes on quivering."""
        system, change = self._system, np.zeros(6)
        change[part] = np.asarray(value) - system.wholes.motions[system.rows[self._find()], part]
        self._write(1, stirred(self._piece, self.points, self.velocities, change))

    def measure(self) -> dict[str, Any]:
        """Its entry in a report."""
        system = self._system
        k, wholes = system.rows[self._find()], system.wholes
        return {
            "position": (system.origins[k] + wholes.centres[k]).tolist(),
            "velocity": wholes.motions[k, :3].tolist(),
            "bounds": (system.origins[k] + wholes.boxes[k]).tolist(),
            "volume": self.volume,
            "max_speed": float(wholes.speeds[k]),
        }

    @property
    def _system(self) -> SoftSystem:
        self._find()
        assert self._simulation.soft
        return self._simulation.soft

    @property
    def _piece(self) -> Piece:
        return self._system.pieces[self._system.rows[self._find()]]

    @property
    def _own(self) -> slice:
        k = self._system.rows[self._find()]
        return slice(*self._system.solver.starts[k : k + 2])

    def _read(self, which: int) -> Floats:
        return _frozen(self._system.nodes()[which][self._own])

    def _write(self, which: int, values: Floats) -> None:
        state = self._system.nodes()
        state[which][self._own] = values
        self._system.rewrite(*state)

    def _checked(self, key: str, value: ArrayLike) -> Floats:
        shape, number = self._piece.net.points.shape, self._find()
        try:
            array = np.broadcast_to(np.asarray(value, float), shape)
        except (TypeError, ValueError):
            array = np.full(1, np.nan)
        if not (np.abs(array) <= FARTHEST).all():
            name = label(self._simulation.scene.objects[number].name, number)
            raise InputError(
                f"objects.{name}.soft.{key}: give {shape[0]:,} rows of 3 numbers within {FARTHEST:g} of zero"
            )
        return array


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
