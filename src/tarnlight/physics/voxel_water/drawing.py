"""Paints the bricks whose look has changed into the tree, which is all that rays read."""

import warp as wp

from tarnlight.geometry.voxels.strokes import MIXED, UNTOUCHED, Stroke, make_brush
from tarnlight.physics.voxel_water.bricks import SIDE, Pond, awake_slot, find
from tarnlight.physics.voxel_water.drops import drop_at


@wp.func
def _cover(stroke: Stroke, pond: Pond, corner: wp.vec3i, side: int) -> int:
    if side > SIDE:
        return wp.where(find(pond, corner, side) < 0, UNTOUCHED, MIXED)
    slot = awake_slot(pond, corner)
    if slot < 0 or pond.bricks[slot].is_redrawn == 0:
        return UNTOUCHED
    if side > 1:
        return MIXED
    return int(pond.drops[drop_at(slot, corner)].shown)


BRUSH = make_brush("water", _cover, Pond)
