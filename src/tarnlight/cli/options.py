"""The arguments that commands share, and their checks."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from typer import Argument, Option

from tarnlight.loading import load
from tarnlight.scene import InputError, Scene, with_values
from tarnlight.scene.edits import camera_named, lighting_edits, with_object
from tarnlight.scene.errors import naming
from tarnlight.scene.files import is_state, table_text
from tarnlight.scene.types import Level

DEFAULT_FPS = 30.0
LONGEST_SECONDS = 1_000_000

SceneName = Annotated[
    str, Argument(metavar="SCENE", help="A preset, a scene file, a model, a .vox file, or a saved state.")
]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]", help="Where to run.")]
Seed = Annotated[int, Option(metavar="N", help="The same seed gives the same bytes on one device.")]
SceneSeed = Annotated[
    int | None, Option("--seed", metavar="N", help="The same seed gives the same bytes on one device; 0 by default.")
]
Camera = Annotated[str | None, Option(metavar="NAME", help="One of the scene's named cameras.")]
Lighting = Annotated[str | None, Option(metavar="NAME", help="One of the scene's named lightings.")]
Quality = Annotated[
    str | None,
    Option(metavar="LEVEL", help="preview, fast, balanced, high or best: speed against error. High by default."),
]
Fps = Annotated[float, Option(metavar="N", help="Frames in a simulated second.")]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the scene, as in camera.fov=30. Repeatable.")
]
Added = Annotated[
    list[str] | None, Option("--add", metavar="FILE", help="A model to size to the scene and float in it. Repeatable.")
]
Outside = Annotated[bool, Option("--outside", help="Let the models named here read files outside their folders.")]


class Source(NamedTuple):
    """What SCENE and `--set` stand for: a scene with the edits made, or None and the edits to make to a saved state."""

    name: str
    scene: Scene | None
    edits: list[tuple[str, Any]]
    seed: int
    camera: str | None
    lighting: str | None


def read_source(
    name: str,
    settings: list[str] | None,
    seed: int | None,
    camera: str | None = None,
    lighting: str | None = None,
    added: list[str] | None = None,
    outside: bool = False,
    quality: str | None = None,
) -> Source:
    scene = None if is_state(name) else load(name, outside)
    check_seed(seed or 0)
    if scene is None and seed is not None:
        raise InputError(f"--seed: {name} is a saved state, which keeps its own seed; leave --seed out")
    if scene and camera is not None:
        with naming(name):
            scene = with_values(scene, [("camera", camera_named(scene, camera))])
    if scene and lighting is not None:
        with naming(name):
            scene = with_values(scene, lighting_edits(scene, lighting))
    for file in added or ():
        if scene is None:
            raise InputError(f"--add: {name} is a saved state; add to its scene, or use World.add")
        scene = _with_model(scene, file, outside)
    if quality is not None and quality not in get_args(Level):
        raise InputError(f"--quality: {quality!r} is not a level; use {', '.join(get_args(Level))}")
    with naming(f"{name} with --set"):
        edits = [("quality.level", quality)] * bool(quality) + [_parse_setting(setting) for setting in settings or ()]
        return Source(name, scene and with_values(scene, edits), edits, seed or 0, camera, lighting)


def _with_model(scene: Scene, file: str, outside: bool) -> Scene:
    """It prints the table that does the same."""
    from tarnlight.adding import object_for

    with naming("--add"):
        item = object_for(scene, Path(os.path.expanduser(file)).absolute(), outside)
    print(f"# In a scene file, --add {Path(file).name!r} is:\n{table_text('objects', item)}")
    return with_object(scene, item)


def check_range(option: str, value: float | None, least: int, most: int) -> None:
    if value is not None and not least <= value <= most:
        raise InputError(f"{option}: {value} is not allowed; use a number from {least} to {most}")


def check_seed(seed: int) -> None:
    check_range("--seed", seed, 0, 2**32 - 1)


def parse_size(text: str) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d{1,9})x(\d{1,9})", text.strip().lower())
    if not sides or not int(sides[1]) or not int(sides[2]):
        raise InputError(f"--size: {text!r} is not a size; give a width and a height above zero, as in 1280x720")
    return int(sides[1]), int(sides[2])


def _parse_setting(setting: str) -> tuple[str, Any]:
    key, _, text = (part.strip() for part in setting.partition("="))
    if not text:
        raise InputError(f"{setting!r} has no value; write KEY=VALUE, as in camera.fov=30")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text[0] in "[{\"'":
            raise InputError(f"{key}: {text} is not a TOML value; close it, and quote it for the shell") from None
        return key, text  # a shell takes the quotes off lens="fisheye"
