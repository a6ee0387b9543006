"""A model's tree of nodes, and the clip that moves them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import Floats

TRANSLATION, ROTATION, SCALE, AMOUNT = range(4)  # what a channel sets
STEP, LINEAR, CUBIC = range(3)
Indices = NDArray[np.intp]


class Channel(NamedTuple):
    kind: int
    target: int  # a node, or a morph
    curve: int
    times: Floats  # [k], rising
    keys: Floats  # [k, 3, 4]: the slope in, the value and the slope out


class Stance(NamedTuple):
    """A rig at one instant."""

    nodes: Floats  # [n + 1, 4, 4]; the last is the model's own frame
    palette: Floats  # [j, 3, 4]
    amounts: Floats


class Clip:
    """Channels, laid end to end so that one search serves them all. It loops."""

    def __init__(self, channels: Sequence[Channel]) -> None:
        self.kinds, self.targets, self._curves = np.array([channel[:3] for channel in channels]).T
        self.times = np.concatenate([channel.times for channel in channels])
        self._keys, self.length = np.concatenate([channel.keys for channel in channels]), float(self.times.max())
        counts = np.array([len(channel.times) for channel in channels])
        self._first, self._last = np.cumsum(counts) - counts, np.cumsum(counts) - 1
        self._shifts = np.arange(len(channels)) * (self.length + 1)
        self._sorted = self.times + np.repeat(self._shifts, counts)

    def values(self, time: float) -> Floats:
        """[channels, 4]."""
        time = time % self.length if time > self.length > 0 else time
        before = np.clip(np.searchsorted(self._sorted, self._shifts + time, "right") - 1, self._first, self._last)
        after = np.minimum(before + 1, self._last)
        span = (self.times[after] - self.times[before])[:, None]
        t = np.clip((time - self.times[before, None]) / np.where(span > 0, span, np.inf), 0, 1)
        t[self._curves == STEP] = 0
        (_, a, leaving), (arriving, b, _) = self._keys[before].swapaxes(0, 1), self._keys[after].swapaxes(0, 1)
        cubic = a + (b - a) * t * t * (3 - 2 * t) + span * t * (1 - t) * (leaving * (1 - t) - arriving * t)
        cosine = np.vecdot(a, b)[:, None]
        angle = np.maximum(np.arccos(np.minimum(np.abs(cosine), 1)), 1e-6)
        turned = (a * np.sin((1 - t) * angle) + np.copysign(np.sin(t * angle), cosine) * b) / np.sin(angle)
        straight = np.where((self.kinds == ROTATION)[:, None], turned, a + (b - a) * t)
        return np.where((self._curves == CUBIC)[:, None], cubic, straight)


@dataclass(frozen=True, eq=False)
class Rig:
    parents: Indices  # -1 for a root
    generations: list[Indices]  # the nodes, from the roots down
    rest: Floats  # [3, n, 4]: each node's translation, quaternion and scale
    matrices: Floats  # [n, 4, 4]: what a node has in their place, else the identity
    joints: Indices  # the node of each entry of the palette, and
    binds: Floats  # [j, 4, 4]: its inverse bind matrix
    amounts: Floats  # of the morphs, at rest
    clip: Clip | None

    def stance(self, time: float) -> Stance:
        pose, amounts = self.rest.copy(), self.amounts.copy()
        if clip := self.clip:
            values, morphs = clip.values(time), clip.kinds == AMOUNT
            pose[clip.kinds[~morphs], clip.targets[~morphs]] = values[~morphs]
            amounts[clip.targets[morphs]] = values[morphs, 0]
        nodes = np.concatenate([composed(*pose) @ self.matrices, np.eye(4)[None]])
        for generation in self.generations[1:]:
            nodes[generation] = nodes[self.parents[generation]] @ nodes[generation]
        return Stance(nodes, (nodes[self.joints] @ self.binds)[:, :3], amounts)

    def moving(self) -> NDArray[np.bool_]:
        """Whether the clip moves each of a stance's nodes."""
        moves = np.zeros(len(self.parents) + 1, bool)
        if self.clip:
            moves[self.clip.targets[self.clip.kinds != AMOUNT]] = True
        for generation in self.generations[1:]:
            moves[generation] |= moves[self.parents[generation]]
        return moves


def composed(translations: Floats, quaternions: Floats, scales: Floats) -> Floats:
    """[n, 4, 4]. A quaternion has its scalar last, and need not be of unit length."""
    x, y, z, w = (quaternions * np.sqrt(2 / np.maximum(np.vecdot(quaternions, quaternions), 1e-300))[:, None]).T
    rows = [
        [1 - y * y - z * z, x * y - z * w, x * z + y * w],
        [x * y + z * w, 1 - x * x - z * z, y * z - x * w],
        [x * z - y * w, y * z + x * w, 1 - x * x - y * y],
    ]
    matrices = np.zeros((len(x), 4, 4))
    matrices[:, :3, :3] = np.array(rows).transpose(2, 0, 1) * scales[:, None, :3]
    matrices[:, :3, 3], matrices[:, 3, 3] = translations[:, :3], 1
    return matrices
