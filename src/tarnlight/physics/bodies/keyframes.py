"""A smooth path through an object's keyframes."""

from bisect import bisect_right

import numpy as np

from tarnlight.physics.bodies.rotations import from_angles
from tarnlight.scene import types
from tarnlight.scene.checks import keyed_poses


class Track:
    """A monotone cubic for each coordinate and angle, so it never overshoots, and equal keyframes hold still.

    The slopes are those of Fritsch and Butland. It starts and ends at rest, unless it loops.
    """

    def __init__(self, item: types.Object) -> None:
        poses = np.array(keyed_poses(item))
        self._times: list[float] = poses[:, 0].tolist()
        self._loops, self._last = item.loop, poses[-1, 1:].tolist()
        spans, rises = np.diff(poses[:, :1], axis=0), np.diff(poses[:, 1:], axis=0)
        rates, earlier_spans = rises / spans, np.roll(spans, 1, axis=0)
        earlier = np.roll(rates, 1, axis=0)
        mean = (2 * spans + earlier_spans) * rates + (spans + 2 * earlier_spans) * earlier
        is_monotone = rates * earlier > 0
        slopes = is_monotone * 3 * (spans + earlier_spans) * rates * earlier / np.where(is_monotone, mean, 1)
        slopes[:1] *= item.loop
        start, end = slopes * spans, np.roll(slopes, -1, axis=0) * spans
        self._cubics = np.stack([poses[:-1, 1:], start, 3 * rises - 2 * start - end, start + end - 2 * rises], axis=2)

    def pose(self, time: float) -> list[float]:
        """Position, then quaternion."""
        times = self._times
        time = time % times[-1] if self._loops else time
        values = self._last
        if (after := bisect_right(times, time)) < len(times):
            t = (time - times[after - 1]) / (times[after] - times[after - 1])
            values = [a + t * (b + t * (c + t * d)) for a, b, c, d in self._cubics[after - 1].tolist()]
        return [*values[:3], *from_angles(values[3:])]
