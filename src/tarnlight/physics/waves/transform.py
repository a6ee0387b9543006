"""Planes of modes to planes of points and back, by Stockham's FFT, whose size is an argument and so compiles nothing.

A pass transforms every plane along its first axis and transposes it. Four neighbouring lines travel as two complex
numbers, and tables of taps part them again, so one kernel serves both bases, both directions and the derivatives.
"""

from collections.abc import Sequence

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.intrinsics import on_cuda, wait_for_block
from tarnlight.compute.kernels import BLOCK, kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.workers import count_workers, my_part
from tarnlight.physics.waves.basis import Axis, Basis

kernel_module(__name__, loose=True)

VALUE, ALONG_X, ALONG_Z = range(3)  # what a plane of modes is turned into: its sum, or a derivative of that
MOST_TEAMS = 2048


@wp.struct
class Lines:
    """One direction of the transform along one axis. A table has `count` entries for a value, then as many for a
    derivative. An entry is two complex factors: of an element, and of the one at the opposite frequency."""

    count: int
    derivative: int  # the kind of plane that has one along this axis
    turns: wp.array[wp.vec2]  # the roots of unity
    sources: wp.array[int]  # by slot: the element that is loaded into it
    loads: wp.array[wp.vec4]
    slots: wp.array[int]  # by element of the result
    stores: wp.array[wp.vec4]


@wp.func
def _times_i(v: wp.vec4) -> wp.vec4:
    return wp.vec4(-v[1], v[0], -v[3], v[2])


@wp.func
def _times(v: wp.vec4, factor: wp.vec2) -> wp.vec4:
    return factor[0] * v + factor[1] * _times_i(v)


@wp.func
def _tapped(values: wp.array[wp.vec4], start: int, stride: int, count: int, n: int, taps: wp.vec4) -> wp.vec4:
    own, opposite = values[start + n * stride], values[start + ((count - n) & (count - 1)) * stride]
    return _times(own, wp.vec2(taps[0], taps[1])) + _times(opposite, wp.vec2(taps[2], taps[3]))


@wp.func
def _butterflies(lines: Lines, room: wp.array[wp.vec4], source: int, target: int, done: int, lane: int) -> int:
    """Joins transforms of length `done` in fours, or in twos at first if that leaves a power of four."""
    lanes = wp.where(on_cuda(), BLOCK, 1)
    if done == 1 and (lines.count & 0x55555555) == 0:
        for j in range(lane, lines.count >> 1, lanes):
            low, high = room[source + j], room[source + j + (lines.count >> 1)]
            room[target + 2 * j] = low + high
            room[target + 2 * j + 1] = low - high
        return 2
    quarter = lines.count >> 2
    pace = quarter // done
    for j in range(lane, quarter, lanes):
        k = j & (done - 1)
        a = room[source + j]
        b = _times(room[source + j + quarter], lines.turns[k * pace])
        c = _times(room[source + j + 2 * quarter], lines.turns[2 * k * pace])
        d = _times(room[source + j + 3 * quarter], lines.turns[3 * k * pace])
        at, odd = target + 4 * (j - k) + k, _times_i(b - d)
        room[at] = (a + c) + (b + d)
        room[at + done] = (a - c) + odd
        room[at + 2 * done] = (a + c) - (b + d)
        room[at + 3 * done] = (a - c) - odd
    return 4 * done


@wp.kernel
def transform_lines(
    first: int,
    lines: Lines,
    kinds: wp.array[int],
    planes: wp.array[wp.vec4],
    results: wp.array[float],
    room: wp.array[wp.vec4],
    groups: int,
    teams: int,
) -> None:
    """A team, which is a block or one of the CPU's workers, takes a group of four lines at a time."""
    lanes, count = wp.where(on_cuda(), BLOCK, 1), lines.count
    team, lane = (first + wp.tid()) // lanes, (first + wp.tid()) % lanes
    start, end, step = my_part(kinds.shape[0] * groups, team, teams)
    for item in range(start, end, step):
        plane, here, done = item // groups, int(2 * count * team), int(1)
        table, line = wp.where(kinds[plane] == lines.derivative, count, 0), plane * groups * count + item % groups
        for j in range(lane, count, lanes):
            room[here + j] = _tapped(planes, line, groups, count, lines.sources[j], lines.loads[table + j])
        wait_for_block()
        while done < count:
            done = _butterflies(lines, room, here, here ^ count, done, lane)
            here ^= count
            wait_for_block()
        for n in range(lane, count, lanes):
            result = _tapped(room, here, 1, count, lines.slots[n], lines.stores[table + n])
            for k in range(4):
                results[(4 * item + k) * count + n] = result[k]
        wait_for_block()


def _lines(machine: Machine, axis: Axis, derivative: int, to_points: bool) -> Lines:
    n, lines, factors = np.arange(axis.count), Lines(), axis.factors
    lines.count, lines.derivative = axis.count, derivative
    if to_points:
        own = np.stack([factors, 1j * axis.wavenumbers * factors]) / 2
        signs = np.stack([n * 0 + 1, np.where(axis.is_periodic | (n % 2 == 0), 1, -1)])  # a mirror turns a slope round
        sources, loads, slots, stores = n, (own, own[:, -n].conj()), axis.slots, (signs, 0 * signs)
    else:
        own = factors / (2 * axis.norms)
        sources, loads, slots, stores = np.argsort(axis.slots), (n * 0 + 1, n * 0), n, (own, own.conj())

    def pairs(*parts: NDArray[np.generic]) -> NDArray[np.float32]:
        return np.stack(parts, axis=-1).astype(np.complex64).view(np.float32).reshape(-1, 2 * len(parts))

    lines.turns = machine.array(pairs(np.exp(2j * np.pi * n / axis.count)), wp.vec2)
    lines.sources, lines.slots = machine.array(sources, int), machine.array(slots, int)
    lines.loads, lines.stores = machine.array(pairs(*loads), wp.vec4), machine.array(pairs(*stores), wp.vec4)
    return lines


class Transform:
    """For up to `planes` at a time. Its launches share memory, so they must not run side by side."""

    def __init__(self, machine: Machine, basis: Basis, planes: int) -> None:
        self._machine, self._points = machine, basis.x.count * basis.z.count
        axes = (basis.x, ALONG_X), (basis.z, ALONG_Z)
        self._lines = [[_lines(machine, *axis, to_points) for axis in axes] for to_points in (False, True)]
        self._between = machine.zeros(planes * self._points, float)
        self._room = machine.zeros(2 * max(self._teams(planes, n) * n for n in basis.shape), wp.vec4)

    def to_points(self, program: Program, planes: wp.array, kinds: Sequence[int]) -> None:
        """Of the first planes, one for each of `kinds`, in place."""
        self._add(program, self._lines[True], planes, kinds)

    def to_modes(self, program: Program, planes: wp.array, count: int) -> None:
        self._add(program, self._lines[False], planes, [VALUE] * count)

    def _teams(self, planes: int, count: int) -> int:
        if self._machine.is_cuda:
            return min(planes * self._points // (4 * count), MOST_TEAMS)
        return count_workers(self._machine, planes * self._points // 4)

    def _add(self, program: Program, axes: list[Lines], planes: wp.array, kinds: Sequence[int]) -> None:
        table, lanes = self._machine.array(kinds, int), BLOCK if self._machine.is_cuda else 1
        for lines, source, target in zip(axes, (planes, self._between), (self._between, planes), strict=True):
            fours, teams = source.reshape((-1, 4)).view(wp.vec4), self._teams(len(kinds), lines.count)
            arguments = lines, table, fours, target, self._room, self._points // (4 * lines.count), teams
            program.spread(transform_lines, teams * lanes, *arguments, grain=1)
