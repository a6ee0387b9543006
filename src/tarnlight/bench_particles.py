"""The `particles` workload of `tarnlight bench`. Its target for speed is for an H100 or H200."""

import time
import timeit
from typing import Any

import numpy as np

from tarnlight.compute.machine import Machine
from tarnlight.scene import types
from tarnlight.scene.emitters import LONGEST_UPDATE
from tarnlight.world import World

COUNT, SIZE = 10_000_000, (1280, 720)
UPDATES = 128  # two rounds from one sort to the next


def storm(count: int) -> types.Scene:
    """Gusty rain on a yard with a roof, a ball and a turning paddle. A fiftieth of it dies in each update."""
    objects = [
        types.Object(shape=types.Rectangle(size=(60, 60))),
        types.Object(shape=types.Box(size=(8, 0.2, 8)), position=(-6, 3, 0)),
        types.Object(shape=types.Sphere(radius=2), position=(5, 2, -3)),
        types.Object(shape=types.Box(size=(6, 0.2, 1)), position=(3, 1, 5), spin=(0, 90, 0)),
    ]
    rain = types.Particles(kind="rain", bounds=((-20, 0, -20), (20, 7, 20)), count=count, wind=(2, 0, 0))
    camera = types.Camera(position=(0, 1.7, 14), look_at=(0, 2, 0))
    return types.Scene(camera=camera, sky=types.Daylight(), objects=objects, particles=[rain])


def particles(machine: Machine, seed: int) -> dict[str, dict[str, Any]]:
    """Whole steps, with the host's part and the sorts. The CPU takes a tenth of the particles."""
    gpu = machine.is_cuda
    world = World(storm(COUNT if gpu else COUNT // 10), str(machine.device), seed, machine.progress)
    world.step(4 * LONGEST_UPDATE)
    times = 1000 * np.array(timeit.repeat(lambda: world.step(LONGEST_UPDATE), number=1, repeat=UPDATES))
    stages = world.machine.stage_seconds = {}
    astray = 0
    for n in range(UPDATES):
        world.step(LONGEST_UPDATE)
        if n % 16 == 15:
            census = world.particles()
            astray = max(astray, abs(census.alive + census.free - census.capacity))
    world.machine.stage_seconds, frames = None, []
    for _ in range(48 if gpu else 3):
        world.step(LONGEST_UPDATE)
        start = time.perf_counter()
        world.render(SIZE, labels=False)
        frames.append(1000 * (time.perf_counter() - start))
    figures = {
        "capacity": (census.capacity, "", None),
        "alive": (census.alive, "", None),
        "alive + free - capacity": (astray, "", 0),
        "update, mean": (times.mean(), "ms", 1 if gpu else None),
        "update, median": (np.median(times), "ms", None),
        "update, longest": (times.max(), "ms", None),
        "picture, median": (np.median(frames), "ms", None),
    }
    return {
        "stages_ms": {stage: 1000 * seconds / UPDATES for stage, seconds in stages.items()},
        "figures": {
            name: {"value": float(value), "unit": unit, "target": target}
            for name, (value, unit, target) in figures.items()
        },
    }
