"""The `cloth` workload beside Newton's XPBD and VBD solvers: `python benchmarks/curtain.py [DEVICE]`.

All have bending and no collisions. Each of Newton's solvers gets the least product of substeps and iterations that
brings a strip of the curtain within our stretch error, or within 3%, since its membrane is not linear. If none does, it
gets the least that comes within a fifth of its best. It is then timed on the whole.
Newton's CPU kernels run on one thread, so ours do too.
"""

import math
import subprocess
import sys
import timeit
from importlib.util import find_spec

import numpy as np
import warp as wp

import tarnlight as tl
from tarnlight.bench_soft import (
    AREAL,
    CELL,
    COMPLIANCE,
    FABRIC,
    FRAME,
    LENGTH,
    PERIOD,
    ROWS,
    STRETCH,
    SUBSTEPS,
    bounce,
    curtain,
)

STRIP, ALLOWED, NEARLY = 6, 0.03, 1.2
EFFORTS = sorted(((n * SUBSTEPS, k) for n in (1, 2, 3, 4) for k in (1, 2, 3, 4, 8, 12)), key=math.prod)
DIAGONAL = 0.05  # of a thread's stiffness


def newton_curtain(kind, columns, count, iterations, device):
    """Gives a call that takes one frame, and one that reads how far the hem has dropped."""
    import newton

    builder, modulus = newton.ModelBuilder(up_axis="Y"), 1 / COMPLIANCE
    builder.add_cloth_grid(
        pos=wp.vec3(-columns * CELL / 2, -LENGTH / 2, 0),
        rot=wp.quat_identity(),
        vel=wp.vec3(),
        dim_x=columns - 1,
        dim_y=ROWS - 1,
        cell_x=CELL,
        cell_y=CELL,
        mass=AREAL * CELL**2,
        fix_top=True,
        tri_ke=modulus / 2,
        tri_ka=0,
        tri_kd=0,
        edge_ke=FABRIC.bending / CELL,
        edge_kd=0,
    )
    grid = np.arange(ROWS * columns).reshape(ROWS, columns)
    for n in grid[:, [0, -1]].flat:
        builder.particle_mass[n] /= 2
    if kind == "XPBD":
        thread = modulus / (1 + DIAGONAL / (1 + DIAGONAL))
        families = [(grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1])]
        families += [(grid[1:, 1:], grid[:-1, :-1]), (grid[1:, :-1], grid[:-1, 1:])]
        for (starts, ends), share in zip(families, (1, 1, DIAGONAL, DIAGONAL), strict=True):
            for a, b in zip(starts.ravel().tolist(), ends.ravel().tolist(), strict=True):
                is_selvedge = a - b == columns and a % columns in (0, columns - 1)
                builder.add_spring(a, b, thread * share / (1 + is_selvedge), 0, 0)
    else:
        builder.color(include_bending=True)
    model = builder.finalize(device)
    model.particle_grid, model.particle_max_radius = None, 0.0  # or it would collide its particles
    solver = getattr(newton.solvers, f"Solver{kind}")(model, iterations=iterations)
    states, control = [model.state(), model.state()], model.control()

    def substeps():
        for n in range(count):
            states[n % 2].clear_forces()
            solver.step(states[n % 2], states[1 - n % 2], control, None, FRAME / count)

    def frame():
        wp.capture_launch(capture.graph) if model.device.is_cuda else substeps()
        wp.synchronize()

    if model.device.is_cuda:
        with wp.ScopedCapture(device) as capture:
            substeps()
    return frame, lambda: -LENGTH / 2 - states[0].particle_q.numpy()[:columns, 1].mean()


def main():
    if not find_spec("newton"):
        subprocess.run([sys.executable, "-m", "pip", "install", "newton"], check=True)
    world = tl.World(curtain(), sys.argv[1] if sys.argv[1:] else "auto", threads=1)
    (ours, own_error), device = bounce(world), world.machine.device
    print(f"{world.machine.name}\nTarnlight: {ours:,.1f} ms a frame, stretch error {own_error:.2%}", flush=True)
    for kind in "XPBD", "VBD":
        errors = {}
        for effort in EFFORTS:
            frame, drop = newton_curtain(kind, STRIP, *effort, device)
            errors[effort] = abs(np.mean([(frame(), drop())[1] for _ in range(PERIOD)]) / STRETCH - 1)
            if errors[effort] <= max(own_error, ALLOWED):
                break
        count, iterations = next(it for it, error in errors.items() if error <= NEARLY * min(errors.values()))
        print(f"Newton's {kind}: {count} substeps of {iterations} iterations, error {errors[count, iterations]:.2%}")
        frame, _ = newton_curtain(kind, ROWS, count, iterations, device)
        theirs = 1000 * min(timeit.repeat(frame, number=1, repeat=PERIOD if device.is_cuda else 2))
        print(f"  {theirs:,.1f} ms a frame at best, {theirs / ours:.1f} times ours", flush=True)


if __name__ == "__main__":
    main()
