"""The real-time renderer: one path a pixel, cached caustics, and the denoiser."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import warp as wp

from tarnlight.compute.arena import Arena
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox
from tarnlight.compute.packing import HALF_MAX, join, unpack_color, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.tasks import Tasks
from tarnlight.optics.directions import FAR
from tarnlight.optics.lens import direction_through
from tarnlight.optics.spectrum import LUMINANCE, luminance
from tarnlight.render import culling
from tarnlight.render.aided_bounce import Aids, bounce_with_aids
from tarnlight.render.camera_paths import Medial, trace_camera
from tarnlight.render.denoise import antialias, atrous, layers, temporal, upscale
from tarnlight.render.denoise.caustics import add_caustics
from tarnlight.render.denoise.layers import LAYERS, Layers, to_halves, turn_of
from tarnlight.render.film import Film
from tarnlight.render.labels import motion_of
from tarnlight.render.paths import Lanes, Paths, branch_slot, load_path, owner_of
from tarnlight.render.photons import cache
from tarnlight.render.photons.sender import PhotonSender
from tarnlight.render.plan import Plan
from tarnlight.render.probes.stage import ProbeStage, make_probes
from tarnlight.render.quick_bounce import bounce_quickly
from tarnlight.render.reuse import stage as reusing
from tarnlight.render.reuse.resampling import recall_sparks
from tarnlight.render.scenery import Scenery
from tarnlight.render.view import View, centre_of, flat, inside, padded_pixels, pixel_at
from tarnlight.trace.queue import Queue
from tarnlight.trace.tracer import Shading

if TYPE_CHECKING:
    from tarnlight.render.media.mist_stage import MistStage

kernel_module(__name__, loose=True)

NODES_A_PHOTON, FEWEST_NODES = 3.5, 1 << 19  # that the cache of caustics starts with
AT_SEA = 5  # times as many on open water, where caustics reach to the horizon
GLARE = 16.0  # times the typical radiance: the most that a branch without a layer may bring
UNTRACED = 1.0e-6  # the weight of a last branch that was not traced, and takes its neighbours' light


@wp.kernel
def collect(queue: Queue, paths: Paths, guides: Layers, view: View) -> None:
    """Sorts what a pixel's branches found into the layers' illumination and what is settled."""
    slot = wp.tid()
    pixel = pixel_at(view.size, owner_of(paths, slot)[0])
    if not inside(view.size, pixel):
        return
    at, settled, parting = flat(view.size, pixel), wp.vec3(), -paths.radiance[slot][3]
    if parting < 0.0:
        parting = guides.settled[at][3]
    for branch in range(LAYERS):
        i, found = branch * guides.pixels + at, wp.vec4()
        if branch < paths.branches:
            found = paths.radiance[slot + branch * paths.starts]
        if branch == 0 and paths.sunlight.shape[0] > 0 and paths.sunlight[slot] != wp.int64(0):
            settled += wp.cw_mul(unpack_color(paths.sunlight[slot]), xyz(wp.vec4(guides.tints[i]))) / found[3]
            paths.sunlight[slot] = wp.int64(0)
        if found[3] > 0.0:
            guides.raw[i] = to_halves(xyz(found) / (found[3] * view.now[0].level), 0.0)
            settled += xyz(guides.settled[i])
        else:
            guides.places[turn_of(guides, view.now[0].sample) + i] = wp.vec4()
            settled += xyz(found)
        if branch == 0 and found[3] <= 0.0:
            motion = motion_of(view, direction_through(view.now[0].lens, centre_of(pixel)), FAR, wp.vec3())
            guides.motions[at] = to_halves(wp.vec3(motion[0], motion[1], HALF_MAX), 0.0)
            guides.tints[at] = wp.vec4h()
            guides.glosses[at] = wp.vec4h()
            guides.spreads[at] = wp.vec4h()
    guides.settled[at] = join(settled, parting)
    last = wp.vec4()
    if paths.branches > LAYERS and load_path(paths, slot).splits == LAYERS:
        last[3] = UNTRACED
        shed = branch_slot(paths, view, slot, LAYERS)
        if shed >= 0:
            light = xyz(paths.radiance[shed])
            last = join(light / wp.max(luminance(light) / (GLARE * view.now[0].level), 1.0), 1.0)
    guides.settled[guides.pixels + at] = last


def _nodes(plan: Plan) -> int:
    nodes = NODES_A_PHOTON * plan.photons * (AT_SEA if plan.is_at_sea else 1)
    return max(int(nodes) // 64 * 64, FEWEST_NODES) if plan.photons else 0


def _mist_stage() -> "type[MistStage]":
    from tarnlight.render.media.mist_stage import MistStage  # few scenes need its kernels read

    return MistStage


class RealTime:
    photon_kernels: tuple[wp.Kernel, ...] = cache.splat, add_caustics

    def __init__(self, machine: Machine, plan: Plan, sender: PhotonSender, idle: Arena) -> None:
        self._sender, self._pixels, self._filters = sender, plan.pixels, plan.filters
        self._is_fine = plan.focuses
        self._padded = padded_pixels(plan.size)
        self._layers = layers.make_layers(machine, plan.pixels)
        self._work = idle.take(LAYERS * plan.pixels, wp.vec4h)  # the camera's lanes are idle while the filters run
        self._history = machine.zeros(plan.shown_pixels, wp.vec4)
        self._kept = self._layers.history, self._layers.moments, self._history
        self._next = [idle.take(len(kept), kept.dtype) for kept in self._kept]
        self._samples = None if plan.size == plan.shown else upscale.Samples()
        if self._samples:
            self._samples.colors, self._samples.trails = (idle.take(plan.pixels, wp.vec4) for _ in range(2))
        self.reuse, self._is_raw = reusing.ReuseStage(machine, plan), plan.is_raw
        self.probing = ProbeStage(machine, plan) if plan.techniques.has_probes else None
        self._mist = _mist_stage()(machine, plan, self._layers) if plan.has_fog else None
        self._aids = Aids()
        self._aids.reuse, self._aids.is_adaptive = self.reuse.arrays, plan.techniques.is_adaptive
        self._aids.probes = self.probing.probes if self.probing else make_probes(machine, 0)
        self._machine, self._room = machine, Mailbox(machine, cache.Room)
        self._cache = cache.make_cache(sender.arena.again(), _nodes(plan), self._room.array, self._is_fine)

    @staticmethod
    def size_in_bytes(plan: Plan) -> int:
        histories = antialias.PIXEL_BYTES * plan.shown_pixels * (1 + (plan.size != plan.shown))
        aids = reusing.PIXEL_BYTES * plan.pixels * plan.techniques.reuses
        aids += ProbeStage.size_in_bytes(plan) * plan.techniques.has_probes
        aids += _mist_stage().size_in_bytes(plan) if plan.has_fog else 0
        return layers.PIXEL_BYTES * plan.pixels + histories + aids + cache.NODE_BYTES * _nodes(plan)

    @staticmethod
    def borrowed_bytes(plan: Plan) -> int:
        """Of the photons' lanes, once they have landed."""
        return cache.SUM_BYTES * _nodes(plan)

    @staticmethod
    def grain(sample: int) -> float:
        return 3.0

    @staticmethod
    def jitter(sample: int) -> tuple[float, float]:
        return (0.5 + sample * 0.7548776662) % 1, (0.5 + sample * 0.5698402910) % 1

    def scouted_level(self) -> float:
        """A radiance on the dim side of what the scouts saw, but near enough to the brightest for half floats."""
        found = self._layers.settled[: self._pixels].numpy()[:, :3] @ np.array(LUMINANCE, np.float32)
        if not (found > 0).any():
            return 1.0
        dim, bright = np.percentile(found[found > 0], [30, 99])
        misty = np.minimum(found[found > 0], bright).mean() / 2 if self._mist else 0  # most paths find far less
        return float(max(dim, bright / 200, misty))

    def outgrown(self) -> bool:
        """Whether the last pass crowded the cache of caustics. If so there is now an empty one of twice the size."""
        nodes = len(self._cache.keys)
        if self._room["taken"].sum(dtype=int) <= cache.FULLEST * nodes / 2:
            return False
        self._machine.require_memory(cache.NODE_BYTES * nodes, "quality.photons", "the caustics", "use fewer photons")
        self._room = Mailbox(self._machine, cache.Room)
        self._cache = cache.make_cache(self._sender.arena.again(), nodes, self._room.array, self._is_fine)
        return True

    def add_culling(self, program: Program, scenery: Scenery, view: View) -> None:
        culling.add_culling(program, scenery, self._layers, view)

    def add_photons(self, program: Program, scenery: Scenery, view: View, crossing: Sequence[Shading]) -> None:
        if aims := self._sender.aims:
            self._sender.add_to(program, scenery, aims, view, crossing)
            cache.add_splatting(program, self._cache, aims, self._sender.landings, view)
            self._room.receive(program)

    def _bounce(self, scenery: Scenery) -> Shading:
        """Less its paths and its view."""
        shared = scenery.optics, self._cache, self._sender.shares, self._layers
        if self.reuse.is_on or self.probing or self._aids.is_adaptive:
            return scenery.fitted(bounce_with_aids), *shared, self._aids
        return scenery.fitted(bounce_quickly), *shared

    def add_camera(
        self, program: Program, lanes: Lanes, scenery: Scenery, view: View, veil: Shading | None, medial: Medial
    ) -> None:
        for lane, queue, paths in lanes.add_to(program):
            trace_camera(lane, queue, paths, scenery, view, self._bounce(scenery), veil, medial)
            if self._mist:
                self._mist.add_veils(lane, paths, view)
            if self.reuse.is_on:
                lane.launch(
                    recall_sparks, paths.starts, queue, paths, scenery.optics, self.reuse.arrays, self._layers, view
                )
            lane.launch(collect, paths.starts, queue, paths, self._layers, view)

    def add_aids(
        self,
        tasks: Tasks,
        camera: Program,
        parts: list[Lanes],
        scenery: Scenery,
        view: View,
        medial: Medial,
        is_scouting: bool,
    ) -> Program:
        """The probes' and the mist's rays beside the camera's, and reuse after those. Gives a task to follow."""
        bounce, plain = self._bounce(scenery), medial._replace(crossing=())
        if self.reuse.is_on:
            camera = self.reuse.add_sharing(tasks, camera, parts, scenery, self._layers, view, bounce, plain)
        readers = [camera]
        if self._mist and not is_scouting:
            self._misting = tasks.add(urgent=True)
            self._mist.add_to(self._misting, scenery, view, bounce, medial)
            readers.append(self._misting)
        if self.probing:
            tracing = tasks.add()
            self.probing.add_tracing(tracing, scenery, view, bounce, plain)
            self.probing.add_blending(tasks.add(tracing, *readers), view)
        return camera

    def add_filters(
        self, tasks: Tasks, camera: Program, photons: Program, film: Film, view: View, shown: View
    ) -> Program:
        """Gives a task that follows them."""
        filtering, source, target = tasks.add(camera, urgent=True), self._work, self._layers.raw
        with filtering.stage("denoise"):
            count = LAYERS * self._pixels
            if self._aids.is_adaptive or not self._is_raw:
                filtering.spread(temporal.accumulate_layers, count, self._layers, view, source, *self._next[:2])
            if self._is_raw:
                source = target
            elif self._mist:
                self._mist.picture_spills.add_to(filtering, view, source)
            for number in range(atrous.PASSES - 1 if self._filters else 0):
                filtering.spread(atrous.filter_layers, count, self._layers, view, number, source, target)
                source, target = target, source
        program = filtering
        if self._sender.aims and self._is_fine:
            lighting = tasks.add(photons, camera, urgent=True)
            with lighting.stage("caustics"):
                lighting.spread(add_caustics, self._padded, self._layers, self._cache, view)
            program = tasks.add(filtering, lighting, urgent=True)
        program = tasks.add(program, self._misting, urgent=True) if self._mist else program
        with program.stage("denoise"):
            program.spread(atrous.compose, self._pixels, self._layers, view, source, self._filters)
            if self._mist:
                self._mist.add_light(program, self._layers, view)
            histories = self._history, self._next[2]
            if self._samples:
                program.spread(upscale.gather_samples, self._pixels, self._layers, view, self._next[0], self._samples)
                program.spread(upscale.upscale, len(self._history), self._samples, *histories, view, shown, film)
            else:
                program.spread(antialias.antialias, self._pixels, self._layers, *histories, view, film)
        keeping = tasks.add(program)
        for kept, values in zip(self._kept, self._next, strict=True):
            keeping.call(wp.copy, kept, values)
        return tasks.add(program, urgent=True)
