import numpy as np
import pytest
import warp as wp

from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.mailbox import Mailbox, post
from tarnlight.compute.program import Program
from tarnlight.compute.tasks import Tasks

kernel_module(__name__)


@wp.struct
class Note:
    amount: int
    reply: wp.vec3


@wp.kernel
def add(first: int, note: wp.array[Note], values: wp.array[int]):
    i = first + wp.tid()
    values[i] = values[i] + note[0].amount


@wp.kernel
def count_down(left: wp.array[int], note: wp.array[Note]):
    left[0] = left[0] - 1
    note[0].reply = note[0].reply + wp.vec3(1.0, 2.0, 3.0)


@wp.kernel
def mark(cursor: wp.array[int], values: wp.array[int]):
    i = cursor[0] * 10 + wp.tid()
    values[i] = values[i] + cursor[0]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_loop_ends_on_a_device_condition_and_replays_with_new_parameters(device, threads):
    machine = Machine(device, threads)
    values, left, note = machine.zeros(100_001, int), machine.zeros(1, int), Mailbox(machine, Note)
    program = Program(machine)
    note.send(program)
    program.call(left.fill_, 3)
    with program.stage("loop"), program.repeat(left) as body:
        body.spread(add, len(values), note.array, values)
        body.launch(count_down, 1, left, note.array)
    note.receive(program)
    machine.stage_seconds = {}
    for amount in (2, 5):
        note["amount"] = amount
        program.run()
        wp.synchronize_device(machine.device)
    assert (values.numpy() == 21).all()
    assert note["reply"].tolist() == [6, 12, 18]
    assert machine.stage_seconds["loop"] > 0


def test_one_post_carries_boxes_of_any_length_both_ways(device):
    machine = Machine(device)
    note, values, stale = Mailbox(machine, Note), Mailbox(machine, int, 1001), machine.array([7] * 130, int)
    program = Program(machine)
    post(program, sent=[note, values], cleared=[stale[:129]])
    program.spread(add, 1001, note.array, values.array)
    post(program, received=[values])
    note["amount"], values.rows[:] = 3, np.arange(1001)
    program.run()
    machine.wait()
    assert (values.rows == np.arange(1001) + 3).all()
    assert stale.numpy().tolist() == [0] * 129 + [7]


def test_every_tile_of_every_branch_runs_once(device):
    machine = Machine(device, 3)
    outputs = [machine.zeros(70, int) for _ in range(2)]
    program = Program(machine)
    for branch, values in zip(program.branches(2), outputs, strict=True):
        cursors = [machine.zeros(1, int) for _ in range(3)]
        for lane, cursor in zip(branch.tiles(range(7), cursors), cursors, strict=True):
            lane.launch(mark, 10, cursor, values)
    program.run()
    for values in outputs:
        assert (values.numpy() == np.arange(70) // 10).all()


@wp.kernel
def add_slowly(first: int, source: wp.array[int], target: wp.array[int]):
    total = target[first + wp.tid()]
    for _ in range(2000):
        total = (total + source[first + wp.tid()]) % 1_000_003
    target[first + wp.tid()] = total


def test_a_task_waits_for_those_that_it_follows(machine):
    start, left, right, end = (machine.zeros(4096, int) for _ in range(4))
    tasks = Tasks(machine, "diamond")
    tasks.first.call(start.fill_, 1)
    sides = tasks.add(urgent=True), tasks.add()
    for side, values in zip(sides, (left, right), strict=True):
        side.spread(add_slowly, 4096, start, values)
    joined = tasks.add(*sides)
    for values in left, right:
        joined.spread(add_slowly, 4096, values, end)
    tasks.run()
    machine.wait()
    assert (end.numpy() == 2 * 2000 * 2000 % 1_000_003).all()
