"""The `pbf` workload of `tarnlight bench`. Its target for speed is for an H100 or H200."""

import math
import time
from typing import Any

import numpy as np

from tarnlight.compute.machine import Machine
from tarnlight.physics.liquid.smoothed.solver import SmoothedSolver
from tarnlight.scene import types
from tarnlight.world import World

GPU_COUNT, CPU_COUNT = 1_000_000, 50_000
CELL, ITERATIONS = 0.05, 4
STEP, STEPS = 0.002, 300  # the first is in seconds; the CPU's block has struck the far wall by the end


def column(count: int) -> types.Scene:
    """A block of at least `count` particles, about a cube, at one end of a tank three times as long."""
    side = math.ceil((count / 8) ** (1 / 3))
    length, height, width = CELL * side, CELL * math.ceil(count / 8 / side**2), CELL * side
    fill = types.Fill(bounds=((0, 0, 0), (length, height, width)))
    bounds = (0, 0, 0), (3 * length, 2 * height, width)
    return types.Scene(liquid=types.Liquid(bounds=bounds, cell=CELL, solver="pbf", iterations=ITERATIONS, fill=[fill]))


def pbf(machine: Machine, seed: int) -> dict[str, dict[str, Any]]:
    """Whole steps of one substep each, with the host's part, as a column collapses."""
    gpu = machine.is_cuda
    world = World(column(GPU_COUNT if gpu else CPU_COUNT), str(machine.device), seed, machine.progress)
    liquid = world.liquid
    assert isinstance(liquid, SmoothedSolver)

    def step() -> float:
        start = time.perf_counter()
        world.step(min(STEP, liquid.longest_substep()))
        return 1000 * (time.perf_counter() - start)

    step()
    times, compressions = [], []
    for n in range(STEPS):
        times.append(step())
        if n % 10 == 9:
            compressions.append(liquid.compression())
            machine.progress("Timing steps", n + 1, STEPS)
    stages = world.machine.stage_seconds = {}
    for _ in range(STEPS // 10):
        step()
    figures = {
        "particles": (liquid.particle_count, "", GPU_COUNT if gpu else CPU_COUNT),
        "step, median": (np.median(times), "ms", 6 if gpu else None),
        "step, 99th percentile": (np.percentile(times, 99), "ms", 1.5 * np.median(times)),
        "mean compression, greatest": (100 * max(compressions), "%", 1),
    }
    return {
        "stages_ms": {stage: 1000 * seconds / (STEPS // 10) for stage, seconds in stages.items()},
        "figures": {
            name: {"value": float(value), "unit": unit, "target": target}
            for name, (value, unit, target) in figures.items()
        },
    }
