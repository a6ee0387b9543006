"""Scenes from presets, scene files and models."""

import os
from pathlib import Path

from tarnlight.scene import files, types, validated
from tarnlight.scene.checks import MODEL_SUFFIXES


def load(source: str | os.PathLike[str], outside: bool = False) -> types.Scene:
    """The checked scene of a preset, of a scene file, or of a model, fitted to a metre in a studio.

    With `outside`, such a model may read files that are not in its folder.
    """
    scene = files.load(source)
    if Path(source).suffix.lower() not in MODEL_SUFFIXES:
        return scene
    from tarnlight.staging import stage  # it brings in NumPy, which a preset need not wait for

    return validated(stage(scene, bool(outside)))
