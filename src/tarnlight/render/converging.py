"""The reference renderer: the plain mean of its passes, which tends to the true picture."""

from collections.abc import Sequence

import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import kernel_module, with_lean_twin
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import xyz
from tarnlight.compute.program import Program
from tarnlight.compute.random import combine
from tarnlight.compute.tasks import Tasks
from tarnlight.optics.spectrum import into_gamut
from tarnlight.render.bounce import Vertex, load_vertex, scatter
from tarnlight.render.camera_paths import Medial, add_light, trace_camera
from tarnlight.render.film import Film
from tarnlight.render.paths import Lanes, Paths, owner_of
from tarnlight.render.photons.landings import BRANCHES
from tarnlight.render.photons.photon_map import MAP_BYTES, PhotonMap, add_sorting, gather, key_landings, make_photon_map
from tarnlight.render.photons.sender import PhotonSender
from tarnlight.render.photons.shares import Shares, has_photons, mark_seen
from tarnlight.render.plan import Plan
from tarnlight.render.scenery import Optics, Scenery
from tarnlight.render.view import View, flat, inside, pixel_at
from tarnlight.trace.queue import Queue, my_share_aside
from tarnlight.trace.tracer import Shading

kernel_module(__name__, loose=True)


@wp.func
def carry_on(
    queue: Queue, paths: Paths, optics: Optics, photons: PhotonMap, shares: Shares, view: View, slot: int, v: Vertex
) -> None:
    """Gathers the photons at a rough surface, and scatters from it."""
    if has_photons(shares):
        key = combine(combine(v.key, v.index), -300 - v.path.rough)
        most_read = wp.where(v.path.rough == 0, 24, 4)
        caustic = gather(photons, optics.materials.albedo, view, v.contact, v.scatterer, most_read, key)
        add_light(paths, slot, wp.cw_mul(v.path.weight, caustic))
        if v.path.rough == 0:
            mark_seen(shares, view, v.contact.point, v.path, 1.0)
    scatter(queue, paths, optics, view, slot, v)


@with_lean_twin
@wp.kernel(cuda_max_registers=128)
def bounce_exactly(queue: Queue, paths: Paths, optics: Optics, photons: PhotonMap, shares: Shares, view: View) -> None:
    start, end, step = my_share_aside(queue, wp.tid())
    for i in range(start, end, step):
        slot = queue.slots[i]
        carry_on(queue, paths, optics, photons, shares, view, slot, load_vertex(queue, paths, optics, view, slot))


@wp.func
def take_into_mean(mean: wp.array[wp.vec3], at: int, value: wp.vec3, passes: int) -> None:
    """`passes` came before this one."""
    before = wp.where(passes == 0, wp.vec3(), mean[at])
    mean[at] = before + (value - before) / float(passes + 1)


@wp.kernel
def accumulate(paths: Paths, view: View, mean: wp.array[wp.vec3]) -> None:
    slot = wp.tid()
    size, passes = view.size, view.now[0].history
    pixel = pixel_at(size, owner_of(paths, slot)[0])
    if inside(size, pixel):
        light = wp.vec3()
        for branch in range(paths.branches):
            light += xyz(paths.radiance[slot + branch * paths.starts])
        take_into_mean(mean, flat(size, pixel), light, passes)


@wp.kernel
def develop(first: int, mean: wp.array[wp.vec3], view: View, film: Film) -> None:
    i = first + wp.tid()
    film.color[i] = into_gamut(mean[i], view.now[0].least_red)


class Converging:
    photon_kernels: tuple[wp.Kernel, ...] = (key_landings,)

    def __init__(self, machine: Machine, plan: Plan, sender: PhotonSender, idle: Arena) -> None:
        self._sender = sender
        self._mean = machine.zeros(plan.pixels, wp.vec3)
        self._map = make_photon_map(machine, BRANCHES * plan.photons)

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        return 12 * plan.pixels + MAP_BYTES * BRANCHES * plan.photons

    @staticmethod
    def borrowed_bytes(plan: Plan) -> int:
        return 0

    @staticmethod
    def grain(sample: int) -> float:
        """The squared radius falls as the cube root of the passes, which balances bias and noise."""
        return 2.0 * (1 + sample / 4) ** (-1 / 6)

    @staticmethod
    def jitter(sample: int) -> tuple[float, float]:
        return -1.0, -1.0

    @staticmethod
    def outgrown() -> bool:
        """Never: every photon has a place in the map."""
        return False

    @staticmethod
    def scouted_level() -> float:
        """Nothing here depends on it."""
        return 1.0

    def add_photons(self, program: Program, scenery: Scenery, view: View, crossing: Sequence[Shading]) -> None:
        if aims := self._sender.aims:
            self._sender.add_to(program, scenery, aims, view, crossing)
            add_sorting(program, self._map, self._sender.landings, view)

    def add_camera(
        self, program: Program, lanes: Lanes, scenery: Scenery, view: View, veil: Shading | None, medial: Medial
    ) -> None:
        for lane, queue, paths in lanes.add_to(program):
            trace_camera(lane, queue, paths, scenery, view, self._bounce(scenery), veil, medial)
            self._add_means(lane, paths, view)

    def add_filters(
        self, tasks: Tasks, camera: Program, photons: Program, film: Film, view: View, shown: View
    ) -> Program:
        program = tasks.add(camera)
        program.spread(develop, len(self._mean), self._mean, view, film)
        return program

    def _bounce(self, scenery: Scenery) -> Shading:
        return scenery.fitted(bounce_exactly), scenery.optics, self._map, self._sender.shares

    def _add_means(self, lane: Program, paths: Paths, view: View) -> None:
        lane.launch(accumulate, paths.starts, paths, view, self._mean)
