"""The figures that the page shows."""

import time
from typing import Any

import psutil
import warp as wp

from tarnlight.world import World

WINDOW = 0.5  # seconds


class Meters:
    def __init__(self, world: World) -> None:
        self._world, self._process = world, psutil.Process()
        self._since, self._time = time.perf_counter(), world.time
        self.frames = self.interpolated = 0  # the first counts only those that are traced

    def time_stages(self, is_wanted: bool) -> None:
        machine = self._world.machine
        if is_wanted != (machine.stage_seconds is not None):
            machine.stage_seconds = {} if is_wanted else None

    def read(self, now: float) -> dict[str, Any] | None:
        """The means since the last reading, if it is time for another."""
        world, machine, span = self._world, self._world.machine, now - self._since
        if span < WINDOW:
            return None
        stages, device = machine.stage_seconds or {}, machine.device
        figures = {
            "fps": self.frames / span,
            "interpolated": self.interpolated / span,
            "speed": max(world.time - self._time, 0) / span,
            "time": world.time,
            "stages": {name: 1000 * seconds / max(self.frames, 1) for name, seconds in stages.items()},
            "particles": world.liquid.particle_count if world.liquid else None,
            "memory": wp.get_mempool_used_mem_current(device) if machine.is_cuda else self._process.memory_info().rss,
        }
        stages.clear()
        self._since, self._time, self.frames, self.interpolated = now, world.time, 0, 0
        return figures
