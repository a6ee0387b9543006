"""The rules that span several keys, which a type cannot hold."""

import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

from msgspec.structs import asdict

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, label, listed, naming, suggestion
from tarnlight.scene.explain import UNSUPPORTED
from tarnlight.scene.media_checks import MAX_MEDIA, check_medium, check_water
from tarnlight.scene.particle_checks import check_particles
from tarnlight.scene.scatter_checks import check_scatter
from tarnlight.scene.soft_checks import check_soft, supple_of
from tarnlight.scene.solver_checks import check_solver
from tarnlight.scene.voxel_checks import check_voxels
from tarnlight.scene.wave_checks import check_waves

MAX_LIGHTS = 1024
MAX_OBJECTS = 100_000
MAX_OPENINGS = 256  # inlets, and drains
GLTF_SUFFIXES = (".glb", ".gltf")
MODEL_SUFFIXES = (*GLTF_SUFFIXES, ".obj", ".stl", ".ply")
VOXEL_SUFFIXES = (".vox", ".npy", *MODEL_SUFFIXES)
IMAGE_SUFFIXES = (".hdr", ".exr", ".png", ".jpg", ".jpeg")
UNSUPPORTED_SUFFIXES = (".splat", ".spz")
HEIGHT_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".exr")
SIZED_SUFFIXES = (".nvdb", ".nii", ".nii.gz")  # of grids that know their own size
GRID_SUFFIXES = (".npy", *SIZED_SUFFIXES)


@dataclass
class KeyedFile:
    """Shows the `key` of a `table` as the `path` that other tables have."""

    table: types.Table
    key: ClassVar[str]

    @property
    def path(self) -> str:
        return str(getattr(self.table, self.key))

    @path.setter
    def path(self, path: str) -> None:
        setattr(self.table, self.key, path)


class GridFile(KeyedFile):
    table: types.Medium
    key = "density"


class WeatherFile(KeyedFile):
    key = "weather"


class PictureFile(KeyedFile):
    key = "picture"


Filed = types.ImageSky | types.Model | types.Terrain | types.Voxels | KeyedFile
SUFFIXES = {
    PictureFile: (".png", ".jpg", ".jpeg", ".webp"),
    types.Model: MODEL_SUFFIXES,
    types.Voxels: VOXEL_SUFFIXES,
    types.ImageSky: IMAGE_SUFFIXES,
    types.Terrain: HEIGHT_SUFFIXES,
    GridFile: GRID_SUFFIXES,
    WeatherFile: HEIGHT_SUFFIXES,
}
Named = (
    types.Camera | types.Light | types.Lighting | types.Object | types.Gauge | types.Inlet | types.Drain | types.Medium
)
SLACK = 1e-9  # metres; far below any length, and above the rounding of a difference of coordinates


def check(scene: types.Scene, tables: Collection[str]) -> None:
    """Checks what depends on the top-level keys in `tables`."""
    if "camera" in tables:
        _check_camera(scene.camera, "camera")
    if "cameras" in tables:
        _check_entries(scene.cameras, "cameras", math.inf)
        for index, camera in enumerate(scene.cameras):
            _check_camera(camera, f"cameras.{label(camera.name, index)}")
    if "lights" in tables:
        _check_lights(scene.lights, "lights")
    if "lightings" in tables:
        _check_entries(scene.lightings, "lightings", math.inf)
        for index, lighting in enumerate(scene.lightings):
            _check_lights(lighting.lights, f"lightings.{label(lighting.name, index)}.lights")
    if "objects" in tables:
        _check_objects(scene.objects)
    if "liquid" in tables and scene.liquid:
        _check_liquid(scene.liquid)
    if scene.liquid and ("liquid" in tables or "gravity" in tables):
        check_waves(scene.liquid, scene.gravity)
    if scene.liquid and ("liquid" in tables or "objects" in tables):
        _check_containers(scene.liquid, scene.objects)
    if "liquid" in tables or "gauges" in tables:
        _check_gauges(scene.gauges, scene.liquid)
    if "liquid" in tables or "media" in tables:
        _check_media(scene.media, scene.liquid)
    if scene.particles:
        check_particles(scene)


def locate_files(scene: types.Scene, tables: Collection[str], folder: Path) -> None:
    """Makes the paths in `tables` absolute, starting at `folder`, and checks that each is a file of a known kind."""
    found: dict[tuple[str, type], str] = {}
    for key, table in files_of(scene, tables):
        written = table.path, type(table)
        if written not in found:
            with naming(key):
                found[written] = _located(table.path, folder, SUFFIXES[type(table)])
        table.path = found[written]


def files_of(
    scene: types.Scene, tables: Collection[str] = types.Scene.__struct_fields__
) -> Iterator[tuple[str, Filed]]:
    """Each table within `tables` that names a file, after the key path of that name."""
    if "sky" in tables and isinstance(scene.sky, types.ImageSky):
        yield "sky.path", scene.sky
    for index, lighting in enumerate(scene.lightings if "lightings" in tables else ()):
        if isinstance(lighting.sky, types.ImageSky):
            yield f"lightings.{label(lighting.name, index)}.sky.path", lighting.sky
        if lighting.clouds and lighting.clouds.weather:
            yield f"lightings.{label(lighting.name, index)}.clouds.weather", WeatherFile(lighting.clouds)
    if "clouds" in tables and scene.clouds and scene.clouds.weather:
        yield "clouds.weather", WeatherFile(scene.clouds)
    for index, medium in enumerate(scene.media if "media" in tables else ()):
        if isinstance(medium.density, str):
            yield f"media.{label(medium.name, index)}.density", GridFile(medium)
    for index, item in enumerate(scene.objects if "objects" in tables else ()):
        if isinstance(item.shape, types.Model) or (
            isinstance(item.shape, types.Terrain | types.Voxels) and item.shape.path
        ):
            yield f"objects.{label(item.name, index)}.shape.path", item.shape
        if item.cloth and item.cloth.picture and isinstance(item.cloth.picture, str):
            yield f"objects.{label(item.name, index)}.cloth.picture", PictureFile(item.cloth)
    for index, fill in enumerate(scene.liquid.fill if scene.liquid and "liquid" in tables else ()):
        if isinstance(fill.shape, types.Model):
            yield f"liquid.fill.{index}.shape.path", fill.shape


def suffix_of(path: str | os.PathLike[str]) -> str:
    """In lower case, and with both parts of .nii.gz."""
    return ".nii.gz" if Path(path).name.lower().endswith(".nii.gz") else Path(path).suffix.lower()


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    suffix = suffix_of(path)
    if suffix not in suffixes:
        problem = f"{suffix} files are {UNSUPPORTED}" if suffix in UNSUPPORTED_SUFFIXES else "unknown kind of file"
        raise InputError(f"{problem}; use {listed(suffixes)}")


def _located(written: str, folder: Path, suffixes: Collection[str]) -> str:
    path = (folder / os.path.expanduser(written)).absolute()
    if not os.path.isfile(path):
        raise InputError(f"there is no file {str(path)!r}; correct the path")
    check_suffix(path, suffixes)
    return str(path)


def _check_camera(camera: types.Camera, key: str) -> None:
    _check_direction(camera.up, f"{key}.up")
    if camera.side:
        _check_direction(camera.side, f"{key}.side")
    if camera.position and camera.look_at and math.dist(camera.position, camera.look_at) < SLACK:
        raise InputError(f"{key}.look_at: is the same point as {key}.position; move one of them")
    if camera.lens == "pinhole" and camera.fov >= 180:
        raise InputError(f'{key}.fov: {camera.fov:g} is too wide for a pinhole; use less than 180, or lens = "fisheye"')


def _check_direction(direction: types.Vector, key: str) -> None:
    if math.hypot(*direction) < SLACK:
        raise InputError(f"{key}: has no length, so it points nowhere; use a direction such as [0, 1, 0]")


def _check_entries(entries: Sequence[Named], key: str, most: float) -> None:
    if len(entries) > most:
        raise InputError(f"{key}: there are {len(entries):,}; use at most {most:,}")
    first: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if entry.name is not None and first.setdefault(entry.name, index) != index:
            raise InputError(f"{key}.{index}.name: {key}.{first[entry.name]} is called {entry.name!r} too; rename one")


def _check_lights(lights: list[types.Light], key: str) -> None:
    _check_entries(lights, key, MAX_LIGHTS)
    for index, light in enumerate(lights):
        if not isinstance(light, types.Point):
            _check_direction(light.direction, f"{key}.{label(light.name, index)}.direction")


def _check_objects(objects: list[types.Object]) -> None:
    _check_entries(objects, "objects", MAX_OBJECTS)
    for index, item in enumerate(objects):
        key = f"objects.{label(item.name, index)}"
        if (tiles := item.material.tiles) and tiles.grout >= tiles.size:
            raise InputError(
                f"{key}.material.tiles.grout: {tiles.grout:g} leaves no tile; use less than their size, {tiles.size:g}"
            )
        for number, cover in enumerate(item.material.covers):
            for name, (least, most) in ("heights", cover.heights), ("slopes", cover.slopes):
                if least >= most:
                    raise InputError(f"{key}.material.covers.{number}.{name}: is empty; give the lower limit first")
        _check_shape(item.shape, f"{key}.shape")
        if supple_of(item):
            check_soft(item, objects, key)
        if item.body and isinstance(item.shape, types.Terrain):
            raise InputError(f"{key}.body: terrain cannot be a body; use keyframes, or a model")
        if item.body and isinstance(item.shape, types.Voxels):
            raise InputError(f"{key}.body: a body of voxels is {UNSUPPORTED}; use keyframes, or a model")
        if item.body:
            _check_body(item.body, f"{key}.body")
        if item.keyframes or item.loop:
            _check_keyframes(item, key)
        if item.scatter:
            check_scatter(item, objects, key)


def _check_shape(shape: types.Shape, key: str) -> None:
    if isinstance(shape, types.Voxels):
        check_voxels(shape, key)
    elif isinstance(shape, types.Hull):
        length, height, beam = shape.size
        least, most = max(shape.size) / 250, min(length / 15, height / 5, beam / 12)
        if least > most:
            raise InputError(f"{key}.size: is too slender for a hull; keep each side above a sixteenth of the longest")
        if not least - SLACK <= shape.wall <= most + SLACK:
            raise InputError(f"{key}.wall: {shape.wall:g} does not suit this size; use {least:.3g} to {most:.3g}")
    elif isinstance(shape, types.Cup):
        narrowest = min(shape.radius, shape.top_radius or math.inf)
        if shape.wall >= narrowest:
            raise InputError(f"{key}.wall: {shape.wall:g} leaves no hollow; use less than the radius, {narrowest:g}")
        if (solid := (shape.base or shape.wall) + shape.lid * shape.wall) >= shape.height:
            raise InputError(f"{key}.height: {shape.height:g} leaves no hollow; use more than {solid:g}")
        if shape.spout and shape.lid:
            raise InputError(f"{key}.spout: a cup with a lid is sealed; remove spout or lid")


def _check_body(body: types.Body, key: str) -> None:
    if (body.density is None) == (body.mass is None):
        problem = "has neither density nor mass" if body.mass is None else "has both density and mass"
        raise InputError(f"{key}: {problem}; give one of them, as in body = {{ density = 500 }}")
    if body.motor:
        _check_direction(body.motor.direction, f"{key}.motor.direction")


def _check_keyframes(item: types.Object, key: str) -> None:
    if item.body or any(item.velocity) or any(item.spin):
        other = "body" if item.body else "velocity" if any(item.velocity) else "spin"
        raise InputError(f"{key}.keyframes: an object follows either keyframes or its {other}; remove one of them")
    for index, (before, frame) in enumerate(pairwise(item.keyframes), 1):
        if frame.time - before.time < 1e-6:
            raise InputError(
                f"{key}.keyframes.{index}.time: {frame.time:g} is not after {before.time:g}; make it later"
            )
    if item.loop:
        (_, *first), (period, *last) = (poses := keyed_poses(item))[0], poses[-1]
        turns = [(a - b) / 360 for a, b in zip(first[3:], last[3:], strict=True)]
        if not period or math.dist(first[:3], last[:3]) > SLACK or any(abs(t - round(t)) > SLACK for t in turns):
            raise InputError(f"{key}.loop: the path must end in the pose that it starts in; add such a last keyframe")


def keyed_poses(item: types.Object) -> list[tuple[float, ...]]:
    """Time, position and rotation, from time 0 and with nothing left out."""
    poses: list[tuple[float, ...]] = [(0.0, *item.position, *item.rotation)]
    for frame in item.keyframes:
        poses.append((frame.time, *(frame.position or poses[-1][1:4]), *(frame.rotation or poses[-1][4:])))
    return poses[1:] if len(poses) > 1 and poses[1][0] == 0 else poses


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
    check_solver(liquid)
    check_water(liquid)
    for index, fill in enumerate(liquid.fill):
        _check_fill(fill, liquid.bounds, f"liquid.fill.{index}")
    _check_entries(liquid.inlets, "liquid.inlets", MAX_OPENINGS)
    for index, inlet in enumerate(liquid.inlets):
        key = f"liquid.inlets.{label(inlet.name, index)}"
        _check_direction(inlet.direction, f"{key}.direction")
        _check_within(_gap(inlet.position, liquid.bounds) <= SLACK, f"{key}.position")
        if inlet.radius > (widest := math.hypot(*sides) / 2):
            raise InputError(f"{key}.radius: {inlet.radius:g} is wider than liquid.bounds; use at most {widest:.3g}")
    _check_entries(liquid.drains, "liquid.drains", MAX_OPENINGS)
    for index, drain in enumerate(liquid.drains):
        key = f"liquid.drains.{label(drain.name, index)}.bounds"
        _check_bounds(drain.bounds, key)
        _check_within(_overlap(drain.bounds, liquid.bounds), key)


def _gap(point: types.Vector, bounds: types.Bounds) -> float:
    return math.dist(point, [min(max(x, lower), upper) for x, lower, upper in zip(point, *bounds, strict=True)])


def _overlap(one: types.Bounds, other: types.Bounds) -> bool:
    return all(a < upper and b > lower for a, b, lower, upper in zip(*one, *other, strict=True))


def _check_within(is_within: bool, key: str) -> None:
    if not is_within:
        raise InputError(f"{key}: lies outside liquid.bounds; move it in, or widen them")


def _check_fill(fill: types.Fill, bounds: types.Bounds, key: str) -> None:
    given = {name for name, unset in asdict(types.Fill()).items() if getattr(fill, name) != unset} - {"velocity"}
    if fill.bounds and given == {"bounds"}:
        _check_bounds(fill.bounds, f"{key}.bounds")
        _check_within(_overlap(fill.bounds, bounds), key)
    elif fill.position and fill.radius and given == {"position", "radius"}:
        _check_within(_gap(fill.position, bounds) < fill.radius, key)
    elif fill.shape and given <= {"shape", "position", "rotation", "scale"}:
        if isinstance(fill.shape, types.Rectangle):
            raise InputError(f"{key}.shape: a rectangle has no volume; use a box")
        if isinstance(fill.shape, types.Terrain | types.Voxels | types.Rope):
            raise InputError(f"{key}.shape: a fill of {fill.shape.__struct_config__.tag} is {UNSUPPORTED}; use a model")
        _check_shape(fill.shape, f"{key}.shape")
    elif fill.inside is None or not given <= {"inside", "volume"}:
        raise InputError(
            f"{key}: is not one box, ball, shape or container; "
            "give either bounds, or position and radius, or shape and its placing, or inside and volume"
        )


def _check_containers(liquid: types.Liquid, objects: list[types.Object]) -> None:
    for index, fill in enumerate(liquid.fill):
        if fill.inside is not None and all(item.name != fill.inside for item in objects):
            remedy = suggestion(fill.inside, [item.name for item in objects if item.name])
            raise InputError(f"liquid.fill.{index}.inside: there is no object {fill.inside!r}; {remedy}")
        if fill.inside is not None and any(item.name == fill.inside and supple_of(item) for item in objects):
            raise InputError(f"liquid.fill.{index}.inside: {fill.inside} is soft; name a rigid vessel")


def _check_media(media: list[types.Medium], liquid: types.Liquid | None) -> None:
    _check_entries(media, "media", MAX_MEDIA)
    for index, medium in enumerate(media):
        key = f"media.{label(medium.name, index)}"
        if medium.bounds:
            _check_bounds(medium.bounds, f"{key}.bounds")
        check_medium(medium, liquid, key)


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
