"""One object of a running world."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tarnlight.arguments import FARTHEST, checked_vector
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.physics.bodies.motion import Motion, first_row, positions
from tarnlight.physics.movers import Floats
from tarnlight.scene.errors import InputError, label
from tarnlight.simulation import Simulation

if TYPE_CHECKING:
    from tarnlight.soft_handle import SoftHandle
    from tarnlight.voxel_handle import VoxelHandle

STRONGEST = 1e15


class Contents(NamedTuple):
    volume: float  # m^3
    level: float  # the y of its surface


class Handle:
    """What `world[name]` returns. It follows its object through edits. Vectors are in the world's axes.

    Each array that it gives is a read-only copy: assign a whole new value to change one.
    """

    __slots__ = ("_simulation", "_token")

    def __init__(self, simulation: Simulation, number: int) -> None:
        self._simulation, self._token = simulation, simulation.tokens[number]

    def __repr__(self) -> str:
        return f"<Handle of {self._key() if self._token in self._simulation.numbers else 'a removed object'}>"

    @property
    def index(self) -> int:
        """Its place among the scene's objects."""
        if self._token not in self._simulation.numbers:
            raise InputError("objects: this handle's object is no longer in the world; take another with world[name]")
        return self._simulation.numbers[self._token]

    @property
    def is_free(self) -> bool:
        """Whether it is a body that is still in the world, and is not being driven."""
        bodies = self._simulation.bodies
        return bodies.rows.get(self._simulation.numbers.get(self._token, -1), bodies.free) < bodies.free

    @property
    def name(self) -> str | None:
        return self._simulation.scene.objects[self.index].name

    @property
    def position(self) -> Floats:
        """A soft object's is its centre of mass."""
        return _frozen(positions(self._row())[0])

    @property
    def quaternion(self) -> Floats:
        """(w, x, y, z)."""
        return _frozen(self._row()["pose"][0, 3:])

    @property
    def centre_of_mass(self) -> Floats:
        """The position of an object that is not a body."""
        bodies = self._simulation.bodies
        mass, placed = bodies.masses.get(self.index), bodies.placed[self.index]
        return _frozen(placed.offset + placed.rotation @ mass.centre) if mass else self.position

    @property
    def mass(self) -> float:
        """Infinite for an object that is neither a body nor soft."""
        if self._is_soft:
            return self.soft.mass
        mass = self._simulation.bodies.masses.get(self.index)
        return mass.mass if mass else math.inf

    @property
    def velocity(self) -> Floats:
        """Of a free body's centre of mass, or of any other object's position."""
        return _frozen(self._row()["velocity"][0, :3])

    @velocity.setter
    def velocity(self, value: ArrayLike) -> None:
        self._set_motion("velocity", slice(3), self._vector("velocity", value))

    @property
    def spin(self) -> Floats:
        """In degrees a second."""
        return _frozen(np.degrees(self._row()["velocity"][0, 3:]))

    @spin.setter
    def spin(self, value: ArrayLike) -> None:
        self._set_motion("spin", slice(3, 6), np.radians(self._vector("spin", value)))

    @property
    def force(self) -> Floats:
        """Newtons on a body's centre of mass, in every step until it is set again."""
        return _frozen(self._row()["load"][0, :3])

    @force.setter
    def force(self, value: ArrayLike) -> None:
        self._body("force")["load"][0, :3] = self._vector("force", value, STRONGEST)

    @property
    def torque(self) -> Floats:
        """Newton metres, likewise."""
        return _frozen(self._row()["load"][0, 3:])

    @torque.setter
    def torque(self, value: ArrayLike) -> None:
        self._body("torque")["load"][0, 3:] = self._vector("torque", value, STRONGEST)

    @property
    def wrench(self) -> Floats:
        """Six numbers: the liquid's mean force over the last step, then its torque about the object's position."""
        wrench = self._simulation.wrenches[self.index].copy()
        placed = self._simulation.bodies.shapes[self.index]
        if placed.pivot.any():
            placed = self._simulation.bodies.placed[self.index]
            wrench[3:] -= np.cross(placed.to_world @ placed.pivot, wrench[:3])
        return _frozen(wrench)

    @property
    def contact(self) -> Floats:
        """The force of solids and walls on a free body, in the last substep."""
        return _frozen(self._row()["contact"][0, :3])

    @property
    def contents(self) -> Contents:
        """The volume and the level of the liquid inside it."""
        if not self._simulation.liquid:
            raise InputError(f"{self._key()}.contents: there is no liquid; add a [liquid] table")
        return Contents(*map(float, self._simulation.liquid.contents(self.index)))

    @property
    def voxels(self) -> "VoxelHandle":
        """To read and edit, for an object of that shape."""
        from tarnlight.voxel_handle import VoxelHandle

        self._volume()
        return VoxelHandle(self._simulation, self._volume)

    @property
    def soft(self) -> "SoftHandle":
        """The nodes of cloth, a rope or a soft body."""
        from tarnlight.soft_handle import SoftHandle

        self._soft_number()
        return SoftHandle(self._simulation, self._soft_number)

    def drive(self, position: ArrayLike | None = None, quaternion: ArrayLike | None = None) -> None:
        """Moves it steadily to this pose over the next `step`, whatever is in the way. Then it stays, until `release`.

        What is left out stays as it is.
        """
        point = None if position is None else self._vector("position", position)
        turn = None if quaternion is None else self._vector("quaternion", quaternion, count=4)
        if turn and not math.isclose(length := math.hypot(*turn), 1, abs_tol=0.05):
            raise InputError(f"{self._key()}.quaternion: its length is {length:.3g}; give a unit (w, x, y, z)")
        if not self._row()["held"][0]:
            self._simulation.hold(self.index, True)
        target = self._row()["target"][0]
        if point:
            target[:3] = point
        if turn:
            target[3:] = [part / length for part in turn]

    def release(self) -> None:
        """Lets a body that has been driven go free, at the velocity that it has."""
        if not self._simulation.scene.objects[self.index].body:
            raise InputError(f"{self._key()}: is not a body, so it cannot go free; give it a body first")
        if self._row()["held"][0]:
            self._simulation.hold(self.index, False)

    def _key(self) -> str:
        return f"objects.{label(self.name, self.index)}"

    @property
    def _is_soft(self) -> bool:
        return bool(self._simulation.soft and self.index in self._simulation.soft.rows)

    def _soft_number(self) -> int:
        if not self._is_soft:
            raise InputError(f"{self._key()}.soft: it is rigid; give it a cloth or an elastic table")
        return self.index

    def _set_motion(self, key: str, part: slice, value: ArrayLike) -> None:
        if self._is_soft:
            self.soft.set_motion(part, value)
            return
        self._body(key)["velocity"][0, part] = value
        self._simulation.bodies.refresh()

    def _volume(self) -> tuple[int, Tree]:
        if not (tree := self._simulation.bodies.shapes[self.index].voxels):
            raise InputError(f"{self._key()}.voxels: it has another shape; give it one of type voxels")
        return self.index, tree

    def _row(self) -> Motion:
        simulation, number = self._simulation, self.index
        if (row := simulation.bodies.rows.get(number)) is not None:
            return simulation.bodies.motion[row : row + 1]
        motion = first_row(number, simulation.scene.objects[number], 0)
        if (soft := simulation.soft) and (k := soft.rows.get(number)) is not None:
            motion["pose"][0, :3], motion["velocity"] = soft.origins[k] + soft.wholes.centres[k], soft.wholes.motions[k]
        return motion

    def _body(self, key: str) -> Motion:
        bodies = self._simulation.bodies
        if not self.is_free:
            remedy = "release() it" if self.index in bodies.masses else "give it a body, or use drive or World.set"
            remedy = "set its velocity, or pin it to a body" if self._is_soft else remedy
            raise InputError(f"{self._key()}.{key}: only a free body takes this; {remedy}")
        return self._row()

    def _vector(self, key: str, value: ArrayLike, most: float = FARTHEST, count: int = 3) -> list[float]:
        return checked_vector(f"{self._key()}.{key}", value, most, count)


def _frozen(array: Floats) -> Floats:
    """So that `handle.force[1] = 5` fails, and does not pass for a change."""
    array = array.copy()
    array.flags.writeable = False
    return array
