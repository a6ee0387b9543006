"""Pictures on the device, each with its halvings, and the reading of them."""

from collections.abc import Sequence

import numpy as np
import warp as wp

from tarnlight.compute.intrinsics import highest_bit
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.formats.finishes import CLAMP, MIRROR, REPEAT, Picture
from tarnlight.formats.images import from_srgb
from tarnlight.scene.errors import InputError

kernel_module(__name__)

Image = tuple[Picture, bool]
"""A picture, and whether its colours are sRGB."""


@wp.struct
class Lookup:
    """A `Map`."""

    role: int
    image: int  # its first level
    uv_set: int
    across: wp.vec3
    down: wp.vec3
    wraps: wp.vec2i
    is_blocky: int
    scale: float


@wp.struct
class Textures:
    texels: wp.array[int]  # red in the lowest byte
    levels: wp.array[wp.vec4i]  # the first texel, the width, the height, and 256 if it is sRGB
    linear: wp.array[float]  # of each byte, then of each as sRGB


class Atlas:
    """`firsts` has each image's first level."""

    def __init__(self, machine: Machine, images: Sequence[Image]) -> None:
        self.firsts, self.textures = dict[Image, int](), Textures()
        levels, count = list[tuple[int, int, int, int]](), 0
        for (picture, is_srgb), pixels in zip(images, machine.pool.map(lambda it: it[0].pixels, images), strict=True):
            self.firsts[picture, is_srgb] = len(levels)
            for level in range(max(pixels.shape[:2]).bit_length()):
                height, width = (max(side >> level, 1) for side in pixels.shape[:2])
                levels.append((count, width, height, 256 * is_srgb))
                count += width * height
        if count >= 1 << 31:
            raise InputError("objects: their textures have over 1.6 billion pixels; scale some down")
        machine.require_memory(4 * count, "objects", "their textures", "scale some down")
        self.textures.texels, self.textures.levels = machine.zeros(count, int), machine.array(levels or None, wp.vec4i)
        shares, program = np.arange(256) / 255, Program(machine)
        self.textures.linear = machine.array(np.concatenate([shares, from_srgb(shares)]), float)
        for (picture, _), first in self.firsts.items():
            words = picture.pixels.view(np.int32).ravel()
            self.textures.texels[levels[first][0] : levels[first][0] + len(words)].assign(words)
            for level in range(first + 1, first + max(picture.pixels.shape[:2]).bit_length()):
                program.spread(halve, levels[level][1] * levels[level][2], self.textures, level)
        program.run()


@wp.func
def _wrapped(x: int, size: int, wrap: int) -> int:
    """For an `x` from -1 to `size`."""
    if wrap != REPEAT:
        return wp.clamp(x, 0, size - 1)
    return wp.where(x < 0, size - 1, wp.where(x >= size, 0, x))


@wp.func
def _folded(u: float, wrap: int) -> float:
    if wrap == MIRROR:
        return wp.clamp(1.0 - wp.abs(u - 2.0 * wp.floor(0.5 * u) - 1.0), 0.0, 1.0)
    return wp.clamp(wp.where(wrap == CLAMP, u, u - wp.floor(u)), 0.0, 1.0)


@wp.func
def _texel(textures: Textures, at: int, table: int) -> wp.vec4:
    word, linear = textures.texels[at], textures.linear
    red, green, blue = (
        linear[table + (word & 255)],
        linear[table + ((word >> 8) & 255)],
        linear[table + ((word >> 16) & 255)],
    )
    return wp.vec4(red, green, blue, float((word >> 24) & 255) * (1.0 / 255.0))


@wp.func
def _bilinear(textures: Textures, number: int, uv: wp.vec2, wraps: wp.vec2i, is_blocky: bool) -> wp.vec4:
    level = textures.levels[number]
    x, y = _folded(uv[0], wraps[0]) * float(level[1]) + 0.5, _folded(uv[1], wraps[1]) * float(level[2]) + 0.5
    left, right = _wrapped(int(x) - 1, level[1], wraps[0]), _wrapped(int(x), level[1], wraps[0])
    top = level[0] + level[1] * _wrapped(int(y) - 1, level[2], wraps[1])
    bottom = level[0] + level[1] * _wrapped(int(y), level[2], wraps[1])
    s, t = wp.where(is_blocky, wp.rint(wp.frac(x)), wp.frac(x)), wp.where(is_blocky, wp.rint(wp.frac(y)), wp.frac(y))
    upper = wp.lerp(_texel(textures, top + left, level[3]), _texel(textures, top + right, level[3]), s)
    lower = wp.lerp(_texel(textures, bottom + left, level[3]), _texel(textures, bottom + right, level[3]), s)
    return wp.lerp(upper, lower, t)


@wp.func
def to_srgb_share(linear: float) -> float:
    return wp.where(linear <= 0.0031308, 12.92 * linear, 1.055 * wp.pow(linear, 1.0 / 2.4) - 0.055)


@wp.kernel
def halve(first: int, textures: Textures, number: int) -> None:
    i, level = first + wp.tid(), textures.levels[number]
    uv = wp.vec2((float(i % level[1]) + 0.5) / float(level[1]), (float(i // level[1]) + 0.5) / float(level[2]))
    mean, word = _bilinear(textures, number - 1, uv, wp.vec2i(CLAMP), False), int(0)
    for channel in range(4):
        share = wp.where(level[3] != 0 and channel < 3, to_srgb_share(mean[channel]), mean[channel])
        word |= wp.min(int(255.0 * share + 0.5), 255) << (8 * channel)
    textures.texels[level[0] + i] = word


@wp.func
def mapped(lookup: Lookup, uv: wp.vec2) -> wp.vec2:
    place = wp.vec3(uv[0], uv[1], 1.0)
    return wp.vec2(wp.dot(lookup.across, place), wp.dot(lookup.down, place))


@wp.func
def sharp_texel(textures: Textures, lookup: Lookup, uv: wp.vec2) -> wp.vec4:
    """At a place that has been `mapped`."""
    return _bilinear(textures, lookup.image, uv, lookup.wraps, lookup.is_blocky != 0)


@wp.func
def mean_texel(textures: Textures, lookup: Lookup, uv: wp.vec2, area: float) -> wp.vec4:
    """The same over a footprint of that `area`, where the whole picture has 1."""
    size = textures.levels[lookup.image]
    coarsest = float(highest_bit(wp.max(size[1], size[2])))
    depth = wp.min(0.5 * wp.log2(wp.max(area * float(size[1]) * float(size[2]), 1.0)), coarsest)
    total = wp.vec4()
    for level in range(int(depth), int(wp.ceil(depth)) + 1):
        value = _bilinear(textures, lookup.image + level, uv, lookup.wraps, lookup.is_blocky != 0 and level == 0)
        total += (1.0 - wp.abs(depth - float(level))) * value
    return total
