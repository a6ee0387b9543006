"""The viewer's loop: take the page's messages, step, draw, and tell the page."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

from tarnlight.compute.machine import Progress
from tarnlight.frame import Frame
from tarnlight.scene import InputError, SimulationError, to_toml
from tarnlight.viewer import messages, settings
from tarnlight.viewer.access import Door
from tarnlight.viewer.controls import Controls, without_flashlight
from tarnlight.viewer.encoder import Encoder
from tarnlight.viewer.meters import Meters
from tarnlight.viewer.pacing import CALM, LONGEST_STEP, Clock, Sizer
from tarnlight.viewer.reloading import Reloader
from tarnlight.viewer.server import PICTURE, Server
from tarnlight.viewer.sounds import Listener
from tarnlight.viewer.terminal import announce, uninterrupted
from tarnlight.world import World

HOST, PORT = "127.0.0.1", 8765
SHORTEST_TURN, SINGLE_STEP = 1 / 144, 1 / 60  # seconds
GPU_FPS, CPU_FPS = 60.0, 12.0  # that the size of the picture is chosen to hold
GPU_PIXELS, CPU_PIXELS = 1920 * 1080, 160 * 90  # at the start
REFINED = 512  # still passes, after which a picture is drawn only now and then
SELDOM, OFTEN = 0.25, 1 / 30  # seconds between looks at the scene and its file, and between sounds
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
        self.world, self.url, self.is_paused = world, door.url, False
        self.reloader: Reloader | None = None
        self._on_step, self._server, self._stopping = on_step, Server(door), threading.Event()
        self._encoder = Encoder(partial(self._server.publish, PICTURE))
        self._controls, self._listener, self._meters = Controls(world), Listener(world), Meters(world)
        self._clock, self._sizer = Clock(), Sizer(GPU_PIXELS if world.machine.is_cuda else CPU_PIXELS)
        self._options, self._mark, self._single_steps = messages.Options(), 0, 0
        self._frame: Frame | None = None
        self._began = self._drawn = self._checked = self._heard = 0.0
        self._notices = 0
        self._told: object = None
        scene = world.simulation.scene
        self._lightings = {settings.OWN_LIGHTING: (scene.sky, scene.camera.exposure), **settings.LIGHTINGS}
        self._first_camera = scene.camera
        self._server.tell(
            "hello", title=title, device=world.machine.name, schema=settings.schema(), lightings=list(self._lightings)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def run(self) -> None:
        machine, last = self.world.machine, time.perf_counter()
        progress = machine.progress
        machine.progress = partial(self._show_progress, progress)
        try:
            while not self._stopping.wait(max(last + SHORTEST_TURN - time.perf_counter(), 0)):
                now = time.perf_counter()
                with uninterrupted():
                    self._turn(now, now - last)
                last = now
        finally:
            machine.progress = progress

    def stop(self) -> None:
        """From `on_step`, or from another thread."""
        self._stopping.set()

    def close(self) -> None:
        """Frees the port, and leaves the world as it is."""
        self._meters.time_stages(False)
        self._encoder.close()
        self._server.close()

    def _turn(self, now: float, elapsed: float) -> None:
        self._began = now
        is_disturbed = self._take_messages()
        frame = 1 / (self._options.fps or (GPU_FPS if self.world.machine.is_cuda else CPU_FPS))
        if self.is_paused:
            seconds, self._single_steps = SINGLE_STEP * self._single_steps, 0
        else:
            seconds = self._clock.allow(elapsed, frame)
        if seconds:
            self._step(seconds)
        with self._reporting():
            self._controls.aim(min(elapsed, LONGEST_STEP))
        is_idle = self.world.stillness > REFINED and not is_disturbed and now - self._drawn < SELDOM
        if self._server.is_watched and not is_idle:
            self._drawn = now
            with self._reporting():
                self._draw(now, frame, is_disturbed or bool(seconds and self.world.liquid))
        self._tell(now, is_disturbed)

    def _step(self, seconds: float) -> None:
        world = self.world
        with self._reporting():
            self._controls.push(seconds)
        if self._on_step:
            self._on_step(world, seconds, self._controls.keys)
        start = time.perf_counter()
        try:
            world.step(seconds)
            if world.liquid and self._server.is_watched and not world.machine.is_cuda:
                world.liquid.surface.update()  # as costly as the step, and no smaller picture makes it less so
        except (InputError, SimulationError) as error:
            self.is_paused = True
            self._server.tell("error", text=f"{error} Reset to start again.")
        self._clock.charge(seconds, time.perf_counter() - start)
        if self._options.sound:
            self._listener.hear(seconds)

    def _draw(self, began: float, frame: float, is_disturbed: bool) -> None:
        start, world = time.perf_counter(), self.world
        self._frame = world.render(self._sizer.size(self._controls.rig.size, is_disturbed), labels=False, draft=True)
        if self._sizer.is_worth_showing:
            self._encoder.offer(self._frame.picture, self._mark, world.stillness >= CALM)
        self._meters.frames += 1
        self._sizer.judge(time.perf_counter() - start, start - began, frame, world.stillness)

    def _tell(self, now: float, is_disturbed: bool) -> None:
        server, controls = self._server, self._controls
        while server.downloads:
            path, written = server.downloads.popleft()
            try:
                self._write(path)
                written.set_result(None)
            except (InputError, OSError) as error:
                written.set_exception(error)
        if is_seldom := now - self._checked > SELDOM:
            self._checked = now
            self._reload()
            if self._told is not (scene := self.world.simulation.scene):
                self._told = scene
                server.tell("scene", scene=settings.shown(scene))
        if is_seldom or is_disturbed:
            server.tell("state", paused=self.is_paused, mode=controls.rig.mode)
        if self._options.sound and server.is_watched and now - self._heard > OFTEN:
            self._heard = now
            server.tell("sound", **self._listener.report(now, not self.is_paused))
        if figures := self._meters.read(now):
            server.tell("figures", **figures)

    def _take_messages(self) -> bool:
        """Whether the user is doing anything. Of a slider's run of edits, only the last is made."""
        taken = [self._server.inbox.popleft() for _ in range(len(self._server.inbox))]
        for message, following in zip(taken, [*taken[1:], None], strict=False):
            if not (isinstance(message, messages.Edit) and getattr(following, "path", None) == message.path):
                with self._reporting():
                    self._take(message)
        return bool(self._controls.keys) or any(not isinstance(message, messages.Mark) for message in taken)

    def _take(self, message: messages.AnyMessage) -> None:
        world, controls = self.world, self._controls
        controls.forget_the_lost()
        match message:
            case messages.Keys(held=held):
                controls.keys = held
            case messages.Pointer():
                controls.point(message, self._options)
            case messages.Wheel(turns=turns):
                controls.wheel(turns)
            case messages.Press(action=action):
                self._notify(self._act(action))
            case messages.Edit():
                world.set(*settings.checked(message))
            case messages.Choose(what="lighting", name=name) if name in self._lightings:
                world.update(zip(("sky", "camera.exposure"), self._lightings[name], strict=True))
            case messages.Choose(what="camera", name=name):
                world.use_camera(name)
                controls.step_out()
            case messages.Options():
                self._options, controls.rig.size = message, (message.width, message.height)
                self._meters.time_stages(message.stages)
            case messages.Mark(number=number):
                self._mark = number

    def _act(self, action: str) -> str:
        """Gives what to say of it."""
        controls = self._controls
        match action:
            case "orbit" | "fly" | "first person":
                controls.set_mode(action)
            case "pause":
                self.is_paused = not self.is_paused
            case "step":
                self.is_paused, self._single_steps = True, min(self._single_steps + 1, 4)
            case "reset":
                self.world.reset()
                self._server.tell("error", text="")
            case "home":
                self.world.update(
                    {
                        f"camera.{key}": getattr(self._first_camera, key)
                        for key in ("position", "look_at", "up", "orbit")
                    }
                )
                controls.step_out()
            case "board":
                return controls.board()
            case "valve":
                return controls.turn_valves()
            case "flashlight":
                return controls.switch_flashlight()
            case "buoyancy":
                return controls.sink_or_float()
        return ""

    def _reload(self) -> None:
        if self.reloader and self.reloader.is_due():
            try:
                self.reloader.reload(self.world)
                self._server.tell("error", text="")
                self._notify("Reloaded")
            except InputError as error:
                self._server.tell("error", text=str(error))

    def _write(self, path: Path) -> None:
        if path.suffix == ".state":
            self.world.save(path)
        elif path.suffix == ".toml":
            path.write_text(to_toml(without_flashlight(self.world.scene)), "utf-8")
        else:
            (self._frame or self.world.render(self._controls.rig.size, labels=False)).save(path)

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
