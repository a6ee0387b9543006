"""Checked scenes from documents: the plain tables, lists and numbers that TOML holds."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from tarnlight.scene.checks import check, locate_files
from tarnlight.scene.errors import InputError
from tarnlight.scene.explain import explain
from tarnlight.scene.types import Scene

FORMAT = 1


def validated(scene: Scene) -> Scene:
    """A checked deep copy of a scene built in Python. Relative paths start at the working folder."""
    if not isinstance(scene, Scene):
        raise InputError(f"scene: got a {type(scene).__name__}; pass a Scene, such as load() returns")
    return from_document(plain(scene))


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
    try:
        scene = msgspec.convert(document, Scene)
    except msgspec.ValidationError as error:
        raise InputError(explain(document, error)) from None
    check(scene, tables)
    locate_files(scene, tables, folder)
    return scene


def plain(value: Any) -> Any:
    """A deep copy of `value` in built-in types, without the keys that have their defaults."""
    return msgspec.to_builtins(value, enc_hook=_foreign, str_keys=True)


def _foreign(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # arrays and scalars of NumPy and its kin
        return value.tolist()
    return [f"a Python {type(value).__name__}"]  # no key accepts this, so the error names the key that holds it
