"""The solids and the water that particles meet."""

import math

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.machine import Machine
from tarnlight.geometry.bricks import BrickField, field_value
from tarnlight.geometry.sea_field import SeaField, cell_under, height_of, is_bricked, patch_under, wrap
from tarnlight.physics.course import Course
from tarnlight.physics.particles.laws import IN_BOTH, IN_WATER
from tarnlight.scene.emitters import Emitter

CELLS, MOST_CELLS = 128, 512  # along the side of a cube as large as an emitter's range, and along its longest side


@wp.struct
class Waters:
    """Each part is empty where the scene lacks it."""

    field: BrickField
    sea: SeaField


def range_of(emitter: Emitter) -> NDArray[np.float64]:
    """[2, 3]: a box around all that its particles can reach unless a solid throws them. It is rounded outwards, so
    that an emitter can be moved some way before its solids are sampled again."""
    if emitter.bounds:
        return np.array(emitter.bounds, float)
    glide, push = emitter.coasting(1.5 * emitter.lifetime)
    blown = emitter.drag * (math.hypot(*emitter.wind) + 2 * emitter.turbulence) * push
    reach = max((math.hypot(*emitter.velocity) + emitter.spread) * glide + blown, 0.1)
    box = np.array(emitter.position) + np.array([[-reach], [reach]])
    box[0, 1] -= max(emitter.gravity, 0) * push
    box[1, 1] -= min(emitter.gravity, 0) * push
    grain = 2.0 ** math.floor(math.log2(reach / 2))
    return grain * np.array([np.floor(box[0] / grain), np.ceil(box[1] / grain)])


def course_in(machine: Machine, box: NDArray[np.float64]) -> Course:
    sides = box[1] - box[0]
    return Course(machine, box, float(max(sides.prod() ** (1 / 3) / CELLS, sides.max() / MOST_CELLS)))


@wp.func
def _is_wet(waters: Waters, point: wp.vec3) -> bool:
    """By the surface that rays hit."""
    beyond = wp.max(waters.field.lower - point, point - waters.field.upper)
    if beyond[1] > 0.0 or (wp.max(beyond) > 0.0 and not waters.sea.is_open):
        return False
    p = (point - waters.field.origin) / waters.field.spacing
    if waters.sea.heights.shape[0] == 0:
        return field_value(waters.field, p) < 0.0
    if is_bricked(waters.sea, wrap(waters.sea, cell_under(p))):
        return field_value(waters.field, p) < 0.0
    return p[1] < height_of(waters.sea, patch_under(waters.sea, p))


@wp.func
def can_live(waters: Waters, within: int, point: wp.vec3) -> bool:
    """A scene with no liquid may stand for either side of a surface."""
    if within == IN_BOTH or waters.field.table.shape[0] == 0:
        return True
    return _is_wet(waters, point) == (within == IN_WATER)
