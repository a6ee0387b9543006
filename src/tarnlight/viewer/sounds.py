"""What there is to hear. The page makes the sound."""

import math
from typing import Any

import numpy as np

from tarnlight.arguments import FARTHEST
from tarnlight.physics.movers import Floats
from tarnlight.viewer.avatars import free_bodies, motor_of
from tarnlight.world import World

SOFTEST, LOUDEST = 0.3, 5.0  # m/s: a sudden change in a body's velocity
MOST_BLOWS = 4  # in one message
RUSHING = 30_000  # new bubbles and drops a second
FADING = 0.35  # seconds
DIPPING = 0.15  # and between looks at whether the listener is under water


class Listener:
    def __init__(self, world: World) -> None:
        self._world = world
        self._bodies: object = None
        self._velocities = np.zeros((0, 3))
        self._blows: list[dict[str, Any]] = []
        self._froth, self._splash = 0, 0.0
        self._is_under, self._looked = False, -math.inf

    def hear(self, seconds: float) -> None:
        """After a step of that length. A body that is stopped suddenly has struck a solid or else the water."""
        simulation = self._world.simulation
        bodies, liquid = simulation.bodies, simulation.liquid
        motion = bodies.motion[: bodies.free]
        if bodies is self._bodies:
            changes = np.linalg.norm(motion["velocity"][:, :3] - self._velocities, axis=1)
            changes -= 2 * seconds * simulation.scene.gravity
            for row in np.flatnonzero(changes > SOFTEST)[:MOST_BLOWS].tolist():
                number = bodies.numbers[row]
                bounds, water = bodies.placed[number].bounds, np.linalg.norm(simulation.wrenches[number, :3]) * seconds
                is_splash = bool(water > 0.5 * bodies.masses[number].mass * changes[row])
                blow = {
                    "splash": is_splash,
                    "loudness": min(float(changes[row]) / LOUDEST, 1),
                    "size": math.dist(*bounds),
                }
                self._blows = [*self._blows[1 - MOST_BLOWS :], blow]
        self._bodies, self._velocities = bodies, motion["velocity"][:, :3].copy()
        froth = liquid.froth.live if liquid and liquid.froth else 0
        self._splash += (max(froth - self._froth, 0) / seconds - self._splash) * -math.expm1(-seconds / FADING)
        self._froth = froth

    def report(self, now: float, is_running: bool) -> dict[str, Any]:
        """Levels run from 0 to 1."""
        world, scene = self._world, self._world.simulation.scene
        if now - self._looked > DIPPING:
            self._is_under, self._looked = self._is_in_water(world.viewpoint()[0]), now
        motors = [abs(motor.throttle) for n in free_bodies(world) if (motor := motor_of(world, n))]
        jets = [inlet.valve * min(inlet.speed / 4, 1) for inlet in (scene.liquid.inlets if scene.liquid else ())]
        shapes = [scene.objects[n].shape for n in world.simulation.bodies.volumes]
        jets += [0.4 for shape in shapes if getattr(shape, "springs", None) and getattr(shape, "flowing", False)]
        levels = {
            "splash": min(self._splash / RUSHING, 1) ** 0.5,
            "inlet": max(jets, default=0),
            "motor": max(motors, default=0),
        }
        blows, self._blows = self._blows, []
        return {name: round(level * is_running, 2) for name, level in levels.items()} | {
            "under": self._is_under,
            "blows": blows,
            "time": blows and world.time,
        }

    def _is_in_water(self, point: Floats) -> bool:
        world, liquid = self._world, self._world.simulation.scene.liquid
        if liquid and (np.less(liquid.bounds[0], point) & np.less(point, liquid.bounds[1])).all():
            return bool(world.heights(point[::2]) > point[1])
        for number in world.simulation.bodies.volumes if np.abs(point).max() < FARTHEST else ():
            voxels, tree = world[number].voxels, world.simulation.bodies.shapes[number].voxels
            index = voxels.index_of(point)
            if tree and all(0 <= i < side for i, side in zip(index, voxels.shape, strict=True)):
                return bool(voxels[index] > tree.solids.stop)
        return False
