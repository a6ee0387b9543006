"""Grows a landscape, a tile of columns at a time. Its layers are bounded over ever larger squares, so that the brush
can answer for whole cubes of rock or air."""

import itertools

import warp as wp

from tarnlight.compute.intrinsics import highest_bit
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.program import Program
from tarnlight.compute.random import combine, seeded_key, uniform
from tarnlight.geometry.voxels.columns import LAYERS, VARIED, Layer, lay_column, palette
from tarnlight.geometry.voxels.relief import Land
from tarnlight.geometry.voxels.strokes import MIXED, UNTOUCHED, Painter, Stroke, make_brush
from tarnlight.geometry.voxels.tree import Counts, Tree
from tarnlight.scene import types

kernel_module(__name__)

TILE, LEVELS = 256, 5  # columns along a tile, and sizes of square up to that
FOLIAGE = 0.55  # the share of a ragged layer's voxels that are there


@wp.struct
class Plot:
    land: Land
    layers: wp.array[Layer]  # by size of square, then by square


@wp.func
def _first_layer(level: int, x: int, z: int) -> int:
    """Of the square of 4^level columns a side that holds a column."""
    across = TILE >> (2 * level)
    before = (TILE * TILE - across * across) * 16 // 15
    return LAYERS * (before + ((z & (TILE - 1)) >> (2 * level)) * across + ((x & (TILE - 1)) >> (2 * level)))


@wp.kernel
def lay_columns(first: int, plot: Plot, strokes: wp.array[Stroke]) -> None:
    i = first + wp.tid()
    x, z = strokes[0].lower[0] + i % TILE, strokes[0].lower[2] + i // TILE
    place = (wp.vec2(float(x), float(z)) + wp.vec2(0.5) - plot.land.middle) * plot.land.voxel
    lay_column(plot.land, place, plot.layers, _first_layer(0, x, z))


@wp.kernel
def bound_squares(first: int, plot: Plot, level: int) -> None:
    i, across, quarter = first + wp.tid(), TILE >> (2 * level), 1 << (2 * level - 2)
    layer, x, z = i % LAYERS, (i // LAYERS) % across * 4 * quarter, i // (LAYERS * across) * 4 * quarter
    whole = plot.layers[_first_layer(level - 1, x, z) + layer]
    for n in range(1, 16):
        part = plot.layers[_first_layer(level - 1, x + (n & 3) * quarter, z + (n >> 2) * quarter) + layer]
        material = wp.where(whole[4] == part[4], whole[4], wp.int16(VARIED))
        whole = Layer(
            wp.min(whole[0], part[0]),
            wp.max(whole[1], part[1]),
            wp.max(whole[2], part[2]),
            wp.min(whole[3], part[3]),
            material,
            wp.max(whole[5], part[5]),
        )
    plot.layers[_first_layer(level, x, z) + layer] = whole


@wp.func
def _cover(stroke: Stroke, plot: Plot, corner: wp.vec3i, side: int) -> int:
    if side > TILE:
        return MIXED
    first, bottom, top = _first_layer(highest_bit(side) >> 1, corner[0], corner[2]), corner[1], corner[1] + side
    for n in range(first, first + LAYERS):
        layer = plot.layers[n]
        if top > int(layer[0]) and bottom < int(layer[1]):
            if int(layer[5]) == 0 and bottom >= int(layer[2]) and top <= int(layer[3]) and int(layer[4]) != VARIED:
                return int(layer[4])
            if side > 1:
                return MIXED
            x, z = corner[0] - int(plot.land.middle[0]), corner[2] - int(plot.land.middle[1])
            if uniform(combine(combine(plot.land.key, x), z), corner[1]) < FOLIAGE:
                return int(layer[4])
    return UNTOUCHED


BRUSH = make_brush("landscape", _cover, Plot)


def grow_landscape(machine: Machine, shape: Counts, voxel: float, table: types.Landscape) -> Tree:
    tree, land, plot = Tree(machine, shape, palette(voxel)), Land(), Plot()
    land.key = seeded_key(table.seed)
    land.voxel, land.middle = voxel, wp.vec2(shape[0] / 2, shape[2] / 2)
    land.lakes, land.hills, land.peaks, land.forest, land.caves = (
        table.lakes,
        table.hills,
        table.peaks,
        table.forest,
        table.caves,
    )
    squares = [(TILE >> 2 * level) ** 2 for level in range(LEVELS)]
    plot.land, plot.layers = land, machine.zeros(LAYERS * sum(squares), Layer)

    def prepare(program: Program, stroke: Mailbox) -> None:
        stroke.send(program)
        program.spread(lay_columns, squares[0], plot, stroke.array)
        for level in range(1, LEVELS):
            program.spread(bound_squares, LAYERS * squares[level], plot, level)

    painter = Painter(tree, BRUSH, plot, (TILE, shape[1], TILE), prepare)
    corners = list(itertools.product(range(0, shape[0], TILE), range(0, shape[2], TILE)))
    for done, (x, z) in enumerate(corners, 1):
        painter.paint((x, 0, z), (x + TILE, shape[1], z + TILE))
        machine.progress("Growing the landscape", done, len(corners))
    machine.wait()
    return tree
