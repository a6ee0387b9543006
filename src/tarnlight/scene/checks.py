"""The rules that span several keys, which a type cannot hold."""

import math
import os
from collections.abc import Collection, Sequence
from pathlib import Path

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, label, listed, naming
from tarnlight.scene.explain import UNSUPPORTED

MAX_LIGHTS = 1024
MAX_OBJECTS = 100_000
MODEL_SUFFIXES = (".obj", ".stl", ".ply")
IMAGE_SUFFIXES = (".hdr", ".exr", ".png", ".jpg", ".jpeg")
UNSUPPORTED_SUFFIXES = (".gltf", ".glb", ".vox", ".splat", ".spz")
SLACK = 1e-9  # metres; far below any length, and above the rounding of a difference of coordinates


def check(scene: types.Scene, tables: Collection[str]) -> None:
    """Checks what depends on the top-level keys in `tables`."""
    if "camera" in tables:
        _check_camera(scene.camera)
    if "lights" in tables:
        _check_lights(scene.lights)
    if "objects" in tables:
        _check_objects(scene.objects)
    if "liquid" in tables and scene.liquid:
        _check_liquid(scene.liquid)
    if "liquid" in tables or "gauges" in tables:
        _check_gauges(scene.gauges, scene.liquid)


def locate_files(scene: types.Scene, tables: Collection[str], folder: Path) -> None:
    """Makes the paths in `tables` absolute, starting at `folder`, and checks that each is a file of a known kind."""
    if "sky" in tables and isinstance(scene.sky, types.ImageSky):
        with naming("sky.path"):
            scene.sky.path = _located(scene.sky.path, folder, IMAGE_SUFFIXES)
    found: dict[str, str] = {}
    for index, item in enumerate(scene.objects if "objects" in tables else ()):
        if isinstance(item.shape, types.Model):
            if item.shape.path not in found:
                with naming(f"objects.{label(item.name, index)}.shape.path"):
                    found[item.shape.path] = _located(item.shape.path, folder, MODEL_SUFFIXES)
            item.shape.path = found[item.shape.path]


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        problem = f"{suffix} files are {UNSUPPORTED}" if suffix in UNSUPPORTED_SUFFIXES else "unknown kind of file"
        raise InputError(f"{problem}; use {listed(suffixes)}")


def _located(written: str, folder: Path, suffixes: Collection[str]) -> str:
    path = (folder / os.path.expanduser(written)).absolute()
    if not os.path.isfile(path):
        raise InputError(f"there is no file {str(path)!r}; correct the path")
    check_suffix(path, suffixes)
    return str(path)


def _check_camera(camera: types.Camera) -> None:
    _check_direction(camera.up, "camera.up")
    if camera.position and camera.look_at and math.dist(camera.position, camera.look_at) < SLACK:
        raise InputError("camera.look_at: is the same point as camera.position; move one of them")
    if camera.lens == "pinhole" and camera.fov >= 180:
        raise InputError(
            f'camera.fov: {camera.fov:g} is too wide for a pinhole; use less than 180, or lens = "fisheye"'
        )


def _check_direction(direction: types.Vector, key: str) -> None:
    if math.hypot(*direction) < SLACK:
        raise InputError(f"{key}: has no length, so it points nowhere; use a direction such as [0, 1, 0]")


def _check_entries(entries: Sequence[types.Light | types.Object | types.Gauge], key: str, most: float) -> None:
    if len(entries) > most:
        raise InputError(f"{key}: there are {len(entries):,}; use at most {most:,}")
    first: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if entry.name is not None and first.setdefault(entry.name, index) != index:
            raise InputError(f"{key}.{index}.name: {key}.{first[entry.name]} is called {entry.name!r} too; rename one")


def _check_lights(lights: list[types.Light]) -> None:
    _check_entries(lights, "lights", MAX_LIGHTS)
    for index, light in enumerate(lights):
        if not isinstance(light, types.Point):
            _check_direction(light.direction, f"lights.{label(light.name, index)}.direction")


def _check_objects(objects: list[types.Object]) -> None:
    _check_entries(objects, "objects", MAX_OBJECTS)
    for index, item in enumerate(objects):
        if (tiles := item.material.tiles) and tiles.grout >= tiles.size:
            key = f"objects.{label(item.name, index)}.material.tiles.grout"
            raise InputError(f"{key}: {tiles.grout:g} leaves no tile; use less than their size, {tiles.size:g}")


def _check_bounds(bounds: types.Bounds, key: str) -> None:
    for axis, lower, upper in zip("xyz", *bounds, strict=True):
        if upper - lower < SLACK:
            raise InputError(
                f"{key}: {axis} runs from {lower:g} to {upper:g}; give the lower corner, then a higher one"
            )


def _check_liquid(liquid: types.Liquid) -> None:
    _check_bounds(liquid.bounds, "liquid.bounds")
    sides = [upper - lower for lower, upper in zip(*liquid.bounds, strict=True)]
    if liquid.depth > sides[1] + SLACK:
        raise InputError(
            f"liquid.depth: {liquid.depth:g} overflows the bounds; use at most {sides[1]:g}, or raise them"
        )
    if liquid.cell and liquid.cell > min(sides) + SLACK:
        raise InputError(f"liquid.cell: {liquid.cell:g} is larger than the bounds; use at most {min(sides):g}")
    if liquid.scattering and any(liquid.scattering):
        raise InputError(f"liquid.scattering: scattering is {UNSUPPORTED}; remove it, or use [0, 0, 0]")
    for index, fill in enumerate(liquid.fill):
        _check_fill(fill, liquid.bounds, f"liquid.fill.{index}")


def _check_fill(fill: types.Fill, bounds: types.Bounds, key: str) -> None:
    if fill.bounds and not fill.position and not fill.radius:
        _check_bounds(fill.bounds, f"{key}.bounds")
        overlaps = all(a < upper and b > lower for a, b, lower, upper in zip(*fill.bounds, *bounds, strict=True))
    elif fill.position and fill.radius and not fill.bounds:
        nearest = [min(max(x, lower), upper) for x, lower, upper in zip(fill.position, *bounds, strict=True)]
        overlaps = math.dist(nearest, fill.position) < fill.radius
    else:
        raise InputError(f"{key}: is not one box or one ball; give either bounds, or position and radius")
    if not overlaps:
        raise InputError(f"{key}: lies outside liquid.bounds; move it in, or widen them")


def _check_gauges(gauges: list[types.Gauge], liquid: types.Liquid | None) -> None:
    _check_entries(gauges, "gauges", math.inf)
    for index, gauge in enumerate(gauges):
        key = f"gauges.{label(gauge.name, index)}"
        if liquid is None:
            raise InputError(f"{key}: there is no water to measure; add a [liquid] table, or remove the gauge")
        (x, z), ((x0, _, z0), (x1, _, z1)) = gauge.at, liquid.bounds
        if not (x0 <= x <= x1 and z0 <= z <= z1):
            raise InputError(
                f"{key}.at: [{x:g}, {z:g}] lies outside liquid.bounds; "
                f"use x from {x0:g} to {x1:g} and z from {z0:g} to {z1:g}"
            )
