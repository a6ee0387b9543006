"""The viewer's cameras. The scene's own stays as it is until the user first moves it."""

import math
from typing import Literal

import numpy as np

from tarnlight.physics.movers import Floats
from tarnlight.world import World

Mode = Literal["orbit", "fly", "first person"]
UP = np.array([0.0, 1.0, 0.0])
STEEPEST = math.radians(89)
TURN = 2.6  # radians, for a drag as long as the picture is high
ZOOM, PACE, HURRY = 1.12, 0.15, 4.0  # for a turn of the wheel; in distances to the target a second; with Shift
FOLLOWING = 6.0  # per second


class Rig:
    def __init__(self, world: World, mode: Mode) -> None:
        self._world, self.mode = world, mode
        self.size = 1280, 720
        self._is_taken = False
        self._shown: tuple[list[float], list[float]] | None = None

    def take(self) -> None:
        """From where the scene's camera is, unless that is where this left it."""
        camera = self._world.simulation.scene.camera
        if self._is_taken and self._shown in (None, (list(camera.position or ()), list(camera.look_at or ()))):
            return
        self.eye, target = self._world.viewpoint(self.size)
        x, y, z = target - self.eye
        self.distance, self._is_taken, self._shown = math.hypot(x, y, z), True, None
        self._yaw, self._pitch = math.atan2(x, -z), min(max(math.atan2(y, math.hypot(x, z)), -STEEPEST), STEEPEST)

    def let_go(self) -> None:
        self._is_taken = False

    @property
    def forward(self) -> Floats:
        return math.cos(self._pitch) * self.ahead + math.sin(self._pitch) * UP

    @property
    def ahead(self) -> Floats:
        """Level."""
        return np.array([math.sin(self._yaw), 0.0, -math.cos(self._yaw)])

    @property
    def right(self) -> Floats:
        return np.array([math.cos(self._yaw), 0.0, math.sin(self._yaw)])

    def direction(self, x: float, y: float) -> Floats:
        """Through a point of the picture, given from 0 to 1."""
        camera, (across, down) = self._world.simulation.scene.camera, self._in_heights(2 * x - 1, 2 * y - 1)
        half, radius = math.radians(camera.fov) / 2, math.hypot(across, down) + 1e-12
        angle = math.atan(radius * math.tan(half))
        if camera.lens == "fisheye":
            angle = 2 * math.asin(min(radius * math.sin(half / 2), 1))
        return math.cos(angle) * self.forward + math.sin(angle) / radius * self._sideways(across, down)

    def turn(self, x: float, y: float) -> None:
        target, (across, down) = self.eye + self.distance * self.forward, self._in_heights(x, y)
        rate = TURN if self.mode == "orbit" else TURN * min(self._world.simulation.scene.camera.fov / 90, 1)
        self._yaw, self._pitch = self._yaw + rate * across, min(max(self._pitch - rate * down, -STEEPEST), STEEPEST)
        if self.mode == "orbit":
            self.eye = target - self.distance * self.forward

    def slide(self, x: float, y: float) -> None:
        self.eye = self.eye - 0.8 * self.distance * self._sideways(*self._in_heights(x, y))

    def zoom(self, turns: float) -> None:
        """When flying this sets the speed."""
        before = self.distance
        self.distance = min(max(before * ZOOM ** (turns if self.mode == "orbit" else -turns), 1e-3), 1e5)
        if self.mode == "orbit":
            self.eye = self.eye + (before - self.distance) * self.forward

    def fly(self, wish: Floats, seconds: float, is_hurried: bool) -> None:
        """`wish` is to the right, up and forward."""
        way = wish @ [self.right, UP, self.forward if self.mode == "fly" else self.ahead]
        self.eye = self.eye + way * (PACE * (HURRY if is_hurried else 1) * self.distance * seconds)

    def follow(self, bounds: Floats, seat: float, seconds: float) -> None:
        """The thing in that box. In the first person the eye is that share of its length behind its middle."""
        centre, size = bounds.mean(axis=0), bounds[1] - bounds[0]
        if self.mode == "first person":
            self.eye = centre + UP * (size[1] / 2 + 0.15 * size.max()) - seat * size.max() * self.ahead
        elif np.linalg.norm(lag := centre - self.distance * self.forward - self.eye) > 1e-4 * self.distance:
            self.eye = self.eye - lag * math.expm1(-FOLLOWING * seconds)

    def show(self) -> None:
        if not self._is_taken:
            return
        self.take()
        self.eye = np.clip(self.eye, -8e5, 8e5)
        pose = self.eye.round(7).tolist(), (self.eye + self.distance * self.forward).round(7).tolist()
        if pose != self._shown:
            self._world.update(
                {"camera.position": pose[0], "camera.look_at": pose[1], "camera.orbit": 0, "camera.up": None}
            )
            self._shown = pose

    def _in_heights(self, x: float, y: float) -> tuple[float, float]:
        return x * self.size[0] / self.size[1], y

    def _sideways(self, across: float, down: float) -> Floats:
        return across * self.right - down * (math.cos(self._pitch) * UP - math.sin(self._pitch) * self.ahead)
