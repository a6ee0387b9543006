"""One small record that the host and a program both see."""

from typing import Any

import warp as wp

from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program


class Mailbox:
    """A `wp.struct` on the device, with a pinned copy whose fields the host reads and writes by name.

    A box of `count` records is read and written through `rows`.
    """

    def __init__(self, machine: Machine, struct: Any, count: int = 1) -> None:
        self.array = machine.zeros(count, struct)
        self._pinned = wp.zeros(count, dtype=struct, device="cpu", pinned=True) if machine.is_cuda else self.array
        self.rows = self._pinned.numpy()

    def __getitem__(self, name: str) -> Any:
        return self.rows[name][0]

    def __setitem__(self, name: str, value: Any) -> None:
        """Only while no program that sends this box is in flight."""
        self.rows[name][0] = value

    def send(self, program: Program) -> None:
        if self._pinned is not self.array:
            program.call(wp.copy, self.array, self._pinned)

    def receive(self, program: Program) -> None:
        """The fields hold the device's values once the device has been synchronised."""
        if self._pinned is not self.array:
            program.call(wp.copy, self._pinned, self.array)


class Signal:
    """Lets the host go on when a GPU has come to some point in a program."""

    def __init__(self, machine: Machine) -> None:
        self._event = wp.Event(machine.device) if machine.is_cuda else None

    def give(self, program: Program) -> None:
        if self._event is not None:
            program.call(wp.record_event, self._event, external=True)

    def wait(self) -> None:
        if self._event is not None:
            wp.synchronize_event(self._event)
