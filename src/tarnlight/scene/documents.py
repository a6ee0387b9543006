"""Checked scenes from documents: the plain tables, lists and numbers that TOML holds."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from tarnlight.scene.checks import check, locate_files
from tarnlight.scene.errors import InputError, label, naming
from tarnlight.scene.explain import explain
from tarnlight.scene.samples import Samples, is_array
from tarnlight.scene.types import Medium, Scene

FORMAT = 1


def validated(scene: Scene) -> Scene:
    """A checked deep copy of a scene built in Python. Relative paths start at the working folder."""
    if not isinstance(scene, Scene):
        raise InputError(f"scene: got a {type(scene).__name__}; pass a Scene, such as load() returns")
    return from_document(plain(replace(scene, media=[])) | {"media": plain_media(scene.media)})


def from_document(
    document: dict[str, Any], folder: Path = Path(), tables: Collection[str] = Scene.__struct_fields__
) -> Scene:
    """Relative paths start at `folder`. Top-level keys that are not among `tables` are taken as checked."""
    # A newer file may hold any key, so its format is the first thing to report.
    written = document.get("format", FORMAT)
    if isinstance(written, int) and written > FORMAT:
        raise InputError(f"format: {written} is newer than this version reads; upgrade Tarnlight, or use {FORMAT}")
    if written != FORMAT or type(written) is not int:
        raise InputError(f"format: {written!r} is not allowed; use {FORMAT}")
    document, arrays = _without_arrays(document)
    try:
        scene = msgspec.convert(document, Scene)
    except msgspec.ValidationError as error:
        raise InputError(explain(document, error)) from None
    for index, array in arrays.items():
        with naming(f"media.{label(scene.media[index].name, index)}.density"):
            scene.media[index].density = array if isinstance(array, Samples) else Samples(array)
    check(scene, tables)
    locate_files(scene, tables, folder)
    return scene


def plain(value: Any) -> Any:
    """A deep copy of `value` in built-in types, without the keys that have their defaults."""
    return msgspec.to_builtins(value, enc_hook=_foreign, str_keys=True)


def plain_media(value: Any, key: str = "media") -> Any:
    """As `plain`, for the value of a `key` within the media, but it leaves their arrays as they are."""
    if key == "density" and is_array(value):
        return value
    if isinstance(value, Medium):
        return plain(replace(value, density=1.0)) | {"density": plain_media(value.density, "density")}
    if isinstance(value, dict):
        return {str(name): plain_media(each, name) for name, each in value.items()}
    return [plain_media(each) for each in value] if isinstance(value, list | tuple) else plain(value)


def _without_arrays(document: dict[str, Any]) -> tuple[dict[str, Any], dict[int, Any]]:
    """What msgspec can convert, and the arrays that were in it, by medium."""
    if not isinstance(media := document.get("media"), list):
        return document, {}
    arrays = {n: it["density"] for n, it in enumerate(media) if isinstance(it, dict) and is_array(it.get("density"))}
    return document | {"media": [it | {"density": 1.0} if n in arrays else it for n, it in enumerate(media)]}, arrays


def _foreign(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # arrays and scalars of NumPy and its kin
        return value.tolist()
    return [f"a Python {type(value).__name__}"]  # no key accepts this, so the error names the key that holds it
