"""Scenes from presets, scene files, models and grids."""

import os

from tarnlight.scene import files, types, validated
from tarnlight.scene.checks import MODEL_SUFFIXES, SIZED_SUFFIXES, suffix_of


def load(source: str | os.PathLike[str], outside: bool = False) -> types.Scene:
    """The checked scene of a preset, of a scene file, of a model fitted to a metre in a studio, or of a grid there.

    With `outside`, such a model may read files that are not in its folder.
    """
    scene = files.load(source)
    if suffix_of(source) not in MODEL_SUFFIXES + SIZED_SUFFIXES:
        return scene
    from tarnlight.staging import stage, stage_grid  # it brings in NumPy, which a preset need not wait for

    return validated(stage_grid(scene) if scene.media else stage(scene, bool(outside)))
