"""Puts a pool's particles side by side: sorted in place along a space-filling curve, or as they are for reading."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from tarnlight.compute.free_list import FreeList, free_from
from tarnlight.compute.intrinsics import between
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.machine import Machine
from tarnlight.compute.packing import bits_of, xyz
from tarnlight.compute.program import Program
from tarnlight.compute.scan import exclusive_scan
from tarnlight.compute.sorting import KEY_BITS, Sorter
from tarnlight.geometry.swarms import FREE, Swarm

kernel_module(__name__)

LEVELS = KEY_BITS // 3
SIDE, LAST = 1 << LEVELS, (1 << KEY_BITS) - 1  # the key of a free entry
ENTRY_BYTES = 32 + 16 + 2  # the spare pool, the sort's pairs and its counts


class Order:
    def __init__(self, machine: Machine, swarm: Swarm, free: FreeList) -> None:
        capacity = len(swarm.places)
        self.box = machine.zeros(2, wp.vec3)
        """What the sort's cells cover."""
        self._spare = spare = Swarm()
        spare.places, spare.motions = (machine.zeros(capacity, wp.vec4) for _ in range(2))
        self._sorter, self._alive = sorter, alive = Sorter(machine, capacity), machine.zeros(1, int)

        self.sorting = program = Program(machine, "particles")
        with program.stage("sorting particles"):
            program.spread(key_by_cell, capacity, swarm, self.box, sorter.pairs)
            sorter.add_to(program)
            program.spread(gather_sorted, capacity, swarm, sorter.ordered, spare)
            program.call(wp.copy, swarm.places, spare.places)
            program.call(wp.copy, swarm.motions, spare.motions)
            free_from(program, free)

        self._compacting = program = Program(machine, "particles")
        marks, ranks = (_as_integers(pairs) for pairs in (sorter.pairs, sorter.ordered))
        program.spread(mark_alive, capacity, swarm, marks)
        exclusive_scan(program, marks, ranks)
        program.spread(gather_alive, capacity, swarm, ranks, spare, alive)

    def compacted(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Copies of the places and the motions of the living. They are counted afresh, and the pool is not touched."""
        self._compacting.run()
        if not (alive := int(self._alive.numpy()[0])):
            return np.zeros((0, 4), np.float32), np.zeros((0, 4), np.float32)
        return np.array(self._spare.places[:alive].numpy()), np.array(self._spare.motions[:alive].numpy())


def _as_integers(pairs: wp.array) -> wp.array:
    return wp.array(ptr=pairs.ptr, dtype=int, shape=len(pairs), device=pairs.device)


@wp.kernel
def key_by_cell(first: int, swarm: Swarm, box: wp.array[wp.vec3], pairs: wp.array[wp.vec2i]) -> None:
    i, key = first + wp.tid(), int(0)
    share = wp.cw_div(xyz(swarm.places[i]) - box[0], box[1] - box[0])
    cell = wp.vec3i(between(share * float(SIDE), wp.vec3(), wp.vec3(float(SIDE - 1))))
    for level in range(LEVELS):
        key |= (((cell[0] >> level) & 1) | ((cell[2] >> level) & 1) << 1 | ((cell[1] >> level) & 1) << 2) << (3 * level)
    pairs[i] = wp.vec2i(wp.where(bits_of(swarm.places[i]) == FREE, LAST, wp.min(key, LAST - 1)), i)


@wp.kernel
def gather_sorted(first: int, swarm: Swarm, pairs: wp.array[wp.vec2i], spare: Swarm) -> None:
    i = first + wp.tid()
    spare.places[i] = swarm.places[pairs[i][1]]
    spare.motions[i] = swarm.motions[pairs[i][1]]


@wp.kernel
def mark_alive(first: int, swarm: Swarm, marks: wp.array[int]) -> None:
    i = first + wp.tid()
    marks[i] = wp.where(bits_of(swarm.places[i]) == FREE, 0, 1)


@wp.kernel
def gather_alive(first: int, swarm: Swarm, ranks: wp.array[int], spare: Swarm, alive: wp.array[int]) -> None:
    i = first + wp.tid()
    is_alive = bits_of(swarm.places[i]) != FREE
    if is_alive:
        spare.places[ranks[i]] = swarm.places[i]
        spare.motions[ranks[i]] = swarm.motions[i]
    if i == ranks.shape[0] - 1:
        alive[0] = ranks[i] + wp.where(is_alive, 1, 0)
