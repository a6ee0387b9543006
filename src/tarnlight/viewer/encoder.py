"""Makes JPEGs beside the world's next frame. Any that are still waiting when others come are dropped."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

SMALL = 640 * 360  # pixels; such a picture is shown enlarged


class Slide(NamedTuple):
    picture: NDArray[np.uint8]
    mark: int
    is_still: bool
    stay: float = 0.0  # seconds until the next of its offer is sent, unless another offer comes first


class Encoder:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send, self._pool = send, ThreadPoolExecutor(1, "tarnlight encoder")
        self._waiting: deque[tuple[Slide, ...]] = deque(maxlen=1)
        self._news = threading.Condition()

    def offer(self, *slides: Slide) -> None:
        with self._news:
            self._waiting.append(slides)
            self._news.notify()
        self._pool.submit(self._encode)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _encode(self) -> None:
        due = 0.0
        for picture, mark, is_still, stay in self._waiting.pop() if self._waiting else ():
            quality, chroma = (95, "444") if is_still or picture.size <= 3 * SMALL else (85, "420")
            data = mark.to_bytes(4, "little") + simplejpeg.encode_jpeg(picture, quality, colorsubsampling=chroma)
            with self._news:
                self._news.wait_for(lambda: self._waiting, due - time.perf_counter())
            self._send(data)
            due = time.perf_counter() + stay
