"""Whether it pays to sort the camera's bounces by direction within each strip of the picture. It needs a GPU.

    python benchmarks/sorting.py [PRESET ...]

The sort is timed twice: with the directions in its keys, and without, which is its cost alone.
"""

import sys

import numpy as np
import warp as wp

import tarnlight as tl
from tarnlight.bench import time_frames
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.scan import exclusive_scan
from tarnlight.render import camera_paths
from tarnlight.trace.queue import COUNTS, HALF, LIVE, Queue, next_round
from tarnlight.trace.tracer import trace_paths

kernel_module(__name__)

STRIP, SORTED = 16, (1, 2)  # the log of a strip's pixels, and the rounds


@wp.func
def keys_a_stripe(queue: Queue) -> int:
    return (((queue.stripes * queue.length) >> STRIP) + 1) << 6


@wp.kernel
def count_rays(queue: Queue, counts: wp.array[int], tickets: wp.array[wp.vec3i], by_direction: int):
    stripe, rank, ticket = wp.tid() // queue.length, wp.tid() % queue.length, wp.vec3i(-1)
    if rank < queue.counts[stripe * COUNTS + LIVE]:
        slot = queue.slots[(3 * stripe + queue.counts[stripe * COUNTS + HALF]) * queue.length + rank]
        d = queue.directions[slot]
        cell = int(1.99 * d[0] + 2.0) + 4 * int(1.99 * d[1] + 2.0) + 16 * int(1.99 * d[2] + 2.0)
        key = wp.where(by_direction != 0, ((slot >> STRIP) << 6) | (cell & 63), slot >> (STRIP - 6))
        key += stripe * keys_a_stripe(queue)
        ticket = wp.vec3i(slot, key, wp.atomic_add(counts, key, 1))
    tickets[wp.tid()] = ticket


@wp.kernel
def deal_rays(queue: Queue, starts: wp.array[int], tickets: wp.array[wp.vec3i]):
    """A slot must stay in its stripe, since a warp queues its rays with one atomic."""
    stripe, ticket = wp.tid() // queue.length, tickets[wp.tid()]
    if ticket[0] >= 0:
        rank = starts[ticket[1]] - starts[stripe * keys_a_stripe(queue)] + ticket[2]
        queue.slots[(3 * stripe + queue.counts[stripe * COUNTS + HALF]) * queue.length + rank] = ticket[0]


class Sorting:
    """A program that sorts its queue after the chosen rounds have been dealt."""

    def __init__(self, program, queue, by_direction):
        self.machine, self.repeat, self._round = program.machine, program.repeat, -1
        self._program, self._queue, self._by_direction = program, queue, by_direction

    def launch(self, kernel, *arguments):
        program, queue = self._program, self._queue
        program.launch(kernel, *arguments)
        self._round += kernel is next_round
        if kernel is next_round and self._round in SORTED:
            count = queue.stripes * queue.length
            counts, starts = (self.machine.zeros(queue.stripes * ((count >> STRIP) + 1) << 6, int) for _ in range(2))
            tickets = self.machine.zeros(count, wp.vec3i)
            program.call(counts.zero_)
            program.launch(count_rays, count, queue, counts, tickets, self._by_direction)
            exclusive_scan(program, counts, starts)
            program.launch(deal_rays, count, queue, starts, tickets)


def compare(name, size=(1280, 720), frames=48):
    scene = tl.load(name)
    world, figures = tl.World(scene), []
    for label, mode in ("as it is", None), ("with the sort's cost", 0), ("sorted", 1):

        def tracing(program, queue, *arguments, mode=mode, **options):
            trace_paths(program if mode is None else Sorting(program, queue, mode), queue, *arguments, **options)

        camera_paths.trace_paths = tracing
        world.reset()
        world.render((64, 36), labels=False, draft=True)  # another size, so that the programs are made again
        figures.append(f"{label} {np.median(time_frames(world, size, frames, labels=False)[0][8:, 1]):.2f} ms")
    camera_paths.trace_paths = trace_paths
    print(f"{name}:", ", ".join(figures))


if __name__ == "__main__":
    for preset in sys.argv[1:] or ("neon", "forest", "valley", "pool"):
        compare(preset)
