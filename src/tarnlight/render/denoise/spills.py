"""In a fog much light comes by rare, bright paths. What the denoiser cuts from those is spread wide, and not lost."""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.compute.program import Program
from tarnlight.render.denoise.layers import LAYERS, Layers, to_halves, turn_of
from tarnlight.render.denoise.temporal import FOLLOWING, MOVING, STILL
from tarnlight.render.view import RELIT, View, flat, flat_within, inside, unflat

kernel_module(__name__)

ROWS = 12  # of tiles, up the picture


@wp.struct
class Pools:
    """Tiles are listed layer by layer. The last number of a sum counts its pixels."""

    side: int  # of a tile
    size: wp.vec2i  # in tiles
    lines: wp.array[wp.vec4]  # this pass's sums, by tile and line of pixels
    tiles: wp.array[wp.vec4]  # their means over passes


class Spills:
    def __init__(self, machine: Machine, layers: Layers, size: tuple[int, int]) -> None:
        self._layers, self._pools = layers, Pools()
        side = self._pools.side = max(-(-size[1] // ROWS), 8)
        across, down = (-(-it // side) for it in size)
        self._pools.size, layers.spilled = wp.vec2i(across, down), machine.zeros(len(layers.raw), wp.vec4h)
        self._pools.lines, self._pools.tiles = (machine.zeros(LAYERS * across * down * n, wp.vec4) for n in (side, 1))

    def add_to(self, program: Program, view: View, mean: wp.array) -> None:
        """After `accumulate_layers`, whose `mean` it raises."""
        program.spread(sum_lines, len(self._pools.lines), self._layers, self._pools, view)
        program.launch(sum_tiles, len(self._pools.tiles), self._pools, view)
        program.spread(pour_back, len(mean), self._layers, self._pools, view, mean)


@wp.kernel
def sum_lines(first: int, layers: Layers, pools: Pools, view: View) -> None:
    n, total, tiles = first + wp.tid(), wp.vec4(), pools.size[0] * pools.size[1]
    tile = n // pools.side
    for x in range(pools.side):
        pixel = unflat(pools.size, tile % tiles) * pools.side + wp.vec2i(x, n % pools.side)
        i = (tile // tiles) * layers.pixels + flat_within(view.size, pixel)
        if inside(view.size, pixel) and bits_of(fetch4(layers.places, turn_of(layers, view.now[0].sample) + i)) != 0:
            total += join(xyz(fetch_halves(layers.spilled, i)), 1.0)
    pools.lines[n] = total


@wp.kernel
def sum_tiles(pools: Pools, view: View) -> None:
    tile, total = wp.tid(), wp.vec4()
    for line in range(pools.side):
        total += pools.lines[tile * pools.side + line]
    longest = wp.where(view.now[0].upheaval == RELIT, FOLLOWING, wp.min(MOVING + float(view.now[0].stillness), STILL))
    pools.tiles[tile] = wp.lerp(pools.tiles[tile], total, 1.0 / wp.min(float(view.now[0].history + 1), longest))


@wp.kernel
def pour_back(first: int, layers: Layers, pools: Pools, view: View, mean: wp.array[wp.vec4h]) -> None:
    """By a quadratic B-spline over the nine nearest tiles."""
    i, total = first + wp.tid(), wp.vec4()
    if bits_of(fetch4(layers.places, turn_of(layers, view.now[0].sample) + i)) == 0:
        return
    p, start = (wp.vec2(unflat(view.size, i % layers.pixels)) + wp.vec2(0.5)) / float(pools.side), i // layers.pixels
    for n in range(9):
        tile, weight = wp.vec2i(p) + wp.vec2i(n % 3 - 1, n // 3 - 1), float(1.0)
        for axis in range(2):
            gap = wp.abs(float(tile[axis]) + 0.5 - p[axis])
            weight *= wp.where(gap < 0.5, 0.75 - gap * gap, 0.5 * (1.5 - gap) * (1.5 - gap))
        if inside(pools.size, tile):
            total += weight * fetch4(pools.tiles, start * pools.size[0] * pools.size[1] + flat(pools.size, tile))
    own = wp.vec4(mean[i])
    mean[i] = to_halves(xyz(own) + xyz(total) / most(total[3], 1.0e-6), own[3])
