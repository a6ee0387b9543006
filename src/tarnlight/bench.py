"""The workloads of `tarnlight bench`, each with its targets. Targets for speed are for an H100 or H200."""

import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import warp as wp
from msgspec.structs import replace

from tarnlight import bench_particles, bench_pbf, bench_soft
from tarnlight.compute.machine import Machine, Progress
from tarnlight.frame import Frame
from tarnlight.geometry.placement import rotation_matrix
from tarnlight.physics.hybrid.solver import HybridSolver
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.scene import load, with_value, with_values
from tarnlight.scene.edits import camera_named
from tarnlight.scene.errors import InputError
from tarnlight.scene.types import Camera, Fill, Liquid, Scene
from tarnlight.world import World

FRAME = 1 / 60
WARM_UP, TIMED = 32, 240
KILOMETRE = [
    ("liquid.bounds", ((-500, 0, -500), (500, 12, 500))),
    ("liquid.cell", 2),
    ("liquid.waves.points", (512, 512)),
]
WATERS: dict[str, tuple[str, list[tuple[str, Any]], int | None, float | None, float]] = {
    "pool": ("pool", [], 100_000, 1.5, 6.6),
    "basin": ("basin", [], None, 2.1, 7.0),
    "basin-apic": ("basin", [("liquid.solver", "apic")], 600_000, 3.0, 10),
    "deep": ("deep", [], 900_000, 3.3, 10),
    "ocean": ("ocean", [], None, 2.0, 4.7),
    "kilometre": ("ocean", KILOMETRE, None, None, 8.0),
}
"""A preset and its edits; the least number of particles; the milliseconds of a frame's simulation and of the whole."""
VALLEY_SIZE, ORBIT = (1600, 900), 1.5  # the second is in degrees a second
Result = dict[str, dict[str, Any]]


def run(names: list[str], device: str = "auto", seed: int = 0, progress: Progress | None = None) -> dict[str, Any]:
    """Runs the named workloads, or all of them. `pool` goes first, since its memory is the peak of the process."""
    for name in names:
        if name not in WORKLOADS:
            raise InputError(f"bench: there is no workload {name!r}; use {', '.join(WORKLOADS)}")
    machine, names = Machine(device, progress=progress), sorted(names or WORKLOADS, key=lambda name: name != "pool")
    return {"device": machine.name, "workloads": {name: WORKLOADS[name](machine, seed) for name in names}}


def time_frames(world: World, size: tuple[int, int], count: int, labels: bool = True) -> tuple[Any, Frame]:
    """Milliseconds [count, 2] of simulation and of the whole frame, and the last frame."""
    times = np.zeros((count, 2))
    for n in range(count):
        start = time.perf_counter()
        world.step(FRAME)
        stepped = time.perf_counter()
        frame = world.render(size, labels=labels)
        times[n] = stepped - start, time.perf_counter() - start
        world.machine.progress("Timing frames", n + 1, count)
    return times * 1000, frame


def water(name: str, machine: Machine, seed: int, size: tuple[int, int] = (1280, 720), frames: int = TIMED) -> Result:
    """The frames of a preset."""
    preset, edits, particles, simulation_target, frame_target = WATERS[name]
    world, gpu = _world(machine, with_values(load(preset), edits), seed), machine.is_cuda
    liquid = world.liquid
    assert isinstance(liquid, LiquidSolver)
    seeded = liquid.particle_count
    time_frames(world, size, WARM_UP * frames // TIMED + 1)
    divergence = liquid.watch_divergence(lambda: time_frames(world, size, 1))
    times, frame = time_frames(world, size, frames)
    simulation, whole = np.median(times, axis=0)
    ledger = liquid.ledger()
    volume = ledger["initial"] + ledger["added"] - ledger["drained"]
    figures = {
        "particles at the start": _figure(seeded, "", particles),
        "water retired": _figure(100 * ledger["grid"] / volume, "%", None),
        "simulation, median": _figure(simulation, "ms", simulation_target if gpu else None),
        "frame, median": _figure(whole, "ms", frame_target if gpu else None),
        "frame, 99th percentile": _figure(np.percentile(times[:, 1], 99), "ms", 1.5 * whole),
        "divergence left": _figure(100 * divergence.after / divergence.before, "%", 0.1),
        "divergence": _figure(divergence.after, "1/s", 0.01),
        "volume drift": _figure(100 * abs(liquid.measure().volume / volume - 1), "%", 1),
    }
    if isinstance(liquid, HybridSolver):
        del figures["water retired"]
        figures["particles at the end"] = _figure(liquid.particle_count, "", None)
        step, gap = 1000 * np.array(liquid.seam())
        figures["step at the seam"] = _figure(step, "mm", 0.5 if name == "basin" else None)
        figures["gap that the blend closes"] = _figure(gap, "mm", None)
    if gpu and name == "pool":
        figures["memory"] = _figure(wp.get_mempool_used_mem_high(machine.device) / 1e6, "MB", 1000)
    if gpu and find_spec("flip_evaluator"):  # the reference would take a CPU an hour
        figures["FLIP error"] = _figure(flip_error(frame, world.render(size, samples=1024)), "", 0.08)
    world.reset()
    time_frames(world, size, WARM_UP * frames // TIMED + 1, labels=False)
    bare = time_frames(world, size, frames if gpu else min(frames, 8), labels=False)[0]
    figures["frame without labels"] = _figure(np.median(bare[:, 1]), "ms", None)
    # Reading the timers costs time, so the stages come from another run of the same frames.
    world.reset()
    time_frames(world, size, WARM_UP * frames // TIMED + 1)
    count = frames if gpu else min(frames, 8)
    return {"stages_ms": _stages(world, lambda: time_frames(world, size, count), count), "figures": figures}


def time_steps(world: World) -> float:
    """The median milliseconds of a frame's simulation alone."""
    warm_up, timed = (WARM_UP, TIMED) if world.machine.is_cuda else (12, 8)
    world.step(warm_up * FRAME)
    return 1000 * float(np.median(timeit.repeat(lambda: world.step(FRAME), number=1, repeat=timed)))


def band(machine: Machine, seed: int) -> Result:
    """The step of `deep`, with each way of saving work in calm water."""
    scene = load("deep")
    scenes = scene, with_value(scene, "liquid.narrow_band", False), with_value(scene, "liquid.coarse_pressure", True)
    narrow, plain, coarse = (time_steps(_world(machine, each, seed)) for each in scenes)
    figures = {
        "particles everywhere": _figure(plain, "ms", None),
        "narrow band": _figure(narrow, "ms", plain / 2),
        "and coarse pressure": _figure(coarse, "ms", None),
    }
    return {"stages_ms": {}, "figures": figures}


def scaling(machine: Machine, seed: int) -> Result:
    """A wave in a tank, on particles alone: with more air, and with more water. The CPU takes a tenth of the sizes."""

    def step(millions: float, air: float) -> float:
        side = 7.9 * math.sqrt(millions * (1 if machine.is_cuda else 0.1))
        mound = Fill(bounds=((0, 2, 0), (side / 3, 2.2, side / 2)))
        liquid = Liquid(bounds=((0, 0, 0), (side, 2 + air, side)), cell=0.1, depth=2, fill=[mound], narrow_band=False)
        return time_steps(_world(machine, Scene(liquid=liquid), seed))

    small = step(1, 2)
    figures = {
        "step": _figure(small, "ms", None),
        "with ten times the air": _figure(step(1, 20), "ms", 1.1 * small),
        "with ten times the water": _figure(step(10, 2), "ms", 10 * small),
    }
    return {"stages_ms": {}, "figures": figures}


def pass_through(world: World, camera: Camera, seconds: float) -> None:
    """Has the camera orbit so that it comes to its stated place in that many seconds."""
    position, target = np.array([camera.position, camera.look_at])
    start = target + rotation_matrix((0, -ORBIT * (world.time + seconds), 0)) @ (position - target)
    world.set("camera", replace(camera, position=start, orbit=ORBIT))


def _valley_frames(world: World, camera: Camera) -> tuple[Any, Frame]:
    """Milliseconds, and the last frame. The CPU takes a few."""
    warm_up, timed = (WARM_UP, TIMED) if world.machine.is_cuda else (1, 2)
    pass_through(world, camera, (warm_up + timed / 2) * FRAME)
    times, frame = time_frames(world, VALLEY_SIZE, warm_up + timed, labels=False)
    return times[warm_up:, 1], frame


def _valley_scene() -> Scene:
    return with_value(load("valley"), "quality.bounces", 1)


def valley(machine: Machine, seed: int) -> Result:
    """Its frames from each camera while the spring runs, then digging, and growing it again."""
    gpu, scene, few = machine.is_cuda, _valley_scene(), 32 if machine.is_cuda else 2
    world, figures = _world(machine, scene, seed), {}
    land = world["land"].voxels
    world.step(scene.start)
    for camera in scene.cameras:
        times, frame = _valley_frames(world, camera)
        figures[f"{camera.name}: frame, median"] = _figure(np.median(times), "ms", 2.5 if gpu else None)
        figures[f"{camera.name}: 99th percentile"] = _figure(np.percentile(times, 99), "ms", 1.5 * np.median(times))
        if gpu and find_spec("flip_evaluator"):
            error = flip_error(frame, world.render(VALLEY_SIZE, samples=1024, labels=False))
            figures[f"{camera.name}: FLIP error"] = _figure(error, "", 0.08)
        labelled = time_frames(world, VALLEY_SIZE, few)[0][1:, 1]
        figures[f"{camera.name}: with labels"] = _figure(np.median(labelled), "ms", None)
    stages = _stages(world, lambda: time_frames(world, VALLEY_SIZE, few, labels=False), few)
    figures["world, with its water"] = _figure(land.reserved_bytes / 1e6, "MB", 250)

    def dig() -> None:
        land.dig((0, 100, 0), 1, along=(0.1, -1, 0.1))
        world.machine.wait()

    figures["digging"] = _figure(1000 * np.median(timeit.repeat(dig, number=1, repeat=32)), "ms", 0.2 if gpu else None)
    grown = timeit.timeit(lambda: world.set("objects.land.shape.landscape.seed", 1), number=1)
    figures["generation"] = _figure(grown, "s", 0.5 if gpu else 40)
    return {"stages_ms": stages, "figures": figures}


def area(machine: Machine, seed: int) -> Result:
    """The valley, and the same with ten times the land around it: from among its hills, and from over its peaks."""

    def measure(side: float) -> list[float]:
        scene = with_value(_valley_scene(), "objects.land.shape.size", (side, 128, side))
        world, high = _world(machine, scene, seed), camera_named(scene, "high")
        world.step(scene.start)
        cameras = high, replace(high, position=(0, 125, 75), look_at=(0, 50, -10))
        return [world["land"].voxels.nbytes / 1e6, *(np.median(_valley_frames(world, it)[0]) for it in cameras)]

    figures, names = {}, ("tree", "frame, high", "frame, from above")
    for name, small, large in zip(names, measure(160), measure(506), strict=True):
        unit, most = ("MB", None) if name == "tree" else ("ms", 1.5 * small)
        figures[name], figures[f"{name}, ten times the area"] = _figure(small, unit, None), _figure(large, unit, most)
    return {"stages_ms": {}, "figures": figures}


def forest(machine: Machine, seed: int) -> Result:
    """Its frames as it comes, then with each way of saving work switched. The CPU takes a few."""
    (warm_up, timed), size, figures = (WARM_UP, TIMED) if machine.is_cuda else (0, 2), (1280, 720), {}

    def run(*edits: tuple[str, Any], labels: bool = False) -> tuple[World, Any, Frame]:
        world = _world(machine, with_values(load("forest"), edits), seed)
        times, frame = time_frames(world, size, 1 + warm_up + timed, labels)
        return world, times[1 + warm_up :, 1], frame

    world, times, frame = run()
    models = [place.model for place in world.simulation.bodies.placed if place.model]
    figures["trees"] = _figure(sum(len(model.spots) for model in models), "", None)
    figures["billions of triangles"] = _figure(sum(model.triangle_count for model in models) / 1e9, "", None)
    figures["frame, median"] = _figure(np.median(times), "ms", 8 if machine.is_cuda else None)
    figures["frame, 99th percentile"] = _figure(np.percentile(times, 99), "ms", 1.5 * np.median(times))
    stages = _stages(world, lambda: time_frames(world, size, 1 + timed // 16, labels=False), 1 + timed // 16)
    if machine.is_cuda and find_spec("flip_evaluator"):
        frame_now = time_frames(world, size, 1, labels=False)[1]
        figures["FLIP error"] = _figure(flip_error(frame_now, world.render(size, samples=1024, labels=False)), "", 0.08)
    figures["with labels"] = _figure(np.median(run(labels=True)[1]), "ms", 8 if machine.is_cuda else None)
    for camera in world.scene.cameras:
        figures[f"from {camera.name}"] = _figure(np.median(run(("camera", replace(camera, orbit=0.1)))[1]), "ms", None)
    _, times, full = run(("quality.mesh_error", 0))
    figures["with every triangle"] = _figure(np.median(times), "ms", None)
    if find_spec("flip_evaluator"):
        figures["FLIP against every triangle"] = _figure(flip_error(frame, full), "", None)
    _, times, culled = run(("quality.culling", True))
    figures["with culling"] = _figure(np.median(times), "ms", None)
    figures["pixels that culling changes"] = _figure((culled["color"] != frame["color"]).any(axis=2).sum(), "", 0)
    figures["as a preview"] = _figure(np.median(run(("quality.level", "preview"))[1]), "ms", None)
    return {"stages_ms": stages, "figures": figures}


def upscaled(machine: Machine, seed: int) -> Result:
    """`pool` from 742 x 418 to 1280 x 720, beside the same frames with every pixel traced."""
    size, (warm_up, timed), runs = (1280, 720), (WARM_UP, TIMED) if machine.is_cuda else (1, 2), []
    for level in "high", "balanced":
        world = _world(machine, with_value(load("pool"), "quality.level", level), seed)
        runs.append(time_frames(world, size, warm_up + timed, labels=False))
    return _judged(world, size, runs[1][0][warm_up:, 1], 3.3, runs[1][1], runs[0][1])


def neon(machine: Machine, seed: int) -> Result:
    """At 1920 x 1080, from half as many pixels each way."""
    size, (warm_up, timed) = (1920, 1080), (WARM_UP, TIMED) if machine.is_cuda else (1, 2)
    world = _world(machine, with_value(load("neon"), "quality.level", "fast"), seed)
    times, frame = time_frames(world, size, warm_up + timed, labels=False)
    return _judged(world, size, times[warm_up:, 1], 4, frame)


def shown(name: str, target: float, machine: Machine, seed: int) -> Result:
    """A preset at 1280 x 720, whose frames may take `target` milliseconds."""
    size, (warm_up, timed) = (1280, 720), (WARM_UP, TIMED) if machine.is_cuda else (1, 2)
    world = _world(machine, load(name), seed)
    times, frame = time_frames(world, size, warm_up + timed, labels=False)
    return _judged(world, size, times[warm_up:, 1], target, frame)


def _judged(
    world: World, size: tuple[int, int], times: Any, target: float, frame: Frame, traced: Frame | None = None
) -> Result:
    """Of the last `frame`. If it is upscaled, it may be a little worse than a `traced` one."""
    gpu, count = world.machine.is_cuda, 1 + len(times) // 16
    figures = {
        "frame, median": _figure(np.median(times), "ms", target if gpu else None),
        "frame, 99th percentile": _figure(np.percentile(times, 99), "ms", 1.5 * np.median(times)),
    }
    if gpu and find_spec("flip_evaluator"):
        truth = world.render(size, samples=1024, labels=False)
        if traced:
            figures["FLIP error, all traced"] = _figure(flip_error(traced, truth), "", 0.08)
        most = figures["FLIP error, all traced"]["value"] + 0.02 if traced else 0.08
        figures["FLIP error"] = _figure(flip_error(frame, truth), "", most)
        ratio = frame["color"].mean(dtype=float) / truth["color"].mean(dtype=float)
        figures["error of the mean"] = _figure(100 * abs(ratio - 1), "%", 5)
    figures["with labels"] = _figure(np.median(time_frames(world, size, 1 + count)[0][1:, 1]), "ms", None)
    stages = _stages(world, lambda: time_frames(world, size, count, labels=False), count)
    return {"stages_ms": stages, "figures": figures}


def cornell_world(machine: Machine, seed: int) -> World:
    """Paths of up to eight segments: seven surfaces, and the light."""
    return _world(machine, with_value(load("cornell"), "quality.bounces", 6), seed)


def cornell(machine: Machine, seed: int) -> Result:
    side, samples = (1024, 256) if machine.is_cuda else (256, 32)
    world = cornell_world(machine, seed)
    world.render((side, side), samples=2)
    start = time.perf_counter()
    world.render((side, side), samples=samples)
    rate = side * side * samples / (time.perf_counter() - start) / 1e6
    stages = _stages(world, lambda: world.render((side, side), samples=16), 16)
    return {"stages_ms": stages, "figures": {f"paths at {side} x {side}": _figure(rate, "M/s", None)}}


def start_up(machine: Machine, seed: int) -> Result:
    """Whole commands, first with an empty kernel cache."""
    first, later = (30, 3) if machine.is_cuda else (120, 45)
    with tempfile.TemporaryDirectory() as folder:

        def seconds(*words: str) -> float:
            environment = {**os.environ, "WARP_CACHE_PATH": folder, "CUDA_CACHE_PATH": f"{folder}/cuda"}
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "tarnlight", *words], env=environment, check=True, capture_output=True
            )
            return time.perf_counter() - start

        render = "render", "pool", "--device", str(machine.device), "--seed", str(seed), "-o", f"{folder}/pool.png"
        figures = {
            "render pool, compiling": _figure(seconds(*render), "s", first),
            "render pool, later": _figure(seconds(*render), "s", later),
            "--help": _figure(seconds("--help"), "s", 0.3),
        }
    return {"stages_ms": {}, "figures": figures}


def flip_error(frame: Frame, reference: Frame) -> float:
    """The mean FLIP difference of two tone-mapped pictures."""
    import flip_evaluator

    pictures = (shown.picture.astype(np.float32) / 255 for shown in (reference, frame))
    return float(flip_evaluator.evaluate(*pictures, "LDR")[1])


def _world(machine: Machine, scene: Any, seed: int) -> World:
    return World(scene, str(machine.device), seed, machine.progress)


def _stages(world: World, work: Callable[[], object], count: int) -> dict[str, float]:
    seconds = world.machine.stage_seconds = {}
    work()
    world.machine.stage_seconds = None
    return {stage: 1000 * total / count for stage, total in seconds.items()}


def _figure(value: float, unit: str, target: float | None) -> dict[str, Any]:
    return {"value": float(value), "unit": unit, "target": target and float(target)}


WORKLOADS: dict[str, Callable[[Machine, int], Result]] = {
    **{name: partial(water, name) for name in WATERS},
    "band": band,
    "scaling": scaling,
    "valley": valley,
    "area": area,
    "forest": forest,
    "upscaled": upscaled,
    "neon": neon,
    **{name: partial(shown, name, 7) for name in ("reef", "clouds")},
    "particles": bench_particles.particles,
    "pbf": bench_pbf.pbf,
    "cloth": bench_soft.cloth,
    "tetrahedra": bench_soft.tetrahedra,
    **{name: partial(shown, name, 8) for name in ("flag", "jelly")},
    "cornell": cornell,
    "start-up": start_up,
}
