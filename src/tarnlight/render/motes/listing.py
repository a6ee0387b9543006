"""Fits a grid to the live motes and lists each in the cells that it touches."""

import warp as wp

from tarnlight.compute.intrinsics import raise_to
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import join, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.geometry.motes import GROUP, Lattice, Motes, cell_number, extent_of
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import footprint
from tarnlight.optics.looks import Lighting
from tarnlight.render.view import View, real_time

kernel_module(__name__)

CELLS, LISTINGS = 8, 8  # for each entry of the pool; a mote is never wider than a cell
GROUP_CELLS = GROUP**3
GPU_STRIPES = 32  # running extremes; a single pair would make every thread queue for it
BLUR = 1.0  # pixels by which a mote is spread in real time, so that it cannot fall between rays


class Lister:
    def __init__(self, machine: Machine, pool: wp.array) -> None:
        cells, listings = -(-CELLS * len(pool) // GROUP_CELLS) * GROUP_CELLS, LISTINGS * len(pool)
        self.motes = motes = Motes()
        motes.all, motes.lattice = pool, machine.zeros(1, Lattice)
        motes.occupied, motes.starts = machine.zeros(cells // GROUP_CELLS, wp.int64), machine.zeros(cells + 1, int)
        motes.spheres, motes.listed = machine.zeros(listings, wp.vec4), machine.zeros(listings, int)
        self._counts = machine.zeros(cells + 1, int)  # zero between passes
        self._cells = machine.zeros(listings, int)  # by corner of each mote's box
        # Maxima of minus the position, then of the position and the radius.
        self._extremes = machine.array([[-FAR] * 4] * 2 * (GPU_STRIPES if machine.is_cuda else 1), wp.vec4)

    def add_to(self, program: Program, view: View, lit: wp.array) -> None:
        arguments = len(self.motes.all), self.motes, view, self._extremes
        program.launch(find_extremes, *arguments)
        program.launch(count_listings, *arguments, self._counts, self._cells)
        exclusive_scan(program, self._counts, self.motes.starts)
        program.launch(write_listings, *arguments, self._counts, self._cells, lit)


@wp.func
def blur_at(view: View, point: wp.vec3) -> float:
    return wp.where(real_time(view), BLUR * footprint(view.now[0].lens, point), 0.0)


@wp.func
def _sphere_of(motes: Motes, i: int, view: View) -> wp.vec4:
    return join(motes.all[i].position, extent_of(motes, i) + blur_at(view, motes.all[i].position))


@wp.kernel
def find_extremes(motes: Motes, view: View, extremes: wp.array[wp.vec4]) -> None:
    i = wp.tid()
    if i < motes.occupied.shape[0]:
        motes.occupied[i] = wp.int64(0)
    if motes.all[i].look > 0:
        sphere, stripe = _sphere_of(motes, i, view), i % (extremes.shape[0] // 2)
        raise_to(extremes, 2 * stripe, -sphere)
        raise_to(extremes, 2 * stripe + 1, sphere)


@wp.func
def _fit(extremes: wp.array[wp.vec4], most_groups: int) -> Lattice:
    below, above = wp.vec4(-FAR), wp.vec4(-FAR)
    for stripe in range(0, extremes.shape[0], 2):
        below = wp.max(below, extremes[stripe])
        above = wp.max(above, extremes[stripe + 1])
    lattice = Lattice()
    lattice.cell = 1.0
    if above[3] > 0.0:
        lattice.lower = -xyz(below) - wp.vec3(above[3])
        size = xyz(above) + wp.vec3(above[3]) - lattice.lower
        even = wp.cbrt(size[0] * size[1] * size[2] / float(GROUP_CELLS * most_groups))
        lattice.cell = wp.max(wp.max(even, 2.01 * above[3]), wp.max(size) / 1024.0)
        lattice.groups = wp.vec3i(size / (lattice.cell * float(GROUP))) + wp.vec3i(1)
        while lattice.groups[0] * lattice.groups[1] * lattice.groups[2] > most_groups:
            lattice.cell *= 1.06
            lattice.groups = wp.vec3i(size / (lattice.cell * float(GROUP))) + wp.vec3i(1)
    return lattice


@wp.func
def _touched(lattice: Lattice, sphere: wp.vec4, corner: int) -> int:
    """The cell at one corner of the sphere's box, or -1 if an earlier corner lies in it too."""
    p, last = (xyz(sphere) - lattice.lower) / lattice.cell, GROUP * lattice.groups - wp.vec3i(1)
    low = wp.min(wp.vec3i(p - wp.vec3(sphere[3] / lattice.cell)), last)
    high = wp.min(wp.vec3i(p + wp.vec3(sphere[3] / lattice.cell)), last)
    cell = wp.max(low, wp.vec3i()) + wp.vec3i(corner & 1, (corner >> 1) & 1, corner >> 2)
    return wp.where(wp.min(high - cell) >= 0, cell_number(lattice.groups, cell), -1)


@wp.kernel
def count_listings(
    motes: Motes, view: View, extremes: wp.array[wp.vec4], counts: wp.array[int], cells: wp.array[int]
) -> None:
    i = wp.tid()
    if i > 0 and motes.all[i].look <= 0:
        return
    lattice = _fit(extremes, motes.occupied.shape[0])
    if i == 0:
        lattice.elapsed = view.now[0].elapsed
        motes.lattice[0] = lattice
    for corner in range(wp.where(motes.all[i].look > 0, 8, 0)):
        cell = _touched(lattice, _sphere_of(motes, i, view), corner)
        cells[LISTINGS * i + corner] = cell
        if cell >= 0:
            wp.atomic_add(counts, cell, 1)
            wp.atomic_or(motes.occupied, cell // GROUP_CELLS, wp.int64(1) << wp.int64(cell % GROUP_CELLS))


@wp.kernel
def write_listings(
    motes: Motes,
    view: View,
    extremes: wp.array[wp.vec4],
    counts: wp.array[int],
    cells: wp.array[int],
    lit: wp.array[Lighting],
) -> None:
    i = wp.tid()
    if i == 0:
        for stripe in range(extremes.shape[0]):
            extremes[stripe] = wp.vec4(-FAR)
    for corner in range(wp.where(motes.all[i].look > 0, 8, 0)):
        cell = cells[LISTINGS * i + corner]
        if cell >= 0:
            listing = motes.starts[cell] + wp.atomic_sub(counts, cell, 1) - 1
            is_dark = view.now[0].hurried != 0 and lit[i].identity != motes.all[i].identity
            motes.spheres[listing] = join(motes.all[i].position, wp.where(is_dark, -1.0, 1.0) * extent_of(motes, i))
            motes.listed[listing] = i
