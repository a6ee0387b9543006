"""Photons in the fogs, which dim them along each run. Past their first boundary they light the cells that they cross.

Cells are hashed with no search. An entry sums all that falls on it and keeps one of those by lot, with its cell, colour
and direction, which then stands for the whole sum (Hachisuka and Jensen 2010). So a crowded table only adds noise.
"""

import warp as wp

from tarnlight.compute.intrinsics import floor_to_int, highest, least, most
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import pack_direction, unpack_direction
from tarnlight.compute.random import combine, mix, uniform
from tarnlight.compute.workers import add_shared, raise_shared_long
from tarnlight.optics.directions import FAR
from tarnlight.optics.fogs.fields import Fogs, span_of
from tarnlight.optics.fogs.phase import phase
from tarnlight.optics.fogs.tracking import Course
from tarnlight.optics.materials import WATER
from tarnlight.render.media.courses import course_of, through
from tarnlight.render.paths import Path, Paths, load_path, owner_of, store_path
from tarnlight.render.photons.aims import ANY_GROUP
from tarnlight.render.photons.cells import cell_key
from tarnlight.render.scenery import Optics
from tarnlight.render.transport import delivered, medium_of, travel
from tarnlight.render.view import View, real_time
from tarnlight.trace.queue import Queue, load_ray, my_share

kernel_module(__name__, loose=True)

ENTRY_BYTES, ENTRIES_A_PHOTON = 16, 4
ROWS, WIDEST = 56.0, 0.022  # cells up the picture; and the most radians to one
UNSEEN = 3.0  # times as wide outside the picture
STRIDE, MOST_STRIDES = 1.25, 64  # cells between two that a photon lights
OVERRUN = 1.5  # cells by which a run goes on past its ends, so that those at a surface are as full as any
UNITS, MOST_UNITS = float(1 << 30), float(1 << 56)  # of the sums, in a fluence of 1; and that a photon adds


@wp.struct
class Shafts:
    """Two tables, which take turns."""

    sums: wp.array[wp.int64]
    lots: wp.array[wp.int64]  # from the top: its rank, 11 bits of its cell's key, 18 of its direction, 18 of its colour


def entries_for(photons: int) -> int:
    return 2 << (ENTRIES_A_PHOTON * photons).bit_length() if photons else 0


def make_shafts(machine: Machine, photons: int) -> Shafts:
    shafts = Shafts()
    shafts.sums, shafts.lots = (machine.zeros(entries_for(photons), wp.int64) for _ in range(2))
    return shafts


@wp.kernel
def clear_shafts(first: int, shafts: Shafts, view: View) -> None:
    at = (view.now[0].sample & 1) * (shafts.sums.shape[0] >> 1) + first + wp.tid()
    shafts.sums[at] = wp.int64(0)
    shafts.lots[at] = wp.int64(0)


@wp.func
def cell_width(view: View, point: wp.vec3) -> float:
    """In real time. A converging picture's cells shrink from this."""
    lens = view.now[0].lens
    offset, edge = point - lens.position, wp.length(lens.centre) * lens.pitch
    distance = most(wp.length(offset), 1.0e-6)
    aside = wp.acos(wp.clamp(wp.dot(offset, lens.axes[2]) / distance, -1.0, 1.0)) - wp.atan(edge)
    angle = least(2.0 * lens.centre[1] * lens.pitch / ROWS, WIDEST)
    return angle * (distance + view.now[0].nearness) * wp.lerp(1.0, UNSEEN, wp.smoothstep(0.0, 1.0, aside))


@wp.func
def _level_at(view: View, point: wp.vec3, sample: int) -> float:
    """The levels slide from pass to pass, so that their steps leave no trace."""
    shrinking = wp.where(real_time(view), 1.0, 0.5 * view.now[0].grain)
    return wp.log2(cell_width(view, point) * shrinking) + _slide(sample)


@wp.func
def _slide(sample: int) -> float:
    return wp.frac(float(sample & 4095) * 0.618034)


@wp.func
def _cell(shafts: Shafts, point: wp.vec3, host: int, level: float, sample: int) -> tuple[int, int, float]:
    """Its entry, the bits that tell it from others there, and its width."""
    width, shifts = wp.pow(2.0, level + 0.5 - _slide(sample)), wp.uint32(sample)
    shift = wp.vec3(uniform(shifts, 0), uniform(shifts, 1), uniform(shifts, 2))
    key, half = cell_key(2 * int(level) + host, floor_to_int(point / width + shift)), shafts.sums.shape[0] >> 1
    return (sample & 1) * half + (int(key) & (half - 1)), int(mix(key) >> wp.uint32(21)), width


@wp.func
def _light_cell(shafts: Shafts, view: View, point: wp.vec3, c: Course, light: wp.vec3, key: wp.uint32) -> None:
    """`light` is the photon's power times the length that this point stands for."""
    sample, size = view.now[0].sample, highest(wp.abs(light))
    entry, check, width = _cell(shafts, point, c.host, wp.floor(_level_at(view, point, sample)), sample)
    units = wp.floor(least(size / (width * width * width) * UNITS, MOST_UNITS) + uniform(key, 6))
    if units < 1.0:
        return
    rank = wp.clamp(int(800.0 * (wp.log2(units / (1.0e-7 - wp.log(1.0 - uniform(key, 0)))) + 5.0)), 1, 65535)
    way, color = pack_direction(c.direction), int(0)
    for channel in range(3):
        color |= wp.min(int(31.0 * light[channel] / size + 31.0 + uniform(key, 1 + channel)), 62) << (6 * channel)
    marks = (rank << 11) | check
    lot = (wp.int64(marks) << wp.int64(36)) | (
        wp.int64(((way >> 7) & 511) | (((way >> 23) & 511) << 9)) << wp.int64(18)
    )
    add_shared(shafts.sums, entry, wp.int64(units))
    if shafts.lots[entry] < (lot | wp.int64(color)):
        raise_shared_long(shafts.lots, entry, lot | wp.int64(color))


@wp.func
def shaft_light(
    shafts: Shafts, view: View, point: wp.vec3, direction: wp.vec3, host: int, anisotropy: float
) -> wp.vec3:
    """What the photons there scatter back along a ray. In real time they are the previous pass's."""
    sample, total = view.now[0].sample - 1 + view.converging, wp.vec3()
    for step in range(2):  # a cell that straddles two levels is shared between them
        level = wp.floor(_level_at(view, point, sample) - 0.5) + float(step)
        entry, check, _width = _cell(shafts, point, host, level, sample)
        lot = shafts.lots[entry]
        if lot != wp.int64(0) and (int(lot >> wp.int64(36)) & 2047) == check:
            way, color = int(lot >> wp.int64(18)), int(lot)
            travelling = unpack_direction(((way & 511) << 7) | (((way >> 9) & 511) << 23) | 0x400040)
            hue = wp.vec3(float(color & 63), float((color >> 6) & 63), float((color >> 12) & 63)) / 31.0 - wp.vec3(1.0)
            fluence = float(shafts.sums[entry]) / UNITS
            total += hue * (fluence * phase(anisotropy, -wp.dot(travelling, direction)))
    return total


@wp.func
def _misty_part(fogs: Fogs, c: Course) -> wp.vec2:
    """Of the run, from its first fog that scatters to its last. Clouds take no photons."""
    part = wp.vec2(FAR, 0.0)
    for n in range(fogs.all.shape[0]):
        fog = fogs.all[n]
        span = span_of(fog.lower, fog.upper, c.origin, c.inverse)
        if fog.host == c.host and fog.grain < 0 and highest(fog.scattering) > 0.0 and most(span[0], 0.0) < span[1]:
            part = wp.vec2(least(part[0], span[0]), most(part[1], span[1]))
    return wp.vec2(most(part[0], 0.0), least(part[1], c.end))


@wp.func
def _light_cells(shafts: Shafts, optics: Optics, fogs: Fogs, view: View, path: Path, c: Course, key: wp.uint32) -> None:
    part, piece, left = _misty_part(fogs, c), c, wp.vec3(1.0)
    if part[0] >= part[1]:
        return
    t = part[0] - OVERRUN * cell_width(view, c.origin + part[0] * c.direction)
    end = part[1] + OVERRUN * cell_width(view, c.origin + part[1] * c.direction)
    piece.end = 0.0
    for n in range(MOST_STRIDES):
        stride = most(
            STRIDE * cell_width(view, c.origin + t * c.direction), (end - t) * wp.pow(1.2, float(n + 1 - MOST_STRIDES))
        )
        run, own = least(stride, end - t), combine(key, n)
        at = t + uniform(own, 4) * run
        piece.start = piece.end
        piece.end = wp.clamp(at, piece.start, part[1])
        left = wp.cw_mul(left, through(fogs, view, piece, combine(own, 5)))
        light = wp.cw_mul(left, delivered(optics, travel(optics, path, c.host, piece.end), 0.0))
        _light_cell(shafts, view, c.origin + at * c.direction, c, light * run, own)
        t += run
        if stride > run or highest(wp.abs(light)) < 1.0e-4 * highest(wp.abs(path.weight)):
            return


@wp.kernel(cuda_max_registers=96)
def cross_fogs(queue: Queue, paths: Paths, optics: Optics, fogs: Fogs, shafts: Shafts, view: View) -> None:
    """Before the photons' own shading. A beam's light in the fogs is left to `beams`."""
    start, end, step = my_share(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        ray, path, owner = load_ray(queue, slot), load_path(paths, slot), owner_of(paths, slot)
        host, is_new = medium_of(path.media, ray.flags), path.smooth == 0
        if is_new:
            path.hazy = wp.where(int(path.density) == ANY_GROUP, 1, 0)
        if host <= WATER and not (is_new and ray.reach >= FAR):
            key = combine(combine(combine(~view.now[0].key, view.now[0].sample), 2 * owner[0] + owner[1]), path.smooth)
            course = course_of(ray.origin, ray.direction, ray.reach, host, real_time(view))
            if not is_new and path.hazy == 0:
                _light_cells(shafts, optics, fogs, view, path, course, key)
            if is_new and path.angle == 0.0 and path.hazy == 0:  # it has come from afar, past any clouds
                course = course_of(ray.origin + ray.reach * ray.direction, -ray.direction, FAR, host, real_time(view))
            if ray.reach < FAR:
                path.weight = wp.cw_mul(path.weight, through(fogs, view, course, combine(key, -1)))
        store_path(paths, slot, path)
