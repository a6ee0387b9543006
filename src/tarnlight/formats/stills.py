"""Writers of one picture, or of one frame's passes."""

from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.output import replacing

EXR_CHANNELS = {
    "color": ("R", "G", "B"),
    "normal": ("normal.X", "normal.Y", "normal.Z"),
    "albedo": ("albedo.R", "albedo.G", "albedo.B"),
    "motion": ("motion.X", "motion.Y"),
}


def write_picture(path: Path, picture: NDArray[np.uint8]) -> None:
    """A PNG or JPEG of sRGB [rows, columns, 3]."""
    with replacing(path) as draft:
        _save(picture, draft)


def png_bytes(picture: NDArray[np.uint8]) -> bytes:
    _save(picture, stream := BytesIO(), "png")
    return stream.getvalue()


def _save(picture: NDArray[np.uint8], target: Path | BytesIO, kind: str | None = None) -> None:
    from PIL import Image

    # Each format ignores the other's options. PNG's default level takes three times as long, to save 6%.
    Image.fromarray(picture).save(target, kind, quality=95, subsampling=0, compress_level=3)


def write_exr(path: Path, passes: Mapping[str, NDArray[Any]]) -> None:
    """Lossless float32 channels. A pass of one number a pixel is a channel of its own name."""
    import OpenEXR

    channels = {
        channel: np.ascontiguousarray(plane, np.float32)
        for name, values in passes.items()
        for channel, plane in zip(EXR_CHANNELS.get(name, [name]), np.atleast_3d(values).transpose(2, 0, 1), strict=True)
    }
    header = {"type": OpenEXR.scanlineimage, "compression": OpenEXR.ZIP_COMPRESSION}
    with replacing(path) as draft, draft.open("wb") as stream:
        OpenEXR.File(header, channels).write(stream)


def write_npz(path: Path, passes: Mapping[str, NDArray[Any]]) -> None:
    """One array a pass."""
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **passes)
