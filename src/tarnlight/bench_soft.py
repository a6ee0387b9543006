"""The `cloth` and `tetrahedra` workloads of `tarnlight bench`. Their targets for speed are for an H100 or H200."""

import math
import timeit
from typing import Any

import numpy as np

from tarnlight.compute.machine import Machine
from tarnlight.scene import types
from tarnlight.scene.constants import GRAVITY
from tarnlight.world import World

FRAME, TARGET = 1 / 60, 4
ROWS, CELL, SUBSTEPS = 500, 0.02, 30
COMPLIANCE, FABRIC = 0.002, types.Cloth()
LENGTH, AREAL = (ROWS - 1) * CELL, FABRIC.density * FABRIC.thickness
STRETCH = COMPLIANCE * AREAL * GRAVITY * LENGTH**2 / 2  # of the curtain, at rest
PERIOD = round(4 * LENGTH * math.sqrt(COMPLIANCE * AREAL) / FRAME)  # frames, of its bounce about that
Figures = dict[str, tuple[float, str, float | None]]


def curtain(columns: int = ROWS) -> types.Scene:
    """It hangs from its top edge, in a vacuum, and starts unstretched."""
    rail = types.Pin(bounds=((-LENGTH, 0, -LENGTH / 2), (LENGTH, 0, -LENGTH / 2)))
    table = types.Cloth(cell=CELL, compliance=COMPLIANCE, pins=[rail], damping=0, self_collision=False)
    item = types.Object(shape=types.Rectangle(size=((columns - 1) * CELL, LENGTH)), rotation=(90, 0, 0), cloth=table)
    return types.Scene(objects=[item], soft=types.Soft(air=0, substeps=SUBSTEPS))


def bounce(world: World) -> tuple[float, float]:
    """The median milliseconds of a frame, and the error of the curtain's mean stretch, over one period."""
    soft, times, hems = world[0].soft, [], []
    for n in range(PERIOD):
        times.append(timeit.timeit(lambda: world.step(FRAME), number=1))
        hems.append(soft.points[soft.rest[:, 2] > (LENGTH - CELL) / 2, 1].mean())
        world.machine.progress("Timing frames", n + 1, PERIOD)
    return 1000 * float(np.median(times)), abs((-LENGTH / 2 - float(np.mean(hems))) / STRETCH - 1)


def cloth(machine: Machine, seed: int) -> dict[str, dict[str, Any]]:
    world = World(curtain(), str(machine.device), seed, machine.progress)
    milliseconds, error = bounce(world)
    figures: Figures = {
        "constraints": (3 * len(world[0].soft.elements), "", None),
        "frame, median": (milliseconds, "ms", TARGET if machine.is_cuda else None),
        "stretch error": (100 * error, "%", 2),
    }
    return _result(world, figures)


def tetrahedra(machine: Machine, seed: int) -> dict[str, dict[str, Any]]:
    """A metre of the default jelly lands on its edge, bounces and wobbles."""
    cube = types.Object(
        shape=types.Box(), position=(0, 0.8, 0), rotation=(5, 0, 30), elastic=types.Elastic(cell=1 / 26)
    )
    scene = types.Scene(objects=[cube, types.Object(shape=types.Rectangle(size=(20, 20)))])
    world = World(scene, str(machine.device), seed, machine.progress)
    soft = world[0].soft
    volume = soft.volume
    times = 1000 * np.array(timeit.repeat(lambda: world.step(FRAME), number=1, repeat=128))[8:]
    figures: Figures = {
        "tetrahedra": (len(soft.elements), "", None),
        "frame, median": (np.median(times), "ms", TARGET if machine.is_cuda else None),
        "frame, longest": (times.max(), "ms", None),
        "volume lost to its weight": (100 * (1 - soft.volume / volume), "%", None),
    }
    return _result(world, figures)


def _result(world: World, figures: Figures) -> dict[str, dict[str, Any]]:
    stages = world.machine.stage_seconds = {}
    for _ in range(4):
        world.step(FRAME)
    return {
        "stages_ms": {stage: 1000 * seconds / 4 for stage, seconds in stages.items()},
        "figures": {
            name: {"value": float(value), "unit": unit, "target": target}
            for name, (value, unit, target) in figures.items()
        },
    }
