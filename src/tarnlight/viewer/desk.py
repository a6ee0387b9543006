"""What the page's messages do, and the state that they set."""

from pathlib import Path

from tarnlight.frame import Frame
from tarnlight.scene import to_toml
from tarnlight.viewer import messages, settings
from tarnlight.viewer.controls import Controls, without_flashlight
from tarnlight.world import World

SINGLE_STEP, MOST_STEPS = 1 / 60, 4  # seconds, and how many may be asked for in one turn
POSE = "position", "look_at", "up", "orbit"


class Desk:
    def __init__(self, world: World) -> None:
        self._world, self.controls, scene = world, Controls(world), world.simulation.scene
        self.options, self.mark, self.is_paused, self._steps = messages.Options(), 0, False, 0
        self.fault = ""
        """Why the simulation stopped."""
        self._lightings = {settings.OWN_LIGHTING: settings.Lighting.of(scene), **settings.LIGHTINGS}
        self._first_camera = scene.camera

    @property
    def lightings(self) -> list[str]:
        return list(dict.fromkeys([*(it.name for it in self._world.simulation.scene.lightings), *self._lightings]))

    def take_steps(self) -> float:
        """The seconds that have been asked for while paused."""
        steps, self._steps = self._steps, 0
        return SINGLE_STEP * steps

    def take(self, message: messages.AnyMessage) -> str:
        """Gives what to say of it."""
        world, controls = self._world, self.controls
        controls.forget_the_lost()
        match message:
            case messages.Keys(held=held):
                controls.keys, controls.tapped = held, controls.tapped | (held - controls.keys)
            case messages.Pointer():
                controls.point(message, self.options)
            case messages.Wheel(turns=turns):
                controls.wheel(turns)
            case messages.Press(action=action):
                return self._act(action)
            case messages.Edit():
                world.set(*settings.checked(message))
            case messages.Choose(what="lighting", name=name) if any(
                it.name == name for it in world.simulation.scene.lightings
            ):
                world.use_lighting(name)
            case messages.Choose(what="lighting", name=name) if name in self._lightings:
                world.update(self._lightings[name].edits(world.simulation.scene))
            case messages.Choose(what="camera", name=name):
                world.use_camera(name)
                controls.step_out()
            case messages.Options():
                self.options, controls.rig.size = message, (message.width, message.height)
            case messages.Mark(number=number):
                self.mark = number
        return ""

    def write(self, path: Path, frame: Frame | None) -> None:
        """One of the server's downloads."""
        if frame:
            frame.save(path)
        elif path.suffix == ".toml":
            path.write_text(to_toml(without_flashlight(self._world.scene)), "utf-8")
        else:
            with self.controls.withdrawn():
                self._world.save(path)

    def _act(self, action: str) -> str:
        controls = self.controls
        match action:
            case "orbit" | "fly" | "first person":
                controls.set_mode(action)
            case "pause":
                self.is_paused = not self.is_paused
            case "step":
                self.is_paused, self._steps = True, min(self._steps + 1, MOST_STEPS)
            case "reset":
                self._world.reset()
                self.is_paused, self.fault = self.is_paused and not self.fault, ""
            case "home":
                self._world.update({f"camera.{key}": getattr(self._first_camera, key) for key in POSE})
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
