"""What a cloth wears in place of its object's plain material: a picture, and light that comes through it."""

import io
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from tarnlight.formats.finishes import CLAMP, COLOR, SOLID, Finish, Map, Picture
from tarnlight.optics.material_table import BLACK, WHITE
from tarnlight.scene import types
from tarnlight.scene.errors import InputError


def is_fabric(item: types.Object) -> bool:
    return bool(item.cloth and (item.cloth.picture or item.material.subsurface))


def fabric_of(item: types.Object) -> Finish:
    """It has no depth under its surface. What is clear in its picture is cut out."""
    assert item.cloth
    material, given = replace(item.material, subsurface_radius=BLACK), item.cloth.picture
    if not given:
        return Finish(material)
    picture = _read(given) if isinstance(given, str) else _blocks(given)
    maps = {COLOR: Map(picture, wraps=(CLAMP, CLAMP), is_blocky=not isinstance(given, str))}
    cutoff = 0.5 if picture.pixels[..., 3].min() < 128 else SOLID
    return Finish(replace(material, color=material.color or WHITE), maps, cutoff=cutoff)


def _read(path: str) -> Picture:
    try:
        return Picture(path, Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); correct the path") from None


def _blocks(rows: list[list[types.Color]]) -> Picture:
    """Each is many pixels, so that they stay apart from afar."""
    from PIL import Image

    linear = np.array(rows)
    encoded = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    size = [count * -(-512 // count) for count in linear.shape[1::-1]]
    image = Image.fromarray(np.rint(255 * encoded).astype(np.uint8))
    image.resize((size[0], size[1]), Image.Resampling.NEAREST).save(file := io.BytesIO(), "BMP")
    return Picture("of its cloth", file.getvalue())
