"""Marks the boxes of a model's copies that the camera should not see: those outside its frustum, and those behind what
it saw in the last pass. A camera ray passes over them, and checks afterwards that it was right to."""

from collections import Counter

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import highest_bit
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.lanes import BYTE_BIAS, biased_bytes
from tarnlight.compute.packing import as_bits, as_float, bits_of, xyz
from tarnlight.compute.program import Program
from tarnlight.geometry.instances import MISS, Instances
from tarnlight.geometry.models.hierarchy import HIDDEN
from tarnlight.optics.lens import Lens
from tarnlight.render.denoise.layers import Layers, turn_of
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View, flat_within

kernel_module(__name__)

TILE, LEVELS = 8, 5  # pixels along a texel of the finest level of the Hi-Z pyramid; each level halves the last


@wp.func
def _texel(size: wp.vec2i, level: int, pixel: wp.vec2i) -> int:
    across, down = (size[0] + TILE - 1) // TILE, (size[1] + TILE - 1) // TILE
    return (level * down + (pixel[1] // TILE >> level)) * across + (pixel[0] // TILE >> level)


@wp.kernel
def find_farthest(layers: Layers, view: View, pyramid: wp.array[float]) -> None:
    across = (view.size[0] + TILE - 1) // TILE
    corner, farthest = TILE * wp.vec2i(wp.tid() % across, wp.tid() // across), float(0.0)
    for n in range(TILE * TILE):
        at = flat_within(view.size, corner + wp.vec2i(n % TILE, n // TILE))
        place = layers.places[turn_of(layers, view.now[0].sample + 1) + at]
        distance = wp.length(xyz(place) - view.now[0].previous.position)
        farthest = wp.max(farthest, wp.where(bits_of(place) == 0 or view.now[0].history == 0, MISS, distance))
    for level in range(LEVELS):
        wp.atomic_max(pyramid, _texel(view.size, level, corner), farthest)


@wp.func
def _on_screen(lens: Lens, middle: wp.vec3, reach: wp.mat33) -> wp.vec4:
    """The least and the greatest pixel of a box whose half sides are the columns of `reach`."""
    centre, turned, half = lens.axes * (middle - lens.position), lens.axes * reach, wp.vec3()
    for axis in range(3):
        half[axis] = wp.dot(wp.abs(turned[axis]), wp.vec3(1.0))
    if centre[2] + half[2] < 0.0:
        return wp.vec4(-1.0)
    near, far, span = (
        wp.max(centre[2] - half[2], 1.0e-9) * lens.pitch,
        (centre[2] + half[2] + 1.0e-9) * lens.pitch,
        wp.vec4(),
    )
    for axis in range(2):
        low, high = centre[axis] - half[axis], centre[axis] + half[axis]
        span[axis] = lens.centre[axis] + wp.min(low / near, low / far)
        span[axis + 2] = lens.centre[axis] + wp.max(high / near, high / far)
    return span


@wp.func
def _is_hidden(view: View, pyramid: wp.array[float], middle: wp.vec3, reach: wp.mat33) -> bool:
    span, width, height = _on_screen(view.now[0].lens, middle, reach), float(view.size[0]), float(view.size[1])
    if span[2] < 0.0 or span[3] < 0.0 or span[0] > width or span[1] > height:
        return True
    span = _on_screen(view.now[0].previous, middle, reach)
    if span[0] < 0.0 or span[1] < 0.0 or span[2] >= width or span[3] >= height:
        return False
    # The level at which two texels each way cover it.
    level, farthest = highest_bit(2 * (int(wp.max(span[2] - span[0], span[3] - span[1])) // TILE) + 1), float(0.0)
    if level >= LEVELS:
        return False
    for corner in range(4):
        pixel = wp.vec2i(int(span[2 * (corner & 1)]), int(span[1 + (corner & 2)]))
        farthest = wp.max(farthest, pyramid[_texel(view.size, level, pixel)])
    axes = wp.transpose(reach)
    radius = wp.length(wp.abs(axes[0]) + wp.abs(axes[1]) + wp.abs(axes[2]))
    return wp.length(middle - view.now[0].previous.position) - radius > farthest


@wp.kernel
def mark_hidden(
    first: int, start: int, nodes: wp.array[wp.vec4], instances: Instances, i: int, view: View, pyramid: wp.array[float]
) -> None:
    row, marks = 4 * (start + first + wp.tid()), int(0)
    a, b, c, to_world = nodes[row], nodes[row + 1], nodes[row + 2], wp.inverse(instances.all[i].to_local)
    lows = wp.matrix_from_rows(biased_bytes(b[2]), biased_bytes(c[0]), biased_bytes(c[2]))
    highs = wp.matrix_from_rows(biased_bytes(b[3]), biased_bytes(c[1]), biased_bytes(c[3]))
    for n in range(4):
        low, high, step = wp.transpose(lows)[n], wp.transpose(highs)[n], wp.vec3(a[3], b[0], b[1])
        middle = xyz(a) + wp.cw_mul(0.5 * (low + high) - wp.vec3(BYTE_BIAS), step)
        reach = to_world * wp.diag(wp.cw_mul(0.5 * (high - low), step))
        if high[0] >= low[0] and _is_hidden(view, pyramid, to_world * middle + instances.all[i].offset, reach):
            marks |= 1 << n
    nodes[row] = wp.vec4(a[0], a[1], a[2], as_float((as_bits(a[3]) & ~HIDDEN) | marks))


def add_culling(program: Program, scenery: Scenery, layers: Layers, view: View) -> None:
    """The marks lie in a model's own nodes, so one that several objects share has none."""
    builts, users = scenery.cast.walked, Counter(scenery.cast.walked.values())
    culled = [(i, builts[n]) for i, n in enumerate(scenery.mesh_order) if n in builts and users[builts[n]] == 1]
    if culled := [(i, built) for i, built in culled if len(built.top_nodes) > 1]:
        tiles = int(np.prod([-(-side // TILE) for side in view.size]))
        pyramid = program.machine.zeros(LEVELS * tiles, float)
        with program.stage("culling"):
            program.call(pyramid.zero_)
            program.launch(find_farthest, tiles, layers, view, pyramid)
            for i, built in culled:
                nodes = built.top_nodes
                program.spread(
                    mark_hidden, len(nodes), nodes.start, built.model.nodes, scenery.posed.meshes, i, view, pyramid
                )
