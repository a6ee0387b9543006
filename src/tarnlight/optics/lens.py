"""Cameras: from a place in the picture to a direction, and back."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.scene import types


@wp.struct
class Lens:
    position: wp.vec3
    axes: wp.mat33  # rows: right, down and forward
    centre: wp.vec2  # of the picture, in pixels
    pitch: float  # the angle of a pixel at the centre, in radians
    fisheye: int


def aim_lens(camera: types.Camera, bounds: NDArray[np.float64], size: tuple[int, int], time: float) -> Lens:
    """The lens at `time`. What the camera leaves open is chosen to frame `bounds` [2, 3]."""
    half = np.radians(camera.fov) / 2
    fisheye = camera.lens == "fisheye"
    pitch = (2 * np.sin(half / 2) if fisheye else np.tan(half)) * 2 / size[1]
    target = np.array(camera.look_at if camera.look_at is not None else bounds.mean(axis=0))
    if camera.position is not None:
        back = np.array(camera.position) - target
    else:
        radius = np.linalg.norm(np.abs(bounds - target).max(axis=0))
        back = np.array([0.46, 0.4, 0.79]) * radius / np.sin(np.arctan(pitch * min(size) / 2))
    turn = np.radians(camera.orbit * time)
    back = np.array([[np.cos(turn), 0, np.sin(turn)], [0, 1, 0], [-np.sin(turn), 0, np.cos(turn)]]) @ back
    forward = -back / np.linalg.norm(back) if back.any() else np.array([0.0, 0.0, -1.0])
    # Looking along `up`, the top of the picture is towards -z, as on a map.
    sides = (np.cross(forward, np.array(up) / np.linalg.norm(up)) for up in (camera.up, (0, 0, -1), (0, 1, 0)))
    right = next(side / np.linalg.norm(side) for side in sides if np.linalg.norm(side) > 1e-6)
    lens = Lens()
    lens.position = wp.vec3(*(target + back))
    lens.axes = wp.mat33(*right, *np.cross(forward, right), *forward)
    lens.centre = wp.vec2(size[0] / 2, size[1] / 2)
    lens.pitch = pitch
    lens.fisheye = int(fisheye)
    return lens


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
