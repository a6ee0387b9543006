"""The device that a world runs on: its choice, its threads, its memory and its compiled modules."""

import logging
import numbers
import os
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

import psutil
import warp as wp

from tarnlight.compute.kernels import block_size
from tarnlight.formats.muting import muted
from tarnlight.scene.errors import InputError

Progress = Callable[[str, float, float], None]
"""Told a task's name, how much of it is done, and how much there is."""

log = logging.getLogger("tarnlight")


def choose_device(name: str) -> wp.Device:
    """The Warp device for `auto`, `cpu`, `cuda` or `cuda:N`."""
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise InputError(f"device: {name!r} is not a device; use auto, cpu, cuda or cuda:N")
    with muted(), wp.ScopedLogLevel(wp.LOG_ERROR):
        wp.init()
    gpus = wp.get_cuda_devices()
    no_gpu = "found no NVIDIA GPU with driver 580 or newer"
    if name == "auto" and not gpus:
        log.info("Using the CPU: %s.", no_gpu)
    if name == "cpu" or (name == "auto" and not gpus):
        return wp.get_device("cpu")
    number = int(name.partition(":")[2] or 0)
    if number >= len(gpus):
        reason = f"the GPUs here are cuda:0 to cuda:{len(gpus) - 1}" if gpus else no_gpu
        raise InputError(f"device: cannot use {name}: {reason}; use auto or cpu")
    return gpus[number]


class Machine:
    """One device, with the host threads that serve it."""

    def __init__(self, device: str = "auto", threads: int | None = None, progress: Progress | None = None) -> None:
        if threads is not None and not (isinstance(threads, numbers.Integral) and 0 < int(threads) <= 1024):
            raise InputError(f"threads: {threads!r} is not a number of threads; give a whole number from 1 to 1,024")
        if progress is not None and not callable(progress):
            raise InputError(f"progress: {progress!r} cannot be called; give a function of (task, done, total)")
        self.device = choose_device(device)
        self.is_cuda: bool = self.device.is_cuda
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.threads = threads or cores or 1
        self.pool = ThreadPoolExecutor(self.threads, "tarnlight")
        self.progress: Progress = progress or (lambda task, done, total: None)
        self.stage_seconds: dict[str, float] | None = None
        """While this is a dictionary, every program adds the device time of its stages to it."""

    @property
    def name(self) -> str:
        return self.device.name if self.is_cuda else f"CPU, {self.threads} threads"

    def zeros(self, count: int, dtype: Any) -> wp.array:
        return wp.zeros(count, dtype=dtype, device=self.device)

    def array(self, values: Any, dtype: Any) -> wp.array:
        return wp.array(values, dtype=dtype, device=self.device)

    def wait(self) -> None:
        """For all that has been sent to a GPU."""
        if self.is_cuda:
            wp.synchronize_stream(self.device.stream)

    def require_memory(self, size: float, key: str, what: str, remedy: str) -> None:
        """Refuse a job of `size` bytes that does not fit, before any of it is allocated."""
        free = self.device.free_memory if self.is_cuda else psutil.virtual_memory().available
        if size > free:
            raise InputError(f"{key}: {what} needs {size / 1e9:,.1f} GB and {free / 1e9:,.1f} GB is free; {remedy}")

    def compile(self, kernels: Iterable[wp.Kernel]) -> None:
        """Load the modules of `kernels` side by side, compiling those that are not in Warp's cache. They start in
        order, so list the slowest first."""
        blocks = {kernel.module: block_size(kernel.module, self.device) for kernel in kernels}
        missing = [m for m in blocks if (self.device.context, blocks[m]) not in m.execs]
        if not missing:
            return
        self.progress("Compiling kernels", 0, len(missing))
        with wp.ScopedLogLevel(wp.LOG_WARNING):
            jobs = [self.pool.submit(module.load, self.device, blocks[module]) for module in missing]
            for done, job in enumerate(as_completed(jobs), 1):
                job.result()
                self.progress("Compiling kernels", done, len(missing))
