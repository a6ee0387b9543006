"""Paints bricks of water into the tree, which is all that rays read."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.geometry.voxels.strokes import MIXED, UNTOUCHED, Painter, Stroke, make_brush
from tarnlight.geometry.voxels.tree import Tree
from tarnlight.physics.voxel_water.drops import DROPS, SIDE, Drop

BITS = 14  # of each coordinate in a key, after the side of its cube


@wp.struct
class Listing:
    """The cubes that hold a brick to paint, in the order of their keys; `Stroke.material` counts them."""

    keys: wp.array[wp.int64]
    slots: wp.array[int]  # of those that are bricks
    drops: wp.array[Drop]


@wp.func
def _cover(stroke: Stroke, listing: Listing, corner: wp.vec3i, side: int) -> int:
    size = wp.max(side, SIDE)
    key = wp.int64(size)
    for axis in range(3):
        key = (key << wp.int64(BITS)) | wp.int64(corner[axis] // size)
    n = wp.lower_bound(listing.keys, 0, stroke.material, key)
    if listing.keys[n] != key:
        return UNTOUCHED
    if side > 1:
        return MIXED
    return int(
        listing.drops[DROPS * listing.slots[n] + (corner[0] & 7) + 8 * (corner[1] & 7) + 64 * (corner[2] & 7)].shown
    )


BRUSH = make_brush("water", _cover, Listing)


class Drawing:
    """For one tree, and up to `most` bricks at a time."""

    def __init__(self, tree: Tree, drops: wp.array, most: int) -> None:
        self.tree, self.drops, self.most = tree, drops, most
        self._sizes = [SIDE, *(4**level for level in range(2, tree.depth))]
        boxes = [Mailbox(tree.machine, kind, most * len(self._sizes)) for kind in (wp.int64, int)]
        listing = Listing()
        listing.keys, listing.slots, listing.drops = boxes[0].array, boxes[1].array, drops
        self._keys, self._slots = boxes[0].rows, boxes[1].rows
        self._painter = Painter(
            tree, BRUSH, listing, tree.shape, lambda program, _: post(program, sent=boxes), [8 * most, *[most] * 6]
        )

    def draw(self, corners: NDArray[np.int64], slots: NDArray[np.int64]) -> None:
        """The bricks come in order of x, then y, then z."""
        shifts = 1 << BITS * np.arange(2, -1, -1)
        keys = np.concatenate([np.unique(corners // size @ shifts) | size << 3 * BITS for size in self._sizes])
        self._painter.make_room()
        self._keys[: len(keys)], self._slots[: len(slots)] = keys, slots
        self._painter.run(lower=(0, 0, 0), upper=self.tree.shape, material=len(keys))
