"""Finds a size and a place for a user's model in some scene."""

import math
from pathlib import Path

import numpy as np

from tarnlight.formats.meshes import Floats
from tarnlight.formats.models import read_model
from tarnlight.geometry.placement import Placed, Placer, is_open
from tarnlight.geometry.relief import Relief
from tarnlight.scene import types
from tarnlight.staging import lamp_scale

SHARE = 0.3  # of the picture's height
DENSITY = 400.0
AFLOAT = 60.0  # kg for each cubic metre of its box, of a model that holds too little for a density to suit
SPIRAL = np.sqrt(np.arange(400)) * np.exp(2.39996j * np.arange(400)) / 2  # places to try, in sizes from the first


def object_for(scene: types.Scene, path: Path) -> types.Object:
    """Where the camera looks, clear of the other objects: afloat if there is water, and else hanging in the air."""
    asset, placer = read_model(path, keep=True), Placer()
    others = [
        placer.place(item) for item in scene.objects if not (item.scatter or isinstance(item.shape, types.Voxels))
    ]
    boxes = [item.bounds for item in others] + ([np.array(scene.liquid.bounds)] if scene.liquid else [])
    corners = np.concatenate(boxes or [np.outer((-1, 1), (1, 1, 1))])
    target = np.array(scene.camera.look_at or (corners.min(axis=0) + corners.max(axis=0)) / 2)
    eye = np.array(scene.camera.position or target + np.ptp(corners, axis=0).max() * np.array([0.9, 0.8, 1.5]))
    spread = SHARE * 2 * math.tan(math.radians(min(scene.camera.fov, 90)) / 2)
    shape = np.ptp(asset.bounds, axis=0) / np.ptp(asset.bounds, axis=0).max()
    if liquid := scene.liquid:
        lower, upper = np.array(liquid.bounds, float)
        first = eye + (target - eye) * 0.7
        size = min(
            spread * math.dist(eye, first),
            0.3 * min((upper - lower)[::2]),
            0.6 * (upper - lower)[1] / max(shape[1], 0.1),
        )
        half = size * (shape / 2 + 0.05)
        first[1] = lower[1] + liquid.depth + half[1]
        tries = np.clip(
            first + size * np.column_stack([SPIRAL.real, 0 * SPIRAL.real, SPIRAL.imag]), lower + half, upper - half
        )
        tries = np.concatenate([tries, np.add(tries, (0, size, 0))])
    else:
        shares = np.linspace(0.6, 0.1, 11) if others else np.array([min(0.6, 8 / math.dist(eye, target))])
        sizes, tries = spread * shares * math.dist(eye, target), eye + shares[:, None] * (target - eye)
        number = next((n for n, at in enumerate(tries) if _is_clear(at, sizes[n] * shape / 2, others)), 0)
        size, tries, half = sizes[number], tries[number:], sizes[number] * shape / 2
    place, size = next((at for at in tries if _is_clear(at, half, others)), tries[0]), _rounded(size)
    body = None
    if liquid:
        volume = abs(np.linalg.det(asset.points[asset.faces] - asset.bounds.mean(axis=0)).sum()) / 6
        is_solid = not is_open(asset) and 0.02 < volume / np.ptp(asset.bounds, axis=0).prod() < 1.01
        mass = _rounded(AFLOAT * size**3 * np.maximum(shape, 0.02).prod())
        body = types.Body(density=_rounded(DENSITY * liquid.density / 1000)) if is_solid else types.Body(mass=mass)
    taken = {item.name for item in scene.objects}
    name = next(it for it in (path.stem, *(f"{path.stem} {n}" for n in range(2, len(taken) + 3))) if it not in taken)
    x, y, z = (round(float(value), 2 - math.floor(math.log10(size))) for value in place)
    model = types.Model(path=str(path), fit=size, lights=lamp_scale(asset))
    return types.Object(name=name, shape=model, position=(x, y, z), body=body)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _is_clear(middle: Floats, half: Floats, others: list[Placed]) -> bool:
    for item in others:
        if not ((item.bounds[0] < middle + half) & (item.bounds[1] > middle - half)).all():
            continue
        if not isinstance(item.triangles, Relief):
            return False
        if item.settled(middle[None])[0, 1] > middle[1] - 3 * half[1]:
            return False
    return True
