"""The Cornell box in Tarnlight and in Mitsuba: `python benchmarks/cornell.py [cpu|cuda]`. See peer.py."""

import sys
from functools import partial

from peer import compare

from tarnlight.bench import cornell_world
from tarnlight.compute.machine import Machine


def describe(mi):
    description = mi.cornell_box()
    description["integrator"]["max_depth"] = 8
    return description


if __name__ == "__main__":
    machine = Machine(sys.argv[1] if len(sys.argv) > 1 else "auto")
    compare(machine, partial(cornell_world, machine), describe)
