import numpy as np
import pytest
import warp as wp

from tarnlight.compute import free_list
from tarnlight.compute.free_list import FreeList, Ledger, granted
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program

kernel_module(__name__)


@wp.kernel
def take(free: FreeList, requests: wp.array[wp.vec2i], grants: wp.array[wp.vec2i]):
    grants[wp.tid()] = granted(free, requests[wp.tid()][0], requests[wp.tid()][1])


@pytest.mark.parametrize("is_large", [False, True])
def test_no_entry_is_lost_or_dealt_twice_and_a_shortage_is_shared(machine, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(free_list, "MOST_FOR_TEAM", 0)
        monkeypatch.setattr(free_list, "SHARE", 9)
    capacity, askers, random = 5003, 700, np.random.default_rng(0)
    free = free_list.make_free_list(machine, capacity, askers, machine.zeros(1, Ledger))
    held, serial = set(), 0
    for most in 5, 5, 20, 3, 20:
        freed = [entry for entry in held if random.random() < 0.3]
        held -= set(freed)
        counts = random.integers(0, most, askers, np.int32)
        free.released.assign(np.isin(np.arange(capacity), freed).astype(np.uint8))
        free.asked.assign(counts)
        requests = np.array([(asker, n) for asker, count in enumerate(counts) for n in range(count)])
        grants, program = machine.zeros(len(requests), wp.vec2i), Program(machine)
        free_list.settle(program, free)
        program.launch(take, len(requests), free, machine.array(requests, wp.vec2i), grants)
        program.run()
        given = grants.numpy()[:, 0] >= 0
        entries, serials = grants.numpy()[given].T
        assert len(set(entries) - held) == len(entries) == min(len(requests), capacity - len(held))
        assert entries.max() < free.ledger.numpy()["reached"][0] <= capacity
        assert (np.sort(serials) == serial + np.arange(len(entries))).all()
        assert np.abs(np.bincount(requests[:, 0], given, askers) - counts * given.mean()).max() <= 1
        held, serial = held | set(entries), serial + len(entries)
    assert len(held) == capacity
