"""The scene around a model or a grid that is loaded on its own."""

import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.assets import Asset, Viewpoint
from tarnlight.formats.grids import read_grid
from tarnlight.formats.meshes import unit
from tarnlight.formats.models import read_model
from tarnlight.scene import InputError, types, validated
from tarnlight.scene.checks import suffix_of

log = logging.getLogger("tarnlight")

BRIGHTEST = 2.0  # the irradiance that a model's lamps may give its middle
SIDE, SQUARELY = (
    np.array([0.46, 0.4, 0.79]),
    0.3,
)  # where the camera stands; the less the second, the more it faces a flat model
DISTANT = 200.0  # heights of its view: a camera with no perspective stands so far back
SMOKY, FLESHY = 60.0, 900.0  # a grid's optical depth along its longest side, were it all at its densest
FACING, KEY = (
    np.array([0.62, 0.12, 0.78]),
    (0.55, -0.65, -0.5),
)  # where its camera stands; the way that its light shines
SKIN, SMOKE = (0.96, 0.9, 0.85), (1.0, 1.0, 1.0)
AIR = -1000.0  # on a CT scan's scale; what is lower is padding


def stage(scene: types.Scene, outside: bool) -> types.Scene:
    """Frames the one fitted model of a scene, and gives that the model's cameras."""
    shape = scene.objects[0].shape
    assert isinstance(shape, types.Model) and shape.fit
    asset, shape.outside = read_model(Path(shape.path), outside, keep=True), outside
    shape.lights, sides = lamp_scale(asset), np.ptp(asset.sweep, axis=0)
    faces = np.roll(sides, 1) * np.roll(sides, 2)
    scene.camera = types.Camera(side=_vector(unit(SIDE * (SQUARELY + faces / (faces.max() or 1)))), fov=30.0)
    names, scale = set[str](), shape.fit / np.ptp(asset.bounds, axis=0).max()
    for viewpoint in asset.viewpoints:
        spares = (f"camera {number}" for number in range(len(names) + 1))
        names.add(name := next(it for it in (viewpoint.name, *spares) if it and it not in names))
        camera = _camera(asset, viewpoint, scale, name)
        try:
            scene.cameras += validated(types.Scene(cameras=[camera])).cameras
        except InputError as error:
            log.warning("%s is drawn without a camera that cannot be used: %s.", Path(shape.path).name, error)
    scene.camera = scene.cameras[0] if scene.cameras else scene.camera
    return scene


def stage_grid(scene: types.Scene) -> types.Scene:
    """Frames the one medium of a scene at its true size, and gives it a transfer that suits its values."""
    medium = scene.media[0]
    medium.transfer = [types.Stop(value=0.0, density=0.0), types.Stop(value=1.0, density=1.0)]  # admits any values
    grid = read_grid(medium)
    assert grid
    is_smoke = suffix_of(str(medium.density)) == ".nvdb"
    clear, dense = (0.0, float(grid.values.max())) if is_smoke else _tissue(grid.values)
    if dense <= clear:  # it is the same throughout
        clear, dense = sorted((0.0, dense or 1.0))
    color = SMOKE if is_smoke else SKIN
    medium.transfer = [types.Stop(value=at, density=share, color=color) for at, share in ((clear, 0.0), (dense, 1.0))]
    centre, sides = grid.bounds.mean(axis=0), np.ptp(grid.bounds, axis=0)
    medium.scattering = _vector(np.full(3, (SMOKY if is_smoke else FLESHY) / sides.max()))
    position = centre + unit(FACING) * np.linalg.norm(sides) / 2 / math.sin(math.radians(17))
    scene.camera = types.Camera(position=_vector(position), look_at=_vector(centre), fov=30.0)
    scene.lights = [types.Sun(name="key", direction=KEY, irradiance=(2.0, 2.0, 2.0), angle=8.0)]
    return scene


def _tissue(values: NDArray[np.float32]) -> tuple[float, float]:
    """The values up to which a scan is air, and from which it is tissue. Otsu's threshold parts the two."""
    some = values[tuple(slice(None, None, 1 + side // 128) for side in values.shape)].astype(float)
    lowest, highest = max(some.min(), AIR), np.quantile(some, 0.999)
    highest = highest if highest > lowest else some.max()
    if highest <= lowest:
        return highest, highest
    counts, edges = np.histogram(np.clip(some, lowest, highest), 256, (lowest, highest))
    below, sums = np.cumsum(counts)[:-1], np.cumsum(counts * (edges[1:] + edges[:-1]) / 2)
    above = some.size - below
    air, tissue = sums[:-1] / np.maximum(below, 1), (sums[-1] - sums[:-1]) / np.maximum(above, 1)
    best = np.argmax(below * above * (tissue - air) ** 2)
    gap = tissue[best] - air[best]
    return float(air[best] + 0.2 * gap), float(air[best] + 0.5 * gap)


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
        height, half = viewpoint.height * scale, np.ptp(asset.bounds, axis=0) * scale / 2
        ends = np.sort((np.array([-half, half]) - position) / (-forward + np.float32(1e-20)), axis=0)
        if not 0 < ends[1].min() >= ends[0].max():  # nothing lies behind it
            position = target - forward * DISTANT * height
        fov = 2 * math.degrees(math.atan2(height / 2, math.dist(position, target)))
    return types.Camera(position=_vector(position), look_at=_vector(target), up=_vector(up), fov=fov, name=name)


def _vector(values: NDArray[Any]) -> types.Vector:
    x, y, z = (float(f"{value:.7g}") for value in values)
    return x, y, z
