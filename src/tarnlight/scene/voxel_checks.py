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
    if shape.size and shape.landscape and shape.landscape.lakes >= shape.size[1]:
        raise InputError(
            f"{key}.landscape.lakes: {shape.landscape.lakes:g} is above a box {shape.size[1]:g} high, which would be "
            "all rock; lower lakes, hills and peaks to fit, or raise size"
        )
    if shape.springs and not (shape.water or shape.landscape):
        raise InputError(f"{key}.springs: these voxels have no water; set water = true")
