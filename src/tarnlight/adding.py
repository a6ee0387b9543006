"""Finds a size and a place for a user's model in some scene."""

import itertools
import math
from pathlib import Path

import numpy as np

from tarnlight.formats.assets import Asset
from tarnlight.formats.meshes import Floats, unit
from tarnlight.formats.models import read_model
from tarnlight.geometry.placement import Placed, Placer, is_open
from tarnlight.geometry.relief import Relief
from tarnlight.scene import types
from tarnlight.staging import lamp_scale

SHARE = 0.3  # of the picture's height
DENSITY = 0.4  # of the liquid's
AFLOAT = 60.0  # kg for each cubic metre of its box, of a model that holds too little for a density to suit
NEAR = 8.0  # metres: how far off it may hang among voxels or scattered copies, whose places are not known here
LASTING = 10.0  # seconds of an orbiting camera's travel that are added to that, so that it stays in view
SPIRAL = np.sqrt(np.arange(400)) * np.exp(2.39996j * np.arange(400)) / 2  # places to try, in sizes from the first


def object_for(scene: types.Scene, path: Path, outside: bool = False) -> types.Object:
    """Where the camera looks, clear of the other objects: afloat if it is above water, and else hanging still."""
    asset, placer = read_model(path, outside, keep=True), Placer()
    known = [item for item in scene.objects if not (item.scatter or isinstance(item.shape, types.Voxels))]
    others = {it.name or n: placer.place(it) for n, it in enumerate(known) if not isinstance(it.shape, types.Rope)}
    boxes = [item.bounds for item in others.values()] + ([np.array(scene.liquid.bounds)] if scene.liquid else [])
    corners = np.concatenate(boxes or [np.outer((-1, 1), (1, 1, 1))])
    target = np.array(scene.camera.look_at or (corners.min(axis=0) + corners.max(axis=0)) / 2)
    eye = np.array(scene.camera.position or target + np.ptp(corners, axis=0).max() * np.array([0.9, 0.8, 1.5]))
    spread = SHARE * 2 * math.tan(math.radians(min(scene.camera.fov, 90)) / 2)
    shape, body = np.ptp(asset.bounds, axis=0) / np.ptp(asset.bounds, axis=0).max(), None
    if scene.liquid and eye[1] > scene.liquid.bounds[0][1] + scene.liquid.depth:
        place, size = _afloat(
            scene.liquid, others, eye + (target - eye) * 0.7, 0.7 * spread * math.dist(eye, target), shape
        )
        body = _body(asset, size * shape, scene.liquid)
    else:
        lasting = math.radians(abs(scene.camera.orbit)) * LASTING
        share = min(NEAR / math.dist(eye, target) + lasting, 0.6) if len(known) < len(scene.objects) else 1
        place, size = _aloft(list(others.values()), eye, share * (target - eye), spread, shape)
    taken = {item.name for item in scene.objects}
    name = next(it for it in (path.stem, *(f"{path.stem} {n}" for n in range(2, len(taken) + 3))) if it not in taken)
    x, y, z = (round(float(value), 2 - math.floor(math.log10(size))) for value in place)
    model = types.Model(path=str(path), fit=size, outside=outside)
    if asset.lamps:
        model.lights = lamp_scale(asset)
    return types.Object(name=name, shape=model, position=(x, y, z), body=body)


def _afloat(
    liquid: types.Liquid, others: dict[str | int, Placed], near: Floats, most: float, shape: Floats
) -> tuple[Floats, float]:
    """Just over the still water, or over the first fill that is a box or lies in a vessel."""
    (lower, upper), share = np.array(liquid.bounds, float), 0.3
    level, room = lower[1] + liquid.depth, upper[1] - lower[1]
    fill = next((it for it in liquid.fill if it.bounds or it.inside in others), None)
    if fill and not liquid.depth:
        lower, upper = np.array(fill.bounds, float) if fill.bounds else others[fill.inside or ""].bounds
        near, level, share = (lower + upper) / 2, upper[1], 0.4
    size = _rounded(min(most, share * min((upper - lower)[::2]), 0.6 * room / max(shape[1], 0.1)))
    half = size * (shape / 2 + 0.05)
    tries = np.clip(
        near + size * np.column_stack([SPIRAL.real, 0 * SPIRAL.real, SPIRAL.imag]), lower + half, upper - half
    )
    tries[:, 1] = level + half[1]
    tries = np.concatenate([tries, np.add(tries, (0, size, 0))])
    place = next((at for at in tries if _is_clear(at, half, list(others.values()))), tries[0])
    return np.minimum(place, np.array(liquid.bounds[1]) - half), size


def _aloft(others: list[Placed], eye: Floats, ahead: Floats, spread: float, shape: Floats) -> tuple[Floats, float]:
    """As far `ahead` as it can hang in plain sight."""
    right = unit(np.cross(ahead, (0, 1, 1e-6)))
    axes = np.array([right, unit(np.cross(right, ahead))])
    for share, shrunk, aside in itertools.product(0.88 ** np.arange(40), (1, 0.7), SPIRAL[:8]):
        size = _rounded(shrunk * spread * share * float(np.linalg.norm(ahead)))
        way = share * ahead + size * np.array([aside.real, aside.imag]) @ axes
        sights = (_is_clear(eye + part * way, part * size * shape / 4, others) for part in np.linspace(1, 0.1, 10))
        if _is_clear(eye + way, size * shape / 2, others) and all(sights):
            return eye + way, size
    return eye + 0.6 * ahead, _rounded(0.6 * spread * float(np.linalg.norm(ahead)))  # it is all within some room


def _body(asset: Asset, sides: Floats, liquid: types.Liquid) -> types.Body:
    volume = abs(np.linalg.det(asset.points[asset.faces] - asset.bounds.mean(axis=0)).sum()) / 6
    box = np.ptp(asset.bounds, axis=0).prod()
    if not is_open(asset) and 0.02 * box < volume < 1.01 * box:
        return types.Body(density=max(_rounded(DENSITY * liquid.density), 1))
    return types.Body(mass=_rounded(AFLOAT * np.maximum(sides, 0.02 * sides.max()).prod()))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _is_clear(middle: Floats, half: Floats, others: list[Placed]) -> bool:
    for item in others:
        if not ((item.bounds[0] < middle + half) & (item.bounds[1] > middle - half)).all():
            continue
        if not isinstance(item.triangles, Relief) or item.settled(middle[None])[0, 1] > middle[1] - 3 * half[1]:
            return False
    return True
