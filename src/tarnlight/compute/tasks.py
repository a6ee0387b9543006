"""Long programs that a GPU runs side by side.

Each is a graph of its own. One graph with the same branches is slow to launch, and none of them could go first.
"""

from dataclasses import dataclass

import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program


@dataclass
class _Task:
    stream: wp.Stream
    after: list[wp.Event]
    done: wp.Event


class Tasks:
    """They follow what was sent to the device before them, and what is sent after them waits for them all.

    On the CPU, or `in_turn`, they are all one program.
    """

    def __init__(self, machine: Machine, name: str, in_turn: bool = False) -> None:
        self._machine, self._in_turn = machine, in_turn or not machine.is_cuda
        self.first = Program(machine, name)
        """Goes before all the others."""
        self._tasks: dict[Program, _Task] = {}
        self._last: dict[wp.Stream, Program] = {}
        if not self._in_turn:
            self._place(self.first, machine.device.stream, ())

    def add(self, *after: Program, urgent: bool = False) -> Program:
        """An empty program that starts when those `after` have ended. The blocks of an `urgent` one go first."""
        if self._in_turn:
            return self.first
        program, priority, after = Program(self._machine, self.first.name), -urgent, after or (self.first,)
        free = (stream for stream, last in self._last.items() if last in after and stream.priority == priority)
        self._place(program, next(free, None) or wp.Stream(self._machine.device, priority), after)
        return program

    def kernels(self) -> list[wp.Kernel]:
        return [kernel for program in self._tasks or [self.first] for kernel in program.kernels()]

    def run(self) -> None:
        """Without waiting for a GPU."""
        if self._in_turn:
            self.first.run()
            return
        device = self._machine.device
        trunk = device.stream
        try:
            for program, task in self._tasks.items():
                for event in task.after:
                    task.stream.wait_event(event)
                device.set_stream(task.stream, sync=False)
                program.start()
                task.stream.record_event(task.done)
        finally:
            device.set_stream(trunk, sync=False)
        for last in self._last.values():
            trunk.wait_event(self._tasks[last].done)
        for program in self._tasks:
            program.count_stages()

    def _place(self, program: Program, stream: wp.Stream, after: tuple[Program, ...]) -> None:
        others = [self._tasks[other].done for other in after if self._tasks[other].stream is not stream]
        self._tasks[program], self._last[stream] = _Task(stream, others, wp.Event(stream.device)), program
