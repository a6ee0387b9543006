"""A fixed list of launches, written once and replayed.

On CUDA a program is one captured graph. On the CPU it is a few graphs, with the launches that fan out over threads
between them. Nothing in it may allocate, and whatever changes between runs lives in arrays.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import warp as wp

from tarnlight.compute.kernels import block_size
from tarnlight.compute.machine import Machine

Action = Callable[[], object]


@dataclass(frozen=True)
class Step:
    """`issue` sends the work to the device, or into a capture. A step that needs the host's threads has `on_host`."""

    issue: Action
    on_host: Action | None = None


class Program:
    def __init__(self, machine: Machine, name: str = "") -> None:
        self.machine = machine
        self.name = name
        self._steps: list[Step] = []
        self._kernels: list[wp.Kernel] = []
        self._parts: list[Program] = []
        self._events: list[tuple[str, wp.Event, wp.Event]] = []
        self._actions: list[Action] | None = None
        self._loops = self._is_timed = False
        self._kept: list[object] = []

    def launch(self, kernel: wp.Kernel, count: int, *args: Any) -> None:
        """Run `kernel` for `count` indices. The CPU takes them in order on one thread, so atomics are safe."""
        self._kernels.append(kernel)
        # Packed once, however often it is unrolled.
        command = cache(partial(_launch, self.machine, kernel, count, args, record=True))
        self._steps.append(Step(lambda: count and command().launch()))

    def spread(self, kernel: wp.Kernel, count: int, *args: Any, grain: int = 8192) -> None:
        """Run a kernel whose index is `first + wp.tid()`, `first` being its first argument.

        The CPU shares it among threads in pieces of `grain` indices or more, so no two indices may write one place.
        """
        pieces = min(4 * self.machine.threads, count // grain)
        if self.machine.is_cuda or self.machine.threads == 1 or pieces < 2:
            self.launch(kernel, count, 0, *args)
            return
        edges = list(itertools.pairwise(count * piece // pieces for piece in range(pieces + 1)))
        machine = self.machine  # a step that held the program would keep its arrays until the collector came
        commands: list[wp.Launch] = []

        def on_host() -> None:
            if not commands:
                commands.extend(
                    _launch(machine, kernel, end - first, (first, *args), record=True) for first, end in edges
                )
            _share(machine, pieces, lambda _, piece: commands[piece].launch())

        self._kernels.append(kernel)
        self._steps.append(Step(partial(_launch, self.machine, kernel, count, (0, *args)), on_host))

    def call(self, function: Callable[..., object], *args: Any, **options: Any) -> None:
        """Run a Warp operation that graphs can hold: a copy, a fill, a scan or a sort."""
        self._steps.append(Step(partial(function, *args, **options)))

    def keep(self, *owners: object) -> None:
        """Of memory that a launch knows only by its address."""
        self._kept.extend(owners)

    @contextmanager
    def repeat(self, condition: wp.array) -> Iterator["Program"]:
        """Repeat the launches added to the yielded program while `condition[0]` is not zero."""
        body = self._part()
        yield body
        self._loops = True

        def on_host() -> None:
            flag = condition.numpy()
            while flag[0]:
                body._replay()

        threaded = any(step.on_host for step in body._steps)
        self._steps.append(Step(partial(wp.capture_while, condition, body.issue), on_host if threaded else None))

    def tiles(self, tiles: range, cursors: Sequence[wp.array]) -> list["Program"]:
        """One empty program for each cursor: a lane. Some lane runs for each tile, whose number is in `cursor[0]`.

        A GPU uses the first alone. The CPU's threads run them side by side, so each must own its outputs, and hold
        only plain launches.
        """
        lanes = [self._part() for _ in cursors]

        def issue() -> None:
            for tile in tiles:
                cursors[0].fill_(tile)
                lanes[0].issue()

        def run_tile(lane: int, number: int) -> None:
            cursors[lane].numpy()[0] = tiles[number]
            lanes[lane]._replay()

        threaded = None if self.machine.is_cuda else partial(_share, self.machine, len(tiles), run_tile, len(lanes))
        self._steps.append(Step(issue, threaded))
        return lanes

    def branches(self, count: int) -> list["Program"]:
        """Empty programs that share no outputs. The CPU runs them in turn, and CUDA at once unless one holds a loop,
        which Warp cannot capture on a forked stream."""
        parts = [self._part() for _ in range(count)]
        if not self.machine.is_cuda:
            self._steps.extend(Step(part.issue, part._replay) for part in parts)
            return parts
        streams = [wp.Stream(self.machine.device) for _ in parts[1:]]

        def issue() -> None:
            if any(member._loops for part in parts for member in part._family()):
                for part in parts:
                    part.issue()
                return
            trunk = wp.get_stream()
            for stream in streams:
                stream.wait_stream(trunk)
            parts[0].issue()
            for stream, part in zip(streams, parts[1:], strict=True):
                with wp.ScopedStream(stream, sync_enter=False):
                    part.issue()
                trunk.wait_stream(stream)

        self._steps.append(Step(issue))
        return parts

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Name the launches added inside, for timers and profilers. CUDA allows none inside `repeat`."""
        if self.machine.is_cuda:
            start, end = (wp.Event(self.machine.device, enable_timing=True) for _ in range(2))
            self._events.append((name, start, end))
            ranges = _Ranges(self.machine, name)
            begin = Step(partial(ranges.enter, start))
            finish = Step(partial(ranges.leave, end))
        else:
            clock = _Clock(self.machine, name)
            begin, finish = Step(clock.start, clock.start), Step(clock.stop, clock.stop)
        self._steps.append(begin)
        yield
        self._steps.append(finish)

    def ready(self) -> None:
        """Compile and capture now, where the first run otherwise would."""
        is_timed = self.machine.is_cuda and self.machine.stage_seconds is not None
        if self._actions is None or is_timed != self._is_timed:
            self.machine.compile(self.kernels())
            self._capture()
            self._is_timed = is_timed

    def run(self) -> None:
        """Replay, without waiting for a GPU unless stages are timed."""
        self.start()
        self.count_stages()

    def start(self) -> None:
        self.ready()
        with profiler_range(self.name) if _HAS_NVTX and self.machine.is_cuda else nullcontext():
            self._replay()

    def count_stages(self) -> None:
        """Of the last replay, if they are timed. It waits for them."""
        if self.machine.stage_seconds is not None:
            for part in self._family():
                for name, start, end in part._events:
                    _count(self.machine, name, wp.get_event_elapsed_time(start, end) / 1000)

    def issue(self) -> None:
        """Send every step to the current device one by one, as a capture or a kernel profiler needs."""
        for step in self._steps:
            step.issue()

    def kernels(self) -> list[wp.Kernel]:
        return [kernel for part in self._family() for kernel in part._kernels]

    def _part(self) -> "Program":
        self._parts.append(Program(self.machine))
        return self._parts[-1]

    def _family(self) -> Iterator["Program"]:
        yield self
        for part in self._parts:
            yield from part._family()

    def _capture(self) -> None:
        actions: list[Action] = []
        for on_host, group in itertools.groupby(self._steps, lambda step: step.on_host):
            if on_host:
                actions.append(on_host)
                continue
            with wp.ScopedDevice(self.machine.device), wp.ScopedCapture(force_module_load=False) as capture:
                for step in group:
                    step.issue()
            actions.append(partial(wp.capture_launch, capture.graph))
        if not self.machine.is_cuda:
            for part in self._parts:
                part._capture()
        self._actions = actions

    def _replay(self) -> None:
        for action in self._actions or ():
            action()


def spread_now(machine: Machine, kernel: wp.Kernel, count: int, *args: Any) -> None:
    """`Program.spread`, for work that is done once."""
    program = Program(machine)
    program.spread(kernel, count, *args)
    program.run()


def _launch(machine: Machine, kernel: wp.Kernel, count: int, args: Sequence[Any], record: bool = False) -> wp.Launch:
    block = block_size(kernel.module, machine.device)
    return wp.launch(kernel, count, args, device=machine.device, block_dim=block, record_cmd=record)


def _share(machine: Machine, count: int, work: Callable[[int, int], object], workers: int | None = None) -> None:
    """Call `work(worker, item)` for `count` items, each thread taking the next one as it comes free."""
    items = iter(range(count))

    def drain(worker: int) -> None:
        for item in items:
            work(worker, item)

    others = [machine.pool.submit(drain, n) for n in range(1, min(workers or machine.threads, count))]
    try:
        drain(0)
    finally:  # after Ctrl-C too, or their arrays would be freed under them
        deque(items, maxlen=0)
        for other in others:
            if not other.cancel():  # one that has not woken yet has nothing left to do
                other.result()


_HAS_NVTX = find_spec("nvtx") is not None


def profiler_range(name: str) -> wp.ScopedTimer:
    """An NVTX range for Nsight, if the `nvtx` package is installed."""
    return wp.ScopedTimer(name, active=_HAS_NVTX, print=False, use_nvtx=True)


def _count(machine: Machine, name: str, seconds: float) -> None:
    if machine.stage_seconds is not None:
        machine.stage_seconds[name] = machine.stage_seconds.get(name, 0.0) + seconds


class _Ranges:
    """Brackets a CUDA stage with a range that Nsight projects onto the graph's nodes, and with events only while
    stages are timed: each holds the GPU up."""

    def __init__(self, machine: Machine, name: str) -> None:
        self.machine, self.range = machine, profiler_range(name)

    def enter(self, event: wp.Event) -> None:
        self.range.__enter__()
        self._record(event)

    def leave(self, event: wp.Event) -> None:
        self._record(event)
        self.range.__exit__(None, None, None)

    def _record(self, event: wp.Event) -> None:
        if self.machine.stage_seconds is not None:
            wp.record_event(event, external=True)


@dataclass
class _Clock:
    """Times a CPU stage."""

    machine: Machine
    name: str
    began: float = 0.0

    def start(self) -> None:
        self.began = time.perf_counter()

    def stop(self) -> None:
        _count(self.machine, self.name, time.perf_counter() - self.began)
