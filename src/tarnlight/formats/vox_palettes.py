"""The colours and materials of .vox files, to and from ours."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.images import from_srgb
from tarnlight.scene import types
from tarnlight.scene.defaults import color_of, roughness_of

GLOW = 4.0  # the radiance of white at an emission of 1 and a power of 0; each step of power multiplies it again
_STEPS, _RAMP = range(255, -1, -51), [step for step in range(238, 0, -17) if step % 51]
# A cube of colours short of black, then ramps of red, green, blue and grey.
DEFAULT_COLORS = np.array(
    [*itertools.product(_STEPS, repeat=3)][:-1]
    + [np.multiply(step, hue) for hue in ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1)) for step in _RAMP],
    np.uint8,
)


def old_keys(kind: int, weight: float) -> dict[str, str]:
    """For the chunk that came before MATL."""
    return {"_type": ("_diffuse", "_metal", "_glass", "_emit")[kind], "_weight": str(weight)}


def material_of(rgb: NDArray[np.uint8], keys: dict[str, str]) -> types.Material:
    def value(*names: str, default: float = 0.0, most: float = 1.0) -> float:
        found = float(next((keys[name] for name in names if name in keys), default))
        return min(max(found, 0.0), most) if math.isfinite(found) else default

    red, green, blue = from_srgb(rgb / 255).tolist()
    color, kind = (red, green, blue), keys.get("_type")
    if kind == "_emit":
        glow = GLOW ** (1 + value("_flux", most=8)) * value("_emit", "_weight")
        return types.Material(color=color, specular=0, emission=(glow * red, glow * green, glow * blue))
    if kind not in ("_metal", "_glass", "_blend"):
        return types.Material(color=color, specular=0)
    return types.Material(
        color=color,
        roughness=value("_rough", default=0.1),
        metallic=value("_metal", "_weight") * (kind != "_glass"),
        transmission=value("_alpha", "_trans", "_weight") * (kind != "_metal"),
        ior=1 + value("_ior", default=0.3, most=3),
    )


def keys_of(material: types.Material) -> dict[str, str]:
    """Empty for a matte one."""
    if peak := max(material.emission):
        glow = peak / max(*_color(material), 1e-3) / GLOW
        power = min(max(math.ceil(math.log(glow, GLOW) - 1e-6), 0), 8)
        return {"_type": "_emit", "_emit": f"{min(glow / GLOW**power, 1):g}", "_flux": str(power)}
    if not (material.metallic or material.transmission):
        return {}
    kind = "_glass" if not material.metallic else "_blend" if material.transmission else "_metal"
    values = {
        "_rough": roughness_of(material),
        "_metal": material.metallic,
        "_alpha": material.transmission,
        "_ior": material.ior - 1,
    }
    return {"_type": kind} | {key: f"{value:g}" for key, value in values.items()}


def colors_of(palette: Sequence[types.Material]) -> NDArray[np.uint8]:
    """RGBA [256, 4]: the nearest of the bytes that `material_of` reads."""
    levels = from_srgb(np.arange(256) / 255)
    table = np.full((256, 4), 255, np.uint8)
    table[: len(palette), :3] = np.searchsorted((levels[1:] + levels[:-1]) / 2, [_color(entry) for entry in palette])
    return table


def _color(material: types.Material) -> tuple[float, ...]:
    """A voxel glows in its own colour, so that of a lamp stands for both."""
    peak, base = max(material.emission), color_of(material)
    return tuple(part / peak * (max(base) or 1) for part in material.emission) if peak else base
