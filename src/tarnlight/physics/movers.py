"""What bodies and liquids tell each other in a substep."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
LONGEST_SUBSTEP = 1 / 120


@dataclass(frozen=True, eq=False)
class Movers:
    """The n objects that move, in SI and the world's axes. Six-vectors are linear, then angular about `centres`."""

    objects: NDArray[np.intp]  # their numbers in the scene
    rotations: Floats  # [n, 3, 3], and
    offsets: Floats  # [n, 3], as in `Placed`
    centres: Floats  # [n, 3]: of mass
    velocities: Floats  # [n, 6]: over the coming substep, if the liquid does nothing
    mobilities: Floats  # [n, 6, 6]: inverse mass and inertia; zero for an object that follows a given path

    @property
    def are_free(self) -> dict[int, bool]:
        """By object."""
        return dict(zip(self.objects.tolist(), (self.mobilities[:, 0, 0] > 0).tolist(), strict=True))

    def joined(self, other: "Movers") -> "Movers":
        return Movers(*(np.concatenate([getattr(self, it.name), getattr(other, it.name)]) for it in fields(self)))


def lasting(dt: float, last: Floats | float) -> Floats:
    """For how much of a substep the contacts of the `last` are expected to act. The blow that stopped something in a
    very short one does not go on through a long one."""
    return np.asarray(np.minimum(dt, 2 * last))


NO_MOVERS = Movers(np.zeros(0, np.intp), *(np.zeros((0, *shape)) for shape in ((3, 3), (3,), (3,), (6,), (6, 6))))
