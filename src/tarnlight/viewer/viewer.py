"""The viewer's loop: take the page's messages, step, draw, and tell the page."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

from tarnlight.compute.machine import Progress
from tarnlight.frame import Frame
from tarnlight.scene import InputError, SimulationError
from tarnlight.viewer import HOST, PORT, messages, settings
from tarnlight.viewer.access import Door
from tarnlight.viewer.desk import Desk
from tarnlight.viewer.encoder import Encoder, Slide
from tarnlight.viewer.meters import Meters
from tarnlight.viewer.pacing import CALM, LONGEST_STEP, Clock, Sizer
from tarnlight.viewer.reloading import Reloader
from tarnlight.viewer.server import PICTURE, Server
from tarnlight.viewer.sounds import Listener
from tarnlight.viewer.terminal import announce, uninterrupted
from tarnlight.world import World

SHORTEST_TURN = 1 / messages.MOST_FPS
GPU_FPS, CPU_FPS = 60.0, 12.0  # that the size of the picture is chosen to hold
GPU_PIXELS, CPU_PIXELS = 1920 * 1080, 160 * 90  # at the start
REFINED = 512  # still passes, after which a picture is drawn only now and then
SELDOM, OFTEN = 0.25, 1 / 30  # seconds between looks at the scene and its file, and between sounds
LONGEST_HALVED = 0.5  # seconds between two traced frames that another may be shown between
SLOW = 1.0  # seconds into a turn, from which the page is told what takes so long
OnStep = Callable[[World, float, frozenset[str]], object]


class Viewer:
    """Serves `world` at `url` from the moment that it is made. `run` plays it, in the calling thread, until `stop`."""

    def __init__(
        self, world: World, on_step: OnStep | None = None, host: str = HOST, port: int | Door = PORT, title: str = ""
    ) -> None:
        if not isinstance(world, World):
            raise InputError(f"world: got a {type(world).__name__}; pass a World, as in World(load('pool'))")
        if on_step is not None and not callable(on_step):
            raise InputError(f"on_step: {on_step!r} cannot be called; give a function of (world, seconds, keys)")
        door = port if isinstance(port, Door) else Door(host, port)
        self.world, self.url = world, door.url
        self.reloader: Reloader | None = None
        self._on_step, self._server, self._stopping = on_step, Server(door), threading.Event()
        self._encoder = Encoder(partial(self._server.publish, PICTURE))
        self._desk, self._listener, self._meters = Desk(world), Listener(world), Meters(world)
        self._clock, self._sizer = Clock(), Sizer(GPU_PIXELS if world.machine.is_cuda else CPU_PIXELS)
        self._frame: Frame | None = None  # the last that was shown, while a page is open
        self._shown = 0.0, 0  # when that was, and its mark
        self._began = self._drawn = self._checked = self._heard = 0.0
        self._notices, self._file_fault = 0, ""
        self._is_moving = False  # the last step changed the picture
        self._told: object = None
        lightings = list(self._desk.lightings)
        self._server.tell(
            "hello", title=title, device=world.machine.name, schema=settings.schema(), lightings=lightings
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def is_paused(self) -> bool:
        return self._desk.is_paused

    @is_paused.setter
    def is_paused(self, value: bool) -> None:
        self._desk.is_paused = value

    def run(self) -> None:
        machine, last = self.world.machine, time.perf_counter()
        progress = machine.progress
        machine.progress = partial(self._show_progress, progress)
        try:
            while not self._stopping.wait(max(last + self._shortest_turn() - time.perf_counter(), 0)):
                self._began = time.perf_counter()
                with uninterrupted():
                    self._turn(self._began - last)
                last = self._began
        finally:
            machine.progress = progress

    def stop(self) -> None:
        """From `on_step`, or from another thread."""
        self._stopping.set()

    def close(self) -> None:
        """Frees the port, and takes the user's hands off the world."""
        self._meters.time_stages(False)
        self._encoder.close()
        self._server.close()
        self._desk.controls.leave()

    def _shortest_turn(self) -> float:
        return SHORTEST_TURN * (2 if self._desk.options.interpolate else 1)

    def _turn(self, elapsed: float) -> None:
        world, desk, now = self.world, self._desk, self._began
        frame = 1 / (desk.options.fps or (GPU_FPS if world.machine.is_cuda else CPU_FPS))
        is_disturbed = self._take_messages(now + frame / 2)
        self._meters.time_stages(desk.options.stages)
        seconds = desk.take_steps() if desk.is_paused else self._clock.allow(elapsed, frame)
        if seconds:
            self._step(seconds)
        with self._reporting():
            desk.controls.aim(min(elapsed, LONGEST_STEP))
        if not self._server.is_watched:
            self._frame = None
        elif is_disturbed or world.stillness <= REFINED or now - self._drawn > SELDOM:
            self._drawn = now
            with self._reporting():
                self._draw(frame, is_disturbed, has_stepped=seconds > 0)
        self._write_downloads()
        with self._reporting():
            self._tell(is_disturbed)

    def _take_messages(self, deadline: float) -> bool:
        """Whether the user is doing anything. Of a slider's run of edits, only the last is made."""
        inbox, is_disturbed = self._server.inbox, bool(self._desk.controls.keys)
        while inbox and time.perf_counter() < deadline:
            message = inbox.popleft()
            is_disturbed |= not isinstance(message, messages.Mark)
            if not (inbox and messages.supersedes(inbox[0], message)):
                with self._reporting():
                    self._notify(self._desk.take(message))
        return is_disturbed

    def _step(self, seconds: float) -> None:
        world, desk = self.world, self._desk
        with self._reporting():
            desk.controls.push(seconds)
        if self._on_step:
            self._on_step(world, seconds, desk.controls.keys | desk.controls.tapped)
        desk.controls.tapped = frozenset()
        start = time.perf_counter()
        try:
            world.step(seconds)
            if world.liquid and self._server.is_watched and not world.machine.is_cuda:
                world.liquid.surface.update()  # as costly as the step, and no smaller picture makes it less so
        except (InputError, SimulationError) as error:
            desk.is_paused, desk.fault = True, f"The simulation has stopped, until it is reset: {error}"
        self._clock.charge(seconds, time.perf_counter() - start)
        if desk.options.sound:
            self._listener.hear(seconds)

    def _draw(self, frame: float, is_disturbed: bool, has_stepped: bool) -> None:
        start, world, sizer = time.perf_counter(), self.world, self._sizer
        self._is_moving &= not self.is_paused
        size = sizer.size(self._desk.controls.rig.size, is_disturbed or self._is_moving)
        drawn = world.render(size, labels=self._desk.options.interpolate, draft=True)
        if has_stepped and not sizer.is_new:
            self._is_moving = world.stillness <= 1
        stillness = 1 if self._is_moving else world.stillness
        if sizer.is_worth_showing:
            self._show(drawn, stillness)
        self._meters.frames += 1
        sizer.judge(time.perf_counter() - start, start - self._began, frame, stillness)

    def _show(self, drawn: Frame, stillness: int) -> None:
        """An interpolated picture goes first, and the traced one waits for half of the gap since the last.
        The first bears the older mark, since it shows only half of what the user did."""
        slides, (then, mark), earlier = [], self._shown, self._frame
        self._frame, self._shown = drawn, (time.perf_counter(), self._desk.mark)
        gap = self._shown[0] - then
        if earlier and stillness <= 1 and gap < LONGEST_HALVED and drawn.continues(earlier):
            slides.append(Slide(self.world.interpolate(earlier, drawn).picture, mark, False, gap / 2))
            self._meters.interpolated += 1
        self._encoder.offer(*slides, Slide(drawn.picture, self._desk.mark, stillness >= CALM))

    def _screenshot(self) -> Frame:
        size = self._desk.controls.rig.size
        return self._frame if self._frame and self._frame.size == size else self.world.render(size, labels=False)

    def _write_downloads(self) -> None:
        while self._server.downloads:
            path, written = self._server.downloads.popleft()
            try:
                self._desk.write(path, self._screenshot() if path.suffix == ".png" else None)
                written.set_result(None)
            except (InputError, OSError) as error:
                written.set_exception(error)

    def _tell(self, is_disturbed: bool) -> None:
        server, desk, now = self._server, self._desk, self._began
        if is_seldom := now - self._checked > SELDOM:
            self._checked = now
            self._reload()
            if self._told is not (scene := self.world.simulation.scene):
                self._told = scene
                server.tell("scene", scene=settings.shown(scene))
        if is_seldom or is_disturbed:
            server.tell("state", paused=desk.is_paused, mode=desk.controls.rig.mode)
            server.tell("error", text=self._file_fault or desk.fault)
        if figures := self._meters.read(now):
            server.tell("figures", **figures)
        if desk.options.sound and server.is_watched and now - self._heard > OFTEN:
            self._heard = now
            server.tell("sound", **self._listener.report(now, not desk.is_paused))

    def _reload(self) -> None:
        if self.reloader and self.reloader.is_due():
            try:
                self.reloader.reload(self.world)
                self._file_fault = ""
                self._notify("Reloaded")
            except InputError as error:
                self._file_fault = str(error)

    def _show_progress(self, progress: Progress, task: str, done: float, total: float) -> None:
        progress(task, done, total)
        is_slow = done < total and time.perf_counter() - self._began > SLOW
        self._server.tell("progress", text=f"{task}: {done / total:.0%}" if is_slow else "")

    def _notify(self, text: str, is_refusal: bool = False) -> None:
        if text:
            self._notices += 1
            self._server.tell("notice", text=text, refusal=is_refusal, number=self._notices)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._notify(str(error), is_refusal=True)


def view(world: World, on_step: OnStep | None = None, host: str = HOST, port: int = PORT, browser: bool = True) -> None:
    """Plays `world` in a browser until Ctrl-C. `on_step(world, seconds, keys)` is called before each step."""
    with Viewer(world, on_step, host, port) as viewer, suppress(KeyboardInterrupt):
        announce(viewer.url, browser)
        viewer.run()
