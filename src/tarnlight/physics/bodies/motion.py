"""All that changes about the objects that move: a row of one table for each."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tarnlight.physics.bodies.keyframes import Track
from tarnlight.physics.bodies.rotations import from_angles, matrices, pace
from tarnlight.physics.movers import Floats
from tarnlight.scene import types
from tarnlight.scene.errors import SimulationError

# SI units, radians and the world's axes. Six-vectors are linear, then angular about the anchor.
MOTION = np.dtype(
    [
        ("object", np.int64),
        ("anchor", float, 3),  # from the object's position, in its axes: a free body's centre of mass, else zero
        ("pose", float, 7),  # where the anchor is, then the quaternion
        ("velocity", float, 6),
        ("load", float, 6),  # the user's force and torque
        ("contact", float, 6),  # the mean wrench of the contacts, over
        ("contact_time", float),  # the last substep
        ("bite", float),  # how wet its motor is, from 0 to 1
        ("walls", np.int64),  # those of the liquid that hold it; 0 until that is known
        ("held", np.int64),  # 1 once it has been driven
        ("target", float, 7),  # the pose that a held object has at the end of the next step
    ]
)
Motion = NDArray[np.void]
STILL: Motion = np.zeros(0, MOTION)
POSE_KEYS = frozenset({"position", "rotation"})
PATH_KEYS = frozenset({"velocity", "spin", "keyframes", "loop"})
GLANCE = 1e-4  # seconds over which a track's velocity is taken


class BlowUpError(SimulationError):
    """Of the bodies."""


def first_row(number: int, item: types.Object, time: float) -> Motion:
    """An object as its scene has it, as a table of one row."""
    row = np.zeros(1, MOTION)
    row["object"] = number
    if item.keyframes:
        track = Track(item)
        row["pose"], row["velocity"] = track.pose(time), pace(track.pose(time), track.pose(time + GLANCE), GLANCE)
    else:
        row["pose"] = *item.position, *from_angles(item.rotation)
        row["velocity"] = *item.velocity, *np.radians(item.spin)
    row["target"] = row["pose"]
    return row


def positions(rows: Motion) -> Floats:
    return rows["pose"][:, :3] - np.matvec(matrices(rows["pose"][:, 3:]), rows["anchor"])


def move_anchor(row: Motion, anchor: Floats) -> None:
    """Leaves the object where it is."""
    if (anchor != row["anchor"][0]).any():
        row["pose"][0, :3] += matrices(row["pose"][:, 3:])[0] @ (anchor - row["anchor"][0])
        row["anchor"] = anchor


def edit_row(row: Motion, item: types.Object, keys: Mapping[str, list[int]], time: float) -> None:
    """Takes the given axes of the edited `keys` from `item`, and leaves the rest as the simulation has it."""
    fresh = first_row(row["object"][0], item, time)
    if not PATH_KEYS.isdisjoint(keys):
        row["held"] = 0
    if item.keyframes and not row["held"][0] and not (POSE_KEYS | PATH_KEYS).isdisjoint(keys):
        row[:] = fresh
        return
    if not POSE_KEYS.isdisjoint(keys):
        move_anchor(row, np.zeros(3))
        if "position" in keys:
            row["pose"][0, keys["position"]] = fresh["pose"][0, keys["position"]]
        if "rotation" in keys:
            row["pose"][0, 3:] = fresh["pose"][0, 3:]
        row["contact"], row["walls"], row["target"] = 0, 0, row["pose"]
    for key, part in ("velocity", slice(3)), ("spin", slice(3, 6)):
        if key in keys:
            row["velocity"][0, part][keys[key]] = fresh["velocity"][0, part][keys[key]]
