"""What the user plays as: a ball, or a boat."""

import math

import numpy as np
from msgspec.structs import replace

from tarnlight.handle import Handle
from tarnlight.physics.movers import Floats
from tarnlight.scene import types
from tarnlight.scene.constants import GRAVITY
from tarnlight.scene.errors import InputError, label
from tarnlight.viewer.hand import Load, first_along
from tarnlight.viewer.rig import UP, Rig
from tarnlight.world import World

TOP_SPEED, JUMP = 1.6, 1.75  # times the root of gravity times the radius
ROLLING, SWIMMING = 0.9, 0.5  # times gravity
SINKING, FLOATING = 2.5, 0.4  # times the liquid's density
HELM, MOST_STEERING = 2.5, 35.0  # the whole of the throttle or the helm a second; degrees
LOST = 12.0  # m/s, downwards


def free_bodies(world: World) -> list[int]:
    bodies = world.simulation.bodies
    return bodies.numbers[: bodies.free]


def round_bodies(world: World) -> list[int]:
    return [n for n in free_bodies(world) if isinstance(world.simulation.scene.objects[n].shape, types.Sphere)]


class Avatar:
    SEAT = 0.0  # see `Rig.follow`

    def __init__(self, world: World, handle: Handle) -> None:
        self._world, self.handle = world, handle

    def rescue(self) -> None:
        """Puts it back where it began, if it has fallen off the world."""
        simulation, handle = self._world.simulation, self.handle
        start = simulation.scene.objects[handle.index]
        if handle.velocity[1] < -LOST and handle.position[1] < min(it.bounds[0, 1] for it in simulation.bodies.shapes):
            keys = ("position", "velocity", "spin")
            self._world.update({f"{_path_of(handle)}.{key}": getattr(start, key) for key in keys})


class Ball(Avatar):
    @classmethod
    def of(cls, world: World, rig: Rig) -> "Ball":
        """The scene's first round body, by preference one called `ball`; or else a new one, dropped into view."""
        objects = world.simulation.scene.objects
        if balls := round_bodies(world):
            return cls(world, world[min(balls, key=lambda n: objects[n].name != "ball")])
        radius, place = min(rig.distance / 20, 0.45), rig.eye
        if world.liquid and (liquid := world.simulation.scene.liquid):
            radius, (lower, upper) = 2.5 * world.liquid.cell, np.array(liquid.bounds)
            target = rig.eye + rig.distance * rig.forward + UP * (upper - lower)
            place = np.clip(target, lower + 1.5 * radius, upper - 1.5 * radius)
        elif not first_along(world, list(range(len(objects))), rig.eye, -UP):
            raise InputError("There is nothing under the camera for a ball to land on")
        glass, body = types.Material(transmission=1), types.Body(density=1000 * FLOATING)
        shape, name = types.Sphere(radius=radius), None if "ball" in world else "ball"
        return cls(
            world, world.add(types.Object(name=name, shape=shape, position=tuple(place), material=glass, body=body))
        )

    def steer(self, wish: Floats, rig: Rig, seconds: float) -> Load | None:
        """`wish` is to the right, up and forward."""
        if not wish.any():
            return None
        ball, scene, radius = self.handle, self._world.simulation.scene, self._radius
        gravity, mass, velocity = scene.gravity or GRAVITY, ball.mass, ball.velocity
        pace, is_wet = math.sqrt(gravity * radius), ball.wrench[:3].any()
        displaced = self._volume * scene.liquid.density if scene.liquid and is_wet else 0.0
        way = wish[0] * rig.right + wish[2] * rig.ahead
        push = (way / np.linalg.norm(way) - velocity * (1, 0, 1) / (TOP_SPEED * pace)) if way.any() else way
        push = push * ROLLING * gravity
        force = push * (mass + displaced / 2)
        if wish[1] > 0 and ball.contact[1] > 0.05 * mass * gravity:
            ball.velocity = velocity + UP * max(JUMP * pace - velocity[1], 0)
        elif displaced and wish[1] * velocity[1] < TOP_SPEED * pace:
            against = max(wish[1] * (mass - displaced), 0)  # its weight, or its buoyancy
            force += UP * wish[1] * gravity * (against + SWIMMING * (mass + displaced / 2))
        return force, 0.4 * mass * radius * np.cross(UP, push)

    def sink_or_float(self, before: dict[int, types.Body]) -> str:
        """Every other time, it gives the ball back the body that it had `before`."""
        scene, number = self._world.simulation.scene, self.handle.index
        water, body = scene.liquid.density if scene.liquid else 1000, scene.objects[number].body
        assert body
        sinks = self.handle.mass < water * self._volume
        other = replace(body, density=round(water * (SINKING if sinks else FLOATING), 6), mass=None)
        if number in before:
            other = before.pop(number)
        else:
            before[number] = body
        self._world.set(f"{_path_of(self.handle)}.body", other)
        return "The ball sinks" if self.handle.mass > water * self._volume else "The ball floats"

    @property
    def _radius(self) -> float:
        return float(self._world.simulation.bodies.shapes[self.handle.index].stretch.prod()) ** (1 / 3)

    @property
    def _volume(self) -> float:
        return 4 / 3 * math.pi * self._radius**3


class Boat(Avatar):
    SEAT = 0.45

    @classmethod
    def nearest(cls, world: World, point: Floats) -> "Boat | None":
        boats = [world[n] for n in free_bodies(world) if motor_of(world, n)]
        return cls(world, min(boats, key=lambda boat: math.dist(boat.position, point))) if boats else None

    def steer(self, wish: Floats, rig: Rig, seconds: float) -> None:
        if not (motor := motor_of(self._world, self.handle.index)):
            return
        now, goal = np.array([motor.throttle, motor.steering / MOST_STEERING]), wish[[2, 0]]
        if (now != goal).any():
            throttle, helm = np.clip(goal, now - HELM * seconds, now + HELM * seconds)
            moved = replace(motor, throttle=throttle, steering=MOST_STEERING * helm)
            self._world.set(f"{_path_of(self.handle)}.body.motor", moved)


def _path_of(handle: Handle) -> str:
    return f"objects.{label(handle.name, handle.index)}"


def motor_of(world: World, number: int) -> types.Motor | None:
    body = world.simulation.scene.objects[number].body
    return body.motor if body else None
