"""In a fog much light comes by rare, bright paths. What the denoiser cuts from those is spread wide, and not lost.

What a path would show as a blot even so brightens its whole layer instead.
"""

import warp as wp

from tarnlight.compute.intrinsics import fetch4, fetch_halves, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, join, xyz
from tarnlight.compute.program import Program
from tarnlight.optics.spectrum import luminance
from tarnlight.render.denoise.layers import LAYERS, Layers, to_halves, turn_of
from tarnlight.render.denoise.temporal import FOLLOWING, MOVING, STILL
from tarnlight.render.view import RELIT, View, flat, flat_within, inside, unflat

kernel_module(__name__)

ROWS = 12  # of tiles, up the picture
BLOT = 0.1  # of all that a tile has gathered: the most that one path may add to it
MOST_GAIN = 4.0


@wp.struct
class Pools:
    """Tiles are listed layer by layer. The last number of a sum counts its pixels."""

    side: int  # of a tile
    size: wp.vec2i  # in tiles
    lines: wp.array[wp.vec4]  # this pass's sums, by tile and line of pixels
    tiles: wp.array[wp.vec4]  # their means over passes
    line_totals: wp.array[wp.vec2]  # the same for the luminance that shows, and for that of the blots
    tile_totals: wp.array[wp.vec2]
    gains: wp.array[float]  # by layer


class Spills:
    def __init__(self, machine: Machine, layers: Layers, size: tuple[int, int]) -> None:
        self._layers, self._pools = layers, Pools()
        side = self._pools.side = max(-(-size[1] // ROWS), 8)
        across, down = (-(-it // side) for it in size)
        self._pools.size, layers.spilled = wp.vec2i(across, down), machine.zeros(len(layers.raw), wp.vec4h)
        pools, counts = self._pools, [LAYERS * across * down * n for n in (side, 1)]
        pools.lines, pools.tiles = (machine.zeros(count, wp.vec4) for count in counts)
        pools.line_totals, pools.tile_totals = (machine.zeros(count, wp.vec2) for count in counts)
        pools.gains = machine.zeros(LAYERS, float)

    def add_to(self, program: Program, view: View, mean: wp.array) -> None:
        """After `accumulate_layers`, whose `mean` it raises."""
        program.spread(sum_lines, len(self._pools.lines), self._layers, self._pools, view, mean)
        program.launch(sum_tiles, len(self._pools.tiles), self._pools, view)
        program.launch(find_gains, LAYERS, self._pools)
        program.spread(pour_back, len(mean), self._layers, self._pools, view, mean)


@wp.func
def _passes(view: View) -> float:
    longest = wp.where(view.now[0].upheaval == RELIT, FOLLOWING, wp.min(MOVING + float(view.now[0].stillness), STILL))
    return wp.min(float(view.now[0].history + 1), longest)


@wp.kernel
def sum_lines(first: int, layers: Layers, pools: Pools, view: View, mean: wp.array[wp.vec4h]) -> None:
    n, total, totals, tiles = first + wp.tid(), wp.vec4(), wp.vec2(), pools.size[0] * pools.size[1]
    tile = n // pools.side
    gathered = wp.where(view.now[0].history == 0, 0.0, pools.tile_totals[tile][0])
    brightest = BLOT * most(gathered, 0.1 * float(pools.side * pools.side)) * most(_passes(view), 8.0)
    for x in range(pools.side):
        pixel = unflat(pools.size, tile % tiles) * pools.side + wp.vec2i(x, n % pools.side)
        i = (tile // tiles) * layers.pixels + flat_within(view.size, pixel)
        if inside(view.size, pixel) and bits_of(fetch4(layers.places, turn_of(layers, view.now[0].sample) + i)) != 0:
            light = xyz(fetch_halves(layers.spilled, i))
            share = brightest / most(luminance(light), brightest)
            total += join(light * share, 1.0)
            totals += wp.vec2(luminance(xyz(fetch_halves(mean, i)) + light * share), luminance(light) * (1.0 - share))
    pools.lines[n] = total
    pools.line_totals[n] = totals


@wp.kernel
def sum_tiles(pools: Pools, view: View) -> None:
    tile, total, totals = wp.tid(), wp.vec4(), wp.vec2()
    for line in range(tile * pools.side, (tile + 1) * pools.side):
        total += pools.lines[line]
        totals += pools.line_totals[line]
    pools.tiles[tile] = wp.lerp(pools.tiles[tile], total, 1.0 / _passes(view))
    pools.tile_totals[tile] = wp.lerp(pools.tile_totals[tile], totals, 1.0 / _passes(view))


@wp.kernel
def find_gains(pools: Pools) -> None:
    layer, tiles, totals = wp.tid(), pools.size[0] * pools.size[1], wp.vec2()
    for tile in range(layer * tiles, (layer + 1) * tiles):
        totals += pools.tile_totals[tile]
    pools.gains[layer] = wp.clamp(1.0 + totals[1] / most(totals[0], 1.0e-20), 1.0, MOST_GAIN)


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
    mean[i] = to_halves(
        (xyz(own) + xyz(total) / most(total[3], 1.0e-6)) * pools.gains[start], own[3] * pools.gains[start]
    )
