"""Terrain as a kind of geometry. All of a scene's lie side by side in one table of heights, which rays walk as they do
the waves'."""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.lib.stride_tricks import sliding_window_view

from tarnlight.compute.intrinsics import least, most
from tarnlight.compute.tables import Tables
from tarnlight.geometry.instances import MISS, Instances, instance_surface, local_ray, nearest_instance
from tarnlight.geometry.relief import FOOT, Relief
from tarnlight.geometry.sea_field import LARGE, LEEWAY, SMALL, SeaField, height_of, patch_under, slope_of, tilt_of
from tarnlight.geometry.sea_walk import MISSED, walk
from tarnlight.geometry.surface import Ray, Surface, box_normal, no_surface, reciprocal, slabs

TALL = 64.0  # the table's unit of height, in that of a terrain's box
BOTTOM = wp.constant(wp.vec3(-1.0, -1.0 - 2.0 * FOOT, -1.0))


@wp.struct
class Terrains:
    instances: Instances
    table: SeaField
    maps: wp.array[wp.vec4]  # by instance: the x and z of its middle in the table, and its half sides there


def make_terrains(tables: Tables, instances: Instances, used: Sequence[Relief]) -> Terrains:
    """`used` is by instance. Each has a margin, in which its edges run on."""
    terrains, table, parts, maps = Terrains(), SeaField(), list[np.ndarray](), {}
    width = max(_padded(len(relief.heights)) for relief in used) + 1
    for relief in dict.fromkeys(used):
        heights, (rows, files) = TALL * (2 * relief.heights.T - 1), relief.heights.T.shape
        half_x, half_z = (files - 1) / 2, (rows - 1) / 2
        maps[relief] = LARGE + half_x, sum(map(len, parts)) + LARGE + half_z, half_x, half_z
        margins = (LARGE, _padded(rows) - LARGE - rows), (LARGE, width - LARGE - files), (0, 0)
        parts.append(np.pad(np.dstack([heights, *np.gradient(heights)[::-1]]), margins, "edge"))
    nodes = np.concatenate([*parts, parts[-1][-1:]]).astype(np.float32)
    blocks = [sliding_window_view(nodes[..., 0], (n + 1, n + 1))[::n, ::n] for n in (SMALL, LARGE)]
    ranges = [np.dstack([b.min(axis=(2, 3)) - LEEWAY, b.max(axis=(2, 3)) + LEEWAY]).reshape(-1, 2) for b in blocks]
    table.size, table.first_large = wp.vec2i(width - 1, len(nodes) - 1), len(ranges[0])
    table.heights = tables.put("terrain heights", nodes[..., 0].ravel(), float)
    table.slopes = tables.put("terrain slopes", nodes[..., 1:].reshape(-1, 2), wp.vec2h)
    table.ranges = tables.put("terrain ranges", np.concatenate(ranges), wp.vec2)
    table.extremes = tables.put("terrain extremes", np.array([-TALL - 1, TALL + 1, 0]), float)
    tables.version += 1  # programs hold the table's size by value
    terrains.instances, terrains.table = instances, table
    terrains.maps = tables.put("terrain maps", np.reshape([maps[relief] for relief in used], (-1, 4)), wp.vec4)
    return terrains


def _padded(nodes: int) -> int:
    return (nodes // LARGE + 3) * LARGE


@wp.func
def _in_table(terrains: Terrains, i: int, v: wp.vec3, is_point: float) -> wp.vec3:
    m = terrains.maps[i]
    return wp.vec3(is_point * m[0] + m[2] * v[0], TALL * v[1], is_point * m[1] + m[3] * v[2])


@wp.func
def _intersect(terrains: Terrains, i: int, tag: int, ray: Ray, bounds: wp.vec2) -> wp.vec4:
    """After the distance: 0 on the ground, and 1 or -1 where the ray enters or leaves by a side or the bottom."""
    o, d = local_ray(terrains.instances, i, ray)
    span = slabs(BOTTOM, wp.vec3(1.0, 1.01, 1.0), o, reciprocal(d))
    entry, leave = most(span[0], 0.0), least(span[1], ray.reach)
    if entry >= leave:
        return wp.vec4(MISS)
    start, way = _in_table(terrains, i, o + entry * d, 1.0), _in_table(terrains, i, d, 0.0)
    is_under, pace = start[1] < height_of(terrains.table, patch_under(terrains.table, start)), wp.length(way)
    if is_under and span[0] > 0.0:
        return wp.vec4(entry, 1.0, 0.0, 0.0)
    found = walk(terrains.table, start, way / pace, wp.where(is_under, -1.0, 1.0), wp.vec2(0.0, (leave - entry) * pace))
    if found < MISSED:
        return wp.vec4(entry + found / pace, 0.0, 0.0, 0.0)
    return wp.vec4(wp.where(is_under, span[1], MISS), -1.0, 0.0, 0.0)


_search = nearest_instance(Terrains, _intersect)


@wp.func
def closest(terrains: Terrains, ray: Ray) -> Surface:
    nearest = _search(terrains, ray, False)
    i, hit = nearest.instance, nearest.hit
    if i < 0:
        return no_surface()
    o, d = local_ray(terrains.instances, i, ray)
    if hit[1] != 0.0:
        side = box_normal(BOTTOM, wp.vec3(1.0, 1.01, 1.0), o, reciprocal(d), hit[1] > 0.0)
        return instance_surface(terrains.instances, i, ray, hit[0], side)
    patch = patch_under(terrains.table, _in_table(terrains, i, o + hit[0] * d, 1.0))
    surface = instance_surface(
        terrains.instances, i, ray, hit[0], _in_table(terrains, i, tilt_of(terrains.table, patch), 0.0)
    )
    slope = slope_of(terrains.table, patch)
    surface.shading = (
        _in_table(terrains, i, wp.vec3(-slope[0], 1.0, -slope[1]), 0.0) * terrains.instances.all[i].to_local
    )
    surface.error += 4.0e-3 * terrains.instances.all[i].size / wp.max(terrains.maps[i][2], terrains.maps[i][3])
    return surface


@wp.func
def blocks(terrains: Terrains, ray: Ray) -> bool:
    return _search(terrains, ray, True).instance >= 0
