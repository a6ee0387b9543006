"""A model's materials, with their pictures."""

import io
import warnings
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.meshes import unit
from tarnlight.scene import types
from tarnlight.scene.errors import InputError, naming

# What a picture can stand for. Each multiplies the material's own value, with the channels that glTF gives it.
COLOR, EMISSION, TINT, SHEEN, TINT_AND_GLOSS = range(5)  # these are sRGB
METAL_ROUGH, TRANSMISSION, SPECULAR, COAT, COAT_ROUGH, SHEEN_ROUGH, ROUGH, METAL = range(5, 13)
NORMAL, COAT_NORMAL, BUMP = range(13, 16)  # a bump map holds normals or, if it is grey, heights
REPEAT, CLAMP, MIRROR = range(3)
SOLID, BLENDED = -2.0, -1.0  # in place of a cutoff
LONGEST_SIDE = 16384
MOST_FINISHES = 16383  # of one model
FORMATS = "PNG", "JPEG", "WEBP", "TGA", "BMP", "TIFF", "GIF", "DDS"


@dataclass(frozen=True, eq=False)
class Picture:
    """It is decoded only if it is drawn, and that is also when a file that could not be read is reported."""

    name: str
    data: bytes | InputError
    mask: "Picture | None" = None  # takes the place of its alpha

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        """[rows, columns, 4], from the top."""
        from PIL import Image

        if isinstance(self.data, InputError):
            raise InputError(f"the texture {self.data}")
        with naming(f"the texture {self.name}"):
            pixels = _decode(self.data)
        if self.mask:
            mask = self.mask.pixels
            alpha = Image.fromarray(mask[..., 3] if mask[..., 3].min() < 255 else mask[..., 1])
            size = max(alpha.width, pixels.shape[1]), max(alpha.height, pixels.shape[0])
            pixels = np.dstack(
                [np.asarray(Image.fromarray(pixels[..., :3]).resize(size)), np.asarray(alpha.resize(size))]
            )
        return pixels


@dataclass(frozen=True)
class Map:
    """A picture as a material uses it."""

    picture: Picture
    uv_set: int = 0
    transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)  # two rows, which act on (u, v, 1)
    wraps: tuple[int, int] = (REPEAT, REPEAT)
    is_blocky: bool = False
    scale: float = 1.0  # of a normal map's slopes

    def __post_init__(self) -> None:
        if not all(abs(value) < 1e30 for value in (*self.transform, self.scale)) or self.uv_set > 255:
            raise ValueError("a texture's setting is not finite, or is huge")


@dataclass(frozen=True, eq=False)
class Finish:
    material: types.Material = field(default_factory=types.Material)
    maps: dict[int, Map] = field(default_factory=dict)
    opacity: float = 1.0
    cutoff: float = SOLID  # what is less opaque than this is a hole
    has_back: bool = True  # else the camera sees through it from behind
    glows_behind: bool = False
    is_thin: bool | None = None  # where it transmits; by default, if the model is open
    is_unlit: bool = False  # it glows in its colour

    @property
    def varies(self) -> bool:
        """Whether a picture changes its roughness, its metal or its transmission."""
        return bool({METAL_ROUGH, ROUGH, METAL, TRANSMISSION, TINT_AND_GLOSS} & self.maps.keys())


def white(mask: Picture) -> Picture:
    """A picture that is nothing but its mask."""
    from PIL import Image

    Image.new("RGB", (1, 1), "white").save(file := io.BytesIO(), "PNG")
    return Picture(mask.name, file.getvalue(), mask)


@lru_cache(64)
def as_normals(bumps: Picture) -> Picture:
    """White stands a 256th of the picture's width above black."""
    from PIL import Image

    if np.ptp(bumps.pixels[..., :3], axis=2).mean() > 16:
        return bumps
    heights = bumps.pixels[..., 1] * np.float32(bumps.pixels.shape[1] / 256 / 255 / 2)
    across, down = (np.roll(heights, -1, axis) - np.roll(heights, 1, axis) for axis in (1, 0))
    normals = unit(np.dstack([-across, down, np.ones_like(heights)]))
    Image.fromarray((128 + 127.5 * normals).astype(np.uint8)).save(file := io.BytesIO(), "BMP")
    return Picture(bumps.name, file.getvalue())


def _decode(data: bytes) -> NDArray[np.uint8]:
    from PIL import Image

    too_large = f"is over {LONGEST_SIDE:,} pixels along a side, or 178 million in all; scale it down"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=FORMATS) as image:
            if max(image.size) > LONGEST_SIDE:
                raise InputError(too_large)
            is_deep = image.mode.startswith("I;16")  # converting this would clip it, not scale it
            levels = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if is_deep else image
            return np.asarray(levels.convert("RGBA"))
    except Image.DecompressionBombError:
        raise InputError(too_large) from None
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders meet damage with whatever their arithmetic raises
        raise InputError("is damaged, or in an unknown format; save it as PNG or JPEG") from error
