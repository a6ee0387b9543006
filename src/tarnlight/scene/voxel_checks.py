"""The rules for voxels that span several keys."""

from tarnlight.scene import types
from tarnlight.scene.errors import InputError, label
from tarnlight.scene.explain import UNSUPPORTED


def check_voxels(shape: types.Voxels, key: str) -> None:
    if bool(shape.path) == bool(shape.size):
        problem = "has both a path and a size" if shape.path else "has neither a path nor a size"
        raise InputError(f"{key}: {problem}; give one of them")
    if shape.path and shape.landscape:
        raise InputError(f"{key}.landscape: a file holds its own voxels; give a size in place of the path")
    if shape.size and shape.fit:
        raise InputError(f"{key}.fit: only a file is fitted; change size instead")


def check_company(scene: types.Scene) -> None:
    """Water and bodies would pass through voxels."""
    if scene.liquid or any(item.body for item in scene.objects):
        for index, item in enumerate(scene.objects):
            if isinstance(item.shape, types.Voxels):
                other = "a liquid" if scene.liquid else "a body"
                raise InputError(
                    f"objects.{label(item.name, index)}.shape: voxels in a scene with {other} are {UNSUPPORTED}; "
                    "remove one or the other"
                )
