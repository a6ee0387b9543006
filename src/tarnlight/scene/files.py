"""Scene files and presets."""

import os
import tomllib
from pathlib import Path
from typing import Any

from tarnlight.scene import types
from tarnlight.scene.checks import (
    MODEL_SUFFIXES,
    SIZED_SUFFIXES,
    UNSUPPORTED_SUFFIXES,
    VOXEL_SUFFIXES,
    check_suffix,
    suffix_of,
)
from tarnlight.scene.documents import FORMAT, from_document, plain, validated
from tarnlight.scene.errors import InputError, label, naming, suggestion
from tarnlight.scene.samples import Samples

PRESETS = Path(__file__).parents[1] / "presets"
ZIP = b"PK\x03\x04"


def load(source: str | os.PathLike[str]) -> types.Scene:
    """The checked scene of a preset, of a scene file, or of a model or a grid, before that has been read."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"cannot load {source!r}; give the name of a preset or the path of a file")
    path = _preset_files().get(source) if isinstance(source, str) else None
    path = path or Path(os.path.expanduser(source))
    with naming(source):
        if not os.path.exists(path):
            names = ", ".join(_preset_files())
            raise InputError(f"there is no such file or preset; correct the path, or name a preset ({names})")
        if is_state(source):
            raise InputError("is a saved state, not a scene; open it with World.load")
        if path.suffix.lower() in VOXEL_SUFFIXES + UNSUPPORTED_SUFFIXES:
            check_suffix(path, (".toml", *VOXEL_SUFFIXES))
            kind = types.Model if path.suffix.lower() in MODEL_SUFFIXES else types.Voxels
            model = types.Object(name="model", shape=kind(path=str(path), fit=1.0))
            sky = types.Studio() if kind is types.Model else types.Daylight()
            return validated(types.Scene(sky=sky, objects=[model]))
        if suffix_of(path) in SIZED_SUFFIXES:
            return validated(types.Scene(sky=types.Studio(), media=[types.Medium(name="grid", density=str(path))]))
        return from_document(_read_toml(path), path.parent)


def is_state(source: str | os.PathLike[str]) -> bool:
    """Whether `source` names a saved state, whole or not, rather than a scene."""
    path = Path(os.path.expanduser(source))
    if (
        source in _preset_files()
        or suffix_of(path) in (".toml", *VOXEL_SUFFIXES, *SIZED_SUFFIXES)
        or not os.path.isfile(path)
    ):
        return False
    try:
        with path.open("rb") as file:
            return path.suffix.lower() == ".state" or ZIP.startswith(file.read(len(ZIP)))
    except OSError:
        return False  # loading it says why


def to_toml(scene: types.Scene) -> str:
    """The text of a scene file that loads as `scene`, from any folder."""
    import tomli_w

    scene = validated(scene)
    for index, medium in enumerate(scene.media):
        if isinstance(medium.density, Samples):
            raise InputError(
                f"media.{label(medium.name, index)}.density: a scene file cannot hold an array; "
                "save it with numpy.save and give that path, or keep the whole world with World.save"
            )
    return tomli_w.dumps({"format": FORMAT} | plain(scene))


def table_text(key: str, entry: types.Table) -> str:
    """One entry of a list such as `objects`, to paste into a scene file."""
    import tomli_w

    def inline(value: Any) -> str:
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{name} = {inline(each)}" for name, each in value.items()) + " }"
        if isinstance(value, list | tuple):
            return "[" + ", ".join(map(inline, value)) + "]"
        return tomli_w.dumps({"x": value}).removeprefix("x = ").strip()

    return "".join([f"[[{key}]]\n", *(f"{name} = {inline(value)}\n" for name, value in plain(entry).items() if value)])


def presets() -> dict[str, str]:
    """Each preset's description, which is the first comment line of its file, by name."""
    return {name: _first_comment(preset_text(name)) for name in _preset_files()}


def preset_text(name: str) -> str:
    """A preset's scene file, comments and all."""
    files = _preset_files()
    if name not in files:
        raise InputError(f"{name}: there is no such preset; {suggestion(name, files)}")
    return files[name].read_text("utf-8")


def _preset_files() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}


def _first_comment(text: str) -> str:
    return next((line.lstrip("# ") for line in text.splitlines() if line.startswith("#")), "")


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}); name a scene file that you can read") from None
    except UnicodeDecodeError:
        raise InputError(
            "is not UTF-8 text; save the scene as UTF-8, or name a .glb, .gltf, .obj, .stl or .ply model"
        ) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"is not valid TOML: {error}; correct it there") from None
