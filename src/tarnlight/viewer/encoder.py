"""Makes JPEGs beside the world's next frame. One that is still waiting when another comes is dropped."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import simplejpeg
from numpy.typing import NDArray

SMALL = 640 * 360  # pixels; such a picture is shown enlarged


class Encoder:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self._pool = send, ThreadPoolExecutor(1, "tarnlight encoder")
        self._waiting: deque[tuple[NDArray[np.uint8], int, bool]] = deque(maxlen=1)

    def offer(self, picture: NDArray[np.uint8], mark: int, is_still: bool) -> None:
        self._waiting.append((picture, mark, is_still))
        self._pool.submit(self._encode)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _encode(self) -> None:
        if self._waiting:
            picture, mark, is_still = self._waiting.pop()
            quality, chroma = (95, "444") if is_still or picture.size <= 3 * SMALL else (85, "420")
            self._send(mark.to_bytes(4, "little") + simplejpeg.encode_jpeg(picture, quality, colorsubsampling=chroma))
