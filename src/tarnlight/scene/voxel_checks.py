"""The rules for voxels that span several keys."""

from tarnlight.scene import types
from tarnlight.scene.errors import InputError


def check_voxels(shape: types.Voxels, key: str) -> None:
    if bool(shape.path) == bool(shape.size):
        problem = "has both a path and a size" if shape.path else "has neither a path nor a size"
        raise InputError(f"{key}: {problem}; give one of them")
    if shape.path and shape.landscape:
        raise InputError(f"{key}.landscape: a file holds its own voxels; give a size in place of the path")
    if shape.size and shape.fit:
        raise InputError(f"{key}.fit: only a file is fitted; change size instead")
