"""Videos, encoded as their pictures arrive."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tarnlight.formats.kinds import check_size
from tarnlight.formats.output import replacing
from tarnlight.scene.errors import InputError

Picture = NDArray[np.uint8]

# Codec, pixel format, codec options and container options. The qualities are close to visually lossless.
ENCODINGS: dict[str, tuple[str, str, dict[str, str], dict[str, str]]] = {
    ".mp4": ("libx264", "yuv420p", {"crf": "16", "preset": "fast"}, {"movflags": "+faststart"}),
    ".webm": ("libvpx-vp9", "yuv420p", {"crf": "18", "b": "0", "cpu-used": "4", "row-mt": "1"}, {}),
    ".gif": ("gif", "pal8", {"gifflags": "0"}, {}),  # its differences between frames assume a single palette
}
REC_709, SRGB_CURVE, LIMITED_RANGE = 1, 13, 1  # code points of ITU-T H.273, and FFmpeg's for the range


@contextmanager
def write_video(path: Path, fps: float) -> Iterator[Callable[[Picture], None]]:
    """Gives a function that appends an sRGB picture [rows, columns, 3]. The file appears when the block ends."""
    import av

    *_, options = ENCODINGS[path.suffix.lower()]
    with replacing(path) as draft, av.open(str(draft), "w", options=options) as container:
        encoder = _Encoder(container, path, Fraction(fps).limit_denominator(1001))
        yield encoder.add
        encoder.finish()


class _Encoder:
    def __init__(self, container: Any, path: Path, rate: Fraction) -> None:
        self._container, self._path, self._rate = container, path, rate
        self._codec, self._pixels, self._options, _ = ENCODINGS[path.suffix.lower()]
        self._stream: Any = None
        self._size = (0, 0)
        self._count = 0

    def add(self, picture: Picture) -> None:
        rows, columns, _ = picture.shape
        if self._count == 0:
            self._size = (columns, rows)
            check_size(self._path, self._size)
        elif (columns, rows) != self._size:
            first = "{}x{}".format(*self._size)
            raise InputError(f"{self._path}: a frame is {columns}x{rows} and the first was {first}; keep to one size")
        if self._codec == "libx264":  # its 4:2:0, the only kind that every player takes, needs even sides
            picture = np.pad(picture, ((0, rows % 2), (0, columns % 2), (0, 0)), "edge")
        frame = _with_palette(picture) if self._pixels == "pal8" else _as_luma_and_chroma(picture)
        frame.pts, frame.time_base = self._count, 1 / self._rate
        self._stream = self._stream or self._open_stream(frame.width, frame.height)
        self._container.mux(self._stream.encode(frame))
        self._count += 1

    def finish(self) -> None:
        if self._count == 0:
            raise InputError(f"{self._path}: the video has no frames; add at least one")
        self._container.mux(self._stream.encode(None))

    def _open_stream(self, width: int, height: int) -> Any:
        stream = self._container.add_stream(
            self._codec, self._rate, self._options, width=width, height=height, pix_fmt=self._pixels
        )
        context = stream.codec_context
        context.colorspace, context.color_primaries = REC_709, REC_709
        context.color_trc, context.color_range = SRGB_CURVE, LIMITED_RANGE
        return stream


def _as_luma_and_chroma(picture: Picture) -> Any:
    from av.video.frame import VideoFrame
    from av.video.reformatter import ColorRange, Colorspace, Interpolation

    return VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24").reformat(
        format="yuv420p",
        dst_colorspace=Colorspace.ITU709,
        dst_color_range=ColorRange.MPEG,
        interpolation=Interpolation.BILINEAR | Interpolation.ACCURATE_RND,
    )


def _with_palette(picture: Picture) -> Any:
    """Dithered to 256 colours of its own; a fixed palette turns water and sky into bands."""
    from av.video.frame import VideoFrame
    from PIL import Image

    image = Image.fromarray(picture)
    indexed = image.quantize(palette=image.quantize())  # Pillow dithers only to a palette that it is given
    colors = np.reshape(indexed.getpalette() or [], (-1, 3))
    palette = np.full((256, 4), 255, np.uint8)  # alpha, red, green, blue
    palette[: len(colors), 1:] = colors
    parts: Any = np.asarray(indexed), palette
    return VideoFrame.from_ndarray(parts, "pal8")
