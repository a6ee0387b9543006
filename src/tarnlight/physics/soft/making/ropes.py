"""The segments of a rope."""

import numpy as np
from scipy.optimize import brentq

from tarnlight.formats.meshes import Floats, unit
from tarnlight.physics.soft.making.net import Net, require_few, trimmed
from tarnlight.scene import types

GIRTHS, SEGMENTS = 2.5, 100  # by default a segment is so many radii long, unless that makes more of them than this
ARC = np.linspace(0, 1, 256, endpoint=False)[:, None]


def lay(rope: types.Rope) -> Net:
    line = np.array(rope.points, float)
    if rope.length and rope.length > _along(line)[-1] * (1 + 1e-6):
        length, corners = rope.length, line
        line = _sagging(corners, brentq(lambda sag: _along(_sagging(corners, sag))[-1] - length, 0, 1e12))
    along = _along(line)
    cell = rope.cell or max(GIRTHS * rope.radius, along[-1] / max(SEGMENTS, len(rope.points)))
    require_few(along[-1] / cell)
    marks = np.linspace(0, along[-1], max(round(along[-1] / cell), 2) + 1)
    points = interpolated(marks, along, line)
    points = points[np.append(True, np.diff(_along(points)) > 1e-3 * marks[1])]  # where it doubles back
    return trimmed(points, (np.arange(len(points) - 1)[:, None] + (0, 1)).astype(np.int32))


def interpolated(marks: Floats, along: Floats, rows: Floats) -> Floats:
    """`rows` lie at the distances `along` a line; the same at the `marks`."""
    return np.column_stack([np.interp(marks, along, column) for column in rows.T])


def _along(line: Floats) -> Floats:
    return np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())


def _sagging(line: Floats, sag: float) -> Floats:
    """Each leg is a parabola, that share of its length deep. An upright one bows sideways."""
    legs = np.diff(line, axis=0)[:, None]
    ways = np.where(np.abs(unit(legs)[..., 1:2]) > 0.98, (1, 0, 0), (0, -1, 0))
    arc = ARC[:: 1 + len(legs) // 64]
    points = line[:-1, None] + arc * legs + 4 * sag * arc * (1 - arc) * np.linalg.norm(legs, axis=2)[..., None] * ways
    return np.vstack([points.reshape(-1, 3), line[-1]])
