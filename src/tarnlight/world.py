"""A running scene: it owns the state, and orders one step and one frame."""

import math
import numbers
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from tarnlight.compute.machine import Machine, Progress
from tarnlight.frame import Frame
from tarnlight.geometry.placement import Placed, Placer
from tarnlight.physics.liquid import LiquidSolver
from tarnlight.render.renderer import Renderer
from tarnlight.render.scenery import Scenery
from tarnlight.scene import validated, with_value
from tarnlight.scene.errors import InputError
from tarnlight.scene.types import Liquid, Object, Scene

REPORTED_STEP = 0.25  # seconds of simulation between reports of progress


class World:
    """Simulates and renders a copy of `scene` on `device`: auto, cpu, cuda or cuda:N.

    `progress(task, done, total)` hears of anything slow. `threads` limits the CPU's; by default it uses every core.
    """

    def __init__(
        self,
        scene: Scene,
        device: str = "auto",
        seed: int = 0,
        progress: Progress | None = None,
        threads: int | None = None,
    ) -> None:
        if not _is_whole(seed) or seed < 0:
            raise InputError(f"seed: {seed!r} is not a whole number from 0 up")
        self._scene: Scene = validated(scene)
        self._seed: int = int(seed)
        self._time: float = 0.0
        self._placer: Placer = Placer()
        self._placed: list[Placed] = self._place(self._scene)
        self.machine: Machine = Machine(device, threads, progress)
        self.liquid: LiquidSolver | None = self._pour(self._scene, self._placed)
        self._drawing: tuple[Scenery, Renderer] | None = None

    @property
    def time(self) -> float:
        """Seconds simulated so far."""
        return self._time

    @property
    def scene(self) -> Scene:
        """A copy of the scene with every edit so far."""
        return validated(self._scene)

    def step(self, seconds: float) -> None:
        """Advance exactly `seconds`, in as many substeps as the water needs."""
        if not isinstance(seconds, numbers.Real) or not 0 <= float(seconds) < math.inf:
            raise InputError(f"seconds: cannot step by {seconds!r}; give a finite time from 0 up")
        seconds, done = float(seconds), 0.0
        while self.liquid and done < seconds:
            piece = REPORTED_STEP if seconds - done > 2 * REPORTED_STEP else seconds - done
            self.liquid.step(piece)
            done = done + piece if piece == REPORTED_STEP else seconds
            if seconds > REPORTED_STEP:
                self.machine.progress("Simulating", done, seconds)
        self._time += seconds

    def render(self, size: tuple[int, int] = (1280, 720), samples: int | None = None) -> Frame:
        """The real-time picture, or with `samples` the mean of that many paths a pixel, which tends to the truth."""
        size, samples = _checked(size, samples)
        renderer = self._renderer()
        renderer.prepare(size, samples)  # first, so that a picture too large is refused before any work
        if self.liquid:
            self.liquid.surface.update()
        field, froth = (self.liquid.surface.field, self.liquid.whitewater.froth) if self.liquid else (None, None)
        taken = renderer.render(size, samples, self._time, field, froth)
        return Frame(self._time, taken, taken.picture)

    def check_size(self, size: tuple[int, int], samples: int | None = None) -> None:
        """Raise the error that `render` would if such a picture does not fit in memory."""
        self._renderer().check_size(*_checked(size, samples))

    def set(self, path: str, value: Any) -> None:
        """Edit the scene live, as in `set("objects.ball.position", (0, 1, 0))`. A refused edit changes nothing.

        The water keeps its state, unless the edit is to its bounds, cell, depth or fill: then it is poured again.
        """
        old, new = self._scene, with_value(self._scene, path, value)
        placed = self._place(new, old) if new.objects != old.objects else self._placed
        liquid = self.liquid if _pouring(new.liquid) == _pouring(old.liquid) else self._pour(new, placed)
        if self._drawing:
            scenery, renderer = self._drawing
            if replace(old, camera=new.camera) == new:
                scenery.scene = new
            else:
                scenery.update(new, placed)
                if not _only_nudged(old, new, self._placed):
                    renderer.forget()
        if liquid and liquid is self.liquid and placed != self._placed:
            liquid.set_solids(placed)
        self._scene, self._placed, self.liquid = new, placed, liquid

    def measure(self) -> dict[str, Any]:
        """This instant's entry of a report: time, gauges, bodies and liquid."""
        entry: dict[str, Any] = {"time": self._time, "gauges": {}, "bodies": {}}
        if self.liquid:
            gauges, state = self._scene.gauges, self.liquid.measure()
            heights = self.liquid.gauge_heights([gauge.at for gauge in gauges])
            entry["gauges"] = {gauge.name: float(height) for gauge, height in zip(gauges, heights, strict=True)}
            entry["liquid"] = {"volume": state.volume, "bounds": state.bounds.tolist(), "max_speed": state.max_speed}
        return entry

    def _place(self, scene: Scene, old: Scene | None = None) -> list[Placed]:
        """Objects that stand as they did in `old` keep their placement."""
        kept = list(zip(old.objects, self._placed, strict=True)) if old else []
        return [
            kept[n][1] if n < len(kept) and _pose(kept[n][0]) == _pose(item) else self._placer.place(item)
            for n, item in enumerate(scene.objects)
        ]

    def _pour(self, scene: Scene, placed: list[Placed]) -> LiquidSolver | None:
        return LiquidSolver(self.machine, scene.liquid, placed, self._seed) if scene.liquid else None

    def _renderer(self) -> Renderer:
        """Made on first use, so that a run which only simulates loads no sky and builds no hierarchy."""
        if self._drawing is None:
            scenery = Scenery(self.machine, self._scene, self._placed, self._seed)
            self._drawing = scenery, Renderer(scenery)
        return self._drawing[1]


def _is_whole(value: object) -> bool:
    return isinstance(value, numbers.Integral)


def _pose(item: Object) -> tuple[object, ...]:
    return item.shape, item.position, item.rotation, item.scale


def _only_nudged(old: Scene, new: Scene, before: list[Placed]) -> bool:
    """Whether the edit left the light alone, and moved no object by more than its own size."""
    if len(old.objects) != len(new.objects) or replace(old, objects=new.objects) != new:
        return False
    return all(
        replace(was, position=now.position, rotation=now.rotation) == now
        and math.dist(was.position, now.position) <= math.dist(*place.bounds)
        for was, now, place in zip(old.objects, new.objects, before, strict=True)
        if was != now
    )


def _pouring(liquid: Liquid | None) -> tuple[object, ...] | None:
    return (liquid.bounds, liquid.cell, liquid.depth, liquid.fill) if liquid else None


def _checked(size: tuple[int, int], samples: int | None) -> tuple[tuple[int, int], int | None]:
    sides = tuple(size) if isinstance(size, Iterable) else ()
    if len(sides) != 2 or not all(_is_whole(side) and side > 0 for side in sides):
        raise InputError(f"size: {size!r} is not a picture's size; give (width, height) in whole pixels")
    if samples is not None and not (_is_whole(samples) and 0 < samples < 1 << 31):
        raise InputError(f"samples: {samples!r} is not a number of paths; give a whole number from 1 up")
    return (int(sides[0]), int(sides[1])), samples and int(samples)
