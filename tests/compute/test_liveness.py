import warp as wp

from tarnlight.compute import liveness
from tarnlight.compute.kernels import kernel_module
from tarnlight.compute.program import Program

kernel_module(__name__)


def walk(start: int, steps: int):
    best, value, odd = int(0), int(start), int(0)
    for _ in range(steps):
        is_odd = value % 2 == 1
        if is_odd:
            value = 3 * value + 1
            if value > best:
                best = value
        else:
            value = value // 2
        odd += 1 if is_odd else 0
    return best + 7 * value + 1000 * odd


walk_on_device = wp.func(walk)


@wp.kernel
def walks(out: wp.array[int]):
    out[wp.tid()] = walk_on_device(wp.tid(), 40)


def test_branches_are_cleared_and_compute_what_python_does(machine):
    out, program = machine.zeros(64, int), Program(machine)
    program.launch(walks, 64, out)
    program.run()
    assert out.numpy().tolist() == [walk(start, 40) for start in range(64)]
    for wanted in False, True:
        walk_on_device.adj.build(None, walks.module.resolve_options(wp.config) | {liveness.OPTION: wanted})
        assert ("decltype" in liveness.codegen.codegen_func_forward(walk_on_device.adj, "function")) == wanted
