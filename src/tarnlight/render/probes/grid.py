"""Nested lattices of probes around the eye, each twice as coarse as the last, and the light that they give a point.

A lattice wraps around, so a probe keeps its place in the table for as long as the eye stays near it.
"""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int, rolled
from tarnlight.compute.packing import join, unpack_color, unpack_halves, xyz
from tarnlight.render.view import View, stamp_of

SIDE, LEVELS = 32, 6
COUNT = LEVELS * SIDE**3
REACH = 10.0  # spacings from the eye, within which a lattice serves
OCTAVES, OCTAVE_ZERO = 64, 32  # the logs of the spacings that there may be
SHIFT = 0.43  # spacings, which keep the nodes off the round numbers where floors and walls lie
MAP = 8  # texels along a side of the map of distances
FARTHEST = 2.0  # spacings: more is not recorded
BIAS = 0.3  # spacings by which a point is taken off its surface
DOUBT = 0.25  # a probe that is less surely in view counts for nothing
PROBE_BYTES = 4 * MAP * MAP + 6 * 8 + 32 + 12


@wp.struct
class Probes:
    names: wp.array[wp.vec4i]  # the node and the level that each holds
    states: wp.array[wp.vec4]  # its offset from the node, in spacings; and the passes in its light, or minus its moves
    light: wp.array[wp.int64]  # six each: the mean radiance on a surface that faces along or against an axis
    distances: wp.array[int]  # an octahedral map each: the mean and the deviation, in spacings
    wanted: wp.array[int]  # the `stamp_of` the last pass that looked for it
    octaves: wp.array[int]  # the same for each level
    finest: wp.array[int]  # the level


@wp.func
def probe_at(node: wp.vec3i, level: int) -> int:
    lattice = (level + LEVELS * OCTAVES) % LEVELS
    return ((lattice * SIDE + (node[2] & (SIDE - 1))) * SIDE + (node[1] & (SIDE - 1))) * SIDE + (node[0] & (SIDE - 1))


@wp.func
def in_spacings(point: wp.vec3, level: int) -> wp.vec3:
    return point * wp.pow(2.0, -float(level)) + wp.vec3(SHIFT)


@wp.func
def place_of(name: wp.vec4i, offset: wp.vec3) -> wp.vec3:
    return (wp.vec3(wp.vec3i(name[0], name[1], name[2])) + offset - wp.vec3(SHIFT)) * wp.pow(2.0, float(name[3]))


@wp.func
def _level_at(view: View, point: wp.vec3) -> int:
    distance = wp.max(wp.abs(point - view.now[0].lens.position))
    return wp.clamp(int(wp.ceil(wp.log2(distance / REACH + 1.0e-9))), -OCTAVE_ZERO, OCTAVES - OCTAVE_ZERO - 1)


@wp.func
def _folded(p: wp.vec2) -> wp.vec2:
    return wp.vec2(wp.copysign(1.0 - wp.abs(p[1]), p[0]), wp.copysign(1.0 - wp.abs(p[0]), p[1]))


@wp.func
def direction_of(texel: int) -> wp.vec3:
    p = (wp.vec2(float(texel % MAP), float(texel // MAP)) + wp.vec2(0.5)) * (2.0 / float(MAP)) - wp.vec2(1.0)
    rise = 1.0 - wp.abs(p[0]) - wp.abs(p[1])
    p = wp.where(rise < 0.0, _folded(p), p)
    return wp.normalize(wp.vec3(p[0], rise, p[1]))


@wp.func
def _seen_share(probes: Probes, probe: int, offset: wp.vec3) -> float:
    """Chebyshev's bound on the chance that the probe sees a point, cubed. It errs towards doubt by a deviation, since
    a path can always trace its ray instead."""
    p = wp.vec2(offset[0], offset[2]) / (wp.dot(wp.abs(offset), wp.vec3(1.0)) + 1.0e-9)
    p = (wp.where(offset[1] < 0.0, _folded(p), p) + wp.vec2(1.0)) * (0.4999 * float(MAP))
    known = unpack_halves(probes.distances[(probe * MAP + int(p[1])) * MAP + int(p[0])])
    beyond, variance = wp.max(wp.length(offset) - known[0] + known[1], 0.0), 0.25 * known[1] * known[1] + 1.0e-6
    chance = variance / (variance + beyond * beyond)
    return chance * chance * chance


@wp.func
def probed_light(probes: Probes, view: View, point: wp.vec3, normal: wp.vec3, wo: wp.vec3, wakes: bool) -> wp.vec4:
    """The mean radiance that a surface gets from others and from the sky's glow; then 1, or 0 if no probe can tell.

    If it `wakes` the probes, they are traced in the next passes. Threads may race there: all write the same value.
    """
    stamp, level = stamp_of(view.now[0].sample), wp.max(_level_at(view, point), probes.finest[0])
    if level >= probes.finest[0] + LEVELS:
        return wp.vec4()
    p = in_spacings(point, level) + BIAS * (0.6 * normal + 0.4 * wo)
    first, total = floor_to_int(p), wp.vec4()
    for corner in range(rolled(8)):
        node = first + wp.vec3i(corner & 1, (corner >> 1) & 1, corner >> 2)
        probe, share = probe_at(node, level), wp.vec3(1.0) - wp.abs(p - wp.vec3(node))
        if wakes and probes.wanted[probe] != stamp:
            probes.wanted[probe] = stamp
        state = probes.states[probe]
        offset = p - wp.vec3(node) - xyz(state)
        is_known = state[3] > 0.0 and probes.names[probe] == wp.vec4i(node[0], node[1], node[2], level)
        if is_known and wp.dot(offset, normal) < 0.6 * BIAS:  # or else it lies behind the surface
            weight = share[0] * share[1] * share[2] * wp.max(_seen_share(probes, probe, offset) - DOUBT, 0.0)
            light = wp.vec3()
            for axis in range(3):
                side = 6 * probe + 2 * axis + wp.where(normal[axis] > 0.0, 0, 1)
                light += normal[axis] * normal[axis] * unpack_color(probes.light[side])
            total += weight * join(light, 1.0)
    return wp.where(total[3] > 0.05, total / wp.max(total[3], 0.05), wp.vec4())


@wp.func
def note_octave(probes: Probes, view: View, point: wp.vec3) -> None:
    """Of a point that the camera sees: the lattices start from the nearest."""
    octave, stamp = _level_at(view, point) + OCTAVE_ZERO, stamp_of(view.now[0].sample)
    if probes.octaves[octave] != stamp:
        probes.octaves[octave] = stamp
