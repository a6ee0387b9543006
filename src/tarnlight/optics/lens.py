"""Cameras: from a place in the picture to a direction, and back."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.scene import types
from tarnlight.scene.types import Vector

SIDE, MARGIN = (0.46, 0.4, 0.79), 1.06  # of a camera that frames the scene


@wp.struct
class Lens:
    position: wp.vec3
    axes: wp.mat33  # rows: right, down and forward
    centre: wp.vec2  # of the picture, in pixels
    pitch: float  # the angle of a pixel at the centre, in radians
    fisheye: int


class Pose(NamedTuple):
    """`Lens` on the host. Plain floats, since NumPy's small calls would cost a tenth of a frame."""

    position: Vector
    axes: tuple[Vector, Vector, Vector]
    centre: tuple[float, float]
    pitch: float
    fisheye: bool


def aim_lens(camera: types.Camera, bounds: NDArray[np.float64], size: tuple[int, int], time: float) -> Pose:
    """The lens at `time`. What the camera leaves open is chosen to frame `bounds` [2, 3]."""
    half = math.radians(camera.fov) / 2
    fisheye = camera.lens == "fisheye"
    pitch = (2 * math.sin(half / 2) if fisheye else math.tan(half)) * 2 / size[1]
    target = camera.look_at if camera.look_at is not None else bounds.mean(axis=0).tolist()
    if camera.position is not None:
        x, y, z = (a - b for a, b in zip(camera.position, target, strict=True))
    elif camera.side is not None and not fisheye:
        x, y, z = _tightly(_unit(camera.side), camera.up, bounds - target, (pitch * size[0] / 2, pitch * size[1] / 2))
    else:
        side = _unit(camera.side) if camera.side else SIDE
        radius = float(np.linalg.norm(np.abs(bounds - target).max(axis=0)))
        x, y, z = (share * radius / math.sin(math.atan(pitch * min(size) / 2)) for share in side)
    turn = math.radians(camera.orbit * time)
    x, z = x * math.cos(turn) + z * math.sin(turn), z * math.cos(turn) - x * math.sin(turn)
    forward = _unit((-x, -y, -z)) if x or y or z else (0.0, 0.0, -1.0)
    position = target[0] + x, target[1] + y, target[2] + z
    return Pose(position, _axes(forward, camera.up), (size[0] / 2, size[1] / 2), pitch, fisheye)


def _axes(forward: Vector, up: Vector) -> tuple[Vector, Vector, Vector]:
    """Looking along `up`, the top of the picture is towards -z, as on a map."""
    sides = (_cross(forward, _unit(each)) for each in (up, (0.0, 0.0, -1.0), (0.0, 1.0, 0.0)))
    right = _unit(next(side for side in sides if math.hypot(*side) > 1e-6))
    return right, _cross(forward, right), forward


def _tightly(side: Vector, up: Vector, box: NDArray[np.float64], slopes: tuple[float, float]) -> list[float]:
    """The nearest place along `side` from which the box lies within those `slopes` of the axis, with a margin."""
    corners = np.array(list(itertools.product(*box.T))) @ np.transpose(_axes((-side[0], -side[1], -side[2]), up))
    distance = float((MARGIN * np.abs(corners[:, :2]) / slopes - corners[:, 2:]).max())
    return [share * distance for share in side]


def _unit(v: Vector) -> Vector:
    length = math.hypot(*v)
    return v[0] / length, v[1] / length, v[2] / length


def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@wp.func
def direction_through(lens: Lens, pixel: wp.vec2) -> wp.vec3:
    """A unit vector, or zero outside the circle that an equisolid fisheye covers."""
    p = (pixel - lens.centre) * lens.pitch
    if lens.fisheye == 0:
        return wp.normalize(wp.vec3(p[0], p[1], 1.0)) * lens.axes
    squared = wp.length_sq(p)  # the radius is 2 sin(angle / 2)
    if squared > 4.0:
        return wp.vec3()
    p *= wp.sqrt(1.0 - 0.25 * squared)
    return wp.vec3(p[0], p[1], 1.0 - 0.5 * squared) * lens.axes


@wp.func
def pixel_of(lens: Lens, offset: wp.vec3) -> wp.vec2:
    """Where a point at `offset` from the lens appears; far outside the picture if it is behind a pinhole."""
    d = wp.normalize(lens.axes * offset)
    scale = wp.where(lens.fisheye == 0, d[2], wp.sqrt(wp.max(0.5 + 0.5 * d[2], 0.0)))
    if scale < 1.0e-4:
        return wp.vec2(-1.0e6, -1.0e6)
    return lens.centre + wp.vec2(d[0], d[1]) / (scale * lens.pitch)


@wp.func
def footprint(lens: Lens, point: wp.vec3) -> float:
    """The width of a pixel at `point`, in metres."""
    return wp.max(wp.length(point - lens.position), 1.0e-3) * lens.pitch
