"""Pictures from files, as linear light."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.muting import muted
from tarnlight.formats.reading import reading
from tarnlight.scene.checks import HEIGHT_SUFFIXES, IMAGE_SUFFIXES
from tarnlight.scene.errors import InputError

NO_DATA = 1e30  # maps mark their gaps with the largest float


def read_image(path: Path) -> NDArray[np.float32]:
    """Linear Rec. 709 [rows, columns, 3], never negative. PNG and JPEG files are taken to be sRGB."""
    with reading(path, IMAGE_SUFFIXES) as data:
        decoders: dict[str, Any] = {".hdr": _decode_hdr, ".exr": _decode_exr}
        image = decoders.get(path.suffix.lower(), _decode_srgb)(io.BytesIO(data))
        if not np.isfinite(image).all():
            raise InputError("has pixels that are NaN or infinite; repair them, and save a bright sun as float32")
    return np.ascontiguousarray(np.maximum(image, 0), np.float32)


def read_heights(path: Path, most: int) -> NDArray[np.float32]:
    """[rows, columns], from 0 to 1 and with at `most` so many along a side. Whole numbers are not decoded as sRGB, and
    span their type's range. Floats span their own."""
    from PIL import Image

    with reading(path, HEIGHT_SUFFIXES) as data:
        is_exr = path.suffix.lower() == ".exr"
        heights, white = (_decode_exr(io.BytesIO(data), True).mean(axis=2), None) if is_exr else _decode_levels(data)
        if min(heights.shape) < 2 or not (np.abs(heights) < NO_DATA).all():
            raise InputError(
                "is under 2 pixels wide, or has some that are NaN, infinite or marked as no data; fill them"
            )
    shares = heights / white if white else (heights - heights.min()) / (np.ptp(heights) or 1)
    size = [max(round(side * min(most / max(heights.shape), 1)), 2) for side in reversed(heights.shape)]
    return np.asarray(Image.fromarray(shares).resize((size[0], size[1]), Image.Resampling.BILINEAR))


def _decode_levels(data: bytes) -> tuple[NDArray[np.float32], int | None]:
    """With the value of white, if it has one."""
    from PIL import Image, ImageOps

    opened = Image.open(io.BytesIO(data))
    image: Image.Image = opened
    if opened.mode in ("RGB", "RGBA", "LA") and ";16" in str(opened.tile[0].args):  # Pillow would keep only 8 bits
        frame = _decode_frame(str(opened.format).lower(), data)
        is_grey = frame.format.name.startswith("ya")
        levels = np.atleast_3d(frame.to_ndarray(format="gray16le" if is_grey else "rgb48le"))
        image = Image.fromarray(levels.mean(axis=2).astype(np.uint16))
        image.info["exif"] = opened.getexif().tobytes()
    image = ImageOps.exif_transpose(image)
    white = None if image.mode in ("F", "I") else 65535 if image.mode.startswith("I;16") else 255
    return np.asarray(image.convert("L") if white == 255 else image, np.float32), white


def _decode_frame(codec: str, data: bytes) -> Any:
    import av

    # One packet: `av.open` would cut a file whose header repeats its signature, as real ones do, into two pictures.
    decoder: Any = av.CodecContext.create(codec, "r")
    (frame,) = decoder.decode(av.Packet(data))
    return frame


def _decode_hdr(stream: io.BytesIO) -> NDArray[np.float32]:
    return np.asarray(_decode_frame("hdr", stream.getvalue()).to_ndarray(), np.float32)


def _decode_exr(stream: io.BytesIO, any_channel: bool = False) -> NDArray[np.float32]:
    import OpenEXR

    with muted(), redirect_stdout(None), OpenEXR.File(stream, separate_channels=True) as file:
        channels = file.channels()
        lone = [*channels] * 3 if any_channel and len(channels) == 1 else "YYY"
        for names in ("RGB", lone):
            if set(names) <= channels.keys():
                return np.stack([channels[name].pixels for name in names], axis=-1, dtype=np.float32)
    raise InputError("has no R, G and B channels; export it with them")


def _decode_srgb(stream: io.BytesIO) -> NDArray[np.float32]:
    from PIL import Image

    with Image.open(stream) as image:
        if image.mode == "I;16":  # converting this to RGB would clip it, not scale it
            coded = np.repeat(np.asarray(image, np.float32)[..., None] / 65535, 3, axis=2)
        else:
            coded = np.asarray(image.convert("RGB"), np.float32) / 255
    return from_srgb(coded)


def from_srgb(coded: NDArray[Any]) -> NDArray[Any]:
    return np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
