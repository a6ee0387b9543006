"""Water that shores cut off from the sea. The waves have one mean level, so such water is all particles."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tarnlight.geometry.placement import Placed, rotation_matrix
from tarnlight.physics.liquid.grid import PAD
from tarnlight.physics.movers import Floats
from tarnlight.physics.waves.zakharov import Waves
from tarnlight.scene import types
from tarnlight.scene.checks import keyed_poses


def gates(scene: types.Scene, placed: Sequence[Placed]) -> Iterator[Floats]:
    """The bounds of each object at each of its keyframes."""
    for item, place in zip(scene.objects, placed, strict=False):
        for pose in keyed_poses(item) if item.keyframes else ():
            rotation = rotation_matrix((pose[4], pose[5], pose[6]))
            yield place.posed(rotation, pose[1:4] - rotation * place.stretch @ place.pivot).bounds


def wall_off(waves: Waves, boxes: Iterable[Floats]) -> None:
    """A box is a shore if it reaches from the bed to the surface. The sea is whatever touches an open edge, or else the
    widest water."""
    layout, beds = waves.layout, waves.columns.beds.numpy().copy()
    inner = layout.columns(beds)
    shores = inner["is_shore"].astype(bool)
    for lower, upper in map(layout.to_cells, boxes):
        ends = np.maximum([np.floor(lower[::2]), np.ceil(upper[::2])], PAD).astype(int) - PAD
        under = np.s_[ends[0, 0] : ends[1, 0], ends[0, 1] : ends[1, 1]]
        shores[under] |= (lower[1] < inner["top"][under] + 1) & (upper[1] > PAD + waves.flow.depth)
    if not shores.any():
        return
    from scipy import ndimage

    waters, count = ndimage.label(~shores)
    if count < 2:
        return
    nearest = waters[tuple(ndimage.distance_transform_edt(shores, return_distances=False, return_indices=True))]
    seas = [np.bincount(waters[~shores]).argmax()]
    if waves.basis.x.is_periodic:
        seas += [*waters[[0, -1]].flat, *waters[:, [0, -1]].flat]
    inner["is_walled"] = ndimage.binary_dilation(~np.isin(nearest, seas))
    waves.columns.beds.assign(beds)
