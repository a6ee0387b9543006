"""From radiance to the picture on a screen: exposure, bloom, a tone curve and sRGB."""

import itertools

import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.random import uniform
from tarnlight.optics.textures import to_srgb_share
from tarnlight.render.film import Film
from tarnlight.render.view import View, flat_within

kernel_module(__name__)

LEVELS, SHRINK = 3, 4  # of the bloom: each is this many times smaller than the last
BRIGHTEST = 200.0  # that blooms; a sun would otherwise fog the whole picture
TOE, KNEE = 0.02, 0.55  # the curve is straight between these


@wp.struct
class Level:
    size: wp.vec2i
    values: wp.array[wp.vec3]


class ToneMapper:
    def __init__(self, machine: Machine, size: tuple[int, int]) -> None:
        self._size = size
        sizes = ([-(-side // SHRINK**n) for side in size] for n in range(1, LEVELS + 1))
        self._levels = [_level((width, height), machine.zeros(width * height, wp.vec3)) for width, height in sizes]

    def add_to(self, program: Program, film: Film, view: View) -> None:
        for n, (fine, coarse) in enumerate(itertools.pairwise([_level(self._size, film.color), *self._levels])):
            program.spread(shrink, len(coarse.values), fine, coarse, view, int(n == 0), grain=1024)
        for coarse, fine in itertools.pairwise(reversed(self._levels)):
            program.spread(blend_back, len(fine.values), coarse, fine)
        program.spread(tone_map, len(film.color), self._levels[0], view, film)


def _level(size: tuple[int, int], values: wp.array) -> Level:
    level = Level()
    level.size, level.values = wp.vec2i(*size), values
    return level


@wp.func
def _at(level: Level, x: int, y: int) -> wp.vec3:
    return level.values[flat_within(level.size, wp.vec2i(x, y))]


@wp.kernel
def shrink(first: int, fine: Level, coarse: Level, view: View, is_radiance: int) -> None:
    """A tent filter, so that a small bright thing does not flicker as it moves."""
    i = first + wp.tid()
    x, y = (i % coarse.size[0]) * SHRINK - 1, (i // coarse.size[0]) * SHRINK - 1
    gain = wp.where(is_radiance != 0, view.now[0].exposure, 1.0)
    total = wp.vec3()
    for dy in range(SHRINK + 2):
        for dx in range(SHRINK + 2):
            value = _at(fine, x + dx, y + dy) * gain
            weight = float(wp.min(dx + 1, SHRINK + 2 - dx) * wp.min(dy + 1, SHRINK + 2 - dy))
            total += value * (weight * BRIGHTEST / wp.max(wp.max(value), BRIGHTEST))
    coarse.values[i] = total / 144.0


@wp.func
def _spline(t: float) -> wp.vec3:
    return wp.vec3(0.5 * (1.0 - t) * (1.0 - t), 0.5 + t * (1.0 - t), 0.5 * t * t)


@wp.func
def _enlarged(coarse: Level, x: int, y: int) -> wp.vec3:
    across, down = (
        _spline((float(x % SHRINK) + 0.5) / float(SHRINK)),
        _spline((float(y % SHRINK) + 0.5) / float(SHRINK)),
    )
    total = wp.vec3()
    for dy in range(3):
        for dx in range(3):
            total += across[dx] * down[dy] * _at(coarse, x // SHRINK + dx - 1, y // SHRINK + dy - 1)
    return total


@wp.kernel
def blend_back(first: int, coarse: Level, fine: Level) -> None:
    i = first + wp.tid()
    fine.values[i] = wp.lerp(fine.values[i], _enlarged(coarse, i % fine.size[0], i // fine.size[0]), 0.55)


@wp.func
def _curve(color: wp.vec3) -> wp.vec3:
    """Keeps hue. Past the knee the brightest channel rolls off towards 1, and what it loses turns the colour white."""
    peak = wp.max(color)
    shown = peak * peak / (peak + TOE) * (1.0 + TOE / KNEE)
    if peak > KNEE:
        shown = 1.0 - (1.0 - KNEE) * (1.0 - KNEE) / (peak + 1.0 - 2.0 * KNEE)
    excess = wp.max(peak - shown, 0.0)
    return wp.lerp(color * (shown / wp.max(peak, 1.0e-20)), wp.vec3(shown), excess / (excess + 5.0))


@wp.func
def _encode(linear: float, dither: float) -> wp.uint8:
    return wp.uint8(int(wp.clamp(255.0 * to_srgb_share(linear) + dither, 0.0, 255.0)))


@wp.func
def to_srgb(color: wp.vec3, dither: float) -> wp.vec3ub:
    return wp.vec3ub(_encode(color[0], dither), _encode(color[1], dither), _encode(color[2], dither))


@wp.kernel
def tone_map(first: int, bloom: Level, view: View, film: Film) -> None:
    i = first + wp.tid()
    glow = _enlarged(bloom, i % view.size[0], i // view.size[0])
    color = _curve(wp.max(wp.lerp(film.color[i] * view.now[0].exposure, glow, view.now[0].bloom), wp.vec3()))
    film.picture[i] = to_srgb(color, 0.25 + 0.5 * uniform(wp.uint32(i), 0))
