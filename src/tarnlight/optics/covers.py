"""Colours that lie over parts of a surface, by height, slope and noise: grass, rock, weed, rust."""

import math
from typing import Any

import warp as wp

from tarnlight.compute.intrinsics import rolled, saturate
from tarnlight.compute.random import combine, to_unit
from tarnlight.scene import types

OCTAVES = 4
SPREAD = 0.24  # the standard deviation of their sum
MOTTLE = 0.9  # how much of that shows in a cover's brightness


@wp.struct
class Cover:
    color: wp.vec3
    size: float
    heights: wp.vec2
    slopes: wp.vec2  # as the upward part of the normal, so the steepest comes first
    threshold: float  # of the noise
    is_last: int  # of its material


def cover_rows(covers: list[types.Cover]) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = []
    for cover in covers:
        slopes = [math.cos(math.radians(tilt)) + (tilt == 0) - (tilt == 180) for tilt in reversed(cover.slopes)]
        threshold = (
            SPREAD * 0.6 * math.log((1 - cover.share + 1e-9) / (cover.share + 1e-9))
        )  # near to a normal quantile
        rows.append((cover.color, cover.size, cover.heights, slopes, threshold, len(rows) + 1 == len(covers)))
    return rows


@wp.func
def _noise(p: wp.vec2, key: wp.uint32) -> float:
    """From -1/2 to 1/2."""
    x, z, total = int(wp.floor(p[0])), int(wp.floor(p[1])), float(-0.5)
    u, v = wp.smoothstep(0.0, 1.0, p[0] - float(x)), wp.smoothstep(0.0, 1.0, p[1] - float(z))
    for k in range(4):
        weight = wp.where((k & 1) == 0, 1.0 - u, u) * wp.where(k < 2, 1.0 - v, v)
        total += weight * to_unit(combine(key, (x + (k & 1)) * 40503 + z + (k >> 1)))
    return total


@wp.func
def _within(x: float, limits: wp.vec2, softness: float) -> float:
    return saturate(0.5 + wp.min(x - limits[0], limits[1] - x) / softness)


@wp.func
def covered(
    covers: wp.array[Cover], first: int, base: wp.vec3, point: wp.vec3, normal: wp.vec3, blur: float
) -> wp.vec3:
    """`base` under a material's covers, averaged over a footprint `blur` across."""
    color, n = wp.vec3(base), int(first)
    while n >= 0:
        cover, noise, fine = covers[n], float(0.0), float(0.0)
        if _within(point[1], cover.heights, cover.size) * _within(normal[1], cover.slopes, 0.3) > 0.0:
            p, weight = wp.vec2(point[0] + 0.7 * point[1], point[2] + 0.4 * point[1]) / cover.size, float(0.85)
            for octave in range(rolled(OCTAVES)):
                fine = _noise(p, wp.uint32(OCTAVES * (n - first) + octave)) * saturate(
                    2.0 - blur * 3.4 / (cover.size * weight * weight)
                )
                noise += weight * fine
                p = wp.vec2(2.0 * p[0] + 1.8 * p[1], 2.0 * p[1] - 1.8 * p[0])
                weight *= 0.6
            share = _within(point[1] + 0.3 * cover.size * noise, cover.heights, 0.06 * cover.size + blur)
            share *= _within(normal[1] + 0.1 * noise, cover.slopes, 0.04)
            share *= saturate(0.5 + (noise - cover.threshold) / (0.08 + blur / cover.size))
            color = wp.lerp(
                color, wp.min(cover.color * (1.0 + MOTTLE * (0.5 * noise + 0.6 * fine)), wp.vec3(1.0)), share
            )
        n = wp.where(cover.is_last != 0, -1, n + 1)
    return color
