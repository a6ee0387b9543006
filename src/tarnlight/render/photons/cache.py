"""The real-time renderer's photons: irradiance in a hash of the world, with a history of its own.

A surface is covered by square lattices of nodes, one for each level of detail, laid across the axis that it faces.
A photon is spread over the two levels nearest to its footprint, which is never under the camera's; a point's
irradiance is the sum over levels. Sums are integers, so the order of the threads does not show.
"""

from typing import Any

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.intrinsics import take_number
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.packing import bits_of, pack_color, spare_of, unpack_color, unpack_direction, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import GOLDEN, mix, uniform
from tarnlight.optics.lens import footprint
from tarnlight.render.photons.aims import Aims
from tarnlight.render.photons.landings import Landings
from tarnlight.render.view import View

kernel_module(__name__)

NODE_BYTES, SUM_BYTES = 2 * (8 + 8), 24
FINEST, OCTAVES = 1.25, 4  # the nodes' spacing runs from this many pixels through this many doublings
OVERLAP = 1.0  # spacing over footprint: enough for a lattice of photons to sum to an even light
THICKNESS = 4.0  # of the slab that a node speaks for, in spacings
UNITS = float(1 << 40)  # of the integer sums, in the flux of all aims
DRIFT = 12.0  # m/s: a node that a pattern this fast crosses within a pass keeps next to no history
LONGEST = 64.0  # passes of history
AGEING = 64.0  # a node's age is this many times minus the log of the weight left to its last photon
FADED = 250  # and at this age it is dropped
MOST_PROBES, FULLEST = 64, 0.65  # a table fuller than this must grow; under it, no search comes near that many probes
RETRY = wp.uint32(0xC13FA9A9)  # odd, and unrelated to GOLDEN
COUNTERS = 32
BOUNCE, BOUNCE_OCTAVES = 3, 3.0  # bounces read one node of a coarse lattice, which every photon also lights
IMMERSED = 6  # such light has lattices of its own, so that none leaks out through a pool's wall
LEVEL_ZERO = 32  # levels are stored as the log of the spacing plus this


Counts: Any = wp.types.vector(COUNTERS, int)


@wp.struct
class Room:
    taken: Counts  # nodes, counted in several places so that the threads do not queue


@wp.struct
class Cache:
    """`keys` and `light` hold two tables, which take turns."""

    keys: wp.array[wp.int64]  # zero where free
    light: wp.array[wp.int64]  # irradiance and age, by `pack_color`
    sums: wp.array[wp.int64]  # by channel, then node: the power that this pass brought
    taken: wp.array[int]  # a `Room`
    is_fine: int  # or else it has only the coarse lattice, which is then an octave finer


def make_cache(idle: Arena, nodes: int, room: wp.array, is_fine: bool) -> Cache:
    """`nodes` is a multiple of 64. The sums lie in memory that is `idle` while photons are splatted."""
    cache, machine = Cache(), idle.machine
    cache.keys, cache.light = machine.zeros(2 * nodes, wp.int64), machine.zeros(2 * nodes, wp.int64)
    cache.is_fine = is_fine
    cache.sums = idle.take(3 * nodes, wp.int64)
    cache.taken = wp.array(ptr=room.ptr, dtype=int, shape=COUNTERS, device=machine.device)
    return cache


def add_splatting(program: Program, cache: Cache, aims: Aims, landings: Landings, view: View) -> None:
    program.spread(clear_table, len(cache.keys) // 2, cache, view)
    program.launch(carry_over, len(cache.keys) // 2, cache, view)
    program.call(cache.sums.zero_)
    program.launch(splat, len(landings.places), cache, aims, landings, view)
    program.call(cache.taken.zero_)
    program.launch(blend_in, len(cache.keys) // 2, cache, aims, view)


@wp.func
def _table(cache: Cache, sample: int) -> int:
    return (sample & 1) * (cache.keys.shape[0] >> 1)


@wp.func
def _probe(cache: Cache, key: wp.int64, attempt: int) -> int:
    """A square of 8 x 8 nodes is hashed as one, so that neighbours share memory, and a warp collides as a whole."""
    square = mix(
        (wp.uint32(key) >> wp.uint32(6)) + wp.uint32(key >> wp.int64(32)) * GOLDEN + wp.uint32(attempt) * RETRY
    )
    squares = wp.uint64(cache.keys.shape[0] >> 7)
    return (int((wp.uint64(square) * squares) >> wp.uint64(32)) << 6) | int(key & wp.int64(63))


@wp.func
def _find(cache: Cache, table: int, key: wp.int64, claim: bool) -> int:
    """The node's place within the table, or -1."""
    for attempt in range(MOST_PROBES):
        place = _probe(cache, key, attempt)
        held = cache.keys[table + place]
        if held == wp.int64(0):
            if not claim:
                return -1
            held = wp.atomic_cas(cache.keys, table + place, wp.int64(0), key)
        if held == key or held == wp.int64(0):
            return place
    return -1


@wp.func
def _turned(v: wp.vec3, axis: int) -> wp.vec3:
    """With `axis` last."""
    return wp.where(axis == 0, wp.vec3(v[1], v[2], v[0]), wp.where(axis == 1, wp.vec3(v[2], v[0], v[1]), v))


@wp.func
def _node(p: wp.vec3, n: wp.vec3, lattice: int, level: int, corner: int) -> tuple[wp.int64, float]:
    """The key and the weight of one of the four nodes around a point; `p`, in spacings, and `n` are `_turned`.

    `lattice` is the axis, plus BOUNCE for the nodes that light the bounces, plus IMMERSED under water or in glass.
    """
    u, v = wp.floor(p[0]) + float(corner & 1), wp.floor(p[1]) + float(corner >> 1)
    # The tangent plane's height at the node, so that every point of a flat surface names the same slab.
    height = p[2] - (n[0] * (u - p[0]) + n[1] * (v - p[1])) / n[2]
    slab = int(wp.floor(height / THICKNESS + 0.4142))
    low = (int(u) & 7) | ((int(v) & 7) << 3) | ((int(u) & 0xFFF8) << 3) | ((int(v) & 0xFFF8) << 16)
    high = ((level + LEVEL_ZERO) << 24) | ((2 * lattice + wp.where(n[2] > 0.0, 2, 1)) << 19) | (slab & 0x7FFFF)
    key = (wp.int64(high) << wp.int64(32)) | wp.int64(wp.uint32(low))
    return key, (1.0 - wp.abs(u - p[0])) * (1.0 - wp.abs(v - p[1]))


@wp.func
def _spacing_of(key: wp.int64) -> float:
    return wp.pow(2.0, float(int(key >> wp.int64(56)) - LEVEL_ZERO))


@wp.func
def _kept(view: View, key: wp.int64) -> float:
    """The weight of a node's history."""
    lag = _spacing_of(key) / (DRIFT * wp.max(view.now[0].elapsed, 1.0 / 60.0))
    passes = wp.min(float(view.now[0].stillness) + lag * lag, wp.min(float(view.now[0].history), LONGEST))
    return passes / (passes + 1.0)


@wp.kernel
def clear_table(first: int, cache: Cache, view: View) -> None:
    at = _table(cache, view.now[0].sample) + first + wp.tid()
    if cache.keys[at] != wp.int64(0):
        cache.keys[at] = wp.int64(0)
        cache.light[at] = wp.int64(0)


@wp.kernel
def carry_over(cache: Cache, view: View) -> None:
    old = _table(cache, view.now[0].sample + 1) + wp.tid()
    key = cache.keys[old]
    if key != wp.int64(0):
        kept = _kept(view, key)
        age = spare_of(cache.light[old]) + int(wp.rint(-AGEING * wp.log(wp.max(kept, 1.0e-3))))
        if age < FADED:
            place = _find(cache, _table(cache, view.now[0].sample), key, True)
            if place >= 0:
                cache.light[_table(cache, view.now[0].sample) + place] = pack_color(
                    unpack_color(cache.light[old]) * kept, age
                )


@wp.func
def _finest_level(view: View, point: wp.vec3) -> float:
    return wp.log2(footprint(view.now[0].lens, point) * FINEST)


@wp.func
def _coarseness(cache: Cache) -> float:
    return BOUNCE_OCTAVES - float(1 - cache.is_fine)


@wp.func
def _bounce_node(point: wp.vec3, n: wp.vec3, lattice: int, level: float, u: wp.vec2) -> wp.int64:
    p = _turned(point, lattice % 3) * wp.pow(2.0, -level)
    nearest = wp.where(p[0] - wp.floor(p[0]) > u[0], 1, 0) + wp.where(p[1] - wp.floor(p[1]) > u[1], 2, 0)
    key, _weight = _node(p, n, lattice + BOUNCE, int(level), nearest)
    return key


@wp.func
def _add(cache: Cache, view: View, key: wp.int64, units: wp.vec3) -> None:
    node = _find(cache, _table(cache, view.now[0].sample), key, True)
    if node >= 0:
        for channel in range(3):
            wp.atomic_add(cache.sums, channel * (cache.keys.shape[0] >> 1) + node, wp.int64(units[channel]))


@wp.kernel
def splat(cache: Cache, aims: Aims, landings: Landings, view: View) -> None:
    i = wp.tid()
    power = landings.powers[i]
    if wp.max(wp.abs(xyz(power))) == 0.0:
        return
    place = landings.places[i]
    normal = unpack_direction(bits_of(power))
    finest = _finest_level(view, xyz(place))
    level = wp.clamp(wp.log2(wp.abs(place[3]) * OVERLAP + 1.0e-20), finest, finest + float(OCTAVES - 1))
    level = wp.floor(level) + wp.clamp(2.0 * (level - wp.floor(level)) - 0.5, 0.0, 1.0)  # half need one level only
    for axis in range(3):
        n = _turned(normal, axis)
        if wp.abs(n[2]) > 0.75 * wp.max(wp.abs(normal)):  # where a surface turns a corner, both lattices need it
            lattice = axis + wp.where(place[3] < 0.0, IMMERSED, 0)
            units = xyz(power) * (wp.abs(n[2]) * UNITS / aims.flux[0])
            for step in range(2):
                whole = wp.floor(level) + float(step)
                p = _turned(xyz(place), axis) * wp.pow(2.0, -whole)
                share = 1.0 - wp.abs(level - whole)
                for corner in range(wp.where(share > 0.0 and cache.is_fine != 0, 4, 0)):
                    key, weight = _node(p, n, lattice, int(whole), corner)
                    _add(cache, view, key, units * (weight * share))
                coarse = wp.floor(finest + _coarseness(cache)) + float(step)
                _add(cache, view, _bounce_node(xyz(place), n, lattice, coarse, wp.vec2(0.5)), units)


@wp.kernel
def blend_in(cache: Cache, aims: Aims, view: View) -> None:
    node = wp.tid()
    at = _table(cache, view.now[0].sample) + node
    key = cache.keys[at]
    if key != wp.int64(0):
        take_number(cache.taken, (node >> 5) % COUNTERS)
        units = wp.vec3()
        for channel in range(3):
            units[channel] = float(cache.sums[channel * (cache.keys.shape[0] >> 1) + node])
        if wp.max(wp.abs(units)) > 0.0:
            spacing = _spacing_of(key)
            fresh = units / UNITS * (aims.flux[0] * (1.0 - _kept(view, key)) / (spacing * spacing))
            cache.light[at] = pack_color(unpack_color(cache.light[at]) + fresh, 0)


@wp.func
def _interpolated(cache: Cache, table: int, p: wp.vec3, n: wp.vec3, lattice: int, level: int) -> wp.vec3:
    """Searches for the four nodes in step, so that their loads overlap."""
    keys, weights, places = wp.vec4l(), wp.vec4(), wp.vec4i(-1)
    for corner in range(4):
        key, weight = _node(p, n, lattice, level, corner)
        keys[corner] = key
        weights[corner] = weight
    sought, attempt = int(15), int(0)
    while sought != 0 and attempt < MOST_PROBES:
        for corner in range(4):
            place = table + _probe(cache, keys[corner], attempt)
            held = cache.keys[place]
            places[corner] = wp.where(held == keys[corner], place, places[corner])
            sought &= wp.where(held == keys[corner] or held == wp.int64(0), ~(1 << corner), 15)
        attempt += 1
    total = wp.vec3()
    for corner in range(4):
        light = unpack_color(cache.light[wp.max(places[corner], 0)])
        total += light * wp.where(places[corner] < 0, 0.0, weights[corner])
    return total


@wp.func
def irradiance(cache: Cache, view: View, point: wp.vec3, normal: wp.vec3, immersed: bool) -> wp.vec3:
    """In full detail, once this pass's photons are in."""
    axis = int(wp.argmax(wp.abs(normal)))
    n, table = _turned(normal, axis), _table(cache, view.now[0].sample)
    finest = int(wp.floor(_finest_level(view, point)))
    p = _turned(point, axis) * wp.pow(2.0, -float(finest))
    total = wp.vec3()
    for level in range(finest, finest + OCTAVES + 1):
        total += _interpolated(cache, table, p, n, axis + wp.where(immersed, IMMERSED, 0), level)
        p *= 0.5
    return total


@wp.func
def coarse_irradiance(
    cache: Cache, view: View, point: wp.vec3, normal: wp.vec3, immersed: bool, key: wp.uint32
) -> wp.vec3:
    """From one of the nodes around, at random. It is as of the previous pass, so it may be read while photons fly."""
    axis = int(wp.argmax(wp.abs(normal)))
    level = wp.floor(_finest_level(view, point) + _coarseness(cache) + 0.5)
    lattice, u = axis + wp.where(immersed, IMMERSED, 0), wp.vec2(uniform(key, 0), uniform(key, 1))
    table = _table(cache, view.now[0].sample + 1)
    node = _find(cache, table, _bounce_node(point, _turned(normal, axis), lattice, level, u), False)
    if node < 0:
        return wp.vec3()
    return unpack_color(cache.light[table + node])
