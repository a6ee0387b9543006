"""Scenes around a user's model: one of its own, or a place in another's."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.assets import Asset, Viewpoint
from tarnlight.formats.meshes import unit
from tarnlight.formats.models import read_model
from tarnlight.scene import types

BRIGHTEST = 2.0  # the irradiance that a model's lamps may give its middle
SIDE, SQUARELY = (
    np.array([0.46, 0.4, 0.79]),
    0.3,
)  # where the camera stands; the less the second, the more it faces a flat model
DISTANT = 200.0  # heights of its view: a camera with no perspective stands so far back


def stage(scene: types.Scene) -> types.Scene:
    """Frames the one fitted model of a scene, and gives that the model's cameras."""
    shape = scene.objects[0].shape
    assert isinstance(shape, types.Model) and shape.fit
    asset = read_model(Path(shape.path), keep=True)
    shape.lights, sides = lamp_scale(asset), np.ptp(asset.sweep, axis=0)
    faces = np.roll(sides, 1) * np.roll(sides, 2)
    scene.camera = types.Camera(side=_vector(unit(SIDE * (SQUARELY + faces / (faces.max() or 1)))), fov=30.0)
    names, scale = set[str](), shape.fit / np.ptp(asset.bounds, axis=0).max()
    for number, viewpoint in enumerate(asset.viewpoints):
        name = viewpoint.name if viewpoint.name and viewpoint.name not in names else f"camera {number}"
        names.add(name)
        scene.cameras.append(_camera(asset, viewpoint, scale, name))
    scene.camera = scene.cameras[0] if scene.cameras else scene.camera
    return scene


def lamp_scale(asset: Asset) -> float:
    """glTF's lamps are in candela and lux, and may be thousands of times as bright as the engine's daylight."""
    nodes, middle, total = asset.stance(0).nodes, asset.bounds.mean(axis=0) + asset.origin, 0.0
    for lamp in asset.lamps:
        if isinstance(lamp.light, types.Point | types.Spot):
            distance = max(math.dist(nodes[lamp.node, :3, 3], middle), math.dist(*asset.bounds) / 4)
            total += max(lamp.light.intensity) / distance**2
        else:
            total += max(lamp.light.irradiance)
    return float(f"{BRIGHTEST / max(total, BRIGHTEST):.2g}")


def _camera(asset: Asset, viewpoint: Viewpoint, scale: float, name: str) -> types.Camera:
    node = asset.stance(0).nodes[viewpoint.node, :3]
    position, fov = (node[:, 3] - asset.origin - asset.bounds.mean(axis=0)) * scale, viewpoint.fov
    forward, up = unit(-node[:, 2] - (0, 0, 1e-20)), unit(node[:, 1] + (0, 1e-20, 0))
    target = position + forward * max(-position @ forward, 0.1)
    if not fov:
        position, fov = (
            target - forward * DISTANT * viewpoint.height * scale,
            2 * math.degrees(math.atan(0.5 / DISTANT)),
        )
    return types.Camera(position=_vector(position), look_at=_vector(target), up=_vector(up), fov=fov, name=name)


def _vector(values: NDArray[Any]) -> types.Vector:
    x, y, z = (float(f"{value:.7g}") for value in values)
    return x, y, z
