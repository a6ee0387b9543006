"""What the keys and the pointer do to a world."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from tarnlight.handle import Handle
from tarnlight.physics.movers import Floats
from tarnlight.scene import types
from tarnlight.viewer.avatars import Ball, Boat, free_bodies, round_bodies
from tarnlight.viewer.hand import Grip, Load, Pinch, first_along
from tarnlight.viewer.messages import Options, Pointer
from tarnlight.viewer.rig import UP, Mode, Rig
from tarnlight.world import World

AXES = (("KeyD", "KeyA"), ("Space", "KeyC"), ("KeyW", "KeyS"))  # right, up and forward
ARROWS = {"ArrowRight": "KeyD", "ArrowLeft": "KeyA", "ArrowUp": "KeyW", "ArrowDown": "KeyS"}
CLICK = 0.008  # of the picture: a pointer that moves further drags
FLASHLIGHT = "(flashlight)"
LIT_DISTANCE, BRIGHTNESS = 8.0, 2.5  # it shows white this bright at that distance, or at the target if nearer


class Controls:
    def __init__(self, world: World) -> None:
        shapes = [item.shape for item in world.simulation.scene.objects]
        is_vast = any(isinstance(shape, types.Voxels) and shape.landscape for shape in shapes)
        self._world, self.rig = world, Rig(world, "fly" if is_vast else "orbit")
        self.keys: frozenset[str] = frozenset()
        self.tapped: frozenset[str] = frozenset()
        """Since the last step, which counts them even if they are up again."""
        self.avatar: Ball | Boat | None = None
        self._bodies: dict[int, types.Body] = {}  # by object: as it was before it was made to sink or float
        self._valves: list[float] = []  # as they were when they were shut
        self._pointer: Pointer | None = None  # while it is down
        self._travel = 0.0
        self._grip: Grip | Pinch | None = None
        self._pushed: list[Handle] = []

    def point(self, now: Pointer, options: Options) -> None:
        world, rig, before = self._world, self.rig, self._pointer
        self._pointer = now if now.phase == "down" or (before and now.phase == "move") else None
        if now.phase == "down":
            rig.take()
            direction, self._travel, self._grip = rig.direction(now.x, now.y), 0.0, None
            ridden = self.avatar.handle.index if self.avatar and rig.mode == "first person" else None
            found = first_along(world, [n for n in free_bodies(world) if n != ridden], rig.eye, direction)
            if found and found[1] and not now.second:
                self._grip = Grip(world[found[0]], rig.eye + found[1] * direction, found[1])
            if not now.second:
                self._grip = Pinch.along(world, rig.eye, direction, (found and found[1]) or math.inf) or self._grip
        elif before and now.phase == "move":
            self._travel += math.hypot(now.x - before.x, now.y - before.y)
            if not self._grip:
                rig.take()
                (rig.slide if now.second else rig.turn)(now.x - before.x, now.y - before.y)
        else:
            grip, self._grip = self._grip, None
            if before and now.phase == "up" and not grip and self._travel < CLICK:
                self._carve(rig.direction(now.x, now.y), options.radius, options.material * before.second)

    def wheel(self, turns: float) -> None:
        self.rig.take()
        if self._grip:
            self._grip.distance *= 0.9**turns
        else:
            self.rig.zoom(turns)

    def set_mode(self, mode: Mode) -> None:
        self.rig.take()
        if mode == "first person":
            self._avatar()
        elif mode == "fly":
            self._stop_engine()
        self.rig.mode = mode

    def step_out(self) -> None:
        """Leaves the camera to the scene again."""
        self._stop_engine()
        self.avatar, self.rig.mode = None, "fly" if self.rig.mode == "first person" else self.rig.mode
        self.rig.let_go()

    def board(self) -> str:
        self.rig.take()
        if isinstance(self.avatar, Boat):
            self._stop_engine()
            self.avatar = Ball.of(self._world, self.rig)
            return "Back to the ball"
        if not (boat := Boat.nearest(self._world, self.avatar.handle.position if self.avatar else self.rig.eye)):
            return "Nothing here has a motor"
        self.avatar, self.rig.mode = boat, "orbit" if self.rig.mode == "fly" else self.rig.mode
        return "At the helm"

    def sink_or_float(self) -> str:
        self.rig.take()
        ball = Ball.of(self._world, self.rig)
        return ball.sink_or_float(self._bodies)

    def turn_valves(self) -> str:
        liquid = self._world.simulation.scene.liquid
        if not (liquid and liquid.inlets):
            return "This scene has no inlet"
        opens = not any(inlet.valve for inlet in liquid.inlets)
        valves = (self._valves + [1.0] * len(liquid.inlets)) if opens else [0.0] * len(liquid.inlets)
        self._valves = [] if opens else [inlet.valve for inlet in liquid.inlets]
        self._world.set("liquid.inlets", [replace(it, valve=v) for it, v in zip(liquid.inlets, valves, strict=False)])
        return "The valve is open" if opens else "The valve is shut"

    def switch_flashlight(self) -> str:
        scene = self._world.simulation.scene
        if self._flashlight():
            self._world.set("lights", without_flashlight(scene).lights)
            return "Flashlight off"
        self.rig.take()
        gain = 2 ** (scene.exposure + scene.camera.exposure)
        strength = math.pi * BRIGHTNESS * (min(self.rig.distance, LIT_DISTANCE) / 2) ** 2 / gain
        color = strength, 0.94 * strength, 0.82 * strength
        lamp = types.Spot(name=FLASHLIGHT, position=(0, 0, 0), intensity=color, angle=34, softness=0.6)
        self._world.set("lights", [*scene.lights, lamp])
        return "Flashlight on"

    def push(self, seconds: float) -> None:
        """Before a step of that length. A body's force is left alone unless the user is pushing it."""
        self.forget_the_lost()
        wish, loads = _wish(self.keys | self.tapped), list[tuple[Handle, Load]]()
        if self.rig.mode != "fly" and (self.avatar or (wish.any() and self._is_playable)):
            avatar = self._avatar()
            avatar.rescue()
            if load := avatar.steer(wish, self.rig, seconds):
                loads.append((avatar.handle, load))
        if self._grip and (pointer := self._pointer):
            direction, gravity = self.rig.direction(pointer.x, pointer.y), self._world.simulation.scene.gravity
            if isinstance(self._grip, Pinch):
                self._grip.pull(self.rig.eye, direction, seconds)
            else:
                loads.append((self._grip.handle, self._grip.pull(self.rig.eye, direction, gravity, seconds)))
        self._stop_pushing()
        for handle, (force, torque) in loads:
            handle.force, handle.torque = force, torque
        self._pushed += [handle for handle, _ in loads]

    def aim(self, seconds: float) -> None:
        """Before a picture, after that much of the wall's time."""
        self.forget_the_lost()
        world, rig, wish = self._world, self.rig, _wish(self.keys)
        if self.avatar and rig.mode != "fly":
            rig.take()
            if not (self._grip and self._grip.handle.index == self.avatar.handle.index):
                rig.follow(world.simulation.bodies.placed[self.avatar.handle.index].bounds, self.avatar.SEAT, seconds)
        elif wish.any() and (rig.mode == "fly" or not self._is_playable):
            rig.take()
            rig.fly(wish, seconds, bool(self.keys & {"ShiftLeft", "ShiftRight"}))
        if lamp := self._flashlight():
            rig.take()
            # Off the eye, so that it casts shadows.
            held = rig.eye + 0.02 * min(rig.distance, LIT_DISTANCE) * (rig.right - UP)
            if (moved := replace(lamp, position=tuple(held), direction=tuple(rig.forward))) != lamp:
                world.set(f"lights.{FLASHLIGHT}", moved)
        rig.show()

    def leave(self) -> None:
        """Takes all that the user holds out of the world."""
        self._stop_pushing()
        self._stop_engine()
        if self._flashlight():
            self.switch_flashlight()

    @contextmanager
    def withdrawn(self) -> Iterator[None]:
        """The same for a moment. The next step pushes again."""
        lights = self._world.simulation.scene.lights if self._flashlight() else None
        self.leave()
        try:
            yield
        finally:
            if lights:
                self._world.set("lights", lights)

    def forget_the_lost(self) -> None:
        """Those that have been removed, or are no longer free."""
        if self._grip and self._grip.is_lost:
            self._grip = None
        if self.avatar and not self.avatar.handle.is_free:
            self.step_out()

    @property
    def _is_playable(self) -> bool:
        """Elsewhere the keys move the camera, and add no ball."""
        return bool(self._world.liquid or round_bodies(self._world))

    def _stop_pushing(self) -> None:
        """A body that is being driven takes no force, and has to wait."""
        for handle in self._pushed:
            if handle.is_free:
                handle.force = handle.torque = (0, 0, 0)
        self._pushed = [handle for handle in self._pushed if not handle.is_free]

    def _stop_engine(self) -> None:
        if isinstance(self.avatar, Boat) and self.avatar.handle.is_free:
            self.avatar.steer(np.zeros(3), self.rig, math.inf)

    def _avatar(self) -> Ball | Boat:
        self.rig.take()
        self.avatar = self.avatar or Ball.of(self._world, self.rig)
        return self.avatar

    def _flashlight(self) -> types.Spot | None:
        lights = self._world.simulation.scene.lights
        return next((light for light in lights if isinstance(light, types.Spot) and light.name == FLASHLIGHT), None)

    def _carve(self, direction: Floats, voxels: float, material: int) -> None:
        world, bodies = self._world, self._world.simulation.bodies
        if found := first_along(world, bodies.volumes, self.rig.eye, direction):
            volume, voxel = world[found[0]].voxels, bodies.shapes[found[0]].stretch.min()
            volume.build(self.rig.eye, min(voxels, max(volume.shape) / 10 + 0.5) * voxel, material, along=direction)


def _wish(held: frozenset[str]) -> Floats:
    keys = {ARROWS.get(key, key) for key in held}
    return np.array([(more in keys) - (less in keys) for more, less in AXES], float)


def without_flashlight(scene: types.Scene) -> types.Scene:
    return replace(scene, lights=[light for light in scene.lights if light.name != FLASHLIGHT])
