"""Small records that the host and a program both see."""

from collections.abc import Sequence
from typing import Any

import warp as wp

from tarnlight.compute.kernels import BLOCK, kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.program import Program
from tarnlight.compute.tables import records

kernel_module(__name__)

WORD = 4  # bytes; every record is a whole number of them


@wp.struct
class Parcel:
    """Up to a block of words, by their addresses. A source of zero stands for zeros."""

    source: wp.uint64
    target: wp.uint64
    words: int


@wp.func_native("((int*)target)[word] = source ? ((volatile int*)source)[word] : 0;")
def _copy_word(source: wp.uint64, target: wp.uint64, word: int) -> None: ...


@wp.kernel
def deliver(parcels: wp.array[Parcel]) -> None:
    """A GPU reaches pinned memory itself, several times sooner than a graph's copy does."""
    parcel, word = parcels[wp.tid() // BLOCK], wp.tid() % BLOCK
    if word < parcel.words:
        _copy_word(parcel.source, parcel.target, word)


class Mailbox:
    """A `wp.struct` on the device, with a pinned copy whose fields the host reads and writes by name.

    A box of `count` records is read and written through `rows`.
    """

    def __init__(self, machine: Machine, struct: Any, count: int = 1) -> None:
        self.array = machine.zeros(count, struct)
        self.pinned = wp.zeros(count, dtype=struct, device="cpu", pinned=True) if machine.is_cuda else self.array
        self.rows = self.pinned.numpy()

    def __getitem__(self, name: str) -> Any:
        return self.rows[name][0]

    def __setitem__(self, name: str, value: Any) -> None:
        """Only while no program that sends this box is in flight."""
        self.rows[name][0] = value

    def send(self, program: Program) -> None:
        post(program, sent=[self])

    def receive(self, program: Program) -> None:
        """The fields hold the device's values once the device has been synchronised."""
        post(program, received=[self])


def post(
    program: Program, sent: Sequence[Mailbox] = (), received: Sequence[Mailbox] = (), cleared: Sequence[wp.array] = ()
) -> None:
    """Sends and receives boxes, and zeroes small arrays, all in one launch."""
    if not program.machine.is_cuda:
        for array in cleared:
            program.call(array.zero_)
        return
    routes = [(box.pinned.ptr, box.array) for box in sent] + [(box.array.ptr, box.pinned) for box in received]
    parcels = []
    for source, target in routes + [(0, array) for array in cleared]:
        size = target.size * target.strides[0]
        assert size % WORD == 0
        for start in range(0, size, WORD * BLOCK):
            parcels.append((source and source + start, target.ptr + start, (size - start) // WORD))
    if parcels:
        program.keep(*sent, *received, *cleared)
        program.launch(deliver, BLOCK * len(parcels), program.machine.array(records(Parcel, parcels), Parcel))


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
